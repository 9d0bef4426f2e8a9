// The end of a superstep's last kernel. Each work-group adds its totals to the grid's. The last one to do so takes the
// results, and does the loop's scalar code as far as the next superstep.
#if defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define KOSHI_WIDE_ATOMICS 1
#else
#define KOSHI_WIDE_ATOMICS 0
#endif

KOSHI_INLINE int koshi_member(void) {
    return get_local_id(1) * get_local_size(0) + get_local_id(0);
}

// ---- A work-item's share of a reduction, on a GPU

// The lanes of a warp join their shares where all 32 come together. In a function that only some of them called,
// `redux` gave wrong sums on an H100.
#if KOSHI_NVIDIA >= 8
KOSHI_INLINE uint koshi_sum_of_warp(uint value) {
    asm volatile("redux.sync.add.u32 %0, %0, -1;" : "+r"(value));
    return value;
}

KOSHI_INLINE uint koshi_most_of_warp(uint value) {
    asm volatile("redux.sync.max.u32 %0, %0, -1;" : "+r"(value));
    return value;
}

#define koshi_has_whole_warps() (get_local_size(0) * get_local_size(1) % 32 == 0)
#else
#define koshi_sum_of_warp(value) (value)
#define koshi_most_of_warp(value) (value)
#define koshi_has_whole_warps() false
#endif

KOSHI_INLINE long koshi_long_sum_of_warp(long value) {
    return koshi_sum_of_warp((uint)value & 0x3FFFFF) +
           ((ulong)koshi_sum_of_warp((uint)(value >> 22) & 0x3FFFFF) << 22) +
           ((ulong)koshi_sum_of_warp((uint)(value >> 44)) << 44);
}

// A sum's values mostly lie within two bins' range of exponents, so only the bins that those touch are in registers.
typedef struct {
    long bin[4]; // lowest first; an int's sum or a double's rank is the first
    int base;    // the least exponent of that range, a multiple of KOSHI_BIN_BITS
    uint rank;   // of an extreme that has 32 bits
    bool is_bad; // of an extreme
} KoshiShare;

enum { KOSHI_NO_BASE = -2 * KOSHI_BIN_BITS };

KOSHI_INLINE void koshi_share_clear(KoshiShare *share) {
    *share = (KoshiShare){.base = KOSHI_NO_BASE};
}

// A barrier must follow.
KOSHI_INLINE void koshi_group_total_clear(local KoshiGridTotal *group) {
    for (int k = koshi_member(); k < (int)(sizeof *group / sizeof(int)); k += get_local_size(0) * get_local_size(1))
        ((local int *)group)[k] = 0;
}

// Local memory adds only 32 bits in one operation. A wider sum would spin while other work-items add theirs.
KOSHI_INLINE void koshi_add_to_group(local long *sum, long value) {
    const uint low = value, before = low ? atomic_add((local uint *)sum, low) : 0;
    const uint high = (uint)(value >> 32) + (before + low < low);
    if (high)
        atomic_add((local uint *)sum + 1, high);
}

KOSHI_INLINE void koshi_share_spill(KoshiShare *share, local KoshiGridTotal *group, int count) {
    if (share->base == KOSHI_NO_BASE)
        return;
    const int lowest = share->base / KOSHI_BIN_BITS;
    atomic_max(&group->top, (uint)(lowest + count - 1));
    if (share->base + 2 * KOSHI_BIN_BITS > (count > 3 ? 2047 : 255)) // The range holds the infinities.
        atomic_max(&group->is_bad, 1U);
#pragma unroll
    for (int k = 0; k < count; k++) {
        koshi_add_to_group(&group->bin[lowest + KOSHI_BINS - 1 + k], share->bin[k]);
        share->bin[k] = 0;
    }
}

// A compiler that knows the piece to be positive would take several instructions for this.
KOSHI_INLINE void koshi_add_signed(long *bin, int piece, int sign) {
#if KOSHI_NVIDIA
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(*bin) : "r"(piece), "r"(sign));
#else
    *bin += piece * sign;
#endif
}

// Cuts a real as koshi_total_cut_float and koshi_total_cut_double do. The range moves so that its upper half has a
// value, which tells the group the top bin.
KOSHI_INLINE void koshi_share_cut(KoshiShare *share, local KoshiGridTotal *group, int count, int sign, int exponent,
                                  ulong digits) {
    if ((uint)(exponent - share->base) >= 2 * KOSHI_BIN_BITS && digits) {
        koshi_share_spill(share, group, count);
        share->base = ((uint)exponent / KOSHI_BIN_BITS - 1) * KOSHI_BIN_BITS;
    }
    const int shift = exponent - share->base, mask = (1 << KOSHI_BIN_BITS) - 1;
    const ulong lower = digits << shift, upper = digits >> (2 * KOSHI_BIN_BITS - shift);
    koshi_add_signed(&share->bin[0], (int)lower & mask, sign);
    koshi_add_signed(&share->bin[1], (int)(lower >> KOSHI_BIN_BITS) & mask, sign);
    koshi_add_signed(&share->bin[2], count > 3 ? (int)upper & mask : (int)upper, sign);
    if (count > 3)
        koshi_add_signed(&share->bin[3], (int)(upper >> KOSHI_BIN_BITS), sign);
}

