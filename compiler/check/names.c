// Scopes, and top-level declarations checked on demand, which lets them come in any order.
#include "check/checker.h"

#include <float.h>

enum { MOST_CALL_NOTES = 4, INDEXED_EVERY = 64 };

void *fail(Checker *checker, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = text_format_list(format, arguments);
    va_end(arguments);
    diagnose(checker->at.diagnostics, SEVERITY_ERROR, span, message);
    int shown = 0;
    for (const Call *call = checker->at.call; call; call = call->caller)
        if (shown++ < MOST_CALL_NOTES || !call->caller)
            diagnose(checker->at.diagnostics, SEVERITY_NOTE, call->span,
                     text_format("in '%s', used here", call->function->node->text));
    meter_count((int64_t)STEPS_OF_A_LINK * shown);
    // A string where a number belongs most often comes from a stray cell in a table. Each is mentioned once.
    if (strstr(message, " string") && checker->at.diagnostics == checker->diagnostics) {
        list_extend(checker->diagnostics->list, checker->doubts);
        checker->doubts = list_new();
    }
    return NULL;
}

Context enter(Checker *checker, const Global *global, CodeKind place) {
    Context outer = checker->at;
    meter.longest = 0;
    bool at_start = place == PLACE_START || place == PLACE_INITIAL;
    checker->at = (Context){.module = global->module,
                            .place = place,
                            .diagnostics = checker->diagnostics,
                            .block = at_start                ? checker->model->start
                                     : place == PLACE_UNUSED ? list_new()
                                                             : NULL,
                            .guard = ir_bool(true),
                            .counters = list_new(),
                            .node = global->node,
                            .grid = checker->solver ? (Domain *)checker->solver->unknown->domain : NULL};
    return outer;
}

Binding *bind_name(Checker *checker, const char *name, Expr *value) {
    Binding *next = checker->at.bindings;
    checker->at.bindings = NEW(Binding, .name = name, .value = value, .stencil_calls = -1, .grid = grid_here(checker),
                               .next = next, .depth = next ? next->depth + 1 : 0);
    return checker->at.bindings;
}

Binding *bind_new(Checker *checker, const Node *declaration, Expr *value, const Binding *scope_start) {
    const Binding *earlier = find_binding(checker, declaration->text);
    if (earlier && (!scope_start || earlier->depth > scope_start->depth))
        fail(checker, declaration->text_span, "'%s' is declared twice in this block", declaration->text);
    Binding *binding = bind_name(checker, declaration->text, value ? ir_named(value, declaration->text) : NULL);
    binding->assignable = declaration->kind == NODE_VAR;
    return binding;
}

// The stretches are those of a Fenwick tree, so a search of any chain crosses only a few.
static Map *index_from(Binding *first) {
    if (first->index)
        return first->index;
    first->index = map_new_text();
    first->beyond = first;
    for (int left = first->depth & -first->depth; left > 0; left--, first->beyond = first->beyond->next)
        if (!map_get(first->index, first->beyond->name))
            map_put(first->index, first->beyond->name, first->beyond);
    return first->index;
}

Binding *find_binding(const Checker *checker, const char *name) {
    for (Binding *binding = name ? checker->at.bindings : NULL; binding;) {
        meter_spend(STEPS_OF_A_LINK);
        bool indexed = binding->depth > 0 && binding->depth % INDEXED_EVERY == 0;
        Binding *found = indexed                           ? map_get(index_from(binding), name)
                         : text_equal(binding->name, name) ? binding
                                                           : NULL;
        if (found)
            return found;
        binding = indexed ? binding->beyond : binding->next;
    }
    return NULL;
}

bool is_declared(Checker *checker, const Node *name) {
    return find_binding(checker, name->text) || find_global(checker, name->text, name->span);
}

