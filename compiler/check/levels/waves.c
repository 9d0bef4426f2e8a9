// Waves in a model whose levels must take turns. A wave is stable there only if it takes its differences before
// anything moves, and if a coarse cell does not take the forces of finer steps. Runge-Kutta stages are exempt, since
// they sample the whole step and damp a little.
#include "check/levels/levels.h"

typedef struct {
    const Model *model;
    const List *waves; // fields
    List *assignments; // of the step
    Map *unshifted;
    Map *uses; // how often the step reads each node
} Step;

static bool is_partner(const Step *step, const Assignment *assignment, const Field *field) {
    return field != assignment->field && list_find(step->waves, field) >= 0;
}

static bool has_stages(const Step *step, const Field *field) {
    int count = 0;
    EACH (Assignment, assignment, step->assignments)
        count += assignment->field == field;
    return count > 1;
}

// The partner whose new values a node spells out in another cell, as a `let` does; or NULL. They may be half a step on,
// as u + dt / 2 * v is, if nothing else reads u there.
static const Field *spelt_out(const Step *step, const Assignment *assignment, Expr *node) {
    if (node->op != OP_ADD && node->op != OP_SUBTRACT)
        return NULL;
    const Expr *start = node->args[0];
    if (start->op == OP_LOAD && is_shifted(start) && is_partner(step, assignment, start->ref) &&
        GPOINTER_TO_INT(map_get(step->uses, start)) == 1 && reads_beside(node->args[1], assignment->field) &&
        ir_is(without_dt(step->model, node->args[1]), 0))
        return start->ref;
    EACH (Assignment, other, step->assignments) {
        Expr *value = other->written->args[0];
        if (node != value && is_partner(step, assignment, other->field) && !has_stages(step, other->field) &&
            unshifted(step->unshifted, node) == unshifted(step->unshifted, value))
            return other->field;
    }
    return NULL;
}

// A field with stages counts as new only if no difference was taken of its old values.
static const Field *new_in_difference(const Step *step, int at, int call_start, const Expr *load) {
    const Assignment *assignment = list_at(step->assignments, at);
    if (load->op != OP_LOAD || !is_shifted(load) || !is_partner(step, assignment, load->ref))
        return NULL;
    for (int k = 0; k < (load->primed ? at : call_start); k++) {
        const Assignment *earlier = list_at(step->assignments, k);
        if (earlier->field == load->ref)
            return load->ref;
        if (has_stages(step, load->ref) && reads_beside(earlier->written, load->ref))
            break;
    }
    return NULL;
}

static void refuse_late_differences(Checker *checker, const Step *step, const List *calls, const Field *tied) {
    int at = 0;
    EACH (Stmt, call, calls) {
        int call_start = at;
        EACH (Assignment, assignment, call->stencil->assignments) {
            EACH (Expr, node, list_find(step->waves, assignment->field) >= 0 ? ir_nodes(assignment->written) : NULL) {
                const Field *moved =
                    node->count ? spelt_out(step, assignment, node) : new_in_difference(step, at, call_start, node);
                if (!moved)
                    continue;
                forbid_on_levels(
                    checker, step->model->refinement->subcycle, assignment->span,
                    text_format("'%s' takes a difference of the new '%s', so their wave would grow between "
                                "subcycled levels, and '%s' needs each level's own time step; set "
                                "subcycle = false, with a dt that suits the finest level",
                                assignment->field->name, moved->name, tied->name));
                return;
            }
            at++;
        }
    }
}

// The one assigned field that the flux reads, or NULL.
static const Field *lone_field(const Divergence *divergence) {
    const Field *lone = NULL;
    EACH (Expr, load, ir_find(divergence->fluxes, OP_LOAD)) {
        const Field *field = load->ref;
        if (lone && field->assigned && field != lone)
            return NULL;
        lone = field->assigned ? field : lone;
    }
    return lone;
}

// Is the divergence the force of a wave of second order in time, whose displacement follows from a velocity in its own
// cell or from its earlier time level?
static bool is_force(const Step *step, const Assignment *forced, const Divergence *divergence) {
    const Field *displacement = lone_field(divergence);
    bool is_wave = displacement && list_find(step->waves, forced->field) >= 0 && is_partner(step, forced, displacement);
    EACH (Assignment, assignment, displacement ? step->assignments : NULL) {
        is_wave &= assignment->field != displacement || !reads_beside(assignment->written, forced->field);
        EACH (Divergence, other, assignment->divergences)
            if (lone_field(other)
                    ? !lone_field(other)->carried
                    : ir_reads(other->fluxes, field_value(displacement, false)) && !reads_lagging_copy(assignment))
                return false;
    }
    return is_wave || (displacement && reads_lagging_copy(forced));
}

void review_waves_in_turns(Checker *checker, const List *calls, const List *waves, const Field *tied) {
    List *assignments = assignments_in(calls), *values = list_new();
    EACH (Assignment, assignment, assignments)
        list_add(values, assignment->written);
    Step step = {checker->model, waves, assignments, map_new(), ir_use_counts(ir_array_of(values))};
    refuse_late_differences(checker, &step, calls, tied);
    EACH (Assignment, assignment, assignments)
        EACH (Divergence, divergence, assignment->divergences)
            divergence->drives_wave |= is_force(&step, assignment, divergence);
}
