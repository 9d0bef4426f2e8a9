// The oracle, and the only way for rays from a point: a ray a work-item, every value straight from its field, and an
// atomic addition for each deposit.
#include "ray/sweep.h"

void build_walks(Tracer *tracer) {
    Builder *builder = tracer->builder;
    builder->kernel->group[0] = MIN(builder->program->target.largest_group, 64);
    Expr *goes_on =
        IR_CALL(KOSHI_BOOL, tracer->ray->origin ? "koshi_step_from_origin" : "koshi_step_in_parallel", tracer->walk);
    List *block = stmt_add(builder->body, (Stmt){STMT_WHILE, .value = goes_on, .body = list_new()})->body;
    start_ray(tracer, stmt_if(block, walk_member(tracer, KOSHI_BOOL, "is_fresh"))->body);
    List *deposits = cross_cell(tracer, block);
    for (int k = 0; k < list_length(deposits); k++)
        stmt_do(block, WALK_CALL(tracer, KOSHI_BOOL, "koshi_deposit", sweep_buffer(builder, KOSHI_TOTALS), ir_i32(k),
                                 list_at(deposits, k)));
    if (tracer->ray->origin)
        stmt_do(builder->body, WALK_CALL(tracer, KOSHI_BOOL, "koshi_count_crossings",
                                         ir_address(ir_element(sweep_buffer(builder, KOSHI_PEAKS)->ref,
                                                               ir_i32(list_length(deposits))))));
}
