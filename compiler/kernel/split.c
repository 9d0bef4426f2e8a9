// Moves the parts of a cell expression that do not vary from cell to cell into uniforms and tables.
#include "kernel/split.h"

#include "ir/array.h"
#include "ir/label.h"
#include "kernel/digits.h"
#include "kernel/overflow.h"

#include <float.h>
#include <math.h>

enum {
    LONGEST_SELECT_CHAIN = 8,
    LONGEST_LOOP_TABLE = 1 << 27,
    MOST_TABLED_VALUES = 256, // of one field's initial value
};

typedef struct {
    Program *program;
    Uniforms *uniforms;
    Type real;
    Rounding rounding;
    Span span;
    Map *unsteady;
    Digits *digits; // NULL where kernels compute in double
    bool untabled;  // a table for each element would cost more than computing it once, in double
} Split;

Uniforms *uniforms_new(const char *name) {
    return NEW(Uniforms, name, list_new(), map_new());
}

static Symbol *symbol_of(const Expr *expr) {
    return expr->op == OP_SYMBOL || expr->op == OP_ELEMENT ? (Symbol *)expr->ref : NULL;
}

static bool changes_in_loops(Map *memo, const Expr *expr) {
    if (!(expr->varies & (VARIES_VAR | VARIES_QUERY)))
        return false;
    if (!map_get(memo, expr)) {
        bool changes = (expr->varies & VARIES_QUERY) || (symbol_of(expr) && symbol_of(expr)->unsteady);
        for (int k = 0; k < expr->count && !changes; k++)
            changes = changes_in_loops(memo, expr->args[k]);
        map_put(memo, expr, GINT_TO_POINTER(1 + changes));
    }
    return GPOINTER_TO_INT(map_get(memo, expr)) == 2;
}

bool is_steady(Expr *value) {
    return !changes_in_loops(map_new(), value);
}

uint64_t triggers_of(Program *program, Expr *value) {
    uint64_t triggers = TRIGGER_OUTSIDE;
    EACH (Expr, node, ir_nodes(value))
        if (symbol_of(node) && symbol_of(node)->kind == SYMBOL_VAR)
            triggers |= new_trigger(program, symbol_of(node));
    return triggers;
}

// The clock and the results of queries change without an assignment, so no trigger could follow them.
bool reads_clock_or_query(const Model *model, Expr *value) {
    List *nodes = value->varies & VARIES_VAR ? ir_nodes(value) : NULL;
    return (value->varies & VARIES_QUERY) || list_find(nodes, ir_symbol(model->t)) >= 0 ||
           list_find(nodes, ir_symbol(model->step)) >= 0;
}

Type narrowed_type(Type type, Type real) {
    return type == TYPE_REAL ? real : type_is_int(type) ? KOSHI_I32 : type;
}

static Type narrowed(const Split *split, Type type) {
    return narrowed_type(type, split->real);
}

static Span span_of(const Split *split, const Expr *expr) {
    Span at = expr->span;
    return at.source == split->span.source && at.begin >= split->span.begin && at.end <= split->span.end ? at
                                                                                                         : split->span;
}

static Expr *narrow_constant(const Split *split, const Expr *expr) {
    Expr narrow = *expr;
    narrow.type = narrowed(split, expr->type);
    if (narrow.type == KOSHI_I32 && expr->op == OP_CONST && (expr->integer < INT32_MIN || expr->integer > INT32_MAX))
        diagnose_error(split->program->diagnostics, span_of(split, expr),
                       "%" G_GINT64_FORMAT " is too large for a kernel's 32-bit int", expr->integer);
    if (narrow.type != KOSHI_F32)
        return ir_intern(narrow);
    if (isfinite(expr->real) && fabs(expr->real) > FLT_MAX)
        diagnose_error(split->program->diagnostics, span_of(split, expr),
                       "a value here is %g, too large for f32; change units, or write precision = f64", expr->real);
    else
        narrow.real = (float)expr->real;
    if (narrow.real == 0 && expr->real != 0)
        diagnose_warning(split->program->diagnostics, span_of(split, expr),
                         "a value here is %g, which is 0 in f32; change units, or write precision = f64", expr->real);
    return ir_intern(narrow);
}

