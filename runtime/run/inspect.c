// Estimates a watch's terms in single cells, from the values that fields have there. A loss matters if it is more than
// the rounding of the largest result anywhere, or of its own cell's. The second does not hold in a tail, where a field
// falls away from its heights in space or in time; and neither holds in a tail that goes on down to 0.
#include "run/spots.h"

#include <float.h>

// These bound what an inspection costs.
enum { TERMS_ESTIMATED = 1 << 15, FEWEST_SPOTS = 32, MOST_CLOSE_LOOKS = 48, CLOSE_LOOKS_ON_A_LARGE_GRID = 12 };

static const double faint = 0x1p-10;         // of a field's height
static const double faded = 0x1p-110;        // so near to 0 that a tail may be taken to end there
static const double deep_exponential = 1e-7; // of exp(-16)
static const double guessed_step = 0x1p-10;  // from a cell to its neighbour, until that is read
// Of a field's logarithm, with the grid's length as the unit. An exponential that has become faint is steeper, or
// more curved where two of them meet.
static const double steep = 6, curved = 16;

typedef struct {
    KoshiDomain *domain;
    KoshiSpots *spots;
    KoshiInspection is;
    int field_count, close_looks;
    KoshiEstimate *terms;
} Inspector;

static const KoshiTerm *field_term(const Inspector *inspector, int k) {
    return &inspector->is.watch->terms[inspector->is.fields[k].term];
}

static KoshiSpotValues *values_of(const Inspector *inspector, int k) {
    return koshi_spot_values(inspector->domain, inspector->spots, field_term(inspector, k)->a,
                             field_term(inspector, k)->b);
}

static bool has_vanished(const KoshiSpotValues *own, int spot) {
    return own->vanished[spot] != 0 && fabs(own->values[spot]) < FLT_MIN;
}

static double value_at(const KoshiSpotValues *own, int spot) {
    return has_vanished(own, spot) ? own->vanished[spot] : own->values[spot];
}

static KoshiBounds index_at(const KoshiTerm *term, KoshiCell cell) {
    double index = ldexp((double)cell.index[term->a] + 0.5, -cell.level) - 0.5;
    return (KoshiBounds){index - term->c, index + term->c};
}

static void estimate_at(Inspector *inspector, int spot) {
    double least = koshi_least_float(inspector->domain->device);
    for (int k = 0, field = 0; k < inspector->is.watch->term_count; k++) {
        const KoshiTerm *term = &inspector->is.watch->terms[k];
        KoshiEstimate estimate = {0};
        if (term->kind == KOSHI_TERM_HOST) {
            estimate.bounds = (KoshiBounds){inspector->is.values[term->a], inspector->is.values[term->a]};
        } else if (term->kind == KOSHI_TERM_INDEX) {
            estimate.bounds = index_at(term, inspector->spots->cells[spot]);
        } else if (term->kind == KOSHI_TERM_FIELD) {
            bool is_lost = has_vanished(values_of(inspector, field), spot);
            estimate.bounds = inspector->is.fields[field++].around;
            estimate.loss = estimate.culprit = is_lost ? koshi_size_of(estimate.bounds) : 0;
        } else {
            estimate = koshi_estimate_in_cell(term, inspector->terms);
        }
        inspector->terms[k] = term->in_f32 ? koshi_rounded_in_cell(estimate, least) : estimate;
    }
}

static bool is_falling(Inspector *inspector, int k, int spot) {
    KoshiDomain *domain = inspector->domain;
    double value = values_of(inspector, k)->values[spot];
    for (int axis = 0; axis < domain->grid->dims; axis++) {
        double cells = ldexp((double)domain->grid->cells[axis], inspector->spots->cells[spot].level), bend = 0;
        for (int step = -1; step <= 1; step += 2) {
            double beside = koshi_value_beside(domain, inspector->spots, spot, field_term(inspector, k), axis, step);
            double rise = beside == value ? 0 : log(beside / value);
            if (!(fabs(rise) * cells < steep))
                return true;
            bend += rise;
        }
        if (fabs(bend) * cells * cells > curved)
            return true;
    }
    return false;
}

