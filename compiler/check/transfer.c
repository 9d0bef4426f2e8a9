// Transfer blocks: how a field's values go to a finer level and to a coarser one.
#include "check/checker.h"

enum { FINER, COARSER, INTERPOLATION, KEYS };
static const char *const keys[] = {"finer", "coarser", "interpolation", NULL};

enum { CONSTANT, LINEAR, LIMITED };
static const char *const interpolations[] = {"constant", "linear", "limited", NULL};

static Expr *minus(Expr *a, Expr *b) {
    return ir_binary(OP_SUBTRACT, a, b);
}

static Expr *times(double factor, Expr *value) {
    return ir_binary(OP_MULTIPLY, ir_real(factor), value);
}

static Expr *along(Expr *value, int axis, int distance) {
    int offset[3] = {0};
    offset[axis] = distance;
    return ir_shift(value, offset);
}

// No boundary rule is needed: at a wall a linear slope is one-sided, and a limited one is flat. Of the usual limiters,
// only minmod keeps a child within its parent's neighbours in three dimensions.
static Expr *slope_of(const Grid *grid, Expr *value, int axis, int interpolation) {
    Expr *below = minus(value, along(value, axis, -1)), *above = minus(along(value, axis, 1), value);
    Expr *slope = interpolation == LINEAR ? times(0.5, ir_binary(OP_ADD, below, above))
                                          : ir_binary(OP_MAX, ir_binary(OP_MIN, below, above),
                                                      ir_binary(OP_MIN, ir_binary(OP_MAX, below, above), ir_real(0)));
    for (int high = 0; high < 2 && !grid->periodic[axis]; high++)
        slope = ir_select(ir_near(2 * axis + high, 1),
                          interpolation == LIMITED ? ir_real(0)
                          : high                   ? below
                                                   : above,
                          slope);
    return ir_named(slope, text_format("slope_%s", axis_names[axis]));
}

static double child_offset(int child, int axis) {
    return child >> axis & 1 ? 0.25 : -0.25;
}

static Expr *interpolated(const Grid *grid, Expr *values, int child, int interpolation) {
    List *elements = ir_leaves(values);
    for (int k = 0; interpolation != CONSTANT && k < values->count; k++) {
        Expr *change = ir_real(0);
        for (int axis = 0; axis < grid->dims; axis++)
            change = ir_binary(child_offset(child, axis) > 0 ? OP_ADD : OP_SUBTRACT, change,
                               slope_of(grid, values->args[k], axis, interpolation));
        elements->pdata[k] = ir_binary(OP_ADD, values->args[k], times(0.25, change));
    }
    return ir_array_of(elements);
}

static Expr *by_function(Checker *checker, const Field *field, const Node *name, Expr *value, int child) {
    Global *function = find_global(checker, name->text, name->span);
    int dims = checker->model->grid.dims;
    if (node_count(node_child(function->node, 0)) != 2)
        return fail(checker, name->span, "an interpolation takes a value and a child's offset, as in fn %s(v, offset)",
                    name->text);
    Expr *offset[3];
    for (int axis = 0; axis < dims; axis++)
        offset[axis] = ir_real(child_offset(child, axis));
    Expr *result = apply_function(checker, function, name->span,
                                  IR_CALL(KOSHI_BOOL, function->node->text, value, ir_array(dims, offset)));
    result =
        conform(checker, name->span, result, field->type, field->shape, text_format("a child's '%s'", field->name));
    return close_boundaries(checker, name->span, result, NULL);
}

// -1 after an error.
static int check_interpolation(Checker *checker, const Field *field, const Node *node) {
    if (!node)
        return field->type == TYPE_REAL ? LIMITED : CONSTANT;
    const char *word = check_word(checker, node, interpolations);
    int interpolation = CONSTANT;
    while (word && !text_equal(word, interpolations[interpolation]))
        interpolation++;
    if (interpolation != CONSTANT && field->type != TYPE_REAL)
        word = fail(checker, node->span, "'%s' holds no reals, so it can't be given slopes", field->name);
    return word ? interpolation : -1;
}

