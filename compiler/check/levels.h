// What a checked model must mean on a refined grid, for it to converge to the uniform fine one.
#ifndef KOSHI_LEVELS_H
#define KOSHI_LEVELS_H

#include "check/checker.h"
#include "ir/order.h"
#include "ir/uses.h"

// ---- refine.c

// Refuses a model that has more than one level if `condition` holds. Where params decide that, it is an error now with
// the present settings, and else when a run starts.
void forbid_on_levels(Checker *checker, Expr *condition, Span span, const char *message);
List *calls_in(const List *block); // of stencils, at any depth
// A copy of a stencil, with the assignments that `chosen` picks rewritten; all of them if that is NULL.
Stencil *rewritten_stencil(const Model *model, const Stencil *stencil, Rewriter *rewriter,
                           bool (*chosen)(const Model *, const Assignment *));

// ---- history.c

void find_carried_fields(Checker *checker);
void refuse_midpoint_leapfrog(Checker *checker);
// OP_MAX or OP_MIN; OP_ABS for the value of largest size; or else OP_ADD.
Op running_extreme(const Model *model, const Field *field, int element);
Expr *lagged_value(const Model *model, const Field *field, int element); // the load that it is a step behind, or NULL

// ---- staggering.c

void refuse_fields_on_faces(Checker *checker);

// ---- cadence.c

void choose_subcycled_calls(Checker *checker); // leaves `timed` on only those

// ---- step_sizes.c

bool reads_cell_size(const Model *model, Expr *values); // other than in a coordinate, which is the same on all levels
bool reads_neighbours(Expr *values);
bool takes_cell_crossing_step(const Model *model, const Assignment *assignment); // by a Courant number, not dt
void refuse_fixed_step_sizes(Checker *checker);

// ---- subcycling.c

void gather_steps(Checker *checker); // puts the calls of each step side by side

#endif
