// Adds the values of a run of cells, as if one by one. With the largest known first, the bins stand still and the
// values go through in vectors.
#define KOSHI_ADD_RUN(name, space, Real, Bits, magnitude)                                                              \
    static void name(KoshiTotal *total, int kind, space const Real *values, int count, long first) {                   \
        Bits least = magnitude, most = ~magnitude;                                                                     \
        KOSHI_TRY_VECTORS                                                                                              \
        for (int k = 0; k < count; k++) {                                                                              \
            Bits bits = as_##Bits(values[k]), key = bits < 0 ? bits ^ magnitude : bits;                                \
            least = key < least ? key : least;                                                                         \
            most = key > most ? key : most;                                                                            \
        }                                                                                                              \
        Bits largest = most > ~least ? most : ~least;                                                                  \
        if (largest >= as_##Bits((Real)INFINITY)) {                                                                    \
            for (int k = 0; k < count; k++)                                                                            \
                koshi_total_add_##Real(total, KOSHI_TOTAL_MAX, values[k], first + k);                                  \
        } else if (kind != KOSHI_TOTAL_SUM) {                                                                          \
            koshi_total_extreme(total, kind, kind == KOSHI_TOTAL_MIN ? least : most);                                  \
        } else {                                                                                                       \
            KoshiTotal run = {.top = koshi_top_of_##Real(largest), .bad = KOSHI_NO_BAD_CELL};                          \
            KOSHI_TRY_VECTORS                                                                                          \
            for (int k = 0; k < count; k++)                                                                            \
                koshi_total_cut_##Real(&run, as_##Bits(values[k]));                                                    \
            koshi_total_merge(total, run, kind);                                                                       \
        }                                                                                                              \
    }

// Unlike KOSHI_VECTORISE, this does not promise that the iterations are independent.
#if defined(__clang__) && !KOSHI_NVIDIA && !defined(__SPIR__)
#define KOSHI_TRY_VECTORS _Pragma("clang loop vectorize_width(KOSHI_LANES) interleave_count(1)")
#else
#define KOSHI_TRY_VECTORS
#endif

KOSHI_ADD_RUN(koshi_total_add_floats, private, float, int, INT_MAX)
KOSHI_ADD_RUN(koshi_total_add_float_row, global, float, int, INT_MAX)
#ifdef cl_khr_fp64
KOSHI_ADD_RUN(koshi_total_add_doubles, private, double, long, LONG_MAX)
KOSHI_ADD_RUN(koshi_total_add_double_row, global, double, long, LONG_MAX)
#endif

static void koshi_total_add_int_row(KoshiTotal *total, int kind, global const int *values, int count, long first) {
    for (int k = 0; k < count; k++)
        koshi_total_add_int(total, kind, values[k]);
}
