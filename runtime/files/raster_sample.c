// Multilinear sampling. A window is cut into tiles, each of which needs a bounded lattice of the file's points.
// A cell's value does not depend on the window or the tile that it is in.
#include "files/raster.h"

#include <stdlib.h>

// The most points of a lattice along each axis, by the raster's number of axes.
static const int64_t LATTICE_SIDE[4][3] = {{1, 1, 1}, {1 << 16, 1, 1}, {4096, 512, 1}, {256, 128, 64}};

typedef struct {
    KoshiRaster *raster;
    const KoshiSource *source;
    KoshiError *error;
    KoshiWindow window;
    KoshiTap *taps[3];  // for each cell of the window, into the file's axis
    KoshiTap *local[3]; // the same, into the tile's lattice
    int64_t side[3];
    int64_t begin[3], end[3]; // the tile, within the window
    KoshiLattice lattice;
    double *line; // the lattice, interpolated to one row of cells
    double *values;
} Sampler;

static inline double blend(double below, double above, double weight) {
    return weight == 0 ? below : below + weight * (above - below);
}

// Cells come in order, so an index that is already listed is one of the last two.
static int64_t place_of(KoshiLattice *lattice, int d, int64_t index) {
    int64_t count = lattice->count[d];
    for (int64_t place = count - 1; place >= 0 && place >= count - 2; place--)
        if (lattice->indices[d][place] == index)
            return place;
    lattice->indices[d][count] = index;
    return lattice->count[d]++;
}

// Takes as many cells from `begin` on as the lattice has room for.
static void cut_tile(Sampler *sampler, int d, int64_t begin) {
    KoshiLattice *lattice = &sampler->lattice;
    int64_t cell = begin;
    for (lattice->count[d] = 0; cell < sampler->window.count[d] && lattice->count[d] + 2 <= sampler->side[d]; cell++) {
        KoshiTap tap = sampler->taps[d][cell];
        tap.below = place_of(lattice, d, tap.below);
        tap.above = place_of(lattice, d, tap.above);
        sampler->local[d][cell] = tap;
    }
    sampler->begin[d] = begin;
    sampler->end[d] = cell;
}

static void interpolate_row(const Sampler *sampler, int64_t j, int64_t k) {
    const KoshiLattice *lattice = &sampler->lattice;
    KoshiTap y = sampler->local[1][j], z = sampler->local[2][k];
    int64_t width = lattice->count[0], plane = width * lattice->count[1];
    const double *lower = lattice->values + z.below * plane, *upper = lattice->values + z.above * plane;
    double *line = sampler->line;
    for (int64_t i = 0; i < width; i++)
        line[i] = blend(blend(lower[y.below * width + i], lower[y.above * width + i], y.weight),
                        blend(upper[y.below * width + i], upper[y.above * width + i], y.weight), z.weight);
    double *row = sampler->values + (k * sampler->window.count[1] + j) * sampler->window.count[0];
    const KoshiTap *x = sampler->local[0];
    for (int64_t i = sampler->begin[0]; i < sampler->end[0]; i++)
        row[i] = blend(line[x[i].below], line[x[i].above], x[i].weight);
    for (int64_t i = sampler->begin[0]; sampler->source->is_optional && i < sampler->end[0]; i++)
        if (x[i].is_outside || y.is_outside || z.is_outside)
            row[i] = -INFINITY;
}

static bool sample_tile(Sampler *sampler) {
    if (!koshi_raster_gather(sampler->raster, sampler->source, &sampler->lattice, sampler->error))
        return false;
    for (int64_t k = sampler->begin[2]; k < sampler->end[2]; k++)
        for (int64_t j = sampler->begin[1]; j < sampler->end[1]; j++)
            interpolate_row(sampler, j, k);
    return true;
}

static bool sample_tiles(Sampler *sampler, int depth) {
    if (depth == 3)
        return sample_tile(sampler);
    int d = sampler->raster->order[depth];
    for (int64_t begin = 0; begin < sampler->window.count[d]; begin = sampler->end[d]) {
        cut_tile(sampler, d, begin);
        if (!sample_tiles(sampler, depth + 1))
            return false;
    }
    return true;
}

static bool allocate(Sampler *sampler) {
    bool ok = true;
    int64_t points = 1;
    for (int d = 0; d < 3; d++) {
        int64_t cells = sampler->window.count[d], most = LATTICE_SIDE[sampler->raster->dims][d];
        int64_t side = 2 * cells < most ? 2 * cells : most;
        sampler->side[d] = side + 2;
        points *= d < sampler->raster->dims ? sampler->side[d] : 1;
        sampler->taps[d] = calloc(cells, sizeof(KoshiTap)); // zeros suit an axis that the file lacks
        sampler->local[d] = calloc(cells, sizeof(KoshiTap));
        sampler->lattice.indices[d] = calloc(sampler->side[d], sizeof(int64_t));
        ok = ok && sampler->taps[d] && sampler->local[d] && sampler->lattice.indices[d];
    }
    sampler->lattice.values = malloc(points * sizeof(double));
    sampler->line = malloc(sampler->side[0] * sizeof(double));
    return ok && sampler->lattice.values && sampler->line;
}

static void release(Sampler *sampler) {
    for (int d = 0; d < 3; d++) {
        free(sampler->taps[d]);
        free(sampler->local[d]);
        free(sampler->lattice.indices[d]);
    }
    free(sampler->lattice.values);
    free(sampler->line);
}

bool koshi_raster_sample(KoshiRaster *raster, const KoshiSource *source, const KoshiGrid *grid,
                         const KoshiWindow *window, double *values, KoshiError *error) {
    Sampler sampler = {.raster = raster, .source = source, .error = error, .window = *window, .values = values};
    for (int d = 0; d < 3; d++) {
        if (d >= grid->dims)
            sampler.window.count[d] = 1;
        if (sampler.window.count[d] <= 0)
            return true;
    }
    bool ok = allocate(&sampler) ? koshi_raster_locate(raster, source, grid, &sampler.window, sampler.taps, error) &&
                                       sample_tiles(&sampler, 0)
                                 : koshi_files_no_memory(raster->path, error);
    release(&sampler);
    return ok;
}
