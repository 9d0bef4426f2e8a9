// The infinities and NaNs that a model's text puts in its vars and fields on purpose, which `save` takes for no
// blow-up.
#include "check/restart/resuming.h"

#include <math.h>

static unsigned kind_of(const Expr *expr) {
    if (expr->op != OP_CONST || !type_is_real(expr->type))
        return 0;
    return isnan(expr->real) ? KOSHI_NAN : isinf(expr->real) ? KOSHI_INFINITY : 0;
}

typedef struct {
    Checker *checker;
    Map *intents; // Field or Symbol -> KoshiIntent
} Search;

static KoshiIntent *intent_of(const Search *search, const void *holder) {
    if (!map_get(search->intents, holder))
        map_put(search->intents, holder, NEW(KoshiIntent, 0));
    return map_get(search->intents, holder);
}

static bool is_held(const Expr *expr) {
    return expr->op == OP_LOAD || expr->op == OP_SYMBOL || expr->op == OP_ELEMENT;
}

// A param counts as the constant that it is likely to be.
static unsigned kinds_in(const Expr *node) {
    Expr *likely = symbol_in(node) ? symbol_in(node)->likely : NULL;
    return kind_of(likely ? likely : node);
}

static void note_start(const Search *search, const void *holder, Expr *value) {
    EACH (Expr, node, value ? ir_nodes(likely_value(value)) : NULL)
        intent_of(search, holder)->starts |= is_held(node) ? intent_of(search, node->ref)->starts : kind_of(node);
}

// isnan, isinf and isfinite become these comparisons. A stencil that looks for such values in a field expects them.
static void note_test(const Search *search, const Expr *test) {
    const Expr *left = test->count == 2 && test->type == KOSHI_BOOL ? test->args[0] : NULL;
    if (left && left->op == OP_LOAD && left == test->args[1])
        intent_of(search, left->ref)->marks |= KOSHI_NAN;
    if (left && left->op == OP_ABS && left->args[0]->op == OP_LOAD && kind_of(test->args[1]))
        intent_of(search, left->args[0]->ref)->marks |= KOSHI_INFINITY | (test->op == OP_EQUAL ? 0 : KOSHI_NAN);
}

// A choice by what the cells hold marks some of them. Any other such constant resets a value that started so.
static void note_assignment(const Search *search, const void *holder, Expr *value) {
    KoshiIntent *intent = intent_of(search, holder);
    EACH (Expr, node, ir_nodes(value)) {
        note_test(search, node);
        intent->resets |= kinds_in(node) & intent->starts;
        if (node->op == OP_SELECT && (node->args[0]->varies & VARIES_DATA))
            intent->marks |= kinds_in(node->args[1]) | kinds_in(node->args[2]);
    }
}

static void search_start(const Search *search) {
    EACH (Stmt, stmt, stmt_all(search->checker->model->start)) {
        if (stmt->kind == STMT_SET)
            note_start(search, assigned_by(stmt), stmt->value);
        if (stmt->kind == STMT_READ)
            note_start(search, stmt->input->field, stmt->input->missing);
        if (stmt->kind == STMT_INITIALISE)
            note_start(search, stmt->assignment->field, stmt->assignment->values);
    }
}

// Gives the fields whose earlier values some stencil reads.
static Map *search_stencils(const Search *search) {
    Map *read = map_new();
    EACH (Stencil, stencil, search->checker->model->stencils)
        EACH (Assignment, assignment, stencil->assignments) {
            note_assignment(search, assignment->field, assignment->values);
            EACH (Expr, load, ir_find(assignment->values, OP_LOAD))
                if (!load->primed)
                    map_put(read, load->ref, load->ref);
        }
    return read;
}

// A field that no stencil reads, such as a ratio that is 0 / 0 in dry cells, can spoil no later step. One that
// nothing assigns can't blow up, though new data may give it more holes.
void find_intents(Checker *checker, const List *definitions) {
    Search search = {checker, map_new()};
    search_start(&search);
    Map *read = search_stencils(&search);
    EACH (Stmt, stmt, stmt_find(checker->model->run, STMT_SET))
        note_assignment(&search, assigned_by(stmt), stmt->value);
    EACH (Definition, definition, definitions) {
        if (definition->kind == KOSHI_OF_VAR)
            definition->intent = *intent_of(&search, definition->symbol);
        if (definition->field)
            definition->intent = *intent_of(&search, definition->field);
        bool is_fixed = !(definition->traits & (KOSHI_EVOLVES | KOSHI_IS_SET_UP));
        if (definition->field && (is_fixed || (definition->field->assigned && !map_get(read, definition->field))))
            definition->intent.marks = KOSHI_INFINITY | KOSHI_NAN;
    }
}
