// The Multiple Wave Front order among ranks (Nakamoto et al. 2001). The bundles of each octant go in waves, and a rank
// with w others upwind of it sweeps wave m at stage m + w. All eight octants are under way at once.
#include "ray/rays.h"
#include "run/run.h"

#include <stdlib.h>

// With so many waves for each rank that a wave must pass, even one octant keeps the ranks busy for 4/5 of the stages.
enum { WAVES_A_RANK = 4 };

// The rank beyond a side of this one's box, or -1.
static int rank_beyond(const KoshiDomain *domain, int side) {
    int place[3] = {domain->place[0], domain->place[1], domain->place[2]}, axis = side / 2;
    place[axis] += side % 2 ? 1 : -1;
    return place[axis] >= 0 && place[axis] < domain->parts[axis] ? koshi_rank_at(domain, place) : -1;
}

int koshi_shared_sides(const KoshiDomain *domain, const KoshiBundle *bundle) {
    int shared = 0;
    for (int k = 0; k < 3; k++) {
        shared |= rank_beyond(domain, bundle->side[k]) >= 0 ? KOSHI_ENTERS << k : 0;
        shared |= rank_beyond(domain, bundle->side[k] ^ 1) >= 0 ? KOSHI_LEAVES << k : 0;
    }
    return shared;
}

int koshi_ranks_upwind(const KoshiDomain *domain, const KoshiCourse *course) {
    int upwind = 0;
    for (int axis = 0; axis < 3; axis++)
        upwind += course->unit[axis] < 0 ? domain->parts[axis] - 1 - domain->place[axis] : domain->place[axis];
    return upwind;
}

int koshi_waves_to_overlap(const KoshiDomain *domain) {
    const int *parts = domain->parts;
    return WAVES_A_RANK * (parts[0] + parts[1] + parts[2] - 3);
}

// No more rays of a direction pass a face than it has cells.
int koshi_count_waves(KoshiDomain *domain, const KoshiRay *ray, int most) {
    const int *parts = domain->parts;
    double face_cells = 0;
    for (int axis = 0; axis < 3; axis++) {
        int64_t extent = (domain->grid->cells[axis] - 1) / parts[axis] + 1;
        face_cells += (double)koshi_min_int(parts[axis] - 1, 2) * (double)koshi_largest_part(domain) / (double)extent;
    }
    double bytes = face_cells * ray->directions * ray->scalars * (double)koshi_type_size(ray->real);
    double to_fit = fmin(ceil(bytes / koshi_room_for_waiting_rays(domain)), ray->directions);
    int64_t to_overlap = koshi_min_int(koshi_waves_to_overlap(domain), most);
    return (int)koshi_highest_of_ranks(domain->ranks, koshi_max_int(koshi_max_int((int64_t)to_fit, to_overlap), 1));
}

// ---- Offsets in messages

static int code_of(const KoshiAimed *aimed, const KoshiSweep *sweep, int segment) {
    const char *record =
        (const char *)aimed->building + sweep->segments + koshi_segment_size(aimed->ray) * (size_t)segment;
    return *(const int *)(record + 2 * koshi_type_size(aimed->ray->real));
}

