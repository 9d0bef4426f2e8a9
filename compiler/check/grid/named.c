// Named grids, and the declarations and values that are on them.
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

static Domain *grid_of_value(Expr *value) {
    const List *loads = value && (value->varies & VARIES_DATA) ? ir_find(value, OP_LOAD) : NULL;
    return list_length(loads) ? (Domain *)((const Expr *)list_at(loads, 0))->field->domain : NULL;
}

bool is_on_grid_here(Checker *checker, const Node *name, const Domain *grid) {
    if (grid == grid_here(checker))
        return true;
    const char *text = span_text(name->span);
    return fail(
        checker, name->span,
        "'%s' is on %s, but this is on %s; sample(%s, position) interpolates it, and %s.max(%s) or the like reduces it",
        text, grid_title(grid), grid_title(grid_here(checker)), text, grid->name ? grid->name : "grid", text);
}

Domain *grid_of_binding(const Binding *binding) {
    Domain *grid = grid_of_value(binding->value);
    return grid ? grid : binding->value && (binding->value->varies & VARIES_CELL) ? binding->grid : NULL;
}

Domain *grid_before_member(Checker *checker, const Node *member) {
    const Node *name = node_child(member, 0);
    return node_is_name(name, "grid") ? &checker->model->grid : grid_called(checker, name);
}

Expr *check_grid_member(Checker *checker, const Node *member) {
    Domain *outer = checker->at.grid;
    checker->at.grid = grid_before_member(checker, member);
    Expr *value = grid_name(checker, member);
    checker->at.grid = outer;
    if (value && (value->varies & VARIES_CELL))
        return fail(checker, member->span, "a grid has no one '%s'; write that alone, in an expression on the grid",
                    member->text);
    return value;
}
