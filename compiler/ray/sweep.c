// Chooses how a ray is swept, and builds its kernels.
#include "ray/sweep.h"

#include <math.h>

enum { TILE_WIDTH = 32, TILE_HEIGHT = 8, MOST_GPU_DIRECTIONS = 12, MOST_CPU_DIRECTIONS = 32 };

static CellCode round_code(Program *program, Uniforms *uniforms, Expr *values, Span span) {
    return values->count ? split_cell(program, uniforms, values, program->model->real, ROUNDING_FAST, span)
                         : (CellCode){values, ir_i32(0)};
}

bool is_periodic(const Domain *grid) {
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
static int usual_tile_width(const Domain *grid) {
    enum { NARROW = TILE_WIDTH / 2 };
    if (grid->dims < 3)
        return 4 * TILE_WIDTH;
    double width = (double)grid->likely_size[0];
    return ceil(width / NARROW) * NARROW < 0.8 * ceil(width / TILE_WIDTH) * TILE_WIDTH ? NARROW : TILE_WIDTH;
}

// The tiles of a plane are swept in order from the upwind corner, and a periodic axis has none.
static bool fit_ray_tiles(const Program *program, const Ray *ray, Schedule *schedule) {
    bool flat = program->model->grid.dims < 3;
    int *group = schedule->group;
    group[0] = group[0] ? group[0] : MIN(usual_tile_width(&program->model->grid), program->target.largest_group);
    group[1] = group[1] ? group[1]
               : flat
                   ? 1
                   : CLAMP(MIN(TILE_WIDTH * TILE_HEIGHT, program->target.largest_group) / group[0], 1, 2 * TILE_HEIGHT);
    int cells = group[0] * group[1], bytes = cells * MAX(ray->state->count, 1) * type_bytes(program->model->real);
    schedule->own[DIRECTIONS] =
        MIN(schedule->own[DIRECTIONS] ? schedule->own[DIRECTIONS] : usual_gpu_directions(program, ray, cells),
            program->target.local_bytes / bytes);
    return !is_periodic(&program->model->grid) && schedule->own[DIRECTIONS] > 0 && (cells & (cells - 1)) == 0 &&
           cells <= program->target.largest_group;
}

static double fit_bundled(const Program *program, const Region *region, Schedule *schedule) {
    const Ray *ray = region->sweep->ray;
    if (ray->origin)
        return INFINITY;
    if (program->target.kind == TARGET_GPU)
        return fit_ray_tiles(program, ray, schedule) ? 1 : INFINITY;
    schedule->group[0] = schedule->group[1] = 0;
    schedule->own[DIRECTIONS] = schedule->own[DIRECTIONS] ? schedule->own[DIRECTIONS] : MOST_CPU_DIRECTIONS;
    return 1;
}

static void report_misfit(const Program *program, const Region *region, const Schedule *schedule, bool was_named) {
    (void)schedule;
    if (was_named && !region->sweep->ray->origin)
        diagnose_warning(
            program->diagnostics, region->span,
            "this ray can't be bundled on a GPU, so it runs plain: that needs a grid with no periodic axis, a "
            "group of a power of two, and room in local memory");
}

static Builder *begin(Program *program, const Ray *ray, const char *suffix, const char *purpose, Uniforms *uniforms) {
    return kernel_begin(program, text_format("%s_%s", ray->name, suffix), text_format("%s: %s", ray->name, purpose),
                        uniforms);
}

void lower_ray(Program *program, Region *region) {
    const Ray *ray = region_body(region);
    Expr *results = ir_array_of(list_extend(ir_leaves(ray->next), ir_leaves(ray->deposits)));
    region->uniforms = uniforms_new(ray->name);
    CellCode start = round_code(program, region->uniforms, ray->initial, ray->start_span);
    CellCode segment = round_code(program, region->uniforms, results, ray->segment_span);
    region->sweep = NEW(RayPlan, ray, NEW(RayCode, start, segment), .at_once = 1);
    program->uses_fp64 |= program->model->real == KOSHI_F64;
}

static void build_walking(Program *program, const Region *region, const char *suffix) {
    RayPlan *sweep = region->sweep;
    Tracer *tracer = tracer_begin(begin(program, sweep->ray, suffix, "a ray a work-item", region->uniforms), sweep->ray,
                                  *sweep->code);
    build_walks(tracer);
    sweep->plain = tracer_end(tracer);
}

RayCode begin_staged_sweep(Program *program, const Region *region, List *variables) {
    RayPlan *sweep = region->sweep;
    build_walking(program, region, "pilot");
    List *values = find_cell_values(*sweep->code);
    EACH (Expr, value, values) {
        const char *name = value->op == OP_LOAD ? load_name(value) : value->name;
        list_add(variables, ir_symbol(local_new(name ? name : "in_cell", value->type, 0)));
    }
    sweep->staged = list_length(values);
    if (sweep->staged)
        sweep->stage = build_staging(
            begin(program, sweep->ray, "stage", "what its segments need of each cell", region->uniforms), values);
    return with_variables(*sweep->code, values, variables);
}

Kernel *end_sweep(Program *program, const Region *region, KoshiSweepKind kind) {
    const Ray *ray = region->sweep->ray;
    region->sweep->kind = kind;
    region->sweep->finish = build_finish(
        begin(program, ray, "finish", "from its fixed-point sums to fields", uniforms_new(ray->name)), ray);
    return NULL;
}

static Kernel *build_plain_sweep(Program *program, Region *region, const Schedule *schedule) {
    (void)schedule;
    build_walking(program, region, "sweep");
    return end_sweep(program, region, region->sweep->ray->origin ? KOSHI_SWEEP_FAN : KOSHI_SWEEP_WALKS);
}

static Kernel *build_bundled(Program *program, Region *region, const Schedule *schedule) {
    RayPlan *sweep = region->sweep;
    List *variables = list_new();
    RayCode code = begin_staged_sweep(program, region, variables);
    Tracer *tracer =
        tracer_begin(begin(program, sweep->ray, "sweep", region_schedule(region), region->uniforms), sweep->ray, code);
    bool gpu = program->target.kind == TARGET_GPU;
    if (gpu)
        build_tiles(tracer, variables, schedule);
    else
        build_rows(tracer, variables);
    sweep->tuned = tracer_end(tracer);
    sweep->at_once = schedule->own[DIRECTIONS];
    return end_sweep(program, region, gpu ? KOSHI_SWEEP_TILES : KOSHI_SWEEP_ROWS);
}

static const Option options[] = {
    {OPTION_GROUP}, {OWN_OPTION("directions", DIRECTIONS), 1, 64, .tuned = ON_CPU | ON_GPU}, {OPTION_INITIAL}, {0}};

const Scheduler bundled_scheduler = {"bundled", 1 << TASK_SWEEP, DOMAIN_BOX,    ON_CPU | ON_GPU,
                                     options,   fit_bundled,     build_bundled, .report_misfit = report_misfit};
const Scheduler plain_sweep_scheduler = {"plain",    1 << TASK_SWEEP,           DOMAIN_BOX, 0, plain_options,
                                         fit_always, .build = build_plain_sweep};
