// The top level of a model: declares everything, then checks each declaration.
#include "check/restart/resuming.h"
#include "check/run/unread.h"
#include "ir/origin.h"
#include "ir/snapshots.h"

static Global *add_declaration(Checker *checker, Node *node) {
    Global *global = NEW(Global, .node = node, .module = checker->at.module);
    list_add(checker->declarations, global);
    if (is_block(node, "ray"))
        list_add(checker->rays, global);
    return global;
}

static void report_twice(Checker *checker, Span span, const char *message, const Global *first) {
    fail(checker, span, "%s", message);
    diagnose(checker->diagnostics, SEVERITY_NOTE, first->node->text_span, "the first is here");
}

static void declare_named(Checker *checker, Node *node) {
    Global *earlier = map_get(checker->at.module->globals, node->text);
    if (text_equal(node->text, "t") || text_equal(node->text, "dt") || text_equal(node->text, "step"))
        fail(checker, node->text_span, "'%s' belongs to the clock and can't be declared at top level", node->text);
    else if (earlier)
        report_twice(checker, node->text_span, text_format("'%s' is declared twice", node->text), earlier);
    else
        map_put(checker->at.module->globals, node->text, add_declaration(checker, node));
    if (is_block(node, "grid") && !earlier && map_get(checker->at.module->globals, node->text))
        declare_named_grid(checker, list_last(checker->declarations));
}

static void declare_single(Checker *checker, Node *node, Global **slot) {
    const Node *head = node_child(node, 0);
    if (node->text)
        fail(checker, node->text_span, "a %s block has no name", head->text);
    if (*slot)
        report_twice(checker, head->span, text_format("a model has one %s block", head->text), *slot);
    else
        *slot = add_declaration(checker, node);
    node->text_span = head->span;
}

// Each file may have one, and check_particle merges them.
static void declare_particle(Checker *checker, Node *node) {
    Global *own = NULL;
    EACH (Global, global, checker->declarations)
        own = is_block(global->node, "particle") && global->module == checker->at.module ? global : own;
    declare_single(checker, node, &own);
    checker->particle = checker->particle ? checker->particle : own;
}

static void declare_block(Checker *checker, Node *node) {
    static const char *const kinds[] = {"grid",   "run",   "geometry", "particle", "stencil",  "material",
                                        "source", "tally", "ray",      "refine",   "transfer", NULL};
    const Node *head = node_child(node, 0);
    if (node_count(node) > 2 && !is_block(node, "stencil"))
        fail(checker, node_child(node, 2)->span, "only a function or a stencil has parameters");
    if (node->on && !is_block(node, "stencil"))
        fail(checker, node->on->span, "only a field or a stencil is declared on a grid");
    if (is_block(node, "grid") && !node->text)
        declare_single(checker, node, &checker->grid);
    else if (is_block(node, "refine"))
        declare_single(checker, node, &checker->refine);
    else if (is_block(node, "run"))
        declare_single(checker, node, &checker->run);
    else if (is_block(node, "geometry"))
        declare_single(checker, node, &checker->geometry);
    else if (is_block(node, "particle"))
        declare_particle(checker, node);
    else if (head->kind != NODE_NAME)
        fail(checker, head->span, "this belongs in the run block");
    else if (!g_strv_contains(kinds, head->text))
        fail(checker, head->span, "unknown kind of block '%s'%s", head->text, suggestion(head->text, list_of(kinds)));
    else if (!node->text)
        fail(checker, head->span, "a %s needs a name", head->text);
    else if (is_block(node, "transfer"))
        add_declaration(checker, node);
    else
        declare_named(checker, node);
}

static void declare_precision(Checker *checker, const Node *node) {
    const Node *key = node_child(node, 0);
    if (!node_is_name(key, "precision") || !text_equal(node->text, "=")) {
        fail(checker, key->span, "a top-level value is declared with const, param, let, var or field");
        return;
    }
    const char *word = check_word(checker, node_child(node, 1), (const char *[]){"f32", "f64", NULL});
    checker->model->real = text_equal(word, "f64") ? KOSHI_F64 : KOSHI_F32;
}

