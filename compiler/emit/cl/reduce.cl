// Adds three pieces of a value, the highest of which belongs to the bin `top`. The total must have risen that far.
KOSHI_INLINE void koshi_total_add_pieces(KoshiTotal *total, int top, int high, int middle, int low) {
    int at = (int)total->top - top;
#pragma unroll
    for (int k = 0; k < KOSHI_BINS; k++)
        total->bin[k] += k == at ? high : k == at + 1 ? middle : k == at + 2 ? low : 0;
}

static inline void koshi_total_note_bad(KoshiTotal *total, long cell, bool infinite) {
    total->bad = min(total->bad, 2 * cell + infinite);
}

static inline void koshi_total_add_int(KoshiTotal *total, int kind, int value) {
    if (kind == KOSHI_TOTAL_SUM)
        total->bin[0] += value;
    else
        koshi_total_extreme(total, kind, value);
}

KOSHI_INLINE int koshi_top_of_float(int bits) {
    return (uint)(bits >> 23 & 255) / KOSHI_BIN_BITS + 1;
}

KOSHI_INLINE void koshi_total_cut_float(KoshiTotal *total, int bits) {
    int exponent = bits >> 23 & 255, fraction = bits & 0x7FFFFF, sign = bits < 0 ? -1 : 1;
    uint place = exponent ? exponent : 1, shift = place % KOSHI_BIN_BITS, mask = (1 << KOSHI_BIN_BITS) - 1;
    uint digits = exponent ? fraction | 0x800000 : fraction;
    koshi_total_add_pieces(total, koshi_top_of_float(bits), sign * (int)(digits >> (KOSHI_BIN_BITS - shift)),
                           sign * (int)(digits << shift & mask), 0);
}

static inline void koshi_total_add_float(KoshiTotal *total, int kind, float value, long cell) {
    int bits = as_int(value);
    if ((bits >> 23 & 255) == 255) {
        koshi_total_note_bad(total, cell, (bits & 0x7FFFFF) == 0);
    } else if (kind != KOSHI_TOTAL_SUM) {
        koshi_total_extreme(total, kind, bits < 0 ? bits ^ INT_MAX : bits);
    } else {
        if (koshi_top_of_float(bits) > total->top)
            koshi_total_raise(total, koshi_top_of_float(bits));
        koshi_total_cut_float(total, bits);
    }
}

#ifdef cl_khr_fp64
KOSHI_INLINE int koshi_top_of_double(long bits) {
    return (uint)(bits >> 52 & 2047) / KOSHI_BIN_BITS + 2;
}

KOSHI_INLINE void koshi_total_cut_double(KoshiTotal *total, long bits) {
    long fraction = bits & 0xFFFFFFFFFFFFFL;
    int exponent = bits >> 52 & 2047, sign = bits < 0 ? -1 : 1;
    uint place = exponent ? exponent : 1, shift = place % KOSHI_BIN_BITS, mask = (1 << KOSHI_BIN_BITS) - 1;
    ulong digits = exponent ? fraction | 1L << 52 : fraction, upper = digits >> (KOSHI_BIN_BITS - shift);
    koshi_total_add_pieces(total, koshi_top_of_double(bits), sign * (int)(upper >> KOSHI_BIN_BITS),
                           sign * (int)(upper & mask), sign * (int)(digits << shift & mask));
}

static inline void koshi_total_add_double(KoshiTotal *total, int kind, double value, long cell) {
    long bits = as_long(value);
    if ((bits >> 52 & 2047) == 2047) {
        koshi_total_note_bad(total, cell, (bits & 0xFFFFFFFFFFFFFL) == 0);
    } else if (kind != KOSHI_TOTAL_SUM) {
        koshi_total_extreme(total, kind, bits < 0 ? bits ^ LONG_MAX : bits);
    } else {
        if (koshi_top_of_double(bits) > total->top)
            koshi_total_raise(total, koshi_top_of_double(bits));
        koshi_total_cut_double(total, bits);
    }
}
#endif

static inline void koshi_total_put(const KoshiTotal *total, global uchar *results, int place) {
    ((global KoshiTotal *)results)[place] = *total;
}

// Merges the totals of a work-group, whose size is a power of two, and leaves the result for the host.
KOSHI_INLINE void koshi_total_leave(KoshiTotal *total, int kind, local KoshiTotal *totals, global uchar *results,
                                    int element, int elements) {
    int member = get_local_id(1) * get_local_size(0) + get_local_id(0);
    int others = get_local_size(0) * get_local_size(1) / 2;
    // If a loop with barriers can be skipped, each such loop in a row multiplies the time that PoCL takes to build
    // them.
    do {
        totals[member] = *total;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < others)
            koshi_total_merge(total, totals[member + others], kind);
        barrier(CLK_LOCAL_MEM_FENCE);
        others /= 2;
    } while (others > 0);
    if (member == 0)
        ((global KoshiTotal *)results)[get_group_id(1) * elements + element] = *total;
}
