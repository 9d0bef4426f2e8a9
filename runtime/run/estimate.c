// Interval arithmetic, with a first-order bound on the error that underflow brings. Only a term that is too small over
// its whole interval loses anything, so on the whole grid the tail of a Gaussian does not count.
#include "run/estimate.h"

#include <float.h>

// The cells that matter hold at least this share of a term's bound. A smooth field's differences are far below theirs.
static const double share_of_a_term = 0x1p-6, share_of_a_difference = 0x1p-12;

double koshi_least_float(const KoshiDevice *device) {
    return device->gpu ? FLT_TRUE_MIN : FLT_MIN;
}

static KoshiBounds absolute(KoshiBounds a) {
    return (KoshiBounds){fmax(fmax(a.low, -a.high), 0), koshi_size_of(a)};
}

// Where a divisor may be 0 the model must guard against that, and the divisor's largest value is typical.
static KoshiBounds reciprocal(KoshiBounds a) {
    if (a.low > 0 || a.high < 0)
        return koshi_between(1 / a.low, 1 / a.high);
    double typical = koshi_size_of(a) > 0 ? 1 / koshi_size_of(a) : 0;
    return (KoshiBounds){a.low < 0 ? -typical : typical, a.high > 0 ? typical : -typical};
}

static KoshiBounds power(KoshiBounds base, KoshiBounds exponent) {
    KoshiBounds sizes = {0};
    for (int k = 0; k < 2; k++) {
        double n = k ? exponent.high : exponent.low;
        KoshiBounds from = n < 0 ? reciprocal(absolute(base)) : absolute(base);
        KoshiBounds raised = {pow(from.low, fabs(n)), pow(from.high, fabs(n))};
        sizes = k ? koshi_hull(sizes, raised) : raised;
    }
    return sizes;
}

// Bounds are rough, so only a vast gap decides a comparison.
static bool is_dwarfed(KoshiBounds a, KoshiBounds by) {
    return koshi_size_of(a) > 0 && koshi_size_of(a) < FLT_EPSILON * by.low;
}

static KoshiBounds bounds_of(const KoshiTerm *term, KoshiBounds a, KoshiBounds b, KoshiBounds c) {
    switch (term->kind) {
    case KOSHI_TERM_SPAN: return koshi_hull(a, b);
    case KOSHI_TERM_CHOICE: return a.low > 0 ? b : a.high > 0 ? koshi_hull(b, c) : c;
    case KOSHI_TERM_LESS: return (KoshiBounds){is_dwarfed(a, b), !is_dwarfed(b, a)};
    case KOSHI_TERM_EQUAL:
    case KOSHI_TERM_NOT:
    case KOSHI_TERM_AND:
    case KOSHI_TERM_OR: return (KoshiBounds){0, 1};
    case KOSHI_TERM_NEGATE: return (KoshiBounds){-a.high, -a.low};
    case KOSHI_TERM_ABS: return absolute(a);
    case KOSHI_TERM_ADD: return (KoshiBounds){a.low + b.low, a.high + b.high};
    case KOSHI_TERM_SUBTRACT: return (KoshiBounds){a.low - b.high, a.high - b.low};
    case KOSHI_TERM_MULTIPLY: return term->a == term->b ? koshi_product(absolute(a), absolute(a)) : koshi_product(a, b);
    case KOSHI_TERM_DIVIDE: return koshi_product(a, reciprocal(b));
    case KOSHI_TERM_MIN: return (KoshiBounds){fmin(a.low, b.low), fmin(a.high, b.high)};
    case KOSHI_TERM_MAX: return (KoshiBounds){fmax(a.low, b.low), fmax(a.high, b.high)};
    case KOSHI_TERM_POWER: return power(a, b);
    case KOSHI_TERM_EXP: return (KoshiBounds){exp(a.low), exp(a.high)};
    case KOSHI_TERM_SINE: return koshi_size_of(a) < 1 ? a : (KoshiBounds){-1, 1};
    default: return (KoshiBounds){-1, 1};
    }
}

