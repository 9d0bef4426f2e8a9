// Particles in a checkpoint: the tallies' results and, from the middle of a run of batches, all that it goes on from.
// A load only notes that the batches were interrupted. The call of eigenvalue or fixed_source then restores them.
#include "checkpoint/checkpoint.h"
#include "particle/particles.h"
#include "run/turns.h"

static KoshiNcText tally_name(const KoshiModel *model, int tally, const char *member) {
    int namesakes = 0;
    for (int k = 0; k < tally; k++)
        namesakes += strcmp(model->tallies[k].name, model->tallies[tally].name) == 0;
    return koshi_named("%s.%s", koshi_numbered(koshi_named("tally.%s", model->tallies[tally].name), namesakes).text,
                       member);
}

// The state has only the results that the model reads, and a model may have come to read more.
static void serialize_result(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, int64_t count,
                             const KoshiResult *result) {
    if (result->offset && (checkpoint->phase != KOSHI_LOADING || koshi_stored_count(checkpoint, name)))
        koshi_serialize_row(checkpoint, name, type, count, (char *)checkpoint->run->state + result->offset);
}

static void serialize_results(KoshiCheckpoint *checkpoint) {
    const KoshiModel *model = checkpoint->run->model;
    serialize_result(checkpoint, koshi_named("batch"), KOSHI_I64, 1, &model->transports[0].batch);
    serialize_result(checkpoint, koshi_named("entropy"), KOSHI_F64, 1, &model->transports[0].entropy);
    for (int k = 0; k < model->tally_count; k++) {
        const KoshiTally *tally = &model->tallies[k];
        serialize_result(checkpoint, tally_name(model, k, "mean"), KOSHI_F64, tally->elements, &tally->mean);
        serialize_result(checkpoint, tally_name(model, k, "sigma"), KOSHI_F64, tally->elements, &tally->sigma);
        serialize_result(checkpoint, tally_name(model, k, "last"), KOSHI_F64, tally->elements, &tally->last);
    }
}

static void serialize_setting(KoshiCheckpoint *checkpoint, const char *name, int64_t own) {
    int64_t stored = own;
    koshi_serialize(checkpoint, koshi_named("batches.%s", name), KOSHI_I64, &stored);
    if (stored != own)
        koshi_refuse(checkpoint, "it was saved with %s = %lld, but this run has %lld", name, (long long)stored,
                     (long long)own);
}

static void serialize_progress(KoshiCheckpoint *checkpoint) {
    KoshiParticles *particles = checkpoint->run->particles;
    serialize_setting(checkpoint, "histories", particles->given.histories);
    serialize_setting(checkpoint, "discard", particles->given.discard);
    koshi_serialize(checkpoint, koshi_named("batches.done"), KOSHI_I64, &particles->done);
    if (particles->done < 1 || particles->done > particles->given.batches)
        koshi_refuse(checkpoint, "it was saved after batch %lld, but this run has %lld batches",
                     (long long)particles->done, (long long)particles->given.batches);
    if (checkpoint->phase == KOSHI_LOADING && particles->done > particles->given.discard)
        koshi_refuse_mixed_tallies(checkpoint);
    koshi_serialize(checkpoint, koshi_named("batches.limit"), KOSHI_I32, &particles->limit_exponent);
    koshi_serialize(checkpoint, koshi_named("batches.bank_share"), KOSHI_F32, &particles->batch.bank_share);
}

// Only the blocks in use, as the room for more follows from `batches`, which a resumed run may raise.
static void serialize_blocks(KoshiCheckpoint *checkpoint, int tally) {
    KoshiParticles *particles = checkpoint->run->particles;
    KoshiScores *scores = &particles->scores[tally];
    const KoshiBlocking *blocking = &scores->blocking;
    int64_t used = (blocking->count + blocking->length - 1) / blocking->length;
    if (!scores->blocks || !used)
        return;
    KoshiEntry entry = {tally_name(checkpoint->run->model, tally, "blocks"), .type = KOSHI_F64};
    koshi_add_dimension(&entry, koshi_named("%s.block", entry.name.text), used);
    koshi_add_dimension(&entry, koshi_named("%s.bin", entry.name.text), scores->count);
    koshi_declare(checkpoint, &entry);
    for (int64_t block = 0; checkpoint->phase != KOSHI_DEFINING && block < used; block++) {
        for (int64_t k = 0; k < scores->count; k++)
            particles->spare[k] = scores->blocks[k * blocking->capacity + block];
        koshi_serialize_slab(checkpoint, &entry, &(KoshiSlab){{(size_t)block}, {1, (size_t)scores->count}},
                             particles->spare);
        for (int64_t k = 0; k < scores->count; k++)
            scores->blocks[k * blocking->capacity + block] = particles->spare[k];
    }
}

static void serialize_scores(KoshiCheckpoint *checkpoint, int tally) {
    const KoshiModel *model = checkpoint->run->model;
    KoshiParticles *particles = checkpoint->run->particles;
    KoshiScores *scores = &particles->scores[tally];
    koshi_serialize_row(checkpoint, tally_name(model, tally, "scales"), KOSHI_I32, model->tallies[tally].scales,
                        particles->exponents + model->tallies[tally].first_scale);
    koshi_serialize_row(checkpoint, tally_name(model, tally, "latest"), KOSHI_F64, scores->count, scores->last);
    koshi_serialize_row(checkpoint, tally_name(model, tally, "total"), KOSHI_F64, scores->count, scores->total);
    while (checkpoint->phase == KOSHI_LOADING && scores->blocking.count < particles->done - particles->given.discard)
        koshi_blocking_count(&scores->blocking);
    serialize_blocks(checkpoint, tally);
}

