// The fields that keep something of earlier steps: a state, a running maximum or minimum, or a copy that lags behind.
#include "check/levels/levels.h"

#include <math.h>

// A model without a run block is stepped through the C interface, perhaps by all its stencils in turn.
static const List *run_or_stencils(const Model *model) {
    List *run = list_new(), *calls = stmt_while(run, NULL);
    EACH (Stencil, stencil, model->run ? NULL : model->stencils)
        stmt_add(calls, (Stmt){STMT_STENCIL, stencil->span, .ref = stencil, .timed = true});
    return model->run ? model->run : run;
}

void find_carried_fields(Checker *checker) {
    const Model *model = checker->model;
    List *blocks = list_of_one(run_or_stencils(model));
    EACH (Stmt, loop, stmt_all(model->run))
        if (stmt_is_loop(loop))
            list_add(blocks, list_extend(list_copy(loop->body), loop->otherwise));
    EACH (List, block, blocks) {
        Uses uses = uses_of_calls(model, block);
        EACH (Field, field, model->fields)
            field->carried |= map_get(uses.reads, field) && map_get(uses.writes, field);
    }
    EACH (Field, field, model->fields)
        for (int element = 0; field->carried && element < field_elements(field); element++)
            field->lags |= lagged_value(model, field, element) != NULL;
}

// The directions in which an expression can take a value from its own.
enum { RISES = 1, FALLS = 2, GROWS = 4 }; // GROWS is in size, with either sign

static Op as_extreme(const Expr *expr) {
    if (expr->op == OP_MAX || expr->op == OP_OR || CALLS(expr, "fmax"))
        return OP_MAX;
    return expr->op == OP_MIN || expr->op == OP_AND || CALLS(expr, "fmin") ? OP_MIN : OP_ADD;
}

// One side of a comparison, without a tolerance, and with a square as the size that it stands for.
static Expr *compared(Expr *side) {
    Expr **args = side->args;
    if (side->op == OP_MULTIPLY && args[0] == args[1])
        return ir_unary(OP_ABS, args[0]);
    return (side->op == OP_ADD || side->op == OP_SUBTRACT) && !(args[1]->varies & VARIES_CELL) ? compared(args[0])
                                                                                               : side;
}

// Where a condition has this value, is `own` known to be below something, or above it? A time of arrival that still
// equals its mark for "not yet" moves away from that mark.
static unsigned direction_of_test(Expr *condition, bool holds, Expr *own) {
    Expr **args = condition->args;
    if (condition->op == OP_NOT)
        return direction_of_test(args[0], !holds, own);
    if (condition->op == (holds ? OP_AND : OP_OR))
        return direction_of_test(args[0], holds, own) | direction_of_test(args[1], holds, own);
    if (condition->op < OP_LESS || condition->op > OP_NOT_EQUAL)
        return 0;
    args = (Expr *[]){compared(args[0]), compared(args[1])};
    Expr *size = own->op == OP_LOAD && type_is_real(own->type) ? ir_unary(OP_ABS, own) : NULL;
    if (size && (args[0] == size || args[1] == size))
        return direction_of_test(condition, holds, size) == RISES ? GROWS : 0;
    if (args[0] != own && args[1] != own)
        return 0;
    const Expr *mark = args[args[0] == own];
    if (condition->op == (holds ? OP_EQUAL : OP_NOT_EQUAL) && mark->op == OP_CONST)
        return mark->real > 0 || mark->integer > 0 ? FALLS : RISES;
    bool is_below = (condition->op <= OP_LESS_EQUAL) == (args[0] == own);
    return condition->op >= OP_EQUAL ? 0 : is_below == holds ? RISES : FALLS;
}

// A trial of an update, with numbers for `own` and for each part that does not read it.
typedef struct {
    Expr *own, *start;
    Map *readers; // of `own`
    unsigned draws;
} Trial;

