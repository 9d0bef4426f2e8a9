// Means over a grid's cells, for a file that is finer than they are. Each cell is cut into parts about as small as the
// file's cells, and those are sampled. So where the file's cells fit into the grid's, this is their plain mean.
#include "files/raster.h"
#include "koshi_math.h"

#include <stdlib.h>

enum { MOST_SAMPLES = 1 << 20 };

typedef struct {
    KoshiWindow cells;
    int64_t parts[3]; // of a cell
    double *sums, *counts;
} Means;

// Parts that lie outside the file don't count.
static void add_samples(const Means *means, const KoshiWindow *some, const double *samples) {
    const KoshiWindow *cells = &means->cells;
    for (int64_t k = some->first[2]; k < some->first[2] + some->count[2]; k++)
        for (int64_t j = some->first[1]; j < some->first[1] + some->count[1]; j++) {
            int64_t row =
                (k / means->parts[2] - cells->first[2]) * cells->count[1] + j / means->parts[1] - cells->first[1];
            for (int64_t i = some->first[0]; i < some->first[0] + some->count[0]; i++, samples++) {
                int64_t cell = row * cells->count[0] + i / means->parts[0] - cells->first[0];
                means->sums[cell] += *samples == -INFINITY ? 0 : *samples;
                means->counts[cell] += *samples != -INFINITY;
            }
        }
}

// Windows follow each other in the order of their cells, so a cell's sum has one order in any window.
static bool add_parts(KoshiRaster *raster, const KoshiSource *source, KoshiGrid grid, const Means *means,
                      double *samples, KoshiError *error) {
    KoshiWindow all = means->cells;
    for (int d = 0; d < 3; d++) {
        grid.cells[d] *= means->parts[d];
        all.first[d] *= means->parts[d];
        all.count[d] *= means->parts[d];
    }
    for (KoshiWindow some = {0}; koshi_next_window(all, MOST_SAMPLES, &some);) {
        if (!koshi_raster_sample(raster, source, &grid, &some, samples, error))
            return false;
        add_samples(means, &some, samples);
    }
    return true;
}

bool koshi_raster_average(KoshiRaster *raster, const KoshiSource *source, const KoshiGrid *grid,
                          const KoshiWindow *window, double *values, KoshiError *error) {
    Means means = {*window, .sums = values};
    int64_t cells = koshi_window_cells(window), parts = 1;
    for (int d = 0; d < 3; d++)
        parts *= means.parts[d] = d < grid->dims ? koshi_raster_cells_in_one(raster, grid, d) : 1;
    if (parts == 1 || cells <= 0)
        return koshi_raster_sample(raster, source, grid, window, values, error);
    means.counts = calloc((size_t)(cells + koshi_min_int(cells * parts, MOST_SAMPLES)), sizeof(double));
    if (!means.counts)
        return koshi_files_no_memory(raster->path, error);
    for (int64_t k = 0; k < cells; k++)
        values[k] = 0;
    bool is_read = add_parts(raster, source, *grid, &means, means.counts + cells, error);
    for (int64_t k = 0; k < cells; k++)
        values[k] = means.counts[k] > 0 ? values[k] / means.counts[k] : -INFINITY;
    free(means.counts);
    return is_read;
}
