// How ranks share a batch. Each runs a stretch of its histories, and holds the sites that those bank. So the ranks'
// banks, end to end, are the bank of one rank, and a site travels only if resampling takes it for another's history.
#include "particle/particles.h"
#include "ranks/exchange.h"

typedef struct {
    int64_t first, end;
} Stretch;

int koshi_first_history(const KoshiRun *run, int rank) {
    return (int)((int64_t)run->particles->histories * rank / run->ranks->count);
}

void koshi_take_share(KoshiRun *run, int histories) {
    KoshiParticles *particles = run->particles;
    particles->histories = histories;
    particles->first_history = koshi_first_history(run, run->ranks->rank);
    particles->batch.histories = koshi_first_history(run, run->ranks->rank + 1) - particles->first_history;
}

static int64_t own_sites(const KoshiParticles *particles) {
    int64_t sites = 0;
    for (int k = 0; k < particles->batch.segments; k++)
        sites += particles->totals->filled[k * KOSHI_COUNTER_STRIDE];
    return sites;
}

static _Noreturn void fail_as(KoshiRun *run, int rank) {
    if (rank != run->ranks->rank)
        memset(&run->scope->error, 0, sizeof run->scope->error);
    koshi_combine(run->ranks, &run->scope->error, sizeof run->scope->error, koshi_merge_bits, NULL);
    koshi_unwind(run->scope);
}

// A rank that has failed gives -1 for its sites. The one with the earliest histories is heard.
static void count_sites(KoshiRun *run, KoshiStatus status) {
    int64_t *before = run->particles->sites_before, *counts = before + 1;
    int ranks = run->ranks->count;
    memset(counts, 0, sizeof *counts * (size_t)ranks);
    counts[run->ranks->rank] = status == KOSHI_OK ? own_sites(run->particles) : -1;
    koshi_combine(run->ranks, counts, sizeof *counts * (size_t)ranks, koshi_merge_sums, NULL);
    for (int rank = 0; rank < ranks; rank++) {
        if (counts[rank] < 0)
            fail_as(run, rank);
        counts[rank] += before[rank];
    }
    if (before[ranks] > INT32_MAX)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, run->particles->site,
                   "a batch banks %.3g sites, and at most %d can be counted", (double)before[ranks], INT32_MAX);
}

static void merge_totals(const void *context, void *into, const void *from, size_t size) {
    const KoshiParticles *particles = context;
    KoshiTotals *totals = into;
    const KoshiTotals *more = from;
    int32_t *peaks = (int32_t *)(totals + 1);
    totals->events += more->events;
    totals->tiers = (int)koshi_max_int(totals->tiers, more->tiers);
    totals->missed |= more->missed;
    for (int bin = 0; bin < KOSHI_CENSUS_BINS; bin++)
        totals->census[bin] += more->census[bin];
    for (int k = 0; k < particles->scale_count; k++)
        peaks[k] = (int32_t)koshi_max_int(peaks[k], ((const int32_t *)(more + 1))[k]);
    size_t head = 8 * (size_t)particles->batch.first_sum;
    koshi_merge_sums(NULL, (char *)into + head, (const char *)from + head, size - head);
}

void koshi_merge_shares(KoshiRun *run, KoshiStatus status) {
    count_sites(run, status);
    koshi_combine(run->ranks, run->particles->totals, koshi_totals_in_use(&run->particles->batch), merge_totals,
                  run->particles);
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

KoshiResampling koshi_plan_resampling(KoshiRun *run, uint64_t random_bits) {
    KoshiParticles *particles = run->particles;
    int rank = run->ranks->rank, sites = koshi_bank_sites(run);
    KoshiResampling resampling = {particles->histories, sites, (int)(random_bits % (uint64_t)sites),
                                  (int)particles->sites_before[rank], .first_own = particles->first_history};
    Stretch kept = picks_between(run, &resampling, rank, rank);
    resampling.picks_before = (int)first_pick(run, &resampling, rank);
    resampling.kept = (int)(kept.end - kept.first);
    int64_t leaving = first_pick(run, &resampling, rank + 1) - resampling.picks_before - resampling.kept;
    koshi_grow(run->queue, &particles->leaving, site_bytes(run, leaving + 1));
    return resampling;
}

// The sites that leave lie end to end, and those that arrive go to their histories' places in the source.
void koshi_exchange_sites(KoshiRun *run, const KoshiResampling *resampling) {
    const KoshiParticles *particles = run->particles;
    if (run->ranks->count == 1)
        return;
    KoshiExchange *plan = koshi_plan_exchange(run->ranks, particles->leaving, particles->buffers[KOSHI_SOURCE]);
    for (int other = 0, rank = run->ranks->rank; other < run->ranks->count; other++) {
        if (other == rank)
            continue;
        Stretch given = picks_between(run, resampling, rank, other),
                taken = picks_between(run, resampling, other, rank);
        koshi_add_message(plan, true, (KoshiMessage){other, plan->out.bytes, site_bytes(run, given.end - given.first)});
        koshi_add_message(plan, false,
                          (KoshiMessage){other, site_bytes(run, taken.first - particles->first_history),
                                         site_bytes(run, taken.end - taken.first)});
    }
    koshi_exchange(plan);
}
