// Finds the infinities and NaNs that a model puts in its vars and fields on purpose, so that `save` accepts them.
#include "check/restart/resuming.h"

#include <math.h>

static unsigned kind_of(const Expr *expr) {
    if (expr->op != OP_CONST || !type_is_real(expr->type))
        return 0;
    return isnan(expr->real) ? KOSHI_NAN : isinf(expr->real) ? KOSHI_INFINITY : 0;
}

// `expected` maps a Field or a Symbol to its KoshiNonFiniteUse.
static KoshiNonFiniteUse *expected_in(Map *expected, const void *variable) {
    if (!map_get(expected, variable))
        map_put(expected, variable, NEW(KoshiNonFiniteUse, 0));
    return map_get(expected, variable);
}

static bool is_variable(const Expr *expr) {
    return expr->op == OP_LOAD || symbol_in(expr);
}

// A param counts as the constant that it is likely to be.
static unsigned kinds_in(const Expr *node) {
    Expr *likely = symbol_in(node) ? symbol_in(node)->likely : NULL;
    return kind_of(likely ? likely : node);
}

static void note_start(Map *expected, const void *variable, Expr *value) {
    EACH (Expr, node, value ? ir_nodes(likely_value(value)) : NULL)
        expected_in(expected, variable)->starts |=
            is_variable(node) ? expected_in(expected, node->ref)->starts : kind_of(node);
}

// isnan, isinf and isfinite become these comparisons. A stencil that looks for such values in a field expects them.
static void note_test(Map *expected, const Expr *test) {
    const Expr *left = test->count == 2 && test->type == KOSHI_BOOL ? test->args[0] : NULL;
    if (left && left->op == OP_LOAD && left == test->args[1])
        expected_in(expected, left->ref)->marks |= KOSHI_NAN;
    if (left && left->op == OP_ABS && left->args[0]->op == OP_LOAD && kind_of(test->args[1]))
        expected_in(expected, left->args[0]->ref)->marks |= KOSHI_INFINITY | (test->op == OP_EQUAL ? 0 : KOSHI_NAN);
}

// An infinity or a NaN that is chosen by what cells hold marks some cells. Elsewhere it resets a value that started so.
static void note_assignment(Map *expected, const void *variable, Expr *value) {
    KoshiNonFiniteUse *non_finite = expected_in(expected, variable);
    EACH (Expr, node, ir_nodes(value)) {
        note_test(expected, node);
        non_finite->resets |= kinds_in(node) & non_finite->starts;
        if (node->op == OP_SELECT && (node->args[0]->varies & VARIES_DATA))
            non_finite->marks |= kinds_in(node->args[1]) | kinds_in(node->args[2]);
    }
}

static void note_starts(Map *expected, const Model *model) {
    EACH (Stmt, stmt, stmt_all(model->start)) {
        if (stmt->kind == STMT_SET)
            note_start(expected, assigned_by(stmt), stmt->value);
        if (stmt->kind == STMT_READ)
            note_start(expected, stmt->input->field, stmt->input->missing);
        if (stmt->kind == STMT_INITIALISE)
            note_start(expected, stmt->assignment->field, stmt->assignment->values);
    }
}

// Gives the fields whose earlier values some stencil reads.
static Map *note_stencils(Map *expected, const Model *model) {
    Map *read = map_new();
    EACH (Assignment, assignment, all_assignments(model)) {
        note_assignment(expected, assignment->field, assignment->values);
        EACH (Expr, load, ir_find(assignment->values, OP_LOAD))
            if (!load->primed)
                map_put(read, load->ref, load->ref);
    }
    return read;
}

// A field that no stencil reads, such as a ratio that is 0 / 0 in dry cells, can spoil no later step. A field that
// nothing assigns can't blow up, though new data may give it more holes.
void find_expected_non_finite(Checker *checker, const List *definitions) {
    Map *expected = map_new();
    note_starts(expected, checker->model);
    Map *read = note_stencils(expected, checker->model);
    EACH (Stmt, stmt, stmt_find(checker->model->run, STMT_SET))
        note_assignment(expected, assigned_by(stmt), stmt->value);
    EACH (Definition, definition, definitions) {
        if (definition->kind == KOSHI_OF_VAR || definition->field)
            definition->non_finite =
                *expected_in(expected, definition->field ? (const void *)definition->field : definition->symbol);
        bool is_fixed = !(definition->traits & (KOSHI_EVOLVES | KOSHI_IS_SET_UP));
        if (definition->field && (is_fixed || (definition->field->assigned && !map_get(read, definition->field))))
            definition->non_finite.marks = KOSHI_INFINITY | KOSHI_NAN;
    }
}