static KoshiSetting setting_of_field(Inspector *inspector, int k, int spot, bool with_neighbours) {
    const KoshiSpotValues *own = values_of(inspector, k);
    double size = fabs(value_at(own, spot));
    double first = inspector->is.heights[inspector->is.fields[k].term], height = inspector->is.surveys[k].height;
    // The first size is only an estimate, so it shows a decay only of a field that is small everywhere.
    bool has_decayed = height < faint * faint * fmin(first, faint * faint) && !has_vanished(own, spot);
    if (size > 0 && (size < faint * own->peaks[spot] || has_decayed))
        return KOSHI_FADING_OUT;
    // A 0 counts only beside values that are read with it.
    if (!with_neighbours || (size == 0 && !field_term(inspector, k)->c) || size >= faint * fmax(height, first) ||
        has_vanished(own, spot) || (size > 0 && size == own->stated[spot]) || !is_falling(inspector, k, spot))
        return KOSHI_IN_A_REGION;
    return inspector->is.surveys[k].has_faded ? KOSHI_FADING_OUT : KOSHI_IN_A_TAIL;
}

// A term is in a tail if any of its operands is, or if it is an exponential that is far from 1.
static void find_settings(Inspector *inspector, int spot, bool with_neighbours) {
    KoshiSetting *settings = inspector->is.settings;
    for (int k = 0, field = 0; k < inspector->is.watch->term_count; k++) {
        const KoshiTerm *term = &inspector->is.watch->terms[k];
        double size = koshi_size_of(inspector->terms[k].bounds);
        bool is_deep = term->kind == KOSHI_TERM_EXP && fmin(size, 1 / size) < deep_exponential;
        settings[k] = term->kind == KOSHI_TERM_FIELD ? setting_of_field(inspector, field++, spot, with_neighbours)
                      : is_deep                      ? KOSHI_IN_A_TAIL
                                                     : KOSHI_IN_A_REGION;
        const int operands[] = {term->a, term->b, term->c};
        for (int j = 0; term->kind > KOSHI_TERM_FIELD && j < 3; j++)
            settings[k] = settings[operands[j]] > settings[k] ? settings[operands[j]] : settings[k];
    }
}

static void take_values(Inspector *inspector, int spot, bool with_neighbours) {
    for (int k = 0; k < inspector->field_count; k++) {
        const KoshiTerm *term = field_term(inspector, k);
        double value = value_at(values_of(inspector, k), spot);
        KoshiBounds *around = &inspector->is.fields[k].around;
        *around = (KoshiBounds){value, value};
        if (term->c && (!with_neighbours || has_vanished(values_of(inspector, k), spot)))
            *around = koshi_bounds_with(*around, value * (1 + guessed_step));
        else
            for (int side = 0; term->c && side < 2 * inspector->domain->grid->dims; side++)
                *around = koshi_bounds_with(*around, koshi_value_beside(inspector->domain, inspector->spots, spot, term,
                                                                        side / 2, side % 2 ? 1 : -1));
    }
}

// A result can't show a loss that no float could hold.
static bool shows_loss(KoshiEstimate result) {
    return result.loss > 4 * FLT_MIN && result.loss > KOSHI_TOLERANCE * koshi_size_of(result.bounds) &&
           koshi_size_of(result.bounds) <= FLT_MAX;
}

// Is the result a number that the model gives, as a side of a choice is?
static bool is_stated(const Inspector *inspector, const KoshiOutcome *outcome) {
    for (int k = 0; k < inspector->is.watch->value_count; k++)
        if (inspector->is.values[k] == inspector->terms[outcome->term].bounds.low)
            return true;
    return false;
}

// Any smooth field falls below f16's range somewhere, and a state may start from a faint background. So there only a
// coefficient's stated number counts.
static bool is_too_small_to_store(const Inspector *inspector, const KoshiOutcome *outcome) {
    const KoshiField *field = &inspector->domain->model->fields[outcome->field];
    KoshiEstimate result = inspector->terms[outcome->term];
    double size = koshi_size_of(result.bounds);
    if (field->type != KOSHI_F16)
        return size < FLT_MIN;
    return size < KOSHI_LEAST_HALF &&
           ((field->copies == 1 && is_stated(inspector, outcome)) || result.loss > 0.99 * size);
}

