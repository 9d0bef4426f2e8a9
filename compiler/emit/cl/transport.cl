// A lane: a work-item that follows one history after another.
#if KOSHI_REAL_BITS == 64
typedef double koshi_real;
#else
typedef float koshi_real;
#endif

typedef struct {
    KoshiBatch batch;
    global KoshiTotals *totals;
    global long *sums; // this work-group's copy
    global const koshi_real *scales;
    global const int *source;
    global int *bank, *broods, *stack;

    bool working;
    uint warp;
    int taken, stopped, fault;
    long all_events;

    // Of the history
    int history, events, brood;
    int waiting;     // entries on the stack
    ulong stream;    // the generator's state
    float next_copy; // how many more copies bank must be asked for before it makes one
} KoshiLane;

// PCG XSH RR 64/32 (O'Neill 2014).
static inline uint koshi_draw_bits(KoshiLane *lane) {
    ulong state = lane->stream;
    lane->stream = state * 6364136223846793005UL + 1442695040888963407UL;
    uint bits = (uint)((state >> 18 ^ state) >> 27), turn = (uint)(state >> 59);
    return bits >> turn | bits << (-turn & 31);
}

// Strictly between 0 and 1.
static inline koshi_real koshi_draw(KoshiLane *lane) {
#if KOSHI_REAL_BITS == 64
    ulong high = koshi_draw_bits(lane);
    return (double)(long)(high << 21 | koshi_draw_bits(lane) >> 11 | 1) * 0x1p-53;
#else
    float value = fma((float)koshi_draw_bits(lane), 0x1p-32f, 0x1p-33f);
    return value < 1 ? value : 0x1.fffffep-1f;
#endif
}

static inline void koshi_pack(int *words, koshi_real value) {
#if KOSHI_REAL_BITS == 64
    words[0] = as_int2(value).x;
    words[1] = as_int2(value).y;
#else
    words[0] = as_int(value);
#endif
}

static inline koshi_real koshi_unpack(const int *words) {
#if KOSHI_REAL_BITS == 64
    return as_double((int2)(words[0], words[1]));
#else
    return as_float(words[0]);
#endif
}

// Reads what other lanes may be changing.
static inline int koshi_peek(volatile global int *word) {
    return KOSHI_NVIDIA ? *word : atomic_or(word, 0);
}

static inline void koshi_clear_local(local int *words, int count) {
    for (int k = get_local_id(0); k < count; k += get_local_size(0))
        words[k] = 0;
}

static inline void koshi_open_lane(KoshiLane *lane, KoshiBatch batch, global long *totals,
                                   global const koshi_real *scales, global const int *source, global int *bank,
                                   global int *broods, global int *stack) {
    global long *sums = totals + batch.first_sum + (int)get_group_id(0) % batch.copies * batch.stride;
    *lane = (KoshiLane){
        batch, (global KoshiTotals *)totals, sums, scales, source, bank, broods, stack, .working = true, .history = -1};
#if KOSHI_NVIDIA >= 7
    uint from_warp = get_local_size(0) - (get_local_id(0) & ~31);
    lane->warp = from_warp < 32 ? (1U << from_warp) - 1 : ~0U;
#endif
}

// The vote also brings a warp's lanes together each turn. Without it a compiler may make an inner loop of one
// particle's flights, at whose end the lanes would wait for the longest.
static inline bool koshi_warp_is_working(const KoshiLane *lane) {
    int working = lane->working;
#if KOSHI_NVIDIA >= 7
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; vote.sync.any.pred p, p, %1; selp.s32 %0, 1, 0, p; }"
                 : "+r"(working)
                 : "r"(lane->warp));
#endif
    return working;
}

// Three ways to deal out the histories. Once a batch has stopped, there are no more.
static inline int koshi_take_in_turn(KoshiLane *lane) {
    return koshi_peek(&lane->totals->stopped) ? INT_MAX
                                              : (int)get_global_id(0) + (int)get_global_size(0) * lane->taken++;
}

// A group has every so-many-th chunk: neighbours in the bank are alike, so a run of them would be an unfair share.
static inline int koshi_take_from_group(KoshiLane *lane, local int *taken) {
    uint turn = atomic_inc(taken), groups = get_num_groups(0);
    if (turn % KOSHI_CHUNK == 0 && koshi_peek(&lane->totals->stopped))
        atomic_max(taken, lane->batch.histories / groups + 2 * KOSHI_CHUNK);
    return (turn / KOSHI_CHUNK * groups + (uint)get_group_id(0)) * KOSHI_CHUNK + turn % KOSHI_CHUNK;
}

