// Counts the compiler's work, so that a limit on it bounds time and memory, and is the same on every machine.
// A step is what takes about a nanosecond. Whatever can be repeated without bound counts its steps.
#ifndef KOSHI_METER_H
#define KOSHI_METER_H

#include <stdint.h>

enum {
    STEPS_OF_A_BYTE = 2,    // that is kept
    STEPS_OF_A_LINK = 6,    // of a chain or a list that is searched
    STEPS_OF_A_LOOKUP = 20, // in a hash table
    STEPS_OF_A_MISS = 80,   // in one too large for the cache
};

typedef struct {
    int64_t steps, limit;
    void (*run_out)(void *data); // does not return
    void *data;
} Meter;

extern Meter meter;

static inline void meter_count(int64_t steps) {
    meter.steps += steps;
}

// This may not return. So while there is a limit, all memory is the arena's, and no shared table is half changed here.
static inline void meter_spend(int64_t steps) {
    meter_count(steps);
    if (meter.steps > meter.limit && meter.run_out)
        meter.run_out(meter.data);
}

#endif
