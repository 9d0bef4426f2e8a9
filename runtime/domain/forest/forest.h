// A refined grid on the device: its trees, the tables that kernels follow, and the pools that hold its fields.
// A pool has a slot for each leaf and for each block of a halo. A slot holds every copy of one field's cells.
// Every rank has the whole tree, but slots and rows only for its own leaves and the blocks that those need.
#ifndef KOSHI_RUNTIME_FOREST_H
#define KOSHI_RUNTIME_FOREST_H

#include "domain/domain.h"
#include "domain/forest/tree.h"
#include "koshi_forest.h"

// The rows of a table, level by level.
typedef struct {
    KoshiHostBuffer host;
    size_t row_size;
    int count, first[KOSHI_LEVELS + 1];
    KoshiBuffer *buffer;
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
    KoshiPart read;   // a box around the cells that this rank reads
    KoshiPart passed; // the cells that pass between the node and its parent, as in KoshiTransfer
    bool held;        // it has a slot and a row
    bool leaves;      // for another rank in this regrid, and has a slot until then
} KoshiNeed;

// The boxes of cells to copy to other ranks, and from them.
typedef struct {
    KoshiRows out, in;
} KoshiRoute;

typedef struct {
    KoshiBuffer *buffer;
    KoshiPoolShape shape;
} KoshiPool;

// The leaves that go ahead, and those that are stepped singly meanwhile.
typedef struct {
    KoshiRows rims, joins;
    KoshiRows spares; // for each leaf, the slot for its results, or 0 for its own
    bool listed;      // for the present mesh
    bool goes[KOSHI_LEVELS];
    int steps_left[KOSHI_LEVELS];
} KoshiAhead;

// Small tables pass through pinned memory, which is used as a ring, so that no copy of one waits for the device.
typedef struct {
    KoshiBuffer *buffer;
    size_t used;
} KoshiRing;

// Blocks that the host has read since the fields last changed.
enum { KOSHI_BLOCKS_KEPT = 128 };
typedef struct {
    struct {
        int field, slot;
    } blocks[KOSHI_BLOCKS_KEPT];
    int count;
    KoshiHostBuffer values;
} KoshiKeptBlocks;

typedef struct KoshiForest {
    KoshiDomain *domain;
    const KoshiModel *model;
    KoshiScope *scope;
    KoshiRanks *ranks;
    KoshiEngine *engine;
    const KoshiRefinement *described;
    KoshiMesh *mesh;
    int block, volume; // the cells of a block: along an axis, and in all
    KoshiPart whole;
    KoshiShapeOfTrees shape;
    KoshiTree tree, before;
    int64_t meshes; // that there have been

    int leaf_count, own_leaves;       // on all ranks, and on this one
    KoshiHostBuffer leaves;           // the tree's node for each, whichever rank has it
    int first_leaf[KOSHI_LEVELS + 1]; // in that list
    KoshiHostBuffer own;              // the place there of each that this rank has
    KoshiHostBuffer needs;            // for each node

    KoshiRows nodes;                     // this rank's leaves, then the blocks of halos
    int first_halo[KOSHI_LEVELS + 1];    // in that table
    KoshiRows restriction, prolongation; // by the level that gives
    KoshiRows faces, matches;
    KoshiRows moves, fresh; // the transfers and new nodes of a regrid
    KoshiRows fluxes, tags, sampled;
    KoshiHostBuffer scratch, scanned, frame, boxes; // outputs use `frame` and `boxes`
    KoshiRing ring;
    KoshiKeptBlocks kept;
    const int32_t *read_tags;

    int slots, slots_used;   // in each pool, and up to the last that was ever taken
    KoshiHostBuffer slot_of; // 0 for node -1, then each node's
    KoshiHostBuffer free_slots;
    int free_count;
    KoshiCopies *copies;
    uint32_t *chosen; // for each argument of a launch
    bool has_feeds;

    int rank;  // 0 on all, if each has the whole grid
    int units; // that the partition dealt out
    KoshiRoute halo_route, flux_route, migration;
    KoshiLevels stale_halos, stale_fluxes;
    KoshiBuffer *messages[2]; // received, and sent
    KoshiPool *pools;         // room for each field

    bool halos_are_current;
    double part_of_step; // that subcycling has done

    KoshiHostBuffer moments; // the host's state at each queued call
    int calls, call;         // that are being made together, or 0; and which this is
    KoshiAhead ahead;
    struct KoshiSequence *sequence; // NULL if each kernel is launched by itself
} KoshiForest;

