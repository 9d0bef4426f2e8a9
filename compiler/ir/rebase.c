// Splits values that lie far from the origin into a base and a small rest.
#include "ir/rebase.h"

#include "ir/algebra.h"
#include "ir/array.h"
#include "ir/model.h"
#include "ir/roots.h"
#include "ir/terms.h"

enum {
    FAR = 4,              // times a region's size, beyond which a base costs digits
    POINT_SPREAD = 16,    // a value within this part of an origin's distance from 0 is taken for a point there
    DEEPEST_DISTANCE = 4, // operations that may lie between a distance and its sum with another, or within its offset
};

// The value is base + rest. `reach` is the size beyond which a base is far; NULL if no far point went into the value.
typedef struct {
    Expr *base, *rest, *reach;
} Parts;

typedef struct {
    List *values;
    bool is_constant;
    bool must_stay;      // its base may follow only params
    bool holds_distance; // less that of the region's corner
} Variable;

struct Rebaser {
    Expr *origin[3], *size;
    Map *variables;
    Map *anchors; // coordinates, and the variables that have a base -> Parts
    bool grew;

    // These last until there is another anchor
    Map *parts, *anchored, *examined;
    Rewriter whole;
};

static const Parts *parts_of(Rebaser *rebaser, Expr *expr);
static Parts far_distances(Rebaser *rebaser, Op op, Expr *a, Expr *b);

static bool are_opposite(const Expr *a, const Expr *b) {
    if (a->op == OP_CONST || b->op == OP_CONST)
        return a->op == b->op && a->real == -b->real;
    if (a->op == OP_MULTIPLY && b->op == OP_MULTIPLY)
        return a->args[1] == b->args[1] && are_opposite(a->args[0], b->args[0]);
    return a->op == OP_NEGATE && a->args[0] == b;
}

static Expr *beyond_reach(Expr *size) {
    return times(ir_real(FAR), size);
}

Expr *far_origin(Expr *from, Expr *to) {
    if (ir_is(from, 0) || ir_is(to, 0) || are_opposite(from, to))
        return ir_real(0);
    Expr *is_far = is_below(beyond_reach(magnitude(minus(to, from))), greater(from, opposite(to)));
    return ir_named(ir_select(is_far, from, ir_real(0)), "origin");
}

static Expr *zero_like(const Expr *expr) {
    return ir_constant(expr->type, 0);
}

// The host keeps sums and products with a real 0, which here would hide that a base is none.
static Expr *add(Op op, Expr *a, Expr *b) {
    if (op == OP_SUBTRACT && a == b)
        return zero_like(a);
    return ir_is(b, 0) ? a : !ir_is(a, 0) ? ir_binary(op, a, b) : op == OP_ADD ? b : opposite(b);
}

static Expr *scale(Op op, Expr *a, Expr *factor) {
    return !a || ir_is(a, 0) ? a : ir_binary(op, a, factor);
}

static Expr *rest_from(const Parts *parts, Expr *base) {
    return add(OP_ADD, parts->rest, add(OP_SUBTRACT, parts->base, base));
}

static Expr *joined(const Parts *parts) {
    return add(OP_ADD, parts->rest, parts->base);
}

static Expr *nearer_reach(Expr *a, Expr *b) {
    return a && b ? lesser(a, b) : a ? a : b;
}

// Where params turn out to leave an origin at 0, no base is far, and the arithmetic is as it was written.
static Expr *reach_about(const Rebaser *rebaser, Expr *origin) {
    return ir_select(is_equal(origin, ir_real(0)), never(), beyond_reach(rebaser->size));
}

static bool is_step(const Expr *expr) {
    return is_function(expr, rounding_functions);
}

// Ints are left whole in choices, where their bounds prove indices safe.
static bool is_choice(const Expr *expr) {
    return expr->type == TYPE_REAL &&
           (expr->op == OP_SELECT || expr->op == OP_MIN || expr->op == OP_MAX || expr->op == OP_ARRAY);
}

// Does a base of an argument become one of the result?
static bool passes_base(const Expr *expr) {
    if (expr->type != TYPE_REAL && expr->type != TYPE_INT)
        return false;
    switch (expr->op) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_NEGATE:
    case OP_MULTIPLY:
    case OP_GUARDED: return true;
    case OP_DIVIDE: return is_uniform(expr->args[1]);
    case OP_CAST: return expr->args[0]->type == TYPE_INT || is_step(expr->args[0]);
    case OP_PICK:
    case OP_ELEMENT: return expr->type == TYPE_REAL;
    default: return is_choice(expr) || is_step(expr);
    }
}

