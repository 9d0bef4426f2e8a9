// The layout of a streamed or resident kernel: what each work-item keeps in registers, and what it gets from its
// neighbours. The cost model and the kernel are both made from it.
#ifndef KOSHI_PIPELINE_H
#define KOSHI_PIPELINE_H

#include "stencil/schedules.h"

// The options of `streamed` alone.
enum {
    STRETCH, // the planes of the last axis that a group streams through; the runtime chooses if it is 0
    DIRECT,  // read an input's neighbours from memory rather than exchange them
    UNROLL,  // iterations of the loop along the last axis
};

// Cells of a plane, counted from a work-item's first: x, then y (which has one row in 2D).
typedef struct {
    int first[2], end[2];
} Patch;

typedef struct {
    int newest, oldest;
} Ages;

// A stage's latest planes over a work-item's cells, with a rim for its neighbours'. Age 0 is this iteration's.
typedef struct Window {
    int oldest;
    Ages *ages; // at which each element is held
    int rim_low[2], rim_high[2];
    bool reloaded; // read from memory at each use
    bool early;    // loaded an iteration before its first use
    Symbol *array;
} Window;

typedef enum { FROM_MEMORY, FROM_SHUFFLE, FROM_LOCAL } Route;

// Cells of one plane that a stage needs, and that are not in the window yet.
typedef struct {
    const Stage *source;
    int element, age;
    int neighbour[2]; // the work-item that has the cells, relative to the reader
    Patch cells;
    Route route;
    bool interior; // needed in the interior too, not only at boundaries
    int carried;   // iterations since the window got the cells, for a fetch of a later plane; 0 if it must fetch them
    int slot;      // FROM_LOCAL: the first of its cells in the local array for its type
    int pitch;     // and the slots from one of its rows to the next
} Fetch;

// Stages that can run between two barriers.
typedef struct {
    List *stages;
    List *published; // their fetches FROM_LOCAL
} Phase;

typedef struct {
    Pass *pass;
    const GpuRates *gpu;
    bool resident, loops; // the second if a resident kernel takes several steps
    bool is_independent;
    bool prefetches;                   // the next plane into the cache
    int axis;                          // the streamed axis; in a resident kernel, an axis that the grid lacks
    int cells[2], group[2];            // the cells of a work-item, and the work-items of a group
    int tile[2];                       // the cells that a group stores
    int margin_low[2], margin_high[2]; // the cells beyond the tile, which it computes only for their neighbours' sake
    int lead, trail;                   // iterations before a stretch's first plane and after its last
    int filled;                        // planes of the inputs that a single step loads before those
    Map *fetches;                      // Stage -> List of Fetch
    List *lasting;                     // the fetches that serve all of a resident kernel's steps
    List *phases;
    int mend;                // the option of that name in Schedule
    int slots[KOSHI_STRING]; // of each type, in each of two banks of local memory
    int guard;               // entries on either side of a local array, for the lanes at its ends to read
    int local_bytes;
} Pipeline;

Pass *pipeline_pass(const Region *region, const Schedule *schedule); // of one step, if the kernel loops over steps
// Is each cell computed by one work-item only, which needs nothing of another's?
bool is_independent(const Pass *pass, const Schedule *schedule);
double fit_pipeline(const Program *program, const Region *region, Schedule *schedule);
// NULL if a group would store no cells, or its exchanges don't fit in local memory.
Pipeline *pipeline_new(const Program *program, Pass *pass, const Schedule *schedule);
int groups_a_unit(const Pipeline *pipeline); // that a GPU is likely to hold at once
bool mends_edges(const Pipeline *pipeline, const Stage *stage);

static inline int patch_cells(Patch patch) {
    return (patch.end[0] - patch.first[0]) * (patch.end[1] - patch.first[1]);
}

static inline int words_of(const Field *field) {
    return MAX(type_bytes(register_type(field)) / 4, 1);
}

static inline int fetch_words(const Fetch *fetch) {
    return patch_cells(fetch->cells) * words_of(fetch->source->field);
}

static inline bool is_held(const Stage *stage, int element) {
    return stage->window->ages[element].oldest >= 0;
}

static inline int age_of(const Pipeline *pipeline, const Stage *stage, const Expr *load) {
    return stage->lag - load->offset[pipeline->axis] - stage_source(stage, load)->lag;
}

#endif
