// Evaluates an expression of a loop's counter, which is many times quicker than checking its source for each value.
#include "ir/expr.h"

enum { MOST_OPERANDS = 3 };

typedef struct {
    const Expr *counter;
    Expr *value;
    Map *memos;
} Evaluation;

typedef struct {
    const Expr *of_value; // of the counter
    Expr *result;
} Memo;

// The checker refuses an overflow, and expands a constant power, which rounds differently. Both are left to it.
static bool may_overflow(const Expr *operand) {
    return operand->op == OP_CONST && (operand->integer > INT32_MAX || operand->integer < INT32_MIN);
}

static bool is_power(const Expr *expr) {
    return expr->op == OP_MATH && text_equal(((const MathFunction *)expr->ref)->name, "pow");
}

static Expr *evaluate(const Evaluation *evaluation, Expr *expr);

static Expr *from_operands(const Evaluation *evaluation, const Expr *expr) {
    if (expr->op == OP_SELECT) {
        const Expr *condition = evaluate(evaluation, expr->args[0]);
        return condition ? evaluate(evaluation, expr->args[condition->integer ? 1 : 2]) : NULL;
    }
    Expr prototype = *expr, *few[MOST_OPERANDS];
    prototype.args = expr->count <= MOST_OPERANDS ? few : NEW_ARRAY(Expr *, expr->count);
    for (int k = 0; k < expr->count; k++)
        if (!(prototype.args[k] = evaluate(evaluation, expr->args[k])) || may_overflow(prototype.args[k]))
            return NULL;
    prototype.name = NULL;
    Expr *result = is_power(expr) ? NULL : ir_simplify(prototype);
    return result && result->constant ? result : NULL;
}

static Expr *evaluate(const Evaluation *evaluation, Expr *expr) {
    if (expr->constant || expr == evaluation->counter)
        return expr->constant ? expr : evaluation->value;
    Memo *memo = map_get(evaluation->memos, expr);
    if (!memo)
        map_put(evaluation->memos, expr, memo = NEW(Memo, NULL, NULL));
    if (memo->of_value != evaluation->value)
        *memo = (Memo){evaluation->value, from_operands(evaluation, expr)};
    return memo->result;
}

Expr *ir_evaluate(Expr *expr, const Expr *counter, int64_t value, Map *memos) {
    return evaluate(&(Evaluation){counter, ir_int(value), memos}, expr);
}
