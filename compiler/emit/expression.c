// One operation as code. Where C and OpenCL C differ, the difference is here.
#include "emit/printer.h"

#define CODE(precedence, ...) ((Code){text_format(__VA_ARGS__), precedence})

const char *symbol_name(const Printer *printer, const Symbol *symbol) {
    const char *name =
        symbol->identifier ? symbol->identifier : map_get(printer->symbols, symbol->member ? symbol->member : symbol);
    const Expr *index = symbol->index;
    g_assert(name);
    if (symbol->whole)
        name = text_format("%s%s%s", symbol_name(printer, symbol->whole),
                           symbol->whole->type == KOSHI_POINTER ? "->" : ".", name);
    if (!index)
        return name;
    return text_format("%s[%s]", name,
                       index->op == OP_CONST ? constant_code(printer, index).text : symbol_name(printer, index->ref));
}

const char *declare_symbol(Printer *printer, const Symbol *symbol) {
    const char *name = symbol->identifier ? symbol->identifier : namer_claim(printer->namer, symbol->name);
    map_put(printer->symbols, symbol, name);
    return name;
}

const char *list_text(Printer *printer, Expr *const *values, int count) {
    List *parts = list_new();
    for (int k = 0; k < count; k++)
        list_add(parts, value_text(printer, values[k], CHOICE));
    return text_join(parts, ", ");
}

static Code call(Printer *printer, const char *function, const Expr *expr) {
    return CODE(ATOM, "%s(%s)", function, list_text(printer, expr->args, expr->count));
}

static Code helper_call(Printer *printer, const Expr *expr) {
    const Helper *helper = expr->ref;
    needs_file(printer, helper->file);
    printer->maths_calls += helper->file == FILE_MATHS;
    if (expr->type == KOSHI_STRING)
        return CODE(ATOM, "%s(m->run, %s)", helper->name, list_text(printer, expr->args, expr->count));
    return call(printer, helper->name, expr);
}

const char *place_text(Printer *printer, const Expr *place) {
    GString *text = g_string_append(text_buffer(), symbol_name(printer, place->ref));
    for (int k = 0; k < place->count; k++)
        g_string_append_printf(text, "[%s]", value_text(printer, place->args[k], CHOICE));
    return text->str;
}

static Code element_code(Printer *printer, const Expr *element) {
    const Symbol *array = element->ref;
    const char *place = place_text(printer, element),
               *lanes = element->integer ? text_format("%d", (int)element->integer) : "";
    if (array->type == KOSHI_F16 && !*lanes)
        needs_file(printer, FILE_HALF);
    if (array->type == KOSHI_F16)
        return *lanes ? CODE(ATOM, "vloada_half%s(0, &%s)", lanes, place) : CODE(ATOM, "koshi_load_half(&%s)", place);
    return *lanes ? CODE(PREFIX, "*(global const %s%s *)&%s", memory_type(printer, array->type), lanes, place)
                  : (Code){place, ATOM};
}

static Code uniform_code(Printer *printer, const Expr *uniform) {
    const char *step = uniform->count ? text_format("at[%s].", value_text(printer, uniform->args[0], CHOICE)) : "";
    return CODE(ATOM, "given%s%s%s", printer->points_at_given ? "->" : ".", step,
                (const char *)map_get(printer->shared->names, uniform->ref));
}

// Might C give this only 32 bits?
static bool is_narrow(const Expr *expr) {
    if (expr->op == OP_SELECT)
        return is_narrow(expr->args[1]) && is_narrow(expr->args[2]);
    return expr->type != KOSHI_I64 || expr->op == OP_SITE ||
           (expr->op == OP_CONST && expr->integer >= -INT32_MAX && expr->integer <= INT32_MAX) ||
           (expr->op >= OP_NEGATE && expr->op <= OP_MODULO && isfinite(expr->high - expr->low));
}

static Code infix(Printer *printer, const Expr *expr, const char *sign, Precedence precedence) {
    Expr *a = expr->args[0], *b = expr->args[1];
    bool widens = expr->type == KOSHI_I64 && !is_narrow(expr) && is_narrow(a) && is_narrow(b);
    // Compilers warn of a comparison within a comparison, and of && within ||, unless it is bracketed.
    Precedence least = widens                                       ? PREFIX
                       : precedence == COMPARISON                   ? SUM
                       : precedence == LOGICAL_OR && a->op != OP_OR ? COMPARISON
                                                                    : precedence;
    const char *left = value_text(printer, a, least);
    const char *right =
        value_text(printer, b, precedence == LOGICAL_OR ? COMPARISON : precedence + (precedence != LOGICAL_AND));
    return CODE(precedence, "%s%s %s %s", widens ? text_format("(%s)", type_name(printer, KOSHI_I64)) : "", left, sign,
                right);
}

