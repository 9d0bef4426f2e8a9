// The V-cycle on the coarse grids of a uniform grid, a step at a time. A work-item of a CPU takes whole stretches of
// rows, in vector loops. On a GPU the work-items along x share each stretch.
typedef struct {
    int first, end, j, k, component;
} KoshiSpan;

// KOSHI_STORE gives `use` each cell's `value`, as `found`. A GPU starts the loads of two cells before it stores any.
#if KOSHI_BY_CORES
#define KOSHI_STRETCH 4096
#define KOSHI_ALONG(i, span) for (int i = (span).first; i < (span).end; i++)
#define KOSHI_STORE(i, span, value, use)                                                                               \
    KOSHI_ALONG(i, span) {                                                                                             \
        const KoshiCoarse found = value;                                                                               \
        use;                                                                                                           \
    }
#else
#define KOSHI_STRETCH KOSHI_GPU_STRETCH
#define KOSHI_ALONG(i, span) for (int i = (span).first + get_local_id(0); i < (span).end; i += KOSHI_SPAN_LANES)
#define KOSHI_STORE(i, span, value, use)                                                                               \
    for (int start = (span).first + get_local_id(0); start < (span).end; start += 2 * KOSHI_SPAN_LANES) {              \
        KoshiCoarse values[2];                                                                                         \
        _Pragma("unroll") for (int k = 0; k < 2; k++) {                                                                \
            const int i = min(start + k * KOSHI_SPAN_LANES, (span).end - 1);                                           \
            values[k] = value;                                                                                         \
        }                                                                                                              \
        _Pragma("unroll") for (int k = 0; k < 2; k++) {                                                                \
            const int i = start + k * KOSHI_SPAN_LANES;                                                                \
            const KoshiCoarse found = values[k];                                                                       \
            if (i < (span).end)                                                                                        \
                use;                                                                                                   \
        }                                                                                                              \
    }
#endif

KOSHI_INLINE long koshi_row_place(global const KoshiBoxLevel *level, int array, int component, int j, int k) {
    return level->origin + array * level->array + component * level->volume + k * level->plane + j * level->row;
}

// How far off the next cell lies along an axis, below or above.
KOSHI_INLINE long koshi_toward(global const KoshiBoxLevel *level, int axis, int index, int way) {
    const long stride = axis == 0 ? 1 : axis == 1 ? level->row : level->plane;
    const int last = level->cells[axis] - 1;
    return level->wraps[axis] && index == (way < 0 ? 0 : last) ? -way * last * stride : way * stride;
}

// Most rows of many problems have the same coefficients. Those all read one row's, which stay in the cache. The padding
// before a row's sources says whether it is such a one.
KOSHI_INLINE long koshi_typical_row(global const KoshiBoxLevel *level, int component) {
    return koshi_row_place(level, 0, component, level->first[1] + (level->end[1] - level->first[1]) / 3,
                           level->first[2] + (level->end[2] - level->first[2]) / 3);
}

KOSHI_INLINE long koshi_likeness(global const KoshiBoxLevel *level) {
    return KOSHI_SOURCE_ARRAY * level->array + level->first[0] - 1;
}

KOSHI_INLINE global const KoshiCoarse *koshi_coefficients_of(global const KoshiBoxLevel *level,
                                                             global const KoshiCoarse *data,
                                                             global const KoshiCoarse *row, int component) {
    return row[koshi_likeness(level)] != 0 ? data + koshi_typical_row(level, component) : row;
}

typedef struct {
    KoshiCoarse relaxation, grounding, couplings[2 * KOSHI_GRID_DIMS];
} KoshiEquation;

KOSHI_INLINE void koshi_load_equation(KoshiEquation *equation, global const KoshiCoarse *cell, long array) {
    equation->relaxation = cell[KOSHI_RELAXATIONS * array];
    equation->grounding = fabs(cell[KOSHI_GROUNDING * array]);
#pragma unroll
    for (int side = 0; side < 2 * KOSHI_GRID_DIMS; side++)
        equation->couplings[side] = cell[(KOSHI_COUPLINGS + side) * array];
}

