// A digest of the gridded data that a model has read, for its checkpoints. It is one of the samples and not of the
// file, so a copy with another date or more variables is the same data, on any device and any number of ranks.
#include "core/blocks.h"
#include "core/digest.h"
#include "run/run.h"

#include <stdlib.h>

enum { WINDOW_CELLS = 1 << 20, MOST_REFINED_CELLS = 1 << 20 };

// A refined grid may sample its data anywhere on any level. The digest takes the finest level that is still small.
static KoshiGrid grid_to_digest(const KoshiRun *run) {
    const KoshiRefinement *refinement = run->model->refinement;
    int level = 0;
    while (refinement && level < KOSHI_DEEPEST_LEVEL &&
           koshi_grid_cells(run->grid) << (level + 1) * run->grid->dims <= MOST_REFINED_CELLS)
        level++;
    return koshi_grid_at_level(run->grid, level);
}

// A fault in the data is left for the real reading to report.
void koshi_digest_source(KoshiRun *run, KoshiRaster *raster, const KoshiSource *source, int site) {
    if (!run->model->carriers)
        return;
    KoshiGrid grid = grid_to_digest(run);
    double *values = koshi_need(run, malloc(sizeof *values * WINDOW_CELLS));
    uint64_t sum = 0, number = 0;
    for (KoshiWindow window = {0}; koshi_next_window(&grid, WINDOW_CELLS, &window);)
        if (++number % (uint64_t)run->ranks.count == (uint64_t)run->ranks.rank &&
            koshi_raster_sample(raster, source, &grid, &window, values, &(KoshiError){0}))
            sum += koshi_digest_bytes(number, values, sizeof *values * (size_t)koshi_window_cells(&window));
    free(values);
    koshi_combine(run, &sum, sizeof sum, koshi_merge_sums);
    run->data_digests[site] += sum;
}