// A launch over rows of a table.
typedef struct {
    const KoshiRows *rows;
    int first[2], count[2];
    bool only_earlier;    // read the earlier copies of fields in place of the present ones
    int first_step;       // 1 in the second of a level's two steps; or as many as a short pass skips
    const void *uniforms; // NULL: each level's own
    KoshiLevels levels;   // of the rows, if they are all that those levels have
} KoshiTasks;

static inline int koshi_part_cells(KoshiPart part) {
    return (part.end[0] - part.first[0]) * (part.end[1] - part.first[1]) * (part.end[2] - part.first[2]);
}

// The work-items that share a block, in the helpers that copy cells.
static inline int koshi_copying_group(const KoshiForest *forest) {
    return forest->domain->device->gpu ? 128 : 1;
}

// ---- partition.c

void koshi_deal_leaves(KoshiForest *forest); // gives each an owner
void koshi_check_partition(KoshiForest *forest);

// ---- needs.c

void koshi_find_needs(KoshiForest *forest); // and lists the boxes of halos

static inline KoshiNeed *koshi_need_of(const KoshiForest *forest, int node) {
    return (KoshiNeed *)forest->needs.data + node;
}

static inline bool koshi_has_deep_halos(const KoshiForest *forest) {
    return 2 * forest->described->depth > forest->block;
}

// ---- messages.c

void koshi_clear_route(KoshiRoute *route);
// Adds the box only if it leaves this rank or comes to it. The caller gives its node, piece and part.
void koshi_add_box(KoshiForest *forest, KoshiRoute *route, int from, int to, KoshiBlockBox box);
void koshi_seal_route(KoshiForest *forest, KoshiRoute *route, bool in_pools); // if so, each box takes its node's slot
void koshi_exchange_blocks(KoshiForest *forest, const KoshiRoute *route, KoshiLevels levels, const KoshiPool *pools,
                           int count);

// ---- exchanges.c: all collective

void koshi_note_write(KoshiForest *forest, int field, KoshiLevels levels);
void koshi_note_writes(KoshiForest *forest, const KoshiKernel *kernel, KoshiLevels levels);
void koshi_note_new_mesh(KoshiForest *forest);
void koshi_fetch_leaves(KoshiForest *forest, KoshiLevels wanted); // brings the copies of other ranks' up to date
void koshi_note_fluxes(KoshiForest *forest, KoshiLevels levels);  // once they are summed over a step of the level below
void koshi_fetch_fluxes(KoshiForest *forest, const KoshiRegion *region, KoshiLevels wanted);
void koshi_plan_migration(KoshiForest *forest);
void koshi_migrate(KoshiForest *forest);

// ---- tables.c

void *koshi_add_row(KoshiForest *forest, KoshiRows *rows, int level); // zeroed; levels must not fall
void koshi_clear_rows(KoshiRows *rows);
void *koshi_room_in_ring(KoshiForest *forest, size_t size); // NULL if that is too much
void koshi_send_rows(KoshiForest *forest, KoshiRows *rows);
void koshi_reserve_rows(KoshiForest *forest, KoshiRows *rows, size_t count); // on the device alone
void koshi_add_node(KoshiForest *forest, KoshiRows *rows, int node, int level);
KoshiTransfer koshi_whole_transfer(const KoshiForest *forest, int source, int destination, int child);
void koshi_make_tables(KoshiForest *forest);

static inline KoshiNode *koshi_node_row(const KoshiForest *forest, const KoshiRows *rows, int row) {
    return (KoshiNode *)((char *)rows->host.data + forest->nodes.row_size * (size_t)row);
}

static inline KoshiWindow koshi_window_of_block(const KoshiForest *forest, const KoshiNode *node) {
    const unsigned char *end = forest->whole.end;
    return (KoshiWindow){{node->origin[0], node->origin[1], node->origin[2]}, {end[0], end[1], end[2]}};
}

