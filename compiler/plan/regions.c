// Gathers tasks into regions. Each longest run of stencil calls makes one, and any other task is a region by itself.
#include "plan/plan.h"

enum { MANY_STEPS = 1 << 20 };

static bool calls_multigrid(const Stmt *stmt) {
    return stmt->value &&
           (ir_calls(stmt->value, HELPER_OPERATOR_HAS_CHANGED) || ir_calls(stmt->value, HELPER_TAKE_COEFFICIENTS) ||
            ir_calls(stmt->value, HELPER_CORRECT_ON_COARSE_GRIDS));
}

bool needs_fields(const Stmt *stmt) {
    return stmt->kind == STMT_QUERY || calls_multigrid(stmt) ||
           (stmt->kind == STMT_OUTPUT && stmt->output->kind != OUTPUT_RECORD) || stmt->kind == STMT_REGION ||
           stmt->kind == STMT_STENCIL || stmt->kind == STMT_BATCHES || stmt->kind == STMT_SWEEP ||
           stmt->kind == STMT_REGRID || stmt->kind == STMT_SAVE || stmt->kind == STMT_LOAD;
}

static bool any_needs_fields(const List *block) {
    EACH (Stmt, stmt, stmt_all(block))
        if (needs_fields(stmt))
            return true;
    return false;
}

// How many times in a row the loop is likely to call the region, before something else needs the fields.
static int likely_steps(const Stmt *loop, const List *body, const Stmt *call) {
    int64_t steps =
        loop->kind == STMT_ADVANCE && !loop->timed && loop->value->op == OP_CONST ? loop->value->integer : MANY_STEPS;
    if (loop->kind == STMT_BATCHES)
        return 1;
    if (loop->kind == STMT_FOR && loop->value->op == OP_CONST && loop->limit->op == OP_CONST)
        steps = (int64_t)fmin(loop->limit->high - loop->value->low, MANY_STEPS);
    EACH (Stmt, stmt, body)
        if (stmt != call && (needs_fields(stmt) || (stmt_is_loop(stmt) && any_needs_fields(stmt->body))))
            return 1;
    EACH (Stmt, stmt, loop->otherwise) {
        if (stmt->kind == STMT_EVERY && !stmt->timed && stmt->value->op == OP_CONST && any_needs_fields(stmt->body))
            steps = MIN(steps, stmt->value->integer);
    }
    return (int)CLAMP(steps, 1, MANY_STEPS);
}

// The block, with each `if` that the params decide replaced by the branch that it takes as they are now set.
static List *likely_statements(const List *block) {
    List *likely = list_new();
    EACH (Stmt, stmt, block) {
        const Expr *condition = stmt->kind == STMT_IF ? likely_value(stmt->value) : NULL;
        if (condition && condition->op == OP_CONST)
            list_extend(likely, likely_statements(condition->integer ? stmt->body : stmt->otherwise));
        else
            list_add(likely, stmt);
    }
    return likely;
}

static void note_likely_steps(const Stmt *loop) {
    const List *body = likely_statements(loop->body);
    EACH (Stmt, stmt, body) {
        Region *region = stmt->kind == STMT_REGION ? stmt->ref : NULL;
        if (region && !region->is_on_agenda)
            region->likely_steps = MAX(region->likely_steps, likely_steps(loop, body, stmt));
    }
}

static Region *region_new(const Task *first) {
    return NEW(Region, first->name, first->kind, first->over, first->span, list_new(), .likely_steps = 1,
               .kernels = list_new());
}

Region *region_of_calls(Program *program, List *stencils) {
    List *names = list_new();
    Expr *key = ir_int(0);
    EACH (Stencil, stencil, stencils) {
        list_add(names, stencil->name);
        key = ir_intern((Expr){OP_TUPLE, .count = 1, .args = &key, .ref = stencil});
    }
    if (region_for(program, key))
        return region_for(program, key);
    const Stencil *first = list_at(stencils, 0);
    Region *region = region_new(
        &(Task){TASK_ASSIGN, text_join(names, "_"), first->span, .over = stencil_domain(program->model, first)});
    region->stencils = stencils;
    EACH (Stencil, stencil, stencils)
        EACH (Task, task, program->tasks)
            if (task->stencil == stencil)
                list_add(region->tasks, task);
    map_put(program->region_for, key, region);
    return region;
}

