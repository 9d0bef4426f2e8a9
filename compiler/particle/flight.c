// Delta tracking flies at the majorant's rate and accepts some of the collisions, so it needs no surfaces and folds its
// flights at the sides (Okubo 2016). Surface tracking stops at every surface. Delta tracking stops too, at those of
// `outside` alone, which a flight could otherwise cross unseen.
#include "particle/flight.h"

#include "ir/algebra.h"
#include "particle/ints.h"
#include "particle/region.h"
#include "particle/stretch.h"
#include "particle/walls.h"

static void set_at(List *block, Span span, Expr *target, Expr *value) {
    stmt_add(block, (Stmt){STMT_SET, span, .target = target, .value = value});
}

static Expr *define_at(List *block, Span span, const char *name, Expr *value) {
    return ir_symbol(
        stmt_add(block, (Stmt){STMT_DEFINE, span, local_new(name, value->type, 0), .value = value})->symbol);
}

Expr *define_unchecked(List *block, const char *name, Expr *value) {
    Stmt definition = {STMT_DEFINE, .symbol = local_new(name, value->type, 0), .value = value, .hint = HINT_UNCHECKED};
    return ir_symbol(stmt_add(block, definition)->symbol);
}

Expr *at_point(const Particles *particles, const Point *point, Expr *value) {
    if (list_length(point->indices))
        value = ir_substitute(value, ir_array_of(point->indices), ir_array_of(point->cells));
    value = ir_substitute(point->in_box ? inside_box(particles, value) : value, particles->position, point->position);
    return list_length(point->known) ? ir_substitute(value, ir_array_of(point->known), ir_array_of(point->names))
                                     : value;
}

static void score_at(const Particles *particles, List *block, TallyEvent on, const Point *point, Expr *factor) {
    EACH (Tally, tally, particles->tallies) {
        if (tally->on != on)
            continue;
        List *sample = ir_leaves(at_point(particles, point, tally->sample));
        for (int k = SAMPLE_SCORES; k < list_length(sample); k++)
            sample->pdata[k] = times(list_at(sample, k), factor);
        stmt_add(block, (Stmt){STMT_SCORE, tally->span, .value = ir_array_of(sample), .ref = tally});
    }
}

static void add_scores(const Particles *particles, List *block, TallyEvent on) {
    score_at(particles, block, on, &(Point){.position = particles->position}, ir_real(1));
}

List *birth_scores(const Particles *particles, Expr *copies) {
    List *block = list_new();
    score_at(particles, block, ON_BIRTH, &(Point){.position = particles->position}, ir_cast(TYPE_REAL, copies));
    return block;
}

Expr *samples_on(const Particles *particles, TallyEvent on) {
    List *samples = list_new();
    EACH (Tally, tally, particles->tallies)
        if (tally->on == on)
            list_add(samples, tally->sample);
    return ir_array_of(samples);
}

// The ints that `fill` and the tallies both need there, such as a zone or a lattice's cell, are computed once.
static Point locate(const Particles *particles, List *block, Point point) {
    point.known = list_new();
    point.names = list_new();
    point.in_box = true;
    List *in_fill = ir_nodes(at_point(particles, &point, particles->geometry.fill));
    List *in_tallies = ir_nodes(at_point(particles, &point, samples_on(particles, ON_PATH)));
    EACH (Expr, value, in_fill) {
        bool is_named_int = value->name && type_is_int(value->type) && !ir_is_array(value) && !value->loops;
        if (!is_named_int || !(value->varies & VARIES_CELL) || list_find(in_tallies, value) < 0 ||
            !ir_is(ir_fault(value), 0) || may_be_nan_by_itself(value))
            continue;
        Expr *rest =
            list_length(point.known) ? ir_substitute(value, ir_array_of(point.known), ir_array_of(point.names)) : value;
        list_add(point.names, stmt_define(block, value->name, rest));
        list_add(point.known, value);
    }
    return point;
}

Expr *draw_depth(List *block) {
    return magnitude(ir_math("log", stmt_draw(block, "draw"), NULL));
}

Expr *least_depth(Expr *depth) {
    return greater(depth, ir_real(1e-9));
}

static Expr *is_finite_rate(Expr *rate) {
    return both(is_at_most(ir_real(0), rate), is_below(rate, never()));
}

