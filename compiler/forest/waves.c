// A wave equation of second order in time has no diffusion, and gains energy without end where a coarse cell takes the
// forces of finer steps. So where lockstep is not possible, its divergence is not matched.
#include "forest/reflux.h"

// The one assigned field that the flux reads, as one of its loads; or NULL.
static const Expr *lone_load(const Divergence *divergence) {
    const Expr *lone = NULL;
    EACH (Expr, load, ir_find(divergence->fluxes, OP_LOAD)) {
        if (!((const Field *)load->ref)->assigned)
            continue;
        if (lone && lone->ref != load->ref)
            return NULL;
        lone = load;
    }
    return lone;
}

// Does the assignment add dt times something of `source` to its own field?
static bool integrates(const Model *model, const Assignment *assignment, const Field *source) {
    Assignment at_rest = {.written = without_dt(model, assignment->written)};
    return assignment->field != source && reads_field(assignment, assignment->field) && !reads_field(&at_rest, source);
}

// Is `displacement` moved on by its velocity, or from its own earlier level, where `forced` takes the force?
static bool is_wave(const Model *model, const Region *region, const Field *displacement, const Assignment *forced) {
    if (reads_lagging_copy(forced))
        return true;
    EACH (Stencil, stencil, integrates(model, forced, displacement) ? region->stencils : NULL)
        EACH (Assignment, assignment, stencil->assignments)
            if (assignment->field == displacement && reads_field(assignment, forced->field) &&
                !reads_beside(assignment->written, forced->field) && integrates(model, assignment, forced->field))
                return true;
    return false;
}

// Runge-Kutta stages sample the whole step, and damp a little.
static bool has_stages(const Region *region, const Field *displacement) {
    EACH (Stencil, stencil, region->stencils)
        EACH (Assignment, assignment, stencil->assignments)
            EACH (Divergence, divergence, assignment->divergences) {
                const Expr *load = lone_load(divergence);
                if (load ? !((const Field *)load->ref)->carried
                         : ir_reads(divergence->fluxes, field_load(displacement, 0, NULL, false)) &&
                               !reads_lagging_copy(assignment))
                    return true;
            }
    return false;
}

bool drives_wave(const Model *model, const Region *region, const Assignment *assignment, const Divergence *divergence) {
    const Expr *load = lone_load(divergence);
    return load && is_wave(model, region, load->ref, assignment) && !has_stages(region, load->ref);
}
