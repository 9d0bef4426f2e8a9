// Hides an exchange behind the cells that need none of it.
#include "domain/box/box.h"

// False if too little of the box is interior to pay for the launches of its rims. Kernels store whole vectors from the
// start of a row, so cuts across x fall between those.
static bool find_interior(const KoshiDomain *domain, const int halo[3], KoshiSubBox *interior) {
    double share = 1;
    for (int axis = 0; axis < 3; axis++) {
        int extent = domain->box.extent[axis], step = axis ? 1 : KOSHI_WIDEST_STORE;
        bool all_round = domain->periodic[axis] && domain->parts[axis] > 1;
        int low = all_round || domain->place[axis] > 0 ? halo[axis] : 0,
            high = all_round || domain->place[axis] < domain->parts[axis] - 1 ? halo[axis] : 0;
        interior->first[axis] = (low + step - 1) / step * step;
        interior->end[axis] = high ? (extent - high) / step * step : extent;
        share *= fmax(interior->end[axis] - interior->first[axis], 0) / extent;
    }
    return share >= 0.5;
}

void koshi_launch_overlapped(KoshiDomain *domain, int kernel, const KoshiDispatch *dispatch) {
    KoshiSubBox interior, rest = {{0}, {domain->box.extent[0], domain->box.extent[1], domain->box.extent[2]}};
    koshi_prepare(domain, kernel);
    KoshiExchange *plan = koshi_plan_halos(domain);
    bool overlaps = plan && find_interior(domain, domain->model->kernels[kernel].halo, &interior);
    if (plan)
        koshi_begin_exchange(plan);
    if (overlaps)
        koshi_launch_part(domain, kernel, dispatch, interior);
    if (plan)
        koshi_end_exchange(plan, overlaps);
    if (!overlaps)
        koshi_launch_part(domain, kernel, dispatch, rest);
    for (int axis = 2; overlaps && axis >= 0; axis--) {
        KoshiSubBox low = rest, high = rest;
        low.end[axis] = rest.first[axis] = interior.first[axis];
        high.first[axis] = rest.end[axis] = interior.end[axis];
        koshi_launch_part(domain, kernel, dispatch, low);
        koshi_launch_part(domain, kernel, dispatch, high);
    }
}
