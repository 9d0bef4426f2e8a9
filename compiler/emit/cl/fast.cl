// Maths for particles, good to a few roundings of the result or, for sin, cos and log, of 1. They have no branches and
// call no library, so a CPU can take a vector of them, with the same bits as one at a time.
#if KOSHI_NVIDIA
#define KOSHI_APPROXIMATE(instruction, value) asm(instruction ".approx.ftz.f32 %0, %0;" : "+f"(value))

KOSHI_INLINE float koshi_fast_divide(float a, float b) {
    KOSHI_APPROXIMATE("rcp", b);
    return a * b;
}

KOSHI_INLINE float koshi_fast_sqrt(float a) {
    KOSHI_APPROXIMATE("sqrt", a);
    return a;
}

KOSHI_INLINE float koshi_fast_log(float a) {
    KOSHI_APPROXIMATE("lg2", a);
    return a * M_LN2_F;
}

KOSHI_INLINE float koshi_fast_exp(float a) {
    a *= M_LOG2E_F;
    KOSHI_APPROXIMATE("ex2", a);
    return a;
}

KOSHI_INLINE float koshi_fast_sin(float a) {
    KOSHI_APPROXIMATE("sin", a);
    return a;
}

KOSHI_INLINE float koshi_fast_cos(float a) {
    KOSHI_APPROXIMATE("cos", a);
    return a;
}
#else
KOSHI_INLINE float koshi_fast_divide(float a, float b) {
    return a / b;
}

KOSHI_INLINE float koshi_fast_sqrt(float a) {
    return sqrt(a);
}

// With a = 2^n m and m near 1, log m = 2 atanh s for s = (m - 1) / (m + 1).
KOSHI_INLINE float koshi_fast_log(float a) {
    int n = (int)(as_uint(a) - as_uint(M_SQRT1_2_F)) >> 23;
    float m = as_float(as_uint(a) - ((uint)n << 23)), s = (m - 1) / (m + 1), t = s * s;
    float value =
        fma((float)n, M_LN2_F, s * fma(t, fma(t, fma(t, fma(t, 2.0f / 9, 2.0f / 7), 2.0f / 5), 2.0f / 3), 2.0f));
    return a >= FLT_MIN ? (a <= FLT_MAX ? value : a) : a >= 0 ? -INFINITY : NAN;
}

// Adding this rounds a float to a whole number, and leaves that in its low bits.
#define KOSHI_ROUNDER 0x1.8p23f

KOSHI_INLINE float koshi_fast_exp(float a) {
    float shifted = fma(a, M_LOG2E_F, KOSHI_ROUNDER), n = shifted - KOSHI_ROUNDER;
    float r = fma(n, 1.9046543e-9f, fma(n, -M_LN2_F, a));
    float tail = fma(r, fma(r, fma(r, fma(r, 1.0f / 5040, 1.0f / 720), 1.0f / 120), 1.0f / 24), 1.0f / 6);
    float value = as_float(as_uint(fma(r, fma(r, fma(r, tail, 0.5f), 1.0f), 1.0f)) + (as_uint(shifted) << 23));
    return a < 88.72f ? (a > -87.33f ? value : 0) : a * INFINITY;
}

// sin(a + offset * pi), from the Taylor series at what is left after the nearest multiple of pi.
KOSHI_INLINE float koshi_shifted_sin(float a, float offset) {
    float shifted = fma(a, M_1_PI_F, offset) + KOSHI_ROUNDER, n = shifted - KOSHI_ROUNDER - offset;
    float r = fma(n, 8.742278e-8f, fma(n, -M_PI_F, a)), t = r * r;
    float tail = fma(t, fma(t, fma(t, fma(t, -1.0f / 39916800, 1.0f / 362880), -1.0f / 5040), 1.0f / 120), -1.0f / 6);
    return as_float(as_uint(fma(r * t, tail, r)) ^ as_uint(shifted) << 31);
}

KOSHI_INLINE float koshi_fast_sin(float a) {
    return koshi_shifted_sin(a, 0);
}

KOSHI_INLINE float koshi_fast_cos(float a) {
    return koshi_shifted_sin(a, 0.5f);
}
#endif

// A power of two keeps the squares in range.
KOSHI_INLINE float koshi_fast_hypot(float a, float b) {
    float size = fabs(a) + fabs(b), scale = size > 0x1p50f ? 0x1p-80f : size < 0x1p-50f ? 0x1p90f : 1;
    float back = size > 0x1p50f ? 0x1p80f : size < 0x1p-50f ? 0x1p-90f : 1;
    a *= scale;
    b *= scale;
    return back * koshi_fast_sqrt(fma(a, a, b * b));
}
