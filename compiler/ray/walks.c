// The oracle, and the only way for rays from a point: a ray a work-item, every value straight from its field, and an
// atomic addition for each deposit.
#include "ray/sweep.h"

// Gives where the ray's state is kept between ranks.
static const Symbol *take_over(Tracer *tracer) {
    List *body = tracer->builder->body;
    Expr *state = tracer->state;
    const Symbol *carried = stmt_point(body, "carried", tracer->real,
                                       WALK_CALL(tracer, tracer->real, "koshi_carried",
                                                 sweep_buffer(tracer->builder, KOSHI_PASSING), ir_i32(state->count)),
                                       HINT_NONE);
    List *block = stmt_if(body, WALK_CALL(tracer, KOSHI_BOOL, "koshi_take_over", ir_bool(tracer->ray->origin)))->body;
    for (int k = 0; k < state->count; k++)
        stmt_set(block, state->args[k], from_held(state->args[k]->type, ir_element(carried, ir_i32(k))));
    return carried;
}

static void hand_on(Tracer *tracer, const Symbol *carried) {
    List *block =
        stmt_if(tracer->builder->body, WALK_CALL(tracer, KOSHI_BOOL, "koshi_hand_on", ir_bool(tracer->ray->origin)))
            ->body;
    for (int k = 0; k < tracer->state->count; k++)
        stmt_set(block, ir_element(carried, ir_i32(k)), as_held(tracer->real, tracer->state->args[k]));
}

void build_walks(Tracer *tracer) {
    Builder *builder = tracer->builder;
    builder->kernel->group[0] = MIN(builder->program->target.largest_group, 64);
    const Symbol *carried = builder->program->target.kind == TARGET_FPGA ? NULL : take_over(tracer);
    Expr *goes_on =
        IR_CALL(KOSHI_BOOL, tracer->ray->origin ? "koshi_step_from_origin" : "koshi_step_in_parallel", tracer->walk);
    List *block = stmt_add(builder->body, (Stmt){STMT_WHILE, .value = goes_on, .body = list_new()})->body;
    start_ray(tracer, stmt_if(block, walk_member(tracer, KOSHI_BOOL, "is_fresh"))->body);
    List *deposits = cross_cell(tracer, block);
    for (int k = 0; k < list_length(deposits); k++)
        stmt_do(block, WALK_CALL(tracer, KOSHI_BOOL, "koshi_deposit", sweep_buffer(builder, KOSHI_TOTALS), ir_i32(k),
                                 list_at(deposits, k)));
    if (carried)
        hand_on(tracer, carried);
    if (tracer->ray->origin)
        stmt_do(builder->body, WALK_CALL(tracer, KOSHI_BOOL, "koshi_count_crossings",
                                         ir_address(ir_element(sweep_buffer(builder, KOSHI_PEAKS)->ref,
                                                               ir_i32(list_length(deposits))))));
}
