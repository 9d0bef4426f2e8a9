// A work-item a core. Each takes cache-sized pieces of the box, and sweeps a piece along the last axis with every
// stage of every step a few planes behind the one before, in rings of planes that stay in its cache.
#include "stencil/cpu.h"

#include "ir/algebra.h"
#include "kernel/totals.h"

static Expr *in_ring(const PieceSweep *sweep, const Stage *stage, Expr *step, Expr *plane, int element) {
    g_assert(stage);
    const Ring *ring = stage->ring;
    Expr *slot = ring->depths[element] > 1 ? ir_binary(OP_MODULO, plane, ir_i32(ring->depths[element])) : ir_i32(0);
    slot = plus(ir_times(step, ring->depth), slot);
    Expr *start = ir_times(ir_cast(KOSHI_I64, slot), (int64_t)sweep->ring_plane * field_elements(stage->field));
    return ir_address(ir_element(ring->memory, plus(start, sweep->ring_origin)));
}

static Expr *in_field(const PieceSweep *sweep, const Stage *stage, Expr *plane) {
    Builder *builder = sweep->builder;
    KoshiAccess access =
        stage->update ? KOSHI_WRITE : kernel_needs(builder, whole_margin(&sweep->wave, stage->need, sweep->steps));
    Expr *stride = ir_member(sweep->wave.axis == 2 ? BOX_PLANE : BOX_ROW);
    return ir_address(ir_element(stage_buffer(builder, stage, access), times(stride, plane)));
}

static Symbol *point_at(const PieceSweep *sweep, const Plane *plane, int element) {
    Expr *index = ir_plus(sweep->index[sweep->wave.axis], plane->offset);
    Expr *field = ir_is(plane->outermost, false) ? NULL : in_field(sweep, plane->ends, index);
    Expr *ring = ir_is(plane->outermost, true) ? NULL : in_ring(sweep, plane->kept, plane->step, index, element);
    Expr *address = field && ring ? ir_select(plane->outermost, field, ring) : field ? field : ring;
    Hint hint = plane->ends == sweep->stage ? HINT_NONE : HINT_READ_ONLY;
    Expr *key = IR_ARRAY(address, ir_i32(hint));
    if (!map_get(sweep->pointers, key))
        map_put(sweep->pointers, key,
                stmt_point(sweep->plane_block, plane->name, plane->ends->field->storage, address, hint));
    return map_get(sweep->pointers, key);
}

static Expr *in_plane(const PieceSweep *sweep, const Plane *plane, int element, const int offset[3]) {
    Expr *volume = ir_select(plane->outermost, ir_member(BOX_VOLUME), ir_int(sweep->ring_plane));
    Expr *address = ir_times(volume, element);
    if (sweep->wave.axis == 2) {
        Expr *row = ir_select(plane->outermost, ir_member(BOX_ROW), sweep->ring_row);
        address = plus(address, times(row, ir_plus(sweep->index[1], offset[1])));
    }
    address = plus(address, ir_cast(KOSHI_I64, sweep->index[0]));
    return element_at_indices(point_at(sweep, plane, element), 1, (Expr *[]){ir_plus(address, offset[0])});
}

Expr *load_from_plane(const Place *place, const Expr *load) {
    const PieceSweep *sweep = place->data;
    const Stage *source = stage_source(sweep->stage, load),
                *kept = source->update ? source : pass_output(sweep->pass, source->field);
    int offset = load->offset[sweep->wave.axis];
    int shift[3] = {0};
    shift[sweep->wave.axis] = offset;
    const char *name = offset_name(stage_name(sweep->pass, source), shift);
    Expr *outermost = source->update ? ir_bool(needs_no_ring(source, sweep->steps))
                      : kept         ? sweep->is_first
                                     : ir_bool(true);
    Plane plane = {name, outermost, ir_plus(sweep->step, source->update ? 0 : -1), source, kept, offset};
    return in_plane(sweep, &plane, (int)load->integer, load->offset);
}

Expr *cell_of_plane(const PieceSweep *sweep, const Plane *plane) {
    List *elements = list_new();
    for (int element = 0; element < field_elements(sweep->stage->field); element++)
        list_add(elements, in_plane(sweep, plane, element, (int[3]){0}));
    return ir_array_of(elements);
}

