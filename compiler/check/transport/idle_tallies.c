// Warns of a tally that constants alone keep from ever scoring. The runtime reports scores that all miss their bins.
#include "check/run/unread.h"

#include "ir/algebra.h"

static Expr *decide_by_bounds(Rewriter *rewriter, Expr *test) {
    if (test->op == OP_AND)
        return ir_rewrite_arguments(rewriter, test);
    bool compares_ints = test->count == 2 && type_is_int(test->args[0]->type);
    bool fails = compares_ints &&
                 (test->op == OP_LESS ? test->args[0]->low >= test->args[1]->high
                                      : test->op == OP_GREATER_EQUAL && test->args[0]->high < test->args[1]->low);
    return fails ? ir_bool(false) : test;
}

static bool misses_bins(const Tally *tally) {
    return ir_is(ir_rewrite(&(Rewriter){.visit = decide_by_bounds}, tally->sample->args[SAMPLE_COUNTS]), false);
}

static bool misses_geometry(const Model *model) {
    const Geometry *geometry = &model->particles->geometry;
    for (int axis = 0; axis < model->grid.dims; axis++)
        if (axis_is_finite(geometry, axis) && (ir_is(is_at_most(geometry->to[axis], model->grid.from[axis]), true) ||
                                               ir_is(is_below(model->grid.to[axis], geometry->from[axis]), true)))
            return true;
    return false;
}

static bool can_escape(const Particles *particles) {
    for (int side = 0; side < SIDES; side++)
        if (particles->geometry.walls[side] == WALL_VACUUM)
            return true;
    return !ir_is(is_outside(particles, particles->geometry.fill), false);
}

static const char *why_idle(const Model *model, const Tally *tally) {
    const Particles *particles = model->particles;
    Expr *scores = ir_array(tally->components, tally->sample->args + SAMPLE_SCORES);
    if (misses_bins(tally))
        return "its index is always outside its bins, which count from 0";
    if (tally_is_on_grid(tally) && misses_geometry(model))
        return "the grid lies wholly outside the geometry";
    if (is_zero_everywhere(particles, scores))
        return "its score is 0 in every material of 'fill'";
    if (tally->on == ON_ESCAPE && !can_escape(particles))
        return "no particle can escape, as the geometry has no vacuum side and no 'outside'";
    if (tally->on == ON_COLLISION && is_zero_everywhere(particles, particles->rate))
        return "no particle can collide, as the rate is 0 in every material of 'fill'";
    return NULL;
}

void review_tallies(Checker *checker) {
    const Model *model = checker->model;
    EACH (Tally, tally, stmt_any(model->run, STMT_BATCHES) ? model->particles->tallies : NULL)
        if (tally->sample && why_idle(model, tally))
            diagnose_warning(checker->diagnostics, tally->span, "the tally '%s' can never score: %s", tally->name,
                             why_idle(model, tally));
}
