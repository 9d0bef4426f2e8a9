// The cost model of streamed and resident kernels, and the search for their shape.
#include "stencil/pipeline.h"

#include <math.h>

// The words that a cell carries from one iteration to the next: for each element, as many as its oldest use.
static int carried_words(const Pipeline *pipeline) {
    int words = 0;
    EACH (Stage, stage, inputs_and_stages(pipeline->pass))
        for (int element = 0; !stage->window->reloaded && element < field_elements(stage->field); element++) {
            Ages ages = stage->window->ages[element];
            words += is_held(stage, element)
                         ? (ages.oldest - (stage->update ? 0 : ages.newest)) * words_of(stage->field)
                         : 0;
        }
    return words;
}

static int fetched_words(const Pipeline *pipeline, const Stage *stage) {
    int words = 0;
    EACH (Fetch, fetch, map_get(pipeline->fetches, stage))
        words += fetch->interior ? fetch_words(fetch) : 0;
    return words;
}

// A load takes an address, and costs the cache as much for a few cells of a row as for all of them.
static double fetching_instructions(const Pipeline *pipeline, const Stage *stage) {
    enum { EXCHANGE = 3, ADDRESS = 4 };
    double count = 0;
    EACH (Fetch, fetch, map_get(pipeline->fetches, stage)) {
        int rows = fetch->cells.end[1] - fetch->cells.first[1];
        double a_row = ADDRESS + 1.25 * pipeline->cells[0] * words_of(fetch->source->field);
        if (fetch->interior && !fetch->carried)
            count += fetch->route == FROM_MEMORY ? rows * a_row : EXCHANGE * fetch_words(fetch);
    }
    return count;
}

// A compiler loads a wide rim a part at a time, unless the rim's ghost cells must be set first.
static int rim_registers(const Pipeline *pipeline, const Stage *stage) {
    enum { MOST_AT_ONCE = 48 };
    int words = fetched_words(pipeline, stage);
    if (pipeline->pass->has_ghost_values && list_length(stage->wall_terms))
        return words;
    return pipeline->is_independent ? MIN(words / 2, MOST_AT_ONCE) : words / 2;
}

static int registers_of(const Pipeline *pipeline) {
    enum { BOOKKEEPING = 14, EXACT_SUM = 7 }; // its bins; cutting each cell's value takes two more
    int cells = pipeline->cells[0] * pipeline->cells[1], working = 0, loaded = 0, sums = 0;
    EACH (Stage, stage, pipeline->pass->stages) {
        int words = words_of(stage->field);
        const Query *reduction = stage->field->reduction;
        sums += reduction && reduction->kind == QUERY_SUM ? field_elements(stage->field) : 0;
        working = MAX(working, field_elements(stage->field) * words * cells + rim_registers(pipeline, stage) +
                                   MIN(stage->update->operations / 4, 64) * words);
    }
    EACH (Stage, input, pipeline->pass->inputs)
        loaded += input->window->reloaded ? 0 : field_elements(input->field) * words_of(input->field) * cells;
    // A compiler also keeps values that it computed for an earlier plane, or moved out of the loop.
    int reused =
        pipeline->pass->steps > 1 ? pipeline->pass->steps * MAX(pipeline->pass->operations - 8, 0) * cells / 6 : 0;
    int kept = pipeline->resident ? loaded / 2 : carried_words(pipeline) * cells + reused;
    // Along rows, a long pass also holds a value of each step for its neighbours.
    kept += !pipeline->resident && pipeline->axis == 1 ? pipeline->pass->steps * cells : 0;
    return BOOKKEEPING + (EXACT_SUM + 2 * cells) * sums + kept + loaded + working;
}

static int group_size(const Pipeline *pipeline) {
    return round_up(pipeline->group[0] * pipeline->group[1], WARP);
}

static int register_limit(const Pipeline *pipeline) {
    return MIN(pipeline->gpu->item_registers, pipeline->gpu->registers / group_size(pipeline));
}