static bool is_sum(const Expr *expr) {
    return expr->op == OP_ADD || expr->op == OP_SUBTRACT;
}

static bool is_anchored(Rebaser *rebaser, Expr *expr) {
    if (is_uniform(expr) || map_get(rebaser->anchors, expr))
        return !is_uniform(expr);
    if (!map_get(rebaser->anchored, expr)) {
        bool anchored = is_sum(expr) && far_distances(rebaser, expr->op, expr->args[0], expr->args[1]).rest;
        for (int k = 0; passes_base(expr) && !anchored && k < expr->count; k++)
            anchored =
                expr->args[k]->type == expr->type || expr->op == OP_CAST ? is_anchored(rebaser, expr->args[k]) : false;
        map_put(rebaser->anchored, expr, GINT_TO_POINTER(1 + anchored));
    }
    return GPOINTER_TO_INT(map_get(rebaser->anchored, expr)) == 2;
}

static bool is_origin(const Rebaser *rebaser, const Expr *base) {
    return !ir_is(base, 0) && (base == rebaser->origin[0] || base == rebaser->origin[1] || base == rebaser->origin[2]);
}

// `so_far` if that is not 0, or else the origin that the base lies near, or else 0. Any base would give the right
// value, but a far one would cost a small value its digits.
static Expr *origin_near(const Rebaser *rebaser, Expr *so_far, Expr *base) {
    if (is_origin(rebaser, so_far) || is_origin(rebaser, base))
        return is_origin(rebaser, so_far) ? so_far : base;
    Expr *nearest = ir_real(0);
    for (int axis = 0; axis < 3 && !ir_is(base, 0); axis++) {
        Expr *origin = rebaser->origin[axis], *gap = magnitude(minus(base, origin));
        Expr *bound = lesser(over(magnitude(origin), ir_real(POINT_SPREAD)), magnitude(minus(base, nearest)));
        nearest = ir_is(origin, 0) ? nearest : ir_select(is_below(gap, bound), origin, nearest);
    }
    return ir_is(nearest, 0) ? so_far : ir_select(is_equal(so_far, ir_real(0)), nearest, so_far);
}

static bool give_base(Rebaser *rebaser, Expr *symbol, Expr *base, Expr *reach) {
    const Variable *variable = map_get(rebaser->variables, symbol);
    if (ir_is(base, 0) || (variable->must_stay && (base->varies & ~(unsigned)VARIES_PARAM)))
        return false;
    map_put(rebaser->anchors, symbol, NEW(Parts, base, symbol, reach));
    return rebaser->grew = true;
}

static void examine(Rebaser *rebaser, Expr *symbol) {
    Variable *variable = map_get(rebaser->variables, symbol);
    if (!variable || map_get(rebaser->anchors, symbol) || !g_hash_table_add(rebaser->examined, symbol))
        return;
    Expr *base = zero_like(symbol);
    EACH (Expr, value, variable->values) {
        const Parts *parts = parts_of(rebaser, value);
        if (variable->is_constant && parts->reach) {
            give_base(rebaser, symbol, parts->base, parts->reach);
        } else if (symbol->type == TYPE_REAL) {
            base = origin_near(rebaser, base, parts->base);
            give_base(rebaser, symbol, base, reach_about(rebaser, base));
        }
    }
}

static Parts sum_parts(Rebaser *rebaser, const Expr *sum) {
    Parts distances = far_distances(rebaser, sum->op, sum->args[0], sum->args[1]);
    if (distances.rest)
        return distances;
    const Parts *a = parts_of(rebaser, sum->args[0]), *b = parts_of(rebaser, sum->args[1]);
    return (Parts){add(sum->op, a->base, b->base), add(sum->op, a->rest, b->rest), nearer_reach(a->reach, b->reach)};
}

