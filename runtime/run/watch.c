// Stops a run in which underflow takes away a term that matters. The sizes of fields are estimated from their initial
// values and from what is assigned to them, and are measured only to confirm a suspicion. A loss counts against the
// largest that the result has ever been, so a field may decay through the denormals or grow out of them. Hence the
// verdict waits for the end of the run, unless nothing is surging when a file is to be written, or after many steps.
#include "run/calls.h"
#include "run/spots.h"
#include "run/supersteps.h"
#include "run/turns.h"

#include <float.h>

enum { CALLS_BEFORE_A_VERDICT = 1024, DOUBLINGS_BETWEEN_INSPECTIONS = 4 };
enum { MOST_ROUNDS = 4 }; // of inspections, in which a lost value is passed from field to field

static const double terms_that_dwarf_an_inspection = 2e13; // computed by the device, on a large grid
static const double free_search = 1 << 18; // values that may be searched for their extremes without a suspicion
static const double unlike = 1024;         // by which an extreme must differ from the spots to be worth one
static const double small_data = 1e-6;     // the size of a file's values that raises one
static const double new_scale = 1024;      // intervals overestimate, so a field's bounds follow only so large a change
static const double surge = 32;            // more than an accumulating result grows while the number of calls doubles
static const double least_growth = 1.001;  // more than a field's rounding

typedef struct {
    KoshiBounds *bounds; // these four by element
    KoshiMeasure *measured;
    double *peaks;  // of all that was assigned to it
    double *firsts; // the size of its first values other than 0
    bool is_internal, is_rough;
    int64_t counts;      // of an int field: the calls that may have added to it
    int64_t measured_in; // which verdict
} FieldSizes;

typedef struct {
    const KoshiWatch *watch;
    KoshiDomain *domain;
    KoshiSpots *spots;
    int64_t calls, estimated_at, inspected_at; // the last counts only the calls that the device had been given
    int64_t judged_at;                         // a watch that has had no call since the last verdict does not surge
    int64_t updates;                           // of cells, by its last call
    bool suspect, surges, owes_inspection;
    double *values, *new_values;
    double *peaks, *earlier_peaks; // by outcome: now, and at the last doubling of the calls
    double *sure_peaks;            // without the estimates that are rough
    KoshiEstimate *terms, *terms_in_cell;
    double *heights;
    KoshiSetting *settings;
    KoshiFindings *findings;
    KoshiSurvey *surveys;
    KoshiFieldTerm *fields;
    bool *steers; // by term: it goes into the condition of a switch to a tiny value
} Watched;

struct KoshiWatches {
    FieldSizes *fields;
    Watched *watched; // by index
    int room;
    int64_t verdicts;
    bool owes_inspections, owes_verdict;
    double searched;    // values, for their extremes
    KoshiSpots spots[]; // by domain
};

static struct KoshiWatches *watches_of(KoshiRun *run) {
    if (!run->watches) {
        FieldSizes *fields = koshi_keep(run->scope, sizeof(FieldSizes) * (size_t)run->model->field_count);
        run->watches =
            koshi_keep(run->scope, sizeof *run->watches + sizeof(KoshiSpots) * (size_t)run->model->domain_count);
        run->watches->fields = fields;
    }
    return run->watches;
}

static FieldSizes *sizes_of(KoshiRun *run, int field) {
    FieldSizes *sizes = &watches_of(run)->fields[field];
    size_t elements = (size_t)run->model->fields[field].elements;
    if (!sizes->bounds) {
        sizes->measured = koshi_keep(run->scope, sizeof(KoshiMeasure) * elements);
        sizes->peaks = koshi_keep(run->scope, sizeof(double) * elements);
        sizes->firsts = koshi_keep(run->scope, sizeof(double) * elements);
        sizes->bounds = koshi_keep(run->scope, sizeof(KoshiBounds) * elements);
    }
    return sizes;
}

