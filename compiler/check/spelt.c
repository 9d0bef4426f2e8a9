// A column such as 007, 012 may hold hours or the names of stations. It is ints in arithmetic, and text where it is
// shown or compared with text.
#include "check/data.h"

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
