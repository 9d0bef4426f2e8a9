// Launches a kernel on rows of a table, with the uniforms, tables and copies of fields that each level should see.
#include "domain/forest/forest.h"

// Makes the model's host code see one level's cells and clock. Gives the base grid's clock.
static KoshiClock enter_level(KoshiForest *forest, int level) {
    KoshiClock base = *forest->engine->clock;
    forest->mesh->level = level;
    const KoshiMesh *mesh = forest->mesh;
    int halvings = mesh->lockstep ? (int)mesh->levels : level;
    double part = mesh->lockstep ? ldexp((double)mesh->substep, -halvings) : forest->part_of_step;
    if (mesh->subcycle || mesh->lockstep)
        *forest->engine->clock = (KoshiClock){koshi_time_after(forest->engine, part), ldexp(base.dt, -halvings),
                                              base.step * (1 << halvings) + (int64_t)ldexp(part, halvings)};
    return base;
}

static void leave_level(KoshiForest *forest, KoshiClock base) {
    forest->mesh->level = 0;
    *forest->engine->clock = base;
}

void koshi_fill_for_level(KoshiForest *forest, const KoshiKernel *kernel, int level, void *uniforms) {
    KoshiClock base = enter_level(forest, level);
    kernel->fill(forest->engine->state, uniforms);
    leave_level(forest, base);
}

static const void *uniforms_by_level(KoshiForest *forest, const KoshiKernel *kernel) {
    for (int level = 0; kernel->fill && level < forest->tree.levels; level++)
        koshi_fill_for_level(forest, kernel, level, forest->engine->uniforms + kernel->uniforms * (size_t)level);
    return forest->engine->uniforms;
}

void koshi_fill_level_of_table(KoshiDomain *domain, const KoshiTable *table, int level, void *values, int64_t first,
                               int64_t end) {
    KoshiClock base = enter_level(domain->forest, level);
    table->fill(domain->engine->state, values, first, end);
    leave_level(domain->forest, base);
}

// On each level, a copy that is neither the present one nor the earlier one.
uint32_t koshi_next_copies(const KoshiForest *forest, int field) {
    KoshiCopies copies = forest->copies[field];
    uint32_t next = 0, count = (uint32_t)forest->model->fields[field].copies;
    for (int level = 0; level <= forest->described->deepest; level++) {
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
static uint32_t choose_copies(const KoshiForest *forest, int kernel, const KoshiArgument *argument, bool only_earlier) {
    KoshiCopies copies = forest->copies[argument->index];
    KoshiVersion version = argument->version;
    if (version == KOSHI_NEXT)
        return koshi_next_copies(forest, argument->index);
    if (version == KOSHI_PRESENT || version == KOSHI_EARLIER)
        return version == KOSHI_EARLIER || only_earlier ? copies.earlier : copies.present;
    uint32_t taken = version == KOSHI_DESTINATION ? copies.present : copies.earlier;
    return kernel == forest->described->prolongation ? taken >> 2 : taken << 2;
}

static void prepare_arguments(KoshiForest *forest, int index, bool only_earlier) {
    const KoshiKernel *kernel = &forest->model->kernels[index];
    koshi_refresh_tables(forest->engine, kernel, forest->tree.levels);
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind == KOSHI_FIELD)
            forest->chosen[k] = choose_copies(forest, index, &kernel->arguments[k], only_earlier);
}

static void launch(KoshiForest *forest, int index, KoshiDispatch *dispatch, bool only_earlier) {
    prepare_arguments(forest, index, only_earlier);
    dispatch->uniforms =
        dispatch->uniforms ? dispatch->uniforms : uniforms_by_level(forest, &forest->model->kernels[index]);
    dispatch->copies = forest->chosen;
    koshi_launch_prepared(forest->engine, index, &forest->domain->box, dispatch);
}

KoshiTasks koshi_tasks_of(const KoshiRows *rows, KoshiLevels levels) {
    return (KoshiTasks){rows,
                        {rows->first[levels.first]},
                        .count = {rows->first[levels.end] - rows->first[levels.first]},
                        .levels = levels};
}

KoshiTasks koshi_blocks_of(const KoshiForest *forest, KoshiLevels levels, bool halos) {
    KoshiTasks tasks = koshi_tasks_of(&forest->nodes, levels);
    tasks.first[1] = forest->first_halo[levels.first];
    tasks.count[1] = halos ? forest->first_halo[levels.end] - tasks.first[1] : 0;
    return tasks;
}

static void add_levels_to_sequence(KoshiForest *forest, int index, KoshiTasks all) {
    prepare_arguments(forest, index, all.only_earlier);
    for (int level = all.levels.first; level < all.levels.end && level < forest->tree.levels; level++) {
        KoshiLevels one = {level, level + 1};
        KoshiTasks tasks = all.count[1] ? koshi_blocks_of(forest, one, true) : koshi_tasks_of(all.rows, one);
        tasks.count[0] = all.count[0] ? tasks.count[0] : 0;
        tasks.first_step = all.first_step;
        if (tasks.count[0] + tasks.count[1])
            koshi_add_to_sequence(forest, index, &tasks);
    }
}

void koshi_launch_tasks(KoshiForest *forest, int index, KoshiTasks tasks, KoshiBuffer *results) {
    const KoshiKernel *kernel = &forest->model->kernels[index];
    int count = tasks.count[0] + tasks.count[1];
    if (!count)
        return;
    if (koshi_suits_sequence(forest, index, &tasks)) {
        add_levels_to_sequence(forest, index, tasks);
        return;
    }
    bool visits_nodes = kernel->launch == KOSHI_BY_LEAVES || kernel->launch == KOSHI_BY_BLOCKS;
    KoshiDispatch dispatch = {
        .work = {.first = {tasks.first[0], tasks.first[1]},
                 .count = {count},
                 .size = {tasks.count[0]},
                 .first_step = tasks.first_step},
        .uniforms = tasks.uniforms,
        .groups = {((size_t)count * (size_t)kernel->tile[0] - 1) / (size_t)kernel->group[0] + 1, 1, 1},
        .buffers = {[KOSHI_RESULTS] = results,
                    [KOSHI_NODES] = visits_nodes ? tasks.rows->buffer : forest->nodes.buffer,
                    [KOSHI_TRANSFERS] = tasks.rows->buffer,
                    [KOSHI_SPARES] = forest->ahead.spares.buffer,
                    [KOSHI_FACES] = forest->faces.buffer,
                    [KOSHI_MATCHES] = forest->matches.buffer,
                    [KOSHI_FLUXES] = forest->fluxes.buffer}};
    launch(forest, index, &dispatch, tasks.only_earlier);
}

void koshi_launch_on_leaves(KoshiDomain *domain, int index, KoshiDispatch *dispatch) {
    KoshiForest *forest = domain->forest;
    const KoshiKernel *kernel = &forest->model->kernels[index];
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].access == KOSHI_READ_HALO)
            koshi_fill_halos(forest);
    dispatch->buffers[KOSHI_NODES] = forest->nodes.buffer;
    launch(forest, index, dispatch, false);
}