static Watched *watched_of(KoshiRun *run, const KoshiWatch *watch) {
    struct KoshiWatches *watches = watches_of(run);
    if (watch->index >= watches->room) {
        Watched *more = koshi_keep(run->scope, sizeof *more * 2 * ((size_t)watch->index + 1));
        for (int k = 0; k < watches->room; k++)
            more[k] = watches->watched[k];
        watches->watched = more;
        watches->room = 2 * (watch->index + 1);
    }
    Watched *watched = &watches->watched[watch->index];
    size_t values = (size_t)watch->value_count, terms = (size_t)watch->term_count,
           outcomes = (size_t)watch->outcome_count;
    if (!watched->watch)
        *watched = (Watched){watch,
                             &run->engine->domains[watch->domain],
                             &watches->spots[watch->domain],
                             .values = koshi_keep(run->scope, sizeof(double) * values),
                             .new_values = koshi_keep(run->scope, sizeof(double) * values),
                             .peaks = koshi_keep(run->scope, sizeof(double) * outcomes),
                             .sure_peaks = koshi_keep(run->scope, sizeof(double) * outcomes),
                             .earlier_peaks = koshi_keep(run->scope, sizeof(double) * outcomes),
                             .terms = koshi_keep(run->scope, sizeof(KoshiEstimate) * terms),
                             .terms_in_cell = koshi_keep(run->scope, sizeof(KoshiEstimate) * terms),
                             .heights = koshi_keep(run->scope, sizeof(double) * terms),
                             .settings = koshi_keep(run->scope, sizeof(KoshiSetting) * terms),
                             .findings = koshi_keep(run->scope, sizeof(KoshiFindings) * outcomes),
                             .surveys = koshi_keep(run->scope, sizeof(KoshiSurvey) * terms),
                             .fields = koshi_keep(run->scope, sizeof(KoshiFieldTerm) * terms),
                             .steers = koshi_keep(run->scope, sizeof(bool) * terms)};
    return watched;
}

// Where it is least, but not 0.
static KoshiBounds least_of(const KoshiMeasure *measure) {
    double inverse = koshi_size_of(measure->reciprocals), least = inverse > 0 ? 1 / inverse : 0;
    return (KoshiBounds){measure->values.low < 0 ? -least : least, measure->values.high > 0 ? least : -least};
}

typedef enum { OVER_THE_GRID, AS_MEASURED, WHERE_FIELDS_ARE_LEAST } Cells;

// Bounds that began tight may have grown without limit, where the field has not.
static KoshiBounds bounds_of_field(const FieldSizes *field, int element, Cells cells) {
    const KoshiMeasure *measure = &field->measured[element];
    if (cells == WHERE_FIELDS_ARE_LEAST)
        return least_of(measure);
    return cells == AS_MEASURED && field->is_rough && koshi_size_of(measure->values) > 0 ? measure->values
                                                                                         : field->bounds[element];
}

static void estimate_terms(KoshiRun *run, Watched *watched, Cells cells) {
    for (int k = 0; k < watched->watch->term_count; k++) {
        const KoshiTerm *term = &watched->watch->terms[k];
        const FieldSizes *field = term->kind == KOSHI_TERM_FIELD ? sizes_of(run, term->a) : NULL;
        KoshiEstimate estimate = {0};
        if (term->kind == KOSHI_TERM_HOST)
            estimate.bounds = (KoshiBounds){watched->values[term->a], watched->values[term->a]};
        else if (term->kind == KOSHI_TERM_INDEX)
            estimate.bounds = (KoshiBounds){0, (double)watched->domain->grid->cells[term->a]};
        else if (field)
            estimate.bounds = bounds_of_field(field, term->b, cells);
        else
            estimate = koshi_estimate_operation(term, watched->terms);
        estimate.rough |= field && field->is_rough;
        bool in_f32 = field ? field->is_internal : term->in_f32;
        watched->terms[k] =
            koshi_estimate_rounded(estimate, in_f32 ? KOSHI_F32 : KOSHI_F64, koshi_least_float(run->device));
    }
}

static KoshiType storage_of(const KoshiRun *run, const KoshiOutcome *outcome) {
    return outcome->kind == KOSHI_TO_HOST ? KOSHI_F64 : run->model->fields[outcome->field].type;
}