// The cells on an axis: the piece, and what the rest of the pass needs around it.
static void needed_range(const PieceSweep *sweep, const Reach *need, Expr *steps_left, int axis, Expr *range[2]) {
    Reach ghosts = sweep->stage ? sweep->stage->ghosts : pass_ghosts(sweep->pass);
    Builder *builder = sweep->builder;
    const Reach *growth = &sweep->wave.growth;
    range[0] = ir_plus(minus(sweep->first[axis], ir_times(steps_left, growth->low[axis])), -need->low[axis]);
    range[1] = ir_plus(plus(sweep->end[axis], ir_times(steps_left, growth->high[axis])), need->high[axis]);
    if (!builder->grid->periodic[axis] && range[0] != sweep->first[axis])
        range[0] = greater(range[0], ir_plus(grid_side(builder, 2 * axis), -ghosts.low[axis]));
    if (!builder->grid->periodic[axis] && range[1] != sweep->end[axis])
        range[1] = lesser(range[1], ir_plus(grid_side(builder, 2 * axis + 1), ghosts.high[axis]));
}

// A field that later stages of the same step read from its ring goes there first, and from there to memory.
static void copy_out(PieceSweep *sweep, List *block, const Plane *ring) {
    Expr *own = sweep->is_last;
    for (int axis = 1; axis <= sweep->wave.axis; axis++)
        own = both(own, within(sweep->index[axis], sweep->first[axis], sweep->end[axis]));
    const Plane *field = &(Plane){"stored", ir_bool(true), .ends = sweep->stage};
    block = stmt_if(block, own)->body;
    if (sweep->stage->field->reduction) {
        sweep->index[0] = sweep->first[0];
        add_row_to_totals(sweep->builder, block, sweep->stage->field, cell_of_plane(sweep, ring),
                          minus(sweep->end[0], sweep->first[0]));
        return;
    }
    List *cells = loop_along_row(sweep, block, "ix", sweep->first[0], sweep->end[0]);
    stmt_set(cells, cell_of_plane(sweep, field), cell_of_plane(sweep, ring));
}

static void wrap_cell(PieceSweep *sweep, List *block, const Plane *ring, int element, Expr *to, Expr *from) {
    sweep->index[0] = from;
    Expr *value = in_plane(sweep, ring, element, (int[3]){0});
    sweep->index[0] = to;
    stmt_set(block, in_plane(sweep, ring, element, (int[3]){0}), value);
}

// Copying the few cells that are read beyond each end costs far less than computing a vector of them.
static void wrap_row(PieceSweep *sweep, List *block, const Plane *out) {
    const Reach *reaches = sweep->stage->ring->reaches;
    Expr *length = sweep->end[0];
    List *copies = list_new();
    for (int element = 0; element < field_elements(sweep->stage->field); element++) {
        for (int k = 1; k <= reaches[element].low[0]; k++)
            wrap_cell(sweep, copies, out, element, ir_i32(-k), ir_plus(length, -k));
        for (int k = 0; k < reaches[element].high[0]; k++)
            wrap_cell(sweep, copies, out, element, ir_plus(length, k), ir_i32(k));
    }
    if (list_length(copies))
        stmt_if(block, both(sweep->wraps, ir_unary(OP_NOT, out->outermost)))->body = copies;
}

static void sweep_stage(PieceSweep *sweep, List *block, const Stage *stage, Expr *step_front) {
    int axis = sweep->wave.axis;
    const Ring *ring = stage->ring;
    Expr *range[2], *row[2];
    sweep->stage = stage;
    sweep->pointers = map_new();
    sweep->streams = list_new();
    needed_range(sweep, &stage->need, sweep->steps_left, axis, range);
    describe_stage(block, sweep->pass, stage);
    block = sweep->plane_block = stmt_if(block, within(ir_plus(step_front, -stage->lag), range[0], range[1]))->body;
    sweep->index[axis] = stmt_define(block, text_format("i%s", axis_names[axis]), ir_plus(step_front, -stage->lag));
    needed_range(sweep, &stage->need, sweep->steps_left, 0, row);
    row[0] = stmt_define(block, "row_first", ir_select(sweep->wraps, sweep->first[0], row[0]));
    row[1] = stmt_define(block, "row_end", ir_select(sweep->wraps, sweep->end[0], row[1]));
    bool direct = stage->output && !ring->read_within_step;
    const Plane *out = &(Plane){"out", direct ? sweep->is_last : ir_bool(false), sweep->step, stage, stage, 0};
    List *rows = list_new(), *body = rows;
    if (axis == 2) {
        needed_range(sweep, &stage->need, sweep->steps_left, 1, range);
        Stmt *loop = stmt_for(rows, "iy", range[0], range[1], NULL);
        sweep->index[1] = ir_symbol(loop->symbol);
        body = loop->body;
    }
    if (stage == sweep->fetching)
        aim_streams(sweep, body);
    compute_row(sweep, body, &(Row){out, row[0], row[1]});
    if (direct && keeps_zeros_after_rows(stage->field))
        clear_overrun(sweep, body, &(Row){out, row[0], row[1]});
    if (!ir_is(sweep->wraps, false))
        wrap_row(sweep, body, out);
    if (stage->output && !direct)
        copy_out(sweep, body, out);
    list_extend(block, rows);
}

