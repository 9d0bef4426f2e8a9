// Evaluates an expression of a loop's counter, which is many times quicker than checking its source for each value.
#include "ir/scalar.h"

// A node, with what it last came to.
struct Evaluator {
    const Expr *expr;
    Evaluator **operands;
    bool is_counter, evaluated;
    int64_t of_value; // of the counter
    Scalar scalar;
    Expr *node; // for what is no scalar
};

static Evaluator *prepare(Map *prepared, Expr *expr, const Expr *counter) {
    Evaluator *evaluator = map_get(prepared, expr);
    if (evaluator)
        return evaluator;
    map_put(prepared, expr, evaluator = NEW(Evaluator, expr, .is_counter = expr == counter));
    if (expr->constant) {
        evaluator->scalar = scalar_of(expr);
        evaluator->node = expr;
    } else if (expr != counter) {
        evaluator->operands = NEW_ARRAY(Evaluator *, expr->count);
        for (int k = 0; k < expr->count; k++)
            evaluator->operands[k] = prepare(prepared, expr->args[k], counter);
    }
    return evaluator;
}

Evaluator *evaluator_new(Expr *expr, const Expr *counter) {
    return prepare(map_new(), expr, counter);
}

// The checker refuses an overflow, and expands a constant power, which rounds differently. Both are left to it.
static bool may_overflow(const Scalar *operand) {
    return !type_is_real(operand->type) && (operand->integer > INT32_MAX || operand->integer < INT32_MIN);
}

static bool is_power(const Expr *expr) {
    return expr->op == OP_MATH && text_equal(((const MathFunction *)expr->ref)->name, "pow");
}

static Expr *result_of(const Evaluator *evaluator) {
    return evaluator->node ? evaluator->node : scalar_node(evaluator->scalar);
}

// For arrays, picks and whatever else is no arithmetic on scalars.
static void simplify_as_node(Evaluator *evaluator) {
    Expr prototype = *evaluator->expr, *few[MOST_OPERANDS];
    prototype.args = prototype.count <= MOST_OPERANDS ? few : NEW_ARRAY(Expr *, prototype.count);
    for (int k = 0; k < prototype.count; k++)
        prototype.args[k] = result_of(evaluator->operands[k]);
    prototype.name = NULL;
    Expr *result = ir_simplify(prototype);
    evaluator->scalar = scalar_of(result);
    evaluator->node = result->constant ? result : NULL;
}

static bool evaluate(Evaluator *evaluator, int64_t value);

static void choose_operand(Evaluator *evaluator, int64_t value) {
    if (!evaluate(evaluator->operands[0], value))
        return;
    Evaluator *chosen = evaluator->operands[evaluator->operands[0]->scalar.integer ? 1 : 2];
    evaluate(chosen, value);
    evaluator->scalar = chosen->scalar;
    evaluator->node = chosen->node;
}

static void combine_operands(Evaluator *evaluator, int64_t value) {
    Scalar operands[MOST_OPERANDS];
    for (int k = 0; k < evaluator->expr->count; k++) {
        if (!evaluate(evaluator->operands[k], value) || may_overflow(&evaluator->operands[k]->scalar))
            return;
        if (k < MOST_OPERANDS)
            operands[k] = evaluator->operands[k]->scalar;
    }
    evaluator->scalar = scalar_fold(evaluator->expr, operands);
    if (!evaluator->scalar.known)
        simplify_as_node(evaluator);
}

// False if it has no constant value.
static bool evaluate(Evaluator *evaluator, int64_t value) {
    if (!evaluator->expr->constant && !(evaluator->evaluated && evaluator->of_value == value)) {
        evaluator->evaluated = true;
        evaluator->of_value = value;
        evaluator->node = NULL;
        evaluator->scalar = (Scalar){evaluator->is_counter, TYPE_INT, .integer = value};
        if (evaluator->expr->op == OP_SELECT)
            choose_operand(evaluator, value);
        else if (!evaluator->is_counter && !is_power(evaluator->expr))
            combine_operands(evaluator, value);
    }
    return evaluator->scalar.known || evaluator->node;
}

Expr *evaluate_at(Evaluator *evaluator, int64_t value) {
    return evaluate(evaluator, value) ? result_of(evaluator) : NULL;
}
