// The constant evaluator. It must agree with the C that emit/ prints for the same nodes.
#include "ir/expr.h"
#include "koshi_math.h"

#define UNARY(name, cost)                                                                                              \
    { #name, 1, cost, name, NULL }
#define BINARY(name, cost)                                                                                             \
    { #name, 2, cost, NULL, name }

const MathFunction math_functions[] = {
    UNARY(sqrt, 10),       UNARY(cbrt, 20),       UNARY(exp, 12),
    UNARY(exp2, 10),       UNARY(expm1, 20),      UNARY(log, 20),
    UNARY(log2, 20),       UNARY(log10, 20),      UNARY(log1p, 25),
    UNARY(sin, 30),        UNARY(cos, 30),        UNARY(tan, 35),
    UNARY(asin, 25),       UNARY(acos, 25),       UNARY(atan, 25),
    UNARY(sinh, 25),       UNARY(cosh, 20),       UNARY(tanh, 20),
    UNARY(asinh, 40),      UNARY(acosh, 40),      UNARY(atanh, 40),
    UNARY(erf, 25),        UNARY(erfc, 40),       UNARY(tgamma, 80),
    UNARY(lgamma, 80),     UNARY(floor, 2),       UNARY(ceil, 2),
    UNARY(trunc, 2),       UNARY(round, 4),       UNARY(rint, 2),
    BINARY(pow, 60),       BINARY(atan2, 40),     BINARY(hypot, 20),
    BINARY(fmod, 30),      BINARY(fmin, 1),       BINARY(fmax, 1),
    BINARY(copysign, 1),   BINARY(remainder, 40), BINARY(fdim, 3),
    BINARY(nextafter, 10), UNARY(logb, 10),       {0},
};

const MathFunction *math_function(const char *name) {
    for (const MathFunction *function = math_functions; function->name; function++)
        if (text_equal(function->name, name))
            return function;
    return NULL;
}

static Expr *fold_comparison(Op op, bool less, bool equal, bool greater) {
    switch (op) {
    case OP_LESS: return ir_bool(less);
    case OP_LESS_EQUAL: return ir_bool(less || equal);
    case OP_GREATER: return ir_bool(greater);
    case OP_GREATER_EQUAL: return ir_bool(greater || equal);
    case OP_EQUAL: return ir_bool(equal);
    case OP_NOT_EQUAL: return ir_bool(!equal);
    default: return NULL;
    }
}

static Expr *fold_real(const Expr *expr, double a, double b) {
    const MathFunction *function = expr->ref;
    switch (expr->op) {
    case OP_CAST: return fabs(a) < 0x1p63 && expr->type == TYPE_INT ? ir_int((int64_t)a) : NULL;
    case OP_NEGATE: return ir_real(-a);
    case OP_ABS: return ir_real(fabs(a));
    case OP_ADD: return ir_real(a + b);
    case OP_SUBTRACT: return ir_real(a - b);
    case OP_MULTIPLY: return ir_real(a * b);
    case OP_DIVIDE: return ir_real(a / b);
    case OP_MIN: return ir_real(koshi_min(a, b));
    case OP_MAX: return ir_real(koshi_max(a, b));
    case OP_FMA: return ir_real(fma(a, b, expr->args[2]->real));
    case OP_MATH: return ir_real(function->unary ? function->unary(a) : function->binary(a, b));
    default: return fold_comparison(expr->op, a<b, a == b, a> b);
    }
}

// Sums and products wrap, as they do in generated code.
static Expr *fold_int(const Expr *expr, int64_t a, int64_t b) {
    Type type = expr->type;
    switch (expr->op) {
    case OP_CAST: return ir_constant(type, a);
    case OP_NOT: return ir_bool(!a);
    case OP_NEGATE: return ir_constant(type, (int64_t)(0 - (uint64_t)a));
    case OP_ABS: return ir_constant(type, koshi_abs_int(a));
    case OP_ADD: return ir_constant(type, (int64_t)((uint64_t)a + (uint64_t)b));
    case OP_SUBTRACT: return ir_constant(type, (int64_t)((uint64_t)a - (uint64_t)b));
    case OP_MULTIPLY: return ir_constant(type, (int64_t)((uint64_t)a * (uint64_t)b));
    case OP_DIVIDE: return b > 0 ? ir_constant(type, a / b) : NULL;
    case OP_QUOTIENT: return b ? ir_constant(type, koshi_quotient(a, b)) : NULL;
    case OP_MODULO: return b ? ir_constant(type, koshi_modulo(a, b)) : NULL;
    case OP_MIN: return ir_constant(type, koshi_min_int(a, b));
    case OP_MAX: return ir_constant(type, koshi_max_int(a, b));
    default: return fold_comparison(expr->op, a<b, a == b, a> b);
    }
}

Expr *ir_fold(const Expr *expr) {
    if (expr->op < OP_CAST || expr->op == OP_SELECT || expr->count == 0)
        return NULL;
    for (int k = 0; k < expr->count; k++)
        if (expr->args[k]->op != OP_CONST)
            return NULL;
    const Expr *a = expr->args[0], *b = expr->args[expr->count > 1];
    if (a->type == KOSHI_STRING)
        return fold_comparison(expr->op, false, a->ref == b->ref, false);
    if (a->type == TYPE_REAL)
        return fold_real(expr, a->real, b->real);
    return type_is_real(a->type) ? NULL : fold_int(expr, a->integer, b->integer);
}
