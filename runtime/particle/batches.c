// eigenvalue and fixed_source. A batch is a function of its source, its key and its scales, so one that outgrows a
// buffer or a scale is simply run again.
#include "particle/particles.h"
#include "run/calls.h"
#include "run/trial.h"
#include "run/turns.h"

#include <stdlib.h>

enum {
    PILOT_HISTORIES = 1024,
    MOST_HISTORIES = 1 << 30,
    FIRST_EVENT_LIMIT = 1 << 16, // for a history in a batch, until one has proved longer and yet ended
    EVENT_LIMIT_GROWTH = 16,
};

static void release_particles(void *data) {
    KoshiRun *run = data;
    KoshiParticles *particles = run->particles;
    if (!particles)
        return;
    for (int which = 0; which < KOSHI_MOST_BUFFERS; which++)
        koshi_free(&particles->buffers[which]);
    koshi_free(&particles->pinned_totals);
    koshi_free(&particles->leaving);
    koshi_free_arena(&particles->arena);
    free(particles);
    run->particles = NULL;
}

static void check_counts(KoshiRun *run, const KoshiBatches *given, int site) {
    if (given->histories < 1 || given->histories > MOST_HISTORIES)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "a batch has 1 to %d histories, not %lld", MOST_HISTORIES,
                   (long long)given->histories);
    if (given->discard < 0 || given->batches <= given->discard)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                   "of %lld batches with %lld discarded, none would count; 'batches' includes 'discard'",
                   (long long)given->batches, (long long)given->discard);
    if (given->max_events < 1)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "max_events must be 1 or more, not %lld",
                   (long long)given->max_events);
    for (int axis = 0; axis < 3; axis++)
        if (given->from[axis] >= given->to[axis] || isinf(given->to[axis] - given->from[axis]))
            koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                       "the geometry's %c axis runs from %g to %g; 'to' must lie above 'from'", 'x' + axis,
                       given->origin[axis] + given->from[axis], given->origin[axis] + given->to[axis]);
}

// The compiler gives no origin to a box that a body may move under the bank, or to a large model that other settings
// than those it was built with put far away.
static void check_digits(KoshiRun *run, const KoshiTransport *transport, const KoshiBatches *given, int site) {
    const double farthest = 1e3; // in lengths of the box
    for (int axis = 0; transport->real == KOSHI_F32 && axis < 3; axis++)
        if (fmax(given->from[axis], -given->to[axis]) > farthest * (given->to[axis] - given->from[axis]))
            koshi_fail(
                run->scope, KOSHI_MODEL_FAULT, site,
                "the geometry's %c axis runs from %.12g to %.12g, where f32 has too few digits; build the model with "
                "these settings and a box that no var moves, or write precision = f64",
                'x' + axis, given->from[axis], given->to[axis]);
}

static _Noreturn void fail_in_history(KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    const KoshiTotals *totals = particles->totals;
    const double *origin = particles->given.origin;
    int digits = origin[0] != 0 || origin[1] != 0 || origin[2] != 0 ? 13 : 6;
    char where[160];
    snprintf(where, sizeof where, "history %d of batch %lld, near [%.*g, %.*g, %.*g]",
             particles->first_history + totals->faulty_history, (long long)particles->done + 1, digits,
             origin[0] + totals->faulty_position[0], digits, origin[1] + totals->faulty_position[1], digits,
             origin[2] + totals->faulty_position[2]);
    if (totals->fault)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, totals->fault, "%s (%s)", run->model->sites[totals->fault].message,
                   where);
    koshi_fail(run->scope, KOSHI_MODEL_FAULT, particles->site,
               "a history has not ended after max_events = %d (%s): nothing absorbs its particle or lets it escape%s; "
               "if it is only long, raise max_events",
               particles->batch.max_events, where,
               particles->transport->eigenvalue ? "" : ", or the system is supercritical");
}

static int event_limit(const KoshiBatches *given, int64_t wanted) {
    return (int)koshi_min_int(koshi_min_int(wanted, given->max_events), INT32_MAX - (1 << 16));
}

// Lanes that share a core would all crawl to max_events together. So a batch has a lower limit, and the first history
// to fail is run alone with the whole of it. This returns only if that history ends well.
static void retry_faulty_history(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    KoshiBatch *batch = &particles->batch;
    int histories = batch->histories, limit = batch->max_events, history = particles->totals->faulty_history - 1;
    batch->max_events = event_limit(&particles->given, INT64_MAX);
    if (limit == batch->max_events)
        fail_in_history(run);
    batch->histories = history + 1;
    for (koshi_fly_alone(run, history); particles->totals->stopped; koshi_fly_alone(run, history)) {
        if (particles->totals->faulty_history)
            fail_in_history(run);
        koshi_deepen_stack(run);
    }
    batch->histories = histories;
    batch->max_events = event_limit(&particles->given, (int64_t)limit * EVENT_LIMIT_GROWTH);
}

// How often this repeats depends on the schedule and the rank, so nothing that decides a result may change here.
static void run_to_completion(KoshiRun *run, void *unused) {
    (void)unused;
    for (;;) {
        koshi_fly_batch(run);
        if (run->particles->totals->faulty_history)
            retry_faulty_history(run);
        else if (run->particles->totals->stopped)
            koshi_deepen_stack(run);
        else if (koshi_bank_held_all(run))
            return;
    }
}