static void declare(Checker *checker, Node *node) {
    switch (node->kind) {
    case NODE_CONST:
    case NODE_PARAM:
    case NODE_LET:
    case NODE_VAR:
    case NODE_FIELD:
    case NODE_FUNCTION: declare_named(checker, node); break;
    case NODE_BLOCK: declare_block(checker, node); break;
    case NODE_ASSIGN: declare_precision(checker, node); break;
    case NODE_IMPORT: break;
    default:
        if (node->kind == NODE_BOUNDARY || is_require(node))
            add_declaration(checker, node);
        else
            fail(checker, node->span, "this belongs in the run block; the top level holds declarations");
    }
}

// A boundary or a transfer.
static void attach_to_field(Checker *checker, Global *rules) {
    const Node *node = rules->node;
    bool is_boundary = node->kind == NODE_BOUNDARY;
    checker->at.module = rules->module;
    Global *field = find_global(checker, node->text, node->text_span);
    Global **slot = !field ? NULL : is_boundary ? &field->boundary : &field->transfer_block;
    if (!field)
        unknown_name(checker, node, "field");
    else if (field->node->kind != NODE_FIELD)
        fail(checker, node->text_span, "'%s' is not a field, so it has no %s", node->text,
             is_boundary ? "boundary" : "transfer");
    else if (*slot)
        report_twice(checker, node->text_span,
                     text_format("'%s' has two %s", node->text, is_boundary ? "boundaries" : "transfers"), *slot);
    else
        *slot = rules;
    if (!field || *slot != rules)
        rules->progress = FAILED;
}

static void set_precision(Checker *checker) {
    EACH (Setting, setting, checker->options->settings) {
        if (!text_equal(setting->name, "precision") || find_global(checker, "precision", (Span){0}))
            continue;
        setting->used = true;
        checker->model->real = text_equal(setting->value, "f64") ? KOSHI_F64 : KOSHI_F32;
        if (!text_equal(setting->value, "f64") && !text_equal(setting->value, "f32"))
            diagnose_usage(checker->diagnostics, "--set precision=%s: it is f32 or f64", setting->value);
    }
}

static void check_setting_names(Checker *checker) {
    List *names = list_new();
    EACH (Global, global, checker->declarations)
        if (global->node->kind == NODE_CONST || global->node->kind == NODE_PARAM)
            list_add(names, global->node->text);
    EACH (Setting, setting, checker->options->settings) {
        const Global *global = find_global(checker, setting->name, (Span){0});
        if (!setting->used && (!global || (global->node->kind != NODE_CONST && global->node->kind != NODE_PARAM)))
            diagnose_usage(checker->diagnostics, "--set %s: the model has no param or const of that name%s",
                           setting->name, suggestion(setting->name, names));
    }
}

// Nothing else would find the errors of a let that is never used.
static void check_unused_let(Checker *checker, const Global *let) {
    Context outer = enter(checker, let, PLACE_PARTICLE);
    checker->at.diagnostics = diagnostics_new();
    checker->at.block = list_new();
    checker->at.event = NEW(Event, .end = NULL);
    checker->at.in_expression = true;
    if (!checker->geometry || !check_value(checker, node_child(let->node, 0))) {
        enter(checker, let, PLACE_UNUSED);
        follow_fields(checker, let->node);
        check_value(checker, node_child(let->node, 0));
    }
    checker->at = outer;
}

static bool is_checked_at_calls(const Global *global) {
    return global->node->kind == NODE_FUNCTION || (is_kernel(global) && list_length(parameters_of(global->node)));
}

// A library's particle is of no concern to a model without a geometry.
static bool is_checked_unasked(const Checker *checker, const Global *global) {
    NodeKind kind = global->node->kind;
    bool own = global->module->source == checker->model->source;
    if (is_block(global->node, "particle"))
        return global == checker->particle && (own || checker->geometry);
    return kind != NODE_LET && !is_checked_at_calls(global) && (own || kind != NODE_CONST);
}

