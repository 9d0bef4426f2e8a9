// Forward differentiation, and the first-order bound on rounding that uses the same partial derivatives.
#include "ir/derivative.h"

#include "ir/algebra.h"

// The simplifier keeps the zeros of host values, for the sake of their signs.
static Expr *sum(Expr *a, Expr *b) {
    return ir_is(a, 0) ? b : ir_is(b, 0) ? a : plus(a, b);
}

static Expr *product(Expr *a, Expr *b) {
    return ir_is(a, 0) || ir_is(b, 0) ? ir_real(0) : times(a, b);
}

static Expr *quotient(Expr *a, Expr *b) {
    return ir_is(a, 0) ? a : over(a, b);
}

static Expr *negative(Expr *a) {
    return ir_is(a, 0) ? a : opposite(a);
}

// A slope that is infinite at one point, as a root's is at 0, is taken as 0 there.
static Expr *unless_zero(Expr *test, Expr *slope) {
    return ir_select(is_equal(test, ir_real(0)), ir_real(0), slope);
}

static Expr *call(const char *name, Expr *argument) {
    return ir_math(name, argument, NULL);
}

static Expr *sign_of(Expr *a) {
    return ir_select(is_below(a, ir_real(0)), ir_real(-1), ir_real(1));
}

// Only the solver's speed depends on it, so a central difference serves.
static Expr *digamma(Expr *a) {
    Expr *step = ir_real(1.0 / 64);
    return times(ir_real(32), minus(call("lgamma", plus(a, step)), call("lgamma", minus(a, step))));
}

static Expr *slope_of_exponential(Expr *f, Expr *a) {
    Expr *one = ir_real(1);
    return CALLS(f, "sqrt")     ? unless_zero(f, over(ir_real(0.5), f))
           : CALLS(f, "cbrt")   ? unless_zero(a, over(f, times(ir_real(3), a)))
           : CALLS(f, "exp")    ? f
           : CALLS(f, "exp2")   ? times(ir_real(G_LN2), f)
           : CALLS(f, "expm1")  ? plus(f, one)
           : CALLS(f, "log")    ? inverse(a)
           : CALLS(f, "log2")   ? over(ir_real(1 / G_LN2), a)
           : CALLS(f, "log10")  ? over(ir_real(1 / G_LN10), a)
           : CALLS(f, "log1p")  ? inverse(plus(one, a))
           : CALLS(f, "erf")    ? times(ir_real(M_2_SQRTPI), call("exp", opposite(times(a, a))))
           : CALLS(f, "erfc")   ? times(ir_real(-M_2_SQRTPI), call("exp", opposite(times(a, a))))
           : CALLS(f, "lgamma") ? digamma(a)
           : CALLS(f, "tgamma") ? times(f, digamma(a))
                                : ir_real(0);
}

static Expr *slope_of_unary(Expr *f, Expr *a) {
    Expr *one = ir_real(1), *square = times(a, a);
    return CALLS(f, "sin")     ? call("cos", a)
           : CALLS(f, "cos")   ? opposite(call("sin", a))
           : CALLS(f, "tan")   ? plus(one, times(f, f))
           : CALLS(f, "asin")  ? inverse(call("sqrt", minus(one, square)))
           : CALLS(f, "acos")  ? opposite(inverse(call("sqrt", minus(one, square))))
           : CALLS(f, "atan")  ? inverse(plus(one, square))
           : CALLS(f, "sinh")  ? call("cosh", a)
           : CALLS(f, "cosh")  ? call("sinh", a)
           : CALLS(f, "tanh")  ? minus(one, times(f, f))
           : CALLS(f, "asinh") ? inverse(call("sqrt", plus(square, one)))
           : CALLS(f, "acosh") ? inverse(call("sqrt", minus(square, one)))
           : CALLS(f, "atanh") ? inverse(minus(one, square))
                               : slope_of_exponential(f, a);
}

