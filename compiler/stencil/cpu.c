// A work-item a core. Each takes cache-sized pieces of the box, and sweeps a piece along the last axis with every
// stage of every step a few planes behind the one before, in rings of planes that stay in its cache.
#include "stencil/cpu.h"

#include "ir/algebra.h"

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

List *loop_over_rows(PieceSweep *sweep, List *block, Expr *range[2]) {
    Stmt *loop = stmt_for(block, "iy", range[0], range[1], NULL);
    sweep->index[1] = ir_symbol(loop->symbol);
    return loop->body;
}

static List *loop_over_planes(PieceSweep *sweep, List *block, Expr *range[2]) {
    Stmt *loop = stmt_for(block, "iz", range[0], range[1], NULL);
    loop->hint = HINT_ROLLED;
    sweep->index[2] = ir_symbol(loop->symbol);
    return loop->body;
}

static void sweep_row(PieceSweep *sweep, List *block, Expr *range[2]) {
    compute_row(sweep, block, &(Row){range[0], range[1]});
    EACH (Stage, stage, sweep->group) {
        sweep->stage = stage;
        finish_row(sweep, block);
    }
}

static void sweep_plane(PieceSweep *sweep, List *block, Expr *range[3][2], Expr *plane) {
    int axis = sweep->wave.axis;
    sweep->index[axis] = stmt_define(block, text_format("i%s", axis_names[axis]), plane);
    fill_ghosts(sweep, block, range);
    sweep->plane_block = block;
    List *rows = list_new();
    sweep_row(sweep, axis == 2 ? loop_over_rows(sweep, rows, range[1]) : rows, range[0]);
    list_extend(block, rows);
}

// Planes take turns row by row, so that each finds in the nearest cache most of what it reads along z.
static void sweep_planes(PieceSweep *sweep, List *block, Expr *range[3][2], Expr *first) {
    Expr *planes[2] = {stmt_define(block, "z_first", greater(first, range[2][0])),
                       stmt_define(block, "z_end", lesser(ir_plus(first, sweep->thickness), range[2][1]))};
    List *filling = list_new(), *fills = loop_over_planes(sweep, filling, planes);
    fill_ghosts(sweep, fills, range);
    list_extend(block, list_length(fills) ? filling : NULL);
    sweep->plane_block = loop_over_planes(sweep, loop_over_rows(sweep, block, range[1]), planes);
    List *row = list_new();
    sweep_row(sweep, row, range[0]);
    list_extend(sweep->plane_block, row);
}

static void sweep_group(PieceSweep *sweep, List *block, Expr *step_front) {
    const Stage *stage = list_at(sweep->group, 0);
    int last = sweep->wave.axis;
    Expr *range[3][2] = {0}, *plane = ir_plus(step_front, -stage->lag);
    sweep->stage = stage;
    sweep->pointers = map_new();
    for (int axis = 0; axis <= last; axis++) {
        needed_range(sweep, &stage->need, sweep->steps_left, axis, range[axis]);
        if (sweep->skew && axis > 0)
            cut_at_seams(sweep, axis, range[axis]);
    }
    EACH (Stage, member, sweep->group)
        describe_stage(block, sweep->pass, member);
    block = stmt_if(block, within(plane, ir_plus(range[last][0], 1 - sweep->thickness), range[last][1]))->body;
    range[0][0] = stmt_define(block, "row_first", ir_select(sweep->wraps, sweep->first[0], range[0][0]));
    range[0][1] = stmt_define(block, "row_end", ir_select(sweep->wraps, sweep->end[0], range[0][1]));
    if (last == 2) {
        range[1][0] = stmt_define(block, "y_first", range[1][0]);
        range[1][1] = stmt_define(block, "y_end", range[1][1]);
    }
    (sweep->thickness > 1 ? sweep_planes : sweep_plane)(sweep, block, range, plane);
}

static int64_t ring_bytes(const PieceSweep *sweep, const Stage *stage) {
    return (int64_t)round_up(sweep->ring_plane, 64) * stage->ring->depth * sweep->steps *
           field_cell_bytes(stage->field);
}

// Between the rows of a ring. A piece that ends just short of a wall fills all its ghost cells.
static int ghost_gap(const Pass *pass) {
    return has_ghosts_along_rows(pass) ? round_up(4 * MAX(pass->reach.low[0], pass->reach.high[0]), LANES) : 0;
}

