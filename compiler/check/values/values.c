// Types and shapes: widening, spreading a scalar over an array, and saying what went wrong.
#include "check/values/data.h"
#include "ir/merge.h"

static const char *type_word(Type type) {
    if (type == KOSHI_MATERIAL)
        return "material";
    return type == KOSHI_BOOL ? "bool" : type == KOSHI_STRING ? "string" : type_is_int(type) ? "int" : "real";
}

static const char *describe_type(Type type, KoshiShape shape) {
    if (shape.rank == 0)
        return text_format("%s %s", type == TYPE_INT ? "an" : "a", type_word(type));
    GString *text = g_string_append(text_buffer(), "an array of ");
    for (int k = 0; k < shape.rank; k++)
        g_string_append_printf(text, "%s%" G_GINT64_FORMAT, k ? " x " : "", shape.length[k]);
    g_string_append_printf(text, " %s%s", type_word(type), koshi_shape_count(&shape) == 1 ? "" : "s");
    return text->str;
}

const char *describe(Expr *value) {
    return describe_type(value->type, ir_shape(value));
}

bool same_shape(KoshiShape a, KoshiShape b) {
    return a.rank == b.rank && memcmp(a.length, b.length, sizeof a.length[0] * a.rank) == 0;
}

bool is_number(const Expr *value) {
    return value->type == TYPE_INT || value->type == TYPE_REAL;
}

typedef struct {
    Elementwise *apply;
    const void *data;
} Application;

static Expr *apply_to_scalars(const void *application, Expr *const *scalars) {
    return ((const Application *)application)->apply(((const Application *)application)->data, scalars[0], scalars[1]);
}

// Constants that give no constant have a fault, which only their own elements can show.
static Expr *map_pairs(Elementwise *apply, const void *data, Expr *a, Expr *b) {
    Expr *result = ir_map(apply_to_scalars, &(Application){apply, data}, b ? 2 : 1, (Expr *[]){a, b});
    bool has_fault = result->is_long && !result->constant && a->constant && (!b || b->constant);
    return has_fault && ir_size(result) <= LONGEST_FOLDED ? map_pairs(apply, data, ir_spelt(a), b ? ir_spelt(b) : NULL)
                                                          : result;
}

Expr *map_one(Elementwise *apply, const void *data, Expr *a) {
    return map_pairs(apply, data, a, NULL);
}

// Shapes are matched from the first index: each scalar of the shallower array spreads over the other's element.
static bool spreads_over(KoshiShape small, KoshiShape large) {
    large.rank = MIN(large.rank, small.rank);
    return same_shape(small, large);
}

bool shapes_match(const Expr *a, const Expr *b) {
    return !ir_is_array(a) || !ir_is_array(b) || spreads_over(ir_shape(a), ir_shape(b)) ||
           spreads_over(ir_shape(b), ir_shape(a));
}

Expr *map_two(Checker *checker, Span span, Elementwise *apply, const void *data, Expr *a, Expr *b) {
    if (!shapes_match(a, b))
        return fail(checker, span, "the shapes don't match: %s and %s", describe(a), describe(b));
    return map_pairs(apply, data, a, b);
}

static Expr *cast_element(const void *type, Expr *a, Expr *unused) {
    (void)unused;
    if (a->type == KOSHI_BOOL)
        return ir_select(a, ir_constant(*(const Type *)type, 1), ir_constant(*(const Type *)type, 0));
    return ir_cast(*(const Type *)type, a);
}

Expr *widen(Expr *value, Type type) {
    return value->type == type ? value : map_one(cast_element, &type, value);
}

bool fits_in_array(Checker *checker, Span span, Expr *element, int count) {
    KoshiShape shape = ir_shape(element);
    return (shape.rank < KOSHI_MAX_RANK && koshi_shape_count(&shape) * count <= LONGEST_ARRAY) ||
           fail(checker, users_span(checker, span), "an array has at most %d indices and %d elements", KOSHI_MAX_RANK,
                LONGEST_ARRAY);
}

Expr *make_array(Checker *checker, Span span, const List *elements) {
    if (!list_length(elements))
        return fail(checker, span, "an array can't be empty");
    Expr *first = list_at(elements, 0);
    KoshiShape shape = ir_shape(first);
    Type type = first->type;
    EACH (Expr, element, elements) {
        if (!same_shape(shape, ir_shape(element)) ||
            (element->type != type && !(is_number(element) && is_number(first))))
            return fail(checker, span, "the elements of an array must be alike, but here are %s and %s",
                        describe(first), describe(element));
        type = element->type == TYPE_REAL ? TYPE_REAL : type;
    }
    if (!fits_in_array(checker, span, first, list_length(elements)))
        return NULL;
    List *widened = list_new();
    EACH (Expr, element, elements)
        list_add(widened, widen(element, type));
    Expr *array = ir_array_of(widened);
    return array->constant || array->varies ? packed(array) : array;
}

Expr *packed(Expr *value) {
    int64_t size = ir_size(value);
    if (!is_uniform(value) || (!value->is_long && size <= LONGEST_PICKED) || as_written(value)->type == KOSHI_STRING)
        return value;
    bool may_merge = value->op == OP_ARRAY && value->count > SHORT_ARRAY && size <= LONGEST_SPELT;
    Expr *whole = !value->varies ? ir_evaluate(value) : may_merge ? ir_as_formula(value) : NULL;
    return whole ? whole : value;
}