// Once the far parts have cancelled, what remains goes into the rest before anything rounds it.
static Parts with_far_base(const Rebaser *rebaser, Parts parts) {
    if (!parts.reach || ir_is(parts.base, 0) || is_origin(rebaser, parts.base))
        return parts;
    Expr *is_far = is_below(parts.reach, magnitude(ir_cast(TYPE_REAL, parts.base))), *zero = zero_like(parts.base);
    return (Parts){ir_select(is_far, parts.base, zero), add(OP_ADD, parts.rest, ir_select(is_far, zero, parts.base)),
                   parts.reach};
}

static Parts whole_parts(Rebaser *rebaser, Expr *expr) {
    return (Parts){zero_like(expr), rebased(rebaser, expr), NULL};
}

static Parts product_parts(Rebaser *rebaser, Expr *product) {
    bool swapped = is_uniform(product->args[0]);
    Expr *a = product->args[swapped], *b = product->args[!swapped];
    Op op = product->op;
    if (is_uniform(b)) {
        const Parts *parts = parts_of(rebaser, a);
        return (Parts){scale(op, parts->base, b), scale(op, parts->rest, b),
                       scale(op, parts->reach, magnitude(ir_cast(TYPE_REAL, b)))};
    }
    if (!is_anchored(rebaser, a) || !is_anchored(rebaser, b))
        return whole_parts(rebaser, product);
    const Parts *p = parts_of(rebaser, a), *q = parts_of(rebaser, b);
    if (ir_is(p->base, 0) || ir_is(q->base, 0) || !p->reach || !q->reach)
        return whole_parts(rebaser, product);
    Expr *rest = p == q ? times(p->rest, plus(p->rest, plus(p->base, p->base)))
                        : plus(times(p->rest, joined(q)), times(p->base, q->rest));
    return (Parts){times(p->base, q->base), rest, times(p->reach, q->reach)};
}

// Of a long table, the ends stand for all.
static Parts choice_parts(Rebaser *rebaser, Expr *choice) {
    int first = choice->op == OP_SELECT, stride = is_uniform(choice) ? MAX(choice->count - 1, 1) : 1;
    Expr *base = ir_real(0), *reach = NULL, shifted = *choice;
    for (int k = first; k < choice->count; k += stride) {
        base = origin_near(rebaser, base, parts_of(rebaser, choice->args[k])->base);
        reach = nearer_reach(reach, parts_of(rebaser, choice->args[k])->reach);
    }
    if (ir_is(base, 0))
        return whole_parts(rebaser, choice);
    shifted.name = NULL;
    shifted.args = NEW_ARRAY(Expr *, choice->count);
    for (int k = 0; k < choice->count; k++)
        shifted.args[k] =
            k < first ? rebased(rebaser, choice->args[k]) : rest_from(parts_of(rebaser, choice->args[k]), base);
    return (Parts){base, ir_simplify(shifted), reach};
}

static Expr *difference(const void *unused, Expr *const *terms) {
    (void)unused;
    return add(OP_SUBTRACT, terms[0], terms[1]);
}

static Parts pick_parts(Rebaser *rebaser, Expr *pick) {
    Expr *array = pick->op == OP_PICK ? pick->args[0] : ir_flat(ir_symbol(pick->ref));
    Expr *ends[] = {ir_first(array), ir_scalar_at(array, ir_int(ir_size(array) - 1))};
    Parts row = choice_parts(rebaser, array->is_long ? ir_array(2, ends) : array);
    if (ir_is(row.base, 0))
        return whole_parts(rebaser, pick);
    if (array->is_long)
        row.rest = ir_flat(ir_map(difference, NULL, 2, (Expr *[]){array, row.base}));
    return (Parts){row.base, ir_pick(row.rest, rebased(rebaser, pick->args[pick->count - 1])), row.reach};
}

static Expr *has_sign(const Parts *parts, Op comparison) {
    return ir_binary(comparison, parts->rest, opposite(parts->base));
}

// The whole number is even, so that rint breaks its ties as before.
static Parts step_parts(Rebaser *rebaser, Expr *step) {
    const Parts *parts = is_anchored(rebaser, step) ? parts_of(rebaser, step->args[0]) : NULL;
    if (!parts || ir_is(parts->base, 0))
        return (Parts){ir_real(0), ir_rewrite_arguments(&rebaser->whole, step), parts ? parts->reach : NULL};
    Expr *base = times(ir_real(2), ir_math("floor", times(ir_real(0.5), parts->base), NULL));
    Expr *rest = rest_from(parts, base);
    rest = CALLS(step, "trunc")
               ? ir_select(has_sign(parts, OP_LESS), ir_math("ceil", rest, NULL), ir_math("floor", rest, NULL))
               : ir_math(step->function->name, rest, NULL);
    return (Parts){base, ir_located(rest, step->span), parts->reach};
}

