// Counts the compiler's work, so that a limit on it bounds time and memory, and is the same on every machine.
// A step is what takes about a nanosecond. Whatever can be repeated without bound counts its steps.
#ifndef KOSHI_METER_H
#define KOSHI_METER_H

#include <stdint.h>

enum {
    STEPS_OF_A_BYTE = 2,    // to allocate a byte
    STEPS_OF_A_LINK = 6,    // to pass one item while searching a chain or a list
    STEPS_OF_A_LOOKUP = 20, // to look in a hash table
    STEPS_OF_A_MISS = 80,   // to look in a hash table that is too large for the cache
    STEPS_A_VALUE = 1000,   // that a declaration may take for each value of its longest array
};

typedef struct {
    int64_t steps, limit;
    void (*run_out)(void *data); // does not return
    void *data;
    int64_t longest; // array so far, in this declaration
} Meter;

extern Meter meter;

static inline void meter_count(int64_t steps) {
    meter.steps += steps;
}

static inline void meter_allow(int64_t values) {
    if (values <= meter.longest)
        return;
    meter.limit += STEPS_A_VALUE * (values - meter.longest);
    meter.longest = values;
}

// This may not return. So while there is a limit, all memory is the arena's, and no shared table is half changed here.
static inline void meter_spend(int64_t steps) {
    meter_count(steps);
    if (meter.steps > meter.limit && meter.run_out)
        meter.run_out(meter.data);
}

#endif
