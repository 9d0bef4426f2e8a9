// Questions about a model's fields and assignments.
#include "ir/model.h"
#include "ir/array.h"

Expr *field_load(const Field *field, int element, const int offset[3], bool primed) {
    Expr load = {OP_LOAD, field->type, .integer = element, .ref = field, .primed = primed};
    if (offset)
        memcpy(load.offset, offset, sizeof load.offset);
    return ir_intern(load);
}

Field *model_add_field(Model *model, Field field) {
    Field *added = arena_copy(&field, sizeof field);
    added->domain = field.domain ? field.domain : &model->grid;
    added->index = list_length(model->fields);
    list_add(model->fields, added);
    return added;
}

static Expr *use_likely_value(Rewriter *rewriter, Expr *expr) {
    Expr *likely = symbol_in(expr) ? symbol_in(expr)->likely : NULL;
    return likely && expr->count ? ir_pick(ir_flat(likely), ir_rewrite(rewriter, expr->args[0])) : likely;
}

Expr *likely_value(Expr *value) {
    return ir_rewrite(&(Rewriter){.visit = use_likely_value}, value);
}

Expr *use_copies(Rewriter *rewriter, Expr *expr) {
    if (!map_get(rewriter->data, symbol_in(expr)))
        return NULL;
    Expr copy = *ir_rewrite_arguments(rewriter, expr);
    copy.ref = map_get(rewriter->data, expr->ref);
    return ir_intern(copy);
}

List *assignments_of(const Stmt *stmt) {
    return stmt->kind == STMT_STENCIL ? stmt->stencil->assignments : NULL;
}

List *assignments_in(const List *block) {
    List *assignments = list_new();
    EACH (Stmt, stmt, stmt_all(block))
        list_extend(assignments, assignments_of(stmt));
    return assignments;
}

List *all_assignments(const Model *model) {
    List *assignments = list_new();
    EACH (Stencil, stencil, model->stencils)
        list_extend(assignments, stencil->assignments);
    return assignments;
}

Assignment *initial_value(const Model *model, const Field *field) {
    EACH (Stmt, stmt, model->start)
        if (stmt->kind == STMT_INITIALISE && stmt->assignment->field == field)
            return stmt->assignment;
    return NULL;
}

bool loads_field(Expr *value, const Field *field) {
    EACH (Expr, load, ir_find(value, OP_LOAD))
        if (load->ref == field)
            return true;
    return false;
}

bool reads_field(const Assignment *assignment, const Field *field) {
    return loads_field(assignment->written, field);
}

bool is_read_by_a_stencil(const Model *model, const Field *field) {
    EACH (Assignment, assignment, all_assignments(model))
        if (reads_field(assignment, field))
            return true;
    return false;
}

bool reads_beside(Expr *value, const Field *field) {
    EACH (Expr, load, ir_find(value, OP_LOAD))
        if ((!field || load->ref == field) && is_shifted(load))
            return true;
    return false;
}

List *public_stencils(const Model *model) {
    List *stencils = list_new();
    EACH (Stencil, stencil, model->stencils)
        if (!stencil->is_private)
            list_add(stencils, stencil);
    return stencils;
}

const Domain *stencil_domain(const Model *model, const Stencil *stencil) {
    const Assignment *last = list_last(stencil->assignments);
    return last ? last->field->domain : &model->grid;
}
