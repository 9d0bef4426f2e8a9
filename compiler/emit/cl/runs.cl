// Adds the values of a run of cells, as if one by one, and spoils them. With the largest known first, the bins stand
// still. Each bin then takes the whole parts of the scaled values, in vectors, and leaves the rest to the next. A bin's
// sum needs 64 bits, which its wrapped sum and that of the pieces' upper halves give.
#define KOSHI_ADD_RUN(name, space, Real, Bits, magnitude, fraction_bits, bias)                                         \
    static void name(KoshiTotal *total, int kind, space Real *values, int count, long first) {                         \
        Bits least = magnitude, most = ~magnitude;                                                                     \
        KOSHI_TRY_VECTORS                                                                                              \
        for (int k = 0; k < count; k++) {                                                                              \
            Bits bits = as_##Bits(values[k]);                                                                          \
            Bits key = kind == KOSHI_TOTAL_SUM ? bits & magnitude : bits < 0 ? bits ^ magnitude : bits;                \
            Bits unless_zero = kind == KOSHI_TOTAL_SUM ? (key - 1) & magnitude : key;                                  \
            least = unless_zero < least ? unless_zero : least;                                                         \
            most = key > most ? key : most;                                                                            \
        }                                                                                                              \
        Bits largest = most > ~least ? most : ~least;                                                                  \
        KoshiTotal run = {.top = koshi_top_of_##Real(largest), .bad = KOSHI_NO_BAD_CELL};                              \
        bool has_denormal = kind == KOSHI_TOTAL_SUM && least < (1L << fraction_bits) - 1;                              \
        if (run.top == koshi_top_of_##Real(as_##Bits((Real)INFINITY)) || has_denormal) {                               \
            for (int k = 0; k < count; k++)                                                                            \
                koshi_total_add_##Real(total, kind, values[k], first + k);                                             \
            return;                                                                                                    \
        }                                                                                                              \
        run.bin[0] = kind == KOSHI_TOTAL_MIN ? least : most;                                                           \
        Bits exponent = 2 * bias + fraction_bits - KOSHI_BIN_BITS * (Bits)run.top;                                     \
        Real scale = as_##Real(exponent << fraction_bits);                                                             \
        for (int bin = 0, is_left = kind == KOSHI_TOTAL_SUM; is_left && bin < KOSHI_BINS; bin++) {                     \
            uint wrapped = 0;                                                                                          \
            int upper = 0;                                                                                             \
            is_left = 0;                                                                                               \
            KOSHI_TRY_VECTORS                                                                                          \
            for (int k = 0; k < count; k++) {                                                                          \
                const Real scaled = values[k] * scale;                                                                 \
                const int piece = (int)scaled;                                                                         \
                values[k] = scaled - piece;                                                                            \
                is_left |= scaled != piece;                                                                            \
                wrapped += piece;                                                                                      \
                upper += piece >> 14;                                                                                  \
            }                                                                                                          \
            run.bin[bin] = upper * 16384L + (wrapped - (uint)upper * 16384);                                           \
            scale = 1 << KOSHI_BIN_BITS;                                                                               \
        }                                                                                                              \
        koshi_total_merge(total, run, kind);                                                                           \
    }

// Unlike KOSHI_VECTORISE, this does not promise that the iterations are independent.
#if defined(__clang__) && !KOSHI_NVIDIA && !defined(__SPIR__)
#define KOSHI_TRY_VECTORS _Pragma("clang loop vectorize_width(KOSHI_LANES) interleave_count(1)")
#else
#define KOSHI_TRY_VECTORS
#endif

KOSHI_ADD_RUN(koshi_total_add_floats, private, float, int, INT_MAX, 23, 127)
KOSHI_ADD_RUN(koshi_total_add_float_row, global, float, int, INT_MAX, 23, 127)
#ifdef cl_khr_fp64
KOSHI_ADD_RUN(koshi_total_add_doubles, private, double, long, LONG_MAX, 52, 1023)
KOSHI_ADD_RUN(koshi_total_add_double_row, global, double, long, LONG_MAX, 52, 1023)
#endif

static void koshi_total_add_int_row(KoshiTotal *total, int kind, global const int *values, int count, long first) {
    for (int k = 0; k < count; k++)
        koshi_total_add_int(total, kind, values[k]);
}