// In differences, the operator leaves a constant exactly alone.
KOSHI_INLINE KoshiCoarse koshi_relaxed(const KoshiEquation *equation, KoshiCoarse source, KoshiCoarse own,
                                       const KoshiCoarse *beside, KoshiMultigridStep step) {
    KoshiCoarse image = equation->grounding * own;
#pragma unroll
    for (int side = 0; side < 2 * KOSHI_GRID_DIMS; side++)
        image += equation->couplings[side] * (own - beside[side]);
    const KoshiCoarse residual = source - image, smoothed = own + step.weight * equation->relaxation * residual;
    return step.action == KOSHI_SMOOTH ? smoothed : residual;
}

typedef struct {
    global const KoshiCoarse *coefficients, *sources, *old;
    long array, apart[4];
} KoshiRelaxedRow;

KOSHI_INLINE KoshiCoarse koshi_relaxed_in_row(const KoshiRelaxedRow *row, int i, long west, long east,
                                              KoshiMultigridStep step) {
    KoshiEquation equation;
    koshi_load_equation(&equation, row->coefficients + i, row->array);
    KoshiCoarse beside[2 * KOSHI_GRID_DIMS] = {row->old[i + west], row->old[i + east]};
#pragma unroll
    for (int side = 2; side < 2 * KOSHI_GRID_DIMS; side++)
        beside[side] = row->old[i + row->apart[side - 2]];
    return koshi_relaxed(&equation, row->sources[i], row->old[i], beside, step);
}

// A span has too few loads in flight to keep a GPU's memory busy. So each brings a far later one's into the cache.
KOSHI_INLINE void koshi_prefetch_span(const KoshiRelaxedRow *row, int first) {
    enum { AHEAD = 1 << 20, HALF = KOSHI_SPAN_LANES / 2, APART = KOSHI_GPU_STRETCH / (HALF - 2) + 1 };
    const int lane = get_local_id(0);
    if (row->array > AHEAD)
        koshi_prefetch((lane < HALF ? row->sources : row->old) + first + AHEAD + lane % HALF * APART);
}

KOSHI_INLINE void koshi_relax_span(global const KoshiBoxLevel *level, global KoshiCoarse *data, KoshiMultigridStep step,
                                   KoshiSpan span) {
    global KoshiCoarse *start = data + koshi_row_place(level, 0, span.component, span.j, span.k);
    const KoshiRelaxedRow row = {koshi_coefficients_of(level, data, start, span.component),
                                 start + KOSHI_SOURCE_ARRAY * level->array,
                                 start + step.from * level->array,
                                 level->array,
                                 {koshi_toward(level, 1, span.j, -1), koshi_toward(level, 1, span.j, 1),
                                  koshi_toward(level, 2, span.k, -1), koshi_toward(level, 2, span.k, 1)}};
    global KoshiCoarse *result = start + step.to * row.array;
#if KOSHI_BY_CORES
    KOSHI_VECTORISE
#else
    koshi_prefetch_span(&row, span.first);
#endif
    KOSHI_STORE(i, span, koshi_relaxed_in_row(&row, i, -1, 1, step), result[i] = found)
    // The ends of a periodic row are done again, with their true neighbours.
    for (int i = span.first; level->wraps[0] && i < span.end; i += max(span.end - 1 - span.first, 1))
        if (KOSHI_BY_CORES || (i - span.first) % KOSHI_SPAN_LANES == get_local_id(0))
            result[i] =
                koshi_relaxed_in_row(&row, i, koshi_toward(level, 0, i, -1), koshi_toward(level, 0, i, 1), step);
}

// The rows of a span's children. One that is missing or not wanted counts as 0 times the first.
typedef struct {
    global const KoshiCoarse *rows[4];
    KoshiCoarse shares[4], low, high; // the last two are those of a pair along x
} KoshiChildren;

KOSHI_INLINE KoshiCoarse koshi_column_sum(const KoshiChildren *children, long i) {
    KoshiCoarse sum = children->shares[0] * children->rows[0][i];
#pragma unroll
    for (int r = 1; r < 1 << (KOSHI_GRID_DIMS - 1); r++)
        sum += children->shares[r] * children->rows[r][i];
    return sum;
}

