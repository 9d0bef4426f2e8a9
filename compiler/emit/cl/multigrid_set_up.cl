// Makes the coefficients of a uniform grid's coarse grids, and packs their cells for other ranks.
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

// Sums the logarithms of a few cells in a slice of a plane, and counts them. A float's bits are near enough to its
// logarithm, and sums of ints are the same however ranks share the cells.
KOSHI_INLINE void koshi_profile(global const KoshiBoxLevel *level, global const KoshiCoarse *field, int components,
                                int axis, int index, int slice, int slices, global int *sums) {
    int first[3], end[3], stride[3], total = 0, count = 0;
#pragma unroll
    for (int k = 0; k < 3; k++) {
        stride[k] = k == axis ? 1 : level->cells[k] / (KOSHI_GRID_DIMS == 3 ? 16 : 128) + 1;
        first[k] = k == axis ? index : (level->first[k] + stride[k] - 1) / stride[k] * stride[k];
        end[k] = k == axis ? index + 1 : level->end[k];
        const bool is_sliced = k == KOSHI_GRID_DIMS - 1 - (axis == KOSHI_GRID_DIMS - 1);
        first[k] += is_sliced ? slice * stride[k] : 0;
        stride[k] *= is_sliced ? slices : 1;
    }
    for (int component = 0; component < min(components, 64); component++)
        for (int k = first[2]; k < end[2]; k += stride[2])
            for (int j = first[1]; j < end[1]; j += stride[1])
                for (int i = first[0]; i < end[0]; i += stride[0]) {
                    const int bits = as_int((float)field[koshi_row_place(level, 0, component, j, k) + i]);
                    total += max(bits, 0) >> 16;
                    count += bits > 0;
                }
    atomic_add(sums + 2 * index, total);
    atomic_add(sums + 2 * index + 1, count);
}

KOSHI_INLINE void koshi_compare_span(global const KoshiBoxLevel *level, global KoshiCoarse *data, KoshiSpan span) {
    global KoshiCoarse *row = data + koshi_row_place(level, 0, span.component, span.j, span.k);
    global const KoshiCoarse *typical = data + koshi_typical_row(level, span.component);
    int differs = 0;
    for (int array = KOSHI_RELAXATIONS; !differs && array < KOSHI_COUPLINGS + 2 * KOSHI_GRID_DIMS; array++)
        KOSHI_ALONG(i, span)
    differs |= row[array * level->array + i] != typical[array * level->array + i];
    if (differs)
        row[koshi_likeness(level)] = 0;
}

KOSHI_INLINE void koshi_set_up_span(global const KoshiBoxLevel *level, global const int *tables,
                                    global KoshiCoarse *data, global KoshiCoarse *field, global KoshiCoarse *messages,
                                    const KoshiMultigridLaunch *launch, KoshiSpan span, long number) {
    const KoshiMultigridStep step = launch->step;
    global KoshiCoarse *row = data + koshi_row_place(level, 0, span.component, span.j, span.k);
    const int length = launch->end[0] - launch->first[0];
    global KoshiCoarse *message = messages + launch->message + number * step.part * length - launch->first[0];
    if (step.action == KOSHI_INVERT)
        row[koshi_likeness(level)] = step.part;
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
            koshi_profile(level, field, launch->components, step.part, i, span.j, launch->end[1],
                          (global int *)messages + launch->message);
        for (int k = 0; step.action >= KOSHI_PACK && k < step.part; k++)
            if (step.action == KOSHI_PACK)
                message[k * length + i] = row[(step.from + k) * level->array + i];
            else
                row[(step.from + k) * level->array + i] = message[k * length + i];
    }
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
        if (launch.step.action == KOSHI_COMPARE)
            koshi_compare_span(levels + launch.step.level, data, spans.span);
        else
            koshi_set_up_span(levels + launch.step.level, tables, data, field, messages, &launch, spans.span,
                              spans.row);
}
