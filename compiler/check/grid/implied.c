// The grid that a text is on, which must be known before it is evaluated. That is the grid of the first field that it
// reads directly, which is to say outside any reduction or sampled expression.
#include "check/checker.h"

enum { MOST_TOLD_PARAMETERS = 64 }; // any more count as read directly

static uint64_t parameters_read(Checker *checker, Global *function, Closeness closeness);

// Is that child of a call read, at least as closely as this?
static bool is_read(Checker *checker, const Node *call, int child, Closeness closeness) {
    const Node *callee = node_child(call, 0), *argument = node_child(call, child);
    Global *global = find_callee(checker, &(Node){callee->kind, .text = callee->text});
    if (callee->kind != NODE_NAME || (closeness == DIRECTLY && runs_things(checker, global)))
        return closeness == OR_REDUCED;
    if (!is_declared_function(global) && !is_kernel(global))
        return child > 1 || !node_is_name(callee, "sample");
    const List *parameters = parameters_of(global->node);
    int place = child - 1;
    for (int k = 0; argument->kind == NODE_LABEL && k < list_length(parameters); k++)
        place = text_equal(((const Node *)list_at(parameters, k))->text, argument->text) ? k : place;
    return place >= MOST_TOLD_PARAMETERS || (parameters_read(checker, global, closeness) >> place & 1);
}

static bool reads_name(Checker *checker, const Node *node, const char *name, Closeness closeness) {
    meter_count(STEPS_OF_A_LOOKUP);
    bool is_call = node->kind == NODE_CALL;
    for (int k = is_call; k < node_count(node); k++)
        if ((!is_call || is_read(checker, node, k, closeness)) &&
            reads_name(checker, node_child(node, k), name, closeness))
            return true;
    return node_is_name(node, name);
}

static Context enter_text_of(Checker *checker, const Global *global) {
    Context outer = checker->at;
    checker->at.module = global->module;
    checker->at.bindings = NULL;
    return outer;
}

// A bit for each.
static uint64_t parameters_read(Checker *checker, Global *function, Closeness closeness) {
    Implied *implied = &function->implied;
    if (implied->knows_parameters[closeness])
        return implied->parameters[closeness];
    implied->knows_parameters[closeness] = true;
    Context outer = enter_text_of(checker, function);
    const List *parameters = parameters_of(function->node);
    for (int k = 0; k < MIN(list_length(parameters), MOST_TOLD_PARAMETERS); k++)
        if (reads_name(checker, node_child(function->node, 1), ((const Node *)list_at(parameters, k))->text, closeness))
            implied->parameters[closeness] |= (uint64_t)1 << k;
    checker->at = outer;
    return implied->parameters[closeness];
}

static Domain *grid_in(Checker *checker, const Node *node, List *hidden);

static Domain *grid_of_global(Checker *checker, Global *global) {
    const Node *node = global->node;
    Implied *implied = &global->implied;
    if (implied->knows_grid)
        return implied->grid;
    implied->knows_grid = true;
    Context outer = enter_text_of(checker, global);
    List *parameters = list_new();
    EACH (Node, parameter, is_declared_function(global) ? parameters_of(node) : NULL)
        list_add(parameters, parameter->text);
    Domain *named = node->on ? grid_called(checker, node->on) : NULL;
    if (node->kind == NODE_FIELD || node->on)
        implied->grid = named ? named : &checker->model->grid;
    else if (node->kind == NODE_LET || (is_declared_function(global) && !runs_things(checker, global)))
        implied->grid = grid_in(checker, list_last(node->children), parameters);
    checker->at = outer;
    return implied->grid;
}

static Domain *grid_of_name(Checker *checker, const char *name, const List *hidden) {
    if (list_has_text(hidden, name))
        return NULL;
    const Binding *binding = find_binding(checker, name);
    Global *global = binding ? NULL : find_global(checker, name, (Span){0});
    return binding ? grid_of_binding(binding) : global ? grid_of_global(checker, global) : NULL;
}

static Domain *grid_of_arguments(Checker *checker, const Node *call, List *hidden, Closeness closeness) {
    Domain *grid = NULL;
    for (int k = 1; k < node_count(call) && !grid; k++)
        grid = is_read(checker, call, k, closeness) ? grid_in(checker, node_child(call, k), hidden) : NULL;
    return grid;
}

// A function's arguments count before its body.
static Domain *grid_of_call(Checker *checker, const Node *call, List *hidden) {
    const Node *callee = node_child(call, 0);
    Domain *grid = grid_of_arguments(checker, call, hidden, DIRECTLY);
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

// The library's solver stays on its unknown's grid.
static bool can_move(const Checker *checker) {
    return list_length(checker->named_grids) && !checker->solver && !for_particles(checker);
}

static Domain *move_to(Checker *checker, Domain *grid) {
    Domain *outer = grid_here(checker);
    checker->at.grid = grid ? grid : outer;
    return outer;
}

Domain *follow_fields(Checker *checker, const Node *node) {
    return move_to(checker, can_move(checker) ? grid_in(checker, node, list_new()) : NULL);
}

Domain *follow_arguments(Checker *checker, const Node *call) {
    Domain *grid = can_move(checker) ? grid_of_call(checker, call, list_new()) : NULL;
    return move_to(checker,
                   grid || !can_move(checker) ? grid : grid_of_arguments(checker, call, list_new(), OR_REDUCED));
}
