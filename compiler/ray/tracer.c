// What all sweeps share: a ray's state, the crossing of a cell, and the peaks of its deposits.
#include "ray/sweep.h"

Expr *sweep_buffer(Builder *builder, int index) {
    Type real = builder->program->model->real;
    kernel_argument(builder, (Argument){KOSHI_STRUCT, .index = KOSHI_SWEEP}, "sweep", KOSHI_BOOL);
    switch (index) {
    case KOSHI_PATTERN: return ir_symbol(buffer_argument(builder, index, KOSHI_READ, "pattern", KOSHI_I64));
    case KOSHI_SCALES: return ir_symbol(buffer_argument(builder, index, KOSHI_READ, "scales", real));
    case KOSHI_STAGED: return ir_symbol(buffer_argument(builder, index, KOSHI_WRITE, "staged", real));
    case KOSHI_STATES: return ir_symbol(buffer_argument(builder, index, KOSHI_WRITE, "states", real));
    case KOSHI_PASSING: return ir_symbol(buffer_argument(builder, index, KOSHI_WRITE, "passing", real));
    case KOSHI_PEAKS: return ir_symbol(buffer_argument(builder, index, KOSHI_WRITE, "peaks", KOSHI_I32));
    default: return ir_symbol(buffer_argument(builder, KOSHI_TOTALS, KOSHI_WRITE, "totals", KOSHI_I64));
    }
}

Expr *as_held(Type real, Expr *value) {
    return type_is_real(value->type) ? value : IR_CALL_AS(real, HELPER_HOLD_INT, value);
}

Expr *from_held(Type type, Expr *held) {
    return type_is_real(type) ? held : IR_CALL_AS(type, HELPER_HELD_INT, held);
}

void define_cell_value(List *block, const Expr *variable, Expr *held) {
    stmt_add(block, (Stmt){STMT_DEFINE, .symbol = (Symbol *)variable->ref, .value = from_held(variable->type, held)});
}

// The checker's symbols for the state have the checker's types, so each kernel has its own.
static Expr *declare_state(Tracer *tracer) {
    List *variables = list_new(), *rounded = list_new();
    EACH (Expr, scalar, ir_leaves(tracer->ray->state)) {
        const Symbol *symbol = scalar->ref;
        Type type = narrowed_type(symbol->type, tracer->real);
        list_add(rounded, ir_intern((Expr){OP_SYMBOL, type, .ref = symbol}));
        list_add(variables, stmt_variable(tracer->builder->body, symbol->name, type));
    }
    tracer->code = with_variables(tracer->code, rounded, variables);
    return ir_array_of(variables);
}

static Expr *declare_walk(Builder *builder) {
    stmt_add(builder->body, (Stmt){STMT_DECLARE, .symbol = member_symbol(RAY_RECORD), .text = "KoshiWalk"});
    return ir_address(ir_member(RAY_RECORD));
}

Expr *open_walk(Builder *builder) {
    Expr *walk = declare_walk(builder);
    stmt_do(builder->body,
            IR_CALL(HELPER_OPEN_WALK, walk, ir_member(SWEEP_RECORD), sweep_buffer(builder, KOSHI_PATTERN)));
    return walk;
}

static Tracer *tracer_new(Builder *builder, const Ray *ray, RayCode code, Expr *walk, const Symbol *scales) {
    Tracer *tracer = NEW(Tracer, builder, ray, code, builder->program->model->real, {builder, .load = load_from_memory},
                         walk, .scales = list_new());
    for (int axis = 0; axis < 3; axis++)
        tracer->place.index[axis] = ir_member_at(RAY_INDEX, axis);
    tracer->place.address = ir_named(cell_address(builder, tracer->place.index), "cell");
    for (int k = 0; k < ray->deposits->count; k++)
        list_add(tracer->scales, stmt_define(builder->body, text_format("scale_%d", k), ir_element(scales, ir_i32(k))));
    tracer->peaks = stmt_declare(builder->body, "peak", KOSHI_I32, peak_count(ray));
    tracer->state = declare_state(tracer);
    builder->kernel->operations = ir_cost(code.segment.values);
    return tracer;
}

