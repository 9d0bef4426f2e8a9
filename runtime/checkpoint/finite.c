// A save must not replace a good state with one that has blown up. A model may also hold infinities and NaNs on
// purpose, so a state is bad only if it has more of them than the checkpoint that it would replace, and the model
// explains none.
#include "checkpoint/checkpoint.h"

enum { INFINITE, NOT_A_NUMBER, KINDS };

typedef struct KoshiNonFinite {
    int64_t count[KINDS], all;
} KoshiNonFinite;

// Testing the bits costs far less than writing the values. An exponent of all ones marks both kinds.
static inline void count_words(KoshiNonFinite *counts, const char *values, size_t count, size_t size,
                               uint64_t exponent) {
    uint64_t magnitude = exponent | (exponent - 1);
    for (size_t k = 0; k < count; k++) {
        union {
            uint16_t f16;
            uint32_t f32;
            uint64_t f64;
        } word;
        memcpy(&word, values + k * size, size);
        uint64_t bits = (size == 2 ? word.f16 : size == 4 ? word.f32 : word.f64) & magnitude;
        if (bits >= exponent)
            counts->count[bits > exponent]++;
    }
    counts->all += (int64_t)count;
}

static void count_values(KoshiNonFinite *counts, KoshiType type, const void *values, size_t count) {
    if (type == KOSHI_F16)
        count_words(counts, values, count, 2, 0x7C00);
    else if (type == KOSHI_F32)
        count_words(counts, values, count, 4, 0x7F800000);
    else if (type == KOSHI_F64)
        count_words(counts, values, count, 8, 0x7FF0000000000000);
}

void koshi_count_saved(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const void *values, size_t count) {
    if (!checkpoint->non_finite) {
        nc_inq_nvars(checkpoint->file, &checkpoint->variables);
        checkpoint->non_finite = koshi_keep_in(checkpoint->run->scope, &checkpoint->arena,
                                               sizeof(KoshiNonFinite) * (size_t)checkpoint->variables);
    }
    count_values(&checkpoint->non_finite[entry->id], entry->type, values, count);
}

// Takes the rest of the slab whole once that fits in a piece.
static void count_slab(KoshiCheckpoint *earlier, const KoshiEntry *entry, KoshiSlab slab, int index,
                       KoshiNonFinite *counts) {
    size_t count = koshi_values_in(entry, &slab), most = KOSHI_PIECE_BYTES / sizeof(double);
    if (count <= most) {
        void *values = koshi_incoming(earlier->run->ranks, count * sizeof(double));
        koshi_serialize_slab(earlier, entry, &slab, values);
        count_values(counts, entry->type, values, count);
        return;
    }
    size_t length = slab.count[index], stride = most / (count / length) ? most / (count / length) : 1;
    for (slab.first[index] = 0; slab.first[index] < length; slab.first[index] += stride) {
        slab.count[index] = length - slab.first[index] < stride ? length - slab.first[index] : stride;
        count_slab(earlier, entry, slab, index + 1, counts);
    }
}

static KoshiNonFinite counts_in(KoshiCheckpoint *earlier, KoshiNcText name) {
    KoshiNonFinite counts = {0};
    KoshiEntry entry = earlier->file >= 0 ? koshi_stored_entry(earlier, name) : (KoshiEntry){.id = -1};
    if (entry.id >= 0)
        count_slab(earlier, &entry, koshi_all_of(&entry), 0, &counts);
    return counts;
}

static KoshiNonFiniteUse use_for(const KoshiRun *run, KoshiNcText name) {
    const KoshiModel *model = run->model;
    for (const KoshiDefinition *it = model->definitions; it < model->definitions + model->definition_count; it++)
        if ((it->kind == KOSHI_OF_FIELD && strcmp(koshi_field_entry(run, it->index).name.text, name.text) == 0) ||
            (it->kind == KOSHI_OF_VAR && strcmp(koshi_var_name(run, it->index).text, name.text) == 0))
            return it->non_finite;
    return (KoshiNonFiniteUse){0};
}

