// Named grids, and which grid an expression is on. `on` says so for a declaration; elsewhere the first field does.
#include "check/checker.h"

void declare_named_grid(Checker *checker, Global *global) {
    Span span = global->node->text_span;
    if (list_length(checker->named_grids) == MOST_NAMED_GRIDS) {
        fail(checker, span, "a model has at most %d named grids", MOST_NAMED_GRIDS);
        return;
    }
    global->grid = NEW(Domain, DOMAIN_BOX, list_length(checker->model->domains), .name = global->node->text);
    list_add(checker->model->domains, global->grid);
    list_add(checker->named_grids, global);
}

const char *grid_title(const Domain *grid) {
    return grid->name ? text_format("the grid '%s'", grid->name) : "the unnamed grid";
}

Domain *grid_called(Checker *checker, const Node *name) {
    const Global *global = name->kind == NODE_NAME ? find_global(checker, name->text, name->span) : NULL;
    return global ? global->grid : NULL;
}

bool move_to_grid(Checker *checker, const Node *declaration) {
    const Node *name = declaration->on;
    if (!name)
        return true;
    Domain *grid = node_is_name(name, "grid") ? &checker->model->grid : grid_called(checker, name);
    if (!grid)
        return is_declared(checker, name) ? fail(checker, name->span, "'%s' is not a grid", name->text)
                                          : unknown_name(checker, name, "grid");
    checker->at.grid = grid;
    return true;
}

Domain *grid_of_value(Expr *value) {
    const List *loads = value && (value->varies & VARIES_DATA) ? ir_find(value, OP_LOAD) : NULL;
    return list_length(loads) ? (Domain *)((const Expr *)list_at(loads, 0))->field->domain : NULL;
}

bool is_on_grid_here(Checker *checker, const Node *name, const Domain *grid) {
    if (grid == grid_here(checker))
        return true;
    return fail(checker, name->span,
                "'%s' is on %s, but this is on %s; sample(%s, position) interpolates between grids", name->text,
                grid_title(grid), grid_title(grid_here(checker)), name->text);
}

// ---- The grid of a text, which must be known before the text is evaluated

static Domain *grid_in(Checker *checker, const Node *node, List *hidden);

static Domain *grid_of_global(Checker *checker, Global *global) {
    const Node *node = global->node;
    if (global->has_implied_grid)
        return global->implied_grid;
    global->has_implied_grid = true;
    Context outer = checker->at;
    checker->at.module = global->module;
    checker->at.bindings = NULL;
    List *parameters = list_new();
    EACH (Node, parameter, node->kind == NODE_FUNCTION ? parameters_of(node) : NULL)
        list_add(parameters, parameter->text);
    Domain *named = node->on ? grid_called(checker, node->on) : NULL;
    if (node->kind == NODE_FIELD || node->on)
        global->implied_grid = named ? named : &checker->model->grid;
    else if (node->kind == NODE_LET || (node->kind == NODE_FUNCTION && !runs_things(checker, global)))
        global->implied_grid = grid_in(checker, list_last(node->children), parameters);
    checker->at = outer;
    return global->implied_grid;
}

static Domain *grid_of_name(Checker *checker, const char *name, const List *hidden) {
    if (list_has_text(hidden, name))
        return NULL;
    const Binding *binding = find_binding(checker, name);
    Global *global = binding ? NULL : find_global(checker, name, (Span){0});
    return binding ? grid_of_binding(binding) : global ? grid_of_global(checker, global) : NULL;
}

// Reductions and `sample` have grids of their own. A function's arguments count before its body.
static Domain *grid_of_call(Checker *checker, const Node *call, List *hidden) {
    const Node *callee = node_child(call, 0);
    const Global *own = find_callee(checker, callee);
    bool samples = node_is_name(callee, "sample") && !(own && own->node->kind == NODE_FUNCTION);
    Domain *grid = NULL;
    for (int k = 1 + samples; callee->kind == NODE_NAME && k < node_count(call) && !grid; k++)
        grid = grid_in(checker, node_child(call, k), hidden);
    return grid || callee->kind != NODE_NAME ? grid : grid_of_name(checker, callee->text, hidden);
}

static Domain *grid_in(Checker *checker, const Node *node, List *hidden) {
    meter_count(STEPS_OF_A_LOOKUP);
    if (node->kind == NODE_NAME)
        return grid_of_name(checker, node->text, hidden);
    if (node->kind == NODE_CALL)
        return grid_of_call(checker, node, hidden);
    if (node->kind == NODE_FOR || node->kind == NODE_COMPREHENSION)
        list_add(hidden, node->text);
    Domain *grid = node->kind == NODE_BOUNDARY ? grid_of_name(checker, node->text, hidden) : NULL;
    EACH (Node, child, node->children)
        grid = grid ? grid : grid_in(checker, child, hidden);
    if (node->kind == NODE_LET || node->kind == NODE_VAR)
        list_add(hidden, node->text);
    return grid;
}

Domain *grid_of_binding(const Binding *binding) {
    Domain *grid = grid_of_value(binding->value);
    return grid ? grid : binding->value && (binding->value->varies & VARIES_CELL) ? binding->grid : NULL;
}

Domain *follow_fields(Checker *checker, const Node *node) {
    Domain *outer = checker->at.grid;
    Domain *grid = list_length(checker->named_grids) && !checker->solver ? grid_in(checker, node, list_new()) : NULL;
    checker->at.grid = grid ? grid : outer;
    return outer;
}
