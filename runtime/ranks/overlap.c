// Hides an exchange behind the cells that need none of it.
#include "ranks/halos.h"

// Kernels store whole vectors from the start of a row, so cuts across x fall on multiples of this.
enum { ROW_ALIGNMENT = 32 };

// False if too little of the box is interior to pay for the launches of its rims.
static bool find_interior(const KoshiRun *run, const int halo[3], KoshiSubBox *interior) {
    const KoshiRanks *ranks = &run->ranks;
    double share = 1;
    for (int axis = 0; axis < 3; axis++) {
        int extent = run->box.extent[axis], step = axis ? 1 : ROW_ALIGNMENT;
        bool all_round = run->model->periodic[axis] && ranks->parts[axis] > 1;
        int low = all_round || ranks->place[axis] > 0 ? halo[axis] : 0,
            high = all_round || ranks->place[axis] < ranks->parts[axis] - 1 ? halo[axis] : 0;
        interior->first[axis] = (low + step - 1) / step * step;
        interior->end[axis] = high ? (extent - high) / step * step : extent;
        share *= fmax(interior->end[axis] - interior->first[axis], 0) / extent;
    }
    return share >= 0.5;
}

void koshi_launch_overlapped(KoshiRun *run, int kernel, const KoshiDispatch *dispatch) {
    KoshiSubBox interior, rest = {{0}, {run->box.extent[0], run->box.extent[1], run->box.extent[2]}};
    koshi_prepare(run, kernel);
    bool exchanges = koshi_begin_exchange(run),
         overlaps = exchanges && find_interior(run, run->model->kernels[kernel].halo, &interior);
    if (overlaps)
        koshi_launch_part(run, kernel, dispatch, interior);
    if (exchanges)
        koshi_end_exchange(run);
    if (!overlaps)
        koshi_launch_part(run, kernel, dispatch, rest);
    for (int axis = 2; overlaps && axis >= 0; axis--) {
        KoshiSubBox low = rest, high = rest;
        low.end[axis] = rest.first[axis] = interior.first[axis];
        high.first[axis] = rest.end[axis] = interior.end[axis];
        koshi_launch_part(run, kernel, dispatch, low);
        koshi_launch_part(run, kernel, dispatch, high);
    }
}
