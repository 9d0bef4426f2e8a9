// The layout of a cpu kernel: how far each stage trails, and the rings of planes that it keeps. The cost model and the
// kernel are both made from it.
#ifndef KOSHI_WAVEFRONT_H
#define KOSHI_WAVEFRONT_H

#include "stencil/schedules.h"

enum { LANES = KOSHI_VECTOR_CELLS }; // rows are computed in multiples of this, aligned

// The latest planes of a stage, for each step.
typedef struct Ring {
    int *depths, depth; // of each element, and the greatest
    Reach *reaches;     // of the loads of each element
    bool read_within_step;
    Symbol *memory;
} Ring;

// What follows from the pass alone.
typedef struct {
    int axis;
    Reach growth;         // of a step's cells over the next step's
    int step_lag;         // how many planes a step trails the step before
    int plane_cell_bytes; // of all rings of one step
} Wavefront;

Wavefront plan_wavefront(const Domain *grid, Pass *pass, int steps); // and gives each stage its Ring
bool needs_no_ring(const Stage *stage, int steps);                   // as later stages can read what it has stored
Reach whole_margin(const Wavefront *wave, Reach need, int steps);
List *rows_read(const Stage *stage);      // a load for each, in the interior
bool reads_many_rows(const Stage *stage); // more rows of one element than there are registers to point at
bool is_deep(const Pass *pass);           // does any stage read many rows?
bool has_many_streams(const Pass *pass);  // or a good many, counting those of all fields and elements?

#endif
