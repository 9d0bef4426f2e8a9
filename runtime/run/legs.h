// Running ahead. A leg is the calls of a loop from one reduction to the next. The device takes a burst of legs with no
// wait: after each it does the loop's scalar code itself, and it halts where anything else is needed. The host then
// replays the same turns, with the reductions' results at hand and nothing to launch, and goes on from there.
#ifndef KOSHI_LEGS_H
#define KOSHI_LEGS_H

#include "run/run.h"

typedef struct KoshiLegs {
    struct KoshiLoopState *loops;
    struct KoshiPassings *passings;
    const KoshiLeg *open; // whose calls wait for its reductions
    int waiting;
    const KoshiLeg *replayed; // the next of those that the device has taken
    int ahead;                // how many those are
    bool ends_unsound;
    const KoshiLeg *reduced; // whose results are at hand, while the fields stay as they are
    int slot;                // that has those
} KoshiLegs;

void koshi_make_legs(KoshiRun *run);
void koshi_leave_leg(KoshiRun *run); // launches its waiting calls one by one, as something else needs the fields

// While the host replays, the fields are later than its variables, so it can't look at them or stop.
static inline bool koshi_is_replaying(const KoshiRun *run) {
    return run->legs->ahead > 0;
}

#endif
