// Where one step on a CPU can store over values that are done with. A field that is read only in its own cell takes its
// new values itself. A field that only keeps another's values from the step before, as `before' = p` does, needs
// no copying: the step writes p' over `before`, and the runtime then swaps the two fields' buffers.
#include "stencil/cpu.h"

// The input that the stage hands on unchanged, if that is all it does. Such a value always fits its storage.
static const Stage *copied_input(const Stage *stage) {
    const Update *update = stage->update;
    int elements = field_elements(stage->field);
    if (list_length(update->loads) != elements)
        return NULL;
    Expr load = *(const Expr *)list_at(update->loads, 0);
    const Stage *source = stage_source(stage, &load);
    bool rounds = type_bytes(load.type) < type_bytes(stage->field->storage);
    if (source->update || rounds || is_shifted(&load) || source->field->storage != stage->field->storage ||
        field_elements(source->field) != elements)
        return NULL;
    List *cell = list_new();
    for (load.integer = 0; load.integer < elements; load.integer++)
        list_add(cell, ir_intern(load));
    return rounded_for(stage->field, ir_array_of(cell)) == update->code.values ? source : NULL;
}

static bool reads_input(const Stage *stage, const Expr *load, const Field *field) {
    return load->ref == field && !stage_source(stage, load)->update;
}

// The writer stores a cell's elements in turn.
static bool reads_what_it_has_stored(const Stage *writer, const Field *field) {
    CellCode code = writer->update->code;
    for (int element = 0; element < code.values->count; element++) {
        EACH (Expr, load, ir_find(code.values->args[element], OP_LOAD))
            if (reads_input(writer, load, field) && load->integer < element)
                return true;
    }
    return false;
}

// Only the piece that owns a cell may read its old value, and only until the writer comes to it, which it must do once.
static bool may_overwrite(const Pass *pass, const Stage *writer, const Field *field) {
    if (writer->field->reduction || field->reduction)
        return false;
    bool written = false;
    EACH (Stage, stage, pass->stages) {
        bool in_time = !written && stage->lag <= writer->lag && has_no_rim(stage);
        EACH (Expr, load, stage->update->loads)
            if (reads_input(stage, load, field) && !(in_time && !is_shifted(load)))
                return false;
        written |= stage == writer;
    }
    return has_no_rim(writer) && can_end_in_vectors(writer->update) && !reads_what_it_has_stored(writer, field);
}

static bool is_read_by_another(const Pass *pass, const Stage *input, const Stage *reader) {
    EACH (Stage, stage, pass->stages)
        EACH (Expr, load, stage == reader ? NULL : stage->update->loads)
            if (stage_source(stage, load) == input)
                return true;
    return false;
}

static void swap_buffers(Pass *pass) {
    for (int k = list_length(pass->stages) - 1; k >= 0; k--) {
        const Stage *copy = list_at(pass->stages, k);
        const Stage *source = copy->output && !copy->read && !copy->overwrites ? copied_input(copy) : NULL;
        Stage *writer = source ? pass_output(pass, source->field) : NULL;
        if (!writer || writer == copy || writer->overwrites || !is_read_by_another(pass, source, copy) ||
            !may_overwrite(pass, writer, copy->field))
            continue;
        if (keeps_zeros_after_rows(copy->field) && !keeps_zeros_after_rows(writer->field))
            continue;
        writer->overwrites = copy->field;
        list_add(pass->anchored, writer->field);
        list_add(pass->anchored, copy->field);
        pass->bytes -= field_cell_bytes(copy->field);
        g_ptr_array_remove_index(pass->stages, (guint)k);
    }
}

void plan_overwriting(Pass *pass, int axis) {
    pass_set_lags(pass, axis);
    swap_buffers(pass);
    EACH (Stage, stage, pass->stages)
        if (stage->output && !stage->overwrites && may_overwrite(pass, stage, stage->field))
            stage->overwrites = stage->field;
}
