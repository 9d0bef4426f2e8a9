// The named parts of a model, with a digest of each and the parts that it uses. This works on the syntax tree and not
// on the IR, so a digest is the same in every release and under any layout of the text, and consts keep their names.
#include "check/restart/resuming.h"
#include "core/digest.h"

Definition *add_definition(DefinitionGraph *graph, const char *name, KoshiDefinitionKind kind) {
    int namesakes = GPOINTER_TO_INT(map_get(graph->names, name));
    map_put(graph->names, name, GINT_TO_POINTER(namesakes + 1));
    Definition *definition = NEW(Definition, namesakes ? text_format("%s.%d", name, namesakes + 1) : name, kind,
                                 .digest = KOSHI_FIRST_DIGEST, .uses = list_new(), .index = list_length(graph->all));
    list_add(graph->all, definition);
    return definition;
}

static uint64_t digest_number(uint64_t digest, int64_t number) {
    return koshi_digest_bytes(digest, &(int64_t){GINT64_TO_LE(number)}, sizeof number);
}

static uint64_t digest_text(uint64_t digest, const char *text) {
    return koshi_digest_bytes(digest, text ? text : "", text ? strlen(text) + 1 : 1);
}

static const Stmt *grid_read_by(const DefinitionGraph *graph, const Node *node) {
    bool is_read = node->kind == NODE_CALL &&
                   (node_is_name(node_child(node, 0), "read") || node_is_name(node_child(node, 0), "distance_to"));
    return is_read ? map_get(graph->reads, span_text(node->span)) : NULL;
}

// The samples stand for the arguments of a `read`, so a data file may move.
uint64_t digest_syntax(const DefinitionGraph *graph, uint64_t digest, const Node *node) {
    if (grid_read_by(graph, node))
        return digest_text(digest, "read");
    bool is_number = node->kind == NODE_INT || node->kind == NODE_REAL;
    digest = digest_text(digest, is_number ? text_format("%a", g_ascii_strtod(node->text, NULL)) : node->text);
    digest = digest_number(digest, node_count(node));
    EACH (Node, child, node->children)
        digest = digest_syntax(graph, digest, child);
    return node->on ? digest_syntax(graph, digest, node->on) : digest;
}

// Gives the same digest as the array does when it is spelt out.
static uint64_t digest_data(uint64_t digest, const KoshiShape *shape, int index, const Datum **next) {
    if (index == shape->rank)
        return digest_number(digest, (*next)++->integer);
    for (int64_t k = 0; k < shape->length[index]; k++)
        digest = digest_data(digest, shape, index + 1, next);
    return digest_number(digest, shape->length[index]);
}

static uint64_t digest_value(uint64_t digest, const Expr *value) {
    const Data *data = value->ref;
    if (value->op == OP_DATA)
        return digest_data(digest, &data->shape, 0, &(const Datum *){data->values});
    int64_t bits = value->integer;
    for (int k = 0; k < value->count; k++)
        digest = digest_value(digest, value->args[k]);
    if (ir_is_array(value))
        return digest_number(digest, value->count);
    if (type_is_real(value->type))
        memcpy(&bits, &value->real, sizeof bits);
    return value->type == KOSHI_STRING ? digest_text(digest, value->ref) : digest_number(digest, bits);
}

static const char *name_of(const Node *node) {
    const char *kind = node->kind == NODE_BOUNDARY ? "boundary"
                       : node->kind == NODE_BLOCK  ? node_child(node, 0)->text
                                                   : NULL;
    return kind && node->text ? text_format("%s %s", kind, node->text) : kind ? kind : node->text;
}

// A table is a const, and its value is all that matters of it. The standard library changes only with the release.
Definition *definition_of(DefinitionGraph *graph, Global *global) {
    Definition *definition = map_get(graph->of_globals, global);
    if (definition)
        return definition;
    const Node *node = global->node;
    KoshiDefinitionKind kind = global->field              ? KOSHI_OF_FIELD
                               : !global->symbol          ? KOSHI_OF_TEXT
                               : node->kind == NODE_PARAM ? KOSHI_OF_PARAM
                                                          : KOSHI_OF_VAR;
    definition = add_definition(graph, name_of(node), kind);
    map_put(graph->of_globals, global, definition);
    list_add(graph->untraced, global);
    definition->symbol = global->symbol;
    definition->field = global->field;
    if (node->kind == NODE_CONST && global->value)
        definition->digest = digest_value(definition->digest, global->value);
    else if (!is_of_library(graph->checker, global->module))
        definition->digest = digest_syntax(graph, definition->digest, node);
    return definition;
}

static void use_global(DefinitionGraph *graph, Definition *user, Global *global) {
    if (global)
        list_add(user->uses, definition_of(graph, global));
}

// A name that a function's own hides counts too. That only makes a change seem to reach further than it does.
static void use_name(DefinitionGraph *graph, Definition *user, const char *name) {
    Checker *checker = graph->checker;
    if (graph->is_in_run && map_get(graph->of_locals, name))
        list_add(user->uses, map_get(graph->of_locals, name));
    Global *global = find_global(checker, name, (Span){0});
    use_global(graph, user, global);
    if (!global && text_equal(name, "dt"))
        list_add(user->uses, graph->dt);
    if (!global && text_equal(name, "matter"))
        use_global(graph, user, checker->geometry);
    if (!global && text_equal(name, "random"))
        use_global(graph, user, find_seed(checker));
}

