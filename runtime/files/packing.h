// How a file's stored numbers stand for values.
#ifndef KOSHI_PACKING_H
#define KOSHI_PACKING_H

#include <math.h>
#include <stdbool.h>

enum { KOSHI_MAX_FILLS = 33 };

typedef struct {
    double scale, offset;
    double wrap; // 2^bits where unsigned numbers are kept in a signed type, minus that for the reverse, and else 0
    double fills[KOSHI_MAX_FILLS]; // unwrapped
    int fill_count;
    double least, most; // the valid numbers, before they are scaled
} KoshiPacking;

#define KOSHI_PLAIN_PACKING ((KoshiPacking){.scale = 1, .least = -INFINITY, .most = INFINITY})

// The number with the sign that the file means.
static inline double koshi_unwrap(const KoshiPacking *packing, double stored) {
    double wrap = packing->wrap;
    if (wrap == 0)
        return stored;
    bool wraps = wrap > 0 ? stored < 0 && stored >= -wrap / 2 : stored >= -wrap / 2 && stored < -wrap;
    return wraps ? stored + wrap : stored;
}

static inline bool koshi_is_missing(const KoshiPacking *packing, double stored) {
    double meant = koshi_unwrap(packing, stored);
    for (int k = 0; k < packing->fill_count; k++)
        if (meant == packing->fills[k])
            return true;
    return !isfinite(meant) || meant < packing->least || meant > packing->most;
}

static inline bool koshi_is_packed(const KoshiPacking *packing) {
    return packing->scale != 1 || packing->offset != 0;
}

static inline double koshi_unpack(const KoshiPacking *packing, double stored) {
    double meant = koshi_unwrap(packing, stored);
    return koshi_is_packed(packing) ? meant * packing->scale + packing->offset : meant;
}

#endif
