// The particle blocks, merged into one kind of particle, and the sources that start it.
#include "check/checker.h"
#include "ir/algebra.h"

enum { RATE, MAJORANT, BIRTH, COLLIDE, PARTS };
static const char *const part_names[] = {"rate", "majorant", "birth", "collide", NULL};

typedef struct {
    const Node *node;
    Module *module;
} Part;

static int part_named(const Node *line) {
    const Node *head = line->kind == NODE_BLOCK || (line->kind == NODE_ASSIGN && text_equal(line->text, "="))
                           ? node_child(line, 0)
                           : NULL;
    int first = line->kind == NODE_BLOCK ? BIRTH : RATE;
    for (int part = first; head && part < first + 2; part++)
        if (node_is_name(head, part_names[part]))
            return part;
    return PARTS;
}

static bool check_state_var(Checker *checker, const Node *declaration) {
    Particles *particles = checker->model->particles;
    const Node *written = node_child(declaration, 0);
    checker->at.event = NEW(Event, .end = NULL);
    checker->at.in_expression = true;
    checker->at.block = particles->fresh;
    Expr *value = check_expression(checker, written);
    checker->at.event = NULL;
    checker->at.block = NULL;
    if (value && value->type == KOSHI_STRING)
        value = fail(checker, written->span, "strings exist only on the host, so a particle can't hold one");
    Expr *target = value ? add_state(checker, declaration, value) : NULL;
    value = target ? conform(checker, written->span, value, target->type, ir_shape(target),
                             text_format("'%s'", declaration->text))
                   : NULL;
    if (value)
        stmt_add(particles->fresh, (Stmt){STMT_SET, written->span, .target = target, .value = value});
    return value;
}

// A model's own keys replace those of what it imports.
static bool take_part(Checker *checker, Part *part, const Node *line) {
    const Node *head = node_child(line, 0);
    if (part->node && list_find(checker->at.module->visible, part->module) < 0)
        return fail(checker, head->span, "the particle's '%s' is given twice: also in %s", head->text,
                    part->module->source->name);
    *part = (Part){node_child(line, 1), checker->at.module};
    return true;
}

static bool take_lines(Checker *checker, const Global *global, Part parts[PARTS], List *requirements) {
    bool sound = true;
    checker->at.module = global->module;
    EACH (Node, line, node_child(global->node, 1)->children) {
        if (line->kind == NODE_VAR)
            sound &= check_state_var(checker, line);
        else if (is_require(line))
            list_add(requirements, NEW(Part, line, global->module));
        else if (part_named(line) < PARTS)
            sound &= take_part(checker, &parts[part_named(line)], line);
        else if (line->kind == NODE_BLOCK || line->kind == NODE_ASSIGN)
            sound = fail(checker, node_child(line, 0)->span,
                         "a particle has rate = e, majorant = e, birth { } and collide { }%s",
                         suggestion(span_text(node_child(line, 0)->span), list_of(part_names)));
        else
            sound = fail(checker, line->span,
                         "a particle holds vars, keys, blocks and requirements; a let belongs at top level");
    }
    return sound;
}

Expr *particle_rate(Checker *checker, Span span) {
    Particles *particles = checker->model->particles;
    if (checker->rate_progress == CHECKING)
        return fail(checker, span, "'rate' is defined in terms of itself: this use closes a cycle");
    if (checker->rate_progress == UNCHECKED && (!checker->particle || checker->particle->progress != CHECKING))
        return need_particle(checker, span) ? particles->rate : NULL;
    if (checker->rate_progress == UNCHECKED)
        return fail(checker, span, "'rate' is not known yet here");
    return particles->rate;
}

static Expr *check_key(Checker *checker, Part part, const char *name, Span *span) {
    checker->at.module = part.module;
    *span = part.node->span;
    Expr *value = expect(checker, part.node, TYPE_REAL, text_format("'%s'", name));
    return value ? ir_named(value, name) : NULL;
}

static bool check_rates(Checker *checker, const Part parts[PARTS]) {
    Particles *particles = checker->model->particles;
    checker->rate_progress = CHECKING;
    particles->rate = check_key(checker, parts[RATE], "rate", &particles->rate_span);
    checker->rate_progress = particles->rate ? CHECKED : FAILED;
    if (!parts[MAJORANT].node)
        return particles->rate;
    Expr *majorant = particles->majorant = check_key(checker, parts[MAJORANT], "majorant", &particles->majorant_span);
    if (majorant && (ir_reads(majorant, particles->position) || ir_reads(majorant, particles->matter)))
        return fail(
            checker, particles->majorant_span,
            "a majorant bounds the rate along a whole flight, so it can't depend on the position, 'matter' or a field");
    return particles->rate && majorant;
}

// It must hold in each material: now if that is known, else at the start, else at each collision there.
static bool require_of_material(Checker *checker, const Global *material, Expr *holds, const char *message,
                                List *late) {
    const Particles *particles = checker->model->particles;
    Span span = material->node->text_span;
    message = text_format("in '%s', %s", material->node->text, message);
    if (ir_is(holds, false))
        return fail(checker, span, "%s", message);
    if (holds->varies & ~(unsigned)VARIES_PARAM)
        stmt_require(late, span, either(differs(particles->matter, material->value), holds), message);
    else
        stmt_require(checker->model->start, span, holds, message);
    return true;
}

