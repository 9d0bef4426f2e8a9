// Kernels that evaluate a cell expression for the host: over all cells, around gauges, or over a window.
#include "ir/algebra.h"
#include "stencil/schedules.h"

Expr *results_start(Builder *builder) {
    const Symbol *bytes = buffer_argument(builder, KOSHI_RESULTS, KOSHI_WRITE, "results", KOSHI_BOOL);
    return ir_address(ir_element(bytes, ir_member(WORK_RESULT)));
}

Expr *store_samples(const Place *place, List *block, CellCode code, Expr *position, Expr *count) {
    Builder *builder = place->builder;
    const Symbol *out = stmt_point(block, "out", code.values->type, results_start(builder), HINT_NONE);
    List *targets = list_new();
    for (int element = 0; element < code.values->count; element++)
        list_add(targets, ir_element(out, plus(position, ir_times(count, element))));
    stmt_set(block, ir_array_of(targets), place_code(place, code.values));
    place_fault(place, block, code.fault, ir_bool(true));
    return ir_array_of(targets);
}

void note_if_not_finite(Builder *builder, List *block, Expr *samples) {
    for (int k = 0; type_is_real(samples->type) && k < samples->count; k++) {
        const Symbol *faults = faults_argument(builder);
        stmt_do(block, IR_CALL(HELPER_NOTE_SAMPLE, ir_symbol(faults), IR_CALL(HELPER_IS_FINITE, samples->args[k])));
    }
}

static Expr *take_position(Builder *builder, const char *name, int axis) {
    Expr *position = stmt_define(builder->body, name, kernel_id(HELPER_GLOBAL_ID, axis));
    Stmt *beyond = stmt_if(builder->body, is_at_least(position, ir_member_at(WORK_COUNT, axis)));
    stmt_add(beyond->body, (Stmt){.kind = STMT_RETURN});
    return position;
}

static void build_gauges(Place *place, CellCode code) {
    Builder *builder = place->builder;
    builder->kernel->group[0] = MIN(builder->program->target.largest_group, 32);
    Expr *corner = take_position(builder, "corner", 0);
    const Symbol *corners = buffer_argument(builder, KOSHI_POINTS, KOSHI_READ, "corners", KOSHI_I32);
    for (int axis = 0; axis < builder->grid->dims; axis++)
        place->index[axis] = stmt_define(builder->body, text_format("i%s", axis_names[axis]),
                                         ir_element(corners, ir_plus(ir_times(corner, KOSHI_CORNER_WORDS), axis)));
    place->address = stmt_define(builder->body, "cell", cell_address(builder, place->index));
    store_samples(place, builder->body, code, corner, ir_member_at(WORK_COUNT, 0));
}

static Expr *build_window(Place *place, CellCode code) {
    Builder *builder = place->builder;
    shape_for_cells(builder);
    Expr *position = ir_i32(0), *count = ir_i32(1);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        Expr *along = take_position(builder, text_format("%c", 'i' + axis), axis);
        Expr *index = plus(ir_member_at(WORK_FIRST, axis), times(along, ir_member_at(WORK_STRIDE, axis)));
        place->index[axis] = stmt_define(builder->body, text_format("i%s", axis_names[axis]), index);
        position = plus(position, times(along, count));
        count = times(count, ir_member_at(WORK_COUNT, axis));
    }
    place->address = stmt_define(builder->body, "cell", cell_address(builder, place->index));
    return store_samples(place, builder->body, code, position, count);
}

const char *query_purpose(const Query *query) {
    return text_format("%s %s", query_verb(query), query->text);
}

CellCode round_query(Builder *builder, const Query *query) {
    Program *program = builder->program;
    return split_cell(program, builder->kernel->uniforms, query->values, program->model->real, ROUNDING_FUSED,
                      query->span);
}

static Kernel *build_query(Program *program, Region *region, const Schedule *schedule) {
    const Query *query = region_body(region);
    Builder *builder = kernel_begin(program, region->name, query_purpose(query), uniforms_new(region->name));
    CellCode code = round_query(builder, query);
    (void)schedule;
    Place place = {builder, {ir_i32(0), ir_i32(0), ir_i32(0)}, .load = load_from_memory};
    if (query->kind == QUERY_AT)
        build_gauges(&place, code);
    else if (query->kind == QUERY_CELLS)
        note_if_not_finite(builder, builder->body, build_window(&place, code));
    else if (query->kind == QUERY_SNAPSHOT)
        build_window(&place, code);
    else if (query->kept_count)
        build_profile(&place, query, code);
    else
        build_reduction(&place, query->kind, code, walk_segments);
    builder->kernel->operations = ir_cost(code.values);
    list_add(region->kernels, kernel_end(builder));
    return NULL;
}

const Scheduler plain_query_scheduler = {"plain",       1 << TASK_QUERY, DOMAIN_BOX,          0,
                                         plain_options, fit_always,      .build = build_query};
