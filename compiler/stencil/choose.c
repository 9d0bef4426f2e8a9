// Picks a region's schedule from the device and the stencils' footprints, and builds its kernels.
#include "fpga/chain.h"
#include "kernel/overflow.h"
#include "kernel/roll.h"

#include <math.h>

enum {
    MOST_GPU_STEPS = 12,
    MOST_FPGA_STEPS = 64,
    MOST_STAGES = 48,         // beyond this a pass is slow to compile, and its code outgrows the cache
    MOST_UNIFORM_BYTES = 640, // OpenCL promises 1024 for all of a kernel's arguments
    MOST_FUSED_NODES = 20000,
    MOST_FUSED_ASSIGNMENTS = 128,
    GPU_HOIST = 16,
    EAGER_HOIST = 4,
    FPGA_HOIST = 10,
    CPU_HOIST = 6, // operations that one more value in memory is worth
};

static const double seconds_between_launches = 7e-6; // as fast as a host queues them

double likely_cells(const Grid *grid) {
    return (double)grid->likely_size[0] * (double)grid->likely_size[1] * (double)grid->likely_size[2];
}

// The rates are an H100's, for one of its 132 units. Other cards differ more in size than in their balance.
double gpu_seconds(const Program *program, double bytes, double instructions, double busy_share) {
    const double bytes_a_second = 22.5e9, instructions_a_second = 200e9, cache_bytes = 0.3e6, launch_seconds = 4e-6;
    double units = program->target.units;
    double moving = bytes / (bytes_a_second * units) * (bytes < cache_bytes * units ? 0.5 : 1);
    double computing = instructions / (instructions_a_second * units);
    return launch_seconds + (fmax(moving, computing) + 0.25 * fmin(moving, computing)) / busy_share;
}

List *lower_updates(Program *program, const Region *region, Uniforms *uniforms) {
    List *updates = list_new();
    EACH (Stencil, stencil, region->stencils)
        EACH (Assignment, assignment, stencil->assignments) {
            CellCode code = split_cell(program, uniforms, assignment->values, program->model->real, ROUNDING_FUSED,
                                       assignment->span);
            code = stored_in(assignment->field, code, assignment->span);
            list_add(updates,
                     update_new(assignment->field, stencil, assignment == list_at(stencil->assignments, 0), code));
        }
    return updates;
}

static void build_plain_region(Program *program, Region *region, const List *updates, Uniforms *uniforms) {
    region->schedule = (Schedule){.kind = SCHEDULE_PLAIN};
    EACH (Update, update, updates) {
        const char *name = text_format("%s_new_%s", region->name, update->field->name);
        Builder *builder =
            kernel_begin(program, name, text_format("%s' of %s", update->field->name, region->name), uniforms);
        list_add(region->kernels, build_plain(builder, update->field, true, update->code));
    }
}

static double plain_seconds(const Program *program, const List *updates) {
    double seconds = 0, cells = likely_cells(&program->model->grid);
    EACH (Update, update, updates) {
        double bytes = field_cell_bytes(update->field);
        Map *counted = map_new();
        EACH (Expr, load, update->interior_loads)
            if (g_hash_table_add(counted, field_load(load->ref, (int)load->integer, NULL, load->primed)))
                bytes += type_bytes(((const Field *)load->ref)->storage);
        seconds += gpu_seconds(program, 1.25 * bytes * cells,
                               (ir_cost(update->code.values) + 4 * list_length(update->loads) + 20) * cells, 1);
    }
    return seconds / cells;
}

typedef struct {
    Schedule schedule;
    double seconds;
} Choice;

static Pass *pass_for(const Program *program, const List *updates, const Schedule *schedule) {
    if (schedule->kind == SCHEDULE_CPU)
        return pass_for_cpu(program->model, updates, schedule);
    return pass_new(program->model, updates, schedule->kind == SCHEDULE_RESIDENT ? 1 : schedule->steps);
}

static Choice fit_on_gpu(const Program *program, const List *updates, Schedule wanted, int steps) {
    Choice best = {.seconds = INFINITY};
    for (ScheduleKind kind = SCHEDULE_TILED; kind <= SCHEDULE_RESIDENT; kind++) {
        Choice choice = {wanted, INFINITY};
        choice.schedule.kind = kind;
        choice.schedule.steps = steps;
        bool too_long =
            kind != SCHEDULE_RESIDENT && !wanted.steps && steps > 1 && steps * list_length(updates) > MOST_STAGES;
        if (!too_long && (wanted.kind == SCHEDULE_ANY || wanted.kind == kind))
            choice.seconds = (kind == SCHEDULE_TILED ? fit_tiled : fit_pipeline)(
                program, pass_for(program, updates, &choice.schedule), &choice.schedule);
        choice.seconds = fmax(choice.seconds, seconds_between_launches / likely_cells(&program->model->grid) / steps);
        best = choice.seconds < best.seconds ? choice : best;
    }
    return best;
}

