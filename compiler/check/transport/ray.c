// The ray block. Its segment runs on expressions as a function's body does, and each deposit is one more var.
#include "check/checker.h"
#include "ir/algebra.h"
#include "ir/rebase.h"
#include "ray/keys.h"

enum { DIRECTIONS, WEIGHTS, ORIGIN, KEYS };
static const char *const keys[] = {"directions", "weights", "origin", NULL};
static const char *const built_in[] = {"length", "share", "entering", "leaving", "direction", NULL};

enum { MOST_SCALARS = 1024 };

void add_ray_names(const Checker *checker, List *names) {
    EACH (Global, global, checker->rays) {
        list_extend(names, list_of(built_in));
        EACH (Node, line, node_child(global->node, 1)->children)
            if (line->kind == NODE_VAR)
                list_add(names, line->text);
    }
}

bool is_ray_name(const Checker *checker, const char *name) {
    List *names = list_new();
    add_ray_names(checker, names);
    return list_has_text(names, name);
}

Expr *ray_name(Checker *checker, const Node *name) {
    checker->effects++;
    for (const Binding *binding = checker->at.of_ray; binding; binding = binding->next)
        if (text_equal(binding->name, name->text))
            return binding->value;
    if (checker->at.place == PLACE_UNUSED)
        return NULL; // nothing more can be checked without a ray
    return fail(checker, name->span,
                checker->at.place != PLACE_RAY
                    ? "'%s' belongs to a ray, and here there is none; a deposit brings it out"
                : g_strv_contains(built_in, name->text)
                    ? "'%s' is not known here, only in a ray's segment"
                    : "'%s' is a ray's var, and known only in that ray, after its declaration",
                name->text);
}

const char *deposit_name(const Node *prime) {
    return text_format("#into_%s", span_text(node_child(prime, 0)->span));
}

Expr *deposit_so_far(Checker *checker, const Node *prime) {
    const Binding *deposit = find_binding(checker, deposit_name(prime));
    if (!deposit || !checker->at.depositing)
        return fail(checker, prime->span,
                    "a ray can only deposit into %s, with +=; the field's old value is read without the prime",
                    span_text(prime->span));
    return deposit->value;
}

static Expr *host_key(Checker *checker, const Node *node, const char *key, Span *span) {
    const char *what = text_format("'%s'", key);
    Expr *value = on_host(checker, node->span, check_expression(checker, node), what);
    *span = node->span;
    if (value && (!is_number(value) || !ir_is_array(value)))
        return fail(checker, node->span, "%s must be an array of numbers, but this is %s", what, describe(value));
    return value ? ir_named(widen(value, TYPE_REAL), key) : NULL;
}

// In three dimensions, where a grid of fewer is the same all along the axes that it lacks.
static Expr *padded(Expr *vector) {
    Expr *components[3];
    for (int axis = 0; axis < 3; axis++)
        components[axis] = axis < vector->count ? vector->args[axis] : ir_real(0);
    return ir_array(3, components);
}

static bool take_directions(Checker *checker, Ray *ray, const Node *node) {
    int dims = checker->model->grid.dims;
    Expr *given = host_key(checker, node, "directions", &ray->directions_span);
    KoshiShape shape = ir_shape(given);
    if (given && (shape.rank != 2 || (shape.length[1] != 3 && shape.length[1] != dims)))
        return fail(checker, node->span, "'directions' is an array of vectors, such as [[0, 0, 1]], but this is %s",
                    describe(given));
    List *vectors = list_new();
    for (int k = 0; given && k < given->count; k++)
        list_add(vectors, padded(given->args[k]));
    return given && (ray->directions = ir_named(ir_array_of(vectors), "directions"));
}

static bool take_keys(Checker *checker, Ray *ray, const Node *const values[KEYS]) {
    if (!values[DIRECTIONS])
        return fail(checker, ray->span, "the ray '%s' lacks 'directions'", ray->name);
    if (!take_directions(checker, ray, values[DIRECTIONS]))
        return false;
    if (values[WEIGHTS] && !(ray->weights = host_key(checker, values[WEIGHTS], "weights", &ray->weights_span)))
        return false;
    if (ray->weights && !same_shape(ir_shape(ray->weights), (KoshiShape){1, {ray->directions->count}}))
        return fail(checker, ray->weights_span, "there are %d directions, but 'weights' is %s", ray->directions->count,
                    describe(ray->weights));
    Expr *origin = values[ORIGIN] ? host_key(checker, values[ORIGIN], "origin", &ray->origin_span) : NULL;
    if (origin && !same_shape(ir_shape(origin), (KoshiShape){1, {checker->model->grid.dims}}))
        return fail(checker, ray->origin_span, "'origin' needs a coordinate for each of the %d axes, but this is %s",
                    checker->model->grid.dims, describe(origin));
    ray->origin = origin ? padded(origin) : NULL;
    return origin || !values[ORIGIN];
}

