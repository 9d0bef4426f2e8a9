// The end of a leg's last kernel. Each work-group adds its totals to the grid's, and the last one to do so takes the
// results and steers: it does the loop's scalar code as far as the next leg.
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

// These give a warp's result to its first work-item, and 0 to the others.
#if KOSHI_NVIDIA >= 8
#define KOSHI_OF_WARP(name, operation)                                                                                 \
    KOSHI_INLINE uint name(uint value) {                                                                               \
        int lanes = get_local_size(0) * get_local_size(1) - (koshi_member() & ~31);                                    \
        asm volatile("redux.sync." operation ".u32 %0, %0, %1;" : "+r"(value) : "r"(lanes < 32 ? ~(~0U << lanes) : ~0U));  \
        return koshi_member() & 31 ? 0 : value;                                                                        \
    }
KOSHI_OF_WARP(koshi_sum_of_warp, "add")
KOSHI_OF_WARP(koshi_most_of_warp, "max")
#else
#define koshi_sum_of_warp(value) (value)
#define koshi_most_of_warp(value) (value)
#endif

KOSHI_INLINE void koshi_add_in_group(local uint *word, uint value) {
    value = koshi_sum_of_warp(value);
    if (value)
        atomic_add(word, value);
}

KOSHI_INLINE void koshi_raise_in_group(local uint *word, uint value) {
    value = koshi_most_of_warp(value);
    if (value)
        atomic_max(word, value);
}

// The better an extreme is, the higher it ranks. The same mask turns a rank back into a key.
KOSHI_INLINE ulong koshi_rank(long key, int kind) {
    return key ^ (kind == KOSHI_TOTAL_MIN ? LONG_MAX : LONG_MIN);
}

