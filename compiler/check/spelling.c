// Finds unknown names in a function or a stencil. Inlining would miss them in one that nothing calls, or in a dead
// branch.
#include "check/checker.h"

static void visit(Checker *checker, const List *builtins, const Node *node);

static void visit_name(Checker *checker, const List *builtins, const Node *name, const char *what) {
    if (find_binding(checker, name->text) || find_global(checker, name->text, (Span){0}))
        return;
    if (!list_has_text(builtins, name->text))
        unknown_name(checker, name, what);
}

// These arguments may be words, as in `colours = inferno`.
static bool is_word(const Node *callee, const Node *argument) {
    const Node *value = argument->kind == NODE_LABEL ? node_child(argument, 0) : argument;
    if (node_is_name(callee, "read"))
        return node_is_name(value, "up") || node_is_name(value, "down");
    return argument->kind == NODE_LABEL && value->kind == NODE_NAME &&
           (text_equal(argument->text, "colours") || text_equal(argument->text, "tracking"));
}

static void visit_call(Checker *checker, const List *builtins, const Node *call) {
    const Node *callee = node_child(call, 0);
    if (callee->kind == NODE_NAME)
        visit_name(checker, builtins, callee, "function");
    for (int k = 1; k < node_count(call); k++)
        if (!is_word(callee, node_child(call, k)))
            visit(checker, builtins, node_child(call, k));
}

static void visit(Checker *checker, const List *builtins, const Node *node) {
    Binding *outer = checker->at.bindings;
    if (node->kind == NODE_NAME) {
        visit_name(checker, builtins, node, "name");
    } else if (node->kind == NODE_CALL) {
        visit_call(checker, builtins, node);
    } else if (node->kind == NODE_FOR || node->kind == NODE_COMPREHENSION) {
        bool body_first = node->kind == NODE_COMPREHENSION;
        visit(checker, builtins, node_child(node, body_first));
        bind_name(checker, node->text, NULL);
        visit(checker, builtins, node_child(node, !body_first));
    } else if (node->kind == NODE_FIELD) {
        visit(checker, builtins, node_child(node, 0));
    } else if (node->kind != NODE_BOUNDARY) {
        EACH (Node, child, node->children)
            visit(checker, builtins, child);
    }
    checker->at.bindings = outer;
    if (node->kind == NODE_LET || node->kind == NODE_VAR || node->kind == NODE_FIELD)
        bind_name(checker, node->text, NULL);
}

void check_spelling(Checker *checker, const Global *function) {
    Context outer = enter(checker, function, PLACE_UNUSED);
    List *builtins = list_new();
    add_builtin_names(builtins);
    add_particle_names(checker, builtins);
    add_ray_names(checker, builtins);
    EACH (Node, parameter, parameters_of(function->node))
        bind_new(checker, parameter, NULL, NULL);
    visit(checker, builtins, node_child(function->node, 1));
    checker->at = outer;
}
