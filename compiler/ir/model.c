#include "ir/model.h"

const char *const axis_names[3] = {"x", "y", "z"};
const char *const side_names[SIDES] = {"x.low", "x.high", "y.low", "y.high", "z.low", "z.high"};

Expr *grid_spacing(const Grid *grid, int axis) {
    Expr *length = ir_binary(OP_SUBTRACT, grid->to[axis], grid->from[axis]);
    return ir_named(ir_binary(OP_DIVIDE, length, ir_cast(TYPE_REAL, grid->cells[axis])),
                    text_format("d%s", axis_names[axis]));
}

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

bool reads_field(const Assignment *assignment, const Field *field) {
    List *loads = ir_find(assignment->written, OP_LOAD);
    EACH (Expr, load, loads)
        if (load->ref == field)
            return true;
    return false;
}

bool is_read_by_a_stencil(const Model *model, const Field *field) {
    EACH (Stencil, stencil, model->stencils)
        EACH (Assignment, assignment, stencil->assignments)
            if (reads_field(assignment, field))
                return true;
    return false;
}

bool reads_beside(Expr *value, const Field *field) {
    List *loads = ir_find(value, OP_LOAD);
    EACH (Expr, load, loads)
        if (load->ref == field && (load->offset[0] || load->offset[1] || load->offset[2]))
            return true;
    return false;
}