// Does a field get 0 in place of the result?
static bool vanishes(const Inspector *inspector, const KoshiOutcome *outcome) {
    KoshiEstimate result = inspector->terms[outcome->term];
    KoshiType type = outcome->kind == KOSHI_TO_HOST ? KOSHI_F64 : inspector->domain->model->fields[outcome->field].type;
    double size = koshi_size_of(result.bounds);
    return (type == KOSHI_F32 || type == KOSHI_F16) && size > 0 &&
           (is_too_small_to_store(inspector, outcome) || result.loss > 0.99 * size);
}

static void note_stored(Inspector *inspector, const KoshiOutcome *outcome, int spot, bool is_lost) {
    KoshiSpotValues *own = koshi_spot_values(inspector->domain, inspector->spots, outcome->field, outcome->element);
    KoshiBounds result = inspector->terms[outcome->term].bounds;
    inspector->spots->has_news |= is_lost && own->vanished[spot] == 0;
    own->vanished[spot] = is_lost ? copysign(koshi_size_of(result), result.low + result.high) : 0;
    bool is_switched = koshi_is_switch(inspector->is.watch, outcome->term);
    if ((outcome->kind == KOSHI_INITIALISES || is_switched) && is_stated(inspector, outcome))
        own->stated[spot] = fabsf((float)result.low);
    if (is_switched) // so the field has not decayed, however far it fell
        own->peaks[spot] = 0;
}

// That of the term that is lost, so that one field's tail does not excuse another's loss. An outcome that loses nothing
// is as harmless as one that fades out.
static KoshiSetting setting_of_loss(const Inspector *inspector, const KoshiOutcome *outcome) {
    KoshiEstimate result = inspector->terms[outcome->term];
    if (!shows_loss(result) && vanishes(inspector, outcome))
        return inspector->is.settings[outcome->term] == KOSHI_IN_A_REGION ? KOSHI_IN_A_REGION : KOSHI_FADING_OUT;
    for (int k = 0; k <= outcome->term && shows_loss(result); k++)
        if (koshi_size_of(inspector->terms[k].bounds) == result.culprit)
            return inspector->is.settings[k];
    return KOSHI_FADING_OUT;
}

static bool may_do_harm(const Inspector *inspector) {
    for (int k = 0; k < inspector->is.watch->outcome_count; k++)
        if (setting_of_loss(inspector, &inspector->is.watch->outcomes[k]) != KOSHI_FADING_OUT)
            return true;
    return false;
}

// An initial value may only hold the place of larger ones. A value that vanishes is left to the watches that read it.
static void note_outcome(Inspector *inspector, int k, int spot, bool is_confirmed) {
    const KoshiOutcome *outcome = &inspector->is.watch->outcomes[k];
    KoshiFindings *findings = &inspector->is.findings[k];
    KoshiEstimate result = inspector->terms[outcome->term];
    KoshiWitness witness = {result.loss, result.culprit, koshi_size_of(result.bounds), spot};
    KoshiSetting setting = is_confirmed ? setting_of_loss(inspector, outcome) : KOSHI_FADING_OUT;
    if (witness.size <= FLT_MAX)
        findings->peak = fmax(findings->peak, witness.size);
    bool is_lost = setting == KOSHI_IN_A_REGION && vanishes(inspector, outcome);
    bool is_passed_on = is_lost && (outcome->is_internal || is_too_small_to_store(inspector, outcome));
    if (outcome->kind != KOSHI_TO_HOST)
        note_stored(inspector, outcome, spot, is_lost);
    if (setting == KOSHI_FADING_OUT || outcome->kind == KOSHI_INITIALISES || !shows_loss(result))
        return;
    if (witness.loss > findings->largest.loss)
        findings->largest = witness;
    if (setting == KOSHI_IN_A_REGION && !is_passed_on && inspector->is.watch->scope == KOSHI_EACH_CELL &&
        witness.loss > findings->gravest.loss)
        findings->gravest = witness;
}

// Neighbours take a copy each, so they are read only where a guess at them shows something.
static bool confirm(Inspector *inspector, int spot) {
    find_settings(inspector, spot, false);
    int most = inspector->spots->is_large ? CLOSE_LOOKS_ON_A_LARGE_GRID : MOST_CLOSE_LOOKS;
    if (!may_do_harm(inspector) || (inspector->field_count && inspector->close_looks++ >= most))
        return false;
    find_settings(inspector, spot, true);
    if (!may_do_harm(inspector))
        return false;
    take_values(inspector, spot, true);
    estimate_at(inspector, spot);
    return true;
}

