// The state of a `cpu` or a `skewed` kernel as it is built.
#ifndef KOSHI_CPU_H
#define KOSHI_CPU_H

#include "stencil/wavefront.h"

// How far stages trail along one axis, in a skewed pass.
typedef struct {
    int *of_stage, of_last; // behind the step's first stage
    int of_step;            // behind the step before
} Lags;

static inline int whole_lag(const Lags *lags, int steps) {
    return (steps - 1) * lags->of_step + lags->of_last;
}

typedef struct {
    Pass *pass;
    Reach growth; // as in Wavefront
    Lags lags[3];
} Skew;

typedef struct {
    Builder *builder;
    Pass *pass;
    Wavefront wave;
    int steps, rim[2], ring_plane;
    int thickness;           // the planes of a front
    Expr *first[3], *end[3]; // of the piece, or of the box in a skewed pass
    Expr *ring_origin, *ring_row, *step, *steps_left, *is_first, *is_last;
    Expr *wraps; // do the rows span a periodic axis, so that they need no margins?
    bool prefetches;
    List *group; // the stages that share a loop over cells
    const Stage *stage;
    Expr *index[3];
    List *plane_block;
    Map *pointers;       // of the stage, by address
    Map *shifted;        // the read_key of a load along x -> the array of its lanes in this vector
    Expr *vector, *lane; // within a loop over one vector
    Symbol *lane_faults;

    // Of a skewed pass
    const Skew *skew;
    struct {
        Expr *low, *high; // halfway through the pass
        Expr *shrinks;    // 1, or -1 for a piece that grows
    } seams[3];
    List *step_block;
    Map *buffers; // a field's argument -> the buffer that has its part in this step
} PieceSweep;

typedef struct {
    Expr *first, *end;
} Row;

// ---- planes.c

Expr *load_from_plane(const Place *place, const Expr *load); // the place's data is the PieceSweep
Expr *computed_cell(const PieceSweep *sweep);                // where the stage puts its values, at sweep->index
Expr *read_key(const Stage *stage, const Expr *load);        // the same for all stages that read the same cells
void finish_row(PieceSweep *sweep, List *block);             // passes the stage's row on, from its ring

// ---- cpu.c

List *loop_over_rows(PieceSweep *sweep, List *block, Expr *range[2]);
PieceSweep *begin_sweep(Builder *builder, Pass *pass, Wavefront wave, const Schedule *schedule);
void find_whether_rows_wrap(PieceSweep *sweep, List *block);
void sweep_fronts(PieceSweep *sweep, List *block, Expr *first, Expr *end);

// ---- skew.c, skewed.c and cpu_fit.c

Skew *plan_skew(const Region *region, const Schedule *schedule); // NULL if two copies of each field are too few
const Symbol *buffer_at_step(const PieceSweep *sweep, const Stage *stage, KoshiAccess access);
Reach reach_of_readers(const Pass *pass, const Stage *writer, int element);
bool may_go_together(const Skew *skew, const Stage *earlier, const Stage *later); // cell by cell
void cut_at_seams(const PieceSweep *sweep, int axis, Expr *range[2]);             // the cells of the stage on an axis
double fit_skewed(const Program *program, const Region *region, Schedule *schedule);

// ---- walls.c

void plan_ghosts(Pass *pass);
bool has_ghosts(const Pass *pass, const Stage *source);
bool has_ghosts_along_rows(const Pass *pass);
void fill_ghosts(const PieceSweep *sweep, List *block, Expr *range[3][2]); // for the stage's cells in its plane

// ---- row.c

Expr *vector_start(Expr *index);
Expr *vector_end(Expr *index);
List *loop_along_row(PieceSweep *sweep, List *block, const char *counter, Expr *first, Expr *end);
bool has_boundary_cases(const Update *update);
bool can_end_in_vectors(const Update *update);
bool can_share_loop(const PieceSweep *sweep, const Stage *stage); // with the stages of the group
void gather_faults(PieceSweep *sweep, List *block);               // after all rows
void compute_row(PieceSweep *sweep, List *block, const Row *row);

// ---- prefetch.c

void prefetch_for_vector(PieceSweep *sweep, List *block, Expr *start);

#endif
