// Stencils, and the new values that they assign.
#include "check/checker.h"

static Assignment *assignment_to(const Stencil *stencil, const Field *field) {
    EACH (Assignment, assignment, stencil->assignments)
        if (assignment->field == field)
            return assignment;
    return NULL;
}

Field *field_named_by(Expr *value) {
    const Expr *first = list_at(ir_leaves(value), 0);
    return first->op == OP_LOAD && field_value(first->ref, false) == value ? (Field *)first->ref : NULL;
}

// The field that a name stands for, directly or as an argument of a function.
static Field *named_field(Checker *checker, const Node *name) {
    Expr *value = check_expression(checker, name);
    Field *field = value ? field_named_by(value) : NULL;
    if (!value || field)
        return field;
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
        return fail(checker, node->span, "%s' exists only in a stencil that assigns it%s", field->name,
                    checker->at.place == PLACE_RUN
                        ? "; in a residual of solve, the plain name is the new value, and a scratch field keeps the old"
                        : "");
    if (!assignment_to(checker->at.stencil, field))
        return fail(checker, node->span, "%s' is read before its assignment", field->name);
    return field_value(field, true);
}

Field *assigned_field(Checker *checker, const Node *assignment) {
    const Node *target = node_child(assignment, 0);
    if (target->kind != NODE_PRIME || !text_equal(assignment->text, "="))
        return fail(checker, target->span, "a stencil assigns a whole field's new value, as in u' = u + 1");
    return named_field(checker, node_child(target, 0));
}

static bool add_assignment(Checker *checker, Stencil *stencil, Field *field, Span target, Span written, Expr *value) {
    if (assignment_to(stencil, field))
        return fail(checker, target, "%s' is assigned twice in this stencil", field->name);
    value = conform(checker, written, value, field->type, field->shape, text_format("%s'", field->name));
    Expr *values = close_boundaries(checker, written, value, stencil->assignments);
    Expr *flat = values ? flatten(value) : NULL;
    list_add(stencil->assignments, NEW(Assignment, field, values, target, .written = flat,
                                       .divergences = values ? find_divergences(checker, written, flat) : NULL));
    field->assigned = true;
    return values;
}

static bool check_assignment(Checker *checker, Stencil *stencil, const Node *node) {
    const Node *written = node_child(node, 1);
    Field *field = assigned_field(checker, node);
    Expr *value = check_expression(checker, written);
    return field && add_assignment(checker, stencil, field, node_child(node, 0)->span, written->span, value);
}

// Without `on`, a stencil is on the grid of the first field that it assigns.
static bool move_to_grid_of(Checker *checker, const Node *declaration) {
    EACH (Node, node, declaration->on ? NULL : node_child(declaration, 1)->children)
        if (node->kind == NODE_ASSIGN) {
            follow_fields(checker, node_child(node, 0));
            break;
        }
    return move_to_grid(checker, declaration);
}

static bool check_lines(Checker *checker, Stencil *stencil, const Node *declaration) {
    bool sound = move_to_grid_of(checker, declaration);
    if (!sound)
        return false;
    checker->at.stencil = stencil;
    EACH (Node, node, node_child(declaration, 1)->children) {
        if (node->kind == NODE_LET)
            sound &= bind_new(checker, node, check_value(checker, node_child(node, 0)), NULL)->value != NULL;
        else if (node->kind == NODE_ASSIGN)
            sound &= check_assignment(checker, stencil, node);
        else
            sound = fail(checker, node->span, "a stencil holds lets and assignments u' = e; %s",
                         node->kind == NODE_CALL ? "make calls that run things, such as solve, in the run block"
                                                 : "choose with c ? a : b, and loop in a function");
    }
    if (sound && !list_length(stencil->assignments))
        return fail(checker, stencil->span, "the stencil '%s' assigns nothing", declaration->text);
    return sound;
}

static Stencil *stencil_new(const char *name, Span span, bool is_private) {
    return NEW(Stencil, name, span, list_new(), list_new(), .is_private = is_private);
}

bool check_stencil(Checker *checker, Global *global) {
    global->stencil = stencil_new(global->node->text, global->node->text_span, false);
    list_add(checker->model->stencils, global->stencil);
    return check_lines(checker, global->stencil, global->node);
}

static Stencil *keep_instance(Checker *checker, const Expr *key, Stencil *stencil) {
    list_add(checker->model->stencils, stencil);
    map_put(checker->instances, key, stencil);
    return stencil;
}

Stencil *stencil_with(Checker *checker, Global *global, Span call, Expr *arguments) {
    const Expr *key = ir_intern((Expr){OP_TUPLE, .count = 1, .args = &arguments, .ref = global});
    if (map_get(checker->instances, key))
        return map_get(checker->instances, key);
    Stencil *stencil = stencil_new(global->node->text, global->node->text_span, true);
    Context outer = enter(checker, global, PLACE_STENCIL);
    checker->at.diagnostics = outer.diagnostics;
    checker->at.call = outer.call;
    checker->at.grid = outer.grid;
    enter_call(checker, global, call, arguments);
    bool is_sound = check_lines(checker, stencil, global->node);
    checker->at = outer;
    if (!is_sound)
        return NULL;
    stencil->name =
        text_format("%s_%s", stencil->name, ((const Assignment *)list_at(stencil->assignments, 0))->field->name);
    return keep_instance(checker, key, stencil);
}

Stencil *stencil_of_one(Checker *checker, Field *field, Span target, Span written, Expr *value) {
    const Expr *key = ir_intern((Expr){OP_TUPLE, .count = 1, .args = &value, .integer = target.begin, .ref = field});
    if (map_get(checker->instances, key))
        return map_get(checker->instances, key);
    Stencil *stencil = stencil_new(text_format("set_%s", field->name), target, true);
    return add_assignment(checker, stencil, field, target, written, value) ? keep_instance(checker, key, stencil)
                                                                           : NULL;
}