// The better an extreme is, the higher it ranks. The same mask turns a rank back into a key.
KOSHI_INLINE ulong koshi_rank(long key, int kind) {
    return key ^ (kind == KOSHI_TOTAL_MIN ? LONG_MAX : LONG_MIN);
}

KOSHI_INLINE uint koshi_narrow_rank(int key, int kind) {
    return key ^ (kind == KOSHI_TOTAL_MIN ? INT_MAX : INT_MIN);
}

KOSHI_INLINE void koshi_share_add_int(KoshiShare *share, int kind, local KoshiGridTotal *group, int value) {
    if (kind == KOSHI_TOTAL_SUM)
        share->bin[0] += value;
    else
        share->rank = max(share->rank, koshi_narrow_rank(value, kind));
}

KOSHI_INLINE void koshi_share_add_float(KoshiShare *share, int kind, local KoshiGridTotal *group, float value) {
    const int bits = as_int(value), size = bits & INT_MAX, exponent = max(size >> 23, 1);
    share->is_bad |= kind != KOSHI_TOTAL_SUM && size >= 0x7F800000;
    if (kind == KOSHI_TOTAL_SUM)
        koshi_share_cut(share, group, 3, bits >> 31 | 1, exponent, (uint)(size - ((exponent - 1) << 23)));
    else
        koshi_share_add_int(share, kind, group, bits < 0 ? bits ^ INT_MAX : bits);
}

KOSHI_INLINE void koshi_share_add_double(KoshiShare *share, int kind, local KoshiGridTotal *group, double value) {
    const long bits = as_long(value), size = bits & LONG_MAX;
    const int exponent = max((int)(size >> 52), 1);
    const ulong rank = koshi_rank(bits < 0 ? bits ^ LONG_MAX : bits, kind);
    share->is_bad |= kind != KOSHI_TOTAL_SUM && exponent == 2047;
    if (kind == KOSHI_TOTAL_SUM)
        koshi_share_cut(share, group, 4, (int)(bits >> 63) | 1, exponent, size - ((long)(exponent - 1) << 52));
    else
        share->bin[0] = max((ulong)share->bin[0], rank);
}

// A warp's lanes mostly have one base. Each turn adds up those that have the highest that is left.
KOSHI_INLINE void koshi_spill_warp(KoshiShare *share, local KoshiGridTotal *group, int count) {
    for (int base; (base = (int)koshi_most_of_warp(share->base - KOSHI_NO_BASE) + KOSHI_NO_BASE) != KOSHI_NO_BASE;) {
        KoshiShare joined = {.base = base};
#pragma unroll
        for (int k = 0; k < count; k++)
            joined.bin[k] = koshi_long_sum_of_warp(share->base == base ? share->bin[k] : 0);
        share->base = share->base == base ? KOSHI_NO_BASE : share->base;
        if (koshi_member() % 32 == 0)
            koshi_share_spill(&joined, group, count);
    }
}

// Leaves the whole warp's sum of ints, or its extreme, in each lane's share.
KOSHI_INLINE void koshi_join_warp(KoshiShare *share, int kind, bool of_doubles) {
    if (kind == KOSHI_TOTAL_SUM) {
        share->bin[0] = koshi_long_sum_of_warp(share->bin[0]);
    } else if (of_doubles) {
        const uint own = (ulong)share->bin[0] >> 32, high = koshi_most_of_warp(own);
        share->bin[0] = upsample(high, koshi_most_of_warp(own == high ? (uint)share->bin[0] : 0));
    } else {
        share->rank = koshi_most_of_warp(share->rank);
    }
}

// Adds the share to its group's total. All work-items come here, and a barrier must follow.
KOSHI_INLINE void koshi_share_leave(KoshiShare *share, int kind, local KoshiGridTotal *group, bool of_ints,
                                    bool of_doubles) {
    if (share->is_bad)
        atomic_max(&group->is_bad, 1U);
    if (kind == KOSHI_TOTAL_SUM && !of_ints) {
        if (koshi_has_whole_warps())
            koshi_spill_warp(share, group, of_doubles ? 4 : 3);
        else
            koshi_share_spill(share, group, of_doubles ? 4 : 3);
        return;
    }
    if (koshi_has_whole_warps()) {
        koshi_join_warp(share, kind, of_doubles);
        if (koshi_member() % 32)
            return;
    }
    if (kind == KOSHI_TOTAL_SUM)
        koshi_add_to_group(&group->bin[KOSHI_BINS - 1], share->bin[0]);
    else if (!of_doubles)
        atomic_max(&group->top, share->rank);
#if KOSHI_WIDE_ATOMICS
    else
        atom_max((local ulong *)group->bin, (ulong)share->bin[0]);
#endif
}

