// Transfer blocks: how a field's values go to a finer level and to a coarser one.
#include "check/levels/levels.h"
#include "check/solve/solving.h"
#include "ir/algebra.h"

enum { FINER, COARSER, INTERPOLATION, KEYS };
static const char *const keys[] = {"finer", "coarser", "interpolation", NULL};

enum { CONSTANT, LINEAR, LIMITED };
static const char *const interpolations[] = {"constant", "linear", "limited", NULL};

static Expr *along(Expr *value, int axis, int distance) {
    int offset[3] = {0};
    offset[axis] = distance;
    return ir_shift(value, offset);
}

// No boundary rule is needed: at a wall a linear slope is one-sided, and a limited one is flat. Of the usual limiters,
// only minmod keeps a child within its parent's neighbours in three dimensions.
static Expr *slope_of(const Domain *grid, Expr *value, int axis, int interpolation) {
    Expr *below = minus(value, along(value, axis, -1)), *above = minus(along(value, axis, 1), value);
    Expr *slope = interpolation == LINEAR ? times(ir_real(0.5), plus(below, above))
                                          : greater(lesser(below, above), lesser(greater(below, above), ir_real(0)));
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

static Expr *interpolated(const Domain *grid, Expr *values, int child, const int *interpolations_of) {
    List *elements = ir_leaves(values);
    for (int k = 0; k < values->count; k++) {
        int interpolation = interpolations_of[k];
        if (interpolation == CONSTANT)
            continue;
        Expr *change = ir_real(0);
        for (int axis = 0; axis < grid->dims; axis++)
            change = ir_binary(child_offset(child, axis) > 0 ? OP_ADD : OP_SUBTRACT, change,
                               slope_of(grid, values->args[k], axis, interpolation));
        elements->pdata[k] = plus(values->args[k], times(ir_real(0.25), change));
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
    Expr *result =
        apply_function(checker, function, name->span, IR_TUPLE(function->node->text, value, ir_array(dims, offset)));
    result =
        conform(checker, name->span, result, field->type, field->shape, text_format("a child's '%s'", field->name));
    return close_boundaries(checker, name->span, result, NULL);
}

// -1 after an error.
static int check_interpolation(Checker *checker, const Field *field, const Node *node) {
    if (!node) // A limiter would make every equation nonlinear.
        return field->type != TYPE_REAL ? CONSTANT : field->is_solved_for ? LINEAR : LIMITED;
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
    return is_declared_function(global);
}

// A copy of the step before lags by its own level's dt, which subcycling halves.
static Expr *default_value(const Model *model, const Field *field, int key) {
    List *elements = ir_leaves(field_value(field, false));
    const Expr *scaled = with_scaled_lag(model, field, ir_real(key == FINER ? 0.5 : 2));
    for (int k = 0; field->lags && k < scaled->count; k++)
        elements->pdata[k] = ir_select(steps_by_level(model->refinement), scaled->args[k], list_at(elements, k));
    return ir_reshape(elements, 0, field->shape);
}

static Expr *check_rule_value(Checker *checker, const Field *field, const Node *const values[KEYS], int key) {
    if (!values[key])
        return default_value(checker->model, field, key);
    return conform(checker, values[key]->span, check_expression(checker, values[key]), field->type, field->shape,
                   text_format("'%s'", keys[key]));
}

// A running extreme gets no slopes unless it asks, as each change of level would push it further.
static Expr *check_children(Checker *checker, const Transfer *transfer, const Node *const values[KEYS]) {
    const Domain *grid = &checker->model->grid;
    const Field *field = transfer->field;
    bool own = names_function(checker, values[INTERPOLATION]);
    int interpolation = own ? CONSTANT : check_interpolation(checker, field, values[INTERPOLATION]);
    int *of_element = NEW_ARRAY(int, field_elements(field));
    for (int k = 0; k < field_elements(field); k++)
        of_element[k] =
            values[INTERPOLATION] || running_extreme(checker->model, field, k) == OP_ADD ? interpolation : CONSTANT;
    Expr *value = check_rule_value(checker, field, values, FINER), *children[8];
    Expr *closed = close_boundaries(checker, values[FINER] ? values[FINER]->span : transfer->span, value, NULL);
    for (int child = 0; child < 1 << grid->dims; child++) {
        if (!closed || interpolation < 0)
            return NULL;
        children[child] = own ? by_function(checker, field, values[INTERPOLATION], value, child)
                              : interpolated(grid, closed, child, of_element);
        if (!children[child])
            return NULL;
    }
    return ir_array(1 << grid->dims, children);
}

// Reals are summed in pairs, so that equal children give exactly their value. Anything else takes the highest.
static Expr *gathered(Expr *value, int dims, Op op) {
    op = op == OP_ADD && value->type != TYPE_REAL ? OP_MAX : op;
    op = value->type != KOSHI_BOOL ? op : op == OP_MAX ? OP_OR : OP_AND;
    for (int axis = 0; axis < dims; axis++) {
        Expr *next = along(value, axis, 1);
        value = op == OP_ABS ? ir_select(is_above(ir_unary(op, next), ir_unary(op, value)), next, value)
                             : ir_binary(op, value, next);
    }
    return op == OP_ADD ? times(ir_real(1.0 / (1 << dims)), value) : value;
}

static Expr *check_parent(Checker *checker, const Field *field, const Node *const values[KEYS]) {
    Expr *value = check_rule_value(checker, field, values, COARSER);
    if (!value)
        return NULL;
    List *elements = ir_leaves(value);
    EACH (Expr, load, ir_find(value, OP_LOAD))
        if (values[COARSER] && is_shifted(load))
            return fail(checker, values[COARSER]->span,
                        "'coarser' can't shift a field: a fine level's halo is filled from what it gives");
    for (int k = 0; k < list_length(elements); k++)
        elements->pdata[k] =
            gathered(list_at(elements, k), checker->model->grid.dims, running_extreme(checker->model, field, k));
    return ir_array_of(elements);
}

// `block` is NULL for a field without one.
static Transfer *transfer_new(Checker *checker, const Field *field, const Global *block) {
    const Node *values[KEYS] = {0};
    if (block && !collect_keys(checker, block->node, keys, values, NULL))
        return NULL;
    Transfer transfer = {.field = field, .span = block ? block->node->text_span : field->span};
    transfer.children = check_children(checker, &transfer, values);
    transfer.parent = check_parent(checker, field, values);
    return transfer.children && transfer.parent ? arena_copy(&transfer, sizeof transfer) : NULL;
}

bool has_own_transfer(Checker *checker, const Field *field) {
    const Global *block = ((const Global *)map_get(checker->fields, field))->transfer_block;
    const Node *values[KEYS] = {0};
    return block && collect_keys(checker, block->node, keys, values, NULL) && (values[FINER] || values[COARSER]);
}

// This only finds the block's errors, as its defaults depend on stencils that may not be checked yet.
bool check_transfer(Checker *checker, Global *global) {
    Global *owner = find_global(checker, global->node->text, (Span){0});
    return check_global(checker, owner) && transfer_new(checker, owner->field, global);
}

// A change in the unknown goes between levels by the derivative of the unknown's own transfer.
void add_transfer_like(Checker *checker, const Field *change, const Field *unknown) {
    List *transfers = checker->model->refinement->transfers;
    if (field_elements(change) != field_elements(unknown)) { // It holds coefficients.
        list_add(transfers, transfer_new(checker, change, NULL));
        return;
    }
    EACH (Transfer, own, transfers)
        if (own->field == unknown)
            list_add(transfers, NEW(Transfer, change, own->span,
                                    linearised(own->children, unknown, field_value(change, false), -1),
                                    linearised(own->parent, unknown, field_value(change, false), -1)));
}

void collect_transfers(Checker *checker) {
    EACH (Field, field, checker->model->fields) {
        if (!field->assigned)
            continue;
        const Global *owner = map_get(checker->fields, field), *block = owner->transfer_block;
        Context outer = enter(checker, block ? block : owner, PLACE_RULE);
        const Transfer *transfer = transfer_new(checker, field, block);
        checker->at = outer;
        if (transfer)
            list_add(checker->model->refinement->transfers, transfer);
    }
}
