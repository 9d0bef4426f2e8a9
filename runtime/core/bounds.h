// Intervals, by which the compiler bounds ints and the runtime estimates reals.
#ifndef KOSHI_BOUNDS_H
#define KOSHI_BOUNDS_H

#include <math.h>

typedef struct {
    double low, high;
} KoshiBounds;

static inline double koshi_size_of(KoshiBounds bounds) {
    return fmax(fabs(bounds.low), fabs(bounds.high));
}

static inline KoshiBounds koshi_between(double a, double b) {
    return (KoshiBounds){fmin(a, b), fmax(a, b)};
}

static inline KoshiBounds koshi_hull(KoshiBounds a, KoshiBounds b) {
    return (KoshiBounds){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static inline KoshiBounds koshi_product(KoshiBounds a, KoshiBounds b) {
    return koshi_hull(koshi_between(a.low * b.low, a.low * b.high), koshi_between(a.high * b.low, a.high * b.high));
}

static inline KoshiBounds koshi_bounds_with(KoshiBounds bounds, double value) {
    if (!isfinite(value))
        return bounds;
    return (KoshiBounds){value < bounds.low ? value : bounds.low, value > bounds.high ? value : bounds.high};
}

#endif
