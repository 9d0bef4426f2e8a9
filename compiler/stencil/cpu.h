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
    Expr *front, *rows_done; // the rows are those of `fetching`, at this front
    const Stage *fetching;   // prefetches for all stages
    int row_parts;           // among how many of its rows one row of the fields is shared
    const Stage *stage;
    Expr *index[3];
    List *plane_block;
    List *streams; // of the stage
    Map *pointers; // of the stage, by address
} Sweep;

// ---- cpu.c

Expr *load_from_plane(const Place *place, const Expr *load); // the place's data is the Sweep

// ---- prefetch.c

void plan_prefetching(Sweep *sweep, List *block, const int tile[3]); // at each front
void aim_streams(Sweep *sweep, List *block);                         // for each row of the stage that fetches
void prefetch_for_vector(Sweep *sweep, List *block, Expr *start);    // and for each vector of that row

#endif