// A coupling is summed over only the children on its side.
KOSHI_INLINE bool koshi_is_summed(int side, int axis, int child, global const int *starts) {
    return child < starts[1] &&
           (side == 2 * axis ? child == starts[0] : side != 2 * axis + 1 || child + 1 == starts[1]);
}

KOSHI_INLINE void koshi_find_children(KoshiChildren *children, global const KoshiBoxLevel *level,
                                      global const int *tables, global const KoshiCoarse *fine, KoshiMultigridStep step,
                                      KoshiSpan span) {
    global const int *along_y = tables + level->starts[1] + span.j, *along_z = tables + level->starts[2] + span.k;
    const int side = step.to - KOSHI_COUPLINGS;
#pragma unroll
    for (int r = 0; r < 1 << (KOSHI_GRID_DIMS - 1); r++) {
        const int j = along_y[0] + r % 2, k = KOSHI_GRID_DIMS > 2 ? along_z[0] + r / 2 : 0;
        const bool is_summed =
            koshi_is_summed(side, 1, j, along_y) && (KOSHI_GRID_DIMS < 3 || koshi_is_summed(side, 2, k, along_z));
        children->rows[r] = fine + koshi_row_place(level - 1, step.from, span.component, is_summed ? j : along_y[0],
                                                   is_summed || KOSHI_GRID_DIMS < 3 ? k : along_z[0]);
        children->shares[r] = is_summed;
    }
    children->low = side != 1;
    children->high = side != 0;
}

KOSHI_INLINE KoshiCoarse koshi_sum_of_children(const KoshiChildren *children, int first, int last) {
    const KoshiCoarse low = koshi_column_sum(children, first), high = koshi_column_sum(children, last);
    return last > first ? children->low * low + children->high * high : low;
}

KOSHI_INLINE void koshi_restrict_span(global const KoshiBoxLevel *level, global const int *tables,
                                      global KoshiCoarse *data, global const KoshiCoarse *fine, KoshiMultigridStep step,
                                      KoshiSpan span) {
    KoshiChildren children;
    koshi_find_children(&children, level, tables, fine, step, span);
    global KoshiCoarse *row = data + koshi_row_place(level, 0, span.component, span.j, span.k);
    global KoshiCoarse *sums = row + step.to * level->array, *first_sweep = row + KOSHI_SCRATCH_ARRAY * level->array;
    global const KoshiCoarse *relaxations =
        koshi_coefficients_of(level, data, row, span.component) + KOSHI_RELAXATIONS * level->array;
#if KOSHI_BY_CORES
    const int paired = level->is_paired ? clamp(level[-1].cells[0] / 2, span.first, span.end) : span.first;
    KOSHI_VECTORISE
    for (long i = span.first; i < paired; i++) {
        const KoshiCoarse sum =
            children.low * koshi_column_sum(&children, 2 * i) + children.high * koshi_column_sum(&children, 2 * i + 1);
        sums[i] = sum;
        first_sweep[i] = step.weight * relaxations[i] * sum;
    }
    span.first = paired;
#endif
    global const int *starts = tables + level->starts[0];
    KOSHI_STORE(i, span, koshi_sum_of_children(&children, starts[i], starts[i + 1] - 1),
                first_sweep[i] = step.weight * relaxations[i] * (sums[i] = found))
}

// Level 0 takes the correction in place of its defect.
KOSHI_INLINE void koshi_prolong_span(global const KoshiBoxLevel *level, global const int *tables,
                                     global const KoshiCoarse *data, global KoshiCoarse *own, bool adds,
                                     KoshiSpan span) {
    global const KoshiCoarse *coarse =
        data + koshi_row_place(level + 1, KOSHI_SOLUTION_ARRAY, span.component, tables[level->parents[1] + span.j],
                               tables[level->parents[2] + span.k]);
    global KoshiCoarse *row = own + koshi_row_place(level, KOSHI_SOLUTION_ARRAY, span.component, span.j, span.k);
    global const int *parents = tables + level->parents[0];
#if KOSHI_BY_CORES
    const int paired = level[1].is_paired && span.first % 2 == 0 ? span.end / 2 * 2 : span.first;
    KOSHI_VECTORISE
    for (long i = span.first / 2; i < paired / 2; i++) {
        const KoshiCoarse low = row[2 * i] + coarse[i], high = row[2 * i + 1] + coarse[i];
        row[2 * i] = adds ? low : coarse[i];
        row[2 * i + 1] = adds ? high : coarse[i];
    }
    span.first = paired;
#endif
    KOSHI_STORE(i, span, adds ? row[i] + coarse[parents[i]] : coarse[parents[i]], row[i] = found)
}

