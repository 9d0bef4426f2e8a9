// Cuts the box into work-groups. A schedule fixes the tile; how long a stretch of the last axis should be depends on
// the size of the grid and of the device, which only the runtime knows.
#include "domain/box/box.h"

enum { MOST_WAVES = 24, SEGMENT_CELLS = 4096, CELLS_A_WORK_ITEM = 8 };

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

KoshiDispatch koshi_cut_box(const KoshiDomain *domain, const KoshiKernel *kernel, const KoshiBox *box) {
    KoshiDispatch dispatch = {0};
    KoshiWork *work = &dispatch.work;
    const int *extent = box->extent;
    bool pieces = kernel->launch == KOSHI_BY_PIECES;
    int64_t tiles = 1;
    for (int axis = 0; axis < 3; axis++) {
        int tile = kernel->tile[axis];
        if (tile == 0)
            tile = best_stretch(extent[axis], tiles, (int64_t)domain->device->units * kernel->resident, kernel->overlap,
                                pieces ? 0 : 0.5);
        else if (pieces)
            tile = even_size(extent[axis], tile, axis == 0 ? KOSHI_VECTOR_CELLS : 1);
        work->size[axis] = tile;
        work->count[axis] = (int)parts(extent[axis] + (extent[axis] ? kernel->overhang[axis] : 0), tile);
        tiles *= work->count[axis];
        dispatch.groups[axis] = pieces ? 1 : (size_t)work->count[axis];
    }
    if (pieces)
        dispatch.groups[0] = (size_t)koshi_min_int(tiles, domain->device->units);
    return dispatch;
}

// Work-items share the segments of rows. The largest box decides, so that all ranks have as many groups.
KoshiDispatch koshi_cut_reduction(const KoshiDomain *domain, const int group[2], int64_t most_groups) {
    int64_t cells = koshi_largest_part(domain);
    int64_t groups = koshi_clamp_int(cells / ((int64_t)CELLS_A_WORK_ITEM * group[0] * group[1]), 1, most_groups);
    int segment = (int)koshi_clamp_int(cells / (groups * group[1]) / group[0] * group[0], group[0], SEGMENT_CELLS);
    return (KoshiDispatch){{.size = {segment}, .count = {(int)parts(domain->box.extent[0], segment)}},
                           .groups = {1, (size_t)groups, 1}};
}
