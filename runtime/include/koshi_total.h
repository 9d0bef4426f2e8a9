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

#ifdef __OPENCL_VERSION__
#define KOSHI_UNROLLED _Pragma("unroll")
#define koshi_leading_zeros(bits) ((int)clz(bits))
#define koshi_size_of_bin(bin) abs(bin)
#else
#define KOSHI_UNROLLED
#define koshi_leading_zeros(bits) __builtin_clzl(bits)
#define koshi_size_of_bin(bin) __builtin_labs(bin)
#endif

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

// A real with 64 binary digits, of which the first is 1 unless all are 0.
typedef struct {
    unsigned long digits;
    int exponent, negative;
} KoshiWide;

// Rounds 128 digits to the nearest, or the even, 64. The exponent that it has is that of `high`.
static inline void koshi_wide_round(KoshiWide *wide, unsigned long high, unsigned long low) {
    if (!high) {
        high = low;
        low = 0;
        wide->exponent -= 64;
    }
    int room = high ? koshi_leading_zeros(high) : 0;
    unsigned long digits = high << room | low >> 1 >> (63 - room);
    digits += (low << room | (digits & 1)) > 1UL << 63;
    wide->exponent += !digits - room;
    wide->digits = high ? digits | 1UL << 63 : 0;
    wide->negative = high && wide->negative;
}

static inline void koshi_wide_add(KoshiWide *sum, KoshiWide term) {
    if (!sum->digits || (sum->exponent != term.exponent ? sum->exponent < term.exponent : sum->digits < term.digits)) {
        KoshiWide smaller = *sum;
        *sum = term;
        term = smaller;
    }
    int shift = sum->exponent - term.exponent + 1; // one digit is room for a carry
    if (!term.digits || shift > 66)
        return;
    unsigned long high = shift < 64 ? term.digits >> shift : 0, own_low = sum->digits << 63;
    unsigned long low =
        shift <= 64 ? term.digits << (64 - shift) : term.digits >> (shift - 64) | (term.digits << (128 - shift) != 0);
    if (sum->negative != term.negative) {
        high = ~high + !low;
        low = -low;
    }
    low += own_low;
    sum->exponent++;
    koshi_wide_round(sum, (sum->digits >> 1) + high + (low < own_low), low);
}

// Adds the bins from the lowest up. Integers do it, so that every host and device comes to the same digits.
static inline void koshi_total_sum(const KoshiTotal *total, int of_doubles, KoshiWide *sum) {
    *sum = (KoshiWide){0, 0, 0};
    KOSHI_UNROLLED
    for (int k = KOSHI_BINS - 1; k >= 0; k--) {
        long bin = total->bin[k];
        if (!bin)
            continue;
        KoshiWide term = {0, KOSHI_BIN_BITS * ((int)total->top - k) - (of_doubles ? 1075 : 150), bin < 0};
        koshi_wide_round(&term, koshi_size_of_bin(bin), 0);
        koshi_wide_add(sum, term);
    }
}