static Parts unary_parts(Rebaser *rebaser, const Expr *expr) {
    Parts parts = *parts_of(rebaser, expr->args[0]);
    if (expr->op == OP_GUARDED)
        return (Parts){parts.base, ir_guarded(parts.rest, rebased(rebaser, expr->args[1]), expr->ref, expr->span),
                       parts.reach};
    if (expr->op == OP_CAST)
        return (Parts){ir_cast(expr->type, parts.base), ir_located(ir_cast(expr->type, parts.rest), expr->span),
                       parts.reach};
    return (Parts){add(OP_SUBTRACT, zero_like(expr), parts.base), opposite(parts.rest), parts.reach};
}

static Parts take_apart(Rebaser *rebaser, Expr *expr) {
    if (is_uniform(expr))
        return (Parts){expr, zero_like(expr), NULL};
    examine(rebaser, expr);
    if (map_get(rebaser->anchors, expr))
        return *(const Parts *)map_get(rebaser->anchors, expr);
    if (expr->op == OP_SYMBOL)
        return (Parts){zero_like(expr), expr, NULL};
    if (!passes_base(expr))
        return whole_parts(rebaser, expr);
    switch (expr->op) {
    case OP_ADD:
    case OP_SUBTRACT: return with_far_base(rebaser, sum_parts(rebaser, expr));
    case OP_MULTIPLY:
    case OP_DIVIDE: return product_parts(rebaser, expr);
    case OP_PICK:
    case OP_ELEMENT: return pick_parts(rebaser, expr);
    case OP_MATH: return step_parts(rebaser, expr);
    default: return is_choice(expr) ? choice_parts(rebaser, expr) : unary_parts(rebaser, expr);
    }
}

static const Parts *parts_of(Rebaser *rebaser, Expr *expr) {
    if (!map_get(rebaser->parts, expr)) {
        Parts parts = take_apart(rebaser, expr);
        map_put(rebaser->parts, expr, arena_copy(&parts, sizeof parts));
    }
    return map_get(rebaser->parts, expr);
}

// It keeps any base, whether or not the origin is far.
static Parts kept_parts(Rebaser *rebaser, Expr *expr, int depth) {
    if (!is_sum(expr) || is_uniform(expr) || depth > DEEPEST_DISTANCE)
        return *parts_of(rebaser, expr);
    Parts a = kept_parts(rebaser, expr->args[0], depth + 1), b = kept_parts(rebaser, expr->args[1], depth + 1);
    return (Parts){add(expr->op, a.base, b.base), add(expr->op, a.rest, b.rest), NULL};
}

// Of a term that is to be squared, so its sign is of no account.
static Parts offset_parts(Rebaser *rebaser, Expr *offset) {
    Parts parts = kept_parts(rebaser, offset, 0);
    return parts.rest->op == OP_NEGATE ? (Parts){opposite(parts.base), opposite(parts.rest), NULL} : parts;
}

// A distance's square is pivot^2 + excess. Both are NULL if it is no distance, or can't be far.
typedef struct {
    Expr *pivot, *excess;
} Offsets;

static Offsets offsets_in(Rebaser *rebaser, Expr *distance, Expr *radius) {
    List *terms = is_uniform(distance) || rebaser->size == never() ? NULL : squared_terms(distance);
    Expr *zero = ir_real(0), *square = zero, *excess = zero;
    bool has_origin = false;
    EACH (Expr, term, terms) {
        Expr *base = offset_parts(rebaser, term).base;
        square = add(OP_ADD, square, times(base, base));
        has_origin |= is_anchored(rebaser, term);
    }
    Expr *pivot = ir_math("sqrt", square, NULL);
    // Along an infinite axis a point may come near any centre, and a base would cost a small sphere its digits.
    Expr *is_far =
        both(is_below(beyond_reach(rebaser->size), pivot), is_below(pivot, times(ir_real(2), magnitude(radius))));
    // A base costs kernels several values from the host, so a region at 0 has one only if its present settings need it.
    if (ir_is(square, 0) || ir_is(has_origin ? is_far : likely_value(is_far), false))
        return (Offsets){0};
    EACH (Expr, term, terms) {
        Parts parts = offset_parts(rebaser, term);
        Expr *base = ir_select(is_far, parts.base, zero), *rest = rest_from(&parts, base);
        excess = add(OP_ADD, excess, scale(OP_MULTIPLY, rest, plus(rest, plus(base, base))));
    }
    return (Offsets){positive_pivot(ir_select(is_far, pivot, zero)), excess};
}