typedef struct {
    size_t offset, size;
    const double *bases; // of their words in the file
} Sites;

// Only an f32 has a base.
static void move_to_own_bases(const KoshiParticles *particles, const Sites *sites, float *words) {
    size_t count = (size_t)particles->transport->site_words;
    for (size_t word = 0; word < count; word++) {
        double shift = sites->bases[word] - particles->bases[word];
        for (size_t at = word; shift != 0 && at < sites->size / sizeof *words; at += count)
            words[at] = (float)(words[at] + shift);
    }
}

static void copy_sites(KoshiRun *run, const void *place, void *values, bool to_device) {
    const Sites *sites = place;
    if (to_device)
        move_to_own_bases(run->particles, sites, values);
    koshi_start_copy(run->particles->buffers[KOSHI_SOURCE], sites->offset, sites->size, values, to_device);
    koshi_finish(run->queue);
}

// A file has the bases only if some are not 0.
static const double *serialize_bases(KoshiCheckpoint *checkpoint, size_t words) {
    KoshiParticles *particles = checkpoint->run->particles;
    KoshiNcText name = koshi_named("batches.origin");
    bool loads = checkpoint->phase == KOSHI_LOADING, has_bases = loads && koshi_stored_count(checkpoint, name) > 0;
    double *bases =
        loads ? koshi_keep_in(checkpoint->run->scope, &particles->arena, words * sizeof *bases) : particles->bases;
    for (size_t word = 0; word < words; word++)
        has_bases |= bases[word] != 0;
    if (has_bases)
        koshi_serialize_row(checkpoint, name, KOSHI_F64, (int64_t)words, bases);
    return bases;
}

// The bank is saved once it is resampled: a site for each history of the next batch.
static void serialize_bank(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    size_t words = (size_t)run->particles->transport->site_words, most = KOSHI_PIECE_BYTES / (4 * words);
    const double *bases = serialize_bases(checkpoint, words);
    KoshiEntry entry = {koshi_named("batches.bank"), .type = KOSHI_I32};
    koshi_add_dimension(&entry, koshi_named("history"), run->particles->histories);
    koshi_add_dimension(&entry, koshi_named("word"), (int64_t)words);
    koshi_declare(checkpoint, &entry);
    for (int rank = 0; rank < run->ranks->count; rank++) {
        size_t first = (size_t)koshi_first_history(run, rank), end = (size_t)koshi_first_history(run, rank + 1);
        for (size_t next = first; next < end; next += most) {
            KoshiSlab slab = {{next}, {end - next < most ? end - next : most, words}};
            koshi_serialize_device(checkpoint, &entry, &slab, rank, copy_sites,
                                   &(Sites){4 * words * (next - first), 4 * words * slab.count[0], bases});
        }
    }
}

static void serialize_batches(KoshiCheckpoint *checkpoint) {
    KoshiParticles *particles = checkpoint->run->particles;
    serialize_setting(checkpoint, "eigenvalue", particles->transport->eigenvalue);
    serialize_progress(checkpoint);
    for (int k = 0; k < checkpoint->run->model->tally_count; k++)
        serialize_scores(checkpoint, k);
    if (!particles->transport->eigenvalue)
        return;
    koshi_serialize_array(checkpoint, koshi_named("batches.generations"), KOSHI_F64,
                          &(KoshiShape){2, {particles->done, 2}}, particles->generations);
    serialize_bank(checkpoint);
}

static int32_t serialize_call(KoshiCheckpoint *checkpoint, int32_t call) {
    koshi_serialize(checkpoint, koshi_named("batches.call"), KOSHI_I32, &call);
    return call;
}

static int32_t present_call(const KoshiRun *run) {
    return (int32_t)(run->particles->transport - run->model->transports);
}

// A later call starts afresh. An earlier call would repeat work that the checkpoint and the output files already hold.
static bool resume_batches(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    int32_t saved_in = serialize_call(run->restart->loaded, 0);
    run->restart->loaded->site = particles->site;
    if (saved_in > present_call(run))
        koshi_refuse(run->restart->loaded,
                     "it was saved in a later run of batches, so a resumed run must skip this one");
    if (saved_in == present_call(run)) {
        koshi_take_share(run, (int)particles->given.histories);
        serialize_batches(run->restart->loaded);
        particles->batch.from_source = !particles->transport->eigenvalue;
        particles->scales_changed = true;
    }
    koshi_release_loaded(run);
    return particles->done > 0;
}

void koshi_serialize_particles(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    serialize_results(checkpoint);
    if (checkpoint->phase == KOSHI_LOADING) {
        run->turns->resume_batches =
            koshi_stored_count(checkpoint, koshi_named("batches.call")) ? resume_batches : NULL;
    } else if (run->particles) {
        serialize_call(checkpoint, present_call(run));
        serialize_batches(checkpoint);
    }
}
