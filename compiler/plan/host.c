// Completes the host program, once each region is scheduled.
#include "plan/plan.h"

// Appends the statements that do a region: its own call or, if it is divided, its parts'.
static void add_call(const Stmt *call, List *block) {
    const Region *region = call->ref;
    EACH (Region, part, region->parts)
        add_call(NEW(Stmt, STMT_REGION, .ref = part, .timed = call->timed), block);
    EACH (Stencil, stencil, region->parts ? NULL : region->stencils)
        EACH (Stmt, stmt, stencil->prelude)
            stmt_add(block, *stmt);
    if (!region->parts)
        list_add(block, call);
}

static List *with_calls(const List *block) {
    List *finished = block ? list_new() : NULL;
    EACH (Stmt, stmt, block) {
        stmt->body = with_calls(stmt->body);
        stmt->otherwise = with_calls(stmt->otherwise);
        if (stmt->kind == STMT_REGION)
            add_call(stmt, finished);
        else
            list_add(finished, stmt);
    }
    return finished;
}

static bool is_fixed_at_start(const Expr *value) {
    return !value || !(value->varies & ~(unsigned)VARIES_PARAM);
}

void finish_host_code(Program *program) {
    program->run = with_calls(program->run);
    for (int k = 0; k < list_length(program->calls); k++)
        program->calls->pdata[k] = with_calls(list_at(program->calls, k));
    EACH (Ray, ray, program->model->rays)
        if (is_fixed_at_start(ray->directions) && is_fixed_at_start(ray->weights) && is_fixed_at_start(ray->origin))
            stmt_add(program->start, (Stmt){STMT_AIM, ray->span, .ref = ray});
}