static Choice choose_for_gpu(const Program *program, const List *updates, int most_steps) {
    Schedule wanted = program->wanted;
    if (wanted.steps)
        return fit_on_gpu(program, updates, wanted, MIN(wanted.steps, most_steps));
    Choice best = {.seconds = INFINITY};
    for (int steps = 1; steps <= most_steps; steps++) {
        Choice choice = fit_on_gpu(program, updates, wanted, steps);
        // Unless the kernel loops over them, more steps cost compiling time and registers, so they must pay clearly.
        best =
            choice.seconds < (choice.schedule.kind == SCHEDULE_RESIDENT ? 0.98 : 0.97) * best.seconds ? choice : best;
    }
    return best;
}

double predict_schedule(const Program *program, const Region *region, Schedule *schedule) {
    if (schedule->kind == SCHEDULE_PLAIN)
        return plain_seconds(program, region->updates);
    if (schedule->kind == SCHEDULE_CPU)
        return fit_cpu(program, region->updates, schedule->steps, schedule);
    Choice choice = fit_on_gpu(program, region->updates, *schedule, schedule->steps);
    *schedule = choice.schedule;
    return choice.seconds;
}

static Kernel *build_fused(Program *program, const Region *region, const List *updates, Uniforms *uniforms,
                           Schedule schedule) {
    static void (*const builders[])(Builder *, Pass *, const Schedule *) = {[SCHEDULE_TILED] = build_tiled,
                                                                            [SCHEDULE_STREAMED] = build_streamed,
                                                                            [SCHEDULE_RESIDENT] = build_resident,
                                                                            [SCHEDULE_CPU] = build_cpu};
    int steps = schedule.steps;
    const char *name =
        steps > 1 ? text_format("%s_%d_steps", region->name, steps) : text_format("%s_step", region->name);
    const char *purpose = text_format("%s of %s: %s", steps > 1 ? text_format("up to %d steps", steps) : "one step",
                                      region->name, schedule_text(&schedule, program->model->grid.dims));
    Builder *builder = kernel_begin(program, name, purpose, uniforms);
    Pass *pass = pass_for(program, updates, &schedule);
    builder->kernel->steps = steps;
    builder->kernel->bytes = pass->bytes / steps;
    builder->kernel->operations = pass->operations;
    g_assert(builders[schedule.kind]);
    builders[schedule.kind](builder, pass, &schedule);
    return kernel_end(builder);
}

int most_steps(const Program *program, int likely_steps, const Uniforms *uniforms) {
    int by_uniforms = MAX(MOST_UNIFORM_BYTES / MAX(8 * list_length(uniforms->uniforms), 1), 1);
    if (program->wanted.steps)
        return MIN(program->wanted.steps, 4 * by_uniforms);
    if (program->target.kind == TARGET_FPGA)
        return MIN(MIN(likely_steps, 4 * by_uniforms), MOST_FPGA_STEPS);
    return MIN(MIN(likely_steps, by_uniforms), MOST_GPU_STEPS);
}

static List *hoisted(Program *program, const Region *region, const List *updates, Uniforms *uniforms, int threshold) {
    if (!region->repeated && !program->wanted.hoist)
        return (List *)updates;
    return hoist_invariants(program, uniforms, updates, program->wanted.hoist ? program->wanted.hoist : threshold);
}

static void schedule_for_cpu(Program *program, Region *region, const List *updates, Uniforms *uniforms) {
    int steps = most_steps(program, region->likely_steps, uniforms);
    region->updates = updates = hoisted(program, region, updates, uniforms, CPU_HOIST);
    region->most_steps = steps;
    region->schedule = program->wanted;
    region->schedule.kind = SCHEDULE_CPU;
    region->schedule.steps = MIN(region->schedule.steps, steps);
    fit_cpu(program, updates, steps, &region->schedule);
    region->pass = build_fused(program, region, updates, uniforms, region->schedule);
}

static void schedule_for_fpga(Program *program, Region *region, const List *updates, Uniforms *uniforms) {
    updates = hoisted(program, region, updates, uniforms, FPGA_HOIST);
    region->schedule = program->wanted;
    Chain *chain = fit_chain(program, updates, most_steps(program, region->likely_steps, uniforms), &region->schedule);
    if (chain)
        region->pass = build_chain(program, region->name, chain, uniforms);
    else
        diagnose_error(
            program->diagnostics, ((const Stencil *)list_at(region->stencils, 0))->span,
            "--schedule %s can't chain this stencil: 'cells' must be a power of two, and the tile wider than "
            "the margins that the steps use up, yet small enough for a chip",
            schedule_text(&program->wanted, program->model->grid.dims));
}

typedef struct {
    int fields, kernels;
} Mark;

static Mark mark_of(const Program *program) {
    return (Mark){list_length(program->model->fields), list_length(program->kernels)};
}

static void undo_hoisting(Program *program, Mark mark) {
    g_ptr_array_set_size(program->model->fields, mark.fields);
    g_ptr_array_set_size(program->kernels, mark.kernels);
}

