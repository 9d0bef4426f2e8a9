// Arithmetic on pairs of floats, which holds about 48 bits on any device. After Dekker 1971, "A floating-point
// technique for extending the available precision". The high part is never spoilt by the low one, so an infinity goes
// through as it would in floats.
#include "kernel/digits.h"

#include "ir/array.h"
#include "koshi_math.h"

typedef struct {
    Expr *high, *low; // a low part of 0 costs nothing
    bool loose;       // the low part may be as large as the high one, or not finite
} Pair;

struct Digits {
    Cancellation *cancellation;
    HostTest host;
    Rewriter *split;
    Map *pairs;
};

Digits *digits_new(const Domain *grid, HostTest host, Rewriter *split) {
    return NEW(Digits, cancellation_new(grid, host), host, split, map_new());
}

// ---- Floats

static Expr *number(double value) {
    return ir_intern((Expr){OP_CONST, KOSHI_F32, .real = (float)value});
}

static Expr *plus(Expr *a, Expr *b) {
    return ir_is(a, 0) ? b : ir_is(b, 0) ? a : ir_binary(OP_ADD, a, b);
}

static Expr *negative(Expr *a) {
    return a->op == OP_CONST ? number(ir_is(a, 0) ? 0 : -a->real) : ir_unary(OP_NEGATE, a);
}

static Expr *minus(Expr *a, Expr *b) {
    return plus(a, negative(b));
}

static Expr *scaled(Op op, Expr *a, Expr *b) {
    return ir_intern((Expr){op, KOSHI_F32, 2, .args = (Expr *[]){a, b}});
}

static Expr *times_plus(Expr *a, Expr *b, Expr *c) {
    if (ir_is(a, 0) || ir_is(b, 0))
        return c;
    return ir_is(c, 0) ? scaled(OP_MULTIPLY, a, b)
                       : ir_intern((Expr){OP_FMA, KOSHI_F32, 3, .args = (Expr *[]){a, b, c}});
}

static Expr *is_negative(Expr *a) {
    return ir_binary(OP_LESS, a, number(0));
}

static Expr *finite_or_zero(Expr *a) {
    return a->op == OP_CONST ? a : ir_select(ir_binary(OP_LESS, ir_unary(OP_ABS, a), number(INFINITY)), a, number(0));
}

// ---- Pairs

static Expr *sound_low(Pair a) {
    return a.loose ? finite_or_zero(a.low) : a.low;
}

static Expr *nearest_float(Pair a) {
    return a.loose ? plus(a.high, sound_low(a)) : a.high;
}

static Pair tightened(Pair a) {
    if (!a.loose || ir_is(a.low, 0))
        return (Pair){a.high, a.low, false};
    Expr *high = nearest_float(a);
    return (Pair){high, finite_or_zero(minus(a.low, minus(high, a.high))), false};
}

static Pair opposite(Pair a) {
    return (Pair){negative(a.high), negative(a.low), a.loose};
}

static Pair chosen(Expr *condition, Pair a, Pair b) {
    return (Pair){ir_select(condition, a.high, b.high), ir_select(condition, a.low, b.low), a.loose || b.loose};
}

static Pair sum(Pair a, Pair b) {
    Expr *high = plus(a.high, b.high), *of_b = minus(high, a.high);
    Expr *error = plus(minus(a.high, minus(high, of_b)), minus(b.high, of_b));
    return (Pair){high, plus(error, plus(a.low, b.low)), true};
}

// The high parts add exactly where they cancel, and elsewhere a float's rounding is good enough.
static Expr *sum_as_float(Expr *highs, Pair a, Pair b) {
    return plus(highs, sound_low((Pair){highs, plus(a.low, b.low), a.loose || b.loose}));
}

static Pair product(Pair a, Pair b) {
    if (a.loose && b.loose) {
        a = tightened(a);
        b = tightened(b);
    }
    Expr *high = scaled(OP_MULTIPLY, a.high, b.high);
    bool exact = is_power_of_two(a.high) || is_power_of_two(b.high);
    Expr *error = exact ? number(0) : times_plus(a.high, b.high, negative(high));
    return (Pair){high, times_plus(a.high, b.low, times_plus(a.low, b.high, error)), true};
}

