// The oracle: one kernel an assignment, one work-item a cell, every value straight from memory.
// Initial values and hoisted fields are computed this way too.
#include "ir/algebra.h"
#include "kernel/overflow.h"
#include "stencil/mirrors.h"
#include "stencil/schedules.h"

#include <math.h>

void shape_for_cells(Builder *builder) {
    Kernel *kernel = builder->kernel;
    int size = MIN(builder->program->target.largest_group, 256);
    kernel->group[0] = kernel->tile[0] = builder->grid->dims == 1 ? size : MIN(size, 64);
    kernel->group[1] = kernel->tile[1] = size / kernel->group[0];
}

Place take_cell(Builder *builder) {
    Place place = {builder, {ir_i32(0), ir_i32(0), ir_i32(0)}, .load = load_from_memory};
    Expr *outside = ir_bool(false);
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        place.index[axis] =
            stmt_define(builder->body, text_format("i%s", axis_names[axis]), kernel_id(HELPER_GLOBAL_ID, axis));
        if (axis < 2)
            outside = either(outside, is_at_least(place.index[axis], builder->extent[axis]));
    }
    stmt_add(stmt_if(builder->body, outside)->body, (Stmt){.kind = STMT_RETURN});
    place.address = stmt_define(builder->body, "cell", cell_address(builder, place.index));
    return place;
}

Kernel *build_plain(Builder *builder, const Field *field, bool next, CellCode code) {
    shape_for_cells(builder);
    Place place = take_cell(builder);
    const Symbol *buffer = field_argument(builder, field, next, KOSHI_WRITE);
    List *targets = list_new();
    for (int element = 0; element < field_elements(field); element++)
        list_add(targets, element_at_indices(buffer, 1, (Expr *[]){offset_address(place.address, NULL, element)}));
    stmt_set(builder->body, ir_array_of(targets), place_with_mirrors(&place, code.values));
    place_fault(&place, builder->body, code.fault, ir_bool(true));
    builder->kernel->operations = ir_cost(code.values);
    return kernel_end(builder);
}

static Expr *host_access(const Place *place, HelperId function, const Field *field, int element, const int offset[3],
                         Expr *value) {
    Expr *args[] = {ir_member(STATE_RUN), ir_int(field->index), ir_int(element), NULL, NULL, NULL, value};
    for (int axis = 0; axis < 3; axis++)
        args[3 + axis] = ir_plus(place->index[axis], offset[axis]);
    return ir_call(helpers[function].result, function, value ? 7 : 6, args);
}

static Expr *place_on_host(Rewriter *rewriter, Expr *expr) {
    const Place *place = rewriter->data;
    const Domain *grid = place->builder->grid;
    int axis = (int)expr->integer;
    if (expr->op == OP_INDEX)
        return host_index(grid, axis, place->index[axis], expr->offset[axis]);
    if (expr->op == OP_NEAR) {
        Expr *index = place->index[axis / 2];
        return is_below(axis % 2 ? ir_plus(minus(grid->cells[axis / 2], index), -1) : index, ir_int(expr->offset[0]));
    }
    if (expr->op != OP_LOAD)
        return NULL;
    kernel_needs(place->builder, reach_shifted((Reach){0}, expr->offset));
    Expr *value = host_access(place, HELPER_HOST_LOAD, expr->ref, (int)expr->integer, expr->offset, NULL);
    return expr->type == KOSHI_BOOL ? differs(value, ir_real(0)) : ir_cast(expr->type, value);
}

