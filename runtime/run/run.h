// One instance of a model, as the runtime's own files see it.
#ifndef KOSHI_RUN_H
#define KOSHI_RUN_H

#include "device/devices.h"
#include "files/files.h"
#include "koshi.h"
#include "koshi_batch.h"
#include "koshi_box.h"
#include "koshi_sweep.h"
#include "program/work.h"
#include "ranks/ranks.h"

#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

typedef struct {
    cl_mem buffer;
    long offset; // of its cells in the buffer, if it shares that with the other copy
    int halo[3]; // how deep its values beyond the box are right
} KoshiCopy;

typedef struct {
    KoshiCopy copy[2]; // the present values, then the next
    bool stale;        // a hoisted field that must be computed again
    void *on_host;     // the whole buffer, while an initial value is computed there
    bool changed_on_host;
} KoshiStorage;

typedef struct {
    cl_mem buffer;
    void *values;
    bool current;
} KoshiTableBuffer;

typedef struct {
    cl_kernel handle;
    bool launched;
} KoshiLoadedKernel;

// What a launch needs besides the kernel's own description.
typedef struct {
    KoshiWork work;
    size_t groups[3];
    const void *uniforms;   // NULL: the kernel's `fill` gives them
    const uint32_t *copies; // on a refined grid, which of a pool's copies each argument means
    const KoshiBatch *batch;
    const KoshiSweep *sweep;
    cl_mem buffers[KOSHI_ARGUMENT_KINDS]; // for the kinds that only the caller knows
} KoshiDispatch;

// A cell of the grid or, if that is refined, of one level.
typedef struct {
    int64_t index[3];
    int level, leaf;
} KoshiCell;

// How queries and the interface find cells. It is a table, so that a uniform model links none of the forest's code.
typedef struct {
    KoshiCell (*cell_numbered)(const KoshiRun *run, int64_t number);             // as a reduction numbers them
    KoshiCell (*first_cell_of_leaf)(const KoshiRun *run, const double place[3]); // each from 0 to 1
    bool (*holds)(const KoshiRun *run, KoshiCell cell);                          // does this rank?
    double (*value_in)(KoshiRun *run, int field, int element, KoshiCell cell);
    void (*get_field)(KoshiRun *run, int field, double *values);
    void (*launch)(KoshiRun *run, int kernel, KoshiDispatch *dispatch);
    void (*make_calls)(KoshiRun *run, const KoshiRegion *region, int calls); // those that were queued
    void (*release)(KoshiRun *run);                                          // may be NULL
    // From a cell's number in a reduction on this rank to that on a single one. NULL if they are the same.
    int64_t (*number_among_all)(const KoshiRun *run, int64_t number);
    const double *(*values_of_leaf)(KoshiRun *run, int field, int element, int leaf); // only on a refined grid
} KoshiLayout;

// The kernels that come with the helpers, not from the model.
typedef enum {
    KOSHI_WRAP,
    KOSHI_MERGE_COPIES = KOSHI_WRAP + 4,
    KOSHI_SCAN_OFFSPRING,
    KOSHI_RESAMPLE,
    KOSHI_TAKE_CENSUS,
    KOSHI_COPY_PARCELS,
    KOSHI_COPY_BLOCK_PARCELS,
    KOSHI_REJOIN,
    KOSHI_HELPERS
} KoshiHelper;

typedef struct {
    size_t size;
    const void *value;
} KoshiPassed;

#define KOSHI_PASS(value)                                                                                              \
    { sizeof(value), &(value) }

// How far a run has come.
typedef struct {
    KoshiClock clock;
    int64_t cell_updates, histories, crossings;
} KoshiMilestone;

// A query whose results are on their way, or a record that waits for them.
typedef struct KoshiPending {
    struct KoshiPending *next;
    void (*finish)(KoshiRun *run, struct KoshiPending *pending);
    void (*share)(KoshiRun *run, struct KoshiPending *pending); // readies this rank's results for merging; may be NULL
    void (*merge)(const struct KoshiPending *pending, unsigned char *into, const unsigned char *from);
    KoshiClock clock;
    const KoshiQuery *query;
    size_t result; // offset in the results
    int count;
    void (*then)(KoshiState *m);
    _Alignas(16) unsigned char data[];
} KoshiPending;

typedef struct {
    cl_mem buffer;
    int32_t *cells; // that it holds
    void *corners;
} KoshiPoints;