// The first value of a variable that may be a distance, or NULL.
static Expr *distance_in(const Rebaser *rebaser, const Expr *symbol) {
    const Variable *variable = map_get(rebaser->variables, symbol);
    EACH (Expr, value, variable ? variable->values : NULL)
        if (is_square_root(value))
            return value;
    return NULL;
}

// A base would cost a small value its digits, though not a 0 that is only a placeholder.
static bool stays_far(Rebaser *rebaser, Expr *symbol, Expr *pivot) {
    bool has_zero = false, moves = false;
    EACH (Expr, value, ((const Variable *)map_get(rebaser->variables, symbol))->values) {
        const Expr *own = offsets_in(rebaser, value, never()).pivot;
        if (ir_is(value, 0))
            has_zero = true;
        else if (is_sum(value) && value->args[0] == symbol)
            moves = true;
        else if (own != pivot && !(own && own->constant && pivot->constant && own->real > pivot->real / 2))
            return false;
    }
    return !has_zero || !moves;
}

static bool holds_distance(const Rebaser *rebaser, const Expr *symbol) {
    const Variable *variable = map_get(rebaser->variables, symbol);
    return variable && variable->holds_distance;
}

// A name for a far distance gets a base once the distance is wanted apart.
static void anchor_distance(Rebaser *rebaser, Expr *symbol, Expr *radius) {
    Expr *value = distance_in(rebaser, symbol);
    if (!value || map_get(rebaser->anchors, symbol) || !offsets_in(rebaser, value, radius).pivot)
        return;
    Expr *pivot = offsets_in(rebaser, value, never()).pivot;
    ((Variable *)map_get(rebaser->variables, symbol))->holds_distance =
        pivot && stays_far(rebaser, symbol, pivot) && give_base(rebaser, symbol, pivot, beyond_reach(rebaser->size));
}

// A distance from a centre that lies far outside the region has that of the region's corner as its base. The rest is
// NULL for any other value. Only a sum or a comparison takes a distance apart, since surfaces can follow no product of
// such parts.
static Parts distance_parts(Rebaser *rebaser, Expr *distance, Expr *radius) {
    if ((distance->op == OP_MULTIPLY || distance->op == OP_DIVIDE) && distance->type == TYPE_REAL) {
        bool swapped = distance->op == OP_MULTIPLY && is_uniform(distance->args[0]);
        Expr *factor = distance->args[!swapped];
        if (!is_uniform(factor))
            return (Parts){0};
        Parts inner = distance_parts(rebaser, distance->args[swapped],
                                     distance->op == OP_DIVIDE ? times(radius, factor) : over(radius, factor));
        return (Parts){scale(distance->op, inner.base, factor), scale(distance->op, inner.rest, factor), NULL};
    }
    anchor_distance(rebaser, distance, radius);
    Offsets offsets = offsets_in(rebaser, distance, radius);
    return offsets.pivot ? (Parts){offsets.pivot, root_above(offsets.excess, offsets.pivot), NULL} : (Parts){0};
}

// A sum of scaled distances and other terms, taken apart. `count` goes up for each distance that may be far.
static Parts linear_parts(Rebaser *rebaser, Expr *expr, int depth, int *count) {
    bool swapped = expr->op == OP_MULTIPLY && is_uniform(expr->args[0]);
    if (is_uniform(expr) || depth > DEEPEST_DISTANCE)
        return *parts_of(rebaser, expr);
    if (is_sum(expr)) {
        Parts a = linear_parts(rebaser, expr->args[0], depth + 1, count),
              b = linear_parts(rebaser, expr->args[1], depth + 1, count);
        return (Parts){add(expr->op, a.base, b.base), add(expr->op, a.rest, b.rest), NULL};
    }
    if ((expr->op == OP_MULTIPLY || expr->op == OP_DIVIDE) && is_uniform(expr->args[!swapped])) {
        Parts inner = linear_parts(rebaser, expr->args[swapped], depth + 1, count);
        return (Parts){scale(expr->op, inner.base, expr->args[!swapped]),
                       scale(expr->op, inner.rest, expr->args[!swapped]), NULL};
    }
    anchor_distance(rebaser, expr, never());
    *count += holds_distance(rebaser, expr);
    Offsets offsets = offsets_in(rebaser, expr, never());
    if (!offsets.pivot)
        return *parts_of(rebaser, expr);
    ++*count;
    // The plain distance is precise enough for a divisor, and stays so where a point comes near the centre.
    return (Parts){offsets.pivot, over(offsets.excess, plus(rebased(rebaser, expr), offsets.pivot)), NULL};
}

