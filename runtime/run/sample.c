// The values of a cell expression at some cells, for a frame or a plot.
#include "run/calls.h"
#include "run/queries.h"

// From an index among this rank's values, which it has for `own` cells, to one among those of all ranks.
static int64_t among_all(const KoshiDomain *domain, const KoshiSamples *samples, int64_t own, int64_t index) {
    for (int64_t first = 0, rest = index % own;;) {
        KoshiStretch stretch = domain->operations->stretch_from(domain, samples, first);
        if (stretch.rank == domain->rank && rest < stretch.count)
            return index / own * koshi_window_cells(&samples->window) + first + rest;
        rest -= stretch.rank == domain->rank ? stretch.count : 0;
        first += stretch.count;
    }
}

// Gives twice the place of this rank's first value that is not finite, plus 1 for an infinity; or INT64_MAX.
static int64_t find_bad_value(KoshiDomain *domain, const KoshiQuery *query, const KoshiSamples *samples, int64_t own) {
    for (int64_t k = 0; k < own * query->elements; k++) {
        double value = koshi_number_at(koshi_slab(domain), query->type, k);
        if (!isfinite(value))
            return 2 * among_all(domain, samples, own, k) + !isnan(value);
    }
    return INT64_MAX;
}

static size_t read_back(KoshiDomain *domain, const KoshiQuery *query, int64_t cells) {
    size_t bytes = (size_t)(cells * query->elements) * koshi_type_size(query->type);
    if (bytes)
        koshi_read_buffer(domain->staging, 0, bytes, koshi_slab(domain));
    return bytes;
}

// Gives the number of this rank's cells. Their values stay on the device, unless one of them is not finite.
static int64_t sample_own(KoshiRun *run, const KoshiQuery *query, const KoshiSamples *samples) {
    KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    koshi_flush_steps(run);
    int64_t own = domain->operations->sample(domain, query->kernel, samples);
    koshi_wait(run);
    int64_t suspect = ((const int32_t *)run->results->copy)[KOSHI_BAD_SAMPLE] ? own : 0;
    read_back(domain, query, suspect);
    int64_t bad = -koshi_highest_of_ranks(run->ranks, -find_bad_value(domain, query, samples, suspect));
    if (bad == INT64_MAX)
        return own;
    KoshiCell cell = domain->operations->sampled_cell(domain, samples, bad / 2 % koshi_window_cells(&samples->window));
    koshi_fail_in_cell(run, query, cell, bad % 2 ? INFINITY : NAN, *run->clock);
}

void koshi_check_samples(KoshiRun *run, const KoshiQuery *query, const KoshiSamples *samples) {
    sample_own(run, query, samples);
}

const void *koshi_read_samples(KoshiRun *run, const KoshiQuery *query, const KoshiSamples *samples) {
    KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    read_back(domain, query, koshi_window_cells(&samples->window));
    return koshi_slab(domain);
}

// Gives each rank's values, end to end, and where each rank's start.
static char *receive_values(KoshiDomain *domain, const KoshiSamples *samples, size_t cell_bytes, size_t **starts) {
    int64_t cells = koshi_window_cells(&samples->window);
    size_t ranks = (size_t)domain->ranks->count, head = sizeof(size_t) * (ranks + 1);
    size_t *first = *starts = memset(koshi_incoming(domain->ranks, head + cell_bytes * (size_t)cells), 0, head);
    char *values = (char *)first + head;
    for (int64_t k = 0; k < cells;) {
        KoshiStretch stretch = domain->operations->stretch_from(domain, samples, k);
        first[stretch.rank + 1] += cell_bytes * (size_t)stretch.count;
        k += stretch.count;
    }
    memcpy(values, koshi_slab(domain), first[1]);
    for (size_t rank = 1; rank < ranks; rank++) {
        koshi_receive(domain->ranks, (int)rank, values + first[rank], first[rank + 1]);
        first[rank + 1] += first[rank];
    }
    koshi_complete(domain->ranks, 0);
    return values;
}

static void gather(KoshiDomain *domain, const KoshiQuery *query, const KoshiSamples *samples) {
    size_t size = koshi_type_size(query->type), *next;
    const char *values = receive_values(domain, samples, size * (size_t)query->elements, &next);
    for (int64_t k = 0, cells = koshi_window_cells(&samples->window); k < cells * query->elements;) {
        KoshiStretch stretch = domain->operations->stretch_from(domain, samples, k % cells);
        memcpy((char *)koshi_slab(domain) + size * (size_t)k, values + next[stretch.rank],
               size * (size_t)stretch.count);
        next[stretch.rank] += size * (size_t)stretch.count;
        k += stretch.count;
    }
}

const void *koshi_sample(KoshiRun *run, const KoshiQuery *query, const KoshiSamples *samples) {
    KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    size_t bytes = read_back(domain, query, sample_own(run, query, samples));
    if (domain->rank) {
        koshi_send(run->ranks, 0, koshi_slab(domain), bytes);
        koshi_complete(run->ranks, 0);
    } else if (domain->split) {
        gather(domain, query, samples);
    }
    return koshi_slab(domain);
}
