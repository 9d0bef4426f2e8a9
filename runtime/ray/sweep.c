// Runs a sweep. Deposits are fixed-point, with a scale for each element of a field. The kernels report the largest, and
// a sweep whose scales didn't suit it is done again, as is one with faint cells: the fields change only at the end.
#include "ray/rays.h"

static size_t parts(int64_t length, int64_t size) {
    return (size_t)((length + size - 1) / size);
}

void koshi_launch_for_ray(KoshiRun *run, const KoshiAimed *aimed, int kernel, const KoshiPattern *pattern,
                          KoshiSweep sweep, KoshiDispatch dispatch) {
    memcpy(dispatch.buffers, aimed->buffers, sizeof dispatch.buffers);
    dispatch.buffers[KOSHI_PATTERN] = pattern->buffer;
    dispatch.sweep = &sweep;
    koshi_launch(run, kernel, &dispatch);
}

static void launch_on_cells(KoshiRun *run, const KoshiAimed *aimed, int kernel, bool surveys) {
    KoshiSweep sweep = aimed->whole.sweep;
    sweep.surveys = surveys;
    koshi_launch_for_ray(run, aimed, kernel, &aimed->whole, sweep, koshi_cut_box(run, &run->model->kernels[kernel]));
}

static void launch_walks(KoshiRun *run, const KoshiAimed *aimed, const KoshiPattern *pattern) {
    KoshiSweep sweep = pattern->sweep;
    size_t groups =
        parts(koshi_widest_plane(run, aimed), (int64_t)sweep.spread * run->model->kernels[aimed->ray->plain].group[0]);
    for (; sweep.first_bundle < sweep.count; sweep.first_bundle += KOSHI_MOST_GROUPS)
        koshi_launch_for_ray(
            run, aimed, aimed->ray->plain, pattern, sweep,
            (KoshiDispatch){
                .groups = {groups, (size_t)koshi_min_int(sweep.count - sweep.first_bundle, KOSHI_MOST_GROUPS), 1}});
}

static void launch_fan(KoshiRun *run, const KoshiAimed *aimed, int count) {
    KoshiSweep sweep = aimed->whole.sweep;
    sweep.count = count;
    koshi_launch_for_ray(
        run, aimed, aimed->ray->plain, &aimed->whole, sweep,
        (KoshiDispatch){.groups = {parts(sweep.count + 1, run->model->kernels[aimed->ray->plain].group[0]), 1, 1}});
}

// A tile needs the two before it, so the tiles of a diagonal go together: the Multiple Wave Front order (Nakamoto et
// al. 2001).
static void launch_diagonals(KoshiRun *run, const KoshiAimed *aimed, KoshiSweep sweep, int64_t bundles) {
    int diagonals = sweep.tiles[0] + sweep.tiles[1] - 1;
    for (sweep.diagonal = 0; sweep.diagonal < diagonals; sweep.diagonal++) {
        int64_t length = koshi_min_int(koshi_min_int(sweep.tiles[0], sweep.tiles[1]),
                                       koshi_min_int(sweep.diagonal + 1, diagonals - sweep.diagonal));
        koshi_launch_for_ray(run, aimed, aimed->ray->tuned, &aimed->whole, sweep,
                             (KoshiDispatch){.groups = {(size_t)length, (size_t)bundles, 1}});
    }
}

// The device then has no short diagonal to wait through.
static void launch_all_tiles(KoshiRun *run, const KoshiAimed *aimed, KoshiSweep sweep, int64_t bundles) {
    koshi_check_cl(run,
                   clEnqueueFillBuffer(run->queue, aimed->buffers[KOSHI_STATES], &(int32_t){0}, sizeof(int32_t),
                                       2 * koshi_type_size(aimed->ray->real) * (size_t)sweep.edge_bank,
                                       koshi_progress_bytes(&sweep, bundles), 0, NULL, NULL),
                   "running a kernel");
    sweep.diagonal = -1;
    koshi_launch_for_ray(
        run, aimed, aimed->ray->tuned, &aimed->whole, sweep,
        (KoshiDispatch){.groups = {(size_t)sweep.tiles[0] * (size_t)sweep.tiles[1], (size_t)bundles, 1}});
}

// OpenCL 1.2 does not promise that one work-group sees another's writes, but these devices do.
static bool groups_can_wait_for_each_other(const KoshiDevice *device) {
    return device->nvidia_generation >= 7 || (device->cpu && !device->gpu);
}

static void launch_tiles(KoshiRun *run, const KoshiAimed *aimed, int first, int end) {
    KoshiSweep sweep = aimed->whole.sweep;
    for (const int *round = aimed->whole.rounds; first < end; first = (int)koshi_max_int(first, *round++)) {
        int64_t bundles = koshi_min_int(*round, end) - first;
        sweep.first_bundle = first;
        if (bundles > 0)
            (groups_can_wait_for_each_other(&run->device) ? launch_all_tiles : launch_diagonals)(run, aimed, sweep,
                                                                                                 bundles);
    }
}

static void launch_rows(KoshiRun *run, const KoshiAimed *aimed, int first, int end) {
    KoshiSweep sweep = aimed->whole.sweep;
    size_t taken = sizeof first * (size_t)(aimed->ray->deposits + KOSHI_TAKEN);
    sweep.count = end;
    if (first)
        koshi_check_cl(run,
                       clEnqueueFillBuffer(run->queue, aimed->buffers[KOSHI_PEAKS], &first, sizeof first, taken,
                                           sizeof first, 0, NULL, NULL),
                       "running a kernel");
    koshi_launch_for_ray(run, aimed, aimed->ray->tuned, &aimed->whole, sweep,
                         (KoshiDispatch){.groups = {(size_t)run->device.units, 1, 1}});
}

