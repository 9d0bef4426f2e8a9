// Stops a run in which underflow takes away a term that matters. The sizes of fields are estimated from their initial
// values and from what is assigned to them, and are measured only to confirm a suspicion. A loss counts against the
// largest that the result has ever been, so a field may decay through the denormals or grow out of them. Hence the
// verdict waits for the end of the run, unless nothing has surged for many steps.
#include "run/estimate.h"

#include <float.h>

enum { CALLS_BEFORE_A_VERDICT = 1024 };

static const double tolerance = 0x1p-22;  // a few roundings
static const double new_scale = 1024;     // intervals overestimate, so a field's bounds follow only so large a change
static const double surge = 32;           // more than an accumulating result grows while the number of calls doubles
static const double least_growth = 1.001; // more than a field's rounding

typedef struct {
    KoshiBounds *bounds; // these three by element
    KoshiMeasure *measured;
    double *peaks; // of all that was assigned to it
    bool is_internal, is_rough;
    KoshiBounds uploaded;
    int64_t counts;      // of an int field: the calls that may have added to it
    int64_t measured_in; // which verdict
} FieldSizes;

typedef struct {
    const KoshiWatch *watch;
    int64_t calls;
    bool suspect;
    double *values;
    double *peaks, *judged_peaks; // by outcome: now, and at the last verdict
    KoshiEstimate *terms;
} Watched;

struct KoshiWatches {
    FieldSizes *fields;
    Watched *watched; // by index
    int room;
    int64_t verdicts;
};

static FieldSizes *sizes_of(KoshiRun *run, int field) {
    FieldSizes *sizes = &run->watches->fields[field];
    size_t elements = (size_t)run->model->fields[field].elements;
    if (!sizes->bounds) {
        sizes->measured = koshi_keep(run, sizeof(KoshiMeasure) * elements);
        sizes->peaks = koshi_keep(run, sizeof(double) * elements);
        sizes->bounds = koshi_keep(run, sizeof(KoshiBounds) * elements);
    }
    return sizes;
}

static struct KoshiWatches *watches_of(KoshiRun *run) {
    if (!run->watches) {
        FieldSizes *fields = koshi_keep(run, sizeof(FieldSizes) * (size_t)run->model->field_count);
        run->watches = koshi_keep(run, sizeof *run->watches);
        run->watches->fields = fields;
    }
    return run->watches;
}

static Watched *watched_of(KoshiRun *run, const KoshiWatch *watch) {
    struct KoshiWatches *watches = watches_of(run);
    if (watch->index >= watches->room) {
        Watched *more = koshi_keep(run, sizeof *more * 2 * ((size_t)watch->index + 1));
        for (int k = 0; k < watches->room; k++)
            more[k] = watches->watched[k];
        watches->watched = more;
        watches->room = 2 * (watch->index + 1);
    }
    Watched *watched = &watches->watched[watch->index];
    if (!watched->watch)
        *watched = (Watched){watch, .values = koshi_keep(run, sizeof(double) * (size_t)watch->value_count),
                             .peaks = koshi_keep(run, sizeof(double) * (size_t)watch->outcome_count),
                             .judged_peaks = koshi_keep(run, sizeof(double) * (size_t)watch->outcome_count),
                             .terms = koshi_keep(run, sizeof(KoshiEstimate) * (size_t)watch->term_count)};
    return watched;
}

static double least_float(const KoshiRun *run) {
    return run->device.gpu ? FLT_TRUE_MIN : FLT_MIN;
}

// Where it is least, but not 0.
static KoshiBounds least_of(const KoshiMeasure *measure) {
    double inverse = koshi_size_of(measure->reciprocals), least = inverse > 0 ? 1 / inverse : 0;
    return (KoshiBounds){measure->values.low < 0 ? -least : least, measure->values.high > 0 ? least : -least};
}

typedef enum { OVER_THE_GRID, WHERE_FIELDS_ARE_LEAST } Cells;

static void estimate_terms(KoshiRun *run, Watched *watched, Cells cells) {
    for (int k = 0; k < watched->watch->term_count; k++) {
        const KoshiTerm *term = &watched->watch->terms[k];
        const FieldSizes *field = term->kind == KOSHI_TERM_FIELD ? sizes_of(run, term->a) : NULL;
        KoshiEstimate estimate = {0};
        if (term->kind == KOSHI_TERM_HOST)
            estimate.bounds = (KoshiBounds){watched->values[term->a], watched->values[term->a]};
        else if (field)
            estimate.bounds = cells == OVER_THE_GRID ? field->bounds[term->b] : least_of(&field->measured[term->b]);
        else
            estimate = koshi_estimate_operation(term, watched->terms);
        estimate.rough |= field && field->is_rough;
        bool in_f32 = field ? field->is_internal : term->in_f32;
        watched->terms[k] = koshi_estimate_rounded(estimate, in_f32 ? KOSHI_F32 : KOSHI_F64, least_float(run));
    }
}

