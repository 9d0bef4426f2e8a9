// Chooses the origin of a particle geometry, and rewrites the particles' code to measure from it.
#include "ir/origin.h"

#include "ir/algebra.h"
#include "ir/rebase.h"

#include <float.h>

typedef struct {
    Rebaser *rebaser;
    Expr *stand_ins, *meanings; // the geometry's `origin` and `last` as the checker has them, and as kernels do
} Coordinates;

// Flights read and assign the direction and the weight as they are.
static void note_assignments(const Particles *particles, Rebaser *rebaser, const List *block, bool must_stay) {
    EACH (Stmt, stmt, stmt_all(block)) {
        if (stmt->kind == STMT_DEFINE)
            rebaser_assign(rebaser, ir_symbol(stmt->symbol), stmt->value, true);
        List *targets = stmt->kind == STMT_SET ? ir_leaves(stmt->target) : NULL,
             *values = targets ? ir_leaves(stmt->value) : NULL;
        for (int k = 0; k < list_length(targets); k++) {
            Expr *target = list_at(targets, k);
            if (ir_reads(IR_ARRAY(particles->position, particles->direction, particles->weight), target))
                continue;
            rebaser_assign(rebaser, target, list_at(values, k), false);
            if (must_stay && list_find(particles->site, target) >= 0)
                rebaser_keep_base(rebaser, target);
        }
    }
}

// The part of a source's coordinate that is the same for all its particles.
static Expr *source_base(const Particles *particles, const List *source, int axis) {
    Expr *along = particles->position->args[axis], *base = ir_real(0);
    Rebaser *rebaser = rebaser_new((Expr *[]){base, base, base}, base);
    Expr *known = ir_array_of(list_new()), *values = known;
    EACH (Stmt, stmt, source) {
        Expr *value = stmt->value && known->count ? ir_substitute(stmt->value, known, values) : stmt->value;
        int k = stmt->kind == STMT_SET ? list_find(ir_leaves(stmt->target), along) : -1;
        if (k >= 0 && !ir_reads(list_at(ir_leaves(value), k), along))
            base = base_of(rebaser, list_at(ir_leaves(value), k));
        if (stmt->kind != STMT_DEFINE)
            continue;
        known = IR_ARRAY(ir_symbol(stmt->symbol), known);
        values = IR_ARRAY(value, values);
    }
    return base;
}

// Sources say where particles are only if all agree, and the geometry has nothing to show near 0.
static Expr *sources_origin(const Particles *particles, const List *calls, int axis) {
    Expr *fill = particles->geometry.fill, *low = NULL, *high = NULL, *zero = ir_real(0);
    EACH (Batches, call, calls) {
        Expr *base = source_base(particles, call->source, axis);
        if (ir_is(base, 0))
            return zero;
        low = low ? lesser(low, base) : base;
        high = high ? greater(high, base) : base;
    }
    Expr *is_bare = ir_reads(fill, particles->position->args[axis])
                        ? ir_substitute(is_outside(particles, fill), particles->position, IR_ARRAY(zero, zero, zero))
                        : ir_bool(true);
    if (!low || (is_bare->varies & VARIES_CELL))
        return zero;
    return ir_select(is_bare, far_origin(low, plus(high, longest_side(&particles->geometry))), zero);
}

static Expr *or_else(Expr *origin, Expr *other) {
    return ir_is(other, 0) ? origin : ir_select(is_equal(origin, ir_real(0)), other, origin);
}

static Expr *choose_origin(const Model *model, const List *calls, int axis) {
    const Geometry *geometry = &model->particles->geometry;
    const Domain *grid = &model->grid;
    Expr *origin = far_origin(geometry->from[axis], geometry->to[axis]);
    if (axis_is_finite(geometry, axis))
        return origin;
    return or_else(origin, axis < grid->dims ? far_origin(grid->from[axis], grid->to[axis])
                                             : sources_origin(model->particles, calls, axis));
}

// A point so far inside that floor((x - from) / pitch) can't round up to a cell beyond the box. `from` counts only so
// far: a bound that stands for infinity must not move the other side.
static Expr *last_inside(const Model *model, Expr *from, Expr *to) {
    const double farthest_from = 200;
    Expr *size = greater(magnitude(to), lesser(magnitude(from), ir_real(farthest_from)));
    return ir_named(minus(to, times(size, ir_real(4 * (model->real == KOSHI_F64 ? DBL_EPSILON : FLT_EPSILON)))),
                    "last");
}

// Params that could move the geometry far away cost kernels a few values from the host for each surface, and they can
// take only so many. So a large model is prepared for that only if its present settings do.
static bool is_worth_measuring_from(const Particles *particles, Expr *origin, int axis) {
    enum { MOST_NODES = 400 };
    int nodes = list_length(ir_nodes(particles->geometry.fill));
    EACH (Tally, tally, particles->tallies)
        nodes += tally->sample ? list_length(ir_nodes(tally->sample)) : 0;
    return nodes <= MOST_NODES || origin->constant || particles->geometry.likely_far[axis];
}