static void require_rate(const Particles *particles, List *block, Expr *rate) {
    stmt_require(block, particles->rate_span, is_finite_rate(rate), "the rate is negative, infinite or NaN");
}

static void collide(const Particles *particles, List *block) {
    add_scores(particles, block, ON_COLLISION);
    stmt_comment(block, "collide");
    list_extend(block, particles->collide);
}

static Expr *highest_rate(const Flight *flight) {
    const Particles *particles = flight->particles;
    Expr *highest = ir_real(0);
    EACH (Expr, material, possible_materials(particles, particles->geometry.fill)) {
        if (material == outside_material(particles))
            continue;
        Expr *rate = ir_substitute(particles->rate, particles->matter, material);
        if (ir_reads(rate, particles->position)) {
            diagnose_error(flight->program->diagnostics, particles->rate_span,
                           "in '%s' the rate depends on the position or a field, so delta tracking needs a bound on "
                           "it: add particle { majorant = ... }",
                           (const char *)list_at(particles->materials, (int)material->integer));
            return NULL;
        }
        highest = greater(highest, rate);
    }
    return highest;
}

// A void still needs tentative collisions for its tallies: about one each time that the box is crossed.
static Expr *with_floor(const Geometry *geometry, Expr *majorant) {
    Expr *longest = longest_side(geometry);
    if (ir_is(longest, 0))
        return ir_select(is_equal(majorant, ir_real(0)), ir_real(1), majorant);
    return greater(majorant, inverse(longest));
}

static Expr *free_path(const Flight *flight) {
    return ir_named(inverse(flight->majorant), "free_path");
}

static Expr *draw_tentative_distance(const Flight *flight, List *block) {
    const Particles *particles = flight->particles;
    if (particles->majorant)
        stmt_require(block, particles->majorant_span, is_finite_rate(particles->majorant),
                     "the majorant is negative, infinite or NaN");
    else
        require_rate(particles, block, flight->majorant);
    return stmt_define(block, "distance", times(draw_depth(block), free_path(flight)));
}

static void collide_tentatively(const Flight *flight, List *block, const Point *point) {
    const Particles *particles = flight->particles;
    require_rate(particles, block, particles->rate);
    if (particles->majorant)
        stmt_require(block, particles->majorant_span,
                     is_at_most(particles->rate, times(ir_real(1 + 1e-6), particles->majorant)),
                     "the rate exceeds this majorant");
    score_at(particles, block, ON_PATH, point, free_path(flight));
    Expr *chance = ir_named(times(particles->rate, free_path(flight)), "chance");
    collide(particles, stmt_if(block, is_below(stmt_draw(block, "draw"), chance))->body);
}

// `escape` takes the statements for a particle that turns out to be outside.
static void arrive(const Flight *flight, List *block, List **escape) {
    const Particles *particles = flight->particles;
    const Geometry *geometry = &particles->geometry;
    Point point = locate(particles, block, (Point){.position = particles->position});
    Expr *matter = at_point(particles, &point, geometry->fill);
    if (!ir_is(is_outside(particles, geometry->fill), false)) {
        matter = define_at(block, geometry->fill_span, "found", matter);
        Stmt *branch = stmt_if(block, is_equal(matter, outside_material(particles)));
        *escape = branch->body;
        block = branch->otherwise;
    }
    set_at(block, geometry->fill_span, particles->matter, matter);
    collide_tentatively(flight, block, &point);
}

static Expr *define_copy(List *block, const char *name, Expr *vector) {
    Expr *copy[3];
    for (int axis = 0; axis < 3; axis++)
        copy[axis] = stmt_define(block, text_format("%s_%s", name, axis_names[axis]), vector->args[axis]);
    return ir_array(3, copy);
}

// The flight again, only as far as the side that it left by.
static void score_escape(const Flight *flight, List *block, Expr *start, Expr *heading) {
    const Particles *particles = flight->particles;
    stmt_set(block, particles->position, start);
    stmt_set(block, particles->direction, heading);
    fly_folded(particles, block, stmt_define(block, "to_vacuum", distance_to_vacuum(particles)));
    stmt_set(block, particles->position, clamp_to_box(&particles->geometry, particles->position));
    if (ir_reads(samples_on(particles, ON_ESCAPE), particles->matter))
        set_at(block, particles->geometry.fill_span, particles->matter, particles->geometry.fill);
    add_scores(particles, block, ON_ESCAPE);
}

