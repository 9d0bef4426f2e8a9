// Identities applied as nodes are made. On reals they change no finite value, save for the sign of a cell's zero.
#include "ir/array.h"

enum { STEPS_OF_AN_OPERATION = 30 };

Expr *ir_unary(Op op, Expr *operand) {
    return ir_simplify((Expr){op, operand->type, 1, .args = &operand});
}

Expr *ir_binary(Op op, Expr *left, Expr *right) {
    Type type = op >= OP_LESS ? KOSHI_BOOL : left->type;
    return ir_simplify((Expr){op, type, 2, .args = (Expr *[]){left, right}});
}

Expr *ir_math(const char *name, Expr *first, Expr *second) {
    return ir_simplify(
        (Expr){OP_MATH, first->type, second ? 2 : 1, (Expr *[]){first, second}, .ref = math_function(name)});
}

Expr *ir_cast(Type type, Expr *operand) {
    return ir_simplify((Expr){OP_CAST, type, 1, .args = &operand});
}

Expr *ir_select(Expr *condition, Expr *then, Expr *otherwise) {
    return ir_simplify((Expr){OP_SELECT, then->type, 3, .args = (Expr *[]){condition, then, otherwise}});
}

Expr *ir_pick(Expr *flat_array, Expr *index) {
    return ir_simplify((Expr){OP_PICK, flat_array->type, 2, .args = (Expr *[]){flat_array, index}});
}

Expr *ir_checked(Expr *index, int64_t length, Span span) {
    return ir_simplify((Expr){OP_CHECKED, index->type, 1, &index, .integer = length, .span = span});
}

Expr *ir_guarded(Expr *value, Expr *condition, const char *message, Span span) {
    return ir_simplify((Expr){OP_GUARDED, value->type, 2, (Expr *[]){value, condition}, .ref = g_intern_string(message),
                              .span = span});
}

Expr *ir_plus(Expr *left, int64_t right) {
    return ir_binary(OP_ADD, left, ir_constant(left->type, right));
}

Expr *ir_times(Expr *left, int64_t right) {
    return ir_binary(OP_MULTIPLY, ir_constant(left->type, right), left);
}

static bool is_negative_constant(const Expr *expr) {
    return expr->op == OP_CONST && (expr->real < 0 || (expr->integer < 0 && expr->integer > INT32_MIN));
}

// The operand of a negation, so that signs move outward and opposite terms share their work.
static Expr *unnegated(Expr *expr) {
    if (is_negative_constant(expr) && expr->type != KOSHI_F32)
        return ir_unary(OP_NEGATE, expr);
    return expr->op == OP_NEGATE ? expr->args[0] : NULL;
}

static Expr *simplify_sum(Op op, Expr *a, Expr *b) {
    Op opposite = op == OP_ADD ? OP_SUBTRACT : OP_ADD;
    // The host keeps the signs of its zeros, as the constant evaluator does: atan2 shows them.
    if (type_is_real(a->type) && !((a->varies | b->varies) & VARIES_CELL))
        return op == OP_SUBTRACT && b == ir_real(0) ? a : unnegated(b) ? ir_binary(opposite, a, unnegated(b)) : NULL;
    if (ir_is(b, 0))
        return a;
    if (ir_is(a, 0))
        return op == OP_ADD ? b : ir_unary(OP_NEGATE, b);
    if (type_is_int(a->type) && b->op == OP_CONST && (a->op == OP_ADD || a->op == OP_SUBTRACT) &&
        a->args[1]->op == OP_CONST) {
        Expr *inner = a->op == OP_ADD ? a->args[1] : ir_unary(OP_NEGATE, a->args[1]);
        return ir_binary(OP_ADD, a->args[0], ir_binary(op, inner, b));
    }
    if (unnegated(b))
        return ir_binary(opposite, a, unnegated(b));
    if (a->op == OP_NEGATE)
        return op == OP_ADD ? ir_binary(OP_SUBTRACT, b, a->args[0])
                            : ir_unary(OP_NEGATE, ir_binary(OP_ADD, a->args[0], b));
    return NULL;
}

// A zero weight drops its term, so that a sparse table costs only its other entries.
static bool vanishes(const Expr *factor, const Expr *other) {
    return ir_is(factor, 0) && (type_is_int(other->type) || (other->varies & VARIES_CELL));
}

static Expr *simplify_product(Op op, Expr *a, Expr *b) {
    if (ir_is(b, 1))
        return a;
    if (op == OP_MULTIPLY && ir_is(a, 1))
        return b;
    if (op == OP_MULTIPLY && (vanishes(a, b) || vanishes(b, a)))
        return ir_constant(a->type, 0);
    if (a->op == OP_NEGATE || (op == OP_MULTIPLY && ir_is(a, -1)))
        return ir_unary(OP_NEGATE, ir_binary(op, unnegated(a), b));
    if (b->op == OP_NEGATE || ir_is(b, -1))
        return ir_unary(OP_NEGATE, ir_binary(op, a, unnegated(b)));
    return NULL;
}

static Expr *simplify_logic(Op op, Expr *a, Expr *b) {
    bool neutral = op == OP_AND;
    if (a->op == OP_CONST)
        return ir_is(a, neutral) ? b : a;
    if (b->op == OP_CONST)
        return ir_is(b, neutral) ? a : b;
    return a == b ? a : NULL;
}

