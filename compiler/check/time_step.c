// A step whose body sets dt after using it. The runtime is told of each use, so that it moves the clock by the dt that
// the fields took, and not by the one that is meant for the next step.
#include "check/checker.h"

static bool sets_dt(const Model *model, const Stmt *stmt) {
    return stmt->kind == STMT_SET && stmt->target == ir_symbol(model->dt);
}

bool reads_any(Expr *value, const List *vars) {
    EACH (Expr, var, vars)
        if (ir_reads(value, var))
            return true;
    return false;
}

static Expr *assigned_var(const Stmt *set) {
    return ir_symbol(assigned_by(set));
}

static void add_factors(Expr *product, List *vars) {
    if (product->op == OP_SYMBOL && (product->varies & VARIES_VAR) && product->type == TYPE_REAL &&
        !((const Symbol *)product->ref)->spelling)
        list_add_once(vars, product);
    if (product->op == OP_MULTIPLY || product->op == OP_DIVIDE)
        add_factors(product->args[0], vars);
    if (product->op == OP_MULTIPLY && product->args[1] != product->args[0])
        add_factors(product->args[1], vars);
}

// A var that adds to itself, or reads the clock, follows the time and not the step.
List *time_step_vars(const Model *model) {
    List *vars = list_new(), *all = stmt_all(model->run);
    list_add(vars, ir_symbol(model->dt));
    EACH (Stmt, stmt, all)
        if (sets_dt(model, stmt))
            add_factors(stmt->value, vars);
    EACH (Stmt, stmt, all)
        if (stmt->kind == STMT_SET && reads_any(stmt->value, vars) && !ir_reads(stmt->value, stmt->target) &&
            !ir_reads(stmt->value, ir_symbol(model->t)) && !ir_reads(stmt->value, ir_symbol(model->step)))
            list_add_once(vars, assigned_var(stmt));
    return vars;
}

static bool keeps_extreme(const Assignment *assignment) {
    Expr *value = assignment->written->args[0], *own = field_load(assignment->field, 0, NULL, false);
    return (value->op == OP_MAX || value->op == OP_MIN) && (value->args[0] == own || value->args[1] == own);
}

// A map of Courant numbers, or of their peaks, is not moved on in time by the dt that it shows. Nor is a field that is
// merely made from a var.
static bool steps_fields(const Model *model, const Stmt *stmt, const List *vars) {
    EACH (Assignment, assignment, stmt->kind == STMT_STENCIL ? ((const Stencil *)stmt->ref)->assignments : NULL)
        if (reads_any(assignment->values, vars) && !keeps_extreme(assignment) &&
            (ir_reads(assignment->values, ir_symbol(model->dt)) ? is_read_by_a_stencil(model, assignment->field)
                                                                : reads_field(assignment, assignment->field)))
            return true;
    return false;
}

static bool steps_a_var(const Model *model, const Stmt *stmt) {
    if (stmt->kind != STMT_SET || sets_dt(model, stmt))
        return false;
    const Expr *first = list_at(ir_leaves(stmt->value), 0);
    return (first->op == OP_ADD || first->op == OP_SUBTRACT) && ir_reads(stmt->value, stmt->target) &&
           ir_reads(stmt->value, ir_symbol(model->dt));
}

// The statements that take the step, or none if dt is always set before them.
static List *uses_before_a_change(const Model *model, const List *body, const List *vars) {
    List *all = stmt_all(body), *uses = list_new();
    bool has_fields = false, changes = false;
    EACH (Stmt, stmt, all)
        has_fields |= steps_fields(model, stmt, vars);
    EACH (Stmt, stmt, all) {
        changes |= list_length(uses) && sets_dt(model, stmt);
        if (has_fields ? steps_fields(model, stmt, vars) : steps_a_var(model, stmt))
            list_add(uses, stmt);
    }
    return changes ? uses : NULL;
}

// The note goes before a whole run of calls, which it would otherwise keep from being fused.
static void note_uses(List *block, const List *uses, List *users) {
    for (int k = 0, first = 0; k < list_length(block); k++) {
        const Stmt *stmt = list_at(block, k);
        if (k == 0 || stmt->kind != STMT_STENCIL || ((const Stmt *)list_at(block, k - 1))->kind != STMT_STENCIL)
            first = k;
        note_uses(stmt->body, uses, users);
        note_uses(stmt->otherwise, uses, users);
        if (list_find(uses, stmt) < 0)
            continue;
        const void *user = stmt->kind == STMT_STENCIL ? stmt->ref : stmt->target;
        list_add_once(users, user);
        g_ptr_array_insert(block, first++, NEW(Stmt, STMT_USE_DT, stmt->span, .copies = list_find(users, user)));
        k++;
    }
}

// Cutting the last step short changes dt alone. So it can't be done if fields step by a var that is not made from dt
// afterwards.
static bool can_cut_step(const Model *model, const List *body, const List *vars) {
    List *all = stmt_all(body), *dt = list_new(), *fresh = list_new(), *stale = list_new();
    list_add(dt, ir_symbol(model->dt));
    list_add(fresh, ir_symbol(model->dt));
    EACH (Expr, var, vars)
        if (var != ir_symbol(model->dt))
            list_add(stale, var);
    EACH (Stmt, stmt, all) {
        if (stmt->kind == STMT_SET && reads_any(stmt->value, fresh) && g_ptr_array_remove(stale, assigned_var(stmt)))
            list_add(fresh, assigned_var(stmt));
        if (steps_fields(model, stmt, stale) && !steps_fields(model, stmt, dt))
            return false;
    }
    return true;
}

void follow_time_steps(Checker *checker) {
    const Model *model = checker->model;
    List *all = stmt_all(model->run), *vars = NULL;
    EACH (Stmt, advance, all) {
        if (advance->kind != STMT_ADVANCE || advance->hint != HINT_SETS_DT)
            continue;
        vars = vars ? vars : time_step_vars(model);
        const List *uses = uses_before_a_change(model, advance->body, vars);
        if (uses)
            note_uses(advance->body, uses, list_new());
        if (!can_cut_step(model, advance->body, vars))
            advance->hint = HINT_NONE;
    }
}