static Expr *slope_of_binary(Expr *f, Expr *a, Expr *b, bool by_first) {
    Expr *one = ir_real(1), *zero = ir_real(0), *own = by_first ? a : b;
    if (CALLS(f, "pow"))
        return unless_zero(a, by_first ? times(b, over(f, a)) : times(f, call("log", a)));
    if (CALLS(f, "atan2"))
        return unless_zero(ir_math("hypot", a, b), over(by_first ? b : opposite(a), plus(times(a, a), times(b, b))));
    if (CALLS(f, "fmin", "fmax"))
        return ir_select(is_equal(f, a), by_first ? one : zero, by_first ? zero : one);
    if (CALLS(f, "fmod", "remainder"))
        return by_first ? one : call("rint", over(minus(f, a), b));
    return CALLS(f, "hypot")      ? unless_zero(f, over(own, f))
           : CALLS(f, "fdim")     ? ir_select(is_above(a, b), ir_real(by_first ? 1 : -1), zero)
           : !by_first            ? zero
           : CALLS(f, "copysign") ? times(sign_of(a), sign_of(f))
                                  : one;
}

static Expr *slope_of_function(Expr *f, int argument) {
    return f->count == 1 ? slope_of_unary(f, f->args[0]) : slope_of_binary(f, f->args[0], f->args[1], argument == 0);
}

static bool is_real_of_fields(const Expr *value) {
    return (type_is_real(value->type) || value->op == OP_ARRAY) && (value->varies & (VARIES_DATA | VARIES_STATE));
}

static Expr *with_loop(Expr *result, Expr *loop, int which) {
    return ir_simplify((Expr){OP_RESULT, result->type, 1, &loop, .integer = which});
}

static bool is_changed_by(const Direction *direction, Expr *loop) {
    EACH (Expr, node, ir_nodes(loop))
        if (node->op == OP_LOAD ? direction->seed(direction->data, node) != NULL
                                : node->op == OP_STATE && direction->states[node->integer])
            return true;
    return false;
}

// The loop gets a second state for each of its own. Other loops of its level have the same nodes for their states, so
// its body has a memo to itself.
static Expr *derivative_of_result(const Direction *direction, Expr *result) {
    Expr loop = *result->args[0];
    if (!is_changed_by(direction, result->args[0]))
        return ir_real(0);
    Direction inside = *direction;
    inside.memo = NULL;
    inside.states[loop.integer] = loop.args[2]->count;
    loop.args = arena_copy(loop.args, 4 * sizeof(Expr *));
    for (int k = 2; k < 4; k++)
        loop.args[k] =
            ir_array_of(list_extend(ir_leaves(loop.args[k]), ir_leaves(derivative_along(&inside, loop.args[k]))));
    return with_loop(result, ir_intern(loop), (int)result->integer + inside.states[loop.integer]);
}

static Expr *derivative_of_leaf(const Direction *direction, Expr *value) {
    if (value->op == OP_STATE && direction->states[value->integer]) {
        Expr state = *value;
        state.offset[0] += direction->states[value->integer];
        state.ref = g_intern_string(text_format("%s_change", value->text));
        return ir_intern(state);
    }
    Expr *seed = value->op == OP_LOAD ? direction->seed(direction->data, value) : NULL;
    return seed ? seed : ir_real(0);
}