static Choice choice_if_hoisted(Program *program, const Region *region, const List *updates, Uniforms *uniforms,
                                int threshold) {
    Mark mark = mark_of(program);
    updates = hoisted(program, region, updates, uniforms, threshold);
    Choice choice = choose_for_gpu(program, updates, region->most_steps);
    undo_hoisting(program, mark);
    return choice;
}

// A streamed pass reads a stored term once for many steps, and may spare registers by it; a resident one computes it
// once anyway. Memory is spent only on a clear gain.
static bool hoists_eagerly(Program *program, const Region *region, const List *updates, Uniforms *uniforms) {
    if (program->wanted.hoist || region->most_steps == 1)
        return false;
    Choice eager = choice_if_hoisted(program, region, updates, uniforms, EAGER_HOIST);
    return eager.schedule.kind == SCHEDULE_STREAMED &&
           eager.seconds < 0.9 * choice_if_hoisted(program, region, updates, uniforms, GPU_HOIST).seconds;
}

// False, with nothing built, if fusing is impossible or no gain.
static bool schedule_for_gpu(Program *program, Region *region, const List *updates, Uniforms *uniforms) {
    Mark mark = mark_of(program);
    region->most_steps = most_steps(program, region->likely_steps, uniforms);
    bool eager = hoists_eagerly(program, region, updates, uniforms);
    region->updates = updates = hoisted(program, region, updates, uniforms, eager ? EAGER_HOIST : GPU_HOIST);
    Choice choice = choose_for_gpu(program, updates, region->most_steps);
    choice.schedule.hoist = eager ? EAGER_HOIST : choice.schedule.hoist;
    bool insisted = program->wanted.kind != SCHEDULE_ANY || program->wanted.steps;
    if (isinf(choice.seconds) || (!insisted && choice.seconds > plain_seconds(program, updates))) {
        if (list_length(region->stencils) == 1)
            build_plain_region(program, region, updates, uniforms);
        else
            undo_hoisting(program, mark);
        return list_length(region->stencils) == 1;
    }
    region->schedule = choice.schedule;
    region->pass = build_fused(program, region, updates, uniforms, choice.schedule);
    // A lone step, at the end of a loop or between two outputs, need not pay for a whole pass.
    Choice single = choice.schedule.steps > 1
                        ? fit_on_gpu(program, updates,
                                     (Schedule){.kind = choice.schedule.kind, .exchange = program->wanted.exchange}, 1)
                        : choice;
    if (choice.schedule.steps > 1 && !isinf(single.seconds))
        list_add(region->kernels, build_fused(program, region, updates, uniforms, single.schedule));
    return true;
}

static void warn_if_not_followed(const Program *program, const Region *region) {
    const Schedule *wanted = &program->wanted;
    if (wanted->kind > SCHEDULE_PLAIN && region->schedule.kind == SCHEDULE_PLAIN && !region->on_demand)
        diagnose(program->diagnostics, SEVERITY_WARNING, ((const Stencil *)list_at(region->stencils, 0))->span,
                 text_format("--schedule %s does not fit this stencil on this device (too wide a margin for its tile, "
                             "too much local "
                             "memory, or an illegal group), so it runs plain",
                             schedule_text(wanted, program->model->grid.dims)));
}

// A fused kernel holds all of a cell's values at once, in several versions of its code. Past these sizes that gains
// little, and a driver would take minutes to compile it.
static bool is_too_large_to_fuse(const Region *region) {
    List *values = list_new();
    int assignments = 0;
    EACH (Stencil, stencil, region->stencils) {
        assignments += list_length(stencil->assignments);
        EACH (Assignment, assignment, stencil->assignments)
            g_ptr_array_extend(values, ir_leaves(assignment->values), NULL, NULL);
    }
    return assignments > MOST_FUSED_ASSIGNMENTS || list_length(values) > MOST_UNROLLED ||
           (list_length(values) && list_length(ir_nodes(ir_array_of(values))) > MOST_FUSED_NODES);
}

bool schedule_region(Program *program, Region *region) {
    ScheduleKind kind = region->on_demand ? SCHEDULE_PLAIN : program->wanted.kind;
    if (kind == SCHEDULE_ANY && !program->wanted.steps && is_too_large_to_fuse(region))
        kind = SCHEDULE_PLAIN;
    if (kind == SCHEDULE_PLAIN && list_length(region->stencils) > 1)
        return false;
    Uniforms *uniforms = uniforms_new(region->name);
    List *updates = lower_updates(program, region, uniforms);
    if (kind == SCHEDULE_PLAIN)
        build_plain_region(program, region, updates, uniforms);
    else if (program->target.kind == TARGET_FPGA)
        schedule_for_fpga(program, region, updates, uniforms);
    else if (kind == SCHEDULE_CPU || (kind == SCHEDULE_ANY && program->target.kind == TARGET_CPU))
        schedule_for_cpu(program, region, updates, uniforms);
    else if (!schedule_for_gpu(program, region, updates, uniforms))
        return false;
    warn_if_not_followed(program, region);
    return true;
}
