// A column such as 007, 012 may hold hours or the names of stations. It is ints in arithmetic, and text where it is
// shown or compared with text.
#include "check/values/data.h"

Expr *spelt_int(int64_t value, const char *spelling) {
    return ir_intern((Expr){OP_CONST, TYPE_INT, .integer = value, .ref = g_intern_string(spelling)});
}

// Only what is picked or chosen keeps its spelling. All else stays an int.
static Expr *spell(Rewriter *rewriter, Expr *expr) {
    if (expr->type != TYPE_INT)
        return expr;
    if (expr->op == OP_CONST)
        return expr->ref ? ir_string(expr->ref, NULL) : expr;
    if ((expr->op != OP_ARRAY && expr->op != OP_PICK && expr->op != OP_SELECT) || (expr->varies & VARIES_CELL) ||
        expr->count == 0)
        return expr;
    if (ir_rewrite(rewriter, expr->args[expr->op == OP_SELECT])->type != KOSHI_STRING)
        return expr;
    Expr **args = arena_copy(expr->args, expr->count * sizeof *args);
    for (int k = expr->op == OP_SELECT; k < (expr->op == OP_PICK ? 1 : expr->count); k++) {
        args[k] = ir_rewrite(rewriter, args[k]);
        if (args[k]->type != KOSHI_STRING)
            return expr;
    }
    return expr->op == OP_ARRAY  ? ir_array(expr->count, args)
           : expr->op == OP_PICK ? ir_pick(args[0], args[1])
                                 : ir_select(args[0], args[1], args[2]);
}

Expr *as_written(Expr *value) {
    return value && value->type == TYPE_INT ? ir_rewrite(&(Rewriter){.visit = spell}, value) : value;
}

// A var that starts as a cell of `column`. `element` is the name of the enclosing loop over that column, or NULL.
typedef struct {
    const Node *declaration;
    const char *column, *element;
} Holder;

static bool is_cell(const Node *node, Holder holder) {
    return node->kind == NODE_INDEX ? node_is_name(node_child(node, 0), holder.column)
                                    : holder.element && node_is_name(node, holder.element);
}

// Whether, within `node`, the var is only shown, given a cell of its column, or compared with one.
static bool is_only_a_name(const Node *node, Holder holder, bool is_shown) {
    meter_count(STEPS_OF_A_LOOKUP);
    const char *name = holder.declaration->text;
    if (node->kind == NODE_NAME)
        return is_shown || !node_is_name(node, name);
    bool declares = node->kind == NODE_LET || node->kind == NODE_VAR || node->kind == NODE_FOR;
    if (declares && node != holder.declaration &&
        (text_equal(node->text, name) || text_equal(node->text, holder.column) ||
         text_equal(node->text, holder.element)))
        return false;
    if (node->kind == NODE_FOR && node_is_name(node_child(node, 0), holder.column))
        holder.element = node->text;
    bool pairs = node->kind == NODE_ASSIGN
                     ? text_equal(node->text, "=") && node_is_name(node_child(node, 0), name)
                     : node->kind == NODE_BINARY && (text_equal(node->text, "==") || text_equal(node->text, "!="));
    for (int side = 0; pairs && side < 2; side++)
        if (node_is_name(node_child(node, side), name) && is_cell(node_child(node, 1 - side), holder))
            return is_only_a_name(node_child(node, 1 - side), holder, false);
    bool shows = node->kind == NODE_CALL
                     ? node_is_name(node_child(node, 0), "report") || node_is_name(node_child(node, 0), "record")
                     : node->kind == NODE_LABEL && is_shown;
    EACH (Node, child, node->children)
        if (!is_only_a_name(child, holder, shows))
            return false;
    return true;
}

Expr *first_value_of_var(Checker *checker, const Node *declaration, Expr *value) {
    const Node *written = node_child(declaration, 0);
    if (written->kind != NODE_INDEX || node_child(written, 0)->kind != NODE_NAME || as_written(value) == value)
        return value;
    Holder holder = {.declaration = declaration, .column = node_child(written, 0)->text};
    return is_only_a_name((checker->at.call ? checker->at.call->function : checker->run)->node, holder, false)
               ? as_written(value)
               : value;
}