// What decides the arguments counts as acting, so that a new path is never refused for itself.
static void use_data(DefinitionGraph *graph, Definition *user, const Node *call, const Stmt *read) {
    Definition *data = add_definition(graph, text_format("the data of %s", user->name), KOSHI_OF_DATA);
    data->read = read->span;
    list_add(user->uses, data);
    EACH (Node, argument, call->children)
        add_uses(graph, graph->acting, argument);
}

void add_uses(DefinitionGraph *graph, Definition *user, const Node *node) {
    const Stmt *read = user == graph->acting ? NULL : grid_read_by(graph, node);
    if (read)
        use_data(graph, user, node, read);
    if (node->on)
        add_uses(graph, user, node->on);
    else if (node->kind == NODE_NAME)
        use_name(graph, user, node->text);
    else
        EACH (Node, child, node->children)
            add_uses(graph, user, child);
}

void trace_globals(DefinitionGraph *graph) {
    Module *module = graph->checker->at.module;
    bool was_in_run = graph->is_in_run;
    graph->is_in_run = false;
    EACH (Global, global, graph->untraced) {
        graph->checker->at.module = global->module;
        if (global != graph->checker->run)
            add_uses(graph, definition_of(graph, global), global->node);
    }
    graph->untraced = list_new();
    graph->checker->at.module = module;
    graph->is_in_run = was_in_run;
}

List *used_from(Definition *start, bool through_evolving) {
    List *reached = list_new();
    Map *seen = map_new();
    list_add(reached, start);
    g_hash_table_add(seen, start);
    EACH (Definition, user, reached)
        EACH (Definition, used, user->uses)
            if ((through_evolving || !(used->traits & KOSHI_EVOLVES)) && g_hash_table_add(seen, used))
                list_add(reached, used);
    return reached;
}

static bool is_of_particles(const Node *node) {
    static const char *const kinds[] = {"material", "geometry", "particle", "source", "tally", NULL};
    return node->kind == NODE_BLOCK && g_strv_contains(kinds, node_child(node, 0)->text);
}

// A let, a function or a const of an import is listed only if something uses it.
static void add_globals(DefinitionGraph *graph, Definition *transport) {
    EACH (Global, global, graph->checker->declarations) {
        const Node *node = global->node;
        bool acts = node->kind == NODE_BOUNDARY || (node->kind == NODE_BLOCK && !is_kernel(global));
        if (global->symbol || global->field || node->kind == NODE_BLOCK || (node->kind == NODE_CONST && global->value))
            definition_of(graph, global);
        use_global(graph, graph->acting, acts ? global : NULL);
        use_global(graph, transport, is_of_particles(node) ? global : NULL);
    }
    use_global(graph, graph->acting, find_seed(graph->checker));
    trace_globals(graph);
}

static void mark_reach(Definition *start, unsigned trait) {
    EACH (Definition, definition, used_from(start, false))
        definition->traits |= trait;
}

// The statements that set a value up are left out, as an edit may just have moved them.
static void mark_only_initial(DefinitionGraph *graph) {
    Definition initial = {.uses = list_new()};
    EACH (Definition, definition, graph->all)
        if (definition->traits & KOSHI_EVOLVES) {
            definition->traits |= KOSHI_ONLY_INITIAL;
            list_extend(initial.uses, definition->uses);
        }
    mark_reach(&initial, KOSHI_ONLY_INITIAL);
    EACH (Definition, definition, used_from(graph->acting, false))
        definition->traits &= ~(unsigned)KOSHI_ONLY_INITIAL;
    EACH (Definition, definition, graph->all)
        definition->traits &= definition->traits & KOSHI_SETS_UP ? ~(unsigned)KOSHI_ONLY_INITIAL : ~0U;
}

// Batches with another seed are still batches of the same problem.
static void mark_transport(DefinitionGraph *graph, Definition *transport) {
    Global *seed = find_seed(graph->checker);
    mark_reach(transport, KOSHI_IN_TRANSPORT);
    if (seed)
        definition_of(graph, seed)->traits &= ~(unsigned)KOSHI_IN_TRANSPORT;
}

List *list_definitions(Checker *checker) {
    DefinitionGraph graph = {
        checker,        list_new(),     list_new(),     map_new(),
        map_new_text(), map_new_text(), map_new_text(), .acting = NEW(Definition, .uses = list_new())};
    Definition transport = {.uses = list_new()};
    EACH (Stmt, stmt, stmt_find(checker->model->start, STMT_READ))
        map_put(graph.reads, span_text(stmt->span), stmt);
    graph.dt = add_definition(&graph, "dt", KOSHI_OF_VAR);
    graph.dt->symbol = checker->model->dt;
    list_add(graph.acting->uses, graph.dt);
    add_globals(&graph, &transport);
    if (trace_run_block(&graph))
        mark_only_initial(&graph);
    mark_transport(&graph, &transport);
    return graph.all;
}
