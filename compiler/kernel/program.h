// A planned model: its kernels, what the host computes for them, and the host program that launches them.
#ifndef KOSHI_PROGRAM_H
#define KOSHI_PROGRAM_H

#include "ir/particles.h"
#include "ir/rays.h"
#include "kernel/schedule.h"
#include "koshi.h"
#include "program/work.h"

// Everything hoisted is computed again when the C interface changes a param or a var.
enum { TRIGGER_OUTSIDE = 1 };

// A value that is the same in every cell: the host computes it in double, and rounds it once.
typedef struct {
    Symbol *member; // its name and type on the device
    Expr *value;
    bool inverted; // the kernel gets 1 / value
    bool steady;   // the same in every step of a pass: a change to what it reads ends the pass
    Span span;
} Uniform;

// The uniforms of one step of some kernels.
typedef struct {
    const char *name;
    List *uniforms;
    Map *nodes; // host expression -> OP_UNIFORM
} Uniforms;

// The same for values that vary only along one axis, or with one index.
typedef struct {
    const char *name;
    int index;
    int axis; // -1: by index
    int length;
    Type type;
    Symbol *counter;
    Expr *value; // at the counter
    uint64_t triggers;
    bool steady;
    Span span;
} Table;

typedef struct {
    KoshiArgumentKind kind;
    const void *object; // Field or Table
    KoshiAccess access;
    Symbol *symbol;
    Symbol *copies; // of a field on a refined grid: which of them each level means
} Argument;

// For an argument that is a refined grid's table, its rows' type and its name; else NULL.
const char *row_type_name(KoshiArgumentKind kind);
const char *row_table_name(KoshiArgumentKind kind);

// A kernel stores the new values of `field` in the buffer of `earlier`, which is to keep the old ones, or is
// the field itself.
typedef struct {
    const Field *field, *earlier;
} Trade;

typedef struct Kernel {
    const char *name, *purpose;
    int index;
    KoshiLaunch launch; // these as in KoshiKernel
    int group[2], tile[3], halo[3], overlap, resident, steps, partners;
    size_t scratch;
    Uniforms *uniforms;
    List *arguments, *trades;
    List *body;
    bool on_host, ends_call, knows_strides;
    double bytes, operations; // a cell and step
    Area area;                // of one unit of an FPGA's design
} Kernel;

static inline int kernel_units(const Kernel *kernel) {
    bool arrayed = kernel->launch == KOSHI_AS_STAGES || kernel->launch == KOSHI_BY_AUTORUN;
    return arrayed ? kernel->tile[0] * kernel->tile[1] * kernel->tile[2] : 1;
}

typedef struct {
    const char *name;
    int index;
    List *stencils;
    int likely_steps; // how many calls in a row the host program is likely to make
    bool repeated;    // is it called in a loop?
    bool subcycled;   // as a step, if the grid is
    bool on_demand;   // only the C interface calls it
    bool divided;     // its stencils are called apart
    Schedule schedule;
    List *kernels; // of one step
    Kernel *pass;  // of several; may be NULL
    Kernel *match; // of fluxes between levels; may be NULL
    int flux_columns;
    const List *updates; // as a fused schedule takes them, on a uniform grid
    int most_steps;
} Region;

// The kernel for one call of eigenvalue or fixed_source.
typedef struct Transport {
    const Batches *batches;
    int index;
    Schedule schedule;
    Kernel *kernel;
    int site_words, record_words; // of a particle in the bank, and on a lane's stack; 0 if none goes there
    int width;                    // the lanes of a work-item
    int global_copies;            // of the tallies; 0 gives each work-item its own
} Transport;

// The kernels of a ray.
typedef struct RayPlan {
    const Ray *ray;
    int index;
    Schedule schedule;
    KoshiSweepKind kind;
    Kernel *plain;         // also the pilot of the others
    Kernel *stage, *tuned; // NULL where there is only the plain one
    Kernel *finish;
    int staged; // values of a cell
} RayPlan;

// Where a tally's fixed-point sums and their scales lie among all the tallies'.
typedef struct {
    int first, grids_before; // its sums start at first + grids_before * cells
    int first_scale, scales; // element e has scale e % scales
} TallyLayout;

// A part of the program with a schedule of its own, which `koshi tune` may choose.
typedef struct {
    const char *key; // changes when the part does
    const Schedule *schedule;
    const Region *region; // NULL for particles and rays
    const void *subject;  // of the statement that runs it
    KoshiWorkKind work;
} Tunable;

typedef struct {
    Model *model;
    Target target;
    Schedule wanted; // for stencils
    Diagnostics *diagnostics;
    List *kernels, *regions, *queries, *tables;
    List *calls; // for each stencil, the block that calls it from the C interface
    Map *table_for;
    Schedule asked; // as given, for any kind of kernel
    Map *tuned;     // a Tunable's key -> its Schedule; may be NULL
    List *tunables;
    List *transports, *sweeps, *designs;
    int designs_to_come;
    TallyLayout *tally_layouts; // by tally, once there is a transport
    struct {
        Kernel *wishes, *to_finer, *to_coarser;
        int depth, reach; // of halos, and of interpolation
        bool transfers_vary, always_ahead;
    } blocks;             // of a refined grid
    const Field *sliding; // the field that may be updated in place, or NULL
    bool always_slides;
    List *anchored; // fields that it can't be
    int halo[3], padding[3];
    bool overruns_rows; // a kernel touches the padding along x, even on one rank
    int trigger_count;
    bool uses_fp64, uses_shuffles;
} Program;

// NULL if there are errors.
Program *plan_model(Model *model, Target target, Schedule wanted, Map *tuned, Diagnostics *diagnostics);

// ---- stencil/sliding.c

int stored_copies(const Program *program, const Field *field); // that the device holds

// ---- tunables.c

// These plan a part, with its tuned schedule if it has one. The first is false if the region is better divided.
bool plan_region(Program *program, Region *region);
void plan_particles(Program *program, Batches *batches);
void plan_ray(Program *program, Ray *ray);
void prepare_trial(Program *program); // drops frames, plots and checkpoints, and marks where a trial may stop

// The schedule of the particles, else of the rays, else of the region that the run block repeats most.
const char *program_schedule(const Program *program);
const char *sweep_schedule(const Program *program, const RayPlan *sweep);

#endif
