// A copy of the step before lags by its own level's dt where levels take turns, and by the finest level's in lockstep.
// This gives it that lag where no step does: at the start, and after a load.
#include "check/levels/levels.h"
#include "ir/algebra.h"

// The initial value of a copy that lags behind a state, if it takes its lag from dx; else NULL.
static Assignment *start_by_cells(const Model *model, const Field *field, const Field *state) {
    Assignment *start = initial_value(model, field);
    return reads_cell_size(model, start->values) && start->values != initial_value(model, state)->values ? start : NULL;
}

const Field *state_ahead_of(const Model *model, const Field *field, Map *lasting) {
    const Expr *present = field->lags ? lagged_value(model, field, 0) : NULL;
    return present && map_get(lasting, present->ref) ? present->ref : NULL;
}

// Does something other than the steps give a lagging copy the lag of its own level?
bool lags_by_level(Checker *checker, const Field *field, const Field *state) {
    const Model *model = checker->model;
    const Assignment *start = start_by_cells(model, field, state);
    if (start && (unshifted(map_new(), start->values) != start->values ||
                  reads_cell_size(model, initial_value(model, state)->values)))
        return true;
    EACH (Assignment, assignment, assignments_in(model->run))
        if (assignment->field == field && steps_by_cells(model, assignment))
            return true;
    return has_own_transfer(checker, field);
}

static Expr *use_finest_cells(Rewriter *rewriter, Expr *expr) {
    const Refinement *refinement = rewriter->data;
    if (expr->op == OP_MULTIPLY && is_centre_index(expr->args[0]))
        return expr;
    return expr == ir_symbol(refinement->doublings) || expr == ir_symbol(refinement->level)
               ? ir_select(refinement->subcycle, refinement->levels, expr)
               : NULL;
}

Expr *with_scaled_lag(const Model *model, const Field *field, Expr *factor) {
    List *values = ir_leaves(field_value(field, false));
    for (int k = 0; field->lags && k < list_length(values); k++) {
        Expr *present = lagged_value(model, field, k);
        if (present)
            values->pdata[k] = plus(present, times(factor, minus(list_at(values, k), present)));
    }
    return ir_array_of(values);
}

static Stencil *lag_scaler(const Model *model, Map *lasting, Expr *factor) {
    Stencil *stencil = NEW(Stencil, "scale_lags", model->refinement->span, list_new(), .prelude = list_new());
    EACH (Field, field, model->fields) {
        Expr *values = state_ahead_of(model, field, lasting) ? with_scaled_lag(model, field, factor) : NULL;
        if (values)
            list_add(stencil->assignments, NEW(Assignment, field, values, field->span, values, list_new()));
    }
    return stencil;
}

// A checkpoint notes how many steps made one of the base grid, as a resumed run may have other levels. Where it notes
// none, each level lags by its own dt.
static void keep_lags_through_loads(Checker *checker, Map *lasting) {
    Model *model = checker->model;
    const Refinement *refinement = model->refinement;
    Symbol *counter = host_symbol(checker, "finest_steps", SYMBOL_VAR, ir_int(0));
    counter->unsteady = true;
    Expr *saved = ir_symbol(counter), *steps = finest_steps(refinement);
    Expr *factor = ir_select(is_equal(saved, ir_int(0)), share_of_level(refinement),
                             over(widen(saved, TYPE_REAL), widen(steps, TYPE_REAL)));
    Stencil *scaler = lag_scaler(model, lasting, factor);
    if (!list_length(scaler->assignments))
        return;
    list_add(model->counters, counter);
    stmt_set(model->start, saved, steps);
    List *after = list_new();
    Stmt *differs = stmt_if(after, both(refinement->subcycle, ir_binary(OP_NOT_EQUAL, saved, steps)));
    stmt_add(differs->body, (Stmt){STMT_STENCIL, scaler->span, .ref = scaler});
    stmt_set(after, saved, steps);
    EACH (Stmt, load, stmt_find(model->run, STMT_LOAD))
        stmt_surround(model->run, load, list_of_one(NEW(Stmt, STMT_SET, .target = saved, .value = ir_int(0))),
                      stmt_copy(after));
}

// Every level's copy must lag by the finest level's dt from the start.
void shorten_lags(Checker *checker, Map *lasting) {
    const Model *model = checker->model;
    Refinement *refinement = model->refinement;
    EACH (Field, field, model->fields) {
        const Field *state = state_ahead_of(model, field, lasting);
        Assignment *start = state ? start_by_cells(model, field, state) : NULL;
        if (start)
            start->values = ir_rewrite(&(Rewriter){.visit = use_finest_cells, .data = refinement}, start->values);
    }
    Expr *share = ir_select(refinement->subcycle, share_of_level(refinement), ir_real(1));
    EACH (Stmt, call, calls_in(model->run))
        call->ref = call->timed ? call->ref : with_shorter_steps(checker, call->ref, share, true);
    if (stmt_any(model->run, STMT_SAVE) || stmt_any(model->run, STMT_LOAD))
        keep_lags_through_loads(checker, lasting);
}