static int roots_in(const Rebaser *rebaser, const Expr *expr, int depth) {
    int roots = distance_in(rebaser, expr) != NULL;
    bool is_linear = is_sum(expr) || expr->op == OP_MULTIPLY || expr->op == OP_DIVIDE;
    for (int k = 0; is_linear && depth <= DEEPEST_DISTANCE && k < 2; k++)
        roots += roots_in(rebaser, expr->args[k], depth + 1);
    return is_uniform(expr) ? 0 : roots + is_square_root(expr);
}

// The sum or the difference of a and b, if both hold far distances. Otherwise the rest is NULL.
static Parts far_distances(Rebaser *rebaser, Op op, Expr *a, Expr *b) {
    if (a->type != TYPE_REAL || rebaser->size == never() || !roots_in(rebaser, a, 0) || !roots_in(rebaser, b, 0))
        return (Parts){0};
    int in_a = 0, in_b = 0;
    Parts p = linear_parts(rebaser, a, 0, &in_a), q = linear_parts(rebaser, b, 0, &in_b);
    return in_a && in_b ? (Parts){add(op, p.base, q.base), add(op, p.rest, q.rest), beyond_reach(rebaser->size)}
                        : (Parts){0};
}

// Two plain distances are compared by the difference of their squares, which surfaces can follow. It is a plane's
// equation if both are from one point. NULL if they are not such a pair.
static Expr *squares_compared(Rebaser *rebaser, Op op, Expr *a, Expr *b) {
    List *terms[] = {squared_terms(a), squared_terms(b)};
    if (!terms[0] || !terms[1])
        return NULL;
    Expr *zero = ir_real(0), *base = zero, *rest = zero;
    for (int k = 0; k < MAX(list_length(terms[0]), list_length(terms[1])); k++) {
        Parts p = offset_parts(rebaser, k < list_length(terms[0]) ? list_at(terms[0], k) : zero),
              q = offset_parts(rebaser, k < list_length(terms[1]) ? list_at(terms[1], k) : zero);
        Expr *gap = add(OP_SUBTRACT, p.base, q.base), *both_bases = add(OP_ADD, p.base, q.base);
        base = add(OP_ADD, base, scale(OP_MULTIPLY, gap, both_bases));
        rest = add(OP_ADD, rest, scale(OP_MULTIPLY, gap, add(OP_ADD, p.rest, q.rest)));
        rest = add(OP_ADD, rest, scale(OP_MULTIPLY, add(OP_SUBTRACT, p.rest, q.rest), plus(joined(&p), joined(&q))));
    }
    return ir_binary(op, rest, opposite(base));
}

// Of whichever operand varies, if the other is on the host.
static Parts lone_distance(Rebaser *rebaser, Expr *a, Expr *b) {
    return a->type == TYPE_REAL && is_uniform(a) != is_uniform(b)
               ? distance_parts(rebaser, is_uniform(a) ? b : a, is_uniform(a) ? a : b)
               : (Parts){0};
}

// A height above a sphere round a far centre, or a depth below one; NULL if the sum is neither.
static Expr *height_of(Rebaser *rebaser, const Expr *sum) {
    Expr *a = sum->args[0], *b = sum->args[1];
    Parts distance = lone_distance(rebaser, a, b);
    if (!distance.rest)
        return NULL;
    return is_uniform(a) ? ir_binary(sum->op, ir_binary(sum->op, a, distance.base), distance.rest)
                         : plus(distance.rest, ir_binary(sum->op, distance.base, b));
}