static bool is_all_bad(const KoshiNonFinite *counts) {
    return counts->all && counts->count[INFINITE] + counts->count[NOT_A_NUMBER] == counts->all;
}

typedef struct {
    KoshiCheckpoint *checkpoint, earlier;
    bool continues; // this run has saved or loaded the earlier checkpoint
} Comparison;

// Counts can be compared only along one run, and on one mesh. Otherwise a state is bad if it is the first to hold any.
static bool has_spread(const Comparison *both, const KoshiNonFinite *now, const KoshiNonFinite *before, int kind) {
    if (!now->count[kind])
        return false;
    if (both->continues && now->all == before->all && !both->checkpoint->run->domain->described->refinement)
        return now->count[kind] > before->count[kind];
    return !before->count[kind] || (is_all_bad(now) && !is_all_bad(before));
}

static bool is_meant(const Comparison *both, KoshiNonFiniteUse non_finite, const KoshiNonFinite *now, int kind) {
    unsigned meant =
        non_finite.resets | (is_all_bad(now) ? 0 : non_finite.marks) | (both->continues ? 0 : non_finite.starts);
    return meant & 1U << kind;
}

static void judge_entry(Comparison *both, KoshiNcText name, const KoshiNonFinite *now) {
    const KoshiCheckpoint *checkpoint = both->checkpoint;
    KoshiRun *run = checkpoint->run;
    KoshiNonFinite before = counts_in(&both->earlier, name);
    for (int kind = NOT_A_NUMBER; kind >= INFINITE; kind--) {
        if (!has_spread(both, now, &before, kind) || is_meant(both, use_for(run, name), now, kind))
            continue;
        char fault[400];
        snprintf(fault, sizeof fault, "'%.256s' is %s in %lld of its %lld values at step %lld", name.text,
                 kind == INFINITE ? "infinite" : "NaN", (long long)now->count[kind], (long long)now->all,
                 (long long)run->clock->step);
        if (before.all)
            koshi_fail(run->scope, KOSHI_MODEL_FAULT, checkpoint->site,
                       "%s, so this state is not saved, and %s keeps the last one", fault, checkpoint->path);
        if (is_all_bad(now))
            koshi_note(run, "%s: warning: %s", run->model->sites[checkpoint->site].location, fault);
        return;
    }
}

static bool is_state(KoshiNcText name) {
    for (const char *const *kind = (const char *[]){"field.", "var.", "tally.", "batches.", NULL}; *kind; kind++)
        if (strncmp(name.text, *kind, strlen(*kind)) == 0)
            return true;
    return false;
}

static void open_earlier(KoshiRun *run, void *earlier) {
    (void)run;
    koshi_open_archive(earlier);
}

// A file that can't be loaded is no good state.
static void judge_entries(KoshiRun *run, void *data) {
    Comparison *both = data;
    const KoshiCheckpoint *checkpoint = both->checkpoint;
    bool is_open = false;
    for (int id = 0; id < checkpoint->variables; id++) {
        const KoshiNonFinite *now = &checkpoint->non_finite[id];
        if (!(now->count[INFINITE] || now->count[NOT_A_NUMBER]) || !is_state(koshi_nc_name(checkpoint->file, id)))
            continue;
        if (!is_open && koshi_guard(run, open_earlier, &both->earlier) != KOSHI_OK)
            koshi_drop_archive(&both->earlier);
        is_open = true;
        judge_entry(both, koshi_nc_name(checkpoint->file, id), now);
    }
}

void koshi_refuse_blow_up(KoshiCheckpoint *checkpoint, bool continues) {
    KoshiRun *run = checkpoint->run;
    Comparison both = {checkpoint, {run, KOSHI_LOADING, checkpoint->site, .file = -1}, continues};
    memcpy(both.earlier.path, checkpoint->path, sizeof checkpoint->path);
    KoshiStatus status = koshi_guard(run, judge_entries, &both);
    koshi_drop_archive(&both.earlier);
    if (status != KOSHI_OK)
        koshi_unwind(run->scope);
}
