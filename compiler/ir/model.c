#include "ir/model.h"

const char *const axis_names[3] = {"x", "y", "z"};
const char *const side_names[SIDES] = {"x.low", "x.high", "y.low", "y.high", "z.low", "z.high"};

Expr *field_load(const Field *field, int element, const int offset[3], bool primed) {
    Expr load = {OP_LOAD, field->type, .integer = element, .ref = field, .primed = primed};
    if (offset)
        memcpy(load.offset, offset, sizeof load.offset);
    return ir_intern(load);
}

Field *model_add_field(Model *model, Field field) {
    Field *added = arena_copy(&field, sizeof field);
    added->index = list_length(model->fields);
    list_add(model->fields, added);
    return added;
}