static KoshiEstimate estimate_of(const KoshiRun *run, const Watched *watched, const KoshiOutcome *outcome) {
    return koshi_estimate_rounded(watched->terms[outcome->term], storage_of(run, outcome),
                                  koshi_least_float(run->device));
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
        watched->sure_peaks[k] = fmax(watched->sure_peaks[k], estimate.rough ? 0 : size);
        double peak = outcome->kind == KOSHI_INITIALISES ? sizes_of(run, outcome->field)->peaks[outcome->element] : 0;
        peak = fmax(peak, watched->peaks[k]);
        if (estimate.loss > KOSHI_TOLERANCE * peak && !(outcome->is_internal && peak < FLT_MIN))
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
    if (sizes->firsts[outcome->element] == 0)
        sizes->firsts[outcome->element] = size;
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
        watched->sure_peaks[k] = fmax(watched->sure_peaks[k], koshi_size_of(seen));
    }
    estimate_terms(run, watched, OVER_THE_GRID);
    if (!spoilt_outcome(run, watched))
        return NULL;
    estimate_terms(run, watched, AS_MEASURED);
    return spoilt_outcome(run, watched);
}

static _Noreturn void fail_as_lost(KoshiRun *run, double size, const char *cells, KoshiType storage, int site) {
    const char *spoils = run->clock->step > 1 ? ". The results so far are wrong" : "";
    if (size > FLT_MAX)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                   "a divisor here has a term of up to %.2g, which overflows in f32, so the quotient is lost; change "
                   "units, or write precision = f64%s",
                   size, spoils);
    if (storage != KOSHI_F16 && size >= FLT_MIN / KOSHI_TOLERANCE)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                   "a field that is read here should be %.2g in %s, but it underflows in its storage, or a term of it "
                   "does in f32; change units, or "
                   "compute and store it in f64, with precision = f64%s",
                   size, cells, spoils);
    if (storage == KOSHI_F16 && size >= FLT_MIN / KOSHI_TOLERANCE)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                   "this is at most %.2g in any cell, too small for f16; change units, or store it in f32 or f64%s",
                   size, spoils);
    koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
               "a term here is at most %.2g in %s, so it underflows in f32 and is lost; change units, or compute "
               "and store it in f64, with precision = f64%s",
               size, cells, spoils);
}

// A result that is itself lost in the denormals may be waiting for what will make it large.
static bool is_established(const Watched *watched, const KoshiOutcome *outcome) {
    return watched->peaks[outcome - watched->watch->outcomes] >= FLT_MIN / KOSHI_TOLERANCE;
}

// Since the calls last doubled. What surges may yet dwarf a loss, in its own result or in another.
static bool has_surged(const Watched *watched) {
    for (int k = 0; watched->calls > 1 && k < watched->watch->outcome_count; k++)
        if (watched->sure_peaks[k] > surge * watched->earlier_peaks[k])
            return true;
    return false;
}

static void inspect(KoshiRun *run, Watched *watched) {
    const KoshiWatch *watch = watched->watch;
    for (int k = 0; k < watch->term_count; k++) {
        const KoshiTerm *term = &watch->terms[k];
        const FieldSizes *sizes = term->kind == KOSHI_TERM_FIELD ? sizes_of(run, term->a) : NULL;
        watched->heights[k] = sizes ? sizes->firsts[term->b] : 0;
    }
    watched->inspected_at = watched->calls - run->calls->queued;
    koshi_inspect(watched->domain, watched->spots,
                  (KoshiInspection){watch, watched->values, watched->heights, watched->terms_in_cell, watched->settings,
                                    watched->findings, watched->surveys, watched->fields});
}

static bool has_lost_at_spots(KoshiRun *run, const Watched *watched) {
    bool lost = false;
    for (int k = 0; k < watched->watch->outcome_count; k++)
        lost |= watched->findings[k].largest.loss > 0;
    return koshi_highest_of_ranks(run->ranks, lost);
}

// The spots may miss a narrow peak, which the bounds on the whole grid show unless they are rough.
static void judge_spots(KoshiRun *run, Watched *watched) {
    int count = watched->watch && has_lost_at_spots(run, watched) ? watched->watch->outcome_count : 0;
    for (int k = 0; k < count; k++) {
        const KoshiOutcome *outcome = &watched->watch->outcomes[k];
        KoshiFindings findings = watched->findings[k];
        findings.peak = fmax(koshi_largest_of_ranks(run->ranks, findings.peak), watched->sure_peaks[k]);
        double culprit = koshi_largest_of_ranks(
            run->ranks, koshi_culprit_at_spots(watched->domain, watched->spots, outcome, findings));
        if (culprit > 0)
            fail_as_lost(run, culprit, "some cells", KOSHI_F32, outcome->site);
    }
}