// Names that other languages have, and that no near spelling would explain.
static const char *equivalent(const char *name) {
    static const char *const pairs[][2] = {{"int", "floor(v) makes an int"},
                                           {"real", "an int serves as a real"},
                                           {"float", "an int serves as a real"},
                                           {"ln", "it is log here"},
                                           {"mod", "it is a % b here"},
                                           {"print", "it is report(name = e) here"},
                                           {"clamp", "write min(max(v, a), b)"},
                                           {"sign", "write copysign(1, v)"},
                                           {"mean", "over the cells it is grid.mean"},
                                           {"where", "it is c ? a : b here"}};
    for (size_t k = 0; k < G_N_ELEMENTS(pairs); k++)
        if (text_equal(name, pairs[k][0]))
            return text_format("; %s", pairs[k][1]);
    return NULL;
}

void *unknown_name(Checker *checker, const Node *name, const char *what) {
    List *names = list_new();
    for (const Binding *binding = checker->at.bindings; binding; binding = binding->next)
        list_add(names, binding->name);
    EACH (Global, global, checker->declarations)
        if (global->node->text && find_global(checker, global->node->text, (Span){0}) == global)
            list_add(names, global->node->text);
    add_builtin_names(names);
    add_particle_names(checker, names);
    add_ray_names(checker, names);
    // A misspelling is one wherever it stands, so it is reported even in code that is only being tried.
    Diagnostics *tried = checker->at.diagnostics;
    checker->at.diagnostics = checker->diagnostics;
    const char *hint = text_equal(what, "function") ? equivalent(name->text) : NULL;
    fail(checker, name->text_span, "unknown %s '%s'%s", what, name->text, hint ? hint : suggestion(name->text, names));
    checker->at.diagnostics = tried;
    return NULL;
}

Symbol *host_symbol(Checker *checker, const char *name, SymbolKind kind, Expr *like) {
    Symbol *symbol = symbol_new(name, kind, like->type, ir_shape(like));
    list_add(checker->model->symbols, symbol);
    return symbol;
}

static bool check_const(Checker *checker, Global *global) {
    const Node *node = node_child(global->node, 0);
    Expr *value = constant(checker, node->span, check_value(checker, node), "a const");
    Setting *setting;
    global->value = value ? ir_named(apply_setting(checker, global, value, &setting), global->node->text) : NULL;
    return global->value;
}

static bool check_param(Checker *checker, Global *global) {
    const Node *node = node_child(global->node, 0);
    Expr *value = on_base_grid(checker->model, check_value(checker, node));
    if (value && (value->varies & ~(unsigned)VARIES_PARAM))
        value = fail(checker, node->span, "a param's default may depend only on consts and other params");
    if (value && value->type == KOSHI_MATERIAL)
        value = fail(checker, node->span, "a param can't be a material; let a bool or an int choose among them");
    if (!value)
        return false;
    Setting *setting;
    Expr *set = apply_setting(checker, global, value, &setting);
    if (setting)
        setting->at_run_time = !checker->options->bake_params;
    if (checker->options->bake_params)
        value = set;
    const char *name = global->node->text;
    global->symbol = host_symbol(checker, name, SYMBOL_PARAM, value);
    global->value = ir_symbol(global->symbol);
    Symbol *given = symbol_in_state(name, SYMBOL_PARAM, STATE_GIVEN, list_length(checker->model->params));
    list_add(checker->model->params, NEW(Param, global->symbol, given));
    map_put(checker->defaults, global->symbol, value);
    global->symbol->likely = likely_value(set);
    given->likely = ir_bool(setting && setting->at_run_time);
    Stmt *unset = stmt_if(checker->model->setup, ir_unary(OP_NOT, ir_symbol(given)));
    stmt_add(unset->body, (Stmt){STMT_SET, node->span, .target = global->value, .value = value});
    return true;
}

