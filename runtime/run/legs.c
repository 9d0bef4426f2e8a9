// Launches bursts of legs, and replays them.
#include "run/legs.h"
#include "run/calls.h"
#include "run/clock.h"
#include "run/queries.h"
#include "run/turns.h"

enum { FIRST_BURST = 8, MARKERS_A_BURST = 2 };

typedef struct KoshiLoopState {
    KoshiBuffer *scalars, *copy; // on the device, and on the host
    int64_t bursts;
    int64_t streak, last_streak; // the legs since the device last halted, and before that
} KoshiLoopState;

// The times that the host has begun a leg: since it last came to the leg's reductions, and before that.
typedef struct KoshiPassings {
    int64_t now, before;
} KoshiPassings;

// Ranks would have to share each result, so they make their calls one by one.
void koshi_make_legs(KoshiRun *run) {
    const KoshiModel *model = run->model;
    if (!model->loop_count || run->ranks->count > 1 || !run->device->fp64)
        return;
    run->legs->loops = koshi_keep(run->scope, sizeof(KoshiLoopState) * (size_t)model->loop_count);
    run->legs->passings = koshi_keep(run->scope, sizeof(KoshiPassings) * (size_t)model->leg_count);
    for (int k = 0; k < model->loop_count; k++) {
        run->legs->loops[k].scalars = koshi_allocate(run->queue, model->loops[k].size, NULL);
        run->legs->loops[k].copy = koshi_allocate_mapped(run->queue, model->loops[k].size);
    }
}

// The host's own calls leave their uniforms in the first slot.
static unsigned char *slot_of(const KoshiRun *run, const KoshiLeg *leg, int number) {
    const KoshiLoop *loop = &run->model->loops[leg->loop];
    return (unsigned char *)run->legs->loops[leg->loop].copy->mapped + loop->slots + loop->stride * (size_t)number;
}

static const KoshiLeg *leg_after(const KoshiRun *run, const KoshiLeg *leg) {
    return leg->next < 0 ? NULL : &run->model->legs[leg->next];
}

static void check_replay(KoshiRun *run, const KoshiLeg *leg) {
    if (koshi_is_replaying(run) && leg != run->legs->replayed)
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0,
                   "%s took another way through a loop than the host, so its arithmetic in double is not exact; use "
                   "--schedule plain",
                   run->device->name);
}

void koshi_leave_leg(KoshiRun *run) {
    KoshiLegs *legs = run->legs;
    const KoshiLeg *leg = legs->open;
    check_replay(run, NULL);
    legs->open = legs->reduced = NULL;
    for (int k = 0; leg && k < legs->waiting; k++) {
        const KoshiRegion *region = &run->model->regions[leg->calls[k].index];
        KoshiDomain *domain = &run->engine->domains[region->domain];
        memcpy(run->engine->queued_uniforms, slot_of(run, leg, 0) + leg->calls[k].offset, leg->calls[k].size);
        domain->operations->make_calls(domain, region, 1);
    }
}

// A loop may pass by a reduction, and its calls are then better blocked in time. A result that was not finite is told
// when the host next waits, as it is on several ranks.
static bool may_open(KoshiRun *run, const KoshiLeg *leg) {
    KoshiPassings *passings = &run->legs->passings[leg - run->model->legs];
    return ++passings->now == 1 && passings->before <= 1 && !(run->legs->ends_unsound && run->results->pending);
}

// Gives whether so many of the leg's calls are waiting, and none has been made in between.
static bool is_open_at(KoshiRun *run, const KoshiLeg *leg, int calls) {
    KoshiLegs *legs = run->legs;
    if (legs->loops && calls == 0 && may_open(run, leg)) {
        koshi_flush_steps(run);
        koshi_pace(run);
        legs->open = leg;
        legs->waiting = 0;
    }
    return legs->open == leg && legs->waiting == calls;
}

void koshi_call_in_leg(KoshiRun *run, int index, int place) {
    const KoshiLeg *leg = &run->model->legs[index];
    const KoshiLegCall *call = &leg->calls[place];
    const KoshiRegion *region = &run->model->regions[call->index];
    KoshiDomain *domain = &run->engine->domains[region->domain];
    check_replay(run, leg);
    if (!koshi_is_replaying(run) && !is_open_at(run, leg, place)) {
        koshi_call(run, call->index);
        return;
    }
    domain->operations->note_call(domain, region, 0);
    memcpy(slot_of(run, leg, 0) + call->offset, run->engine->queued_uniforms, call->size);
    run->legs->waiting++;
}

// The legs after a halt are launched in vain, and a burst that ends too soon costs a wait. A loop tends to halt after
// as many legs as it did the last time.
static int burst_length(const KoshiRun *run, const KoshiLeg *leg, int64_t turns_left) {
    const KoshiLoopState *state = &run->legs->loops[leg->loop];
    if (koshi_has_business_between_turns(run))
        return 1;
    int64_t overdue = state->streak - state->last_streak;
    int64_t most = koshi_min_int(turns_left, KOSHI_LONGEST_BURST) * run->model->loops[leg->loop].legs;
    int64_t length = state->last_streak ? (overdue < 0 ? -overdue : overdue + 2)
                     : most > 0         ? most
                                        : FIRST_BURST + state->streak / 4;
    return (int)koshi_min_int(most > 0 ? koshi_min_int(length, most) : length, KOSHI_LONGEST_BURST);
}

