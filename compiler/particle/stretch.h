// What flight.c and walk.c share, to fly a particle along a stretch between two surfaces.
#ifndef KOSHI_STRETCH_H
#define KOSHI_STRETCH_H

#include "kernel/program.h"
#include "particle/surfaces.h"

typedef struct {
    const Program *program;
    const Particles *particles;
    const Batches *batches;
    Surfaces *surfaces;
    Expr *majorant; // of delta tracking
    Expr *escaped;  // of a flight that stops at surfaces
    Expr *rounding; // of its coordinates at the start, generously
    Expr *size;     // the sum of their magnitudes
    List *meshes;   // whose planes it walks through, in place of stopping there; or NULL
} Flight;

// A point of a flight, with what has been computed there.
typedef struct {
    Expr *position;
    List *known, *names;
    bool in_box;
    List *indices, *cells; // the indices of meshes that the flight keeps track of, and their values here
} Point;

// ---- flight.c
Expr *at_point(const Particles *particles, const Point *point, Expr *value);
Expr *samples_on(const Particles *particles, TallyEvent on);
Expr *with_fill(const Particles *particles, Expr *values);
Expr *define_unchecked(List *block, const char *name, Expr *value);
Expr *draw_depth(List *block);
Expr *least_depth(Expr *depth); // which is never 0, as that would meet a void's infinite free path
Expr *define_point(const Particles *particles, List *block, const char *name, Expr *distance);
Expr *halfway(const Flight *flight, Expr *from, Expr *to); // or some way on, if there is no end

// Sets `matter` from the point, and gives the block for when that is not outside. Else the particle has escaped.
List *enter_matter(const Flight *flight, List *block, Point *middle);
Expr *rate_at(const Particles *particles, List *block, const Point *point); // checked
Expr *free_path_at(const Particles *particles, const Point *point);
void require_end(const Particles *particles, List *block, Expr *length);
void score_track(const Flight *flight, List *block, Point point, Expr *length);
void move_on(const Particles *particles, List *block, Expr *length);
void collide_after(const Flight *flight, List *block, Expr *inner, Expr *length);

// ---- walk.c
List *find_meshes(const Flight *flight); // NULL if it has none to walk through
Expr *without_meshes(const List *meshes, Expr *values);
bool depends_on_meshes(const List *meshes, Expr *values); // which are without them
void walk_stretch(const Flight *flight, List *block, Expr *stretch, Expr *sides);

#endif
