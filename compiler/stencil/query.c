// Kernels that evaluate a cell expression for the host: over all cells, around gauges, or over a window.
#include "stencil/schedules.h"

static Expr *results_start(Builder *builder) {
    const Symbol *bytes = kernel_argument(builder, KOSHI_RESULTS, NULL, KOSHI_WRITE, "results", KOSHI_BOOL);
    return ir_address(ir_element(bytes, kernel_member(builder, KOSHI_I64, "work.result")));
}

Expr *store_samples(const Place *place, List *block, CellCode code, Expr *position, Expr *count) {
    Builder *builder = place->builder;
    const Symbol *out = stmt_point(block, "out", code.values->type, results_start(builder), HINT_NONE);
    List *targets = list_new();
    for (int element = 0; element < code.values->count; element++)
        list_add(targets, ir_element(out, ir_binary(OP_ADD, position, ir_times(count, element))));
    stmt_set(block, ir_array_of(targets), place_code(place, code.values));
    place_fault(place, block, code.fault, ir_bool(true));
    return ir_array_of(targets);
}

void note_if_not_finite(Builder *builder, List *block, Expr *samples) {
    for (int k = 0; type_is_real(samples->type) && k < samples->count; k++) {
        const Symbol *faults = kernel_argument(builder, KOSHI_FAULTS, NULL, KOSHI_WRITE, "faults", KOSHI_I32);
        stmt_do(block, IR_CALL(KOSHI_BOOL, "koshi_note_sample", ir_symbol(faults),
                               IR_CALL(KOSHI_BOOL, "isfinite", samples->args[k])));
    }
}

static Expr *take_position(Builder *builder, const char *name, int axis) {
    Expr *position = stmt_define(builder->body, name, kernel_id("get_global_id", axis));
    Stmt *beyond =
        stmt_if(builder->body, ir_binary(OP_GREATER_EQUAL, position, kernel_axis_member(builder, "work.count", axis)));
    stmt_add(beyond->body, (Stmt){.kind = STMT_RETURN});
    return position;
}

static void build_gauges(Place *place, CellCode code) {
    Builder *builder = place->builder;
    builder->kernel->group[0] = MIN(builder->program->target.largest_group, 32);
    Expr *corner = take_position(builder, "corner", 0);
    const Symbol *corners = kernel_argument(builder, KOSHI_POINTS, NULL, KOSHI_READ, "corners", KOSHI_I32);
    for (int axis = 0; axis < builder->grid->dims; axis++)
        place->index[axis] = stmt_define(builder->body, text_format("i%s", axis_names[axis]),
                                         ir_element(corners, ir_plus(ir_times(corner, KOSHI_CORNER_WORDS), axis)));
    place->address = stmt_define(builder->body, "cell", cell_address(builder, place->index));
    store_samples(place, builder->body, code, corner, kernel_axis_member(builder, "work.count", 0));
}

static void build_window(Place *place, CellCode code) {
    Builder *builder = place->builder;
    shape_for_cells(builder);
    Expr *position = ir_i32(0), *count = ir_i32(1);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        Expr *along = take_position(builder, text_format("%c", 'i' + axis), axis);
        Expr *index = ir_binary(OP_ADD, kernel_axis_member(builder, "work.first", axis),
                                ir_binary(OP_MULTIPLY, along, kernel_axis_member(builder, "work.stride", axis)));
        place->index[axis] = stmt_define(builder->body, text_format("i%s", axis_names[axis]), index);
        position = ir_binary(OP_ADD, position, ir_binary(OP_MULTIPLY, along, count));
        count = ir_binary(OP_MULTIPLY, count, kernel_axis_member(builder, "work.count", axis));
    }
    place->address = stmt_define(builder->body, "cell", cell_address(builder, place->index));
    note_if_not_finite(builder, builder->body, store_samples(place, builder->body, code, position, count));
}

static Expr *cell_number(const Place *place) {
    Builder *builder = place->builder;
    Expr *number = ir_int(0);
    for (int axis = builder->grid->dims - 1; axis >= 0; axis--) {
        Expr *index =
            ir_cast(KOSHI_I64, ir_binary(OP_ADD, kernel_axis_member(builder, "box.origin", axis), place->index[axis]));
        number =
            ir_binary(OP_ADD, ir_binary(OP_MULTIPLY, number, kernel_axis_member(builder, "box.cells", axis)), index);
    }
    return number;
}

