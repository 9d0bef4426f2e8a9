// PoCL's own maths functions have branches and calls, which keep a loop out of vectors and make it ten to a hundred
// times slower. These have none. They work in double, and take their series to its last digit only if `fine`.
#if defined(POCL_DEVICE_ADDRESS_BITS) && defined(cl_khr_fp64) && (defined(__FMA__) || defined(__aarch64__))
#define KOSHI_OF_ONE(name, a) ((__typeof__((a) + 0))koshi_##name##_of(a, sizeof(a) == sizeof(double)))
#define KOSHI_OF_TWO(name, a, b) ((__typeof__((a) + 0))koshi_##name##_of(a, b, sizeof(a) == sizeof(double)))

// Adding this rounds a double to a whole number, and leaves that in its low bits.
#define KOSHI_TO_WHOLE 0x1.8p52

typedef struct {
    double high, low;
} KoshiPair;

KOSHI_INLINE double koshi_within(double a, double least, double most) { // A NaN stays one.
    return a < least ? least : a > most ? most : a;
}

KOSHI_INLINE double koshi_two_to_the(double n) {
    return as_double((as_ulong(n + KOSHI_TO_WHOLE) + 1023) << 52);
}

// ---- Exponentials

// Gives exp(a) / 2^n - 1.
KOSHI_INLINE double koshi_exp_rest(KoshiPair a, double n, bool fine) {
    const double r = fma(n, -M_LN2, a.high), low = fma(n, -2.3190468138462996e-17, a.low);
    double factorial = fine ? 6227020800.0 : 40320.0, series = 1 / factorial;
#pragma unroll
    for (int k = 13; k > 2; k--)
        series = fine || k <= 8 ? fma(series, r, 1 / (factorial /= k)) : series;
    const double tail = r * r * series;
    return r + (fine ? fma(low, 1 + r + tail, tail) : tail);
}

KOSHI_INLINE double koshi_exp_of_pair(KoshiPair a, bool fine) {
    a = (KoshiPair){koshi_within(a.high, -750, 710), fabs(a.high) < 750 ? a.low : 0};
    const double n = rint(a.high * M_LOG2E), value = 1 + koshi_exp_rest(a, n, fine), some = rint(0.5 * n);
    return value * koshi_two_to_the(some) * koshi_two_to_the(n - some);
}

KOSHI_MATHS double koshi_exp2_of(double a, bool fine) {
    return koshi_exp_of_pair((KoshiPair){a * M_LN2, fma(a, 2.3190468138462996e-17, fma(a, M_LN2, -a * M_LN2))}, fine);
}

KOSHI_MATHS double koshi_expm1_of(double a, bool fine) {
    a = koshi_within(a, -40, 710);
    const double n = rint(a * M_LOG2E), halved = koshi_two_to_the(n - 1);
    return 2 * fma(halved, koshi_exp_rest((KoshiPair){a, 0}, n, fine), halved - 0.5);
}

KOSHI_MATHS double koshi_tanh_of(double a, bool fine) {
    const double e = koshi_expm1_of(2 * koshi_within(fabs(a), 0, 20), fine);
    return copysign(e / (e + 2), a);
}

// These two start from half the argument, so that nothing overflows before the result does.
KOSHI_MATHS double koshi_sinh_of(double a, bool fine) {
    const double e = koshi_expm1_of(0.5 * koshi_within(fabs(a), 0, 800), fine), root = e + 1;
    return copysign(0.5 * (e + e / root) * (root + 1 / root), a);
}

KOSHI_MATHS double koshi_cosh_of(double a, bool fine) {
    const double root = koshi_exp_of_pair((KoshiPair){0.5 * fabs(a), 0}, fine), halved = 0.5 * root * root;
    return halved + 0.25 / halved;
}

// ---- Logarithms and powers

