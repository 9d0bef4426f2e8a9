// The runtime sets this where ranks share out the grid, so that a run on one rank pays nothing for rays that pass
// between ranks.
#ifndef KOSHI_SPLIT
#define KOSHI_SPLIT 0
#endif

// A walk: where a work-item is among a ray's crossings. What a model doesn't read of it costs nothing.
typedef struct {
    koshi_real length, share;
    int code;
    int edge; // how many times its direction has moved sideways, counted on from the bundles before
} __attribute__((aligned(KOSHI_REAL_BITS == 64 ? 8 : 16))) KoshiSegment;

typedef struct {
    KoshiSweep sweep;
    global const char *pattern;
    KoshiBundle bundle;
    int at[3]; // on the bundle's axes
    long cell;
    int number, code, edge; // of the segment

    koshi_real length, share, direction[3], entry[3];
    int index[3], entering, leaving;
    bool is_fresh;

    // From an origin: the planes passed on each axis, and the distance so far
    int passed[3];
    koshi_real flown;

    // Relayed between ranks
    global KoshiRelayed *relayed;
    int which;
    bool goes_on;

    // In a tile
    int tile[2], member, ticket, bank;
    bool is_inside;

    // Among rows
    global koshi_real *scratch;
    int values, deposits, scalars, first_row, end_row;
} KoshiWalk;

KOSHI_INLINE koshi_real koshi_hold_int(int value) {
#if KOSHI_REAL_BITS == 64
    return value;
#else
    return as_float(value);
#endif
}

KOSHI_INLINE int koshi_held_int(koshi_real held) {
#if KOSHI_REAL_BITS == 64
    return (int)held;
#else
    return as_int(held);
#endif
}

KOSHI_INLINE int koshi_higher_peak(int peak, koshi_real deposit) {
#if KOSHI_NVIDIA >= 8 && KOSHI_REAL_BITS == 32
    return as_int(koshi_maxf(as_float(peak), fabs(deposit)));
#else
    return max(peak, koshi_magnitude(deposit));
#endif
}

// Where deposits come to 0 in fixed point, some part of them that is not all zeros came to 0 or less.
KOSHI_INLINE int koshi_may_hide(int so_far, koshi_real deposit, koshi_real scale) {
    return max(so_far, deposit * scale < 1 ? koshi_magnitude(deposit) : 0);
}

KOSHI_INLINE int koshi_sum_may_hide(int so_far, int peak, long sum) {
    return so_far | ((sum <= 0) & (peak != 0));
}

// A deposit that is too large has raised the peak, and the sweep will be done again; or this pass is for fainter cells
// than its own. Some devices then convert it to an end of the range, and other devices need a test.
KOSHI_INLINE long koshi_to_fixed(koshi_real deposit, koshi_real scale) {
    koshi_real scaled = deposit * scale;
#if !KOSHI_NVIDIA && !defined(__AVX512DQ__)
    scaled = fabs(scaled) < 0x1p62f ? scaled : 0;
#endif
#if KOSHI_REAL_BITS == 32 && defined(__AVX2__) && !defined(__AVX512DQ__)
    // These vectors convert only to ints. Both parts are exact.
    int high = (int)(scaled * 0x1p-31f);
    return high * 0x80000000L + (int)fma((float)high, -0x1p31f, scaled);
#else
    return (long)scaled;
#endif
}

KOSHI_INLINE long koshi_cell(KoshiSweep sweep, bool turned, int x, int y, int z) {
    long plane = (long)sweep.cells[0] * sweep.cells[1];
    return turned ? sweep.volume / 2 + ((long)x * sweep.cells[2] + z) * sweep.cells[1] + y
                  : z * plane + (long)y * sweep.cells[0] + x;
}

KOSHI_INLINE void koshi_stage(KoshiSweep sweep, global koshi_real *staged, int which, int x, int y, int z,
                              koshi_real value) {
    staged[which * sweep.volume + koshi_cell(sweep, false, x, y, z)] = value;
    if (sweep.turned)
        staged[which * sweep.volume + koshi_cell(sweep, true, x, y, z)] = value;
}

// The cells' values so far follow the totals. The fields must stay as they are until the last pass.
KOSHI_INLINE global koshi_real *koshi_value_so_far(KoshiSweep sweep, global long *totals, int deposits, int which,
                                                   int x, int y, int z) {
    return (global koshi_real *)(totals + deposits * sweep.volume) + which * (sweep.volume >> sweep.turned) +
           koshi_cell(sweep, false, x, y, z);
}

KOSHI_INLINE koshi_real koshi_deposited(KoshiSweep sweep, global long *totals, int deposits, int which, int x, int y,
                                        int z) {
    return *koshi_value_so_far(sweep, totals, deposits, which, x, y, z);
}

