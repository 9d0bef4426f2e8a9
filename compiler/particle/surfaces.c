// Each comparison and floor is held at the value that it has just ahead of the particle. What they look at is then a
// curve along the flight, and the nearest place where one changes ends the stretch. A choice has only the surfaces of
// the side that it takes, so a pin's cylinder costs nothing out in the reflector.
#include "particle/surfaces.h"

#include "ir/algebra.h"
#include "ir/array.h"
#include "ir/roots.h"
#include "particle/curve.h"

#include <float.h>

struct Surfaces {
    const Particles *particles;
    Expr *rounding;
    Rewriter holder;
    Map *moves, *curves, *distances;
    Expr *culprit;
};

static const Curve *curve_of(Surfaces *surfaces, Expr *expr);

Expr *position_rounding(const Model *model) {
    return ir_real(2 * (model->real == KOSHI_F64 ? DBL_EPSILON : FLT_EPSILON));
}

static int axis_of(const Surfaces *surfaces, const Expr *expr) {
    int axis = list_find(surfaces->particles->state, expr);
    return axis < 3 ? axis : -1;
}

static bool moves(Surfaces *surfaces, Expr *expr) {
    if (!(expr->varies & VARIES_CELL))
        return false;
    if (!map_get(surfaces->moves, expr)) {
        bool moving = expr->op == OP_SYMBOL && axis_of(surfaces, expr) >= 0;
        for (int k = 0; k < expr->count && !moving; k++)
            moving = moves(surfaces, expr->args[k]);
        map_put(surfaces->moves, expr, GINT_TO_POINTER(1 + moving));
    }
    return GPOINTER_TO_INT(map_get(surfaces->moves, expr)) == 2;
}

static bool is_comparison(const Expr *expr) {
    return expr->op >= OP_LESS && expr->op <= OP_NOT_EQUAL && expr->args[0]->type == TYPE_REAL;
}

static bool rounds_to_nearest(const Expr *expr) {
    return CALLS(expr, "round", "rint");
}

static bool is_step(const Expr *expr) {
    return is_function(expr, rounding_functions);
}

// The same value in terms of choices, floors and roots.
static Expr *spelt_out(Expr *expr) {
    if (expr->type != TYPE_REAL || expr->count == 0)
        return expr;
    Expr *a = expr->args[0], *b = expr->args[expr->count > 1];
    if (expr->op == OP_ABS)
        return ir_select(ir_located(is_below(a, ir_real(0)), expr->span), opposite(a), a);
    if (expr->op == OP_MIN || CALLS(expr, "fmin") || expr->op == OP_MAX || CALLS(expr, "fmax")) {
        bool least = expr->op == OP_MIN || CALLS(expr, "fmin");
        return ir_select(ir_located(is_below(a, b), expr->span), least ? a : b, least ? b : a);
    }
    if (expr->op == OP_FMA)
        return plus(times(a, b), expr->args[2]);
    if (CALLS(expr, "hypot"))
        return ir_math("sqrt", plus(times(a, a), times(b, b)), NULL);
    if (is_function(expr, remainder_functions))
        return minus(
            a, times(b, ir_located(ir_math(CALLS(expr, "fmod") ? "trunc" : "rint", over(a, b), NULL), expr->span)));
    return expr;
}

// What a comparison or a step watches: it changes at 0, or at each whole number. NULL if that is no curve.
static const Curve *watched_by(Surfaces *surfaces, Expr *expr) {
    const Curve *curve = curve_of(surfaces, expr->args[0]);
    if (is_comparison(expr))
        curve = curve_excess(curve, curve_of(surfaces, expr->args[1]));
    else if (rounds_to_nearest(expr))
        curve = curve_sum(OP_ADD, curve, curve_constant(ir_real(0.5)));
    return curve;
}