// Whether it holds in each of many materials, as one array; NULL if more than params decide that.
static Expr *in_all_materials(const Checker *checker, Expr *condition) {
    Symbol *number = local_new("material", KOSHI_MATERIAL, 0);
    number->bounded = true;
    number->high = list_length(checker->materials) - 1;
    if (number->high < SHORT_ARRAY)
        return NULL;
    Expr *key = ir_symbol(number);
    Expr *all = ir_over(ir_substitute(condition, checker->model->particles->matter, key), list_of_one(key));
    return all->varies & ~(unsigned)VARIES_PARAM ? NULL : all;
}

// One loop of the host finds the first material that fails.
static void require_at_start(Checker *checker, Expr *all, const char *message) {
    List *messages = list_new();
    EACH (Global, material, checker->materials)
        list_add(messages, ir_string(text_format("in '%s', %s", material->node->text, message), NULL));
    Expr *counter = ir_counter(0, ir_length(all), NULL), *none = ir_int(ir_length(all));
    Expr *first =
        ir_fold_array(OP_MIN, ir_formula(counter, ir_select(ir_item(all, counter), none, counter)), "failing");
    stmt_add(checker->model->start,
             (Stmt){STMT_REQUIRE, ((const Global *)list_at(checker->materials, 0))->node->text_span,
                    .value = is_equal(first, none),
                    .limit = ir_pick(ir_array_of(messages), lesser(first, ir_plus(none, -1)))});
}

static bool check_requirement(Checker *checker, const Part *part, List *late) {
    checker->at.module = part->module;
    Node **arguments = match_arguments(checker, part->node, (const char *[]){"condition", "message", NULL}, 2);
    if (!arguments)
        return false;
    int earlier = list_length(checker->diagnostics->list);
    Expr *condition = expect(checker, arguments[0], KOSHI_BOOL, "a requirement");
    if (!condition && list_length(checker->diagnostics->list) > earlier)
        note_key_shapes(checker);
    Expr *message =
        constant(checker, arguments[1]->span, expect(checker, arguments[1], KOSHI_STRING, "a message"), "this message");
    if (!condition || !message)
        return false;
    bool sound = true;
    Expr *all = in_all_materials(checker, condition), *matter = checker->model->particles->matter;
    if (all && all->varies)
        require_at_start(checker, all, message->ref);
    EACH (Global, material, all && all->varies ? NULL : checker->materials) {
        Expr *holds =
            all ? ir_item(all, as_number(material->value)) : ir_substitute(condition, matter, material->value);
        sound &= ir_is(holds, true) || require_of_material(checker, material, holds, message->ref, late);
    }
    return sound;
}

static List *check_part(Checker *checker, Part part) {
    checker->at.module = part.module;
    return part.node ? check_event(checker, part.node, false) : list_new();
}

static void set_defaults(Particles *particles) {
    particles->fresh = list_new();
    stmt_set(particles->fresh, particles->position, IR_ARRAY(ir_real(0), ir_real(0), ir_real(0)));
    stmt_set(particles->fresh, particles->weight, ir_real(1));
}

bool check_particle(Checker *checker, Global *first) {
    Particles *particles = checker->model->particles;
    Part parts[PARTS] = {0};
    List *requirements = list_new(), *collide = list_new();
    bool sound = true;
    set_defaults(particles);
    EACH (Global, global, checker->declarations)
        sound &= !is_block(global->node, "particle") || take_lines(checker, global, parts, requirements);
    if (!sound)
        return false;
    if (!parts[RATE].node || !parts[COLLIDE].node)
        return fail(checker, first->node->text_span, "the particle lacks %s",
                    parts[RATE].node ? "a collide block" : "'rate'");
    if (!need_geometry(checker, first->node->text_span))
        return false;
    // The first that fails says most: the others, and the code that they guard, may fail only because it does.
    EACH (Part, requirement, requirements)
        if (!check_requirement(checker, requirement, collide))
            return false;
    if (!check_rates(checker, parts))
        return false;
    particles->birth = check_part(checker, parts[BIRTH]);
    particles->collide = check_part(checker, parts[COLLIDE]);
    for (int k = 0; particles->collide && k < list_length(collide); k++)
        g_ptr_array_insert(particles->collide, k, list_at(collide, k));
    return particles->birth && particles->collide;
}

bool need_particle(Checker *checker, Span span) {
    if (!checker->particle)
        return fail(checker, span, "this needs a particle, and the model has none; write one, or import \"neutron\"");
    // Its vars come first, so what its own code asks for can go on with those.
    return checker->particle->progress == CHECKING || check_global(checker, checker->particle);
}

static void point_anywhere(const Particles *particles, List *block) {
    stmt_comment(block, "Any direction, unless the source gives one");
    Expr *rise = minus(times(ir_real(2), stmt_draw(block, "draw")), ir_real(1));
    Expr *angle = times(ir_real(2 * G_PI), stmt_draw(block, "draw"));
    Expr *across = ir_math("sqrt", minus(ir_real(1), times(rise, rise)), NULL);
    stmt_set(block, particles->direction,
             IR_ARRAY(times(across, ir_math("cos", angle, NULL)), times(across, ir_math("sin", angle, NULL)), rise));
}

bool check_source(Checker *checker, Global *global) {
    const Particles *particles = checker->model->particles;
    Node *body = node_child(global->node, 1);
    if (!need_particle(checker, global->node->text_span))
        return false;
    body->text_span = global->node->text_span;
    List *own = check_event(checker, body, true);
    if (!own)
        return false;
    global->source = list_new();
    list_extend(global->source, particles->fresh);
    bool aimed = true;
    for (int axis = 0; axis < 3; axis++)
        aimed &= overwrites(own, particles->direction->args[axis]);
    if (!aimed)
        point_anywhere(particles, global->source);
    list_extend(global->source, own);
    return true;
}