static bool is_anything_surging(const struct KoshiWatches *watches) {
    for (const Watched *watched = watches->watched; watched < watches->watched + watches->room; watched++)
        if (watched->calls > watched->judged_at && (watched->surges || has_surged(watched)))
            return true;
    return false;
}

static const KoshiOutcome *guilty_outcome(KoshiRun *run, Watched *watched, bool at_end) {
    const KoshiOutcome *outcome = watched->suspect ? spoilt_outcome(run, watched) : NULL;
    return outcome && (at_end || (is_established(watched, outcome) && !is_anything_surging(run->watches))) ? outcome
                                                                                                           : NULL;
}

// Fields are measured only for a verdict that could follow, and that either stops the run or clears the suspicion.
static void judge(KoshiRun *run, bool at_end) {
    struct KoshiWatches *watches = run->watches;
    watches->verdicts++;
    for (Watched *watched = watches->watched; watched < watches->watched + watches->room; watched++)
        if (guilty_outcome(run, watched, at_end))
            watched->suspect = confirmed_loss(run, watched);
    for (Watched *watched = watches->watched; watched < watches->watched + watches->room; watched++) {
        const KoshiOutcome *outcome = guilty_outcome(run, watched, at_end);
        if (outcome)
            fail_as_lost(run, estimate_of(run, watched, outcome).culprit, "any cell", storage_of(run, outcome),
                         outcome->site);
    }
    for (int k = 0; k < watches->room && (at_end || !is_anything_surging(watches)); k++)
        judge_spots(run, &watches->watched[k]);
    for (int k = 0; k < watches->room; k++)
        watches->watched[k].judged_at = watches->watched[k].calls;
}

static void estimate_call(KoshiRun *run, Watched *watched) {
    const KoshiWatch *watch = watched->watch;
    if (watch->fill)
        watch->fill(run->state, watched->values);
    estimate_terms(run, watched, OVER_THE_GRID);
    for (const KoshiOutcome *outcome = watch->outcomes; outcome < watch->outcomes + watch->outcome_count; outcome++)
        if (outcome->kind != KOSHI_TO_HOST)
            follow_assignment(run, outcome, watched->terms[outcome->term]);
    watched->suspect = spoilt_outcome(run, watched);
    watched->estimated_at = watched->calls;
}

static bool has_new_scale(KoshiRun *run, Watched *watched) {
    if (watched->estimated_at == watched->calls || !watched->watch->fill)
        return false;
    watched->watch->fill(run->state, watched->new_values);
    for (int k = 0; k < watched->watch->value_count; k++) {
        double before = fabs(watched->values[k]), now = fabs(watched->new_values[k]);
        if (now > new_scale * before || (now > 0 && before > new_scale * now))
            return true;
    }
    return false;
}

// An inspection takes a copy for each value of a cell, and on a refined grid for each spot too. So there, and for a
// wide stencil, it is as dear as on a large grid.
static bool puts_off_inspection(const KoshiRun *run, const Watched *watched) {
    enum { MANY_VALUES = 256 };
    int values = 0;
    for (int k = 0; k < watched->watch->term_count; k++)
        values += watched->watch->terms[k].kind == KOSHI_TERM_FIELD;
    bool is_dear = watched->domain->cells >= KOSHI_SMALL_GRID || !watched->domain->operations->read_strided ||
                   values > MANY_VALUES || watched->watch->outcome_count > MANY_VALUES;
    return run->turns->in_run_block && is_dear &&
           (double)run->engine->cell_updates * watched->watch->term_count < terms_that_dwarf_an_inspection;
}

static bool is_tiny(double value, KoshiType storage) {
    return value != 0 && fabs(value) < (storage == KOSHI_F16 ? KOSHI_LEAST_HALF : 1e-12);
}

static bool switches_to_tiny(const Watched *watched, int k, KoshiType storage) {
    const KoshiTerm *terms = watched->watch->terms;
    for (int side = 0; side < 2 && koshi_is_switch(watched->watch, k); side++) {
        const KoshiTerm *value = &terms[side ? terms[k].c : terms[k].b];
        if (value->kind == KOSHI_TERM_HOST && is_tiny(watched->values[value->a], storage))
            return true;
    }
    return false;
}

