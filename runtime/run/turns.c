// The gaps between steps and between batches, where a run may save or stop.
#include "run/run.h"

void koshi_stop(KoshiRun *run) {
    koshi_fail(run, KOSHI_SYSTEM_FAULT, 0, "the run was stopped by a signal");
}

// Ranks hear of a signal at different times, so they stop only where they can agree on it.
void koshi_stop_if_asked(KoshiRun *run) {
    if (run->stop_asked && run->ranks.count == 1)
        koshi_stop(run);
}

void koshi_between_turns(KoshiRun *run) {
    if (run->make_wanted_saves && run->loops == 1)
        run->make_wanted_saves(run);
    koshi_stop_if_asked(run);
}

void koshi_leave_loop(KoshiRun *run) {
    koshi_between_turns(run);
    run->loops--;
}
