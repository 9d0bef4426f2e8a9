// The arithmetic of cell expressions in the form from which the runtime finds underflow: see koshi_watch.h.
#ifndef KOSHI_PLAN_WATCH_H
#define KOSHI_PLAN_WATCH_H

#include "ir/particles.h"
#include "kernel/split.h"

typedef struct {
    KoshiOutcomeKind kind;
    int term;
    const Field *field; // NULL for a query
    int element;
    Span span;
} Outcome;

typedef struct {
    List *values;   // host expressions
    List *terms;    // KoshiTerm
    List *outcomes; // Outcome
    KoshiWatchScope scope;
    const Domain *over;
} Watch;

// The fields whose values reach the host, the mesh or a particle, where no watch follows them further.
Map *exposed_fields(const Program *program);

// These functions give NULL where nothing could underflow.
Watch *watch_stencil(const Program *program, const Stencil *stencil);
Watch *watch_initial_value(const Program *program, const Assignment *initial);
Watch *watch_ray(const Program *program, const Ray *ray);
Watch *watch_particles(const Program *program, const Batches *batches); // the rate and the scores
Watch *watch_query(const Program *program, const Query *query);

#endif
