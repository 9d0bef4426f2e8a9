// The kernels of a ray. Their fixed parts are in cl/sweep.cl, and the runtime works out where the rays go.
#ifndef KOSHI_SWEEP_H
#define KOSHI_SWEEP_H

#include "koshi_sweep.h"
#include "stencil/schedules.h"

enum { DIRECTIONS }; // of a pass: an option of `bundled` alone

// A ray's code, rounded once for all its kernels.
typedef struct RayCode {
    CellCode start;   // the initial state
    CellCode segment; // the next state, then the deposits
} RayCode;

static inline Expr *all_ray_code(RayCode code) { // as one expression, for walks
    return ir_array(4, (Expr *[]){code.segment.values, code.segment.fault, code.start.values, code.start.fault});
}

// What every kind of sweep builds its kernel with.
typedef struct {
    Builder *builder;
    const Ray *ray;
    RayCode code;
    Type real;
    Place place;
    Expr *walk;         // the address of the kernel's KoshiWalk
    Expr *state;        // a flat array of variables
    Symbol *peaks;      // of the deposits, then whether a total of 0 may hide some
    Symbol *cell_peaks; // the peaks of one cell, if a work-item sums its deposits itself; end_cell takes them in
    List *scales;
    bool takes_shortcuts;
} Tracer;

// ---- sweep.c
void lower_ray(Program *program, Region *region);
bool is_periodic(const Domain *grid);
// Builds the pilot and the staging. Gives the code that reads the staged values from the `variables` that it adds.
RayCode begin_staged_sweep(Program *program, const Region *region, List *variables);
Kernel *end_sweep(Program *program, const Region *region, KoshiSweepKind kind); // gives NULL

// ---- tracer.c
Tracer *tracer_begin(Builder *builder, const Ray *ray, RayCode code);
// For a kernel without arguments, which fills in its walk itself.
Tracer *tracer_begin_unit(Builder *builder, const Ray *ray, RayCode code, const Symbol *scales);
Kernel *tracer_end(Tracer *tracer);
Expr *open_walk(Builder *builder); // gives its address
void report_peaks(Builder *builder, const Symbol *peaks);
Expr *sweep_buffer(Builder *builder, int index);
void start_ray(Tracer *tracer, List *block);
List *cross_cell(Tracer *tracer, List *block); // gives the deposits, in fixed point
void end_cell(Tracer *tracer, List *block, const Symbol *sums);

static inline int peak_count(const Ray *ray) {
    return ray->deposits->count + KOSHI_HIDDEN + 1;
}

// Any scalar as a real that only memory holds, and back.
Expr *as_held(Type real, Expr *value);
Expr *from_held(Type type, Expr *held);
void define_cell_value(List *block, const Expr *variable, Expr *held); // which begin_staged_sweep has made

// ---- staging.c: what a segment needs of its cell is computed once a sweep, and laid out to suit each axis
List *find_cell_values(RayCode code);
Expr *with_replaced(Expr *expr, const List *parts, const List *replacements);    // changes no rounding
RayCode with_variables(RayCode code, const List *values, const List *variables); // in place of those values
Kernel *build_staging(Builder *builder, const List *values);
Kernel *build_finish(Builder *builder, const Ray *ray);

// ---- shortcut.c
Expr *take_shortcuts(List *block, Expr *values); // gives the same values, in terms of what it adds to the block

// ---- The sweeps: walks.c, tiles.c, rows.c
void build_walks(Tracer *tracer);
void build_tiles(Tracer *tracer, const List *cell_values, const Schedule *schedule);
void build_rows(Tracer *tracer, const List *cell_values);

#endif