static Expr *simplify_select(Expr *condition, Expr *then, Expr *otherwise) {
    if (condition->op == OP_CONST)
        return condition->integer ? then : otherwise;
    if (then == otherwise)
        return then;
    if (condition->op == OP_NOT)
        return ir_select(condition->args[0], otherwise, then);
    if (then->type == KOSHI_BOOL && then->op == OP_CONST)
        return then->integer ? ir_binary(OP_OR, condition, otherwise)
                             : ir_binary(OP_AND, ir_unary(OP_NOT, condition), otherwise);
    if (then->type == KOSHI_BOOL && ir_is(otherwise, false))
        return ir_binary(OP_AND, condition, then);
    return NULL;
}

static Expr *simplify_cast(Type type, Expr *a) {
    if (a->type == type)
        return a;
    // An int that floor made from a cell's real stays a real where one is wanted: faster, and right beyond 32 bits.
    if (a->op == OP_CAST && type_is_int(a->type) && a->args[0]->type == type && (a->varies & VARIES_CELL))
        return a->args[0];
    return NULL;
}

// Picking from a row that was picked from a table is one lookup in that table.
static Expr *pick_in_row(Expr *row, Expr *index) {
    Expr *table = row->args[0]->args[0], *first = row->args[0]->args[1];
    for (int k = 0; k < row->count; k++)
        if (row->args[k]->op != OP_PICK || row->args[k]->args[0] != table || row->args[k]->args[1] != ir_plus(first, k))
            return NULL;
    return ir_pick(table, ir_binary(OP_ADD, first, index));
}

// Picking from the chosen one of two rows is choosing between two picks.
static Expr *pick_in_choice(Expr *row, Expr *index) {
    Expr *condition = row->args[0]->args[0], **sides = NEW_ARRAY(Expr *, 2 * row->count);
    for (int k = 0; k < row->count; k++) {
        if (row->args[k]->op != OP_SELECT || row->args[k]->args[0] != condition)
            return NULL;
        sides[k] = row->args[k]->args[1];
        sides[row->count + k] = row->args[k]->args[2];
    }
    return ir_select(condition, ir_pick(ir_array(row->count, sides), index),
                     ir_pick(ir_array(row->count, sides + row->count), index));
}

// Formulas that index one another would take exponential time if their elements were not remembered.
static Expr *pick_in_long(Expr *array, Expr *index) {
    if (ir_is_view(array)) {
        Expr *first = ir_first(array);
        if (first->op == OP_ELEMENT)
            return ir_element(first->ref, ir_binary(OP_ADD, first->args[0], index));
    }
    if (index->op != OP_CONST)
        return NULL;
    if (array->op == OP_DATA)
        return ir_scalar_at(array, index);
    Expr *pick = ir_intern((Expr){OP_PICK, array->type, 2, .args = (Expr *[]){array, index}});
    return pick->evaluated ? pick->evaluated : (pick->evaluated = ir_scalar_at(array, index));
}

static Expr *simplify_pick(Expr *array, Expr *index) {
    if (array->is_long)
        return pick_in_long(array, index);
    if (index->op == OP_CONST)
        return array->args[CLAMP(index->integer, 0, array->count - 1)];
    const Expr *first = array->args[0];
    if (first->op == OP_PICK || first->op == OP_SELECT)
        return (first->op == OP_PICK ? pick_in_row : pick_in_choice)(array, index);
    // Picking from consecutive elements of a variable is indexing that variable.
    for (int k = 0; k < array->count; k++) {
        const Expr *element = array->args[k];
        if (element->op != OP_ELEMENT || element->ref != first->ref || element->args[0] != ir_plus(first->args[0], k))
            return NULL;
    }
    return ir_element(first->ref, ir_binary(OP_ADD, index, first->args[0]));
}

static Expr *apply_identities(const Expr *expr) {
    Expr *a = expr->args[0], *b = expr->args[expr->count > 1];
    switch (expr->op) {
    case OP_NEGATE:
    case OP_NOT: return a->op == expr->op ? a->args[0] : NULL;
    case OP_ADD:
    case OP_SUBTRACT: return simplify_sum(expr->op, a, b);
    case OP_MULTIPLY:
    case OP_DIVIDE: return simplify_product(expr->op, a, b);
    case OP_MIN:
    case OP_MAX: return a == b ? a : NULL;
    case OP_AND:
    case OP_OR: return simplify_logic(expr->op, a, b);
    case OP_SELECT: return simplify_select(a, b, expr->args[2]);
    case OP_CAST: return simplify_cast(expr->type, a);
    case OP_PICK: return simplify_pick(a, b);
    case OP_GUARDED: return ir_is(b, true) ? a : NULL;
    case OP_CHECKED: return a->low >= 0 && a->high < (double)expr->integer ? a : NULL;
    default: return NULL;
    }
}

Expr *ir_simplify(Expr prototype) {
    meter_spend(STEPS_OF_AN_OPERATION);
    Expr *simpler = prototype.count ? ir_fold(&prototype) : NULL;
    if (!simpler && prototype.count)
        simpler = apply_identities(&prototype);
    if (simpler)
        return simpler;
    Expr *expr = ir_intern(prototype);
    bool is_folded = expr->op == OP_FORMULA ? ir_size(expr) <= LONGEST_FOLDED
                                            : expr->op == OP_RESULT && ir_folds_array(expr->args[0]);
    simpler = is_folded ? ir_evaluate(expr) : NULL;
    return simpler ? simpler : expr;
}