// The user's name for a value or, failing that, one made of the names in it.
static const char *name_for(const Expr *expr, int depth) {
    if (symbol_of(expr))
        return symbol_of(expr)->name;
    if (expr->op == OP_CONST || depth == 3)
        return NULL;
    if (label_text(expr))
        return label_text(expr);
    if (expr->op == OP_DIVIDE && ir_is(expr->args[0], 1) && name_for(expr->args[1], depth))
        return text_format("inv_%s", name_for(expr->args[1], depth));
    List *parts = list_new();
    if (expr->op == OP_MATH)
        list_add(parts, expr->function->name);
    for (int k = 0; k < MIN(expr->count, 3) && list_length(parts) < 2; k++)
        if (name_for(expr->args[k], depth + 1) && (k == 0 || expr->args[k] != expr->args[0]))
            list_add(parts, name_for(expr->args[k], depth + 1));
    if (depth == 0 && list_length(parts) == 1)
        list_add(parts, "term");
    return list_length(parts) ? text_join(parts, "_") : NULL;
}

static const char *name_or(const Expr *expr, const char *fallback) {
    const char *name = name_for(expr, 0);
    return name ? text_format("%.32s", name) : fallback;
}

const char *host_value_name(const Expr *value) {
    bool is_fault = type_is_int(value->type) && list_length(ir_find((Expr *)value, OP_SITE));
    return is_fault ? "fault" : name_or(value, "value");
}

static Expr *as_uniform(const Split *split, Expr *value) {
    Expr *node = map_get(split->uniforms->nodes, value);
    if (node)
        return node;
    bool inverted = value->op == OP_DIVIDE && ir_is(value->args[0], 1);
    Symbol *member = local_new(host_value_name(value), narrowed(split, value->type), 0);
    Uniform *uniform = NEW(Uniform, member, inverted ? value->args[1] : value, inverted,
                           !changes_in_loops(split->unsteady, value), span_of(split, value));
    if (uniform->steady)
        triggers_of(split->program, value);
    list_add(split->uniforms->uniforms, uniform);
    node = ir_intern((Expr){OP_UNIFORM, member->type, .ref = uniform});
    map_put(split->uniforms->nodes, value, node);
    return node;
}

Expr *host_index(const Domain *grid, int axis, Expr *index, int offset) {
    index = ir_plus(index, offset);
    return grid->periodic[axis] ? ir_binary(OP_MODULO, index, grid->cells[axis]) : index;
}

typedef struct {
    const Domain *grid;
    const Expr *counter;
    Expr *index;
} Indexing;

static Expr *use_table_index(Rewriter *rewriter, Expr *expr) {
    const Indexing *indexing = rewriter->data;
    if (expr->op == OP_INDEX)
        return host_index(indexing->grid, (int)expr->integer, indexing->index, expr->offset[expr->integer]);
    if (expr == indexing->counter)
        return ir_plus(indexing->index, expr->args[0]->integer);
    // A closed loop within may count on the same level; its counter is another.
    return (expr->varies & VARIES_AXES) || (indexing->counter && expr->loops) ? NULL : expr;
}

static Table *table_of(const Split *split, Expr *value, int axis, const Expr *counter) {
    Program *program = split->program;
    Type type = narrowed(split, value->type);
    Expr *key = IR_TUPLE("table", value, ir_int(type), ir_int(axis < 0 ? 0 : program->building->over->index));
    Table *table = map_get(program->table_for, key);
    if (table)
        return table;
    table = NEW(Table, .name = name_or(value, axis < 0 ? "table" : text_format("along_%s", axis_names[axis])),
                .index = list_length(program->tables), .over = program->building->over, .axis = axis, .type = type,
                .counter = local_new("i", TYPE_INT, 0), .triggers = triggers_of(program, value),
                .steady = is_steady(value), .span = span_of(split, value));
    Indexing indexing = {program->building->over, counter, ir_symbol(table->counter)};
    if (ir_is_array(value)) {
        table->length = (int)ir_size(value);
        table->value = ir_pick(value, indexing.index);
    } else {
        table->length = counter ? (int)(counter->args[1]->integer - counter->args[0]->integer) : 0;
        table->value = ir_rewrite(&(Rewriter){.visit = use_table_index, .data = &indexing}, value);
    }
    list_add(program->tables, table);
    map_put(program->table_for, key, table);
    return table;
}