// A region that has formed where a stencil switches to a tiny value holds an extreme of the field that stores the
// value, or of a field that the condition reads. Few models have such a switch, so others pay nothing for the search.
static void seek_switched_regions(KoshiRun *run, Watched *watched) {
    const KoshiWatch *watch = watched->watch;
    for (const KoshiOutcome *outcome = watch->outcomes; outcome < watch->outcomes + watch->outcome_count; outcome++)
        if (outcome->kind == KOSHI_ASSIGNS && switches_to_tiny(watched, outcome->term, storage_of(run, outcome))) {
            koshi_add_extreme_spots(watched->domain, watched->spots, outcome->field, outcome->element, unlike);
            watched->spots->has_news = true;
        }
    for (int k = watch->term_count - 1; k >= 0; k--) {
        const KoshiTerm *term = &watch->terms[k];
        if (switches_to_tiny(watched, k, KOSHI_F32))
            watched->steers[term->a] = watched->spots->has_news = true;
        if (watched->steers[k] && term->kind == KOSHI_TERM_FIELD)
            koshi_add_extreme_spots(watched->domain, watched->spots, term->a, term->b, 1);
        else if (watched->steers[k] && term->kind > KOSHI_TERM_FIELD)
            watched->steers[term->a] = watched->steers[term->b] = watched->steers[term->c] = true;
    }
}

// On a large grid, only initial values with suspect extremes earn an inspection before the end of a short run.
static bool is_worth_an_early_look(KoshiRun *run, const Watched *watched) {
    const KoshiSpots *spots = watched->spots;
    return koshi_highest_of_ranks(run->ranks, !spots->is_large || spots->count > spots->spread);
}

// Takes in the calls since a watch was last looked at, if they are many or their host values are new. A query that
// was made once can be inspected only while the fields are as it saw them.
static void catch_up(KoshiRun *run, Watched *watched, bool again, bool at_end) {
    KoshiOutcomeKind kind =
        watched->watch && watched->watch->outcome_count ? watched->watch->outcomes->kind : KOSHI_INITIALISES;
    if (kind == KOSHI_INITIALISES ||
        (kind == KOSHI_TO_HOST && watched->calls == 1 && watched->updates != run->engine->cell_updates))
        return;
    bool is_new = has_new_scale(run, watched);
    if (is_new)
        estimate_call(run, watched);
    if (at_end && !again && watched->watch->scope != KOSHI_ALONG_PATHS)
        seek_switched_regions(run, watched);
    bool is_due = at_end ? watched->calls >= 2 * watched->inspected_at
                         : watched->calls >= 4 * watched->inspected_at &&
                               ((!watched->inspected_at && is_worth_an_early_look(run, watched)) ||
                                !puts_off_inspection(run, watched));
    if (again || is_new || is_due)
        inspect(run, watched);
}

// Gives whether a value has vanished on any rank since this was last asked.
static bool take_news(KoshiRun *run) {
    bool has_news = false;
    for (int k = 0; k < run->model->domain_count; k++) {
        has_news |= run->watches->spots[k].has_news;
        run->watches->spots[k].has_news = false;
    }
    return koshi_highest_of_ranks(run->ranks, has_news);
}

static void settle(KoshiRun *run, bool at_end) {
    if (!run->watches || !run->watches->room)
        return;
    koshi_flush_steps(run);
    for (int round = 0; round == 0 || (take_news(run) && round < MOST_ROUNDS); round++)
        for (int k = 0; k < run->watches->room; k++)
            catch_up(run, &run->watches->watched[k], round > 0, at_end);
    judge(run, at_end);
}

void koshi_judge_underflow(KoshiRun *run) {
    settle(run, true);
}

void koshi_judge_before_files(KoshiRun *run) {
    settle(run, false);
}

// As in k = inside ? 1e-30 : 1e-10.
static bool chooses_a_tiny_value(const KoshiRun *run, const Watched *watched) {
    const KoshiWatch *watch = watched->watch;
    bool chooses = false, has_tiny = false;
    for (int k = 0; k < watch->term_count; k++)
        chooses |= watch->terms[k].kind == KOSHI_TERM_CHOICE;
    for (int k = 0; k < watch->value_count; k++)
        has_tiny |= is_tiny(watched->values[k], storage_of(run, watch->outcomes));
    return chooses && has_tiny;
}