static Code comparison(Printer *printer, const Expr *expr) {
    static const char *const signs[] = {"<", "<=", ">", ">=", "==", "!="};
    const char *sign = signs[expr->op - OP_LESS];
    if (expr->args[0]->type == KOSHI_STRING)
        return CODE(COMPARISON, "%s %s 0", call(printer, "strcmp", expr).text, sign);
    return infix(printer, expr, sign, COMPARISON);
}

static Code cast(Printer *printer, const Expr *expr) {
    if (type_is_int(expr->type) && type_is_real(expr->args[0]->type))
        return call(printer, printer->device ? "convert_int_sat" : "koshi_to_int", expr);
    return CODE(PREFIX, "(%s)%s", type_name(printer, expr->type), value_text(printer, expr->args[0], PREFIX));
}

static Code negation(Printer *printer, const Expr *expr) {
    const char *operand = value_text(printer, expr->args[0], PREFIX);
    return operand[0] == '-' ? CODE(PREFIX, "-(%s)", operand) : CODE(PREFIX, "-%s", operand);
}

static Code absolute(Printer *printer, const Expr *expr) {
    if (type_is_real(expr->type) || !printer->device)
        return call(printer, type_is_real(expr->type) ? "fabs" : "koshi_abs_int", expr);
    return CODE(PREFIX, "(int)%s", call(printer, "abs", expr).text);
}

static Code floor_division(Printer *printer, const Expr *expr) {
    Expr *a = expr->args[0], *b = expr->args[1];
    bool quotient = expr->op == OP_QUOTIENT;
    if (a->low >= 0 && b->low > 0)
        return infix(printer, expr, quotient ? "/" : "%", PRODUCT);
    if (printer->device && b->op == OP_CONST && b->integer > 0 && (b->integer & (b->integer - 1)) == 0)
        return CODE(ATOM, "(%s %s %d)", value_text(printer, a, PREFIX), quotient ? ">>" : "&",
                    quotient ? __builtin_ctzll((uint64_t)b->integer) : (int)b->integer - 1);
    return call(printer, quotient ? "koshi_quotient" : "koshi_modulo", expr);
}

static Code extreme(Printer *printer, const Expr *expr) {
    const char *name = expr->op == OP_MIN ? "min" : "max";
    if (printer->device && type_is_int(expr->type))
        return call(printer, name, expr);
    return call(printer,
                text_format("koshi_%s%s", name,
                            type_is_int(expr->type)   ? "_int"
                            : expr->type == KOSHI_F32 ? "f"
                                                      : ""),
                expr);
}

static bool is_plain_value(const Expr *expr) {
    return type_is_real(expr->type) && (expr->op == OP_SYMBOL || expr->op == OP_CONST);
}

static bool is_plain_test(const Expr *expr) {
    if (expr->op == OP_AND)
        return expr->depth < 12 && is_plain_test(expr->args[0]) && is_plain_test(expr->args[1]);
    return expr->op >= OP_LESS && expr->op <= OP_NOT_EQUAL && is_plain_value(expr->args[0]) &&
           is_plain_value(expr->args[1]);
}

static const char *bitwise_operand(Printer *printer, Expr *operand) {
    return value_text(printer, operand, operand->op == OP_AND && is_plain_test(operand->args[1]) ? CHOICE : SUM);
}

// A GPU's compiler keeps the branches of a chain of &&, which cost more than the comparisons that they skip.
static Code conjunction(Printer *printer, const Expr *expr) {
    if (!printer->device || !is_plain_test(expr->args[1]))
        return infix(printer, expr, "&&", LOGICAL_AND);
    const char *left = bitwise_operand(printer, expr->args[0]);
    return CODE(CHOICE, "%s & %s", left, bitwise_operand(printer, expr->args[1])); // so it gets parentheses
}

static Code choice(Printer *printer, const Expr *expr) {
    const char *condition = value_text(printer, expr->args[0], LOGICAL_OR),
               *then = value_text(printer, expr->args[1], LOGICAL_OR);
    return CODE(CHOICE, "%s ? %s : %s", condition, then, value_text(printer, expr->args[2], CHOICE));
}

