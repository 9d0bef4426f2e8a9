// Predicts the cycles of a sweep. It counts the segments that each layer of elements has for each direction, and
// follows the directions through the design, with each part waiting for its input and for room for its output.
#include "fpga/array.h"
#include "ray/keys.h"
#include "ray/rule.h"

enum {
    CHANNEL_CLOCKS = 10,     // from a call in one kernel to the next
    MEMORY_CLOCKS = 200,     // from a load of global memory to its value
    MOST_FOLLOWED = 1 << 14, // turns of directions in a group's launches, past which a sample stands for them
    SUM_CLOCKS = 6,          // to read a sum from on-chip memory, add to it and write it
};

typedef struct {
    int class;
    int64_t extent[3];
    double first_plane[3], slope[3];
    double segments; // through the whole grid
} Heading;

struct Forecast {
    Heading *headings; // by class
    int count;
    double cells;
    int latency, recurrence; // a crossing's clocks: from its inputs, and from a ray's state to its next state
};

// Directions that are not constants are taken to be spread evenly, on a spiral.
static void likely_direction(const Ray *ray, int number, double given[3]) {
    const Expr *direction = ray->directions->args[number];
    double height = 1 - (2.0 * number + 1) / ray->directions->count, angle = (number + 0.5) * G_PI * (3 - sqrt(5));
    double radius = sqrt(1 - height * height), spiral[3] = {radius * cos(angle), radius * sin(angle), height};
    for (int axis = 0; axis < 3; axis++)
        given[axis] = ir_is_constant(direction) ? direction->args[axis]->real : spiral[axis];
}

// Cells are taken to be cubes, unless the grid's sides are constants.
static double likely_spacing(const Domain *grid, int axis) {
    for (int k = 0; k < grid->dims; k++)
        if (grid->from[k]->op != OP_CONST || grid->to[k]->op != OP_CONST)
            return 1;
    return (grid->to[axis]->real - grid->from[axis]->real) / (double)grid->likely_size[axis];
}

// This counts the idle segments of layers beyond the grid too.
static double segments_before(const Heading *heading, int64_t layer) {
    double segments = (double)layer, inside = (double)MIN(layer, heading->extent[0]);
    for (int k = 1; k < 3; k++)
        segments += fmax(ceil(inside * heading->slope[k] - heading->first_plane[k]), 0);
    return segments;
}

static Heading heading_of(const Domain *grid, const Ray *ray, int number) {
    double given[3], unit[3] = {1, 0, 0}, rates[3] = {0};
    int axes[3];
    likely_direction(ray, number, given);
    koshi_take_direction(number, given, grid->dims, grid->periodic, unit, &(KoshiError){0});
    for (int axis = 0; axis < grid->dims; axis++)
        rates[axis] = fabs(unit[axis]) / likely_spacing(grid, axis);
    if (!koshi_order_axes(rates, (bool[]){true, true, true}, axes))
        return (Heading){.extent = {1, 1, 1}, .segments = 1}; // the run will refuse it
    Heading heading = {.class = koshi_class_of(unit, axes)};
    for (int k = 0; k < 3; k++) {
        heading.extent[k] = grid->likely_size[axes[k]];
        heading.first_plane[k] = koshi_first_plane(unit, axes[k]);
        heading.slope[k] = fmin(rates[axes[k]] / rates[axes[0]], 1);
    }
    heading.segments = segments_before(&heading, heading.extent[0]);
    return heading;
}

static int by_class(const void *left, const void *right, void *unused) {
    (void)unused;
    return ((const Heading *)left)->class - ((const Heading *)right)->class;
}

Forecast *forecast_new(const Array *array) {
    const Domain *grid = &array->program->model->grid;
    const Ray *ray = array->ray;
    Expr *results = array->code.segment.values;
    List *state = list_new();
    EACH (Expr, scalar, ir_leaves(ray->state))
        list_add(state, scalar->ref);
    Forecast *forecast = NEW(Forecast, NEW_ARRAY(Heading, ray->directions->count), ray->directions->count,
                             likely_cells(grid), clocks_of_code(results, NULL) + SUM_CLOCKS + 2 * CHANNEL_CLOCKS,
                             clocks_of_code(ir_array(ray->state->count, results->args), state) + SUM_CLOCKS);
    for (int k = 0; k < forecast->count; k++)
        forecast->headings[k] = heading_of(grid, ray, k);
    g_qsort_with_data(forecast->headings, forecast->count, sizeof(Heading), by_class, NULL);
    return forecast;
}

