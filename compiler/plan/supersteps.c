// Cuts each loop that has a reduction in every turn into supersteps, and lays out its scalars on the device.
#include "plan/supersteps.h"

#include "ir/algebra.h"
#include "koshi_loop.h"
#include "stencil/pass.h"

static bool is_reduction(const Stmt *stmt) {
    return stmt->kind == STMT_QUERY && stmt->query->kind <= QUERY_MAX &&
           stmt->query->values->count <= MOST_SUPERSTEP_TOTALS;
}

static bool is_coarse_correction(const Stmt *stmt) {
    return stmt->kind == STMT_DO && ir_calls(stmt->value, HELPER_CORRECT_ON_COARSE_GRIDS);
}

// A field that slides takes several launches.
static bool is_call(const Program *program, const Stmt *stmt) {
    EACH (Task, task, stmt->kind == STMT_REGION ? ((const Region *)stmt->ref)->tasks : NULL)
        if (program->sliding && task_access(task, program->sliding, MODE_WRITE))
            return false;
    return stmt->kind == STMT_REGION;
}

bool needs_host(const Program *program, const Stmt *stmt) {
    const Symbol *changed = stmt->kind == STMT_FOR ? stmt->symbol : assigned_by(stmt);
    return needs_fields(stmt) || (changed && trigger_of(program, changed));
}

static bool is_barrier(const Program *program, const Stmt *stmt) {
    EACH (Stmt, inner, stmt_is_loop(stmt) ? stmt_all(stmt->body) : NULL)
        if (needs_host(program, inner))
            return true;
    return needs_host(program, stmt);
}

// As in `while first or grid.max(change) > tolerance`. A remainder tells of a reduction in only some turns.
static bool is_usual_reduction(const Stmt *branch) {
    EACH (Stmt, stmt, branch->body)
        if (!is_reduction(stmt) && !is_usual_reduction(stmt))
            return false;
    return branch->kind == STMT_IF && list_length(branch->body) && !list_length(branch->otherwise) &&
           !list_length(ir_find(branch->value, OP_MODULO));
}

static void leave_if(List *turn, Expr *condition) {
    stmt_add(stmt_if(turn, condition)->body, (Stmt){.kind = STMT_BREAK});
}

// Follows the usual way through the block, and leaves it to the host to take any other.
static void add_to_turn(List *turn, const List *block) {
    EACH (Stmt, stmt, block)
        if ((stmt->kind == STMT_EVERY && !stmt->timed && ir_is(stmt->value, 1)) ||
            (stmt->kind == STMT_IF && stmt->value->op == OP_CONST)) {
            add_to_turn(turn, ir_is(stmt->value, 1) ? stmt->body : stmt->otherwise);
        } else if (is_usual_reduction(stmt)) {
            leave_if(turn, opposite(stmt->value));
            add_to_turn(turn, stmt->body);
        } else {
            list_add(turn, stmt);
        }
}

static List *turn_of(const Stmt *loop) {
    List *turn = list_new();
    Expr *run = ir_member(STATE_RUN), *counter = loop->kind == STMT_FOR ? ir_symbol(loop->symbol) : NULL;
    if (counter)
        leave_if(turn, is_at_least(counter, loop->limit));
    if (loop->kind == STMT_ADVANCE)
        stmt_do(turn, IR_CALL(HELPER_ADVANCING, run));
    add_to_turn(turn, loop->body);
    if (loop->kind == STMT_ADVANCE)
        stmt_do(turn, IR_CALL(HELPER_END_STEP, run));
    add_to_turn(turn, loop->otherwise);
    if (counter)
        stmt_set(turn, counter, ir_plus(counter, 1));
    return turn;
}

static SuperstepCall *call_new(const Stmt *stmt, int in_turn, Region *region) {
    return NEW(SuperstepCall, stmt, in_turn, region,
               stmt->kind == STMT_REGION ? region->uniforms : region_kernel(region)->uniforms,
               .updates = region->updates);
}

