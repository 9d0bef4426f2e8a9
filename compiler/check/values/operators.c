// Unary, binary and conditional operators.
#include "check/values/data.h"
#include "ir/algebra.h"
#include "ir/scalar.h"

#include <math.h>

enum { HIGHEST_EXPANDED_POWER = 64 };

typedef struct {
    Op op;
    Span span;
    bool *overflowed;
} Operation;

static Expr *operate(const void *data, Expr *a, Expr *b) {
    const Operation *operation = data;
    Op op = operation->op;
    *operation->overflowed |=
        a->op == OP_CONST && b->op == OP_CONST && a->type == TYPE_INT && int_overflows(op, a->integer, b->integer);
    if (a->type == TYPE_REAL && op == OP_QUOTIENT)
        return ir_math("floor", over(a, b), NULL);
    if (a->type == TYPE_REAL && op == OP_MODULO) {
        Expr *rest = ir_math("fmod", a, b), *zero = ir_real(0);
        Expr *opposed = ir_select(is_below(b, zero), is_above(rest, zero), is_below(rest, zero));
        return ir_select(opposed, plus(rest, b), rest);
    }
    return ir_located(ir_binary(op, a, b), operation->span);
}

static Expr *power_by_squaring(Operation operation, Expr *base, int64_t exponent) {
    if (exponent <= 1)
        return exponent ? base : ir_constant(base->type, 1);
    Expr *half = power_by_squaring(operation, base, exponent / 2), *square = operate(&operation, half, half);
    return exponent % 2 ? operate(&operation, square, base) : square;
}

static Expr *power(const void *data, Expr *base, Expr *exponent) {
    Operation multiply = *(const Operation *)data;
    if (base->type == TYPE_INT)
        return power_by_squaring(multiply, base, exponent->integer);
    exponent = widen(exponent, TYPE_REAL);
    double n = exponent->real;
    if (ir_is(exponent, 0.5))
        return ir_math("sqrt", base, NULL);
    if (exponent->op != OP_CONST || n != floor(n) || fabs(n) > HIGHEST_EXPANDED_POWER)
        return ir_located(ir_math("pow", base, exponent), multiply.span);
    Expr *product = power_by_squaring(multiply, base, (int64_t)fabs(n));
    return n < 0 ? over(ir_real(1), product) : product;
}

static Expr *map_checked(Checker *checker, Span span, Elementwise *apply, Op op, Expr *a, Expr *b) {
    bool overflowed = false;
    Expr *result = map_two(checker, span, apply, &(Operation){op, span, &overflowed}, a, b);
    return overflowed ? fail(checker, span, "this is too large for an int; write one operand as a real") : result;
}

static Expr *text_call(HelperId helper, int count, Expr **args) {
    return ir_simplify((Expr){OP_CALL, KOSHI_STRING, count, args, .ref = &helpers[helper]});
}

static Expr *joined(const void *unused, Expr *first, Expr *second) {
    Expr *texts[] = {first, second};
    (void)unused;
    for (int k = 0; k < 2; k++)
        texts[k] = texts[k]->type == KOSHI_STRING ? texts[k] : text_call(HELPER_INT_TEXT, 1, &texts[k]);
    return texts[0]->op == OP_CONST && !*texts[0]->text ? texts[1] : text_call(HELPER_JOINED, 2, texts);
}

static Expr *join(Checker *checker, Span span, Expr *a, Expr *b) {
    Type other = a->type == KOSHI_STRING ? b->type : a->type;
    if (other != KOSHI_STRING && other != TYPE_INT)
        return fail(checker, span, "+ joins a string to a string or an int, but has %s and %s%s", describe(a),
                    describe(b), other == TYPE_REAL ? "; round(v) makes an int" : "");
    if ((a->varies | b->varies) & (VARIES_CELL | VARIES_STATE))
        return fail(checker, span,
                    "strings exist only on the host, so they can't be joined to a cell's or a particle's value");
    return map_two(checker, span, joined, NULL, ir_spelt(as_written(a)), ir_spelt(as_written(b)));
}

