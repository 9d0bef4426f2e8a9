// C leaves the order of a call's arguments open, so no call here has two that draw.
#include "schedules/terms.h"

static const Term *made(Term term) {
    return keep(g_memdup2(&term, sizeof term));
}

static const Term *one(TermKind kind, const Term *a) {
    return made((Term){kind, .args = {a}});
}

static const Term *two(TermKind kind, const Term *a, const Term *b) {
    return made((Term){kind, .args = {a, b}});
}

static const Term *number(double value) {
    return made((Term){TERM_NUMBER, .number = value});
}

// With many digits no comparison or rounding meets a tie, on which the oracle and a kernel could fairly differ.
static const Term *draw_number(const Scope *scope, double least, double most) {
    double scale = scope->family == FAMILY_EXACT ? 1e10 : 1e3;
    return number((2 * floor(g_rand_double_range(scope->random, least, most) * scale / 2) + 1) / scale);
}

static const Term *scaled(const Scope *scope, double least, double most, const Term *term) {
    return two(TERM_MULTIPLY, draw_number(scope, least, most), term);
}

static const Term *along_axis(const Scope *scope, TermKind kind) {
    return made((Term){kind, .which = roll(scope->random, 0, scope->specimen->dims - 1)});
}

static const Term *load(int field, int element, bool primed) {
    return made((Term){TERM_LOAD, .which = field, .element = element, .primed = primed});
}

static Holding kind_of(Holding holds) {
    return holds < HOLDS_INT ? HOLDS_REAL : holds;
}

static bool has_prime(const Scope *scope, int field) {
    return (scope->primed >> field & 1) && chance(scope->random, 75);
}

// NULL if there is no such field.
static const Term *draw_load(const Scope *scope, Holding kind) {
    int candidates[MOST_FIELDS], count = 0;
    for (int field = 0; field < scope->fields; field++)
        if (kind_of(scope->specimen->fields[field].holds) == kind && (!scope->timeless || (scope->steady >> field & 1)))
            candidates[count++] = field;
    if (!count)
        return NULL;
    int field = candidates[roll(scope->random, 0, count - 1)];
    int element = roll(scope->random, 0, scope->specimen->fields[field].elements - 1);
    return load(field, element, has_prime(scope, field));
}

static Scope unshifted(const Scope *scope) {
    Scope inner = *scope;
    for (int axis = 0; axis < 3; axis++)
        inner.low[axis] = inner.high[axis] = 0;
    return inner;
}

// Far along one axis and perhaps one cell along the others, as boundary cases multiply in a corner.
static const Term *shifted(const Scope *scope, const Term *term) {
    GRand *random = scope->random;
    int dims = scope->specimen->dims, far = roll(random, 0, dims - 1);
    bool diagonal = chance(random, 35), moves = false;
    Term shift = {TERM_SHIFT, .args = {term}};
    for (int axis = 0; axis < dims; axis++) {
        int limit = axis == far ? 4 : diagonal, low = MIN(scope->low[axis], limit),
            high = MIN(scope->high[axis], limit);
        shift.offset[axis] = chance(random, 60) ? ONE_OF(random, -low, high) : roll(random, -low, high);
        moves |= shift.offset[axis] != 0;
    }
    if (!moves || chance(random, 92))
        return moves ? made(shift) : term;
    // There and partly back again: shifts add up before any rule applies.
    Term back = {TERM_SHIFT, .args = {NULL}};
    back.offset[far] = ONE_OF(random, -3, 2);
    shift.offset[far] -= back.offset[far];
    back.args[0] = made(shift);
    return made(back);
}

static const Term *draw_wave(const Scope *scope) {
    const Term *phase = scaled(scope, 2, 9, along_axis(scope, TERM_COORDINATE));
    if (chance(scope->random, 40))
        phase = two(TERM_ADD, phase, scaled(scope, 0.2, 2, along_axis(scope, TERM_INDEX)));
    return one(TERM_SIN, phase);
}

static const Term *draw_host_value(const Scope *scope) {
    const Term *value =
        made((Term){TERM_HOST, .which = roll(scope->random, scope->timeless ? HOST_BIAS : HOST_T, HOST_KNOB)});
    return value->which == HOST_STEP ? one(TERM_COS, value) : value;
}

static const Term *draw_edge_test(const Scope *scope) {
    const Term *index = along_axis(scope, TERM_INDEX), *cells = made((Term){TERM_CELLS, .which = index->which});
    const Term *limit = number(ONE_OF(scope->random, 0, 1, 1, 2, 3, 11));
    if (chance(scope->random, 50))
        limit = two(TERM_SUBTRACT, cells, limit->number ? limit : number(1));
    TermKind test = ONE_OF(scope->random, TERM_EQUAL, TERM_EQUAL, TERM_LESS, TERM_AT_LEAST, TERM_DIFFERENT);
    return chance(scope->random, 75) ? two(test, index, limit) : two(test, limit, index);
}

