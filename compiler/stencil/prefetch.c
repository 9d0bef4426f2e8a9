// What a `cpu` kernel asks for early: the next front of the fields, and the next cells of the rows that it reads.
#include "ir/algebra.h"
#include "stencil/cpu.h"

enum {
    MOST_RING_STREAMS = 8,
    FIRST_TOUCH_BYTES = 1024, // how far ahead to ask for a plane that comes from memory, or from the shared cache
    AGAIN_BYTES = 192,        // and for a plane that was read at an earlier front
};

// What a row prefetches of a field, as it goes along.
typedef struct {
    Symbol *cells;
    int elements;
    int stretches; // it goes this many times more slowly than the row
} Stream;

// A part of a row that the first step will read at the next front, or that the last step will write. A part of an
// array is some of its elements, and the parts of a scalar are stretches along x.
static Stream *stream_ahead(const PieceSweep *sweep, List *block, const Stage *stage, Expr *row, Expr *part) {
    Builder *builder = sweep->builder;
    Reach margin = stage->update ? (Reach){0} : whole_margin(&sweep->wave, stage->need, sweep->steps);
    int axis = sweep->wave.axis, lag = stage->lag + (stage->update ? sweep->steps - 1 : 0) * sweep->wave.step_lag;
    int elements = field_elements(stage->field), parts = sweep->row_parts;
    Stream *stream = NEW(Stream, .elements = elements < parts ? elements : (elements + parts - 1) / parts,
                         .stretches = elements < parts ? parts : 1);
    Expr *index[3] = {sweep->first[0], plus(ir_plus(sweep->first[1], -margin.low[1]), row)};
    index[axis] = greater(ir_plus(sweep->front, 1 - lag), ir_plus(sweep->first[axis], -margin.low[axis]));
    for (int k = 1; k <= axis; k++)
        index[k] = lesser(index[k], ir_plus(sweep->end[k], margin.high[k] - 1));
    Expr *before = times(part, minus(sweep->end[0], sweep->first[0]));
    if (stream->stretches > 1)
        before = ir_cast(KOSHI_I64, over(before, ir_i32(parts)));
    else
        before =
            times(ir_member(BOX_VOLUME), lesser(ir_times(part, stream->elements), ir_i32(elements - stream->elements)));
    const Symbol *field = stage_buffer(builder, stage, stage->update ? KOSHI_WRITE : KOSHI_READ);
    stream->cells =
        stmt_point(block, text_format("%s_ahead", field->name), stage->field->storage,
                   ir_address(ir_element(field, plus(cell_address(builder, index), before))), HINT_READ_ONLY);
    return stream;
}

// Only the first step and the last touch memory. All steps share the fetching, so that it overlaps their arithmetic.
void aim_streams(PieceSweep *sweep, List *block) {
    Expr *parts = ir_i32(sweep->row_parts);
    Expr *row = sweep->wave.axis == 2 ? stmt_define(block, "row_ahead", over(sweep->rows_done, parts)) : ir_i32(0);
    Expr *part = stmt_define(block, "part_ahead", ir_binary(OP_MODULO, sweep->rows_done, parts));
    EACH (Stage, input, sweep->pass->inputs)
        if (input->read_inside)
            list_add(sweep->streams, stream_ahead(sweep, block, input, row, part));
    EACH (Stage, stage, sweep->pass->stages)
        if (stage->output && !stage->overwrites)
            list_add(sweep->streams, stream_ahead(sweep, block, stage, row, part));
    stmt_set(block, sweep->rows_done, ir_plus(sweep->rows_done, 1));
}

void plan_prefetching(PieceSweep *sweep, List *block, const Schedule *schedule) {
    const int *tile = schedule->tile;
    sweep->fetches_nearby = prefetches_nearby(sweep->builder->grid, sweep->pass, schedule);
    if (sweep->fetches_nearby)
        return;
    EACH (Stage, stage, sweep->pass->stages)
        if (!sweep->fetching || stage->update->operations > sweep->fetching->update->operations)
            sweep->fetching = stage;
    sweep->row_parts = sweep->steps;
    if (sweep->wave.axis == 2) {
        Reach widest = whole_margin(&sweep->wave, pass_margin(sweep->pass, true), sweep->steps);
        int growth = sweep->wave.growth.low[1] + sweep->wave.growth.high[1];
        int computed = sweep->steps * (2 * tile[1] + (sweep->steps - 1) * growth) / 2;
        sweep->row_parts = MAX(computed / (tile[1] + widest.low[1] + widest.high[1]), 1);
    }
    sweep->rows_done = stmt_variable(block, "rows_done", KOSHI_I32);
}

static bool is_ahead(const Expr *load, const Expr *other) {
    int axis = 2;
    while (axis > 0 && load->offset[axis] == other->offset[axis])
        axis--;
    return load->offset[axis] > other->offset[axis];
}

// The loads that come to a cell first: one for each field and element that the stage reads, or for each of their
// planes.
static List *leading_loads(const Stage *stage, bool of_each_plane) {
    List *loads = stage_loads(stage, false), *leading = list_new();
    EACH (Expr, load, loads) {
        bool leads = true;
        EACH (Expr, other, loads)
            if (other->integer == load->integer && stage_source(stage, other) == stage_source(stage, load) &&
                (!of_each_plane || other->offset[2] == load->offset[2]))
                leads &= !is_ahead(other, load);
        if (leads)
            list_add(leading, load);
    }
    return leading;
}

static void prefetch_beyond(List *block, Expr *cell, int bytes) {
    stmt_do(block, IR_CALL(HELPER_PREFETCH_AHEAD, ir_address(cell), ir_i32(bytes)));
}

static void prefetch_nearby(PieceSweep *sweep, List *block) {
    List *first = leading_loads(sweep->stage, false);
    EACH (Expr, load, leading_loads(sweep->stage, true))
        prefetch_beyond(block, load_from_plane(&(Place){.data = sweep}, load),
                        list_find(first, load) >= 0 ? FIRST_TOUCH_BYTES : AGAIN_BYTES);
}

// The rings of a deep stencil spill into the shared cache, and it has more streams than the hardware follows.
static void prefetch_from_rings(PieceSweep *sweep, List *block) {
    List *loads = leading_loads(sweep->stage, false);
    if (sweep->wave.axis < 2 || sweep->steps == 1 || list_length(loads) > MOST_RING_STREAMS)
        return;
    EACH (Expr, load, loads)
        prefetch_beyond(block, load_from_plane(&(Place){.data = sweep}, load), FIRST_TOUCH_BYTES);
}

bool row_prefetches(const PieceSweep *sweep) {
    return sweep->fetches_nearby || list_length(sweep->streams);
}

void prefetch_for_vector(PieceSweep *sweep, List *block, Expr *start) {
    Expr *along = ir_cast(KOSHI_I64, minus(start, sweep->first[0]));
    EACH (Stream, stream, sweep->streams) {
        int bytes = type_bytes(stream->cells->type);
        stmt_do(block, IR_CALL(HELPER_PREFETCH_ELEMENTS, ir_address(ir_element(stream->cells, ir_int(0))),
                               over(ir_times(along, bytes), ir_int(stream->stretches)), ir_i32(stream->elements),
                               ir_times(ir_member(BOX_VOLUME), bytes)));
    }
    sweep->index[0] = start;
    (sweep->fetches_nearby ? prefetch_nearby : prefetch_from_rings)(sweep, block);
}
