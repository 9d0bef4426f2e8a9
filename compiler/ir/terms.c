// Joins the like terms of a sum.
#include "ir/terms.h"

#include "ir/algebra.h"

enum { MOST_TERMS = 16 };

typedef struct {
    Expr *term[MOST_TERMS], *factor[MOST_TERMS];
    int count, met;
} Terms;

static void collect(Terms *terms, Expr *expr, Expr *factor) {
    if (terms->met > MOST_TERMS)
        return;
    if (!is_uniform(expr) && (expr->op == OP_ADD || expr->op == OP_SUBTRACT || expr->op == OP_NEGATE)) {
        if (expr->op != OP_NEGATE)
            collect(terms, expr->args[0], factor);
        collect(terms, expr->args[expr->count - 1], expr->op == OP_ADD ? factor : opposite(factor));
    } else if (expr->op == OP_MULTIPLY && is_uniform(expr->args[0]) != is_uniform(expr->args[1])) {
        int varying = is_uniform(expr->args[0]);
        collect(terms, expr->args[varying], times(factor, expr->args[!varying]));
    } else if (++terms->met <= MOST_TERMS) {
        int k = 0;
        while (k < terms->count && terms->term[k] != expr)
            k++;
        terms->factor[k] = k < terms->count ? plus(terms->factor[k], factor) : factor;
        terms->term[k] = expr;
        terms->count = MAX(terms->count, k + 1);
    }
}

Expr *with_like_terms_joined(Expr *sum) {
    Terms terms = {0};
    Expr *joined_sum = ir_real(0);
    if (sum->type == TYPE_REAL)
        collect(&terms, sum, ir_real(1));
    if (terms.met > MOST_TERMS || terms.met == terms.count)
        return sum;
    for (int k = 0; k < terms.count; k++)
        joined_sum = plus(joined_sum, times(terms.factor[k], terms.term[k]));
    return joined_sum;
}
