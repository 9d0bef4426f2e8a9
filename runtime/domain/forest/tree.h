// A forest of binary trees, quadtrees or octrees, with a block at each node. Nothing here knows a device.
#ifndef KOSHI_TREE_H
#define KOSHI_TREE_H

#include "core/blocks.h"

enum { KOSHI_LEVELS = KOSHI_DEEPEST_LEVEL + 1, KOSHI_MOST_NEAR = 27, KOSHI_MOST_PATIENCE = 30000 };

typedef enum {
    KOSHI_LEAF,
    KOSHI_PARENT,
    KOSHI_GHOST, // a child of a leaf that lies beside finer ones, to hold their halo
} KoshiRole;

typedef struct {
    int32_t at[3];            // among its level's blocks
    int32_t parent, children; // the first child; -1 for none
    int32_t before;           // the same block in the tree that this one grew from, or -1
    int32_t slot, row;        // in the pools and the table of nodes; 0 and -1 for none
    int32_t owner;            // the rank that has a leaf
    uint32_t leaves_near;     // a bit for each direction
    uint16_t idle;            // 1 + the regrids since it last needed children, or 0 if it never has
    uint16_t waits;           // regrids for which it keeps children that it does not need
    uint8_t level, role;
    bool splits; // will be a parent in the next tree
} KoshiTreeNode;

typedef struct {
    int dims;
    int32_t roots[3];
    bool periodic[3];

    // A direction is a number in base 3, with x fastest. The middle one is the node itself.
    int directions, family;
    uint32_t toward[3][3];                                    // the directions with -1, 0 and 1 along each axis
    uint8_t up[8][KOSHI_MOST_NEAR], down[8][KOSHI_MOST_NEAR]; // a child's neighbour: its parent's, then which child
} KoshiShapeOfTrees;

// Nodes lie level by level. Touching leaves differ by one level at most, so a leaf has a node on every side.
typedef struct {
    const KoshiShapeOfTrees *shape;
    KoshiTreeNode *nodes;
    int32_t *near;  // for each node and direction; -1 for none
    uint8_t *roles; // 1 << role: 0 for node -1, then each node's. Looking around reads little else, so it is kept apart
    uint8_t *wanted; // the highest level that was tagged for each leaf
    int count, room;
    int levels, first[KOSHI_LEVELS + 1];
} KoshiTree;

void koshi_shape_trees(KoshiShapeOfTrees *shape); // from its first three members

// Makes `tree` from the splits of `before`, or of roots alone if that has no nodes. False if memory runs out.
bool koshi_tree_grow(KoshiTree *tree, const KoshiTree *before);
bool koshi_tree_make_room(KoshiTree *tree, int64_t count); // for so many nodes; likewise
void koshi_tree_free(KoshiTree *tree);

static inline const int32_t *koshi_tree_near(const KoshiTree *tree, int node) {
    return tree->near + (size_t)node * (size_t)tree->shape->directions;
}

static inline bool koshi_is_leaf_of(const KoshiTreeNode *node, int rank) {
    return node->role == KOSHI_LEAF && node->owner == rank;
}

// The directions in which a child touches its parent's neighbours, and the middle one.
uint32_t koshi_tree_outward(const KoshiShapeOfTrees *shape, int child);

// Asks for a level in the leaves that lie in some directions from one.
void koshi_tree_tag(KoshiTree *tree, int leaf, uint32_t directions, int level);

typedef struct {
    bool changes;
    bool falls_short; // some leaf wants more than the one level that it gains
} KoshiVerdict;

// Sets `splits` from the tags, and forgets those. A node that needs children again within `patience` regrids
// keeps them through twice such a gap from then on, as each change of level disturbs the solution.
KoshiVerdict koshi_tree_decide(KoshiTree *tree, bool may_coarsen, int patience);

// The leaf at a place, which runs from 0 to 1 along each axis.
const KoshiTreeNode *koshi_tree_find(const KoshiTree *tree, const double place[3]);

#endif
