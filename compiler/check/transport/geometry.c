// The geometry block, and where a particle is: in the box, and on the grid.
#include "check/checker.h"
#include "ir/algebra.h"
#include "ir/rebase.h"

#include <float.h>
#include <math.h>

enum { FROM, TO, FILL, ALL_SIDES, KEYS };
static const char *const keys[] = {"from", "to", "fill", "sides", NULL};

static Expr *check_corner(Checker *checker, const Node *node, const char *key) {
    Expr *corner = check_expression(checker, node);
    if (corner && (ir_shape(corner).rank != 1 || corner->count > 3 || !is_number(corner)))
        return fail(checker, node->span, "'%s' must be an array of 1 to 3 numbers, but this is %s", key,
                    describe(corner));
    if (corner && (corner->varies & VARIES_CELL))
        return fail(checker, node->span, "'%s' can't depend on a particle or a field", key);
    return corner ? widen(corner, TYPE_REAL) : NULL;
}

// A material may read a field, and so need this, before the geometry is checked.
static Expr *origin_of(Geometry *geometry, int axis) {
    if (!geometry->origin[axis])
        geometry->origin[axis] = ir_symbol(local_new("origin", TYPE_REAL, 0));
    return geometry->origin[axis];
}

static int take_box(Checker *checker, Geometry *geometry, const Node *const values[KEYS]) {
    Expr *from = check_corner(checker, values[FROM], "from"), *to = check_corner(checker, values[TO], "to");
    if (from && to && from->count != to->count)
        to = fail(checker, values[TO]->span, "'from' has %d coordinates, but 'to' has %d", from->count, to->count);
    for (int axis = 0; from && to && axis < 3; axis++) {
        geometry->from[axis] = axis < from->count ? from->args[axis] : ir_real(0);
        geometry->to[axis] = axis < from->count ? to->args[axis] : ir_real(0);
        origin_of(geometry, axis);
        geometry->likely_far[axis] = !ir_is(likely_value(far_origin(geometry->from[axis], geometry->to[axis])), 0);
        geometry->last[axis] = ir_symbol(local_new("last", TYPE_REAL, 0));
    }
    return from && to ? from->count : 0;
}

static bool set_walls(Checker *checker, Geometry *geometry, const Node *value, unsigned sides, int rank,
                      int ranks[SIDES]) {
    const char *word = check_word(checker, value, (const char *[]){"vacuum", "reflective", "periodic", NULL});
    for (int side = 0; word && side < SIDES; side++) {
        if (!(sides >> side & 1) || (geometry->walls[side] && ranks[side] > rank))
            continue;
        if (geometry->walls[side] && ranks[side] == rank)
            return fail(checker, value->span, "the side %s is given twice", side_names[side]);
        ranks[side] = rank;
        geometry->walls[side] = word[0] == 'v' ? WALL_VACUUM : word[0] == 'r' ? WALL_REFLECTIVE : WALL_PERIODIC;
    }
    return word;
}

static bool check_axis(Checker *checker, const Geometry *geometry, int axis) {
    const Wall *walls = &geometry->walls[2 * axis];
    const char *name = axis_names[axis];
    if (!walls[0] != !walls[1])
        return fail(checker, geometry->span,
                    "the side %s is not given; an axis has both sides, or none if it is infinite",
                    side_names[2 * axis + !walls[1]]);
    if ((walls[0] == WALL_PERIODIC) != (walls[1] == WALL_PERIODIC))
        return fail(checker, geometry->span, "one side of the %s axis is periodic, so the other must be too", name);
    if (walls[0] && ir_is(is_below(geometry->from[axis], geometry->to[axis]), false))
        return fail(checker, geometry->span, "'to' must lie above 'from' on the %s axis", name);
    return true;
}

static bool take_walls(Checker *checker, Global *global, const Node *all_sides, const List *lines, int dims) {
    Geometry *geometry = &checker->model->particles->geometry;
    int ranks[SIDES] = {0};
    bool sound = !all_sides || set_walls(checker, geometry, all_sides, (1U << 2 * dims) - 1, 0, ranks);
    EACH (Node, line, lines) {
        const Node *key = line->kind == NODE_ASSIGN && text_equal(line->text, "=") ? node_child(line, 0) : NULL;
        if (!key || (key->kind == NODE_NAME && *suggestion(key->text, list_of(keys)) && strlen(key->text) > 3)) {
            sound = refuse_line(checker, global->node, line, keys);
            continue;
        }
        int rank = 0;
        unsigned sides = sides_named(checker, key, dims, &rank);
        sound &= sides && set_walls(checker, geometry, node_child(line, 1), sides, rank, ranks);
    }
    for (int axis = 0; sound && axis < 3; axis++)
        sound = check_axis(checker, geometry, axis);
    return sound;
}

