// The cost model of streamed and resident kernels, and the search for their shape.
#include "stencil/pipeline.h"

#include <math.h>

static int words_of(const Field *field) {
    return MAX(type_bytes(register_type(field)) / 4, 1);
}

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
        words += fetch->interior ? patch_cells(fetch->cells) * words_of(fetch->source->field) : 0;
    return words;
}

static int registers_of(const Pipeline *pipeline) {
    enum { BOOKKEEPING = 14 };
    int cells = pipeline->cells[0] * pipeline->cells[1], working = 0, loaded = 0;
    EACH (Stage, stage, pipeline->pass->stages) {
        int words = words_of(stage->field);
        working = MAX(working, field_elements(stage->field) * words * cells + fetched_words(pipeline, stage) / 2 +
                                   MIN(stage->update->operations / 4, 64) * words);
    }
    EACH (Stage, input, pipeline->pass->inputs)
        loaded += input->window->reloaded ? 0 : field_elements(input->field) * words_of(input->field) * cells;
    // A compiler also keeps values that it computed for an earlier plane, or moved out of the loop.
    int kept = pipeline->resident ? loaded / 2
                                  : carried_words(pipeline) * cells +
                                        pipeline->pass->steps * MAX(pipeline->pass->operations - 8, 0) * cells / 6;
    // Along rows, a long pass also holds a value of each step for its neighbours.
    kept += !pipeline->resident && pipeline->axis == 1 ? pipeline->pass->steps * cells : 0;
    return BOOKKEEPING + kept + loaded + working;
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

// What a work-item issues in one turn of its loop, with spilled registers counted as more of it.
static double instructions_of(const Pipeline *pipeline, bool interior) {
    enum { LOOP = 20, EXCHANGE = 3, BARRIER = 20, MENDING = 5 };
    int cells = pipeline->cells[0] * pipeline->cells[1];
    double count = LOOP + (pipeline->resident ? 0
                                              : 0.25 * carried_words(pipeline) * cells +
                                                    pipeline->pass->bytes / 4 * pipeline->cells[1] * 3);
    EACH (Stage, stage, pipeline->pass->stages) {
        const Update *update = stage->update;
        double inner = (double)update->operations * cells;
        double outer = pipeline->pass->has_ghost_values
                           ? inner + 0.5 * (update->edge_operations - update->operations) * cells
                       : mends_edges(pipeline, stage) ? inner + MENDING * update->edge_operations
                                                      : 1.3 * update->edge_operations * cells;
        count += (interior ? inner : outer) * words_of(stage->field) + EXCHANGE * fetched_words(pipeline, stage);
    }
    EACH (Phase, phase, pipeline->phases)
        count += list_length(phase->published) ? BARRIER : 0;
    count *= pipeline->resident ? 0.65 : 1; // the rest leaves its loop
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

static double streamed_seconds(const Program *program, const Pipeline *pipeline) {
    Cover cover = cover_plane(program, pipeline);
    double length = (double)pipeline->pass->grid->likely_size[pipeline->axis],
           overlap = pipeline->lead + pipeline->trail;
    double stretches = fmin(fmax(floor(cover.slots / cover.tiles), ceil(length / (16 * (overlap + 1)))), length);
    double turns = ceil(length / stretches) + overlap;
    return seconds_for(program, pipeline, cover, cover.tiles * stretches, turns,
                       bytes_for(pipeline, cover.halo_share * turns * stretches / length));
}

// A group loads, then computes, then stores: only another group on its unit can overlap them.
static double resident_seconds(const Program *program, const Pipeline *pipeline, int steps) {
    Cover cover = cover_plane(program, pipeline);
    double moving = gpu_seconds(program, bytes_for(pipeline, cover.halo_share), 0, 1) - gpu_seconds(program, 0, 0, 1);
    double computing = seconds_for(program, pipeline, cover, cover.tiles, steps, 0);
    return fmax(moving, computing) + fmin(moving, computing) / fmin(groups_a_unit(pipeline), 2);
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
    return pipeline->pass->operations <= LIGHT ? MIN(planes, MOST_COPIES) : 1;
}

double fit_pipeline(const Program *program, const Region *region, Schedule *schedule) {
    // Cells of a work-item, then work-items of a group.
    static const int rows[][4] = {{4, 1, 32, 1},  {2, 1, 32, 1},  {1, 1, 32, 1},  {4, 1, 64, 1},
                                  {2, 1, 128, 1}, {4, 1, 256, 1}, {1, 1, 256, 1}, {0}};
    static const int planes[][4] = {{4, 4, 32, 8},
                                    {4, 4, 16, 16},
                                    {4, 2, 16, 32},
                                    {2, 4, 32, 16},
                                    {4, 2, 32, 16},
                                    {4, 2, 32, 8},
                                    {4, 2, 16, 16},
                                    {2, 2, 32, 16},
                                    {2, 2, 32, 8},
                                    {4, 1, 16, 16},
                                    {4, 1, 32, 8},
                                    {2, 1, 32, 8},
                                    {1, 1, 32, 8},
                                    {1, 1, 16, 16},
                                    {1, 1, 16, 32},
                                    {2, 2, 8, 8},
                                    {0}};
    const Domain *grid = region->over;
    Pass *pass = pipeline_pass(region, schedule);
    bool resident = schedule->by->stepping == STEPS_LOOPED;
    int axes = resident ? grid->dims : streamed_axis(grid);
    Schedule wanted = *schedule;
    double least = INFINITY;
    for (const int(*shape)[4] = axes == 2 ? planes : rows; axes < 3 && (*shape)[0]; shape++) {
        Schedule candidate = with_shape(program, grid, wanted, *shape, axes);
        const Pipeline *pipeline = is_legal(program, &candidate) ? pipeline_new(program, pass, &candidate) : NULL;
        if (!pipeline)
            continue;
        double seconds =
            resident ? resident_seconds(program, pipeline, wanted.steps) : streamed_seconds(program, pipeline);
        if (seconds < least) {
            least = seconds;
            *schedule = candidate;
            schedule->own[UNROLL] = or_else(wanted.own[UNROLL], best_unrolling(pipeline));
        }
    }
    return least / likely_cells(grid) / wanted.steps;
}
