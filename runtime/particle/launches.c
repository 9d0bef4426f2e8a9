// A launch lasts as long as its longest history, which leaves most of a GPU idle if the batch is small. Batches from a
// fixed source don't depend on each other, so several fly together, and the later ones' totals wait for their turns.
// Those are dropped if anything that they depend on changes first.
#include "domain/box/box.h"
#include "particle/particles.h"
#include "run/trial.h"

#include <stddef.h>

enum { GROWTH = 4, MOST_EVENTS_A_LANE = 1 << 16, MERGING_GROUP = 64 };
enum { WARP = 32, FEWEST_LANES = 4, WARPS_A_UNIT = 8 };

uint64_t koshi_batch_bits(const KoshiParticles *particles, int64_t batch, int which) {
    uint32_t low = (uint32_t)koshi_random_key(particles->given.seed, batch, -1, 2 * which);
    return (uint64_t)(uint32_t)koshi_random_key(particles->given.seed, batch, -1, 2 * which + 1) << 32 | low;
}

// A warp's turn takes as long as all the branches of its lanes, so a few histories are spread thinly over many warps.
// A GPU's lanes that can't act as a warp take their histories one by one.
int koshi_chunk_for(const KoshiDevice *device, int64_t histories) {
    if (device->nvidia_generation < 7)
        return device->gpu ? 1 : KOSHI_CHUNK;
    return (int)koshi_clamp_int((histories - 1) / ((int64_t)device->units * WARPS_A_UNIT) + 1, FEWEST_LANES,
                                KOSHI_CHUNK);
}

int64_t koshi_groups_for(const KoshiRun *run, int64_t histories, int chunk) {
    int64_t lanes = koshi_transport_kernel(run)->group[0];
    if (run->device->nvidia_generation >= 7)
        return (histories - 1) / ((lanes + WARP - 1) / WARP * chunk) + 1;
    return koshi_max_int(histories / koshi_max_int(lanes, KOSHI_CHUNK), 1);
}

// Gives the groups of each batch.
static size_t share_device(KoshiRun *run, int together) {
    KoshiParticles *particles = run->particles;
    KoshiBatch *batch = &particles->batch;
    int64_t histories = koshi_max_int(batch->histories, 1);
    batch->chunk = koshi_chunk_for(run->device, histories * together);
    int64_t groups = koshi_min_int(koshi_groups_for(run, histories, batch->chunk), particles->groups / together);
    batch->copies = (int)koshi_min_int(koshi_min_int(particles->wanted_copies, particles->room / together), groups);
    batch->own_copy = batch->copies == groups && koshi_transport_kernel(run)->group[0] == 1;
    batch->stack_words = (long)(particles->sizes[KOSHI_STACK] / 4) / together;
    return (size_t)groups;
}

// A rank counts its histories from 0, and its key is moved on to match.
static uint64_t key_of(const KoshiParticles *particles, int64_t batch) {
    return koshi_batch_bits(particles, batch, 0) + (uint64_t)particles->first_history * KOSHI_KEY_STEP;
}

// They take the place of the source, which only an eigenvalue run has.
static void send_keys(KoshiRun *run, int64_t first, int together) {
    KoshiParticles *particles = run->particles;
    uint64_t *keys = particles->ahead.keys;
    for (int k = 0; k < together; k++)
        keys[k] = key_of(particles, first + k);
    koshi_write_buffer(particles->buffers[KOSHI_SOURCE], 0, sizeof *keys * (size_t)together, keys);
}

// Reads the present batch's totals, and those of as many later ones as the host has room for. The device goes on to
// order the bank, while the host looks at them.
static void read_totals(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    KoshiBatchesAhead *ahead = &particles->ahead;
    const KoshiBatch *batch = &particles->batch;
    size_t pitch = 8 * (size_t)batch->pitch;
    ahead->end_read = koshi_min_int(ahead->end, particles->done + (int64_t)(particles->pinned_totals->size / pitch));
    particles->totals = particles->pinned_totals->mapped;
    koshi_start_copy(particles->buffers[KOSHI_TOTALS], pitch * (size_t)(particles->done - ahead->first),
                     pitch * (size_t)(ahead->end_read - particles->done - 1) + koshi_totals_in_use(batch),
                     particles->totals, false);
    KoshiMarker read = koshi_mark(run->queue);
    if (batch->segments)
        koshi_scan_offspring(run);
    koshi_await(run->queue, read);
}

static void take_totals(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    if (particles->ahead.next++ < particles->ahead.end_read)
        particles->totals = (KoshiTotals *)((int64_t *)particles->totals + particles->batch.pitch);
    else
        read_totals(run);
}

