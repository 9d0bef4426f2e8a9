// The elements of an array. A processing element does one crossing a clock. Its rays wait in shift registers for their
// next segment, so moving to a neighbouring cell only changes the tap. Boundary elements stand at both ends of each
// line.
#include "fpga/array.h"

typedef struct {
    const Array *array;
    Tracer *tracer;
    Expr *unit;
    const Symbol *visit, *element, *segment;
    const Symbol *cells, *sums; // on-chip memories
    List *windows;              // one for each scalar of the state
} Element;

static Expr *visit_member(const Symbol *visit, const char *member, int axis) {
    return ir_symbol(member_named(visit, member, KOSHI_I32, axis));
}

Expr *rays_arrive(const Symbol *visit, int axis) {
    return ir_binary(OP_GREATER, visit_member(visit, "corner", axis), ir_i32(0));
}

Expr *rays_depart(const Array *array, const Symbol *visit, int axis) {
    Expr *end = ir_plus(visit_member(visit, "corner", axis), (int64_t)array->units[axis] * array->tile[axis]);
    return ir_binary(OP_LESS, end, visit_member(visit, "extent", axis));
}

static Expr *unit_among(const int units[3]) {
    Expr *indices[3];
    for (int axis = 0; axis < 3; axis++)
        indices[axis] = units[axis] > 1 ? stage_unit(axis) : ir_i32(0);
    return ir_array(3, indices);
}

static Expr *further(const Expr *unit, int axis, int by) {
    Expr *indices[3];
    for (int k = 0; k < 3; k++)
        indices[k] = ir_plus(unit->args[k], k == axis ? by : 0);
    return ir_array(3, indices);
}

// ---- Boundary elements

static void build_boundary(const Array *array, int axis, bool is_outlet) {
    const char *way = axis == 0 ? "through the layers" : axis == 1 ? "along the rows" : "across the rows";
    const Stream *face = is_outlet ? array->departing[axis] : array->arriving[axis];
    Builder *builder = stage_begin(
        array->program, array->design, text_format("%s_%s_%d", array->ray->name, is_outlet ? "outlet" : "inlet", axis),
        text_format(is_outlet ? "takes the rays that leave %s, and drops them at the grid's side"
                              : "gives the rays that enter %s: blank ones at the grid's side",
                    way),
        face->units);
    builder->kernel->area = boundary_area(array);
    Expr *unit = unit_among(face->units);
    const Symbol *visit = channel_receive_new(
        builder->body, is_outlet ? array->outlet_visits[axis] : array->inlet_visits[axis], unit, "visit");
    Expr *rays = ir_times(ir_cast(KOSHI_I64, int_member(visit, "directions")), product_of(face->tile));
    List *body = pipelined_loop(builder->body, "clock", rays)->body;
    const Symbol *ray = declare_record(body, "passing", face->record);
    if (is_outlet) {
        channel_receive(body, array->links[axis], further(unit, axis, array->units[axis]), ray);
        channel_send(stmt_if(body, rays_depart(array, visit, axis))->body, face->branches, unit, ray);
    } else {
        channel_receive(stmt_if(body, rays_arrive(visit, axis))->body, face->branches, unit, ray);
        channel_send(body, array->links[axis], unit, ray);
    }
    design_add(array->design, builder);
}

void build_boundaries(Array *array, bool are_outlets) {
    for (int axis = 0; axis < array->faces; axis++)
        build_boundary(array, axis, are_outlets);
}

// ---- Processing elements

static Expr *axis_flag(const Element *element, const char *name, int axis) {
    return ir_symbol(member_named(element->element, name, KOSHI_BOOL, axis));
}

static Expr *flag(const Element *element, const char *name) {
    return axis_flag(element, name, -1);
}

static Expr *in_memory(const Element *element, const Symbol *memory) {
    return ir_element(memory, int_member(element->element, "cell"));
}

static Expr *parts_of(const Symbol *word, const Record *record) {
    List *parts = list_new();
    EACH (Symbol, member, record->members)
        list_add(parts, ir_symbol(member_of(word, member)));
    return ir_array_of(parts);
}

static void receive_all(const Element *element, List *block, const Stream *stream, Symbol *values) {
    values->shape = (KoshiShape){1, {stream_words(stream)}};
    stmt_add(block, (Stmt){STMT_DECLARE, .symbol = values});
    Stmt *loop = pipelined_loop(block, "k", ir_i32(stream_words(stream)));
    const Symbol *value = channel_receive_new(loop->body, stream->branches, element->unit, "value");
    stmt_set(loop->body, ir_element(values, ir_symbol(loop->symbol)), ir_symbol(value));
}