// Gives each segment of a bundle that enters or leaves by one axis its place, from `first` on, and then their end. They
// go by direction, so that a ray has the same place on the rank that it leaves and on the one that it enters.
static long list_bundle_offsets(KoshiAimed *aimed, const KoshiSweep *sweep, const KoshiBundle *bundle, int axis,
                                bool leaves, long first) {
    const int *starts = (const int *)((char *)aimed->building + sweep->starts) + bundle->first_start;
    long *offsets = (long *)((char *)aimed->building + sweep->offsets), next[KOSHI_MOST_AT_ONCE + 1] = {first};
    long size = (long)aimed->ray->scalars * (axis == 1 ? 1 : bundle->extent[1]) * (axis == 2 ? 1 : bundle->extent[2]);
    int bit = (leaves ? KOSHI_LEAVES : KOSHI_ENTERS) << axis, end = starts[KOSHI_PHASES * bundle->extent[0]];
    for (int segment = starts[0]; segment < end; segment++) {
        int code = code_of(aimed, sweep, segment);
        next[(code >> KOSHI_PLACE_SHIFT) / sweep->places + 1] += code & bit ? size : 0;
    }
    for (int member = 0; member < KOSHI_MOST_AT_ONCE; member++)
        next[member + 1] += next[member];
    for (int segment = starts[0]; segment < end; segment++) {
        int code = code_of(aimed, sweep, segment), member = (code >> KOSHI_PLACE_SHIFT) / sweep->places;
        if (!(code & bit))
            continue;
        offsets[2 * segment + leaves] = next[member];
        next[member] += size;
    }
    return next[KOSHI_MOST_AT_ONCE];
}

static long list_side_offsets(KoshiAimed *aimed, const KoshiSweep *sweep, const int range[2], int side, bool leaves,
                              long first) {
    const KoshiBundle *bundles = aimed->building;
    for (const KoshiBundle *bundle = bundles + range[0]; bundle < bundles + range[1]; bundle++)
        for (int axis = 0; axis < 3; axis++)
            if ((bundle->side[axis] ^ leaves) == side && bundle->shared & (leaves ? KOSHI_LEAVES : KOSHI_ENTERS)
                                                                              << axis)
                first = list_bundle_offsets(aimed, sweep, bundle, axis, leaves, first);
    return first;
}

void koshi_list_offsets(KoshiDomain *domain, KoshiAimed *aimed, KoshiPattern *pattern) {
    size_t real = koshi_type_size(aimed->ray->real), most = 0;
    for (int k = 0; k < pattern->stage_count; k++) {
        KoshiStage *stage = &pattern->stages[k];
        const int range[2] = {k ? stage[-1].end : 0, stage->end};
        long first = 0;
        for (int leaves = false; leaves <= true; leaves++)
            for (int side = 0; side < 6; side++) {
                long end = list_side_offsets(aimed, &pattern->sweep, range, side, leaves, first);
                (leaves ? stage->leaving : stage->arriving)[side] = real * (size_t)(end - first);
                first = end;
            }
        most = (size_t)koshi_max_int((int64_t)most, first);
    }
    koshi_size_ray_buffer(domain, aimed, KOSHI_PASSING, (double)(real * most));
}

// ---- Sweeping

// Sends what a stage has left, and takes in what the next one needs.
static void exchange(KoshiDomain *domain, const KoshiAimed *aimed, const KoshiStage *stage) {
    KoshiExchange *plan =
        koshi_plan_exchange(domain->ranks, aimed->buffers[KOSHI_PASSING], aimed->buffers[KOSHI_PASSING]);
    size_t arrived = 0;
    for (int side = 0; side < 6; side++)
        arrived += stage->arriving[side];
    for (int side = 0; side < 6; side++) {
        int rank = rank_beyond(domain, side);
        koshi_add_message(plan, true, (KoshiMessage){rank, arrived + plan->out.bytes, stage->leaving[side]});
        koshi_add_message(plan, false, (KoshiMessage){rank, plan->in.bytes, stage[1].arriving[side]});
    }
    koshi_exchange(plan);
}

void koshi_run_pipeline(KoshiDomain *domain, KoshiAimed *aimed,
                        void (*launch)(KoshiDomain *domain, const KoshiAimed *aimed, int first, int end)) {
    const KoshiPattern *pattern = &aimed->whole;
    koshi_prepare(domain, aimed->ray->tuned); // together, as ranks launch at different times
    koshi_fetch_halos(domain);
    for (int k = 0, first = 0; k < pattern->stage_count; first = pattern->stages[k++].end) {
        if (first < pattern->stages[k].end)
            launch(domain, aimed, first, pattern->stages[k].end);
        if (k + 1 < pattern->stage_count)
            exchange(domain, aimed, &pattern->stages[k]);
    }
}
