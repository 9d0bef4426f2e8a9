// Chooses how a ray is swept, and builds its kernels.
#include "ray/sweep.h"
#include "fpga/array.h"

#include <math.h>

enum { TILE_WIDTH = 32, TILE_HEIGHT = 8, MOST_GPU_DIRECTIONS = 12, MOST_CPU_DIRECTIONS = 32 };

static CellCode round_code(Program *program, Uniforms *uniforms, Expr *values, Span span) {
    return values->count ? split_cell(program, uniforms, values, program->model->real, ROUNDING_FAST, span)
                         : (CellCode){values, ir_i32(0)};
}

static bool is_periodic(const Grid *grid) {
    return grid->periodic[0] || grid->periodic[1] || grid->periodic[2];
}

// Large bundles share more of a cell's work, but a small problem then has too few work-groups to fill the device.
static int usual_gpu_directions(const Program *program, const Ray *ray, int tile_cells) {
    enum { GROUPS_A_UNIT = 8 };
    const int64_t *size = program->model->grid.likely_size;
    double plane = (double)size[0] * (double)size[program->model->grid.dims == 3 ? 1 : 2];
    double groups = ceil(plane / tile_cells) * ray->directions->count / MOST_GPU_DIRECTIONS;
    return groups < GROUPS_A_UNIT * program->target.units ? MOST_GPU_DIRECTIONS / 2 : MOST_GPU_DIRECTIONS;
}

// The last tile of a row may be nearly idle, which tells on a narrow grid.
static int usual_tile_width(const Grid *grid) {
    enum { NARROW = TILE_WIDTH / 2 };
    if (grid->dims < 3)
        return 4 * TILE_WIDTH;
    double width = (double)grid->likely_size[0];
    return ceil(width / NARROW) * NARROW < 0.8 * ceil(width / TILE_WIDTH) * TILE_WIDTH ? NARROW : TILE_WIDTH;
}

// The tiles of a plane are swept in order from the upwind corner, and a periodic axis has none.
static bool fit_tiles(const Program *program, const Ray *ray, Schedule *schedule) {
    bool flat = program->model->grid.dims < 3;
    int *group = schedule->group;
    group[0] = group[0] ? group[0] : MIN(usual_tile_width(&program->model->grid), program->target.largest_group);
    group[1] = group[1] ? group[1]
               : flat
                   ? 1
                   : CLAMP(MIN(TILE_WIDTH * TILE_HEIGHT, program->target.largest_group) / group[0], 1, 2 * TILE_HEIGHT);
    int cells = group[0] * group[1], bytes = cells * MAX(ray->state->count, 1) * type_bytes(program->model->real);
    schedule->directions = MIN(schedule->directions ? schedule->directions : usual_gpu_directions(program, ray, cells),
                               program->target.local_bytes / bytes);
    return !is_periodic(&program->model->grid) && schedule->directions > 0 && (cells & (cells - 1)) == 0 &&
           cells <= program->target.largest_group;
}

// Rays that went round a periodic axis would need a cycle of channels. The array's shape is fitted later.
static KoshiSweepKind choose_for_fpga(Program *program, const Ray *ray, Schedule *schedule) {
    Schedule asked = program->asked;
    if (asked.kind != SCHEDULE_PLAIN && !ray->origin && !is_periodic(&program->model->grid)) {
        *schedule = (Schedule){SCHEDULE_ARRAYED, .autorun = asked.autorun};
        if (asked.kind == SCHEDULE_ANY || asked.kind == SCHEDULE_ARRAYED) {
            memcpy(schedule->array, asked.array, sizeof asked.array);
            memcpy(schedule->tile, asked.tile, sizeof asked.tile);
        }
        return KOSHI_SWEEP_ARRAY;
    }
    if (asked.kind == SCHEDULE_ARRAYED && !ray->origin)
        diagnose(program->diagnostics, SEVERITY_WARNING, ray->span,
                 "this ray can't be arrayed, so it runs plain: that needs a grid with no periodic axis");
    program->designs_to_come--;
    *schedule = (Schedule){.kind = SCHEDULE_PLAIN};
    return ray->origin ? KOSHI_SWEEP_FAN : KOSHI_SWEEP_WALKS;
}

