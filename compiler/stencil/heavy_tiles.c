// The shape of a tile whose stages are shared terms. Arithmetic bounds such a kernel, so the tile is sought whose
// stages best fill the group: a flux on 32 x 15 cells takes two full turns of 256 work-items, and on 32 x 16 three.
#include "stencil/tiled.h"

#include <math.h>

enum {
    INDEXING = 24,     // instructions for a cell of a stage
    WARPS_TO_HIDE = 8, // with this many at work, a unit issues at half its rate
};

// A stage or an input, as a group goes through it.
typedef struct {
    Reach rim;
    int instructions; // of a cell
    bool waits;
} Work;

static List *list_work(const Pass *pass) {
    List *works = list_new(), *unfenced = list_new();
    EACH (Stage, stage, inputs_and_stages(pass)) {
        if (!stage->update && !stage->local_tile)
            continue;
        int values = field_elements(stage->field), words = MAX(type_bytes(stage->field->storage) / 4, 1);
        int own = stage->update ? stage->update->operations + 2 * list_length(stage_loads(stage, true)) : 4 * values;
        own = (int)(own * issuing_factor(own));
        bool waits = stage->update && needs_barrier(stage, unfenced);
        list_add(works, NEW(Work, stage->need, INDEXING + words * (own + 2 * values), waits));
        list_truncate(unfenced, waits ? 0 : list_length(unfenced));
        list_add(unfenced, stage);
    }
    return works;
}

static double seconds_a_cell(const Program *program, const Pass *pass, const List *works, const int tile[3], int group,
                             int local_bytes) {
    const GpuRates *gpu = &program->target.gpu;
    int warps = round_up(group, WARP) / WARP, turns_begun = 0, busy_warps = 0;
    double issued = 0, elapsed = 0, tiles = 1;
    EACH (Work, work, works) {
        int cells = tile_cells(tile, work->rim), warp_turns = round_up(cells, WARP) / WARP;
        if (work->waits)
            turns_begun = busy_warps = 0;
        busy_warps += warp_turns;
        int turns = round_up(busy_warps, warps) / warps;
        issued += (double)warp_turns * work->instructions;
        elapsed += (double)(turns - turns_begun) * work->instructions;
        turns_begun = turns;
    }
    for (int axis = 0; axis < 3; axis++)
        tiles *= ceil((double)pass->grid->likely_size[axis] / tile[axis]);
    int registers = program->model->real == KOSHI_F64 ? 112 : 64;
    double groups = fmin(MAX(MIN(gpu->local_bytes / local_bytes, gpu->registers / registers / group), 1),
                         fmax(tiles / program->target.units, 1));
    double at_work = groups * issued / elapsed, busy = fmin(tiles / program->target.units, 1);
    // A row of a tile starts and ends within a sector of memory.
    double bytes = pass->bytes * likely_cells(pass->grid) * (1.15 + 4.0 / tile[0]);
    return gpu_seconds(program, bytes, 0.9 * WARP * issued * tiles * (1 + WARPS_TO_HIDE / at_work), busy) /
           likely_cells(pass->grid) / pass->steps;
}

static bool is_tried(int axis, int dims, int length) {
    if (axis >= dims)
        return length == 1;
    if (axis > 0)
        return length <= (dims == 2 ? 32 : 8);
    return dims == 1 ? (length + 8) % 128 == 0 || length == 8 : length >= 4 && length <= 64 && !(length & (length - 1));
}

// The lengths that the tile may have on an axis.
static List *lengths_for(const Domain *grid, int axis, int asked, int64_t largest) {
    List *lengths = list_new();
    for (int length = 1; length <= 1024 && !asked; length++)
        if (is_tried(axis, grid->dims, length) && (length <= largest || !list_length(lengths)))
            list_add(lengths, ir_int(length));
    return asked ? list_of_one(ir_int(axis < grid->dims ? asked : 1)) : lengths;
}

double fit_heavy_tiles(const Program *program, Pass *pass, Schedule *schedule, const int64_t largest[3]) {
    Schedule wanted = *schedule;
    int asked = wanted.group[0] * MAX(wanted.group[1], 1), most = program->target.largest_group;
    const int groups[] = {asked ? asked : MIN(256, most), asked ? 0 : MIN(128, most)};
    const List *local_tiles = assign_local_tiles(pass, true);
    const List *works = list_work(pass), *lengths[3];
    for (int axis = 0; axis < 3; axis++)
        lengths[axis] = lengths_for(pass->grid, axis, wanted.tile[axis], largest[axis]);
    double least = INFINITY;
    EACH (Expr, x, lengths[0])
        EACH (Expr, y, lengths[1])
            EACH (Expr, z, lengths[2])
                for (int k = 0; k < 2 && groups[k] && groups[k] <= most; k++) {
                    const int tile[3] = {(int)x->integer, (int)y->integer, (int)z->integer};
                    int64_t bytes = local_bytes_of(local_tiles, tile);
                    double seconds = bytes > program->target.local_bytes
                                         ? INFINITY
                                         : seconds_a_cell(program, pass, works, tile, groups[k], (int)bytes + 1);
                    if (seconds < least) {
                        least = seconds;
                        memcpy(schedule->tile, tile, sizeof tile);
                        memcpy(schedule->group, (int[2]){groups[k]}, sizeof schedule->group);
                    }
                }
    return least;
}
