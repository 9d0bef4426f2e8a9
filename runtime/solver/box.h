// The coarse grids of a uniform grid. Their cells are aggregates, chosen axis by axis, and their coefficients are sums
// over those, so they suit any operator and any numbers of cells. They are the same however ranks share the grid.
#ifndef KOSHI_SOLVER_BOX_H
#define KOSHI_SOLVER_BOX_H

#include "domain/box/box.h"
#include "solver/multigrid.h"

enum { KOSHI_MOST_GRIDS = 128 };

typedef struct KoshiBoxGrids {
    KoshiBoxLevel levels[KOSHI_MOST_GRIDS];
    int cuts[KOSHI_MOST_GRIDS][3];  // tables, of the first cell in each part's share along an axis
    int split_levels;               // the first ones, of which a rank holds only its share
    bool is_coupled[3];             // along each axis, anywhere
    KoshiHostBuffer tables, widths; // the second are the finest level's, which the levels were chosen for
    int table_size;
    KoshiHostBuffer profiles, parcels;
    KoshiBuffer *messages[2]; // received, and sent or profiles
} KoshiBoxGrids;

// ---- aggregates.c

// The profiles hold two ints for each plane of each axis, for the coupling along each axis: the sum of its logarithms,
// and their number. Without them, all cells are taken as alike. Gives whether the widths are new.
bool koshi_estimate_widths(KoshiMultigrid *multigrid, const int32_t *profiles);
void koshi_choose_aggregates(KoshiMultigrid *multigrid); // for those, with the levels' cells and tables

// ---- box.c
void koshi_launch_on_cells(KoshiMultigrid *multigrid, KoshiMultigridLaunch launch, const KoshiBuffer *messages);
void koshi_launch_groups(KoshiMultigrid *multigrid, const char *name, KoshiMultigridLaunch launch, const int group[2],
                         const size_t groups[3], const KoshiBuffer *last);

// ---- box_tiles.c
bool koshi_cut_into_tiles(const KoshiMultigrid *multigrid, int level); // false if it is better off without
void koshi_number_tiles(KoshiMultigrid *multigrid);
void koshi_take_steps_in_tiles(KoshiMultigrid *multigrid, KoshiMultigridLaunch launch);

// ---- box_ranks.c
void koshi_share_levels(KoshiMultigrid *multigrid);
// Collective: gives each rank the cells that it holds of some arrays, and the halo round them.
void koshi_exchange_level(KoshiMultigrid *multigrid, int level, int first_array, int arrays);

int koshi_add_table(KoshiMultigrid *multigrid, int length); // gives its place

static inline int32_t *koshi_table_at(const KoshiMultigrid *multigrid, int place) {
    return (int32_t *)multigrid->box->tables.data + place;
}

static inline int64_t koshi_level_cells(const KoshiBoxLevel *level) {
    return (int64_t)level->cells[0] * level->cells[1] * level->cells[2];
}

#endif
