// Makes a task of each piece of the device's work, and lists the fields that the task touches.
#include "ir/task.h"

Access *task_access(const Task *task, const Field *field, Mode mode) {
    EACH (Access, access, task->accesses)
        if (access->field == field && access->mode == mode)
            return access;
    return NULL;
}

static Access *add_access(Task *task, const Field *field, Mode mode) {
    if (!task_access(task, field, mode))
        list_add(task->accesses, NEW(Access, field, .mode = mode));
    return task_access(task, field, mode);
}

static Task *add_reads(Task *task, Expr *values) {
    EACH (Expr, load, ir_find(values, OP_LOAD)) {
        Access *access = add_access(task, load->ref, MODE_READ);
        access->reach = reach_union(access->reach, reach_shifted((Reach){0}, load->offset));
    }
    return task;
}

static Task *task_new(TaskKind kind, const char *name, Span span, const Domain *over, const void *body) {
    return NEW(Task, kind, name, span, over, body, .accesses = list_new());
}

static Task *storing_task(TaskKind kind, const char *name, const Assignment *assignment) {
    Task *task = task_new(kind, name, assignment->span, assignment->field->domain, assignment);
    add_access(task, assignment->field, MODE_WRITE);
    return add_reads(task, assignment->values);
}

Task *initial_task(const Assignment *initial) {
    return storing_task(TASK_INITIALISE, text_format("initial_%s", initial->field->name), initial);
}

Task *assignment_task(const Stencil *stencil, const Assignment *assignment) {
    Task *task =
        storing_task(TASK_ASSIGN, text_format("%s_new_%s", stencil->name, assignment->field->name), assignment);
    task->stencil = stencil;
    return task;
}

const char *query_verb(const Query *query) {
    return (const char *[]){"sum", "min", "max", "gauge", "sample", "snapshot"}[query->kind];
}

Task *query_task(const Query *query) {
    Task *task = add_reads(task_new(TASK_QUERY, NULL, query->span, query->over, query), query->values);
    const Access *first = list_length(task->accesses) ? list_at(task->accesses, 0) : NULL;
    task->name = text_format("%s_of_%s", query_verb(query), first ? first->field->name : "cells");
    return task;
}

Task *transport_task(const Model *model, const Batches *batches) {
    const Particles *particles = model->particles;
    const char *name = text_format("%s_%s", batches->eigenvalue ? "eigenvalue" : "fixed_source", batches->source_name);
    Task *task = task_new(TASK_TRANSPORT, name, batches->span, &model->grid, batches);
    EACH (Stmt, stmt, event_statements(particles, batches))
        add_reads(add_reads(task, stmt->value), stmt->limit);
    EACH (Tally, tally, particles->tallies) {
        add_reads(task, tally->sample);
        if (tally_is_on_grid(tally))
            add_access(task, tally->fields[STATISTIC_MEAN], MODE_ADD);
    }
    return add_reads(add_reads(add_reads(task, particles->geometry.fill), particles->rate), particles->majorant);
}

Task *sweep_task(const Model *model, const Ray *ray) {
    Task *task = task_new(TASK_SWEEP, ray->name, ray->span, &model->grid, ray);
    EACH (Field, field, ray->fields)
        add_access(task, field, MODE_WRITE);
    return add_reads(add_reads(add_reads(task, ray->initial), ray->next), ray->deposits);
}

Task *regrid_task(const Model *model) {
    const Refinement *refinement = model->refinement;
    Task *task = task_new(TASK_REGRID, "regrid", refinement->span, &model->grid, refinement);
    EACH (Transfer, transfer, refinement->transfers)
        add_access(add_reads(add_reads(task, transfer->children), transfer->parent), transfer->field, MODE_WRITE);
    return add_reads(task, refinement->target);
}
