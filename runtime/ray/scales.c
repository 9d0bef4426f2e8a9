// The scales of fixed-point deposits, one for each element of a field. A sweep's first pass suits its largest deposit.
// The cells that this leaves too few digits get their values from further passes, each at a finer scale.
#include "ray/rays.h"
#include "run/run.h"

#include <float.h>

enum {
    HEADROOM = 5,     // bits, for larger deposits than those seen
    MOST_UNUSED = 12, // bits, before a finer scale is worth another sweep
    RANGE = 80,       // bits below the largest deposit, down to which every cell has its digits
    HIGHEST_FAINT = 46,
};

static int finest_exponent(const KoshiRay *ray) {
    return (ray->real == KOSHI_F64 ? DBL_MAX_EXP : FLT_MAX_EXP) - 2;
}

// Each deposit loses less than a unit, so a total is wrong by fewer units than two to this power.
static int error_bits(const KoshiAimed *aimed) {
    return KOSHI_SUM_BITS - aimed->limit_exponent;
}

// A total below two to this power has too few digits.
static int faint_bits(const KoshiAimed *aimed) {
    bool wide = aimed->ray->real == KOSHI_F64;
    return (int)koshi_clamp_int(error_bits(aimed) + (wide ? 22 : 14), wide ? 36 : 24, HIGHEST_FAINT);
}

// The next pass must still hold any total that was faint.
static int bits_a_pass(const KoshiAimed *aimed) {
    return KOSHI_SUM_BITS - 1 - faint_bits(aimed);
}

static int exponent_in(const KoshiAimed *aimed, int deposit, int pass) {
    return (int)koshi_min_int(aimed->exponents[deposit] + pass * bits_a_pass(aimed), finest_exponent(aimed->ray));
}

// Without exponents the scales are 0, and nothing is deposited.
void koshi_send_ray_scales(KoshiAimed *aimed, int pass) {
    const KoshiRay *ray = aimed->ray;
    for (int k = 0; aimed->exponents && k < ray->deposits; k++) {
        int exponent = exponent_in(aimed, k, pass), before = exponent_in(aimed, k, pass - 1);
        const double rows[KOSHI_SCALE_ROWS] = {
            [KOSHI_SCALE] = ldexp(1, exponent),
            [KOSHI_QUANTUM] = ldexp(1, -exponent),
            [KOSHI_FAINT] = exponent < finest_exponent(ray) ? ldexp(1, faint_bits(aimed) - exponent) : 0,
            [KOSHI_WAS_FAINT] = pass ? ldexp(1, faint_bits(aimed) - before) : 0,
            [KOSHI_DOUBT] = pass ? ldexp(1, error_bits(aimed) + 2 - before) : 0};
        for (int row = 0; row < KOSHI_SCALE_ROWS; row++)
            koshi_set_number(aimed->scales, ray->real, row * ray->deposits + k, rows[row]);
    }
    koshi_write_buffer(aimed->buffers[KOSHI_SCALES], 0,
                       KOSHI_SCALE_ROWS * koshi_type_size(ray->real) * (size_t)ray->deposits, aimed->scales);
}

// Schedules differ in when they suspect hidden deposits, but a pass that finds none changes no value.
bool koshi_needs_finer_pass(const KoshiAimed *aimed, int pass, bool hidden) {
    const int32_t *found = aimed->peaks + aimed->ray->deposits;
    int reached = aimed->limit_exponent - MOST_UNUSED - 1 - faint_bits(aimed) + pass * bits_a_pass(aimed);
    return reached < RANGE && (found[KOSHI_FAINT_CELLS] || (found[KOSHI_DARK_CELLS] && hidden));
}

static _Noreturn void fail_in_deposit(KoshiDomain *domain, const KoshiRay *ray, int deposit, double peak) {
    const int *field = ray->fields;
    for (; deposit >= domain->model->fields[*field].elements; field++)
        deposit -= domain->model->fields[*field].elements;
    char element[32] = "";
    if (domain->model->fields[*field].elements > 1)
        snprintf(element, sizeof element, "element %d of ", deposit);
    koshi_fail(domain->scope, KOSHI_MODEL_FAULT, ray->site, "a deposit of '%s' into %s'%s' is %s, at step %lld",
               ray->name, element, domain->model->fields[*field].name, isnan(peak) ? "NaN" : "infinite",
               (long long)domain->engine->clock->step);
}

bool koshi_fit_ray_scales(KoshiDomain *domain, KoshiAimed *aimed, bool all) {
    const KoshiRay *ray = aimed->ray;
    int finest = finest_exponent(ray);
    bool suited = !all;
    for (int k = 0; k < ray->deposits; k++) {
        double peak = koshi_peak_value(aimed->peaks[k], ray->real);
        if (!isfinite(peak))
            fail_in_deposit(domain, ray, k, peak);
        int highest = peak > 0 ? aimed->limit_exponent - (ilogb(peak) + 1) : finest + HEADROOM,
            wanted = (int)koshi_min_int(highest - HEADROOM, finest);
        if (all || aimed->exponents[k] > highest ||
            (peak > 0 && aimed->exponents[k] < wanted - (MOST_UNUSED - HEADROOM))) {
            aimed->exponents[k] = wanted;
            suited = false;
        }
    }
    if (!suited)
        koshi_send_ray_scales(aimed, 0);
    return suited;
}
