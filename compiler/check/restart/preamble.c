// A run block's preamble is what comes before it first loads or steps. A resumed run repeats it with its own
// settings, so a var or a field that is assigned only there is settled. A value assigned later *evolves*.
#include "check/restart/resuming.h"

typedef enum { IN_PREAMBLE, SKIPPED, RESUMED } RunPart; // a run that loads passes no SKIPPED statement

typedef struct {
    DefinitionGraph *graph;
    RunPart part;
    List *conditions; // the conditions and ranges that enclose the present statement
    List *switches;   // the conditions that enclose the loads
    Map *setting_up;  // the Definition of a var or a field -> the Definition of the statements that set it up
    Map *called;      // the stencils and rays
    int last_load;    // the place of the last load in the text
    bool computes;    // the run block steps or calls a kernel after its preamble
} RunWalk;

static bool calls_any(const Node *node, const char *const *names) {
    const Node *callee = node->kind == NODE_CALL ? node_child(node, 0) : NULL;
    if (callee && callee->kind == NODE_NAME && g_strv_contains(names, callee->text))
        return true;
    EACH (Node, child, node->children)
        if (calls_any(child, names))
            return true;
    return false;
}

static bool loads(const Node *node) {
    return calls_any(node, (const char *[]){"load", NULL});
}

static bool steps_in_functions(const RunWalk *walk, const Node *node) {
    const List *inlined = map_get(walk->graph->checker->unwritten, node);
    bool found = stmt_any(inlined, STMT_ADVANCE) || stmt_any(inlined, STMT_BATCHES);
    EACH (Node, child, node->children)
        found = found || steps_in_functions(walk, child);
    return found;
}

static bool steps(const RunWalk *walk, const Node *node) {
    return calls_any(node, (const char *[]){"advance", "eigenvalue", "fixed_source", NULL}) ||
           steps_in_functions(walk, node);
}

// A switch is a condition that decides whether the run loads. It `holds`, or not, in a run that loads.
typedef struct {
    const char *text;
    bool holds;
} Switch;

static Switch switch_of(const Node *condition, bool holds) {
    if (condition->kind == NODE_UNARY && text_equal(condition->text, "not"))
        return switch_of(node_child(condition, 0), !holds);
    return (Switch){span_text(condition->span), holds};
}

static void find_switches(RunWalk *walk, const Node *node, Definition *deciding) {
    if (node->kind == NODE_IF && loads(node)) {
        bool holds = loads(node_child(node, 1));
        Switch found = switch_of(node_child(node, 0), holds);
        if (!holds || node_count(node) < 3 || !loads(node_child(node, 2)))
            list_add(walk->switches, arena_copy(&found, sizeof found));
        add_uses(walk->graph, deciding, node_child(node, 0));
    }
    walk->last_load = is_load(node) ? node->span.begin : walk->last_load;
    EACH (Node, child, node->children)
        find_switches(walk, child, deciding);
}

static bool is_skipped(const RunWalk *walk, const Node *condition, bool if_it_holds) {
    Switch branch = switch_of(condition, if_it_holds);
    EACH (Switch, found, walk->switches)
        if (text_equal(found->text, branch.text) && found->holds != branch.holds)
            return true;
    return false;
}

static void use_statement(RunWalk *walk, Definition *user, const Node *statement) {
    user->digest = digest_syntax(walk->graph, user->digest, statement);
    add_uses(walk->graph, user, statement);
    EACH (Node, condition, walk->conditions)
        add_uses(walk->graph, user, condition);
}

static void assign(RunWalk *walk, Definition *target, const Node *statement) {
    target->traits |= walk->part == IN_PREAMBLE ? KOSHI_IS_SET_UP : KOSHI_EVOLVES;
    if (walk->part == RESUMED && statement->span.begin > walk->last_load)
        return;
    Definition *setting_up = map_get(walk->setting_up, target);
    if (!setting_up) {
        setting_up = add_definition(walk->graph, text_format("the setting of %s", target->name), KOSHI_OF_TEXT);
        setting_up->traits = KOSHI_SETS_UP;
        map_put(walk->setting_up, target, setting_up);
        list_add(target->uses, setting_up);
    }
    use_statement(walk, setting_up, statement);
}

