// Running ahead. A superstep is the calls of a loop from one reduction to the next. The device takes a batch of
// supersteps with no wait: after each it does the loop's scalar code itself, and it halts where anything else is
// needed. The host then replays the same turns, with the reductions' results at hand and nothing to launch, and goes on
// from there.
#ifndef KOSHI_SUPERSTEPS_H
#define KOSHI_SUPERSTEPS_H

#include "run/run.h"

typedef struct KoshiSupersteps {
    struct KoshiLoopBuffers *loops;
    struct KoshiPassings *passings;
    const KoshiSuperstep *open; // whose calls wait for its reductions
    int waiting;
    const KoshiSuperstep *replayed; // the next of those that the device has taken
    int ahead;                      // how many those are
    bool ends_unsound;
    const KoshiSuperstep *reduced; // whose results are at hand, while the fields stay as they are
    int slot;                      // that has those
} KoshiSupersteps;

void koshi_make_supersteps(KoshiRun *run);
void koshi_leave_superstep(KoshiRun *run); // launches its waiting calls one by one, as something else needs the fields

// While the host replays, the fields are later than its variables, so it can't look at them or stop.
static inline bool koshi_is_replaying(const KoshiRun *run) {
    return run->supersteps->ahead > 0;
}

#endif
