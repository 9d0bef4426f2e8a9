// Launches batches of supersteps, and replays them.
#include "run/supersteps.h"
#include "run/calls.h"
#include "run/clock.h"
#include "run/queries.h"
#include "run/turns.h"

enum { FIRST_BATCH = 8, MARKERS_A_BATCH = 2 };

typedef struct KoshiLoopBuffers {
    KoshiBuffer *scalars, *copy; // on the device, and on the host
    int64_t batches;
    int64_t streak, last_streak; // the supersteps since the device last halted, and before that
} KoshiLoopBuffers;

// The times that the host has begun a superstep: since it last came to the superstep's reductions, and before that.
typedef struct KoshiPassings {
    int64_t now, before;
} KoshiPassings;

// Ranks would have to share each result, so they make their calls one by one.
void koshi_make_supersteps(KoshiRun *run) {
    const KoshiModel *model = run->model;
    if (!model->loop_count || run->ranks->count > 1 || !run->device->fp64)
        return;
    run->supersteps->loops = koshi_keep(run->scope, sizeof(KoshiLoopBuffers) * (size_t)model->loop_count);
    run->supersteps->passings = koshi_keep(run->scope, sizeof(KoshiPassings) * (size_t)model->superstep_count);
    for (int k = 0; k < model->loop_count; k++) {
        run->supersteps->loops[k].scalars = koshi_allocate(run->queue, model->loops[k].size, NULL);
        run->supersteps->loops[k].copy = koshi_allocate_mapped(run->queue, model->loops[k].size);
    }
}

// The host's own calls leave their uniforms in the first slot.
static unsigned char *slot_of(const KoshiRun *run, const KoshiSuperstep *superstep, int number) {
    const KoshiLoop *loop = &run->model->loops[superstep->loop];
    return (unsigned char *)run->supersteps->loops[superstep->loop].copy->mapped + loop->slots +
           loop->stride * (size_t)number;
}

static const KoshiSuperstep *superstep_after(const KoshiRun *run, const KoshiSuperstep *superstep) {
    return superstep->next < 0 ? NULL : &run->model->supersteps[superstep->next];
}

static void check_replay(KoshiRun *run, const KoshiSuperstep *superstep) {
    if (koshi_is_replaying(run) && superstep != run->supersteps->replayed)
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0,
                   "%s took another way through a loop than the host, so its arithmetic in double is not exact; use "
                   "--schedule plain",
                   run->device->name);
}

void koshi_leave_superstep(KoshiRun *run) {
    KoshiSupersteps *supersteps = run->supersteps;
    const KoshiSuperstep *superstep = supersteps->open;
    check_replay(run, NULL);
    supersteps->open = supersteps->reduced = NULL;
    for (int k = 0; superstep && k < supersteps->waiting; k++) {
        if (superstep->calls[k].make) {
            superstep->calls[k].make(run, superstep->calls[k].index);
            continue;
        }
        const KoshiRegion *region = &run->model->regions[superstep->calls[k].index];
        KoshiDomain *domain = &run->engine->domains[region->domain];
        memcpy(run->engine->queued_uniforms, slot_of(run, superstep, 0) + superstep->calls[k].offset,
               superstep->calls[k].size);
        domain->operations->make_calls(domain, region, 1);
    }
}

// A loop may pass by a reduction, and its calls are then better blocked in time. A result that was not finite is told
// when the host next waits, as it is on several ranks.
static bool may_open(KoshiRun *run, const KoshiSuperstep *superstep) {
    KoshiPassings *passings = &run->supersteps->passings[superstep - run->model->supersteps];
    return ++passings->now == 1 && passings->before <= 1 && !(run->supersteps->ends_unsound && run->results->pending);
}

// Gives whether so many of the superstep's calls are waiting, and none has been made in between.
static bool is_open_at(KoshiRun *run, const KoshiSuperstep *superstep, int calls) {
    KoshiSupersteps *supersteps = run->supersteps;
    if (supersteps->loops && calls == 0 && may_open(run, superstep)) {
        koshi_flush_steps(run);
        koshi_pace(run);
        supersteps->open = superstep;
        supersteps->waiting = 0;
    }
    return supersteps->open == superstep && supersteps->waiting == calls;
}