static Definition *definition_of_field(DefinitionGraph *graph, const Field *field) {
    Global *global = map_get(graph->checker->fields, field);
    return global && field->role == FIELD_DECLARED ? definition_of(graph, global) : NULL;
}

static List *fields_assigned_by(const Stencil *stencil, const Ray *ray) {
    List *fields = list_new();
    EACH (Assignment, assignment, stencil ? stencil->assignments : NULL)
        list_add_once(fields, assignment->field);
    EACH (Field, field, ray ? ray->fields : NULL)
        list_add_once(fields, field);
    return fields;
}

// A load replaces a refined grid's mesh, and so every field that was assigned on it.
static void walk_kernel(RunWalk *walk, const Stencil *stencil, const Ray *ray, const Node *statement) {
    walk->computes |= walk->part == RESUMED;
    g_hash_table_add(walk->called, stencil ? (void *)stencil : (void *)ray);
    EACH (Field, field, fields_assigned_by(stencil, ray)) {
        Definition *definition = definition_of_field(walk->graph, field);
        if (!definition)
            continue;
        assign(walk, definition, statement);
        definition->traits |= walk->graph->checker->model->refinement ? KOSHI_EVOLVES : 0;
    }
}

static void walk_call(RunWalk *walk, const Node *call) {
    const Node *callee = node_child(call, 0);
    const Global *kernel =
        callee->kind == NODE_NAME ? find_global(walk->graph->checker, callee->text, (Span){0}) : NULL;
    if (is_kernel(kernel))
        walk_kernel(walk, kernel->stencil, kernel->ray, call);
}

static Definition *definition_of_var(DefinitionGraph *graph, const Symbol *var) {
    EACH (Global, global, var ? graph->checker->declarations : NULL)
        if (global->symbol == var)
            return definition_of(graph, global);
    return var == graph->checker->model->dt ? graph->dt : NULL;
}

// All that a function does counts as done by the statement that calls it, or by the condition of an `if` or a loop.
static void walk_unwritten(RunWalk *walk, const Node *node, const Node *cause) {
    EACH (Stmt, stmt, stmt_all(map_get(walk->graph->checker->unwritten, node))) {
        Definition *var = definition_of_var(walk->graph, assigned_by(stmt));
        if (var)
            assign(walk, var, cause);
        if (stmt->kind == STMT_STENCIL || stmt->kind == STMT_SWEEP)
            walk_kernel(walk, stmt->kind == STMT_STENCIL ? stmt->ref : NULL,
                        stmt->kind == STMT_SWEEP ? stmt->ref : NULL, cause);
    }
}

static void walk_assignment(RunWalk *walk, const Node *node) {
    DefinitionGraph *graph = walk->graph;
    const Node *root = assignment_root(node_child(node, 0));
    if (root->kind != NODE_NAME)
        return;
    Global *global = find_global(graph->checker, root->text, (Span){0});
    Definition *local = map_get(graph->of_locals, root->text);
    if (local && walk->part != RESUMED)
        use_statement(walk, local, node);
    if (global ? global->node->kind == NODE_VAR : text_equal(root->text, "dt"))
        assign(walk, global ? definition_of(graph, global) : graph->dt, node);
}

static void walk_local(RunWalk *walk, const Node *node) {
    Definition *local = add_definition(walk->graph, text_format("%s in run", node->text), KOSHI_OF_TEXT);
    local->traits = KOSHI_SETS_UP;
    use_statement(walk, local, node);
    map_put(walk->graph->of_locals, node->text, local);
}

static void walk_statement(RunWalk *walk, const Node *node);

static void walk_if(RunWalk *walk, const Node *node) {
    RunPart before = walk->part, after = before;
    list_add(walk->conditions, node_child(node, 0));
    for (int k = 1; k < node_count(node); k++) {
        bool skipped = is_skipped(walk, node_child(node, 0), k == 1);
        walk->part = skipped ? SKIPPED : before;
        walk_statement(walk, node_child(node, k));
        after = skipped ? after : MAX(after, walk->part);
    }
    list_truncate(walk->conditions, list_length(walk->conditions) - 1);
    walk->part = after;
}

