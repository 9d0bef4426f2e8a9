// The coarse grids of a uniform grid. A work-item of a CPU takes whole stretches of rows, in vector loops. On a GPU
// the work-items along x share each stretch.
#if KOSHI_WRAPS_PLANES
#define KOSHI_STRETCH 4096
#define KOSHI_ALONG(i, span) for (int i = (span).first; i < (span).end; i++)
#else
#define KOSHI_STRETCH 128
#define KOSHI_ALONG(i, span) for (int i = (span).first + get_local_id(0); i < (span).end; i += get_local_size(0))
#endif

typedef struct {
    int first, end, j, k, component;
} KoshiSpan;

KOSHI_INLINE long koshi_row_place(global const KoshiBoxLevel *level, int array, int component, int j, int k) {
    return level->origin + array * level->array + component * level->volume + k * level->plane + j * level->row;
}

// How far off the next cell lies along an axis, below or above.
KOSHI_INLINE long koshi_toward(global const KoshiBoxLevel *level, int axis, int index, int way) {
    const long stride = axis == 0 ? 1 : axis == 1 ? level->row : level->plane;
    const int last = level->cells[axis] - 1;
    return level->wraps[axis] && index == (way < 0 ? 0 : last) ? -way * last * stride : way * stride;
}

// In differences, the operator leaves a constant exactly alone.
KOSHI_INLINE KoshiCoarse koshi_relaxed(global const KoshiCoarse *row, long array, global const KoshiCoarse *old, int i,
                                       long west, long east, const long *apart, KoshiMultigridStep step) {
    global const KoshiCoarse *couplings = row + KOSHI_COUPLINGS * array + i;
    const KoshiCoarse own = old[i];
    KoshiCoarse image = fabs(row[KOSHI_GROUNDING * array + i]) * own + couplings[0] * (own - old[i + west]) +
                        couplings[array] * (own - old[i + east]);
#pragma unroll
    for (int side = 2; side < 2 * KOSHI_GRID_DIMS; side++)
        image += couplings[side * array] * (own - old[i + apart[side - 2]]);
    const KoshiCoarse residual = row[KOSHI_SOURCE_ARRAY * array + i] - image;
    const KoshiCoarse smoothed = own + step.weight * row[KOSHI_RELAXATIONS * array + i] * residual;
    return step.action == KOSHI_SMOOTH ? smoothed : residual;
}

KOSHI_INLINE void koshi_relax_span(global const KoshiBoxLevel *level, global KoshiCoarse *data, KoshiMultigridStep step,
                                   KoshiSpan span) {
    global KoshiCoarse *row = data + koshi_row_place(level, 0, span.component, span.j, span.k);
    const long array = level->array, apart[] = {koshi_toward(level, 1, span.j, -1), koshi_toward(level, 1, span.j, 1),
                                                koshi_toward(level, 2, span.k, -1), koshi_toward(level, 2, span.k, 1)};
    global const KoshiCoarse *old = row + step.from * array;
    global KoshiCoarse *result = row + step.to * array;
#if KOSHI_WRAPS_PLANES
    KOSHI_VECTORISE
    KOSHI_ALONG(i, span)
    result[i] = koshi_relaxed(row, array, old, i, -1, 1, apart, step);
    // The ends of a periodic row are done again, with their true neighbours.
    for (int i = span.first; level->wraps[0] && i < span.end; i += max(span.end - 1 - span.first, 1))
#else
    KOSHI_ALONG(i, span)
#endif
        result[i] =
            koshi_relaxed(row, array, old, i, koshi_toward(level, 0, i, -1), koshi_toward(level, 0, i, 1), apart, step);
}

