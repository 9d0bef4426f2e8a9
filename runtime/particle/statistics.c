// From a batch's fixed-point sums to each tally's mean, sigma and last value.
#include "particle/particles.h"
#include "run/calls.h"
#include "run/trial.h"

enum { LARGE_TALLY = 1 << 16, BLOCKS_OF_LARGE_TALLY = 32 };

static bool is_wanted(const KoshiResult *result) {
    return result->offset || result->field;
}

static double *doubles(KoshiRun *run, int64_t count) {
    return koshi_keep_in(run->scope, &run->particles->arena, sizeof(double) * (size_t)count);
}

void koshi_start_statistics(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    int64_t cells = koshi_grid_cells(run->domain->grid), longest = 0,
            active = particles->given.batches - particles->given.discard;
    particles->scores =
        koshi_keep_in(run->scope, &particles->arena, sizeof *particles->scores * (size_t)run->model->tally_count);
    for (int k = 0; k < run->model->tally_count; k++) {
        const KoshiTally *tally = &run->model->tallies[k];
        KoshiScores *scores = &particles->scores[k];
        scores->first = tally->first + tally->grids_before * cells;
        scores->count = tally->elements * (tally->mean.field ? cells : 1);
        scores->blocking =
            (KoshiBlocking){(int)koshi_min_int(scores->count > LARGE_TALLY ? BLOCKS_OF_LARGE_TALLY : KOSHI_MOST_BLOCKS,
                                               active + active % 2),
                            .length = 1};
        scores->last = doubles(run, scores->count);
        scores->total = doubles(run, scores->count);
        scores->blocks =
            k == 0 || is_wanted(&tally->sigma) ? doubles(run, scores->count * scores->blocking.capacity) : NULL;
        particles->scale_count += tally->scales;
        longest = koshi_max_int(longest, koshi_max_int(scores->count, particles->scale_count));
    }
    particles->spare = doubles(run, longest + 1);
    particles->exponents = koshi_keep_in(run->scope, &particles->arena,
                                         sizeof *particles->exponents * ((size_t)particles->scale_count + 1));
}

static double cell_volume(const KoshiGrid *grid) {
    double volume = 1;
    for (int axis = 0; axis < grid->dims; axis++)
        volume *= (grid->to[axis] - grid->from[axis]) / (double)grid->cells[axis];
    return volume;
}

static void convert(KoshiRun *run, const KoshiTally *tally, KoshiScores *scores, int64_t histories) {
    const KoshiParticles *particles = run->particles;
    const int64_t *sums = koshi_sums(particles) + scores->first;
    int64_t cells = scores->count / tally->elements;
    double share = 1 / ((double)histories * (tally->mean.field ? cell_volume(run->domain->grid) : 1));
    for (int element = 0; element < tally->elements; element++) {
        double unit = ldexp(share, -particles->exponents[tally->first_scale + element % tally->scales]);
        for (int64_t k = element * cells; k < (element + 1) * cells; k++)
            scores->last[k] = (double)sums[k] * unit;
        for (int tier = 1; tier <= particles->batch.tiers; tier++) {
            unit /= particles->batch.tier_gain;
            for (int64_t k = element * cells; k < (element + 1) * cells; k++)
                scores->last[k] += (double)sums[tier * particles->batch.slots + k] * unit;
        }
    }
}

static void accumulate(KoshiScores *scores) {
    for (int64_t k = 0; k < scores->count; k++)
        scores->total[k] += scores->last[k];
    for (int64_t k = 0; scores->blocks && k < scores->count; k++)
        koshi_blocks_add(&scores->blocking, scores->blocks + k * scores->blocking.capacity, scores->last[k]);
    koshi_blocking_count(&scores->blocking);
}

void koshi_take_scores(KoshiRun *run, int64_t histories, bool counts) {
    KoshiParticles *particles = run->particles;
    for (int k = 0; k < (particles->batch.scoring ? run->model->tally_count : 1); k++) {
        convert(run, &run->model->tallies[k], &particles->scores[k], histories);
        if (counts)
            accumulate(&particles->scores[k]);
    }
}

// Until a batch counts, the last stands in for the mean.
double koshi_tally_mean(const KoshiScores *scores, int64_t element) {
    return scores->blocking.count ? scores->total[element] / (double)scores->blocking.count : scores->last[element];
}

// One batch says nothing of the scatter, so its value is given as wholly uncertain.
double koshi_tally_sigma(const KoshiParticles *particles, const KoshiScores *scores, int64_t element) {
    if (scores->blocking.count < 2)
        return fabs(koshi_tally_mean(scores, element));
    return koshi_standard_error(&scores->blocking, scores->blocks + element * scores->blocking.capacity,
                                particles->transport->eigenvalue || particles->given.has_body);
}

void koshi_publish(KoshiRun *run, const KoshiResult *result, const void *values, size_t size) {
    koshi_digest(run, values, size);
    if (result->field) {
        koshi_flush_steps(run);
        run->domain->operations->put_field(run->domain, result->field - 1, values);
    } else if (result->offset) {
        koshi_will_change(run, result->trigger);
        memcpy((char *)run->state + result->offset, values, size);
    }
}

void koshi_publish_statistics(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    for (int k = 0; k < run->model->tally_count; k++) {
        const KoshiTally *tally = &run->model->tallies[k];
        const KoshiScores *scores = &particles->scores[k];
        size_t size = sizeof(double) * (size_t)scores->count;
        koshi_publish(run, &tally->last, scores->last, size);
        for (int64_t element = 0; is_wanted(&tally->mean) && element < scores->count; element++)
            particles->spare[element] = koshi_tally_mean(scores, element);
        koshi_publish(run, &tally->mean, particles->spare, size);
        for (int64_t element = 0; is_wanted(&tally->sigma) && element < scores->count; element++)
            particles->spare[element] = koshi_tally_sigma(particles, scores, element);
        koshi_publish(run, &tally->sigma, particles->spare, size);
    }
}