KOSHI_INLINE void koshi_total_of_group(KoshiTotal *total, int kind, local const KoshiGridTotal *group,
                                       bool of_doubles) {
    total->bad = group->is_bad ? 0 : KOSHI_NO_BAD_CELL;
    total->top = group->top;
    if (kind != KOSHI_TOTAL_SUM)
        total->bin[0] = of_doubles ? (long)koshi_rank(group->bin[0], kind) : (int)koshi_narrow_rank(group->top, kind);
#pragma unroll
    for (int k = 0; k < (kind == KOSHI_TOTAL_SUM ? KOSHI_BINS : 0); k++)
        total->bin[k] = group->bin[total->top + KOSHI_BINS - 1 - k];
}

// ---- The grid's totals

// Gives a receipt, which exists only once the additions have been made. The total's top becomes the highest so far.
KOSHI_INLINE int koshi_total_publish(KoshiTotal *total, int kind, global KoshiGridTotal *grid) {
#if KOSHI_WIDE_ATOMICS
    const uint was_bad = total->bad != KOSHI_NO_BAD_CELL ? atomic_max(&grid->is_bad, 1U) : 0;
    if (kind != KOSHI_TOTAL_SUM)
        return was_bad | atom_max((global ulong *)grid->bin, koshi_rank(total->bin[0], kind));
    const uint top = atomic_max(&grid->top, (uint)total->top);
    long before[KOSHI_BINS];
#pragma unroll
    for (int k = 0; k < KOSHI_BINS; k++)
        before[k] = total->bin[k] ? atom_add(&grid->bin[total->top + KOSHI_BINS - 1 - k], total->bin[k]) : 0;
    total->top = max(top, (uint)total->top);
    return was_bad | top | before[0] | before[1] | before[2] | before[3] | before[4];
#else
    return atomic_max(&grid->is_bad, 1U); // which leaves the reduction to its own kernel
#endif
}

// On an NVIDIA GPU a fence would also wait for the fields' stores, so the count just depends on the receipts. Meanwhile
// the loop's first `bytes` come into the cache for the scalar code.
KOSHI_INLINE bool koshi_arrives_last(global KoshiLoopState *loop, int receipts, int bytes) {
#if KOSHI_NVIDIA
#pragma unroll
    for (int at = 32; at < bytes; at += 32)
        receipts |= ((global const int *)loop)[at / sizeof(int)];
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
    const int one = 1 + (receipts & (int)(loop->batch >> 63));
    if (atomic_add(&loop->arrived, one) + 1 < get_num_groups(0) * get_num_groups(1) * get_num_groups(2))
        return false;
    atomic_and(&loop->arrived, 0);
    return true;
}

