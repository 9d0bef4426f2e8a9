// A lane: a work-item that follows one history after another.
typedef struct {
    KoshiBatch batch;
    global KoshiTotals *totals;
    global long *sums; // this work-group's copy
    global const koshi_real *scales;
    global const int *source;
    global int *bank, *offspring, *stack;

    bool working, starts; // will it start a particle in this turn?
    int stopped, fault;   // for want of stack; at this site
    uint warp;
    int number, lanes; // among all the lanes that run
    int dealt;         // the history that it starts next
    int next, left;    // among the histories that its warp has taken
    long all_events;

    // Of the history
    int history, events, banked;
    int waiting;     // entries on the stack
    ulong stream;    // the generator's state
    float next_copy; // how many more copies bank must be asked for before it makes one
} KoshiLane;

// MWC64X (David Thomas): multiply-with-carry, with the carry mixed into the output. Its period is about 2^63.
#define KOSHI_MULTIPLIER 4294883355U

static inline uint koshi_draw_bits(KoshiLane *lane) {
    uint low = (uint)lane->stream, carry = (uint)(lane->stream >> 32);
#if KOSHI_NVIDIA
    asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(lane->stream) : "r"(low), "r"(KOSHI_MULTIPLIER), "l"((ulong)carry));
#else
    lane->stream = (ulong)low * KOSHI_MULTIPLIER + carry;
#endif
    return low ^ carry;
}

// A history's stream starts where SplitMix64 (Steele, Lea and Flood 2014) puts its number. Two states never move: 0,
// and the highest that the generator has.
static inline ulong koshi_stream(ulong key, int history) {
    ulong mixed = key + (uint)history * KOSHI_KEY_STEP;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9UL;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBUL;
    mixed ^= mixed >> 31;
    return upsample(mul_hi((uint)(mixed >> 32), KOSHI_MULTIPLIER - 2) + 1, (uint)mixed);
}

// A draw lies strictly between 0 and 1.
static inline koshi_real koshi_draw(KoshiLane *lane) {
#if KOSHI_REAL_BITS == 64
    ulong high = koshi_draw_bits(lane);
    return (double)(long)(high << 21 | koshi_draw_bits(lane) >> 11 | 1) * 0x1p-53;
#else
    return fma((float)koshi_draw_bits(lane), 0x1.fffffep-33f, 0x1p-33f);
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

static inline void koshi_open_lane(KoshiLane *lane, KoshiBatch batch, global long *totals,
                                   global const koshi_real *scales, global const int *source, global int *bank,
                                   global int *offspring, global int *stack, int group) {
    int together = get_num_groups(1), own = get_group_id(1); // among the batches of the launch
    batch.key = together > 1 ? ((global const ulong *)source)[own] : batch.key;
    totals += own * batch.pitch;
    stack += own * batch.stack_words;
    global long *sums = totals + batch.first_sum + (int)get_group_id(0) % batch.copies * together * batch.pitch;
    *lane = (KoshiLane){batch,
                        (global KoshiTotals *)totals,
                        sums,
                        scales,
                        source,
                        bank,
                        offspring,
                        stack,
                        .working = true,
                        .history = -1,
                        .number = get_global_id(0),
                        .lanes = get_global_size(0)};
#if KOSHI_NVIDIA >= 7
    uint from_warp = group - (get_local_id(0) & ~31);
    lane->warp = group % 32 && from_warp < 32 ? (1U << from_warp) - 1 : ~0U;
#endif
}

// The lanes of this lane's warp for which something holds, as bits. Where there are no warps, a lane is its own warp.
static inline uint koshi_ballot(const KoshiLane *lane, bool holds) {
    uint bits = holds;
#if KOSHI_NVIDIA >= 7
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, %1; }"
                 : "+r"(bits)
                 : "r"(lane->warp));
#endif
    return bits;
}

static inline int koshi_take_chunk(const KoshiLane *lane) {
#if KOSHI_NVIDIA >= 7
    int first = get_local_id(0) % 32 == 0 ? atomic_add(&lane->totals->taken, lane->batch.chunk) : 0;
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, %1;" : "+r"(first) : "r"(lane->warp));
    return first;
#else
    return atomic_add(&lane->totals->taken, lane->batch.chunk);
#endif
}

static inline void koshi_deal_histories(KoshiLane *lane, bool wants) {
    uint wanting = koshi_ballot(lane, wants), below = KOSHI_NVIDIA >= 7 ? (1U << get_local_id(0) % 32) - 1 : 0;
    int count = popcount(wanting), rank = popcount(wanting & below);
    lane->dealt = lane->next + rank;
    if (count > lane->left) {
        lane->next = koshi_take_chunk(lane) - lane->left;
        lane->dealt = rank < lane->left ? lane->dealt : lane->next + rank;
        lane->left += lane->batch.chunk;
    }
    lane->next += count;
    lane->left -= count;
}

static inline void koshi_thin_warp(KoshiLane *lane) {
    lane->working = KOSHI_NVIDIA < 7 || get_local_id(0) % 32 < lane->batch.chunk;
}

