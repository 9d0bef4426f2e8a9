// The cost model of `cpu` and `skewed` kernels, and the choice of their steps, pieces and prefetching.
#include "stencil/cpu.h"

#include <math.h>

enum {
    LONGEST_ROW = 1088,
    LONGEST_LINE = 2048, // in 1D
    MOST_STEPS = 8,
    FEWEST_ROWS = 16, // of a skewed piece
    MOST_ROWS = 128,
};

// A store to a line that the pass has not read must first fetch it.
static double memory_bytes(const Pass *pass) {
    double bytes = pass->bytes;
    EACH (Stage, stage, pass->stages)
        if (stage->output && !stage->overwrites && !stage->field->reduction)
            bytes += field_cell_bytes(stage->field);
    return bytes;
}

// What a cell's step moves through the rings of stages that only later stages read.
static double passing_bytes(const Pass *pass) {
    double bytes = 0;
    EACH (Stage, stage, pass->stages) {
        bytes += stage->output ? 0 : 2 * field_cell_bytes(stage->field);
        EACH (Expr, row, rows_read(stage))
            bytes += stage_source(stage, row)->update && !stage_source(stage, row)->output
                         ? type_bytes(row->field->storage)
                         : 0;
    }
    return bytes;
}

static double cached_byte(const CpuRates *cpu, double kept_bytes) {
    return kept_bytes > cpu->cache_bytes ? cpu->shared_byte : cpu->cached_byte;
}

// Walls that keep code of their own tell most on short rows.
static double computing_cycles(const CpuRates *cpu, const Pass *pass, double kept_bytes) {
    double cycles = pass->operations * cpu->operation + pass->bytes * cached_byte(cpu, kept_bytes);
    return pass_has_edges(pass) ? 1.15 * cycles + cpu->row_ends / (double)pass->grid->likely_size[0] : cycles;
}

static void choose_prefetching(const CpuRates *cpu, const Pass *pass, Schedule *schedule) {
    if (!schedule->prefetch)
        schedule->prefetch =
            pass->grid->dims > 1 && likely_cells(pass->grid) * pass->bytes >= cpu->prefetched_bytes ? YES : NO;
}

// The cost of traffic beyond a core's own cache.
static double cycles_a_byte(const Program *program, const Pass *pass) {
    const CpuRates *cpu = &program->target.cpu;
    double bytes = likely_cells(pass->grid) * pass->bytes;
    return bytes <= cpu->cache_bytes              ? 0
           : bytes <= program->target.cache_bytes ? cpu->last_level_byte
                                                  : cpu->memory_byte;
}

static double launching_cycles(const Program *program, const Domain *grid) {
    return program->target.cpu.launch * program->target.units / likely_cells(grid);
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
    bool long_rows = grid->dims == 2 || steps == 1;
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
    double traffic = memory_bytes(pass) * cycles_a_byte(program, pass) * (2 * waste - 1);
    // Steps that share their code between fields and rings know no strides, which a deep stencil feels most.
    double in_rings = steps == 1 ? 1 : is_deep(pass) ? 1.6 : 1.2;
    double passing =
        passing_bytes(pass) * (cache > cpu->nearest_cache_bytes ? cached_byte(cpu, cache) : cpu->nearest_byte);
    double computing = computing_cycles(cpu, pass, cache) * in_rings + passing;
    return (traffic + launching_cycles(program, grid)) / steps + computing * waste;
}

double fit_cpu(const Program *program, const Region *region, Schedule *schedule) {
    const CpuRates *cpu = &program->target.cpu;
    const int caches[] = {cpu->nearest_cache_bytes, cpu->cache_bytes, cpu->shared_cache_bytes};
    const Domain *grid = region->over;
    Schedule wanted = *schedule;
    Pass *pass = pass_for_cpu(region, &(Schedule){.steps = 2});
    double least = INFINITY;
    Pass *lone = pass_for_cpu(region, &(Schedule){.steps = 1, .inplace = wanted.inplace});
    int most = wanted.steps ? wanted.steps : MIN(region->most_steps, MOST_STEPS);
    for (int steps = wanted.steps ? wanted.steps : 1; steps <= most; steps++)
        for (int level = grid->dims == 3 || steps > 1; level <= 1 + (grid->dims == 3); level++) {
            Schedule candidate = wanted;
            candidate.steps = steps;
            Pass *planned = steps > 1 ? pass : lone;
            choose_prefetching(cpu, planned, &candidate);
            double cycles = fit_piece(program, planned, caches[level], &candidate);
            if (cycles <= least) {
                least = cycles;
                *schedule = candidate;
            }
        }
    return least;
}

// ---- Skewed

