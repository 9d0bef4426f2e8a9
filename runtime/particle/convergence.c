// What a user needs to judge an eigenvalue run: k and the source's entropy by batch, and whether they had settled.
#include "particle/particles.h"

enum { ROWS_SHOWN = 20, FEWEST_TO_JUDGE = 8 };

// A mean needs one batch that counts, and a sigma two. Until then their cells are empty.
static void record_generation(KoshiRun *run, const double values[4], int64_t counted) {
    static const KoshiItem items[] = {{"batch", KOSHI_I64, .query = -1},
                                      {"k", KOSHI_F64, .query = -1},
                                      {"entropy", KOSHI_F64, .query = -1},
                                      {"k_mean", KOSHI_F64, .query = -1},
                                      {"k_sigma", KOSHI_F64, .query = -1}};
    static const KoshiOutput columns = {.count = 5, .items = items};
    run->particles->transport->record(run, &columns, "eigenvalue",
                                      (const void *[]){&run->particles->done, values, values + 1,
                                                       counted > 0 ? values + 2 : NULL,
                                                       counted > 1 ? values + 3 : NULL});
}

void koshi_show_generation(KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    const KoshiScores *k = &particles->scores[0];
    const KoshiGeneration *generation = &particles->generations[particles->done - 1];
    double mean = koshi_tally_mean(k, 0), sigma = koshi_tally_sigma(particles, k, 0);
    record_generation(run, (double[]){generation->k, generation->entropy, mean, sigma}, k->blocking.count);
    if (particles->done == 1)
        koshi_note(run, "%8s %10s %9s   %s", "batch", "k", "entropy", "mean k");
    int64_t interval = (particles->given.batches + ROWS_SHOWN - 1) / ROWS_SHOWN;
    if (particles->done > 1 && particles->done % interval && particles->done < particles->given.batches)
        return;
    char estimate[64] = "discarded";
    if (k->blocking.count)
        snprintf(estimate, sizeof estimate, k->blocking.count > 1 ? "%.6f +- %.6f" : "%.6f", mean, sigma);
    koshi_note(run, "%8lld %10.6f %9.4f   %s", (long long)particles->done, generation->k, generation->entropy,
               estimate);
}

static double value_of(const KoshiParticles *particles, int64_t batch, bool of_k) {
    return of_k ? particles->generations[batch].k : particles->generations[batch].entropy;
}

static double mean_over(const KoshiParticles *particles, int64_t first, int64_t end, bool of_k) {
    double sum = 0;
    for (int64_t batch = first; batch < end; batch++)
        sum += value_of(particles, batch, of_k);
    return sum / (double)(end - first);
}

// The last half of the batches that count gives the settled value and its scatter. The first of them, and the mean of
// the first tenth, must lie within that scatter by a wide margin: generations are correlated, and a false alarm would
// teach users to ignore this. Gives the batch that first came near the settled value, or 0 if there is no drift.
static int64_t settling_batch(const KoshiParticles *particles, bool of_k) {
    int64_t first = particles->given.discard, end = particles->done, half = (first + end) / 2;
    double settled = mean_over(particles, half, end, of_k), squares = 0;
    for (int64_t batch = half; batch < end; batch++)
        squares += pow(value_of(particles, batch, of_k) - settled, 2);
    double scatter = sqrt(squares / (double)(end - half - 1)) + 1e-6 * fabs(settled),
           doubt = 1 + 3 / (double)(end - half);
    double early = mean_over(particles, first, first + (end - first + 9) / 10, of_k);
    if (fabs(early - settled) <= 3.5 * doubt * scatter &&
        fabs(value_of(particles, first, of_k) - settled) <= 5 * doubt * scatter)
        return 0;
    while (first < half && fabs(value_of(particles, first, of_k) - settled) > scatter)
        first++;
    return first + 1;
}

void koshi_warn_of_drift(KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    if (particles->done - particles->given.discard < FEWEST_TO_JUDGE)
        return;
    int64_t by_entropy = settling_batch(particles, false), by_k = settling_batch(particles, true);
    if (by_entropy || by_k)
        koshi_note(run,
                   "%s: warning: the source was still drifting after the %lld discarded batches: %s had not settled "
                   "before batch %lld, so the results are biased; raise discard",
                   run->model->sites[particles->site].location, (long long)particles->given.discard,
                   by_entropy >= by_k ? "its entropy" : "k", (long long)koshi_max_int(by_entropy, by_k));
}
