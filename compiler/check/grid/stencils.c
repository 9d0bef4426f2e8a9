// Stencils, and the new values that they assign.
#include "check/checker.h"

static Assignment *assignment_to(const Stencil *stencil, const Field *field) {
    EACH (Assignment, assignment, stencil->assignments)
        if (assignment->field == field)
            return assignment;
    return NULL;
}

// The field that a name stands for, directly or as an argument of a function.
static Field *named_field(Checker *checker, const Node *name) {
    Expr *value = check_expression(checker, name);
    if (!value)
        return NULL;
    const Expr *first = list_at(ir_leaves(value), 0);
    if (first->op == OP_LOAD && field_value(first->ref, false) == value)
        return (Field *)first->ref;
    return fail(checker, name->span, "only a field takes a prime, and '%s' is not one%s", span_text(name->span),
                name->kind == NODE_INDEX ? "; an element of a new value is written u'[k]" : "");
}

Expr *check_prime(Checker *checker, const Node *node) {
    if (checker->at.place == PLACE_RAY)
        return deposit_so_far(checker, node);
    const Field *field = named_field(checker, node_child(node, 0));
    checker->effects++;
    if (!field || checker->at.place == PLACE_UNUSED)
        return field ? field_value(field, true) : NULL;
    if (!checker->at.stencil)
        return fail(checker, node->span, "%s' exists only in a stencil that assigns it", field->name);
    if (!assignment_to(checker->at.stencil, field))
        return fail(checker, node->span, "%s' is read before its assignment", field->name);
    return field_value(field, true);
}

static bool check_assignment(Checker *checker, Stencil *stencil, const Node *node) {
    const Node *target = node_child(node, 0), *written = node_child(node, 1);
    if (target->kind != NODE_PRIME || !text_equal(node->text, "="))
        return fail(checker, target->span, "a stencil assigns a whole field's new value, as in u' = u + 1");
    Field *field = named_field(checker, node_child(target, 0));
    Expr *value = check_expression(checker, written);
    if (!field)
        return false;
    if (assignment_to(stencil, field))
        return fail(checker, target->span, "%s' is assigned twice in this stencil", field->name);
    value = conform(checker, written->span, value, field->type, field->shape, text_format("%s'", field->name));
    Expr *values = close_boundaries(checker, written->span, value, stencil->assignments);
    Expr *flat = values ? flatten(value) : NULL;
    list_add(stencil->assignments, NEW(Assignment, field, values, target->span, .written = flat,
                                       .divergences = values ? find_divergences(checker, written->span, flat) : NULL));
    field->assigned = true;
    return values;
}

bool check_stencil(Checker *checker, Global *global) {
    Stencil *stencil = NEW(Stencil, global->node->text, global->node->text_span, list_new(), list_new());
    global->stencil = checker->at.stencil = stencil;
    bool sound = true;
    EACH (Node, node, node_child(global->node, 1)->children) {
        if (node->kind == NODE_LET)
            sound &= bind_new(checker, node, check_value(checker, node_child(node, 0)), NULL)->value != NULL;
        else if (node->kind == NODE_ASSIGN)
            sound &= check_assignment(checker, stencil, node);
        else
            sound = fail(checker, node->span,
                         "a stencil holds lets and assignments u' = e; choose with c ? a : b, and loop in a function");
    }
    if (sound && !list_length(stencil->assignments))
        return fail(checker, stencil->span, "the stencil '%s' assigns nothing", stencil->name);
    list_add(checker->model->stencils, stencil);
    return sound;
}
