// 2.5D streaming. A work-group sweeps a tile along the last axis. In each iteration it loads one plane, and every
// stage of every step computes one, a few planes behind the stage before it. The planes in between stay in registers,
// so memory sees one read and one write however many steps the pass has.
#include "stencil/pipeline.h"

typedef struct {
    Builder *builder;
    Pass *pass;
    Pipeline *pipeline;
    Expr *first[2];                   // this work-item's first cell in the plane
    Expr *owned_from, *owned_to;      // its rows that it stores
    Expr *owns;                       // whether it stores any
    Expr *start, *end, *front, *cell; // of the stretch; the iteration's plane, and its first cell there
    Expr *member;                     // its number in the group
    Symbol *banks[2][KOSHI_STRING];
    const Stage *stage;
    Expr *at[2]; // the cell within the patch
} Stream;

static Patch own_patch(const Stream *stream) {
    return (Patch){{0, 0}, {stream->pipeline->cells[0], stream->pipeline->cells[1]}};
}

// Unrolled loops over a patch, which set `at`. Gives their body.
static List *loop_over(Stream *stream, List *block, Patch patch) {
    for (int k = 1; k >= 0; k--) {
        stream->at[k] = ir_i32(patch.first[k]);
        if (patch.end[k] - patch.first[k] == 1)
            continue;
        Stmt *loop = stmt_for(block, k ? "j" : "i", stream->at[k], ir_i32(patch.end[k]), NULL);
        loop->hint = HINT_UNROLL;
        stream->at[k] = ir_symbol(loop->symbol);
        block = loop->body;
    }
    return block;
}

static Expr *in_window(const Stream *stream, const Stage *stage, int element, int age, int dx, int dy) {
    const Window *window = stage->storage;
    Expr *indices[4] = {ir_i32(age)};
    int count = 1;
    if (stage->field->shape.rank)
        indices[count++] = ir_i32(element);
    if (stream->pipeline->axis == 2)
        indices[count++] = ir_plus(stream->at[1], window->rim_low[1] + dy);
    indices[count++] = ir_plus(stream->at[0], window->rim_low[0] + dx);
    return element_at_indices(window->array, count, indices);
}

static void declare_window(const Stream *stream, const Stage *stage) {
    Window *window = stage->storage;
    KoshiShape shape = {1, {window->oldest + 1}};
    if (stage->field->shape.rank)
        shape.length[shape.rank++] = field_elements(stage->field);
    for (int k = stream->pipeline->axis - 1; k >= 0; k--)
        shape.length[shape.rank++] = stream->pipeline->cells[k] + window->rim_low[k] + window->rim_high[k];
    window->array = symbol_new(stage_name(stream->pass, stage), SYMBOL_LOCAL, register_type(stage->field), shape);
    stmt_add(stream->builder->body, (Stmt){STMT_DECLARE, .symbol = window->array});
}

// The cell `at`, or `lanes` cells from there, in the plane that is `behind` the front.
static Expr *in_memory(const Stream *stream, const Stage *stage, int element, int behind, int lanes) {
    Builder *builder = stream->builder;
    int offset[3] = {0};
    offset[stream->pipeline->axis] = -behind;
    Expr *address = offset_address(builder, stream->cell, offset, element);
    address =
        ir_binary(OP_ADD, address, ir_binary(OP_MULTIPLY, kernel_member(builder, KOSHI_I64, "box.row"), stream->at[1]));
    address = ir_binary(OP_ADD, address, stream->at[0]);
    const Symbol *buffer = field_argument(builder, stage->field, stage->update,
                                          stage->update ? KOSHI_WRITE : kernel_needs(builder, stage->need));
    return ir_intern(
        (Expr){OP_ELEMENT, register_type(stage->field), 1, &address, .integer = lanes > 1 ? lanes : 0, .ref = buffer});
}