Tracer *tracer_begin(Builder *builder, const Ray *ray, RayCode code) {
    Expr *walk = open_walk(builder);
    return tracer_new(builder, ray, code, walk, sweep_buffer(builder, KOSHI_SCALES)->ref);
}

Tracer *tracer_begin_unit(Builder *builder, const Ray *ray, RayCode code, const Symbol *scales) {
    return tracer_new(builder, ray, code, declare_walk(builder), scales);
}

void report_peaks(Builder *builder, const Symbol *peaks) {
    for (int k = 0; k < peaks->shape.length[0]; k++)
        stmt_do(builder->body,
                IR_CALL(HELPER_REPORT_PEAK, ir_address(ir_element(sweep_buffer(builder, KOSHI_PEAKS)->ref, ir_i32(k))),
                        ir_element(peaks, ir_i32(k))));
}

Kernel *tracer_end(Tracer *tracer) {
    report_peaks(tracer->builder, tracer->peaks);
    return kernel_end(tracer->builder);
}

void start_ray(Tracer *tracer, List *block) {
    place_fault(&tracer->place, block, tracer->code.start.fault, ir_bool(true));
    if (tracer->state->count)
        stmt_set(block, tracer->state, place_code(&tracer->place, tracer->code.start.values));
}

static Expr *hidden_flag(const Tracer *tracer) {
    return ir_element(tracer->peaks, ir_i32(tracer->ray->deposits->count + KOSHI_HIDDEN));
}

void end_cell(Tracer *tracer, List *block, const Symbol *sums) {
    for (int k = 0; k < tracer->ray->deposits->count; k++) {
        Expr *peak = ir_element(tracer->peaks, ir_i32(k)), *in_cell = ir_element(tracer->cell_peaks, ir_i32(k));
        stmt_set(block, peak, ir_binary(OP_MAX, peak, in_cell));
        stmt_set(block, hidden_flag(tracer),
                 IR_CALL(HELPER_SUM_MAY_HIDE, hidden_flag(tracer), in_cell, ir_element(sums, ir_i32(k))));
    }
}

List *cross_cell(Tracer *tracer, List *block) {
    List *deposits = list_new(), *fixed = list_new(), *targets = list_new(), *values = list_new();
    Expr *results = place_code(&tracer->place, tracer->code.segment.values);
    int states = tracer->state->count, start = list_length(block);
    results = tracer->takes_shortcuts ? take_shortcuts(block, results) : results;
    place_fault(&tracer->place, block, tracer->code.segment.fault, ir_bool(true));
    g_ptr_array_insert(block, start, NEW(Stmt, STMT_COMMENT, tracer->ray->segment_span, .text = "The segment"));
    EACH (Field, field, tracer->ray->fields)
        for (int element = 0; element < field_elements(field); element++)
            list_add(deposits,
                     stmt_variable(block, text_format("into_%s", load_name(field_load(field, element, NULL, false))),
                                   tracer->real));
    // The deposits are assigned first, as they read the state.
    for (int k = 0; k < results->count; k++) {
        int which = (k + states) % results->count;
        list_add(targets, which < states ? tracer->state->args[which] : list_at(deposits, which - states));
        list_add(values, results->args[which]);
    }
    stmt_set(block, ir_array_of(targets), ir_array_of(values));
    for (int k = 0; k < list_length(deposits); k++) {
        Expr *peak = ir_element(tracer->cell_peaks ? tracer->cell_peaks : tracer->peaks, ir_i32(k));
        Expr *deposit = list_at(deposits, k), *scale = list_at(tracer->scales, k), *hidden = hidden_flag(tracer);
        stmt_set(block, peak, IR_CALL(HELPER_HIGHER_PEAK, peak, deposit));
        if (!tracer->cell_peaks)
            stmt_set(block, hidden, IR_CALL(HELPER_MAY_HIDE, hidden, deposit, scale));
        list_add(fixed, IR_CALL(HELPER_TO_FIXED, deposit, scale));
    }
    return fixed;
}
