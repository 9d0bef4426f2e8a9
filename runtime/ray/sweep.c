// Runs a sweep. Deposits are fixed-point, with a scale for each element of a field. The kernels report the largest, and
// a sweep whose scales didn't suit it is done again, as is one with faint cells: the fields change only at the end.
#include "ray/rays.h"
#include "run/calls.h"

static size_t parts(int64_t length, int64_t size) {
    return (size_t)((length + size - 1) / size);
}

void koshi_launch_for_ray(KoshiDomain *domain, const KoshiAimed *aimed, int kernel, const KoshiPattern *pattern,
                          KoshiSweep sweep, KoshiDispatch dispatch) {
    memcpy(dispatch.buffers, aimed->buffers, sizeof dispatch.buffers);
    dispatch.buffers[KOSHI_PATTERN] = pattern->buffer;
    dispatch.record = KOSHI_PASS(sweep);
    koshi_launch(domain, kernel, &dispatch);
}

static void launch_on_cells(KoshiDomain *domain, const KoshiAimed *aimed, int kernel, bool surveys) {
    KoshiSweep sweep = aimed->whole.sweep;
    sweep.surveys = surveys;
    koshi_launch_for_ray(domain, aimed, kernel, &aimed->whole, sweep,
                         koshi_cut_box(domain, &domain->model->kernels[kernel], &domain->box));
}

static void launch_walks(KoshiDomain *domain, const KoshiAimed *aimed, const KoshiPattern *pattern) {
    KoshiSweep sweep = pattern->sweep;
    size_t groups = parts(koshi_widest_plane(domain, aimed),
                          (int64_t)sweep.spread * domain->model->kernels[aimed->ray->plain].group[0]);
    for (; sweep.first_bundle < sweep.count; sweep.first_bundle += KOSHI_MOST_GROUPS)
        koshi_launch_for_ray(
            domain, aimed, aimed->ray->plain, pattern, sweep,
            (KoshiDispatch){
                .groups = {groups, (size_t)koshi_min_int(sweep.count - sweep.first_bundle, KOSHI_MOST_GROUPS), 1}});
}

static void launch_fan(KoshiDomain *domain, const KoshiAimed *aimed, int count) {
    KoshiSweep sweep = aimed->whole.sweep;
    sweep.count = count;
    koshi_launch_for_ray(
        domain, aimed, aimed->ray->plain, &aimed->whole, sweep,
        (KoshiDispatch){.groups = {parts(sweep.count + 1, domain->model->kernels[aimed->ray->plain].group[0]), 1, 1}});
}

// A tile needs the two before it, so the tiles of a diagonal go together: the Multiple Wave Front order (Nakamoto et
// al. 2001).
static void launch_diagonals(KoshiDomain *domain, const KoshiAimed *aimed, KoshiSweep sweep, int64_t bundles) {
    int diagonals = sweep.tiles[0] + sweep.tiles[1] - 1;
    for (sweep.diagonal = 0; sweep.diagonal < diagonals; sweep.diagonal++) {
        int64_t length = koshi_min_int(koshi_min_int(sweep.tiles[0], sweep.tiles[1]),
                                       koshi_min_int(sweep.diagonal + 1, diagonals - sweep.diagonal));
        koshi_launch_for_ray(domain, aimed, aimed->ray->tuned, &aimed->whole, sweep,
                             (KoshiDispatch){.groups = {(size_t)length, (size_t)bundles, 1}});
    }
}

// The device then has no short diagonal to wait through.
static void launch_all_tiles(KoshiDomain *domain, const KoshiAimed *aimed, KoshiSweep sweep, int64_t bundles) {
    koshi_clear(aimed->buffers[KOSHI_STATES], 2 * koshi_type_size(aimed->ray->real) * (size_t)sweep.edge_bank,
                koshi_progress_bytes(&sweep, bundles));
    sweep.diagonal = -1;
    koshi_launch_for_ray(
        domain, aimed, aimed->ray->tuned, &aimed->whole, sweep,
        (KoshiDispatch){.groups = {(size_t)sweep.tiles[0] * (size_t)sweep.tiles[1], (size_t)bundles, 1}});
}

// OpenCL 1.2 does not promise that one work-group sees another's writes, but these devices do.
static bool groups_can_wait_for_each_other(const KoshiDevice *device) {
    return device->nvidia_generation >= 7 || (device->cpu && !device->gpu);
}

static void launch_tiles(KoshiDomain *domain, const KoshiAimed *aimed, int first, int end) {
    KoshiSweep sweep = aimed->whole.sweep;
    for (const int *round = aimed->whole.rounds; first < end; first = (int)koshi_max_int(first, *round++)) {
        int64_t bundles = koshi_min_int(*round, end) - first;
        sweep.first_bundle = first;
        if (bundles > 0)
            (groups_can_wait_for_each_other(domain->device) ? launch_all_tiles : launch_diagonals)(domain, aimed, sweep,
                                                                                                   bundles);
    }
}

static void launch_rows(KoshiDomain *domain, const KoshiAimed *aimed, int first, int end) {
    KoshiSweep sweep = aimed->whole.sweep;
    size_t taken = sizeof first * (size_t)(aimed->ray->deposits + KOSHI_TAKEN);
    sweep.count = end;
    if (first)
        koshi_store_int(aimed->buffers[KOSHI_PEAKS], taken, first);
    koshi_launch_for_ray(domain, aimed, aimed->ray->tuned, &aimed->whole, sweep,
                         (KoshiDispatch){.groups = {(size_t)domain->device->units, 1, 1}});
}