// Shifted uses of one expression share a table.
static Expr *as_axis_table(const Split *split, Expr *value, int axis) {
    int lowest = INT_MAX, back[3] = {0};
    EACH (Expr, index, ir_find(value, OP_INDEX))
        lowest = MIN(lowest, index->offset[axis]);
    back[axis] = -lowest;
    const Table *table = table_of(split, ir_shift(value, back), axis, NULL);
    Expr load = {OP_TABLE, table->type, .integer = axis, .ref = table};
    load.offset[axis] = lowest;
    return ir_intern(load);
}

static Expr *look_up(const Table *table, Expr *index) {
    return ir_intern((Expr){OP_TABLE, table->type, 1, &index, .ref = table});
}

static Expr *in_snapshot(Rewriter *rewriter, const Expr *sampled) {
    const Split *split = rewriter->data;
    const Table *table = map_get(split->program->table_for, sampled->ref);
    Expr *index = ir_i32(sampled->integer);
    for (int axis = table->over->dims - 1; axis >= 0; axis--) {
        Expr *cells = ir_rewrite(rewriter, table->over->cells[axis]);
        Expr *along = ir_cast(KOSHI_I32, ir_rewrite(rewriter, sampled->args[axis]));
        along = ir_binary(OP_MIN, ir_binary(OP_MAX, along, ir_i32(0)), ir_plus(cells, -1));
        index = ir_binary(OP_ADD, ir_binary(OP_MULTIPLY, index, cells), along);
    }
    return ir_cast(split->real, look_up(table, index));
}

// The one loop counter that a host-computable value depends on, if a table over it is worth having.
static Expr *lone_counter(const Split *split, Expr *value) {
    bool worthwhile =
        (value->type == TYPE_REAL && value->op != OP_CAST && value->op != OP_PICK) || value->type == KOSHI_BOOL;
    if (!worthwhile || (value->varies & (VARIES_CELL | VARIES_STATE)) || (value->loops & (value->loops - 1)) ||
        reads_clock_or_query(split->program->model, value))
        return NULL;
    Expr *counter = value;
    while (counter->op != OP_COUNTER || counter->loops != value->loops) {
        int k = 0;
        while (!(counter->args[k]->loops & value->loops))
            k++;
        counter = counter->args[k];
    }
    double length = counter->high - counter->low + 1;
    return counter->args[0]->op == OP_CONST && counter->args[1]->op == OP_CONST && length <= LONGEST_LOOP_TABLE
               ? counter
               : NULL;
}

static int lone_axis(const Split *split, const Expr *expr) {
    unsigned varies = expr->varies & VARIES_CELL;
    bool one = varies == VARIES_X || varies == VARIES_X << 1 || varies == VARIES_X << 2;
    return one && !expr->loops && !changes_in_loops(split->unsteady, expr) ? g_bit_nth_lsf(varies, -1) : -1;
}

static bool is_from_host(const void *split, Expr *expr) {
    return is_uniform(expr) || lone_axis(split, expr) >= 0 || (expr->loops && lone_counter(split, expr));
}

HostTest host_test(const Program *program) {
    return (HostTest){is_from_host, NEW(Split, (Program *)program, .unsteady = map_new())};
}

static Expr *split_pick(Rewriter *rewriter, Expr *array, Expr *index) {
    const Split *split = rewriter->data;
    bool is_table = is_uniform(array) && !reads_clock_or_query(split->program->model, array);
    // A long formula that no table can follow is computed where it is read.
    if (!is_table && array->op == OP_FORMULA && ir_size(array) > LONGEST_IN_CELLS && !ir_is_view(array))
        return ir_rewrite(rewriter, ir_scalar_at(array, index));
    array = is_table ? ir_flat(array) : ir_flat(ir_spelt(array));
    index = ir_rewrite(rewriter, index);
    // Neighbouring particles read different entries, and constant memory would serve them one by one.
    int longest_inline = split->rounding == ROUNDING_FAST ? 3 : array->constant ? LONGEST_PICKED : LONGEST_SELECT_CHAIN;
    if (is_table && ir_size(array) > longest_inline)
        return look_up(table_of(split, array, -1, NULL), index);
    array = ir_rewrite(rewriter, array);
    if (array->count > (array->constant ? 4 : LONGEST_SELECT_CHAIN))
        return ir_intern((Expr){OP_PICK, array->type, 2, .args = (Expr *[]){array, index}});
    Expr *value = array->args[array->count - 1];
    for (int k = array->count - 2; k >= 0; k--)
        value = ir_select(ir_binary(OP_EQUAL, index, ir_i32(k)), array->args[k], value);
    return value;
}

