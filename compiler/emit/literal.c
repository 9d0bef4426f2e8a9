// Types, and constants that read back exactly.
#include "emit/printer.h"
#include "files/number.h"

#include <float.h>

const char *type_name(const Printer *printer, Type type) {
    static const char *const on_host[] = {"bool",  "int32_t", "int64_t",      "float",
                                          "float", "double",  "const char *", "int64_t"};
    static const char *const on_device[] = {"bool", "int", "long", "float", "float", "double", NULL};
    return (printer->device ? on_device : on_host)[type];
}

const char *memory_type(const Printer *printer, Type type) {
    return printer->device && type == KOSHI_BOOL ? "uchar" : type == KOSHI_F16 ? "half" : type_name(printer, type);
}

const char *string_literal(const char *text) {
    if (!text)
        return "NULL";
    GString *literal = g_string_append_c(text_buffer(), '"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '\n')
            g_string_append(literal, "\\n");
        else if (*c < ' ' || *c > '~')
            g_string_append_printf(literal, "\\%03o", *c);
        else // two question marks could begin a trigraph
            g_string_append_printf(
                literal, "%s%c",
                *c == '"' || *c == '\\' || (*c == '?' && literal->str[literal->len - 1] == '?') ? "\\" : "", *c);
    }
    return g_string_append_c(literal, '"')->str;
}

static const char *real_literal(double value, Type type) {
    if (!isfinite(value))
        return text_format("%s%s%s", value < 0 ? "-" : "", type == KOSHI_F64 ? "(double)" : "",
                           isnan(value) ? "NAN" : "INFINITY");
    char digits[KOSHI_NUMBER_TEXT];
    if (type == KOSHI_F64)
        koshi_format_real(fabs(value), digits);
    else
        koshi_format_float(fabsf((float)value), digits);
    return text_format("%s%s%s%s", signbit(value) ? "-" : "", digits, strpbrk(digits, ".e") ? "" : ".0",
                       type == KOSHI_F64 ? "" : "f");
}

Code constant_code(const Printer *printer, const Expr *constant) {
    int64_t value = constant->integer, lowest = constant->type == KOSHI_I32 ? INT32_MIN : INT64_MIN;
    const char *text = constant->type == KOSHI_STRING ? string_literal(constant->ref)
                       : constant->type == KOSHI_BOOL ? (value ? "true" : "false")
                       : type_is_real(constant->type) ? real_literal(constant->real, constant->type)
                       : value == lowest              ? (printer->device ? "INT_MIN" : "INT64_MIN")
                                                      : text_format("%" G_GINT64_FORMAT, value);
    return (Code){text, text[0] == '-' || text[0] == '(' ? PREFIX : ATOM};
}

// Finding the fewest digits takes several times as long as printing them all, and nobody reads a long table.
static const char *table_entry(const Printer *printer, const Expr *table, const Expr *entry) {
    enum { LONGEST_READ = 4096 };
    if (table->count <= LONGEST_READ || entry->type != KOSHI_F64 || !isfinite(entry->real) ||
        entry->real == trunc(entry->real))
        return constant_code(printer, entry).text;
    return koshi_format_digits(entry->real, DBL_DECIMAL_DIG, NEW_ARRAY(char, KOSHI_NUMBER_TEXT));
}

const char *constant_table(Printer *printer, Expr *flat_array) {
    const char *name = map_get(printer->tables, flat_array);
    if (name)
        return name;
    name =
        namer_claim_for_file(printer->namer, text_format("%s_table", flat_array->name ? flat_array->name : "constant"));
    map_put(printer->tables, flat_array, name);
    List *elements = list_new();
    for (int k = 0; k < flat_array->count; k++)
        list_add(elements, table_entry(printer, flat_array, flat_array->args[k]));
    Printer top = {.out = printer->constants};
    const char *type = memory_type(printer, flat_array->type);
    type = flat_array->type == KOSHI_STRING ? "static const char *const"
                                            : text_format("%s %s", printer->device ? "constant" : "static const", type);
    print_line(&top, "%s %s[] = {%s};", type, name, text_join(elements, ", "));
    return name;
}
