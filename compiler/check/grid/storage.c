// Settles what each field needs of the device's memory, once the whole model is known.
#include "check/checker.h"

static int count_readers(const List *start, const Field *field) {
    int readers = 0;
    EACH (Stmt, stmt, start) {
        Expr *values = stmt->kind == STMT_INITIALISE ? stmt->assignment->values
                       : stmt->kind == STMT_QUERY    ? stmt->query->values
                                                     : NULL;
        readers += values && list_find(ir_nodes(values), field_load(field, 0, NULL, false)) >= 0;
    }
    return readers;
}

// A field that is just what a file gives is read straight into its own buffer.
static void read_in_place(Model *model) {
    List *all = stmt_all(model->start);
    EACH (Stmt, stmt, all) {
        const Assignment *initial = stmt->kind == STMT_INITIALISE ? stmt->ref : NULL;
        const Expr *value = initial && initial->values->count == 1 ? initial->values->args[0] : NULL;
        Field *samples = value && value->op == OP_LOAD ? (Field *)value->ref : NULL;
        if (!samples || samples->role != FIELD_SAMPLES || count_readers(all, samples) > 1)
            continue;
        EACH (Stmt, read, all)
            if (read->kind == STMT_READ && read->input->field == samples)
                read->input->field = initial->field;
        g_ptr_array_remove(model->start, stmt);
        g_ptr_array_remove(model->fields, samples);
    }
    for (int k = 0; k < list_length(model->fields); k++)
        ((Field *)list_at(model->fields, k))->index = k;
}

// Without a run block, the C interface may call any stencil at any time.
void settle_fields(Model *model) {
    EACH (Field, field, model->run ? NULL : model->fields)
        field->unsteady = field->assigned;
    if (model->grid.kind == DOMAIN_BOX)
        read_in_place(model);
}
