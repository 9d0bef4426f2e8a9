// On a GPU, a launch costs more than a step of a small level does. So a work-group takes a tile through all three steps
// of the way down, or of the way up, with a cell for each work-item and the values in local memory. The levels that are
// one tile each share a launch.
typedef struct {
    int index[3];
    int beside[2 * KOSHI_GRID_DIMS]; // the items that have its neighbours, or else itself
    bool exists, is_own;             // in the grid, and not in the tile's margin
} KoshiTileCell;

KOSHI_INLINE void koshi_locate(KoshiTileCell *cell, global const KoshiBoxLevel *level) {
    const int item = get_local_id(0);
    uint rest = item, tiles = get_group_id(0), stride = 1;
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

KOSHI_INLINE KoshiCoarse koshi_relaxed_in_tile(const KoshiTileCell *cell, const KoshiEquation *equation,
                                               KoshiCoarse source, local const KoshiCoarse *old,
                                               KoshiMultigridStep step) {
    KoshiCoarse beside[2 * KOSHI_GRID_DIMS];
#pragma unroll
    for (int side = 0; side < 2 * KOSHI_GRID_DIMS; side++)
        beside[side] = old[cell->beside[side]];
    return koshi_relaxed(equation, source, old[get_local_id(0)], beside, step);
}

// Level 0 takes the correction in place of its defect.
KOSHI_INLINE void koshi_give_to_children(global const KoshiBoxLevel *level, global const int *tables,
                                         global KoshiCoarse *fine, bool adds, const int *index, KoshiCoarse value) {
    int first[3] = {0}, is_pair[3] = {0};
#pragma unroll
    for (int axis = 0; axis < KOSHI_GRID_DIMS; axis++) {
        global const int *starts = tables + level->starts[axis] + index[axis];
        first[axis] = starts[0];
        is_pair[axis] = starts[1] - starts[0] - 1;
    }
    fine += koshi_row_place(level - 1, KOSHI_SOLUTION_ARRAY, get_group_id(1), first[1], first[2]) + first[0];
    // A child that is missing stands for one that is there, and gets the same value.
    long places[1 << KOSHI_GRID_DIMS];
    KoshiCoarse sums[1 << KOSHI_GRID_DIMS];
#pragma unroll
    for (int child = 0; child < 1 << KOSHI_GRID_DIMS; child++) {
        places[child] = (child & is_pair[0]) + (child / 2 & is_pair[1]) * level[-1].row +
                        (child / 4 & is_pair[2]) * level[-1].plane;
        sums[child] = adds ? fine[places[child]] + value : value;
    }
#pragma unroll
    for (int child = 0; child < 1 << KOSHI_GRID_DIMS; child++)
        fine[places[child]] = sums[child];
}

#define KOSHI_A_TILE __attribute__((reqd_work_group_size(KOSHI_TILE_ITEMS, 1, 1)))

kernel void KOSHI_A_TILE koshi_cycle_in_tiles(KoshiMultigridLaunch launch, global const KoshiBoxLevel *restrict levels,
                                              global const int *restrict tables, global KoshiCoarse *data,
                                              global KoshiCoarse *field, global const long *restrict scalars) {
    local KoshiCoarse before[KOSHI_TILE_ITEMS], after[KOSHI_TILE_ITEMS];
    const int item = get_local_id(0), component = get_group_id(1);
    const int end = koshi_has_halted(scalars, &launch) ? 0 : launch.end_step;
    for (int number = launch.first_step; number < end; number += 3) {
        const KoshiMultigridStep first = koshi_step_of_cycle(&launch, number);
        const bool descends = first.action == KOSHI_RESTRICT;
        global const KoshiBoxLevel *level = levels + first.level;
        global KoshiCoarse *fine = first.level == 1 ? field : data, *own = data;
        KoshiTileCell cell = {.exists = false, .is_own = false};
        KoshiEquation equation;
        KoshiCoarse source, value = 0;
        if (item < level->tile[0] * level->tile[1] * level->tile[2])
            koshi_locate(&cell, level);
        if (cell.exists) {
            own += koshi_row_place(level, 0, component, cell.index[1], cell.index[2]) + cell.index[0];
            koshi_load_equation(&equation, own, level->array);
        }
        if (cell.exists && descends) {
            KoshiChildren children;
            koshi_find_children(&children, level, tables, fine, first,
                                (KoshiSpan){0, 0, cell.index[1], cell.index[2], component});
            source = koshi_sum_of_children(&children, tables + level->starts[0] + cell.index[0]);
            value = first.weight * equation.relaxation * source;
        } else if (cell.exists) {
            source = own[KOSHI_SOURCE_ARRAY * level->array];
            value = own[KOSHI_SOLUTION_ARRAY * level->array];
        }
        before[item] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (cell.exists)
            value = koshi_relaxed_in_tile(&cell, &equation, source, before,
                                          koshi_step_of_cycle(&launch, number + descends));
        after[item] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (cell.is_own) {
            const KoshiCoarse last = koshi_relaxed_in_tile(&cell, &equation, source, after,
                                                           koshi_step_of_cycle(&launch, number + descends + 1));
            if (descends) {
                own[KOSHI_SOURCE_ARRAY * level->array] = source;
                own[KOSHI_SOLUTION_ARRAY * level->array] = value;
                own[KOSHI_SCRATCH_ARRAY * level->array] = last;
            } else {
                koshi_give_to_children(level, tables, fine, first.level > 1, cell.index, last);
            }
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
