// For small grids of one or two axes, which launches and latency hold back rather than memory. A work-group keeps an
// overlapped tile in registers, a patch a work-item, and loops over the steps. What does not change leaves the loop,
// the code is one step long, and a short pass is just a shorter loop.
#include "stencil/registers.h"

// PoCL 3.1 misruns a branch between barriers that are themselves in a branch, unless a loop holds them.
static void loop_over_steps(RegisterTile *registers, List *block, int steps, bool interior) {
    registers->step = ir_i32(0);
    if (steps > 1 || (registers->pipeline->local_bytes && pass_has_edges(registers->pass))) {
        Stmt *loop = stmt_for(block, "step", ir_member(WORK_FIRST_STEP), ir_i32(steps), NULL);
        loop->hint = HINT_ROLLED;
        registers->step = steps > 1 ? ir_symbol(loop->symbol) : registers->step;
        block = loop->body;
    }
    registers_run_phases(registers, block, interior);
    EACH (Stage, input, steps > 1 ? registers->pass->inputs : NULL)
        if (pass_output(registers->pass, input->field))
            registers_copy(registers, block, input, pass_output(registers->pass, input->field));
}

static Kernel *build_resident(Program *program, Region *region, const Schedule *schedule) {
    Pass *pass = pipeline_pass(region, schedule);
    Builder *builder = begin_fused(program, region, pass, schedule);
    RegisterTile registers;
    Expr *clear = registers_begin(&registers, builder, pipeline_new(program, pass, schedule));
    registers.start = registers.front = ir_i32(0);
    registers.end = ir_i32(1);
    stmt_comment(builder->body, "Each stage's values in this work-item's cells");
    registers_declare_windows(&registers);
    registers_load_inputs(&registers, builder->body);
    Stmt *branch = ir_is(clear, true) ? NULL : stmt_if(builder->body, clear);
    loop_over_steps(&registers, branch ? branch->body : builder->body, schedule->steps, true);
    if (branch)
        loop_over_steps(&registers, branch->otherwise, schedule->steps, false);
    registers_store_outputs(&registers, builder->body, pass->stages);
    return kernel_end(builder);
}

static const Option options[] = {{OPTION_STEPS}, {OPTION_CELLS}, {OPTION_GROUP},   {OPTION_EXCHANGE}, {OPTION_MEND},
                                 {OPTION_HOIST}, {OPTION_TERMS}, {OPTION_INPLACE}, {OPTION_INITIAL},  {0}};

const Scheduler resident_scheduler = {"resident",   1 << TASK_ASSIGN,  DOMAIN_BOX,     ON_GPU,
                                      options,      fit_pipeline,      build_resident, report_gpu_misfit,
                                      STEPS_LOOPED, .hoist = GPU_HOIST};
