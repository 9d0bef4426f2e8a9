// A trial for `koshi tune`. It prints the turns at which it took its digest, that digest, its rate and the rate's unit.
#include "core/digest.h"
#include "run/run.h"

#include <inttypes.h>
#include <stdlib.h>

// After 24 turns most passes have come out even, and one step more tries the kernel for a remainder.
enum { WINDOW = 24, USUAL_POINTS = WINDOW + 1 };

static const double longest_before_digest = 3, seconds_timed = 0.4;

void koshi_begin_trial(KoshiRun *run) {
    const char *points = getenv("KOSHI_TRIAL");
    run->trial = (KoshiTrial){points != NULL, points != NULL, points ? (int)strtol(points, NULL, 10) : 0,
                              .digest = KOSHI_FIRST_DIGEST};
}

void koshi_digest(KoshiRun *run, const void *bytes, size_t size) {
    if (run->trial.digesting)
        run->trial.digest = koshi_digest_bytes(run->trial.digest, bytes, size);
}

static void digest_field(KoshiRun *run, int field) {
    const KoshiField *described = &run->model->fields[field];
    size_t size = koshi_type_size(described->type);
    if (run->forest) {
        size_t bytes = sizeof(double) * (size_t)(koshi_grid_cells(run->grid) * described->elements);
        double *means = koshi_keep(run, bytes);
        run->layout->get_field(run, field, means);
        koshi_digest(run, means, bytes);
        return;
    }
    for (int element = 0; element < described->elements; element++)
        for (KoshiWindow window = {0}; koshi_next_window(run->grid, (int64_t)(koshi_slab_size(run) / size), &window);) {
            koshi_copy_window(run, field, element, &window, koshi_slab(run), false);
            koshi_digest(run, run->slab, size * (size_t)koshi_window_cells(&window));
        }
}

static void digest_all(KoshiRun *run) {
    for (int k = 0; k < run->model->field_count; k++)
        if (run->model->fields[k].role == KOSHI_DECLARED)
            digest_field(run, k);
    for (const KoshiReported *entry = run->reported; entry; entry = entry->next)
        koshi_digest(run, entry->json, strlen(entry->json));
    koshi_digest(run, run->clock, sizeof *run->clock);
    run->trial.digesting = false;
}

static double seconds_computing(const KoshiRun *run) {
    return koshi_seconds() - run->run_started - run->building - run->on_files;
}

static void print_result(KoshiRun *run, double seconds) {
    const KoshiTrial *trial = &run->trial;
    const char *unit;
    double work = koshi_main_work(koshi_milestone(run), &unit);
    double rate = work > trial->work ? (work - trial->work) / (seconds - trial->since) : work / seconds;
    printf("%d\t%016" PRIx64 "\t%.0f\t%s\n", trial->points ? trial->points : USUAL_POINTS, trial->digest, rate, unit);
}

void koshi_trial_point(KoshiRun *run) {
    KoshiTrial *trial = &run->trial;
    int passed = trial->passed++;
    if (!trial->points && passed) {
        koshi_settle_device(run);
        trial->points = passed == USUAL_POINTS || seconds_computing(run) > longest_before_digest ? passed : 0;
    }
    int timed = passed - trial->points;
    if (!trial->points || timed < 0 || timed % koshi_min_int(WINDOW, trial->points) != 0 ||
        (timed && seconds_computing(run) - trial->since < seconds_timed))
        return;
    koshi_settle_device(run);
    if (timed) {
        print_result(run, seconds_computing(run));
        fflush(stdout);
        _Exit(0);
    }
    double before = koshi_seconds();
    digest_all(run);
    run->on_files += koshi_seconds() - before;
    trial->since = seconds_computing(run);
    trial->work = koshi_main_work(koshi_milestone(run), &(const char *){NULL});
}

void koshi_end_trial(KoshiRun *run, void *unused) {
    (void)unused;
    if (run->trial.digesting)
        digest_all(run);
    print_result(run, run->compute_seconds);
}