static void inspect_spot(Inspector *inspector, int spot) {
    if (spot < 0 || inspector->spots->cells[spot].leaf < 0)
        return;
    take_values(inspector, spot, false);
    estimate_at(inspector, spot);
    bool is_confirmed = confirm(inspector, spot);
    for (int k = 0; k < inspector->is.watch->outcome_count; k++)
        note_outcome(inspector, k, spot, is_confirmed);
}

// Gives the spot where the field is least, but not 0; or -1.
static int survey_field(Inspector *inspector, int k) {
    koshi_read_spots(inspector->domain, inspector->spots, field_term(inspector, k)->a, field_term(inspector, k)->b);
    const KoshiSpotValues *own = values_of(inspector, k);
    KoshiSurvey *survey = &inspector->is.surveys[k];
    int least = -1;
    *survey = (KoshiSurvey){0};
    for (int spot = 0; spot < inspector->spots->count; spot++) {
        double size = fabs(value_at(own, spot));
        if (inspector->spots->cells[spot].leaf < 0 || !isfinite(size))
            continue;
        *survey = (KoshiSurvey){size > survey->height ? size : survey->height, survey->has_faded || size < faded};
        least = size > 0 && (least < 0 || size < fabs(value_at(own, least))) ? spot : least;
    }
    return least;
}

void koshi_inspect(KoshiDomain *domain, KoshiSpots *spots, KoshiInspection inspection) {
    const int64_t scatter = 2654435761; // a prime, so that each spot comes once, and the first few lie far apart
    Inspector inspector = {domain, spots, inspection, .terms = inspection.terms};
    if (inspection.watch->scope == KOSHI_ALONG_PATHS)
        return;
    koshi_place_spots(domain, spots);
    for (int k = 0; k < inspection.watch->term_count; k++)
        if (inspection.watch->terms[k].kind == KOSHI_TERM_FIELD)
            inspection.fields[inspector.field_count++].term = k;
    int fields = inspector.field_count;
    for (int k = 0; k < fields; k++)
        inspection.fields[k].least = survey_field(&inspector, k);
    if (fields)
        koshi_combine(domain->ranks, inspection.surveys, sizeof(KoshiSurvey) * (size_t)fields, koshi_merge_highest,
                      NULL);
    int64_t most = koshi_max_int(TERMS_ESTIMATED / inspection.watch->term_count, FEWEST_SPOTS);
    for (int k = 0; k < koshi_min_int(fields, most); k++)
        inspect_spot(&inspector, inspection.fields[k].least);
    for (int spot = spots->spread; spot < spots->count; spot++)
        inspect_spot(&inspector, spot);
    for (int64_t k = 0; k < koshi_min_int(spots->spread, most); k++)
        inspect_spot(&inspector, (int)(k * scatter % spots->spread));
    for (int k = 0; k < inspection.watch->outcome_count; k++)
        if (inspection.watch->outcomes[k].kind == KOSHI_INITIALISES) // for the peaks, from which the field may decay
            koshi_read_spots(domain, spots, inspection.watch->outcomes[k].field, inspection.watch->outcomes[k].element);
}

// Such as the square of a floor under a density.
static bool is_negligible(double size, double peak) {
    return size < (size < FLT_MIN / KOSHI_TOLERANCE ? 1e-24 : 1e-32) * peak;
}

double koshi_culprit_at_spots(KoshiDomain *domain, KoshiSpots *spots, const KoshiOutcome *outcome,
                              KoshiFindings findings) {
    if (findings.largest.loss > KOSHI_TOLERANCE * findings.peak)
        return findings.largest.culprit;
    if (findings.gravest.loss == 0 || is_negligible(findings.gravest.size, findings.peak))
        return 0;
    if (outcome->kind == KOSHI_TO_HOST)
        return findings.gravest.culprit;
    koshi_place_spots(domain, spots);
    koshi_read_spots(domain, spots, outcome->field, outcome->element);
    double peak = koshi_spot_values(domain, spots, outcome->field, outcome->element)->peaks[findings.gravest.spot];
    return findings.gravest.loss > KOSHI_TOLERANCE * peak ? findings.gravest.culprit : 0;
}
