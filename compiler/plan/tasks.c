// Lowers all that a model asks of the device to tasks.
#include "ir/snapshots.h"
#include "kernel/split.h"
#include "plan/plan.h"

// 0 if it may change at any time.
static uint64_t triggers_of_cells(Program *program, Expr *values) {
    uint64_t triggers = triggers_of(program, values);
    EACH (Expr, load, ir_find(values, OP_LOAD))
        triggers |= new_trigger(program, load->ref);
    return reads_clock_or_query(program->model, values) || list_length(ir_find(values, OP_SAMPLED)) ? 0 : triggers;
}

static void add_snapshot_table(Program *program, const Query *snapshot, const char *name) {
    Table *table =
        NEW(Table, name, list_length(program->tables), snapshot->over, .axis = -1, .type = program->model->real,
            .triggers = triggers_of_cells(program, snapshot->values), .span = snapshot->span);
    list_add(program->tables, table);
    map_put(program->table_for, snapshot, table);
}

static void add_query(Program *program, Map *seen, Query *query) {
    if (!query || !g_hash_table_add(seen, query))
        return;
    Task *task = query_task(query);
    list_add(program->tasks, task);
    if (query->kind == QUERY_SNAPSHOT)
        add_snapshot_table(program, query, task->name);
}

static void add_stencil(Program *program, Map *seen, Stencil *stencil) {
    bool is_new = stencil && g_hash_table_add(seen, stencil);
    EACH (Assignment, assignment, is_new ? stencil->assignments : NULL)
        list_add(program->tasks, assignment_task(stencil, assignment));
}

static void add_tasks_in(Program *program, Map *seen, const List *block) {
    EACH (Stmt, stmt, stmt_all(block)) {
        if (stmt->kind == STMT_INITIALISE)
            list_add(program->tasks, initial_task(stmt->ref));
        if (stmt->kind == STMT_BATCHES)
            list_add(program->tasks, transport_task(program->model, stmt->ref));
        add_stencil(program, seen, stmt->kind == STMT_STENCIL ? stmt->ref : NULL);
        add_query(program, seen, stmt->kind == STMT_QUERY ? stmt->ref : NULL);
        EACH (OutputItem, item, stmt->kind == STMT_OUTPUT ? stmt->output->items : NULL)
            add_query(program, seen, item->cells);
    }
}

// The C interface can call any stencil or ray.
static void add_interface_calls(Program *program) {
    const Model *model = program->model;
    EACH (Stencil, stencil, public_stencils(model)) {
        const List *block = model->refinement ? map_get(model->refinement->interface_calls, stencil) : NULL;
        list_add(program->calls,
                 block ? stmt_copy(block) : list_of_one(NEW(Stmt, STMT_STENCIL, .ref = stencil, .timed = true)));
    }
    EACH (Ray, ray, model->rays)
        list_add(program->calls, list_of_one(NEW(Stmt, STMT_SWEEP, ray->span, .ref = ray)));
    EACH (List, call, program->calls)
        take_snapshots(model, call);
}

static void refuse_on_fpga(const Program *program, const Task *task) {
    const char *instead = "use --target gpu or --target cpu";
    if (task->kind == TASK_REGRID)
        diagnose_error(program->diagnostics, task->span,
                       "the fpga target needs a uniform grid; remove this block, or %s", instead);
    if (task->over->index || (task->kind == TASK_QUERY && ((const Query *)task->body)->kind == QUERY_SNAPSHOT))
        diagnose_error(program->diagnostics, task->over->index ? task->over->span : task->span,
                       "the fpga target has no named grids and no sample; %s", instead);
    if (task->kind == TASK_TRANSPORT)
        diagnose_error(program->diagnostics, task->span, "the fpga target has stencils and rays, but no particles; %s",
                       instead);
}

// The solver sets itself up again when something that its coefficients read has changed.
static void plan_solver(Program *program, const Solver *solver) {
    if (program->target.kind == TARGET_FPGA)
        diagnose_error(program->diagnostics, solver->span,
                       "the fpga target has stencils and rays, but no solve; use --target gpu or --target cpu");
    map_put(program->hoisted, solver, NEW(Refresh, .triggers = triggers_of_cells(program, solver->coefficients)));
}

void lower_to_tasks(Program *program) {
    const Model *model = program->model;
    Map *seen = map_new();
    add_interface_calls(program);
    add_tasks_in(program, seen, program->start);
    EACH (List, call, program->calls)
        add_tasks_in(program, seen, call);
    EACH (Ray, ray, model->rays)
        list_add(program->tasks, sweep_task(model, ray));
    add_tasks_in(program, seen, program->run);
    if (model->refinement)
        list_add(program->tasks, regrid_task(model));
    EACH (Task, task, program->target.kind == TARGET_FPGA ? program->tasks : NULL)
        refuse_on_fpga(program, task);
    EACH (Solver, solver, model->solvers)
        plan_solver(program, solver);
}