// A plain distance is compared by its square, which needs no root.
static Expr *distance_compared(Op op, Parts distance, Expr *bound, bool bound_is_first) {
    bool by_square = pivot_of(distance.rest);
    Expr *rest = by_square ? distance.rest->args[0] : distance.rest;
    bound = by_square ? minus(times(bound, magnitude(bound)), times(distance.base, distance.base))
                      : minus(bound, distance.base);
    return bound_is_first ? ir_binary(op, bound, rest) : ir_binary(op, rest, bound);
}

static Expr *compared(Rebaser *rebaser, Op op, Expr *a, Expr *b) {
    Parts distance = lone_distance(rebaser, a, b);
    if (distance.rest)
        return distance_compared(op, distance, is_uniform(a) ? a : b, is_uniform(a));
    Parts gap = far_distances(rebaser, OP_SUBTRACT, a, b);
    if (gap.rest) {
        Expr *by_squares = squares_compared(rebaser, op, a, b);
        return by_squares ? by_squares : has_sign(&gap, op);
    }
    if (!is_anchored(rebaser, a) && !is_anchored(rebaser, b))
        return NULL;
    const Parts *p = parts_of(rebaser, a), *q = parts_of(rebaser, b);
    Expr *base = is_anchored(rebaser, a) ? p->base : q->base;
    return ir_binary(op, rest_from(p, base), rest_from(q, base));
}

// Whole periods leave the base. The remainder must still have the sign of the whole value.
static Expr *remainder_of(Rebaser *rebaser, const Expr *expr) {
    const Parts *parts = parts_of(rebaser, expr->args[0]);
    Expr *period = expr->args[1];
    if (ir_is(parts->base, 0))
        return NULL;
    if (expr->op == OP_MODULO)
        return ir_binary(OP_MODULO, plus(parts->rest, ir_binary(OP_MODULO, parts->base, period)), period);
    Expr *rest = ir_math("fmod", plus(parts->rest, ir_math("fmod", parts->base, period)), period);
    Expr *too_low = both(is_below(rest, ir_real(0)), has_sign(parts, OP_GREATER)),
         *too_high = both(is_positive(rest), has_sign(parts, OP_LESS));
    return ir_select(too_low, plus(rest, magnitude(period)), ir_select(too_high, minus(rest, magnitude(period)), rest));
}

static Expr *whole_value(Rebaser *rebaser, Expr *expr) {
    if (expr->op >= OP_LESS && expr->op <= OP_NOT_EQUAL)
        return compared(rebaser, expr->op, expr->args[0], expr->args[1]);
    if (map_get(rebaser->anchors, expr) || (is_step(expr) && is_anchored(rebaser, expr)))
        return joined(parts_of(rebaser, expr));
    if (is_sum(expr)) {
        if (!is_anchored(rebaser, expr))
            return height_of(rebaser, expr);
        Parts sum = sum_parts(rebaser, expr);
        return joined(&sum);
    }
    if (!expr->count || !is_anchored(rebaser, expr->args[0]))
        return NULL;
    if ((expr->op == OP_MODULO || CALLS(expr, "fmod")) && is_uniform(expr->args[1]))
        return remainder_of(rebaser, expr);
    if (!(expr->op == OP_CAST && passes_base(expr)) && !is_function(expr, periodic_functions))
        return NULL;
    const Parts *parts = parts_of(rebaser, expr->op == OP_CAST ? expr : expr->args[0]);
    if (ir_is(parts->base, 0))
        return NULL;
    return expr->op == OP_CAST ? joined(parts)
                               : ir_math(expr->function->name,
                                         plus(parts->rest, ir_math("fmod", parts->base, ir_real(2 * G_PI))), NULL);
}

static Expr *visit_whole(Rewriter *rewriter, Expr *expr) {
    Expr *value = is_uniform(expr) ? expr : whole_value(rewriter->data, expr);
    return value && value != expr ? ir_located(ir_named(value, expr->name), expr->span) : value;
}

static void forget(Rebaser *rebaser) {
    rebaser->grew = false;
    rebaser->parts = map_new();
    rebaser->anchored = map_new();
    rebaser->examined = map_new();
    rebaser->whole = (Rewriter){.visit = visit_whole, .data = rebaser};
}

Rebaser *rebaser_new(Expr *const origin[3], Expr *size) {
    Rebaser *rebaser = NEW(Rebaser, {origin[0], origin[1], origin[2]}, size, map_new(), .anchors = map_new());
    forget(rebaser);
    return rebaser;
}

