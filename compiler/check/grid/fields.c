// Fields and their initial values.
#include "check/values/data.h"

enum { MOST_FIELD_ELEMENTS = 4096 };

Expr *field_value(const Field *field, bool primed) {
    List *loads = list_new();
    for (int element = 0; element < field_elements(field); element++)
        list_add(loads, field_load(field, element, NULL, primed));
    return ir_reshape(loads, 0, field->shape);
}

static bool check_storage(Checker *checker, const Node *node, Field *field) {
    Type real = checker->model->real;
    field->storage = field->type == TYPE_REAL ? real : type_is_int(field->type) ? KOSHI_I32 : KOSHI_BOOL;
    if (node_count(node) < 2)
        return true;
    const Node *written = node_child(node, 1);
    const char *word = check_word(checker, written, (const char *[]){"f16", "f32", "f64", NULL});
    if (!word)
        return false;
    if (field->type == KOSHI_BOOL || field->type == KOSHI_MATERIAL)
        return fail(checker, written->span, "a field of %s can't be stored as %s",
                    field->type == KOSHI_BOOL ? "bools" : "materials", word);
    field->type = TYPE_REAL;
    field->storage = text_equal(word, "f16") ? KOSHI_F16 : text_equal(word, "f32") ? KOSHI_F32 : KOSHI_F64;
    if (type_bytes(field->storage) > type_bytes(real))
        return fail(checker, written->span, "kernels compute in f32 here; write precision = f64 at top level");
    return true;
}

bool check_field_type(Checker *checker, const Node *node, Field *field) {
    Span initial = node_child(node, 0)->span;
    if (field->type == KOSHI_STRING)
        return fail(checker, initial, "a field holds numbers or bools; strings exist only on the host");
    if (field_elements(field) > MOST_FIELD_ELEMENTS)
        return fail(checker, initial, "a field has at most %d values a cell", MOST_FIELD_ELEMENTS);
    return check_storage(checker, node, field);
}

void add_field(Checker *checker, Global *global, Field field, Expr *initial_values) {
    field.domain = grid_here(checker);
    global->field = model_add_field(checker->model, field);
    global->value = field_value(global->field, false);
    map_put(checker->fields, global->field, global);
    Assignment *assignment = NEW(Assignment, .field = global->field, .values = initial_values, .span = field.span);
    stmt_add(checker->model->start, (Stmt){STMT_INITIALISE, field.span, .ref = assignment});
}

bool check_field(Checker *checker, Global *global) {
    const Node *node = global->node, *initial = node_child(node, 0);
    Expr *value =
        move_to_grid(checker, node) && need_grid(checker, node->text_span) ? check_expression(checker, initial) : NULL;
    if (!value)
        return false;
    Field field = {node->text, node->text_span, .type = value->type, .shape = ir_shape(value)};
    if (ir_reads(value, ir_symbol(checker->model->dt)))
        return fail(checker, initial->span, "an initial value can't use dt, which the run block sets later");
    if (!check_field_type(checker, node, &field))
        return false;
    Expr *values = close_boundaries(checker, initial->span, widen(settle_reads(checker, value), field.type), NULL);
    if (!values)
        return false;
    // It will be evaluated again on new blocks.
    add_field(checker, global, field, checker->model->refinement ? with_vars_as_now(checker, values) : values);
    return true;
}