static Expr *put_numbers(Rewriter *rewriter, Expr *expr) {
    Trial *trial = rewriter->data;
    if (expr == trial->own)
        return trial->start;
    if (expr->constant || ir_is_array(expr) || map_get(trial->readers, expr))
        return NULL;
    trial->draws = trial->draws * 1664525 + 1013904223;
    double number = ldexp(trial->draws, -30);
    return expr->type == KOSHI_BOOL   ? ir_bool(number > 2)
           : type_is_real(expr->type) ? ir_real(number)
                                      : ir_constant(expr->type, (int64_t)number);
}

static double tried(Expr *value, Trial trial, double start) {
    trial.start = ir_real(start);
    const Expr *result = ir_rewrite(&(Rewriter){.visit = put_numbers, .data = &trial}, value);
    return result->op == OP_CONST ? result->real : NAN;
}

// An extreme in any other form, such as sqrt(max(peak^2, u^2)), shows in what it does. It leaves a value or moves it
// one way, to a place that does not depend on where it was, and where it then stays.
static unsigned direction_by_trial(Expr *value, Expr *own) {
    enum { TRIALS = 32 };
    const double slack = 1e-9;
    Trial trial = {own, .readers = readers_of(value, own)};
    unsigned direction = 0, stays = 0;
    for (unsigned k = 0; type_is_real(own->type) && k < TRIALS; k++) {
        trial.draws = k * 2654435761U;
        double start = ldexp(1.1, (int)k % 8 - 4), end = tried(value, trial, start);
        if (fabs(end - start) < slack)
            stays++;
        else if (fabs(tried(value, trial, (start + end) / 2) - end) + fabs(tried(value, trial, end) - end) < slack)
            direction |= end > start ? RISES : FALLS;
        else
            return RISES | FALLS;
    }
    return stays && direction ? direction : RISES | FALLS;
}

// A value that does not read `own` starts it afresh, in no direction. So does a value that has been `seen`.
static unsigned direction_of(Expr *expr, Expr *own, Map *seen) {
    Expr **args = expr->args;
    if (expr == own || !g_hash_table_add(seen, expr))
        return 0;
    if (as_extreme(expr) == OP_ADD && expr->op != OP_SELECT)
        return ir_reads(expr, own) ? RISES | FALLS : 0;
    Expr *first = args[expr->count - 2], *second = args[expr->count - 1];
    unsigned direction = direction_of(first, own, seen) | direction_of(second, own, seen);
    if (expr->op != OP_SELECT)
        return ir_reads(expr, own) ? direction | (as_extreme(expr) == OP_MAX ? RISES : FALLS) : 0;
    return direction | (first == own || second == own ? direction_of_test(args[0], second == own, own) : 0);
}

bool keeps_extreme(const Assignment *assignment) {
    Expr *value = assignment->written->args[0];
    unsigned direction = direction_of(value, field_load(assignment->field, 0, NULL, false), map_new());
    return __builtin_popcount(direction) == 1 && !reads_beside(value, assignment->field);
}

static bool returns_through_others(const Model *model, const Field *field) {
    List *others = list_new();
    EACH (Assignment, assignment, all_assignments(model))
        if (assignment->field != field || !reads_field(assignment, field))
            list_add(others, assignment);
    return feeds_itself(field, others);
}

Op running_extreme(const Model *model, const Field *field, int element) {
    Expr *own = field_load(field, element, NULL, false);
    unsigned direction = 0;
    EACH (Assignment, assignment, field->carried ? all_assignments(model) : NULL) {
        if (assignment->field != field)
            continue;
        Expr *value = assignment->written->args[element];
        if (reads_beside(value, field))
            return OP_ADD;
        unsigned written = direction_of(value, own, map_new());
        direction |= written == (RISES | FALLS) ? direction_by_trial(value, own) : written;
    }
    // A state that is copied back from other fields and then clipped is no extreme, though it looks like one.
    if (__builtin_popcount(direction) != 1 || returns_through_others(model, field))
        return OP_ADD;
    return direction == RISES ? OP_MAX : direction == FALLS ? OP_MIN : OP_ABS;
}