static KoshiType storage_of(const KoshiRun *run, const KoshiOutcome *outcome) {
    return outcome->kind == KOSHI_TO_HOST ? KOSHI_F64 : run->model->fields[outcome->field].type;
}

static KoshiEstimate estimate_of(const KoshiRun *run, const Watched *watched, const KoshiOutcome *outcome) {
    return koshi_estimate_rounded(watched->terms[outcome->term], storage_of(run, outcome), least_float(run));
}

// The first outcome whose loss matters, or NULL. A tiny initial value may only hold the place of larger ones. An
// estimate that a float can't hold comes from a term of unknown size, and says nothing. An internal field
// that is too small for its storage does harm only where it is read, and the reader's watch finds that.
static const KoshiOutcome *spoilt_outcome(KoshiRun *run, Watched *watched) {
    const KoshiOutcome *spoilt = NULL;
    for (int k = watched->watch->outcome_count - 1; k >= 0; k--) {
        const KoshiOutcome *outcome = &watched->watch->outcomes[k];
        KoshiEstimate estimate = estimate_of(run, watched, outcome);
        double size = koshi_size_of(estimate.bounds);
        if (!(size <= FLT_MAX))
            continue;
        watched->peaks[k] = fmax(watched->peaks[k], size);
        double peak = outcome->kind == KOSHI_INITIALISES ? sizes_of(run, outcome->field)->peaks[outcome->element] : 0;
        peak = fmax(peak, watched->peaks[k]);
        if (estimate.loss > tolerance * peak && !(outcome->is_internal && peak < FLT_MIN))
            spoilt = outcome;
    }
    return spoilt;
}

// What a stencil assigns may vary between cells, even if it began the same in all; so its bounds take in 0.
static void follow_assignment(KoshiRun *run, const KoshiOutcome *outcome, KoshiEstimate estimate) {
    KoshiBounds assigned = estimate.bounds;
    FieldSizes *sizes = sizes_of(run, outcome->field);
    KoshiBounds *bounds = &sizes->bounds[outcome->element];
    double size = koshi_size_of(assigned), before = koshi_size_of(*bounds);
    sizes->is_internal = outcome->is_internal;
    if (!isfinite(size))
        return;
    sizes->peaks[outcome->element] = fmax(sizes->peaks[outcome->element], size);
    bool shrinks = size > 0 && new_scale * size < before;
    bool grows = size > new_scale * before;
    sizes->is_rough |= grows && estimate.rough;
    if (outcome->kind == KOSHI_INITIALISES)
        *bounds = assigned;
    else
        *bounds = koshi_bounds_with(shrinks || grows ? assigned : *bounds, 0);
}

static const FieldSizes *measured(KoshiRun *run, int field) {
    FieldSizes *sizes = sizes_of(run, field);
    if (sizes->measured_in == run->watches->verdicts)
        return sizes;
    sizes->measured_in = run->watches->verdicts;
    koshi_measure_field(run, field, sizes->measured);
    for (int k = 0; k < run->model->fields[field].elements; k++)
        if (koshi_size_of(sizes->measured[k].values) > least_growth * koshi_size_of(sizes->bounds[k]))
            sizes->bounds[k] = koshi_hull(sizes->bounds[k], sizes->measured[k].values);
    return sizes;
}

static const KoshiOutcome *confirmed_loss(KoshiRun *run, Watched *watched) {
    const KoshiWatch *watch = watched->watch;
    if (!watched->suspect || !spoilt_outcome(run, watched))
        return NULL;
    for (int k = 0; k < watch->term_count; k++)
        if (watch->terms[k].kind == KOSHI_TERM_FIELD)
            measured(run, watch->terms[k].a);
    // A query leaves nothing to measure. If it divides by fields, it is largest where they are least.
    estimate_terms(run, watched, WHERE_FIELDS_ARE_LEAST);
    for (int k = 0; k < watch->outcome_count; k++) {
        const KoshiOutcome *outcome = &watch->outcomes[k];
        KoshiBounds seen = outcome->kind == KOSHI_TO_HOST
                               ? watched->terms[outcome->term].bounds
                               : measured(run, outcome->field)->measured[outcome->element].values;
        watched->peaks[k] = fmax(watched->peaks[k], koshi_size_of(seen));
    }
    estimate_terms(run, watched, OVER_THE_GRID);
    return spoilt_outcome(run, watched);
}

static _Noreturn void fail_as_lost(KoshiRun *run, double size, KoshiType storage, int site) {
    const char *spoils = run->clock->step > 1 ? ". The results so far are wrong" : "";
    if (size > FLT_MAX)
        koshi_fail(run, KOSHI_MODEL_FAULT, site,
                   "a divisor here has a term of up to %.2g, which overflows in f32, so the quotient is lost; change "
                   "units, or write precision = f64%s",
                   size, spoils);
    if (storage == KOSHI_F16 && size >= FLT_MIN / tolerance)
        koshi_fail(run, KOSHI_MODEL_FAULT, site,
                   "this is at most %.2g in any cell, too small for f16; change units, or store it in f32 or f64%s",
                   size, spoils);
    koshi_fail(run, KOSHI_MODEL_FAULT, site,
               "a term here is at most %.2g in any cell, so it underflows in f32 and is lost; change units, or compute "
               "and store it in f64, with precision = f64%s",
               size, spoils);
}

