// Chooses what to call a value that gets a line of its own.
#include "emit/printer.h"
#include "ir/label.h"

enum { LONGEST_DESCRIPTION = 32 };

// One word for an operand: its own name, or a small whole number. NULL if it has neither.
static const char *word_for(const Printer *printer, const Expr *operand) {
    double number = type_is_real(operand->type) ? operand->real : (double)operand->integer;
    if (operand->op == OP_CONST)
        return operand->type != KOSHI_STRING && number >= 0 && number < 100 && number == (int)number
                   ? text_format("%d", (int)number)
                   : NULL;
    if (operand->op == OP_UNIFORM)
        return map_get(printer->shared->names, operand->ref);
    if (operand->op == OP_SYMBOL)
        return operand->symbol->name;
    return label_text(operand);
}

// As in f5_minus_f6 or depth_above_0; NULL unless the value is one operation on operands that have names.
static const char *description(const Printer *printer, const Expr *expr) {
    static const char *const verbs[OP_SELECT + 1] = {
        [OP_ADD] = "plus",      [OP_SUBTRACT] = "minus",         [OP_MULTIPLY] = "times", [OP_DIVIDE] = "over",
        [OP_LESS] = "below",    [OP_LESS_EQUAL] = "at_most",     [OP_EQUAL] = "is",       [OP_NOT_EQUAL] = "is_not",
        [OP_GREATER] = "above", [OP_GREATER_EQUAL] = "at_least", [OP_AND] = "and",        [OP_OR] = "or"};
    const char *function = expr->op == OP_MATH  ? expr->function->name
                           : expr->op == OP_ABS ? "abs"
                           : expr->op == OP_NOT ? "not"
                                                : NULL;
    if (!verbs[expr->op] && !(function && expr->count == 1))
        return NULL;
    const char *first = word_for(printer, expr->args[0]), *last = word_for(printer, expr->args[expr->count - 1]);
    if (!first || !last)
        return NULL;
    if (function)
        return text_format("%s_%s", function, first);
    if (expr->op == OP_MULTIPLY && expr->args[0] == expr->args[1])
        return text_format("%s_squared", first);
    if (expr->args[0]->op != OP_CONST)
        return text_format("%s_%s_%s", first, verbs[expr->op], last);
    return expr->op == OP_MULTIPLY && !expr->args[1]->constant ? text_format("%s_times_%s", last, first) : NULL;
}

// What a value is to the operation that uses it.
static const char *role(const Expr *expr, const Expr *user) {
    if (expr->type == KOSHI_BOOL || ir_is_array(expr))
        return ir_is_array(expr) ? "items" : "test";
    switch (user ? user->op : OP_ARRAY) {
    case OP_ADD:
    case OP_SUBTRACT: return "term";
    case OP_FMA: return expr == user->args[2] ? "term" : "factor";
    case OP_MULTIPLY: return "factor";
    case OP_DIVIDE: return expr == user->args[0] ? "numerator" : "divisor";
    case OP_SELECT: return "case";
    case OP_PICK: return "index";
    case OP_CAST:
    case OP_ARRAY: return "value";
    default: return "part";
    }
}

const char *name_for_value(const Printer *printer, const Expr *expr, const Expr *user, const Expr *whole) {
    if (label_text(expr))
        return label_text(expr);
    if (user && user->op == OP_ELEMENT)
        return text_format("%s_index", label_text(user) ? label_text(user) : user->symbol->name);
    const char *described = description(printer, expr), *part = role(expr, user);
    if (described && strlen(described) <= LONGEST_DESCRIPTION)
        return described;
    const char *subject = whole ? label_text(whole) : printer->subject;
    return subject ? text_format("%s_%s", subject, part) : part;
}