// True divisions, so that a whole quotient has no low part for floor to see.
static Pair quotient(Pair a, Pair b) {
    a = tightened(a);
    b = tightened(b);
    Expr *high = scaled(OP_DIVIDE, a.high, b.high);
    Expr *rest = plus(times_plus(negative(high), b.high, a.high), times_plus(negative(high), b.low, a.low));
    return (Pair){high, scaled(OP_DIVIDE, rest, b.high), true};
}

static Pair root(Expr *high, Pair square) {
    Expr *rest = plus(times_plus(negative(high), high, square.high), square.low);
    return (Pair){high, scaled(OP_DIVIDE, rest, plus(high, high)), true};
}

static Expr *compared(Op op, Pair a, Pair b) {
    Expr *highs = ir_select(ir_binary(OP_EQUAL, a.high, b.high), number(0), minus(a.high, b.high)); // infinities too
    return ir_binary(op, sum_as_float(highs, a, opposite(b)), number(0));
}

static Pair extreme(Op op, Pair a, Pair b) {
    Expr *takes_a = compared(op == OP_MIN ? OP_LESS : OP_GREATER, a, b);
    return chosen(ir_binary(OP_OR, takes_a, ir_binary(OP_NOT_EQUAL, a.high, a.high)), a, b);
}

// A whole number near the high part, and the rounding of what that leaves.
static Pair rounded(const char *function, Pair a) {
    a = tightened(a);
    bool to_nearest = function[0] == 'r';
    Expr *whole = ir_math(to_nearest ? function : "rint", a.high, NULL), *rest = plus(minus(a.high, whole), a.low);
    Expr *more = text_equal(function, "trunc")
                     ? ir_select(is_negative(a.high), ir_math("ceil", rest, NULL), ir_math("floor", rest, NULL))
                     : ir_math(to_nearest ? "rint" : function, rest, NULL);
    return (Pair){whole, more, true};
}

static Pair left_over(const char *rounding, Pair a, Pair b) {
    Pair count = tightened(rounded(rounding, quotient(a, b)));
    return chosen(ir_binary(OP_EQUAL, count.high, number(0)), a, sum(a, opposite(product(count, b))));
}

// ---- Expressions

static Pair pair_of(Digits *digits, Expr *value);

static const char *function_name(const Expr *call) {
    return call->function->name;
}

static Expr *low_part_of_scalar(const void *unused, Expr *const *scalar) {
    (void)unused;
    Expr *value = *scalar;
    if (value->op == OP_CONST)
        return ir_real((float)koshi_low_part(value->real));
    return ir_named(IR_CALL(HELPER_LOW_PART, value), text_format("%s_low", host_value_name(value)));
}

static Expr *low_part(Expr *value) {
    if (value->op == OP_ELEMENT && value->args[0]->op != OP_CONST)
        return ir_pick(low_part(ir_flat(ir_symbol(value->ref))), value->args[0]);
    if (value->op == OP_PICK)
        return ir_pick(low_part(value->args[0]), value->args[1]);
    return ir_map(low_part_of_scalar, NULL, 1, &value);
}

static Pair pair_of_int(Expr *whole) {
    Expr *high = ir_cast(KOSHI_F32, whole);
    Expr *held = ir_intern((Expr){OP_CAST, KOSHI_I32, 1, .args = &high});
    return (Pair){high, ir_cast(KOSHI_F32, ir_binary(OP_SUBTRACT, whole, held)), false};
}

static Pair pair_of_function(const Expr *call, Pair a, Pair b) {
    const char *name = function_name(call);
    if (is_function(call, rounding_functions))
        return rounded(name, a);
    if (is_function(call, remainder_functions))
        return left_over(text_equal(name, "fmod") ? "trunc" : "rint", a, b);
    a = tightened(a);
    b = tightened(b);
    return call->count == 1 ? root(ir_math(name, a.high, NULL), a)
                            : root(ir_math(name, a.high, b.high), sum(product(a, a), product(b, b)));
}

