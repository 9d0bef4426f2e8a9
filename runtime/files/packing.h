// How a file's stored numbers stand for values.
#ifndef KOSHI_PACKING_H
#define KOSHI_PACKING_H

#include <math.h>
#include <stdbool.h>

enum { KOSHI_MAX_FILLS = 9 };

typedef struct {
    double scale, offset;
    double unsigned_span; // 2^bits where unsigned numbers are kept in a signed type; else 0
    double fills[KOSHI_MAX_FILLS];
    int fill_count;
} KoshiPacking;

static inline bool koshi_is_missing(const KoshiPacking *packing, double stored) {
    for (int k = 0; k < packing->fill_count; k++)
        if (stored == packing->fills[k])
            return true;
    return !isfinite(stored);
}

static inline bool koshi_is_packed(const KoshiPacking *packing) {
    return packing->scale != 1 || packing->offset != 0;
}

static inline double koshi_unpack(const KoshiPacking *packing, double stored) {
    if (stored < 0)
        stored += packing->unsigned_span;
    return koshi_is_packed(packing) ? stored * packing->scale + packing->offset : stored;
}

#endif