void koshi_call_in_superstep(KoshiRun *run, int index, int place) {
    const KoshiSuperstep *superstep = &run->model->supersteps[index];
    const KoshiSuperstepCall *call = &superstep->calls[place];
    check_replay(run, superstep);
    if (!koshi_is_replaying(run) && !is_open_at(run, superstep, place)) {
        (call->make ? call->make : koshi_call)(run, call->index);
        return;
    }
    run->supersteps->waiting++;
    if (call->make)
        return;
    const KoshiRegion *region = &run->model->regions[call->index];
    KoshiDomain *domain = &run->engine->domains[region->domain];
    domain->operations->note_call(domain, region, 0);
    memcpy(slot_of(run, superstep, 0) + call->offset, run->engine->queued_uniforms, call->size);
}

// The supersteps after a halt are launched in vain, and a batch that ends too soon costs a wait. A loop tends to halt
// after as many supersteps as it did the last time.
static int batch_length(const KoshiRun *run, const KoshiSuperstep *superstep, int64_t turns_left) {
    const KoshiLoopBuffers *state = &run->supersteps->loops[superstep->loop];
    if (koshi_has_business_between_turns(run))
        return 1;
    int64_t overdue = state->streak - state->last_streak;
    int64_t most = koshi_min_int(turns_left, KOSHI_LONGEST_BATCH) * run->model->loops[superstep->loop].supersteps;
    int64_t length = state->last_streak ? (overdue < 0 ? -overdue : overdue + 2)
                     : most > 0         ? most
                                        : FIRST_BATCH + state->streak / 4;
    return (int)koshi_min_int(most > 0 ? koshi_min_int(length, most) : length, KOSHI_LONGEST_BATCH);
}

static void send_scalars(KoshiRun *run, const KoshiSuperstep *superstep) {
    const KoshiLoop *loop = &run->model->loops[superstep->loop];
    KoshiLoopBuffers *state = &run->supersteps->loops[superstep->loop];
    KoshiLoopState *device = state->copy->mapped;
    *device = koshi_loop_state(run);
    device->batch = *(int64_t *)slot_of(run, superstep, 0) = ++state->batches;
    if (loop->fill)
        loop->fill(run->state, device + 1);
    koshi_start_copy(state->scalars, 0, loop->slots + loop->stride, device, true);
}

// Each region makes one call, but the last makes all that are left.
static void launch_superstep(KoshiRun *run, const KoshiSuperstep *superstep) {
    for (int k = 0, made = 0; made < superstep->region_count; k++) {
        if (k < superstep->call_count && superstep->calls[k].make) {
            superstep->calls[k].make(run, superstep->calls[k].index);
            continue;
        }
        const KoshiRegion *region = &run->model->regions[superstep->first_region + made++];
        KoshiDomain *domain = &run->engine->domains[region->domain];
        domain->operations->make_calls(domain, region, 1);
    }
}

// Gives how many it has launched.
static int launch_supersteps(KoshiRun *run, const KoshiSuperstep *superstep, int most,
                             const KoshiSuperstep **launched) {
    KoshiEngine *engine = run->engine;
    const KoshiLoop *loop = &run->model->loops[superstep->loop];
    double enough = engine->work_since_marker + MARKERS_A_BATCH;
    int count = 0;
    engine->scalars = run->supersteps->loops[superstep->loop].scalars;
    for (; superstep && count < most && engine->work_since_marker < enough;
         superstep = superstep_after(run, superstep)) {
        engine->slot = loop->slots + loop->stride * (size_t)count;
        launched[count++] = superstep;
        launch_superstep(run, superstep);
    }
    engine->scalars = NULL;
    return count;
}