static void send_scalars(KoshiRun *run, const KoshiLeg *leg) {
    const KoshiLoop *loop = &run->model->loops[leg->loop];
    KoshiLoopState *state = &run->legs->loops[leg->loop];
    KoshiHelm *helm = state->copy->mapped;
    *helm = koshi_helm_of_clock(run);
    helm->burst = *(int64_t *)slot_of(run, leg, 0) = ++state->bursts;
    if (loop->fill)
        loop->fill(run->state, helm + 1);
    koshi_start_copy(state->scalars, 0, loop->slots + loop->stride, helm, true);
}

// Gives how many it has launched.
static int launch_legs(KoshiRun *run, const KoshiLeg *leg, int most, const KoshiLeg **launched) {
    KoshiEngine *engine = run->engine;
    const KoshiLoop *loop = &run->model->loops[leg->loop];
    double enough = engine->work_since_marker + MARKERS_A_BURST;
    int count = 0;
    engine->scalars = run->legs->loops[leg->loop].scalars;
    for (; leg && count < most && engine->work_since_marker < enough; leg = leg_after(run, leg)) {
        engine->slot = loop->slots + loop->stride * (size_t)count;
        launched[count++] = leg;
        for (int k = 0; k < leg->region_count; k++) {
            const KoshiRegion *region = &run->model->regions[leg->first_region + k];
            KoshiDomain *domain = &engine->domains[region->domain];
            domain->operations->make_calls(domain, region, 1);
        }
    }
    return count;
}

static void take_back(KoshiRun *run, const KoshiLeg *leg) {
    for (int k = leg->region_count - 1; k >= 0; k--) {
        const KoshiRegion *region = &run->model->regions[leg->first_region + k];
        KoshiDomain *domain = &run->engine->domains[region->domain];
        domain->operations->take_back_call(domain, region);
    }
}

static void run_burst(KoshiRun *run, const KoshiLeg *first, int64_t turns_left) {
    KoshiLegs *legs = run->legs;
    const KoshiLoop *loop = &run->model->loops[first->loop];
    KoshiLoopState *state = &legs->loops[first->loop];
    const KoshiHelm *helm = state->copy->mapped;
    const KoshiLeg *launched[KOSHI_LONGEST_BURST];
    legs->open = NULL;
    if (run->results->pending)
        koshi_wait(run);
    send_scalars(run, first);
    int count = launch_legs(run, first, burst_length(run, first, turns_left), launched);
    koshi_read_buffer(state->scalars, 0, loop->slots + loop->stride * (size_t)(count + 1), state->copy->mapped);
    int allowed = 1;
    while (allowed <= count && *(const int64_t *)slot_of(run, first, allowed) == state->bursts)
        allowed++;
    legs->ahead = (int)koshi_min_int(allowed, count);
    for (int k = count - 1; k >= allowed; k--)
        take_back(run, launched[k]);
    state->streak += legs->ahead;
    if (allowed <= count) {
        state->last_streak = state->streak;
        state->streak = 0;
    }
    legs->replayed = first;
    legs->ends_unsound = helm->is_unsound;
    legs->slot = -1;
    run->engine->may_have_faulted = false;
}

// The reductions of an unsound leg are made again by their own kernels, which find what is wrong.
static void replay_leg(KoshiRun *run, const KoshiLeg *leg) {
    KoshiLegs *legs = run->legs;
    check_replay(run, leg);
    bool is_unsound = --legs->ahead == 0 && legs->ends_unsound;
    legs->replayed = leg_after(run, leg);
    legs->reduced = is_unsound ? NULL : leg;
    legs->slot++;
    run->engine->may_have_faulted |= is_unsound;
}

static void fill_queries(KoshiRun *run, const KoshiLeg *leg) {
    for (const KoshiLegCall *call = leg->queries; call < leg->queries + leg->query_count; call++)
        if (call->size)
            run->model->kernels[run->model->queries[call->index].kernel].fill(run->state,
                                                                              slot_of(run, leg, 0) + call->offset);
}

void koshi_reduce_in_leg(KoshiRun *run, int index, int place, int64_t turns_left) {
    KoshiLegs *legs = run->legs;
    const KoshiLeg *leg = &run->model->legs[index];
    if (place == 0 && (koshi_is_replaying(run) || is_open_at(run, leg, leg->call_count))) {
        fill_queries(run, leg);
        if (!koshi_is_replaying(run))
            run_burst(run, leg, turns_left);
        replay_leg(run, leg);
    } else if (place == 0 || legs->reduced != leg) {
        legs->reduced = NULL;
    }
    if (place == 0 && legs->passings)
        legs->passings[index] = (KoshiPassings){.before = legs->passings[index].now};
    const KoshiQuery *query = &run->model->queries[leg->queries[place].index];
    if (!legs->reduced) {
        koshi_reduce(run, leg->queries[place].index);
        return;
    }
    size_t earlier = 1;
    for (int k = 0; k < place; k++)
        earlier += (size_t)run->model->queries[leg->queries[k].index].elements;
    memcpy((char *)run->state + query->result, slot_of(run, leg, legs->slot) + KOSHI_SLOT_WORD * earlier,
           KOSHI_SLOT_WORD * (size_t)query->elements);
    legs->reduced = place + 1 < leg->query_count ? leg : NULL;
}
