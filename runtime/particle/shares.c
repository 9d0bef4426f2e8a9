// How ranks share a batch. Each runs a stretch of its histories, and holds the sites that those bank. So the ranks'
// banks, end to end, are the bank of one rank, and a site travels only if resampling takes it for another's history.
#include "particle/particles.h"

#include <stdlib.h>

typedef struct {
    int64_t first, end;
} Stretch;

int koshi_first_history(const KoshiRun *run, int rank) {
    return (int)((int64_t)run->particles->histories * rank / run->ranks.count);
}

void koshi_take_share(KoshiRun *run, int histories, uint64_t key) {
    KoshiParticles *particles = run->particles;
    particles->histories = histories;
    particles->first_history = koshi_first_history(run, run->ranks.rank);
    particles->batch.histories = koshi_first_history(run, run->ranks.rank + 1) - particles->first_history;
    particles->batch.key = key + (uint64_t)particles->first_history * KOSHI_KEY_STEP;
}

static int64_t own_sites(const KoshiParticles *particles) {
    int64_t sites = 0;
    for (int k = 0; k < particles->batch.segments; k++)
        sites += particles->totals->filled[k * KOSHI_COUNTER_STRIDE];
    return sites;
}

static _Noreturn void fail_as(KoshiRun *run, int rank) {
    if (rank != run->ranks.rank)
        memset(&run->error, 0, sizeof run->error);
    koshi_combine(run, &run->error, sizeof run->error, koshi_merge_bits);
    longjmp(*run->escape, 1);
}

// A rank that has failed gives -1 for its sites. The one with the earliest histories is heard.
static void count_sites(KoshiRun *run, KoshiStatus status) {
    int64_t *before = run->particles->sites_before, *counts = before + 1;
    int ranks = run->ranks.count;
    memset(counts, 0, sizeof *counts * (size_t)ranks);
    counts[run->ranks.rank] = status == KOSHI_OK ? own_sites(run->particles) : -1;
    koshi_combine(run, counts, sizeof *counts * (size_t)ranks, koshi_merge_sums);
    for (int rank = 0; rank < ranks; rank++) {
        if (counts[rank] < 0)
            fail_as(run, rank);
        counts[rank] += before[rank];
    }
    if (before[ranks] > INT32_MAX)
        koshi_fail(run, KOSHI_MODEL_FAULT, run->particles->site,
                   "a batch banks %.3g sites, and at most %d can be counted", (double)before[ranks], INT32_MAX);
}

static void merge_totals(KoshiRun *run, void *into, const void *from, size_t size) {
    KoshiTotals *totals = into;
    const KoshiTotals *more = from;
    int32_t *peaks = (int32_t *)(totals + 1);
    totals->events += more->events;
    totals->tiers = (int)koshi_max_int(totals->tiers, more->tiers);
    totals->missed |= more->missed;
    for (int bin = 0; bin < KOSHI_CENSUS_BINS; bin++)
        totals->census[bin] += more->census[bin];
    for (int k = 0; k < run->particles->scale_count; k++)
        peaks[k] = (int32_t)koshi_max_int(peaks[k], ((const int32_t *)(more + 1))[k]);
    size_t head = 8 * (size_t)run->particles->batch.first_sum;
    koshi_merge_sums(run, (char *)into + head, (const char *)from + head, size - head);
}

void koshi_merge_shares(KoshiRun *run, KoshiStatus status) {
    count_sites(run, status);
    koshi_combine(run, run->particles->totals, koshi_totals_in_use(&run->particles->batch), merge_totals);
}

// The first pick that falls on this rank's sites, or after them.
static int64_t first_pick(const KoshiRun *run, const KoshiResampling *resampling, int rank) {
    return (run->particles->sites_before[rank] * resampling->picks - resampling->start + resampling->sites - 1) /
           resampling->sites;
}

// The histories of one rank that start from the sites of another.
static Stretch picks_between(const KoshiRun *run, const KoshiResampling *resampling, int source, int destination) {
    int64_t first = koshi_max_int(first_pick(run, resampling, source), koshi_first_history(run, destination)),
            end = koshi_min_int(first_pick(run, resampling, source + 1), koshi_first_history(run, destination + 1));
    return (Stretch){first, koshi_max_int(first, end)};
}

