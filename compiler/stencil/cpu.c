// A work-item a core. Each takes cache-sized pieces of the box, and sweeps a piece along the last axis with every
// stage of every step a few planes behind the one before, in rings of planes that stay in its cache. A row is computed
// whole by a branch-free vector loop; its few boundary cells are then computed again, properly.
#include "stencil/cpu.h"

enum { LONGEST_VECTOR_EDGE = 600 }; // operations
enum { POINTER_REGISTERS = 12 };

// A plane of a field or of a ring, indexed as the box is.
typedef struct {
    const char *name;
    Expr *outermost, *step;   // where the first holds it is a plane of `ends`, and else of a step's ring of `kept`
    const Stage *ends, *kept; // the first step reads the fields themselves, and the last writes them
    int offset;
} Plane;

static Expr *in_ring(const Sweep *sweep, const Stage *stage, Expr *step, Expr *plane, int element) {
    g_assert(stage);
    const Ring *ring = stage->storage;
    Expr *slot = ring->depths[element] > 1 ? ir_binary(OP_MODULO, plane, ir_i32(ring->depths[element])) : ir_i32(0);
    slot = ir_binary(OP_ADD, ir_times(step, ring->depth), slot);
    Expr *start = ir_times(ir_cast(KOSHI_I64, slot), (int64_t)sweep->ring_plane * field_elements(stage->field));
    return ir_address(ir_element(ring->memory, ir_binary(OP_ADD, start, sweep->ring_origin)));
}

static Expr *in_field(const Sweep *sweep, const Stage *stage, Expr *plane) {
    Builder *builder = sweep->builder;
    KoshiAccess access =
        stage->update ? KOSHI_WRITE : kernel_needs(builder, whole_margin(&sweep->wave, stage->need, sweep->steps));
    Expr *stride = kernel_member(builder, KOSHI_I64, sweep->wave.axis == 2 ? "box.plane" : "box.row");
    return ir_address(ir_element(field_argument(builder, stage->field, stage->update, access),
                                 ir_binary(OP_MULTIPLY, stride, plane)));
}

static Symbol *point_at(const Sweep *sweep, const Plane *plane, int element) {
    Expr *index = ir_plus(sweep->index[sweep->wave.axis], plane->offset);
    Expr *field = ir_is(plane->outermost, false) ? NULL : in_field(sweep, plane->ends, index);
    Expr *ring = ir_is(plane->outermost, true) ? NULL : in_ring(sweep, plane->kept, plane->step, index, element);
    Expr *address = field && ring ? ir_select(plane->outermost, field, ring) : field ? field : ring;
    Hint hint = plane->ends == sweep->stage ? HINT_NONE : HINT_READ_ONLY;
    if (!map_get(sweep->pointers, address))
        map_put(sweep->pointers, address,
                stmt_point(sweep->plane_block, plane->name, plane->ends->field->storage, address, hint));
    return map_get(sweep->pointers, address);
}

static Expr *in_plane(const Sweep *sweep, const Plane *plane, int element, const int offset[3]) {
    Builder *builder = sweep->builder;
    Expr *volume =
        ir_select(plane->outermost, kernel_member(builder, KOSHI_I64, "box.volume"), ir_int(sweep->ring_plane));
    Expr *address = ir_times(volume, element);
    if (sweep->wave.axis == 2) {
        Expr *row = ir_select(plane->outermost, kernel_member(builder, KOSHI_I64, "box.row"), sweep->ring_row);
        address = ir_binary(OP_ADD, address, ir_binary(OP_MULTIPLY, row, ir_plus(sweep->index[1], offset[1])));
    }
    address = ir_binary(OP_ADD, address, ir_cast(KOSHI_I64, sweep->index[0]));
    return element_at_indices(point_at(sweep, plane, element), 1, (Expr *[]){ir_plus(address, offset[0])});
}

Expr *load_from_plane(const Place *place, const Expr *load) {
    const Sweep *sweep = place->data;
    const Stage *source = stage_source(sweep->stage, load),
                *kept = source->update ? source : pass_output(sweep->pass, source->field);
    int offset = load->offset[sweep->wave.axis];
    const char *name = text_format(
        "%s%s", stage_name(sweep->pass, source),
        offset ? text_format("_%s%c%d", axis_names[sweep->wave.axis], offset < 0 ? 'm' : 'p', abs(offset)) : "");
    Expr *outermost = source->update ? ir_bool(false) : kept ? sweep->is_first : ir_bool(true);
    Plane plane = {name, outermost, ir_plus(sweep->step, source->update ? 0 : -1), source, kept, offset};
    return in_plane(sweep, &plane, (int)load->integer, load->offset);
}