double forecast_crossings(const Forecast *forecast) {
    double crossings = 0;
    for (const Heading *heading = forecast->headings; heading < forecast->headings + forecast->count; heading++)
        crossings += heading->segments * (double)(heading->extent[1] * heading->extent[2]);
    return crossings;
}

// The clocks that each part of the design takes in one launch.
typedef struct {
    const Array *array;
    double latency, plane, skew;              // of a segment; the skew is from the first element of a layer to its last
    double loading, storing, feeding, taking; // a job's cells and its sums; a direction's turn at each end
    int ahead;                                // the directions that the first buffer holds
    bool carries;                             // do rays go on to other blocks?
} Latencies;

// A word a clock, or as fast as memory lets it. The reader and the writer each get half of its bandwidth.
static double stream_clocks(const Array *array, int words, double bits) {
    const Board *board = array->program->target.board;
    return fmax(words, bits / 8 / (board->bytes_a_second / 2) * board->megahertz * 1e6);
}

static Latencies latencies_of(const Forecast *forecast, const Array *array, bool carries) {
    const int *units = array->units, *tile = array->tile;
    int cells = stream_words(array->sums), plane = tile[1] * tile[2];
    double ray_bits = 0;
    for (int axis = 0; carries && axis < array->faces; axis++)
        ray_bits += (double)stream_words(array->arriving[axis]) * array->messages.ray->bits;
    // A ray and a sum come round again after one layer of the tile. If that is too soon, the compiler slows the loop.
    double interval = ceil((double)forecast->recurrence / plane);
    return (Latencies){array,
                       .latency = forecast->latency,
                       .plane = interval * plane,
                       .skew = (units[1] - 1) * (interval * tile[1] + forecast->latency) +
                               (units[2] - 1) * (interval * plane + forecast->latency),
                       .loading =
                           MEMORY_CLOCKS +
                           (array->cells ? stream_clocks(array, cells, (double)cells * array->messages.cell->bits) : 0),
                       .storing = MEMORY_CLOCKS + stream_clocks(array, cells, 2.0 * cells * array->messages.sums->bits),
                       .feeding = stream_clocks(array, turn_ticks(arriving_streams(array)), ray_bits),
                       .taking = carries ? stream_clocks(array, turn_ticks(departing_streams(array)), ray_bits) : 0,
                       .ahead = carries ? rays_ahead(array) : segments_ahead(array),
                       .carries = carries};
}

// The times at which the parts have done with each direction so far.
typedef struct {
    Latencies latencies;
    int64_t corner;   // the block's first layer
    double *finished; // by direction, then by the array's layer of elements, and last by the writer
    double fed;
    double cells_taken, sums_stored; // of the job before
} Timeline;

static double *finish(const Timeline *timeline, int direction, int part) {
    return &timeline->finished[(size_t)direction * (timeline->latencies.array->units[0] + 1) + part];
}

static double finished_at(const Timeline *timeline, int direction, int part) {
    return direction < 0 ? 0 : *finish(timeline, direction, part);
}

static void cross_layers(Timeline *timeline, const Heading *heading, int direction, bool opens, bool closes) {
    const Latencies *latencies = &timeline->latencies;
    int layers = latencies->array->units[0], depth = latencies->array->tile[0];
    for (int unit = 0; unit < layers; unit++) {
        int64_t first = timeline->corner + (int64_t)unit * depth;
        double work = latencies->plane * (segments_before(heading, first + depth) - segments_before(heading, first));
        double arrival =
            unit ? *finish(timeline, direction, unit - 1) - latencies->plane + latencies->latency : timeline->fed;
        double start = fmax(finished_at(timeline, direction - 1, unit) + (opens ? latencies->latency : 0), arrival);
        // What it sends needs room: in its link, and in the buffers for rays and for sums.
        double room = unit + 1 < layers ? finished_at(timeline, direction - LINK_DIRECTIONS - 1, unit + 1) : 0;
        room = fmax(room, latencies->carries ? finished_at(timeline, direction - latencies->ahead, layers) : 0);
        *finish(timeline, direction, unit) = fmax(fmax(start, closes ? timeline->sums_stored : 0) + work, room);
    }
}

