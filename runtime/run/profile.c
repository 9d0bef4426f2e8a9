// Reductions that keep some axes, and so give a profile or a map. A work-item totals a brick of cells that is one cell
// thick along those. A GPU merges its own bricks, and the host merges a CPU's.
#include "run/calls.h"
#include "run/queries.h"

enum { BRICKS_A_GPU_UNIT = 512, BRICKS_A_CORE = 64, ROWS_IN_CACHE = 256, LANES = 32, MOST_BYTES = 32 << 20 };

typedef struct KoshiProfiles {
    KoshiBuffer *bricks, *merged;
    KoshiHostBuffer copy, totals;
} KoshiProfiles;

typedef struct {
    const KoshiQuery *query;
    KoshiDomain *domain;
    int64_t strides[3]; // in the result, by axis; 0 for one that is reduced
    int64_t bins;
    int group; // of its kernel; 1 unless that is for a GPU
    KoshiTotal *totals;
} Profile;

static Profile begin_profile(KoshiRun *run, const KoshiQuery *query) {
    Profile profile = {query, koshi_domain_of_kernel(run, query->kernel), .bins = 1,
                       .group = run->model->kernels[query->kernel].group[0]};
    for (int k = query->kept_count - 1; k >= 0; k--) {
        profile.strides[query->kept[k]] = profile.bins;
        profile.bins *= profile.domain->grid->cells[query->kept[k]];
    }
    size_t count = (size_t)(profile.bins * query->elements);
    profile.totals = koshi_reserve(run->scope, &run->results->profiles->totals, sizeof(KoshiTotal) * count);
    for (size_t k = 0; k < count; k++)
        koshi_total_clear(&profile.totals[k], koshi_kind_of_total(query));
    return profile;
}

// A GPU's lanes take turns along x. Where a CPU keeps x, a brick's rows must stay in the cache for the next brick.
static KoshiWindow cut_into_bricks(const Profile *profile, int size[3]) {
    const KoshiDevice *device = profile->domain->device;
    bool for_gpu = profile->group > 1;
    const int *extent = profile->domain->box.extent;
    int64_t wanted = (int64_t)device->units * (for_gpu ? BRICKS_A_GPU_UNIT : BRICKS_A_CORE), rows = ROWS_IN_CACHE;
    KoshiWindow bricks = {.count = {for_gpu ? koshi_min_int(LANES, extent[0]) : 1, 1, 1}};
    for (int axis = 0; axis < 3; axis++)
        bricks.count[axis] = profile->strides[axis] ? extent[axis] : bricks.count[axis];
    for (int axis = 2; axis > 0; axis--)
        if (!profile->strides[axis])
            bricks.count[axis] = koshi_clamp_int(wanted / koshi_window_cells(&bricks), 1, extent[axis]);
    for (int axis = 0; axis < 3; axis++) {
        size[axis] = (int)((extent[axis] - 1) / bricks.count[axis] + 1);
        if (profile->strides[0] && !for_gpu)
            rows /= size[axis] = (int)koshi_min_int(size[axis], rows);
        bricks.count[axis] = axis ? (extent[axis] - 1) / size[axis] + 1 : bricks.count[axis];
    }
    return bricks;
}

static size_t bytes_of(const Profile *profile, const KoshiWindow *bricks) {
    return sizeof(KoshiTotal) * (size_t)(koshi_window_cells(bricks) * profile->query->elements);
}

static void merge_along(KoshiRun *run, const Profile *profile, KoshiWindow *bricks, int axis) {
    KoshiProfiles *room = run->results->profiles;
    int kind = koshi_kind_of_total(profile->query), inner = profile->query->elements;
    int length = (int)bricks->count[axis], most = LANES;
    for (int k = 0; k < axis; k++)
        inner *= (int)bricks->count[k];
    bricks->count[axis] = (length + most - 1) / most;
    int count = (int)koshi_window_cells(bricks) * profile->query->elements;
    koshi_grow(run->queue, &room->merged, bytes_of(profile, bricks));
    KoshiBuffer *from = room->bricks;
    room->bricks = room->merged;
    room->merged = from;
    koshi_launch_helper(run->queue, "koshi_merge_bricks", (int[]){LANES, 1},
                        (size_t[]){(size_t)count / LANES + 1, 1, 1},
                        KOSHI_ARGUMENTS(koshi_passed_buffer(from), koshi_passed_buffer(room->bricks), KOSHI_PASS(kind),
                                        KOSHI_PASS(count), KOSHI_PASS(inner), KOSHI_PASS(length), KOSHI_PASS(most)));
}