Expr *apply_op(Checker *checker, Span span, Op op, Expr *a, Expr *b) {
    if (!a || !b)
        return NULL;
    if (op == OP_ADD && (a->type == KOSHI_STRING || b->type == KOSHI_STRING))
        return join(checker, span, a, b);
    if ((op == OP_EQUAL || op == OP_NOT_EQUAL) && (a->type == KOSHI_STRING || b->type == KOSHI_STRING)) {
        a = as_written(a);
        b = as_written(b);
    }
    bool numbers = is_number(a) && is_number(b), logical = op == OP_AND || op == OP_OR;
    if (logical && (a->type != KOSHI_BOOL || b->type != KOSHI_BOOL))
        return fail(checker, span, "this needs bools, but has %s and %s", describe(a), describe(b));
    if (!logical && !numbers && !((op == OP_EQUAL || op == OP_NOT_EQUAL) && a->type == b->type))
        return fail(checker, span, "this needs numbers, but has %s and %s%s", describe(a), describe(b),
                    a->type == KOSHI_BOOL || b->type == KOSHI_BOOL ? "; c ? 1 : 0 makes a number of a bool" : "");
    if (numbers && (op == OP_DIVIDE || a->type != b->type))
        return map_checked(checker, span, operate, op, widen(a, TYPE_REAL), widen(b, TYPE_REAL));
    return map_checked(checker, span, operate, op, a, b);
}

static Expr *apply_power(Checker *checker, Span span, Expr *base, Expr *exponent) {
    if (!is_number(base) || !is_number(exponent))
        return fail(checker, span, "this needs numbers, but has %s and %s", describe(base), describe(exponent));
    // A whole power is a product, so each constant exponent has a form of its own.
    exponent = exponent->constant && ir_size(exponent) <= LONGEST_FOLDED ? ir_spelt(exponent) : exponent;
    base = exponent->op == OP_ARRAY && exponent->constant ? ir_spelt(base) : base;
    bool stays_int = exponent->type == TYPE_INT && exponent->constant && !exponent->is_long && exponent->low >= 0;
    return map_checked(checker, span, power, OP_MULTIPLY, stays_int ? base : widen(base, TYPE_REAL), exponent);
}

Expr *apply_binary(Checker *checker, Span span, const char *sign, Expr *a, Expr *b) {
    static const struct {
        const char *sign;
        Op op;
    } operators[] = {
        {"+", OP_ADD},    {"-", OP_SUBTRACT},   {"*", OP_MULTIPLY},    {"/", OP_DIVIDE},  {"//", OP_QUOTIENT},
        {"%", OP_MODULO}, {"<", OP_LESS},       {"<=", OP_LESS_EQUAL}, {">", OP_GREATER}, {">=", OP_GREATER_EQUAL},
        {"==", OP_EQUAL}, {"!=", OP_NOT_EQUAL}, {"and", OP_AND},       {"or", OP_OR}};
    for (size_t k = 0; k < G_N_ELEMENTS(operators); k++)
        if (text_equal(sign, operators[k].sign))
            return apply_op(checker, span, operators[k].op, a, b);
    return a && b ? apply_power(checker, span, a, b) : NULL;
}

static Expr *choose(const void *unused, Expr *const *operands) {
    (void)unused;
    return ir_select(operands[0], operands[1], operands[2]);
}

static Expr *choose_each(Checker *checker, Span span, Expr *condition, Expr *then, Expr *otherwise) {
    if (!shapes_match(condition, then) || !shapes_match(condition, otherwise))
        return fail(checker, span, "the shapes don't match: %s, %s and %s", describe(condition), describe(then),
                    describe(otherwise));
    if (!shapes_match(then, otherwise))
        return fail(checker, span, "the shapes don't match: %s and %s", describe(then), describe(otherwise));
    return ir_map(choose, NULL, 3, (Expr *[]){condition, then, otherwise});
}

Expr *apply_choice(Checker *checker, Span span, Expr *condition, Expr *then, Expr *otherwise) {
    if (!condition || !then || !otherwise)
        return NULL;
    if (then->type == KOSHI_STRING || otherwise->type == KOSHI_STRING) {
        then = as_written(then);
        otherwise = as_written(otherwise);
    }
    if (then->type != otherwise->type && !(is_number(then) && is_number(otherwise)))
        return fail(checker, span, "the two sides must be alike, but are %s and %s", describe(then),
                    describe(otherwise));
    if (then->type == KOSHI_STRING && (condition->varies & VARIES_CELL))
        return fail(checker, span, "strings exist only on the host, so a cell can't choose between them");
    Type type = then->type == otherwise->type ? then->type : TYPE_REAL;
    return choose_each(checker, span, condition, widen(then, type), widen(otherwise, type));
}