static Expr *narrow_node(Rewriter *rewriter, const Expr *expr);

static bool has_reciprocal(const Split *split, const Expr *divisor) {
    if (divisor->op == OP_CONST)
        return fabs(divisor->real) > 1e-37 && fabs(divisor->real) < 1e37;
    return is_uniform(divisor) || lone_axis(split, divisor) >= 0;
}

// A rounded reciprocal could put a whole quotient just below its integer, so what floor or a comparison sees is
// divided.
bool is_truly_divided(const Expr *user, const Expr *operand) {
    return operand->op == OP_DIVIDE &&
           ((user->op >= OP_LESS && user->op <= OP_NOT_EQUAL) || is_function(user, rounding_functions));
}

// A particle's coordinates are as good as never whole multiples of anything.
static Expr *split_operand(Rewriter *rewriter, const Expr *user, Expr *operand) {
    const Split *split = rewriter->data;
    if (is_truly_divided(user, operand) && (operand->varies & VARIES_CELL) && lone_axis(split, operand) < 0 &&
        !(split->rounding == ROUNDING_FAST && operand->args[0]->op != OP_CAST &&
          has_reciprocal(split, operand->args[1])))
        return narrow_node(rewriter, operand);
    return ir_rewrite(rewriter, operand);
}

static Expr *narrow_node(Rewriter *rewriter, const Expr *expr) {
    Expr narrow = *expr;
    narrow.type = narrowed(rewriter->data, expr->type);
    narrow.args = arena_copy(expr->args, sizeof(Expr *) * expr->count);
    for (int k = 0; k < expr->count; k++)
        narrow.args[k] = split_operand(rewriter, expr, narrow.args[k]);
    return expr->op == OP_CAST && narrow.args[0]->type == narrow.type && type_is_int(narrow.type) ? narrow.args[0]
                                                                                                  : ir_intern(narrow);
}

static Expr *in_fast_maths(const Split *split, Expr *expr) {
    static const struct {
        const char *name;
        HelperId narrow, wide;
    } fast[] = {{"sqrt", HELPER_FAST_SQRT, HELPER_FAST_SQRT64}, {"hypot", HELPER_FAST_HYPOT, HELPER_FAST_HYPOT64},
                {"log", HELPER_FAST_LOG, HELPER_FAST_LOG64},    {"exp", HELPER_FAST_EXP, HELPER_FAST_EXP64},
                {"sin", HELPER_FAST_SIN, HELPER_FAST_SIN64},    {"cos", HELPER_FAST_COS, HELPER_FAST_COS64}};
    // An FPGA has blocks for the library's doubles, and no vectors to keep.
    bool wide = split->real == KOSHI_F64 && expr->type == KOSHI_F64 && split->program->target.kind != TARGET_FPGA;
    if (split->rounding != ROUNDING_FAST || (expr->type != KOSHI_F32 && !wide))
        return expr;
    if (expr->op == OP_DIVIDE && !wide)
        return ir_named(IR_CALL(HELPER_FAST_DIVIDE, expr->args[0], expr->args[1]), expr->name);
    for (size_t k = 0; k < G_N_ELEMENTS(fast); k++)
        if (CALLS(expr, fast[k].name))
            return ir_named(ir_call(expr->type, wide ? fast[k].wide : fast[k].narrow, expr->count, expr->args),
                            expr->name);
    return expr;
}

// A double whose last bits are all in use, such as 0.1, is itself the result of a rounding.
static bool is_held_exactly(const Expr *divisor, Type real) {
    enum { BITS_OF_AN_EXACT_DOUBLE = 40 };
    if (divisor->op == OP_CONST) {
        int exponent;
        double size = fabs(divisor->real), digits = ldexp(frexp(size, &exponent), BITS_OF_AN_EXACT_DOUBLE);
        return real == KOSHI_F32 ? size == (float)size || (size == floor(size) && size <= INT32_MAX)
                                 : digits == floor(digits) || size == floor(size);
    }
    if (divisor->op == OP_SYMBOL && symbol_of(divisor)->likely)
        return is_held_exactly(symbol_of(divisor)->likely, real);
    if (divisor->op == OP_PICK)
        return is_held_exactly(divisor->args[0], real);
    bool choice = divisor->op == OP_SELECT || ir_is_array(divisor);
    for (int k = divisor->op == OP_SELECT; choice && k < divisor->count; k++)
        choice = divisor->args[k]->op != OP_SELECT && is_held_exactly(divisor->args[k], real);
    return choice || divisor->op == OP_CAST;
}