// A bank holds its sites from one batch to the next, so their origin must not follow a var that a body may assign.
static Coordinates open_coordinates(const Model *model, const List *calls, bool must_stay) {
    Particles *particles = model->particles;
    Geometry *geometry = &particles->geometry;
    Expr *origin[3], *stand_ins[6], *meanings[6];
    for (int axis = 0; axis < 3; axis++) {
        origin[axis] = model->real == KOSHI_F32 ? choose_origin(model, calls, axis) : ir_real(0);
        if ((must_stay && (origin[axis]->varies & ~(unsigned)VARIES_PARAM)) ||
            !is_worth_measuring_from(particles, origin[axis], axis))
            origin[axis] = ir_real(0);
    }
    Rebaser *rebaser = rebaser_new(origin, model->real == KOSHI_F32 ? longest_side(geometry) : never());
    for (int axis = 0; axis < 3; axis++) {
        Expr *along = particles->position->args[axis];
        rebaser_anchor(rebaser, along, axis, along);
        rebaser_anchor(rebaser, geometry->origin[axis], axis, geometry->origin[axis]);
        rebaser_anchor(rebaser, geometry->last[axis], axis, geometry->last[axis]);
        stand_ins[axis] = geometry->origin[axis];
        stand_ins[3 + axis] = geometry->last[axis];
        geometry->origin[axis] = origin[axis];
        geometry->from[axis] = less_origin(rebaser, geometry->from[axis], axis);
        geometry->to[axis] = less_origin(rebaser, geometry->to[axis], axis);
        meanings[axis] = ir_real(0);
        meanings[3 + axis] = geometry->last[axis] = last_inside(model, geometry->from[axis], geometry->to[axis]);
    }
    return (Coordinates){rebaser, ir_array(6, stand_ins), ir_array(6, meanings)};
}

// Without `variables` to hold it, the value stays the same.
static Expr *in_coordinates(const Coordinates *coordinates, Expr *variables, Expr *value) {
    if (!value)
        return NULL;
    value = variables ? rebased_for(coordinates->rebaser, variables, value) : rebased(coordinates->rebaser, value);
    return ir_substitute(value, coordinates->stand_ins, coordinates->meanings);
}

static List *block_in_coordinates(const Coordinates *coordinates, const List *block) {
    List *copy = block ? list_new() : NULL;
    EACH (Stmt, written, block) {
        Stmt stmt = *written;
        Expr *variables = stmt.kind == STMT_DEFINE ? ir_symbol(stmt.symbol) : stmt.target;
        stmt.value = in_coordinates(coordinates, variables, stmt.value);
        stmt.limit = in_coordinates(coordinates, NULL, stmt.limit);
        stmt.body = block_in_coordinates(coordinates, stmt.body);
        stmt.otherwise = block_in_coordinates(coordinates, stmt.otherwise);
        if (stmt.kind == STMT_SET)
            stmt_require(copy, stmt.span,
                         ir_substitute(fits_bases(coordinates->rebaser, variables, written->value),
                                       coordinates->stand_ins, coordinates->meanings),
                         "this var also holds a far coordinate, beside which f32 can't keep so small a value; give "
                         "each a var of its own, or write precision = f64");
        list_add(copy, arena_copy(&stmt, sizeof stmt));
    }
    return copy;
}

// Until the bases have settled, this is done only for what it shows of the variables.
static void rewrite(const Coordinates *coordinates, Particles *particles, const List *calls, bool for_good) {
    Map *sources = map_new();
    EACH (Batches, call, calls) {
        if (!map_get(sources, call->source))
            map_put(sources, call->source, block_in_coordinates(coordinates, call->source));
        call->source = for_good ? map_get(sources, call->source) : call->source;
    }
    EACH (Tally, tally, particles->tallies) {
        Expr *sample = in_coordinates(coordinates, NULL, tally->sample);
        tally->sample = for_good ? sample : tally->sample;
    }
    Particles framed = *particles;
    framed.birth = block_in_coordinates(coordinates, particles->birth);
    framed.collide = block_in_coordinates(coordinates, particles->collide);
    framed.geometry.fill = in_coordinates(coordinates, NULL, particles->geometry.fill);
    framed.rate = in_coordinates(coordinates, NULL, particles->rate);
    framed.majorant = in_coordinates(coordinates, NULL, particles->majorant);
    if (for_good)
        *particles = framed;
}

static List *site_scalars(const Particles *particles) {
    List *site = list_new();
    EACH (Expr, scalar, particles->state)
        if (list_length(site) < 3 || (scalar != particles->weight && !overwrites(particles->birth, scalar)))
            list_add(site, scalar);
    return site;
}

// A checkpoint notes them, since the run that loads it may have other bases.
static Expr *site_bases(const Rebaser *rebaser, const List *site) {
    List *bases = list_new();
    bool has_base = false;
    for (int k = 3; k < list_length(site); k++) {
        list_add(bases, held_base(rebaser, list_at(site, k)));
        has_base |= !ir_is(list_last(bases), 0);
    }
    return has_base ? ir_array_of(bases) : NULL;
}

void measure_from_origin(const Model *model) {
    Particles *particles = model->particles;
    List *calls = list_new();
    bool must_stay = false;
    EACH (Stmt, stmt, stmt_all(model->run))
        if (stmt->kind == STMT_BATCHES) {
            list_add(calls, stmt->ref);
            must_stay |= stmt->batches->eigenvalue && stmt_any(stmt->body, STMT_SET);
        }
    if (!list_length(calls))
        return;
    particles->site = site_scalars(particles);
    Coordinates coordinates = open_coordinates(model, calls, must_stay);
    List *events = list_new();
    EACH (Batches, call, calls)
        list_extend(events, call->source);
    note_assignments(particles, coordinates.rebaser,
                     list_extend(list_extend(events, particles->birth), particles->collide), must_stay);
    do
        rewrite(&coordinates, particles, calls, false);
    while (!rebaser_settled(coordinates.rebaser));
    rewrite(&coordinates, particles, calls, true);
    particles->bases = site_bases(coordinates.rebaser, particles->site);
}