static void walk_body(RunWalk *walk, const Node *node) {
    list_add(walk->conditions, node_child(node, 0));
    walk_statement(walk, node_child(node, 1));
    list_truncate(walk->conditions, list_length(walk->conditions) - 1);
}

// Outputs and requirements before the load act on no result.
static void walk_statement(RunWalk *walk, const Node *node) {
    bool is_compound = node->kind == NODE_LIST || node->kind == NODE_IF;
    if (!is_compound && walk->part == IN_PREAMBLE && (loads(node) || steps(walk, node)))
        walk->part = RESUMED;
    bool has_body = node->kind == NODE_FOR || node->kind == NODE_WHILE || node->kind == NODE_BLOCK;
    if (walk->part == RESUMED && node->kind != NODE_LIST && !is_require(node)) {
        add_uses(walk->graph, walk->graph->acting, has_body || is_compound ? node_child(node, 0) : node);
        walk->computes |= !is_compound && steps(walk, has_body ? node_child(node, 0) : node);
    }
    walk_unwritten(walk, node, has_body || node->kind == NODE_IF ? node_child(node, 0) : node);
    if (node->kind == NODE_IF)
        walk_if(walk, node);
    else if (has_body)
        walk_body(walk, node);
    else if (node->kind == NODE_CALL)
        walk_call(walk, node);
    else if (node->kind == NODE_ASSIGN)
        walk_assignment(walk, node);
    else if ((node->kind == NODE_LET || node->kind == NODE_VAR || node->kind == NODE_FIELD) && walk->part != RESUMED)
        walk_local(walk, node);
    EACH (Node, statement, node->kind == NODE_LIST ? node->children : NULL)
        walk_statement(walk, statement);
}

// Tallies assign fields too, and a program that embeds the model may call a stencil that the run block does not.
static void add_other_assignments(const RunWalk *walk) {
    DefinitionGraph *graph = walk->graph;
    EACH (Global, global, graph->checker->declarations) {
        bool is_spare =
            !g_hash_table_contains(walk->called, global->stencil ? (void *)global->stencil : (void *)global->ray);
        List *fields = is_spare ? fields_assigned_by(global->stencil, global->ray) : list_new();
        if (global->tally && tally_is_on_grid(global->tally))
            list_add(fields, global->tally->fields[STATISTIC_MEAN]);
        EACH (Field, field, fields)
            if (definition_of_field(graph, field))
                definition_of_field(graph, field)->traits |= KOSHI_EVOLVES;
    }
}

// A value that depends on whether the run loads differs from an unbroken run's, so it counts as evolving.
static void mark_switches(DefinitionGraph *graph, Definition *deciding) {
    EACH (Definition, definition, used_from(deciding, false))
        definition->traits |=
            definition->kind == KOSHI_OF_PARAM || definition->kind == KOSHI_OF_TEXT ? KOSHI_SWITCH : 0;
    EACH (Definition, definition, graph->all) {
        bool holds_values = definition->kind == KOSHI_OF_VAR || definition->kind == KOSHI_OF_FIELD;
        List *reached = holds_values && !(definition->traits & KOSHI_EVOLVES) ? used_from(definition, false) : NULL;
        EACH (Definition, used, reached)
            definition->traits |= used->traits & KOSHI_SWITCH ? KOSHI_EVOLVES : 0;
    }
    list_add(graph->acting->uses, deciding);
}

bool trace_run_block(DefinitionGraph *graph) {
    const Global *run = graph->checker->run;
    RunWalk walk = {graph, IN_PREAMBLE, list_new(), list_new(), map_new(), .called = map_new()};
    Definition *deciding = NEW(Definition, .uses = list_new());
    graph->checker->at.module = run->module;
    graph->is_in_run = true;
    find_switches(&walk, run->node, deciding);
    walk_statement(&walk, node_child(run->node, 1));
    find_switches(&walk, run->node, deciding); // again, now that the run block's own names are known
    trace_globals(graph);
    add_other_assignments(&walk);
    // A run block that computes nothing after its load has done its work in the preamble.
    EACH (Definition, definition, walk.computes ? NULL : graph->all)
        definition->traits |= definition->traits & KOSHI_IS_SET_UP && definition != graph->dt ? KOSHI_EVOLVES : 0;
    mark_switches(graph, deciding);
    return walk.computes;
}