// The error of a rounded reciprocal has one sign in every cell and step, so the totals of (a + b + c) / 3 would drift.
// An inexact divisor has such an error of its own, which a true quotient would not remove.
static Expr *by_reciprocal(Rewriter *rewriter, const Expr *quotient) {
    const Split *split = rewriter->data;
    Expr *a = quotient->args[0], *b = quotient->args[1], *reciprocal = ir_binary(OP_DIVIDE, ir_real(1), b);
    if (split->rounding == ROUNDING_FAST || is_power_of_two(b) || !is_held_exactly(b, split->real))
        return narrow_node(rewriter, &(Expr){OP_MULTIPLY, TYPE_REAL, 2, (Expr *[]){a, reciprocal},
                                             .name = quotient->name, .span = quotient->span});
    const Helper *helper = &helpers[split->real == KOSHI_F32 ? HELPER_DIVIDEF : HELPER_DIVIDE];
    return narrow_node(
        rewriter, &(Expr){OP_CALL, TYPE_REAL, 3, (Expr *[]){a, b, reciprocal}, .ref = helper, .name = quotient->name});
}

static Expr *split_node(Rewriter *rewriter, Expr *expr) {
    const Split *split = rewriter->data;
    if (expr->op == OP_CONST || expr->op == OP_SITE)
        return narrow_constant(split, expr);
    if (ir_is_array(expr) || expr->op == OP_LOOP)
        return narrow_node(rewriter, expr);
    if (expr->op == OP_SAMPLED)
        return in_snapshot(rewriter, expr);
    if (is_uniform(expr))
        return as_uniform(split, expr);
    int axis = lone_axis(split, expr);
    if (axis >= 0 && (expr->op == OP_INDEX ? split->program->building->over->periodic[axis] : !split->untabled))
        return as_axis_table(split, expr, axis);
    Expr *counter = expr->loops ? lone_counter(split, expr) : NULL;
    if (counter)
        return look_up(table_of(split, expr, -1, counter),
                       ir_plus(ir_rewrite(rewriter, counter), -counter->args[0]->integer));
    Expr *kept = split->digits ? keep_digits(split->digits, expr) : NULL;
    if (kept)
        return kept;
    if (expr->op == OP_PICK)
        return split_pick(rewriter, expr->args[0], expr->args[1]);
    if (expr->op == OP_ELEMENT)
        return split_pick(rewriter, ir_flat(ir_symbol(expr->ref)), expr->args[0]);
    if (expr->op != OP_DIVIDE || split->rounding == ROUNDING_AS_WRITTEN || !has_reciprocal(split, expr->args[1]))
        return in_fast_maths(split, narrow_node(rewriter, expr));
    return by_reciprocal(rewriter, expr);
}

Expr *split_values(Program *program, Uniforms *uniforms, Expr *values, Type real, Rounding rounding, Span span) {
    Split split = {program, uniforms, real, rounding, span, map_new(), NULL, false};
    split.untabled =
        rounding == ROUNDING_AS_WRITTEN && real == KOSHI_F64 && list_length(ir_leaves(values)) > MOST_TABLED_VALUES + 1;
    Rewriter rewriter = {.visit = split_node, .data = &split};
    if (real == KOSHI_F32 && (values->varies & VARIES_AXES || rounding != ROUNDING_FAST))
        split.digits = digits_new(program->building->over, host_test(program), &rewriter);
    values = ir_rewrite(&rewriter, values);
    return rounding == ROUNDING_AS_WRITTEN ? values : fuse_products(values);
}

CellCode split_cell(Program *program, Uniforms *uniforms, Expr *values, Type real, Rounding rounding, Span span) {
    Expr *fault = cell_fault(program, values, span);
    Expr *both = split_values(program, uniforms, IR_ARRAY(values, fault), real, rounding, span);
    return (CellCode){both->args[0], both->args[1]};
}