// A later pass replaces only the values that were faint. Where large deposits cancel, they overflow its scale; its
// value then disagrees with the earlier value, which stays.
KOSHI_INLINE void koshi_survey(KoshiSweep sweep, global long *totals, int deposits, int which, int x, int y, int z,
                               global const koshi_real *scales, global int *peaks) {
    global koshi_real *kept = koshi_value_so_far(sweep, totals, deposits, which, x, y, z);
    global const ulong *sums = (global const ulong *)totals + which * sweep.volume;
    long total = sums[koshi_cell(sweep, false, x, y, z)] + (sweep.turned ? sums[koshi_cell(sweep, true, x, y, z)] : 0);
    scales += which;
    koshi_real value = scales[KOSHI_QUANTUM * deposits] * (koshi_real)total,
               was_faint = scales[KOSHI_WAS_FAINT * deposits];
    if (was_faint == 0 || (total && fabs(*kept) < was_faint && fabs(value - *kept) <= scales[KOSHI_DOUBT * deposits]))
        *kept = value;
    if (fabs(*kept) < scales[KOSHI_FAINT * deposits])
        koshi_report_peak(peaks + deposits + (*kept == 0 ? KOSHI_DARK_CELLS : KOSHI_FAINT_CELLS), 1);
}

KOSHI_INLINE void koshi_deposit(const KoshiWalk *ray, global long *totals, int which, long value) {
    if (value)
        koshi_add_atomically(totals + which * ray->sweep.volume + ray->cell, value);
}

KOSHI_INLINE void koshi_open_walk(KoshiWalk *ray, KoshiSweep sweep, global const long *pattern) {
    *ray = (KoshiWalk){sweep, (global const char *)pattern, .number = -1};
}

KOSHI_INLINE void koshi_open_bundle(KoshiWalk *ray, int number) {
    ray->bundle = ((global const KoshiBundle *)ray->pattern)[number];
}

KOSHI_INLINE void koshi_find_cell(KoshiWalk *ray) {
    const KoshiBundle *bundle = &ray->bundle;
    ray->cell = bundle->first_cell + ray->at[0] * bundle->stride[0] + ray->at[1] * bundle->stride[1] +
                ray->at[2] * bundle->stride[2];
}

KOSHI_INLINE int koshi_first_segment(const KoshiWalk *ray, int layer, int phase) {
    return (
        (global const int *)(ray->pattern + ray->sweep.starts))[ray->bundle.first_start + layer * KOSHI_PHASES + phase];
}

KOSHI_INLINE void koshi_take_segment(KoshiWalk *ray, int number) {
    KoshiSegment segment = ((global const KoshiSegment *)(ray->pattern + ray->sweep.segments))[number];
    int direction = ray->bundle.first_direction + (segment.code >> KOSHI_PLACE_SHIFT) / ray->sweep.places;
    ray->number = number;
    ray->length = segment.length;
    ray->share = segment.share;
    ray->code = segment.code;
    ray->edge = segment.edge;
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        ray->direction[axis] =
            ((global const koshi_real *)(ray->pattern + ray->sweep.directions))[3 * direction + axis];
}

KOSHI_INLINE int koshi_side_among(const KoshiWalk *ray, int bits) {
    return bits & 1 ? ray->bundle.side[0] : bits & 2 ? ray->bundle.side[1] : ray->bundle.side[2];
}

// The bits of a code for which the box ends at a side of the grid.
KOSHI_INLINE int koshi_outer_sides(const KoshiWalk *ray) {
    return KOSHI_SPLIT ? ray->bundle.open & ~ray->bundle.shared : ray->bundle.open;
}

// What follows from the segment's code and the cell.
KOSHI_INLINE void koshi_find_sides(KoshiWalk *ray) {
    const KoshiBundle *bundle = &ray->bundle;
    int first = 1 | (ray->at[1] == 0) << 1 | (ray->at[2] == 0) << 2, along[3];
    int last = 1 | (ray->at[1] == bundle->extent[1] - 1) << 1 | (ray->at[2] == bundle->extent[2] - 1) << 2;
    int enters = ray->code & (koshi_outer_sides(ray) & first * KOSHI_ENTERS),
        leaves = ray->code & (koshi_outer_sides(ray) & last * KOSHI_LEAVES);
    ray->is_fresh = enters;
    ray->entering = enters ? koshi_side_among(ray, enters) : -1;
    ray->leaving = leaves ? koshi_side_among(ray, leaves >> 3) ^ 1 : -1;
#pragma unroll
    for (int k = 0; k < 3; k++)
        along[k] = bundle->side[k] & 1 ? bundle->extent[k] - 1 - ray->at[k] : ray->at[k];
    int through = bundle->side[0] >> 1;
    ray->index[0] = through == 0 ? along[0] : along[1];
    ray->index[1] = through == 0 ? along[1] : through == 1 ? along[0] : along[2];
    ray->index[2] = through == 2 ? along[0] : along[2];
}

KOSHI_INLINE void koshi_find_entry(KoshiWalk *ray) {
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        ray->entry[axis] =
            ray->sweep.entries
                ? ray->index[axis] + (KOSHI_SPLIT ? ray->sweep.origin[axis] : 0) +
                      ((global const koshi_real *)(ray->pattern + ray->sweep.entries))[3 * ray->number + axis]
                : 0;
}

