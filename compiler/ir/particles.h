// The particle part of a checked model. A particle's state is a set of local symbols: expressions read them, and the
// statements of an event assign them.
#ifndef KOSHI_PARTICLES_H
#define KOSHI_PARTICLES_H

#include "ir/model.h"

typedef enum { WALL_NONE, WALL_VACUUM, WALL_REFLECTIVE, WALL_PERIODIC } Wall;

typedef struct {
    Span span, fill_span;
    Wall walls[SIDES]; // an axis has two, or is infinite
    Expr *from[3], *to[3];
    Expr *last[3]; // where particles meet the high side: a few roundings short of `to`
    Expr *fill;

    // The checker chooses the origin last of all. From then on the box and a particle's position are measured from it.
    // Until then it and `last` are only symbols.
    Expr *origin[3];
    bool likely_far[3]; // may the box lie far from 0, with the params as now set?
} Geometry;

typedef enum { ON_PATH, ON_COLLISION, ON_BIRTH, ON_ESCAPE, ON_BANK } TallyEvent;
typedef enum { STATISTIC_MEAN, STATISTIC_SIGMA, STATISTIC_LAST, STATISTICS } Statistic;

// What a particle adds to a tally is an array with these slots.
enum { SAMPLE_COUNTS, SAMPLE_BIN, SAMPLE_CELL, SAMPLE_SCORES };

typedef struct {
    const char *name;
    Span span;
    TallyEvent on;
    KoshiShape shape; // the shape of its bins, then of its score
    int components;   // of its score
    Expr *sample;

    // Each statistic is made when the model first reads it. They are fields if the tally is `into` a field.
    Symbol *symbols[STATISTICS];
    Field *fields[STATISTICS];
} Tally;

// One call of eigenvalue or fixed_source.
typedef struct Batches {
    bool eigenvalue, surface;
    const char *source_name;
    List *source;
    Expr *histories, *batches, *discard, *seed, *max_events;
    Span span, tracking_span; // tracking_span has no source if the call leaves the tracking to Koshi
} Batches;

typedef struct Particles {
    List *materials; // their names, by number; `outside` has the next
    Geometry geometry;

    Expr *position, *direction, *weight, *matter;
    Expr *alive;
    List *state; // the scalars that a copy of a particle needs, its position first
    List *site;  // the scalars of the state that a banked particle needs, likewise
    Expr *bases; // from which kernels measure the site's other scalars; NULL if all are 0

    Expr *rate, *majorant; // the majorant may be NULL
    Span rate_span, majorant_span;
    List *fresh; // gives the state its initial values, before a source runs
    List *birth, *collide;

    List *tallies; // the first tally is the multiplication
    Symbol *batch, *entropy;
} Particles;

static inline int tally_elements(const Tally *tally) {
    return (int)koshi_shape_count(&tally->shape);
}

static inline bool tally_is_on_grid(const Tally *tally) {
    return tally->fields[STATISTIC_MEAN];
}

static inline bool axis_is_finite(const Geometry *geometry, int axis) {
    return geometry->walls[2 * axis] != WALL_NONE;
}

// Every statement that a particle may run, at any depth: its source, then `birth` and `collide`.
static inline List *event_statements(const Particles *particles, const Batches *batches) {
    return stmt_all(list_extend(list_extend(list_copy(batches->source), particles->birth), particles->collide));
}

Expr *material_constant(int number);
Expr *outside_material(const Particles *particles);
List *possible_materials(const Particles *particles, Expr *material); // as constants; `outside` may be one
Expr *is_outside(const Particles *particles, Expr *material);
Expr *may_score(const Particles *particles, const Tally *tally);   // false where `fill` gives a material that scores 0
bool is_zero_everywhere(const Particles *particles, Expr *values); // as constants show, in each material of `fill`
bool has_endless_void(const Particles *particles);                 // a material with no rate, and an axis with no sides
Expr *longest_side(const Geometry *geometry);                      // of the finite axes, or 0
Expr *clamp_to_box(const Geometry *geometry, Expr *position);

// Does the block always assign the scalar, and before anything reads it?
bool overwrites(const List *block, Expr *scalar);

#endif
