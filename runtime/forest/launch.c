// Launches a kernel on rows of a table, with the uniforms, tables and copies of fields that each level should see.
#include "forest/mesh.h"

// Makes the model's host code see one level's cells and clock. Gives the base grid's clock.
static KoshiClock enter_level(KoshiRun *run, int level) {
    KoshiForest *forest = run->forest;
    KoshiClock base = *run->clock;
    forest->mesh->level = level;
    const KoshiMesh *mesh = forest->mesh;
    int halvings = mesh->lockstep ? (int)mesh->levels : level;
    double part = mesh->lockstep ? ldexp((double)mesh->substep, -halvings) : forest->part_of_step;
    if (mesh->subcycle || mesh->lockstep)
        *run->clock = (KoshiClock){koshi_time_after(run, part), ldexp(base.dt, -halvings),
                                   base.step * (1 << halvings) + (int64_t)ldexp(part, halvings)};
    return base;
}

static void leave_level(KoshiRun *run, KoshiClock base) {
    run->forest->mesh->level = 0;
    *run->clock = base;
}

void koshi_fill_for_level(KoshiRun *run, const KoshiKernel *kernel, int level, void *uniforms) {
    KoshiClock base = enter_level(run, level);
    kernel->fill(run->state, uniforms);
    leave_level(run, base);
}

static const void *uniforms_by_level(KoshiRun *run, const KoshiKernel *kernel) {
    for (int level = 0; kernel->fill && level < run->forest->tree.levels; level++)
        koshi_fill_for_level(run, kernel, level, run->uniforms + kernel->uniforms * (size_t)level);
    return run->uniforms;
}

static void refresh_table(KoshiRun *run, int index) {
    KoshiForest *forest = run->forest;
    const KoshiTable *table = &run->model->tables[index];
    int64_t margin = table->axis < 0 ? 0 : run->box.table_first[table->axis];
    size_t used = 0;
    for (int level = 0; level < forest->tabled_levels; level++) {
        int64_t length = table->axis < 0 ? table->length : run->grid->cells[table->axis] << level;
        size_t size = (size_t)(length + 2 * margin) * koshi_type_size(table->type);
        char *values = koshi_make_space(run, &forest->scratch, used + size);
        KoshiClock base = enter_level(run, level);
        table->fill(run->state, values + used, -margin, length + margin);
        leave_level(run, base);
        used += size;
    }
    koshi_release_buffer(&run->tables[index].buffer);
    run->tables[index].buffer = koshi_buffer(run, used, forest->scratch.data);
    run->tables[index].current = true;
}

static void refresh_tables(KoshiRun *run, const KoshiKernel *kernel) {
    KoshiForest *forest = run->forest;
    for (int k = 0; forest->tabled_levels < forest->tree.levels && k < run->model->table_count; k++)
        run->tables[k].current = false;
    forest->tabled_levels = (int)koshi_max_int(forest->tabled_levels, forest->tree.levels);
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind == KOSHI_TABLE && !run->tables[kernel->arguments[k].index].current)
            refresh_table(run, kernel->arguments[k].index);
}

// On each level, a copy that is neither the present one nor the earlier one.
uint32_t koshi_next_copies(const KoshiRun *run, int field) {
    KoshiCopies copies = run->forest->copies[field];
    uint32_t next = 0, count = (uint32_t)run->model->fields[field].copies;
    for (int level = 0; level < KOSHI_LEVELS; level++) {
        uint32_t copy = ((copies.present >> 2 * level & 3) + 1) % count;
        next |= (copy == (copies.earlier >> 2 * level & 3) ? (copy + 1) % count : copy) << 2 * level;
    }
    return next;
}

void koshi_set_copies(uint32_t *copies, uint32_t from, KoshiLevels levels) {
    uint32_t mask = (uint32_t)((1ULL << 2 * levels.end) - (1ULL << 2 * levels.first));
    *copies = (*copies & ~mask) | (from & mask);
}

// A kernel looks up copies by the level of its node, which in a transfer is the level that gives.
static uint32_t choose_copies(const KoshiRun *run, int kernel, const KoshiArgument *argument, bool only_earlier) {
    KoshiCopies copies = run->forest->copies[argument->index];
    if (argument->kind == KOSHI_NEXT)
        return koshi_next_copies(run, argument->index);
    if (argument->kind <= KOSHI_EARLIER)
        return argument->kind == KOSHI_EARLIER || only_earlier ? copies.earlier : copies.present;
    uint32_t taken = argument->kind == KOSHI_DESTINATION ? copies.present : copies.earlier;
    return kernel == run->forest->described->prolongation ? taken >> 2 : taken << 2;
}

static void launch(KoshiRun *run, int index, KoshiDispatch *dispatch, bool only_earlier) {
    KoshiForest *forest = run->forest;
    const KoshiKernel *kernel = &run->model->kernels[index];
    refresh_tables(run, kernel);
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind <= KOSHI_NEXT)
            forest->chosen[k] = choose_copies(run, index, &kernel->arguments[k], only_earlier);
    dispatch->uniforms = dispatch->uniforms ? dispatch->uniforms : uniforms_by_level(run, kernel);
    dispatch->copies = forest->chosen;
    koshi_launch(run, index, dispatch);
}

KoshiTasks koshi_tasks_of(const KoshiRows *rows, KoshiLevels levels) {
    return (KoshiTasks){
        rows, {rows->first[levels.first]}, .count = {rows->first[levels.end] - rows->first[levels.first]}};
}

KoshiTasks koshi_blocks_of(const KoshiForest *forest, KoshiLevels levels, bool halos) {
    KoshiTasks tasks = koshi_tasks_of(&forest->nodes, levels);
    tasks.first[1] = forest->first_halo[levels.first];
    tasks.count[1] = halos ? forest->first_halo[levels.end] - tasks.first[1] : 0;
    return tasks;
}

void koshi_launch_tasks(KoshiRun *run, int index, KoshiTasks tasks, cl_mem results) {
    const KoshiForest *forest = run->forest;
    const KoshiKernel *kernel = &run->model->kernels[index];
    int count = tasks.count[0] + tasks.count[1];
    if (!count)
        return;
    KoshiDispatch dispatch = {
        .work = {.first = {tasks.first[0], tasks.first[1]},
                 .count = {count},
                 .size = {tasks.count[0]},
                 .first_step = tasks.first_step},
        .uniforms = tasks.uniforms,
        .groups = {((size_t)count * (size_t)kernel->tile[0] - 1) / (size_t)kernel->group[0] + 1, 1, 1},
        .buffers = {[KOSHI_RESULTS] = results,
                    [KOSHI_NODES] = kernel->launch <= KOSHI_BY_BLOCKS ? tasks.rows->buffer : forest->nodes.buffer,
                    [KOSHI_TRANSFERS] = tasks.rows->buffer,
                    [KOSHI_SPARES] = forest->ahead.spares.buffer,
                    [KOSHI_FACES] = forest->faces.buffer,
                    [KOSHI_MATCHES] = forest->matches.buffer,
                    [KOSHI_FLUXES] = forest->fluxes.buffer}};
    launch(run, index, &dispatch, tasks.only_earlier);
}

void koshi_launch_on_leaves(KoshiRun *run, int index, KoshiDispatch *dispatch) {
    const KoshiKernel *kernel = &run->model->kernels[index];
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].access == KOSHI_READ_HALO)
            koshi_fill_halos(run);
    dispatch->buffers[KOSHI_NODES] = run->forest->nodes.buffer;
    launch(run, index, dispatch, false);
}