static void fly_to_tentative_collision(const Flight *flight, List *block) {
    const Particles *particles = flight->particles;
    bool scores_escape = samples_on(particles, ON_ESCAPE)->count && distance_to_vacuum(particles) != never();
    Expr *distance = draw_tentative_distance(flight, block);
    Expr *start = scores_escape ? define_copy(block, "start", particles->position) : NULL;
    Expr *heading = scores_escape ? define_copy(block, "heading", particles->direction) : NULL;
    Stmt *inside = stmt_if(block, fly_folded(particles, block, distance));
    List *escape = NULL;
    arrive(flight, inside->body, &escape);
    stmt_set(inside->otherwise, particles->alive, ir_bool(false));
    if (scores_escape)
        score_escape(flight, inside->otherwise, start, heading);
    if (escape) {
        stmt_set(escape, particles->alive, ir_bool(false));
        add_scores(particles, escape, ON_ESCAPE);
    }
}

Expr *define_point(const Particles *particles, List *block, const char *name, Expr *distance) {
    return define_copy(block, name, clamp_to_box(&particles->geometry, point_ahead(particles, distance)));
}

static Expr *rounding_after(const Flight *flight, Expr *length) {
    return plus(flight->rounding, times(position_rounding(flight->program->model), length));
}

// A score that changes along the stretch is taken at a random point of it, which is exact on average.
void score_track(const Flight *flight, List *block, Point point, Expr *length) {
    const Particles *particles = flight->particles;
    if (varies_smoothly(flight->surfaces, samples_on(particles, ON_PATH))) {
        Expr *drawn = point_ahead(particles, times(stmt_draw(block, "draw"), length)), *sample[3];
        for (int axis = 0; axis < 3; axis++)
            sample[axis] = stmt_variable(block, text_format("sample_%s", axis_names[axis]), TYPE_REAL);
        stmt_set(block, ir_array(3, sample), clamp_to_box(&particles->geometry, drawn));
        keep_in_region(particles, block, ir_array(3, sample), point.position, rounding_after(flight, length));
        point = (Point){.position = ir_array(3, sample)};
    }
    score_at(particles, block, ON_PATH, &point, length);
}

Expr *rate_at(const Particles *particles, List *block, const Point *point) {
    Expr *rate = at_point(particles, point, particles->rate);
    require_rate(particles, block, rate);
    return rate;
}

Expr *free_path_at(const Particles *particles, const Point *point) {
    return ir_named(inverse(magnitude(at_point(particles, point, particles->rate))), "free_path");
}

void require_end(const Particles *particles, List *block, Expr *length) {
    stmt_require(block, particles->geometry.span, is_below(length, never()),
                 "a particle flies for ever through a void, along an axis that has no sides");
}

void move_on(const Particles *particles, List *block, Expr *length) {
    stmt_set(block, particles->position, clamp_to_box(&particles->geometry, point_ahead(particles, length)));
}

void collide_after(const Flight *flight, List *block, Expr *inner, Expr *length) {
    const Particles *particles = flight->particles;
    if (collisions_read_place(particles))
        keep_in_region(particles, block, particles->position, inner, rounding_after(flight, length));
    collide(particles, block);
}

static void cross_stretch(const Flight *flight, List *block, Expr *stretch, Expr *sides, Point middle) {
    const Particles *particles = flight->particles;
    Expr *distance;
    if (flight->majorant) {
        distance = draw_tentative_distance(flight, block);
    } else {
        rate_at(particles, block, &middle);
        distance =
            stmt_define(block, "distance", times(least_depth(draw_depth(block)), free_path_at(particles, &middle)));
    }
    Expr *length = stmt_define(block, "length", lesser(distance, stretch));
    require_end(particles, block, length);
    if (!flight->majorant)
        score_track(flight, block, middle, length);
    move_on(particles, block, length);
    Stmt *collides = stmt_if(block, is_below(distance, stretch));
    List *escape = NULL;
    if (flight->majorant)
        arrive(flight, collides->body, &escape);
    else
        collide_after(flight, collides->body, middle.position, length);
    if (escape)
        stmt_set(escape, flight->escaped, ir_bool(true));
    meet_sides(particles, collides->otherwise, sides, stretch, flight->escaped);
}