static void place_rings(PieceSweep *sweep, const int tile[3]) {
    Builder *builder = sweep->builder;
    Reach margin = whole_margin(&sweep->wave, pass_margin(sweep->pass, false), sweep->steps), touched = margin;
    for (int axis = 0; axis < 3; axis++) {
        int around = MAX(margin.low[axis], margin.high[axis]),
            reach = MAX(sweep->pass->reach.low[axis], sweep->pass->reach.high[axis]);
        around = axis ? around : round_up(around, LANES);
        if (axis < 2)
            sweep->rim[axis] = axis ? (sweep->wave.axis == 2) * (around + 2 * reach)
                                    : around + round_up(2 * reach, LANES) + ghost_gap(sweep->pass);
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
        sweep->ring_row = stmt_define(
            block, "ring_row",
            ir_cast(KOSHI_I64, ir_plus(minus(vector_end(row[1]), vector_start(row[0])), ghost_gap(sweep->pass))));
        origin = plus(origin, times(rows_before, sweep->ring_row));
    }
    sweep->ring_origin = stmt_define(block, "ring_origin", origin);
}

void find_whether_rows_wrap(PieceSweep *sweep, List *block) {
    if (sweep->builder->grid->periodic[0])
        sweep->wraps =
            stmt_define(block, "wraps", is_equal(minus(sweep->end[0], sweep->first[0]), ir_member_at(BOX_CELLS, 0)));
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
    if (builder->kernel->scratch) {
        find_whether_rows_wrap(sweep, loop->body);
        lay_out_ring_planes(sweep, loop->body);
    }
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
    plan_ghosts(pass);
    if (schedule->steps == 1 && schedule->inplace != NO) {
        trade_buffers(pass);
        pass_set_lags(pass, streamed_axis(region->over));
        plan_overwriting(pass, stores_once);
    }
    return pass;
}

PieceSweep *begin_sweep(Builder *builder, Pass *pass, Wavefront wave, const Schedule *schedule) {
    builder->kernel->launch = KOSHI_BY_PIECES;
    builder->kernel->resident = 1;
    return NEW(PieceSweep, builder, pass, wave, schedule->steps, .prefetches = schedule->prefetch == YES,
               .ring_row = ir_int(0), .wraps = ir_bool(false), .index = {ir_i32(0), ir_i32(0), ir_i32(0)},
               .shifted = map_new(), .buffers = map_new());
}

void sweep_fronts(PieceSweep *sweep, List *block, Expr *first, Expr *end) {
    Kernel *kernel = sweep->builder->kernel;
    sweep->thickness = sweep->wave.axis == 2 && !kernel->scratch ? 2 : 1;
    // Each size of grid then has its own build, which pays only on one that is large enough to prefetch.
    kernel->knows_strides = sweep->prefetches && (sweep->skew || sweep->steps == 1) && has_many_streams(sweep->pass);
    Stmt *fronts = stmt_for(block, "front", first, end, sweep->thickness > 1 ? ir_i32(sweep->thickness) : NULL);
    List *step = sweep->step_block = loop_over_steps(sweep, fronts->body);
    Expr *step_front = minus(ir_symbol(fronts->symbol), ir_times(sweep->step, sweep->wave.step_lag));
    step_front = step_front->op == OP_SYMBOL ? step_front : stmt_define(step, "step_front", step_front);
    List *stages = list_new(), *all = sweep->pass->stages;
    for (int k = 0; k < list_length(all);) {
        sweep->group = list_of_one(list_at(all, k++));
        while (k < list_length(all) && can_share_loop(sweep, list_at(all, k)))
            list_add(sweep->group, list_at(all, k++));
        sweep_group(sweep, stages, step_front);
    }
    list_extend(step, stages);
    gather_faults(sweep, block);
}

static void sweep_pieces(Builder *builder, Pass *pass, const Schedule *schedule) {
    PieceSweep *sweep = begin_sweep(builder, pass, plan_wavefront(builder->grid, pass, schedule->steps), schedule);
    int axis = sweep->wave.axis, longest_lag = 0;
    EACH (Stage, stage, pass->stages)
        longest_lag = MAX(longest_lag, stage->lag + stage->need.high[axis]);
    int lead = whole_margin(&sweep->wave, pass_margin(pass, false), sweep->steps).low[axis];
    int trail = (sweep->steps - 1) * MAX(sweep->wave.step_lag, sweep->wave.growth.high[axis]) + longest_lag;
    memcpy(builder->kernel->tile, schedule->tile, sizeof(int) * (size_t)(axis + 1));
    builder->kernel->overlap = lead + 1;
    place_rings(sweep, schedule->tile);
    List *block = loop_over_pieces(sweep);
    sweep_fronts(sweep, block, ir_plus(sweep->first[axis], -lead), ir_plus(sweep->end[axis], trail));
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
