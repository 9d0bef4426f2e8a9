// Estimates the standard error of a mean over correlated batches.
#include "particle/series.h"

#include <math.h>

static bool is_full(const KoshiBlocking *blocking) {
    return blocking->count == blocking->capacity * blocking->length;
}

void koshi_blocks_add(const KoshiBlocking *blocking, double *blocks, double value) {
    bool merges = is_full(blocking);
    for (int k = 0; merges && k < blocking->capacity; k++)
        blocks[k] = 2 * k < blocking->capacity ? blocks[2 * k] + blocks[2 * k + 1] : 0;
    blocks[blocking->count / (blocking->length << merges)] += value;
}

void koshi_blocking_count(KoshiBlocking *blocking) {
    blocking->length <<= is_full(blocking);
    blocking->count++;
}

static double autocovariance(const double *deviations, int count, int lag) {
    double sum = 0;
    for (int k = lag; k < count; k++)
        sum += deviations[k] * deviations[k - lag];
    return sum / count;
}

// Geyer's initial monotone sequence (1992): add up the autocovariances in pairs, while those are positive and falling.
// The last factor makes up for having taken the mean from the same values (Wolff 2004).
static double long_run_variance(const double *deviations, int count) {
    double sum = -autocovariance(deviations, count, 0), pair = INFINITY;
    int lag = 0;
    for (; lag + 1 < count / 2; lag += 2) {
        pair = fmin(pair, autocovariance(deviations, count, lag) + autocovariance(deviations, count, lag + 1));
        if (pair <= 0)
            break;
        sum += 2 * pair;
    }
    return sum * (1 + (2.0 * lag - 1) / count);
}

double koshi_standard_error(const KoshiBlocking *blocking, const double *blocks, bool correlated) {
    int count = (int)(blocking->count / blocking->length);
    double deviations[KOSHI_MOST_BLOCKS], mean = 0;
    for (int k = 0; k < count; k++)
        mean += blocks[k] / count;
    for (int k = 0; k < count; k++)
        deviations[k] = blocks[k] - mean;
    // Never less than if they were independent: a negative correlation in so few values is most often chance.
    double variance = autocovariance(deviations, count, 0) * count / (count - 1);
    variance = correlated ? fmax(variance, long_run_variance(deviations, count)) : variance;
    return sqrt(variance / (double)blocking->length / (double)blocking->count);
}