// It is long enough to change a coordinate, so that no surface holds a particle back.
static Expr *define_stretch(const Flight *flight, List *block, Expr *to_surface, Expr *sides) {
    Symbol *nearest = local_new("to_surface", TYPE_REAL, 0);
    stmt_add(block, (Stmt){STMT_DEFINE, flight->particles->geometry.fill_span, nearest, .value = to_surface,
                           .hint = HINT_UNCHECKED});
    Expr *stretch = greater(ir_symbol(nearest), flight->rounding);
    for (int axis = 0; axis < 3; axis++)
        stretch = nearer(stretch, sides->args[axis]);
    return stmt_define(block, "stretch", stretch);
}

// The flight that came to the surface is over, and may have been long though it ended near 0. A side may stand for
// infinity, so it counts only so far.
static Expr *rounding_at_escape(const Flight *flight) {
    const double share_of_side = 1.0 / 128;
    return rounding_after(
        flight, lesser(times(ir_real(share_of_side), longest_side(&flight->particles->geometry)), ir_real(1)));
}

Expr *halfway(const Flight *flight, Expr *from, Expr *to) {
    Expr *half = times(ir_real(0.5), ir_is(from, 0) ? to : plus(from, to)), *onward = plus(flight->size, ir_real(1));
    return ir_select(is_below(to, never()), half, ir_is(from, 0) ? onward : plus(plus(from, from), onward));
}

List *enter_matter(const Flight *flight, List *block, Point *middle) {
    const Particles *particles = flight->particles;
    const Geometry *geometry = &particles->geometry;
    *middle = flight->majorant ? *middle : locate(particles, block, *middle);
    Expr *fill = at_point(particles, middle, geometry->fill), *leaves = is_outside(particles, fill);
    if (!flight->majorant && !ir_is(leaves, false))
        leaves = is_equal(fill = define_at(block, geometry->fill_span, "found", fill), outside_material(particles));
    Stmt *branch = stmt_if(block, leaves);
    stmt_set(branch->body, flight->escaped, ir_bool(true));
    if (!flight->majorant)
        set_at(branch->otherwise, geometry->fill_span, particles->matter, fill);
    return branch->otherwise;
}

static void fly_to_surface(Flight *flight, List *block, Expr *to_surface) {
    const Particles *particles = flight->particles;
    Expr **at = particles->position->args;
    flight->size = plus(plus(magnitude(at[0]), magnitude(at[1])), magnitude(at[2]));
    flight->rounding = stmt_define(block, "rounding", times(position_rounding(flight->program->model), flight->size));
    flight->escaped = stmt_variable(block, "escaped", KOSHI_BOOL);
    Expr *sides = define_side_distances(particles, block), *stretch = define_stretch(flight, block, to_surface, sides);
    if (flight->meshes) {
        walk_stretch(flight, block, stretch, sides);
    } else {
        Expr *half = stmt_define(block, "half", halfway(flight, ir_real(0), stretch));
        Point middle = {.position = define_point(particles, block, "middle", half)};
        List *inside = enter_matter(flight, block, &middle);
        cross_stretch(flight, inside, stretch, sides, middle);
    }
    List *escape = stmt_if(block, flight->escaped)->body;
    stmt_set(escape, particles->alive, ir_bool(false));
    if (ir_reads(samples_on(particles, ON_ESCAPE), IR_ARRAY(particles->position, particles->matter)))
        step_back_inside(particles, escape, rounding_at_escape(flight), !flight->majorant);
    add_scores(particles, escape, ON_ESCAPE);
}

static Span culprit_span(const Flight *flight, const Expr *culprit) {
    return culprit->span.source ? culprit->span : flight->batches->span;
}

// No plane at a side of the box, or beyond it, is met before that side.
Expr *with_fill(const Particles *particles, Expr *values) {
    return inside_box(particles, ir_substitute(values, particles->matter, particles->geometry.fill));
}

static Expr *watched_with(const Particles *particles, Expr *samples) {
    return with_fill(particles, IR_ARRAY(particles->geometry.fill, particles->rate, samples));
}