static double *constant_reals(const Expr *row) {
    if (!row || !ir_is_constant(row))
        return NULL;
    double *reals = NEW_ARRAY(double, row->count);
    for (int k = 0; k < row->count; k++)
        reals[k] = row->args[k]->real;
    return reals;
}

static bool check_constant_directions(Checker *checker, const Ray *ray) {
    const Domain *grid = &checker->model->grid;
    KoshiError error;
    for (int k = 0; k < ray->directions->count; k++) {
        const double *given = constant_reals(ray->directions->args[k]);
        if (given && !koshi_take_direction(k, given, grid->dims, grid->periodic, (double[3]){0}, &error))
            return fail(checker, ray->directions_span, "%s", error.text);
    }
    const double *weights = constant_reals(ray->weights);
    return !weights || koshi_check_weights(weights, ray->weights->count, &error) ||
           fail(checker, ray->weights_span, "%s", error.text);
}

// The number of cells may be a param, and doesn't move the sides.
static bool check_constant_origin(Checker *checker, const Ray *ray) {
    const Domain *grid = &checker->model->grid;
    KoshiError error;
    for (int axis = 0; ray->origin && axis < grid->dims; axis++) {
        const double *known = constant_reals(IR_ARRAY(grid->from[axis], grid->to[axis], ray->origin->args[axis]));
        if (!known)
            continue;
        KoshiGrid box = {.cells = {1, 1, 1}};
        box.from[axis] = known[0];
        box.to[axis] = known[1];
        if (!koshi_place_origin(&box, axis, known[2], &(double){0}, &error))
            return fail(checker, ray->origin_span, "%s", error.text);
    }
    return true;
}

static Expr *walk_vector(Member member) {
    return IR_ARRAY(ir_member_at(member, 0), ir_member_at(member, 1), ir_member_at(member, 2));
}

static Binding *bind_for_ray(Checker *checker, const char *name, Expr *value) {
    return checker->at.of_ray =
               NEW(Binding, .name = name, .value = value, .stencil_calls = -1, .next = checker->at.of_ray);
}

// Until a var's initial value is complete its coordinates are only marked, so that shifts can move them.
static Expr *mark_coordinate(Expr *centre, int axis) {
    return IR_TUPLE("at_entry", centre, ir_int(axis));
}

Expr *name_at_entry(Checker *checker, const Node *name) {
    Expr *value = grid_name(checker, name), *marked[3];
    if (!value || !text_equal(name->text, "position"))
        return value && !name->text[1] ? mark_coordinate(value, name->text[0] - 'x') : value;
    for (int axis = 0; axis < value->count; axis++)
        marked[axis] = mark_coordinate(value->args[axis], axis);
    return ir_array(value->count, marked);
}

typedef struct {
    Ray *ray;
    Expr *const *point;
    const Expr *centre;
} Entry;

// The kernel gives it in cells from the grid's corner.
static Expr *entry_point(const Domain *grid, int axis) {
    Expr *along = times(ir_member_at(RAY_ENTRY, axis), grid_spacing(grid, axis));
    return ir_named(plus(grid->from[axis], along), text_format("entry_%s", axis_names[axis]));
}

static Expr *replace_mark(Rewriter *rewriter, Expr *expr) {
    const Entry *entry = rewriter->data;
    if (expr->op != OP_TUPLE)
        return expr->varies & VARIES_CELL ? NULL : expr;
    int axis = (int)expr->args[1]->integer;
    Expr *point = entry->point[axis];
    Expr *moved = expr->args[0], *centre = entry->centre->args[axis];
    entry->ray->reads_entry = true;
    return moved == centre ? point : plus(point, minus(moved, centre));
}

static Expr *cell_centre(Checker *checker, const Ray *ray) {
    return grid_name(checker, &(Node){NODE_NAME, ray->span, .text = "position"});
}

