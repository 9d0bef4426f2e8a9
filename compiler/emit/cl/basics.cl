// Every fma is written out, so that all schedules round alike.
#pragma OPENCL FP_CONTRACT OFF

#if defined(__clang__) && !KOSHI_NVIDIA
// Some drivers warn in spite of -w: of a loop that stays scalar, or of a cell that a boundary rule compares with
// itself.
#pragma clang diagnostic ignored "-Wpass-failed"
#pragma clang diagnostic ignored "-Wtautological-compare"
#endif

// A vector is one register wide: two would spill. Unless a kernel asks, LLVM uses only half of each AVX-512 register.
#ifdef __AVX512F__
#define KOSHI_LANES 16
#define KOSHI_WIDE __attribute__((min_vector_width(512)))
#else
#define KOSHI_LANES 8
#define KOSHI_WIDE
#endif

// SPIR has no vector unit to aim at, and Oclgrind, which compiles to it, misruns vectors of bools.
#if defined(__clang__) && !KOSHI_NVIDIA && !defined(__SPIR__)
#define KOSHI_VECTORISE _Pragma("clang loop vectorize(assume_safety) vectorize_width(KOSHI_LANES) interleave_count(1)")
#else
#define KOSHI_VECTORISE
#endif

// A call that was not inlined would keep its caller's state in memory, and its loop out of vectors. On PoCL 3.1, a
// local array that it takes would also be shared by all work-groups.
#define KOSHI_INLINE static inline __attribute__((always_inline))

// PoCL's library spends up to thirty instructions on these, and the CPU has one instruction for each.
#if defined(__SSE4_1__) && defined(__has_builtin)
#if __has_builtin(__builtin_elementwise_roundeven)
#undef floor
#undef ceil
#undef rint
#define floor __builtin_elementwise_floor
#define ceil __builtin_elementwise_ceil
#define rint __builtin_elementwise_roundeven
#endif
#endif

// Starts to bring a line of memory into a GPU's shared cache.
KOSHI_INLINE void koshi_prefetch(global const void *address) {
#if KOSHI_NVIDIA
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// Unlike fmin and fmax, these pass a NaN on.
#if KOSHI_NVIDIA >= 8
static inline float koshi_minf(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

static inline float koshi_maxf(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#else
static inline float koshi_minf(float a, float b) {
    return a < b || a != a ? a : b;
}

static inline float koshi_maxf(float a, float b) {
    return a > b || a != a ? a : b;
}
#endif

// The correctly rounded a / b, given the rounded 1 / b. A CPU divides about as fast as it corrects a product, and would
// flush a small remainder. For the proof of the correction, see Brisebarre, Muller and Raina 2004, "Accelerating
// correctly rounded floating-point division when the divisor is known in advance".
#if defined(__x86_64__) || defined(__aarch64__)
#define KOSHI_DEFINE_DIVIDE(name, real)                                                                                \
    KOSHI_INLINE real name(real a, real b, real reciprocal) {                                                          \
        return a / b;                                                                                                  \
    }
#else
#define KOSHI_DEFINE_DIVIDE(name, real)                                                                                \
    KOSHI_INLINE real name(real a, real b, real reciprocal) {                                                          \
        const real rough = a * reciprocal, rest = fma(-b, rough, a);                                                   \
        const bool inexact = (fabs(rest) > 0) & ((fabs(b) >= 1) | (fabs(rough) < INFINITY));                           \
        return inexact ? fma(rest, reciprocal, rough) : rough;                                                         \
    }
#endif

KOSHI_DEFINE_DIVIDE(koshi_dividef, float)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

KOSHI_DEFINE_DIVIDE(koshi_divide, double)

static inline double koshi_min(double a, double b) {
    return a < b || a != a ? a : b;
}

static inline double koshi_max(double a, double b) {
    return a > b || a != a ? a : b;
}
#endif

// These round down, and never trap: a zero divisor is reported separately.
static inline int koshi_quotient(int a, int b) {
    int divisor = b == 0 || b == -1 ? 1 : b;
    return b == -1 ? (int)(0U - a) : a / divisor - (a % divisor != 0 && (a < 0) != (b < 0));
}

static inline int koshi_modulo(int a, int b) {
    return (int)((uint)a - (uint)koshi_quotient(a, b) * (uint)b);
}

// The same for a periodic index, which seldom needs the division. A box that is only part of the axis has a halo.
static inline int koshi_wrapped(int index, int extent, int cells) {
    int near = index < 0 ? index + cells : index >= cells ? index - cells : index;
    return extent < cells ? index : (uint)near < (uint)cells ? near : koshi_modulo(index, cells);
}

// These compute without a sign, as a compiler may assume that signed ints never overflow.
KOSHI_INLINE bool koshi_sum_overflows(int a, int b) {
    const int sum = (int)((uint)a + (uint)b);
    return ((a ^ sum) & (b ^ sum)) < 0;
}

KOSHI_INLINE bool koshi_difference_overflows(int a, int b) {
    const int difference = (int)((uint)a - (uint)b);
    return ((a ^ b) & (a ^ difference)) < 0;
}

KOSHI_INLINE bool koshi_product_overflows(int a, int b) {
    return (ulong)((long)a * b - INT_MIN) > UINT_MAX;
}

// Keeps a fault's site, and the earliest place among the results at which one came. A later fault may only follow from
// it.
static inline void koshi_report_fault(global int *faults, int site, int position) {
    if (site && faults[1] <= INT_MAX - position) {
        atomic_max(&faults[0], site);
        atomic_max(&faults[1], INT_MAX - position);
#if KOSHI_NVIDIA // so that the work-group which ends a superstep sees it
        asm volatile("membar.gl;" ::: "memory");
#endif
    }
}

// So that the host need not look through a sound frame for a NaN.
static inline void koshi_note_sample(global int *faults, int finite) {
    if (!finite)
        atomic_max(&faults[2], 1);
}