KOSHI_INLINE void koshi_locate(KoshiWalk *ray) {
    koshi_find_sides(ray);
    koshi_find_entry(ray);
}

// ---- A ray a work-item. The steps give its next segment, or false where the ray or the box ends.

KOSHI_INLINE bool koshi_leaves_box(KoshiWalk *ray, const int cell[3]) {
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        ray->goes_on |= KOSHI_SPLIT && (uint)(cell[axis] - ray->sweep.origin[axis]) >= ray->sweep.cells[axis];
    return ray->goes_on;
}

// Turns the grid's indices into the box's indices.
KOSHI_INLINE void koshi_enter_box(KoshiWalk *ray) {
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        ray->index[axis] -= KOSHI_SPLIT ? ray->sweep.origin[axis] : 0;
    ray->cell = koshi_cell(ray->sweep, false, ray->index[0], ray->index[1], ray->index[2]);
}

KOSHI_INLINE bool koshi_step_in_parallel(KoshiWalk *ray) {
    const int *extent = ray->bundle.extent;
    if (!KOSHI_SPLIT && ray->number < 0) {
        koshi_open_bundle(ray, ray->sweep.first_bundle + get_global_id(1));
        ray->at[1] = get_global_id(0) * ray->sweep.spread % extent[1];
        ray->at[2] = get_global_id(0) * ray->sweep.spread / extent[1];
        if (ray->at[2] >= extent[2])
            return false;
        ray->number = koshi_first_segment(ray, 0, 0) - 1;
    } else if (ray->code & KOSHI_LEAVES) {
        return false;
    }
    ray->at[0] += (ray->code & KOSHI_NEXT_LAYER) != 0;
#pragma unroll
    for (int k = 1; k < 3; k++)
        if (ray->code & KOSHI_LEAVES << k)
            ray->at[k] = ray->at[k] + 1 < extent[k] ? ray->at[k] + 1 : 0;
    koshi_take_segment(ray, ray->number + 1);
    koshi_find_cell(ray);
    koshi_find_sides(ray);
    if (KOSHI_SPLIT) {
        if (koshi_leaves_box(ray, ray->index))
            return false;
        koshi_enter_box(ray);
    }
    koshi_find_entry(ray);
    return true;
}

KOSHI_INLINE void koshi_count_crossings(const KoshiWalk *ray, global int *counters) {
    int crossings = KOSHI_SPLIT && ray->goes_on ? 0 : ray->number + 1;
    if (crossings && koshi_carry(atomic_add((global uint *)counters + KOSHI_CROSSINGS_LOW, crossings), crossings))
        atomic_inc(counters + KOSHI_CROSSINGS_HIGH);
}

KOSHI_INLINE global const koshi_real *koshi_fan(const KoshiWalk *ray) {
    return (global const koshi_real *)ray->pattern + (KOSHI_SPLIT ? ray->which : get_global_id(0)) * KOSHI_FAN_REALS;
}

// Each plane's distance is computed afresh, so no rounding adds up. Planes that are met together are passed together.
KOSHI_INLINE bool koshi_step_from_origin(KoshiWalk *ray) {
    if (get_global_id(0) >= ray->sweep.count || (ray->number >= 0 && ray->leaving >= 0))
        return false;
    if (KOSHI_SPLIT && koshi_leaves_box(ray, ray->at))
        return false;
    global const koshi_real *fan = koshi_fan(ray);
    koshi_real plane[3];
    ray->is_fresh = ++ray->number == 0;
    ray->entering = ray->leaving = -1;
    ray->share = fan[KOSHI_FAN_WEIGHT];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        ray->direction[axis] = fan[KOSHI_FAN_DIRECTION + axis];
        ray->entry[axis] = fan[KOSHI_FAN_ORIGIN + axis];
        ray->index[axis] = ray->is_fresh ? (int)fan[KOSHI_FAN_CELL + axis] : ray->at[axis];
        plane[axis] = fma((koshi_real)ray->passed[axis], fan[KOSHI_FAN_STEP + axis], fan[KOSHI_FAN_FIRST + axis]);
    }
    koshi_real nearest = fmin(fmin(plane[0], plane[1]), plane[2]);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        bool passes = plane[axis] == nearest, rises = ray->direction[axis] > 0;
        int next = ray->index[axis] + (passes ? (rises ? 1 : -1) : 0), cells = ray->sweep.grid[axis];
        ray->passed[axis] += passes;
        ray->at[axis] = next < 0 ? cells - 1 : next < cells ? next : 0;
        if ((next < 0 || next == cells) && ray->sweep.open >> axis & 1)
            ray->leaving = 2 * axis + rises;
    }
    ray->length = nearest - ray->flown;
    ray->flown = nearest;
    koshi_enter_box(ray);
    return true;
}
