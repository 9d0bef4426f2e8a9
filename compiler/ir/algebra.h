// Shorthand for formulas.
#ifndef KOSHI_ALGEBRA_H
#define KOSHI_ALGEBRA_H

#include "ir/expr.h"

#include <math.h>

#define KOSHI_SHORTHAND(name, op)                                                                                      \
    static inline Expr *name(Expr *a, Expr *b) {                                                                       \
        return ir_binary(op, a, b);                                                                                    \
    }

KOSHI_SHORTHAND(plus, OP_ADD)
KOSHI_SHORTHAND(minus, OP_SUBTRACT)
KOSHI_SHORTHAND(times, OP_MULTIPLY)
KOSHI_SHORTHAND(over, OP_DIVIDE)
KOSHI_SHORTHAND(lesser, OP_MIN)
KOSHI_SHORTHAND(greater, OP_MAX)
KOSHI_SHORTHAND(is_below, OP_LESS)
KOSHI_SHORTHAND(is_at_most, OP_LESS_EQUAL)
KOSHI_SHORTHAND(is_above, OP_GREATER)
KOSHI_SHORTHAND(is_at_least, OP_GREATER_EQUAL)
KOSHI_SHORTHAND(is_equal, OP_EQUAL)
KOSHI_SHORTHAND(differs, OP_NOT_EQUAL)
KOSHI_SHORTHAND(both, OP_AND)
KOSHI_SHORTHAND(either, OP_OR)

static inline Expr *magnitude(Expr *a) {
    return ir_unary(OP_ABS, a);
}

static inline Expr *opposite(Expr *a) {
    return ir_unary(a->type == KOSHI_BOOL ? OP_NOT : OP_NEGATE, a);
}

static inline Expr *is_positive(Expr *a) {
    return ir_binary(OP_GREATER, a, ir_real(0));
}

static inline Expr *inverse(Expr *a) {
    return over(ir_real(1), a);
}

static inline Expr *never(void) { // as a distance
    return ir_real(INFINITY);
}

static inline Expr *nearer(Expr *a, Expr *b) {
    return a == never() ? b : b == never() ? a : lesser(a, b);
}

#endif
