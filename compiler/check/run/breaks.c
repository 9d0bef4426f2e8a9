// A `break` that leaves an advance after the fields have taken the step. The clock then takes that step too.
#include "check/levels/levels.h"
#include "check/restart/candidates.h"
#include "check/run/stepping.h"

typedef struct {
    List *assignments;
    Map *carried;       // the fields that pass from one step to the next
    Map *backups;       // field -> the field whose values from before the step it holds
    bool has_dt;        // the calls read dt or a var that stands for it, so that others don't move time on
    bool has_state;     // in fields; or else the step is one of vars
    List *vars, *steps; // the vars that are made from dt, and the vars that equal dt
    LoopScope scope;
    Expr *moved; // a hidden var: are the fields a step ahead of the clock?
} Loop;

// The field that an assignment merely copies, or NULL.
static const Field *copied_field(const Assignment *assignment) {
    const Expr *first = assignment->written->args[0];
    return first->op == OP_LOAD && !reads_neighbours(assignment->written) ? first->ref : NULL;
}

static bool is_moved_on(const Loop *loop, const Assignment *assignment, const List *ahead) {
    if (keeps_extreme(assignment))
        return list_find(ahead, assignment->field) >= 0;
    EACH (Field, field, ahead)
        if (reads_field(assignment, field))
            return true;
    return loop->has_dt ? reads_any(assignment->values, loop->vars)
                        : !copied_field(assignment) || copied_field(assignment) == assignment->field;
}

static void set_membership(List *set, const void *item, bool is_member) {
    g_ptr_array_remove(set, (void *)item);
    if (is_member)
        list_add(set, item);
}

// Gives whether the call assigns any of the state. `ahead` has the fields that hold values of the next step, and
// `states` has the fields of `ahead` that are state, not scratch.
static bool follow_call(Loop *loop, const Stencil *stencil, List *ahead, List *states) {
    bool assigns_state = false;
    EACH (Assignment, assignment, stencil->assignments) {
        const Field *field = assignment->field;
        bool is_state = map_get(loop->carried, field) && feeds_itself(assignment->field, loop->assignments);
        bool is_ahead = is_moved_on(loop, assignment, ahead);
        assigns_state |= is_state;
        set_membership(ahead, field, is_ahead);
        set_membership(states, field, is_ahead && is_state);
        if (!is_ahead && copied_field(assignment) && !map_get(loop->carried, field))
            map_put(loop->backups, field, copied_field(assignment));
    }
    return assigns_state;
}

// The same for a var, which is state if it is made from its own value.
static bool follow_set(const Loop *loop, const Stmt *set, List *ahead, List *states) {
    Expr *var = assigned_var(set);
    if (set->hint == HINT_UNCHECKED || list_find(loop->steps, var) >= 0)
        return false;
    bool is_ahead = reads_any(set->value, loop->steps) || reads_any(set->value, ahead);
    bool is_state = ir_reads(without_lets(&loop->scope, set->value), var);
    set_membership(ahead, var, is_ahead);
    if (!is_state && list_find(states, var) < 0)
        return false;
    set_membership(states, var, is_ahead);
    return true;
}

// The flag is set after a whole run of calls, which it would otherwise keep from being fused.
static void follow_block(Loop *loop, List *block, List *ahead, List *states) {
    bool is_due = false;
    for (int k = 0; k < list_length(block); k++) {
        const Stmt *stmt = list_at(block, k), *next = k + 1 < list_length(block) ? list_at(block, k + 1) : NULL;
        is_due |= loop->has_state ? stmt->kind == STMT_STENCIL && follow_call(loop, stmt->ref, ahead, states)
                                  : stmt->kind == STMT_SET && follow_set(loop, stmt, ahead, states);
        if (is_due && !(next && next->kind == STMT_STENCIL)) {
            g_ptr_array_insert(block, ++k, hidden_set(loop->moved, ir_bool(list_length(states))));
            is_due = false;
        }
        if (!stmt->body)
            continue;
        List *ahead_inside = list_copy(ahead), *states_inside = list_copy(states);
        follow_block(loop, stmt->body, ahead_inside, states_inside);
        follow_block(loop, stmt->otherwise, ahead, states);
        EACH (void, item, ahead_inside)
            list_add_once(ahead, item);
        EACH (void, item, states_inside)
            list_add_once(states, item);
    }
}

// Adds the breaks that leave the loop whose body this is.
static List *with_breaks(const List *block, List *breaks) {
    EACH (Stmt, stmt, block)
        if (stmt->kind == STMT_BREAK)
            list_add(breaks, stmt);
        else if (stmt->kind == STMT_IF)
            with_breaks(stmt->otherwise, with_breaks(stmt->body, breaks));
    return breaks;
}

// Does a call outside the loop put back what a step has kept from before it? Then the break rejects that step.
static bool is_undone_outside(const Loop *loop, const List *calls) {
    EACH (Stmt, call, calls_in(loop->scope.model->run))
        EACH (Assignment, assignment, list_find(calls, call) < 0 ? call->stencil->assignments : NULL)
            if (map_get(loop->backups, copied_field(assignment)) == assignment->field)
                return true;
    return false;
}

static void count_broken_step(const StandIns *stand_ins, Stmt *advance) {
    const Model *model = stand_ins->checker->model;
    Loop loop = {assignments_in(advance->body),
                 uses_of_calls(model, advance->body).reads,
                 map_new(),
                 .vars = stand_ins->vars,
                 .steps = list_extend(list_of_one(ir_symbol(model->dt)), stand_ins->given),
                 .scope = scope_of(model, advance->body),
                 .moved = hidden_var(stand_ins->checker, "moved", ir_bool(false))};
    EACH (Assignment, assignment, loop.assignments) {
        bool feeds = feeds_itself(assignment->field, loop.assignments);
        loop.has_dt |= feeds && reads_any(assignment->values, loop.vars);
        loop.has_state |= feeds && map_get(loop.carried, assignment->field) && !keeps_extreme(assignment);
    }
    follow_block(&loop, advance->body, list_new(), list_new());
    g_ptr_array_insert(advance->body, 0, hidden_set(loop.moved, ir_bool(false)));
    EACH (Stmt, stmt,
          is_undone_outside(&loop, calls_in(advance->body)) ? NULL : with_breaks(advance->body, list_new())) {
        List *end = list_new();
        list_add(stmt_if(end, loop.moved)->body, runtime_statement(HELPER_END_STEP, NULL));
        stmt_surround(advance->body, stmt, end, NULL);
    }
}

void count_broken_steps(const StandIns *stand_ins) {
    EACH (Stmt, advance, stmt_find(stand_ins->checker->model->run, STMT_ADVANCE))
        if (list_length(with_breaks(advance->body, list_new())))
            count_broken_step(stand_ins, advance);
}