typedef struct {
    bool active, timed, in_step;
    bool lands; // shorten the last step
    int64_t first_step, last_step;
    double start, end;
    double wanted_dt;               // before that shortening, or 0
    bool resumed;                   // no step has been taken since a load
    KoshiClock anchor;              // t is counted from here while dt stays the same, so that rounding doesn't add up
    double reached, reached_before; // the latest time that counts as reached, after and before the last step
    double started;
    int site;
    struct KoshiDtUse *uses; // in this step, the latest first
    bool set_before_use;     // dt was, in this step
    int set_site;            // of its last assignment
    int idle_site;           // of the last advance that was reported for taking no step
} KoshiAdvance;

typedef struct KoshiOpenFile {
    struct KoshiOpenFile *next;
    char *path;
    const KoshiOutput *output; // that gave it its columns
    const char *items;         // those, as a checkpoint keeps them
    void *handle;
    bool (*flush)(void *handle, KoshiError *error);
    bool (*close)(void *handle, KoshiError *error);
    KoshiExtent extent;         // its bytes are those at the last save or load
    int64_t closing_bytes;      // at its end, which each addition replaces
    struct KoshiLedgerRow *row; // NULL until the run has claimed the file
} KoshiOpenFile;

typedef struct KoshiReported {
    struct KoshiReported *next;
    const KoshiItem *item;
    char *json;
    double *numbers; // NULL for strings
} KoshiReported;

typedef struct {
    double fraction; // of the present advance, or negative
    double seconds_left, elapsed;
    double rate;      // a second
    const char *unit; // of that, to follow a prefix such as M
    bool counts_batches;
    int64_t count; // of those, or of steps
} KoshiProgress;

// How a program hears of a run while it goes on. Any may be NULL.
typedef struct {
    void (*progress)(void *data, const KoshiProgress *progress);
    void (*report)(void *data, const char *name, const char *value);
    void (*note)(void *data, const char *line);
    void *data;
} KoshiListener;

// A short run for the tuner: it takes a digest of the results after so many turns of loops, and times what follows.
typedef struct {
    bool asked, digesting;
    KoshiWorkKind kind; // of the part that is tried
    int points, passed; // the second starts below zero, if the part that is tried comes late
    int unreached;      // of the parts, in a run that only scouts for them
    bool *reached;
    uint64_t digest;
    double since, work; // of computing, and done by then
    double batch_rate;  // in histories a second
    int64_t batch_size; // of the largest batch, which that is for
} KoshiTrial;

typedef struct KoshiBlock {
    struct KoshiBlock *next;
    _Alignas(16) unsigned char data[];
} KoshiBlock;

struct KoshiRun {
    const KoshiModel *model;
    KoshiState *state;
    KoshiClock *clock;
    KoshiGrid *grid;
    KoshiBlock *blocks; // memory that lives as long as the run
    KoshiListener listener;

    jmp_buf *escape;
    KoshiError error;
    bool started, broken;
    bool saves_binary; // which must suit a grid of any size

    const char *device_text, *binary_path, *directory;
    KoshiDevice device;
    cl_context context;
    cl_command_queue queue;
    struct KoshiSideQueue *side_queues;
    cl_event before_design;
    cl_program program;
    KoshiLoadedKernel *kernels, helpers[KOSHI_HELPERS];

    KoshiRanks ranks;
    KoshiBox box;    // this rank's cells
    int slab_planes; // that a launch takes of a field that is updated in place; 0 if none is
    const KoshiLayout *layout;
    struct KoshiWatches *watches; // for underflow; NULL until there is one
    struct KoshiForest *forest;
    int leaves, own_leaves; // of that: on all ranks, and on this one
    double field_bytes;     // the most that fields have taken on the device
    unsigned huge_buffers;  // made so far
    KoshiStorage *fields;
    KoshiTableBuffer *tables;
    struct KoshiPacks *packs;
    cl_mem scratch, staging, slab_buffer;
    void *slab; // host memory for cells on their way to or from a file
    double *picture;

    const KoshiRegion *queued_region;
    int queued_steps;
    unsigned char *queued_uniforms, *uniforms;
    cl_event marker;
    KoshiMilestone at_marker;
    double work_since_marker;

    cl_mem results; // a fault's site, then what queries give
    unsigned char *results_copy;
    size_t results_size, results_used;
    bool may_have_faulted;
    KoshiPending *pending, **pending_end, *finishing;
    size_t pending_bytes;
    KoshiPoints *points;