static Code pick(Printer *printer, const Expr *expr) {
    Expr *array = expr->args[0];
    const char *name = array->constant ? constant_table(printer, array) : value_text(printer, array, ATOM);
    return CODE(ATOM, "%s[%s]", name, value_text(printer, expr->args[1], CHOICE));
}

// As many bits as the model's reals hold, so that rounding never gives 1.
static Code random_number(Printer *printer, const Expr *expr) {
    int bits = expr->integer == KOSHI_F64 ? 53 : 24;
    needs_file(printer, FILE_PHILOX);
    return CODE(PRODUCT, "(%s)%skoshi_random_odd(%d, %s) * 0x1p-%d%s", type_name(printer, expr->type),
                expr->type == KOSHI_F32 ? "(int)" : "", bits, list_text(printer, expr->args, expr->count), bits,
                expr->type == KOSHI_F32 ? "f" : "");
}

static Code structure_code(Printer *printer, Expr *expr) {
    switch (expr->op) {
    case OP_CONST: return constant_code(printer, expr);
    case OP_SITE: return CODE(ATOM, "%d", site_number(printer, expr->span, expr->ref));
    case OP_SYMBOL: return (Code){symbol_name(printer, expr->ref), ATOM};
    case OP_ARRAY: return CODE(ATOM, "{%s}", list_text(printer, expr->args, expr->count));
    case OP_PICK: return pick(printer, expr);
    case OP_ELEMENT: return element_code(printer, expr);
    case OP_LANE: return CODE(ATOM, "%s.s%x", value_text(printer, expr->args[0], ATOM), (int)expr->integer);
    case OP_CHECKED:
        return CODE(ATOM, "%s(%s, 0, %d)", printer->device ? "clamp" : "koshi_clamp_int",
                    list_text(printer, expr->args, 1), (int)expr->integer - 1);
    case OP_GUARDED: return (Code){value_text(printer, expr->args[0], ATOM), ATOM};
    case OP_UNIFORM: return uniform_code(printer, expr);
    case OP_RANDOM: return random_number(printer, expr);
    case OP_SAMPLED:
        return CODE(ATOM, "koshi_sampled(m->run, %d, %d, (double[]){%s})",
                    region_for(printer->shared->program, expr->ref)->index, (int)expr->integer,
                    list_text(printer, expr->args, expr->count));
    case OP_CALL: return helper_call(printer, expr);
    case OP_VECTOR: return call(printer, "(int3)", expr);
    case OP_ADDRESS: return CODE(PREFIX, "&%s", place_text(printer, expr->args[0]));
    default: g_error("node %d has no place in generated code", expr->op);
    }
}

const char *division_helper(const Printer *printer, const Expr *expr) {
    if (!printer->batches_divisions)
        return NULL;
    if (expr->op == OP_DIVIDE && type_is_real(expr->type))
        return expr->type == KOSHI_F32 ? "dividef" : "divide";
    return expr->type == KOSHI_F32 && CALLS(expr, "sqrt") ? "sqrtf" : NULL;
}

Code operation_code(Printer *printer, Expr *expr) {
    if (expr->op == OP_DIVIDE && division_helper(printer, expr) && expr->args[0]->op != OP_CONST) {
        needs_file(printer, FILE_DIVIDE);
        return call(printer, text_format("koshi_lone_%s", division_helper(printer, expr)), expr);
    }
    switch (expr->op) {
    case OP_CAST: return cast(printer, expr);
    case OP_NEGATE: return negation(printer, expr);
    case OP_NOT: return CODE(PREFIX, "!%s", value_text(printer, expr->args[0], PREFIX));
    case OP_ABS: return absolute(printer, expr);
    case OP_ADD: return infix(printer, expr, "+", SUM);
    case OP_SUBTRACT: return infix(printer, expr, "-", SUM);
    case OP_MULTIPLY: return infix(printer, expr, "*", PRODUCT);
    case OP_DIVIDE: return infix(printer, expr, "/", PRODUCT);
    case OP_QUOTIENT:
    case OP_MODULO: return floor_division(printer, expr);
    case OP_MIN:
    case OP_MAX: return extreme(printer, expr);
    case OP_FMA: return call(printer, "fma", expr);
    case OP_MATH: return call(printer, expr->function->name, expr);
    case OP_AND: return conjunction(printer, expr);
    case OP_OR: return infix(printer, expr, "||", LOGICAL_OR);
    case OP_SELECT: return choice(printer, expr);
    default: return expr->op >= OP_LESS ? comparison(printer, expr) : structure_code(printer, expr);
    }
}
