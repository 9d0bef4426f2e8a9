// A wave or a multistep method is not subcycled level by level. All levels take the finest level's steps together, as
// many as make one step of the base grid, so that dt and step mean to the host what they do with subcycling.
#include "check/levels.h"

// ---- A wave in one stencil

static Expr *drop_primes(Rewriter *rewriter, Expr *expr) {
    bool is_earlier = expr->op == OP_LOAD && map_get(rewriter->data, expr->ref);
    return is_earlier ? field_load(expr->ref, (int)expr->integer, expr->offset, false) : NULL;
}

// Does the rest of a stencil begin with a difference of a wave's new value, and need no old value of those before?
static bool can_part(const Stencil *stencil, int at, Map *earlier, const List *waves) {
    bool differences = false;
    for (int k = at; k < list_length(stencil->assignments); k++) {
        const Assignment *assignment = list_at(stencil->assignments, k);
        List *loads = ir_find(assignment->values, OP_LOAD);
        EACH (Expr, load, loads) {
            const Assignment *source = map_get(earlier, load->ref);
            if (source && !load->primed)
                return false;
            differences |= source && k == at && reads_neighbours(load) && reads_neighbours(source->written) &&
                           list_find(waves, source->field) >= 0 && list_find(waves, assignment->field) >= 0;
        }
    }
    return differences;
}

// A halo that is stepped for itself strays from the cells that it stands for, and that feeds a wave. Between two calls
// it is filled again.
static void part_calls(const Model *model, List *block, const List *waves) {
    for (int k = 0; k < list_length(block); k++) {
        Stmt *stmt = list_at(block, k);
        part_calls(model, stmt->body, waves);
        part_calls(model, stmt->otherwise, waves);
        const Stencil *whole = stmt->kind == STMT_STENCIL && stmt->timed ? stmt->ref : NULL;
        if (!whole)
            continue;
        Stencil *first = NEW(Stencil, whole->name, whole->span, list_new(), whole->prelude);
        Stencil rest = {whole->name, whole->span, list_new(), list_new()};
        Map *earlier = map_new();
        EACH (Assignment, assignment, whole->assignments) {
            bool is_first =
                !list_length(rest.assignments) && !can_part(whole, list_length(first->assignments), earlier, waves);
            list_add(is_first ? first->assignments : rest.assignments, assignment);
            if (is_first)
                map_put(earlier, assignment->field, assignment);
        }
        if (!list_length(rest.assignments))
            continue;
        rest.name = text_format("%s_%s", whole->name, ((const Assignment *)list_at(rest.assignments, 0))->field->name);
        Stmt *second = arena_copy(stmt, sizeof *stmt);
        second->ref = rewritten_stencil(model, &rest, &(Rewriter){.visit = drop_primes, .data = earlier}, NULL);
        stmt->ref = first;
        g_ptr_array_insert(block, k + 1, second);
    }
}

// ---- What ties a step's length to its level

static Expr *drop_conditions(Rewriter *rewriter, Expr *expr) {
    if (expr->op != OP_SELECT || !type_is_real(expr->type))
        return NULL;
    return ir_binary(OP_ADD, ir_rewrite(rewriter, expr->args[1]), ir_rewrite(rewriter, expr->args[2]));
}

// By a Courant number, by streaming, or by a time that is made from dx. Such a step can't be shortened.
static bool steps_by_cells(const Model *model, const Assignment *assignment) {
    Expr *at_rest = ir_rewrite(&(Rewriter){.visit = drop_conditions}, without_dt(model, assignment->written));
    return (reads_neighbours(at_rest) || reads_cell_size(model, at_rest)) &&
           running_extreme(model, assignment->field, 0) == OP_ADD && !is_filter(assignment);
}

static Assignment *initial_value(const Model *model, const Field *field) {
    EACH (Stmt, stmt, model->start)
        if (stmt->kind == STMT_INITIALISE && ((const Assignment *)stmt->ref)->field == field)
            return stmt->ref;
    return NULL;
}

// The initial value of a copy that lags behind a state, if it takes its lag from dx; else NULL.
static Assignment *start_by_cells(const Model *model, const Field *field, const Field *state) {
    Assignment *start = initial_value(model, field);
    return reads_cell_size(model, start->values) && start->values != initial_value(model, state)->values ? start : NULL;
}

static const Field *state_ahead_of(const Model *model, const Field *field, Map *lasting) {
    const Expr *present = field->lags ? lagged_value(model, field, 0) : NULL;
    return present && map_get(lasting, present->ref) ? present->ref : NULL;
}

static bool is_shifted(Expr *values) {
    List *nodes = ir_nodes(values);
    EACH (Expr, node, nodes)
        if ((node->op == OP_LOAD || node->op == OP_INDEX) && (node->offset[0] || node->offset[1] || node->offset[2]))
            return true;
    return false;
}