static Expr *row_of_window(const Stream *stream, const Stage *stage, int element, int age, int lanes) {
    Expr **cells = NEW_ARRAY(Expr *, lanes);
    for (int lane = 0; lane < lanes; lane++)
        cells[lane] = in_window(stream, stage, element, age, lane, 0);
    return lanes > 1 ? ir_array(lanes, cells) : cells[0];
}

// Whole rows of a work-item's width are aligned, and come as vectors.
static void load_patch(Stream *stream, List *block, const Stage *input, int element, int age, Patch patch) {
    int lanes = patch.end[0] - patch.first[0] == stream->pipeline->cells[0] ? stream->pipeline->cells[0] : 1;
    patch.end[0] -= lanes - 1;
    block = loop_over(stream, block, patch);
    Expr *vector = in_memory(stream, input, element, input->lag + age, lanes), **cells = NEW_ARRAY(Expr *, lanes);
    for (int lane = 0; lane < lanes; lane++)
        cells[lane] = ir_intern((Expr){OP_LANE, vector->type, 1, &vector, .integer = lane});
    stmt_set(block, row_of_window(stream, input, element, age, lanes), lanes > 1 ? ir_array(lanes, cells) : vector);
    ir_named(vector, "row");
}

// Is the cell `at` of this stage's plane one that the work-item stores?
static Expr *is_stored(const Stream *stream, const Stage *stage) {
    Expr *stored =
        ir_binary(OP_AND, stream->owns, within(ir_plus(stream->front, -stage->lag), stream->start, stream->end));
    return stream->pipeline->axis == 2
               ? ir_binary(OP_AND, stored, within(stream->at[1], stream->owned_from, stream->owned_to))
               : stored;
}

// The last vector of a row may run into the padding.
static void store_output(Stream *stream, List *block, const Stage *stage) {
    Patch rows = own_patch(stream);
    int lanes = rows.end[0];
    rows.end[0] = 1;
    block = loop_over(stream, block, rows);
    block = stmt_if(block, is_stored(stream, stage))->body;
    for (int element = 0; element < field_elements(stage->field); element++)
        stmt_set(block, in_memory(stream, stage, element, stage->lag, lanes),
                 row_of_window(stream, stage, element, 0, lanes));
}

static Expr *in_bank(const Stream *stream, int bank, const Fetch *fetch, int from_member) {
    const Pipeline *pipeline = stream->pipeline;
    const Patch *patch = &fetch->cells;
    int size = pipeline->group[0] * pipeline->group[1], width = patch->end[0] - patch->first[0];
    Expr *slot = ir_binary(OP_ADD, ir_times(stream->at[1], (int64_t)width * size), ir_times(stream->at[0], size));
    int first = (fetch->slot - patch->first[1] * width - patch->first[0]) * size + pipeline->guard + from_member;
    return ir_element(stream->banks[bank][register_type(fetch->source->field)],
                      ir_plus(ir_binary(OP_ADD, stream->member, slot), first));
}

// The cell of this work-item that is `at` for the neighbour that fetches it.
static Expr *offered(const Stream *stream, const Fetch *fetch) {
    const int *cells = stream->pipeline->cells;
    return in_window(stream, fetch->source, fetch->element, fetch->age, -fetch->neighbour[0] * cells[0],
                     -fetch->neighbour[1] * cells[1]);
}

static void fetch_cells(Stream *stream, List *block, int bank, const Fetch *fetch) {
    if (fetch->route == FROM_MEMORY) {
        load_patch(stream, block, fetch->source, fetch->element, fetch->age, fetch->cells);
        return;
    }
    block = loop_over(stream, block, fetch->cells);
    Expr *own = offered(stream, fetch);
    const char *shuffle = own->type == KOSHI_F32   ? "koshi_shuffle_float"
                          : own->type == KOSHI_F64 ? "koshi_shuffle_double"
                                                   : "koshi_shuffle_int";
    stream->builder->program->uses_shuffles |= fetch->route == FROM_SHUFFLE;
    stmt_set(
        block, in_window(stream, fetch->source, fetch->element, fetch->age, 0, 0),
        fetch->route == FROM_SHUFFLE
            ? IR_CALL(own->type, shuffle, own, ir_i32(fetch->neighbour[0]))
            : in_bank(stream, bank, fetch, fetch->neighbour[0] + fetch->neighbour[1] * stream->pipeline->group[0]));
}

