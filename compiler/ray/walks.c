// The oracle, and the only way for rays from a point: a ray a work-item, every value straight from its field, and an
// atomic addition for each deposit.
#include "ray/sweep.h"

// Gives where the ray's state is kept between ranks.
static const Symbol *take_over(Tracer *tracer) {
    List *body = tracer->builder->body;
    Expr *state = tracer->state;
    const Symbol *carried = stmt_point(body, "carried", tracer->real,
                                       IR_CALL_AS(tracer->real, HELPER_CARRIED, tracer->walk,
                                                  sweep_buffer(tracer->builder, KOSHI_PASSING), ir_i32(state->count)),
                                       HINT_NONE);
    List *block = stmt_if(body, IR_CALL(HELPER_TAKE_OVER, tracer->walk, ir_bool(tracer->ray->origin)))->body;
    for (int k = 0; k < state->count; k++)
        stmt_set(block, state->args[k], from_held(state->args[k]->type, ir_element(carried, ir_i32(k))));
    return carried;
}

static void hand_on(Tracer *tracer, const Symbol *carried) {
    List *block =
        stmt_if(tracer->builder->body, IR_CALL(HELPER_HAND_ON, tracer->walk, ir_bool(tracer->ray->origin)))->body;
    for (int k = 0; k < tracer->state->count; k++)
        stmt_set(block, ir_element(carried, ir_i32(k)), as_held(tracer->real, tracer->state->args[k]));
}

void build_walks(Tracer *tracer) {
    Builder *builder = tracer->builder;
    builder->kernel->group[0] = MIN(builder->program->target.largest_group, 64);
    const Symbol *carried = builder->program->target.kind == TARGET_FPGA ? NULL : take_over(tracer);
    Expr *goes_on =
        IR_CALL_AS(KOSHI_BOOL, tracer->ray->origin ? HELPER_STEP_FROM_ORIGIN : HELPER_STEP_IN_PARALLEL, tracer->walk);
    List *block = stmt_while(builder->body, goes_on);
    start_ray(tracer, stmt_if(block, ir_member(RAY_IS_FRESH))->body);
    List *deposits = cross_cell(tracer, block);
    for (int k = 0; k < list_length(deposits); k++)
        stmt_do(block, IR_CALL(HELPER_DEPOSIT, tracer->walk, sweep_buffer(builder, KOSHI_TOTALS), ir_i32(k),
                               list_at(deposits, k)));
    if (carried)
        hand_on(tracer, carried);
    if (tracer->ray->origin)
        stmt_do(builder->body, IR_CALL(HELPER_COUNT_CROSSINGS, tracer->walk,
                                       ir_address(ir_element(sweep_buffer(builder, KOSHI_PEAKS)->ref,
                                                             ir_i32(list_length(deposits))))));
}
