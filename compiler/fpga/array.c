// Searches for the best shape of an array, and builds it.
#include "fpga/array.h"

enum {
    MOST_UNITS = 6,       // on an axis, by default
    MOST_CELLS = 1 << 26, // of a block: far past any chip, and within an int
};

static const int tile_sides[] = {2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256};

typedef struct {
    Array *array;
    const Schedule *wanted;
    const Forecast *forecast;
    double crossings;
    Area room;
    int units[3], tile[3]; // the best so far
    bool fits;
    double cost; // its cycles if it fits, or else its excess
} Search;

static double block_cells(const Array *array) {
    double cells = 1;
    for (int axis = 0; axis < 3; axis++)
        cells *= (double)array->units[axis] * array->tile[axis];
    return cells;
}

// More hardware must pay clearly. If nothing fits, the smallest is kept for the refusal to describe.
static void consider(Search *search) {
    Array *array = search->array;
    if (block_cells(array) > MOST_CELLS ||
        (search->fits && search->crossings / product_of(array->units) > search->cost))
        return;
    lay_out_array(array);
    Area area = array_area(array);
    bool fits = area_fits(area, search->room);
    double full = area_fullness(area, search->room);
    double cost = fits ? forecast_cycles(search->forecast, array) * (1 + 0.1 * full) : full;
    if (fits > search->fits || (fits == search->fits && cost < search->cost)) {
        memcpy(search->units, array->units, sizeof search->units);
        memcpy(search->tile, array->tile, sizeof search->tile);
        search->fits = fits;
        search->cost = cost;
    }
}

static int option_on_axis(const Search *search, const int option[3], int axis, int otherwise) {
    return axis >= search->array->program->model->grid.dims ? 1 : option[axis] ? option[axis] : otherwise;
}

// Any axis of the grid may lie along any of the array's, so a tile's sides are alike unless they are given.
static void search_tiles(Search *search) {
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

// The largest first, so that those too small to beat one that fits need not be timed.
static void search_units(Search *search, int axis) {
    if (axis == 3) {
        search_tiles(search);
        return;
    }
    int *units = &search->array->units[axis], least = option_on_axis(search, search->wanted->array, axis, 1);
    for (*units = option_on_axis(search, search->wanted->array, axis, MOST_UNITS); *units >= least; --*units)
        search_units(search, axis + 1);
}

static bool fit_array(Array *array, Schedule *schedule) {
    Design *design = array->design;
    Search search = {array, schedule, forecast_new(array), .room = take_share_of_board(array->program),
                     .cost = INFINITY};
    search.crossings = forecast_crossings(search.forecast);
    search_units(&search, 0);
    design->channels = list_new();
    if (isinf(search.cost))
        return false;
    memcpy(array->units, search.units, sizeof array->units);
    memcpy(array->tile, search.tile, sizeof array->tile);
    memcpy(schedule->array, search.units, sizeof schedule->array);
    memcpy(schedule->tile, search.tile, sizeof schedule->tile);
    lay_out_array(array);
    design->cycles = forecast_cycles(search.forecast, array);
    design->work = search.crossings;
    design->unit = "crossings";
    design->launch = text_format("a sweep of %.0f crossings", search.crossings);
    return true;
}

Kernel *build_array(Array *array, Schedule *schedule) {
    if (!fit_array(array, schedule)) {
        diagnose_error(
            array->program->diagnostics, array->ray->span,
            "with the schedule %s, this ray's array would hold more than %d cells, which fit on no FPGA; ask "
            "for a smaller tile or array",
            schedule_text(schedule, 3), MOST_CELLS);
        return NULL;
    }
    Kernel *reader = build_feed(array);
    build_inlets(array);
    build_elements(array);
    build_outlets(array);
    build_drain(array);
    return reader;
}
