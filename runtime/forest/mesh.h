// A refined grid on the device: its trees, the tables that kernels follow, and the pools that hold its fields.
// A pool has a slot for each leaf and for each block of a halo. A slot holds every copy of one field's cells.
// Every rank has the whole tree, but slots and rows only for its own leaves and the blocks that those need.
#ifndef KOSHI_MESH_H
#define KOSHI_MESH_H

#include "forest/tree.h"
#include "koshi_forest.h"
#include "run/run.h"

// Host memory that grows, and keeps what it holds.
typedef struct {
    void *data;
    size_t size;
} KoshiSpace;

// The rows of a table, level by level.
typedef struct {
    KoshiSpace space;
    size_t row_size;
    int count, first[KOSHI_LEVELS + 1];
    cl_mem buffer;
    size_t buffer_size;
} KoshiRows;

// Which of a field's copies is meant, in two bits for each level.
typedef struct {
    uint32_t present, earlier, ahead;
    bool stale; // on the ranks that hold copies of a leaf
} KoshiCopies;

typedef struct {
    int first, end;
} KoshiLevels;

// What this rank wants of a node.
typedef struct {
    KoshiPart read;   // a box around the cells that are
    KoshiPart passed; // those that a transfer passes between it and its parent, as in KoshiTransfer
    bool held;        // it has a slot and a row
    bool leaves;      // for another rank in this regrid, and has a slot until then
} KoshiNeed;

// Tables of parcels.
typedef struct {
    KoshiRows out, in;
} KoshiRoute;

typedef struct {
    cl_mem pool;
    KoshiPoolShape shape;
} KoshiCargo;

// A field that `read` gives, which new blocks must read too.
typedef struct KoshiFeed {
    struct KoshiFeed *next;
    KoshiRaster *raster;
    KoshiSource source;
    int field, site;
    void (*fill)(KoshiRun *run, const struct KoshiFeed *feed, const KoshiRows *nodes);
    void (*close)(KoshiRaster *raster);
} KoshiFeed;

// The leaves that go ahead, and those that are stepped singly meanwhile.
typedef struct {
    KoshiRows rims, joins;
    KoshiRows spares; // for each leaf, the slot for its results, or 0 for its own
    bool listed;      // for the present mesh
    bool goes[KOSHI_LEVELS];
    int steps_left[KOSHI_LEVELS];
} KoshiAhead;

typedef struct KoshiForest {
    const KoshiRefinement *described;
    KoshiMesh *mesh;
    int block, volume; // the cells of a block: along an axis, and in all
    KoshiPart whole;
    KoshiShapeOfTrees shape;
    KoshiTree tree, before;

    KoshiSpace leaves;                // the tree's node for each, whichever rank has it
    int first_leaf[KOSHI_LEVELS + 1]; // in that list
    KoshiSpace own;                   // the place there of each that this rank has
    KoshiSpace needs;                 // for each node

    KoshiRows nodes;                     // this rank's leaves, then the blocks of halos
    int first_halo[KOSHI_LEVELS + 1];    // in that table
    KoshiRows restriction, prolongation; // by the level that gives
    KoshiRows faces, matches;
    KoshiRows moves, fresh; // the transfers and new nodes of a regrid
    KoshiRows fluxes, tags, sampled;
    KoshiSpace scratch, frame, boxes; // the last two for output

    int slots, slots_used; // in each pool, and up to the last that was ever taken
    KoshiSpace slot_of;    // 0 for node -1, then each node's
    KoshiSpace free_slots;
    int free_count;
    KoshiCopies *copies;
    uint32_t *chosen; // for each argument of a launch
    KoshiFeed *feeds;

    int rank;  // 0 on all, if each has the whole grid
    int units; // that the partition dealt out
    KoshiRoute halo_route, flux_route, migration;
    KoshiLevels stale_halos, stale_fluxes;
    KoshiRows outbox, inbox; // of bytes
    KoshiCargo *cargo;       // room for each field

    bool halos_are_current;
    int tabled_levels;
    double part_of_step; // that subcycling has done

    KoshiSpace moments; // the host's state at each queued call
    int calls, call;    // that are being made together, or 0; and which this is
    KoshiAhead ahead;
} KoshiForest;

// A launch over rows of a table.
typedef struct {
    const KoshiRows *rows;
    int first[2], count[2];
    bool only_earlier;    // read the earlier copies of fields in place of the present ones
    int first_step;       // 1 in the second of a level's two steps; or as many as a short pass skips
    const void *uniforms; // NULL: each level's own
} KoshiTasks;

static inline int koshi_part_cells(KoshiPart part) {
    return (part.end[0] - part.first[0]) * (part.end[1] - part.first[1]) * (part.end[2] - part.first[2]);
}

// The work-items that share a block, in the helpers that copy cells.
static inline int koshi_copying_group(const KoshiRun *run) {
    return run->device.gpu ? 128 : 1;
}

// ---- partition.c

void koshi_deal_leaves(KoshiRun *run); // gives each an owner
void koshi_check_partition(KoshiRun *run);

// ---- needs.c

void koshi_find_needs(KoshiRun *run); // and lists the parcels of halos

static inline KoshiNeed *koshi_need_of(const KoshiForest *forest, int node) {
    return (KoshiNeed *)forest->needs.data + node;
}

static inline bool koshi_has_deep_halos(const KoshiForest *forest) {
    return 2 * forest->described->depth > forest->block;
}

// ---- parcels.c