// From the derivatives of its arguments.
static Expr *derivative_of_operation(Expr *value, Expr **d) {
    Expr **a = value->args;
    switch (value->op) {
    case OP_ARRAY: return ir_array(value->count, d);
    case OP_PICK: return ir_is_array(d[0]) ? ir_pick(d[0], a[1]) : d[0];
    case OP_GUARDED: return d[0];
    case OP_NEGATE: return negative(d[0]);
    case OP_ABS: return product(sign_of(a[0]), d[0]);
    case OP_ADD: return sum(d[0], d[1]);
    case OP_SUBTRACT: return sum(d[0], negative(d[1]));
    case OP_MULTIPLY: return sum(product(d[0], a[1]), product(a[0], d[1]));
    case OP_FMA: return sum(sum(product(d[0], a[1]), product(a[0], d[1])), d[2]);
    case OP_DIVIDE: return quotient(sum(d[0], negative(product(value, d[1]))), a[1]);
    case OP_MIN: return ir_select(is_at_most(a[0], a[1]), d[0], d[1]);
    case OP_MAX: return ir_select(is_at_least(a[0], a[1]), d[0], d[1]);
    case OP_SELECT: return ir_select(a[0], d[1], d[2]);
    case OP_MATH: {
        Expr *change = ir_real(0);
        for (int k = 0; k < value->count; k++)
            change = ir_is(d[k], 0) ? change : sum(change, product(slope_of_function(value, k), d[k]));
        return change;
    }
    default: return ir_real(0);
    }
}

static Expr *new_derivative(Direction *direction, Expr *value) {
    if (value->op == OP_RESULT)
        return derivative_of_result(direction, value);
    if (value->op == OP_LOAD || value->op == OP_STATE)
        return derivative_of_leaf(direction, value);
    Expr **d = NEW_ARRAY(Expr *, value->count + 1);
    for (int k = 0; k < value->count; k++)
        d[k] = value->op == OP_PICK && !is_real_of_fields(value->args[k]) ? ir_real(0)
                                                                          : derivative_along(direction, value->args[k]);
    return derivative_of_operation(value, d);
}

Expr *derivative_along(Direction *direction, Expr *value) {
    if (value->op != OP_ARRAY && !is_real_of_fields(value))
        return ir_real(0);
    direction->memo = direction->memo ? direction->memo : map_new();
    if (!map_get(direction->memo, value))
        map_put(direction->memo, value, new_derivative(direction, value));
    return map_get(direction->memo, value);
}

static Expr *scale_of_function(Rewriter *rewriter, Expr *f) {
    Expr *scale = magnitude(f);
    for (int k = 0; k < f->count; k++)
        if (f->args[k]->varies & VARIES_DATA)
            scale = sum(scale, product(magnitude(slope_of_function(f, k)), ir_rewrite(rewriter, f->args[k])));
    return scale;
}

static Expr *scale_of_product(Rewriter *rewriter, Expr *a, Expr *b) {
    Expr *by_a = product(ir_rewrite(rewriter, a), magnitude(b)), *by_b = product(magnitude(a), ir_rewrite(rewriter, b));
    return is_uniform(a) ? by_b : is_uniform(b) ? by_a : greater(by_a, by_b);
}

// The host computes in double, so its values count only by their size.
static Expr *scale_of(Rewriter *rewriter, Expr *value) {
    Expr **a = value->args;
    switch (is_uniform(value) && value->op != OP_ARRAY ? OP_CONST : value->op) {
    case OP_ARRAY: return NULL;
    case OP_GUARDED:
    case OP_NEGATE:
    case OP_ABS: return ir_rewrite(rewriter, a[0]);
    case OP_ADD:
    case OP_SUBTRACT: return sum(ir_rewrite(rewriter, a[0]), ir_rewrite(rewriter, a[1]));
    case OP_MULTIPLY: return scale_of_product(rewriter, a[0], a[1]);
    case OP_FMA: return sum(scale_of_product(rewriter, a[0], a[1]), ir_rewrite(rewriter, a[2]));
    case OP_DIVIDE: return quotient(ir_rewrite(rewriter, a[0]), magnitude(a[1]));
    case OP_MIN:
    case OP_MAX: return ir_select(is_equal(value, a[0]), ir_rewrite(rewriter, a[0]), ir_rewrite(rewriter, a[1]));
    case OP_SELECT: return ir_select(a[0], ir_rewrite(rewriter, a[1]), ir_rewrite(rewriter, a[2]));
    case OP_MATH: return scale_of_function(rewriter, value);
    default: return magnitude(value);
    }
}

Expr *rounding_scale(Expr *value) {
    return ir_rewrite(&(Rewriter){.visit = scale_of}, value);
}