static size_t site_bytes(const KoshiRun *run, int64_t sites) {
    return 4 * (size_t)run->particles->transport->site_words * (size_t)sites;
}

static size_t bytes_leaving(const KoshiRun *run, const KoshiResampling *resampling) {
    return site_bytes(run,
                      first_pick(run, resampling, run->ranks.rank + 1) - resampling->picks_before - resampling->kept);
}

// Gives whether it had to grow.
static bool reserve(KoshiRun *run, KoshiTraffic *traffic, size_t size) {
    if (traffic->host && size <= traffic->size)
        return false;
    free(traffic->host);
    traffic->size = size + size / 2 + 16;
    traffic->host = malloc(traffic->size);
    koshi_need(run, traffic->host);
    return true;
}

KoshiResampling koshi_plan_resampling(KoshiRun *run, uint64_t random_bits) {
    KoshiParticles *particles = run->particles;
    int rank = run->ranks.rank, sites = koshi_bank_sites(run);
    KoshiResampling resampling = {particles->histories, sites, (int)(random_bits % (uint64_t)sites),
                                  (int)particles->sites_before[rank], .first_own = particles->first_history};
    Stretch kept = picks_between(run, &resampling, rank, rank);
    resampling.picks_before = (int)first_pick(run, &resampling, rank);
    resampling.kept = (int)(kept.end - kept.first);
    reserve(run, &particles->arriving, site_bytes(run, particles->batch.histories - resampling.kept));
    if (reserve(run, &particles->leaving, bytes_leaving(run, &resampling))) {
        koshi_release_buffer(&particles->leaving.device);
        particles->leaving.device = koshi_buffer(run, particles->leaving.size, NULL);
    }
    return resampling;
}

static void post_messages(KoshiRun *run, const KoshiResampling *resampling) {
    char *out = run->particles->leaving.host, *in = run->particles->arriving.host;
    for (int other = 0, rank = run->ranks.rank; other < run->ranks.count; other++) {
        if (other == rank)
            continue;
        Stretch given = picks_between(run, resampling, rank, other),
                taken = picks_between(run, resampling, other, rank);
        koshi_receive(run, other, in, site_bytes(run, taken.end - taken.first));
        koshi_send(run, other, out, site_bytes(run, given.end - given.first));
        in += site_bytes(run, taken.end - taken.first);
        out += site_bytes(run, given.end - given.first);
    }
}

static void write_source(KoshiRun *run, int64_t first, int64_t count, const char *sites) {
    if (count)
        koshi_check_cl(run,
                       clEnqueueWriteBuffer(run->queue, run->particles->buffers[KOSHI_SOURCE], CL_TRUE,
                                            site_bytes(run, first), site_bytes(run, count), sites, 0, NULL, NULL),
                       "exchanging sites");
}

// Those from lower ranks come before the sites that were kept, and the others after.
void koshi_trade_sites(KoshiRun *run, const KoshiResampling *resampling) {
    const KoshiParticles *particles = run->particles;
    if (run->ranks.count == 1)
        return;
    koshi_check_cl(run, clFinish(run->queue), "running a kernel");
    double since = koshi_seconds(), waiting = run->ranks.costs.waiting;
    if (bytes_leaving(run, resampling))
        koshi_check_cl(run,
                       clEnqueueReadBuffer(run->queue, particles->leaving.device, CL_TRUE, 0,
                                           bytes_leaving(run, resampling), particles->leaving.host, 0, NULL, NULL),
                       "exchanging sites");
    post_messages(run, resampling);
    koshi_complete(run, NULL);
    int64_t own = particles->batch.histories,
            lower = koshi_clamp_int(resampling->picks_before - resampling->first_own, 0, own);
    write_source(run, 0, lower, particles->arriving.host);
    write_source(run, lower + resampling->kept, own - lower - resampling->kept,
                 particles->arriving.host + site_bytes(run, lower));
    run->ranks.costs.exchanging += koshi_seconds() - since - (run->ranks.costs.waiting - waiting);
}

void koshi_release_shares(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    koshi_release_buffer(&particles->leaving.device);
    free(particles->leaving.host);
    free(particles->arriving.host);
    free(particles->sites_before);
}