// The plain schedule starts from history 0 whatever `first_history` is.
static void launch(KoshiRun *run, int64_t first, int together, int first_history) {
    KoshiParticles *particles = run->particles;
    KoshiBatch *batch = &particles->batch;
    batch->key = key_of(particles, first);
    KoshiBuffer *totals = particles->buffers[KOSHI_TOTALS];
    KoshiDispatch dispatch = {.groups = {share_device(run, together), (size_t)together, 1},
                              .record = KOSHI_PASS(*batch)};
    memcpy(dispatch.buffers, particles->buffers, sizeof dispatch.buffers);
    koshi_send_scales(run);
    if (together > 1)
        send_keys(run, first, together);
    koshi_clear(totals, 0, 8 * (size_t)(batch->pitch * batch->copies * together));
    if (first_history)
        koshi_store_int(totals, offsetof(KoshiTotals, taken), first_history);
    koshi_launch(run->domain, particles->transport->kernel, &dispatch);
    if (batch->copies > 1)
        koshi_launch_helper(run->queue, "koshi_merge_copies", (int[]){MERGING_GROUP, 1},
                            (size_t[]){(size_t)(batch->stride - 1) / MERGING_GROUP + 1, (size_t)together, 1},
                            KOSHI_ARGUMENTS(KOSHI_PASS(*batch), koshi_passed_buffer(totals)));
    if (batch->segments)
        koshi_count_bank(run);
    KoshiBatchesAhead *ahead = &particles->ahead;
    ahead->first = ahead->next = ahead->end_read = first;
    ahead->end = first + together;
    ahead->buffers_made = run->queue->buffers_made;
}

void koshi_fly_alone(KoshiRun *run, int first_history) {
    launch(run, run->particles->done, 1, first_history);
    take_totals(run);
}

// Gives whether the body has left the kernel's uniforms and tables as they were at the last call. It takes no fields.
static bool has_same_inputs(KoshiRun *run) {
    const KoshiKernel *kernel = koshi_transport_kernel(run);
    KoshiEngine *engine = run->engine;
    KoshiBatchesAhead *ahead = &run->particles->ahead;
    bool same = true;
    for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
         argument++)
        if (argument->kind == KOSHI_TABLE) {
            const KoshiTableBuffer *table = &engine->tables[argument->index];
            same &= table->levels && table->buffer->serial <= ahead->buffers_made;
        }
    if (!kernel->fill)
        return same;
    kernel->fill(engine->state, engine->uniforms);
    same &= memcmp(ahead->uniforms, engine->uniforms, kernel->uniforms) == 0;
    memcpy(ahead->uniforms, engine->uniforms, kernel->uniforms);
    return same;
}

// Discarded batches score nothing, so they fly apart from the rest.
static int64_t end_of_kind(const KoshiParticles *particles) {
    return particles->batch.scoring ? particles->given.batches : particles->given.discard;
}

static void launch_together(KoshiRun *run, int64_t first, int64_t wanted) {
    KoshiParticles *particles = run->particles;
    particles->ahead.wanted = koshi_clamp_int(wanted, 1, koshi_min_int(particles->ahead.most, particles->groups));
    launch(run, first, (int)koshi_min_int(particles->ahead.wanted, end_of_kind(particles) - first), 0);
}

// A launch that is long enough gains little by growing, and would keep progress and signals waiting.
static int64_t more_together(const KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    int64_t events = koshi_max_int(particles->totals->events / run->ranks->count, 1);
    return koshi_min_int(GROWTH * particles->ahead.wanted, koshi_lanes(run) * MOST_EVENTS_A_LANE / events);
}

static bool flies_alone(const KoshiRun *run) {
    return run->particles->transport->eigenvalue || run->particles->in_pilot || run->trial->asked;
}

// More fly together while all are used. After one that has to be run again, they are as many as cost little more.
void koshi_fly_batch(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    KoshiBatchesAhead *ahead = &particles->ahead;
    if (flies_alone(run))
        launch(run, particles->done, 1, 0);
    else if (!has_same_inputs(run) && ahead->wanted)
        launch_together(run, particles->done, 1);
    else if (ahead->next != particles->done || !ahead->wanted)
        launch_together(run, particles->done, ahead->cheap);
    else if (ahead->next == ahead->end)
        launch_together(run, particles->done, more_together(run));
    take_totals(run);
}

void koshi_fly_on(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    const KoshiBatchesAhead *ahead = &particles->ahead;
    if (flies_alone(run) || particles->given.has_body || ahead->next < ahead->end ||
        ahead->end == end_of_kind(particles))
        return;
    launch_together(run, ahead->end, more_together(run));
    koshi_submit(run->queue);
}