static int reach_along(const Pass *pass, int axis) {
    return pass->reach.low[axis] + pass->reach.high[axis];
}

// What a core reads again before its front has passed.
static double wavefront_bytes(const Skew *skew, int steps, int rows) {
    const Pass *pass = skew->pass;
    const int64_t *size = pass->grid->likely_size;
    double cells = (double)size[0], bytes = 0;
    EACH (Stage, stage, inputs_and_stages(pass))
        bytes += stage->overwrites ? 0 : field_cell_bytes(stage->field);
    for (int axis = 1; axis < pass->grid->dims; axis++) {
        int across = axis == streamed_axis(pass->grid) ? 2 : rows;
        double lag = whole_lag(&skew->lags[axis], steps) * (axis == streamed_axis(pass->grid) ? 1 : 0.5);
        cells *= fmin(across + lag + reach_along(pass, axis), (double)size[axis]);
    }
    return cells * bytes;
}

// Halos are computed too, except at the ends of a row.
static double periodic_waste(const Skew *skew, int steps) {
    const Domain *grid = skew->pass->grid;
    Reach margin = grown_by_steps(pass_margin(skew->pass, false), skew->growth, steps);
    double waste = 1;
    for (int axis = 1; axis < grid->dims; axis++) {
        int rim = grid->periodic[axis] ? margin.low[axis] + margin.high[axis] : 0;
        waste *= 1 + 0.5 * rim / (double)grid->likely_size[axis];
    }
    return waste;
}

// A piece must be wider than its seams move, so a long pass on a small grid may leave cores idle. The runtime
// leaves a tiny grid uncut, which saves launches.
static double skewed_cycles(const Program *program, const Skew *skew, int steps, int rows) {
    const CpuRates *cpu = &program->target.cpu;
    const Pass *pass = skew->pass;
    const Domain *grid = pass->grid;
    double units = program->target.units, at_once = 1, launches = 1, reloads = 1;
    for (int axis = 1; axis < grid->dims; axis++) {
        double size = (double)grid->likely_size[axis];
        double seam = whole_lag(&skew->lags[axis], steps) + reach_along(pass, axis);
        bool is_tiled = axis < streamed_axis(grid) && rows < size;
        if (!is_tiled && at_once >= units)
            continue;
        double pieces = fmin(size / fmax(seam, 1), fmax(2 * units / at_once, is_tiled ? size / rows : 0));
        rows = is_tiled ? MAX(rows, (int)seam) : rows;
        at_once *= fmax(pieces / 2, 1);
        launches *= 2;
        reloads *= 1 + seam * fmax(pieces - 1, 0) / size;
    }
    double kept = wavefront_bytes(skew, steps, rows);
    double room =
        CLAMP(0.75 * program->target.cache_bytes / units, cpu->shared_cache_bytes, 3 * cpu->shared_cache_bytes);
    double passes = kept <= room ? 1 : fmin(kept / room * kept / room, steps);
    double traffic = memory_bytes(pass) * cycles_a_byte(program, pass) * reloads * passes;
    double cycles = (traffic / steps + computing_cycles(cpu, pass, kept)) * periodic_waste(skew, steps);
    double launch = launching_cycles(program, grid) / steps, uncut = cycles * units + launch;
    double cut = cycles * fmax(units / at_once, 1) + launches * launch;
    return grid->dims < 3 || rows >= grid->likely_size[1] ? fmin(cut, uncut) : cut;
}

// A field that is to slide does without most of its second copy, which a skewed pass can't.
static bool wants_second_copy_of_sliding_field(const Pass *pass, const Schedule *schedule) {
    EACH (Stage, stage, pass->stages)
        if (!stage->overwrites && may_slide(stage->field, schedule))
            return true;
    return false;
}

double fit_skewed(const Program *program, const Region *region, Schedule *schedule) {
    const Skew *skew = region->over->dims > 1 ? plan_skew(region, schedule) : NULL;
    if (!skew || wants_second_copy_of_sliding_field(skew->pass, schedule))
        return INFINITY;
    choose_prefetching(&program->target.cpu, skew->pass, schedule);
    Schedule wanted = *schedule;
    double least = INFINITY;
    for (int steps = MAX(wanted.steps, 1); steps <= (wanted.steps ? wanted.steps : region->most_steps); steps++)
        for (int rows = FEWEST_ROWS; rows <= MOST_ROWS; rows += FEWEST_ROWS / 2) {
            double cycles = skewed_cycles(program, skew, steps, wanted.own[0] ? wanted.own[0] : rows);
            if (cycles <= least) {
                least = cycles;
                schedule->steps = steps;
                schedule->own[0] = wanted.own[0] || region->over->dims < 3 ? wanted.own[0] : rows;
            }
        }
    return least;
}
