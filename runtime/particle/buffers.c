// The device memory of a run of particles. The bank and the stacks start small, and grow when a batch outgrows them.
#include "particle/particles.h"

enum {
    FIRST_STACK_DEPTH = 1,
    DEEPEST_STACK = 1 << 14,
    STACK_BYTES = 64 << 20,  // past this, deeper stacks mean fewer lanes
    COPIES_BYTES = 16 << 20, // the same for larger tallies and their copies
    CHEAP_HISTORIES = 4,     // for each lane of a launch, which add little to the wait for the longest
    MOST_HISTORIES = 256,    // after which that wait matters little
    LEAST_HISTORIES_A_SEGMENT = 4096,
    LINE_WORDS = 16,
    COPIES_WITH_TIERS = 32,    // at least: those are in global memory, wherever the schedule keeps the other sums
    FEW_SLOTS = 1 << 12,       // for which a spare tier costs less than the batch that it may save
    EVENTS_A_SLOT = 256,       // likewise
    TOGETHER_BYTES = 64 << 20, // of the totals of batches that fly together
    PINNED_BYTES = 1 << 20,    // of those, that the host reads at once
};

static const double bank_margin = 1.15;

static void resize(KoshiRun *run, int which, double bytes, const char *part) {
    KoshiParticles *particles = run->particles;
    double all = bytes;
    for (int other = KOSHI_TOTALS; other < KOSHI_MOST_BUFFERS; other++)
        all += other == which ? 0 : (double)particles->sizes[other];
    char what[160];
    snprintf(what, sizeof what, "%s of %lld histories a batch", part, (long long)particles->given.histories);
    koshi_need_memory(run->queue, particles->site, what, bytes, all);
    koshi_free(&particles->buffers[which]);
    particles->sizes[which] = (size_t)fmax(bytes, 16);
    particles->buffers[which] = koshi_allocate(run->queue, particles->sizes[which], NULL);
}

static void size_bank(KoshiRun *run, double sites_a_segment) {
    KoshiBatch *batch = &run->particles->batch;
    double sites = bank_margin * sites_a_segment + 4 * sqrt(sites_a_segment) + 16;
    if (sites * batch->segments > INT32_MAX)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, run->particles->site,
                   "a batch banks %.3g sites, and at most %d can be counted", sites * batch->segments, INT32_MAX);
    batch->segment_sites = (int)sites;
    resize(run, KOSHI_BANK, 4.0 * batch->segments * batch->segment_sites * (run->particles->transport->site_words + 2),
           "the bank");
}

static void size_stack(KoshiRun *run, int depth) {
    KoshiParticles *particles = run->particles;
    int words = particles->transport->record_words;
    double group_bytes =
        words ? 4.0 * (words + 1) * depth * koshi_transport_kernel(run)->group[0] * particles->transport->width : 0;
    if (group_bytes * (double)particles->groups > STACK_BYTES)
        particles->groups = (int64_t)fmax(STACK_BYTES / group_bytes, 1);
    particles->batch.stack_depth = depth;
    resize(run, KOSHI_STACK, group_bytes * (double)particles->groups, "the waiting particles");
}

void koshi_deepen_stack(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    if (particles->batch.stack_depth >= DEEPEST_STACK)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, particles->site,
                   "one history has more than %d particles waiting, and grows on: %s", DEEPEST_STACK,
                   particles->transport->eigenvalue
                       ? "it splits without end"
                       : "the system is supercritical, which needs eigenvalue, or it splits without end");
    size_stack(run, 4 * particles->batch.stack_depth);
}

bool koshi_bank_held_all(KoshiRun *run) {
    const KoshiParticles *particles = run->particles;
    uint32_t fullest = 0;
    for (int k = 0; k < particles->batch.segments; k++)
        fullest = (uint32_t)koshi_max_int(fullest, (uint32_t)particles->totals->filled[k * KOSHI_COUNTER_STRIDE]);
    bool held = fullest <= (uint32_t)particles->batch.segment_sites;
    if (!held)
        size_bank(run, fullest);
    return held;
}

static void count_slots(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    KoshiBatch *batch = &particles->batch;
    for (int k = 0; k < run->model->tally_count; k++)
        batch->slots += particles->scores[k].count;
    if (batch->slots > INT32_MAX)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, particles->site,
                   "the tallies have %lld bins, and at most %d can be counted", (long long)batch->slots, INT32_MAX);
}