static Expr *load_from_window(const Place *place, const Expr *load) {
    const Stream *stream = place->data;
    return in_window(stream, stage_source(stream->stage, load), (int)load->integer,
                     age_of(stream->pipeline, stream->stage, load), load->offset[0],
                     stream->pipeline->axis == 2 ? load->offset[1] : 0);
}

static Place place_cell(const Stream *stream, bool interior) {
    Place place = {stream->builder, {ir_i32(0), ir_i32(0), ir_i32(0)}, NULL, ir_i32(stream->stage->step), interior, load_from_window, stream};
    for (int k = 0; k < stream->pipeline->axis; k++)
        place.index[k] = ir_binary(OP_ADD, stream->first[k], stream->at[k]);
    place.index[stream->pipeline->axis] = ir_plus(stream->front, -stream->stage->lag);
    return place;
}

static Expr *whole_cell(const Stream *stream) {
    List *elements = list_new();
    for (int element = 0; element < field_elements(stream->stage->field); element++)
        list_add(elements, in_window(stream, stream->stage, element, 0, 0, 0));
    return ir_array_of(elements);
}

static void compute_stage(Stream *stream, List *block, int bank, const Stage *stage, bool interior) {
    stream->stage = stage;
    stmt_comment(block, stage_title(stream->pass, stage));
    EACH (Fetch, fetch, (List *)map_get(stream->pipeline->fetches, stage))
        if (fetch->interior || !interior)
            fetch_cells(stream, block, bank, fetch);
    bool mends = !interior && mends_edges(stream->pipeline, stage);
    List *body = loop_over(stream, block, own_patch(stream));
    Place place = place_cell(stream, interior);
    stmt_set(body, whole_cell(stream), mends ? stage_inner_values(stage, &place) : stage_values(stage, &place));
    Expr *in_row = ir_binary(OP_LESS, place.index[0], kernel_axis_member(stream->builder, "box.extent", 0));
    stage_fault(stage, &place, body, ir_binary(OP_AND, is_stored(stream, stage), in_row));
    if (mends) {
        body = loop_over(stream, block, own_patch(stream));
        place = place_cell(stream, false);
        stmt_set(stmt_if(body, stage_is_at_edge(stage, &place))->body, whole_cell(stream), place_code(&place, stage->update->code.values));
    }
}

static void run_phase(Stream *stream, List *block, int bank, const Phase *phase, bool interior) {
    EACH (Fetch, fetch, phase->published) {
        List *body = loop_over(stream, block, fetch->cells);
        stmt_set(body, in_bank(stream, bank, fetch, 0), offered(stream, fetch));
    }
    if (list_length(phase->published))
        stmt_add(block, (Stmt){.kind = STMT_BARRIER});
    EACH (Stage, stage, phase->stages)
compute_stage(stream, block, bank, stage, interior);
    EACH (Stage, stage, phase->stages)
        if (stage->output)
            store_output(stream, block, stage);
}

static Stmt *sweep_planes(Stream *stream, List *block, Expr *first, Expr *end, bool interior) {
    const Pipeline *pipeline = stream->pipeline;
    Stmt *loop = stmt_for(block, "front", first, end, NULL);
    stream->front = ir_symbol(loop->symbol);
    block = loop->body;
    Expr *index[3] = {stream->first[0], stream->first[1], ir_i32(0)};
    index[pipeline->axis] = stream->front;
    stream->cell = stmt_define(block, "cell", cell_address(stream->builder, index));
    EACH (Stage, input, stream->pass->inputs)
        for (int element = 0; !((const Window *)input->storage)->reloaded && element < field_elements(input->field);
             element++)
            load_patch(stream, block, input, element, 0, own_patch(stream));
    int exchanges = 0;
    EACH (Phase, phase, pipeline->phases) {
        run_phase(stream, block, exchanges % 2, phase, interior);
        exchanges += list_length(phase->published) > 0;
    }
    // Else the next iteration would write the bank that this one read last.
    if (exchanges % 2)
        stmt_add(block, (Stmt){.kind = STMT_BARRIER});
    for (int k = 0; k < 2; k++)
        EACH (Stage, stage, k ? stream->pass->stages : stream->pass->inputs) {
            const Window *window = stage->storage;
            if (window->oldest > 0 && !window->reloaded)
                stmt_add(block, (Stmt){STMT_AGE, .symbol = window->array});
        }
    return loop;
}

