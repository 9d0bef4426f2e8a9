// The same in double, by the same series taken further. A GPU's own library is as fast.
#if KOSHI_NVIDIA
#define koshi_fast_sqrt64 sqrt
#define koshi_fast_hypot64 hypot
#define koshi_fast_log64 log
#define koshi_fast_exp64 exp
#define koshi_fast_sin64 sin
#define koshi_fast_cos64 cos
#else
#define KOSHI_ROUNDER64 0x1.8p52

KOSHI_INLINE double koshi_fast_sqrt64(double a) {
    return sqrt(a);
}

KOSHI_INLINE double koshi_fast_hypot64(double a, double b) {
    double size = fabs(a) + fabs(b), scale = size > 0x1p500 ? 0x1p-600 : size < 0x1p-500 ? 0x1p600 : 1;
    double back = size > 0x1p500 ? 0x1p600 : size < 0x1p-500 ? 0x1p-600 : 1;
    a *= scale;
    b *= scale;
    return back * sqrt(fma(a, a, b * b));
}

KOSHI_INLINE double koshi_fast_log64(double a) {
    int n = (int)((as_ulong(a) - as_ulong(M_SQRT1_2)) >> 32) >> 20;
    double m = as_double(as_ulong(a) - ((ulong)n << 52)), s = (m - 1) / (m + 1), t = s * s, series = 2.0 / 21;
#pragma unroll
    for (int k = 19; k > 0; k -= 2)
        series = fma(series, t, 2.0 / k);
    double value = fma((double)n, M_LN2, s * series);
    return a >= DBL_MIN ? (a <= DBL_MAX ? value : a) : a >= 0 ? -INFINITY : NAN;
}

KOSHI_INLINE double koshi_fast_exp64(double a) {
    double shifted = fma(a, M_LOG2E, KOSHI_ROUNDER64), n = shifted - KOSHI_ROUNDER64;
    double r = fma(n, -2.3190468138462996e-17, fma(n, -M_LN2, a)), factorial = 6227020800.0, series = 1 / factorial;
#pragma unroll
    for (int k = 13; k > 0; k--)
        series = fma(series, r, 1 / (factorial /= k));
    double value = as_double(as_ulong(series) + (as_ulong(shifted) << 52));
    return a < 709.78 ? (a > -708.39 ? value : 0) : a * INFINITY;
}

KOSHI_INLINE double koshi_shifted_sin64(double a, double offset) {
    double shifted = fma(a, M_1_PI, offset) + KOSHI_ROUNDER64, n = shifted - KOSHI_ROUNDER64 - offset;
    double r = fma(n, -1.2246467991473532e-16, fma(n, -M_PI, a)), t = r * r;
    double factorial = 51090942171709440000.0, tail = 1 / factorial;
#pragma unroll
    for (int k = 21; k > 3; k -= 2)
        tail = fma(tail, t, 1 / (factorial /= -k * (k - 1)));
    return as_double(as_ulong(fma(r * t, tail, r)) ^ as_ulong(shifted) << 63);
}

KOSHI_INLINE double koshi_fast_sin64(double a) {
    return koshi_shifted_sin64(a, 0);
}

KOSHI_INLINE double koshi_fast_cos64(double a) {
    return koshi_shifted_sin64(a, 0.5);
}
#endif
