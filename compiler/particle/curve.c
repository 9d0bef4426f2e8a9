// Arithmetic on curves along a flight, and the distances to their roots.
#include "particle/curve.h"

#include "ir/algebra.h"
#include "ir/roots.h"

#include <float.h>

Curve *curve_constant(Expr *value) {
    return NEW(Curve, .c = {value, ir_real(0), ir_real(0)}, .size = magnitude(value));
}

Curve *curve_line(Expr *start, Expr *slope) {
    return NEW(Curve, 1, {start, slope, ir_real(0)}, .size = magnitude(start));
}

Curve *curve_sum(Op op, const Curve *a, const Curve *b) {
    if (!a || !b || (a->scale && b->degree) || (b->scale && a->degree))
        return NULL;
    Curve sum = b->scale ? *b : *a;
    if (sum.scale) {
        sum.scale = b->scale && op == OP_SUBTRACT ? opposite(b->scale) : sum.scale;
        sum.shift = ir_binary(op, a->scale ? a->shift : a->c[0], b->scale ? b->shift : b->c[0]);
        return arena_copy(&sum, sizeof sum);
    }
    sum.degree = MAX(a->degree, b->degree);
    for (int k = 0; k <= sum.degree; k++)
        sum.c[k] = ir_binary(op, a->c[k], b->c[k]);
    sum.size = sum.degree ? plus(a->size, b->size) : magnitude(sum.c[0]);
    return arena_copy(&sum, sizeof sum);
}

// The square of a pure root is what it was the root of.
static Curve *root_product(const Curve *root, const Curve *other) {
    Curve product = *root;
    if (other == root && ir_is(root->shift, 0) && ir_is(root->pivot, 0)) {
        product.scale = product.shift = NULL;
        return curve_product(&product, curve_constant(times(root->scale, root->scale)));
    }
    product.scale = times(root->scale, other->c[0]);
    product.shift = ir_is(root->shift, 0) ? root->shift : times(root->shift, other->c[0]);
    return other->degree ? NULL : arena_copy(&product, sizeof product);
}

Curve *curve_product(const Curve *a, const Curve *b) {
    if (a && b && (a->scale || b->scale))
        return a->scale ? root_product(a, b) : root_product(b, a);
    if (!a || !b || a->degree + b->degree > 2)
        return NULL;
    Curve *product = curve_constant(times(a->c[0], b->c[0]));
    product->degree = a->degree + b->degree;
    for (int i = 0; i <= a->degree; i++)
        for (int j = !i; j <= b->degree; j++)
            product->c[i + j] = plus(product->c[i + j], times(a->c[i], b->c[j]));
    Expr *from_a = a->degree ? times(a->size, magnitude(b->c[0])) : ir_real(0);
    Expr *from_b = b->degree ? times(b->size, magnitude(a->c[0])) : ir_real(0);
    product->size = product->degree ? plus(from_a, from_b) : product->size;
    return product;
}

Curve *curve_root(const Curve *a, Expr *pivot) {
    if (!a || a->scale)
        return NULL;
    return NEW(Curve, a->degree, {a->c[0], a->c[1], a->c[2]}, a->size, ir_real(1), ir_real(0), pivot);
}

static Expr *pick_part(const List *parts, Expr *index) {
    return index->type == KOSHI_BOOL ? ir_select(index, list_at(parts, 0), list_at(parts, 1))
                                     : ir_pick(ir_array_of(parts), index);
}

// Among roots, a constant is a root with a scale of 0.
static const Curve *as_root(const Curve *curve) {
    if (curve->scale || curve->degree)
        return curve->scale ? curve : NULL;
    return NEW(Curve, .c = {ir_real(0), ir_real(0), ir_real(0)}, ir_real(0), ir_real(0), curve->c[0], ir_real(0));
}

Curve *curve_pick(const List *curves, Expr *index) {
    enum { PARTS = 7, PARTS_OF_POLYNOMIAL = 4 };
    bool has_root = false;
    for (int k = 0; k < list_length(curves); k++) {
        const Curve *curve = list_at(curves, k);
        if (!curve)
            return NULL;
        has_root |= curve->scale != NULL;
    }
    Curve *picked = curve_constant(ir_real(0));
    Expr **targets[PARTS] = {picked->c,      picked->c + 1,  picked->c + 2, &picked->size,
                             &picked->scale, &picked->shift, &picked->pivot};
    for (int j = 0; j < (has_root ? PARTS : PARTS_OF_POLYNOMIAL); j++) {
        List *parts = list_new();
        for (int k = 0; k < list_length(curves); k++) {
            const Curve *curve = has_root ? as_root(list_at(curves, k)) : list_at(curves, k);
            if (!curve)
                return NULL;
            picked->degree = MAX(picked->degree, curve->degree);
            list_add(parts, ((Expr *[PARTS]){curve->c[0], curve->c[1], curve->c[2], curve->size, curve->scale,
                                             curve->shift, curve->pivot})[j]);
        }
        *targets[j] = j > picked->degree && j < 3 ? *targets[j] : pick_part(parts, index);
    }
    return picked;
}