// The first part of a particle's state, other than its position, that the value reads.
static const char *other_state_in(const Checker *checker, Expr *value) {
    EACH (Expr, symbol, ir_find(value, OP_SYMBOL))
        if (list_find(checker->model->particles->state, symbol) >= 3)
            return symbol->symbol->name;
    return NULL;
}

static bool take_fill(Checker *checker, Geometry *geometry, const Node *node) {
    geometry->fill_span = node->span;
    geometry->fill = expect(checker, node, KOSHI_MATERIAL, "'fill'");
    if (geometry->fill && other_state_in(checker, geometry->fill))
        return fail(checker, node->span, "'fill' may depend on the position and on fields, but this reads '%s'",
                    other_state_in(checker, geometry->fill));
    return geometry->fill;
}

bool check_geometry(Checker *checker, Global *global) {
    Geometry *geometry = &checker->model->particles->geometry;
    const Node *values[KEYS] = {0};
    List *sides = list_new();
    geometry->span = global->node->text_span;
    if (!collect_keys(checker, global->node, keys, values, sides))
        return false;
    for (int key = FROM; key <= FILL; key++)
        if (!values[key])
            return fail(checker, geometry->span, "the geometry lacks '%s'", keys[key]);
    int dims = take_box(checker, geometry, values);
    bool sound = dims && take_walls(checker, global, values[ALL_SIDES], sides, dims);
    return take_fill(checker, geometry, values[FILL]) && sound;
}

bool need_geometry(Checker *checker, Span span) {
    if (!checker->geometry)
        return fail(checker, span, "this needs a geometry, and the model has none");
    if (checker->geometry->progress == CHECKING)
        return fail(checker, span, "the geometry is defined in terms of itself: this use closes a cycle");
    return check_global(checker, checker->geometry);
}

// Measured from a far origin, a kernel's coordinate may be finer than the host's roundings of the sides.
static Expr *lies_between(Particles *particles, int axis, Expr *low, Expr *high) {
    Expr *along = particles->position->args[axis];
    Expr *slack = times(ir_real(4 * DBL_EPSILON), ir_unary(OP_ABS, origin_of(&particles->geometry, axis)));
    return both(is_at_least(plus(along, slack), low), is_at_most(minus(along, slack), high));
}

// Without `is_on_grid` to hold that condition, it is a fault to use the indices where it fails.
Expr *particle_cell(Checker *checker, Span span, Expr **is_on_grid) {
    const Domain *grid = &checker->model->grid;
    Expr *indices[3], *inside = ir_bool(true);
    need_uniform_grid(checker, span, is_on_grid ? "a tally with 'into'" : "a particle that reads its cell");
    for (int axis = 0; axis < grid->dims; axis++) {
        Expr *along = checker->model->particles->position->args[axis];
        Expr *cells = over(minus(along, grid->from[axis]), grid_spacing(grid, axis));
        Expr *index = greater(ir_cast(TYPE_INT, ir_math("floor", cells, NULL)), ir_int(0));
        indices[axis] = ir_named(lesser(index, ir_plus(grid->cells[axis], -1)), text_format("i%s", axis_names[axis]));
        inside = both(inside, lies_between(checker->model->particles, axis, grid->from[axis], grid->to[axis]));
    }
    for (int axis = 0; !is_on_grid && axis < grid->dims; axis++)
        indices[axis] = ir_guarded(indices[axis], inside, "a particle outside the grid has no cell to read", span);
    if (is_on_grid)
        *is_on_grid = inside;
    return ir_array(grid->dims, indices);
}

Expr *field_at_particle(Checker *checker, Span span, const Field *field) {
    Expr *cell = particle_cell(checker, span, NULL);
    List *loads = list_new();
    for (int element = 0; element < field_elements(field); element++)
        list_add(loads,
                 ir_intern((Expr){OP_LOAD, field->type, cell->count, cell->args, .integer = element, .ref = field}));
    return ir_reshape(loads, 0, field->shape);
}

