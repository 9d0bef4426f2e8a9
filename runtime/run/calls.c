// Queues the calls of a region, and launches them as passes.
#include "run/calls.h"
#include "run/supersteps.h"
#include "run/turns.h"

static const double seconds_between_collections = 0.5;

void koshi_flush_steps(KoshiRun *run) {
    KoshiCalls *calls = run->calls;
    int queued = calls->queued;
    koshi_leave_superstep(run);
    if (!queued)
        return;
    KoshiDomain *domain = &run->engine->domains[calls->region->domain];
    calls->queued = 0;
    domain->operations->make_calls(domain, calls->region, queued);
}

void koshi_collect_if_due(KoshiRun *run) {
    enum { GO_ON, COLLECT, STOP };
    bool due = koshi_seconds() - run->calls->last_collected >= seconds_between_collections;
    int64_t verdict = koshi_highest_of_ranks(run->ranks, run->turns->stop_asked ? STOP : due ? COLLECT : GO_ON);
    if (verdict == STOP)
        koshi_stop(run);
    if (verdict == GO_ON)
        return;
    koshi_wait(run);
    run->calls->flush_files(run);
    run->calls->last_collected = koshi_seconds();
}

// Keeps the host a little ahead of the device: never so near that the device idles, nor so far that progress lies.
void koshi_pace(KoshiRun *run) {
    if (run->engine->work_since_marker < 1)
        return;
    KoshiMarker earlier = run->calls->marker;
    KoshiMilestone done = run->calls->at_marker;
    run->calls->at_marker = koshi_milestone(run);
    run->calls->marker = koshi_mark(run->queue);
    run->engine->work_since_marker = 0;
    koshi_await(run->queue, earlier);
    koshi_collect_if_due(run);
    if (earlier)
        koshi_tell_progress_at(run, done);
}

void koshi_call(KoshiRun *run, int index) {
    KoshiCalls *calls = run->calls;
    const KoshiRegion *region = &run->model->regions[index];
    KoshiDomain *domain = &run->engine->domains[region->domain];
    if (region != calls->region || calls->queued == 0)
        koshi_flush_steps(run);
    if (calls->queued == 0)
        koshi_pace(run);
    calls->region = region;
    bool fills_pass = domain->operations->note_call(domain, region, calls->queued);
    calls->queued++;
    if (fills_pass)
        koshi_flush_steps(run);
}

void koshi_will_change(KoshiRun *run, KoshiTriggers trigger) {
    if (trigger) {
        koshi_flush_steps(run);
        koshi_mark_changed(run->engine, trigger);
    }
}

void koshi_settle_device(KoshiRun *run) {
    koshi_flush_steps(run);
    koshi_wait(run);
    koshi_finish(run->queue);
}
