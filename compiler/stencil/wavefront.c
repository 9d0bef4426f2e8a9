#include "stencil/wavefront.h"

enum {
    CACHE_BYTES = 640 << 10,      // for a piece's rings
    SHARED_CACHE_BYTES = 4 << 20, // a core's share of the last level, which the planes of a 3D piece may need
    PREFETCHED_BYTES = 64 << 20,  // a smaller grid may well stay in that level
    LONGEST_ROW = 1088,
    LONGEST_LINE = 2048, // in 1D
    MOST_STEPS = 8,
    POINTER_REGISTERS = 12,
};

static void size_rings(Pass *pass, Wavefront *wave, int steps) {
    EACH (Stage, stage, pass->stages)
        EACH (Expr, load, stage_loads(stage, false)) {
            const Stage *source = stage_source(stage, load),
                        *kept = source->update ? source : pass_output(pass, source->field);
            if (!kept || (!source->update && steps == 1))
                continue;
            Ring *ring = kept->storage;
            int behind = (source->update ? 0 : wave->step_lag) + stage->lag - load->offset[wave->axis] - kept->lag;
            ring->depths[load->integer] = MAX(ring->depths[load->integer], behind + 1);
            ring->reaches[load->integer] =
                reach_union(ring->reaches[load->integer], reach_shifted((Reach){0}, load->offset));
            ring->read_within_step |= source->update != NULL;
        }
    EACH (Stage, stage, pass->stages) {
        Ring *ring = stage->storage;
        for (int element = 0; element < field_elements(stage->field); element++) {
            int *depth = &ring->depths[element];
            *depth = MAX(*depth, steps > 1 || !stage->output || ring->read_within_step);
            ring->depth = MAX(ring->depth, *depth);
            wave->plane_cell_bytes += *depth * type_bytes(stage->field->storage);
        }
    }
}

static Wavefront wavefront_of_lags(Pass *pass, int axis, int steps) {
    Wavefront wave = {.axis = axis};
    EACH (Stage, stage, pass->stages) {
        stage->storage = NEW(Ring, .depths = NEW_ARRAY(int, field_elements(stage->field)),
                             .reaches = NEW_ARRAY(Reach, field_elements(stage->field)));
        EACH (Expr, load, stage_loads(stage, false)) {
            const Stage *source = stage_source(stage, load),
                        *earlier = source->update ? NULL : pass_output(pass, source->field);
            if (!earlier)
                continue;
            wave.growth = reach_union(wave.growth, source->need);
            wave.step_lag = MAX(wave.step_lag, earlier->lag + load->offset[wave.axis] - stage->lag);
        }
    }
    size_rings(pass, &wave, steps);
    return wave;
}

// A stage that only the next step reads waits for as long as that shrinks the rings.
Wavefront plan_wavefront(const Grid *grid, Pass *pass, int steps) {
    int axis = streamed_axis(grid);
    pass_set_lags(pass, axis);
    Wavefront wave = wavefront_of_lags(pass, axis, steps);
    EACH (Stage, stage, pass->stages)
        for (bool gains = !stage->read; gains;) {
            stage->lag++;
            Wavefront later = wavefront_of_lags(pass, axis, steps);
            gains = later.step_lag == wave.step_lag && later.plane_cell_bytes < wave.plane_cell_bytes;
            stage->lag -= !gains;
            wave = wavefront_of_lags(pass, axis, steps);
        }
    return wave;
}

Reach whole_margin(const Wavefront *wave, Reach need, int steps) {
    for (int axis = 0; axis < 3; axis++) {
        need.low[axis] += (steps - 1) * wave->growth.low[axis];
        need.high[axis] += (steps - 1) * wave->growth.high[axis];
    }
    return need;
}

bool reads_many_rows(const Stage *stage) {
    List *loads = stage_loads(stage, false);
    EACH (Expr, load, loads) {
        int rows = 0;
        EACH (Expr, other, loads)
            rows += other->ref == load->ref && other->integer == load->integer && other->offset[0] == load->offset[0];
        if (rows > POINTER_REGISTERS)
            return true;
    }
    return false;
}

bool is_deep(const Pass *pass) {
    EACH (Stage, stage, pass->stages)
        if (reads_many_rows(stage))
            return true;
    return false;
}

// A store to a line that the pass has not read must first fetch it.
static double memory_bytes(const Pass *pass) {
    double bytes = pass->bytes;
    EACH (Stage, stage, pass->stages)
        if (stage->output && !stage->overwrites)
            bytes += field_cell_bytes(stage->field);
    return bytes;
}

// A deep stencil is bound by its loads. In rings it loads its rows' pointers too, and its walls are thick.
static double slowdown(const Pass *pass, int steps) {
    return !is_deep(pass) ? 1 : (steps > 1 ? 1.35 : 1) * (pass_has_edges(pass) ? 1.15 : 1);
}

// The largest piece whose rings fit the cache, and the time a cell and step that it should take, in cycles.
static double fit_piece(const Grid *grid, Pass *pass, int steps, int cache, int tile[3]) {
    const double cycles_a_byte = 0.235, cycles_an_operation = 0.07,
                 cycles_a_cached_byte = cache > CACHE_BYTES ? 0.05 : 0.04;
    Wavefront wave = plan_wavefront(grid, pass, steps);
    Reach margin = whole_margin(&wave, pass_margin(pass, false), steps);
    int cells = (int)(cache / fmax(wave.plane_cell_bytes * steps, 2.0 * pass->bytes)), rims[3];
    double waste = 1;
    for (int axis = 0; axis < 3; axis++)
        rims[axis] = margin.low[axis] + margin.high[axis];
    int longest = grid->dims == 1 ? LONGEST_LINE : grid->dims == 2 ? LONGEST_ROW : LONGEST_ROW / 2;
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
    double traffic = likely_cells(grid) * pass->bytes > CACHE_BYTES
                         ? memory_bytes(pass) * cycles_a_byte * (2 * waste - 1) / steps
                         : 0;
    return traffic + (pass->operations * cycles_an_operation + pass->bytes * cycles_a_cached_byte) * waste *
                         slowdown(pass, steps);
}

double fit_cpu(const Program *program, const List *updates, int likely_steps, Schedule *schedule) {
    static const int caches[] = {CACHE_BYTES, SHARED_CACHE_BYTES};
    const Grid *grid = &program->model->grid;
    Schedule wanted = *schedule;
    Pass *pass = pass_new(program->model, updates, 1);
    if (!wanted.prefetch)
        wanted.prefetch = grid->dims > 1 && likely_cells(grid) * pass->bytes > PREFETCHED_BYTES ? YES : NO;
    double least = __builtin_inf();
    Pass *lone = pass_for_cpu(program->model, updates, &(Schedule){.steps = 1, .inplace = wanted.inplace});
    int most = wanted.steps ? wanted.steps : MIN(likely_steps, MOST_STEPS);
    for (int steps = wanted.steps ? wanted.steps : 1; steps <= most; steps++)
        for (int level = 0; level <= (grid->dims == 3); level++) {
            Schedule candidate = wanted;
            candidate.steps = steps;
            double cycles = fit_piece(grid, steps > 1 ? pass : lone, steps, caches[level], candidate.tile);
            if (cycles <= least) {
                least = cycles;
                *schedule = candidate;
            }
        }
    return least;
}