// A work-item's share of the spans in a box, which it goes through in order.
typedef struct {
    int first[3], end[3];
    KoshiSpan span;
    uint row;
    long left;
} KoshiSpans;

KOSHI_INLINE void koshi_open_spans(KoshiSpans *spans, int components) {
    const uint stretches = (spans->end[0] - spans->first[0] + KOSHI_STRETCH - 1) / KOSHI_STRETCH;
    const uint rows = spans->end[1] - spans->first[1], planes = spans->end[2] - spans->first[2];
    const long count = (long)stretches * rows * planes * components;
#if KOSHI_BY_CORES
    const long first = count * get_group_id(0) / get_num_groups(0);
    spans->left = count * (get_group_id(0) + 1) / get_num_groups(0) - first;
#else
    const uint first = get_group_id(0) * KOSHI_SPANS_A_GROUP + get_local_id(1);
    spans->left = first < count;
#endif
    if (spans->left <= 0)
        return;
    spans->row = first / stretches;
    spans->span.first = spans->first[0] + first % stretches * KOSHI_STRETCH;
    spans->span.end = min(spans->span.first + KOSHI_STRETCH, spans->end[0]);
    spans->span.j = spans->first[1] + spans->row % rows;
    spans->span.k = spans->first[2] + spans->row / rows % planes;
    spans->span.component = spans->row / rows / planes;
}

KOSHI_INLINE void koshi_next_span(KoshiSpans *spans) {
    KoshiSpan *span = &spans->span;
    const bool ends_row = span->end == spans->end[0], ends_plane = ends_row && span->j + 1 == spans->end[1];
    const bool ends_box = ends_plane && span->k + 1 == spans->end[2];
    spans->left--;
    spans->row += ends_row;
    span->first = ends_row ? spans->first[0] : span->end;
    span->end = min(span->first + KOSHI_STRETCH, spans->end[0]);
    span->j = ends_plane ? spans->first[1] : span->j + ends_row;
    span->k = ends_box ? spans->first[2] : span->k + ends_plane;
    span->component += ends_box;
}

// In a batch of supersteps, a launch does nothing once the device has halted. koshi_loop.h describes the scalars.
KOSHI_INLINE bool koshi_has_halted(global const long *scalars, const KoshiMultigridLaunch *launch) {
    return launch->slot && scalars[launch->slot / sizeof(long)] != scalars[0];
}

// Only a core takes several steps in a launch.
kernel void KOSHI_WIDE koshi_cycle(KoshiMultigridLaunch launch, global const KoshiBoxLevel *restrict levels,
                                   global const int *restrict tables, global KoshiCoarse *data,
                                   global KoshiCoarse *field, global const long *restrict scalars) {
    if (koshi_has_halted(scalars, &launch))
        return;
    int number = launch.first_step;
    do {
        const KoshiMultigridStep step = launch.end_step ? koshi_step_of_cycle(&launch, number) : launch.step;
        global const KoshiBoxLevel *level = levels + step.level;
        KoshiSpans spans;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            spans.first[axis] = step.action == KOSHI_RESTRICT ? level->first_share[axis] : level->first[axis];
            spans.end[axis] = step.action == KOSHI_RESTRICT ? level->end_share[axis] : level->end[axis];
        }
        for (koshi_open_spans(&spans, launch.components); spans.left > 0; koshi_next_span(&spans))
            if (step.action == KOSHI_RESTRICT)
                koshi_restrict_span(level, tables, data, step.level == 1 ? field : data, step, spans.span);
            else if (step.action == KOSHI_PROLONG)
                koshi_prolong_span(level, tables, data, step.level ? data : field, step.level, spans.span);
            else
                koshi_relax_span(level, data, step, spans.span);
    } while (KOSHI_BY_CORES && ++number < launch.end_step);
}
