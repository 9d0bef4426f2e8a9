// Cuts the small coarse grids of a uniform grid into tiles for a GPU, and launches those. The kernel is in
// compiler/emit/cl/multigrid_tiles.cl.
#include "solver/box.h"

enum { TILES_FOR_A_UNIT = 4 }; // beyond which their margins cost more than launches do

// Gives how many tiles cover the level. An axis that is cut has margins.
static double choose_tile(KoshiBoxLevel *level, int items) {
    int *tile = level->tile;
    double count = 1;
    for (int axis = 0; axis < 3; axis++)
        tile[axis] = (int)koshi_min_int(level->cells[axis], items);
    while ((int64_t)tile[0] * tile[1] * tile[2] > items)
        tile[tile[2] >= tile[1] && tile[2] >= tile[0] ? 2 : tile[1] >= tile[0]]--;
    for (int axis = 0; axis < 3; axis++) {
        int own = tile[axis] - (tile[axis] < level->cells[axis] ? 2 * KOSHI_TILE_MARGIN : 0);
        if (own < 1)
            return INFINITY;
        level->tiles[axis] = (level->cells[axis] - 1) / own + 1;
        count *= level->tiles[axis];
    }
    return count;
}

// A tile sums its cells from the finer level, so this rank must have all of that.
bool koshi_cut_into_tiles(const KoshiMultigrid *multigrid, int level) {
    double tiles = choose_tile(&multigrid->box->levels[level], multigrid->described->tile_items);
    return level > multigrid->box->split_levels &&
           tiles * multigrid->launch.components <= TILES_FOR_A_UNIT * multigrid->domain->device->units;
}

// The way up has the work-groups of the way down in reverse, round the one that the smallest levels share.
void koshi_number_tiles(KoshiMultigrid *multigrid) {
    KoshiBoxLevel *levels = multigrid->box->levels;
    int count = multigrid->launch.levels, shared = count, groups = 0, items = 0;
    for (int64_t cells = 0; shared > multigrid->first_small; shared--)
        if ((cells += koshi_level_cells(&levels[shared - 1])) > multigrid->described->tile_items)
            break;
    for (int k = 0; k < count; k++) {
        const int *tiles = levels[k].tiles;
        groups += k < multigrid->first_small || k > shared ? 0 : tiles[0] * tiles[1] * tiles[2];
        levels[k].end_group = groups;
        levels[k].first_item = items;
        items += k < shared ? 0 : (int)koshi_level_cells(&levels[k]);
    }
    multigrid->launch.earlier_groups = 0;
    multigrid->launch.groups = 2 * groups - (shared < count);
}

static int end_of_level(const KoshiMultigrid *multigrid, int group) {
    int all = multigrid->launch.groups, end = all;
    for (int k = 0; k < multigrid->launch.levels; k++) {
        int down = multigrid->box->levels[k].end_group;
        end = down > group && down < end ? down : end;
        end = all - down > group && all - down < end ? all - down : end;
    }
    return end;
}

// Only NVIDIA's work-groups are known to start in order, and to see each other's stores after a fence.
void koshi_take_steps_in_tiles(KoshiMultigrid *multigrid, KoshiMultigridLaunch launch) {
    const KoshiDomain *domain = multigrid->domain;
    launch.step.level = multigrid->first_small;
    for (int end; launch.first_group < launch.groups; launch.first_group = end) {
        end = domain->device->nvidia_generation >= 7 ? launch.groups : end_of_level(multigrid, launch.first_group);
        koshi_launch_groups(multigrid, "koshi_cycle_in_tiles", launch, (int[]){multigrid->described->tile_items, 1},
                            (size_t[]){(size_t)(end - launch.first_group) * (size_t)launch.components, 1, 1},
                            domain->engine->scalars);
    }
    multigrid->launch.earlier_groups += (unsigned)launch.groups;
}
