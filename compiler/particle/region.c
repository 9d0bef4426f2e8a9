// Moves a point that has rounded across a surface back to its own side.
#include "particle/region.h"

#include "ir/algebra.h"
#include "particle/walls.h"

enum { LONG_STEP = 256 }; // roundings

// A comparison or a cell's index can disagree with `matter`. A smooth value can't, and nor can a test of the weight.
static bool tells_places_apart(const Particles *particles, Expr *value) {
    EACH (Expr, node, ir_nodes(value)) {
        bool is_discrete =
            node->count && node->args[0]->type == TYPE_REAL && node->type != TYPE_REAL && !ir_is_array(node);
        if (is_discrete && ir_reads(node, particles->position) && !ir_reads(node, particles->weight))
            return true;
    }
    return false;
}

bool collisions_read_place(const Particles *particles) {
    bool banks = stmt_any(particles->collide, STMT_BANK);
    List *values =
        list_of_one(stmt_values(list_extend(list_copy(particles->collide), banks ? particles->birth : NULL)));
    EACH (Tally, tally, particles->tallies)
        if (tally->on == ON_COLLISION || (tally->on == ON_BIRTH && banks))
            list_add(values, tally->sample);
    return tells_places_apart(particles, ir_array_of(values));
}

// Gives the block for when the test holds. Its faults are found where the flight itself looks at the geometry.
static List *if_astray(List *block, Expr *test) {
    Symbol *astray = local_new("astray", KOSHI_BOOL, 0);
    stmt_add(block, (Stmt){STMT_DEFINE, .symbol = astray, .value = test, .hint = HINT_UNCHECKED});
    return stmt_if(block, ir_symbol(astray))->body;
}

// A step along each axis crosses a cell's face at any angle of flight. Only a step along the flight is sure to cross a
// slanting surface. Gives the block for when the longer step has been taken.
static List *step_towards(List *block, Expr *astray, Expr *point, Expr *inner, Expr *rounding) {
    Expr *gaps[3], *moved[3], *distance = ir_real(0);
    for (int axis = 0; axis < 3; axis++) {
        gaps[axis] = minus(inner->args[axis], point->args[axis]);
        moved[axis] = plus(point->args[axis], lesser(greater(gaps[axis], opposite(rounding)), rounding));
        distance = plus(distance, magnitude(gaps[axis]));
    }
    block = if_astray(block, astray);
    stmt_set(block, point, ir_array(3, moved));
    Expr *step = times(ir_real(LONG_STEP), rounding);
    for (int axis = 0; axis < 3; axis++)
        moved[axis] = ir_select(is_below(step, distance),
                                plus(point->args[axis], times(gaps[axis], over(step, distance))), inner->args[axis]);
    block = if_astray(block, astray);
    stmt_set(block, point, ir_array(3, moved));
    return block;
}

void keep_in_region(const Particles *particles, List *block, Expr *point, Expr *inner, Expr *rounding) {
    const double tolerance = 1e-4; // the two rates may be rounded differently
    Expr *position = particles->position, *fill = particles->geometry.fill, *astray = ir_bool(false);
    if (ir_reads(fill, position))
        astray = differs(ir_substitute(fill, position, point), particles->matter);
    if (ir_reads(particles->rate, position)) {
        Expr *rate = ir_substitute(particles->rate, position, inner);
        Expr *change = magnitude(minus(ir_substitute(particles->rate, position, point), rate));
        astray = either(astray, is_below(times(ir_real(tolerance), magnitude(rate)), change));
    }
    if (!ir_is(astray, false))
        stmt_set(if_astray(step_towards(block, astray, point, inner, rounding), astray), point, inner);
}

void step_back_inside(const Particles *particles, List *block, Expr *rounding, bool knows_matter) {
    const Geometry *geometry = &particles->geometry;
    Expr *astray = knows_matter ? differs(geometry->fill, particles->matter) : is_outside(particles, geometry->fill);
    if (ir_reads(astray, particles->position)) {
        if (before_wrapping(particles) != particles->position)
            stmt_set(if_astray(block, astray), particles->position, before_wrapping(particles));
        rounding = stmt_define(block, "step", rounding);
        Expr *behind = clamp_to_box(geometry, point_ahead(particles, times(ir_real(-4 * LONG_STEP), rounding)));
        step_towards(block, astray, particles->position, behind, rounding);
    }
    if (!knows_matter)
        stmt_add(block, (Stmt){STMT_SET, geometry->fill_span, .target = particles->matter,
                               .value = ir_select(astray, particles->matter, geometry->fill), .hint = HINT_UNCHECKED});
}