// The window becomes that of the totals which it gives.
static const KoshiTotal *total_bricks(KoshiRun *run, const Profile *profile, KoshiWindow *some, KoshiWork work) {
    KoshiProfiles *room = run->results->profiles;
    size_t groups = (size_t)((koshi_window_cells(some) - 1) / profile->group + 1);
    koshi_grow(run->queue, &room->bricks, bytes_of(profile, some));
    KoshiDispatch dispatch = {work, {groups, 1, 1}, .buffers[KOSHI_RESULTS] = room->bricks};
    for (int axis = 0; axis < 3; axis++) {
        dispatch.work.first[axis] = (int)some->first[axis];
        dispatch.work.count[axis] = (int)some->count[axis];
    }
    profile->domain->operations->launch(profile->domain, profile->query->kernel, &dispatch);
    for (int axis = 0; axis < 3 && profile->group > 1; axis++)
        while (!profile->strides[axis] && some->count[axis] > 1)
            merge_along(run, profile, some, axis);
    size_t bytes = bytes_of(profile, some);
    koshi_read_buffer(room->bricks, 0, bytes, koshi_reserve(run->scope, &room->copy, bytes));
    return room->copy.data;
}

static void merge_bricks(const Profile *profile, const KoshiWindow *some, const KoshiTotal *totals) {
    int elements = profile->query->elements, kind = koshi_kind_of_total(profile->query);
    int64_t first = 0;
    for (int axis = 0; axis < 3; axis++)
        first += (profile->domain->box.origin[axis] + some->first[axis]) * profile->strides[axis];
    for (int64_t z = 0; z < some->count[2]; z++)
        for (int64_t y = 0; y < some->count[1]; y++)
            for (int64_t x = 0; x < some->count[0]; x++) {
                int64_t bin = first + x * profile->strides[0] + y * profile->strides[1] + z * profile->strides[2];
                for (int element = 0; element < elements; element++)
                    koshi_total_merge(&profile->totals[bin * elements + element], *totals++, kind);
            }
}

static void merge_ranks(const void *query, void *into, const void *from, size_t size) {
    for (size_t k = 0; k < size / sizeof(KoshiTotal); k++)
        koshi_total_merge((KoshiTotal *)into + k, ((const KoshiTotal *)from)[k], koshi_kind_of_total(query));
}

// The kernel numbers the cells along the first axis that it reduces, and then along the others in turn.
static void check_finite(KoshiRun *run, const Profile *profile) {
    int64_t bad = KOSHI_NO_BAD_CELL;
    for (int64_t k = 0; k < profile->bins * profile->query->elements; k++)
        bad = koshi_min_int(bad, profile->totals[k].bad);
    if (bad == KOSHI_NO_BAD_CELL)
        return;
    const KoshiGrid *grid = profile->domain->grid;
    int inner = !profile->strides[0] ? 0 : !profile->strides[1] ? 1 : 2;
    KoshiCell cell = {0};
    int64_t number = bad / 2 / grid->cells[inner];
    cell.index[inner] = bad / 2 % grid->cells[inner];
    for (int axis = 0; axis < 3; axis++)
        if (axis != inner) {
            cell.index[axis] = number % grid->cells[axis];
            number /= grid->cells[axis];
        }
    koshi_fail_in_cell(run, profile->query, cell, bad % 2 ? INFINITY : NAN, *run->clock);
}

// Records that are waiting may still need the last result, so they go first.
void koshi_reduce_keeping(KoshiRun *run, int index) {
    const KoshiQuery *query = &run->model->queries[index];
    if (!run->results->profiles)
        run->results->profiles = koshi_keep(run->scope, sizeof(KoshiProfiles));
    koshi_flush_steps(run);
    Profile profile = begin_profile(run, query);
    KoshiWork work = {0};
    KoshiWindow bricks = cut_into_bricks(&profile, work.size);
    work.stride[0] = (int)bricks.count[0];
    int64_t most = MOST_BYTES / (int64_t)sizeof(KoshiTotal) / query->elements, count = profile.bins * query->elements;
    for (KoshiWindow some = {0}; koshi_next_window(bricks, most, &some);) {
        KoshiWindow merged = some;
        const KoshiTotal *totals = total_bricks(run, &profile, &merged, work);
        merge_bricks(&profile, &merged, totals);
    }
    koshi_wait(run);
    if (profile.domain->split)
        koshi_combine(run->ranks, profile.totals, sizeof(KoshiTotal) * (size_t)count, merge_ranks, query);
    check_finite(run, &profile);
    for (int64_t k = 0; k < count; k++)
        koshi_store_total(run, query, k, &profile.totals[k]);
}