// With a = 2^n m and m near 1, log m = 2 atanh s for s = (m - 1) / (m + 1).
KOSHI_INLINE KoshiPair koshi_log_pair(double a, bool fine) {
    const int exponent = (int)((as_ulong(a) - as_ulong(M_SQRT1_2)) >> 32) >> 20;
    const double n = exponent, f = as_double(as_ulong(a) - ((ulong)exponent << 52)) - 1, s = f / (2 + f), t = s * s;
    double series = fine ? 2.0 / 23 : 2.0 / 11;
#pragma unroll
    for (int k = 21; k > 1; k -= 2)
        series = fine || k < 11 ? fma(series, t, 2.0 / k) : series;
    const double whole = n * 0x1.62e42feep-1, sum = whole + 2 * s;
    const double rounded_off = fine ? whole - sum + 2 * s + fma(-s, f, f - 2 * s) * (1 + t) * (1 - s) : 0;
    const double rest = fma(s * t, series, fma(n, 0x1.a39ef35793c76p-33, rounded_off)), high = sum + rest;
    const bool is_usual = (a >= DBL_MIN) & (a <= DBL_MAX);
    return (KoshiPair){is_usual ? high
                       : a > 1  ? a
                       : a >= 0 ? -INFINITY
                                : NAN,
                       fine && is_usual ? sum - high + rest : 0};
}

KOSHI_MATHS double koshi_log_of(double a, bool fine) {
    return koshi_log_pair(a, fine).high;
}

KOSHI_MATHS double koshi_log1p_of(double a, bool fine) {
    const double sum = 1 + a;
    const KoshiPair value = koshi_log_pair(sum, fine);
    return value.high + (fabs(value.high) < 40 ? value.low + (a - (sum - 1)) / sum : 0);
}

KOSHI_INLINE KoshiPair koshi_log_times(double a, KoshiPair factor, bool fine) {
    const KoshiPair value = koshi_log_pair(a, fine);
    const double high = value.high * factor.high;
    const double low = fma(value.high, factor.high, -high) + fma(value.low, factor.high, value.high * factor.low);
    return (KoshiPair){high, fine && fabs(high) <= DBL_MAX ? low : 0};
}

KOSHI_MATHS double koshi_log2_of(double a, bool fine) {
    const KoshiPair value = koshi_log_times(a, (KoshiPair){M_LOG2E, 2.0355273740931033e-17}, fine);
    return value.high + value.low;
}

KOSHI_MATHS double koshi_log10_of(double a, bool fine) {
    const KoshiPair value = koshi_log_times(a, (KoshiPair){M_LOG10E, 1.098319650216765e-17}, fine);
    return value.high + value.low;
}

KOSHI_MATHS double koshi_cbrt_of(double a, bool fine) {
    return copysign(koshi_exp_of_pair(koshi_log_times(fabs(a), (KoshiPair){1.0 / 3, 0x1p-54 / 3}, fine), fine), a);
}

KOSHI_MATHS double koshi_pow_of(double a, double b, bool fine) {
    const double size = koshi_exp_of_pair(koshi_log_times(fabs(a), (KoshiPair){b, 0}, fine), fine);
    const bool is_whole = rint(b) == b, is_odd = is_whole & (2 * rint(0.5 * b) != b);
    const bool is_one = (b == 0) | (a == 1) | ((a == -1) & is_whole),
               is_complex = (a < 0) & (a >= -DBL_MAX) & !is_whole;
    return is_complex ? NAN : copysign(is_one ? 1 : size, is_odd ? a : 1);
}

// A power of two keeps the squares in range.
KOSHI_MATHS double koshi_hypot_of(double a, double b, bool fine) {
    const double size = fine ? fabs(a) + fabs(b) : 1, n = size > 0x1p500 ? -600 : size < 0x1p-500 ? 600 : 0;
    a *= koshi_two_to_the(n);
    b *= koshi_two_to_the(n);
    return koshi_two_to_the(-n) * sqrt(fma(a, a, b * b));
}

// This one stays scalar. Most remainders are of a value within two periods of 0, where a subtraction is exact.
KOSHI_MATHS double koshi_fmod_of(double a, double b, bool fine) {
    const double size = fabs(a), period = fabs(b);
    return size < period ? a : size < 2 * period ? copysign(size - period, a) : fmod(a, b);
}

// ---- Angles

// Gives sin(a + quarters * pi / 2). Beyond about 10^15 no digit of the angle is left, and the result is only bounded.
KOSHI_INLINE double koshi_turned_sin(double a, int quarters, bool fine) {
    const double shifted = fma(a, M_2_PI, KOSHI_TO_WHOLE), n = shifted - KOSHI_TO_WHOLE;
    const double near = fma(n, -6.123233995736766e-17, fma(n, -M_PI_2, a));
    const double r = koshi_within(fine ? fma(n, 1.4973849048591698e-33, near) : near, -1, 1), t = r * r;
    double factorial = fine ? -6402373705728000.0 : -3628800.0, sine = 0, cosine = 1 / factorial;
#pragma unroll
    for (int k = 18; k > 2; k -= 2)
        if (fine || k <= 10) {
            sine = fma(sine, t, -1 / (factorial /= k));
            cosine = fma(cosine, t, 1 / (factorial /= 1 - k));
        }
    const ulong quadrant = as_ulong(shifted) + quarters;
    return as_double(as_ulong(quadrant & 1 ? fma(t, cosine, 1) : fma(r * t, sine, r)) ^ (quadrant & 2) << 62);
}

