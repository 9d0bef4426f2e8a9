// On a GPU, a launch costs more than a step of a small level does. So a work-group takes a tile through all three steps
// of the way down, or of the way up, with a cell for each work-item and the values in local memory. The smallest levels
// lie side by side in one work-group, which takes them down and up.
//
// Work-groups are numbered in the order of the cycle, and start in that order. Each gets its coefficients ready, and
// then waits until those of the levels before it have finished. So one launch may hold the whole cycle.
#define KOSHI_A_TILE __attribute__((reqd_work_group_size(KOSHI_TILE_ITEMS, 1, 1)))

typedef struct {
    int level, component, index[3];
    int beside[2 * KOSHI_GRID_DIMS]; // the items that have its neighbours, or else itself
    bool exists, is_own;             // in the grid, and not in the tile's margin
} KoshiTileCell;

KOSHI_INLINE void koshi_locate_in_tile(KoshiTileCell *cell, global const KoshiBoxLevel *level, uint tiles) {
    const int item = get_local_id(0);
    uint rest = item - level->first_item, stride = 1;
    cell->index[1] = cell->index[2] = 0;
    cell->exists = cell->is_own = true;
#pragma unroll
    for (int axis = 0; axis < KOSHI_GRID_DIMS; axis++) {
        const int length = level->tile[axis], cells = level->cells[axis],
                  margin = length < cells ? KOSHI_TILE_MARGIN : 0;
        const bool is_last = axis == KOSHI_GRID_DIMS - 1;
        const int own = is_last ? rest : rest % length, tile = is_last ? tiles : tiles % level->tiles[axis];
        const int index = tile * (length - 2 * margin) - margin + own;
        const int round = level->wraps[axis] && !margin ? (length - 1) * stride : 0;
        cell->beside[2 * axis] = item + (own > 0 ? -stride : round);
        cell->beside[2 * axis + 1] = item + (own + 1 < length ? stride : -round);
        cell->index[axis] = !level->wraps[axis] ? index
                            : index < 0         ? index + cells
                            : index < cells     ? index
                                                : index - cells;
        cell->exists &= own < length && cell->index[axis] >= 0 && cell->index[axis] < cells;
        cell->is_own &= own >= margin && own < length - margin && index < cells;
        rest /= length;
        tiles /= level->tiles[axis];
        stride *= length;
    }
}

// All that a cell's steps need and that no other step changes.
typedef struct {
    KoshiEquation equation;
    KoshiChildren children;
    int columns[2]; // of the first child and the last
    global KoshiCoarse *values;
    long array, finer_array;
} KoshiTileWork;

KOSHI_INLINE void koshi_prepare_cell(KoshiTileWork *work, const KoshiTileCell *cell, global const KoshiBoxLevel *level,
                                     global const int *tables, global KoshiCoarse *data, global KoshiCoarse *field) {
    const KoshiSpan span = {cell->index[0], cell->index[0] + 1, cell->index[1], cell->index[2], cell->component};
    const KoshiMultigridStep step = {KOSHI_RESTRICT, cell->level, KOSHI_SCRATCH_ARRAY, KOSHI_SOURCE_ARRAY};
    work->values = data + koshi_row_place(level, 0, span.component, span.j, span.k) + span.first;
    work->array = level->array;
    work->finer_array = level[-1].array;
    work->columns[0] = tables[level->starts[0] + span.first];
    work->columns[1] = tables[level->starts[0] + span.end] - 1;
    koshi_load_equation(&work->equation, work->values, work->array);
    koshi_find_children(&work->children, level, tables, cell->level == 1 ? field : data, step, span);
}

KOSHI_INLINE KoshiCoarse koshi_relaxed_in_tile(const KoshiTileCell *cell, const KoshiTileWork *work, KoshiCoarse source,
                                               local const KoshiCoarse *old, int action, float weight) {
    KoshiCoarse beside[2 * KOSHI_GRID_DIMS];
#pragma unroll
    for (int side = 0; side < 2 * KOSHI_GRID_DIMS; side++)
        beside[side] = old[cell->beside[side]];
    return koshi_relaxed(&work->equation, source, old[get_local_id(0)], beside,
                         (KoshiMultigridStep){action, .weight = weight});
}

