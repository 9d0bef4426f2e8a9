// A step whose body sets dt after using it. The runtime is told of each use, so that it moves the clock by the dt that
// the fields took, and not by the one that is meant for the next step.
#include "check/checker.h"

static bool is_read_by_a_stencil(const Model *model, const Field *field) {
    EACH (Stencil, stencil, model->stencils)
        EACH (Assignment, assignment, stencil->assignments)
            if (reads_field(assignment, field))
                return true;
    return false;
}

// A field that no stencil reads, such as a map of Courant numbers, is not moved on in time by the dt that it shows.
static bool steps_fields(const Model *model, const Stmt *stmt) {
    EACH (Assignment, assignment, stmt->kind == STMT_STENCIL ? ((const Stencil *)stmt->ref)->assignments : NULL)
        if (ir_reads(assignment->values, ir_symbol(model->dt)) && is_read_by_a_stencil(model, assignment->field))
            return true;
    return false;
}

static bool sets_dt(const Model *model, const Stmt *stmt) {
    return stmt->kind == STMT_SET && stmt->target == ir_symbol(model->dt);
}

static bool steps_a_var(const Model *model, const Stmt *stmt) {
    if (stmt->kind != STMT_SET || sets_dt(model, stmt))
        return false;
    const Expr *first = list_at(ir_leaves(stmt->value), 0);
    return (first->op == OP_ADD || first->op == OP_SUBTRACT) && ir_reads(stmt->value, stmt->target) &&
           ir_reads(stmt->value, ir_symbol(model->dt));
}

// The statements that take the step, or none if dt is always set before them.
static List *uses_before_a_change(const Model *model, const List *body) {
    List *all = stmt_all(body), *uses = list_new();
    bool has_fields = false, changes = false;
    EACH (Stmt, stmt, all)
        has_fields |= steps_fields(model, stmt);
    EACH (Stmt, stmt, all) {
        changes |= list_length(uses) && sets_dt(model, stmt);
        if (has_fields ? steps_fields(model, stmt) : steps_a_var(model, stmt))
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

void follow_time_steps(Checker *checker) {
    List *all = stmt_all(checker->model->run);
    EACH (Stmt, advance, all) {
        const List *uses = advance->kind == STMT_ADVANCE && advance->hint == HINT_SETS_DT
                               ? uses_before_a_change(checker->model, advance->body)
                               : NULL;
        if (uses)
            note_uses(advance->body, uses, list_new());
    }
}
