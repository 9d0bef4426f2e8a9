// A planned model: its kernels, what the host computes for them, and the host program that launches them.
#ifndef KOSHI_PROGRAM_H
#define KOSHI_PROGRAM_H

#include "kernel/schedule.h"
#include "koshi.h"
#include "syntax/diagnostics.h"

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

// The host's values of an expression that varies only along one axis, or with one index.
typedef struct Table {
    const char *name;
    int index;
    const Domain *over;
    int axis; // of the domain; -1 for a table by index
    int length;
    Type type;
    Symbol *counter;
    Expr *value; // at the counter; NULL in a snapshot, which a kernel fills
    uint64_t triggers;
    bool steady;
    Span span;
} Table;

typedef struct {
    KoshiArgumentKind kind;
    int index; // these three as in KoshiArgument
    KoshiAccess access;
    KoshiVersion version;
    const void *object; // Field or Table
    const char *rows;   // the type of a buffer's elements, if they are structs
    Symbol *symbol;
    Symbol *copies;  // of a field on a refined grid: which copy each level means
    bool has_ghosts; // the kernel writes beyond its walls
} Argument;

// A kernel stores the new values of `field` in the buffer of `earlier`, which is to keep the old ones, or is
// the field itself.
typedef struct {
    const Field *field, *earlier;
} Swap;

struct Kernel {
    const char *name, *purpose;
    const Region *region;
    int index;
    KoshiLaunch launch; // these members are as in KoshiKernel
    int group[2], tile[3], least_tile[3], halo[3], overhang[3], overlap, resident, steps, partners;
    size_t scratch;
    Uniforms *uniforms;
    List *arguments, *swaps;
    List *body;
    bool on_host, ends_call, knows_strides;
    bool suits_sequences;     // its launches on a refined grid are likely to be small and many
    double bytes, operations; // a cell and step
    Area area;                // of one unit of an FPGA's design
    int padding[3];           // cells beyond any side that it touches
    bool overruns_rows;       // it touches the padding along x, even on one rank
};

static inline int kernel_units(const Kernel *kernel) {
    bool arrayed = kernel->launch == KOSHI_AS_STAGES || kernel->launch == KOSHI_BY_AUTORUN;
    return arrayed ? kernel->tile[0] * kernel->tile[1] * kernel->tile[2] : 1;
}

// The transport kernel of a region.
typedef struct {
    const Batches *batches; // with the tracking that is chosen
    const Schedule *schedule;
    const List *flight;
    Kernel *kernel;
    int site_words, record_words; // of a particle in the bank, and on a lane's stack; 0 if none goes there
    int width;                    // the lanes of a work-item
    int global_copies;            // of the tallies; 0 gives each work-item its own
} Transport;

// The kernels of a ray.
typedef struct {
    const Ray *ray;
    struct RayCode *code;
    KoshiSweepKind kind;
    Kernel *plain;         // also the pilot of the other kernels
    Kernel *stage, *tuned; // NULL where there is only the plain kernel
    Kernel *finish;
    int staged, at_once; // values of a cell, and directions of a pass
    int array[3];        // of processing elements, on an FPGA
} RayPlan;

// Tasks of one kind and domain that are scheduled together.
struct Region {
    const char *name;
    TaskKind kind;
    const Domain *over;
    Span span;
    List *tasks;
    int index; // among the program's regions of its kind
    bool is_on_agenda;
    const char *tuning_key; // changes when the region does; NULL if it has no options to tune
    Schedule schedule;
    Uniforms *uniforms;
    List *kernels; // of a stencil's one step; else the kernels of its task

    // Of stencils
    List *stencils;
    List *parts;      // if it is divided, the region of each stencil
    int likely_steps; // how many calls in a row the host program is likely to make
    int most_steps;   // of a pass; 0 if it was never to be fused
    bool repeated;    // is it called in a loop?
    bool subcycled;   // as a step, if the grid is
    bool on_demand;   // only the C interface calls it
    const List *updates;
    Kernel *pass;  // of several steps; may be NULL
    Kernel *match; // of fluxes between levels; may be NULL
    int flux_columns;