KOSHI_MATHS double koshi_sin_of(double a, bool fine) {
    return koshi_turned_sin(a, 0, fine);
}

KOSHI_MATHS double koshi_cos_of(double a, bool fine) {
    return koshi_turned_sin(a, 1, fine);
}

KOSHI_MATHS double koshi_tan_of(double a, bool fine) {
    return koshi_sin_of(a, fine) / koshi_cos_of(a, fine);
}

// The series gives the angle from the nearest axis or diagonal.
KOSHI_MATHS double koshi_atan2_of(double y, double x, bool fine) {
    const bool is_steep = fabs(y) > fabs(x);
    const double larger = fabs(is_steep ? y : x), smaller = fabs(is_steep ? x : y), scale = larger > 1 ? 0.5 : 1;
    const bool is_slanted = (smaller >= (M_SQRT2 - 1) * larger) & (smaller > 0);
    const double ratio = (is_slanted ? scale * (smaller - larger) : smaller) /
                         (is_slanted ? fma(scale, smaller, scale * larger) : larger);
    const double s = smaller == larger ? 0 : ratio, t = s * s;
    double series = 0;
#pragma unroll
    for (int k = 41; k > 1; k -= 2)
        series = fine || k <= 21 ? fma(series, t, (k % 4 == 1 ? 1.0 : -1.0) / k) : 0;
    const double low = fma(s * t, series, s) + (is_slanted ? M_PI_4 : 0), acute = is_steep ? M_PI_2 - low : low;
    return copysign(as_long(x) < 0 ? M_PI - acute : acute, y);
}

KOSHI_MATHS double koshi_atan_of(double a, bool fine) {
    return koshi_atan2_of(a, 1, fine);
}

KOSHI_MATHS double koshi_asin_of(double a, bool fine) {
    return koshi_atan2_of(a, sqrt(fma(-a, a, 1)), fine);
}

KOSHI_MATHS double koshi_acos_of(double a, bool fine) {
    return koshi_atan2_of(sqrt(fma(-a, a, 1)), a, fine);
}
#else
#define KOSHI_OF_ONE(name, a) name(a)
#define KOSHI_OF_TWO(name, a, b) name(a, b)
#endif

#define koshi_sin(a) KOSHI_OF_ONE(sin, a)
#define koshi_cos(a) KOSHI_OF_ONE(cos, a)
#define koshi_tan(a) KOSHI_OF_ONE(tan, a)
#define koshi_asin(a) KOSHI_OF_ONE(asin, a)
#define koshi_acos(a) KOSHI_OF_ONE(acos, a)
#define koshi_atan(a) KOSHI_OF_ONE(atan, a)
#define koshi_sinh(a) KOSHI_OF_ONE(sinh, a)
#define koshi_cosh(a) KOSHI_OF_ONE(cosh, a)
#define koshi_tanh(a) KOSHI_OF_ONE(tanh, a)
#define koshi_exp2(a) KOSHI_OF_ONE(exp2, a)
#define koshi_expm1(a) KOSHI_OF_ONE(expm1, a)
#define koshi_log(a) KOSHI_OF_ONE(log, a)
#define koshi_log2(a) KOSHI_OF_ONE(log2, a)
#define koshi_log10(a) KOSHI_OF_ONE(log10, a)
#define koshi_log1p(a) KOSHI_OF_ONE(log1p, a)
#define koshi_cbrt(a) KOSHI_OF_ONE(cbrt, a)
#define koshi_pow(a, b) KOSHI_OF_TWO(pow, a, b)
#define koshi_fmod(a, b) KOSHI_OF_TWO(fmod, a, b)
#define koshi_hypot(a, b) KOSHI_OF_TWO(hypot, a, b)
#define koshi_atan2(a, b) KOSHI_OF_TWO(atan2, a, b)
