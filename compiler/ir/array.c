// Makes, measures and indexes arrays of any length.
#include "ir/array.h"

#include <math.h>

int ir_length(const Expr *array) {
    return array->op == OP_ARRAY ? array->count : array->offset[0];
}

int64_t ir_size(const Expr *value) {
    KoshiShape shape = ir_shape(value);
    return koshi_shape_count(&shape);
}

static KoshiShape item_shape(KoshiShape shape) {
    KoshiShape inner = {.rank = shape.rank - 1};
    memcpy(inner.length, shape.length + 1, sizeof inner.length[0] * inner.rank);
    return inner;
}

// ---- Data

static Expr *datum_node(Type type, Datum datum) {
    return type == TYPE_REAL ? ir_real(datum.real) : ir_constant(type, datum.integer);
}

static Expr *spelt_data(Type type, KoshiShape shape, const Datum *values) {
    List *leaves = list_new();
    for (int64_t k = 0; k < koshi_shape_count(&shape); k++)
        list_add(leaves, datum_node(type, values[k]));
    return ir_reshape(leaves, 0, shape);
}

// A mask of the zeros at the end of its bits, so a smaller mask means more digits.
static uint64_t bits_below_lowest(Datum value) {
    uint64_t bits = (uint64_t)value.integer;
    return (bits & -bits) - 1;
}

Expr *ir_data(Type type, KoshiShape shape, const Datum *values) {
    enum { FIRST, LEAST, GREATEST, MOST_DIGITS, NOT_A_NUMBER, LAST, WITNESSES };
    int64_t count = koshi_shape_count(&shape);
    if (count <= SHORT_ARRAY)
        return spelt_data(type, shape, values);
    Datum found[] = {values[0], values[0], values[0], values[0], values[0], values[count - 1]};
    for (const Datum *at = values; at < values + count; at++) {
        bool real = type == TYPE_REAL;
        if (real ? at->real < found[LEAST].real || isnan(found[LEAST].real) : at->integer < found[LEAST].integer)
            found[LEAST] = *at;
        if (real ? at->real > found[GREATEST].real || isnan(found[GREATEST].real)
                 : at->integer > found[GREATEST].integer)
            found[GREATEST] = *at;
        if (bits_below_lowest(*at) < bits_below_lowest(found[MOST_DIGITS]))
            found[MOST_DIGITS] = *at;
        if (real && isnan(at->real))
            found[NOT_A_NUMBER] = *at;
    }
    return ir_intern((Expr){OP_DATA, type, WITNESSES, spelt_data(type, (KoshiShape){1, {WITNESSES}}, found)->args,
                            .ref = NEW(Data, shape, values, NULL), .offset = {(int)shape.length[0]}});
}

static Expr *data_item(const Expr *array, int64_t index) {
    Data *data = (Data *)array->ref;
    KoshiShape shape = item_shape(data->shape);
    const Datum *values = data->values + index * koshi_shape_count(&shape);
    if (shape.rank == 0)
        return datum_node(array->type, *values);
    data->rows = data->rows ? data->rows : map_new();
    if (!map_get(data->rows, values))
        map_put(data->rows, values, ir_data(array->type, shape, values));
    return map_get(data->rows, values);
}

// ---- Formulas

// A loop or a formula has a higher level than every counter that it reads from outside.
static int level_within(uint32_t loops) {
    return loops ? (int)g_bit_storage(loops) : 0;
}

static int checked_level(int64_t level) {
    meter_spend(level < 32 ? 0 : meter.limit);
    return (int)MIN(level, 31);
}

Expr *ir_counter(uint32_t loops, int length, const char *name) {
    int level = checked_level(level_within(loops));
    return ir_intern((Expr){OP_COUNTER, TYPE_INT, 2, (Expr *[]){ir_int(0), ir_int(length)}, .integer = level,
                            .ref = g_intern_string(name ? name : (char[]){(char)('i' + level % 3), '\0'})});
}

static Expr formula_of(const Expr *counter, Expr **element) {
    return (Expr){OP_FORMULA, (*element)->type, 1,
                  element,    counter->integer, .offset = {(int)counter->args[1]->integer}};
}

Expr *ir_formula(const Expr *counter, Expr *element) {
    return ir_simplify(formula_of(counter, &element));
}

// Gives the counter of one level a value, if there is one, and moves the deeper levels so that none captures another.
typedef struct {
    int level, shift;
    Expr *index;
    unsigned varies; // closed loops that vary so are moved as well
} Rebinding;