static Expr *at_entry_point(Checker *checker, Ray *ray, const Node *node) {
    checker->at.at_entry = true;
    Expr *value = check_expression(checker, node);
    checker->at.at_entry = false;
    Entry entry = {ray, ray->entry, cell_centre(checker, ray)};
    return value ? ir_rewrite(&(Rewriter){.visit = replace_mark, .data = &entry}, value) : NULL;
}

// Each var is bound to its initial value, which later vars may read.
static bool take_vars(Checker *checker, Ray *ray, const List *lines, List *vars) {
    bool sound = true;
    EACH (Node, line, lines) {
        if (line->kind != NODE_VAR)
            continue;
        Expr *value = at_entry_point(checker, ray, node_child(line, 0));
        if (value && value->type == KOSHI_STRING)
            value = fail(checker, line->span, "strings exist only on the host, so a ray can't hold one");
        if (g_strv_contains(built_in, line->text))
            value = fail(checker, line->text_span, "'%s' is built in, so a ray can't have a var of it", line->text);
        list_add(vars, bind_new(checker, line, value, NULL));
        bind_for_ray(checker, line->text, checker->at.bindings->value);
        ray->start_span = ray->start_span.source ? ray->start_span : line->span;
        ray->start_span.end = line->span.end;
        sound &= value != NULL;
    }
    return sound;
}

static bool take_deposit(Checker *checker, Ray *ray, const Node *assignment, const Node *prime, List *deposits) {
    const Node *name = node_child(prime, 0);
    Global *global = name->kind == NODE_NAME ? find_global(checker, name->text, name->span) : NULL;
    if (name->kind == NODE_NAME && !global && !is_ray_name(checker, name->text))
        return unknown_name(checker, name, "field");
    if (!global || global->node->kind != NODE_FIELD)
        return fail(checker, name->span, "only a field takes a deposit; one into an element is written J'[k] += e");
    if (!text_equal(assignment->text, "+=") && !text_equal(assignment->text, "-="))
        return fail(checker, assignment->text_span, "many rays cross a cell, so each adds to it: write %s' += e",
                    name->text);
    if (!check_global(checker, global) || !is_on_grid_here(checker, name, global->field->domain))
        return false;
    if (global->field->type != TYPE_REAL)
        return fail(checker, name->span, "a deposit needs a field of reals; give '%s' an initial value such as 0.0",
                    name->text);
    if (!list_add_once(ray->fields, global->field))
        return true;
    global->field->unsteady = true;
    Binding *deposit = bind_name(checker, deposit_name(prime),
                                 conform(checker, name->span, ir_real(0), TYPE_REAL, global->field->shape, ""));
    deposit->assignable = true;
    list_add(deposits, deposit);
    return true;
}

static bool find_deposits(Checker *checker, Ray *ray, const Node *node, List *deposits) {
    const Node *root = node->kind == NODE_ASSIGN ? assignment_root(node_child(node, 0)) : NULL;
    bool sound = !root || root->kind != NODE_PRIME || take_deposit(checker, ray, node, root, deposits);
    EACH (Node, child, node->children)
        sound &= find_deposits(checker, ray, child, deposits);
    return sound;
}

static Expr *values_of(Checker *checker, Span span, const List *bindings) {
    List *values = list_new();
    EACH (Binding, binding, bindings)
        list_extend(values, ir_leaves(binding->value));
    if (list_length(values) > MOST_SCALARS)
        return fail(checker, span, "a ray has at most %d values of state, and as many of deposits", MOST_SCALARS);
    return list_length(values) ? close_boundaries(checker, span, ir_array_of(values), NULL) : ir_array_of(values);
}

