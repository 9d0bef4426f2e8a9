// The V-cycle over the coarse grids of any kind of domain.
#include "solver/multigrid.h"

enum { SMALL_ON_GPU = 1024, SMALL_ON_CPU = 20000 };

// A symmetric operator is smoothed by Chebyshev's polynomial of degree 2, for the eigenvalues that a coarser grid can't
// hold. Any other takes plain damped sweeps.
void koshi_open_multigrid(KoshiMultigrid *multigrid, KoshiDomain *domain, const KoshiSolver *described) {
    static const double least_eigenvalues[] = {0.5, 0.25, 0.18};
    double least = least_eigenvalues[domain->grid->dims - 1];
    *multigrid = (KoshiMultigrid){domain, described, .type = domain->model->fields[described->defect].type,
                                  .launch = {.components = domain->model->fields[described->defect].elements,
                                             .is_symmetric = described->is_symmetric}};
    for (int k = 0; k < 2; k++)
        multigrid->launch.sweeps[k] =
            described->is_symmetric ? (float)(2 / (1 + least + (1 - least) * (k ? -M_SQRT1_2 : M_SQRT1_2))) : 1;
}

bool koshi_is_small_level(const KoshiMultigrid *multigrid, int64_t cells) {
    return cells * multigrid->launch.components <= (multigrid->domain->device->gpu ? SMALL_ON_GPU : SMALL_ON_CPU);
}

// The steps between the small levels are taken together. Unless they are in tiles, those that join them to a larger
// level are launched alone.
void koshi_take_cycle(KoshiMultigrid *multigrid) {
    int steps = 6 * (multigrid->launch.levels - 1),
        large = 3 * (multigrid->first_small - 1) + !multigrid->described->tile_items;
    for (int first = 0, end; first < steps; first = end) {
        end = first == large && 2 * large < steps ? steps - large : first + 1;
        multigrid->described->multigrid->take_steps(multigrid, first, end);
    }
}