// The iterations that meet no boundary case have a loop of their own, between two turns of the general one.
static Stmt *sweep_stretch(Stream *stream, Expr *clear_tile) {
    Builder *builder = stream->builder;
    const Pipeline *pipeline = stream->pipeline;
    const int *edge = &stream->pass->edge[2 * pipeline->axis];
    Expr *first = ir_plus(stream->start, -pipeline->lead), *end = ir_plus(stream->end, pipeline->trail);
    if (ir_is(clear_tile, true) && !edge[0] && !edge[1])
        return sweep_planes(stream, builder->body, first, end, true);
    Expr *from = edge[0] ? ir_binary(OP_MAX, first, ir_plus(grid_side(builder, 2 * pipeline->axis), edge[0] + pipeline->trail)) : first;
    from = stmt_define(builder->body, "clear_from", ir_select(clear_tile, ir_binary(OP_MIN, from, end), end));
    Expr *to = edge[1] ? ir_binary(OP_MIN, end, ir_plus(grid_side(builder, 2 * pipeline->axis + 1), -edge[1])) : end;
    to = stmt_define(builder->body, "clear_to", ir_binary(OP_MAX, from, to));
    Stmt *turns = stmt_for(builder->body, "turn", ir_i32(0), ir_i32(2), NULL);
    turns->hint = HINT_ROLLED;
    Expr *early = ir_binary(OP_EQUAL, ir_symbol(turns->symbol), ir_i32(0));
    stmt_comment(turns->body, "Near a wall, or in a short pass");
    sweep_planes(stream, turns->body, ir_select(early, first, to), ir_select(early, from, end), false)->hint = HINT_ROLLED;
    stmt_comment(turns->body, "In the interior");
    return sweep_planes(stream, turns->body, ir_select(early, from, to), to, true);
}

// Finds the work-item's cells on one axis of the plane. Gives whether the group is clear of boundary cases there.
static Expr *find_cells(Stream *stream, int axis) {
    Builder *builder = stream->builder;
    const Pipeline *pipeline = stream->pipeline;
    const char *name = axis_names[axis];
    int cells = pipeline->cells[axis], low = pipeline->margin_low[axis], high = pipeline->margin_high[axis];
    Expr *extent = kernel_axis_member(builder, "box.extent", axis);
    Expr *corner = stmt_define(builder->body, text_format("tile_%s", name),
                               ir_times(kernel_id("get_group_id", axis), pipeline->tile[axis]));
    Expr *end = stmt_define(builder->body, text_format("tile_%s_end", name),
                            ir_binary(OP_MIN, ir_plus(corner, pipeline->tile[axis]), extent));
    Expr *first = ir_plus(ir_binary(OP_ADD, corner, ir_times(kernel_id("get_local_id", axis), cells)), -low);
    // Work-items far beyond the box are held at its rim, where their loads are safe.
    Expr *rim = axis ? ir_plus(extent, high)
                     : ir_times(ir_binary(OP_DIVIDE, ir_plus(extent, high + cells - 1), ir_i32(cells)), cells);
    first = stream->first[axis] = stmt_define(builder->body, text_format("i%s", name), ir_binary(OP_MIN, first, rim));
    if (axis == 0) {
        stream->owns = stmt_define(builder->body, "owns", within(first, corner, end));
    } else {
        stream->owned_from = stmt_define(builder->body, "first_owned", ir_binary(OP_SUBTRACT, corner, first));
        stream->owned_to = stmt_define(builder->body, "end_owned", ir_binary(OP_SUBTRACT, end, first));
    }
    return is_clear(builder, stream->pass, axis, ir_plus(corner, -low), ir_plus(corner, pipeline->tile[axis] + high));
}