static bool names_function(Checker *checker, const Node *node) {
    if (!node || node->kind != NODE_NAME || g_strv_contains(interpolations, node->text))
        return false;
    const Global *global = find_global(checker, node->text, node->span);
    return global && global->node->kind == NODE_FUNCTION;
}

static Expr *check_value(Checker *checker, const Field *field, const Node *const values[KEYS], int key) {
    if (!values[key])
        return field_value(field, false);
    return conform(checker, values[key]->span, check_expression(checker, values[key]), field->type, field->shape,
                   text_format("'%s'", keys[key]));
}

static Expr *check_children(Checker *checker, const Transfer *transfer, const Node *const values[KEYS]) {
    const Grid *grid = &checker->model->grid;
    bool own = names_function(checker, values[INTERPOLATION]);
    int interpolation = own ? CONSTANT : check_interpolation(checker, transfer->field, values[INTERPOLATION]);
    Expr *value = check_value(checker, transfer->field, values, FINER), *children[8];
    Expr *closed = close_boundaries(checker, values[FINER] ? values[FINER]->span : transfer->span, value, NULL);
    for (int child = 0; child < 1 << grid->dims; child++) {
        if (!closed || interpolation < 0)
            return NULL;
        children[child] = own ? by_function(checker, transfer->field, values[INTERPOLATION], value, child)
                              : interpolated(grid, closed, child, interpolation);
        if (!children[child])
            return NULL;
    }
    return ir_array(1 << grid->dims, children);
}

// Reals are summed in pairs, so that equal children give exactly their value. Anything else takes the highest.
static Expr *gathered(Expr *value, int dims) {
    Op op = value->type == TYPE_REAL ? OP_ADD : value->type == KOSHI_BOOL ? OP_OR : OP_MAX;
    for (int axis = 0; axis < dims; axis++)
        value = ir_binary(op, value, along(value, axis, 1));
    return op == OP_ADD ? times(1.0 / (1 << dims), value) : value;
}

static Expr *check_parent(Checker *checker, const Field *field, const Node *const values[KEYS]) {
    Expr *value = check_value(checker, field, values, COARSER);
    if (!value)
        return NULL;
    List *loads = ir_find(value, OP_LOAD), *elements = ir_leaves(value);
    EACH (Expr, load, loads)
        if (values[COARSER] && (load->offset[0] || load->offset[1] || load->offset[2]))
            return fail(checker, values[COARSER]->span,
                        "'coarser' can't shift a field: a fine level's halo is filled from what it gives");
    for (int k = 0; k < list_length(elements); k++)
        elements->pdata[k] = gathered(list_at(elements, k), checker->model->grid.dims);
    return ir_array_of(elements);
}

static Transfer *transfer_new(Checker *checker, const Field *field, Span span, const Node *const values[KEYS]) {
    Transfer transfer = {.field = field, .span = span};
    transfer.children = check_children(checker, &transfer, values);
    transfer.parent = check_parent(checker, field, values);
    return transfer.children && transfer.parent ? arena_copy(&transfer, sizeof transfer) : NULL;
}

bool check_transfer(Checker *checker, Global *global) {
    Global *owner = find_global(checker, global->node->text, (Span){0});
    const Node *values[KEYS] = {0};
    if (!check_global(checker, owner) || !collect_keys(checker, global->node, keys, values, NULL))
        return false;
    owner->transfer = transfer_new(checker, owner->field, global->node->text_span, values);
    return owner->transfer;
}

void collect_transfers(Checker *checker) {
    Refinement *refinement = checker->model->refinement;
    EACH (Field, field, refinement ? checker->model->fields : NULL) {
        if (!field->assigned)
            continue;
        const Global *owner = map_get(checker->fields, field);
        list_add(refinement->transfers, owner->transfer
                                            ? owner->transfer
                                            : transfer_new(checker, field, field->span, (const Node *[KEYS]){0}));
    }
}
