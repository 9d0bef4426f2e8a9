// Decides which buffer takes each output of a pass. A field that only keeps another's earlier values, as `before' = p`
// does, takes over that field's buffer, and nothing is copied. The new values at the head of such a chain of fields go
// in the buffer of its tail, or in a field's own buffer if there is no chain. They overwrite the old values there if
// those are read only in their own cell, and else go in the next copy.
#include "stencil/schedules.h"

static bool is_stored(const Stage *stage) {
    return stage->output && !stage->field->reduction;
}

// The input that the stage hands on unchanged, if that is all it does. Such a value always fits its storage.
static Stage *copied_input(const Stage *stage) {
    const Update *update = stage->update;
    int elements = field_elements(stage->field);
    if (list_length(update->loads) != elements)
        return NULL;
    Expr load = *(const Expr *)list_at(update->loads, 0);
    Stage *source = stage_source(stage, &load);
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
    const Stage *source = stage_source(stage, load);
    return source->field == field && !source->update;
}

static bool reads_what_it_has_stored(const Stage *writer) {
    CellCode code = writer->update->code;
    for (int element = 0; element < code.values->count; element++) {
        EACH (Expr, load, ir_find(code.values->args[element], OP_LOAD))
            if (reads_input(writer, load, writer->home) && load->integer < element)
                return true;
    }
    return false;
}

bool reads_before_storing(const Pass *pass, const Stage *writer) {
    bool written = false;
    EACH (Stage, stage, pass->stages) {
        EACH (Expr, load, written || stage->lag > writer->lag ? stage_loads(stage, false) : NULL)
            if (reads_input(stage, load, writer->home))
                return false;
        written |= stage == writer;
    }
    return !reads_what_it_has_stored(writer);
}

// Only the tile that owns a cell may read the value that is to be overwritten.
static bool is_read_by_neighbours(const Pass *pass, const Field *field) {
    EACH (Stage, stage, pass->stages)
        EACH (Expr, load, stage_loads(stage, false))
            if (reads_input(stage, load, field) && (is_shifted(load) || !has_no_rim(stage)))
                return true;
    return false;
}

// An output that only keeps the field's earlier values. Zeros beyond a row must come with the buffer.
static Stage *find_keeper(const Pass *pass, const Field *field) {
    EACH (Stage, stage, pass->stages) {
        const Stage *source = is_stored(stage) ? copied_input(stage) : NULL;
        if (source && source->field == field &&
            (keeps_zeros_after_rows(field) || !keeps_zeros_after_rows(stage->field)))
            return stage;
    }
    return NULL;
}

// What read the keeper reads its input.
static void drop_keeper(Pass *pass, Stage *keeper) {
    Stage *input = copied_input(keeper);
    int index = keeper->field->index;
    bool is_read = false;
    g_ptr_array_remove(pass->stages, keeper);
    EACH (Stage, stage, pass->stages) {
        stage->before[index] = stage->before[index] == keeper ? input : stage->before[index];
        stage->after[index] = stage->after[index] == keeper ? input : stage->after[index];
        EACH (Expr, load, stage_loads(stage, false))
            is_read |= stage_source(stage, load) == input;
    }
    if (!is_read)
        g_ptr_array_remove(pass->inputs, input);
    pass->bytes -= field_cell_bytes(keeper->field) * (is_read ? 1 : 2);
}

// The runtime swaps the buffers from the tail of the chain to its head.
static void follow_chain(Pass *pass, Stage *head) {
    for (Stage *keeper; (keeper = find_keeper(pass, head->home)); head->home = keeper->field) {
        g_ptr_array_insert(pass->swaps, 0, NEW(Swap, head->home, keeper->field));
        list_add(pass->anchored, head->home);
        list_add(pass->anchored, keeper->field);
        drop_keeper(pass, keeper);
    }
}

void trade_buffers(Pass *pass) {
    List *heads = list_new();
    EACH (Stage, stage, pass->steps == 1 ? pass->stages : NULL)
        if (is_stored(stage) && !copied_input(stage))
            list_add(heads, stage);
    EACH (Stage, head, heads)
        follow_chain(pass, head);
}

void plan_overwriting(Pass *pass, bool (*allows)(const Pass *pass, const Stage *writer)) {
    EACH (Stage, stage, pass->stages) {
        stage->overwrites = is_stored(stage) && has_no_rim(stage) && !is_read_by_neighbours(pass, stage->home) &&
                            (!allows || allows(pass, stage));
        if (stage->overwrites && stage->home == stage->field)
            list_add(pass->swaps, NEW(Swap, stage->field, stage->field));
    }
}

const Symbol *stage_buffer(Builder *builder, const Stage *stage, KoshiAccess access) {
    return field_argument(builder, stage->home, stage->update && !stage->overwrites, access);
}