static void take_back(KoshiRun *run, const KoshiSuperstep *superstep) {
    for (int k = superstep->region_count - 1; k >= 0; k--) {
        const KoshiRegion *region = &run->model->regions[superstep->first_region + k];
        KoshiDomain *domain = &run->engine->domains[region->domain];
        domain->operations->take_back_call(domain, region);
    }
}

static void run_batch(KoshiRun *run, const KoshiSuperstep *first, int64_t turns_left) {
    KoshiSupersteps *supersteps = run->supersteps;
    const KoshiLoop *loop = &run->model->loops[first->loop];
    KoshiLoopBuffers *state = &supersteps->loops[first->loop];
    const KoshiLoopState *device = state->copy->mapped;
    const KoshiSuperstep *launched[KOSHI_LONGEST_BATCH];
    supersteps->open = NULL;
    if (run->results->pending)
        koshi_wait(run);
    send_scalars(run, first);
    int count = launch_supersteps(run, first, batch_length(run, first, turns_left), launched);
    koshi_read_buffer(state->scalars, 0, loop->slots + loop->stride * (size_t)(count + 1), state->copy->mapped);
    int allowed = 1;
    while (allowed <= count && *(const int64_t *)slot_of(run, first, allowed) == state->batches)
        allowed++;
    supersteps->ahead = (int)koshi_min_int(allowed, count);
    for (int k = count - 1; k >= allowed; k--)
        take_back(run, launched[k]);
    state->streak += supersteps->ahead;
    if (allowed <= count) {
        state->last_streak = state->streak;
        state->streak = 0;
    }
    supersteps->replayed = first;
    supersteps->ends_unsound = device->is_unsound;
    supersteps->slot = -1;
    run->engine->may_have_faulted = false;
}

// The reductions of an unsound superstep are made again by their own kernels, which find what is wrong.
static void replay_superstep(KoshiRun *run, const KoshiSuperstep *superstep) {
    KoshiSupersteps *supersteps = run->supersteps;
    check_replay(run, superstep);
    bool is_unsound = --supersteps->ahead == 0 && supersteps->ends_unsound;
    supersteps->replayed = superstep_after(run, superstep);
    supersteps->reduced = is_unsound ? NULL : superstep;
    supersteps->slot++;
    run->engine->may_have_faulted |= is_unsound;
}

static void fill_queries(KoshiRun *run, const KoshiSuperstep *superstep) {
    for (const KoshiSuperstepCall *call = superstep->queries; call < superstep->queries + superstep->query_count;
         call++)
        if (call->size)
            run->model->kernels[run->model->queries[call->index].kernel].fill(run->state, slot_of(run, superstep, 0) +
                                                                                              call->offset);
}

void koshi_reduce_in_superstep(KoshiRun *run, int index, int place, int64_t turns_left) {
    KoshiSupersteps *supersteps = run->supersteps;
    const KoshiSuperstep *superstep = &run->model->supersteps[index];
    if (place == 0 && (koshi_is_replaying(run) || is_open_at(run, superstep, superstep->call_count))) {
        fill_queries(run, superstep);
        if (!koshi_is_replaying(run))
            run_batch(run, superstep, turns_left);
        replay_superstep(run, superstep);
    } else if (place == 0 || supersteps->reduced != superstep) {
        supersteps->reduced = NULL;
    }
    if (place == 0 && supersteps->passings)
        supersteps->passings[index] = (KoshiPassings){.before = supersteps->passings[index].now};
    const KoshiQuery *query = &run->model->queries[superstep->queries[place].index];
    if (!supersteps->reduced) {
        koshi_reduce(run, superstep->queries[place].index);
        return;
    }
    size_t earlier = 1;
    for (int k = 0; k < place; k++)
        earlier += (size_t)run->model->queries[superstep->queries[k].index].elements;
    memcpy((char *)run->state + query->result, slot_of(run, superstep, supersteps->slot) + KOSHI_SLOT_WORD * earlier,
           KOSHI_SLOT_WORD * (size_t)query->elements);
    supersteps->reduced = place + 1 < superstep->query_count ? superstep : NULL;
}