static inline int koshi_take_from_all(KoshiLane *lane) {
    if (++lane->taken % KOSHI_CHUNK == 1)
        return koshi_peek(&lane->totals->stopped) ? INT_MAX : atomic_add(&lane->totals->taken, KOSHI_CHUNK);
    return lane->history + 1;
}

// One draw serves all of a particle's calls of bank: each still makes its due on average, and their total varies less.
static inline void koshi_start_particle(KoshiLane *lane) {
    lane->next_copy = koshi_draw(lane);
}

static inline int koshi_whole_copies(KoshiLane *lane, koshi_real mean) {
    lane->next_copy = fma(-lane->batch.bank_share, (float)mean, lane->next_copy);
    if (!(lane->next_copy < 0))
        return 0;
    int copies = (int)fmin(ceil(-lane->next_copy), 0x1p24f);
    lane->next_copy += copies;
    return copies;
}

// A history's stream starts where SplitMix64 (Steele, Lea and Flood 2014) puts its number.
static inline bool koshi_start_history(KoshiLane *lane, int history) {
    if (lane->history >= 0 && lane->batch.segments)
        lane->broods[lane->history] = lane->brood;
    lane->all_events += lane->events;
    lane->events = lane->brood = 0;
    lane->history = history;
    ulong mixed = lane->batch.key + (ulong)history * 0x9E3779B97F4A7C15UL;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9UL;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBUL;
    lane->stream = mixed ^ mixed >> 31;
    koshi_start_particle(lane);
    return lane->working = history < lane->batch.histories;
}

static inline void koshi_note_fault(KoshiLane *lane, int site) {
    lane->fault = lane->fault ? lane->fault : site;
}

// False once the lane has nothing more to do, or must not go on.
static inline bool koshi_tick(KoshiLane *lane) {
    lane->events += lane->working;
    return lane->working &= !(lane->fault | lane->stopped) && lane->events <= lane->batch.max_events;
}

// Word k of a lane's entry lies beside the other lanes'. The first says how many particles it stands for, with a minus
// sign if they have yet to be born.
static inline global int *koshi_stack_word(const KoshiLane *lane, int entry, int words, int k) {
    return lane->stack + (entry * (words + 1) + k) * (int)get_global_size(0) + (int)get_global_id(0);
}

static inline void koshi_push(KoshiLane *lane, const int *record, int words, int copies, bool unborn) {
    if (lane->waiting == lane->batch.stack_depth) {
        lane->stopped = KOSHI_STOP_STACK;
        return;
    }
    *koshi_stack_word(lane, lane->waiting, words, 0) = unborn ? -copies : copies;
#pragma unroll
    for (int k = 0; k < words; k++)
        *koshi_stack_word(lane, lane->waiting, words, k + 1) = record[k];
    lane->waiting++;
}

// Gives whether the particle has yet to be born.
static inline bool koshi_pop(KoshiLane *lane, int *record, int words) {
    global int *count = koshi_stack_word(lane, lane->waiting - 1, words, 0);
#pragma unroll
    for (int k = 0; k < words; k++)
        record[k] = *koshi_stack_word(lane, lane->waiting - 1, words, k + 1);
    int copies = *count;
    *count = copies < 0 ? copies + 1 : copies - 1;
    lane->waiting -= copies == 1 || copies == -1;
    koshi_start_particle(lane);
    return copies < 0;
}

static inline void koshi_read_site(const KoshiLane *lane, int *record, int words) {
#pragma unroll
    for (int k = 0; k < words; k++)
        record[k] = lane->source[(long)lane->history * words + k];
}

// A site has its parent's number and its place in the brood, from which the bank is put in order. A full segment still
// counts, so that the host knows how far to grow it.
static inline void koshi_bank(KoshiLane *lane, const int *record, int words, int copies) {
    int segment = (int)get_group_id(0) & (lane->batch.segments - 1);
    uint slot = atomic_add(&lane->totals->filled[segment * KOSHI_COUNTER_STRIDE], copies);
    uint end = min(slot + copies, (uint)lane->batch.segment_sites);
#pragma unroll 1
    for (; slot < end; slot++) {
        global int *site = lane->bank + ((long)segment * lane->batch.segment_sites + slot) * (words + 2);
        site[0] = lane->history;
        site[1] = lane->brood++;
#pragma unroll
        for (int k = 0; k < words; k++)
            site[k + 2] = record[k];
    }
}