// The rows of a span's children. One that is missing or not wanted counts as 0 times the first.
typedef struct {
    global const KoshiCoarse *rows[4];
    KoshiCoarse shares[4];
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

KOSHI_INLINE void koshi_restrict_span(global const KoshiBoxLevel *level, global const int *tables,
                                      global KoshiCoarse *data, global const KoshiCoarse *fine, KoshiMultigridStep step,
                                      KoshiSpan span) {
    global const int *along_x = tables + level->starts[0], *along_y = tables + level->starts[1] + span.j,
                     *along_z = tables + level->starts[2] + span.k;
    const int side = step.to - KOSHI_COUPLINGS;
    KoshiChildren children;
#pragma unroll
    for (int r = 0; r < 4; r++) {
        const int j = along_y[0] + r % 2, k = along_z[0] + r / 2;
        const bool is_summed = koshi_is_summed(side, 1, j, along_y) && koshi_is_summed(side, 2, k, along_z);
        children.rows[r] = fine + koshi_row_place(level - 1, step.from, span.component, is_summed ? j : along_y[0],
                                                  is_summed ? k : along_z[0]);
        children.shares[r] = is_summed;
    }
    global KoshiCoarse *row = data + koshi_row_place(level, 0, span.component, span.j, span.k);
    global KoshiCoarse *sums = row + step.to * level->array, *first_sweep = row + KOSHI_SCRATCH_ARRAY * level->array;
    global const KoshiCoarse *relaxations = row + KOSHI_RELAXATIONS * level->array;
    const KoshiCoarse low = side != 1, high = side != 0;
#if KOSHI_WRAPS_PLANES
    const int paired = level->is_paired ? clamp(level[-1].cells[0] / 2, span.first, span.end) : span.first;
    KOSHI_VECTORISE
    for (long i = span.first; i < paired; i++) {
        const KoshiCoarse sum =
            low * koshi_column_sum(&children, 2 * i) + high * koshi_column_sum(&children, 2 * i + 1);
        sums[i] = sum;
        first_sweep[i] = step.weight * relaxations[i] * sum;
    }
    span.first = paired;
#endif
    KOSHI_ALONG(i, span) {
        const KoshiCoarse first = koshi_column_sum(&children, along_x[i]),
                          last = koshi_column_sum(&children, along_x[i + 1] - 1);
        const KoshiCoarse sum = along_x[i + 1] > along_x[i] + 1 ? low * first + high * last : first;
        sums[i] = sum;
        first_sweep[i] = step.weight * relaxations[i] * sum;
    }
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
#if KOSHI_WRAPS_PLANES
    const int paired = level[1].is_paired && span.first % 2 == 0 ? span.end / 2 * 2 : span.first;
    KOSHI_VECTORISE
    for (long i = span.first / 2; i < paired / 2; i++) {
        const KoshiCoarse low = row[2 * i] + coarse[i], high = row[2 * i + 1] + coarse[i];
        row[2 * i] = adds ? low : coarse[i];
        row[2 * i + 1] = adds ? high : coarse[i];
    }
    span.first = paired;
#endif
    KOSHI_ALONG(i, span)
    row[i] = adds ? row[i] + coarse[parents[i]] : coarse[parents[i]];
}

// ---- Setting up

KOSHI_INLINE KoshiCoarse koshi_ground(global const KoshiBoxLevel *level, global const int *tables,
                                      global const KoshiCoarse *fine, int component, const int *cell) {
    int first[3], is_pair[3];
    float widths[3][2], sizes[8], sum = 0, size = 0;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        global const int *starts = tables + level->starts[axis] + cell[axis];
        global const float *finer = (global const float *)tables + level[-1].widths[axis] + starts[0];
        first[axis] = starts[0];
        is_pair[axis] = starts[1] - starts[0] - 1;
        widths[axis][0] = finer[0];
        widths[axis][1] = is_pair[axis] * finer[is_pair[axis]];
    }
    fine += koshi_row_place(level - 1, KOSHI_GROUNDING, component, first[1], first[2]) + first[0];
#pragma unroll
    for (int child = 0; child < 1 << KOSHI_GRID_DIMS; child++) {
        const bool exists = child % 2 <= is_pair[0] && child / 2 % 2 <= is_pair[1] && child / 4 <= is_pair[2];
        const KoshiCoarse value =
            exists ? fine[child % 2 + child / 2 % 2 * level[-1].row + child / 4 * level[-1].plane] : 0;
        sum += value;
        size += sizes[child] = fabs(value);
    }
    if (size == 0)
        return 0;
#pragma unroll
    for (int axis = 0; axis < KOSHI_GRID_DIMS; axis++)
#pragma unroll
        for (int k = 0; k < 1 << (KOSHI_GRID_DIMS - 1 - axis); k++)
            sizes[k] = koshi_pair_groundings(sizes[2 * k], sizes[2 * k + 1], widths[axis][0], widths[axis][1]);
    return koshi_signed_grounding(sizes[0], sum, size);
}

// Of the face above a cell, which may lie in the halo.
KOSHI_INLINE void koshi_join(global const KoshiBoxLevel *level, global const int *tables, global KoshiCoarse *cell,
                             int axis, int index, int is_symmetric) {
    global const float *widths = (global const float *)tables + level->widths[axis];
    global const float *finer = (global const float *)tables + level[-1].widths[axis];
    global const int *starts = tables + level->starts[axis];
    global KoshiCoarse *high = cell + (KOSHI_COUPLINGS + 2 * axis + 1) * level->array;
    global KoshiCoarse *low = high - level->array + koshi_toward(level, axis, index, 1);
    const int cells = level->cells[axis], below = index < 0 ? cells - 1 : index,
              above = index + 1 < cells ? index + 1 : 0;
    const float nearness = (finer[starts[below + 1] - 1] + finer[starts[above]]) / (widths[below] + widths[above]);
    const bool is_open = cells > 1 && (above > 0 || level->periodic[axis]);
    float forth = is_open ? *high : 0, back = is_open ? *low : 0;
    koshi_join_face(&forth, &back, nearness, is_symmetric);
    *high = forth;
    *low = back;
}