static void sweep_plainly(KoshiDomain *domain, KoshiAimed *aimed, const KoshiPattern *pattern, int count) {
    if (domain->split)
        koshi_relay(domain, aimed, pattern, count);
    else if (aimed->kind == KOSHI_SWEEP_FAN)
        launch_fan(domain, aimed, count);
    else
        launch_walks(domain, aimed, pattern);
}

static int64_t fan_crossings(const int32_t *counters) {
    return ((int64_t)counters[KOSHI_CROSSINGS_HIGH] << 32) + (uint32_t)counters[KOSHI_CROSSINGS_LOW];
}

static void merge_peaks(const void *context, void *into, const void *from, size_t size) {
    int32_t *peaks = into;
    const int32_t *more = from;
    size_t deposits = size / sizeof *peaks - KOSHI_COUNTERS;
    (void)context;
    for (size_t k = 0; k < deposits + KOSHI_TAKEN; k++)
        peaks[k] = (int32_t)koshi_max_int(peaks[k], more[k]);
    int64_t crossings = fan_crossings(peaks + deposits) + fan_crossings(more + deposits);
    peaks[deposits + KOSHI_CROSSINGS_LOW] = (int32_t)(uint32_t)crossings;
    peaks[deposits + KOSHI_CROSSINGS_HIGH] = (int32_t)(crossings >> 32);
}

static void read_peaks(KoshiRun *run, KoshiAimed *aimed) {
    size_t size = sizeof(int32_t) * ((size_t)aimed->ray->deposits + KOSHI_COUNTERS);
    koshi_read_buffer(aimed->buffers[KOSHI_PEAKS], 0, size, aimed->peaks);
    koshi_clear(aimed->buffers[KOSHI_PEAKS], 0, size);
    if (run->domain->split)
        koshi_combine(run->ranks, aimed->peaks, size, merge_peaks, NULL);
    koshi_wait(run);
}

static void run_pilot(KoshiRun *run, KoshiAimed *aimed) {
    if (aimed->kind == KOSHI_SWEEP_FAN)
        sweep_plainly(run->domain, aimed, &aimed->whole,
                      (int)koshi_min_int(aimed->whole.sweep.count, KOSHI_PILOT_RAYS));
    else
        sweep_plainly(run->domain, aimed, &aimed->pilot, aimed->pilot.sweep.count);
    read_peaks(run, aimed);
    aimed->exponents = koshi_keep(run->scope, sizeof *aimed->exponents * (size_t)aimed->ray->deposits);
    koshi_fit_ray_scales(run->domain, aimed, true);
}

static void attempt(KoshiRun *run, KoshiAimed *aimed) {
    koshi_clear(aimed->buffers[KOSHI_TOTALS], 0, 8 * (size_t)aimed->whole.sweep.volume * (size_t)aimed->ray->deposits);
    switch (aimed->kind) {
    case KOSHI_SWEEP_WALKS:
    case KOSHI_SWEEP_FAN: sweep_plainly(run->domain, aimed, &aimed->whole, aimed->whole.sweep.count); break;
    case KOSHI_SWEEP_TILES: koshi_run_pipeline(run->domain, aimed, launch_tiles); break;
    case KOSHI_SWEEP_ROWS: koshi_run_pipeline(run->domain, aimed, launch_rows); break;
    case KOSHI_SWEEP_ARRAY: koshi_launch_array(run->domain, aimed); break;
    }
    launch_on_cells(run->domain, aimed, aimed->ray->finish, true);
    read_peaks(run, aimed);
}

static void sweep_faint_cells(KoshiRun *run, KoshiAimed *aimed) {
    bool hidden = aimed->peaks[aimed->ray->deposits + KOSHI_HIDDEN];
    for (int pass = 0; koshi_needs_finer_pass(aimed, pass, hidden); pass++) {
        koshi_send_ray_scales(aimed, pass + 1);
        aimed->scales_loaded = true;
        attempt(run, aimed);
    }
}

void koshi_sweep(KoshiRun *run, int index) {
    KoshiAimed *aimed = &run->rays->aimed[index];
    const KoshiRay *ray = aimed->ray;
    koshi_flush_steps(run);
    if (!aimed->exponents)
        run_pilot(run, aimed);
    else if (aimed->scales_loaded)
        koshi_send_ray_scales(aimed, 0);
    aimed->scales_loaded = false;
    if (ray->stage >= 0 && koshi_is_tuned(aimed))
        launch_on_cells(run->domain, aimed, ray->stage, false);
    do
        attempt(run, aimed);
    while (!koshi_fit_ray_scales(run->domain, aimed, false));
    sweep_faint_cells(run, aimed);
    launch_on_cells(run->domain, aimed, ray->finish, false);
    run->meter->crossings +=
        ray->kind == KOSHI_SWEEP_FAN ? fan_crossings(aimed->peaks + ray->deposits) : aimed->crossings;
    koshi_collect_if_due(run);
    koshi_tell_progress_at(run, koshi_milestone(run));
}