// Unless a barrier follows it, PoCL 3.1 has every work-item take the first one's branch.
KOSHI_INLINE void koshi_reconverge(void) {
#if !KOSHI_NVIDIA
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// Only an atomic operation is sure to see what other work-groups did.
KOSHI_INLINE void koshi_read_bins(global KoshiGridTotal *grid, KoshiTotal *total) {
#if KOSHI_WIDE_ATOMICS
#pragma unroll
    for (int k = 0; k < KOSHI_BINS; k++)
        total->bin[k] = atom_add(&grid->bin[total->top + KOSHI_BINS - 1 - k], 0L);
#endif
}

// Begins to replace a group's total by the grid's. Nothing here waits for a value, so all of a kernel's totals arrive
// together. The top that the last group saw is seldom wrong; this gives the true one.
KOSHI_INLINE int koshi_fetch_total(global KoshiGridTotal *grid, int kind, KoshiTotal *total) {
    total->bad = atomic_xchg(&grid->is_bad, 0U);
    if (kind == KOSHI_TOTAL_SUM) {
        koshi_read_bins(grid, total);
        return atomic_xchg(&grid->top, 0U);
    }
#if KOSHI_WIDE_ATOMICS
    total->bin[0] = atom_xchg(grid->bin, 0L);
#endif
    return 0;
}

// Completes that, and leaves zeros for the next superstep.
KOSHI_INLINE void koshi_take_total(global KoshiLoopState *loop, global KoshiGridTotal *grid, int kind,
                                   KoshiTotal *total, int top) {
    if (total->bad)
        loop->is_unsound = true;
    if (kind != KOSHI_TOTAL_SUM) {
        total->bin[0] = koshi_rank(total->bin[0], kind);
        return;
    }
    if (total->top != top) {
        total->top = top;
        koshi_read_bins(grid, total);
    }
#if KOSHI_WIDE_ATOMICS
#pragma unroll 1
    for (int k = 0; k < top + KOSHI_BINS; k++)
        atom_and(&grid->bin[k], 0L);
#endif
}

KOSHI_INLINE long koshi_take_int(global KoshiLoopState *loop, global KoshiGridTotal *grid, int kind, KoshiTotal *total,
                                 int top) {
    koshi_take_total(loop, grid, kind, total, top);
    return total->bin[0];
}

// A CPU's kernels flush denormals to zero, and the host does not. So numbers that might lead to one are left to it.
KOSHI_INLINE bool koshi_is_faint(double value) {
    return (as_long(value) & LONG_MAX) != 0 && fabs(value) < 0x1p-500;
}

KOSHI_INLINE double koshi_take_real(global KoshiLoopState *loop, global KoshiGridTotal *grid, int kind,
                                    KoshiTotal *total, int top, bool of_doubles) {
    koshi_take_total(loop, grid, kind, total, top);
    if (kind == KOSHI_TOTAL_SUM) {
        const double units = koshi_total_in_units(total);
        const int exponent = koshi_exponent_of_unit(total, of_doubles);
        if (units != 0 && abs(exponent) > 380)
            loop->is_unsound = true;
        return units == 0 ? 0 : units * as_double((long)(exponent + 1023) << 52);
    }
    const long bits = total->bin[0] < 0 ? total->bin[0] ^ (of_doubles ? LONG_MAX : INT_MAX) : total->bin[0];
    if (of_doubles ? koshi_is_faint(as_double(bits)) : (bits & INT_MAX) && !(bits & 0x7F800000))
        loop->is_unsound = true;
    return of_doubles ? as_double(bits) : as_float((int)bits);
}

KOSHI_INLINE int koshi_fault_so_far(global int *faults) {
    return atomic_or(faults, 0);
}

KOSHI_INLINE bool koshi_is_sound(global KoshiLoopState *loop, int fault) {
    if (fault)
        loop->is_unsound = true;
    return !loop->is_unsound;
}

// ---- The host's arithmetic, where a kernel's is narrower

static inline long koshi_quotient_long(long a, long b) {
    return b == 0 ? 0 : b == -1 ? (long)(0UL - a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline long koshi_to_long(double a) {
    return fabs(a) < 0x1p63 ? (long)a : 0;
}

static inline double koshi_low_part(double a) {
    return fabs(a) < 0x1p127 ? a - (float)a : 0;
}

// ---- The usual ways through the runtime's calls of the clock. Each gives false where the host must take over.

KOSHI_INLINE double koshi_loop_cut_step(global const KoshiLoopState *loop, double dt) {
    return koshi_step_within(loop->goal, loop->clock.t, dt);
}

KOSHI_INLINE bool koshi_loop_set_dt(global KoshiLoopState *loop, double dt) {
    loop->set_before_use |= loop->in_step && loop->used_dt == 0;
    loop->clock.dt = loop->in_step ? koshi_loop_cut_step(loop, dt) : dt;
    return dt > 0x1p-500 && dt < INFINITY;
}

KOSHI_INLINE bool koshi_loop_use_step(global KoshiLoopState *loop, double dt) {
    const double earlier = loop->used_dt;
    loop->used_dt = dt > 0 ? dt : loop->clock.dt;
    return earlier == 0 || earlier == loop->used_dt;
}

KOSHI_INLINE bool koshi_loop_begin_step(global KoshiLoopState *loop) {
    const bool goes_on = !koshi_is_at_goal(loop->goal, loop->clock);
    loop->in_step = true;
    loop->set_before_use = false;
    loop->used_dt = 0;
    loop->clock.dt = koshi_loop_cut_step(loop, loop->clock.dt);
    return goes_on;
}

KOSHI_INLINE bool koshi_loop_end_step(global KoshiLoopState *loop) {
    const double used = loop->used_dt, next_dt = loop->clock.dt;
    KoshiClock clock = {loop->clock.t, used > 0 ? used : next_dt, loop->clock.step}, anchor = loop->anchor;
    const bool is_usual = used >= 0 && (clock.dt == next_dt || !loop->set_before_use);
    loop->reached_before = fmax(loop->reached, clock.t);
    koshi_move_clock(loop->goal, &anchor, &clock);
    loop->reached = koshi_time_reached(clock);
    loop->anchor = anchor;
    loop->clock = (KoshiClock){clock.t, next_dt, clock.step};
    loop->in_step = false;
    return is_usual;
}

KOSHI_INLINE bool koshi_loop_every_time(global const KoshiLoopState *loop, double interval) {
    return koshi_passes_multiple(loop->reached_before, loop->reached, interval);
}