static Expr *hold_node(Rewriter *rewriter, Expr *expr) {
    Surfaces *surfaces = rewriter->data;
    if (!moves(surfaces, expr))
        return expr;
    if (expr->op == OP_GUARDED)
        return ir_rewrite(rewriter, expr->args[0]);
    const Curve *curve = is_comparison(expr) || is_step(expr) ? watched_by(surfaces, expr) : NULL;
    if (!curve || !curve->degree)
        return NULL;
    Expr *ahead = curve_value_ahead(curve, surfaces->rounding);
    if (is_comparison(expr))
        return ir_binary(expr->op, ahead, ir_real(0));
    return ir_math(rounds_to_nearest(expr) ? "floor" : expr->function->name, ahead, NULL);
}

static Expr *held(Surfaces *surfaces, Expr *expr) {
    return ir_rewrite(&surfaces->holder, expr);
}

static const Curve *choice_curve(Surfaces *surfaces, Expr *const *choices, int count, Expr *index);

static bool is_level(Surfaces *surfaces, Expr *expr) {
    if (expr->type != TYPE_REAL || is_step(expr) || !moves(surfaces, expr))
        return true;
    const Curve *curve =
        ir_is_array(expr) ? choice_curve(surfaces, expr->args, expr->count, ir_int(0)) : curve_of(surfaces, expr);
    return curve && !curve->degree;
}

static const Curve *choice_curve(Surfaces *surfaces, Expr *const *choices, int count, Expr *index) {
    List *curves = list_new();
    for (int k = 0; k < count; k++)
        list_add(curves, curve_of(surfaces, choices[k]));
    return curve_pick(curves, held(surfaces, index));
}

static const Curve *derive_curve(Surfaces *surfaces, Expr *expr) {
    if (expr->op == OP_SYMBOL && axis_of(surfaces, expr) >= 0)
        return curve_line(expr, surfaces->particles->direction->args[axis_of(surfaces, expr)]);
    bool level = true;
    for (int k = 0; level && !is_step(expr) && moves(surfaces, expr) && k < expr->count; k++)
        level = is_level(surfaces, expr->args[k]);
    if (level)
        return curve_constant(held(surfaces, expr));
    if (spelt_out(expr) != expr)
        return curve_of(surfaces, spelt_out(expr));
    Expr **args = expr->args;
    if (pivot_of(expr))
        return curve_root(curve_of(surfaces, args[0]), pivot_of(expr));
    switch (expr->op) {
    case OP_ADD:
    case OP_SUBTRACT: return curve_sum(expr->op, curve_of(surfaces, args[0]), curve_of(surfaces, args[1]));
    case OP_NEGATE: return curve_product(curve_constant(ir_real(-1)), curve_of(surfaces, args[0]));
    case OP_MULTIPLY: return curve_product(curve_of(surfaces, args[0]), curve_of(surfaces, args[1]));
    case OP_DIVIDE:
        return is_level(surfaces, args[1])
                   ? curve_product(curve_of(surfaces, args[0]), curve_constant(inverse(held(surfaces, args[1]))))
                   : NULL;
    case OP_SELECT: return choice_curve(surfaces, args + 1, 2, args[0]);
    case OP_PICK: return choice_curve(surfaces, args[0]->args, args[0]->count, args[1]);
    default: return CALLS(expr, "sqrt") ? curve_root(curve_of(surfaces, args[0]), ir_real(0)) : NULL;
    }
}

static const Curve *curve_of(Surfaces *surfaces, Expr *expr) {
    if (!g_hash_table_contains(surfaces->curves, expr))
        map_put(surfaces->curves, expr, derive_curve(surfaces, expr));
    return map_get(surfaces->curves, expr);
}

static const List *distances_in(Surfaces *surfaces, Expr *expr);

static Expr *nearest_not_among(const List *distances, const List *known) {
    Expr *nearest = never();
    EACH (Expr, distance, distances)
        nearest = list_find(known, distance) < 0 ? nearer(nearest, distance) : nearest;
    return nearest;
}

// What both sides have needs no choosing. A side may be NULL.
static void add_sides(Surfaces *surfaces, List *found, Expr *condition, Expr *then, Expr *otherwise) {
    const List *sides[] = {then ? distances_in(surfaces, then) : NULL,
                           otherwise ? distances_in(surfaces, otherwise) : NULL};
    EACH (Expr, distance, sides[0])
        if (list_find(sides[1], distance) >= 0)
            list_add_once(found, distance);
    Expr *chosen =
        ir_select(held(surfaces, condition), nearest_not_among(sides[0], found), nearest_not_among(sides[1], found));
    if (chosen != never())
        list_add_once(found, ir_named(chosen, "to_surface"));
}

