// The coarse grids of one solver. The library's solver smooths the finest grid itself, and these correct what is left.
#ifndef KOSHI_SOLVER_MULTIGRID_H
#define KOSHI_SOLVER_MULTIGRID_H

#include "domain/domain.h"
#include "koshi_multigrid.h"

typedef struct {
    KoshiDomain *domain;
    const KoshiSolver *described;
    KoshiMultigridLaunch launch; // what all launches share; it has no levels while there is no need of any
    KoshiType type;              // of the levels' values
    int first_small;             // the first of the levels whose steps share launches
    KoshiBuffer *levels, *tables, *data;
    struct KoshiBoxGrids *box;
    struct KoshiGraphs *graphs;
} KoshiMultigrid;

// All are collective.
struct KoshiMultigridOperations {
    bool (*has_new_cells)(KoshiMultigrid *multigrid); // since the last call; may be NULL
    void (*take_coefficients)(KoshiMultigrid *multigrid, int part);
    void (*take_steps)(KoshiMultigrid *multigrid, int first, int end); // of the V-cycle
};

// ---- cycle.c
void koshi_open_multigrid(KoshiMultigrid *multigrid, KoshiDomain *domain, const KoshiSolver *described);
void koshi_take_cycle(KoshiMultigrid *multigrid);
bool koshi_is_small_level(const KoshiMultigrid *multigrid, int64_t cells);

#endif
