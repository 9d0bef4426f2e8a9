// Mirrors, wraps and stops particles at the sides of the box.
#include "particle/walls.h"

#include "ir/algebra.h"

typedef struct {
    Wall low, high;
    Expr *from, *last, *length;
    Expr *along, *heading;
} Axis;

static Axis axis_of(const Particles *particles, int axis) {
    const Geometry *geometry = &particles->geometry;
    return (Axis){geometry->walls[2 * axis],
                  geometry->walls[2 * axis + 1],
                  geometry->from[axis],
                  geometry->last[axis],
                  minus(geometry->last[axis], geometry->from[axis]),
                  particles->position->args[axis],
                  particles->direction->args[axis]};
}

static Expr *twice(Expr *value) {
    return times(ir_real(2), value);
}

Expr *point_ahead(const Particles *particles, Expr *distance) {
    Expr *point[3];
    for (int axis = 0; axis < 3; axis++)
        point[axis] = plus(particles->position->args[axis], times(particles->direction->args[axis], distance));
    return ir_array(3, point);
}

static void mirror(const Axis *axis, List *block, bool high) {
    Expr *beyond = ir_named(high ? is_below(axis->last, axis->along) : is_below(axis->along, axis->from), "mirrored");
    Expr *image = minus(twice(high ? axis->last : axis->from), axis->along);
    bool at_zero = !high && ir_is(axis->from, 0); // which needs no test
    Expr *heading = at_zero ? times(axis->heading, ir_math("copysign", ir_real(1), axis->along))
                            : ir_select(beyond, opposite(axis->heading), axis->heading);
    Expr *inside = at_zero ? magnitude(axis->along) : ir_select(beyond, image, axis->along);
    stmt_set(block, IR_ARRAY(axis->heading, axis->along), IR_ARRAY(heading, inside));
}

// Two mirrors repeat the box and its image, so they are a period of twice its length and then one mirror.
static void wrap(const Axis *axis, List *block) {
    bool mirrors = axis->low == WALL_REFLECTIVE;
    Expr *period = mirrors ? twice(axis->length) : axis->length;
    block = stmt_if(block, either(is_below(axis->along, axis->from), is_below(axis->last, axis->along)))->body;
    Expr *periods = ir_math(mirrors ? "rint" : "floor", over(minus(axis->along, axis->from), period), NULL);
    stmt_set(block, axis->along, minus(axis->along, times(periods, period)));
    if (mirrors)
        mirror(axis, block, false);
    stmt_set(block, axis->along, lesser(greater(axis->along, axis->from), axis->last));
}

Expr *fly_folded(const Particles *particles, List *block, Expr *distance) {
    Expr *inside = ir_bool(true);
    stmt_set(block, particles->position, point_ahead(particles, distance));
    for (int k = 0; k < 3; k++) {
        Axis axis = axis_of(particles, k);
        if (axis.low == axis.high && axis.low != WALL_NONE && axis.low != WALL_VACUUM)
            wrap(&axis, block);
        else if (axis.low != axis.high)
            mirror(&axis, block, axis.high == WALL_REFLECTIVE);
        if (axis.low == WALL_VACUUM)
            inside = both(inside, is_at_most(axis.from, axis.along));
        if (axis.high == WALL_VACUUM)
            inside = both(inside, is_at_most(axis.along, axis.last));
    }
    return inside;
}

static bool surely_at_most(Expr *a, Expr *b) {
    return a == b || ir_is(is_at_most(a, b), true);
}

// A coordinate may equal `from`, but stays below `to`.
static Expr *decide_in_box(Rewriter *rewriter, Expr *test) {
    const Particles *particles = rewriter->data;
    const Geometry *geometry = &particles->geometry;
    if (test->op < OP_LESS || test->op > OP_GREATER_EQUAL)
        return NULL;
    for (int axis = 0; axis < 3; axis++) {
        Expr *along = particles->position->args[axis];
        bool leads = test->args[0] == along;
        if (!axis_is_finite(geometry, axis) || (!leads && test->args[1] != along))
            continue;
        bool asks_below = leads == (test->op <= OP_LESS_EQUAL),
             is_strict = test->op == OP_LESS || test->op == OP_GREATER;
        if (surely_at_most(geometry->to[axis], test->args[leads]))
            return ir_bool(asks_below);
        if (asks_below == is_strict && surely_at_most(test->args[leads], geometry->from[axis]))
            return ir_bool(!asks_below);
    }
    return NULL;
}

Expr *inside_box(const Particles *particles, Expr *value) {
    return ir_rewrite(&(Rewriter){.visit = decide_in_box, .data = (void *)particles}, value);
}

static Expr *distance_to_plane(const Axis *axis, Expr *if_rising, Expr *if_falling) {
    Expr *gap = minus(ir_select(is_positive(axis->heading), if_rising, if_falling), axis->along);
    return ir_select(is_equal(axis->heading, ir_real(0)), never(), times(gap, inverse(axis->heading)));
}

Expr *distance_to_vacuum(const Particles *particles) {
    Expr *nearest = never();
    for (int k = 0; k < 3; k++) {
        Axis axis = axis_of(particles, k);
        if (axis.low == WALL_VACUUM || axis.high == WALL_VACUUM)
            nearest = nearer(
                nearest, distance_to_plane(&axis, axis.high == WALL_VACUUM ? axis.last : plus(axis.last, axis.length),
                                           axis.low == WALL_VACUUM ? axis.from : minus(axis.from, axis.length)));
    }
    return nearest;
}

Expr *define_side_distances(const Particles *particles, List *block) {
    Expr *distances[3];
    for (int k = 0; k < 3; k++) {
        Axis axis = axis_of(particles, k);
        distances[k] = stmt_define(block, text_format("to_%s_side", axis_names[k]),
                                   axis.low == WALL_NONE ? never() : distance_to_plane(&axis, axis.last, axis.from));
    }
    return ir_array(3, distances);
}

static void meet_side(const Axis *axis, List *block, bool high, Expr *escaped) {
    Wall wall = high ? axis->high : axis->low;
    stmt_set(block, axis->along, high != (wall == WALL_PERIODIC) ? axis->last : axis->from);
    if (wall == WALL_REFLECTIVE)
        stmt_set(block, axis->heading, opposite(axis->heading));
    if (wall == WALL_VACUUM)
        stmt_set(block, escaped, ir_bool(true));
}

void meet_sides(const Particles *particles, List *block, Expr *side_distances, Expr *flown, Expr *escaped) {
    for (int k = 0; k < 3; k++) {
        Axis axis = axis_of(particles, k);
        if (axis.low == WALL_NONE)
            continue;
        Stmt *rising =
            stmt_if(stmt_if(block, is_at_most(side_distances->args[k], flown))->body, is_positive(axis.heading));
        meet_side(&axis, rising->body, true, escaped);
        meet_side(&axis, rising->otherwise, false, escaped);
    }
}

Expr *before_wrapping(const Particles *particles) {
    Expr *point[3];
    for (int k = 0; k < 3; k++) {
        Axis axis = axis_of(particles, k);
        Expr *rose = both(is_at_most(axis.along, axis.from), is_positive(axis.heading)),
             *fell = both(is_at_most(axis.last, axis.along), is_below(axis.heading, ir_real(0)));
        point[k] =
            axis.low == WALL_PERIODIC ? ir_select(rose, axis.last, ir_select(fell, axis.from, axis.along)) : axis.along;
    }
    return ir_array(3, point);
}
