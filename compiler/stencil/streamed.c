// 2.5D streaming. A work-group sweeps a tile along the last axis. In each iteration it loads one plane, and every
// stage of every step computes one plane, a few planes behind the stage before it. The planes in between stay in
// registers, so memory sees one read and one write however many steps the pass has.
#include "ir/algebra.h"
#include "stencil/registers.h"

static Stmt *sweep_planes(RegisterTile *registers, List *block, Expr *first, Expr *end, bool interior) {
    Stmt *loop = stmt_for(block, "front", first, end, NULL);
    registers->front = ir_symbol(loop->symbol);
    block = loop->body;
    registers_load_inputs(registers, block);
    if (registers->pipeline->prefetches && end != ir_plus(first, 1))
        registers_prefetch_inputs(registers, block);
    registers_run_phases(registers, block, interior);
    EACH (Stage, stage, inputs_and_stages(registers->pass))
        if (stage->window->oldest > 0 && !stage->window->reloaded)
            stmt_add(block, (Stmt){STMT_AGE, .symbol = stage->window->array});
    return loop;
}

// The iterations that meet no boundary case have a loop of their own, between two turns of the general loop.
static Stmt *sweep_stretch(RegisterTile *registers, List *block, Expr *clear_tile) {
    Builder *builder = registers->builder;
    const Pipeline *pipeline = registers->pipeline;
    const int *edge = &registers->pass->edge[2 * pipeline->axis];
    Expr *first = ir_plus(registers->start, -pipeline->lead), *end = ir_plus(registers->end, pipeline->trail);
    registers->front = first;
    if (registers->pass->steps == 1)
        registers_fill_windows(registers, block);
    if (ir_is(clear_tile, true) && !edge[0] && !edge[1])
        return sweep_planes(registers, block, first, end, true);
    if (registers->pass->steps == 1 && registers->pass->has_ghost_values)
        return sweep_planes(registers, block, first, end, false);
    if (pipeline->is_independent && builder->kernel->tile[pipeline->axis] == 1) {
        Stmt *branch = stmt_if(block, both(clear_tile, is_clear(builder, registers->pass, pipeline->axis,
                                                                registers->start, registers->end)));
        sweep_planes(registers, branch->otherwise, first, end, false);
        return sweep_planes(registers, branch->body, first, end, true);
    }
    Expr *from =
        edge[0] ? greater(first, ir_plus(grid_side(builder, 2 * pipeline->axis), edge[0] + pipeline->trail)) : first;
    from = stmt_define(block, "clear_from", ir_select(clear_tile, lesser(from, end), end));
    Expr *to = edge[1] ? lesser(end, ir_plus(grid_side(builder, 2 * pipeline->axis + 1), -edge[1])) : end;
    to = stmt_define(block, "clear_to", greater(from, to));
    Stmt *turns = stmt_for(block, "turn", ir_i32(0), ir_i32(2), NULL);
    turns->hint = HINT_ROLLED;
    Expr *early = is_equal(ir_symbol(turns->symbol), ir_i32(0));
    stmt_comment(turns->body, "Near a wall, or in a short pass");
    sweep_planes(registers, turns->body, ir_select(early, first, to), ir_select(early, from, end), false)->hint =
        HINT_ROLLED;
    stmt_comment(turns->body, "In the interior");
    return sweep_planes(registers, turns->body, ir_select(early, from, to), to, true);
}

static Kernel *build_streamed(Program *program, Region *region, const Schedule *schedule) {
    Pass *pass = pipeline_pass(region, schedule);
    Builder *builder = begin_fused(program, region, pass, schedule);
    Pipeline *pipeline = pipeline_new(program, pass, schedule);
    Kernel *kernel = builder->kernel;
    int axis = pipeline->axis;
    kernel->launch = KOSHI_BY_STREAMS;
    kernel->tile[axis] = schedule->own[STRETCH];
    kernel->overlap = pipeline->lead + pipeline->trail + (pipeline->filled + 1) / 2;
    kernel->resident = groups_a_unit(pipeline);
    Reach touched = {0};
    touched.low[axis] = pipeline->lead + pipeline->trail + pass->reach.low[axis];
    touched.high[axis] = pipeline->trail + pass->reach.high[axis] + 1;
    kernel_touches(builder, touched);

    RegisterTile registers;
    Expr *clear = registers_begin(&registers, builder, pipeline), *length = ir_member_at(WORK_SIZE, axis);
    if (pass->steps > 1)
        clear = both(is_equal(ir_member(WORK_FIRST_STEP), ir_i32(0)), clear);
    clear = stmt_define(builder->body, "clear_tile", clear);
    registers.start = stmt_define(builder->body, "start", times(kernel_id(HELPER_GROUP_ID, axis), length));
    registers.end = kernel->tile[axis] == 1 ? ir_plus(registers.start, 1)
                                            : stmt_define(builder->body, "end",
                                                          lesser(plus(registers.start, length), builder->extent[axis]));
    stmt_comment(builder->body, "Each stage's latest planes over this work-item's cells, newest first");
    registers_declare_windows(&registers);
    Stmt *sweep = sweep_stretch(&registers, registers_if_needed(&registers, builder->body), clear);
    sweep->hint = HINT_ROLLED;
    sweep->copies = schedule->own[UNROLL];
    return kernel_end(builder);
}

static const Option options[] = {
    {OPTION_STEPS},
    {OWN_OPTION("stretch", STRETCH), 1, 1 << 30, .tuned = ON_GPU, .firsts = {32, 256}},
    {OPTION_CELLS},
    {OPTION_GROUP},
    {OPTION_EXCHANGE},
    {OWN_OPTION("direct", DIRECT), 1, 0, truth_words, .tuned = ON_GPU},
    {OPTION_PREFETCH},
    {OWN_OPTION("unroll", UNROLL), 1, 8, .tuned = ON_GPU},
    {OPTION_MEND},
    {OPTION_HOIST},
    {OPTION_TERMS},
    {OPTION_FISSION},
    {OPTION_INPLACE},
    {OPTION_INITIAL},
    {0},
};

// A long pass reads a stored term once for many steps, so cheaper terms may be worth storing.
const Scheduler streamed_scheduler = {"streamed",     1 << TASK_ASSIGN, DOMAIN_BOX,      ON_GPU,
                                      options,        fit_pipeline,     build_streamed,  report_gpu_misfit,
                                      STEPS_UNROLLED, GPU_HOIST,        .eager_hoist = 4};