// A result that is itself lost in the denormals may be waiting for what will make it large.
static bool is_established(const Watched *watched, const KoshiOutcome *outcome) {
    return watched->peaks[outcome - watched->watch->outcomes] >= FLT_MIN / tolerance;
}

// Since the last verdict. What surges may yet dwarf a loss, in its own result or in another.
static bool has_surged(Watched *watched) {
    bool surged = false;
    for (int k = 0; watched->watch && k < watched->watch->outcome_count; k++) {
        surged |= watched->peaks[k] > surge * watched->judged_peaks[k];
        watched->judged_peaks[k] = watched->peaks[k];
    }
    return surged;
}

static void judge(KoshiRun *run, bool at_end) {
    struct KoshiWatches *watches = run->watches;
    bool surged = false;
    watches->verdicts++;
    for (Watched *watched = watches->watched; watched < watches->watched + watches->room; watched++) {
        watched->suspect = confirmed_loss(run, watched);
        surged |= has_surged(watched);
    }
    for (Watched *watched = watches->watched; watched < watches->watched + watches->room; watched++) {
        const KoshiOutcome *outcome = watched->suspect ? spoilt_outcome(run, watched) : NULL;
        if (outcome && (at_end || (!surged && is_established(watched, outcome))))
            fail_as_lost(run, estimate_of(run, watched, outcome).culprit, storage_of(run, outcome), outcome->site);
    }
}

void koshi_judge_underflow(KoshiRun *run) {
    if (run->watches && run->watches->room)
        judge(run, true);
}

// It looks at calls 1, 2, 4 and so on, and at every call while in doubt, so as not to miss a short pulse's peak.
void koshi_watch(KoshiRun *run, const KoshiWatch *watch) {
    Watched *watched = watched_of(run, watch);
    int64_t calls = ++watched->calls;
    bool due = (calls & (calls - 1)) == 0;
    if (!due && !watched->suspect)
        return;
    if (watch->fill)
        watch->fill(run->state, watched->values);
    estimate_terms(run, watched, OVER_THE_GRID);
    for (const KoshiOutcome *outcome = watch->outcomes; outcome < watch->outcomes + watch->outcome_count; outcome++)
        if (outcome->kind != KOSHI_TO_HOST)
            follow_assignment(run, outcome, watched->terms[outcome->term]);
    watched->suspect = spoilt_outcome(run, watched);
    if (due && watched->suspect && calls >= CALLS_BEFORE_A_VERDICT)
        judge(run, false);
}

// The steps before a checkpoint may have added to it as well.
void koshi_watch_count(KoshiRun *run, int field, int site) {
    int64_t *counts = &watches_of(run)->fields[field].counts;
    *counts = (*counts ? *counts : run->clock->step) + 1;
    if (*counts > KOSHI_MOST_COUNTS)
        koshi_fail(run, KOSHI_MODEL_FAULT, site,
                   "after %d calls, the count in '%s' may overflow a kernel's 32-bit int; count in a real, with "
                   "precision = f64",
                   KOSHI_MOST_COUNTS, run->model->fields[field].name);
}

void koshi_note_upload(KoshiRun *run, int field, KoshiBounds bounds) {
    KoshiBounds *uploaded = &watches_of(run)->fields[field].uploaded;
    *uploaded = koshi_hull(*uploaded, bounds);
}

void koshi_check_fit(KoshiRun *run, int field, KoshiBounds bounds, KoshiStatus status, int site) {
    const KoshiField *described = &run->model->fields[field];
    double size = koshi_size_of(bounds), stored[1];
    koshi_set_number(stored, described->type, 0, size);
    if (described->type == KOSHI_I32 ? size > INT32_MAX : isinf(koshi_number_at(stored, described->type, 0)))
        koshi_fail(run, status, site, "'%s' gets %g, which is too large for %s", described->name,
                   size > bounds.high ? -size : size,
                   described->type == KOSHI_I32   ? "a 32-bit int"
                   : described->type == KOSHI_F16 ? "f16"
                                                  : "f32");
}

void koshi_watch_input(KoshiRun *run, int field, int site) {
    KoshiType storage = run->model->fields[field].type;
    KoshiBounds bounds = koshi_bounds_of_ranks(run, watches_of(run)->fields[field].uploaded);
    if (run->model->refinement) {
        koshi_measure_field(run, field, sizes_of(run, field)->measured);
        bounds = sizes_of(run, field)->measured->values;
    }
    koshi_check_fit(run, field, bounds, KOSHI_MODEL_FAULT, site);
    double size = koshi_size_of(bounds);
    if (koshi_estimate_rounded((KoshiEstimate){.bounds = bounds}, storage, least_float(run)).loss > tolerance * size)
        fail_as_lost(run, size, storage, site);
    sizes_of(run, field)->bounds[0] = bounds;
}