void rebaser_anchor(Rebaser *rebaser, Expr *coordinate, int axis, Expr *local) {
    Expr *origin = rebaser->origin[axis];
    if (!ir_is(origin, 0))
        map_put(rebaser->anchors, coordinate, NEW(Parts, origin, local, reach_about(rebaser, origin)));
    forget(rebaser);
}

void rebaser_assign(Rebaser *rebaser, Expr *variables, Expr *values, bool is_constant) {
    List *symbols = ir_leaves(variables), *leaves = ir_leaves(values);
    for (int k = 0; k < list_length(symbols); k++) {
        if (!map_get(rebaser->variables, list_at(symbols, k)))
            map_put(rebaser->variables, list_at(symbols, k), NEW(Variable, list_new(), .is_constant = is_constant));
        list_add(((Variable *)map_get(rebaser->variables, list_at(symbols, k)))->values, list_at(leaves, k));
    }
}

void rebaser_keep_base(Rebaser *rebaser, const Expr *variable) {
    ((Variable *)map_get(rebaser->variables, variable))->must_stay = true;
}

bool rebaser_settled(Rebaser *rebaser) {
    bool settled = !rebaser->grew;
    forget(rebaser);
    return settled;
}

Expr *rebased(Rebaser *rebaser, Expr *values) {
    return ir_rewrite(&rebaser->whole, values);
}

static Expr *rest_to_hold(Rebaser *rebaser, Expr *symbol, Expr *value, Expr *base) {
    if (!holds_distance(rebaser, symbol))
        return with_like_terms_joined(rest_from(parts_of(rebaser, value), base));
    Parts distance = linear_parts(rebaser, value, 0, &(int){0});
    return rest_from(&distance, base);
}

Expr *rebased_for(Rebaser *rebaser, Expr *variables, Expr *values) {
    List *symbols = ir_leaves(variables), *leaves = ir_leaves(values);
    for (int k = 0; k < list_length(symbols); k++) {
        Expr *symbol = list_at(symbols, k), *value = list_at(leaves, k);
        if (is_anchored(rebaser, value))
            examine(rebaser, symbol);
        const Parts *held = map_get(rebaser->anchors, symbol);
        leaves->pdata[k] = held ? rest_to_hold(rebaser, symbol, value, held->base) : rebased(rebaser, value);
    }
    return list_length(leaves) ? ir_reshape(leaves, 0, ir_shape(values)) : values;
}

// A whole number is exact beside any base that f32 holds to the unit, so it may serve as a flag.
static Expr *keeps_digits(Rebaser *rebaser, Expr *value, Expr *base) {
    const double farthest = 1e3, exact_units = 0x1p24;
    Expr *is_near = is_at_least(times(ir_real(farthest), greater(magnitude(value), rebaser->size)), magnitude(base));
    Expr *is_flag =
        both(is_equal(value, ir_math("floor", value, NULL)), is_below(magnitude(base), ir_real(exact_units)));
    return either(is_near, either(is_equal(value, ir_real(0)), is_flag));
}

Expr *fits_bases(Rebaser *rebaser, Expr *variables, Expr *values) {
    List *symbols = ir_leaves(variables), *leaves = ir_leaves(values);
    Expr *fits = ir_bool(true);
    for (int k = 0; k < list_length(symbols); k++) {
        Expr *symbol = list_at(symbols, k), *value = list_at(leaves, k);
        const Parts *held = map_get(rebaser->variables, symbol) ? map_get(rebaser->anchors, symbol) : NULL;
        if (held && !holds_distance(rebaser, symbol) && !ir_is(value, 0) &&
            (is_choice(value) || base_of(rebaser, value) != held->base))
            fits = both(fits, keeps_digits(rebaser, rebased(rebaser, value), held->base));
    }
    return fits;
}

Expr *base_of(Rebaser *rebaser, Expr *value) {
    return parts_of(rebaser, value)->base;
}

Expr *held_base(const Rebaser *rebaser, const Expr *variable) {
    const Parts *held = map_get(rebaser->anchors, variable);
    return held ? held->base : ir_real(0);
}

Expr *less_origin(Rebaser *rebaser, Expr *value, int axis) {
    return rest_from(parts_of(rebaser, value), rebaser->origin[axis]);
}
