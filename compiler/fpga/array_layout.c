// An array's records and channels, and the area of its parts.
#include "fpga/array.h"

enum {
    LOGIC_AN_ELEMENT = 2200, // its counters, and what it works out of the grid's sides
    LOGIC_A_DEPOSIT = 350,   // a shifter to fixed point, an adder of 64 bits and a peak
    LOGIC_A_BOUNDARY = 280,
    LOGIC_A_STREAM = 200,
    LOGIC_A_BRANCH = 25,
    PATTERN_PORTS = 7,
};

static const KoshiShape scalar = {0};
static const int one[3] = {1, 1, 1};

static Record *record_named(const Array *array, const char *name) {
    return record_new(array->design, text_format("%s_%s", array->ray->name, name));
}

static void describe_results(Array *array) {
    Messages *messages = &array->messages;
    messages->sums = record_named(array, "sums");
    EACH (Field, field, array->ray->fields)
        for (int element = 0; element < field_elements(field); element++)
            record_add(messages->sums, load_name(field_load(field, element, NULL, false)), KOSHI_I64, scalar);
    messages->report = record_named(array, "report");
    messages->peaks = record_add(messages->report, "peaks", KOSHI_I32, (KoshiShape){1, {peak_count(array->ray)}});
    if (!ir_is(array->code.segment.fault, 0) || !ir_is(array->code.start.fault, 0))
        messages->fault = record_add(messages->report, "fault", KOSHI_I32, scalar);
}

static void describe_inputs(Array *array) {
    Messages *messages = &array->messages;
    Type real = array->program->model->real;
    List *state = ir_leaves(array->ray->state);
    messages->ray = list_length(state) ? record_named(array, "ray") : NULL;
    EACH (Expr, part, state)
        record_add(messages->ray, part->symbol->name, narrowed_type(part->type, real), scalar);
    messages->cell = list_length(array->cell_values) ? record_named(array, "cell") : NULL;
    EACH (Expr, value, array->cell_values)
        record_add(messages->cell, value->symbol->name, real, scalar);
    messages->given =
        list_length(ir_find(all_ray_code(array->code), OP_UNIFORM)) ? record_of_uniforms(array->uniforms) : NULL;
}

Array *array_new(Program *program, const Ray *ray, RayCode code, const List *cell_values, Uniforms *uniforms) {
    Array *array =
        NEW(Array, program, ray, code, cell_values, uniforms, list_new(),
            .faces = ray->state->count ? program->model->grid.dims : 0, .design = design_new(program, ray->name));
    EACH (Expr, lookup, ir_find(all_ray_code(array->code), OP_TABLE))
        list_add_once(array->tables, lookup->ref);
    describe_inputs(array);
    describe_results(array);
    return array;
}

// ---- Channels

// Each layer of elements works one direction behind the layer upwind.
int rays_ahead(const Array *array) {
    return array->units[0] + 2;
}

// The elements need enough to work on while the reader sends the next job's cells.
int segments_ahead(const Array *array) {
    return array->units[0] + product_of(array->units) + 1;
}

static Channel *channels_for(const Array *array, const char *name, const Record *record, const int units[3],
                             int depth) {
    return channel_new(array->design, name, record, (KoshiShape){3, {units[0], units[1], units[2]}}, depth);
}

// A branch holds `depth` tiles.
static Stream *stream_new(const Array *array, const char *name, const Record *record, const int units[3],
                          const int tile[3], const int branches[3], int depth) {
    if (!record)
        return NULL;
    Stream *stream = NEW(Stream, name, record, .also = list_new());
    memcpy(stream->units, units, sizeof stream->units);
    memcpy(stream->tile, tile, sizeof stream->tile);
    stream->trunk = channel_new(array->design, text_format("%s_trunk", name), record, scalar,
                                stream_words(stream) > 1 ? SHALLOW_CHANNEL : 1);
    stream->branches = channels_for(array, name, record, branches, depth * product_of(tile));
    return stream;
}

static Stream *to_all(const Array *array, const char *name, const Record *record, int words) {
    return stream_new(array, name, record, one, (int[]){1, words, 1}, array->units, 1);
}

static Stream *face_stream(const Array *array, const char *name, int axis) {
    int units[3], tile[3];
    memcpy(units, array->units, sizeof units);
    memcpy(tile, array->tile, sizeof tile);
    units[axis] = tile[axis] = 1;
    Stream *stream =
        stream_new(array, text_format("%s_%d", name, axis), array->messages.ray, units, tile, units, rays_ahead(array));
    stream->axis = axis;
    return stream;
}

static Channel *visits_for(const Array *array, const char *name, const Stream *face) {
    list_add(array->visits->also,
             channels_for(array, text_format("%s_%d_visit", name, face->axis), array->visits->record, face->units, 1));
    return list_last(array->visits->also);
}

static void lay_out_faces(Array *array, int axis) {
    const Stream *face = array->arriving[axis] = face_stream(array, "arriving", axis);
    int gaps[3];
    memcpy(gaps, array->units, sizeof gaps);
    gaps[axis]++;
    array->links[axis] = channels_for(array, text_format("links_%d", axis), face->record, gaps,
                                      LINK_DIRECTIONS * product_of(face->tile));
    array->departing[axis] = face_stream(array, "departing", axis);
    array->inlet_visits[axis] = visits_for(array, "inlet", face);
    array->outlet_visits[axis] = visits_for(array, "outlet", face);
}