// Begins a turn, and gives whether the warp has more to do. All its lanes wait while any lane starts a particle, so
// starts are put off until a few lanes are idle. The ballots also bring the lanes together each turn: without them a
// compiler may make an inner loop of one particle's flights, at whose end all lanes would wait for the longest.
static inline bool koshi_next_turn(KoshiLane *lane, bool alive, int least_idle) {
    bool idle = lane->working && !alive;
    uint flying = koshi_ballot(lane, alive), idlers = koshi_ballot(lane, idle);
    lane->starts = false;
    if (!flying || popcount(idlers) >= least_idle) {
        lane->starts = idle;
        koshi_deal_histories(lane, idle && !lane->waiting);
    }
    return flying | idlers;
}

// Begins a turn of the plain schedule, where each lane has every so-many-th history.
static inline bool koshi_next_own_turn(KoshiLane *lane, bool alive) {
    lane->starts = !alive;
    if (!alive && !lane->waiting)
        lane->dealt = atomic_or(&lane->totals->stopped, 0) ? INT_MAX : lane->number + lane->lanes * lane->next++;
    return lane->working;
}

// On a CPU one work-item keeps a pack of lanes. It takes the lowest of the lanes that need its attention.
static inline int koshi_attend(KoshiLane *lane, int *attention, int width) {
    uint marks = *attention;
    int which = 31 - clz(marks & -marks);
    *attention = marks & (marks - 1);
    lane->number = get_global_id(0) * width + which;
    lane->lanes = get_global_size(0) * width;
    return which;
}

static inline bool koshi_needs_particle(KoshiLane *lane, bool alive) {
    lane->working &= !lane->stopped;
    if (!lane->working || alive)
        return false;
    koshi_deal_histories(lane, !lane->waiting);
    return true;
}

static inline int koshi_mark(int marks, bool holds, int which) {
    return marks | (uint)holds << which;
}

static inline bool koshi_is_marked(int marks, int which) {
    return marks >> which & 1;
}

// One draw serves all of a particle's calls of bank: each still makes its due on average, and their total varies less.
static inline void koshi_start_particle(KoshiLane *lane) {
    lane->next_copy = koshi_draw(lane);
}

static inline int koshi_whole_copies(KoshiLane *lane, koshi_real mean) {
    lane->next_copy = fma(-lane->batch.bank_share, (float)mean, lane->next_copy);
    float owed = -lane->next_copy, copies = owed > 0 ? ceil(owed < 0x1p24f ? owed : 0x1p24f) : 0;
    lane->next_copy += copies;
    return (int)copies;
}

static inline bool koshi_start_history(KoshiLane *lane) {
    if (lane->history >= 0 && lane->batch.segments)
        lane->offspring[lane->history] = lane->banked;
    lane->all_events += lane->events;
    lane->events = lane->banked = 0;
    lane->history = lane->dealt;
    lane->stream = koshi_stream(lane->batch.key, lane->history);
    koshi_start_particle(lane);
    return lane->working = lane->history < lane->batch.histories;
}

static inline void koshi_note_fault(KoshiLane *lane, int site) {
    lane->fault = lane->fault ? lane->fault : site;
}

// Counts an event of the history.
static inline bool koshi_tick(KoshiLane *lane) {
    return ++lane->events <= lane->batch.max_events;
}

// False if the lane must not go on.
static inline bool koshi_end_event(KoshiLane *lane) {
    return lane->working = koshi_tick(lane) && !(lane->fault | lane->stopped);
}

// Word k of a lane's entry lies beside the other lanes'. The first word says how many particles it stands for, with a
// minus sign if they have yet to be born.
static inline global int *koshi_stack_word(const KoshiLane *lane, int entry, int words, int k) {
    return lane->stack + (entry * (words + 1) + k) * lane->lanes + lane->number;
}

static inline void koshi_push(KoshiLane *lane, const int *record, int words, int copies, bool unborn) {
    if (lane->waiting == lane->batch.stack_depth) {
        lane->stopped = 1;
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

// The rest of the chunk will be wanted soon.
static inline void koshi_read_site(const KoshiLane *lane, int *record, int words) {
    koshi_prefetch(lane->source + (long)min(lane->history + KOSHI_CHUNK / 4, lane->batch.histories - 1) * words);
#pragma unroll
    for (int k = 0; k < words; k++)
        record[k] = lane->source[(long)lane->history * words + k];
}

// A site has its parent's number and its place among that parent's offspring, from which the bank is put in order. A
// full segment still counts, so that the host knows how far to grow it.
static inline void koshi_bank(KoshiLane *lane, const int *record, int words, int copies) {
    int segment = (uint)lane->history / KOSHI_CHUNK & (lane->batch.segments - 1);
    uint slot = atomic_add(&lane->totals->filled[segment * KOSHI_COUNTER_STRIDE], copies);
    uint end = min(slot + copies, (uint)lane->batch.segment_sites);
#pragma unroll 1
    for (; slot < end; slot++) {
        global int *site = lane->bank + ((long)segment * lane->batch.segment_sites + slot) * (words + 2);
        site[0] = lane->history;
        site[1] = lane->banked++;
#pragma unroll
        for (int k = 0; k < words; k++)
            site[k + 2] = record[k];
    }
}