static Expr *use_own_cell(Rewriter *rewriter, Expr *expr) {
    if (expr->op == OP_LOAD)
        return field_load(expr->ref, (int)expr->integer, NULL, false);
    return expr->op == OP_GUARDED ? ir_rewrite(rewriter, expr->args[0]) : NULL;
}

// On an axis that the grid lacks, a cell lies in the middle of the geometry.
static Expr *cell_centre(Checker *checker, Span span) {
    const Geometry *geometry = &checker->model->particles->geometry;
    Expr *known = grid_name(checker, &(Node){NODE_NAME, span, .text = "position"}), *centre[3];
    for (int axis = 0; known && axis < 3; axis++) {
        Expr *ends = geometry->from[axis] ? plus(geometry->from[axis], geometry->to[axis]) : ir_real(0);
        centre[axis] = axis < known->count ? known->args[axis] : times(ir_real(0.5), ends);
    }
    return known ? ir_array(3, centre) : NULL;
}

Expr *as_seen_here(Checker *checker, Span span, Expr *value) {
    if (for_particles(checker) || !(value->varies & VARIES_CELL))
        return value;
    if (other_state_in(checker, value))
        return fail(checker, span, "this depends on a particle's '%s', and here there is none",
                    other_state_in(checker, value));
    if (checker->geometry && checker->geometry->progress == UNCHECKED)
        check_global(checker, checker->geometry);
    Expr *centre = cell_centre(checker, span);
    value = ir_rewrite(&(Rewriter){.visit = use_own_cell}, value);
    return centre ? ir_substitute(value, checker->model->particles->position, centre) : NULL;
}

static void place_at(const Particles *particles, List *block, Expr *position) {
    const Geometry *geometry = &particles->geometry;
    stmt_set(block, particles->position, clamp_to_box(geometry, position));
    stmt_add(block, (Stmt){STMT_SET, geometry->fill_span, .target = particles->matter, .value = geometry->fill});
}

// A point meant for a surface, or for just within it, may round to `outside`. So a small step is tried towards each
// side, and last no step at all.
static void look_for_inside(const Model *model, List *block) {
    const Particles *particles = model->particles;
    const double roundings = 64 * (model->real == KOSHI_F64 ? DBL_EPSILON : FLT_EPSILON);
    Expr *start[3], *tried[3], *size = ir_real(0);
    for (int axis = 0; axis < 3; axis++) {
        start[axis] = stmt_define(block, text_format("start_%s", axis_names[axis]), particles->position->args[axis]);
        size = greater(size, ir_unary(OP_ABS, minus(start[axis], particles->geometry.origin[axis])));
    }
    Expr *step = stmt_define(block, "step", times(ir_real(roundings), size));
    Stmt *loop = stmt_for(block, "side", ir_int(0), ir_int(SIDES + 1), NULL);
    for (int side = 0; side < SIDES; side++)
        tried[side / 2] = ir_select(is_equal(ir_symbol(loop->symbol), ir_int(side)),
                                    ir_binary(side % 2 ? OP_ADD : OP_SUBTRACT, start[side / 2], step),
                                    side % 2 ? tried[side / 2] : start[side / 2]);
    Expr *is_lost = is_equal(particles->matter, outside_material(particles));
    place_at(particles, stmt_if(loop->body, is_lost)->body, ir_array(3, tried));
}

// A particle may be put on the high side itself, as a beam is that enters there.
void add_relocation(Checker *checker, Span span) {
    const Particles *particles = checker->model->particles;
    const Geometry *geometry = &particles->geometry;
    List *block = checker->at.block;
    Expr *inside = ir_bool(true);
    for (int axis = 0; axis < 3; axis++) {
        Expr *along = particles->position->args[axis];
        inside = both(inside, axis_is_finite(geometry, axis) ? lies_between(checker->model->particles, axis,
                                                                            geometry->from[axis], geometry->to[axis])
                                                             : is_below(ir_unary(OP_ABS, along), ir_real(INFINITY)));
    }
    stmt_require(block, span, inside, "this puts a particle outside the geometry's box, or at NaN");
    place_at(particles, block, particles->position);
    if (ir_is(is_outside(particles, geometry->fill), false))
        return;
    block = stmt_if(block, is_equal(particles->matter, outside_material(particles)))->body;
    look_for_inside(checker->model, block);
    stmt_require(block, span, differs(particles->matter, outside_material(particles)),
                 "this puts a particle outside the geometry, where 'fill' is outside");
}
