// Lowers all that a model asks of the device to tasks.
#include "kernel/split.h"
#include "plan/plan.h"

static void add_query(Program *program, Map *seen, Query *query) {
    if (query && g_hash_table_add(seen, query))
        list_add(program->tasks, query_task(query));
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
}

static void refuse_on_fpga(const Program *program, const Task *task) {
    const char *instead = "use --target gpu or --target cpu";
    if (task->kind == TASK_REGRID)
        diagnose_error(program->diagnostics, task->span,
                       "the fpga target needs a uniform grid; remove this block, or %s", instead);
    if (task->kind == TASK_TRANSPORT)
        diagnose_error(program->diagnostics, task->span, "the fpga target has stencils and rays, but no particles; %s",
                       instead);
}

// The solver sets itself up again when something that its coefficients read has changed.
static void plan_solver(Program *program, const Solver *solver) {
    if (program->target.kind == TARGET_FPGA)
        diagnose_error(program->diagnostics, solver->span,
                       "the fpga target has stencils and rays, but no solve; use --target gpu or --target cpu");
    uint64_t triggers = triggers_of(program, solver->coefficients);
    EACH (Expr, load, ir_find(solver->coefficients, OP_LOAD))
        triggers |= new_trigger(program, load->ref);
    bool is_steady = !reads_clock_or_query(program->model, solver->coefficients);
    map_put(program->hoisted, solver, NEW(Refresh, .triggers = is_steady ? triggers : 0));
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