    struct KoshiParticles *particles;
    void (*release_particles)(KoshiRun *run); // so that a model without any links none of their code
    uint32_t warned_tallies;                  // a bit for each that has been reported to miss its bins

    struct KoshiAimed *rays;
    void (*release_rays)(KoshiRun *run);

    KoshiTrial trial;
    KoshiAdvance advance;
    int loops;                        // of steps and of batches, that the run is in
    bool stop_is_agreed, stop_is_due; // by all ranks; and at the end of this turn
    bool has_loaded;

    struct KoshiWantedSave *wanted_saves;
    void (*make_wanted_saves)(KoshiRun *run); // NULL if there are none
    KoshiCheckpoint *loaded;                  // which stays open until the batches that it interrupted go on
    bool (*resume_batches)(KoshiRun *run);    // NULL if it interrupted none
    void (*release_loaded)(KoshiRun *run);
    void (*trim_outputs)(KoshiRun *run); // cuts those that the run has not continued back to its checkpoint
    KoshiMilestone at_load;
    bool *was_put;          // has the C interface set each var, and then each field?
    void **spent_params;    // for each param that acted only before the loaded checkpoint, its value there
    uint64_t *data_digests; // of what each site has read, on this rank

    // Shared with a program's signal handlers
    volatile sig_atomic_t stop_asked, in_run_block, at_files;
    volatile sig_atomic_t stop_is_urgent; // as a launcher is about to kill the ranks
    volatile sig_atomic_t stop_waits;     // for a save that the present loop will make

    struct KoshiLedger *ledger; // on the first rank, while the run block has the output directory
    struct KoshiInputFile *inputs;
    KoshiOpenFile *files;
    KoshiReported *reported;
    char *json;
    char *notes; // of the last run of the run block, if no listener has heard them
    void *spare; // a value on its way into a param or a var
    size_t spare_size;

    int64_t cell_updates, histories, crossings;
    double created, run_started, last_collected;
    double building, on_files; // seconds of the run block that are not computing
    double compute_seconds, total_seconds;
};

enum { KOSHI_BAD_SAMPLE = 2 }; // the int of the results that a kernel sets when a sample is not finite
enum { KOSHI_FIRST_RESULT = 64, KOSHI_SLAB_BYTES = 64 << 20, KOSHI_LONGEST_PLOT = 1 << 16 };