static Expr *rebind(Rewriter *rewriter, Expr *expr) {
    const Rebinding *rebinding = rewriter->data;
    if (!(expr->loops >> rebinding->level) && !(expr->varies & rebinding->varies))
        return expr;
    if (expr->op == OP_COUNTER && expr->integer == rebinding->level && rebinding->index)
        return rebinding->index;
    if (expr->op != OP_COUNTER && expr->op != OP_STATE && expr->op != OP_LOOP && expr->op != OP_FORMULA)
        return NULL;
    Expr moved = *expr, *args[4];
    for (int k = 0; k < expr->count; k++)
        args[k] = ir_rewrite(rewriter, expr->args[k]);
    moved.args = args;
    moved.integer = checked_level(expr->integer + rebinding->shift);
    return ir_simplify(moved);
}

static Expr *instantiate(Expr *formula, Expr *index) {
    int level = (int)formula->integer;
    Rebinding rebinding = {level, level_within(formula->loops | index->loops) - level - 1, index, 0};
    return ir_rewrite(&(Rewriter){.visit = rebind, .data = &rebinding}, formula->args[0]);
}

static Expr *view_within(uint32_t loops, const Symbol *symbol, Expr *array, Expr *first, KoshiShape shape) {
    int64_t count = koshi_shape_count(&shape);
    if (count > SHORT_ARRAY) {
        Expr *counter = ir_counter(loops, (int)shape.length[0], NULL);
        Expr *item =
            view_within(loops | counter->loops, symbol, array,
                        ir_binary(OP_ADD, first, ir_times(counter, count / shape.length[0])), item_shape(shape));
        Expr view = formula_of(counter, &item);
        view.offset[1] = true;
        return ir_intern(view);
    }
    List *leaves = list_new();
    for (int64_t k = 0; k < count; k++)
        list_add(leaves, symbol ? ir_element(symbol, ir_plus(first, k)) : ir_pick(array, ir_plus(first, k)));
    return ir_reshape(leaves, 0, shape);
}

Expr *ir_view(Expr *array, Expr *first, KoshiShape shape) {
    return view_within(array->loops | first->loops, NULL, array, first, shape);
}

Expr *ir_view_of_symbol(const Symbol *symbol) {
    return view_within(0, symbol, NULL, ir_int(0), symbol->shape);
}

static Expr *inline_item(Expr *array, Expr *index) {
    return array->op == OP_FORMULA ? instantiate(array, index) : ir_item(array, index);
}

// A formula of the host is stored before a loop or a cell indexes it, so that each element is computed once, in double.
Expr *ir_item(Expr *array, Expr *index) {
    if (index->op == OP_CONST && array->op != OP_FORMULA) {
        int64_t at = CLAMP(index->integer, 0, ir_length(array) - 1);
        return array->op == OP_DATA ? data_item(array, at) : array->args[at];
    }
    if (array->op == OP_FORMULA && (is_uniform(index) || ir_is_view(array) || (array->varies & VARIES_CELL)))
        return instantiate(array, index);
    KoshiShape shape = item_shape(ir_shape(array));
    return ir_view(ir_flat(array), ir_times(index, koshi_shape_count(&shape)), shape);
}

Expr *ir_scalar_at(Expr *array, Expr *index) {
    if (!ir_is_array(array))
        return array;
    if (array->op == OP_DATA && index->op == OP_CONST)
        return datum_node(array->type,
                          ((const Data *)array->ref)->values[CLAMP(index->integer, 0, ir_size(array) - 1)]);
    if (array->op != OP_FORMULA && index->op != OP_CONST)
        return ir_pick(array->op == OP_DATA ? array : ir_array_of(ir_leaves(array)), index);
    Expr *stride = ir_int(ir_size(array->args[0]));
    return ir_scalar_at(inline_item(array, ir_is(stride, 1) ? index : ir_binary(OP_QUOTIENT, index, stride)),
                        ir_is(stride, 1) ? ir_int(0) : ir_binary(OP_MODULO, index, stride));
}

Expr *ir_first(Expr *value) {
    return ir_scalar_at(value, ir_int(0));
}

Expr *ir_spelt(Expr *value) {
    if (!value->is_long)
        return value;
    Expr **items = NEW_ARRAY(Expr *, ir_length(value));
    for (int k = 0; k < ir_length(value); k++)
        items[k] = ir_spelt(ir_item(value, ir_int(k)));
    return ir_named(ir_array(ir_length(value), items), value->name);
}

Expr *ir_flat(Expr *array) {
    if (array->is_long && ir_size(array) > LONGEST_PICKED && !(array->varies & VARIES_CELL))
        return array->constant ? ir_evaluate(array) : array;
    bool is_flat = array->op == OP_ARRAY && !ir_is_array(array->args[0]);
    return is_flat ? array : ir_named(ir_array_of(ir_leaves(array)), array->name);
}

