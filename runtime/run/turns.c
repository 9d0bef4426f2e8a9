// The gaps between steps and between batches, where a run may save or stop.
#include "run/run.h"

static _Noreturn void stop_now(KoshiRun *run) {
    koshi_fail(run, KOSHI_SYSTEM_FAULT, 0, "the run was stopped by a signal");
}

void koshi_stop(KoshiRun *run) {
    if (!run->stop_waits)
        stop_now(run);
    run->stop_is_agreed = true;
}

// Ranks hear of a signal at different times, so they stop only where they can agree on it.
void koshi_stop_if_asked(KoshiRun *run) {
    if (run->stop_asked && run->ranks.count == 1)
        koshi_stop(run);
}

// A rank that saves must wait for the others, however urgent the stop is.
void koshi_let_stop_wait(KoshiRun *run, bool waits) {
    run->stop_waits = waits;
    run->stop_is_urgent &= !waits;
    if (run->stop_is_agreed)
        koshi_stop(run);
}

bool koshi_must_stop(const KoshiRun *run) {
    return run->stop_is_agreed || (run->stop_asked && run->ranks.count == 1);
}

void koshi_stop_after_saves(KoshiRun *run) {
    if (!run->loops)
        stop_now(run);
    run->stop_is_due = true;
}

void koshi_between_turns(KoshiRun *run) {
    if (run->make_wanted_saves && run->loops == 1)
        run->make_wanted_saves(run);
    if (run->stop_is_due && run->loops == 1)
        stop_now(run);
    koshi_stop_if_asked(run);
}

void koshi_leave_loop(KoshiRun *run) {
    koshi_between_turns(run);
    run->loops--;
}

bool koshi_has_gone_on(const KoshiRun *run) {
    const KoshiMilestone *then = &run->at_load;
    return run->clock->step != then->clock.step || run->histories != then->histories;
}