static Expr *watched_by_tracks(const Particles *particles) {
    return watched_with(particles, samples_on(particles, ON_PATH));
}

// A tally's bins stop no flight through a material in which it scores nothing.
static Expr *needed_surfaces(const Flight *flight) {
    const Particles *particles = flight->particles;
    List *everywhere = list_new(), *in_places = list_new();
    EACH (Tally, tally, particles->tallies)
        if (tally->on == ON_PATH && ir_is(may_score(particles, tally), true))
            list_add(everywhere, tally->sample);
        else if (tally->on == ON_PATH)
            list_add(in_places, tally);
    Expr *watched = without_meshes(flight->meshes, watched_with(particles, ir_array_of(everywhere))), *culprit;
    Expr *distance = surface_distance(flight->surfaces, watched, &culprit);
    EACH (Tally, tally, in_places) {
        Expr *own =
            without_meshes(flight->meshes, IR_ARRAY(may_score(particles, tally), with_fill(particles, tally->sample)));
        distance = nearer(distance, further_surface_distance(flight->surfaces, own->args[0], own->args[1], watched));
    }
    return distance;
}

// A flight can walk through meshes only if its other surfaces are the same in all their cells.
static Expr *choose_surfaces(Flight *flight) {
    flight->meshes = find_meshes(flight);
    if (depends_on_meshes(flight->meshes, needed_surfaces(flight)))
        flight->meshes = NULL;
    return needed_surfaces(flight);
}

static Expr *all_surfaces(Flight *flight) {
    const Particles *particles = flight->particles;
    Diagnostics *diagnostics = flight->program->diagnostics;
    Expr *culprit;
    if (!surface_distance(flight->surfaces, watched_by_tracks(particles), &culprit)) {
        diagnose_error(diagnostics, culprit_span(flight, culprit),
                       "surface tracking can't derive a surface from %s; use tracking = delta",
                       culprit->op == OP_LOOP || culprit->loops
                           ? "a long loop over the position"
                           : "this, which is not at most quadratic in the position");
    } else if (varies_smoothly(flight->surfaces, particles->rate)) {
        diagnose_error(diagnostics, particles->rate_span,
                       "surface tracking needs a rate that is constant between surfaces, but this one varies smoothly "
                       "with the position; use tracking = delta");
    } else {
        return choose_surfaces(flight);
    }
    return NULL;
}

// NULL if flights need not stop, or can't.
static Expr *outside_surfaces(const Flight *flight) {
    Expr *outside = is_outside(flight->particles, flight->particles->geometry.fill), *culprit;
    if (ir_is(outside, false))
        return NULL;
    Expr *distance = surface_distance(flight->surfaces, outside, &culprit);
    if (!distance)
        diagnose_warning(
            flight->program->diagnostics, culprit_span(flight, culprit),
            "no surface can be derived from this, so a particle escapes only when a flight ends in 'outside', and "
            "may cross it unseen");
    return distance;
}

// A flight that grazes along a void between two planes has no bound on its tentative collisions.
bool needs_surfaces(const Model *model) {
    const Particles *particles = model->particles;
    Surfaces *surfaces = surfaces_new(model);
    Expr *culprit;
    return !particles->majorant && has_endless_void(particles) &&
           surface_distance(surfaces, watched_by_tracks(particles), &culprit) &&
           !varies_smoothly(surfaces, particles->rate);
}

List *build_flight(const Program *program, const Batches *batches) {
    const Particles *particles = program->model->particles;
    Flight flight = {program, particles, batches, .surfaces = surfaces_new(program->model)};
    Expr *bound = batches->surface ? NULL : particles->majorant ? particles->majorant : highest_rate(&flight);
    Expr *to_surface = batches->surface ? all_surfaces(&flight) : outside_surfaces(&flight);
    if (batches->surface ? !to_surface : !bound)
        return NULL;
    flight.majorant = bound ? ir_named(with_floor(&particles->geometry, bound), "majorant") : NULL;
    // A bound that depends on the direction holds only as far as the next mirror.
    if (!to_surface && ir_reads(bound, particles->direction))
        to_surface = never();
    List *block = list_new();
    if (to_surface)
        fly_to_surface(&flight, block, to_surface);
    else
        fly_to_tentative_collision(&flight, block);
    return block;
}
