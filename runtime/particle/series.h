// The mean of a value over batches, and its standard error, which allows for the correlation between them.
#ifndef KOSHI_BATCH_SERIES_H
#define KOSHI_BATCH_SERIES_H

#include <stdbool.h>
#include <stdint.h>

enum { KOSHI_MOST_BLOCKS = 256 };

// How the batches so far are grouped. When the blocks are full, neighbours merge, so memory stays fixed.
typedef struct {
    int capacity; // even
    int64_t count, length;
} KoshiBlocking;

// Each element of a tally has its own `blocks`: the sums of its values over each. Count the batch after adding it to
// all.
void koshi_blocks_add(const KoshiBlocking *blocking, double *blocks, double value);
void koshi_blocking_count(KoshiBlocking *blocking);

// Needs two batches or more.
double koshi_standard_error(const KoshiBlocking *blocking, const double *blocks, bool correlated);

#endif
