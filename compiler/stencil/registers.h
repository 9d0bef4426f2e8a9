// A work-item that holds a patch of cells in registers, and gets the patch's rim from its neighbours.
// Streamed and resident kernels are made of these steps.
#ifndef KOSHI_REGISTERS_H
#define KOSHI_REGISTERS_H

#include "stencil/pipeline.h"

typedef struct {
    Builder *builder;
    Pass *pass;
    Pipeline *pipeline;
    Expr *first[2];                   // this work-item's first cell in the plane
    Expr *owned_from, *owned_to;      // its rows that it stores
    Expr *owns;                       // whether it stores any
    Expr *start, *end, *front, *cell; // of the stretch; the iteration's plane, and its first cell there
    Expr *member;                     // its number in the group
    Symbol *banks[2][KOSHI_STRING];
    Expr *step;    // of the pass, where a loop counts them
    bool interior; // the latest phases were for a group that is clear of boundary cases
    const Stage *stage;
    Expr *at[2]; // the cell within the patch
} RegisterTile;

// Shapes the kernel, and finds this work-item's cells. Gives whether the group is clear of boundary cases in the plane.
Expr *registers_begin(RegisterTile *registers, Builder *builder, Pipeline *pipeline);
List *registers_if_needed(const RegisterTile *registers, List *block); // gives the block for work-items that matter
void registers_declare_windows(const RegisterTile *registers);

void registers_fill_windows(RegisterTile *registers, List *block);    // with the inputs' planes before `front`
void registers_load_inputs(RegisterTile *registers, List *block);     // in the plane `front`
void registers_prefetch_inputs(RegisterTile *registers, List *block); // the plane after that, into the cache
void registers_run_phases(RegisterTile *registers, List *block, bool interior);
void registers_store_outputs(RegisterTile *registers, List *block, const List *stages);
void registers_copy(RegisterTile *registers, List *block, const Stage *to, const Stage *from);

#endif
