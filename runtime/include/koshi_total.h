// A reduction's running total, which no order of addition can change. Values are cut at fixed multiples of
// KOSHI_BIN_BITS and their pieces added as integers; only the KOSHI_BINS bins at and below the largest value count.
// After Demmel and Nguyen 2013, "Fast reproducible floating-point summation".
enum { KOSHI_BIN_BITS = 28, KOSHI_BINS = 5 };
enum { KOSHI_TOTAL_SUM, KOSHI_TOTAL_MIN, KOSHI_TOTAL_MAX };

typedef struct {
    long bin[KOSHI_BINS]; // highest first; for min and max, a key in the first
    long top;             // which bin bin[0] is
    long bad;             // twice the first cell whose value was not finite, plus 1 for an infinity
} KoshiTotal;

#define KOSHI_NO_BAD_CELL 0x7FFFFFFFFFFFFFFFL

static inline void koshi_total_clear(KoshiTotal *total, int kind) {
    for (int k = 0; k < KOSHI_BINS; k++)
        total->bin[k] = 0;
    if (kind != KOSHI_TOTAL_SUM)
        total->bin[0] = kind == KOSHI_TOTAL_MIN ? KOSHI_NO_BAD_CELL : -KOSHI_NO_BAD_CELL;
    total->top = 0;
    total->bad = KOSHI_NO_BAD_CELL;
}

static inline void koshi_total_raise(KoshiTotal *total, long top) {
    // One bin at a time: fixed indices let a kernel keep the bins in registers.
    for (int risen = 0; risen < top - total->top && risen < KOSHI_BINS; risen++)
        for (int k = KOSHI_BINS - 1; k >= 0; k--)
            total->bin[k] = k ? total->bin[k - 1] : 0;
    total->top = top;
}

static inline void koshi_total_extreme(KoshiTotal *total, int kind, long key) {
    total->bin[0] = (kind == KOSHI_TOTAL_MIN) == (key < total->bin[0]) ? key : total->bin[0];
}

static inline void koshi_total_merge(KoshiTotal *total, KoshiTotal other, int kind) {
    total->bad = other.bad < total->bad ? other.bad : total->bad;
    if (kind != KOSHI_TOTAL_SUM) {
        koshi_total_extreme(total, kind, other.bin[0]);
        return;
    }
    long top = other.top > total->top ? other.top : total->top;
    koshi_total_raise(total, top);
    koshi_total_raise(&other, top);
    for (int k = 0; k < KOSHI_BINS; k++)
        total->bin[k] += other.bin[k];
}

#if !defined(__OPENCL_VERSION__) || defined(cl_khr_fp64)
// The sum, in units of its highest bin. Each bin first carries what exceeds half a unit of the next, so that little can
// cancel. The result is then within an ulp, and exact if a double can hold it.
static inline double koshi_total_in_units(const KoshiTotal *total) {
    const long unit = 1L << KOSHI_BIN_BITS;
    long carry = 0;
    double rest = 0;
    for (int k = KOSHI_BINS - 1; k >= 0; k--) {
        const long bin = total->bin[k] + carry;
        carry = (bin + unit / 2) >> KOSHI_BIN_BITS;
        rest = rest / (double)unit + (double)(int)(bin - carry * unit);
    }
    return (double)carry * (double)unit + rest;
}
#endif

static inline int koshi_exponent_of_unit(const KoshiTotal *total, int of_doubles) {
    return KOSHI_BIN_BITS * (int)total->top - (of_doubles ? 1075 : 150);
}