static void follow(Timeline *timeline, const Heading *heading, int direction, bool opens, bool closes) {
    const Latencies *latencies = &timeline->latencies;
    int writer = latencies->array->units[0], last = writer - 1;
    if (opens)
        timeline->fed = fmax(timeline->fed, timeline->cells_taken) + latencies->loading + MEMORY_CLOCKS;
    timeline->fed = fmax(timeline->fed, finished_at(timeline, direction - latencies->ahead, last) + latencies->skew) +
                    latencies->feeding;
    cross_layers(timeline, heading, direction, opens, closes);
    double left = *finish(timeline, direction, last) + latencies->latency + latencies->skew;
    double taken = fmax(fmax(finished_at(timeline, direction - 1, writer), timeline->sums_stored), left);
    *finish(timeline, direction, writer) = taken + latencies->taking;
    if (opens)
        timeline->cells_taken = left;
    if (closes)
        timeline->sums_stored = taken + latencies->taking + latencies->storing;
}

static double launch_cycles(Timeline timeline, const Heading *headings, int count) {
    for (int k = 0; k < count; k++)
        follow(&timeline, &headings[k], k, k == 0 || headings[k - 1].class != headings[k].class,
               k == count - 1 || headings[k + 1].class != headings[k].class);
    return LAUNCH_CLOCKS + timeline.sums_stored;
}

// Directions that see the grid with the same extents share their launches.
typedef struct {
    const Heading *headings;
    int count;
    int64_t blocks[3];
    Latencies latencies;
} LaunchGroup;

// The blocks along a column of the grid take much the same time, but for the last.
static double column_cycles(const LaunchGroup *group) {
    const Array *array = group->latencies.array;
    int64_t whole = group->blocks[0] - 1, samples = MIN(whole, MAX(MOST_FOLLOWED / group->count, 1));
    Timeline timeline = {group->latencies, .finished = g_new0(double, (size_t)group->count *(array->units[0] + 1))};
    double cycles = 0;
    for (int64_t k = 0; k <= samples; k++) {
        timeline.corner = (k < samples ? k * whole / samples : whole) * array->units[0] * array->tile[0];
        cycles += launch_cycles(timeline, group->headings, group->count) *
                  (k < samples ? (double)whole / (double)samples : 1);
    }
    g_free(timeline.finished);
    return cycles;
}

// The cycles if no element ever waited, or if the reader never did, whichever is more.
static double least_column_cycles(const LaunchGroup *group) {
    const Array *array = group->latencies.array;
    double blocks = (double)group->blocks[0];
    double segments = group->count * (blocks * array->units[0] * array->tile[0] - (double)group->headings->extent[0]);
    for (int k = 0; k < group->count; k++)
        segments += group->headings[k].segments;
    return blocks * LAUNCH_CLOCKS +
           fmax(group->latencies.plane * segments / array->units[0], blocks * group->count * group->latencies.feeding);
}

static LaunchGroup group_from(const Forecast *forecast, const Array *array, int first) {
    const Heading *headings = forecast->headings + first;
    LaunchGroup group = {headings, .count = 1};
    while (first + group.count < forecast->count &&
           memcmp(headings[group.count].extent, headings->extent, sizeof headings->extent) == 0)
        group.count++;
    for (int axis = 0; axis < 3; axis++)
        group.blocks[axis] = (headings->extent[axis] - 1) / ((int64_t)array->units[axis] * array->tile[axis]) + 1;
    group.latencies =
        latencies_of(forecast, array, array->faces && group.blocks[0] * group.blocks[1] * group.blocks[2] > 1);
    return group;
}

// One kernel stages the cells before the array's launches, and one turns their sums into fields after.
static double sweep_cycles(const Forecast *forecast, const Array *array, double column(const LaunchGroup *)) {
    double cycles = (array->cells ? 2 : 1) * (LAUNCH_CLOCKS + forecast->cells);
    for (int first = 0; first < forecast->count;) {
        LaunchGroup group = group_from(forecast, array, first);
        cycles += (double)(group.blocks[1] * group.blocks[2]) * column(&group);
        first += group.count;
    }
    return cycles;
}

double forecast_cycles(const Forecast *forecast, const Array *array) {
    return sweep_cycles(forecast, array, column_cycles);
}

double forecast_least_cycles(const Forecast *forecast, const Array *array) {
    return sweep_cycles(forecast, array, least_column_cycles);
}