int groups_a_unit(const Pipeline *pipeline) {
    enum { QUARTERS = 4 }; // of a unit, each with its own registers and its own warps
    // A compiler with registers to spare takes more than it needs, most of all in a long streamed loop.
    int taken = registers_of(pipeline) * (pipeline->resident ? 100 : 110) / 100;
    int size = group_size(pipeline), registers = round_up(MIN(taken, pipeline->gpu->item_registers), 8);
    int by_registers = pipeline->gpu->registers / QUARTERS / (registers * WARP) * QUARTERS * WARP / size;
    return CLAMP(MIN(by_registers, pipeline->gpu->local_bytes / MAX(pipeline->local_bytes, 1)), 1,
                 MIN(pipeline->gpu->groups, pipeline->gpu->items / size));
}

static double operations_at_wall(const Pipeline *pipeline, const Stage *stage) {
    enum { MENDING = 5 };
    const Update *update = stage->update;
    double cells = pipeline->cells[0] * pipeline->cells[1];
    if (pipeline->pass->has_ghost_values)
        return 0.5 * (update->operations + update->edge_operations) * cells;
    return mends_edges(pipeline, stage) ? update->operations * cells + MENDING * update->edge_operations
                                        : 1.3 * update->edge_operations * cells;
}

// What a work-item issues in one turn of its loop, with spilled registers counted as more of it.
static double instructions_of(const Pipeline *pipeline, bool interior) {
    enum { LOOP = 20, BARRIER = 20 };
    int cells = pipeline->cells[0] * pipeline->cells[1];
    double count = LOOP + (pipeline->resident ? 0
                                              : 0.25 * carried_words(pipeline) * cells +
                                                    pipeline->pass->bytes / 4 * pipeline->cells[1] * 3);
    EACH (Stage, stage, pipeline->pass->stages) {
        double operations = interior ? stage->update->operations * cells : operations_at_wall(pipeline, stage);
        count += operations * words_of(stage->field) + fetching_instructions(pipeline, stage);
    }
    EACH (Phase, phase, pipeline->phases)
        count += list_length(phase->published) ? BARRIER : 0;
    count *= issuing_factor(pipeline->pass->operations * MAX(cells / 2, 1));
    count *= pipeline->loops ? 0.65 : 1; // the rest leaves its loop
    double excess = (double)registers_of(pipeline) / register_limit(pipeline);
    return excess > 1 ? count * 1.4 * excess * excess : count;
}

typedef struct {
    double tiles, halo_share;
    double edge_share; // the share of the tiles that have boundary cases
    double slots;      // groups that the device holds at once
} Cover;

static Cover cover_plane(const Program *program, const Pipeline *pipeline) {
    Cover cover = {1, 1, .slots = (double)program->target.units * groups_a_unit(pipeline)};
    double clear = 1;
    for (int k = 0; k < pipeline->axis; k++) {
        double across = ceil((double)pipeline->pass->grid->likely_size[k] / pipeline->tile[k]);
        cover.tiles *= across;
        cover.halo_share *= (double)(pipeline->cells[k] * pipeline->group[k]) / pipeline->tile[k];
        clear *= fmax(across - !!pipeline->pass->edge[2 * k] - !!pipeline->pass->edge[2 * k + 1], 0) / across;
    }
    cover.edge_share = 1 - clear;
    return cover;
}

// The time for `groups` that each take `turns`. In a single wave, all wait for the slowest.
static double seconds_for(const Program *program, const Pipeline *pipeline, Cover cover, double groups, double turns,
                          double bytes) {
    // Latency is hidden by the cells in flight, so narrow work-items need more warps.
    double warps_to_fill = fmax(8, 24.0 / (pipeline->cells[0] * pipeline->cells[1]));
    double slowest = instructions_of(pipeline, !pass_has_edges(pipeline->pass)),
           share = groups < 2 * cover.slots ? 1 : cover.edge_share;
    double instructions = share * slowest + (1 - share) * instructions_of(pipeline, true);
    double units = program->target.units, warps = fmin(groups, cover.slots) * group_size(pipeline) / WARP / units;
    double seconds =
        gpu_seconds(program, bytes, instructions * group_size(pipeline) * ceil(groups / units) * units * turns,
                    fmin(warps / warps_to_fill, 1));
    return fmax(seconds, gpu_seconds(program, 0, 0, 1) + turns * (!pipeline->resident * pipeline->gpu->memory_seconds +
                                                                  slowest * pipeline->gpu->instruction_seconds));
}