static const Term *draw_int(const Scope *scope, int depth) {
    const Term *field = draw_load(scope, HOLDS_INT);
    if (field && chance(scope->random, 80))
        return shifted(scope, field);
    if (depth <= 0 || chance(scope->random, 40))
        return one(TERM_WRAP, shifted(scope, along_axis(scope, TERM_INDEX)));
    const Term *real = scaled(scope, 3, 9, draw_real(scope, depth - 1));
    return one(TERM_WRAP, one(TERM_FLOOR, two(TERM_ADD, real, draw_number(scope, 0, 1))));
}

static const Term *draw_bool(const Scope *scope, int depth) {
    const Term *field = draw_load(scope, HOLDS_BOOL), *first;
    if (field && chance(scope->random, 60))
        return shifted(scope, field);
    switch (roll(scope->random, 0, depth > 0 ? 5 : 3)) {
    case 0: return draw_edge_test(scope);
    case 1: return shifted(scope, draw_edge_test(scope));
    case 2: return two(TERM_LESS, draw_int(scope, 0), number(4));
    case 5:
        first = draw_bool(scope, depth - 1);
        const Term *second = one(TERM_NOT, draw_bool(scope, depth - 1));
        return two(ONE_OF(scope->random, TERM_AND, TERM_OR), first, second);
    default: first = draw_real(scope, depth - 1); return two(TERM_LESS, first, draw_number(scope, -0.2, 0.2));
    }
}

static const Term *draw_leaf(const Scope *scope) {
    const Term *field = draw_load(scope, HOLDS_REAL);
    if (field && chance(scope->random, 70))
        return shifted(scope, field);
    switch (roll(scope->random, 0, 5)) {
    case 0:
    case 1: return draw_host_value(scope);
    case 2: return shifted(scope, scaled(scope, 0.1, 0.4, along_axis(scope, TERM_COORDINATE)));
    case 3: return one(TERM_LOOKUP, draw_int(scope, 0));
    case 4: return shifted(scope, scope->draws ? made((Term){.kind = TERM_RANDOM}) : draw_wave(scope));
    default: return shifted(scope, draw_wave(scope));
    }
}

static const Term *draw_choice(const Scope *scope, int depth) {
    Term choice = {.kind = chance(scope->random, 70) ? TERM_CHOICE : ONE_OF(scope->random, TERM_PICK, TERM_BLEND)};
    choice.args[0] = choice.kind == TERM_CHOICE ? draw_bool(scope, depth - 1) : draw_int(scope, 0);
    choice.args[1] = draw_real(scope, depth - 1);
    choice.args[2] = draw_real(scope, 0);
    return made(choice);
}

// One expression here and at another cell, as a flux is used.
static const Term *draw_difference(const Scope *scope, int depth) {
    Scope inner = unshifted(scope);
    const Term *flux = draw_real(&inner, depth - 1);
    return two(TERM_SUBTRACT, shifted(scope, flux), two(TERM_MULTIPLY, number(0.5), flux));
}

// Costly and the same in every step, so worth hoisting.
static const Term *draw_invariant(const Scope *scope) {
    Scope inner = *scope;
    inner.timeless = true;
    inner.draws = false;
    const Term *first = draw_real(&inner, 1);
    return one(TERM_SOFTEN, two(TERM_ADD, first, draw_leaf(&inner)));
}

const Term *draw_real(const Scope *scope, int depth) {
    GRand *random = scope->random;
    int form = depth > 0 ? roll(random, 0, 9) : -1;
    if (form < 2)
        return form < 0 ? draw_leaf(scope) : draw_choice(scope, depth);
    if (form == 2)
        return draw_difference(scope, depth);
    const Term *first = draw_real(scope, depth - 1), *second = draw_leaf(scope);
    switch (form) {
    case 3: return one(ONE_OF(random, TERM_SIN, TERM_COS, TERM_TANH, TERM_BELL, TERM_LOG, TERM_ROOT), first);
    case 4: return two(TERM_MULTIPLY, first, scope->timeless ? one(TERM_SOFTEN, second) : draw_invariant(scope));
    case 5: return two(TERM_DAMP, first, second);
    case 6: return two(ONE_OF(random, TERM_MIN, TERM_MAX, TERM_MIN, TERM_MAX, TERM_ANGLE, TERM_POWER), first, second);
    case 7: return one(chance(random, 20) ? TERM_SERIES : TERM_NEGATE, first);
    case 8: return two(TERM_MULTIPLY, first, one(TERM_SOFTEN, second));
    default: return two(TERM_MULTIPLY, number(0.5), two(ONE_OF(random, TERM_ADD, TERM_SUBTRACT), first, second));
    }
}