// An element has no arguments, so the reader sends a header with the same values. Gives the scales.
static const Symbol *receive_header(Element *element, Builder *builder) {
    const Array *array = element->array;
    List *block = builder->head;
    Symbol *scales = local_new("scales", array->program->model->real, 0);
    element->visit = channel_receive_new(block, array->visits->branches, element->unit, "visit");
    if (array->given)
        channel_receive_new(block, array->given->branches, element->unit, "given")->identifier = "given";
    receive_all(element, block, array->scales, scales);
    EACH (Stream, stream, array->table_streams) {
        const Table *table = stream->table;
        receive_all(element, block, stream, table_argument(builder, table));
    }
    return scales;
}

static int plane_of(const Array *array) {
    return array->tile[1] * array->tile[2];
}

// The clocks since a ray that comes along this axis made its last crossing.
static int age_of(const Array *array, int axis) {
    return plane_of(array) + (axis == 2 ? array->tile[1] : axis);
}

static void declare_memories(Element *element, List *block) {
    const Array *array = element->array;
    const Messages *messages = &array->messages;
    if (messages->cell)
        element->cells = declare_memory(block, "cells", messages->cell, product_of(array->tile));
    element->sums = declare_memory(block, "totals", messages->sums, product_of(array->tile));
    EACH (Symbol, member, messages->ray ? messages->ray->members : NULL) {
        Symbol *window =
            local_new(text_format("%s_before", member->name), member->type, age_of(array, array->faces - 1) + 1);
        stmt_add(block, (Stmt){STMT_WINDOW, .symbol = window});
        list_add(element->windows, window);
    }
}

static Expr *taps(const Element *element, int age) {
    List *values = list_new();
    EACH (Symbol, window, element->windows)
        list_add(values, ir_element(window, ir_i32(window->shape.length[0] - 1 - age)));
    return ir_array_of(values);
}

static void pass_ray(const Element *element, List *block, int axis, Expr *state) {
    const Channel *link = element->array->links[axis];
    block = stmt_if(block, axis_flag(element, "passes", axis))->body;
    const Symbol *ray = declare_record(block, "passing", link->record);
    stmt_set(block, parts_of(ray, link->record), state);
    channel_send(block, link, further(element->unit, axis, 1), ray);
}

// A ray that moves sideways off the tile is passed on as its next segment begins, when another comes in.
static void find_ray(const Element *element, List *block) {
    const Array *array = element->array;
    Expr *state = element->tracer->state;
    stmt_comment(block, "the ray, from a neighbouring cell or element");
    EACH (Symbol, window, element->windows)
        stmt_add(block, (Stmt){STMT_SHIFT, .symbol = window, .copies = 1});
    stmt_set(block, state, taps(element, age_of(array, 0)));
    for (int axis = 1; axis < array->faces; axis++)
        pass_ray(element, block, axis, state);
    for (int axis = 1; axis < array->faces; axis++)
        stmt_set(stmt_if(block, axis_flag(element, "moved", axis))->body, state, taps(element, age_of(array, axis)));
    for (int axis = 0; axis < array->faces; axis++) {
        List *takes = stmt_if(block, axis_flag(element, "takes", axis))->body;
        const Symbol *ray = channel_receive_new(takes, array->links[axis], element->unit, "coming");
        stmt_set(axis ? stmt_if(takes, axis_flag(element, "moved", axis))->body : takes, state,
                 parts_of(ray, array->messages.ray));
    }
}

// Gives the cell's sums so far.
static const Symbol *find_cell(const Element *element, List *block) {
    const Array *array = element->array;
    stmt_comment(block, "the cell, which a job's first direction brings in");
    const Symbol *sums = declare_record(block, "sums", array->messages.sums);
    stmt_set(stmt_if(block, ir_unary(OP_NOT, flag(element, "is_first_visit")))->body, ir_symbol(sums),
             in_memory(element, element->sums));
    if (!array->cells)
        return sums;
    const Symbol *cell = declare_record(block, "cell", array->messages.cell);
    Stmt *branch = stmt_if(block, flag(element, "is_first_visit"));
    channel_receive(branch->body, array->cells->branches, element->unit, cell);
    stmt_set(branch->body, in_memory(element, element->cells), ir_symbol(cell));
    stmt_set(branch->otherwise, ir_symbol(cell), in_memory(element, element->cells));
    for (int k = 0; k < list_length(array->cell_values); k++)
        define_cell_value(block, list_at(array->cell_values, k),
                          ir_symbol(member_of(cell, list_at(array->messages.cell->members, k))));
    return sums;
}

