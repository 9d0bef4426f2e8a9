// Random boxes for parallel.koshi and lamp.koshi, and a tracer that shares no code or method with Koshi's.
#ifndef KOSHI_TRACER_H
#define KOSHI_TRACER_H

#include "support/support.h"

#include <stdbool.h>
#include <stdint.h>

enum { AIMS = 48 };

typedef struct {
    int axes;
    bool wraps[3], f64, from_lamp;
    bool is_dark; // no ray brings anything in

    int seed, size[3];
    double low[3], high[3], lamp[3];
    double aims[AIMS][3], shares[AIMS];
} Box;

enum { MEAN, AGED, ESCAPED, DEPOSITS };

typedef struct {
    Numbers opacity, emission, deposits[DEPOSITS];
    int64_t crossings;
} Sweep;

// ---- box.c
Box random_box(Box kind, int seed); // keeps the members before the seed
const char *const *box_arguments(const Box *box, const char *target, const char *schedule); // of `koshi run`
Sweep run_box(const Box *box, const char *target, const char *schedule);

// ---- tracer.c
Sweep trace_box(const Box *box, Numbers opacity, Numbers emission);

static inline double cell_side(const Box *box, int axis) {
    return (box->high[axis] - box->low[axis]) / box->size[axis];
}

#endif