const Term *draw_initial(const Scope *scope, Holding holds) {
    const Term *phase = number(roll(scope->random, 1, 9));
    for (int axis = 0; axis < scope->specimen->dims; axis++)
        phase = two(TERM_ADD, phase, scaled(scope, 0.5, 2.5, made((Term){TERM_INDEX, .which = axis})));
    const Term *noise = one(TERM_SIN, two(TERM_MULTIPLY, number(40), one(TERM_SIN, phase)));
    if (scope->draws && chance(scope->random, 30))
        noise = two(TERM_SUBTRACT, made((Term){.kind = TERM_RANDOM}), number(0.5));
    if (holds == HOLDS_INT)
        return one(TERM_WRAP, one(TERM_FLOOR, scaled(scope, 10, 20, noise)));
    return holds == HOLDS_BOOL ? two(TERM_LESS, noise, draw_number(scope, -0.3, 0.3)) : noise;
}

static const Term *draw_real_rule(const Scope *scope, const Term *own) {
    switch (roll(scope->random, 0, 6)) {
    case 0: return own;
    case 1: return one(TERM_NEGATE, own);
    case 2: return chance(scope->random, 50) ? number(0) : draw_number(scope, -1, 1);
    case 3: return two(TERM_SUBTRACT, draw_host_value(scope), own);
    case 4: return shifted(scope, own);
    default: own = scaled(scope, -0.6, 0.6, own); return two(TERM_ADD, own, scaled(scope, 0.3, 0.5, draw_leaf(scope)));
    }
}

const Term *draw_rule(const Scope *scope, int field, int element) {
    const Term *own = load(field, element, false);
    Holding kind = kind_of(scope->specimen->fields[field].holds);
    if (kind == HOLDS_REAL)
        return draw_real_rule(scope, own);
    switch (roll(scope->random, 0, 2)) {
    case 0: return shifted(scope, own);
    case 1: return kind == HOLDS_INT ? number(roll(scope->random, 1, HIGHEST_INT)) : one(TERM_NOT, own);
    default:
        return kind == HOLDS_INT ? one(TERM_WRAP, two(TERM_ADD, own, draw_int(scope, 0)))
                                 : two(TERM_DIFFERENT, own, draw_bool(scope, 0));
    }
}

static const Term *draw_int_update(const Scope *scope, const Term *own) {
    const Term *sum = two(TERM_ADD, own, two(TERM_QUOTIENT, number(-20), draw_int(scope, 0)));
    return one(TERM_WRAP, two(TERM_ADD, sum, draw_int(scope, 1)));
}

// A costly function of a term here and at a few other cells.
static const Term *draw_gathering(const Scope *scope, const Term *term) {
    const Term *sum = term;
    for (int k = 0; k < 3; k++)
        sum = two(TERM_SUBTRACT, scaled(scope, 0.3, 0.6, sum), shifted(scope, term));
    return one(TERM_SOFTEN, sum);
}

// A primitive variable, a flux that reads that at several cells, and a sum of such fluxes.
static const Term *draw_fluxes(const Scope *scope, int field, int element) {
    Scope half = *scope;
    for (int axis = 0; axis < scope->specimen->dims; axis++) {
        half.low[axis] = half.high[axis] = scope->low[axis] / 2;
        half.primed = scope->specimen->periodic[axis] ? half.primed : 0; // ghost cells come from memory
    }
    Scope inner = unshifted(&half);
    const Term *primitive = one(TERM_TANH, two(TERM_ADD, load(field, element, false), draw_real(&inner, 1)));
    const Term *flux = draw_gathering(&half, primitive);
    return draw_gathering(&half, two(TERM_DAMP, flux, draw_leaf(&half)));
}

const Term *draw_update(const Scope *scope, int field, int element) {
    GRand *random = scope->random;
    const SpecimenField *described = &scope->specimen->fields[field];
    const Term *own = load(field, element, false);
    own = chance(random, 60) ? shifted(scope, own) : own;
    if (described->holds == HOLDS_INT)
        return draw_int_update(scope, own);
    if (described->holds == HOLDS_BOOL)
        return two(TERM_DIFFERENT, own, draw_bool(scope, 1));
    // Now and then a field is only written, as a flux is.
    const Term *sum = scaled(scope, 0.5, 0.7, chance(random, 88) ? own : draw_wave(scope));
    if (scope->specimen->has_fluxes)
        return two(TERM_ADD, sum, scaled(scope, 0.3, 0.4, draw_fluxes(scope, field, element)));
    int count = described->elements > 1 ? 1 : roll(random, 1, 3);
    for (int k = 0; k < count; k++) {
        const Term *part = scaled(scope, 0.3 / count, 0.5 / count, draw_real(scope, roll(random, 0, 2)));
        sum = two(ONE_OF(random, TERM_ADD, TERM_SUBTRACT), sum, part);
    }
    return sum;
}