static int64_t ring_bytes(const PieceSweep *sweep, const Stage *stage) {
    return (int64_t)round_up(sweep->ring_plane, 64) * stage->ring->depth * sweep->steps *
           field_cell_bytes(stage->field);
}

static void place_rings(PieceSweep *sweep, const int tile[3]) {
    Builder *builder = sweep->builder;
    Reach margin = whole_margin(&sweep->wave, pass_margin(sweep->pass, false), sweep->steps), touched = margin;
    for (int axis = 0; axis < 3; axis++) {
        int around = MAX(margin.low[axis], margin.high[axis]),
            reach = MAX(sweep->pass->reach.low[axis], sweep->pass->reach.high[axis]);
        around = axis ? around : round_up(around, LANES);
        if (axis < 2)
            sweep->rim[axis] = axis ? (sweep->wave.axis == 2) * (around + reach) : around + round_up(reach, LANES);
        Reach beyond = builder->grid->periodic[axis] ? margin : pass_ghosts(sweep->pass);
        // The layout on a CPU allows for the rest of a row's first and last vectors.
        touched.low[axis] = touched.high[axis] = MAX(beyond.low[axis], beyond.high[axis]) + reach;
    }
    kernel_touches(builder, touched);
    sweep->ring_plane = (tile[0] + 2 * sweep->rim[0]) * (sweep->wave.axis == 2 ? tile[1] + 2 * sweep->rim[1] : 1);
    // An odd number of cache lines, or the planes of a cell's elements would all fall in the same few sets.
    sweep->ring_plane = (round_up(sweep->ring_plane, LANES) / LANES | 1) * LANES;
    int64_t bytes = 0, used = 0;
    EACH (Stage, stage, sweep->pass->stages)
        bytes += ring_bytes(sweep, stage);
    builder->kernel->scratch = (size_t)bytes;
    EACH (Stage, stage, sweep->pass->stages) {
        Ring *ring = stage->ring;
        if (!ring->depth)
            continue;
        const Symbol *scratch =
            kernel_argument(builder, (Argument){KOSHI_SCRATCH, .access = KOSHI_WRITE}, "scratch", KOSHI_BOOL);
        Expr *start = ir_plus(ir_times(IR_CALL(HELPER_GLOBAL_ID, ir_i32(0)), bytes), used);
        ring->memory = stmt_point(builder->body, text_format("%s_ring", stage->field->name), stage->field->storage,
                                  ir_address(ir_element(scratch, start)), HINT_NONE);
        used += ring_bytes(sweep, stage);
    }
}

// A ring's rows are just the vectors that are computed, with no gaps, so that the hardware sees one long stream.
static void lay_out_ring_planes(PieceSweep *sweep, List *block) {
    Expr *origin = ir_cast(KOSHI_I64, minus(ir_i32(sweep->rim[0]), sweep->first[0]));
    if (sweep->wave.axis == 2) {
        Expr *row[2], *rows_before = ir_cast(KOSHI_I64, minus(ir_i32(sweep->rim[1]), sweep->first[1]));
        Reach need = pass_margin(sweep->pass, false);
        needed_range(sweep, &need, ir_i32(sweep->steps - 1), 0, row);
        sweep->ring_row =
            stmt_define(block, "ring_row", ir_cast(KOSHI_I64, minus(vector_end(row[1]), vector_start(row[0]))));
        origin = plus(origin, times(rows_before, sweep->ring_row));
    }
    sweep->ring_origin = stmt_define(block, "ring_origin", origin);
}

static List *loop_over_pieces(PieceSweep *sweep) {
    Builder *builder = sweep->builder;
    Expr *pieces = ir_i32(1);
    for (int axis = 0; axis <= sweep->wave.axis; axis++)
        pieces = times(pieces, ir_member_at(WORK_COUNT, axis));
    Stmt *loop =
        stmt_for(builder->body, "piece", kernel_id(HELPER_GLOBAL_ID, 0), pieces, kernel_id(HELPER_GLOBAL_SIZE, 0));
    Expr *rest = ir_symbol(loop->symbol);
    for (int axis = 0; axis <= sweep->wave.axis; axis++) {
        Expr *count = ir_member_at(WORK_COUNT, axis), *size = ir_member_at(WORK_SIZE, axis);
        Expr *part = axis < sweep->wave.axis ? ir_binary(OP_MODULO, rest, count) : rest;
        sweep->first[axis] = stmt_define(loop->body, text_format("%s0", axis_names[axis]), times(part, size));
        sweep->end[axis] = stmt_define(loop->body, text_format("%s1", axis_names[axis]),
                                       lesser(plus(sweep->first[axis], size), builder->extent[axis]));
        rest = over(rest, count);
    }
    if (builder->kernel->scratch && builder->grid->periodic[0])
        sweep->wraps = stmt_define(loop->body, "wraps",
                                   is_equal(minus(sweep->end[0], sweep->first[0]), ir_member_at(BOX_CELLS, 0)));
    if (builder->kernel->scratch)
        lay_out_ring_planes(sweep, loop->body);
    return loop->body;
}

