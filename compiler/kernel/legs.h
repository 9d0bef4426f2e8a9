// Loops that the device runs ahead of the host, as runtime/run/legs.h describes, and what that adds to their kernels.
#ifndef KOSHI_LEGS_H
#define KOSHI_LEGS_H

#include "kernel/builder.h"

enum { MOST_LEG_TOTALS = 8 };

// A loop of the run block that has legs. Its offsets are into its scalars on the device.
typedef struct {
    const Stmt *stmt;
    List *turn; // the statements of one turn, with the loop's own tests and steps
    List *legs;
    Map *calls;          // a statement -> its LegCall
    Uniforms *variables; // what the device's scalar code reads and assigns
    Symbol *buffer;
    int slots_offset, stride, totals_offset, size;
} Loop;

// A call of a region, or a reduction.
typedef struct {
    const Stmt *stmt;
    int in_turn;    // that statement's position
    Region *region; // that makes it outside a burst
    Uniforms *uniforms;
    const List *updates;
    int offset; // of its uniforms, in a slot
    const struct Leg *leg;
    int place; // among the leg's calls or its reductions

    // Of a reduction
    const Field *field; // that it assigns as a stage of a fused kernel
    Expr *results;      // as the scalar code has them
} LegCall;

// Some calls, and the reductions that follow them.
typedef struct Leg {
    Loop *loop;
    List *calls, *reductions;
    List *regions;    // that make all those
    List *steering;   // the scalar code up to the next leg, which it lets run unless the device must halt
    struct Leg *next; // NULL if the device always halts after it
} Leg;

// These declare pointers: to the loop's variables, and into the slot of this leg or, with `ahead` 1, of the next.
const Symbol *point_at_variables(List *block, const Loop *loop);
const Symbol *point_at_uniforms(List *block, const LegCall *call, int ahead);
Expr *permit_of_slot(List *block, const Loop *loop, int ahead); // the burst in which it may run
Expr *scalar_member(const Symbol *pointer, const Uniform *uniform);

void begin_leg_kernel(Builder *builder);
Expr *leg_uniform(Builder *builder, const Uniform *uniform);
void end_leg_kernel(Builder *builder);

#endif
