// What generated host code is written against: constant tables that describe a model, and the calls of its run block.
// A program that embeds a model includes that model's own header instead.
#ifndef KOSHI_H
#define KOSHI_H

#include "koshi_math.h"
#include "koshi_philox.h"
#include "koshi_types.h"
#include "koshi_watch.h"

#include <string.h>

#include "koshi_clock.h"

#define KOSHI_VERSION "0.1.0"
#define KOSHI_SIGNATURE "koshi_image_" // then 16 digits of the source's hash, _ and the model's name

// Defines a const array as some bytes of a file, which the assembler reads.
#define KOSHI_EMBED(type, name, file, first, bytes)                                                                    \
    __asm__(".pushsection .rodata\n.balign 8\nkoshi_data_" #name ": .incbin \"" file "\", " #first ", " #bytes         \
            "\n.popsection");                                                                                          \
    extern const type name[] __asm__("koshi_data_" #name) __attribute__((visibility("hidden")))

// In cells. A CPU's kernels take vectors of the first length, and no kernel stores a longer stretch than the second at
// once.
enum { KOSHI_VECTOR_CELLS = 16, KOSHI_WIDEST_STORE = 32 };

typedef struct KoshiRun KoshiRun;
typedef struct KoshiState KoshiState; // a model's host variables: each generated file defines its own

// A place in the model's source.
typedef struct {
    const char *location, *excerpt;
    const char *message; // of a fault that kernels and expressions report by number
} KoshiSite;

// A param or a top-level var.
typedef struct {
    const char *name;
    KoshiType type;
    KoshiShape shape;
    size_t offset; // in KoshiState
} KoshiMember;

// Hoisted values are computed again when something in their `triggers` has changed.
typedef uint64_t KoshiTriggers;

typedef enum { KOSHI_DECLARED, KOSHI_SAMPLES, KOSHI_HOISTED, KOSHI_TEMPORARY } KoshiFieldRole;

typedef struct {
    const char *name;
    KoshiType type;
    int elements;
    int copies; // 2 if a stencil assigns it
    KoshiFieldRole role;
    KoshiTriggers trigger, triggers;
    int kernel; // that computes a hoisted field
    int domain;
} KoshiField;

// Values that the host computes, for each cell along an axis or for each index of an array.
typedef struct {
    KoshiType type;
    int axis; // -1 for an array
    int length;
    void (*fill)(KoshiState *m, void *values, int64_t first, int64_t end); // NULL in a snapshot
    KoshiTriggers triggers;                                                // 0 if a snapshot may change at any time
    int domain;
} KoshiTable;

typedef enum {
    KOSHI_UNIFORMS,
    KOSHI_FIELD,
    KOSHI_TABLE,
    KOSHI_FAULTS,
    KOSHI_SCRATCH,
    KOSHI_SCALARS, // of the loop that the device is running ahead in
    KOSHI_BUFFER,  // that the caller of the launch gives, by its index below
    KOSHI_STRUCT,  // that the caller gives by value
} KoshiArgumentKind;

// The indices of what callers give: to a grid's kernels, to a transport kernel, and to a ray's, which also take totals
// and scales. KOSHI_OFFSPRING counts the sites that each history has banked, and KOSHI_PASSING holds rays between
// ranks.
enum {
    KOSHI_RESULTS,
    KOSHI_POINTS,
    KOSHI_NODES,
    KOSHI_TRANSFERS,
    KOSHI_FACES,
    KOSHI_MATCHES,
    KOSHI_FLUXES,
    KOSHI_SPARES
};
enum { KOSHI_BATCH, KOSHI_TOTALS, KOSHI_SCALES, KOSHI_SOURCE, KOSHI_BANK, KOSHI_OFFSPRING, KOSHI_STACK };
enum { KOSHI_SWEEP = KOSHI_SCALES + 1, KOSHI_PATTERN, KOSHI_STAGED, KOSHI_STATES, KOSHI_PEAKS, KOSHI_PASSING };
enum { KOSHI_MOST_BUFFERS = KOSHI_PASSING + 1 };

// Which values of a field an argument means.
typedef enum {
    KOSHI_PRESENT,
    KOSHI_EARLIER,             // on a refined grid: the values before the level's last step
    KOSHI_DESTINATION,         // the values on the level that a transfer fills
    KOSHI_DESTINATION_EARLIER, // that level's before its last step
    KOSHI_NEXT,
} KoshiVersion;

typedef enum {
    KOSHI_READ,
    KOSHI_READ_BESIDE, // also beyond the box, where another rank has the cells
    KOSHI_READ_HALO,   // and beyond a periodic side, or a block's
    KOSHI_WRITE,
    KOSHI_UPDATE // read with its halo, and then written over
} KoshiAccess;

typedef struct {
    KoshiArgumentKind kind;
    int index;
    KoshiAccess access;
    KoshiVersion version;
} KoshiArgument;

// A device takes only so many bytes of a kernel's arguments. A kernel that needs more is packed: after its other
// arguments it takes the buffers `places` and `tables`, and then any banks of fields.
typedef enum { KOSHI_UNPACKED, KOSHI_PACKS_VALUES, KOSHI_PACKS_FIELDS_TOO } KoshiArgumentPacking;

// `places` has two words of 64 bits for each argument, and then the uniforms. The first word is an offset in bytes, in
// `tables` or in a bank, plus the bank's number. On a refined grid, the second says which copies of a field are meant.
enum { KOSHI_PLACE_WORDS = 2, KOSHI_BANKS = 16 };

static inline bool koshi_packs_argument(KoshiArgumentPacking packing, KoshiArgumentKind kind) {
    return kind == KOSHI_FIELD ? packing == KOSHI_PACKS_FIELDS_TOO
                               : packing != KOSHI_UNPACKED && (kind == KOSHI_TABLE || kind == KOSHI_UNIFORMS);
}

typedef enum {
    KOSHI_BY_TILES,   // a work-group a tile
    KOSHI_BY_STREAMS, // a work-group a tile and a stretch of the last axis
    KOSHI_BY_PIECES,  // a work-item a core, each taking pieces of at most a tile

    // The kernels of an FPGA's design, each of one work-item
    KOSHI_AS_TASK,
    KOSHI_AS_STAGES,  // an array of `tile` units, which take no arguments
    KOSHI_BY_AUTORUN, // the same, but they start by themselves

    // On a refined grid: `tile[0]` work-items for each row of a table, and uniforms for each level in place of steps
    KOSHI_BY_LEAVES,
    KOSHI_BY_BLOCKS, // leaves and their halos
    KOSHI_BY_TRANSFERS,
    KOSHI_BY_FACES,
    KOSHI_BY_MATCHES,
    KOSHI_AHEAD, // the leaves of one level, so with uniforms for each step
} KoshiLaunch;

typedef struct {
    const char *name;
    KoshiLaunch launch;
    int group[2];
    int tile[3];       // 0 on an axis that the runtime cuts as it sees fit
    int least_tile[3]; // of a skewed kernel, whose pieces take turns by colour; else 0
    int halo[3];       // cells beyond the box that it reads
    int overhang[3];   // cells beyond both sides of the box, in all, that its tiles cover
    int overlap;       // the cells along that axis that each stretch computes in vain
    int resident;      // the work-groups that one compute unit is expected to hold
    int steps;         // in a full pass
    int partners;      // the kernels after this one that run beside it
    bool ends_call;    // of a stencil on a refined grid, whose new values then become the present ones
    bool sequenced;    // on a refined grid, the kernel koshi_run_sequence can do its work
    size_t scratch;    // bytes a work-item
    size_t uniforms;   // bytes a step
    void (*fill)(KoshiState *m, void *uniforms);
    int argument_count;
    const KoshiArgument *arguments;
    KoshiArgumentPacking packing;
    int swap_count;
    const int (*swaps)[2];          // pairs of fields that then have each other's buffers
    void (*on_host)(KoshiState *m); // instead of all that
    int domain;
} KoshiKernel;

// Stencils that are called together. Calls are queued until a pass is full or something needs their result.
typedef struct {
    const char *name;
    int calls;
    int first_kernel, kernel_count; // for one step
    int pass_kernel;                // for several; -1 if there is none
    int match_kernel, flux_columns; // on a refined grid, if it has divergences
    int domain;
} KoshiRegion;

typedef enum { KOSHI_SUM, KOSHI_MIN, KOSHI_MAX, KOSHI_AT, KOSHI_CELLS, KOSHI_SNAPSHOT } KoshiQueryKind;
enum { KOSHI_CORNER_WORDS = 4 }; // that tell a kernel of a cell beside a gauge: its indices, and their leaf

// A cell expression whose values the host wants.
typedef struct {
    const char *text;
    KoshiQueryKind kind;
    KoshiType type;
    int elements;
    int points;
    int kernel;
    int site;
    size_t result;           // offset in KoshiState
    int table;               // that a snapshot fills
    int kept_count, kept[2]; // the axes that a reduction leaves
} KoshiQuery;

// A loop that the device can run ahead of the host. Its offsets are into its scalars, which koshi_loop.h describes.
typedef struct {
    int supersteps; // a turn
    void (*fill)(KoshiState *m, void *variables);
    size_t slots, stride, size; // `stride` is the size of a slot
} KoshiLoop;

typedef struct {
    int index;                              // of a region, a query or a solver
    size_t offset, size;                    // of its uniforms, in a slot
    void (*make)(KoshiRun *run, int index); // if the runtime launches its own kernels, which heed the permit
} KoshiSuperstepCall;

// Some calls in a loop, and the reductions that follow them.
typedef struct {
    int loop;
    int next; // -1 if the device can't go on by itself
    int call_count, query_count;
    const KoshiSuperstepCall *calls, *queries;
    int first_region, region_count; // that make all those in a batch
} KoshiSuperstep;

typedef struct {
    const char *name;
    KoshiType type;
    KoshiShape shape;
    int query; // of one that is on the grid, else -1
    int site;
} KoshiItem;

typedef struct KoshiOutput KoshiOutput;
struct KoshiPicture;

// What `write` and `plot` do with the cells of each kind of domain. An output names its own, so that a program links
// only the formats that it writes. A painter fills a picture's grid, values and mask, and gives the grid that it
// sampled.
typedef void KoshiWriter(KoshiRun *run, const KoshiOutput *output, const char *file, const void *const *values);
typedef KoshiGrid KoshiPainter(KoshiRun *run, const KoshiOutput *output, struct KoshiPicture *picture);
KoshiWriter koshi_write_netcdf, koshi_write_vtk;
KoshiPainter koshi_paint_cells, koshi_paint_leaves;

// One report, record, write or plot.
struct KoshiOutput {
    int site;
    int count;
    const KoshiItem *items;
    int domain;
    KoshiWriter *write;
    KoshiPainter *paint;
};

// Where the runtime leaves a value for the model: in the state, in a field, or nowhere if the model never reads it.
typedef struct {
    size_t offset;
    KoshiTriggers trigger;
    int field; // from 1
} KoshiResult;

typedef struct {
    const char *name;
    int site;
    int elements, components; // in all, or for each cell; and in one score
    int first, grids_before;  // its sums start at first + grids_before * cells
    int first_scale, scales;  // element e has scale e % scales
    KoshiResult mean, sigma, last;
} KoshiTally;

// A kernel that runs a batch of histories.
typedef struct {
    int kernel;
    KoshiType real;
    bool eigenvalue;
    int site_words, record_words; // of a particle in the bank, and on a lane's stack; 0 if none goes there
    int width;                    // the lanes of a work-item
    int copies;                   // of the tallies; 0 gives each work-item its own
    KoshiResult batch, entropy;
    KoshiWriter *record; // of each generation, if there are any
} KoshiTransport;

typedef enum {
    KOSHI_SWEEP_WALKS, // a ray a work-item
    KOSHI_SWEEP_FAN,   // the same, from an origin
    KOSHI_SWEEP_TILES,
    KOSHI_SWEEP_ROWS,
    KOSHI_SWEEP_ARRAY, // of processing elements, on an FPGA
} KoshiSweepKind;

typedef struct {
    const char *name;
    KoshiSweepKind kind;
    KoshiType real;
    int plain, stage, tuned, finish; // its kernels, or -1
    int directions, at_once;
    int staged, scalars, deposits; // values of a cell, of a ray's state, and of the fields that it deposits into
    bool reads_entry;
    const int *fields;
    int site, directions_site, weights_site, origin_site;
    int array[3], tile[3]; // on an FPGA: its elements, and the cells of each
} KoshiRay;

// The coarse grids of each kind of domain. A solver names its own, so that a program links only those.
typedef struct KoshiMultigridOperations KoshiMultigridOperations;
extern const KoshiMultigridOperations koshi_box_multigrid, koshi_forest_multigrid;

// An equation of `solve`.
typedef struct {
    int unknown, residual, defect; // fields; the last passes values to the coarse grids and back
    bool is_symmetric;
    KoshiTriggers triggers; // of its coefficients; 0 if they may change at any time
    const KoshiMultigridOperations *multigrid;
    int tile_items; // of a work-group that takes a tile of a coarse grid; 0 if there is no such kernel
    int site;
} KoshiSolver;

// The part of the state that describes a refined grid.
typedef struct {
    int64_t level; // whose uniforms or tables are being computed, and else 0
    int64_t levels, margin, patience;
    bool subcycle;
    bool lockstep;   // all levels take the finest level's steps together
    int64_t substep; // which of those this is, within a step of the base grid
} KoshiMesh;

typedef struct {
    size_t mesh_offset;
    KoshiType real;
    int block, deepest, depth;           // a block's side, the last level that kernels have room for, and halos' depth
    int reach;                           // of interpolation, in cells of the coarser level
    int tags, prolongation, restriction; // kernels
    bool transfers_vary;                 // they read a var or the clock, so halos go stale though no field changes
    bool always_ahead;                   // even on a level with few leaves
    int sequence_bytes;                  // of a KoshiSequence, if any kernel is sequenced
    int site;
} KoshiRefinement;

// A domain names the operations of its kind, so that a uniform model links none of the forest's code.
typedef struct KoshiDomainOperations KoshiDomainOperations;
extern const KoshiDomainOperations koshi_box_operations, koshi_forest_operations;

// What fields are indexed by.
typedef struct {
    const KoshiDomainOperations *operations;
    size_t grid_offset; // of its KoshiGrid, in KoshiState
    int site;
    bool periodic[3];
    int least_cells[3];
    int halo[3];                       // the deepest of the kernels'
    int padding[3];                    // cells beyond any side that kernels touch
    bool wraps_rows;                   // in its kernels, so that on one rank they need no padding
    const KoshiRefinement *refinement; // of a forest, which is its model's only domain
} KoshiDomainInfo;

// A file that an output or a `save` names by a constant.
typedef struct {
    const char *file; // with its extension
    int site;
    bool is_certain; // no `if` stands round the statement
    bool is_series;  // a loop adds to it, and no `if` stands round that loop
} KoshiDestination;

typedef enum { KOSHI_OF_TEXT, KOSHI_OF_PARAM, KOSHI_OF_DATA, KOSHI_OF_VAR, KOSHI_OF_FIELD } KoshiDefinitionKind;

enum {
    KOSHI_EVOLVES = 1,      // a var or a field that changes after the place where a run loads
    KOSHI_ONLY_INITIAL = 2, // it has no effect but on the initial values of those
    KOSHI_IN_TRANSPORT = 4, // particles depend on it
    KOSHI_SWITCH = 8,       // it decides whether a run loads
    KOSHI_SETS_UP = 16,     // it stands for the statements that assign a var or a field before that place
    KOSHI_IS_SET_UP = 32,   // by such statements
};

enum { KOSHI_INFINITY = 1, KOSHI_NAN = 2 };

// The kinds of non-finite value that a var or a field holds on purpose: at first, later in some cells, or in all again.
typedef struct {
    unsigned char starts, marks, resets;
} KoshiNonFiniteUse;

// A named part of a model. A checkpoint has a digest of each, so that a resumed run can tell which have changed.
typedef struct {
    const char *name;
    KoshiDefinitionKind kind;
    int index; // of the param, the var or the field; or the site that reads the data
    uint64_t digest;
    unsigned traits;
    int use_count;
    const int *uses; // other definitions
    KoshiNonFiniteUse non_finite;
} KoshiDefinition;

// Saves or loads one part of a run. A model names those that it has, so that it links the code of no others.
typedef struct KoshiCheckpoint KoshiCheckpoint;
typedef void KoshiSerializer(KoshiCheckpoint *checkpoint);
KoshiSerializer koshi_serialize_cells, koshi_serialize_blocks, koshi_serialize_particles, koshi_serialize_rays;

typedef struct {
    const char *name, *target, *schedule;
    const char *source;    // OpenCL C
    const char *signature; // the name of an empty kernel that only this source has
    bool needs_fp64, needs_shuffles, needs_cpu;

    size_t state_size, clock_offset, given_offset;
    KoshiTriggers dt_trigger;

    int sliding_field;  // whose copies may overlap, counted from 1
    bool always_slides; // even on a small grid
    bool wants_strides; // as KOSHI_ROW and KOSHI_PLANE, when its kernels are built

    int domain_count, param_count, var_count, field_count, table_count, kernel_count, region_count, query_count,
        stencil_count, transport_count, tally_count, ray_count, solver_count, site_count, loop_count, superstep_count;
    const KoshiDomainInfo *domains; // the first is the model's own grid, which particles and rays cross
    const KoshiMember *params, *vars;
    const KoshiField *fields;
    const KoshiTable *tables;
    const KoshiKernel *kernels;
    const KoshiRegion *regions;
    const KoshiQuery *queries;
    const KoshiLoop *loops;
    const KoshiSuperstep *supersteps;
    const KoshiTransport *transports;
    const KoshiTally *tallies; // the first is the multiplication
    const KoshiRay *rays;
    const KoshiSolver *solvers;
    const char *const *stencils; // and the rays: all that the C interface can call
    const KoshiSite *sites;      // from 1

    const char *const *inputs; // the files that were compiled in, starting with the model's own
    const KoshiDestination *destinations;
    int input_count, destination_count;

    // Only in a model that saves or loads
    const KoshiDefinition *definitions;
    int definition_count;
    KoshiSerializer *const *serializers; // ending with NULL
    const KoshiMember *counters;         // of stencils' calls, which key their random numbers
    int counter_count;

    void (*setup)(KoshiState *m); // params and the grid
    void (*start)(KoshiState *m); // initial values
    void (*call)(KoshiState *m, int stencil);
    void (*run)(KoshiState *m);
} KoshiModel;

// ---- Called by generated code. On a failure these don't return: the call of the interface below does.

void koshi_check(KoshiRun *run, int64_t fault_site);
void koshi_require(KoshiRun *run, bool condition, const char *message, int site);
float koshi_fit_float(KoshiRun *run, double value, int site); // with site 0, nothing is checked
int32_t koshi_fit_int(KoshiRun *run, int64_t value, int site);
void koshi_will_change(KoshiRun *run, KoshiTriggers trigger);
const char *koshi_joined(KoshiRun *run, const char *first, const char *second); // it lasts as long as the run
const char *koshi_int_text(KoshiRun *run, int64_t value);
void koshi_set_clock(KoshiRun *run, double t, int64_t step, int site);

void koshi_grid_like(KoshiRun *run, KoshiGrid *grid, const char *path, const char *variable, const char *units,
                     int site);
void koshi_read(KoshiRun *run, int field, KoshiSource source, int site);
// Gives two fields the frames round a time, and notes their times in `held`.
void koshi_read_frames(KoshiRun *run, const int fields[2], KoshiSource source, double time, double held[2], int site);
// Gives the places that `distance_to` measures from, for the cells of a row from `first` up to `end`.
typedef void KoshiPlaces(KoshiState *m, int64_t level, int64_t first, int64_t end, int64_t iy, int64_t iz,
                         double (*places)[3]);
void koshi_distance_to(KoshiRun *run, int field, const char *path, KoshiPlaces *places, int site);
void koshi_initialise(KoshiRun *run, int kernel);
int64_t koshi_box_first(const KoshiRun *run,
                        int axis); // of this rank's cells, while the host computes an initial value
int64_t koshi_box_end(const KoshiRun *run, int axis);
double koshi_host_load(KoshiRun *run, int field, int element, int64_t ix, int64_t iy, int64_t iz);
void koshi_host_store(KoshiRun *run, int field, int element, int64_t ix, int64_t iy, int64_t iz, double value);

void koshi_call(KoshiRun *run, int region);

// Only in a program that `koshi tune` builds: at each turn of a loop, and before each part that it tunes.
void koshi_trial_point(KoshiRun *run);
void koshi_trial_reach(KoshiRun *run, int part);

void koshi_set_dt(KoshiRun *run, double dt, int site);
void koshi_use_step(KoshiRun *run, int user, double dt, bool is_share); // only in a step that may end with another dt
double koshi_cut_step(const KoshiRun *run, double dt);                  // as much of it as the advance has room for
void koshi_advance_steps(KoshiRun *run, int64_t steps, int site);
void koshi_advance_until(KoshiRun *run, double end, bool lands, int site);
bool koshi_advancing(KoshiRun *run);
void koshi_end_step(KoshiRun *run);
void koshi_end_advance(KoshiRun *run);
bool koshi_every_steps(KoshiRun *run, int64_t steps, int site);
bool koshi_every_time(KoshiRun *run, double interval, int site);

typedef struct {
    int64_t histories, batches, discard, seed, max_events;
    double from[3], to[3]; // of the geometry; NaN on an infinite axis
    double origin[3];      // from which those, and the kernels' positions, are measured
    const double *bases;   // the same for each word of a site after its position, in f32; NULL if all are 0
    bool has_body;         // so the tallies' results are wanted after each batch
} KoshiBatches;

void koshi_begin_batches(KoshiRun *run, int transport, KoshiBatches batches, int site);
bool koshi_next_batch(KoshiRun *run);
void koshi_end_batches(KoshiRun *run);

// The weights and the origin may be NULL.
void koshi_aim(KoshiRun *run, int ray, const double *directions, const double *weights, const double *origin);
void koshi_sweep(KoshiRun *run, int ray);

// For the library's solver. Its coefficients come in `defect`, a part at a time: the strength of the coupling along
// each axis, the conductance through each side, and last the term in the cell itself.
bool koshi_operator_has_changed(KoshiRun *run, int solver); // since the last call
void koshi_take_coefficients(KoshiRun *run, int solver, int64_t part);
void koshi_correct_on_coarse_grids(KoshiRun *run, int solver); // replaces the defect by its correction
void koshi_begin_pass(KoshiRun *run, int solver, int64_t turns, double norm, double reference, double target);
void koshi_note_residual(KoshiRun *run, int solver, int64_t turns, double norm);
void koshi_fail_to_solve(KoshiRun *run, int solver, int64_t cause, double mean);

// These start a query. Its result is in the state after koshi_wait.
void koshi_reduce(KoshiRun *run, int query);
void koshi_gauge(KoshiRun *run, int query, const double *points);
void koshi_wait(KoshiRun *run);
void koshi_reduce_keeping(KoshiRun *run, int query); // which waits for its result

void koshi_take_snapshot(KoshiRun *run, int query); // unless nothing that it reads has changed
double koshi_sampled(KoshiRun *run, int query, int element, const double cell[3]);

// koshi_call and koshi_reduce, for the calls of a superstep by their places in it. `turns_left` is a hint, or 0.
void koshi_call_in_superstep(KoshiRun *run, int superstep, int place);
void koshi_reduce_in_superstep(KoshiRun *run, int superstep, int place, int64_t turns_left);
int64_t koshi_steps_left(const KoshiRun *run); // in the advance, if dt stays as it is

typedef struct {
    void *address;
    size_t size;
} KoshiSlice;

// Calls `then` once the queries so far have their results, with the clock and `kept` as they are now.
void koshi_later(KoshiRun *run, void (*then)(KoshiState *m), int count, const KoshiSlice *kept);

// values[k] holds the elements of item k, unless that is on the grid.
void koshi_report(KoshiRun *run, const KoshiOutput *output, const void *const *values);
void koshi_record(KoshiRun *run, const KoshiOutput *output, const char *file, const void *const *values);
void koshi_write(KoshiRun *run, const KoshiOutput *output, const char *file, const void *const *values);
void koshi_plot(KoshiRun *run, const KoshiOutput *output, const char *file, const void *const *values,
                KoshiPlotStyle style, bool numbered);

void koshi_save(KoshiRun *run, const char *file, int site);
void koshi_load(KoshiRun *run, const char *file, int site);

// While a stop waits, a signal only makes koshi_must_stop true. The loop then saves, and calls koshi_stop_after_saves.
void koshi_let_stop_wait(KoshiRun *run, bool waits);
bool koshi_must_stop(const KoshiRun *run);
void koshi_stop_after_saves(KoshiRun *run);

// Only on a refined grid
void koshi_regrid(KoshiRun *run);
void koshi_call_levels(KoshiRun *run, int region, int64_t first, int64_t end); // once on each

// ---- The interface behind a model's header, which documents it. Each int is a KoshiStatus.

KoshiRun *koshi_create(const KoshiModel *model);
void koshi_destroy(KoshiRun *run);
const char *koshi_message(const KoshiRun *run);
const char *koshi_notes(const KoshiRun *run);
int koshi_use_device(KoshiRun *run, const char *device);
int koshi_use_binary(KoshiRun *run, const char *path);
int koshi_use_output(KoshiRun *run, const char *directory);
int koshi_set(KoshiRun *run, const char *name, const char *literal);
int koshi_cells(KoshiRun *run, int64_t cells[3]);
int koshi_count(KoshiRun *run, const char *name, size_t *count);
int koshi_get(KoshiRun *run, const char *name, double *values, size_t count);
int koshi_put(KoshiRun *run, const char *name, const double *values, size_t count);
int koshi_call_stencil(KoshiRun *run, const char *name, int64_t times, bool advances);
int koshi_execute(KoshiRun *run);
const char *koshi_json(KoshiRun *run);

// A generated program's whole command line.
int koshi_main(int argc, char **argv, const KoshiModel *model);

#endif