// A stencil that draws random numbers counts its calls on the host, so it can be in a region only once. On a refined
// grid, calls are joined only where they make one step.
static bool can_join(const Program *program, const Stmt *run, const Stmt *call) {
    enum { MOST_CALLS = 16 };
    const Stencil *stencil = call->ref;
    if (!run || stencil_domain(program->model, list_last(run->ref)) != stencil_domain(program->model, stencil))
        return false;
    if (stencil_domain(program->model, stencil)->kind == DOMAIN_FOREST)
        return call->hint == HINT_SAME_STEP;
    return list_length(run->ref) < MOST_CALLS && !(list_length(stencil->prelude) && list_find(run->ref, stencil) >= 0);
}

static void note_reassignments(Program *program, const Region *region) {
    List *assigned = list_new();
    EACH (Task, task, region->over->kind == DOMAIN_FOREST ? region->tasks : NULL)
        EACH (Access, access, task->accesses)
            if (access->mode == MODE_WRITE && !list_add_once(assigned, access->field))
                list_add_once(program->reassigned, access->field);
}

static List *join_calls(Program *program, const List *block, bool in_loop) {
    List *joined = block ? list_new() : NULL;
    Stmt *run = NULL;
    EACH (Stmt, stmt, block) {
        if (stmt->kind != STMT_STENCIL || !can_join(program, run, stmt)) {
            run = stmt->kind == STMT_STENCIL ? NEW(Stmt, STMT_REGION, stmt->span, .value = stmt->value,
                                                   .limit = stmt->limit, .ref = list_new(), .timed = stmt->timed)
                                             : NULL;
            list_add(joined, run ? run : stmt);
        }
        if (run)
            list_add(run->ref, stmt->ref);
    }
    EACH (Stmt, stmt, joined) {
        stmt->body = join_calls(program, stmt->body, in_loop || stmt_is_loop(stmt));
        stmt->otherwise = join_calls(program, stmt->otherwise, in_loop || stmt_is_loop(stmt));
        if (stmt_is_loop(stmt))
            note_likely_steps(stmt);
        if (stmt->kind != STMT_REGION)
            continue;
        Region *region = stmt->ref = region_of_calls(program, stmt->ref);
        if (region->is_on_agenda) // The run block calls it too, and its use there decides the schedule.
            continue;
        region->repeated |= in_loop;
        region->subcycled |= stmt->timed;
        note_reassignments(program, region);
    }
    return joined;
}

static void add_to_agenda(Program *program, Region *region) {
    if (region && !region->is_on_agenda)
        list_add(program->agenda, region);
    if (region)
        region->is_on_agenda = true;
}

static void add_regions_in(Program *program, const List *block) {
    EACH (Stmt, stmt, stmt_all(block)) {
        add_to_agenda(program, stmt->kind == STMT_REGION ? stmt->ref : region_for(program, stmt->ref));
        EACH (OutputItem, item, stmt->kind == STMT_OUTPUT ? stmt->output->items : NULL)
            add_to_agenda(program, region_for(program, item->cells));
    }
}

// A stencil that only the C interface calls by itself gets plain kernels, unless there is no run block to say what
// matters.
static List *join_interface_calls(Program *program, List *block) {
    block = join_calls(program, block, false);
    EACH (Stmt, call, stmt_all(block)) {
        Region *region = call->kind == STMT_REGION ? call->ref : NULL;
        if (!region || region->is_on_agenda)
            continue;
        region->on_demand = program->run;
        region->repeated |= !program->run;
        region->likely_steps = program->run ? region->likely_steps : MANY_STEPS;
        add_to_agenda(program, region);
    }
    return block;
}

static int designs_last(const void *left, const void *right) {
    return may_be_design(*(Region *const *)left) - may_be_design(*(Region *const *)right);
}

void form_regions(Program *program) {
    EACH (Task, task, program->tasks)
        if (task->kind != TASK_ASSIGN) {
            map_put(program->region_for, task->body, region_new(task));
            list_add(region_for(program, task->body)->tasks, task);
        }
    program->run = join_calls(program, program->run, false);
    add_regions_in(program, program->start);
    EACH (Ray, ray, program->model->rays)
        add_to_agenda(program, region_for(program, ray));
    add_regions_in(program, program->run);
    for (int k = 0; k < list_length(program->calls); k++)
        program->calls->pdata[k] = join_interface_calls(program, list_at(program->calls, k));
    add_to_agenda(program, region_for(program, program->model->refinement));
    // Designs grow to fill what is left of the board, so the kernels of fixed size come first.
    if (program->target.kind == TARGET_FPGA)
        g_ptr_array_sort(program->agenda, designs_last);
}
