// What the schedulers of stencils have in common.
#ifndef KOSHI_SCHEDULES_H
#define KOSHI_SCHEDULES_H

#include "stencil/pass.h"

enum { WARP = 32 };

static inline int round_up(int value, int multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

// Kernels stream along the last axis. A line of cells is taken as a plane grid with one row.
static inline int streamed_axis(const Domain *grid) {
    return grid->dims == 3 ? 2 : 1;
}

// ---- plain.c: a work-item a cell

void shape_for_cells(Builder *builder);
Place take_cell(Builder *builder); // a work-item that has none returns
Kernel *build_plain(Builder *builder, const Field *field, bool next, CellCode code);

// ---- query.c

CellCode round_query(Builder *builder, const Query *query);
const char *query_purpose(const Query *query);
Expr *results_start(Builder *builder);
// Stores `count` samples of the first element, then as many of the second, and so on. Gives their places.
Expr *store_samples(const Place *place, List *block, CellCode code, Expr *position, Expr *count);
void note_if_not_finite(Builder *builder, List *block, Expr *samples);

// ---- reduction.c

// How a work-item goes through its cells. A run is cells with consecutive numbers, which a CPU adds up together.
typedef struct {
    int longest_run; // asked for; 0 if the cells go one by one
    List *cell, *run;
    Expr *number; // by which the runtime can find the cell
    Expr *first_number, *run_length, *place_in_run;
} CellLoop;

// Makes the loops. It leaves `run` NULL if it has no runs that short.
typedef void Walker(Place *place, CellLoop *walk);
Stmt *loop_over_share(Builder *builder, const char *counter, Expr *count); // over this work-item's part of the count
void build_profile(Place *place, const Query *query, CellCode code);       // a reduction that keeps some axes
void walk_segments(Place *place, CellLoop *walk);                          // of the rows of a uniform grid
void build_reduction(Place *place, QueryKind query, CellCode code, Walker *walker);

// ---- updates.c

void lower_updates(Program *program, Region *region);
bool keeps_terms(const List *updates);
const List *in_staged_form(const List *updates, int form); // NULL if that would change nothing

// ---- ghosts.c

// Ghost cells come from memory, so a pass must not change a field before it makes them. Gives the steps that a pass of
// these updates can have, from 0 to `most`.
int steps_with_ghosts(const List *updates, int most);

// ---- hoist.c

// Updates that read what does not change in time from new fields.
typedef struct {
    const List *updates;
    List *terms; // Assignment
} Hoisting;

Hoisting find_invariants(const Program *program, const List *updates, int threshold); // a threshold of 0 finds none
// Adds the fields to the program, with their kernels, and gives the updates.
const List *store_invariants(Program *program, const Region *region, Hoisting hoisting);

// ---- fission.c

// Fits a scheduler that leaves the number of steps to the planner, and decides the option `fission`.
double fit_whole_or_cut(const Program *program, const Region *region, Schedule *schedule);
void build_pieces(Program *program, Region *region); // adds the kernels of a step that is cut

// ---- overwrite.c

void trade_buffers(Pass *pass); // drops the stages that only keep earlier values, if the pass has one step
// `allows` is the schedule's own condition. It is NULL if a cell's old values are all read before any is stored.
void plan_overwriting(Pass *pass, bool (*allows)(const Pass *pass, const Stage *writer));
bool reads_before_storing(const Pass *pass, const Stage *writer); // where stages, and elements, are stored in turn
const Symbol *stage_buffer(Builder *builder, const Stage *stage, KoshiAccess access);

// ---- padding.c

bool keeps_zeros_after_rows(const Field *field);
void read_zeros_from_padding(Pass *pass, const Schedule *schedule);

// ---- wall_terms.c

bool find_wall_terms(Pass *pass); // false unless they agree, and are its only boundary cases

// ---- tiled.c

double fit_tiles(const Program *program, Pass *pass, Schedule *schedule);
bool halve_longest(int tile[3]); // false if the tile is one cell

// Where a tile's cells lie, if that is not in one box.
typedef struct {
    Expr *corner[3];
    Expr *(*cell)(const Place *place, const Stage *stage, int element, const int offset[3], void *data);
    void *data;
    Expr *is_right; // do all its cells get their true values, so that their faults count?
} TileHome;

void build_tiles_in(Builder *builder, Pass *pass, const Schedule *schedule, const TileHome *home);

// ---- cpu.c and cpu_fit.c

Pass *pass_for_cpu(const Region *region, const Schedule *schedule);
double fit_cpu(const Program *program, const Region *region, Schedule *schedule); // gives cycles a cell and step

// ---- fused.c

double issuing_factor(int operations); // by which a stage of so many is slower than its count
// A GPU's time for a pass, from the bytes that it moves and the instructions that its work-items issue.
double gpu_seconds(const Program *program, double bytes, double instructions, double busy_share);
double seconds_to_start(const Program *program, double groups);
int most_steps(const Program *program, int asked, int likely, const Uniforms *uniforms); // of a pass
Builder *begin_fused(Program *program, const Region *region, const Pass *pass, const Schedule *schedule);
void report_gpu_misfit(const Program *program, const Region *region, const Schedule *schedule, bool was_named);
bool may_slide(const Field *field, const Schedule *schedule);

// Stored terms are worth this many operations each, on a GPU.
enum { GPU_HOIST = 16 };

#endif
