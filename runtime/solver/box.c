// Lays out the coarse grids of a uniform grid, sets up their coefficients, and launches their steps.
#include "solver/box.h"

enum { CELLS_FOR_A_CORE = 8192, ALIGNMENT = 16, PROFILE_SLICES = 16 };

static const KoshiBuffer *defect_buffer(const KoshiMultigrid *multigrid) {
    return koshi_field_copy(multigrid->domain->engine, multigrid->described->defect, 0)->buffer;
}

static size_t groups_for(const KoshiMultigrid *multigrid, const int first[3], const int end[3]) {
    int64_t length = end[0] - first[0],
            rows = (int64_t)(end[1] - first[1]) * (end[2] - first[2]) * multigrid->launch.components;
    if (koshi_works_by_cores(multigrid->domain))
        return (size_t)koshi_clamp_int(length * rows / CELLS_FOR_A_CORE, 1, multigrid->domain->device->units);
    return (size_t)((length + KOSHI_GPU_STRETCH - 1) / KOSHI_GPU_STRETCH * rows / KOSHI_SPANS_A_GROUP + 1);
}

void koshi_launch_groups(KoshiMultigrid *multigrid, const char *name, KoshiMultigridLaunch launch, const int group[2],
                         const size_t groups[3], const KoshiBuffer *last) {
    koshi_launch_helper(multigrid->domain->queue, name, group, groups,
                        KOSHI_ARGUMENTS(KOSHI_PASS(launch), koshi_passed_buffer(multigrid->levels),
                                        koshi_passed_buffer(multigrid->tables), koshi_passed_buffer(multigrid->data),
                                        koshi_passed_buffer(defect_buffer(multigrid)), koshi_passed_buffer(last)));
}

static void launch_kernel(KoshiMultigrid *multigrid, const char *name, KoshiMultigridLaunch launch, size_t groups,
                          const KoshiBuffer *last) {
    bool by_cores = koshi_works_by_cores(multigrid->domain);
    koshi_launch_groups(multigrid, name, launch,
                        (int[]){by_cores ? 1 : KOSHI_SPAN_LANES, by_cores ? 1 : KOSHI_SPANS_A_GROUP},
                        (size_t[]){groups, 1, 1}, last);
}

void koshi_launch_on_cells(KoshiMultigrid *multigrid, KoshiMultigridLaunch launch, const KoshiBuffer *messages) {
    launch_kernel(multigrid, "koshi_set_up_level", launch, groups_for(multigrid, launch.first, launch.end), messages);
}

static KoshiMultigridLaunch launch_of(const KoshiMultigrid *multigrid, KoshiMultigridStep step, const int first[3],
                                      const int end[3]) {
    KoshiMultigridLaunch launch = multigrid->launch;
    launch.step = step;
    memcpy(launch.first, first, sizeof launch.first);
    memcpy(launch.end, end, sizeof launch.end);
    return launch;
}

// An aggregate may reach one cell into the next rank's box.
static void fetch_children(KoshiMultigrid *multigrid, int level, int array) {
    KoshiDomain *domain = multigrid->domain;
    int defect = multigrid->described->defect, depth[3];
    if (level > 1) {
        if (level - 1 < multigrid->box->split_levels)
            koshi_exchange_level(multigrid, level - 1, array, 1);
        return;
    }
    for (int axis = 0; axis < 3; axis++)
        depth[axis] = domain->parts[axis] > 1 && multigrid->box->is_coupled[axis];
    koshi_need_halo(domain, defect, koshi_field_copy(domain->engine, defect, 0), depth);
    koshi_fetch_halos(domain);
}

// ---- The layout

static void describe_finest(KoshiMultigrid *multigrid) {
    KoshiDomain *domain = multigrid->domain;
    KoshiBoxGrids *grids = multigrid->box = koshi_keep(domain->scope, sizeof *grids);
    const KoshiBox *box = &domain->box;
    KoshiBoxLevel *level = grids->levels;
    *level = (KoshiBoxLevel){koshi_place_in_box(box, 0, 0, 0, 0), box->row, box->plane, .volume = box->volume};
    for (int axis = 0; axis < 3; axis++) {
        level->cells[axis] = box->cells[axis];
        level->first[axis] = box->origin[axis];
        level->end[axis] = box->origin[axis] + box->extent[axis];
    }
    koshi_upload(domain->queue, &multigrid->levels, level, sizeof *level);
}

