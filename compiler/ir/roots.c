// Recognises and builds the square roots that give distances.
#include "ir/roots.h"

#include "ir/algebra.h"

bool is_square_root(const Expr *expr) {
    return CALLS(expr, "sqrt", "hypot");
}

// The host has already squared a term that is the same everywhere.
static bool add_squared_terms(List *terms, Expr *sum) {
    enum { MOST_TERMS = 16 };
    if (list_length(terms) == MOST_TERMS)
        return false;
    if (sum->op == OP_ADD)
        return add_squared_terms(terms, sum->args[0]) && add_squared_terms(terms, sum->args[1]);
    if (sum->op == OP_CONST && sum->real >= 0)
        list_add(terms, ir_real(sqrt(sum->real)));
    else if (sum->op == OP_MULTIPLY && sum->args[0] == sum->args[1])
        list_add(terms, sum->args[0]);
    else
        return false;
    return true;
}

List *squared_terms(const Expr *root) {
    List *terms = list_new();
    if (CALLS(root, "sqrt"))
        return add_squared_terms(terms, root->args[0]) ? terms : NULL;
    for (int k = 0; CALLS(root, "hypot") && k < 2; k++)
        list_add(terms, root->args[k]);
    return list_length(terms) ? terms : NULL;
}

Expr *root_above(Expr *excess, Expr *pivot) {
    return over(excess, plus(ir_math("sqrt", greater(plus(excess, times(pivot, pivot)), ir_real(0)), NULL), pivot));
}

Expr *positive_pivot(Expr *pivot) {
    return greater(pivot, ir_real(1e-18));
}

Expr *pivot_of(const Expr *expr) {
    if (expr->op != OP_DIVIDE || expr->args[1]->op != OP_ADD || !CALLS(expr->args[1]->args[0], "sqrt"))
        return NULL;
    Expr *pivot = expr->args[1]->args[1];
    return is_uniform(pivot) && expr == root_above(expr->args[0], pivot) ? pivot : NULL;
}
