// Refuses the waves that would go wrong in a model whose levels must take turns. A wave grows there if it takes a
// difference of a new value. One of second order in time also grows if a coarse cell takes the forces of finer steps,
// and drifts if it does not. Runge-Kutta stages damp that growth. A viscosity does not, near the longest stable step.
#include "check/levels/levels.h"

typedef struct {
    const Model *model;
    const List *waves, *velocities; // fields
    List *assignments;              // of the step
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

static const char *late_difference(const Step *step, int at, int call_start) {
    const Assignment *assignment = list_at(step->assignments, at);
    EACH (Expr, node, list_find(step->waves, assignment->field) >= 0 ? ir_nodes(assignment->written) : NULL) {
        const Field *moved =
            node->count ? spelt_out(step, assignment, node) : new_in_difference(step, at, call_start, node);
        if (moved)
            return text_format("takes a difference of the new '%s', so their wave would grow", moved->name);
    }
    return NULL;
}

// Runge-Kutta stages assign a field in more than one way, or return to a copy of it. A repeated call does neither.
static bool is_runge_kutta_stage(const Model *model, const Assignment *stage) {
    EACH (Assignment, other, assignments_in(timed_calls(model->run)))
        if (other->field == stage->field ? other != stage
                                         : !other->field->carried && !list_length(other->divergences) &&
                                               reads_field(other, stage->field) && reads_field(stage, other->field))
            return true;
    return false;
}

// As 2 * p - before does.
static bool has_three_time_levels(const Model *model, const Assignment *assignment) {
    bool reads_present = false, reads_past = false;
    EACH (Expr, load, ir_find(without_dt(model, assignment->written), OP_LOAD)) {
        const Expr *present = load->field->lags ? lagged_value(model, load->ref, (int)load->integer) : NULL;
        reads_present |= load->ref == assignment->field;
        reads_past |= present && present->ref == assignment->field;
    }
    return reads_present && reads_past;
}

// A force may be stored in a field of its own.
static const char *unsound_force(const Step *step, const Assignment *forced) {
    const Field *field = forced->field;
    bool is_matched = list_length(forced->divergences), is_velocity = list_find(step->velocities, field) >= 0;
    EACH (Assignment, other, is_velocity ? step->assignments : NULL)
        is_matched |= list_length(other->divergences) && !other->field->carried && reads_field(forced, other->field);
    if (!is_matched)
        return NULL;
    bool is_unsound =
        has_three_time_levels(step->model, forced) || (is_velocity && !is_runge_kutta_stage(step->model, forced));
    return is_unsound ? "has a wave of second order in time, which would grow or drift" : NULL;
}

void refuse_waves_in_turns(Checker *checker, const List *calls, Oscillations found, const Field *tied) {
    List *assignments = assignments_in(calls), *values = list_new();
    EACH (Assignment, assignment, assignments)
        list_add(values, assignment->written);
    Step step = {checker->model, found.waves, found.velocities,
                 assignments,    map_new(),   ir_use_counts(ir_array_of(values))};
    int at = 0;
    EACH (Stmt, call, calls) {
        int call_start = at;
        EACH (Assignment, assignment, call->stencil->assignments) {
            bool is_repeat = list_find(assignments, assignment) < at;
            const char *cause = is_repeat ? NULL : late_difference(&step, at, call_start);
            at++;
            cause = cause ? cause : unsound_force(&step, assignment);
            if (!cause)
                continue;
            forbid_on_levels(checker, step.model->refinement->subcycle, assignment->span,
                             text_format("'%s' %s between subcycled levels, and '%s' needs each level's own time step; "
                                         "set subcycle = false, with a dt that suits the finest level",
                                         assignment->field->name, cause, tied->name));
            return;
        }
    }
}