static void sweep_plainly(KoshiRun *run, KoshiAimed *aimed, const KoshiPattern *pattern, int count) {
    if (run->ranks.split)
        koshi_relay(run, aimed, pattern, count);
    else if (aimed->kind == KOSHI_SWEEP_FAN)
        launch_fan(run, aimed, count);
    else
        launch_walks(run, aimed, pattern);
}

static void clear(KoshiRun *run, const KoshiAimed *aimed, KoshiArgumentKind kind, size_t size) {
    size_t word = size % 8 ? 4 : 8;
    koshi_check_cl(run,
                   clEnqueueFillBuffer(run->queue, aimed->buffers[kind], &(cl_long){0}, word, 0, size, 0, NULL, NULL),
                   "running a kernel");
}

static int64_t fan_crossings(const int32_t *counters) {
    return ((int64_t)counters[KOSHI_CROSSINGS_HIGH] << 32) + (uint32_t)counters[KOSHI_CROSSINGS_LOW];
}

static void merge_peaks(KoshiRun *run, void *into, const void *from, size_t size) {
    int32_t *peaks = into;
    const int32_t *more = from;
    size_t deposits = size / sizeof *peaks - KOSHI_COUNTERS;
    (void)run;
    for (size_t k = 0; k < deposits + KOSHI_TAKEN; k++)
        peaks[k] = (int32_t)koshi_max_int(peaks[k], more[k]);
    int64_t crossings = fan_crossings(peaks + deposits) + fan_crossings(more + deposits);
    peaks[deposits + KOSHI_CROSSINGS_LOW] = (int32_t)(uint32_t)crossings;
    peaks[deposits + KOSHI_CROSSINGS_HIGH] = (int32_t)(crossings >> 32);
}

static void read_peaks(KoshiRun *run, KoshiAimed *aimed) {
    size_t size = sizeof(int32_t) * ((size_t)aimed->ray->deposits + KOSHI_COUNTERS);
    koshi_check_cl(
        run,
        clEnqueueReadBuffer(run->queue, aimed->buffers[KOSHI_PEAKS], CL_TRUE, 0, size, aimed->peaks, 0, NULL, NULL),
        "running a kernel");
    clear(run, aimed, KOSHI_PEAKS, size);
    if (run->ranks.split)
        koshi_combine(run, aimed->peaks, size, merge_peaks);
    koshi_wait(run);
}

static void run_pilot(KoshiRun *run, KoshiAimed *aimed) {
    if (aimed->kind == KOSHI_SWEEP_FAN)
        sweep_plainly(run, aimed, &aimed->whole, (int)koshi_min_int(aimed->whole.sweep.count, KOSHI_PILOT_RAYS));
    else
        sweep_plainly(run, aimed, &aimed->pilot, aimed->pilot.sweep.count);
    read_peaks(run, aimed);
    aimed->exponents = koshi_keep(run, sizeof *aimed->exponents * (size_t)aimed->ray->deposits);
    koshi_fit_ray_scales(run, aimed, true);
}

static void attempt(KoshiRun *run, KoshiAimed *aimed) {
    clear(run, aimed, KOSHI_TOTALS, 8 * (size_t)aimed->whole.sweep.volume * (size_t)aimed->ray->deposits);
    switch (aimed->kind) {
    case KOSHI_SWEEP_WALKS:
    case KOSHI_SWEEP_FAN: sweep_plainly(run, aimed, &aimed->whole, aimed->whole.sweep.count); break;
    case KOSHI_SWEEP_TILES: koshi_run_pipeline(run, aimed, launch_tiles); break;
    case KOSHI_SWEEP_ROWS: koshi_run_pipeline(run, aimed, launch_rows); break;
    case KOSHI_SWEEP_ARRAY: koshi_launch_array(run, aimed); break;
    }
    launch_on_cells(run, aimed, aimed->ray->finish, true);
    read_peaks(run, aimed);
}

static void sweep_faint_cells(KoshiRun *run, KoshiAimed *aimed) {
    bool hidden = aimed->peaks[aimed->ray->deposits + KOSHI_HIDDEN];
    for (int pass = 0; koshi_needs_finer_pass(aimed, pass, hidden); pass++) {
        koshi_send_ray_scales(run, aimed, pass + 1);
        aimed->scales_loaded = true;
        attempt(run, aimed);
    }
}

void koshi_sweep(KoshiRun *run, int index) {
    KoshiAimed *aimed = &run->rays[index];
    const KoshiRay *ray = aimed->ray;
    koshi_flush_steps(run);
    if (!aimed->exponents)
        run_pilot(run, aimed);
    else if (aimed->scales_loaded)
        koshi_send_ray_scales(run, aimed, 0);
    aimed->scales_loaded = false;
    if (ray->stage >= 0 && koshi_is_tuned(aimed))
        launch_on_cells(run, aimed, ray->stage, false);
    do
        attempt(run, aimed);
    while (!koshi_fit_ray_scales(run, aimed, false));
    sweep_faint_cells(run, aimed);
    launch_on_cells(run, aimed, ray->finish, false);
    run->crossings += ray->kind == KOSHI_SWEEP_FAN ? fan_crossings(aimed->peaks + ray->deposits) : aimed->crossings;
    koshi_collect_if_due(run);
    koshi_tell_progress(run);
}