// Each array has a cell of padding on every side. Gives the end of the level's arrays.
static long lay_out_level(const KoshiMultigrid *multigrid, KoshiBoxLevel *level, long start) {
    int dims = multigrid->domain->grid->dims;
    long length = level->end[0] - level->first[0] + 2L;
    level->row = length < 8L * ALIGNMENT ? length : (length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    level->plane = level->row * (level->end[1] - level->first[1] + (dims > 1 ? 2 : 0));
    level->volume = level->plane * (level->end[2] - level->first[2] + (dims > 2 ? 2 : 0));
    // An odd number of cache lines puts the arrays in different sets of a CPU's cache.
    level->array = ((level->volume * multigrid->launch.components + ALIGNMENT - 1) / ALIGNMENT | 1) * ALIGNMENT;
    level->origin = start + ALIGNMENT - level->first[0] + ((dims > 1) - level->first[1]) * level->row +
                    ((dims > 2) - level->first[2]) * level->plane;
    return start + ALIGNMENT + level->array * (KOSHI_COUPLINGS + 2 * dims);
}

static bool shares_launches(const KoshiMultigrid *multigrid, int index) {
    if (multigrid->described->tile_items)
        return koshi_cut_into_tiles(multigrid, index);
    return koshi_works_by_cores(multigrid->domain) &&
           koshi_is_small_level(multigrid, koshi_level_cells(&multigrid->box->levels[index]));
}

static void lay_out_levels(KoshiMultigrid *multigrid) {
    KoshiBoxGrids *grids = multigrid->box;
    KoshiDomain *domain = multigrid->domain;
    koshi_choose_aggregates(multigrid);
    koshi_share_levels(multigrid);
    long values = (multigrid->launch.components / ALIGNMENT + 1L) * ALIGNMENT; // for the counts of finished tiles
    multigrid->first_small = (int)koshi_max_int(grids->split_levels, 1);
    for (int k = 1; k < multigrid->launch.levels; k++) {
        values = lay_out_level(multigrid, &grids->levels[k], values);
        if (!shares_launches(multigrid, k))
            multigrid->first_small = (int)koshi_max_int(multigrid->first_small, k + 1);
    }
    if (multigrid->described->tile_items)
        koshi_number_tiles(multigrid);
    double bytes = (double)koshi_type_size(multigrid->type) * (double)values,
           more = bytes - (multigrid->data ? (double)multigrid->data->size : 0);
    domain->engine->field_bytes += fmax(more, 0);
    koshi_need_memory(domain->queue, multigrid->described->site, "the coarse grids of solve", bytes,
                      domain->engine->field_bytes);
    koshi_grow(domain->queue, &multigrid->data, (size_t)bytes);
    koshi_clear(multigrid->data, 0, (size_t)bytes);
    koshi_upload(domain->queue, &multigrid->levels, grids->levels,
                 sizeof *grids->levels * (size_t)multigrid->launch.levels);
    koshi_upload(domain->queue, &multigrid->tables, grids->tables.data, sizeof(int32_t) * (size_t)grids->table_size);
}

// ---- Coefficients

static size_t profile_bytes(const KoshiMultigrid *multigrid) {
    const int *cells = multigrid->box->levels[0].cells;
    return 2 * sizeof(int32_t) * ((size_t)cells[0] + (size_t)cells[1] + (size_t)cells[2]) *
           (size_t)multigrid->domain->grid->dims;
}

static void take_profiles(KoshiMultigrid *multigrid, int along) {
    KoshiBoxGrids *grids = multigrid->box;
    const KoshiBoxLevel *finest = grids->levels;
    if (along == 0) {
        koshi_grow(multigrid->domain->queue, &grids->messages[1], profile_bytes(multigrid));
        koshi_clear(grids->messages[1], 0, profile_bytes(multigrid));
    }
    int slices = koshi_works_by_cores(multigrid->domain) ? 1 : PROFILE_SLICES;
    long place = 2L * along * ((long)finest->cells[0] + finest->cells[1] + finest->cells[2]);
    for (int axis = 0; axis < multigrid->domain->grid->dims; place += 2L * finest->cells[axis++]) {
        KoshiMultigridLaunch launch =
            launch_of(multigrid, (KoshiMultigridStep){KOSHI_PROFILE, .part = axis}, (int[]){finest->first[axis], 0, 0},
                      (int[]){finest->end[axis], slices, 1});
        launch.message = place;
        koshi_launch_on_cells(multigrid, launch, grids->messages[1]);
    }
}

static void add_ints(const void *unused, void *into, const void *from, size_t size) {
    (void)unused;
    for (size_t k = 0; k < size / sizeof(int32_t); k++)
        ((int32_t *)into)[k] += ((const int32_t *)from)[k];
}

static void choose_levels(KoshiMultigrid *multigrid) {
    KoshiDomain *domain = multigrid->domain;
    size_t size = profile_bytes(multigrid);
    int32_t *profiles = domain->grid->dims > 1 ? koshi_reserve(domain->scope, &multigrid->box->profiles, size) : NULL;
    if (profiles)
        koshi_read_buffer(multigrid->box->messages[1], 0, size, profiles);
    if (profiles && domain->split)
        koshi_combine(domain->ranks, profiles, size, add_ints, NULL);
    if (koshi_estimate_widths(multigrid, profiles))
        lay_out_levels(multigrid);
}

static void aggregate(KoshiMultigrid *multigrid, int index, int array) {
    const KoshiBoxLevel *level = &multigrid->box->levels[index];
    fetch_children(multigrid, index, array);
    KoshiMultigridStep step = {array == KOSHI_GROUNDING ? KOSHI_GROUND : KOSHI_RESTRICT, index, array, .to = array};
    KoshiMultigridLaunch launch = launch_of(multigrid, step, level->first_share, level->end_share);
    if (step.action == KOSHI_GROUND)
        koshi_launch_on_cells(multigrid, launch, NULL);
    else
        launch_kernel(multigrid, "koshi_cycle", launch, groups_for(multigrid, launch.first, launch.end), NULL);
}

static void finish_level(KoshiMultigrid *multigrid, int index) {
    const KoshiBoxLevel *level = &multigrid->box->levels[index];
    int dims = multigrid->domain->grid->dims;
    if (index <= multigrid->box->split_levels)
        koshi_exchange_level(multigrid, index, KOSHI_GROUNDING, 1 + 2 * dims);
    for (int axis = 0; axis < dims; axis++) {
        KoshiMultigridLaunch launch =
            launch_of(multigrid, (KoshiMultigridStep){KOSHI_JOIN, index, .part = axis}, level->first, level->end);
        launch.first[axis] -= !level->wraps[axis];
        koshi_launch_on_cells(multigrid, launch, NULL);
    }
    KoshiMultigridLaunch launch =
        launch_of(multigrid, (KoshiMultigridStep){KOSHI_INVERT, index, .part = index < multigrid->first_small},
                  level->first, level->end);
    koshi_launch_on_cells(multigrid, launch, NULL);
    launch.step.action = KOSHI_COMPARE;
    if (launch.step.part)
        koshi_launch_on_cells(multigrid, launch, NULL);
}

static void take_coefficients(KoshiMultigrid *multigrid, int part) {
    int dims = multigrid->domain->grid->dims;
    if (!multigrid->box)
        describe_finest(multigrid);
    if (part < dims) {
        take_profiles(multigrid, part);
        return;
    }
    if (part == dims)
        choose_levels(multigrid);
    aggregate(multigrid, 1, part < 3 * dims ? KOSHI_COUPLINGS + part - dims : KOSHI_GROUNDING);
    for (int level = 1; part == 3 * dims && level < multigrid->launch.levels; level++) {
        for (int array = KOSHI_GROUNDING; level > 1 && array < KOSHI_COUPLINGS + 2 * dims; array++)
            aggregate(multigrid, level, array);
        finish_level(multigrid, level);
    }
}

// ---- The cycle

static void take_steps(KoshiMultigrid *multigrid, int first, int end) {
    const KoshiBoxGrids *grids = multigrid->box;
    KoshiEngine *engine = multigrid->domain->engine;
    KoshiMultigridLaunch launch = multigrid->launch;
    KoshiMultigridStep step = koshi_step_of_cycle(&launch, first);
    const KoshiBoxLevel *level = &grids->levels[step.level];
    int read = step.level + (step.action == KOSHI_PROLONG);
    if (step.action == KOSHI_RESTRICT)
        fetch_children(multigrid, step.level, step.from);
    else if (read < grids->split_levels)
        koshi_exchange_level(multigrid, read, step.from, 1);
    launch.first_step = first;
    launch.end_step = end;
    launch.slot = engine->scalars ? (long)engine->slot : 0;
    if (end > first + 1 && multigrid->described->tile_items)
        koshi_take_steps_in_tiles(multigrid, launch);
    else
        launch_kernel(multigrid, "koshi_cycle", launch,
                      end > first + 1 ? 1 : groups_for(multigrid, level->first, level->end), engine->scalars);
    if (step.action == KOSHI_RESTRICT && step.level == grids->split_levels)
        koshi_exchange_level(multigrid, step.level, KOSHI_SOURCE_ARRAY, 2);
    if (koshi_step_of_cycle(&launch, end - 1).level == 0)
        memset(koshi_field_copy(engine, multigrid->described->defect, 0)->halo, 0, sizeof(int[3]));
}

const KoshiMultigridOperations koshi_box_multigrid = {.take_coefficients = take_coefficients, .take_steps = take_steps};
