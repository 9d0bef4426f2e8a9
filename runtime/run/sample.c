// The values of a cell expression over a window of the grid, for a frame or a plot.
#include "run/run.h"

static int64_t first_bad(const void *values, KoshiType type, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        if (!isfinite(koshi_number_at(values, type, k)))
            return k;
    return -1;
}

int64_t koshi_fetch_samples(KoshiRun *run, const KoshiQuery *query, int64_t cells) {
    size_t bytes = (size_t)(cells * query->elements) * koshi_type_size(query->type);
    koshi_wait(run);
    if (!bytes)
        return -1;
    koshi_check_cl(run,
                   clEnqueueReadBuffer(run->queue, run->staging, CL_TRUE, 0, bytes, koshi_slab(run), 0, NULL, NULL),
                   "running a kernel");
    bool any_bad = ((const int32_t *)run->results_copy)[KOSHI_BAD_SAMPLE];
    return any_bad ? first_bad(run->slab, query->type, cells * query->elements) : -1;
}

static int64_t samples_before(const KoshiWindow *window, const int64_t stride[3], int axis, int64_t index) {
    return koshi_clamp_int(koshi_quotient(index - window->first[axis] + stride[axis] - 1, stride[axis]), 0,
                           window->count[axis]);
}

// Those of the window's samples that a rank holds, counted in samples.
static KoshiWindow part_of(const KoshiRun *run, int rank, const KoshiWindow *window, const int64_t stride[3]) {
    KoshiWindow part;
    for (int axis = 0; axis < 3; rank /= run->ranks.parts[axis++]) {
        int place = rank % run->ranks.parts[axis];
        part.first[axis] = samples_before(window, stride, axis, koshi_part_first(run, axis, place));
        part.count[axis] =
            samples_before(window, stride, axis, koshi_part_first(run, axis, place + 1)) - part.first[axis];
    }
    return part;
}

// From an index among a part's values to one among the whole window's.
static int64_t in_window(const KoshiWindow *window, const KoshiWindow *part, int64_t index) {
    int64_t place = 0, step = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t count = koshi_max_int(part->count[axis], 1);
        place += step * (part->first[axis] + index % count);
        index /= count;
        step *= window->count[axis];
    }
    return place + step * index;
}

void koshi_check_samples(KoshiRun *run, const KoshiQuery *query, const KoshiWindow *window, const int64_t stride[3]) {
    const KoshiKernel *kernel = &run->model->kernels[query->kernel];
    KoshiWindow part = part_of(run, run->ranks.rank, window, stride);
    koshi_flush_steps(run);
    KoshiDispatch dispatch = {.buffers[KOSHI_RESULTS] = run->staging};
    for (int axis = 0; axis < 3; axis++) {
        dispatch.work.first[axis] =
            (int)(window->first[axis] + part.first[axis] * stride[axis] - run->box.origin[axis]);
        dispatch.work.stride[axis] = (int)stride[axis];
        dispatch.work.count[axis] = (int)part.count[axis];
        dispatch.groups[axis] = (size_t)((part.count[axis] + kernel->tile[axis] - 1) / kernel->tile[axis]);
    }
    koshi_launch(run, query->kernel, &dispatch);
    int64_t own = koshi_fetch_samples(run, query, koshi_window_cells(&part));
    // Twice the first bad value's place, plus 1 for an infinity.
    int64_t bad = -koshi_highest_of_ranks(
        run, own < 0 ? -INT64_MAX
                     : -(2 * in_window(window, &part, own) + !isnan(koshi_number_at(run->slab, query->type, own))));
    if (bad == INT64_MAX)
        return;
    KoshiCell cell = {0};
    for (int64_t axis = 0, rest = bad / 2; axis < 3; rest /= window->count[axis++])
        cell.index[axis] = window->first[axis] + rest % window->count[axis] * stride[axis];
    koshi_fail_in_cell(run, query, cell, bad % 2 ? INFINITY : NAN, *run->clock);
}

// One rank after another, so that the first never holds more than a window and a part.
static void gather(KoshiRun *run, const KoshiQuery *query, const KoshiWindow *window, const int64_t stride[3]) {
    size_t size = koshi_type_size(query->type);
    for (int rank = 0; rank < run->ranks.count; rank++) {
        KoshiWindow part = part_of(run, rank, window, stride);
        int64_t count = koshi_window_cells(&part) * query->elements;
        char *values = koshi_incoming(run, size * (size_t)count);
        if (rank)
            koshi_receive(run, rank, values, size * (size_t)count);
        else
            memcpy(values, run->slab, size * (size_t)count);
        koshi_complete(run, NULL);
        for (int64_t k = 0; k < count; k += part.count[0])
            memcpy((char *)run->slab + size * (size_t)in_window(window, &part, k), values + size * (size_t)k,
                   size * (size_t)part.count[0]);
    }
}

void *koshi_sample(KoshiRun *run, const KoshiQuery *query, const KoshiWindow *window, const int64_t stride[3]) {
    koshi_slab(run);
    koshi_check_samples(run, query, window, stride);
    if (run->ranks.split && run->ranks.rank == 0) {
        gather(run, query, window, stride);
    } else if (run->ranks.split) {
        KoshiWindow part = part_of(run, run->ranks.rank, window, stride);
        koshi_send(run, 0, run->slab,
                   koshi_type_size(query->type) * (size_t)(koshi_window_cells(&part) * query->elements));
        koshi_complete(run, NULL);
    }
    return run->slab;
}