static Pair pair_of_operation(Digits *digits, Expr *operation) {
    Expr **args = operation->args;
    if (operation->op == OP_FMA)
        return pair_of(digits, unfused(operation));
    if (operation->op == OP_CAST)
        return pair_of_int(ir_rewrite(digits->split, args[0]));
    Pair a = pair_of(digits, args[operation->op == OP_SELECT]), b = pair_of(digits, args[operation->count - 1]);
    switch (operation->op) {
    case OP_NEGATE: return opposite(a);
    case OP_ABS: return chosen(is_negative(nearest_float(a)), opposite(a), a);
    case OP_ADD: return sum(a, b);
    case OP_SUBTRACT: return sum(a, opposite(b));
    case OP_MULTIPLY: return product(a, b);
    case OP_DIVIDE: return quotient(a, b);
    case OP_MIN:
    case OP_MAX: return extreme(operation->op, a, b);
    case OP_SELECT: return chosen(ir_rewrite(digits->split, args[0]), a, b);
    default: return pair_of_function(operation, a, b);
    }
}

static Pair new_pair(Digits *digits, Expr *value) {
    if (value->op != OP_CONST && !has_low_part(digits->cancellation, value))
        return (Pair){ir_rewrite(digits->split, value), number(0), false};
    if (value->op != OP_PICK && value->op != OP_ELEMENT && !comes_from_host(digits->host, value))
        return pair_of_operation(digits, value);
    Expr *high = ir_rewrite(digits->split, value);
    return (Pair){high, ir_rewrite(digits->split, low_part(value)), false};
}

static Pair pair_of(Digits *digits, Expr *value) {
    Pair *pair = map_get(digits->pairs, value);
    if (!pair) {
        Pair made = new_pair(digits, value);
        map_put(digits->pairs, value, pair = arena_copy(&made, sizeof made));
    }
    return *pair;
}

// The host takes whole turns out of the terms of a phase that are the same in every cell, with all a double's digits.
static Expr *without_turns(Rewriter *rewriter, Expr *phase) {
    if (is_uniform(phase))
        return phase->op == OP_CONST ? phase : ir_math("remainder", phase, ir_real(2 * G_PI));
    bool is_sum = phase->op == OP_ADD || phase->op == OP_SUBTRACT || phase->op == OP_NEGATE;
    return is_sum && !comes_from_host(*(const HostTest *)rewriter->data, phase) ? NULL : phase;
}

static Expr *within_a_turn(Digits *digits, Expr *phase) {
    Pair angle = pair_of(digits, ir_rewrite(&(Rewriter){.visit = without_turns, .data = &digits->host}, phase));
    Expr *turns = ir_math("rint", scaled(OP_MULTIPLY, angle.high, number(0.5 / G_PI)), NULL);
    return plus(times_plus(ir_named(turns, "turns"), number(-2 * G_PI), angle.high),
                times_plus(turns, number(-koshi_low_part(2 * G_PI)), sound_low(angle)));
}

static Expr *as_float(Digits *digits, Expr *operation) {
    if (is_function(operation, periodic_functions))
        return ir_math(function_name(operation), within_a_turn(digits, operation->args[0]), NULL);
    if (operation->op == OP_MATH)
        return nearest_float(pair_of(digits, operation));
    Pair a = pair_of(digits, operation->args[0]), b = pair_of(digits, operation->args[1]);
    if (operation->op >= OP_LESS)
        return compared(operation->op, a, b);
    b = operation->op == OP_SUBTRACT ? opposite(b) : b;
    return sum_as_float(plus(a.high, b.high), a, b);
}

Expr *keep_digits(Digits *digits, Expr *operation) {
    return may_cancel(digits->cancellation, operation) ? ir_named(as_float(digits, operation), operation->name) : NULL;
}