// Level 0 takes the correction in place of its defect. A child that is missing stands for one that is there.
KOSHI_INLINE void koshi_give_to_children(const KoshiTileWork *work, bool adds, KoshiCoarse value) {
    global KoshiCoarse *places[1 << KOSHI_GRID_DIMS];
    KoshiCoarse sums[1 << KOSHI_GRID_DIMS];
#pragma unroll
    for (int child = 0; child < 1 << KOSHI_GRID_DIMS; child++) {
        places[child] = (global KoshiCoarse *)work->children.rows[child / 2] + work->columns[child % 2] +
                        (KOSHI_SOLUTION_ARRAY - KOSHI_SCRATCH_ARRAY) * work->finer_array;
        sums[child] = adds ? *places[child] + value : value;
    }
#pragma unroll
    for (int child = 0; child < 1 << KOSHI_GRID_DIMS; child++)
        *places[child] = sums[child];
}

// The three steps of koshi_step_of_cycle. All work-items come here, and those of the level take part.
KOSHI_INLINE void koshi_visit(const KoshiTileCell *cell, const KoshiTileWork *work, const float *sweeps, int level,
                              bool descends, local KoshiCoarse *before, local KoshiCoarse *after) {
    const bool takes_part = cell->exists && cell->level == level;
    KoshiCoarse source = 0, value = 0;
    if (takes_part && descends) {
        source = koshi_sum_of_children(&work->children, work->columns[0], work->columns[1]);
        value = sweeps[0] * work->equation.relaxation * source;
    } else if (takes_part) {
        source = work->values[KOSHI_SOURCE_ARRAY * work->array];
        value = work->values[KOSHI_SOLUTION_ARRAY * work->array];
    }
    before[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (takes_part)
        value = koshi_relaxed_in_tile(cell, work, source, before, KOSHI_SMOOTH, sweeps[1]);
    after[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (takes_part && cell->is_own) {
        const KoshiCoarse last =
            koshi_relaxed_in_tile(cell, work, source, after, descends ? KOSHI_RESIDUAL : KOSHI_SMOOTH, sweeps[0]);
        if (descends) {
            work->values[KOSHI_SOURCE_ARRAY * work->array] = source;
            work->values[KOSHI_SOLUTION_ARRAY * work->array] = value;
            work->values[KOSHI_SCRATCH_ARRAY * work->array] = last;
        } else {
            koshi_give_to_children(work, level > 1, last);
        }
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
}

// The buffer of values starts with each component's count of the work-groups that have ended.
kernel void KOSHI_A_TILE koshi_cycle_in_tiles(KoshiMultigridLaunch launch, global const KoshiBoxLevel *restrict levels,
                                              global const int *restrict tables, global KoshiCoarse *data,
                                              global KoshiCoarse *field, global const long *restrict scalars) {
    local KoshiCoarse before[KOSHI_TILE_ITEMS], after[KOSHI_TILE_ITEMS];
    const bool has_halted = koshi_has_halted(scalars, &launch);
    const uint number = get_group_id(0), component = number % launch.components;
    const int group = launch.first_group + number / launch.components, mirrored = min(group, launch.groups - 1 - group);
    const bool descends = group == mirrored, rises = launch.groups - 1 - group == mirrored;
    int first = launch.step.level;
    while (mirrored >= levels[first].end_group)
        first++;
    const int end = descends && rises ? launch.levels : first + 1;
    KoshiTileCell cell = {first, component};
    while (cell.level + 1 < end && get_local_id(0) >= levels[cell.level + 1].first_item)
        cell.level++;
    koshi_locate_in_tile(&cell, levels + cell.level, mirrored - levels[first - 1].end_group);
    KoshiTileWork work;
    if (cell.exists)
        koshi_prepare_cell(&work, &cell, levels + cell.level, tables, data, field);

    global uint *ended = (global uint *)data + component;
    const int awaited = descends ? levels[first - 1].end_group : launch.groups - levels[first].end_group;
    koshi_await_groups(ended, launch.earlier_groups + (has_halted ? 0 : awaited));
    const int down = descends ? end - first : 0, visits = has_halted ? 0 : down + (rises ? end - first : 0);
    for (int k = 0; k < visits; k++)
        koshi_visit(&cell, &work, launch.sweeps, k < down ? first + k : end - 1 - (k - down), k < down, before, after);
    koshi_end_group(ended);
}