// Cancelling scores can look faint at any scale, so only the first attempt may ask for a finer one.
static void run_at_suitable_scales(KoshiRun *run, double whole_batch_share) {
    for (bool first = true, suitable = false; !suitable; first = false) {
        do {
            koshi_watch_for_misses(run);
            koshi_merge_shares(run, koshi_guard(run, run_to_completion, NULL));
            run->particles->missed |= (uint32_t)run->particles->totals->missed;
        } while (!koshi_tiers_held_all(run, (double)run->particles->totals->events / whole_batch_share));
        suitable = koshi_scales_suit(run, first);
        suitable &= koshi_limit_suits(run, (double)run->particles->totals->events / whole_batch_share);
    }
}

// The first histories of the first batch show the size of the scores, of the histories and of the bank.
static void run_pilot(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    KoshiBatch *batch = &particles->batch;
    koshi_take_share(run, (int)koshi_min_int(particles->given.histories, PILOT_HISTORIES));
    batch->bank_share = particles->transport->eigenvalue ? 0 : 1;
    koshi_forget_scales(run);
    particles->in_pilot = true;
    run_at_suitable_scales(run, particles->histories / (double)particles->given.histories);
    particles->in_pilot = false;
    koshi_take_scores(run, particles->histories, false);
    batch->bank_share = particles->transport->eigenvalue ? (float)(1 / fmax(particles->scores[0].last[0], 1)) : 1;
}

enum { TRIAL_BATCHES = 9 };

void koshi_begin_batches(KoshiRun *run, int transport, KoshiBatches given, int site) {
    check_counts(run, &given, site);
    check_digits(run, &run->model->transports[transport], &given, site);
    if (run->trial->asked) { // a few of each kind of batch
        int64_t discard = koshi_min_int(given.discard, TRIAL_BATCHES / 3);
        given.batches = koshi_min_int(given.batches - given.discard + discard, TRIAL_BATCHES);
        given.discard = discard;
    }
    koshi_flush_steps(run);
    koshi_wait(run);
    KoshiParticles *particles = run->particles = koshi_need(run->scope, malloc(sizeof *particles));
    *particles = (KoshiParticles){&run->model->transports[transport], given, site,
                                  .started = koshi_seconds() - run->queue->building};
    koshi_defer(run->scope, release_particles, run);
    particles->batch = (KoshiBatch){.max_events = event_limit(&given, FIRST_EVENT_LIMIT),
                                    .from_source = true,
                                    .scoring = true,
                                    .cells = (int)koshi_grid_cells(run->domain->grid)};
    if (particles->transport->eigenvalue) // the cap keeps the product from wrapping, and no memory holds so many
        particles->generations =
            koshi_keep_in(run->scope, &particles->arena,
                          sizeof(KoshiGeneration) * (size_t)koshi_min_int(given.batches, INT64_MAX >> 8));
    particles->sites_before =
        koshi_keep_in(run->scope, &particles->arena, sizeof *particles->sites_before * ((size_t)run->ranks->count + 1));
    int words = particles->transport->site_words;
    particles->bases = koshi_keep_in(run->scope, &particles->arena, sizeof(double) * (size_t)words);
    for (int word = 0; word < words; word++)
        particles->bases[word] = word < 3 ? given.origin[word] : given.bases ? given.bases[word - 3] : 0;
    koshi_prepare_census(particles);
    koshi_start_statistics(run);
    koshi_make_particle_buffers(run);
    run->turns->loops++;
    if (!run->turns->resume_batches || !run->turns->resume_batches(run))
        run_pilot(run);
}

static void breed(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    double k = particles->scores[0].last[0], entropy = koshi_bank_entropy(run);
    if (koshi_bank_sites(run) == 0)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, particles->site,
                   "the bank is empty after batch %lld, whose multiplication is %g: %s", (long long)particles->done + 1,
                   k,
                   k > 0 ? "that needs more histories"
                         : "no particle collided in a fissile material, or in any that banks offspring");
    koshi_resample_bank(run, koshi_batch_bits(particles, particles->done, 1));
    particles->generations[particles->done] = (KoshiGeneration){k, entropy};
    particles->batch.bank_share = (float)(1 / k);
    particles->batch.from_source = false;
    koshi_publish(run, &particles->transport->entropy, &entropy, sizeof entropy);
}

static void tell_progress(KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    double now = koshi_seconds(), spent = now - run->queue->building - particles->started,
           done = (double)particles->done;
    KoshiProgress progress = {done / (double)particles->given.batches,
                              spent * ((double)particles->given.batches - done) / done,
                              now - run->meter->run_started,
                              done * (double)particles->given.histories / spent,
                              " histories",
                              true,
                              particles->done};
    if (run->listener.progress)
        run->listener.progress(run->listener.data, &progress);
    koshi_collect_if_due(run);
}

bool koshi_next_batch(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    const KoshiBatches *given = &particles->given;
    koshi_between_turns(run);
    if (particles->done == given->batches)
        return false;
    bool counts = particles->done >= given->discard;
    koshi_flush_steps(run);
    koshi_take_share(run, (int)given->histories);
    particles->batch.scoring = counts || given->has_body;
    if (particles->done == given->discard)
        koshi_trial_batch(run, run_to_completion, given->histories);
    run_at_suitable_scales(run, 1);
    koshi_fly_on(run);
    koshi_take_scores(run, given->histories, counts);
    if (particles->transport->eigenvalue)
        breed(run);
    run->meter->histories += given->histories;
    particles->done++;
    koshi_publish(run, &particles->transport->batch, &particles->done, sizeof particles->done);
    if (given->has_body || particles->done == given->batches)
        koshi_publish_statistics(run);
    if (particles->transport->eigenvalue)
        koshi_show_generation(run);
    tell_progress(run);
    return true;
}

void koshi_end_batches(KoshiRun *run) {
    koshi_leave_loop(run);
    if (run->particles->transport->eigenvalue)
        koshi_warn_of_drift(run);
    koshi_warn_of_misses(run);
    release_particles(run);
}