KOSHI_INLINE void koshi_invert(global const KoshiBoxLevel *level, global KoshiCoarse *cell, int is_symmetric) {
    KoshiCoarse couplings = 0;
    for (int side = 0; side < 2 * KOSHI_GRID_DIMS; side++)
        couplings += cell[(KOSHI_COUPLINGS + side) * level->array];
    cell[KOSHI_RELAXATIONS * level->array] =
        koshi_relaxation(fabs(cell[KOSHI_GROUNDING * level->array]) + couplings, couplings, is_symmetric);
}

// Sums the logarithms of a few cells of a plane, and counts them. A float's bits are near enough to its logarithm, and
// sums of ints are the same however ranks share the cells.
KOSHI_INLINE void koshi_profile(global const KoshiBoxLevel *level, global const KoshiCoarse *field, int components,
                                int axis, int index, global int *sums) {
    int first[3], end[3], stride[3], total = 0, count = 0;
#pragma unroll
    for (int k = 0; k < 3; k++) {
        stride[k] = k == axis ? 1 : level->cells[k] / (KOSHI_GRID_DIMS == 3 ? 16 : 128) + 1;
        first[k] = k == axis ? index : (level->first[k] + stride[k] - 1) / stride[k] * stride[k];
        end[k] = k == axis ? index + 1 : level->end[k];
    }
    for (int component = 0; component < min(components, 64); component++)
        for (int k = first[2]; k < end[2]; k += stride[2])
            for (int j = first[1]; j < end[1]; j += stride[1])
                for (int i = first[0]; i < end[0]; i += stride[0]) {
                    const int bits = as_int((float)field[koshi_row_place(level, 0, component, j, k) + i]);
                    total += max(bits, 0) >> 16;
                    count += bits > 0;
                }
    sums[2 * index] = total;
    sums[2 * index + 1] = count;
}

KOSHI_INLINE void koshi_set_up_span(global const KoshiBoxLevel *level, global const int *tables,
                                    global KoshiCoarse *data, global KoshiCoarse *field, global KoshiCoarse *messages,
                                    const KoshiMultigridLaunch *launch, KoshiSpan span, long number) {
    const KoshiMultigridStep step = launch->step;
    global KoshiCoarse *row = data + koshi_row_place(level, 0, span.component, span.j, span.k);
    const int length = launch->end[0] - launch->first[0];
    global KoshiCoarse *message = messages + launch->message + number * step.part * length - launch->first[0];
    KOSHI_ALONG(i, span) {
        const int cell[] = {i, span.j, span.k};
        if (step.action == KOSHI_GROUND)
            row[KOSHI_GROUNDING * level->array + i] =
                koshi_ground(level, tables, step.level == 1 ? field : data, span.component, cell);
        else if (step.action == KOSHI_JOIN)
            koshi_join(level, tables, row + i, step.part,
                       step.part == 0   ? i
                       : step.part == 1 ? span.j
                                        : span.k,
                       launch->is_symmetric);
        else if (step.action == KOSHI_INVERT)
            koshi_invert(level, row + i, launch->is_symmetric);
        else if (step.action == KOSHI_PROFILE)
            koshi_profile(level, field, launch->components, step.part, i, (global int *)messages + launch->message);
        for (int k = 0; step.action >= KOSHI_PACK && k < step.part; k++)
            if (step.action == KOSHI_PACK)
                message[k * length + i] = row[(step.from + k) * level->array + i];
            else
                row[(step.from + k) * level->array + i] = message[k * length + i];
    }
}

// ---- The kernels

// A work-item's share of the spans in a box, which it goes through in order.
typedef struct {
    int first[3], end[3];
    KoshiSpan span;
    long row, left;
} KoshiSpans;

KOSHI_INLINE void koshi_open_spans(KoshiSpans *spans, int components) {
    const long stretches = (spans->end[0] - spans->first[0] + KOSHI_STRETCH - 1) / KOSHI_STRETCH;
    const long rows = spans->end[1] - spans->first[1], planes = spans->end[2] - spans->first[2];
    const long count = stretches * rows * planes * components, workers = get_global_size(1);
    const long first = count * (long)get_global_id(1) / workers;
    spans->left = count * ((long)get_global_id(1) + 1) / workers - first;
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

// A launch of several steps has one work-group.
KOSHI_WIDE kernel void koshi_cycle(KoshiMultigridLaunch launch, global const KoshiBoxLevel *levels,
                                   global const int *tables, global KoshiCoarse *data, global KoshiCoarse *field) {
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
        barrier(CLK_GLOBAL_MEM_FENCE);
    } while (++number < launch.end_step);
}

kernel void koshi_set_up_level(KoshiMultigridLaunch launch, global const KoshiBoxLevel *levels,
                               global const int *tables, global KoshiCoarse *data, global KoshiCoarse *field,
                               global KoshiCoarse *messages) {
    KoshiSpans spans;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        spans.first[axis] = launch.first[axis];
        spans.end[axis] = launch.end[axis];
    }
    for (koshi_open_spans(&spans, launch.step.action == KOSHI_PROFILE ? 1 : launch.components); spans.left > 0;
         koshi_next_span(&spans))
        koshi_set_up_span(levels + launch.step.level, tables, data, field, messages, &launch, spans.span, spans.row);
}
