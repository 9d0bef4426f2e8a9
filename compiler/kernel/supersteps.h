// Loops that the device runs ahead of the host, as runtime/run/supersteps.h describes, and what that adds to their
// kernels.
#ifndef KOSHI_SUPERSTEPS_H
#define KOSHI_SUPERSTEPS_H

#include "kernel/builder.h"

enum { MOST_SUPERSTEP_TOTALS = 10 };

// A loop of the run block that has supersteps. Its offsets are into its scalars on the device.
typedef struct {
    const Stmt *stmt;
    List *turn; // the statements of one turn, with the loop's own tests and steps
    List *supersteps;
    Map *calls;          // a statement -> its SuperstepCall
    Uniforms *variables; // what the device's scalar code reads and assigns
    Symbol *buffer;
    int slots_offset, stride, totals_offset, size;
} Loop;

// A call of a region, a reduction, or a solver's correction on its coarse grids.
typedef struct {
    const Stmt *stmt;
    int in_turn;    // that statement's position
    Region *region; // that makes it outside a batch; NULL for a correction
    Uniforms *uniforms;
    const List *updates;
    int offset; // of its uniforms, in a slot
    const struct Superstep *superstep;
    int place; // among the superstep's calls or its reductions

    // Of a reduction
    const Field *field; // that it assigns as a stage of a fused kernel
    Expr *results;      // as the scalar code has them
} SuperstepCall;

// Some calls, and the reductions that follow them.
typedef struct Superstep {
    Loop *loop;
    List *calls, *reductions;
    List *regions;          // that make all those
    List *scalar_code;      // the scalar code up to the next superstep, which it lets run unless the device must halt
    struct Superstep *next; // NULL if the device always halts after it
} Superstep;

// These declare pointers: to the loop's variables, and into the slot of this superstep or, with `ahead` 1, of the next.
const Symbol *point_at_variables(List *block, const Loop *loop);
const Symbol *point_at_uniforms(List *block, const SuperstepCall *call, int ahead);
Expr *permit_of_slot(List *block, const Loop *loop, int ahead); // the batch in which it may run
Expr *scalar_member(const Symbol *pointer, const Uniform *uniform);

void begin_superstep_kernel(Builder *builder);
Expr *superstep_uniform(Builder *builder, const Uniform *uniform);
void end_superstep_kernel(Builder *builder);

#endif
