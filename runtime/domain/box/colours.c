// Launches a skewed kernel: once for each colour of its pieces, which alternate along y and along z.
#include "domain/box/box.h"

enum { LAUNCH_CELLS = 1 << 15 }; // that a core computes while a launch starts

static int parts(int length, int size) {
    return (length + size - 1) / size;
}

static int64_t pieces_of_colour(const KoshiBox *box, KoshiWork *work, int colour) {
    int64_t pieces = 1;
    for (int axis = 1; axis < 3; axis++) {
        work->first[axis] = colour >> (axis - 1) & 1;
        work->count[axis] = (parts(box->extent[axis], work->size[axis]) + 1 - work->first[axis]) / 2;
        pieces *= work->count[axis];
    }
    return pieces;
}

// In cells. What lies round a seam comes from memory twice, which costs about a quarter of computing it.
static double time_of_cut(const KoshiDomain *domain, const KoshiKernel *kernel, KoshiWork work) {
    const KoshiBox *box = &domain->box;
    double cells = (double)box->extent[0] * kernel->steps, time = 0;
    for (int axis = 1; axis < 3; axis++)
        cells *= work.size[axis] + (work.size[axis] < box->extent[axis] ? 0.25 * kernel->least_tile[axis] : 0);
    for (int colour = 0; colour < 4; colour++) {
        double waves = ceil((double)pieces_of_colour(box, &work, colour) / domain->device->units);
        time += waves ? waves * cells + LAUNCH_CELLS : 0;
    }
    return time;
}

// The size of each of so many pieces, or of the narrowest that the kernel allows.
static int piece_size(const KoshiDomain *domain, const KoshiKernel *kernel, int axis, int count) {
    return (int)koshi_max_int(parts(domain->box.extent[axis], count), kernel->least_tile[axis]);
}

// Tries up to a wave of each colour more than the kernel's tile calls for.
static KoshiWork quickest_cut(const KoshiDomain *domain, const KoshiKernel *kernel) {
    const int *extent = domain->box.extent;
    int fewest = kernel->tile[1] ? parts(extent[1], kernel->tile[1]) : 1, more = 2 * domain->device->units;
    KoshiWork best = {0}, work = {0};
    double least = INFINITY;
    for (int along_y = fewest; along_y < fewest + more; along_y++)
        for (int along_z = 1; along_z <= extent[2] && (along_z - 1) * along_y <= 4 * more; along_z++) {
            work.size[1] = piece_size(domain, kernel, 1, along_y);
            work.size[2] = piece_size(domain, kernel, 2, along_z);
            double time = time_of_cut(domain, kernel, work);
            best = time < least ? work : best;
            least = fmin(time, least);
        }
    return best;
}

void koshi_launch_colours(KoshiDomain *domain, int kernel, KoshiDispatch *dispatch) {
    KoshiWork cut = quickest_cut(domain, &domain->model->kernels[kernel]);
    memcpy(dispatch->work.size, cut.size, sizeof cut.size);
    koshi_prepare(domain, kernel);
    koshi_fetch_halos(domain);
    for (int colour = 0; colour < 4; colour++) {
        dispatch->groups[0] = (size_t)pieces_of_colour(&domain->box, &dispatch->work, colour);
        dispatch->groups[1] = dispatch->groups[2] = 1;
        koshi_launch_prepared(domain->engine, kernel, &domain->box, dispatch);
    }
}
