// The scales of fixed-point tallies. No score may reach the limit, and the limit times the events of a batch fits in
// 63 bits, so no sum wraps. Scales follow only from largest scores and from sums, which no schedule changes.
// A score that is faint at its scale goes to a tier: a further sum for each bin, at a finer scale.
#include "particle/particles.h"

#include <float.h>
#include <limits.h>

enum {
    UNKNOWN = INT_MAX, // an infinite scale: any score is too large for it, and so is reported
    HEADROOM = 4,      // bits, for larger scores than those seen
    EVENTS_HEADROOM = 2,
    SHARED_RANGE = 8, // bits by which a bin's largest score may fall short of the tally's, and still share its scale
    SUM_BITS = 62,
    FLOAT_LIMIT = 31, // a kernel in f32 converts a score to a 32-bit int
    DOUBLE_LIMIT = 56,
    LEAST_DIGITS = 14, // bits, that every score keeps
    LEAST_TIER_BITS = 8,
    TIERS_RANGE = 128, // bits from the limit down to the last tier's unit, at least
};

static bool in_f64(const KoshiParticles *particles) {
    return particles->transport->real == KOSHI_F64;
}

static void set_limit(KoshiParticles *particles, int exponent) {
    for (int k = 0; k < particles->scale_count; k++)
        particles->exponents[k] += particles->exponents[k] == UNKNOWN ? 0 : exponent - particles->limit_exponent;
    particles->limit_exponent = exponent;
    particles->scales_changed = true;
}

void koshi_forget_scales(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    for (int k = 0; k < particles->scale_count; k++)
        particles->exponents[k] = UNKNOWN;
    set_limit(particles, in_f64(particles) ? DOUBLE_LIMIT : FLOAT_LIMIT);
}

static void send_limits(KoshiParticles *particles) {
    KoshiBatch *batch = &particles->batch;
    int limit = particles->limit_exponent;
    int tier_bits = (int)koshi_max_int(limit - koshi_max_int(LEAST_DIGITS, limit / 2), LEAST_TIER_BITS);
    batch->limit = ldexpf(1, limit);
    batch->faint = ldexpf(1, limit - tier_bits);
    batch->tier_gain = ldexpf(1, tier_bits);
    batch->most_tiers = (TIERS_RANGE - limit - 1) / tier_bits + 1;
}

bool koshi_has_scored(const KoshiParticles *particles, const KoshiTally *tally) {
    for (int k = 0; k < tally->scales; k++)
        if (particles->exponents[tally->first_scale + k] != UNKNOWN)
            return true;
    return false;
}

void koshi_send_scales(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    KoshiType real = particles->transport->real;
    if (!particles->scales_changed)
        return;
    send_limits(particles);
    for (int k = 0; k < particles->scale_count; k++)
        koshi_set_number(particles->spare, real, k, ldexp(1, particles->exponents[k]));
    koshi_write_buffer(particles->buffers[KOSHI_SCALES], 0, koshi_type_size(real) * (size_t)particles->scale_count,
                       particles->spare);
    particles->scales_changed = false;
}

// An event scores a tally once, or the multiplication a few times.
bool koshi_limit_suits(KoshiRun *run, double events) {
    KoshiParticles *particles = run->particles;
    int room = SUM_BITS - (ilogb(fmax(events, 1)) + 1);
    if (particles->limit_exponent <= room)
        return true;
    set_limit(particles, room - EVENTS_HEADROOM);
    return false;
}

static int exponent_for(const KoshiParticles *particles, double peak) {
    int exponent = particles->limit_exponent - HEADROOM - (ilogb(peak) + 1);
    return (int)koshi_min_int(exponent, (in_f64(particles) ? DBL_MAX_EXP : FLT_MAX_EXP) - 1);
}

static bool has_digits(const KoshiParticles *particles, const KoshiTally *tally, const KoshiScores *scores, int scale,
                       int tier) {
    const int64_t *sums = koshi_sums(particles) + tier * particles->batch.slots + scores->first;
    int64_t cells = scores->count / tally->elements;
    for (int element = scale; tier <= particles->batch.tiers && element < tally->elements; element += tally->scales)
        for (int64_t cell = 0; cell < cells; cell++)
            if (fabs((double)sums[element * cells + cell]) >= particles->batch.faint)
                return true;
    return false;
}

// Bins that have scored nothing, or not much less than the rest, take the coarsest scale of their component.
// So a rare bin's first scores don't each cost a batch.
static void share_scales(KoshiParticles *particles, const KoshiTally *tally) {
    int *exponents = particles->exponents + tally->first_scale;
    for (int component = 0; component < tally->components; component++) {
        int coarsest = UNKNOWN;
        for (int k = component; k < tally->scales; k += tally->components)
            coarsest = exponents[k] < coarsest ? exponents[k] : coarsest;
        for (int k = component; k < tally->scales; k += tally->components)
            exponents[k] = exponents[k] == UNKNOWN || exponents[k] - SHARED_RANGE <= coarsest ? coarsest : exponents[k];
    }
}

// Tiers are right but slow. So a finer scale is worth a batch where a whole tally is in them, or a bin is beyond the
// first.
static bool tally_suits(KoshiRun *run, const KoshiTally *tally, const KoshiScores *scores, bool may_refine) {
    KoshiParticles *particles = run->particles;
    bool suits = true, is_bright = false;
    for (int k = 0; k < tally->scales && !is_bright; k++)
        is_bright = has_digits(particles, tally, scores, k, 0);
    for (int k = 0; k < tally->scales; k++) {
        int *exponent = &particles->exponents[tally->first_scale + k];
        double peak = koshi_peak_value(koshi_peaks(particles)[tally->first_scale + k], particles->transport->real);
        if (!isfinite(peak))
            koshi_fail(run->scope, KOSHI_MODEL_FAULT, tally->site, "a score of '%s' is %s, in batch %lld", tally->name,
                       isnan(peak) ? "NaN" : "infinite", (long long)particles->done + 1);
        bool overflows = peak > 0 && ldexp(peak, *exponent) >= particles->batch.limit;
        bool is_coarse =
            may_refine && *exponent != UNKNOWN && !overflows && !has_digits(particles, tally, scores, k, 0);
        if (is_coarse && has_digits(particles, tally, scores, k, 1)) // whose scores report no peak
            peak = is_bright ? 0 : ldexp(particles->batch.faint / 2, -*exponent);
        if (overflows || (is_coarse && peak > 0 && exponent_for(particles, peak) > *exponent)) {
            *exponent = exponent_for(particles, peak);
            suits = false;
        }
    }
    if (!suits)
        share_scales(particles, tally);
    return suits;
}

bool koshi_scales_suit(KoshiRun *run, bool may_refine) {
    bool suit = true;
    for (int k = 0; k < (run->particles->batch.scoring ? run->model->tally_count : 1); k++)
        suit &= tally_suits(run, &run->model->tallies[k], &run->particles->scores[k], may_refine);
    run->particles->scales_changed |= !suit;
    return suit;
}