// ---- Operations

// The items of a very short array, or of a cell's, each get a formula of their own.
static bool stays_spelt(const Expr *array) {
    return array->op == OP_ARRAY && (array->count <= 4 || (array->varies & VARIES_CELL));
}

static Expr *map_within(uint32_t loops, Mapping *apply, const void *data, int count, Expr *const *operands) {
    int length = -1;
    bool is_long = false, is_spelt = false;
    for (int k = 0; k < count; k++) {
        length = ir_is_array(operands[k]) ? ir_length(operands[k]) : length;
        is_long |= operands[k]->op == OP_FORMULA || operands[k]->op == OP_DATA;
        is_spelt |= stays_spelt(operands[k]);
    }
    if (length < 0)
        return apply(data, operands);
    Expr *counter = is_long && !is_spelt ? ir_counter(loops, length, NULL) : NULL;
    Expr **results = NEW_ARRAY(Expr *, counter ? 1 : length), *items[MOST_MAPPED] = {0};
    for (int at = 0; at < (counter ? 1 : length); at++) {
        for (int k = 0; k < count; k++)
            items[k] =
                ir_is_array(operands[k]) ? inline_item(operands[k], counter ? counter : ir_int(at)) : operands[k];
        results[at] = map_within(counter ? loops | counter->loops : loops, apply, data, count, items);
    }
    return counter ? ir_formula(counter, results[0]) : ir_array(length, results);
}

Expr *ir_map(Mapping *apply, const void *data, int count, Expr *const *operands) {
    uint32_t loops = 0;
    for (int k = 0; k < count; k++)
        loops |= operands[k]->loops;
    return map_within(loops, apply, data, count, operands);
}

Expr *ir_identity(Op op, const Expr *like) {
    bool lowest = op == OP_MAX;
    if (!lowest && op != OP_MIN)
        return ir_constant(like->type, op == OP_AND);
    if (like->type == TYPE_REAL)
        return ir_real(lowest ? -INFINITY : INFINITY);
    return ir_int(like->varies & VARIES_CELL ? (lowest ? INT32_MIN : INT32_MAX) : lowest ? -INT64_MAX : INT64_MAX);
}

typedef struct {
    Op op;
    const Expr *counter;
    const char *name;
} Folding;

// A sum starts from -0, which leaves even the sign of a zero as the first term has it.
static Expr *fold_scalar(const void *data, Expr *const *term) {
    const Folding *folding = data;
    Type type = term[0]->type;
    int64_t level = folding->counter->integer;
    Expr *first = folding->op == OP_ADD && type == TYPE_REAL ? ir_real(-0.0) : ir_identity(folding->op, *term);
    Expr *state = ir_intern((Expr){OP_STATE, type, .integer = level, .ref = g_intern_string(folding->name)});
    Expr *next = ir_binary(folding->op, state, *term), **range = folding->counter->args;
    Expr *loop = ir_intern((Expr){OP_LOOP, KOSHI_BOOL, 4,
                                  (Expr *[]){range[0], range[1], ir_array(1, &first), ir_array(1, &next)}, level,
                                  .offset = {0, true}});
    return ir_simplify((Expr){OP_RESULT, type, 1, .args = &loop});
}

// The loop lies within the formula of the result, so it leaves a level free for each index of that.
Expr *ir_fold_array(Op op, Expr *array, const char *name) {
    int level = checked_level(level_within(array->loops) + ir_shape(array).rank - 1);
    Expr *counter = ir_counter((1U << level) - 1, ir_length(array), NULL), *item = inline_item(array, counter);
    return map_within(array->loops, fold_scalar, &(Folding){op, counter, name}, 1, &item);
}

Expr *ir_over(Expr *value, const List *keys) {
    int count = list_length(keys);
    Expr **counters = NEW_ARRAY(Expr *, count), **known = NEW_ARRAY(Expr *, count);
    for (int k = 0; k < count; k++) {
        const Expr *key = list_at(keys, k);
        counters[k] = ir_counter((1U << k) - 1, (int)(key->high - key->low + 1), NULL);
        known[k] = ir_cast(key->type, ir_plus(counters[k], (int64_t)key->low));
    }
    Rewriter deepen = {.visit = rebind, .data = &(Rebinding){0, count, NULL, VARIES_CELL}};
    value = ir_rewrite(&deepen, value);
    value = ir_substitute(value, ir_rewrite(&deepen, ir_array_of(keys)), ir_array(count, known));
    for (int k = count - 1; k >= 0; k--)
        value = ir_formula(counters[k], value);
    return value;
}