static int count_totals(const Superstep *superstep) {
    int totals = 0;
    EACH (SuperstepCall, reduction, superstep->reductions)
        totals += field_elements(reduction->field);
    return totals;
}

static const Symbol *changed_by(const Stmt *stmt) {
    return stmt->kind == STMT_QUERY ? stmt->query->result : assigned_by(stmt);
}

// Whether only assignments lead from the first reduction to the later one, and that reads none of them.
static bool is_as_good_as_adjacent(const List *turn, const SuperstepCall *first, const SuperstepCall *later) {
    for (int k = first->in_turn; k < later->in_turn; k++) {
        const Symbol *changed = changed_by(list_at(turn, k));
        if (!changed)
            return false;
        EACH (Uniform, uniform, later->uniforms->uniforms)
            if (ir_reads(uniform->value, ir_symbol(changed)))
                return false;
    }
    return first->in_turn < later->in_turn;
}

// A later reduction of the same values of the fields is made with the first. If other statements lie between, the host
// may never come to it, so it must not fault or depend on them.
static bool may_join(const Superstep *superstep, const SuperstepCall *reduction) {
    const SuperstepCall *first = list_at(superstep->reductions, 0);
    bool is_adjacent = is_as_good_as_adjacent(superstep->loop->turn, first, reduction);
    EACH (Uniform, uniform, is_adjacent ? NULL : reduction->uniforms->uniforms)
        if (!uniform->steady)
            return false;
    bool may_fault = !ir_is(((const Update *)list_at(reduction->updates, 0))->code.fault, 0);
    return (is_adjacent || !may_fault) && first->region->over == reduction->region->over &&
           count_totals(superstep) + field_elements(reduction->field) <= MOST_SUPERSTEP_TOTALS;
}

// A superstep may span the end of the turn, so the cutting starts after the last of some reductions. -1 if there is
// nowhere.
static int start_of_a_superstep(const Program *program, const List *turn) {
    int last = -1;
    for (int k = 0; k < 2 * list_length(turn); k++) {
        const Stmt *stmt = list_at(turn, k % list_length(turn));
        if (is_reduction(stmt))
            last = k;
        else if (last >= 0 && is_barrier(program, stmt))
            return last + 1;
    }
    return -1;
}

static void cut_into_supersteps(Program *program, Loop *loop) {
    int start = start_of_a_superstep(program, loop->turn), length = list_length(loop->turn);
    List *calls = list_new();
    Superstep *superstep = NULL; // that may take more reductions
    for (int k = start; start >= 0 && k < start + length; k++) {
        const Stmt *stmt = list_at(loop->turn, k % length);
        if (is_reduction(stmt)) {
            SuperstepCall *reduction = call_new(stmt, k % length, region_for(program, stmt->query));
            lower_reduction(program, reduction);
            if (!superstep || !may_join(superstep, reduction))
                list_add(loop->supersteps, superstep = NEW(Superstep, loop, .calls = calls, .reductions = list_new()));
            list_add(superstep->reductions, reduction);
            calls = list_new();
        } else if (is_barrier(program, stmt)) {
            superstep = NULL;
            if (is_call(program, stmt))
                list_add(calls, call_new(stmt, k % length, stmt->ref));
            else if (is_coarse_correction(stmt))
                list_add(calls, NEW(SuperstepCall, stmt, k % length, .uniforms = uniforms_new("coarse_grids")));
            else
                calls = list_new();
        }
    }
}

// No member takes more than a double does.
static int room_for(const Uniforms *uniforms) {
    return (int)sizeof(double) * list_length(uniforms->uniforms);
}

static void lay_out_slot(Loop *loop) {
    EACH (Superstep, superstep, loop->supersteps) {
        int used = KOSHI_SLOT_WORD * (1 + count_totals(superstep));
        EACH (SuperstepCall, call, list_extend(list_copy(superstep->calls), superstep->reductions)) {
            call->superstep = superstep;
            call->place = list_find(call->field ? superstep->reductions : superstep->calls, call);
            call->offset = used;
            used += room_for(call->uniforms);
            map_put(loop->calls, call->stmt, call);
        }
        loop->stride = MAX(loop->stride, used);
    }
}