// Does something other than the steps give a lagging copy the lag of its own level?
static bool lags_by_level(Checker *checker, const Field *field, const Field *state) {
    const Model *model = checker->model;
    const Assignment *start = start_by_cells(model, field, state);
    if (start && (is_shifted(start->values) || reads_cell_size(model, initial_value(model, state)->values)))
        return true;
    List *assignments = assignments_in(calls_in(model->run));
    EACH (Assignment, assignment, assignments)
        if (assignment->field == field && steps_by_cells(model, assignment))
            return true;
    return has_own_transfer(checker, field) || stmt_any(model->run, STMT_LOAD);
}

// A field whose steps only its own level can take, or NULL.
static const Field *tied_to_levels(Checker *checker, Map *lasting) {
    const Model *model = checker->model;
    List *assignments = assignments_in(timed_calls(model->run));
    EACH (Assignment, assignment, assignments) {
        const Field *field = assignment->field, *state = state_ahead_of(model, field, lasting);
        if ((map_get(lasting, field) && steps_by_cells(model, assignment)) ||
            (state && lags_by_level(checker, field, state)))
            return field;
    }
    return NULL;
}

// ---- The choice

// Of the waves that must be subcycled, only those are stable that take their differences before anything moves.
static void refuse_late_differences(Checker *checker, const List *calls, const List *waves, const Field *tied) {
    List *assignments = assignments_in(calls), *moved = list_new(), *staged = list_new();
    EACH (Assignment, assignment, assignments)
        if (!list_add_once(moved, assignment->field))
            list_add(staged, assignment->field);
    moved = list_new();
    EACH (Stmt, call, calls) {
        int before_call = list_length(moved);
        EACH (Assignment, assignment, ((const Stencil *)call->ref)->assignments) {
            List *loads = list_find(waves, assignment->field) >= 0 ? ir_find(assignment->written, OP_LOAD) : NULL;
            EACH (Expr, load, loads) {
                int at = load->ref == assignment->field ? -1 : list_find(moved, load->ref);
                if (at < 0 || (!load->primed && at >= before_call) || !reads_neighbours(load))
                    continue;
                forbid_on_levels(
                    checker, checker->model->refinement->subcycle, assignment->span,
                    text_format("'%s' takes a difference of the new '%s', so their wave would grow between "
                                "subcycled levels, and '%s' needs each level's own time step; set "
                                "subcycle = false, with a dt that suits the finest level",
                                assignment->field->name, ((const Field *)load->ref)->name, tied->name));
                return;
            }
            if (list_find(waves, assignment->field) >= 0 && list_find(staged, assignment->field) < 0)
                list_add(moved, assignment->field);
        }
    }
}

static Expr *use_finest_cells(Rewriter *rewriter, Expr *expr) {
    const Refinement *refinement = rewriter->data;
    if (expr->op == OP_MULTIPLY && is_centre_index(expr->args[0]))
        return expr;
    return expr == ir_symbol(refinement->doublings) || expr == ir_symbol(refinement->level)
               ? ir_select(refinement->subcycle, refinement->levels, expr)
               : NULL;
}

void choose_lockstep(Checker *checker) {
    const Model *model = checker->model;
    Refinement *refinement = model->refinement;
    Oscillations found = find_oscillations(model);
    const Field *cause = list_length(found.waves)       ? list_at(found.waves, 0)
                         : list_length(found.multistep) ? list_at(found.multistep, 0)
                                                        : NULL;
    Map *lasting = cause && may_subcycle(refinement) ? lasting_fields(model, timed_calls(model->run)) : NULL;
    const Field *tied = lasting ? tied_to_levels(checker, lasting) : NULL;
    List *steps = tied ? steps_of(model) : NULL;
    EACH (List, calls, steps)
        refuse_late_differences(checker, calls, found.waves, tied);
    refinement->lockstep = lasting && !tied ? cause : NULL;
    EACH (Field, field, refinement->lockstep ? model->fields : NULL) {
        const Field *state = state_ahead_of(model, field, lasting);
        Assignment *start = state ? start_by_cells(model, field, state) : NULL;
        if (start)
            start->values = ir_rewrite(&(Rewriter){.visit = use_finest_cells, .data = refinement}, start->values);
    }
    part_calls(model, model->run, found.waves);
}

List *add_finest_steps(const Refinement *refinement, List *block) {
    Stmt *loop = stmt_for(block, "substep", ir_int(0), finest_steps(refinement), NULL);
    stmt_set(loop->body, ir_symbol(refinement->substep), ir_symbol(loop->symbol));
    stmt_set(block, ir_symbol(refinement->substep), ir_int(0));
    return loop->body;
}
