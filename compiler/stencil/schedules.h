// The schedules, and the choice among them.
#ifndef KOSHI_SCHEDULES_H
#define KOSHI_SCHEDULES_H

#include "stencil/pass.h"

enum { WARP = 32 };

static inline int round_up(int value, int multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

// Kernels stream along the last axis. A line of cells is taken as a plane grid with one row.
static inline int streamed_axis(const Grid *grid) {
    return grid->dims == 3 ? 2 : 1;
}

// ---- plain.c: a work-item a cell

void shape_for_cells(Builder *builder);
Place take_cell(Builder *builder); // a work-item that has none returns
Kernel *build_plain(Builder *builder, const Field *field, bool next, CellCode code);
Kernel *build_on_host(Builder *builder, const Field *field, Expr *values);

// ---- query.c

Kernel *build_query(Builder *builder, const Query *query, CellCode code);
Expr *results_start(Builder *builder);
// Element by element: `count` of the first, then as many of the second. Gives their places.
Expr *store_samples(const Place *place, List *block, CellCode code, Expr *position, Expr *count);
void note_if_not_finite(Builder *builder, List *block, Expr *samples);

// ---- reduction.c

// How a work-item goes through its cells. A run is some with consecutive numbers, which a CPU adds up together.
typedef struct {
    int longest_run; // asked for; 0 if the cells go one by one
    List *cell, *run;
    Expr *number; // by which the runtime can find the cell
    Expr *first_number, *run_length, *place_in_run;
} Walk;

// Makes the loops. It leaves `run` NULL if it has no runs that short.
typedef void Walker(Place *place, Walk *walk);
Stmt *loop_over_share(Builder *builder, const char *counter, Expr *count); // this work-item's, of so many
void walk_segments(Place *place, Walk *walk);                              // of the rows of a uniform grid
void build_reduction(Place *place, QueryKind query, CellCode code, Walker *walker);

// ---- hoist.c

// The updates, with what does not change in time read from new fields.
List *hoist_invariants(Program *program, Uniforms *uniforms, const List *updates, int threshold);

// ---- The fused schedules. Each `fit` fills in the options left open, and fails if the pass can't be done that way.
// It gives the expected time a cell and step, in seconds on a present-day card, or infinity.

double fit_tiled(const Program *program, Pass *pass, Schedule *schedule);
void build_tiled(Builder *builder, Pass *pass, const Schedule *schedule);
bool halve_longest(int tile[3]); // false if it is one cell

// Where a tile's cells lie, if that is not in one box.
typedef struct {
    Expr *corner[3];
    Expr *(*cell)(const Place *place, const Stage *stage, int element, const int offset[3], void *data);
    void *data;
    Expr *is_right; // do all its cells get their true values, so that their faults count?
} TileHome;

void build_tiles_in(Builder *builder, Pass *pass, const Schedule *schedule, const TileHome *home);

double fit_pipeline(const Program *program, Pass *pass, Schedule *schedule); // streamed or resident
void build_streamed(Builder *builder, Pass *pass, const Schedule *schedule);

// These take a pass of one step: the kernel loops over the steps.
void build_resident(Builder *builder, Pass *pass, const Schedule *schedule);
Pass *pass_for_cpu(const Model *model, const List *updates, const Schedule *schedule);
double fit_cpu(const Program *program, const List *updates, int likely_steps, Schedule *schedule); // gives cycles
void build_cpu(Builder *builder, Pass *pass, const Schedule *schedule);

// ---- sliding.c

bool may_slide(const Field *field, const Schedule *schedule);
void choose_sliding_field(Program *program);

// ---- choose.c

// A GPU's time for a pass, from the bytes that it moves and the instructions that its work-items issue.
double gpu_seconds(const Program *program, double bytes, double instructions, double busy_share);
double likely_cells(const Grid *grid);
List *lower_updates(Program *program, const Region *region, Uniforms *uniforms);
int most_steps(const Program *program, int likely_steps, const Uniforms *uniforms); // of a pass

// Completes a schedule that has its kind and steps, for a region that has `updates`. Gives its expected cost.
double predict_schedule(const Program *program, const Region *region, Schedule *schedule);

// Gives the region its schedule and kernels. False, with nothing built, if its stencils are better called apart.
bool schedule_region(Program *program, Region *region);

#endif