Expr *guard_with(Checker *checker, Expr *condition) {
    Expr *outer = checker->at.guard;
    if (condition && !ir_is_array(condition) && !(condition->varies & VARIES_CELL) && condition->type == KOSHI_BOOL)
        checker->at.guard = both(outer, condition);
    return outer;
}

static Expr *logical_not(const void *unused, Expr *a, Expr *b) {
    (void)unused, (void)b;
    return ir_unary(OP_NOT, a);
}

static Expr *negate(const void *unused, Expr *a, Expr *b) {
    (void)unused, (void)b;
    return ir_unary(OP_NEGATE, a);
}

// A side that constants rule out only lends its type. It may be unsound, as a[2] is under dims == 3 in 2D.
static Expr *check_side(Checker *checker, const Node *node, Expr *taken) {
    Expr *guard = guard_with(checker, taken);
    Diagnostics *diagnostics = checker->at.diagnostics;
    if (taken && ir_is(taken, false))
        checker->at.diagnostics = diagnostics_new();
    List *block = checker->at.block, *effects = checker->at.event ? list_new() : NULL;
    checker->at.block = effects ? effects : block;
    Expr *value = check_value(checker, node);
    checker->at.block = block;
    checker->at.diagnostics = diagnostics;
    checker->at.guard = guard;
    return value && taken && list_length(effects) ? under_condition(checker, taken, effects, value) : value;
}

static Expr *check_condition(Checker *checker, const Node *node) {
    Expr *condition = check_value(checker, node);
    if (condition && condition->type != KOSHI_BOOL)
        return fail(checker, node->span, "a condition must be a bool, but this is %s", describe(condition));
    return condition;
}

static Expr *check_choice(Checker *checker, const Node *node) {
    Expr *condition = check_condition(checker, node_child(node, 0));
    Expr *then = check_side(checker, node_child(node, 1), condition);
    Expr *otherwise =
        check_side(checker, node_child(node, 2), condition ? map_one(logical_not, NULL, condition) : NULL);
    if (condition && condition->op == OP_CONST) {
        Expr *chosen = condition->integer ? then : otherwise, *other = condition->integer ? otherwise : then;
        if (!chosen || !other || (ir_is_array(chosen) && !same_shape(ir_shape(chosen), ir_shape(other))))
            return chosen && other && is_number(chosen) && other->type == TYPE_REAL ? widen(chosen, TYPE_REAL) : chosen;
    }
    return apply_choice(checker, node->span, condition, then, otherwise);
}

static Expr *check_logical(Checker *checker, const Node *node, Op op) {
    Expr *left = check_condition(checker, node_child(node, 0));
    Expr *goes_on = left && op == OP_OR ? map_one(logical_not, NULL, left) : left;
    Expr *right = check_side(checker, node_child(node, 1), goes_on);
    return goes_on && ir_is(goes_on, false) && !right ? left : apply_op(checker, node->text_span, op, left, right);
}

static Expr *check_unary(Checker *checker, const Node *node) {
    if (text_equal(node->text, "not")) {
        Expr *condition = check_condition(checker, node_child(node, 0));
        return condition ? map_one(logical_not, NULL, condition) : NULL;
    }
    Expr *operand = check_value(checker, node_child(node, 0));
    if (operand && !is_number(operand))
        return fail(checker, node->span, "'%s' needs a number, but this is %s", node->text, describe(operand));
    return operand && node->text[0] == '-' ? map_one(negate, NULL, operand) : operand;
}

Expr *check_operator(Checker *checker, const Node *node) {
    if (node->kind == NODE_CHOICE)
        return check_choice(checker, node);
    if (node->kind == NODE_UNARY)
        return check_unary(checker, node);
    if (text_equal(node->text, "and") || text_equal(node->text, "or"))
        return check_logical(checker, node, node->text[0] == 'a' ? OP_AND : OP_OR);
    Expr *left = check_value(checker, node_child(node, 0));
    Expr *right = check_value(checker, node_child(node, 1));
    return apply_binary(checker, node->span, node->text, left, right);
}
