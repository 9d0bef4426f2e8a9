// Which calls a subcycled grid repeats on its finer levels. Those that every turn of a loop makes are its step. One
// that only some turns make, under an `if` or in an `every`, runs once on each level, unless it too moves fields on in
// time.
#include "check/levels.h"

typedef enum { OUTSIDE_STEPS, EACH_TURN, UNDER_IF, IN_EVERY } Cadence;

static bool reads_dt(const Model *model, const Assignment *assignment) {
    return ir_reads(assignment->written, ir_symbol(model->dt));
}

static Expr *hide_coordinate(Rewriter *rewriter, Expr *expr) {
    (void)rewriter;
    const Expr *centre = expr->op == OP_MULTIPLY ? expr->args[0] : NULL;
    return centre && centre->op == OP_ADD && centre->args[0]->op == OP_CAST && centre->args[0]->args[0]->op == OP_INDEX
               ? expr->args[0]
               : NULL;
}

// A coordinate is made from dx too, but is the same on every level.
static bool reads_cell_size(const Model *model, const Assignment *assignment) {
    Expr *values = ir_rewrite(&(Rewriter){.visit = hide_coordinate}, assignment->written);
    return ir_reads(values, ir_symbol(model->refinement->doublings)) ||
           ir_reads(values, ir_symbol(model->refinement->level));
}

static bool shifts_any(const Assignment *assignment, Map *fields) {
    List *loads = ir_find(assignment->written, OP_LOAD);
    EACH (Expr, load, loads)
        if ((load->offset[0] || load->offset[1] || load->offset[2]) && map_get(fields, load->ref))
            return true;
    return false;
}

// Whether the calls of a block can't be made with the base grid's dt on finer cells. A lattice Boltzmann step has no dt
// and no divergence, but its relaxation time depends on the cell's size.
static bool is_bound_to_levels(const Model *model, const List *block, Cadence cadence) {
    List *calls = calls_in(block);
    Uses uses = uses_of_calls(model, block);
    bool has_dt = false, has_size = false, spreads = false, has_divergence = false;
    EACH (Stmt, call, calls)
        EACH (Assignment, assignment, ((const Stencil *)call->ref)->assignments) {
            bool dt = reads_dt(model, assignment), size = reads_cell_size(model, assignment);
            if (dt && reads_field(assignment, assignment->field) &&
                (size || (cadence == UNDER_IF && is_half_of_a_pair(model, assignment))))
                return true;
            has_dt |= dt;
            has_size |= size;
            spreads |= shifts_any(assignment, uses.writes) && sets_meet(uses.reads, uses.writes);
            has_divergence |= list_length(assignment->divergences) > 0;
        }
    return spreads && (has_dt || (cadence == UNDER_IF && has_size && !has_divergence));
}

// It changes each of its fields by itself, and by an amount that has nothing to do with the cell or the step.
static bool is_impulse(const Model *model, const Stencil *stencil) {
    EACH (Assignment, assignment, stencil->assignments) {
        if (reads_dt(model, assignment) || reads_cell_size(model, assignment) ||
            !reads_field(assignment, assignment->field))
            return false;
        List *loads = ir_find(assignment->written, OP_LOAD);
        EACH (Expr, load, loads)
            if (((const Field *)load->ref)->assigned &&
                (load->ref != assignment->field || load->offset[0] || load->offset[1] || load->offset[2]))
                return false;
    }
    return true;
}

static bool accumulates_time(const Model *model, const Assignment *assignment) {
    return reads_dt(model, assignment) && reads_field(assignment, assignment->field);
}

static Expr *use_base_dt(Rewriter *rewriter, Expr *expr) {
    const Model *model = rewriter->data;
    if (expr != ir_symbol(model->dt))
        return NULL;
    Expr *steps = widen(cells_at_level(model->refinement, ir_int(1)), TYPE_REAL);
    return ir_named(ir_select(model->refinement->subcycle, ir_binary(OP_MULTIPLY, expr, steps), expr), "base_dt");
}