static inline int koshi_node_of_own(const KoshiForest *forest, int row) {
    return ((const int32_t *)forest->leaves.data)[((const int32_t *)forest->own.data)[row]];
}

// ---- faces.c

void koshi_list_faces(KoshiForest *forest);

// ---- pools.c

void koshi_check_room(KoshiForest *forest, double slots);
void koshi_take_slots(KoshiForest *forest); // for the new tree, leaving those of the tree before as they are
void koshi_free_slots(KoshiForest *forest); // of blocks that only the tree before has, or that have migrated
// Slots that no block has, which may be used until the mesh changes. False if the device has no room for them.
bool koshi_have_spare_slots(KoshiForest *forest, int count);
int koshi_spare_slot(const KoshiForest *forest, int which);
KoshiPoolShape koshi_pool_shape(const KoshiForest *forest, int field);
size_t koshi_block_bytes(const KoshiForest *forest, int field); // of one copy
// Where a block's present values lie in a field's pool, in bytes.
size_t koshi_block_offset(const KoshiForest *forest, int field, const KoshiNode *node);

// ---- launch.c

KoshiTasks koshi_tasks_of(const KoshiRows *rows, KoshiLevels levels);
KoshiTasks koshi_blocks_of(const KoshiForest *forest, KoshiLevels levels, bool halos);
void koshi_launch_tasks(KoshiForest *forest, int kernel, KoshiTasks tasks, KoshiBuffer *results);
void koshi_fill_for_level(KoshiForest *forest, const KoshiKernel *kernel, int level, void *uniforms);
void koshi_launch_on_leaves(KoshiDomain *domain, int kernel, KoshiDispatch *dispatch);
void koshi_fill_level_of_table(KoshiDomain *domain, const KoshiTable *table, int level, void *values, int64_t first,
                               int64_t end);
uint32_t koshi_next_copies(const KoshiForest *forest, int field);
void koshi_set_copies(uint32_t *copies, uint32_t from, KoshiLevels levels);

static inline KoshiLevels koshi_all_levels(const KoshiForest *forest) {
    return (KoshiLevels){0, forest->tree.levels};
}

// ---- sequence.c

void koshi_prepare_sequences(KoshiForest *forest);
bool koshi_suits_sequence(const KoshiForest *forest, int kernel, const KoshiTasks *tasks);
void koshi_add_to_sequence(KoshiForest *forest, int kernel, const KoshiTasks *tasks); // of one level, with `chosen`

// ---- steps.c

void koshi_fill_halos(KoshiForest *forest);                                                 // collective
void koshi_step_levels(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels); // once on each
void koshi_step_blocks(KoshiForest *forest, const KoshiRegion *region);                     // one step of the base grid

// ---- calls.c

bool koshi_note_forest_call(KoshiDomain *domain, const KoshiRegion *region, int call);
void koshi_make_calls(KoshiDomain *domain, const KoshiRegion *region, int calls);
void koshi_recall(KoshiForest *forest, int call); // the host's state at one of those

// ---- ahead.c: before and after each step of some levels

void koshi_go_ahead(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels);
void koshi_catch_up(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels);

// ---- regrid.c

void koshi_check_mesh(KoshiForest *forest);
void koshi_tag_leaves(KoshiForest *forest); // only starts, before each judgement
KoshiVerdict koshi_judge_mesh(KoshiForest *forest, bool may_coarsen);
void koshi_change_mesh(KoshiForest *forest, bool keeps_values);
void koshi_evaluate_fixed_fields(KoshiForest *forest); // which no stencil assigns, on the new blocks

// ---- feeds.c

uint64_t koshi_feed_forest(KoshiDomain *domain, KoshiFeed *feed);
void koshi_fill_from_feed(KoshiForest *forest, const KoshiFeed *feed, const KoshiRows *nodes);

// ---- grow.c

void koshi_lay_out_forest(KoshiDomain *domain);
void koshi_plant_forest(KoshiDomain *domain);
void koshi_initialise_forest(KoshiDomain *domain, int kernel);
bool koshi_settle_forest(KoshiDomain *domain);

// ---- operations.c

// As many of the `count` leaves as the slab holds the query's values for.
KoshiSamples koshi_samples_of_leaves(const KoshiForest *forest, const KoshiQuery *query, const int32_t *leaves,
                                     int count);

#endif
