// Passes a kernel its arguments, and launches it.
#include "domain/domain.h"

KoshiCopy *koshi_field_copy(KoshiEngine *engine, int field, int which) {
    KoshiCopy *copy = &engine->fields[field].copy[which];
    if (copy->buffer)
        return copy;
    const KoshiDomain *domain = koshi_domain_of(engine, field);
    if (which && domain->slab_planes && field + 1 == engine->model->sliding_field)
        *copy = (KoshiCopy){koshi_field_copy(engine, field, 0)->buffer, .offset = domain->box.slide[1]};
    else
        copy->buffer = koshi_allocate(
            engine->queue, (size_t)domain->box.volume * koshi_cell_bytes(&engine->model->fields[field]), NULL);
    return copy;
}

// The levels lie end to end, each with its margins.
static void refresh_table(KoshiEngine *engine, int index, int levels) {
    const KoshiTable *table = &engine->model->tables[index];
    KoshiDomain *domain = &engine->domains[table->domain];
    if (!table->fill)
        return;
    int axis = table->axis;
    int64_t margin = axis < 0 ? 0 : domain->box.table_first[axis],
            first = axis < 0 ? 0 : domain->box.origin[axis] - margin;
    size_t used = 0;
    for (int level = 0; level < levels; level++) {
        int64_t length = axis < 0 ? table->length : ((int64_t)domain->box.extent[axis] << level) + 2 * margin;
        size_t size = (size_t)length * koshi_type_size(table->type);
        char *values = koshi_reserve(domain->scope, &engine->table_values, used + size);
        domain->operations->fill_table(domain, table, level, values + used, first, first + length);
        used += size;
    }
    koshi_upload(engine->queue, &engine->tables[index].buffer, engine->table_values.data, used);
    engine->tables[index].levels = levels;
}

void koshi_refresh_tables(KoshiEngine *engine, const KoshiKernel *kernel, int levels) {
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind == KOSHI_TABLE && engine->tables[kernel->arguments[k].index].levels < levels)
            refresh_table(engine, kernel->arguments[k].index, levels);
}

// A pool holds all of a field's copies, and its forest keeps track of what is stale.
static const KoshiBuffer *field_buffer(KoshiEngine *engine, const KoshiArgument *argument, bool is_pool) {
    KoshiCopy *copy = koshi_field_copy(engine, argument->index, !is_pool && argument->version == KOSHI_NEXT);
    if (!is_pool && argument->access >= KOSHI_WRITE) {
        memset(copy->halo, 0, sizeof copy->halo);
        engine->fields[argument->index].stale = false;
        koshi_mark_changed(engine, engine->model->fields[argument->index].trigger);
    }
    return copy->buffer;
}

static KoshiPassed value_of(KoshiEngine *engine, const KoshiKernel *kernel, const KoshiArgument *argument,
                            const KoshiDispatch *dispatch) {
    switch (argument->kind) {
    case KOSHI_UNIFORMS: return (KoshiPassed){kernel->uniforms * (size_t)kernel->steps, dispatch->uniforms};
    case KOSHI_FIELD: return koshi_passed_buffer(field_buffer(engine, argument, dispatch->copies));
    case KOSHI_TABLE: return koshi_passed_buffer(engine->tables[argument->index].buffer);
    case KOSHI_FAULTS: engine->may_have_faulted = true; return koshi_passed_buffer(engine->results);
    case KOSHI_SCRATCH: return koshi_passed_buffer(engine->scratch);
    case KOSHI_SCALARS: return koshi_passed_buffer(engine->scalars);
    case KOSHI_BUFFER: return koshi_passed_buffer(dispatch->buffers[argument->index]);
    default: return dispatch->record;
    }
}

static void pass_arguments(KoshiEngine *engine, int index, const KoshiBox *box, KoshiDispatch *dispatch) {
    const KoshiKernel *kernel = &engine->model->kernels[index];
    if (kernel->fill && !dispatch->uniforms) {
        kernel->fill(engine->state, engine->uniforms);
        dispatch->uniforms = engine->uniforms;
    }
    bool is_query = dispatch->buffers[KOSHI_RESULTS] == engine->results;
    dispatch->work.position = (int)(is_query ? (size_t)dispatch->work.result : engine->results_used);
    if (!dispatch->buffers[KOSHI_RESULTS])
        dispatch->work.result = (long)engine->slot;
    if (!engine->kernels[index].loaded)
        engine->kernels[index].loaded = koshi_load_kernel(engine->queue, kernel->name);
    const KoshiLoadedKernel *loaded = engine->kernels[index].loaded;
    int place = 0;
    koshi_pass(loaded, place++, KOSHI_PASS(*box));
    koshi_pass(loaded, place++, KOSHI_PASS(dispatch->work));
    for (int k = 0; k < kernel->argument_count; k++) {
        const KoshiArgument *argument = &kernel->arguments[k];
        KoshiPassed value = value_of(engine, kernel, argument, dispatch);
        if (koshi_packs_argument(kernel->packing, argument->kind))
            continue;
        koshi_pass(loaded, place++, value);
        // A pool that has several copies is followed by which of them is meant.
        if (dispatch->copies && argument->kind == KOSHI_FIELD && engine->model->fields[argument->index].copies > 1)
            koshi_pass(loaded, place++, KOSHI_PASS(dispatch->copies[k]));
    }
    if (kernel->packing)
        koshi_pass_packs(engine, index, place, dispatch);
}

void koshi_launch_prepared(KoshiEngine *engine, int index, const KoshiBox *box, KoshiDispatch *dispatch) {
    const KoshiKernel *kernels = engine->model->kernels;
    int last = index + kernels[index].partners;
    const size_t *groups = kernels[last].launch == KOSHI_AS_TASK ? (size_t[]){1, 1, 1} : dispatch->groups;
    if (!groups[0] || !groups[1] || !groups[2])
        return;
    for (int k = index; k <= last; k++)
        if (kernels[k].launch != KOSHI_AS_STAGES && kernels[k].launch != KOSHI_BY_AUTORUN)
            pass_arguments(engine, k, box, dispatch);
    if (last > index)
        koshi_start_partners(engine, index, last);
    koshi_enqueue(engine->kernels[last].loaded, kernels[last].group, groups);
}