// The one call stands for a whole step of the base grid, so what it adds up over time takes that step's dt.
static void call_once(const Model *model, Stmt *call) {
    const Stencil *stencil = call->ref;
    call->timed = false;
    EACH (Assignment, assignment, stencil->assignments)
        if (call->ref == stencil && accumulates_time(model, assignment))
            call->ref = rewritten_stencil(model, stencil, &(Rewriter){.visit = use_base_dt, .data = (void *)model},
                                          accumulates_time);
}

static Cadence cadence_within(const Stmt *stmt, const List *block, Cadence outer) {
    if (stmt->kind == STMT_ADVANCE)
        return block == stmt->body ? EACH_TURN : IN_EVERY;
    if (stmt_is_loop(stmt) && outer == OUTSIDE_STEPS)
        return stmt_any(stmt->body, STMT_ADVANCE) ? OUTSIDE_STEPS : EACH_TURN;
    bool varies = stmt->kind == STMT_IF && (stmt->value->varies & ~(unsigned)VARIES_PARAM);
    return varies && outer == EACH_TURN ? UNDER_IF : outer;
}

static void choose_in(const Model *model, const List *block, Cadence cadence, bool bound) {
    EACH (Stmt, stmt, block) {
        if (stmt->kind == STMT_STENCIL && !stmt->value) {
            stmt->timed = cadence == EACH_TURN || (bound && !is_impulse(model, stmt->ref));
            if (!stmt->timed && cadence != OUTSIDE_STEPS)
                call_once(model, stmt);
        }
        for (int k = 0; k < 2; k++) {
            const List *inner = k ? stmt->otherwise : stmt->body;
            Cadence within = cadence_within(stmt, inner, cadence);
            choose_in(model, inner, within, inner && within >= UNDER_IF && is_bound_to_levels(model, inner, within));
        }
    }
}

// Does a sum add a divergence that shrinks with neither the step nor the cell?
static bool adds_whole_flux(Orders *orders, const Assignment *assignment, Expr *sum, Map *seen) {
    bool holds = false, is_sum = sum->op == OP_ADD || sum->op == OP_SUBTRACT || sum->op == OP_SELECT;
    if (!g_hash_table_add(seen, sum))
        return false;
    EACH (Divergence, divergence, assignment->divergences) {
        holds |= ir_reads(sum, divergence->value);
        is_sum &= sum != divergence->value;
    }
    if (holds && is_sum)
        return adds_whole_flux(orders, assignment, sum->args[sum->count - 2], seen) ||
               adds_whole_flux(orders, assignment, sum->args[sum->count - 1], seen);
    return holds && order_of(orders, sum).space <= 0 && !order_of(orders, sum).mixed;
}

// A time step that is a model's own number is not halved on finer levels, which would then run too fast.
static void refuse_own_time_step(Checker *checker, const Stmt *advance) {
    const Model *model = checker->model;
    List *calls = map_get(uses_of_calls(model, advance->body).reads, model->dt) ? NULL : calls_in(advance->body);
    Orders orders = orders_new(model);
    EACH (Stmt, call, calls)
        EACH (Assignment, assignment, call->timed ? ((const Stencil *)call->ref)->assignments : NULL) {
            know_divergences(&orders, assignment->divergences);
            if (reads_field(assignment, assignment->field) &&
                adds_whole_flux(&orders, assignment, assignment->written->args[0], map_new()))
                forbid_on_levels(checker, model->refinement->subcycle, assignment->span,
                                 text_format("this step moves '%s' by a flux that has no dt in it, so subcycled levels "
                                             "would run too fast; multiply by dt, which each level halves, or set "
                                             "subcycle = false",
                                             assignment->field->name));
        }
}

void choose_subcycled_calls(Checker *checker) {
    List *all = stmt_all(checker->model->run);
    choose_in(checker->model, checker->model->run, OUTSIDE_STEPS, false);
    EACH (Stmt, stmt, all)
        if (stmt->kind == STMT_ADVANCE)
            refuse_own_time_step(checker, stmt);
}