static double share_of(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

// How much an error in an operand changes the result.
static double gain(const KoshiTerm *term, int which, const KoshiEstimate *const operands[3], double size) {
    double own = koshi_size_of(operands[which]->bounds), other = koshi_size_of(operands[!which]->bounds);
    const KoshiBounds test = operands[0]->bounds;
    switch (term->kind) {
    case KOSHI_TERM_CHOICE: return which == 0 ? size : which == 1 ? test.high > 0 : test.low <= 0;
    case KOSHI_TERM_LESS:
    case KOSHI_TERM_EQUAL:
    case KOSHI_TERM_NOT:
    case KOSHI_TERM_AND:
    case KOSHI_TERM_OR: return share_of(1, fmax(own, other));
    case KOSHI_TERM_MULTIPLY: return other;
    case KOSHI_TERM_DIVIDE:
    case KOSHI_TERM_LOG: return share_of(size, own);
    case KOSHI_TERM_POWER: return which ? size : share_of(size, own);
    case KOSHI_TERM_EXP: return size;
    default: return 1;
    }
}

static KoshiEstimate with_loss(KoshiEstimate estimate, double loss, double culprit) {
    if (loss > estimate.loss) {
        estimate.loss = loss;
        estimate.culprit = culprit;
    }
    return estimate;
}

static bool is_point(KoshiBounds a) {
    return a.low == a.high;
}

// Where two terms that both vary may cancel, or one divides by a term that varies, intervals grow without bound.
static bool is_rough(const KoshiTerm *term, const KoshiEstimate *const operands[3]) {
    KoshiBounds a = operands[0]->bounds, b = operands[1]->bounds;
    bool both_vary = !is_point(a) && !is_point(b);
    if (operands[0]->rough || operands[1]->rough)
        return true;
    switch (term->kind) {
    case KOSHI_TERM_CHOICE: return operands[2]->rough;
    case KOSHI_TERM_ADD: return both_vary && (a.low < 0 || b.low < 0);
    case KOSHI_TERM_SUBTRACT: return both_vary;
    case KOSHI_TERM_DIVIDE: return !is_point(b);
    case KOSHI_TERM_POWER: return b.low < 0 && !is_point(a);
    default: return false;
    }
}

// An infinity that reaches a result is seen there. One in a divisor makes a 0 of the quotient, which is not.
static KoshiEstimate with_excess(KoshiEstimate result, const KoshiTerm *term, const KoshiEstimate *const operands[3]) {
    const KoshiEstimate *a = operands[0], *b = operands[1];
    switch (term->kind) {
    case KOSHI_TERM_DIVIDE:
        result.excess = a->excess;
        return b->excess > 0 ? with_loss(result, koshi_size_of(a->bounds) / koshi_size_of(b->bounds), b->excess)
                             : result;
    case KOSHI_TERM_POWER:
        if (a->excess > 0 && b->bounds.high < 0)
            return with_loss(result, pow(koshi_size_of(a->bounds), b->bounds.low), a->excess);
        result.excess = a->excess;
        return result;
    case KOSHI_TERM_NEGATE:
    case KOSHI_TERM_ABS:
    case KOSHI_TERM_ADD:
    case KOSHI_TERM_SUBTRACT:
    case KOSHI_TERM_MULTIPLY:
    case KOSHI_TERM_MAX: result.excess = fmax(a->excess, b->excess); return result;
    default: return result;
    }
}

KoshiEstimate koshi_estimate_operation(const KoshiTerm *term, const KoshiEstimate *earlier) {
    const KoshiEstimate *operands[] = {&earlier[term->a], &earlier[term->b], &earlier[term->c]};
    KoshiEstimate result = {.bounds = bounds_of(term, operands[0]->bounds, operands[1]->bounds, operands[2]->bounds)};
    double size = koshi_size_of(result.bounds);
    for (int k = 0; k < (term->kind == KOSHI_TERM_CHOICE ? 3 : 2); k++) {
        if (operands[k]->loss > 0)
            result = with_loss(result, operands[k]->loss * gain(term, k, operands, size), operands[k]->culprit);
        result.difference |= operands[k]->difference && term->kind <= KOSHI_TERM_MAX && term->kind != KOSHI_TERM_ADD;
    }
    result.difference |= term->kind == KOSHI_TERM_SUBTRACT;
    result.rough = is_rough(term, operands);
    return with_excess(result, term, operands);
}

static bool meet(KoshiBounds a, KoshiBounds b) {
    return a.low <= b.high && b.low <= a.high;
}

// A field that holds a host value is equal to it in a kernel, which has both as floats.
static KoshiBounds as_compared(KoshiBounds a) {
    return isnormal((float)a.low) && isnormal((float)a.high) ? (KoshiBounds){(float)a.low, (float)a.high} : a;
}

// Conditions are decided where they can be. A choice that is left open loses only what both its sides do.
KoshiEstimate koshi_estimate_in_cell(const KoshiTerm *term, const KoshiEstimate *earlier) {
    KoshiEstimate result = koshi_estimate_operation(term, earlier);
    KoshiBounds a = as_compared(earlier[term->a].bounds), b = as_compared(earlier[term->b].bounds);
    switch (term->kind) {
    case KOSHI_TERM_LESS: result.bounds = (KoshiBounds){a.high < b.low, a.low <= b.high}; break;
    case KOSHI_TERM_EQUAL: result.bounds = (KoshiBounds){is_point(koshi_hull(a, b)), meet(a, b)}; break;
    case KOSHI_TERM_NOT: result.bounds = (KoshiBounds){1 - a.high, 1 - a.low}; break;
    case KOSHI_TERM_AND: result.bounds = (KoshiBounds){fmin(a.low, b.low), fmin(a.high, b.high)}; break;
    case KOSHI_TERM_OR: result.bounds = (KoshiBounds){fmax(a.low, b.low), fmax(a.high, b.high)}; break;
    case KOSHI_TERM_CHOICE:
        if (!is_point(a) && earlier[term->a].loss == 0)
            result.loss = fmin(earlier[term->b].loss, earlier[term->c].loss);
        break;
    default: break;
    }
    return result;
}

KoshiEstimate koshi_rounded_in_cell(KoshiEstimate estimate, double least) {
    double size = koshi_size_of(estimate.bounds);
    if (isfinite(size) && absolute(estimate.bounds).low > FLT_MAX)
        estimate.excess = fmax(estimate.excess, size);
    return size < FLT_MIN ? with_loss(estimate, fmin(size, least), size) : estimate;
}

KoshiEstimate koshi_estimate_rounded(KoshiEstimate estimate, KoshiType type, double least) {
    double size = koshi_size_of(estimate.bounds);
    if (type == KOSHI_F16 && size <= KOSHI_LEAST_HALF)
        return with_loss(estimate, size, size);
    double lesser = estimate.difference ? share_of_a_difference * size
                                        : fmax(share_of_a_term * size, absolute(estimate.bounds).low);
    if (type == KOSHI_F32 && !estimate.rough && isfinite(size) && size > FLT_MAX)
        estimate.excess = fmax(estimate.excess, size);
    return type == KOSHI_F32 && lesser < FLT_MIN ? with_loss(estimate, fmin(size, least), size) : estimate;
}