static void find_distances(Surfaces *surfaces, List *found, Expr *expr) {
    bool chooses = expr->op == OP_SELECT || expr->op == OP_AND || expr->op == OP_OR;
    // A fold may move only by what lies outside it, as one over a material's key does.
    bool moves_in_loop = expr->loops && (is_comparison(expr) || is_step(expr) || (chooses && expr->args[0]->loops) ||
                                         !is_level(surfaces, expr));
    if (moves_in_loop || (expr->op == OP_LOOP && !ir_folds_array(expr))) {
        surfaces->culprit = surfaces->culprit ? surfaces->culprit : expr;
        return;
    }
    for (int k = 0; k < (chooses || expr->op == OP_GUARDED ? 1 : expr->count); k++)
        EACH (Expr, distance, distances_in(surfaces, expr->args[k]))
            list_add_once(found, distance);
    if (chooses)
        add_sides(surfaces, found, expr->args[0], expr->op == OP_OR ? NULL : expr->args[1],
                  expr->op == OP_AND ? NULL : expr->args[expr->count - 1]);
    if (!is_comparison(expr) && !is_step(expr))
        return;
    const Curve *curve = watched_by(surfaces, expr);
    if (!curve && !surfaces->culprit)
        surfaces->culprit = expr;
    if (curve && curve->degree)
        list_add_once(found, is_step(expr) ? curve_distance_to_whole(curve, surfaces->rounding)
                                           : curve_distance_to(curve, ir_real(0), surfaces->rounding));
}

// A kink, as of abs, matters only to what makes a curve of it.
static const List *distances_in(Surfaces *surfaces, Expr *expr) {
    if (!moves(surfaces, expr))
        return NULL;
    if (!map_get(surfaces->distances, expr)) {
        List *found = list_new();
        Expr *spelt = spelt_out(expr);
        find_distances(surfaces, found, spelt != expr && curve_of(surfaces, expr) ? spelt : expr);
        map_put(surfaces->distances, expr, found);
    }
    return map_get(surfaces->distances, expr);
}

Surfaces *surfaces_new(const Model *model) {
    Surfaces *surfaces = NEW(Surfaces, model->particles, position_rounding(model), .moves = map_new(),
                             .curves = map_new(), .distances = map_new());
    surfaces->holder = (Rewriter){.visit = hold_node, .data = surfaces};
    return surfaces;
}

Expr *surface_distance(Surfaces *surfaces, Expr *values, Expr **culprit) {
    Expr *nearest = nearest_not_among(distances_in(surfaces, values), NULL);
    *culprit = surfaces->culprit;
    return surfaces->culprit ? NULL : nearest;
}

Expr *further_surface_distance(Surfaces *surfaces, Expr *condition, Expr *values, Expr *watched) {
    Expr *nearest = nearest_not_among(distances_in(surfaces, values), distances_in(surfaces, watched));
    return distance_where(surfaces, condition, nearest);
}

Expr *distance_where(Surfaces *surfaces, Expr *condition, Expr *distance) {
    return ir_select(held(surfaces, condition), distance, never());
}

bool are_planes(Surfaces *surfaces, Expr *floor, Planes *planes) {
    if (!CALLS(floor, "floor") || list_length(distances_in(surfaces, floor->args[0])))
        return false;
    const Curve *curve = watched_by(surfaces, floor);
    if (!curve || curve->degree != 1 || curve->scale)
        return false;
    *planes = (Planes){held(surfaces, floor), is_positive(curve->c[1]),
                       curve_distance_to_whole(curve, surfaces->rounding), magnitude(inverse(curve->c[1]))};
    return true;
}

bool varies_smoothly(Surfaces *surfaces, Expr *values) {
    EACH (Expr, leaf, ir_leaves(values))
        if (!is_level(surfaces, leaf))
            return true;
    return false;
}