// ---- failure.c
_Noreturn void koshi_fail(KoshiRun *run, KoshiStatus status, int site, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
_Noreturn void koshi_fail_with(KoshiRun *run, int site, const KoshiError *error);
void koshi_check_cl(KoshiRun *run, cl_int code, const char *doing);
// Calls `action`, and gives the status of its failure.
KoshiStatus koshi_guard(KoshiRun *run, void (*action)(KoshiRun *run, void *data), void *data);
void *koshi_need(KoshiRun *run, void *memory); // fails if it is NULL
void *koshi_keep(KoshiRun *run, size_t size);  // zeroed, and freed with the run
char *koshi_keep_text(KoshiRun *run, const char *text);
double koshi_seconds(void);
void koshi_note(KoshiRun *run, const char *format, ...) __attribute__((format(printf, 2, 3))); // to the listener

// ---- program.c
void koshi_open_device(KoshiRun *run);
void koshi_close_device(KoshiRun *run);
void koshi_save_binary(KoshiRun *run, const char *path);

// ---- storage.c
size_t koshi_type_size(KoshiType type);
const char *koshi_type_name(KoshiType type);
int64_t koshi_grid_cells(const KoshiGrid *grid);
const char *koshi_cells_text(const KoshiGrid *grid, char text[80]);
const char *koshi_size_text(double bytes, char text[32]);
// Fails unless the device can hold a buffer for `what`, and `all` bytes with it.
void koshi_need_memory(KoshiRun *run, int site, const char *what, double bytes, double all);
KoshiGrid koshi_grid_at_level(const KoshiGrid *grid, int level);
void koshi_lay_out(KoshiRun *run); // and refuse a grid that is too large
cl_mem koshi_buffer(KoshiRun *run, size_t size, const void *contents);
void koshi_release_buffer(cl_mem *buffer);
KoshiCopy *koshi_field_copy(KoshiRun *run, int field, int which);
void koshi_finish_storage(KoshiRun *run); // once fields have their initial values
void koshi_release_storage(KoshiRun *run);

// ---- input.c
KoshiRaster *koshi_open_source(KoshiRun *run, const KoshiSource *source, int site);

// ---- transfer.c
extern const KoshiLayout koshi_uniform_layout;
void *koshi_pin(KoshiRun *run, size_t size, cl_mem *buffer);
void koshi_unpin(KoshiRun *run, void *bytes, cl_mem *buffer);
size_t koshi_slab_size(const KoshiRun *run);
void *koshi_slab(KoshiRun *run);
bool koshi_next_window(const KoshiGrid *grid, int64_t most_cells, KoshiWindow *window); // start from a zeroed one
// These take cells of this rank's box, by their indices in the grid.
void koshi_copy_window(KoshiRun *run, int field, int element, const KoshiWindow *window, void *cells, bool upward);
void koshi_upload(KoshiRun *run, int field, int element, const KoshiWindow *window, double *values); // spoils values
void koshi_download(KoshiRun *run, int field, int element, const KoshiWindow *window, double *values);
void koshi_get_field(KoshiRun *run, int field, double *values);
void koshi_put_field(KoshiRun *run, int field, const double *values);
double koshi_number_at(const void *values, KoshiType type, int64_t index);
double koshi_peak_value(int32_t magnitude, KoshiType real); // from what a kernel's koshi_magnitude gave
void koshi_set_number(void *values, KoshiType type, int64_t index, double value);
int64_t koshi_window_cells(const KoshiWindow *window);

// ---- launch.c
void koshi_launch(KoshiRun *run, int kernel, KoshiDispatch *dispatch); // with its partners
// The same in steps. The first brings what the kernel reads up to date, but only asks for halos from other ranks.
void koshi_prepare(KoshiRun *run, int kernel);
void koshi_launch_prepared(KoshiRun *run, int kernel, const KoshiBox *box, KoshiDispatch *dispatch);
bool koshi_wraps_planes(const KoshiRun *run); // which form of the kernel fills a periodic halo
void koshi_need_halo(KoshiRun *run, int field, KoshiCopy *copy, const int depth[3]);
void koshi_fetch_halos(KoshiRun *run); // collective
// Its arguments end with an empty one.
void koshi_launch_helper(KoshiRun *run, KoshiHelper helper, const int group[2], const size_t groups[3],
                         const KoshiPassed *arguments);
void koshi_mark_changed(KoshiRun *run, KoshiTriggers triggers);

// ---- design.c
int koshi_kernels_at_once(const KoshiModel *model);
void koshi_await_autorun(KoshiRun *run);                       // on the emulator, before any other command
void koshi_start_partners(KoshiRun *run, int first, int last); // all but the last, once they have their arguments
void koshi_release_designs(KoshiRun *run);

// ---- cut.c
KoshiDispatch koshi_cut_box(const KoshiRun *run, const KoshiKernel *kernel);
KoshiDispatch koshi_cut_part(const KoshiRun *run, const KoshiKernel *kernel, const KoshiBox *box);

// ---- parts.c
typedef struct {
    int first[3], end[3];
} KoshiSubBox;

void koshi_launch_part(KoshiRun *run, int kernel, const KoshiDispatch *whole, KoshiSubBox part); // once it is prepared
int64_t koshi_plan_sliding(KoshiRun *run, int padding); // gives the planes that it adds to the box
bool koshi_slides(const KoshiRun *run, const KoshiKernel *kernel);
void koshi_launch_sliding(KoshiRun *run, int kernel, const KoshiDispatch *dispatch);
KoshiBox koshi_box_of(const KoshiRun *run, const KoshiCopy *copy); // for a kernel that takes only that copy

// ---- queue.c
void koshi_launch_pass(KoshiRun *run, const KoshiRegion *region, int steps);
void koshi_join_queue(KoshiRun *run, const KoshiRegion *region); // before a call is added to it
void koshi_flush_steps(KoshiRun *run);
void koshi_note_work(KoshiRun *run, double cell_updates); // of a launch
void koshi_pace(KoshiRun *run);                           // between launches
void koshi_collect_if_due(KoshiRun *run);                 // so that files are never far behind a long run
void koshi_settle_device(KoshiRun *run);                  // waits for all that was asked of it

// ---- clock.c
double koshi_time_after(const KoshiRun *run, double steps);

// ---- turns.c
void koshi_between_turns(KoshiRun *run); // of a loop that `loops` counts
void koshi_leave_loop(KoshiRun *run);
bool koshi_has_gone_on(const KoshiRun *run); // since its last load
void koshi_stop(KoshiRun *run);              // collective; it returns only if the stop waits for a save
void koshi_stop_if_asked(KoshiRun *run);     // on one rank

// ---- pending.c
KoshiPending *koshi_add_pending(KoshiRun *run, size_t data_size, size_t result_size);
void koshi_drop_pending(KoshiRun *run);
void koshi_swap_bytes(unsigned char *a, unsigned char *b, size_t size);

// ---- query.c
void koshi_make_results(KoshiRun *run);
_Noreturn void koshi_fail_in_cell(KoshiRun *run, const KoshiQuery *query, KoshiCell cell, double value,
                                  KoshiClock clock);

// ---- sample.c
// Brings to the slab what a query has left in the staging buffer. Gives the first value that is not finite, or -1.
int64_t koshi_fetch_samples(KoshiRun *run, const KoshiQuery *query, int64_t cells);
// The query's values at every stride[axis]-th cell of the window, element by element, in the first rank's slab.
void *koshi_sample(KoshiRun *run, const KoshiQuery *query, const KoshiWindow *window, const int64_t stride[3]);

// Fails if any of them is not finite, and leaves each rank's own in its slab. Both are collective.
void koshi_check_samples(KoshiRun *run, const KoshiQuery *query, const KoshiWindow *window, const int64_t stride[3]);

// ---- progress.c
KoshiMilestone koshi_milestone(const KoshiRun *run); // with all that the device has been given
double koshi_work_done(KoshiMilestone milestone, KoshiWorkKind kind);
double koshi_main_work(KoshiMilestone milestone, const char **unit); // histories, else crossings, else cell updates
void koshi_tell_progress_at(KoshiRun *run, KoshiMilestone done);
void koshi_tell_progress(KoshiRun *run);

// ---- program/trial.c
void koshi_begin_trial(KoshiRun *run); // if the tuner has asked for one
void koshi_digest(KoshiRun *run, const void *bytes, size_t size);
void koshi_trial_batch(KoshiRun *run, void (*fly)(KoshiRun *, void *), int64_t histories);
void koshi_end_trial(KoshiRun *run, void *unused);

// ---- output/
// The first may lead anywhere, and is for reading.
void koshi_path_from_directory(KoshiRun *run, const char *file, const char *extension, int site, char path[PATH_MAX]);
void koshi_output_path(KoshiRun *run, const char *file, const char *extension, int site, char path[PATH_MAX]);
void koshi_make_directory_for(KoshiRun *run, char *path);
void koshi_open_directory(KoshiRun *run);               // locks it
void koshi_tidy_directory(KoshiRun *run);               // at the end of the run block, before its files are closed
void koshi_drop_twin_folders(KoshiRun *run);            // once all its files are written
void koshi_close_ledger(KoshiRun *run);                 // unlocks it
void koshi_note_input(KoshiRun *run, const char *path); // so that no output replaces it
KoshiOpenFile *koshi_find_file(const KoshiRun *run, const char *path);
KoshiOpenFile *koshi_output_file(KoshiRun *run, const KoshiOutput *output, const char *file, const char *extension);
KoshiVariable *koshi_output_variables(KoshiRun *run, const KoshiOutput *output);
void koshi_check_items(KoshiRun *run, const KoshiOutput *output, const void *const *values);
void koshi_flush_files(KoshiRun *run);
void koshi_close_files(KoshiRun *run);
KoshiReported **koshi_find_reported(KoshiRun *run, const char *name); // or else the end of the list
void koshi_save_report(KoshiRun *run);

// ---- checkpoint/data.c: in a model that saves or loads, this lets a resumed run tell whether its data has changed
uint64_t koshi_digest_samples(const KoshiRun *run, const KoshiWindow *window, const double *values);
void koshi_note_digest(KoshiRun *run, uint64_t sum, int site); // of this rank's samples; collective
void koshi_digest_source(KoshiRun *run, KoshiRaster *raster, const KoshiSource *source, int site); // on a refined grid

// ---- interface.c
void koshi_set_up(KoshiRun *run);
void koshi_start(KoshiRun *run);
// koshi_guard for a call of the interface: any failure but one of usage ends the run.
KoshiStatus koshi_attempt(KoshiRun *run, void (*action)(KoshiRun *run, void *data), void *data);

// ---- watch.c

void koshi_judge_underflow(KoshiRun *run);    // as a run ends: fails if a term that matters has been lost
void koshi_judge_before_files(KoshiRun *run); // the same, unless what is to come may yet dwarf the loss

#endif
