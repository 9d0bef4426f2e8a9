// A trial for `koshi tune`. It prints the turns at which it took its digest, that digest, and its rate.
// A scout prints instead, for each part that is tuned, its number and the turns before the one in which it first runs.
#include "run/trial.h"
#include "core/digest.h"
#include "output/outputs.h"
#include "program/interface.h"
#include "run/calls.h"

#include <inttypes.h>
#include <stdlib.h>

// After 24 turns most passes have come out even, and one step more tries the kernel for a remainder.
enum { WINDOW = 24, USUAL_POINTS = WINDOW + 1 };

static const double longest_before_digest = 3, longest_scouting = 10;

// KOSHI_TRIAL holds the turns to the digest, those that go before them, the parts to scout for, and the kind of work.
void koshi_begin_trial(KoshiRun *run) {
    char *text = getenv("KOSHI_TRIAL");
    if (!text)
        return;
    KoshiTrial *trial = run->trial;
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
    KoshiTrial *trial = run->trial;
    if (trial->unreached && !trial->reached)
        trial->reached = koshi_keep(run->scope, (size_t)trial->unreached);
    if (!trial->unreached || trial->reached[part])
        return;
    trial->reached[part] = true;
    printf("%d\t%d\n", part, trial->passed ? trial->passed - 1 : 0);
    if (!--trial->unreached)
        leave();
}

static void digest_field(KoshiRun *run, int field) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    for (int element = 0; element < run->model->fields[field].elements; element++)
        for (KoshiScan scan = {0}; domain->operations->scan(domain, field, element, &scan);)
            koshi_digest(run, scan.values, sizeof *scan.values * (size_t)koshi_window_cells(&scan.window));
}

static void digest_all(KoshiRun *run) {
    for (int k = 0; k < run->model->field_count; k++)
        if (run->model->fields[k].role == KOSHI_DECLARED)
            digest_field(run, k);
    for (const KoshiReported *entry = run->outputs->reported; entry; entry = entry->next)
        koshi_digest(run, entry->json, strlen(entry->json));
    koshi_digest(run, run->clock, sizeof *run->clock);
    run->trial->digesting = false;
}

// A part that has not run since the digest is rated by what went before.
static double rate_of_part(const KoshiRun *run, double seconds) {
    const KoshiTrial *trial = run->trial;
    if (trial->kind == KOSHI_HISTORIES)
        return trial->batch_rate;
    double work = koshi_work_done(koshi_milestone(run), trial->kind) - trial->work;
    return work > 0 ? work / (seconds - trial->since) : trial->work > 0 ? trial->work / trial->since : 0;
}

static void print_result(KoshiRun *run, double seconds) {
    const KoshiTrial *trial = run->trial;
    printf("%d\t%016" PRIx64 "\t%.0f\n", trial->points ? trial->points : USUAL_POINTS, trial->digest,
           rate_of_part(run, seconds));
}

void koshi_trial_point(KoshiRun *run) {
    KoshiTrial *trial = run->trial;
    int passed = trial->passed++;
    if (trial->unreached && koshi_seconds_computing(run) > longest_scouting)
        leave();
    if (trial->unreached || passed < 0)
        return;
    if (!trial->points) {
        koshi_settle_device(run);
        trial->since = passed ? trial->since : koshi_seconds_computing(run);
        bool is_due = passed == USUAL_POINTS || koshi_seconds_computing(run) - trial->since > longest_before_digest;
        trial->points = is_due ? passed : 0;
    }
    int timed = passed - trial->points;
    if (!trial->points || timed < 0 || timed % koshi_min_int(WINDOW, trial->points) != 0 ||
        (timed && koshi_seconds_computing(run) - trial->since < KOSHI_SECONDS_TIMED))
        return;
    koshi_settle_device(run);
    if (!timed) {
        double before = koshi_seconds();
        digest_all(run);
        run->meter->on_files += koshi_seconds() - before;
    }
    if (timed || trial->batch_rate > 0) {
        print_result(run, koshi_seconds_computing(run));
        leave();
    }
    trial->since = koshi_seconds_computing(run);
    trial->work = koshi_work_done(koshi_milestone(run), trial->kind);
}

void koshi_end_trial(KoshiRun *run, void *unused) {
    (void)unused;
    if (run->trial->unreached)
        return;
    if (run->trial->digesting)
        digest_all(run);
    print_result(run, run->meter->compute_seconds);
}
