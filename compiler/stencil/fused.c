// What the schedules of stencils share: a GPU's cost model, and the frame of a fused kernel.
#include "stencil/schedules.h"

#include <math.h>

enum {
    MOST_GPU_STEPS = 12,
    MOST_FPGA_STEPS = 64,
    MOST_UNIFORM_BYTES = 640, // OpenCL promises 1024 for all of a kernel's arguments
};

double gpu_seconds(const Program *program, double bytes, double instructions, double busy_share) {
    const GpuRates *gpu = &program->target.gpu;
    double units = program->target.units;
    double moving = bytes / (gpu->bytes_a_second * units) * (bytes < gpu->cache_bytes * units ? 0.5 : 1);
    double computing = instructions / (gpu->instructions_a_second * units);
    return gpu->launch_seconds + (fmax(moving, computing) + 0.25 * fmin(moving, computing)) / busy_share;
}

// Groups that each have little to do are bound by this.
double seconds_to_start(const Program *program, double groups) {
    return program->target.gpu.launch_seconds + groups / program->target.units * program->target.gpu.group_seconds;
}

// Thousands of operations in one piece take all of a work-item's registers, and outgrow the cache of instructions.
double issuing_factor(int operations) {
    enum { LIGHT = 700, WORST_FACTOR = 3 };
    return CLAMP((double)operations / LIGHT, 1, WORST_FACTOR);
}

int most_steps(const Program *program, int asked, int likely, const Uniforms *uniforms) {
    int by_uniforms = MAX(MOST_UNIFORM_BYTES / MAX(8 * list_length(uniforms->uniforms), 1), 1);
    if (asked)
        return MIN(asked, 4 * by_uniforms);
    if (program->target.kind == TARGET_FPGA)
        return MIN(MIN(likely, 4 * by_uniforms), MOST_FPGA_STEPS);
    return MIN(MIN(likely, by_uniforms), MOST_GPU_STEPS);
}

Builder *begin_fused(Program *program, const Region *region, const Pass *pass, const Schedule *schedule) {
    int steps = schedule->steps;
    const char *name =
        steps > 1 ? text_format("%s_%d_steps", region->name, steps) : text_format("%s_step", region->name);
    const char *purpose = text_format("%s of %s: %s", steps > 1 ? text_format("up to %d steps", steps) : "one step",
                                      region->name, schedule_text(schedule, region->over->dims));
    Builder *builder = kernel_begin(program, name, purpose, region->uniforms);
    builder->kernel->steps = steps;
    builder->kernel->bytes = pass->bytes / steps;
    builder->kernel->operations = pass->operations;
    builder->kernel->swaps = pass->swaps;
    list_extend(program->anchored, pass->anchored);
    return builder;
}

// A region of several calls is divided, and its parts report for themselves.
void report_gpu_misfit(const Program *program, const Region *region, const Schedule *schedule, bool was_named) {
    if (was_named && list_length(region->stencils) == 1)
        diagnose_warning(program->diagnostics, region->span,
                         "--schedule %s does not fit this stencil on this device, so it runs plain. It may not take "
                         "such a grid, or the margins, the local memory or the group may be too large",
                         schedule_text(schedule, region->over->dims));
}

bool may_slide(const Field *field, const Schedule *schedule) {
    enum { LEAST_CELL_BYTES = 50 }; // below which the second copy is not worth the extra launches
    return schedule->inplace ? schedule->inplace == YES : field_cell_bytes(field) >= LEAST_CELL_BYTES;
}