static Expr *whole_cell(const Sweep *sweep, const Plane *plane) {
    List *elements = list_new();
    for (int element = 0; element < field_elements(sweep->stage->field); element++)
        list_add(elements, in_plane(sweep, plane, element, (int[3]){0}));
    return ir_array_of(elements);
}

static List *loop_along_row(Sweep *sweep, List *block, const char *counter, Expr *first, Expr *end) {
    Stmt *loop = stmt_for(block, counter, first, end, NULL);
    loop->hint = HINT_INDEPENDENT;
    sweep->index[0] = ir_symbol(loop->symbol);
    return loop->body;
}

static Expr *vector_start(Expr *index) {
    return ir_binary(OP_SUBTRACT, index, ir_binary(OP_MODULO, index, ir_i32(LANES)));
}

// Not index + (-index & 15): LLVM counts such a loop in 4-bit integers, which Oclgrind does not wrap.
static Expr *vector_end(Expr *index) {
    return vector_start(ir_plus(index, LANES - 1));
}

// Of one field and element, more than there are registers to point at.
static bool reads_many_rows(const Stage *stage) {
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

// A loop with a prefetch in it would not be vectorised, so the lanes then get a loop of their own.
static List *loop_over_vectors(Sweep *sweep, List *block, Expr *first, Expr *end) {
    if (!list_length(sweep->streams))
        return loop_along_row(sweep, block, "ix", vector_start(first), vector_end(end));
    Stmt *vectors = stmt_for(block, "vector", vector_start(first), end, ir_i32(LANES));
    Expr *start = ir_symbol(vectors->symbol);
    bool deep = reads_many_rows(sweep->stage);
    start = deep ? stmt_define(vectors->body, "start", IR_CALL(KOSHI_I32, "koshi_opaque", start)) : start;
    prefetch_for_vector(sweep, vectors->body, start);
    List *lanes = loop_along_row(sweep, vectors->body, "lane", ir_i32(0), ir_i32(LANES));
    ((Stmt *)list_last(vectors->body))->copies = deep ? LANES : 1;
    sweep->index[0] = stmt_define(lanes, "ix", ir_binary(OP_ADD, start, sweep->index[0]));
    return lanes;
}

typedef enum {
    INTERIOR,    // in whole vectors, of which only the cells asked for are right
    ROW_ENDS,    // the same, with the boundary cases along x
    ANY_VECTORS, // and with all of them
    ANY_CELLS,   // just the cells asked for
} Cells;

static void compute_cells(Sweep *sweep, List *block, const Plane *out, Expr *first, Expr *end, Cells cells) {
    bool exact = cells == ANY_CELLS;
    block = exact ? loop_along_row(sweep, block, "ix", first, end) : loop_over_vectors(sweep, block, first, end);
    Place place = {sweep->builder,
                   {sweep->index[0], sweep->index[1], sweep->index[2]},
                   .step = sweep->step,
                   .interior = cells == INTERIOR,
                   .load = load_from_plane,
                   .data = sweep,
                   .clear_row = cells == ROW_ENDS};
    stmt_set(block, whole_cell(sweep, out), stage_values(sweep->stage, &place));
    Expr *clear = is_clear(sweep->builder, sweep->pass, 0, place.index[0], ir_plus(place.index[0], 1));
    Expr *asked = exact ? ir_bool(true) : within(place.index[0], first, end);
    stage_fault(sweep->stage, &place, block, cells == INTERIOR ? ir_binary(OP_AND, asked, clear) : asked);
}

// From `first` to `low_end`, and from `high_start` to `end`, with one copy of the code.
static void compute_ends(Sweep *sweep, List *block, const Plane *out, Expr *const bounds[4], Cells cells) {
    Stmt *sides = stmt_for(block, "side", ir_i32(0), ir_i32(2), NULL);
    Expr *low = ir_binary(OP_EQUAL, ir_symbol(sides->symbol), ir_i32(0));
    Expr *from = stmt_define(sides->body, "from", ir_select(low, bounds[0], bounds[2]));
    Expr *to = stmt_define(sides->body, "to", ir_select(low, bounds[1], bounds[3]));
    compute_cells(sweep, cells == ANY_CELLS ? sides->body : stmt_if(sides->body, ir_binary(OP_LESS, from, to))->body,
                  out, from, to, cells);
}

// Several boundary cells cost less as one vector than one by one, unless their code is long enough to be slow to build.
static bool ends_in_vectors(const Sweep *sweep) {
    const Update *update = sweep->stage->update;
    return MAX(sweep->pass->edge[0], sweep->pass->edge[1]) > 1 && update->edge_operations < LONGEST_VECTOR_EDGE &&
           !ir_picks_from_variables(update->code.values);
}

static bool has_boundary_cases(const Update *update) {
    return interior_of(update->code.values) != update->code.values ||
           interior_of(update->code.fault) != update->code.fault;
}

static void compute_row(Sweep *sweep, List *block, const Plane *out, Expr *first, Expr *end) {
    Builder *builder = sweep->builder;
    const int *edge = sweep->pass->edge;
    if (!has_boundary_cases(sweep->stage->update) &&
        (!pass_has_edges(sweep->pass) || ir_is(sweep->stage->update->code.fault, 0))) {
        compute_cells(sweep, block, out, first, end, INTERIOR);
        return;
    }
    Expr *clear = ir_bool(true);
    for (int axis = 1; axis < builder->grid->dims; axis++)
        clear = ir_binary(OP_AND, clear,
                          is_clear(builder, sweep->pass, axis, sweep->index[axis], ir_plus(sweep->index[axis], 1)));
    clear = stmt_define(block, "clear_row", clear);
    Stmt *branch = stmt_if(block, clear);
    Expr *low_end = edge[0] ? ir_plus(grid_side(builder, 0), edge[0]) : first;
    Expr *high_start = edge[1] ? ir_plus(grid_side(builder, 1), -edge[1]) : end;
    if (!ends_in_vectors(sweep)) {
        compute_cells(sweep, branch->body, out, first, end, INTERIOR);
        compute_ends(sweep, block, out,
                     (Expr *[]){first, ir_select(clear, ir_binary(OP_MIN, low_end, end), end),
                                ir_select(clear, ir_binary(OP_MAX, high_start, first), end), end},
                     ANY_CELLS);
        return;
    }
    low_end = stmt_define(branch->body, "low_end", edge[0] ? ir_binary(OP_MIN, vector_end(low_end), end) : first);
    high_start =
        stmt_define(branch->body, "high_start", edge[1] ? ir_binary(OP_MAX, vector_start(high_start), first) : end);
    compute_cells(sweep, branch->body, out, ir_binary(OP_MAX, low_end, first), ir_binary(OP_MIN, high_start, end),
                  INTERIOR);
    compute_ends(sweep, branch->body, out, (Expr *[]){first, low_end, high_start, end}, ROW_ENDS);
    if (!ir_is(clear, true))
        compute_cells(sweep, branch->otherwise, out, first, end, ANY_VECTORS);
}

// The cells on an axis: the piece, and what the rest of the pass needs around it.
static void needed_range(const Sweep *sweep, const Reach *need, Expr *steps_left, int axis, Expr *range[2]) {
    Builder *builder = sweep->builder;
    const Reach *growth = &sweep->wave.growth;
    range[0] =
        ir_plus(ir_binary(OP_SUBTRACT, sweep->first[axis], ir_times(steps_left, growth->low[axis])), -need->low[axis]);
    range[1] = ir_plus(ir_binary(OP_ADD, sweep->end[axis], ir_times(steps_left, growth->high[axis])), need->high[axis]);
    if (!builder->grid->periodic[axis] && range[0] != sweep->first[axis])
        range[0] = ir_binary(OP_MAX, range[0], grid_side(builder, 2 * axis));
    if (!builder->grid->periodic[axis] && range[1] != sweep->end[axis])
        range[1] = ir_binary(OP_MIN, range[1], grid_side(builder, 2 * axis + 1));
}

// A field that later stages of the same step read goes to its ring first, and from there to memory.
static void copy_out(Sweep *sweep, List *block, const Plane *ring) {
    Expr *own = sweep->is_last;
    for (int axis = 1; axis <= sweep->wave.axis; axis++)
        own = ir_binary(OP_AND, own, within(sweep->index[axis], sweep->first[axis], sweep->end[axis]));
    const Plane *field = &(Plane){"stored", ir_bool(true), .ends = sweep->stage};
    block = loop_along_row(sweep, stmt_if(block, own)->body, "ix", sweep->first[0], sweep->end[0]);
    stmt_set(block, whole_cell(sweep, field), whole_cell(sweep, ring));
}

static void sweep_stage(Sweep *sweep, List *block, const Stage *stage, Expr *step_front) {
    int axis = sweep->wave.axis;
    const Ring *ring = stage->storage;
    Expr *range[2], *row[2];
    sweep->stage = stage;
    sweep->pointers = map_new();
    sweep->streams = list_new();
    needed_range(sweep, &stage->need, sweep->steps_left, axis, range);
    stmt_comment(block, stage_title(sweep->pass, stage));
    block = sweep->plane_block = stmt_if(block, within(ir_plus(step_front, -stage->lag), range[0], range[1]))->body;
    sweep->index[axis] = stmt_define(block, text_format("i%s", axis_names[axis]), ir_plus(step_front, -stage->lag));
    needed_range(sweep, &stage->need, sweep->steps_left, 0, row);
    row[0] = stmt_define(block, "row_first", row[0]);
    row[1] = stmt_define(block, "row_end", row[1]);
    bool direct = stage->output && !ring->read_within_step;
    const Plane *out = &(Plane){"out", direct ? sweep->is_last : ir_bool(false), sweep->step, stage, stage, 0};
    List *rows = list_new(), *body = rows;
    if (axis == 2) {
        needed_range(sweep, &stage->need, sweep->steps_left, 1, range);
        Stmt *loop = stmt_for(rows, "iy", range[0], range[1], NULL);
        sweep->index[1] = ir_symbol(loop->symbol);
        body = loop->body;
    }
    if (stage == sweep->fetching)
        aim_streams(sweep, body);
    compute_row(sweep, body, out, row[0], row[1]);
    if (stage->output && !direct)
        copy_out(sweep, body, out);
    g_ptr_array_extend(block, rows, NULL, NULL);
}

static int64_t ring_bytes(const Sweep *sweep, const Stage *stage) {
    return (int64_t)round_up(sweep->ring_plane, 64) * ((const Ring *)stage->storage)->depth * sweep->steps *
           field_elements(stage->field) * type_bytes(stage->field->storage);
}

static void place_rings(Sweep *sweep, const int tile[3]) {
    Builder *builder = sweep->builder;
    Reach margin = whole_margin(&sweep->wave, pass_margin(sweep->pass, false), sweep->steps), touched = margin;
    for (int axis = 0; axis < 3; axis++) {
        int around = MAX(margin.low[axis], margin.high[axis]),
            reach = MAX(sweep->pass->reach.low[axis], sweep->pass->reach.high[axis]);
        around = axis ? around : round_up(around, LANES);
        if (axis < 2)
            sweep->rim[axis] = axis ? (sweep->wave.axis == 2) * (around + reach) : around + round_up(reach, LANES);
        // The layout on a CPU allows for the rest of a row's first and last vectors.
        touched.low[axis] = touched.high[axis] =
            (builder->grid->periodic[axis] ? MAX(margin.low[axis], margin.high[axis]) : 0) + reach;
    }
    kernel_touches(builder, touched);
    sweep->ring_plane = (tile[0] + 2 * sweep->rim[0]) * (sweep->wave.axis == 2 ? tile[1] + 2 * sweep->rim[1] : 1);
    // An odd number of cache lines, or the planes of a cell's elements would all fall in the same few sets.
    sweep->ring_plane = (round_up(sweep->ring_plane, LANES) / LANES | 1) * LANES;
    int64_t bytes = 0, used = 0;
    EACH (Stage, stage, sweep->pass->stages)
        bytes += ring_bytes(sweep, stage);
    builder->kernel->scratch = (size_t)bytes;
    EACH (Stage, stage, sweep->pass->stages) {
        Ring *ring = stage->storage;
        if (!ring->depth)
            continue;
        const Symbol *scratch = kernel_argument(builder, KOSHI_SCRATCH, NULL, KOSHI_WRITE, "scratch", KOSHI_BOOL);
        Expr *start = ir_plus(ir_times(IR_CALL(KOSHI_I64, "get_global_id", ir_i32(0)), bytes), used);
        ring->memory = stmt_point(builder->body, text_format("%s_ring", stage->field->name), stage->field->storage,
                                  ir_address(ir_element(scratch, start)), HINT_NONE);
        used += ring_bytes(sweep, stage);
    }
}

// A ring's rows are just the vectors that are computed, with no gaps, so that the hardware sees one long stream.
static void lay_out_ring_planes(Sweep *sweep, List *block) {
    Expr *origin = ir_cast(KOSHI_I64, ir_binary(OP_SUBTRACT, ir_i32(sweep->rim[0]), sweep->first[0]));
    if (sweep->wave.axis == 2) {
        Expr *row[2], *rows_before = ir_cast(KOSHI_I64, ir_binary(OP_SUBTRACT, ir_i32(sweep->rim[1]), sweep->first[1]));
        Reach need = pass_margin(sweep->pass, false);
        needed_range(sweep, &need, ir_i32(sweep->steps - 1), 0, row);
        sweep->ring_row = stmt_define(
            block, "ring_row", ir_cast(KOSHI_I64, ir_binary(OP_SUBTRACT, vector_end(row[1]), vector_start(row[0]))));
        origin = ir_binary(OP_ADD, origin, ir_binary(OP_MULTIPLY, rows_before, sweep->ring_row));
    }
    sweep->ring_origin = stmt_define(block, "ring_origin", origin);
}

static List *loop_over_pieces(Sweep *sweep) {
    Builder *builder = sweep->builder;
    Expr *pieces = ir_i32(1);
    for (int axis = 0; axis <= sweep->wave.axis; axis++)
        pieces = ir_binary(OP_MULTIPLY, pieces, kernel_axis_member(builder, "work.count", axis));
    Stmt *loop =
        stmt_for(builder->body, "piece", kernel_id("get_global_id", 0), pieces, kernel_id("get_global_size", 0));
    Expr *rest = ir_symbol(loop->symbol);
    for (int axis = 0; axis <= sweep->wave.axis; axis++) {
        Expr *count = kernel_axis_member(builder, "work.count", axis),
             *size = kernel_axis_member(builder, "work.size", axis);
        Expr *part = axis < sweep->wave.axis ? ir_binary(OP_MODULO, rest, count) : rest;
        sweep->first[axis] =
            stmt_define(loop->body, text_format("%s0", axis_names[axis]), ir_binary(OP_MULTIPLY, part, size));
        sweep->end[axis] = stmt_define(loop->body, text_format("%s1", axis_names[axis]),
                                       ir_binary(OP_MIN, ir_binary(OP_ADD, sweep->first[axis], size),
                                                 kernel_axis_member(builder, "box.extent", axis)));
        rest = ir_binary(OP_DIVIDE, rest, count);
    }
    if (builder->kernel->scratch)
        lay_out_ring_planes(sweep, loop->body);
    return loop->body;
}

static List *loop_over_steps(Sweep *sweep, List *block) {
    sweep->step = sweep->steps_left = ir_i32(0);
    sweep->is_first = sweep->is_last = ir_bool(true);
    if (sweep->steps == 1)
        return block;
    Expr *first = kernel_member(sweep->builder, KOSHI_I32, "work.first_step");
    Stmt *loop = stmt_for(block, "step", first, ir_i32(sweep->steps), NULL);
    sweep->step = ir_symbol(loop->symbol);
    sweep->steps_left =
        stmt_define(loop->body, "steps_left", ir_binary(OP_SUBTRACT, ir_i32(sweep->steps - 1), sweep->step));
    sweep->is_first = stmt_define(loop->body, "is_first", ir_binary(OP_EQUAL, sweep->step, first));
    sweep->is_last = stmt_define(loop->body, "is_last", ir_binary(OP_EQUAL, sweep->steps_left, ir_i32(0)));
    return loop->body;
}

void build_cpu(Builder *builder, Pass *pass, const Schedule *schedule) {
    Sweep sweep = {.builder = builder,
                   .pass = pass,
                   .wave = plan_wavefront(builder->grid, pass, schedule->steps),
                   .steps = schedule->steps,
                   .ring_row = ir_int(0),
                   .index = {ir_i32(0), ir_i32(0), ir_i32(0)}};
    int axis = sweep.wave.axis, longest_lag = 0;
    EACH (Stage, stage, pass->stages)
        longest_lag = MAX(longest_lag, stage->lag + stage->need.high[axis]);
    int lead = whole_margin(&sweep.wave, pass_margin(pass, false), sweep.steps).low[axis];
    int trail = (sweep.steps - 1) * MAX(sweep.wave.step_lag, sweep.wave.growth.high[axis]) + longest_lag;
    Kernel *kernel = builder->kernel;
    kernel->launch = KOSHI_BY_PIECES;
    memcpy(kernel->tile, schedule->tile, sizeof(int) * (size_t)(axis + 1));
    kernel->resident = 1;
    kernel->overlap = lead + 1;
    place_rings(&sweep, schedule->tile);
    List *block = loop_over_pieces(&sweep);
    Stmt *fronts = stmt_for(block, "front", ir_plus(sweep.first[axis], -lead), ir_plus(sweep.end[axis], trail), NULL);
    sweep.front = ir_symbol(fronts->symbol);
    if (schedule->prefetch == YES)
        plan_prefetching(&sweep, fronts->body, schedule->tile);
    block = loop_over_steps(&sweep, fronts->body);
    Expr *step_front = ir_binary(OP_SUBTRACT, sweep.front, ir_times(sweep.step, sweep.wave.step_lag));
    step_front = step_front->op == OP_SYMBOL ? step_front : stmt_define(block, "step_front", step_front);
    EACH (Stage, stage, pass->stages)
        sweep_stage(&sweep, block, stage, step_front);
}
