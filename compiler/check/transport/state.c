// A particle's state, and the other names that particles bring.
#include "check/checker.h"

static const char *const built_in[] = {"direction", "weight",         "matter", "rate",    "outside",
                                       "materials", "multiplication", "batch",  "entropy", "kill",
                                       "bank",      "split",          NULL};

Expr *scalars_like(const char *name, Expr *like) {
    List *leaves = ir_leaves(like), *symbols = list_new();
    for (int k = 0; k < list_length(leaves); k++)
        list_add(symbols,
                 ir_symbol(local_new(ir_is_array(like) ? text_format("%s_%d", name, k) : name, like->type, 0)));
    return ir_reshape(symbols, 0, ir_shape(like));
}

static Expr *add_built_in(Checker *checker, const char *name, Expr *value) {
    list_add(checker->state, NEW(StateVar, .name = name, .value = value));
    return value;
}

static Expr *local_scalar(const char *name, Type type) {
    return ir_symbol(local_new(name, type, 0));
}

static void declare_built_in_state(Checker *checker, Particles *particles) {
    Expr *position[3], *direction[3];
    for (int axis = 0; axis < 3; axis++) {
        position[axis] = add_built_in(checker, axis_names[axis], local_scalar(axis_names[axis], TYPE_REAL));
        direction[axis] = local_scalar(text_format("direction_%s", axis_names[axis]), TYPE_REAL);
    }
    particles->position = add_built_in(checker, "position", ir_array(3, position));
    particles->direction = add_built_in(checker, "direction", ir_array(3, direction));
    particles->weight = add_built_in(checker, "weight", local_scalar("weight", TYPE_REAL));
    particles->matter = local_scalar("matter", KOSHI_MATERIAL);
    particles->alive = local_scalar("alive", KOSHI_BOOL);
    particles->state =
        ir_leaves(IR_ARRAY(particles->position, particles->direction, particles->weight, particles->matter));
}

// A var is known by name from the start, and has its value once the particle is checked.
static void declare_vars(Checker *checker, const Global *particle) {
    EACH (Node, line, node_child(particle->node, 1)->children) {
        if (line->kind != NODE_VAR)
            continue;
        bool taken = g_strv_contains(built_in, line->text) || map_get(particle->module->globals, line->text);
        EACH (StateVar, earlier, checker->state)
            taken |= text_equal(earlier->name, line->text) && (!earlier->module || earlier->module == particle->module);
        if (taken)
            fail(checker, line->text_span, "'%s' is already a name here, so a particle can't have a var of it",
                 line->text);
        else
            list_add(checker->state, NEW(StateVar, line->text, NULL, particle->module, line->text_span));
    }
}

void declare_particle_state(Checker *checker) {
    Particles *particles = checker->model->particles = NEW(Particles, .materials = list_new(), .tallies = list_new());
    checker->state = list_new();
    checker->materials = list_new();
    declare_built_in_state(checker, particles);
    declare_multiplication(checker);
    EACH (Global, global, checker->declarations) {
        if (is_block(global->node, "particle"))
            declare_vars(checker, global);
        if (!is_block(global->node, "material"))
            continue;
        global->value = material_constant(list_length(checker->materials));
        list_add(checker->materials, global);
        list_add(particles->materials, global->node->text);
    }
}

// A model that declares an imported var again gives it another initial value.
Expr *add_state(Checker *checker, const Node *declaration, Expr *like) {
    Expr *value = NULL;
    EACH (StateVar, var, checker->state)
        value = text_equal(var->name, declaration->text) && var->value ? var->value : value;
    if (value)
        return value;
    value = scalars_like(declaration->text, like);
    list_extend(checker->model->particles->state, ir_leaves(value));
    EACH (StateVar, var, checker->state)
        var->value = text_equal(var->name, declaration->text) ? value : var->value;
    return value;
}

const StateVar *find_state(Checker *checker, const char *name) {
    const Global *global = find_global(checker, name, (Span){0});
    EACH (StateVar, var, checker->state) {
        if (!text_equal(var->name, name))
            continue;
        if (!global || global->node->kind == NODE_FUNCTION ||
            (var->module && list_find(var->module->visible, global->module) >= 0))
            return var;
    }
    return NULL;
}

void add_particle_names(const Checker *checker, List *names) {
    list_extend(names, list_of(built_in));
    EACH (StateVar, var, checker->state)
        list_add(names, var->name);
}

bool is_particle_name(const Checker *checker, const char *name) {
    List *names = list_new();
    add_particle_names(checker, names);
    bool has_particles = checker->geometry || checker->particle || list_length(checker->materials);
    return has_particles && list_has_text(names, name);
}

static Expr *all_materials(Checker *checker, Span span) {
    List *values = list_new();
    EACH (Global, material, checker->materials)
        list_add(values, material->value);
    return make_array(checker, span, values);
}

// Once an event has moved a particle, its material is no longer the one that its flight found.
static Expr *with_present_matter(Checker *checker, Span span, Expr *value) {
    const Particles *particles = checker->model->particles;
    checker->effects++;
    if (!value || (for_particles(checker) && !(checker->at.event && checker->at.event->moved)))
        return value;
    if (!need_geometry(checker, span))
        return NULL;
    return as_seen_here(checker, span, ir_substitute(value, particles->matter, particles->geometry.fill));
}

static Expr *progress_value(Checker *checker, Symbol **symbol, const char *name, Expr *like) {
    if (!*symbol) {
        *symbol = host_symbol(checker, name, SYMBOL_VAR, like);
        (*symbol)->unsteady = true;
    }
    return ir_symbol(*symbol);
}

Expr *particle_name(Checker *checker, const Node *node) {
    Particles *particles = checker->model->particles;
    const char *name = node->text;
    if (text_equal(name, "outside"))
        return outside_material(particles);
    if (text_equal(name, "materials"))
        return all_materials(checker, node->span);
    if (text_equal(name, "batch"))
        return progress_value(checker, &particles->batch, name, ir_int(0));
    if (text_equal(name, "entropy"))
        return progress_value(checker, &particles->entropy, name, ir_real(0));
    if (text_equal(name, "multiplication"))
        return fail(checker, node->span, "this is a tally; its values are multiplication.mean, .sigma and .last");
    if (is_action(name))
        return fail(checker, node->span, "'%s' is called, as in %s(...)", name, name);
    if (text_equal(name, "matter"))
        return with_present_matter(checker, node->span, particles->matter);
    if (!for_particles(checker))
        return fail(checker, node->span, "'%s' belongs to a particle, and here there is none; a tally brings it out",
                    name);
    if (text_equal(name, "rate"))
        return with_present_matter(checker, node->span, particle_rate(checker, node->span));
    if (checker->particle->progress == CHECKING)
        return fail(checker, node->span, "'%s' is used before the particle declares it", name);
    return need_particle(checker, node->span) ? find_state(checker, name)->value : NULL;
}
