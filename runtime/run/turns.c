// Saves or stops a run between steps, between batches and around files.
#include "run/turns.h"
#include "run/estimate.h"
#include "run/supersteps.h"

void koshi_stop(KoshiRun *run) {
    if (!run->turns->stop_waits)
        koshi_fail_as_stopped(run->scope);
    run->turns->stop_is_agreed = true;
}

// Ranks hear of a signal at different times, so they stop only where they can agree on it.
static bool has_heard_stop(const KoshiRun *run) {
    return run->turns->stop_asked && run->ranks->count == 1 && !koshi_is_replaying(run);
}

void koshi_stop_if_asked(KoshiRun *run) {
    if (has_heard_stop(run))
        koshi_stop(run);
}

// A rank that saves must wait for the others, however urgent the stop is.
void koshi_let_stop_wait(KoshiRun *run, bool waits) {
    run->turns->stop_waits = waits;
    run->ranks->stop_is_urgent &= !waits;
    if (run->turns->stop_is_agreed)
        koshi_stop(run);
}

bool koshi_must_stop(const KoshiRun *run) {
    return run->turns->stop_is_agreed || has_heard_stop(run);
}

void koshi_stop_after_saves(KoshiRun *run) {
    if (!run->turns->loops)
        koshi_fail_as_stopped(run->scope);
    run->turns->stop_is_due = true;
}

bool koshi_has_business_between_turns(const KoshiRun *run) {
    return run->turns->make_wanted_saves || run->turns->stop_asked;
}

void koshi_between_turns(KoshiRun *run) {
    if (run->turns->make_wanted_saves && run->turns->loops == 1)
        run->turns->make_wanted_saves(run);
    if (run->turns->stop_is_due && run->turns->loops == 1)
        koshi_fail_as_stopped(run->scope);
    koshi_stop_if_asked(run);
}

void koshi_leave_loop(KoshiRun *run) {
    koshi_between_turns(run);
    run->turns->loops--;
}

bool koshi_has_gone_on(const KoshiRun *run) {
    const KoshiMilestone *then = &run->turns->at_load;
    return run->clock->step != then->clock.step || run->meter->histories != then->histories;
}

KoshiFileTime koshi_before_files(KoshiRun *run) {
    KoshiFileTime before = {koshi_seconds(), run->meter->on_files, run->queue->building, run->ranks->costs};
    koshi_judge_before_files(run);
    run->turns->at_files = true;
    return before;
}

void koshi_charge_to_files(KoshiRun *run, KoshiFileTime before) {
    run->meter->on_files = before.on_files + koshi_seconds() - before.now - (run->queue->building - before.building);
}

void koshi_meet_after_files(KoshiRun *run, KoshiFileTime before) {
    bool stops = koshi_highest_of_ranks(run->ranks, run->turns->stop_asked);
    run->turns->at_files = false;
    if (stops)
        koshi_stop(run);
    if (run->ranks->count == 1)
        return;
    koshi_charge_to_files(run, before);
    run->ranks->costs = before.costs;
}