    // Of part of a superstep
    const struct Superstep *superstep;
    const List *superstep_calls;

    Transport *transport;
    RayPlan *sweep;
};

static inline const void *region_body(const Region *region) {
    return ((const Task *)list_at(region->tasks, 0))->body;
}

static inline Kernel *region_kernel(const Region *region) {
    return list_length(region->kernels) ? list_at(region->kernels, 0) : NULL;
}

static inline bool may_be_design(const Region *region) { // on an FPGA
    return region->kind == TASK_SWEEP || (region->kind == TASK_ASSIGN && !region->on_demand);
}

// How a hoisted field is computed again.
typedef struct {
    const Kernel *kernel;
    uint64_t triggers;
} Refresh;

// Where a tally's fixed-point sums and their scales lie among all the tallies'.
typedef struct {
    int first, grids_before; // its sums start at first + grids_before * cells
    int first_scale, scales; // element e has scale e % scales
} TallyLayout;

struct Program {
    const Model *model;
    Target target;
    Request request;
    Map *tuned; // as in PlanOptions
    Diagnostics *diagnostics;
    bool is_trial;

    // The model's lists, with what the planner adds
    List *fields, *symbols;
    List *start, *run;
    List *calls; // for each stencil and ray, the block that calls it from the C interface

    List *tasks;
    List *agenda;                                  // the regions, in the order in which they are scheduled
    Map *region_for;                               // a task's body -> its Region
    const Region *building;                        // whose kernels are being made
    List *regions, *queries, *transports, *sweeps; // the scheduled regions by kind; `regions` has the stencils'
    List *tunables;                                // the regions whose schedules `koshi tune` may choose
    List *loops, *supersteps;                      // that the device can run ahead in

    List *kernels, *tables;
    Map *table_for;
    Map *hoisted;  // a Field or a Solver -> Refresh
    Map *triggers; // a var or a field -> its bit in the masks of the hoisted values that depend on it
    List *designs;
    int designs_to_come;
    TallyLayout *tally_layouts; // by tally, once there is a transport
    struct {
        Kernel *tags, *prolongation, *restriction;
        int depth, reach; // of halos, and of interpolation
        bool transfers_vary, always_ahead;
    } blocks;             // of a refined grid
    List *reassigned;     // fields that one step there assigns twice, so it must also keep their earlier values
    const Field *sliding; // the field that may be updated in place, or NULL
    bool always_slides;
    List *anchored; // fields that can't be updated in place
    bool uses_fp64, uses_shuffles;
    const char *dump; // if one was asked for
};

// What the kernels so far need beyond the sides of a domain.
typedef struct {
    int halo[3], padding[3];
    bool has_halo, wraps, overruns_rows;
} Margins;

Region *region_for(const Program *program, const void *body); // NULL if no task has that body
Margins margins_of(const Program *program, const Domain *domain);
uint64_t trigger_of(const Program *program, const void *cause); // 0 if nothing depends on that var or field
uint64_t new_trigger(Program *program, const void *cause);
Type stored_type(const Program *program, const Field *field);
Type query_type(const Program *program, const Query *query); // of its values, in its kernel
bool writes_next(const Kernel *kernel, const Field *field);
int pool_copies(const Program *program, const Field *field);   // on a refined grid
int stored_copies(const Program *program, const Field *field); // that the device holds

const char *region_schedule(const Region *region);
// The schedule of the particles, else of the rays, else of the region that the run block repeats most.
const char *program_schedule(const Program *program);

// The work-items that take a tile of one of `solve`'s coarse grids; 0 if the program has no such kernel.
static inline int multigrid_tile_items(const Program *program) {
    bool has_tiles = list_length(program->model->solvers) && !program->model->refinement;
    return has_tiles && program->target.kind == TARGET_GPU ? program->target.largest_group : 0;
}

#endif