static void size_totals(KoshiRun *run, int tiers) {
    KoshiParticles *particles = run->particles;
    KoshiBatch *batch = &particles->batch;
    int64_t wanted = particles->transport->copies ? particles->transport->copies : particles->groups;
    particles->wanted_copies = tiers ? koshi_max_int(wanted, COPIES_WITH_TIERS) : wanted;
    batch->tiers = tiers;
    batch->stride = batch->slots * (1 + tiers);
    batch->first_sum = (long)(sizeof(KoshiTotals) / 8) + (particles->scale_count + 1) / 2;
    batch->pitch = (batch->first_sum + batch->stride + LINE_WORDS - 1) / LINE_WORDS * LINE_WORDS;
    int64_t most = particles->ahead.most = koshi_clamp_int(TOGETHER_BYTES / 8 / batch->pitch, 1, particles->ahead.most);
    particles->room =
        koshi_clamp_int(COPIES_BYTES / 8 / batch->pitch, most,
                        koshi_max_int(koshi_min_int(particles->wanted_copies * most, particles->groups), most));
    resize(run, KOSHI_TOTALS, 8.0 * (double)(particles->room * batch->pitch), "the tallies");
    koshi_free(&particles->pinned_totals);
    particles->pinned_totals = koshi_allocate_mapped(
        run->queue, 8 * (size_t)(batch->pitch * koshi_clamp_int(PINNED_BYTES / 8 / batch->pitch, 1, most)));
    particles->totals = memset(particles->pinned_totals->mapped, 0, 8 * (size_t)batch->pitch);
}

bool koshi_tiers_held_all(KoshiRun *run, double events) {
    const KoshiBatch *batch = &run->particles->batch;
    int wanted = run->particles->totals->tiers;
    bool held = wanted <= batch->tiers;
    if (!held)
        size_totals(run, wanted + (batch->slots <= FEW_SLOTS || (double)batch->slots * EVENTS_A_SLOT <= events));
    return held;
}

// A body may change any field, so batches that read one then fly alone.
static int64_t batches_together(const KoshiRun *run, int64_t histories, int histories_a_lane) {
    const KoshiParticles *particles = run->particles;
    const KoshiKernel *kernel = koshi_transport_kernel(run);
    for (int k = 0; particles->given.has_body && k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind == KOSHI_FIELD)
            return 1;
    return koshi_clamp_int(koshi_lanes(run) * histories_a_lane / histories, 1,
                           particles->transport->eigenvalue ? 1 : particles->given.batches);
}

void koshi_make_particle_buffers(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    const KoshiKernel *kernel = koshi_transport_kernel(run);
    int64_t histories = (particles->given.histories - 1) / run->ranks->count + 1;
    double banked = particles->transport->eigenvalue ? (double)histories : 0;
    KoshiBatchesAhead *ahead = &particles->ahead;
    ahead->cheap = batches_together(run, histories, CHEAP_HISTORIES);
    ahead->most = batches_together(run, histories, MOST_HISTORIES);
    particles->groups =
        koshi_min_int(koshi_groups_for(run, histories, koshi_chunk_for(run->device, histories)) * ahead->most,
                      (int64_t)run->device->units * kernel->resident);
    bool segmented = histories >= LEAST_HISTORIES_A_SEGMENT * KOSHI_SEGMENTS;
    particles->batch.segments = !particles->transport->eigenvalue ? 0 : segmented ? KOSHI_SEGMENTS : 1;
    count_slots(run);
    size_totals(run, 0);
    resize(run, KOSHI_SCALES, 8.0 * particles->scale_count, "the tallies");
    ahead->keys = koshi_keep_in(run->scope, &particles->arena, sizeof *ahead->keys * (size_t)ahead->most);
    ahead->uniforms = koshi_keep_in(run->scope, &particles->arena, kernel->uniforms);
    resize(run, KOSHI_SOURCE, fmax(4 * banked * particles->transport->site_words, 8.0 * (double)ahead->most),
           "the source");
    resize(run, KOSHI_OFFSPRING, 4 * (banked * KOSHI_SCAN / (KOSHI_SCAN - 1) + 8 * KOSHI_SCAN), "the bank's order");
    size_bank(run, banked / fmax(particles->batch.segments, 1));
    size_stack(run, FIRST_STACK_DEPTH);
}
