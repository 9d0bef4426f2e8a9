// What a checked model must mean on a refined grid, for it to converge to the uniform fine one.
#ifndef KOSHI_LEVELS_H
#define KOSHI_LEVELS_H

#include "check/checker.h"
#include "ir/order.h"
#include "ir/uses.h"

static inline List *calls_in(const List *block) { // of stencils, at any depth
    return stmt_find(block, STMT_STENCIL);
}

static inline bool reads_neighbours(Expr *values) {
    return reads_beside(values, NULL);
}

// ---- refine.c

// Refuses a model that has more than one level if `condition` holds. Where params decide that, it is an error now with
// the present settings, and else when a run starts.
void forbid_on_levels(Checker *checker, Expr *condition, Span span, const char *message);
List *timed_calls(const List *block); // the calls that are part of a step
// A copy of a stencil, with the assignments that `chosen` picks rewritten; all of them if that is NULL.
Stencil *rewritten_stencil(const Model *model, const Stencil *stencil, Rewriter *rewriter,
                           bool (*chosen)(const Model *, const Assignment *));

// ---- history.c

void find_carried_fields(Checker *checker);
List *steps_of(const Model *model); // the timed calls of each loop
void refuse_midpoint_leapfrog(Checker *checker);
bool keeps_extreme(const Assignment *assignment); // by its form alone
// OP_MAX or OP_MIN; OP_ABS for the value of largest size; or else OP_ADD.
Op running_extreme(const Model *model, const Field *field, int element);
Expr *lagged_value(const Model *model, const Field *field, int element); // the load that it is a step behind, or NULL

// ---- staggering.c

void refuse_fields_on_faces(Checker *checker);

// ---- cadence.c

// Leaves only subcycled calls `timed`. Gives the other calls in loops of steps, which need `use_base_clock`.
List *choose_subcycled_calls(Checker *checker);
void use_base_clock(const Model *model, Stmt *call);
Map *fields_moved_by_dt(const Model *model, const List *calls);

// ---- step_sizes.c

bool reads_cell_size(const Model *model, Expr *values); // other than in a coordinate, which is the same on all levels
bool takes_cell_crossing_step(const Model *model, const Assignment *assignment); // by a Courant number, not dt
void refuse_fixed_step_sizes(Checker *checker);
void find_filters(const Model *model); // marks their divergences
// Multiplies each term that a state takes by a power of dx, and not by dt, by that power of `share`.
Stencil *with_shorter_steps(Checker *checker, Stencil *stencil, Expr *share, bool only_lags);

// ---- transfer.c

bool has_own_transfer(Checker *checker, const Field *field); // a `finer` or a `coarser`

// ---- oscillations.c

typedef struct {
    List *waves, *multistep; // fields
    List *velocities;        // of waves of second order in time, unless stages show in their differences
} Oscillations;

Map *lasting_fields(const Model *model, const List *calls); // fields that still feed themselves as dt goes to 0
Oscillations find_oscillations(const Model *model);

// ---- lockstep.c

bool steps_by_cells(const Model *model, const Assignment *assignment);
Expr *share_of_level(const Refinement *refinement); // the finest level's dt over the cell's own level's
void choose_lockstep(Checker *checker);
void add_finest_steps(Checker *checker, const List *calls, List *block); // a loop of as many as make a step

// ---- waves.c

// `tied` is the field that rules out lockstep.
void refuse_waves_in_turns(Checker *checker, const List *calls, Oscillations found, const Field *tied);

// ---- lags.c

const Field *state_ahead_of(const Model *model, const Field *field, Map *lasting); // NULL unless it lags behind one
bool lags_by_level(Checker *checker, const Field *field, const Field *state);
Expr *with_scaled_lag(const Model *model, const Field *field, Expr *factor); // its values, as a flat array
void shorten_lags(Checker *checker, Map *lasting);

// ---- parting.c

void part_waves(const Model *model, List *block, const List *waves);

// ---- subcycling.c

void gather_steps(Checker *checker); // puts the calls of each step side by side

#endif
