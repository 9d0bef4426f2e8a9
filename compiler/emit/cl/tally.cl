// The tallies of a lane.
static inline bool koshi_has_digits(const KoshiLane *lane, koshi_real scaled) {
    return (fabs(scaled) < lane->batch.limit) & (fabs(scaled) >= lane->batch.faint);
}

static inline bool koshi_is_unsuited(const KoshiLane *lane, int scale, koshi_real score) {
    return !koshi_has_digits(lane, score * lane->scales[scale]) & (score != 0);
}

static inline long koshi_whole(koshi_real scaled) {
    return KOSHI_REAL_BITS == 64 ? (long)rint(scaled) : (int)rint(scaled);
}

static inline long koshi_scaled(const KoshiLane *lane, int scale, koshi_real score) {
    return koshi_whole(koshi_is_unsuited(lane, scale, score) ? 0 : score * lane->scales[scale]);
}

// Atomics on one address take turns, and the atomics of all lanes would outlast a small batch. So the first lane of a
// whole warp takes the others' values, and leaves them 0. All its lanes must call this.
static inline long koshi_gather(const KoshiLane *lane, long value) {
#if KOSHI_NVIDIA >= 7
    if (lane->warp != ~0U)
        return value;
    for (int gap = 16; gap > 0; gap /= 2) {
        int low = (int)value, high = (int)(value >> 32);
        asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(low) : "r"(gap));
        asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(high) : "r"(gap));
        value += upsample(high, (uint)low);
    }
    return get_local_id(0) % 32 ? 0 : value;
#else
    return value;
#endif
}

static inline void koshi_hand_in(const KoshiLane *lane, long slot, long sum) {
    if (sum)
        koshi_add_atomically(lane->sums + slot, sum);
}

// A track often scores again where it last did. Those scores share one atomic addition, which is made when it moves on.
static inline void koshi_add_held(const KoshiLane *lane, int *held_slot, long *held_sum, int slot, long value) {
    if (slot != *held_slot) {
        koshi_hand_in(lane, *held_slot, *held_sum);
        *held_sum = 0;
    }
    *held_slot = slot;
    *held_sum += value;
}

static inline void koshi_add_global(const KoshiLane *lane, long slot, long value) {
    if (lane->batch.own_copy)
        lane->sums[slot] += value;
    else
        koshi_hand_in(lane, slot, value);
}

// A faint score is added to the first tier whose scale gives it enough digits. Short tracks often need the first tier,
// so it is kept quick. The host hears of the largest of the other scores, NaN included, and may repeat the batch at
// another scale.
static inline void koshi_take_unsuited(const KoshiLane *lane, int scale, int slot, koshi_real score) {
    koshi_real scaled = score * lane->scales[scale] * lane->batch.tier_gain;
    int tier = 1;
    if (!koshi_has_digits(lane, scaled)) {
        koshi_report_peak((global int *)(lane->totals + 1) + scale, koshi_magnitude(score));
        if (!(fabs(scaled) < lane->batch.limit))
            return;
#pragma unroll 1
        for (; fabs(scaled) < lane->batch.faint && tier < lane->batch.most_tiers; tier++)
            scaled *= lane->batch.tier_gain;
    }
    if (tier > lane->batch.tiers)
        koshi_report_peak(&lane->totals->tiers, tier);
    else
        koshi_add_global(lane, tier * lane->batch.slots + slot, koshi_whole(scaled));
}

// Gives what to add to the slot's own sum.
static inline long koshi_fixed(const KoshiLane *lane, int scale, int slot, koshi_real score) {
    koshi_real scaled = score * lane->scales[scale];
    if (koshi_is_unsuited(lane, scale, score)) {
        koshi_take_unsuited(lane, scale, slot, score);
        scaled = 0;
    }
    return koshi_whole(scaled);
}

static inline bool koshi_is_watched(const KoshiLane *lane, int tally) {
    return lane->batch.watched >> tally % 32 & 1;
}

static inline void koshi_note_miss(const KoshiLane *lane, int tally) {
    atomic_or(&lane->totals->missed, (int)(1U << tally % 32));
}

KOSHI_INLINE void koshi_clear_local(local int *words, int count) {
    for (int k = get_local_id(0); k < count; k += get_local_size(0))
        words[k] = 0;
}

// Local memory adds 32 bits at a time, so the high words follow all the low words. Neighbouring lanes have their own
// copies.
KOSHI_INLINE void koshi_add_local(local int *words, int slots, int copies, int element, long value) {
    int slot = element * copies + ((int)get_local_id(0) & (copies - 1));
    int high = koshi_carry(atomic_add((local uint *)words + slot, (uint)value), value);
    if (high)
        atomic_add(words + slots + slot, high);
}

KOSHI_INLINE void koshi_hand_in_local(const KoshiLane *lane, int first, local const int *words, int slots, int copies) {
    for (int element = get_local_id(0); element * copies < slots; element += get_local_size(0)) {
        long sum = 0;
        for (int slot = element * copies; slot < (element + 1) * copies; slot++)
            sum += upsample(words[slots + slot], (uint)words[slot]);
        koshi_hand_in(lane, first + element, sum);
    }
}

// Of the lanes that fail, the first to get here tells where.
static inline void koshi_close_lane(KoshiLane *lane, float x, float y, float z) {
    global KoshiTotals *totals = lane->totals;
    bool failure = lane->fault || lane->events > lane->batch.max_events;
    if (failure || lane->stopped) {
        atomic_or(&totals->stopped, 1);
        atomic_max(&totals->taken, lane->batch.histories);
    }
    if (failure && atomic_cmpxchg(&totals->faulty_history, 0, lane->history + 1) == 0) {
        totals->fault = lane->fault;
        totals->faulty_position[0] = x;
        totals->faulty_position[1] = y;
        totals->faulty_position[2] = z;
    }
    long events = koshi_gather(lane, lane->all_events);
    if (events)
        koshi_add_atomically(&totals->events, events);
    lane->all_events = 0;
}

kernel void koshi_merge_copies(const KoshiBatch batch, global long *totals) {
    global long *sum = totals + get_global_id(1) * batch.pitch + batch.first_sum + get_global_id(0);
    if (get_global_id(0) >= batch.stride)
        return;
    for (int copy = 1; copy < batch.copies; copy++)
        *sum += sum[copy * get_global_size(1) * batch.pitch];
}