static void check_declarations(Checker *checker) {
    // A failed requirement should stop a run before anything costly starts.
    EACH (Global, global, checker->declarations)
        if (is_require(global->node))
            check_global(checker, global);
    EACH (Global, global, checker->declarations)
        if (is_checked_unasked(checker, global))
            check_global(checker, global);
    check_materials(checker);
    EACH (Global, global, checker->declarations)
        if (global->node->kind == NODE_LET && !global->used && global->module->source == checker->model->source)
            check_unused_let(checker, global);
    EACH (Global, global, checker->declarations)
        if (is_checked_at_calls(global))
            check_spelling(checker, global);
    // A const of an import that the model sets but never uses still has its value checked.
    EACH (Setting, setting, checker->options->settings)
        if (!setting->used && find_global(checker, setting->name, (Span){0}))
            check_global(checker, find_global(checker, setting->name, (Span){0}));
}

// The file's name, as a C identifier.
static const char *model_name(const char *path) {
    char *name = arena_adopt(g_path_get_basename(path), g_free), *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    if (!name[strspn(name, "_")])
        return "model";
    // NAME is also a file and a goal of make, and NAME_create a function beside those of the libraries.
    static const char *const owned[] = {"main", "clean", "Makefile", "makefile", "nc", "cairo", "pthread", NULL};
    bool taken = g_strv_contains(owned, name) || g_str_has_prefix(name, "koshi");
    return g_ascii_isalpha(name[0]) && !taken ? name : text_format("model_%s", name);
}

static Symbol *clock_symbol(const char *name, Member member) {
    Symbol *symbol = symbol_in_state(name, SYMBOL_VAR, member, -1);
    symbol->unsteady = member != CLOCK_DT;
    return symbol;
}

static Model *model_new(const char *path) {
    Model *model = NEW(Model, .name = model_name(path), .real = KOSHI_F32, .t = clock_symbol("t", CLOCK_T),
                       .dt = clock_symbol("dt", CLOCK_DT), .step = clock_symbol("step", CLOCK_STEP),
                       .params = list_new(), .symbols = list_new(), .globals = list_new(), .counters = list_new(),
                       .fields = list_new(), .stencils = list_new(), .solvers = list_new(), .snapshots = list_new(),
                       .rays = list_new(), .setup = list_new(), .start = list_new());
    model->domains = list_of_one(&model->grid);
    return model;
}

static void check_modules(Checker *checker) {
    EACH (Module, module, checker->modules) {
        checker->at.module = module;
        EACH (Node, node, module->tree->children)
            declare(checker, node);
    }
    EACH (Global, global, checker->declarations)
        if (global->node->kind == NODE_BOUNDARY || is_block(global->node, "transfer"))
            attach_to_field(checker, global);
    if (checker->refine)
        checker->model->refinement = refinement_new(checker->refine->node->text_span);
    checker->at.module = list_last(checker->modules);
    declare_particle_state(checker);
    set_precision(checker);
    check_setting_names(checker);
    if (diagnostics_status(checker->diagnostics) != KOSHI_USAGE_FAULT)
        check_declarations(checker);
    warn_of_hidden_names(checker);
    if (diagnostics_status(checker->diagnostics) != KOSHI_OK)
        return;
    review_results(checker);
    if (checker->model->refinement)
        review_levels(checker);
    follow_time_steps(checker);
}

Model *check_file(const char *path, const CheckOptions *options, Diagnostics *diagnostics) {
    Checker *checker =
        NEW(Checker, options, diagnostics, model_new(path), .modules = list_new(), .declarations = list_new(),
            .fields = map_new(), .defaults = map_new(), .inputs = map_new(), .repeats = map_new(),
            .instances = map_new(), .unwritten = map_new(), .divergences = map_new(), .unshifted = map_new(),
            .doubts = list_new(), .rays = list_new(), .named_grids = list_new());
    checker->at = (Context){.diagnostics = diagnostics, .guard = ir_bool(true), .counters = list_new()};
    Module *main = load_model(checker, path);
    if (!main || diagnostics_status(diagnostics) != KOSHI_OK)
        return NULL;
    checker->model->source = main->source;
    check_within_budget(checker, check_modules);
    if (diagnostics_status(diagnostics) != KOSHI_OK)
        return NULL;
    trace_provenance(checker);
    take_snapshots(checker->model, checker->model->start);
    take_snapshots(checker->model, checker->model->run);
    check_within_budget(checker, expand_solves);
    if (diagnostics_status(diagnostics) != KOSHI_OK)
        return NULL;
    settle_fields(checker->model);
    measure_from_origin(checker->model);
    return checker->model;
}
