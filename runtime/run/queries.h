// What the host asks of cell expressions, and the results that are on their way.
#ifndef KOSHI_QUERIES_H
#define KOSHI_QUERIES_H

#include "run/run.h"

#include "koshi_total.h"

enum { KOSHI_BAD_SAMPLE = 2 }; // the int of the results that a kernel sets when a sample is not finite
enum { KOSHI_FIRST_RESULT = 64 };

// A query whose results are on their way, or a record that waits for them.
typedef struct KoshiPending {
    struct KoshiPending *next;
    void (*finish)(KoshiRun *run, struct KoshiPending *pending);
    void (*share)(KoshiRun *run, struct KoshiPending *pending); // readies this rank's results for merging; may be NULL
    void (*merge)(const struct KoshiPending *pending, unsigned char *into, const unsigned char *from);
    KoshiClock clock;
    const KoshiQuery *query;
    const KoshiDomain *domain;
    size_t result; // offset in the results
    int count;
    void (*then)(KoshiState *m);
    _Alignas(16) unsigned char data[];
} KoshiPending;

typedef struct KoshiResults {
    unsigned char *copy; // of the device's buffer
    size_t size;
    KoshiPending *pending, **pending_end, *finishing;
    size_t pending_bytes;
    struct KoshiPoints *points;     // by query
    struct KoshiProfiles *profiles; // NULL until a reduction keeps an axis
} KoshiResults;

// ---- pending.c
KoshiPending *koshi_add_pending(KoshiRun *run, size_t data_size, size_t result_size);
void koshi_drop_pending(KoshiRun *run);

// ---- query.c
void koshi_make_results(KoshiRun *run);
int koshi_kind_of_total(const KoshiQuery *query);
void koshi_store_total(KoshiRun *run, const KoshiQuery *query, int64_t place, const KoshiTotal *total); // in the state
_Noreturn void koshi_fail_in_cell(KoshiRun *run, const KoshiQuery *query, KoshiCell cell, double value,
                                  KoshiClock clock);

// ---- sample.c. These functions are collective, and fail unless all the samples are finite.
void koshi_check_samples(KoshiRun *run, const KoshiQuery *query, const KoshiSamples *samples);
const void *koshi_read_samples(KoshiRun *run, const KoshiQuery *query,
                               const KoshiSamples *samples); // that were checked last, on a grid that is not split
const void *koshi_sample(KoshiRun *run, const KoshiQuery *query,
                         const KoshiSamples *samples); // by element, in the first rank's slab

#endif