// Most of a margin comes from the cache, as its neighbour reads it at about the same time. Groups that sweep down
// thousands of rows drift further apart.
static double bytes_for(const Pipeline *pipeline, double overlap_share) {
    double missed = !pipeline->resident && pipeline->axis == 1 ? 0.6 : 0.3;
    return pipeline->pass->bytes * likely_cells(pipeline->pass->grid) * (1 + missed * (overlap_share - 1)) *
           (pipeline->cells[0] > 1 ? 1.1 : 1.3);
}

// A group loads, then computes, then stores: only another group on its unit can overlap them.
static double seconds_in_turn(const Program *program, const Pipeline *pipeline, double bytes, double computing) {
    double moving = gpu_seconds(program, bytes, 0, 1) - gpu_seconds(program, 0, 0, 1);
    return fmax(moving, computing) + fmin(moving, computing) / fmin(groups_a_unit(pipeline), 2);
}

static double streamed_seconds(const Program *program, const Pipeline *pipeline, int stretch) {
    Cover cover = cover_plane(program, pipeline);
    double length = (double)pipeline->pass->grid->likely_size[pipeline->axis],
           overlap = pipeline->lead + pipeline->trail;
    double stretches = fmin(fmax(floor(cover.slots / cover.tiles), ceil(length / (16 * (overlap + 1)))), length);
    stretches = stretch ? ceil(length / stretch) : stretches;
    double turns = ceil(length / stretches) + overlap, groups = cover.tiles * stretches;
    double bytes = bytes_for(pipeline, cover.halo_share * turns * stretches / length);
    if (pipeline->pass->steps > 1 || pipeline->axis < 2 || pipeline->is_independent)
        return seconds_for(program, pipeline, cover, groups, turns, bytes);
    // A single step waits at its barriers, and each short row ends in a partial sector.
    bytes *= 1 + 8.0 / pipeline->tile[0];
    return seconds_in_turn(program, pipeline, bytes, seconds_for(program, pipeline, cover, groups, turns, 0));
}

static double resident_seconds(const Program *program, const Pipeline *pipeline, int steps) {
    Cover cover = cover_plane(program, pipeline);
    return seconds_in_turn(program, pipeline, bytes_for(pipeline, cover.halo_share),
                           seconds_for(program, pipeline, cover, cover.tiles, steps, 0));
}

// Groups that start together read each other's rims from the cache, until they drift apart, so stretches are short.
// Where few of the values are carried, and a few planes fit in the cache, a single plane is best. The runtime cuts a
// small grid.
static int best_stretch(const Program *program, const Pipeline *pipeline) {
    enum { SHORT = 16 };
    const Pass *pass = pipeline->pass;
    const int64_t *size = pass->grid->likely_size;
    Cover cover = cover_plane(program, pipeline);
    int short_stretch = cover.tiles * (double)size[pipeline->axis] / SHORT > 2 * cover.slots ? SHORT : 0;
    if (pipeline->axis == 1)
        return !pipeline->resident && pass->steps == 1 && pipeline->lead + pipeline->trail <= SHORT / 8 ? short_stretch
                                                                                                        : 0;
    if (!pipeline->is_independent || pipeline->axis < 2)
        return 0;
    bool reduces = ((const Stage *)list_last(pass->stages))->field->reduction;
    bool is_cached = 2 * pass->bytes * (double)(size[0] * size[1]) < pipeline->gpu->cache_bytes * program->target.units;
    return !reduces && is_cached && 4 * carried_words(pipeline) < 0.6 * pass->bytes ? 1 : short_stretch;
}

static bool is_legal(const Program *program, const Schedule *schedule) {
    int lanes = schedule->group[0], size = lanes * MAX(schedule->group[1], 1), width = schedule->cells[0];
    bool whole_warps = schedule->exchange != EXCHANGE_SHUFFLE || (WARP % lanes == 0 && size % WARP == 0);
    return whole_warps && size <= program->target.largest_group && (width & (width - 1)) == 0;
}

static int or_else(int given, int fallback) {
    return given ? given : fallback;
}