static bool take_segment(Checker *checker, Ray *ray, const Node *segment, const List *vars) {
    List *deposits = list_new();
    Span span = node_child(segment, 0)->span;
    ray->segment_span = segment->span;
    ray->initial = values_of(checker, ray->start_span, vars);
    bind_for_ray(checker, "length", ir_member(RAY_LENGTH));
    bind_for_ray(checker, "share", ir_member(RAY_SHARE));
    bind_for_ray(checker, "leaving", ir_member(RAY_LEAVING));
    Binding *first_var = list_length(vars) ? list_at(vars, 0) : NULL;
    EACH (Binding, var, vars)
        var->value = scalars_like(var->name, var->value);
    if (first_var) {
        first_var->next = checker->at.of_ray;
        checker->at.of_ray = list_last(vars);
    }
    ray->state = values_of(checker, span, vars);
    if (!find_deposits(checker, ray, node_child(segment, 1), deposits) ||
        !run_statements(checker, node_child(segment, 1)))
        return false;
    if (!list_length(deposits))
        return fail(checker, span, "the ray '%s' deposits nothing, so it has no effect; write J' += e", ray->name);
    ray->next = values_of(checker, segment->span, vars);
    ray->deposits = values_of(checker, segment->span, deposits);
    return ray->initial && ray->state && ray->next && ray->deposits;
}

static const Node *find_segment(Checker *checker, const Global *global, const List *lines) {
    const Node *segment = NULL;
    bool sound = true;
    EACH (Node, line, lines) {
        if (is_block(line, "segment") && segment)
            sound = fail(checker, node_child(line, 0)->span, "a ray has one segment block");
        else if (is_block(line, "segment") && line->text)
            sound = fail(checker, line->text_span, "a segment takes no name");
        else if (is_block(line, "segment"))
            segment = line;
        else if (line->kind == NODE_LET)
            sound = fail(checker, line->span,
                         "a ray holds keys, vars and a segment; put this let in the segment, or at top level");
        else if (line->kind != NODE_VAR)
            sound = refuse_line(checker, global->node, line,
                                (const char *[]){"directions", "weights", "origin", "segment", NULL});
    }
    if (sound && !segment)
        fail(checker, global->node->text_span, "the ray '%s' lacks a segment block", global->node->text);
    return sound ? segment : NULL;
}

// On a grid far from the origin, the point of entry and the vars that hold it are measured from the grid's corner.
static void keep_far_digits(Checker *checker, Ray *ray) {
    const Domain *grid = &checker->model->grid;
    Expr *origin[3] = {ir_real(0), ir_real(0), ir_real(0)}, *size = ir_real(0), *centre = cell_centre(checker, ray);
    for (int axis = 0; axis < grid->dims; axis++) {
        origin[axis] = far_origin(grid->from[axis], grid->to[axis]);
        size = greater(size, minus(grid->to[axis], grid->from[axis]));
    }
    Rebaser *rebaser = rebaser_new(origin, size);
    for (int axis = 0; axis < grid->dims; axis++) {
        rebaser_anchor(rebaser, ray->entry[axis], axis, less_origin(rebaser, ray->entry[axis], axis));
        rebaser_anchor(rebaser, centre->args[axis], axis, less_origin(rebaser, centre->args[axis], axis));
    }
    rebaser_assign(rebaser, ray->state, ray->initial, false);
    rebaser_assign(rebaser, ray->state, ray->next, false);
    Ray written = *ray;
    do {
        ray->initial = rebased_for(rebaser, ray->state, written.initial);
        ray->next = rebased_for(rebaser, ray->state, written.next);
        ray->deposits = rebased(rebaser, written.deposits);
    } while (!rebaser_settled(rebaser));
}

bool check_ray(Checker *checker, Global *global) {
    Ray *ray = NEW(Ray, global->node->text, global->node->text_span, .fields = list_new());
    const Node *values[KEYS] = {0};
    List *lines = list_new(), *vars = list_new();
    if (!need_grid(checker, ray->span) || !need_uniform_grid(checker, ray->span, "a ray") ||
        !collect_keys(checker, global->node, keys, values, lines))
        return false;
    const Node *segment = find_segment(checker, global, lines);
    bool sound = take_keys(checker, ray, values) && check_constant_directions(checker, ray) &&
                 check_constant_origin(checker, ray);
    for (int axis = 0; axis < checker->model->grid.dims; axis++)
        ray->entry[axis] = entry_point(&checker->model->grid, axis);
    bind_for_ray(checker, "direction", walk_vector(RAY_DIRECTION));
    bind_for_ray(checker, "entering", ir_member(RAY_ENTERING));
    if (!take_vars(checker, ray, lines, vars) || !segment || !take_segment(checker, ray, segment, vars) || !sound)
        return false;
    if (checker->model->real == KOSHI_F32 && ray->reads_entry)
        keep_far_digits(checker, ray);
    list_add(checker->model->rays, global->ray = ray);
    return true;
}