static KoshiSweepKind choose_sweep(Program *program, const Ray *ray, Schedule *schedule) {
    if (program->target.kind == TARGET_FPGA)
        return choose_for_fpga(program, ray, schedule);
    Schedule asked = program->asked;
    bool own = asked.kind == SCHEDULE_ANY || asked.kind == SCHEDULE_BUNDLED, gpu = program->target.kind == TARGET_GPU;
    *schedule = (Schedule){SCHEDULE_BUNDLED, .directions = own ? asked.directions : 0};
    if (own && gpu)
        memcpy(schedule->group, asked.group, sizeof asked.group);
    if (!gpu && !schedule->directions)
        schedule->directions = MOST_CPU_DIRECTIONS;
    if (asked.kind != SCHEDULE_PLAIN && !ray->origin && (!gpu || fit_tiles(program, ray, schedule)))
        return gpu ? KOSHI_SWEEP_TILES : KOSHI_SWEEP_ROWS;
    if (asked.kind == SCHEDULE_BUNDLED && !ray->origin)
        diagnose(program->diagnostics, SEVERITY_WARNING, ray->span,
                 "this ray can't be bundled on a GPU, so it runs plain: that needs a grid with no periodic axis, a "
                 "group of a power of two, and room in local memory");
    *schedule = (Schedule){.kind = SCHEDULE_PLAIN};
    return ray->origin ? KOSHI_SWEEP_FAN : KOSHI_SWEEP_WALKS;
}

const char *sweep_schedule(const Program *program, const RayPlan *sweep) {
    return schedule_text(&sweep->schedule, sweep->kind == KOSHI_SWEEP_ARRAY ? program->model->grid.dims : 2);
}

static Builder *begin(Program *program, const Ray *ray, const char *suffix, const char *purpose, Uniforms *uniforms) {
    return kernel_begin(program, text_format("%s_%s", ray->name, suffix), text_format("%s: %s", ray->name, purpose),
                        uniforms);
}

static void build_tuned(Program *program, RayPlan *sweep, RayCode code, Uniforms *uniforms) {
    List *values = find_cell_values(code), *variables = list_new();
    EACH (Expr, value, values)
        list_add(variables, ir_symbol(local_new(value->op == OP_LOAD ? load_name(value)
                                                : value->name        ? value->name
                                                                     : "in_cell",
                                                value->type, 0)));
    sweep->staged = list_length(values);
    if (sweep->staged)
        sweep->stage =
            build_staging(begin(program, sweep->ray, "stage", "what its segments need of each cell", uniforms), values);
    code = with_variables(code, values, variables);
    if (sweep->kind == KOSHI_SWEEP_ARRAY) {
        sweep->tuned = build_array(array_new(program, sweep->ray, code, variables, uniforms), &sweep->schedule);
        return;
    }
    Tracer *tracer =
        tracer_begin(begin(program, sweep->ray, "sweep", sweep_schedule(program, sweep), uniforms), sweep->ray, code);
    if (sweep->kind == KOSHI_SWEEP_TILES)
        build_tiles(tracer, variables, &sweep->schedule);
    else
        build_rows(tracer, variables);
    sweep->tuned = tracer_end(tracer);
}

static bool is_fixed_at_start(const Expr *value) {
    return !value || !(value->varies & ~(unsigned)VARIES_PARAM);
}

void plan_sweep(Program *program, Ray *ray) {
    RayPlan *sweep = ray->sweep = NEW(RayPlan, ray, .index = list_length(program->sweeps));
    Uniforms *uniforms = uniforms_new(ray->name);
    List *both = ir_leaves(ray->next);
    g_ptr_array_extend(both, ir_leaves(ray->deposits), NULL, NULL);
    RayCode code = {round_code(program, uniforms, ray->initial, ray->start_span),
                    round_code(program, uniforms, ir_array_of(both), ray->segment_span)};
    program->uses_fp64 |= program->model->real == KOSHI_F64;
    sweep->kind = choose_sweep(program, ray, &sweep->schedule);
    bool tuned = sweep->schedule.kind != SCHEDULE_PLAIN;
    Tracer *tracer =
        tracer_begin(begin(program, ray, tuned ? "pilot" : "sweep", "a ray a work-item", uniforms), ray, code);
    build_walks(tracer);
    sweep->plain = tracer_end(tracer);
    if (tuned)
        build_tuned(program, sweep, code, uniforms);
    sweep->finish = build_finish(
        begin(program, ray, "finish", "from its fixed-point sums to fields", uniforms_new(ray->name)), ray);
    list_add(program->sweeps, sweep);
    if (is_fixed_at_start(ray->directions) && is_fixed_at_start(ray->weights) && is_fixed_at_start(ray->origin))
        stmt_add(program->model->start, (Stmt){STMT_AIM, ray->span, .ref = ray});
}
