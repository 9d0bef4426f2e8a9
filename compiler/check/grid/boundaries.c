// Boundary rules, and their use in any expression that reads beyond the grid.
#include "check/checker.h"
#include "ir/boundary.h"

// Checks the rules that `values` can reach, and the rules that such rules read in turn.
static bool check_rules_for(Checker *checker, Span span, Expr *values, bool shifted_only, List *seen) {
    EACH (Expr, load, ir_find(values, OP_LOAD)) {
        const Global *field = map_get(checker->fields, load->ref);
        if (!field || !field->boundary || (shifted_only && !is_shifted(load)) || !list_add_once(seen, field))
            continue;
        if (field->boundary->progress == CHECKING)
            return fail(checker, span, "this reads '%s' outside the grid, and that rule needs this value: a cycle",
                        field->field->name);
        if (!check_global(checker, field->boundary))
            return false;
        for (int side = 0; side < SIDES; side++)
            if (field->field->rules[side] && !check_rules_for(checker, span, field->field->rules[side], false, seen))
                return false;
    }
    return true;
}

Expr *close_boundaries(Checker *checker, Span span, Expr *values, const List *assigned) {
    if (!values || !check_rules_for(checker, span, values, true, list_new()))
        return NULL;
    return lower_boundaries(grid_here(checker), flatten(values), assigned, span, checker->at.diagnostics);
}

static bool leads_inward(Checker *checker, Span span, Expr *rule, int side) {
    EACH (Expr, load, ir_find(rule, OP_LOAD))
        if (load->offset[side / 2] * (side % 2 ? 1 : -1) > 0)
            return fail(checker, span, "in a boundary rule '@' may only lead inward, but this leads out through %s",
                        side_names[side]);
    return true;
}

static void warn_if_periodic(Checker *checker, const Field *field, Span span, unsigned sides) {
    const Domain *grid = grid_here(checker);
    for (int side = 0; side < 2 * grid->dims; side++)
        if ((sides >> side & 1) && !grid->periodic[side / 2])
            return;
    diagnose_warning(checker->at.diagnostics, span,
                     "this rule is never used, as '%s' wraps round there: the grid is periodic; remove the rule, or "
                     "change the grid's 'periodic'",
                     field->name);
}

// A rule for one side wins over one for its axis, and that over `low` or `high`.
static bool set_rule(Checker *checker, Field *field, const Node *node, unsigned sides, int rank, int ranks[SIDES]) {
    const char *what = text_format("a boundary value of '%s'", field->name);
    Expr *rule = conform(checker, node->span, check_expression(checker, node), field->type, field->shape, what);
    if (rule)
        warn_if_periodic(checker, field, node->span, sides);
    for (int side = 0; rule && side < 2 * grid_here(checker)->dims; side++) {
        if (!(sides >> side & 1) || grid_here(checker)->periodic[side / 2] || ranks[side] > rank)
            continue;
        if (ranks[side] == rank)
            return fail(checker, node->span, "'%s' already has a rule for %s", field->name, side_names[side]);
        if (!leads_inward(checker, node->span, rule, side))
            return false;
        ranks[side] = rank;
        field->rules[side] = flatten(rule);
    }
    return rule;
}

bool check_rules(Checker *checker, Field *field, const Node *body) {
    int ranks[SIDES] = {0};
    if (body->kind != NODE_LIST)
        return set_rule(checker, field, body, ~0U, 1, ranks);
    bool sound = true;
    EACH (Node, line, body->children) {
        if (line->kind != NODE_ASSIGN || !text_equal(line->text, "=")) {
            sound = fail(checker, line->span, "a boundary block holds lines of the form side = value");
            continue;
        }
        int rank = 0;
        unsigned sides = sides_named(checker, node_child(line, 0), grid_here(checker)->dims, &rank);
        sound &= sides && set_rule(checker, field, node_child(line, 1), sides, rank, ranks);
    }
    return sound;
}

bool check_boundary(Checker *checker, Global *global) {
    Global *owner = find_global(checker, global->node->text, (Span){0});
    if (!check_global(checker, owner))
        return false;
    checker->at.grid = (Domain *)owner->field->domain;
    return check_rules(checker, owner->field, node_child(global->node, 0));
}
