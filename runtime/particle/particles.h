// One call of eigenvalue or fixed_source, as the runtime's own files see it.
#ifndef KOSHI_RUNTIME_PARTICLES_H
#define KOSHI_RUNTIME_PARTICLES_H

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

typedef struct KoshiParticles {
    const KoshiTransport *transport;
    KoshiBatches given;
    int site;
    int64_t done; // batches
    double started;

    KoshiBatch batch;
    cl_mem buffers[KOSHI_ARGUMENT_KINDS];
    size_t sizes[KOSHI_ARGUMENT_KINDS];
    size_t groups;
    KoshiTotals *totals; // as the last attempt left them
    KoshiCensus census;

    int scale_count;
    int *exponents; // of the scales
    int limit_exponent;
    bool scales_changed;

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

// ---- buffers.c
void koshi_make_particle_buffers(KoshiRun *run);
void koshi_release_particle_buffers(KoshiRun *run);
void koshi_deepen_stack(KoshiRun *run);
bool koshi_bank_held_all(KoshiRun *run); // if it did not, it now would

// ---- bank.c
void koshi_prepare_census(KoshiParticles *particles);
void koshi_count_bank(KoshiRun *run);
int64_t koshi_bank_sites(const KoshiParticles *particles);
double koshi_bank_entropy(const KoshiParticles *particles);
void koshi_resample_bank(KoshiRun *run, int sites, uint64_t random_bits);

// ---- scales.c
void koshi_forget_scales(KoshiRun *run);
void koshi_send_scales(KoshiRun *run);
// These give whether the attempt's sums can stand. If not, the scales now suit its scores.
bool koshi_limit_suits(KoshiRun *run, double events);
bool koshi_scales_suit(KoshiRun *run, bool may_refine);

// ---- statistics.c
void koshi_start_statistics(KoshiRun *run);
void koshi_release_statistics(KoshiRun *run);
void koshi_take_scores(KoshiRun *run, int64_t histories, bool counts);
double koshi_tally_mean(const KoshiScores *scores, int64_t element);
double koshi_tally_sigma(const KoshiParticles *particles, const KoshiScores *scores, int64_t element);
void koshi_publish_statistics(KoshiRun *run);
void koshi_publish(KoshiRun *run, const KoshiResult *result, const void *values, size_t size);

// ---- convergence.c
void koshi_show_generation(KoshiRun *run);
void koshi_warn_of_drift(KoshiRun *run);

#endif
