// Checks what every pass must leave true. The tests run it after each, so that a fault is laid to the pass that made
// it.
#include "ir/print.h"
#include "plan/plan.h"
#include "stencil/shared.h"

static bool suits_parameter(const Expr *argument, char parameter) {
    switch (parameter) {
    case 'i': return type_is_int(argument->type) || argument->type == KOSHI_BOOL;
    case 'r': return type_is_real(argument->type);
    case 'p': return argument->op == OP_ADDRESS || argument->op == OP_SYMBOL;
    case 's': return argument->type == KOSHI_RECORD;
    default: return true;
    }
}

static const char *call_problem(const Expr *call) {
    const Helper *helper = call->ref;
    Type result = helper->result;
    bool suits = call->count == (int)strlen(helper->parameters) &&
                 (call->type == result || (result == TYPE_REAL && call->type == KOSHI_F32) ||
                  (result == TYPE_INT && call->type == KOSHI_I32) || (result == KOSHI_I32 && call->type == KOSHI_BOOL));
    for (int k = 0; suits && k < call->count; k++)
        suits = suits_parameter(call->args[k], helper->parameters[k]);
    return suits ? NULL : text_format("a call of %s does not match its signature", helper->name);
}

static const char *node_problem(const Expr *node, bool in_kernel) {
    bool is_cell_code = node->op == OP_LOAD || node->op == OP_INDEX || node->op == OP_NEAR || node->op == OP_TABLE;
    if (node->op == OP_TUPLE || (in_kernel && is_cell_code))
        return text_format("a node of the kind '%s' is left", ir_op_name(node->op));
    bool is_arithmetic = node->op >= OP_NEGATE && node->op <= OP_FMA;
    for (int k = 0; is_arithmetic && k < node->count; k++)
        if (type_is_real(node->type) && node->args[k]->type != node->type)
            return text_format("'%s' gives %s, but takes %s", ir_op_name(node->op), ir_type_name(node->type),
                               ir_type_name(node->args[k]->type));
    return node->op == OP_CALL ? call_problem(node) : NULL;
}

static const char *block_problem(const List *block, bool in_kernel) {
    List *values = list_new();
    EACH (Stmt, stmt, stmt_all(block)) {
        if (in_kernel && stmt->kind > STMT_RECEIVE)
            return "a statement of the checker or the host is left";
        list_extend(values, stmt_operands(stmt));
    }
    EACH (Expr, node, ir_nodes(ir_array_of(values)))
        if (node_problem(node, in_kernel))
            return node_problem(node, in_kernel);
    return NULL;
}

static const char *task_problem(const Program *program, const Task *task) {
    EACH (Access, access, task->accesses) {
        const Field *field = access->field;
        if (field->index >= list_length(program->fields) || list_at(program->fields, field->index) != field)
            return text_format("%s is no field of the program", field->name);
        if (field->domain != task->over)
            return text_format("%s lies on another domain", field->name);
    }
    return NULL;
}

// Rules for boundaries and fluxes may read more than a task's own values do, but nothing else may be written.
static bool may_write(const Program *program, const Region *region, const Field *field) {
    EACH (Task, task, region->tasks)
        if (task_access(task, field, MODE_WRITE))
            return true;
    return map_get(program->hoisted, field) || is_scratch(field);
}

static const char *kernel_problem(const Program *program, const Kernel *kernel) {
    EACH (Argument, argument, kernel->arguments) {
        const Field *field = argument->kind == KOSHI_FIELD ? argument->object : NULL;
        if (field && field->domain != kernel->region->over)
            return text_format("%s lies on another domain", field->name);
        if (field && field->reduction)
            return text_format("%s is taken as an argument, but has no buffer", field->name);
        if (field && argument->access >= KOSHI_WRITE && !may_write(program, kernel->region, field))
            return text_format("%s is written, though by none of its tasks", field->name);
    }
    return block_problem(kernel->body, true);
}

// Nobody would fill or exchange a halo that the kernels do not declare. Later tasks may read what the pass itself
// makes.
static const char *halo_problem(const Region *region) {
    List *kernels = list_copy(region->kernels);
    int deepest = 0;
    if (region->pass)
        list_add(kernels, region->pass);
    EACH (Kernel, kernel, kernels)
        deepest = MAX(deepest, MAX(kernel->halo[0], MAX(kernel->halo[1], kernel->halo[2])));
    bool is_checked =
        region->over->kind == DOMAIN_BOX && list_length(region->stencils) == 1 && list_length(region->tasks);
    EACH (Access, access, is_checked ? ((const Task *)list_at(region->tasks, 0))->accesses : NULL)
        if (access->field->assigned && deepest < reach_radius(access->reach))
            return text_format("in the region %s, no kernel declares the halo of %s", region->name,
                               access->field->name);
    return NULL;
}

const char *verify_program(const Program *program) {
    EACH (Task, task, program->tasks)
        if (task_problem(program, task))
            return text_format("in the task %s, %s", task->name, task_problem(program, task));
    EACH (Kernel, kernel, program->kernels) {
        const char *problem = kernel_problem(program, kernel);
        if (problem)
            return text_format("in the kernel %s, %s", kernel->name, problem);
    }
    EACH (Region, region, program->regions)
        if (halo_problem(region))
            return halo_problem(region);
    List *host = list_copy(program->start);
    list_extend(host, program->run);
    EACH (List, call, program->calls)
        list_extend(host, call);
    return block_problem(host, false);
}
