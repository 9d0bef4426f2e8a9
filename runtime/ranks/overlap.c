// Hides an exchange behind the cells that need none of it.
#include "ranks/halos.h"

// Kernels store whole vectors from the start of a row, so cuts across x fall on multiples of this.
enum { ROW_ALIGNMENT = 32 };

typedef struct {
    int first[3], end[3];
} Part;

static void launch_part(KoshiRun *run, int kernel, const KoshiDispatch *whole, Part part) {
    KoshiBox box = run->box;
    const long strides[] = {1, box.row, box.plane};
    for (int axis = 0; axis < 3; axis++) {
        box.first += strides[axis] * part.first[axis];
        box.origin[axis] += part.first[axis];
        box.table_first[axis] += part.first[axis];
        box.extent[axis] = part.end[axis] - part.first[axis];
        if (box.extent[axis] == 0)
            return;
    }
    KoshiDispatch dispatch = koshi_cut_part(run, &run->model->kernels[kernel], &box);
    dispatch.work.first_step = whole->work.first_step;
    dispatch.uniforms = whole->uniforms;
    koshi_launch_prepared(run, kernel, &box, &dispatch);
}

// False if too little of the box is interior to pay for the launches of its rims.
static bool find_interior(const KoshiRun *run, const int halo[3], Part *interior) {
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
    Part interior, rest = {{0}, {run->box.extent[0], run->box.extent[1], run->box.extent[2]}};
    koshi_prepare(run, kernel);
    bool exchanges = koshi_begin_exchange(run),
         overlaps = exchanges && find_interior(run, run->model->kernels[kernel].halo, &interior);
    if (overlaps)
        launch_part(run, kernel, dispatch, interior);
    if (exchanges)
        koshi_end_exchange(run);
    if (!overlaps)
        launch_part(run, kernel, dispatch, rest);
    for (int axis = 2; overlaps && axis >= 0; axis--) {
        Part low = rest, high = rest;
        low.end[axis] = rest.first[axis] = interior.first[axis];
        high.first[axis] = rest.end[axis] = interior.end[axis];
        launch_part(run, kernel, dispatch, low);
        launch_part(run, kernel, dispatch, high);
    }
}
