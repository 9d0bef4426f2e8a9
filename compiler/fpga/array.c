// Searches for the best shape of an array, and builds it.
#include "fpga/array.h"

enum {
    MOST_UNITS = 6,       // on an axis, by default
    MOST_CELLS = 1 << 26, // of a block: far past any chip, and within an int
};

static const int tile_sides[] = {2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256};

typedef struct {
    int units[3], tile[3];
    double penalty; // on its cycles, since more hardware must pay clearly
    double cost;    // a lower bound, until the shape is timed
} ArrayShape;

typedef struct {
    Array *array;
    const Schedule *wanted;
    const Forecast *forecast;
    Area room;
    List *fitting;       // Shape
    ArrayShape smallest; // of the shapes that do not fit
} ArraySearch;

static double block_cells(const Array *array) {
    double cells = 1;
    for (int axis = 0; axis < 3; axis++)
        cells *= (double)array->units[axis] * array->tile[axis];
    return cells;
}

static void consider(ArraySearch *search) {
    Array *array = search->array;
    if (block_cells(array) > MOST_CELLS)
        return;
    lay_out_array(array);
    Area area = array_area(array);
    bool fits = area_fits(area, search->room);
    if (!fits && cost_when_cramped(array->program, area, 1) >= search->smallest.cost)
        return;
    double cycles = forecast_least_cycles(search->forecast, array);
    ArrayShape *shape = NEW(ArrayShape, .penalty = 1 + 0.1 * area_fullness(area, search->room));
    memcpy(shape->units, array->units, sizeof shape->units);
    memcpy(shape->tile, array->tile, sizeof shape->tile);
    shape->cost = fits ? shape->penalty * cycles : cost_when_cramped(array->program, area, cycles);
    if (fits)
        list_add(search->fitting, shape);
    else if (shape->cost < search->smallest.cost)
        search->smallest = *shape;
}

static int option_on_axis(const ArraySearch *search, const int option[3], int axis, int otherwise) {
    return axis >= search->array->program->model->grid.dims ? 1 : option[axis] ? option[axis] : otherwise;
}

// Any axis of the grid may lie along any of the array's, so a tile's sides are alike unless they are given.
static void search_tiles(ArraySearch *search) {
    Array *array = search->array;
    const int64_t *size = array->program->model->grid.likely_size;
    for (size_t k = 0; k < G_N_ELEMENTS(tile_sides); k++) {
        for (int axis = 0; axis < 3; axis++)
            array->tile[axis] = option_on_axis(search, search->wanted->tile, axis, tile_sides[k]);
        consider(search);
        if (tile_sides[k] >= MAX(size[0], MAX(size[1], size[2])))
            break;
    }
}

static void search_units(ArraySearch *search, int axis) {
    if (axis == 3) {
        search_tiles(search);
        return;
    }
    int *units = &search->array->units[axis], least = option_on_axis(search, search->wanted->own, axis, 1);
    for (*units = option_on_axis(search, search->wanted->own, axis, MOST_UNITS); *units >= least; --*units)
        search_units(search, axis + 1);
}

static void take_shape(Array *array, const ArrayShape *shape) {
    memcpy(array->units, shape->units, sizeof array->units);
    memcpy(array->tile, shape->tile, sizeof array->tile);
    lay_out_array(array);
}

static int cheapest_first(const void *left, const void *right) {
    double difference = (*(ArrayShape *const *)left)->cost - (*(ArrayShape *const *)right)->cost;
    return (difference > 0) - (difference < 0);
}

// Timing a shape is slow, so only shapes that could win are timed. If none fits, the smallest has the best chance.
static const ArrayShape *best_shape(const ArraySearch *search) {
    const ArrayShape *best = NULL;
    g_ptr_array_sort(search->fitting, cheapest_first);
    EACH (ArrayShape, shape, search->fitting) {
        if (best && shape->cost >= best->cost)
            break;
        take_shape(search->array, shape);
        shape->cost = shape->penalty * forecast_cycles(search->forecast, search->array);
        best = best && best->cost <= shape->cost ? best : shape;
    }
    return best ? best : &search->smallest;
}

static bool fit_array(Array *array, Schedule *schedule) {
    Design *design = array->design;
    ArraySearch search = {array,
                          schedule,
                          forecast_new(array),
                          share_of_board(array->program),
                          list_new(),
                          .smallest = {.cost = INFINITY}};
    search_units(&search, 0);
    if (!list_length(search.fitting) && isinf(search.smallest.cost))
        return false;
    take_shape(array, best_shape(&search));
    memcpy(schedule->own, array->units, sizeof array->units);
    memcpy(schedule->tile, array->tile, sizeof schedule->tile);
    design->cycles = forecast_cycles(search.forecast, array);
    design->work = forecast_crossings(search.forecast);
    design->unit = "crossings";
    design->launch = text_format("a sweep of %.0f crossings", design->work);
    design->loops = list_length(ir_find(all_ray_code(array->code), OP_LOOP)) > 0;
    return true;
}

// Rays that went round a periodic axis would need a cycle of channels. The array's shape is left to `build`, as it
// depends on the room that the pilot and the staging leave.
static double fit_arrayed(const Program *program, const Region *region, Schedule *schedule) {
    (void)program, (void)schedule;
    return region->sweep->ray->origin || is_periodic(region->over) ? INFINITY : 1;
}

static void report_misfit(const Program *program, const Region *region, const Schedule *schedule, bool was_named) {
    (void)schedule;
    if (was_named && !region->sweep->ray->origin)
        diagnose_warning(program->diagnostics, region->span,
                         "this ray can't be arrayed, so it runs plain: that needs a grid with no periodic axis");
}

static Kernel *build_arrayed(Program *program, Region *region, const Schedule *schedule) {
    RayPlan *sweep = region->sweep;
    List *variables = list_new();
    RayCode code = begin_staged_sweep(program, region, variables);
    Array *array = array_new(program, sweep->ray, code, variables, region->uniforms);
    if (fit_array(array, &region->schedule)) {
        sweep->tuned = build_feed(array);
        build_boundaries(array, false);
        build_elements(array);
        build_boundaries(array, true);
        build_drain(array);
    } else {
        diagnose_error(
            program->diagnostics, array->ray->span,
            "with the schedule %s, this ray's array would hold more than %d cells, which fit on no FPGA; ask "
            "for a smaller tile or array",
            schedule_text(schedule, 3), MOST_CELLS);
    }
    memcpy(sweep->array, schedule->own, sizeof sweep->array);
    return end_sweep(program, region, KOSHI_SWEEP_ARRAY);
}

static const Option options[] = {
    {OWN_OPTION("array", 0), 3, .largest = 16}, {OPTION_TILE}, {OPTION_AUTORUN}, {OPTION_INITIAL}, {0}};

const Scheduler arrayed_scheduler = {"arrayed", 1 << TASK_SWEEP, DOMAIN_BOX,    ON_FPGA,
                                     options,   fit_arrayed,     build_arrayed, .report_misfit = report_misfit};