static bool check_var(Checker *checker, Global *global) {
    const Node *node = node_child(global->node, 0);
    Expr *value = on_host(checker, node->span, check_value(checker, node), "a var");
    if (value && value->type == KOSHI_MATERIAL)
        value =
            fail(checker, node->span, "a top-level var can't be a material; let a bool or an int choose among them");
    if (!value)
        return false;
    global->symbol = host_symbol(checker, global->node->text, SYMBOL_VAR, value);
    global->value = ir_symbol(global->symbol);
    list_add(checker->model->globals, global->symbol);
    stmt_add(checker->model->start, (Stmt){STMT_SET, node->span, .target = global->value, .value = value});
    return true;
}

static bool check_top_level_require(Checker *checker, Global *global) {
    return check_require(checker, global->node);
}

static bool check_in(Checker *checker, Global *global, CodeKind place, bool (*check)(Checker *, Global *)) {
    Context outer = enter(checker, global, place);
    int effects = checker->effects, cell_values = checker->cell_values;
    bool sound = check(checker, global);
    checker->effects = effects;
    checker->cell_values = cell_values;
    checker->at = outer;
    return sound;
}

static bool check_block(Checker *checker, Global *global) {
    static const struct {
        const char *head;
        CodeKind place;
        bool (*check)(Checker *, Global *);
    } kinds[] = {{"grid", PLACE_CONST, check_grid},
                 {"refine", PLACE_CONST, check_refine},
                 {"transfer", PLACE_RULE, check_transfer},
                 {"run", PLACE_RUN, check_run},
                 {"stencil", PLACE_STENCIL, check_stencil},
                 {"geometry", PLACE_PARTICLE, check_geometry},
                 {"particle", PLACE_PARTICLE, check_particle},
                 {"source", PLACE_PARTICLE, check_source},
                 {"tally", PLACE_PARTICLE, check_tally},
                 {"ray", PLACE_RAY, check_ray}};
    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++)
        if (is_block(global->node, kinds[k].head))
            return check_in(checker, global, kinds[k].place, kinds[k].check);
    return true; // a material is its number; its keys are checked together with the others'
}

static bool check_by_kind(Checker *checker, Global *global) {
    switch (global->node->kind) {
    case NODE_CONST: return check_in(checker, global, PLACE_CONST, check_const);
    case NODE_PARAM: return check_in(checker, global, PLACE_CONST, check_param);
    case NODE_VAR: return check_in(checker, global, PLACE_START, check_var);
    case NODE_CALL: return check_in(checker, global, PLACE_START, check_top_level_require);
    case NODE_FIELD: return check_in(checker, global, PLACE_INITIAL, check_field);
    case NODE_BOUNDARY: return check_in(checker, global, PLACE_RULE, check_boundary);
    default: return check_block(checker, global);
    }
}

bool check_global(Checker *checker, Global *global) {
    if (global->progress == UNCHECKED) {
        global->progress = CHECKING;
        global->progress = check_by_kind(checker, global) ? CHECKED : FAILED;
    }
    return global->progress == CHECKED;
}

// A top-level let is evaluated where it is used. Its value is kept only if it would be the same anywhere.
static Expr *check_let(Checker *checker, Global *let, Span use) {
    Expr **kept = &let->kept[point_of_view(checker)];
    if (*kept || let->progress == FAILED)
        return *kept;
    Context outer = checker->at;
    checker->at.module = let->module;
    checker->at.bindings = NULL;
    checker->at.call = NEW(Call, let, use, outer.call);
    int effects = checker->effects, cell_values = checker->cell_values;
    let->progress = CHECKING;
    Expr *value = check_value(checker, node_child(let->node, 0));
    let->progress = value || outer.diagnostics != checker->diagnostics ? UNCHECKED : FAILED;
    checker->at = outer;
    if (value && effects == checker->effects && !lost_its_cells(checker, cell_values, value) &&
        (outer.place != PLACE_CONST || value->constant))
        *kept = value;
    return value ? ir_named(value, let->node->text) : NULL;
}