static void declare_banks(Stream *stream) {
    const Pipeline *pipeline = stream->pipeline;
    int size = pipeline->group[0] * pipeline->group[1];
    for (int bank = 0; bank < MIN(list_length(pipeline->phases), 2); bank++)
        for (Type type = 0; type < KOSHI_STRING; type++) {
            if (!pipeline->slots[type])
                continue;
            stream->banks[bank][type] = local_new("exchange", type, pipeline->slots[type] * size + 2 * pipeline->guard);
            stmt_add(stream->builder->head, (Stmt){STMT_SHARE, .symbol = stream->banks[bank][type]});
        }
    Expr *row = pipeline->axis == 2 ? ir_times(kernel_id("get_local_id", 1), pipeline->group[0]) : ir_i32(0);
    if (pipeline->local_bytes)
        stream->member =
            stmt_define(stream->builder->body, "member", ir_binary(OP_ADD, row, kernel_id("get_local_id", 0)));
}

static void describe_launch(const Stream *stream, const Schedule *schedule) {
    const Pipeline *pipeline = stream->pipeline;
    const Reach *reach = &stream->pass->reach;
    Kernel *kernel = stream->builder->kernel;
    Reach touched = {0};
    int axis = pipeline->axis;
    for (int k = 0; k < axis; k++) {
        kernel->group[k] = pipeline->group[k];
        kernel->tile[k] = pipeline->tile[k];
        touched.low[k] = pipeline->margin_low[k] + reach->low[k];
        touched.high[k] = pipeline->margin_high[k] + (k ? 1 : 2) * pipeline->cells[k] + reach->high[k];
    }
    touched.low[axis] = pipeline->lead + pipeline->trail + reach->low[axis];
    touched.high[axis] = pipeline->trail + reach->high[axis] + 1;
    kernel_touches(stream->builder, touched);
    kernel->launch = KOSHI_BY_STREAMS;
    kernel->tile[axis] = schedule->stretch;
    kernel->overlap = pipeline->lead + pipeline->trail;
    kernel->resident = resident_groups(pipeline);
}

void build_streamed(Builder *builder, Pass *pass, const Schedule *schedule) {
    Pipeline *pipeline = pipeline_new(builder->program, pass, schedule);
    Stream stream = {.builder = builder, .pass = pass, .pipeline = pipeline, .first = {ir_i32(0), ir_i32(0)}};
    describe_launch(&stream, schedule);
    declare_banks(&stream);
    Expr *clear = pass->steps > 1 ? ir_binary(OP_EQUAL, kernel_member(builder, KOSHI_I32, "work.first_step"), ir_i32(0))
                                  : ir_bool(true);
    for (int axis = 0; axis < pipeline->axis; axis++)
        clear = ir_binary(OP_AND, clear, find_cells(&stream, axis));
    clear = stmt_define(builder->body, "clear_tile", clear);
    Expr *length = kernel_axis_member(builder, "work.size", pipeline->axis);
    stream.start =
        stmt_define(builder->body, "start", ir_binary(OP_MULTIPLY, kernel_id("get_group_id", pipeline->axis), length));
    stream.end = stmt_define(builder->body, "end",
                             ir_binary(OP_MIN, ir_binary(OP_ADD, stream.start, length),
                                       kernel_axis_member(builder, "box.extent", pipeline->axis)));
    stmt_comment(builder->body, "Each stage's latest planes over this work-item's cells, newest first");
    for (int k = 0; k < 2; k++)
        EACH (Stage, stage, k ? pass->stages : pass->inputs)
            declare_window(&stream, stage);
    Stmt *sweep = sweep_stretch(&stream, clear);
    sweep->hint = HINT_ROLLED;
    sweep->copies = schedule->unroll;
}