static void cross(const Element *element, List *block, const Symbol *sums) {
    Tracer *tracer = element->tracer;
    stmt_comment(block, "the crossing");
    block = stmt_if(block, flag(element, "is_inside"))->body;
    if (tracer->state->count)
        start_ray(tracer, stmt_if(block, ir_member(RAY_IS_FRESH))->body);
    List *deposits = cross_cell(tracer, block);
    const Expr *parts = parts_of(sums, element->array->messages.sums);
    for (int k = 0; k < parts->count; k++)
        stmt_set(block, parts->args[k], ir_binary(OP_ADD, parts->args[k], list_at(deposits, k)));
}

static void run_clock(const Element *element, List *block) {
    const Array *array = element->array;
    Expr *self = address_of(element->element), *segment = address_of(element->segment);
    channel_receive(stmt_if(block, IR_CALL(HELPER_NEEDS_SEGMENT, self))->body, array->segments->branches, element->unit,
                    element->segment);
    stmt_do(block, IR_CALL(HELPER_ENTER_CELL, self, element->tracer->walk, address_of(element->visit), segment));
    const Symbol *sums = find_cell(element, block);
    if (array->faces)
        find_ray(element, block);
    cross(element, block, sums);
    stmt_comment(block, "what it leaves; a job's last direction takes the sums out");
    if (array->faces) {
        stmt_set(block, taps(element, 0), element->tracer->state);
        pass_ray(element, block, 0, element->tracer->state);
    }
    stmt_set(block, in_memory(element, element->sums), ir_symbol(sums));
    channel_send(stmt_if(block, flag(element, "is_last_visit"))->body, array->sums->branches, element->unit, sums);
    stmt_do(block, IR_CALL(HELPER_LEAVE_CELL, self, segment));
}

static void run_job(Element *element, List *block) {
    const Array *array = element->array;
    const Symbol *job = channel_receive_new(block, array->jobs->branches, element->unit, "job");
    element->element = declare_record(block, "element", record_of_type("KoshiElement", 0));
    element->segment = declare_record(block, "segment", array->segments->record);
    stmt_do(block,
            IR_CALL(HELPER_START_JOB, address_of(element->element), element->tracer->walk, address_of(element->visit),
                    address_of(job), int_vector(element->unit->args), int_triple(array->tile)));
    Expr *segments = ir_cast(KOSHI_I64, int_member(job, "segments"));
    Stmt *loop = pipelined_loop(block, "clock", ir_times(segments, plane_of(array)));
    loop->copies = plane_of(array); // a cell comes round again no sooner
    run_clock(element, loop->body);
}

static void send_report(const Element *element, Builder *builder) {
    const Messages *messages = &element->array->messages;
    const Symbol *report = declare_record(builder->body, "report", messages->report);
    stmt_set(builder->body, ir_symbol(member_of(report, messages->peaks)), ir_symbol(element->tracer->peaks));
    if (builder->fault)
        stmt_set(builder->body, ir_symbol(member_of(report, messages->fault)), builder->fault);
    channel_send(builder->body, element->array->reports->branches, element->unit, report);
    builder->fault = NULL;
}

void build_elements(Array *array) {
    Builder *builder = stage_begin(array->program, array->design, text_format("%s_element", array->ray->name),
                                   "a tile of cells in each unit, and a crossing a clock", array->units);
    builder->kernel->area = element_area(array);
    Element element = {array, .unit = unit_among(array->units), .windows = list_new()};
    element.tracer = tracer_begin_unit(builder, array->ray, array->code, receive_header(&element, builder));
    declare_memories(&element, builder->body);
    Expr *jobs = int_member(element.visit, "jobs");
    run_job(&element, stmt_for(builder->body, "number", ir_i32(0), jobs, NULL)->body);
    send_report(&element, builder);
    list_truncate(builder->kernel->arguments, 0); // the header stands in for them
    design_add(array->design, builder);
}
