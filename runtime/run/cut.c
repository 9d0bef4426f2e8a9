// Cuts the box into work-groups. A schedule fixes the tile; how long a stretch of the last axis should be depends on
// the size of the grid and of the device, which only the runtime knows.
#include "run/run.h"

enum { PIECE_ALIGNMENT = 16, MOST_WAVES = 24 };

static int64_t parts(int64_t length, int64_t size) {
    return (length + size - 1) / size;
}

// Long stretches waste less on their overlap, but groups run in waves of `slots`, and a ragged last wave idles the
// rest.
static int best_stretch(int64_t length, int64_t tiles, int64_t slots, int overlap, double raggedness) {
    int64_t best = length;
    double least = INFINITY;
    for (int waves = 1; waves <= MOST_WAVES; waves++) {
        int64_t size = parts(length, koshi_clamp_int(waves * slots / tiles, 1, length));
        int64_t needed = parts(parts(length, size) * tiles, slots);
        double time = ((double)needed + (needed > 1 || tiles * parts(length, size) > slots / 2 ? raggedness : 0)) *
                      (double)(size + overlap);
        if (time < least) {
            least = time;
            best = size;
        }
    }
    return (int)best;
}

// Pieces of equal size, so that no core waits long for another.
static int even_size(int extent, int largest, int alignment) {
    return (int)(parts(parts(extent, parts(extent, largest)), alignment) * alignment);
}

KoshiDispatch koshi_cut_box(const KoshiRun *run, const KoshiKernel *kernel) {
    return koshi_cut_part(run, kernel, &run->box);
}

KoshiDispatch koshi_cut_part(const KoshiRun *run, const KoshiKernel *kernel, const KoshiBox *box) {
    KoshiDispatch dispatch = {0};
    KoshiWork *work = &dispatch.work;
    const int *extent = box->extent;
    bool pieces = kernel->launch == KOSHI_BY_PIECES;
    int64_t tiles = 1;
    for (int axis = 0; axis < 3; axis++) {
        int tile = kernel->tile[axis];
        if (tile == 0)
            tile = best_stretch(extent[axis], tiles, (int64_t)run->device.units * kernel->resident, kernel->overlap,
                                pieces ? 0 : 0.5);
        else if (pieces)
            tile = even_size(extent[axis], tile, axis == 0 ? PIECE_ALIGNMENT : 1);
        work->size[axis] = tile;
        work->count[axis] = (int)parts(extent[axis], tile);
        tiles *= work->count[axis];
        dispatch.groups[axis] = pieces ? 1 : (size_t)work->count[axis];
    }
    if (pieces)
        dispatch.groups[0] = (size_t)koshi_min_int(tiles, run->device.units);
    return dispatch;
}