static Expr *global_value(Checker *checker, Global *global, const Node *name) {
    global->used = true;
    if (global->node->kind == NODE_FUNCTION)
        return fail(checker, name->span, "'%s' is a function; call it with its arguments", name->text);
    if (is_kernel(global))
        return fail(checker, name->span, "'%s' is a %s; call it in the run block as %s()", name->text,
                    node_child(global->node, 0)->text, name->text);
    if (is_block(global->node, "tally"))
        return fail(checker, name->span, "'%s' is a tally; its values are %s.mean, .sigma and .last", name->text,
                    name->text);
    if (is_block(global->node, "source"))
        return fail(checker, name->span, "'%s' is a source; give it to eigenvalue or fixed_source", name->text);
    if (global->grid)
        return fail(checker, name->span, "'%s' is a grid; declare fields on it, and reduce them as in %s.max(e)",
                    name->text, name->text);
    if (global->progress == CHECKING)
        return fail(checker, name->span, "'%s' is defined in terms of itself: this use closes a cycle", name->text);
    if (global->node->kind == NODE_LET)
        return check_let(checker, global, name->span);
    if (!check_global(checker, global) || (global->field && !is_on_grid_here(checker, name, global->field->domain)))
        return NULL;
    return global->field && for_particles(checker) ? field_at_particle(checker, name->span, global->field)
                                                   : global->value;
}

// A let of the run block that holds a cell expression is evaluated late, which is sound until fields change.
static Expr *local_value(Checker *checker, const Binding *binding, const Node *name) {
    if (binding->stencil_calls >= 0 && binding->stencil_calls != checker->stencil_calls)
        return fail(checker, name->span,
                    "'%s' holds a cell expression from before a kernel ran; declare it at top level", name->text);
    if (is_callable(binding->value))
        return fail(checker, name->span, "'%s' stands for '%s' here; call it with its arguments", name->text,
                    callee_name(checker, name));
    const Domain *grid = list_length(checker->named_grids) ? grid_of_binding(binding) : NULL;
    return !grid || is_on_grid_here(checker, name, grid) ? binding->value : NULL;
}

static Expr *periodic_axes(Checker *checker, Span span) {
    const Domain *grid = grid_here(checker);
    Expr *wraps[3];
    if (!need_grid(checker, span))
        return NULL;
    for (int axis = 0; axis < grid->dims; axis++)
        wraps[axis] = ir_bool(grid->periodic[axis]);
    return ir_array(grid->dims, wraps);
}

Expr *check_name(Checker *checker, const Node *name) {
    const Binding *binding = find_binding(checker, name->text);
    if (binding)
        return local_value(checker, binding, name);
    const StateVar *state = for_particles(checker) ? find_state(checker, name->text) : NULL;
    if (state)
        return state->value ? state->value : particle_name(checker, name);
    Global *global = find_global(checker, name->text, name->span);
    if (global)
        return global_value(checker, global, name);
    const Symbol *clock[] = {checker->model->t, checker->model->dt, checker->model->step};
    for (size_t k = 0; k < G_N_ELEMENTS(clock); k++)
        if (text_equal(name->text, clock[k]->name))
            return ir_symbol(clock[k]);
    if (text_equal(name->text, "pi"))
        return ir_real(G_PI);
    if (text_equal(name->text, "epsilon"))
        return ir_real(checker->model->real == KOSHI_F64 ? DBL_EPSILON : FLT_EPSILON);
    if (text_equal(name->text, "periodic"))
        return periodic_axes(checker, name->span);
    if (text_equal(name->text, "finest_level") || text_equal(name->text, "block_cells"))
        return mesh_name(checker, name);
    if (is_grid_name(name->text))
        return checker->at.at_entry ? name_at_entry(checker, name) : grid_name(checker, name);
    if (is_ray_name(checker, name->text))
        return ray_name(checker, name);
    return is_particle_name(checker, name->text) ? particle_name(checker, name) : unknown_name(checker, name, "name");
}