static bool is_pure_root(const Curve *curve) {
    return curve && curve->scale && ir_is(curve->scale, 1) && ir_is(curve->shift, 0) && ir_is(curve->pivot, 0);
}

Curve *curve_excess(const Curve *a, const Curve *b) {
    if (is_pure_root(a) && is_pure_root(b))
        return curve_sum(OP_SUBTRACT, curve_product(a, a), curve_product(b, b));
    return curve_sum(OP_SUBTRACT, a, b);
}

// The error is never 0, so that a particle on a surface through the origin has a side. A root with a pivot is small, so
// the roundings of its shift and of the pivot count too.
static Expr *error_of(const Curve *curve, Expr *rounding) {
    const double least = 1e-37;
    Expr *size = curve->size, *zero = ir_real(0);
    if (curve->scale && !ir_is(curve->pivot, 0)) {
        Expr *shift = ir_select(is_equal(curve->scale, zero), zero, over(curve->shift, curve->scale));
        Expr *length = plus(magnitude(shift), times(ir_real(DBL_EPSILON), curve->pivot));
        size = plus(size, times(plus(curve->pivot, curve->pivot), length));
    }
    return plus(times(rounding, size), ir_real(least));
}

Expr *curve_value_ahead(const Curve *curve, Expr *rounding) {
    Expr *error = error_of(curve, rounding), *slope = curve->c[1];
    Expr *nudge = ir_select(is_equal(slope, ir_real(0)), ir_real(0), ir_math("copysign", error, slope));
    Expr *value = plus(curve->c[0], nudge);
    if (!curve->scale)
        return value;
    Expr *root = ir_is(curve->pivot, 0) ? ir_math("sqrt", greater(value, ir_real(0)), NULL)
                                        : root_above(value, positive_pivot(curve->pivot));
    return plus(times(curve->scale, root), curve->shift);
}

// A root that is behind, or is NaN because there is none, is never met.
static Expr *if_ahead(Expr *distance) {
    return ir_named(ir_select(is_positive(distance), distance, never()), "to_surface");
}

Expr *curve_distance_to(const Curve *curve, Expr *level, Expr *rounding) {
    if (curve->scale) {
        Expr *root = over(minus(level, curve->shift), curve->scale);
        level = times(root, ir_is(curve->pivot, 0) ? root : plus(root, plus(curve->pivot, curve->pivot)));
    }
    Expr *gap = ir_named(minus(level, curve->c[0]), "gap");
    Expr *is_apart = is_below(error_of(curve, rounding), magnitude(gap));
    if (curve->degree == 1) {
        Expr *distance = times(gap, inverse(curve->c[1]));
        return ir_named(ir_select(both(is_apart, is_positive(distance)), distance, never()), "to_plane");
    }
    // Each root is taken in the form that cancels nothing.
    gap = ir_select(is_apart, gap, ir_real(0));
    Expr *half_slope = times(ir_real(0.5), curve->c[1]);
    Expr *discriminant = ir_named(plus(times(half_slope, half_slope), times(curve->c[2], gap)), "discriminant");
    Expr *q = ir_named(plus(half_slope, ir_math("copysign", ir_math("sqrt", discriminant, NULL), half_slope)), "q");
    return nearer(if_ahead(over(gap, q)), if_ahead(over(opposite(q), curve->c[2])));
}

Expr *curve_distance_to_whole(const Curve *curve, Expr *rounding) {
    Expr *below = ir_math("floor", curve_value_ahead(curve, rounding), NULL), *above = plus(below, ir_real(1));
    if (curve->degree == 1 && !curve->scale)
        return if_ahead(
            times(minus(ir_select(is_positive(curve->c[1]), above, below), curve->c[0]), inverse(curve->c[1])));
    return nearer(curve_distance_to(curve, below, rounding), curve_distance_to(curve, above, rounding));
}
