// Prints expressions and statements as text, for people who work on the compiler.
#include "ir/print.h"

#include "ir/model.h"

typedef struct {
    GString *out;
    int indent;
    Map *uses, *numbers;
} Listing;

// The names of an enum's values, in order.
static const char *nth_word(const char *words, int count, int which) {
    g_auto(GStrv) names = g_strsplit(words, " ", 0);
    g_assert((int)g_strv_length(names) == count);
    return text_format("%s", names[which]);
}

const char *ir_type_name(Type type) {
    return nth_word("bool i32 i64 f16 f32 f64 string material void record pointer", KOSHI_POINTER + 1, type);
}

const char *ir_op_name(Op op) {
    return nth_word(
        "const site symbol load index near table array data formula pick element lane checked guarded loop counter "
        "state result uniform random sampled call vector tuple address cast negate not abs add subtract multiply "
        "divide "
        "quotient modulo min max fma math less less_equal greater greater_equal equal not_equal and or select",
        OP_SELECT + 1, op);
}

static const char *stmt_name(StmtKind kind) {
    return nth_word(
        "set if for while break continue comment define declare share point do barrier return age jump label "
        "window shift send receive draw bank fork score tick advance every use_dt require initialise read "
        "stencil region regrid batches aim sweep query output save load",
        STMT_LOAD + 1, kind);
}

static const char *symbol_text(const Symbol *symbol) {
    const char *name = symbol->whole ? text_format("%s.%s", symbol_text(symbol->whole),
                                                   symbol->identifier ? symbol->identifier : symbol->name)
                                     : symbol->name;
    return symbol->index ? text_format("%s[%d]", name, (int)symbol->index->integer) : name;
}

static const char *head_of(const Expr *expr) {
    const int *offset = expr->offset;
    const char *shift =
        offset[0] || offset[1] || offset[2] ? text_format("@[%d, %d, %d]", offset[0], offset[1], offset[2]) : "";
    switch (expr->op) {
    case OP_CONST:
        return expr->type == KOSHI_STRING ? text_format("\"%s\"", expr->text)
               : type_is_real(expr->type) ? text_format(expr->type == KOSHI_F64 ? "%.17g" : "%.9gf", expr->real)
                                          : text_format("%" G_GINT64_FORMAT, expr->integer);
    case OP_SYMBOL:
    case OP_ELEMENT: return symbol_text(expr->ref);
    case OP_LOAD:
        return text_format("%s%s[%d]%s", expr->field->name, expr->primed ? "'" : "", (int)expr->integer, shift);
    case OP_SITE: return text_format("site(\"%s\")", expr->ref ? (const char *)expr->ref : "");
    case OP_UNIFORM: return (*(const Symbol *const *)expr->ref)->name; // A Uniform starts with its member.
    case OP_NEAR: return text_format("near(%s, %d)", side_names[expr->integer], offset[0]);
    case OP_INDEX: return text_format("i%s%s", axis_names[expr->integer], shift);
    case OP_SAMPLED: return text_format("sampled[%d]", (int)expr->integer);
    case OP_CALL: return expr->helper->name;
    case OP_MATH: return expr->function->name;
    case OP_CAST: return ir_type_name(expr->type);
    default:
        return text_format("%s%s%s", ir_op_name(expr->op), expr->integer ? text_format(".%d", (int)expr->integer) : "",
                           shift);
    }
}

static const char *value_text(Listing *listing, Expr *expr) {
    enum { LONGEST_INLINE = 80 };
    if (map_get(listing->numbers, expr))
        return map_get(listing->numbers, expr);
    List *operands = list_new();
    for (int k = 0; k < expr->count; k++)
        list_add(operands, value_text(listing, expr->args[k]));
    const char *text = expr->count ? text_format("%s(%s)", head_of(expr), text_join(operands, ", ")) : head_of(expr);
    if (!expr->count || (GPOINTER_TO_INT(map_get(listing->uses, expr)) == 1 && strlen(text) <= LONGEST_INLINE))
        return text;
    const char *number = text_format("%%%u", g_hash_table_size(listing->numbers) + 1);
    g_string_append_printf(listing->out, "%*s%s: %s = %s\n", listing->indent, "", number, ir_type_name(expr->type),
                           text);
    map_put(listing->numbers, expr, number);
    return number;
}

static void print_values(GString *out, int indent, const char *label, const List *values) {
    Listing listing = {out, indent, ir_use_counts(ir_array_of(values)), map_new()};
    List *texts = list_new();
    EACH (Expr, value, values)
        list_add(texts, value_text(&listing, value));
    g_string_append_printf(out, "%*s%s%s%s\n", indent, "", label, list_length(texts) ? " " : "",
                           text_join(texts, ", "));
}

void ir_print_value(GString *out, const char *label, Expr *value) {
    print_values(out, 2, text_format("%s =", label), list_of_one(value));
}

static const char *subject_of(const Stmt *stmt) {
    if (stmt->kind == STMT_INITIALISE)
        return stmt->assignment->field->name;
    if (stmt->kind == STMT_QUERY)
        return ((const Query *)stmt->ref)->text;
    if (stmt->kind == STMT_STENCIL || stmt->kind == STMT_REGION || stmt->kind == STMT_SWEEP)
        return *(const char *const *)stmt->ref; // each of those starts with its name
    return stmt->symbol ? symbol_text(stmt->symbol) : stmt->text;
}

static void print_block(GString *out, int indent, const List *block) {
    EACH (Stmt, stmt, block) {
        const char *subject = subject_of(stmt);
        print_values(out, indent,
                     subject ? text_format("%s %s", stmt_name(stmt->kind), subject) : stmt_name(stmt->kind),
                     stmt_operands(stmt));
        print_block(out, indent + 2, stmt->body);
        if (list_length(stmt->otherwise))
            g_string_append_printf(out, "%*sotherwise\n", indent, "");
        print_block(out, indent + 2, stmt->otherwise);
    }
}

void ir_print_block(GString *out, const List *block) {
    print_block(out, 2, block);
}