// A batch's last superstep fills one slot more.
static void lay_out_scalars(Loop *loop) {
    loop->slots_offset = (int)sizeof(KoshiLoopState) + room_for(loop->variables);
    loop->totals_offset = loop->slots_offset + (KOSHI_LONGEST_BATCH + 1) * loop->stride;
    loop->size = loop->totals_offset + MOST_SUPERSTEP_TOTALS * (int)sizeof(KoshiGridTotal);
}

// A reduction that only goes to a `record` makes the host wait for nothing.
static bool waits_in_each_turn(const Loop *loop) {
    EACH (Stmt, stmt, loop->turn)
        if (stmt->kind != STMT_OUTPUT && stmt->value && (stmt->value->varies & VARIES_QUERY))
            return true;
    return false;
}

// A superstep has kernels of its own. A CPU's driver takes seconds to build a long one, whose step dwarfs a wait.
static bool is_slow_to_build(const Program *program, const Loop *loop) {
    enum { MOST_OPERATIONS = 2000 };
    int operations = 0;
    EACH (Superstep, superstep, program->target.kind == TARGET_CPU ? loop->supersteps : NULL)
        EACH (SuperstepCall, call, superstep->calls)
            EACH (Update, update, call->updates)
                operations += update->operations;
    return operations > MOST_OPERATIONS;
}

// Each batch ends in a wait, so a loop that has none gains only if its batches are long.
static bool gains(const Loop *loop) {
    bool waits = waits_in_each_turn(loop), any = false;
    EACH (Stmt, query, waits ? NULL : stmt_find(loop->turn, STMT_QUERY))
        if (query->query->kind == QUERY_AT)
            return false;
    EACH (Superstep, superstep, loop->supersteps) {
        if (!waits && !superstep->next)
            return false;
        any |= superstep->next || list_length(superstep->calls);
    }
    return any;
}

// The device can't run ahead of what only the host can launch.
static bool has_host_queries(const Stmt *loop) {
    EACH (Stmt, stmt, stmt_find(list_of_one(loop), STMT_QUERY))
        if (stmt->query->kind == QUERY_SNAPSHOT || stmt->query->kept_count)
            return true;
    return false;
}

static void plan_loop(Program *program, const Stmt *stmt) {
    if (has_host_queries(stmt))
        return;
    Loop *loop = NEW(Loop, stmt, turn_of(stmt), list_new(), map_new(), uniforms_new("loop"),
                     .buffer = local_new("scalars", KOSHI_BOOL, 0));
    cut_into_supersteps(program, loop);
    if (!list_length(loop->supersteps) || is_slow_to_build(program, loop))
        return;
    lay_out_slot(loop);
    write_scalar_code(program, loop);
    lay_out_scalars(loop);
    bool is_sound = gains(loop);
    EACH (Superstep, superstep, loop->supersteps)
        is_sound = is_sound && schedule_superstep(program, superstep);
    if (!is_sound)
        return;
    list_add(program->loops, loop);
    EACH (Superstep, superstep, loop->supersteps) {
        list_add(program->supersteps, superstep);
        build_superstep(program, superstep);
    }
}

void plan_supersteps(Program *program) {
    const Model *model = program->model;
    if (model->refinement || program->target.kind == TARGET_FPGA || !program->target.fp64 || program->is_trial ||
        text_equal(program->request.name, "plain"))
        return;
    program->target.local_bytes -= MOST_SUPERSTEP_TOTALS * (int)sizeof(KoshiGridTotal);
    EACH (Stmt, stmt, stmt_all(program->run)) {
        bool cuts_hoisted_dt = stmt->hint == HINT_SETS_DT && trigger_of(program, model->dt);
        if (stmt_is_loop(stmt) && stmt->kind != STMT_BATCHES && !cuts_hoisted_dt)
            plan_loop(program, stmt);
    }
}