static Schedule with_shape(const Program *program, const Domain *grid, Schedule schedule, const int shape[4],
                           int axes) {
    bool shuffles = program->target.shuffles && WARP % or_else(schedule.group[0], shape[2]) == 0;
    schedule.exchange = or_else(schedule.exchange, shuffles ? EXCHANGE_SHUFFLE : EXCHANGE_LOCAL);
    for (int k = 0; k < 2; k++) {
        schedule.cells[k] = k < axes ? or_else(schedule.cells[k], shape[k]) : 0;
        schedule.group[k] = k < axes ? or_else(schedule.group[k], shape[2 + k]) : 0;
    }
    bool streams = schedule.by->stepping == STEPS_UNROLLED;
    schedule.own[DIRECT] = streams ? or_else(schedule.own[DIRECT], schedule.steps == 1 ? YES : NO) : NO;
    // A long pass has better uses for the registers.
    schedule.prefetch = streams && grid->dims > 1 ? or_else(schedule.prefetch, schedule.steps > 6 ? NO : YES) : NO;
    return schedule;
}

// As many copies as a window has planes need no moves between registers. A heavy kernel can't spare the registers.
static int best_unrolling(const Pipeline *pipeline) {
    enum { LIGHT = 12, MOST_COPIES = 3 };
    int planes = 1;
    EACH (Stage, stage, pipeline->pass->stages)
        planes = MAX(planes, stage->window->oldest + 1);
    return pipeline->pass->operations <= LIGHT && pipeline->pass->steps > 1 ? MIN(planes, MOST_COPIES) : 1;
}

typedef int Shape[4]; // cells of a work-item, then work-items of a group

// Each list ends with zeros. Work-items that share nothing gain nothing from a large group, and hide most latency with
// one vector of 16 bytes each, or two that hold doubles.
static const Shape *shapes_for(const Pass *pass, int axes, bool independent) {
    static const Shape columns[] = {
        {4, 1, 32, 4}, {4, 1, 16, 8}, {2, 2, 32, 4}, {2, 2, 16, 8}, {2, 1, 32, 4}, {1, 1, 32, 4}, {0}};
    enum { FIRST_FOR_DOUBLES = 2 };
    static const Shape rows[] = {{4, 1, 32, 1},  {2, 1, 32, 1},  {1, 1, 32, 1},  {4, 1, 64, 1},
                                 {2, 1, 128, 1}, {4, 1, 256, 1}, {1, 1, 256, 1}, {0}};
    static const Shape planes[] = {
        {4, 4, 32, 8},  {4, 4, 16, 16}, {4, 2, 16, 32}, {2, 4, 32, 16}, {4, 2, 32, 16}, {4, 2, 32, 8},
        {4, 2, 16, 16}, {2, 2, 32, 16}, {2, 2, 32, 8},  {4, 1, 16, 16}, {4, 1, 32, 8},  {2, 1, 32, 8},
        {2, 1, 16, 16}, {1, 1, 32, 8},  {1, 1, 16, 16}, {1, 1, 16, 32}, {2, 2, 8, 8},   {0}};
    if (axes < 2 || !independent)
        return axes < 2 ? rows : planes;
    return columns + (words_of(((const Stage *)list_at(pass->stages, 0))->field) > 1 ? FIRST_FOR_DOUBLES : 0);
}

double fit_pipeline(const Program *program, const Region *region, Schedule *schedule) {
    const Domain *grid = region->over;
    Pass *pass = pipeline_pass(region, schedule);
    bool resident = schedule->by->stepping == STEPS_LOOPED;
    int axes = resident ? grid->dims : streamed_axis(grid);
    Schedule wanted = *schedule;
    double least = INFINITY;
    bool independent = is_independent(pass, schedule);
    for (const Shape *shape = shapes_for(pass, axes, independent); axes < 3 && (*shape)[0]; shape++) {
        Schedule candidate = with_shape(program, grid, wanted, *shape, axes);
        const Pipeline *pipeline = is_legal(program, &candidate) ? pipeline_new(program, pass, &candidate) : NULL;
        if (!pipeline)
            continue;
        candidate.own[STRETCH] = or_else(wanted.own[STRETCH], best_stretch(program, pipeline));
        // Short stretches of rows gain by their number, which the cost does not see.
        int stretch = axes == 1 ? wanted.own[STRETCH] : candidate.own[STRETCH];
        double seconds =
            resident ? resident_seconds(program, pipeline, wanted.steps) : streamed_seconds(program, pipeline, stretch);
        if (seconds < (independent ? 0.98 : 1) * least) {
            least = seconds;
            *schedule = candidate;
            schedule->own[UNROLL] = or_else(wanted.own[UNROLL], best_unrolling(pipeline));
        }
    }
    return least / likely_cells(grid) / wanted.steps;
}