// The second buffer gets a copy of the visit and the jobs, which say how much is to come, and passes them on.
static Stream *copy_for_ending(const Array *array, Stream *stream, int depth) {
    Stream *copy = stream_new(array, text_format("ending_%s", stream->name), stream->record, one, one, one, depth);
    list_add(stream->also, copy->branches);
    return copy;
}

void lay_out_array(Array *array) {
    const Messages *messages = &array->messages;
    const int *units = array->units, layers[3] = {units[0], 1, 1};
    Type real = array->program->model->real;
    array->design->channels = list_new();
    array->visits = to_all(array, "visit", record_of_type("KoshiVisit", 8 * sizeof(KoshiVisit)), 1);
    array->given = to_all(array, "uniforms", messages->given, 1);
    array->scales = to_all(array, "scales", record_of_scalar(real), array->ray->deposits->count);
    array->table_streams = list_new();
    EACH (Table, table, array->tables) {
        list_add(array->table_streams, to_all(array, table->name, record_of_scalar(table->type), table->length));
        ((Stream *)list_last(array->table_streams))->table = table;
    }
    array->jobs = stream_new(array, "jobs", record_of_type("KoshiJob", 8 * sizeof(KoshiJob)), layers, one, units,
                             SHALLOW_CHANNEL);
    array->cells = stream_new(array, "cells", messages->cell, units, array->tile, units, 1);
    array->segments =
        stream_new(array, "segments", record_of_type("KoshiStreamSegment", 8 * (8 * type_bytes(real) + 4)), layers,
                   (int[]){array->tile[0], KOSHI_PHASES, 1}, units, segments_ahead(array));
    for (int axis = 0; axis < array->faces; axis++)
        lay_out_faces(array, axis);
    array->ending_visits = copy_for_ending(array, array->visits, 1);
    array->ending_jobs = copy_for_ending(array, array->jobs, SHALLOW_CHANNEL);
    array->sums = stream_new(array, "deposits", messages->sums, units, array->tile, units, 1);
    array->reports = stream_new(array, "reports", messages->report, units, one, units, 1);
}

static List *with_faces(const Array *array, List *streams, Stream *const faces[3]) {
    for (int axis = 0; axis < array->faces; axis++)
        list_add(streams, faces[axis]);
    return streams;
}

List *arriving_streams(const Array *array) {
    return with_faces(array, list_of_one(array->segments), array->arriving);
}

List *departing_streams(const Array *array) {
    return with_faces(array, list_new(), array->departing);
}

int turn_ticks(const List *streams) {
    int ticks = 0;
    EACH (Stream, stream, streams)
        ticks = MAX(ticks, stream_words(stream));
    return ticks;
}

// ---- Area

static int bits_of(const Record *record) {
    return record ? record->bits : 0;
}

Area element_area(const Array *array) {
    const Messages *messages = &array->messages;
    int cells = product_of(array->tile), row = array->tile[1];
    Area area = area_plus(area_of_code(all_ray_code(array->code)), (Area){.logic = LOGIC_AN_ELEMENT}, 1);
    area = area_plus(area, (Area){.multipliers = 1, .logic = LOGIC_A_DEPOSIT}, array->ray->deposits->count);
    area = area_plus(area, area_of_memory(bits_of(messages->cell), cells), 1);
    area = area_plus(area, area_of_memory(bits_of(messages->sums), cells), 1);
    area = area_plus(area, area_of_memory(bits_of(messages->ray), (int64_t)row * array->tile[2]), 1);
    area = area_plus(area, area_of_memory(bits_of(messages->ray), row), 1);
    area.logic += bits_of(messages->ray) * array->faces + bits_of(messages->given) / 2.0; // selects, and registers
    EACH (Table, table, array->tables)
        area = area_plus(area, area_of_memory(8 * type_bytes(table->type), table->length), 1);
    return area;
}

Area boundary_area(const Array *array) {
    return (Area){.logic = LOGIC_A_BOUNDARY + bits_of(array->messages.ray) / 2.0};
}

// To gather takes a select for each bit of each branch. The memories are the branches themselves.
Area buffer_area(const Array *array, bool gathers) {
    List *streams = gathers ? departing_streams(array) : arriving_streams(array);
    const Stream *of_cells = gathers ? array->sums : array->cells;
    if (of_cells)
        list_add(streams, of_cells);
    list_add(streams, gathers ? array->reports : array->jobs);
    Area area = area_of_ports(0, 0);
    EACH (Stream, stream, streams)
        area.logic += LOGIC_A_STREAM + (double)koshi_shape_count(&stream->branches->shape) *
                                           (LOGIC_A_BRANCH + (gathers ? stream->record->bits / 3.0 : 0));
    return area;
}

Area end_area(const Array *array, bool writes) {
    int real_bits = 8 * type_bytes(array->program->model->real), deposits = array->ray->deposits->count;
    Area area =
        writes ? area_of_ports(2 * deposits + 2, 64)
               : area_of_ports(list_length(array->cell_values) + list_length(array->tables) + PATTERN_PORTS, real_bits);
    area.multipliers += 12; // for a cell's address
    return area_plus(area, area_of_ports(array->faces, real_bits * array->ray->state->count), 1);
}

Area array_area(const Array *array) {
    Area area = area_plus(end_area(array, false), end_area(array, true), 1);
    area = area_plus(area_plus(area, buffer_area(array, false), 1), buffer_area(array, true), 1);
    area = area_plus(area, element_area(array), product_of(array->units));
    for (int axis = 0; axis < array->faces; axis++)
        area = area_plus(area, boundary_area(array), 2 * product_of(array->arriving[axis]->units));
    EACH (Channel, channel, array->design->channels)
        area = area_plus(area, area_of_channel(channel), 1);
    return area;
}
