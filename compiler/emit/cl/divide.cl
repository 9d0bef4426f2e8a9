// Correctly rounded quotients and square roots with no branch. NVIDIA's own have a branch each, which keeps them from
// overlapping, and they take their slow path for a numerator of 0. Each of these clears `is_exact` if a value is so
// small or large that it may be wrong, and one branch then mends several. For the steps, see Markstein 2000, "IA-64 and
// Elementary Functions", chapters 8 and 9.
#if KOSHI_NVIDIA >= 8
#define KOSHI_SELDOM(condition) __builtin_expect(condition, 0)

// Below 2^-102 a remainder could underflow. An overflow or a flushed reciprocal gives a NaN or 0, which fails too.
KOSHI_INLINE float koshi_try_dividef(float a, float b, bool *is_exact) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    inverse = fma(inverse, fma(-b, inverse, 1.0f), inverse);
    const float rough = a * inverse, quotient = a == 0 ? rough : fma(fma(-b, rough, a), inverse, rough);
    const float least = a == 0 ? 0 : 0x1p-100f;
    *is_exact &= (fabs(a) >= least) & (fabs(quotient) >= least);
    return quotient;
}

KOSHI_INLINE float koshi_try_sqrtf(float a, bool *is_exact) {
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(fmax(a, 0x1p-102f)));
    const float rough = a * inverse, root = fma(fma(-rough, rough, a), 0.5f * inverse, rough);
    *is_exact &= root >= (a == 0 ? 0 : 0x1p-50f);
    return root;
}

// The high word of a double, read as a float, orders as the double does, and is a NaN from 2^1017 on.
KOSHI_INLINE float koshi_high_word(double a) {
    return as_float2(a).y;
}

KOSHI_INLINE double koshi_try_divide(double a, double b, bool *is_exact) {
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(b));
    inverse = as_double((int2)(1, as_int2(inverse).y));
    const double error = fma(-b, inverse, 1.0);
    inverse = fma(inverse, fma(error, error, error), inverse);
    inverse = fma(inverse, fma(-b, inverse, 1.0), inverse);
    const double rough = a * inverse, quotient = a == 0 ? rough : fma(fma(-b, rough, a), inverse, rough);
    const float size = fma(0.0f, koshi_high_word(b), koshi_high_word(quotient));
    *is_exact &= koshi_minf(fabs(koshi_high_word(a)), fabs(size)) >= (a == 0 ? 0 : 0x1p-119f);
    return quotient;
}
#else
#define KOSHI_SELDOM(condition) (condition)
#define koshi_try_dividef(a, b, is_exact) ((a) / (b))
#define koshi_try_divide(a, b, is_exact) ((a) / (b))
#define koshi_try_sqrtf(a, is_exact) sqrt(a)
#endif

// These are for a lone quotient, such as one on a side of a choice. A lone root is faster in NVIDIA's own form.
KOSHI_INLINE float koshi_lone_dividef(float a, float b) {
    bool is_exact = true;
    const float quotient = koshi_try_dividef(a, b, &is_exact);
    return KOSHI_SELDOM(!is_exact) ? a / b : quotient;
}

#ifdef cl_khr_fp64
KOSHI_INLINE double koshi_lone_divide(double a, double b) {
    bool is_exact = true;
    const double quotient = koshi_try_divide(a, b, &is_exact);
    return KOSHI_SELDOM(!is_exact) ? a / b : quotient;
}
#endif
