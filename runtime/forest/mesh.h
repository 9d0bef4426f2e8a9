// A refined grid on the device: its trees, the tables that kernels follow, and the pools that hold its fields.
// A pool has a slot for each leaf and for each block of a halo. A slot holds every copy of one field's cells.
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
    uint32_t present, earlier;
} KoshiCopies;

typedef struct {
    int first, end;
} KoshiLevels;

// A field that `read` gives, which new blocks must read too.
typedef struct KoshiFeed {
    struct KoshiFeed *next;
    KoshiRaster *raster;
    KoshiSource source;
    int field, site;
    void (*fill)(KoshiRun *run, const struct KoshiFeed *feed, const KoshiRows *nodes);
    void (*close)(KoshiRaster *raster);
} KoshiFeed;

typedef struct KoshiForest {
    const KoshiRefinement *described;
    KoshiMesh *mesh;
    int block, volume; // the cells of a block: along an axis, and in all
    KoshiPart whole;
    KoshiShapeOfTrees shape;
    KoshiTree tree, before;

    KoshiRows nodes;                  // the leaves, then the blocks of halos
    int first_halo[KOSHI_LEVELS + 1]; // in that table
    KoshiSpace leaves;                // the tree's node for each
    KoshiRows to_coarser, to_finer;   // by the level that gives
    KoshiRows faces, matches;
    KoshiRows moves, fresh; // the transfers and new nodes of a regrid
    KoshiRows fluxes, wishes;
    KoshiSpace scratch, frame, boxes; // the last two for output

    int slots, slots_used; // in each pool, and up to the last that was ever taken
    KoshiSpace slot_of;    // 0 for node -1, then each node's
    KoshiSpace free_slots;
    int free_count;
    KoshiCopies *copies;
    uint32_t *chosen; // for each argument of a launch
    KoshiFeed *feeds;

    bool halos_are_current;
    int tabled_levels;
    double part_of_step; // that subcycling has done
} KoshiForest;

// A launch over rows of a table.
typedef struct {
    const KoshiRows *rows;
    int first[2], count[2];
    bool only_earlier;  // read the earlier copies of fields in place of the present ones
    bool second_of_two; // steps of a level
} KoshiTasks;

// ---- tables.c

void *koshi_make_space(KoshiRun *run, KoshiSpace *space, size_t size);
void *koshi_add_row(KoshiRun *run, KoshiRows *rows, int level); // zeroed; levels must not fall
void koshi_clear_rows(KoshiRows *rows);
void koshi_send_rows(KoshiRun *run, KoshiRows *rows);
void koshi_reserve_rows(KoshiRun *run, KoshiRows *rows, size_t count); // on the device alone
bool koshi_needs_slot(const KoshiForest *forest, const KoshiTreeNode *node);
void koshi_add_node(KoshiRun *run, KoshiRows *rows, int node, int level);
KoshiTransfer koshi_whole_transfer(const KoshiForest *forest, int giver, int taker, int child);
void koshi_make_tables(KoshiRun *run);

static inline KoshiNode *koshi_node_row(const KoshiForest *forest, const KoshiRows *rows, int row) {
    return (KoshiNode *)((char *)rows->space.data + forest->nodes.row_size * (size_t)row);
}

static inline int koshi_leaf_count(const KoshiForest *forest) {
    return forest->first_halo[0];
}

// ---- faces.c

void koshi_list_faces(KoshiRun *run);

// ---- pools.c

void koshi_check_room(KoshiRun *run, double slots);
void koshi_take_slots(KoshiRun *run); // for the new tree, leaving those of the tree before as they are
void koshi_free_slots(KoshiRun *run); // those that only the tree before has
// Where a block's present values lie in a field's pool, in bytes.
size_t koshi_block_offset(const KoshiRun *run, int field, const KoshiNode *node);

// ---- launch.c

KoshiTasks koshi_tasks_of(const KoshiRows *rows, KoshiLevels levels);
KoshiTasks koshi_blocks_of(const KoshiForest *forest, KoshiLevels levels, bool halos);
void koshi_launch_tasks(KoshiRun *run, int kernel, KoshiTasks tasks, cl_mem results);
void koshi_launch_on_leaves(KoshiRun *run, int kernel, KoshiDispatch *dispatch); // with current halos
void koshi_take_next(KoshiRun *run, int field, KoshiLevels levels);

static inline KoshiLevels koshi_all_levels(const KoshiForest *forest) {
    return (KoshiLevels){0, forest->tree.levels};
}

// ---- steps.c

void koshi_fill_halos(KoshiRun *run);

// ---- regrid.c

void koshi_check_mesh(KoshiRun *run);
KoshiVerdict koshi_judge_mesh(KoshiRun *run, bool may_coarsen);
void koshi_change_mesh(KoshiRun *run, bool keeps_values);

// ---- leaves.c

extern const KoshiLayout koshi_forest_layout;
// Evaluates a query on some leaves, element by element, in the slab.
const void *koshi_sample_leaves(KoshiRun *run, const KoshiQuery *query, int first, int count);
int koshi_leaves_a_slab(const KoshiRun *run, const KoshiQuery *query);

// ---- grow.c

void koshi_release_forest(KoshiRun *run);

#endif