// Leaves the total of a work-group in its first work-item. A bin goes in three pieces, each of which 1024 work-items
// can add in a word.
KOSHI_INLINE void koshi_total_merge_group(KoshiTotal *total, int kind, local uint *words) {
    local uint *top = words + 3 * KOSHI_BINS, *is_bad = top + 1;
    const ulong rank = koshi_rank(total->bin[0], kind);
    for (int k = koshi_member(); k < KOSHI_GROUP_WORDS; k += get_local_size(0) * get_local_size(1))
        words[k] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    koshi_raise_in_group(top, kind == KOSHI_TOTAL_SUM ? (uint)total->top : (uint)(rank >> 32));
    if (total->bad != KOSHI_NO_BAD_CELL)
        atomic_max(is_bad, 1U);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (kind == KOSHI_TOTAL_SUM) {
        koshi_total_raise(total, *top);
#pragma unroll
        for (int k = 0; k < 3 * KOSHI_BINS; k++)
            koshi_add_in_group(words + k, (uint)(total->bin[k / 3] >> (k % 3 * 22)) & 0x3FFFFF);
    } else {
        koshi_raise_in_group(words, rank >> 32 == *top ? (uint)rank : 0);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (koshi_member() > 0)
        return;
    total->bad = *is_bad ? 0 : KOSHI_NO_BAD_CELL;
#pragma unroll
    for (int k = 0; k < KOSHI_BINS; k++)
        total->bin[k] = kind == KOSHI_TOTAL_SUM
                            ? words[3 * k] + ((ulong)words[3 * k + 1] << 22) + ((ulong)words[3 * k + 2] << 44)
                            : koshi_rank(upsample(*top, words[0]), kind);
}

KOSHI_INLINE void koshi_total_publish(const KoshiTotal *total, int kind, global KoshiGridTotal *grid) {
#if KOSHI_WIDE_ATOMICS
    if (total->bad != KOSHI_NO_BAD_CELL)
        atomic_max(&grid->is_bad, 1U);
    if (kind != KOSHI_TOTAL_SUM) {
        atom_max((global ulong *)grid->bin, koshi_rank(total->bin[0], kind));
        return;
    }
    atomic_max(&grid->top, (uint)total->top);
#pragma unroll
    for (int k = 0; k < KOSHI_BINS; k++)
        if (total->bin[k])
            atom_add(&grid->bin[total->top + KOSHI_BINS - 1 - k], total->bin[k]);
#else
    atomic_max(&grid->is_bad, 1U); // which leaves the reduction to its own kernel
#endif
}

// On NVIDIA's devices mem_fence orders memory only within a work-group.
KOSHI_INLINE void koshi_fence(void) {
#if KOSHI_NVIDIA >= 7
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
#elif KOSHI_NVIDIA
    asm volatile("membar.gl;" ::: "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

KOSHI_INLINE bool koshi_arrives_last(global KoshiHelm *helm) {
    koshi_fence();
    if (atomic_inc(&helm->arrived) + 1 < get_num_groups(0) * get_num_groups(1) * get_num_groups(2))
        return false;
    koshi_fence();
    atomic_and(&helm->arrived, 0);
    return true;
}

// Unless a barrier follows it, PoCL 3.1 has every work-item take the first one's branch.
KOSHI_INLINE void koshi_reconverge(void) {
#if !KOSHI_NVIDIA
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// Leaves zeros for the next leg. Only an atomic operation is sure to see what other work-groups did.
KOSHI_INLINE void koshi_take_total(global KoshiHelm *helm, global KoshiGridTotal *grid, int kind, KoshiTotal *total) {
    const uint is_bad = atomic_xchg(&grid->is_bad, 0U);
#if KOSHI_WIDE_ATOMICS
    total->top = kind == KOSHI_TOTAL_SUM ? atomic_xchg(&grid->top, 0U) : 0;
    if (kind != KOSHI_TOTAL_SUM)
        total->bin[0] = koshi_rank(atom_xchg(grid->bin, 0L), kind);
#pragma unroll
    for (int k = 0; k < (kind == KOSHI_TOTAL_SUM ? KOSHI_BINS : 0); k++)
        total->bin[k] = atom_xchg(&grid->bin[total->top + KOSHI_BINS - 1 - k], 0L);
    for (int k = 0; k < (int)total->top; k++)
        atom_and(&grid->bin[k], 0L);
#else
    koshi_total_clear(total, KOSHI_TOTAL_SUM);
#endif
    if (is_bad)
        helm->is_unsound = true;
}

KOSHI_INLINE long koshi_take_int(global KoshiHelm *helm, global KoshiGridTotal *grid, int kind) {
    KoshiTotal total;
    koshi_take_total(helm, grid, kind, &total);
    return total.bin[0];
}

// A CPU's kernels flush denormals to zero, and the host does not. So numbers that might lead to one are left to it.
KOSHI_INLINE bool koshi_is_faint(double value) {
    return (as_long(value) & LONG_MAX) != 0 && fabs(value) < 0x1p-500;
}

KOSHI_INLINE double koshi_take_real(global KoshiHelm *helm, global KoshiGridTotal *grid, int kind, bool of_doubles) {
    KoshiTotal total;
    koshi_take_total(helm, grid, kind, &total);
    if (kind == KOSHI_TOTAL_SUM) {
        KoshiWide sum;
        koshi_total_sum(&total, of_doubles, &sum);
        const double size = (double)sum.digits * as_double((long)(sum.exponent + 1023) << 52);
        if (sum.digits && abs(sum.exponent + 63) > 500)
            helm->is_unsound = true;
        return !sum.digits ? 0 : sum.negative ? -size : size;
    }
    const long bits = total.bin[0] < 0 ? total.bin[0] ^ (of_doubles ? LONG_MAX : INT_MAX) : total.bin[0];
    if (of_doubles ? koshi_is_faint(as_double(bits)) : (bits & INT_MAX) && !(bits & 0x7F800000))
        helm->is_unsound = true;
    return of_doubles ? as_double(bits) : as_float((int)bits);
}

KOSHI_INLINE bool koshi_is_sound(global KoshiHelm *helm, global int *faults) {
    if (atomic_or(faults, 0))
        helm->is_unsound = true;
    return !helm->is_unsound;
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

KOSHI_INLINE double koshi_helm_cut_step(global const KoshiHelm *helm, double dt) {
    return koshi_step_within(helm->goal, helm->clock.t, dt);
}

KOSHI_INLINE bool koshi_helm_set_dt(global KoshiHelm *helm, double dt) {
    helm->set_before_use |= helm->in_step && helm->used_dt == 0;
    helm->clock.dt = helm->in_step ? koshi_helm_cut_step(helm, dt) : dt;
    return dt > 0x1p-500 && dt < INFINITY;
}

KOSHI_INLINE bool koshi_helm_use_step(global KoshiHelm *helm, double dt) {
    const double earlier = helm->used_dt;
    helm->used_dt = dt > 0 ? dt : helm->clock.dt;
    return earlier == 0 || earlier == helm->used_dt;
}

KOSHI_INLINE bool koshi_helm_begin_step(global KoshiHelm *helm) {
    const bool goes_on = !koshi_is_at_goal(helm->goal, helm->clock);
    helm->in_step = true;
    helm->set_before_use = false;
    helm->used_dt = 0;
    helm->clock.dt = koshi_helm_cut_step(helm, helm->clock.dt);
    return goes_on;
}

KOSHI_INLINE bool koshi_helm_end_step(global KoshiHelm *helm) {
    const double used = helm->used_dt, next_dt = helm->clock.dt;
    KoshiClock clock = {helm->clock.t, used > 0 ? used : next_dt, helm->clock.step}, anchor = helm->anchor;
    const bool is_usual = used >= 0 && (clock.dt == next_dt || !helm->set_before_use);
    helm->reached_before = fmax(helm->reached, clock.t);
    koshi_move_clock(helm->goal, &anchor, &clock);
    helm->reached = koshi_time_reached(clock);
    helm->anchor = anchor;
    helm->clock = (KoshiClock){clock.t, next_dt, clock.step};
    helm->in_step = false;
    return is_usual;
}

KOSHI_INLINE bool koshi_helm_every_time(global const KoshiHelm *helm, double interval) {
    return koshi_passes_multiple(helm->reached_before, helm->reached, interval);
}
