// What a CPU's kernel asks for early: the next cells of each row that is new to its nearest cache. A stage has more
// such streams than the hardware follows.
#include "stencil/cpu.h"

enum { AHEAD_BYTES = 640 };

static bool is_ahead(const Expr *load, const Expr *other) {
    int axis = 2;
    while (axis > 0 && load->offset[axis] == other->offset[axis])
        axis--;
    return load->offset[axis] > other->offset[axis];
}

// Is the load the first of the group's to come to each cell that it reads?
static bool leads(const List *group, const Stage *reader, const Expr *load) {
    const Stage *source = stage_source(reader, load);
    EACH (Stage, stage, group)
        EACH (Expr, other, stage_loads(stage, true))
            if (stage == source ||
                (other->integer == load->integer && stage_source(stage, other) == source && is_ahead(other, load)))
                return false;
    return true;
}

// The rings of a single step are small enough to stay in a core's own caches.
static bool may_be_far(const PieceSweep *sweep, const Stage *stage) {
    return sweep->skew || sweep->steps > 1 || !stage->update || needs_no_ring(stage, 1);
}

void prefetch_for_vector(PieceSweep *sweep, List *block, Expr *start) {
    List *cells = list_new(), *keys = list_new();
    sweep->index[0] = start;
    EACH (Stage, stage, sweep->group) {
        sweep->stage = stage;
        EACH (Expr, load, stage_loads(stage, true))
            if (may_be_far(sweep, stage_source(stage, load)) && leads(sweep->group, stage, load) &&
                list_add_once(keys, read_key(stage, load)))
                list_add(cells, load_from_plane(&(Place){.data = sweep}, load));
        if (!stage->overwrites && !stage->field->reduction && may_be_far(sweep, stage))
            list_extend(cells, ir_leaves(computed_cell(sweep)));
    }
    EACH (Expr, cell, cells)
        stmt_do(block, IR_CALL(HELPER_PREFETCH_AHEAD, ir_address(cell), ir_i32(AHEAD_BYTES)));
}
