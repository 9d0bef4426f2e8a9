// The state of a `cpu` kernel as it is built.
#ifndef KOSHI_CPU_H
#define KOSHI_CPU_H

#include "stencil/wavefront.h"

typedef struct {
    Builder *builder;
    Pass *pass;
    Wavefront wave;
    int steps, rim[2], ring_plane;
    Expr *first[3], *end[3]; // of the piece
    Expr *ring_origin, *ring_row, *step, *steps_left, *is_first, *is_last;
    Expr *wraps;             // do the rows span a periodic axis, so that they need no margins?
    Expr *front, *rows_done; // `rows_done` counts the rows that `fetching` has computed at this front
    const Stage *fetching;   // prefetches for all stages
    int row_parts;           // how many of that stage's rows share the prefetching of one row of the fields
    bool fetches_nearby;     // instead, a lone stage prefetches along the rows that it is reading
    const Stage *stage;
    Expr *index[3];
    List *plane_block;
    List *streams; // what the stage prefetches

    Map *pointers; // of the stage, by address and constness
} PieceSweep;

// A plane of a field or of a ring, indexed as the box is.
typedef struct {
    const char *name;
    Expr *outermost,
        *step; // if `outermost` holds, the plane is in the field of `ends`; else in `step`'s ring of `kept`
    const Stage *ends, *kept; // the first step reads the fields themselves, and the last writes them
    int offset;
} Plane;

typedef struct {
    const Plane *out;
    Expr *first, *end;
} Row;

// ---- cpu.c

Expr *load_from_plane(const Place *place, const Expr *load);      // the place's data is the PieceSweep
Expr *cell_of_plane(const PieceSweep *sweep, const Plane *plane); // at sweep->index

// ---- row.c

Expr *vector_start(Expr *index);
Expr *vector_end(Expr *index);
List *loop_along_row(PieceSweep *sweep, List *block, const char *counter, Expr *first, Expr *end);
bool can_end_in_vectors(const Update *update);
void compute_row(PieceSweep *sweep, List *block, const Row *row);
void clear_overrun(PieceSweep *sweep, List *block, const Row *row); // what its last vector stored beyond the wall

// ---- prefetch.c

void plan_prefetching(PieceSweep *sweep, List *block, const Schedule *schedule); // at each front
void aim_streams(PieceSweep *sweep, List *block); // for each row of the stage that fetches
bool row_prefetches(const PieceSweep *sweep);
void prefetch_for_vector(PieceSweep *sweep, List *block, Expr *start); // and for each vector of such a row

#endif