void koshi_clear_route(KoshiRoute *route);
// Unless it neither leaves this rank nor comes to it. The caller gives its node, piece and part.
void koshi_add_parcel(KoshiRun *run, KoshiRoute *route, int from, int to, KoshiBlockParcel parcel);
void koshi_seal_route(KoshiRun *run, KoshiRoute *route, bool in_pools); // if so, each parcel takes its node's slot
void koshi_trade(KoshiRun *run, const KoshiRoute *route, KoshiLevels levels, const KoshiCargo *cargo, int count);

// ---- traffic.c: all collective

void koshi_note_writes(KoshiRun *run, const KoshiKernel *kernel, KoshiLevels levels);
void koshi_note_new_mesh(KoshiRun *run);
void koshi_fetch_leaves(KoshiRun *run, KoshiLevels wanted); // brings the copies of other ranks' up to date
void koshi_note_fluxes(KoshiRun *run, KoshiLevels levels);  // once they are summed over a step of the level below
void koshi_fetch_fluxes(KoshiRun *run, const KoshiRegion *region, KoshiLevels wanted);
void koshi_plan_migration(KoshiRun *run);
void koshi_migrate(KoshiRun *run);

// ---- tables.c

void *koshi_make_space(KoshiRun *run, KoshiSpace *space, size_t size);
void *koshi_add_row(KoshiRun *run, KoshiRows *rows, int level); // zeroed; levels must not fall
void koshi_clear_rows(KoshiRows *rows);
void koshi_send_rows(KoshiRun *run, KoshiRows *rows);
void koshi_reserve_rows(KoshiRun *run, KoshiRows *rows, size_t count); // on the device alone
void koshi_add_node(KoshiRun *run, KoshiRows *rows, int node, int level);
KoshiTransfer koshi_whole_transfer(const KoshiForest *forest, int source, int destination, int child);
void koshi_make_tables(KoshiRun *run);

static inline KoshiNode *koshi_node_row(const KoshiForest *forest, const KoshiRows *rows, int row) {
    return (KoshiNode *)((char *)rows->space.data + forest->nodes.row_size * (size_t)row);
}

static inline int koshi_node_of_own(const KoshiForest *forest, int row) {
    return ((const int32_t *)forest->leaves.data)[((const int32_t *)forest->own.data)[row]];
}

// ---- faces.c

void koshi_list_faces(KoshiRun *run);

// ---- pools.c

void koshi_check_room(KoshiRun *run, double slots);
void koshi_take_slots(KoshiRun *run); // for the new tree, leaving those of the tree before as they are
void koshi_free_slots(KoshiRun *run); // those that only the tree before has, and of leaves that have left
// Slots that no block has, which may be used until the mesh changes. False if the device has no room for them.
bool koshi_have_spare_slots(KoshiRun *run, int count);
int koshi_spare_slot(const KoshiForest *forest, int which);
KoshiPoolShape koshi_pool_shape(const KoshiRun *run, int field);
// Where a block's present values lie in a field's pool, in bytes.
size_t koshi_block_offset(const KoshiRun *run, int field, const KoshiNode *node);

// ---- launch.c

KoshiTasks koshi_tasks_of(const KoshiRows *rows, KoshiLevels levels);
KoshiTasks koshi_blocks_of(const KoshiForest *forest, KoshiLevels levels, bool halos);
void koshi_launch_tasks(KoshiRun *run, int kernel, KoshiTasks tasks, cl_mem results);
void koshi_launch_on_leaves(KoshiRun *run, int kernel, KoshiDispatch *dispatch); // with current halos
void koshi_fill_for_level(KoshiRun *run, const KoshiKernel *kernel, int level, void *uniforms);
uint32_t koshi_next_copies(const KoshiRun *run, int field);
void koshi_set_copies(uint32_t *copies, uint32_t from, KoshiLevels levels);

static inline KoshiLevels koshi_all_levels(const KoshiForest *forest) {
    return (KoshiLevels){0, forest->tree.levels};
}

// ---- steps.c

void koshi_fill_halos(KoshiRun *run);                                                 // collective
void koshi_step_levels(KoshiRun *run, const KoshiRegion *region, KoshiLevels levels); // once on each
void koshi_step_blocks(KoshiRun *run, const KoshiRegion *region);                     // one step of the base grid

// ---- calls.c

void koshi_make_calls(KoshiRun *run, const KoshiRegion *region, int calls);
void koshi_recall(KoshiRun *run, int call); // the host's state at one of those

// ---- ahead.c: before and after each step of some levels

void koshi_go_ahead(KoshiRun *run, const KoshiRegion *region, KoshiLevels levels);
void koshi_catch_up(KoshiRun *run, const KoshiRegion *region, KoshiLevels levels);

// ---- regrid.c

void koshi_check_mesh(KoshiRun *run);
KoshiVerdict koshi_judge_mesh(KoshiRun *run, bool may_coarsen);
void koshi_change_mesh(KoshiRun *run, bool keeps_values);
void koshi_evaluate_fixed_fields(KoshiRun *run); // those that no stencil assigns, on the new blocks

// ---- leaves.c

extern const KoshiLayout koshi_forest_layout;
KoshiCell koshi_cell_of_leaf(const KoshiForest *forest, int node, int64_t number);

// ---- samples.c

int koshi_leaves_a_slab(const KoshiRun *run, const KoshiQuery *query);
// Both are collective, and fail unless a query is finite on those nodes. The second gives its values, element by
// element, in the first rank's slab.
void koshi_check_leaves(KoshiRun *run, const KoshiQuery *query, const int32_t *leaves, int count);
const void *koshi_sample_leaves(KoshiRun *run, const KoshiQuery *query, const int32_t *leaves, int count);

// ---- grow.c

void koshi_release_forest(KoshiRun *run);

#endif