// Does it depend on no real of the particle? Then the host can hold it in a table.
bool can_be_tabulated(Expr *value) {
    EACH (Expr, node, ir_nodes(value))
        if (node->op == OP_LOAD || (node->op == OP_SYMBOL && (node->varies & VARIES_CELL) && node->type == TYPE_REAL))
            return false;
    return true;
}

// A kernel keeps its own arrays in registers, and drops the terms whose weights are 0.
bool must_be_spelt(const Checker *checker, Expr *value) {
    bool is_of_kernel = (value->varies & (VARIES_CELL | VARIES_STATE)) && ir_size(value) <= LONGEST_IN_CELLS;
    return ir_size(value) <= SHORT_ARRAY || value->type == KOSHI_STRING ||
           (is_of_kernel && !(for_particles(checker) && can_be_tabulated(value)));
}

Expr *spelt(Checker *checker, Span span, Expr *value) {
    if (!value || !value->is_long || ir_size(value) <= LONGEST_SPELT)
        return value ? ir_spelt(value) : NULL;
    return fail(checker, users_span(checker, span),
                "an array that is used here has at most %d elements, but this is %s", LONGEST_SPELT, describe(value));
}

static Expr *spread(Expr *value, KoshiShape shape, int index) {
    if (index == shape.rank)
        return value;
    Expr **elements = NEW_ARRAY(Expr *, shape.length[index]);
    for (int k = 0; k < shape.length[index]; k++)
        elements[k] = spread(ir_is_array(value) ? ir_item(value, ir_int(k)) : value, shape, index + 1);
    return ir_array((int)shape.length[index], elements);
}

// The value in that type, if it can spread over the shape.
static Expr *suited(Checker *checker, Span span, Expr *value, Type type, KoshiShape shape, const char *what) {
    if (!value)
        return NULL;
    value = type == KOSHI_STRING ? as_written(value) : value;
    bool fits = value->type == type || (value->type == TYPE_INT && type == TYPE_REAL);
    if (fits && spreads_over(ir_shape(value), shape))
        return widen(value, type);
    bool narrows = value->type == TYPE_REAL && type == TYPE_INT;
    return fail(checker, span, "%s must be %s, but this is %s%s", what, describe_type(type, shape), describe(value),
                narrows ? "; floor() makes an int of a real, and a first value such as 0.0 declares a real" : "");
}

Expr *conform(Checker *checker, Span span, Expr *value, Type type, KoshiShape shape, const char *what) {
    value = suited(checker, span, value, type, shape, what);
    return value ? spread(value, shape, 0) : NULL;
}

static Expr *first_of_two(const void *unused, Expr *a, Expr *b) {
    (void)unused, (void)b;
    return a;
}

Expr *conform_like(Checker *checker, Span span, Expr *value, Expr *like, const char *what) {
    value = suited(checker, span, value, like->type, ir_shape(like), what);
    return !value || same_shape(ir_shape(value), ir_shape(like)) ? value : map_pairs(first_of_two, NULL, value, like);
}

Expr *expect(Checker *checker, const Node *node, Type type, const char *what) {
    return conform(checker, node->span, check_value(checker, node), type, (KoshiShape){0}, what);
}

Expr *on_host(Checker *checker, Span span, Expr *value, const char *what) {
    if (value && (value->varies & VARIES_CELL))
        return fail(checker, span, "%s can't differ from cell to cell; reduce it with grid.sum, grid.max or grid.at",
                    what);
    return on_base_grid(checker->model, value);
}

Expr *constant(Checker *checker, Span span, Expr *value, const char *what) {
    value = on_base_grid(checker->model, value);
    value = value && !value->constant && !value->varies ? packed(value) : value;
    if (!value || ir_is_constant(value))
        return value;
    if (!value->varies && !value->loops) {
        EACH (Expr, site, ir_find(ir_fault(value), OP_SITE))
            return fail(checker, site->span.source ? site->span : span, "%s", site->text);
        if (list_length(ir_find(value, OP_LOOP)) || value->is_long)
            return fail(checker, span, "this is too large for an int; write one operand as a real");
    }
    const Refinement *refinement = checker->model->refinement;
    bool of_level = refinement && ir_reads(value, ir_symbol(refinement->level));
    const char *reason = value->varies & VARIES_CELL || of_level ? "the cell"
                         : value->varies == VARIES_PARAM         ? "a param; make that a const"
                                                                 : "values of the run";
    return fail(checker, span, "%s must be known when compiling, but this depends on %s", what, reason);
}

Expr *flatten(Expr *value) {
    return ir_array_of(ir_leaves(value));
}

bool lost_its_cells(const Checker *checker, int cell_values_before, const Expr *value) {
    return value && checker->cell_values != cell_values_before && !(value->varies & (VARIES_CELL | VARIES_QUERY));
}

Expr *as_number(Expr *value) {
    return value && value->type == KOSHI_MATERIAL ? widen(value, TYPE_INT) : value;
}
