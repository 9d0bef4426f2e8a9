// A trial for `koshi tune`. It prints the turns at which it took its digest, that digest, and its rate.
// A scout prints instead, for each part that is tuned, its number and the turns before the one in which it first runs.
#include "core/digest.h"
#include "run/run.h"

#include <inttypes.h>
#include <stdlib.h>

// After 24 turns most passes have come out even, and one step more tries the kernel for a remainder.
enum { WINDOW = 24, USUAL_POINTS = WINDOW + 1 };

static const double longest_before_digest = 3, seconds_timed = 0.4, longest_scouting = 10;

// KOSHI_TRIAL holds the turns to the digest, those that go before them, the parts to scout for, and the kind of work.
void koshi_begin_trial(KoshiRun *run) {
    char *text = getenv("KOSHI_TRIAL");
    if (!text)
        return;
    KoshiTrial *trial = &run->trial;
    *trial = (KoshiTrial){true, true, .digest = KOSHI_FIRST_DIGEST};
    trial->points = (int)strtol(text, &text, 10);
    trial->passed = -(int)strtol(text, &text, 10);
    trial->unreached = (int)strtol(text, &text, 10);
    trial->kind = (KoshiWorkKind)strtol(text, &text, 10);
}

static _Noreturn void leave(void) {
    fflush(stdout);
    _Exit(0);
}

void koshi_trial_reach(KoshiRun *run, int part) {
    KoshiTrial *trial = &run->trial;
    if (trial->unreached && !trial->reached)
        trial->reached = koshi_keep(run, (size_t)trial->unreached);
    if (!trial->unreached || trial->reached[part])
        return;
    trial->reached[part] = true;
    printf("%d\t%d\n", part, trial->passed ? trial->passed - 1 : 0);
    if (!--trial->unreached)
        leave();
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

// A few batches may take less time than their buffers do to make, so one is flown over and over.
void koshi_trial_batch(KoshiRun *run, void (*fly)(KoshiRun *, void *), int64_t histories) {
    KoshiTrial *trial = &run->trial;
    if (trial->kind != KOSHI_HISTORIES || histories <= trial->batch_size)
        return;
    double start = koshi_seconds(), spent = 0, flown = 0;
    while (spent < seconds_timed) {
        fly(run, NULL);
        flown += (double)histories;
        spent = koshi_seconds() - start;
    }
    trial->batch_rate = flown / spent;
    trial->batch_size = histories;
}

// A part that has not run since the digest is rated by what went before.
static double rate_of_part(const KoshiRun *run, double seconds) {
    const KoshiTrial *trial = &run->trial;
    if (trial->kind == KOSHI_HISTORIES)
        return trial->batch_rate;
    double work = koshi_work_done(koshi_milestone(run), trial->kind) - trial->work;
    return work > 0 ? work / (seconds - trial->since) : trial->work > 0 ? trial->work / trial->since : 0;
}

static void print_result(KoshiRun *run, double seconds) {
    const KoshiTrial *trial = &run->trial;
    printf("%d\t%016" PRIx64 "\t%.0f\n", trial->points ? trial->points : USUAL_POINTS, trial->digest,
           rate_of_part(run, seconds));
}

void koshi_trial_point(KoshiRun *run) {
    KoshiTrial *trial = &run->trial;
    int passed = trial->passed++;
    if (trial->unreached && seconds_computing(run) > longest_scouting)
        leave();
    if (trial->unreached || passed < 0)
        return;
    if (!trial->points) {
        koshi_settle_device(run);
        trial->since = passed ? trial->since : seconds_computing(run);
        bool is_due = passed == USUAL_POINTS || seconds_computing(run) - trial->since > longest_before_digest;
        trial->points = is_due ? passed : 0;
    }
    int timed = passed - trial->points;
    if (!trial->points || timed < 0 || timed % koshi_min_int(WINDOW, trial->points) != 0 ||
        (timed && seconds_computing(run) - trial->since < seconds_timed))
        return;
    koshi_settle_device(run);
    if (!timed) {
        double before = koshi_seconds();
        digest_all(run);
        run->on_files += koshi_seconds() - before;
    }
    if (timed || trial->batch_rate > 0) {
        print_result(run, seconds_computing(run));
        leave();
    }
    trial->since = seconds_computing(run);
    trial->work = koshi_work_done(koshi_milestone(run), trial->kind);
}

void koshi_end_trial(KoshiRun *run, void *unused) {
    (void)unused;
    if (run->trial.unreached)
        return;
    if (run->trial.digesting)
        digest_all(run);
    print_result(run, run->compute_seconds);
}