// A plain copy, or one with Robert and Asselin's filter, which adds a share of the second difference in time.
static Expr *copied_load(const Model *model, Expr *value, Expr *own) {
    Expr *copied = value->op == OP_ADD ? value->args[0] : value, *filter = value->op == OP_ADD ? value->args[1] : NULL;
    if (copied->op != OP_LOAD || copied == own || !type_is_real(copied->type) ||
        copied != field_load(copied->ref, (int)copied->integer, NULL, false))
        return NULL;
    return !filter || (ir_reads(filter, own) && ir_reads(filter, ir_binary(OP_MULTIPLY, ir_real(2), copied)) &&
                       !ir_reads(filter, ir_symbol(model->dt)))
               ? copied
               : NULL;
}

// The copy must be taken before the step moves its original on.
static Expr *lag_in(const Model *model, const List *calls, Expr *own) {
    List *assigned = list_new();
    EACH (Stmt, call, calls) {
        EACH (Assignment, assignment, call->stencil->assignments) {
            Expr *copied =
                assignment->field == own->ref ? copied_load(model, assignment->written->args[own->integer], own) : NULL;
            if (copied && copied->field->carried && list_find(assigned, copied->ref) < 0)
                return copied;
        }
        EACH (Assignment, assignment, call->stencil->assignments)
            list_add(assigned, assignment->field);
    }
    return NULL;
}

static bool holds_loop(const List *block) {
    return stmt_any(block, STMT_ADVANCE) || stmt_any(block, STMT_FOR) || stmt_any(block, STMT_WHILE);
}

List *steps_of(const Model *model) {
    List *steps = list_new();
    EACH (Stmt, loop, stmt_all(run_or_stencils(model)))
        if (stmt_is_loop(loop) && (loop->kind == STMT_ADVANCE || !holds_loop(loop->body)))
            list_add(steps, timed_calls(loop->body));
    return steps;
}

Expr *lagged_value(const Model *model, const Field *field, int element) {
    Expr *own = field_load(field, element, NULL, false), *copied = NULL;
    EACH (List, calls, field->carried ? steps_of(model) : NULL)
        copied = copied ? copied : lag_in(model, calls, own);
    return copied;
}

// `uses` counts the readers of each node. A wave's update reads the earlier level again, or subtracts it.
static bool adds_lagging_copy(const Model *model, Expr *sum, Map *uses) {
    if (GPOINTER_TO_INT(map_get(uses, sum)) > 1)
        return false;
    if (sum->op == OP_LOAD)
        return sum->field->lags && !reads_neighbours(sum) && lagged_value(model, sum->ref, (int)sum->integer);
    if (sum->op == OP_SUBTRACT || sum->op == OP_DIVIDE)
        return adds_lagging_copy(model, sum->args[0], uses);
    return (sum->op == OP_ADD || sum->op == OP_SELECT) && (adds_lagging_copy(model, sum->args[sum->count - 2], uses) ||
                                                           adds_lagging_copy(model, sum->args[sum->count - 1], uses));
}

// A scheme that steps on from the step before has a mode that changes sign in every step, and subcycling feeds it.
void refuse_midpoint_leapfrog(Checker *checker) {
    const Model *model = checker->model;
    EACH (Assignment, assignment, assignments_in(timed_calls(model->run)))
        if (!assignment->field->lags && reads_neighbours(assignment->written) &&
            ir_reads(assignment->written, ir_symbol(model->dt)) &&
            adds_lagging_copy(model, assignment->written->args[0], ir_use_counts(assignment->written))) {
            forbid_on_levels(checker, steps_by_level(model->refinement), assignment->span,
                             text_format("'%s' is stepped on from the step before, by the leapfrog midpoint rule, "
                                         "which is unstable between subcycled levels; use a Runge-Kutta or "
                                         "Adams-Bashforth method, or set subcycle = false",
                                         assignment->field->name));
            return;
        }
}