// Loops over this work-item's cells: segments of rows in turn, with the lanes of a group side by side in each.
static List *loop_over_segments(Place *place, Expr **number) {
    Builder *builder = place->builder;
    int dims = builder->grid->dims;
    Expr *across = kernel_axis_member(builder, "work.count", 0), *length = kernel_axis_member(builder, "work.size", 0);
    Expr *segments = ir_cast(KOSHI_I64, across);
    for (int axis = 1; axis < dims; axis++)
        segments = ir_binary(OP_MULTIPLY, segments, kernel_axis_member(builder, "box.extent", axis));
    Stmt *outer = stmt_for(builder->body, "segment", IR_CALL(KOSHI_I64, "get_global_id", ir_i32(1)), segments,
                           IR_CALL(KOSHI_I64, "get_global_size", ir_i32(1)));
    Expr *rest = ir_symbol(outer->symbol), *part = NULL;
    for (int axis = 0; axis < dims; axis++) {
        Expr *count = axis ? kernel_axis_member(builder, "box.extent", axis) : across;
        Expr *above = axis + 1 < dims
                          ? stmt_define(outer->body, axis ? "plane" : "row", ir_binary(OP_DIVIDE, rest, count))
                          : ir_int(0);
        Expr *index = ir_cast(KOSHI_I32, ir_binary(OP_SUBTRACT, rest, ir_binary(OP_MULTIPLY, above, count)));
        place->index[axis] = stmt_define(outer->body, axis ? text_format("i%s", axis_names[axis]) : "start",
                                         axis ? index : ir_binary(OP_MULTIPLY, index, length));
        part = axis ? part : place->index[0];
        rest = above;
    }
    Expr *end =
        stmt_define(outer->body, "end",
                    ir_binary(OP_MIN, ir_binary(OP_ADD, part, length), kernel_axis_member(builder, "box.extent", 0)));
    int lanes = builder->kernel->group[0];
    Stmt *inner = stmt_for(outer->body, "ix", lanes > 1 ? ir_binary(OP_ADD, part, kernel_id("get_local_id", 0)) : part,
                           end, lanes > 1 ? ir_i32(lanes) : NULL);
    place->index[0] = ir_symbol(inner->symbol);
    place->address = stmt_define(inner->body, "cell", cell_address(builder, place->index));
    *number = cell_number(place);
    return inner->body;
}

void build_reduction(Place *place, QueryKind query, CellCode code, CellLoop *loop) {
    Builder *builder = place->builder;
    Kernel *kernel = builder->kernel;
    if (builder->program->target.kind == TARGET_GPU && builder->program->target.largest_group >= 128) {
        kernel->group[0] = 32;
        kernel->group[1] = 4;
    }
    int count = code.values->count, size = kernel->group[0] * kernel->group[1];
    Expr *kind = kernel_member(builder, KOSHI_I32,
                               (const char *[]){"KOSHI_TOTAL_SUM", "KOSHI_TOTAL_MIN", "KOSHI_TOTAL_MAX"}[query]);
    Symbol *shared = stmt_add(builder->head,
                              (Stmt){STMT_SHARE, .symbol = local_new("totals", KOSHI_BOOL, size), .text = "KoshiTotal"})
                         ->symbol;
    Expr **totals = NEW_ARRAY(Expr *, count);
    for (int k = 0; k < count; k++) {
        totals[k] = ir_address(
            ir_symbol(stmt_add(builder->body,
                               (Stmt){STMT_DECLARE, .symbol = local_new("total", KOSHI_BOOL, 0), .text = "KoshiTotal"})
                          ->symbol));
        stmt_do(builder->body, IR_CALL(KOSHI_BOOL, "koshi_total_clear", totals[k], kind));
    }
    Expr *number;
    List *body = loop(place, &number);
    Symbol *values = stmt_declare(body, "value", code.values->type, count > 1 ? count : 0);
    List *elements = ir_leaves(ir_symbol(values));
    stmt_set(body, ir_array_of(elements), place_code(place, code.values));
    place_fault(place, body, code.fault, ir_bool(true));
    const char *add = values->type == KOSHI_I32   ? "koshi_total_add_int"
                      : values->type == KOSHI_F32 ? "koshi_total_add_float"
                                                  : "koshi_total_add_double";
    for (int k = 0; k < count; k++) {
        stmt_do(body, ir_call(KOSHI_BOOL, add, values->type == KOSHI_I32 ? 3 : 4,
                              (Expr *[]){totals[k], kind, list_at(elements, k), number}));
        stmt_do(builder->body,
                IR_CALL(KOSHI_BOOL, "koshi_total_leave", totals[k], kind, ir_address(ir_element(shared, ir_i32(0))),
                        results_start(builder), ir_i32(k), ir_i32(count)));
    }
}

Kernel *build_query(Builder *builder, const Query *query, CellCode code) {
    Place place = {builder, {ir_i32(0), ir_i32(0), ir_i32(0)}, .load = load_from_memory};
    if (query->kind == QUERY_AT)
        build_gauges(&place, code);
    else if (query->kind == QUERY_CELLS)
        build_window(&place, code);
    else
        build_reduction(&place, query->kind, code, loop_over_segments);
    builder->kernel->operations = ir_cost(code.values);
    return kernel_end(builder);
}