static bool may_search(KoshiRun *run, const KoshiDomain *domain, bool is_suspect) {
    double cost = (double)domain->cells * (domain->operations->read_strided ? 1 : 4); // as each block takes a copy
    bool may = is_suspect || run->watches->searched + cost <= free_search;
    run->watches->searched += may ? cost : 0;
    return may;
}

// A refined grid gives its fields their values again on each mesh that it tries.
static void inspect_initial_value(KoshiRun *run, Watched *watched) {
    const KoshiWatch *watch = watched->watch;
    for (const KoshiOutcome *outcome = watch->outcomes; outcome < watch->outcomes + watch->outcome_count; outcome++)
        if (watch->terms[outcome->term].kind != KOSHI_TERM_HOST &&
            may_search(run, watched->domain, chooses_a_tiny_value(run, watched)))
            koshi_add_extreme_spots(watched->domain, watched->spots, outcome->field, outcome->element, unlike);
    inspect(run, watched);
}

// What needs the fields waits while the host replays turns that the device has already taken.
static void look_at_fields(KoshiRun *run) {
    struct KoshiWatches *watches = run->watches;
    if (koshi_is_replaying(run))
        return;
    for (int k = 0; watches->owes_inspections && k < watches->room; k++) {
        if (watches->watched[k].owes_inspection)
            inspect(run, &watches->watched[k]);
        watches->watched[k].owes_inspection = false;
    }
    if (watches->owes_verdict)
        judge(run, false);
    watches->owes_inspections = watches->owes_verdict = false;
}

// It looks at calls 1, 2, 4 and so on, and at every call while in doubt, so as not to miss a short pulse's peak.
void koshi_watch(KoshiRun *run, const KoshiWatch *watch) {
    Watched *watched = watched_of(run, watch);
    int64_t calls = ++watched->calls;
    watched->updates = run->engine->cell_updates;
    bool due = (calls & (calls - 1)) == 0;
    if (due || watched->suspect)
        estimate_call(run, watched);
    bool initialises = watch->outcome_count && watch->outcomes->kind == KOSHI_INITIALISES;
    if (initialises)
        inspect_initial_value(run, watched);
    if (due) {
        watched->surges = has_surged(watched);
        memcpy(watched->earlier_peaks, watched->peaks, sizeof(double) * (size_t)watch->outcome_count);
        watched->owes_inspection |= !initialises && ilogb((double)calls) % DOUBLINGS_BETWEEN_INSPECTIONS == 0 &&
                                    !puts_off_inspection(run, watched);
        run->watches->owes_inspections |= watched->owes_inspection;
        run->watches->owes_verdict |= calls >= CALLS_BEFORE_A_VERDICT;
    }
    look_at_fields(run);
}

// The steps before a checkpoint may have added to it as well.
void koshi_watch_count(KoshiRun *run, int field, int site) {
    int64_t *counts = &watches_of(run)->fields[field].counts;
    *counts = (*counts ? *counts : run->clock->step) + 1;
    if (*counts > KOSHI_MOST_COUNTS)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                   "after %d calls, the count in '%s' may overflow a kernel's 32-bit int; count in a real, with "
                   "precision = f64",
                   KOSHI_MOST_COUNTS, run->model->fields[field].name);
}

void koshi_watch_input(KoshiRun *run, int field, int site) {
    KoshiType storage = run->model->fields[field].type;
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    KoshiBounds bounds = koshi_bounds_of_ranks(run->ranks, run->engine->fields[field].uploaded);
    koshi_check_fit(domain, field, bounds, KOSHI_MODEL_FAULT, site);
    double size = koshi_size_of(bounds);
    if (koshi_estimate_rounded((KoshiEstimate){.bounds = bounds}, storage, koshi_least_float(run->device)).loss >
        KOSHI_TOLERANCE * size)
        fail_as_lost(run, size, "any cell", storage, site);
    sizes_of(run, field)->bounds[0] = bounds;
    if (storage != KOSHI_F64 && may_search(run, domain, size < small_data))
        koshi_add_extreme_spots(domain, &watches_of(run)->spots[run->model->fields[field].domain], field, 0, unlike);
}