static List *loop_over_steps(PieceSweep *sweep, List *block) {
    sweep->step = sweep->steps_left = ir_i32(0);
    sweep->is_first = sweep->is_last = ir_bool(true);
    if (sweep->steps == 1)
        return block;
    Expr *first = ir_member(WORK_FIRST_STEP);
    Stmt *loop = stmt_for(block, "step", first, ir_i32(sweep->steps), NULL);
    sweep->step = ir_symbol(loop->symbol);
    sweep->steps_left = stmt_define(loop->body, "steps_left", minus(ir_i32(sweep->steps - 1), sweep->step));
    sweep->is_first = stmt_define(loop->body, "is_first", is_equal(sweep->step, first));
    sweep->is_last = stmt_define(loop->body, "is_last", is_equal(sweep->steps_left, ir_i32(0)));
    return loop->body;
}

// What is overwritten can't be computed again, so a row's boundary cells must lie in vectors.
static bool stores_once(const Pass *pass, const Stage *writer) {
    return can_end_in_vectors(writer->update) && reads_before_storing(pass, writer);
}

Pass *pass_for_cpu(const Region *region, const Schedule *schedule) {
    Pass *pass = pass_new(region->over, region->updates, 1);
    read_zeros_from_padding(pass, schedule);
    if (schedule->steps == 1 && schedule->inplace != NO) {
        trade_buffers(pass);
        pass_set_lags(pass, streamed_axis(region->over));
        plan_overwriting(pass, stores_once);
    }
    return pass;
}

static void sweep_pieces(Builder *builder, Pass *pass, const Schedule *schedule) {
    PieceSweep sweep = {.builder = builder,
                        .pass = pass,
                        .wave = plan_wavefront(builder->grid, pass, schedule->steps),
                        .steps = schedule->steps,
                        .ring_row = ir_int(0),
                        .wraps = ir_bool(false),
                        .index = {ir_i32(0), ir_i32(0), ir_i32(0)}};
    int axis = sweep.wave.axis, longest_lag = 0;
    EACH (Stage, stage, pass->stages)
        longest_lag = MAX(longest_lag, stage->lag + stage->need.high[axis]);
    int lead = whole_margin(&sweep.wave, pass_margin(pass, false), sweep.steps).low[axis];
    int trail = (sweep.steps - 1) * MAX(sweep.wave.step_lag, sweep.wave.growth.high[axis]) + longest_lag;
    Kernel *kernel = builder->kernel;
    kernel->launch = KOSHI_BY_PIECES;
    memcpy(kernel->tile, schedule->tile, sizeof(int) * (size_t)(axis + 1));
    kernel->resident = 1;
    kernel->overlap = lead + 1;
    // Each size of grid then has its own build, which pays only on one that is large enough to prefetch.
    kernel->knows_strides = sweep.steps == 1 && schedule->prefetch == YES && is_deep(pass);
    place_rings(&sweep, schedule->tile);
    List *block = loop_over_pieces(&sweep);
    Stmt *fronts = stmt_for(block, "front", ir_plus(sweep.first[axis], -lead), ir_plus(sweep.end[axis], trail), NULL);
    sweep.front = ir_symbol(fronts->symbol);
    if (schedule->prefetch == YES)
        plan_prefetching(&sweep, fronts->body, schedule);
    block = loop_over_steps(&sweep, fronts->body);
    Expr *step_front = minus(sweep.front, ir_times(sweep.step, sweep.wave.step_lag));
    step_front = step_front->op == OP_SYMBOL ? step_front : stmt_define(block, "step_front", step_front);
    EACH (Stage, stage, pass->stages)
        sweep_stage(&sweep, block, stage, step_front);
}

static Kernel *build_cpu(Program *program, Region *region, const Schedule *schedule) {
    Pass *pass = pass_for_cpu(region, schedule);
    Builder *builder = begin_fused(program, region, pass, schedule);
    sweep_pieces(builder, pass, schedule);
    return kernel_end(builder);
}

static const Option options[] = {{OPTION_STEPS}, {OPTION_TILE},    {OPTION_PREFETCH}, {OPTION_HOIST},
                                 {OPTION_TERMS}, {OPTION_INPLACE}, {OPTION_INITIAL},  {0}};

const Scheduler cpu_scheduler = {"cpu", 1 << TASK_ASSIGN, DOMAIN_BOX, ON_CPU, options, fit_cpu, build_cpu, .hoist = 6};
