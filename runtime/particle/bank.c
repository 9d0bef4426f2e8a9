// From one generation's bank to the next one's source. Sites leave the device only for another rank.
#include "particle/particles.h"

enum { GROUP = 64, CENSUS_SITES_A_LANE = 32 };

static const int group[2] = {GROUP, 1};

static size_t groups_for(int64_t count) {
    return (size_t)(count + GROUP - 1) / GROUP;
}

void koshi_prepare_census(KoshiParticles *particles) {
    const KoshiBatches *given = &particles->given;
    int axes = !isnan(given->from[0]) + !isnan(given->from[1]) + !isnan(given->from[2]);
    for (int axis = 0; axis < 3; axis++) {
        bool finite = !isnan(given->from[axis]);
        particles->census.bins[axis] = finite ? (axes == 3 ? 8 : axes == 2 ? 22 : 64) : 1;
        particles->census.from[axis] = finite ? (float)given->from[axis] : 0;
        particles->census.density[axis] =
            finite ? (float)(particles->census.bins[axis] / (given->to[axis] - given->from[axis])) : 0;
    }
}

void koshi_count_bank(KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    size_t groups[3] = {groups_for(particles->batch.segment_sites / CENSUS_SITES_A_LANE + 1),
                        (size_t)particles->batch.segments, 1};
    koshi_launch_helper(run->queue, "koshi_take_census", group, groups,
                        KOSHI_ARGUMENTS(KOSHI_PASS(particles->batch), KOSHI_PASS(particles->census),
                                        koshi_passed_buffer(particles->buffers[KOSHI_TOTALS]),
                                        koshi_passed_buffer(particles->buffers[KOSHI_BANK]),
                                        KOSHI_PASS(particles->transport->site_words)));
}

int koshi_bank_sites(const KoshiRun *run) {
    return (int)run->particles->sites_before[run->ranks->count];
}

double koshi_bank_entropy(const KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    double sites = koshi_bank_sites(run), entropy = 0;
    for (int bin = 0; bin < KOSHI_CENSUS_BINS; bin++)
        if (particles->totals->census[bin])
            entropy += particles->totals->census[bin] / sites * log2(sites / particles->totals->census[bin]);
    return entropy;
}

void koshi_scan_offspring(KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    for (int first = 0, count = particles->batch.histories; count > 1;) {
        int runs = (count + KOSHI_SCAN - 1) / KOSHI_SCAN;
        koshi_launch_helper(run->queue, "koshi_scan_offspring", group, (size_t[]){groups_for(runs), 1, 1},
                            KOSHI_ARGUMENTS(koshi_passed_buffer(particles->buffers[KOSHI_OFFSPRING]), KOSHI_PASS(first),
                                            KOSHI_PASS(runs)));
        first += runs * KOSHI_SCAN;
        count = runs;
    }
}

void koshi_resample_bank(KoshiRun *run, uint64_t random_bits) {
    const KoshiParticles *particles = run->particles;
    KoshiBuffer *const *buffers = particles->buffers;
    KoshiResampling resampling = koshi_plan_resampling(run, random_bits);
    koshi_launch_helper(
        run->queue, "koshi_resample", group,
        (size_t[]){groups_for(particles->batch.segment_sites), (size_t)particles->batch.segments, 1},
        KOSHI_ARGUMENTS(KOSHI_PASS(particles->batch), KOSHI_PASS(resampling),
                        koshi_passed_buffer(buffers[KOSHI_TOTALS]), koshi_passed_buffer(buffers[KOSHI_BANK]),
                        koshi_passed_buffer(buffers[KOSHI_OFFSPRING]), koshi_passed_buffer(buffers[KOSHI_SOURCE]),
                        koshi_passed_buffer(particles->leaving), KOSHI_PASS(particles->transport->site_words)));
    koshi_exchange_sites(run, &resampling);
}
