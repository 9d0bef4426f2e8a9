// The cost model of `cpu` kernels, and the choice of their steps, pieces and prefetching.
#include "stencil/wavefront.h"

#include <math.h>

enum {
    LONGEST_ROW = 1088,
    LONGEST_LINE = 2048, // in 1D
    MOST_STEPS = 8,
    MOST_PREFETCHED_STREAMS = 12, // of a pass of one step
};

// A store to a line that the pass has not read must first fetch it.
static double memory_bytes(const Pass *pass) {
    double bytes = pass->bytes;
    EACH (Stage, stage, pass->stages)
        if (stage->output && !stage->overwrites)
            bytes += field_cell_bytes(stage->field);
    return bytes;
}

// A deep stencil is bound by its loads, and in rings it loads its rows' pointers too. Walls take code of their own,
// which tells most on short rows.
static double computing_cycles(const CpuRates *cpu, const Pass *pass, int steps, int cache) {
    double a_cached_byte = cache > cpu->cache_bytes ? cpu->shared_byte : cpu->cached_byte;
    double cycles =
        (pass->operations * cpu->operation + pass->bytes * a_cached_byte) * (is_deep(pass) && steps > 1 ? 1.35 : 1);
    return pass_has_edges(pass) ? 1.15 * cycles + cpu->row_ends / (double)pass->grid->likely_size[0] : cycles;
}

// The planes of a deep leapfrog fill a core's cache, and leave no room for the next front's. Its rows must be whole,
// so that each runs on into the next.
bool prefetches_nearby(const Domain *grid, const Pass *pass, const Schedule *schedule) {
    bool whole_rows = grid->likely_size[0] <= (schedule->tile[0] ? schedule->tile[0] : LONGEST_ROW);
    return schedule->steps == 1 && grid->dims == 3 && whole_rows && list_length(pass->stages) == 1 &&
           ((const Stage *)list_at(pass->stages, 0))->overwrites && is_deep(pass);
}

// With one step to hide them behind, the prefetches of many arrays only get in the way of the hardware's own.
static bool gains_by_prefetching(const CpuRates *cpu, const Pass *pass, const Schedule *schedule) {
    const Domain *grid = pass->grid;
    int streams = 0;
    EACH (Stage, input, pass->inputs)
        streams += field_elements(input->field);
    EACH (Stage, stage, pass->stages)
        streams += stage->output && !stage->overwrites ? field_elements(stage->field) : 0;
    double least_bytes = prefetches_nearby(grid, pass, schedule) ? cpu->shared_cache_bytes : cpu->prefetched_bytes;
    return grid->dims > 1 && likely_cells(grid) * pass->bytes >= least_bytes &&
           (schedule->steps > 1 || streams <= MOST_PREFETCHED_STREAMS);
}

// The cost of traffic beyond a core's own cache. A few cores can't saturate the memory, so with one step their
// prefetches hide half of its time.
static double cycles_a_byte(const Program *program, const Pass *pass, const Schedule *schedule) {
    const CpuRates *cpu = &program->target.cpu;
    double bytes = likely_cells(pass->grid) * pass->bytes;
    bool hidden = schedule->steps == 1 && schedule->prefetch == YES && program->target.units <= cpu->few_cores;
    return bytes <= cpu->cache_bytes              ? 0
           : bytes <= program->target.cache_bytes ? cpu->last_level_byte
           : hidden                               ? cpu->hidden_byte
                                                  : cpu->memory_byte;
}

// Where there are fewer pieces than cores, the last axis is cut too, and each stretch computes its margins.
static double stretch_waste(const Program *program, const int64_t size[3], const int tile[3], int axis, int rim) {
    double pieces = 1;
    for (int k = 0; k < axis; k++)
        pieces *= ceil((double)size[k] / tile[k]);
    return 1 + 0.5 * rim * (ceil(program->target.units / pieces) - 1) / (double)size[axis];
}

// The largest piece whose rings fit the cache, and the time a cell and step that it should take, in cycles.
static double fit_piece(const Program *program, Pass *pass, int cache, Schedule *schedule) {
    const CpuRates *cpu = &program->target.cpu;
    const Domain *grid = pass->grid;
    int steps = schedule->steps, *tile = schedule->tile;
    Wavefront wave = plan_wavefront(grid, pass, steps);
    Reach margin = whole_margin(&wave, pass_margin(pass, false), steps);
    int cells = (int)(cache / fmax(wave.plane_cell_bytes * steps, 2.0 * pass->bytes)), rims[3];
    double waste = 1;
    for (int axis = 0; axis < 3; axis++)
        rims[axis] = margin.low[axis] + margin.high[axis];
    bool long_rows = grid->dims == 2 || prefetches_nearby(grid, pass, schedule);
    int longest = grid->dims == 1 ? LONGEST_LINE : long_rows ? LONGEST_ROW : LONGEST_ROW / 2;
    if (!tile[0])
        tile[0] =
            CLAMP(MIN(round_up((int)MIN(grid->likely_size[0], longest), 4 * LANES), cells / (grid->dims == 3 ? 16 : 1)),
                  4 * LANES, longest);
    tile[0] = round_up(tile[0], LANES);
    if (grid->dims == 3 && !tile[1])
        tile[1] = CLAMP(cells / tile[0] - rims[1], 4, 128);
    for (int axis = 0; axis < MIN(wave.axis, 2); axis++)
        waste *= grid->likely_size[axis] <= tile[axis]
                     ? 1
                     : 1 + 0.5 * (rims[axis] + (axis || !rims[axis] ? 0 : 2 * LANES)) / tile[axis];
    waste *= stretch_waste(program, grid->likely_size, tile, wave.axis, rims[wave.axis]);
    double traffic = memory_bytes(pass) * cycles_a_byte(program, pass, schedule) * (2 * waste - 1);
    double launching = cpu->launch * program->target.units / likely_cells(grid);
    return (traffic + launching) / steps + computing_cycles(cpu, pass, steps, cache) * waste;
}

double fit_cpu(const Program *program, const Region *region, Schedule *schedule) {
    const CpuRates *cpu = &program->target.cpu;
    const int caches[] = {cpu->cache_bytes, cpu->shared_cache_bytes};
    const Domain *grid = region->over;
    Schedule wanted = *schedule;
    Pass *pass = pass_new(grid, region->updates, 1);
    double least = INFINITY;
    Pass *lone = pass_for_cpu(region, &(Schedule){.steps = 1, .inplace = wanted.inplace});
    int most = wanted.steps ? wanted.steps : MIN(region->most_steps, MOST_STEPS);
    for (int steps = wanted.steps ? wanted.steps : 1; steps <= most; steps++)
        for (int level = 0; level <= (grid->dims == 3); level++) {
            Schedule candidate = wanted;
            candidate.steps = steps;
            Pass *planned = steps > 1 ? pass : lone;
            if (!wanted.prefetch)
                candidate.prefetch = gains_by_prefetching(cpu, planned, &candidate) ? YES : NO;
            double cycles = fit_piece(program, planned, caches[level], &candidate);
            if (cycles <= least) {
                least = cycles;
                *schedule = candidate;
            }
        }
    return least;
}
