// Maths for particles: good to a few roundings of the result or, for sin and cos, of 1. None passes through a library
// whose result might depend on how a compiler vectorises it.
#if KOSHI_NVIDIA
#define KOSHI_APPROXIMATE(instruction, value) asm(instruction ".approx.ftz.f32 %0, %0;" : "+f"(value))

static inline float koshi_fast_divide(float a, float b) {
    KOSHI_APPROXIMATE("rcp", b);
    return a * b;
}

static inline float koshi_fast_sqrt(float a) {
    KOSHI_APPROXIMATE("sqrt", a);
    return a;
}

static inline float koshi_fast_log(float a) {
    KOSHI_APPROXIMATE("lg2", a);
    return a * M_LN2_F;
}

static inline float koshi_fast_exp(float a) {
    a *= M_LOG2E_F;
    KOSHI_APPROXIMATE("ex2", a);
    return a;
}

static inline float koshi_fast_sin(float a) {
    KOSHI_APPROXIMATE("sin", a);
    return a;
}

static inline float koshi_fast_cos(float a) {
    KOSHI_APPROXIMATE("cos", a);
    return a;
}
#else
static inline float koshi_fast_divide(float a, float b) {
    return a / b;
}

static inline float koshi_fast_sqrt(float a) {
    return sqrt(a);
}

// With a = 2^n m and m near 1, log m = 2 atanh s for s = (m - 1) / (m + 1).
static inline float koshi_fast_log(float a) {
    if (!(a >= FLT_MIN && a <= FLT_MAX))
        return log(a);
    int n = (as_int(a) - as_int(M_SQRT1_2_F)) >> 23;
    float m = as_float(as_int(a) - n * (1 << 23)), s = (m - 1) / (m + 1), t = s * s;
    return fma((float)n, M_LN2_F, s * fma(t, fma(t, fma(t, fma(t, 2.0f / 9, 2.0f / 7), 2.0f / 5), 2.0f / 3), 2.0f));
}

static inline float koshi_fast_exp(float a) {
    return exp(a);
}

// The Taylor series of cos, at what is left of `a` after the nearest multiple of pi, plus `offset` times pi.
static inline float koshi_shifted_cos(float a, float offset) {
    float turns = rint(fma(a, M_1_PI_F, offset)), n = turns - offset;
    float r = fma(n, 8.742278e-8f, fma(n, -M_PI_F, a)), t = r * r;
    float tail = fma(t, fma(t, fma(t, 1.0f / 479001600, -1.0f / 3628800), 1.0f / 40320), -1.0f / 720);
    return as_float(as_int(fma(t, fma(t, fma(t, tail, 1.0f / 24), -0.5f), 1.0f)) ^ (uint)(int)turns << 31);
}

static inline float koshi_fast_sin(float a) {
    return fabs(a) > 0.5f && fabs(a) < 1e4f ? koshi_shifted_cos(a, -0.5f) : sin(a);
}

static inline float koshi_fast_cos(float a) {
    return fabs(a) < 1e4f ? koshi_shifted_cos(a, 0) : cos(a);
}
#endif
