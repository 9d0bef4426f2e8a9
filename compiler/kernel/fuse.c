// Places each fma. Contraction is off in the kernels, so no other fma arises, whatever the schedule.
#include "kernel/split.h"

#include <math.h>

bool is_power_of_two(const Expr *expr) {
    int exponent;
    return expr->op == OP_CONST && fabs(frexp(expr->real, &exponent)) == 0.5;
}

// A product that is used elsewhere too must round the same there, unless it is exact.
static bool is_fusable(Map *uses, const Expr *expr) {
    return expr->op == OP_MULTIPLY && (GPOINTER_TO_INT(map_get(uses, expr)) == 1 || is_power_of_two(expr->args[0]) ||
                                       is_power_of_two(expr->args[1]));
}

// Such a product is exact even for a denormal number, so fusing it changes no finite result.
static bool is_doubling(const Expr *product) {
    return is_power_of_two(product->args[0]) && fabs(product->args[0]->real) > 1;
}

static Expr *negated(Expr *expr) {
    if (expr->op == OP_CONST)
        return ir_intern((Expr){OP_CONST, expr->type, .real = -expr->real});
    return ir_intern((Expr){OP_NEGATE, expr->type, 1, .args = &expr});
}

static Expr *fuse_node(Rewriter *rewriter, Expr *expr) {
    if (!type_is_real(expr->type) || (expr->op != OP_ADD && expr->op != OP_SUBTRACT))
        return NULL;
    bool subtracts = expr->op == OP_SUBTRACT;
    // Equal products must cancel exactly: a flux and its neighbour's at rest, or the terms under a square root.
    bool may_cancel = subtracts && expr->args[0]->op == OP_MULTIPLY && expr->args[1]->op == OP_MULTIPLY;
    int which = 1;
    while (which >= 0 && !(may_cancel ? is_doubling(expr->args[which]) : is_fusable(rewriter->data, expr->args[which])))
        which--;
    if (which < 0)
        return NULL;
    const Expr *product = expr->args[which];
    Expr *args[] = {ir_rewrite(rewriter, product->args[0]), ir_rewrite(rewriter, product->args[1]),
                    ir_rewrite(rewriter, expr->args[1 - which])};
    if (subtracts)
        args[which ? 0 : 2] = negated(args[which ? 0 : 2]);
    return ir_intern((Expr){OP_FMA, expr->type, 3, args, .name = expr->name});
}

Expr *fuse_products(Expr *values) {
    return ir_rewrite(&(Rewriter){.visit = fuse_node, .data = ir_use_counts(values), .exact = true}, values);
}