// For a device without doubles: the checker's own expressions, in a loop on the host.
static Kernel *build_on_host(Builder *builder, const Field *field, Expr *values) {
    Place place = {builder, {ir_int(0), ir_int(0), ir_int(0)}, .load = NULL};
    List *block = builder->body;
    for (int axis = builder->grid->dims - 1; axis >= 0; axis--) {
        Expr *run = ir_member(STATE_RUN);
        Stmt *loop = stmt_for(block, text_format("i%s", axis_names[axis]), IR_CALL(HELPER_BOX_FIRST, run, ir_int(axis)),
                              IR_CALL(HELPER_BOX_END, run, ir_int(axis)), NULL);
        place.index[axis] = ir_symbol(loop->symbol);
        block = loop->body;
    }
    Rewriter placing = {.visit = place_on_host, .data = &place};
    Expr *fault =
        ir_rewrite(&placing, ir_either_fault(ir_fault(values), storage_fault(field, values, TYPE_INT, field->span)));
    if (!ir_is(fault, 0))
        stmt_do(block, IR_CALL(HELPER_CHECK, ir_member(STATE_RUN), fault));
    values = ir_rewrite(&placing, values);
    for (int element = 0; element < values->count; element++)
        stmt_do(block, host_access(&place, HELPER_HOST_STORE, field, element, (int[3]){0}, values->args[element]));
    builder->kernel->on_host = true;
    return kernel_end(builder);
}

static Kernel *build_initial_value(Program *program, Region *region, const Schedule *schedule) {
    const Assignment *initial = region_body(region);
    const Field *field = initial->field;
    Builder *builder = kernel_begin(program, region->name, text_format("the initial value of %s", field->name),
                                    uniforms_new(region->name));
    bool doubles_are_dear = !program->target.fp64 || program->target.kind == TARGET_FPGA;
    if (!initial->values->constant && (schedule->initial ? schedule->initial == ON_HOST : doubles_are_dear)) {
        list_add(region->kernels, build_on_host(builder, field, initial->values));
        return NULL;
    }
    // A constant is rounded here, which needs no doubles and finds a constant that the field can't hold.
    Type real = initial->values->constant ? register_type(field) : TYPE_REAL;
    CellCode code = split_cell(program, builder->kernel->uniforms, initial->values,
                               type_is_real(real) ? real : TYPE_REAL, ROUNDING_AS_WRITTEN, initial->span);
    list_add(region->kernels, build_plain(builder, field, false, stored_in(field, code, initial->span)));
    return NULL;
}

static double fit_updates(const Program *program, const Region *region, Schedule *schedule) {
    double seconds = 0, cells = likely_cells(region->over);
    (void)schedule;
    EACH (Update, update, region->updates) {
        double bytes = field_cell_bytes(update->field);
        Map *counted = map_new();
        EACH (Expr, load, update->interior_loads)
            if (g_hash_table_add(counted, field_load(load->ref, (int)load->integer, NULL, load->primed)))
                bytes += type_bytes(load->field->storage);
        int operations = ir_cost(update->code.values);
        double instructions = operations * issuing_factor(operations) + 4 * list_length(update->loads) + 20;
        seconds += fmax(gpu_seconds(program, 1.25 * bytes * cells, instructions * cells, 1),
                        fmax(program->target.gpu.queue_seconds, seconds_to_start(program, cells / 256)));
    }
    return seconds / cells;
}

static Kernel *build_updates(Program *program, Region *region, const Schedule *schedule) {
    (void)schedule;
    EACH (Update, update, region->updates) {
        const char *name = text_format("%s_new_%s", region->name, update->field->name);
        Builder *builder =
            kernel_begin(program, name, text_format("%s' of %s", update->field->name, region->name), region->uniforms);
        describe_update(builder->body, update, "");
        list_add(region->kernels, build_plain(builder, update->field, true, update->code));
    }
    return NULL;
}

const Scheduler plain_initial_scheduler = {"plain",    1 << TASK_INITIALISE,        DOMAIN_BOX, 0, plain_options,
                                           fit_always, .build = build_initial_value};
const Scheduler plain_stencil_scheduler = {"plain",       1 << TASK_ASSIGN, DOMAIN_BOX,    0,
                                           plain_options, fit_updates,      build_updates, .takes_one_call = true};
