// Which calls a subcycled grid repeats on its finer levels. The calls that every turn of a loop makes are its step.
// A call that only some turns make, under an `if` or in an `every`, runs once on each level, unless it too moves fields
// on in time. So do the calls of a solver, and a call that acts on what the host has just measured or counted.
#include "check/levels/levels.h"

typedef enum { OUTSIDE_STEPS, IN_SOLVER, EACH_TURN, UNDER_IF, IN_EVERY } Cadence;

static bool reads_dt(const Model *model, const Assignment *assignment) {
    return ir_reads(assignment->written, ir_symbol(model->dt));
}

static bool shifts_any(const Assignment *assignment, Map *fields) {
    EACH (Expr, load, ir_find(assignment->written, OP_LOAD))
        if (is_shifted(load) && map_get(fields, load->ref))
            return true;
    return false;
}

// The fields that the calls move on by an amount of time, directly or through one another. A rate is divided by dt.
Map *fields_moved_by_dt(const Model *model, const List *calls) {
    Map *moved = map_new();
    Orders orders = orders_new(model);
    EACH (Assignment, assignment, assignments_in(calls))
        if (reads_dt(model, assignment) && order_of(&orders, assignment->written).time >= 0)
            g_hash_table_add(moved, assignment->field);
    Map *fed = fields_fed_by(moved, assignments_in(calls));
    EACH (Field, field, model->fields)
        if (map_get(fed, field))
            g_hash_table_add(moved, field);
    return moved;
}

// Would its field show how often it is assigned? A running extreme would not.
static bool adds_to_itself(const Assignment *assignment) {
    EACH (Expr, sum, ir_find(assignment->written, OP_ADD))
        for (int k = 0; k < 2; k++)
            if (sum->args[k]->op == OP_LOAD && sum->args[k]->ref == assignment->field)
                return true;
    return false;
}

// Whether the calls of a block are steps in time. Calls that also count themselves are not, unless the base grid's dt
// would not do on finer cells. A lattice Boltzmann step has no dt and no divergence, but its relaxation time depends on
// the cell's size.
static bool is_bound_to_levels(const Model *model, const List *block, Cadence cadence) {
    List *calls = calls_in(block);
    Uses uses = uses_of_calls(model, block);
    Map *moved = fields_moved_by_dt(model, calls);
    bool has_size = false, spreads = false, has_divergence = false;
    EACH (Stmt, call, calls) {
        bool steps = false, counts = false, size = false;
        EACH (Assignment, assignment, call->stencil->assignments) {
            steps |= map_get(moved, assignment->field) && map_get(uses.reads, assignment->field);
            counts |= !map_get(moved, assignment->field) && adds_to_itself(assignment);
            size |= reads_cell_size(model, assignment->written);
            if (cadence == UNDER_IF && reads_field(assignment, assignment->field) &&
                takes_cell_crossing_step(model, assignment))
                return true;
            spreads |= shifts_any(assignment, uses.writes) && sets_meet(uses.reads, uses.writes);
            has_divergence |= list_length(assignment->divergences) > 0;
        }
        if (steps && (size || spreads || !counts))
            return true;
        has_size |= size;
    }
    return spreads && cadence == UNDER_IF && has_size && !has_divergence;
}

// It changes each of its fields by itself, and by an amount that has nothing to do with the cell or the step.
static bool is_impulse(const Model *model, const Stencil *stencil) {
    EACH (Assignment, assignment, stencil->assignments) {
        if (reads_dt(model, assignment) || reads_cell_size(model, assignment->written) ||
            !reads_field(assignment, assignment->field))
            return false;
        EACH (Expr, load, ir_find(assignment->written, OP_LOAD))
            if (load->field->assigned && (load->ref != assignment->field || is_shifted(load)))
                return false;
    }
    return true;
}

static Expr *on_base_clock(Rewriter *rewriter, Expr *expr) {
    const Model *model = rewriter->data;
    const Refinement *refinement = model->refinement;
    Expr *steps = refinement->lockstep ? finest_steps(refinement) : cells_at_level(refinement, ir_int(1));
    steps = ir_select(refinement->subcycle, steps, ir_int(1));
    if (expr == ir_symbol(model->step))
        return ir_named(ir_binary(OP_QUOTIENT, expr, steps), "base_step");
    return expr == ir_symbol(model->dt) ? ir_named(ir_binary(OP_MULTIPLY, expr, widen(steps, TYPE_REAL)), "base_dt")
                                        : NULL;
}

static bool accumulates_by_clock(const Model *model, const Assignment *assignment) {
    return is_read_by_a_stencil(model, assignment->field) &&
           ir_reads(assignment->written, IR_ARRAY(ir_symbol(model->dt), ir_symbol(model->step)));
}

// The one call stands for a whole step of the base grid, so what it adds up takes that grid's dt and count of steps.
void use_base_clock(const Model *model, Stmt *call) {
    const Stencil *stencil = call->ref;
    EACH (Assignment, assignment, stencil->assignments)
        if (call->ref == stencil && accumulates_by_clock(model, assignment))
            call->ref = rewritten_stencil(model, stencil, &(Rewriter){.visit = on_base_clock, .data = (void *)model},
                                          accumulates_by_clock);
}

