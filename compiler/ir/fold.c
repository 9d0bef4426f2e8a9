// The constant evaluator. It must agree with the C that emit/ prints for the same nodes.
#include "ir/scalar.h"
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

static const Scalar unknown;

static Scalar real(double value) {
    return (Scalar){true, TYPE_REAL, .real = value};
}

static Scalar whole(Type type, int64_t value) {
    return type_is_real(type) ? (Scalar){true, type, .real = (double)value} : (Scalar){true, type, .integer = value};
}

static Scalar fold_comparison(Op op, bool less, bool equal, bool greater) {
    switch (op) {
    case OP_LESS: return whole(KOSHI_BOOL, less);
    case OP_LESS_EQUAL: return whole(KOSHI_BOOL, less || equal);
    case OP_GREATER: return whole(KOSHI_BOOL, greater);
    case OP_GREATER_EQUAL: return whole(KOSHI_BOOL, greater || equal);
    case OP_EQUAL: return whole(KOSHI_BOOL, equal);
    case OP_NOT_EQUAL: return whole(KOSHI_BOOL, !equal);
    default: return unknown;
    }
}

static Scalar fold_real(const Expr *expr, double a, double b, double c) {
    const MathFunction *function = expr->ref;
    switch (expr->op) {
    case OP_CAST: return fabs(a) < 0x1p63 && expr->type == TYPE_INT ? whole(TYPE_INT, (int64_t)a) : unknown;
    case OP_NEGATE: return real(-a);
    case OP_ABS: return real(fabs(a));
    case OP_ADD: return real(a + b);
    case OP_SUBTRACT: return real(a - b);
    case OP_MULTIPLY: return real(a * b);
    case OP_DIVIDE: return real(a / b);
    case OP_MIN: return real(koshi_min(a, b));
    case OP_MAX: return real(koshi_max(a, b));
    case OP_FMA: return real(fma(a, b, c));
    case OP_MATH: return real(function->unary ? function->unary(a) : function->binary(a, b));
    default: return fold_comparison(expr->op, a<b, a == b, a> b);
    }
}

bool int_overflows(Op op, int64_t a, int64_t b) {
    int64_t result;
    return op == OP_ADD        ? __builtin_add_overflow(a, b, &result)
           : op == OP_SUBTRACT ? __builtin_sub_overflow(a, b, &result)
                               : op == OP_MULTIPLY && __builtin_mul_overflow(a, b, &result);
}

// Sums and products wrap, as they do in generated code.
static Scalar fold_int(const Expr *expr, int64_t a, int64_t b) {
    Type type = expr->type;
    switch (expr->op) {
    case OP_CAST: return whole(type, a);
    case OP_NOT: return whole(KOSHI_BOOL, !a);
    case OP_NEGATE: return whole(type, (int64_t)(0 - (uint64_t)a));
    case OP_ABS: return whole(type, koshi_abs_int(a));
    case OP_ADD: return whole(type, (int64_t)((uint64_t)a + (uint64_t)b));
    case OP_SUBTRACT: return whole(type, (int64_t)((uint64_t)a - (uint64_t)b));
    case OP_MULTIPLY: return whole(type, (int64_t)((uint64_t)a * (uint64_t)b));
    case OP_DIVIDE: return b > 0 ? whole(type, a / b) : unknown;
    case OP_QUOTIENT: return b ? whole(type, koshi_quotient(a, b)) : unknown;
    case OP_MODULO: return b ? whole(type, koshi_modulo(a, b)) : unknown;
    case OP_MIN: return whole(type, koshi_min_int(a, b));
    case OP_MAX: return whole(type, koshi_max_int(a, b));
    default: return fold_comparison(expr->op, a<b, a == b, a> b);
    }
}

Scalar scalar_of(const Expr *expr) {
    if (expr->op != OP_CONST || expr->type == KOSHI_STRING)
        return unknown;
    return type_is_real(expr->type) ? (Scalar){true, expr->type, .real = expr->real} : whole(expr->type, expr->integer);
}

Expr *scalar_node(Scalar scalar) {
    if (!scalar.known)
        return NULL;
    return type_is_real(scalar.type) ? ir_intern((Expr){OP_CONST, scalar.type, .real = scalar.real})
                                     : ir_constant(scalar.type, scalar.integer);
}

static bool is_arithmetic(const Expr *expr) {
    return expr->op >= OP_CAST && expr->op != OP_SELECT && expr->count > 0;
}

Scalar scalar_fold(const Expr *expr, const Scalar *operands) {
    if (!is_arithmetic(expr))
        return unknown;
    for (int k = 0; k < expr->count; k++)
        if (!operands[k].known)
            return unknown;
    const Scalar *a = operands, *b = &operands[expr->count > 1];
    if (a->type == TYPE_REAL)
        return fold_real(expr, a->real, b->real, operands[expr->count - 1].real);
    return type_is_real(a->type) ? unknown : fold_int(expr, a->integer, b->integer);
}

// A path that is joined starts where its first part does.
static Expr *fold_text(const Expr *call) {
    const Expr *first = call->args[0], *last = call->args[call->count - 1];
    if (first->op != OP_CONST || last->op != OP_CONST)
        return NULL;
    return call->count == 1 ? ir_string(text_format("%lld", (long long)first->integer), NULL)
                            : ir_string(text_format("%s%s", first->text, last->text), first->directory);
}

Expr *ir_fold(const Expr *expr) {
    if (expr->op == OP_CALL && expr->type == KOSHI_STRING)
        return fold_text(expr);
    if (!is_arithmetic(expr))
        return NULL;
    Scalar operands[MOST_OPERANDS];
    for (int k = 0; k < expr->count; k++) {
        if (expr->args[k]->op != OP_CONST)
            return NULL;
        operands[k] = scalar_of(expr->args[k]);
    }
    if (expr->args[0]->type == KOSHI_STRING)
        return scalar_node(
            fold_comparison(expr->op, false, expr->args[0]->ref == expr->args[expr->count > 1]->ref, false));
    return scalar_node(scalar_fold(expr, operands));
}
