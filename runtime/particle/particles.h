// One call of eigenvalue or fixed_source, as the runtime's own files see it.
#ifndef KOSHI_RUNTIME_PARTICLES_H
#define KOSHI_RUNTIME_PARTICLES_H

#include "koshi_batch.h"
#include "particle/series.h"
#include "run/run.h"

typedef struct {
    int64_t first, count; // of its sums
    double *last, *total;
    double *blocks; // NULL if its sigma is not wanted
    KoshiBlocking blocking;
} KoshiScores;

typedef struct {
    double k, entropy;
} KoshiGeneration;

// The batches that have flown together with an earlier one.
typedef struct {
    int64_t first, end;          // of the last launch
    int64_t next, end_read;      // of those: the one whose turn it is, and the end of those that the host has
    int64_t wanted, cheap, most; // in a launch
    uint64_t *keys;
    void *uniforms;        // that they flew with
    uint64_t buffers_made; // by then
} KoshiBatchesAhead;

typedef struct KoshiParticles {
    const KoshiTransport *transport;
    KoshiBatches given;
    int site;
    int64_t done; // batches
    bool in_pilot;
    double started;
    KoshiArena arena;

    int histories, first_history; // of the present batch on all ranks, and the first of this one's
    int64_t *sites_before;        // in the bank, for each rank; then all that there are
    double *bases;                // by word of a site: the origin, and then the given bases
    KoshiBuffer *leaving;         // sites for other ranks

    KoshiBatch batch; // this rank's share
    KoshiBuffer *buffers[KOSHI_MOST_BUFFERS];
    size_t sizes[KOSHI_MOST_BUFFERS];
    int64_t groups;              // that a launch may have
    int64_t room, wanted_copies; // for copies of the totals: in all, and for one batch
    KoshiBatchesAhead ahead;
    KoshiTotals *totals;        // as the last attempt left them, then merged with the other ranks'
    KoshiBuffer *pinned_totals; // or their read would hold up the kernels behind it
    KoshiCensus census;

    int scale_count;
    int *exponents; // of the scales
    int limit_exponent;
    bool scales_changed;
    uint32_t missed; // the tallies that have had a score outside their bins

    KoshiScores *scores; // by tally
    double *spare;       // as long as the longest
    KoshiGeneration *generations;
} KoshiParticles;

static inline const int32_t *koshi_peaks(const KoshiParticles *particles) {
    return (const int32_t *)(particles->totals + 1);
}

static inline const int64_t *koshi_sums(const KoshiParticles *particles) {
    return (const int64_t *)particles->totals + particles->batch.first_sum;
}

static inline size_t koshi_totals_in_use(const KoshiBatch *batch) {
    return 8 * (size_t)(batch->first_sum + batch->stride - (batch->scoring ? 0 : batch->slots - 1));
}

static inline const KoshiKernel *koshi_transport_kernel(const KoshiRun *run) {
    return &run->model->kernels[run->particles->transport->kernel];
}

static inline int64_t koshi_lanes(const KoshiRun *run) { // that fill the device
    const KoshiKernel *kernel = koshi_transport_kernel(run);
    return (int64_t)run->device->units * kernel->resident * kernel->group[0] * run->particles->transport->width;
}

// ---- launches.c
// `which` is 0 for the histories' streams, and 1 for the resampling.
uint64_t koshi_batch_bits(const KoshiParticles *particles, int64_t batch, int which);
int koshi_chunk_for(const KoshiDevice *device, int64_t histories);
int64_t koshi_groups_for(const KoshiRun *run, int64_t histories, int chunk); // that they can keep busy
// Each of these is an attempt at the present batch, and leaves its totals.
void koshi_fly_batch(KoshiRun *run);
void koshi_fly_alone(KoshiRun *run, int first_history);
void koshi_fly_on(KoshiRun *run); // may launch the next batches, once the present one stands

// ---- buffers.c
void koshi_make_particle_buffers(KoshiRun *run);
void koshi_deepen_stack(KoshiRun *run);
bool koshi_bank_held_all(KoshiRun *run);                 // if it did not, it now would
bool koshi_tiers_held_all(KoshiRun *run, double events); // the same; the events are those of a whole batch

// ---- bank.c
void koshi_prepare_census(KoshiParticles *particles);
void koshi_count_bank(KoshiRun *run);
void koshi_scan_offspring(KoshiRun *run);  // once, before resampling
int koshi_bank_sites(const KoshiRun *run); // of all ranks
double koshi_bank_entropy(const KoshiRun *run);
void koshi_resample_bank(KoshiRun *run, uint64_t random_bits); // collective

// ---- shares.c
int koshi_first_history(const KoshiRun *run, int rank);
void koshi_take_share(KoshiRun *run, int histories);
// These are collective. Merging fails on all ranks if the status is a failure on any.
void koshi_merge_shares(KoshiRun *run, KoshiStatus status);
void koshi_exchange_sites(KoshiRun *run, const KoshiResampling *resampling);
KoshiResampling koshi_plan_resampling(KoshiRun *run,
                                      uint64_t random_bits); // and make room for the sites that will travel

// ---- scales.c
void koshi_forget_scales(KoshiRun *run);
void koshi_send_scales(KoshiRun *run); // and give the batch its limits
bool koshi_has_scored(const KoshiParticles *particles, const KoshiTally *tally);
// These give whether the attempt's sums can stand. If not, the scales now suit its scores.
bool koshi_limit_suits(KoshiRun *run, double events);
bool koshi_scales_suit(KoshiRun *run, bool may_refine);

// ---- statistics.c
void koshi_start_statistics(KoshiRun *run);
void koshi_take_scores(KoshiRun *run, int64_t histories, bool counts);
double koshi_tally_mean(const KoshiScores *scores, int64_t element);
double koshi_tally_sigma(const KoshiParticles *particles, const KoshiScores *scores, int64_t element);
void koshi_publish_statistics(KoshiRun *run);
void koshi_publish(KoshiRun *run, const KoshiResult *result, const void *values, size_t size);

// ---- misses.c
void koshi_watch_for_misses(KoshiRun *run); // before each attempt at a batch
void koshi_warn_of_misses(KoshiRun *run);

// ---- convergence.c
void koshi_show_generation(KoshiRun *run);
void koshi_warn_of_drift(KoshiRun *run);

#endif