Assignment *with_base_clock(Checker *checker, const Assignment *assignment) {
    const Stencil *stencil = rewritten_stencil(checker->model, &(Stencil){.assignments = list_of_one(assignment)},
                                               &(Rewriter){.visit = on_base_clock, .data = checker->model}, NULL);
    Assignment *changed = list_at(stencil->assignments, 0);
    EACH (Divergence, divergence, changed->divergences)
        note_divergence(checker, divergence->value, divergence->fluxes);
    return changed;
}

// A loop that relaxes a divergence until it is done solves an equation, and has no time to subcycle.
static bool is_solver(const Model *model, const Stmt *loop, const List *measures) {
    Uses uses = uses_of_calls(model, loop->body);
    bool relaxes = false, is_steered = stmt_any(loop->body, STMT_BREAK);
    EACH (Assignment, assignment, assignments_in(loop->body)) {
        bool has_divergence = list_length(assignment->divergences);
        bool lags = assignment->written->args[0]->op == OP_LOAD && map_get(uses.reads, assignment->field) &&
                    map_get(uses.reads, assignment->written->args[0]->ref);
        if (lags ||
            (has_divergence ? takes_cell_crossing_step(model, assignment) : shifts_any(assignment, uses.writes)))
            return false;
        relaxes |= has_divergence;
        is_steered |= reads_any(assignment->written, measures);
    }
    return relaxes && is_steered && stmt_any(loop->body, STMT_QUERY) && !map_get(uses.reads, model->dt);
}

static Cadence cadence_within(const Model *model, const Stmt *stmt, const List *block, const List *measures,
                              Cadence outer) {
    if (stmt->kind == STMT_ADVANCE)
        return block == stmt->body ? EACH_TURN : IN_EVERY;
    if (stmt_is_loop(stmt) && outer == OUTSIDE_STEPS && !stmt_any(stmt->body, STMT_ADVANCE))
        return is_solver(model, stmt, measures) ? IN_SOLVER : EACH_TURN;
    bool varies = stmt->kind == STMT_IF && (stmt->value->varies & ~(unsigned)VARIES_PARAM);
    return varies && outer == EACH_TURN ? UNDER_IF : outer;
}

// The vars that a loop counts in, or takes from reductions, other than for its time step.
static List *measured_vars(const Model *model) {
    List *vars = list_new(), *steps = time_step_vars(model);
    EACH (Stmt, stmt, stmt_all(model->run)) {
        const Symbol *var = assigned_by(stmt);
        if (var && var->unsteady && list_find(steps, ir_symbol(var)) < 0 && list_find(model->counters, var) < 0 &&
            ((stmt->value->varies & VARIES_QUERY) || reads_any(stmt->value, vars) ||
             (var->type == TYPE_INT && stmt->value == ir_plus(stmt->target, 1))))
            list_add_once(vars, ir_symbol(var));
    }
    return vars;
}

// Such as a field that is divided by its own integral, or a mean over the turns that a var counts.
static bool acts_on_a_measure(const Model *model, const Stencil *stencil, const List *measures) {
    bool acts = false;
    EACH (Assignment, assignment, stencil->assignments) {
        if (reads_dt(model, assignment) || reads_neighbours(assignment->written) ||
            reads_cell_size(model, assignment->written))
            return false;
        acts |= reads_field(assignment, assignment->field) && reads_any(assignment->written, measures);
    }
    return acts;
}

// Does it add to fields that the block's dt has no part in? Then it only happens to stand beside a step.
static bool stands_beside_step(const Model *model, const List *block, const Stencil *stencil) {
    Map *moved = fields_moved_by_dt(model, block);
    bool adds = false;
    EACH (Assignment, assignment, stencil->assignments) {
        if (map_get(moved, assignment->field))
            return false;
        adds |= reads_field(assignment, assignment->field) && !reads_neighbours(assignment->written);
    }
    return adds && g_hash_table_size(moved);
}

static void choose_in(const Model *model, const List *block, const List *measures, Cadence cadence, List *single) {
    bool bound = block && cadence >= UNDER_IF && is_bound_to_levels(model, block, cadence);
    EACH (Stmt, stmt, block) {
        if (stmt->kind == STMT_STENCIL && !stmt->value) {
            bool joins = bound && !is_impulse(model, stmt->ref) && !stands_beside_step(model, block, stmt->ref);
            stmt->timed = (cadence == EACH_TURN || joins) && !acts_on_a_measure(model, stmt->ref, measures);
            if (!stmt->timed && cadence >= EACH_TURN)
                list_add(single, stmt);
        }
        choose_in(model, stmt->body, measures, cadence_within(model, stmt, stmt->body, measures, cadence), single);
        choose_in(model, stmt->otherwise, measures, cadence_within(model, stmt, stmt->otherwise, measures, cadence),
                  single);
    }
}

List *choose_subcycled_calls(Checker *checker) {
    List *single = list_new();
    choose_in(checker->model, checker->model->run, measured_vars(checker->model), OUTSIDE_STEPS, single);
    return single;
}
