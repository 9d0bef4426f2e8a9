#include "ir/model.h"

Expr *field_load(const Field *field, int element, const int offset[3], bool primed) {
    Expr load = {OP_LOAD, field->type, .integer = element, .ref = field, .primed = primed};
    if (offset)
        memcpy(load.offset, offset, sizeof load.offset);
    return ir_intern(load);
}

Field *model_add_field(Model *model, Field field) {
    Field *added = arena_copy(&field, sizeof field);
    added->domain = field.domain ? field.domain : &model->grid;
    added->index = list_length(model->fields);
    list_add(model->fields, added);
    return added;
}

bool reads_field(const Assignment *assignment, const Field *field) {
    EACH (Expr, load, ir_find(assignment->written, OP_LOAD))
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
    EACH (Expr, load, ir_find(value, OP_LOAD))
        if (load->ref == field && (load->offset[0] || load->offset[1] || load->offset[2]))
            return true;
    return false;
}
