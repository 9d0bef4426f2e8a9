// A digest of the gridded data that a model has read, for its checkpoints. It is one of the samples and not of the
// file, so a copy with another date or more variables is the same data, on any device and any number of ranks.
#include "core/blocks.h"
#include "run/run.h"

#include <stdlib.h>

enum { WINDOW_CELLS = 1 << 20, MOST_REFINED_CELLS = 1 << 20 };

// Digests of cells are added up, so each must have no trace of a pattern in its bits.
static uint64_t scrambled(uint64_t word) {
    for (int round = 0; round < 2; round++)
        word = (word ^ word >> 32) * 0x9E3779B97F4A7C15U;
    return word ^ word >> 32;
}

// A sum over the cells does not depend on how the grid is cut into windows and ranks.
uint64_t koshi_digest_samples(const KoshiRun *run, const KoshiWindow *window, const double *values) {
    uint64_t sum = 0, bits;
    for (int64_t z = 0; run->model->carriers && z < window->count[2]; z++)
        for (int64_t y = 0; y < window->count[1]; y++) {
            uint64_t row =
                scrambled(scrambled((uint64_t)(window->first[2] + z + 1)) + (uint64_t)(window->first[1] + y));
            for (int64_t x = 0; x < window->count[0]; x++) {
                memcpy(&bits, values++, sizeof bits);
                sum += scrambled(scrambled(row + (uint64_t)(window->first[0] + x)) ^ bits);
            }
        }
    return sum;
}

void koshi_note_digest(KoshiRun *run, uint64_t sum, int site) {
    if (!run->model->carriers)
        return;
    koshi_combine(run, &sum, sizeof sum, koshi_merge_sums);
    run->data_digests[site] += sum;
}

// A refined grid may sample its data anywhere on any level. The digest takes the finest level that is still small.
static KoshiGrid grid_to_digest(const KoshiRun *run) {
    int level = 0;
    while (level < KOSHI_DEEPEST_LEVEL &&
           koshi_grid_cells(run->grid) << (level + 1) * run->grid->dims <= MOST_REFINED_CELLS)
        level++;
    return koshi_grid_at_level(run->grid, level);
}

// A fault in the data is left for the real reading to report.
void koshi_digest_source(KoshiRun *run, KoshiRaster *raster, const KoshiSource *source, int site) {
    if (!run->model->carriers || !run->model->refinement)
        return;
    KoshiGrid grid = grid_to_digest(run);
    double *values = koshi_need(run, malloc(sizeof *values * WINDOW_CELLS));
    uint64_t sum = 0, number = 0;
    for (KoshiWindow window = {0}; koshi_next_window(&grid, WINDOW_CELLS, &window);)
        if (++number % (uint64_t)run->ranks.count == (uint64_t)run->ranks.rank &&
            koshi_raster_sample(raster, source, &grid, &window, values, &(KoshiError){0}))
            sum += koshi_digest_samples(run, &window, values);
    free(values);
    koshi_note_digest(run, sum, site);
}
