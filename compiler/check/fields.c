// Fields, their boundary rules, and the stencils that assign them.
#include "check/checker.h"
#include "stencil/boundary.h"

enum { MOST_FIELD_ELEMENTS = 4096 };

Expr *field_value(const Field *field, bool primed) {
    List *loads = list_new();
    for (int element = 0; element < field_elements(field); element++)
        list_add(loads, field_load(field, element, NULL, primed));
    return ir_reshape(loads, 0, field->shape);
}

// Checks the rules that `values` can reach, and those that they can in turn.
static bool check_rules_for(Checker *checker, Span span, Expr *values, bool shifted_only, List *seen) {
    List *loads = ir_find(values, OP_LOAD);
    EACH (Expr, load, loads) {
        const Global *field = map_get(checker->fields, load->ref);
        bool shifted = load->offset[0] || load->offset[1] || load->offset[2];
        if (!field || !field->boundary || (shifted_only && !shifted) || !list_add_once(seen, field))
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
    return lower_boundaries(&checker->model->grid, flatten(values), assigned, span, checker->at.diagnostics);
}

static bool check_storage(Checker *checker, const Node *node, Field *field) {
    Type real = checker->model->real;
    field->storage = field->type == TYPE_REAL ? real : type_is_int(field->type) ? KOSHI_I32 : KOSHI_BOOL;
    if (node_count(node) < 2)
        return true;
    const Node *written = node_child(node, 1);
    const char *word = check_word(checker, written, (const char *[]){"f16", "f32", "f64", NULL});
    if (!word)
        return false;
    if (field->type == KOSHI_BOOL || field->type == KOSHI_MATERIAL)
        return fail(checker, written->span, "a field of %s can't be stored as %s",
                    field->type == KOSHI_BOOL ? "bools" : "materials", word);
    field->type = TYPE_REAL;
    field->storage = text_equal(word, "f16") ? KOSHI_F16 : text_equal(word, "f32") ? KOSHI_F32 : KOSHI_F64;
    if (type_bytes(field->storage) > type_bytes(real))
        return fail(checker, written->span, "kernels compute in f32 here; write precision = f64 at top level");
    return true;
}

bool check_field(Checker *checker, Global *global) {
    const Node *node = global->node, *initial = node_child(node, 0);
    Expr *value = need_grid(checker, node->text_span) ? check_expression(checker, initial) : NULL;
    if (!value)
        return false;
    Field field = {node->text, node->text_span, .type = value->type, .shape = ir_shape(value)};
    if (value->type == KOSHI_STRING)
        return fail(checker, initial->span, "a field holds numbers or bools; strings exist only on the host");
    if (field_elements(&field) > MOST_FIELD_ELEMENTS)
        return fail(checker, initial->span, "a field has at most %d values a cell", MOST_FIELD_ELEMENTS);
    if (ir_reads(value, ir_symbol(checker->model->dt)))
        return fail(checker, initial->span, "an initial value can't use dt, which the run block sets later");
    if (!check_storage(checker, node, &field))
        return false;
    Expr *values = close_boundaries(checker, initial->span, widen(value, field.type), NULL);
    if (!values)
        return false;
    // It will be evaluated again on new blocks.
    values = checker->model->refinement ? with_vars_as_now(checker, values) : values;
    global->field = model_add_field(checker->model, field);
    global->value = field_value(global->field, false);
    map_put(checker->fields, global->field, global);
    Assignment *assignment = NEW(Assignment, .field = global->field, .values = values, .span = node->text_span);
    stmt_add(checker->model->start, (Stmt){STMT_INITIALISE, node->text_span, .ref = assignment});
    return true;
}

static bool leads_inward(Checker *checker, Span span, Expr *rule, int side) {
    List *loads = ir_find(rule, OP_LOAD);
    EACH (Expr, load, loads)
        if (load->offset[side / 2] * (side % 2 ? 1 : -1) > 0)
            return fail(checker, span, "in a boundary rule '@' may only lead inward, but this leads out through %s",
                        side_names[side]);
    return true;
}

// A rule for one side wins over one for its axis, and that over `low` or `high`.
static bool set_rule(Checker *checker, Field *field, const Node *node, unsigned sides, int rank, int ranks[SIDES]) {
    const char *what = text_format("a boundary value of '%s'", field->name);
    Expr *rule = conform(checker, node->span, check_expression(checker, node), field->type, field->shape, what);
    for (int side = 0; rule && side < 2 * checker->model->grid.dims; side++) {
        if (!(sides >> side & 1) || checker->model->grid.periodic[side / 2] || ranks[side] > rank)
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

bool check_boundary(Checker *checker, Global *global) {
    Global *owner = find_global(checker, global->node->text, (Span){0});
    if (!check_global(checker, owner))
        return false;
    const Node *body = node_child(global->node, 0);
    int ranks[SIDES] = {0};
    if (body->kind != NODE_LIST)
        return set_rule(checker, owner->field, body, ~0U, 1, ranks);
    bool sound = true;
    EACH (Node, line, body->children) {
        if (line->kind != NODE_ASSIGN || !text_equal(line->text, "=")) {
            sound = fail(checker, line->span, "a boundary block holds lines of the form side = value");
            continue;
        }
        int rank = 0;
        unsigned sides = sides_named(checker, node_child(line, 0), checker->model->grid.dims, &rank);
        sound &= sides && set_rule(checker, owner->field, node_child(line, 1), sides, rank, ranks);
    }
    return sound;
}

static Assignment *assignment_to(const Stencil *stencil, const Field *field) {
    EACH (Assignment, assignment, stencil->assignments)
        if (assignment->field == field)
            return assignment;
    return NULL;
}

// The field that a name stands for, directly or as an argument of a function.
static Field *named_field(Checker *checker, const Node *name) {
    Expr *value = check_expression(checker, name);
    if (!value)
        return NULL;
    const Expr *first = list_at(ir_leaves(value), 0);
    if (first->op == OP_LOAD && field_value(first->ref, false) == value)
        return (Field *)first->ref;
    return fail(checker, name->span, "only a field takes a prime, and '%s' is not one%s", span_text(name->span),
                name->kind == NODE_INDEX ? "; an element of a new value is written u'[k]" : "");
}

Expr *check_prime(Checker *checker, const Node *node) {
    if (checker->at.place == PLACE_RAY)
        return deposit_so_far(checker, node);
    const Field *field = named_field(checker, node_child(node, 0));
    checker->effects++;
    if (!field || checker->at.place == PLACE_UNUSED)
        return field ? field_value(field, true) : NULL;
    if (!checker->at.stencil)
        return fail(checker, node->span, "%s' exists only in a stencil that assigns it", field->name);
    if (!assignment_to(checker->at.stencil, field))
        return fail(checker, node->span, "%s' is read before its assignment", field->name);
    return field_value(field, true);
}

// Counts a stencil's calls within one step, so that each draws its own numbers.
static Expr *repeat_count(Checker *checker, Stencil *stencil) {
    Symbol *repeat = map_get(checker->repeats, stencil);
    if (!repeat) {
        repeat = host_symbol(checker, text_format("%s_calls", stencil->name), SYMBOL_VAR, ir_int(0));
        Symbol *last = host_symbol(checker, text_format("%s_called_at", stencil->name), SYMBOL_VAR, ir_int(0));
        repeat->unsteady = true;
        list_add(checker->model->counters, repeat);
        list_add(checker->model->counters, last);
        Expr *step = ir_symbol(checker->model->step), *again = ir_binary(OP_EQUAL, ir_symbol(last), step);
        stmt_set(stencil->prelude, ir_symbol(repeat), ir_select(again, ir_plus(ir_symbol(repeat), 1), ir_int(1)));
        stmt_set(stencil->prelude, ir_symbol(last), step);
        map_put(checker->repeats, stencil, repeat);
    }
    return ir_symbol(repeat);
}

Expr *model_seed(Checker *checker, Span span) {
    Module *module = checker->at.module;
    checker->at.module = list_last(checker->modules);
    Global *seed = find_global(checker, "seed", (Span){0});
    checker->at.module = module;
    if (!seed || (seed->node->kind != NODE_CONST && seed->node->kind != NODE_PARAM))
        return ir_int(0);
    if (seed->progress == CHECKING)
        return fail(checker, span, "the seed can't be random");
    return check_global(checker, seed)
               ? conform(checker, seed->node->span, seed->value, TYPE_INT, (KoshiShape){0}, "the seed")
               : NULL;
}

Expr *check_random(Checker *checker, const Node *call) {
    checker->effects++;
    if (!match_arguments(checker, call, (const char *[]){NULL}, 0))
        return NULL;
    if (for_particles(checker))
        return draw_random(checker, call);
    if (!need_grid(checker, call->span))
        return NULL;
    if (checker->at.place == PLACE_RULE || checker->at.place == PLACE_RAY)
        return fail(checker, call->span, "a %s can't be random; draw into a field and read that",
                    checker->at.place == PLACE_RAY ? "ray" : "boundary, transfer or target");
    Expr *seed = model_seed(checker, call->span), *args[6];
    if (!seed)
        return NULL;
    Expr *repeat = checker->at.stencil ? repeat_count(checker, checker->at.stencil) : ir_int(0);
    for (int half = 0; half < 2; half++)
        args[half] = ir_named(
            IR_CALL(TYPE_INT, "koshi_random_key", seed, ir_symbol(checker->model->step), repeat, ir_int(half)), "key");
    args[2] = ir_int(++checker->draws);
    EACH (Expr, counter, checker->at.counters)
        args[2] = IR_CALL(TYPE_INT, "koshi_random_draw", args[2], counter);
    for (int axis = 0; axis < 3; axis++)
        args[3 + axis] = axis < checker->model->grid.dims ? ir_index(axis) : ir_int(0);
    return ir_intern((Expr){OP_RANDOM, TYPE_REAL, 6, args, .integer = checker->model->real});
}

static bool check_assignment(Checker *checker, Stencil *stencil, const Node *node) {
    const Node *target = node_child(node, 0), *written = node_child(node, 1);
    if (target->kind != NODE_PRIME || !text_equal(node->text, "="))
        return fail(checker, target->span, "a stencil assigns a whole field's new value, as in u' = u + 1");
    Field *field = named_field(checker, node_child(target, 0));
    Expr *value = check_expression(checker, written);
    if (!field)
        return false;
    if (assignment_to(stencil, field))
        return fail(checker, target->span, "%s' is assigned twice in this stencil", field->name);
    value = conform(checker, written->span, value, field->type, field->shape, text_format("%s'", field->name));
    Expr *values = close_boundaries(checker, written->span, value, stencil->assignments);
    List *divergences =
        values && checker->model->refinement ? find_divergences(checker, written->span, field, value) : NULL;
    list_add(stencil->assignments, NEW(Assignment, field, values, target->span, .divergences = divergences));
    field->assigned = true;
    return values;
}

bool check_stencil(Checker *checker, Global *global) {
    Stencil *stencil = NEW(Stencil, global->node->text, global->node->text_span, list_new(), list_new());
    global->stencil = checker->at.stencil = stencil;
    bool sound = true;
    EACH (Node, node, node_child(global->node, 1)->children) {
        if (node->kind == NODE_LET)
            sound &= bind_new(checker, node, check_expression(checker, node_child(node, 0)), NULL)->value != NULL;
        else if (node->kind == NODE_ASSIGN)
            sound &= check_assignment(checker, stencil, node);
        else
            sound = fail(checker, node->span,
                         "a stencil holds lets and assignments u' = e; choose with c ? a : b, and loop in a function");
    }
    if (sound && !list_length(stencil->assignments))
        return fail(checker, stencil->span, "the stencil '%s' assigns nothing", stencil->name);
    list_add(checker->model->stencils, stencil);
    return sound;
}
