// Each tree is made afresh from the last, in time linear in its nodes: a node's neighbours follow from its parent's.
#include "domain/forest/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A regrid spends most of its time in loops over directions, so they are compiled for each number of those.
#define UNROLLED static inline __attribute__((always_inline))

static int step_along(int direction, int axis) {
    return (axis ? step_along(direction / 3, axis - 1) + 1 : direction % 3) - 1;
}

void koshi_shape_trees(KoshiShapeOfTrees *shape) {
    shape->family = 1 << shape->dims;
    shape->directions = shape->dims == 1 ? 3 : shape->dims == 2 ? 9 : 27;
    for (int direction = 0; direction < shape->directions; direction++)
        for (int axis = 0, weight = 1; axis < shape->dims; axis++, weight *= 3) {
            int step = step_along(direction, axis);
            shape->toward[axis][step + 1] |= 1U << direction;
            for (int child = 0; child < shape->family; child++) {
                int place = 2 + (child >> axis & 1) + step;
                shape->up[child][direction] += (uint8_t)(place / 2 * weight);
                shape->down[child][direction] += (uint8_t)(place % 2 << axis);
            }
        }
}

uint32_t koshi_tree_outward(const KoshiShapeOfTrees *shape, int child) {
    uint32_t directions = (1U << shape->directions) - 1;
    for (int axis = 0; axis < shape->dims; axis++)
        directions &= ~shape->toward[axis][child >> axis & 1 ? 0 : 2];
    return directions;
}

bool koshi_tree_make_room(KoshiTree *tree, int64_t count) {
    if (count <= tree->room)
        return true;
    size_t room = (size_t)(count + count / 2);
    KoshiTreeNode *nodes = room <= INT32_MAX ? realloc(tree->nodes, room * sizeof *nodes) : NULL;
    tree->nodes = nodes ? nodes : tree->nodes;
    int32_t *near = nodes ? realloc(tree->near, room * (size_t)tree->shape->directions * sizeof *near) : NULL;
    tree->near = near ? near : tree->near;
    uint8_t *wanted = near ? realloc(tree->wanted, room) : NULL;
    tree->wanted = wanted ? wanted : tree->wanted;
    uint8_t *roles = wanted ? realloc(tree->roles, room + 1) : NULL;
    if (!roles)
        return false;
    *(tree->roles = roles) = 0;
    tree->room = (int)room;
    return true;
}

// `earlier` is the same block in the tree before, or -1. The caller gives it its place.
static KoshiTreeNode *add_node(KoshiTree *tree, const KoshiTree *before, int32_t earlier, bool is_ghost) {
    static const KoshiTreeNode none;
    const KoshiTreeNode *was = earlier < 0 ? &none : &before->nodes[earlier];
    KoshiRole role = is_ghost ? KOSHI_GHOST : was->splits ? KOSHI_PARENT : KOSHI_LEAF;
    KoshiTreeNode *node = &tree->nodes[tree->count++];
    *node = (KoshiTreeNode){.parent = -1,
                            .children = -1,
                            .before = earlier,
                            .row = -1,
                            .idle = was->idle,
                            .waits = was->waits,
                            .role = (uint8_t)role};
    tree->roles[tree->count] = (uint8_t)(1 << role);
    return node;
}

static int32_t root_near(const KoshiShapeOfTrees *shape, const int32_t at[3], int direction) {
    int32_t root = 0;
    for (int axis = shape->dims - 1; axis >= 0; axis--) {
        int32_t count = shape->roots[axis], place = at[axis] + step_along(direction, axis);
        if (!shape->periodic[axis] && (place < 0 || place == count))
            return -1;
        root = root * count + (place + count) % count;
    }
    return root;
}

static bool plant_roots(KoshiTree *tree, const KoshiTree *before) {
    const KoshiShapeOfTrees *shape = tree->shape;
    const int32_t *roots = shape->roots;
    int64_t count = (int64_t)roots[0] * roots[1] * roots[2];
    if (!koshi_tree_make_room(tree, count))
        return false;
    for (int32_t k = 0; k < count; k++) {
        int32_t *at = add_node(tree, before, -1, false)->at, *near = (int32_t *)koshi_tree_near(tree, k);
        memcpy(at, (int32_t[]){k % roots[0], k / roots[0] % roots[1], k / roots[0] / roots[1]}, sizeof(int32_t[3]));
        for (int direction = 0; direction < shape->directions; direction++)
            near[direction] = root_near(shape, at, direction);
    }
    return true;
}

static bool copy_roots(KoshiTree *tree, const KoshiTree *before) {
    int count = before->first[1];
    if (!koshi_tree_make_room(tree, count))
        return false;
    for (int32_t k = 0; k < count; k++)
        memcpy(add_node(tree, before, k, false)->at, before->nodes[k].at, sizeof(int32_t[3]));
    memcpy(tree->near, before->near, sizeof *tree->near * (size_t)count * (size_t)tree->shape->directions);
    return true;
}

// For a whole family, which shares its parent's neighbours.
UNROLLED void find_near(KoshiTree *tree, int first_child, int directions) {
    const KoshiShapeOfTrees *shape = tree->shape;
    const int32_t *uncles = koshi_tree_near(tree, tree->nodes[first_child].parent);
    int32_t cousins[KOSHI_MOST_NEAR], *near = (int32_t *)koshi_tree_near(tree, first_child);
    for (int direction = 0; direction < directions; direction++)
        cousins[direction] = uncles[direction] < 0 ? -1 : tree->nodes[uncles[direction]].children;
    for (int child = 0; child < shape->family; child++, near += directions)
#pragma GCC unroll 27
        for (int direction = 0; direction < directions; direction++) {
            int32_t first = cousins[shape->up[child][direction]];
            near[direction] = (first + shape->down[child][direction]) | -(first < 0);
        }
}

// Notes the leaves near a node, and tells whether a parent is near too.
UNROLLED bool look_around(KoshiTree *tree, int index, int directions) {
    const int32_t *near = koshi_tree_near(tree, index);
    uint32_t leaves = 0, any = 0;
#pragma GCC unroll 27
    for (int direction = directions - 1; direction >= 0; direction--) {
        uint32_t role = tree->roles[near[direction] + 1];
        leaves = 2 * leaves + (role >> KOSHI_LEAF & 1);
        any |= role;
    }
    tree->nodes[index].leaves_near = leaves;
    return any >> KOSHI_PARENT & 1;
}

static bool add_children(KoshiTree *tree, const KoshiTree *before, int index) {
    if (!koshi_tree_make_room(tree, (int64_t)tree->count + tree->shape->family))
        return false;
    KoshiTreeNode *parent = &tree->nodes[index];
    int32_t earlier = parent->before < 0 ? -1 : before->nodes[parent->before].children;
    parent->children = tree->count;
    for (int k = 0; k < tree->shape->family; k++) {
        KoshiTreeNode *child = add_node(tree, before, earlier < 0 ? -1 : earlier + k, parent->role == KOSHI_LEAF);
        child->parent = index;
        child->level = parent->level + 1;
        for (int axis = 0; axis < 3; axis++)
            child->at[axis] = 2 * parent->at[axis] + (k >> axis & 1);
    }
    return true;
}

UNROLLED bool grow_levels(KoshiTree *tree, const KoshiTree *before, int directions) {
    for (tree->levels = 0; tree->first[tree->levels] < tree->count; tree->levels++) {
        int first = tree->first[tree->levels], end = tree->first[tree->levels + 1] = tree->count;
        for (int k = first; k < end; k++) {
            if (tree->levels && k == tree->nodes[tree->nodes[k].parent].children)
                find_near(tree, k, directions);
            if (look_around(tree, k, directions) && tree->nodes[k].role != KOSHI_GHOST &&
                !add_children(tree, before, k))
                return false;
        }
    }
    memset(tree->wanted, 0, (size_t)tree->count);
    return true;
}

bool koshi_tree_grow(KoshiTree *tree, const KoshiTree *before) {
    int dims = tree->shape->dims;
    tree->count = 0;
    if (!(before->count ? copy_roots : plant_roots)(tree, before))
        return false;
    return dims == 1   ? grow_levels(tree, before, 3)
           : dims == 2 ? grow_levels(tree, before, 9)
                       : grow_levels(tree, before, 27);
}

void koshi_tree_free(KoshiTree *tree) {
    free(tree->nodes);
    free(tree->near);
    free(tree->roles);
    free(tree->wanted);
}

static void want(uint8_t *wanted, int level) {
    *wanted = level > *wanted ? (uint8_t)level : *wanted;
}

void koshi_tree_tag(KoshiTree *tree, int leaf, uint32_t directions, int level) {
    const KoshiShapeOfTrees *shape = tree->shape;
    const int32_t *near = koshi_tree_near(tree, leaf);
    uint32_t to_leaves = directions & tree->nodes[leaf].leaves_near;
    for (int direction = 0, count = shape->directions; direction < count; direction++)
        if (to_leaves >> direction & 1)
            want(&tree->wanted[near[direction]], level);
    for (directions &= ~to_leaves; directions; directions &= directions - 1) {
        int direction = __builtin_ctz(directions);
        const KoshiTreeNode *node = near[direction] < 0 ? NULL : &tree->nodes[near[direction]];
        if (node && node->role == KOSHI_GHOST)
            want(&tree->wanted[node->parent], level);
        for (int child = 0; node && node->role == KOSHI_PARENT && child < shape->family; child++)
            if (koshi_tree_outward(shape, child) >> (shape->directions - 1 - direction) & 1)
                want(&tree->wanted[node->children + child], level);
    }
}

static bool keeps_children(const KoshiTree *tree, const KoshiTreeNode *parent) {
    for (int child = parent->children; child < parent->children + tree->shape->family; child++)
        if (tree->roles[child + 1] == 1 << KOSHI_PARENT || tree->wanted[child] > parent->level)
            return true;
    return false;
}

// For balance, every block around a parent must be real, so the parents of those must split too.
static void split_around(KoshiTree *tree, int index) {
    int parent = tree->nodes[index].parent;
    uint32_t directions = koshi_tree_outward(tree->shape, index - tree->nodes[parent].children);
    for (; directions; directions &= directions - 1) {
        int near = koshi_tree_near(tree, parent)[__builtin_ctz(directions)];
        if (near >= 0)
            tree->nodes[near].splits = true;
    }
}

static void note_need(KoshiTreeNode *node, bool needed, int patience) {
    int gap = node->idle - 1;
    if (needed && gap > patience && gap > node->waits)
        node->waits = 0;
    else if (needed && gap <= patience && 2 * gap > node->waits)
        node->waits = (uint16_t)(2 * gap);
    node->idle = (uint16_t)(needed ? 1 : node->idle + (node->idle && node->idle < UINT16_MAX));
}

// From the finest level down, as balance only ever asks more of coarser ones.
KoshiVerdict koshi_tree_decide(KoshiTree *tree, bool may_coarsen, int patience) {
    KoshiVerdict verdict = {0};
    for (int k = 0; k < tree->count; k++)
        tree->nodes[k].splits = false;
    for (int k = tree->count - 1; k >= 0; k--) {
        KoshiTreeNode *node = &tree->nodes[k];
        node->splits |= node->role == KOSHI_PARENT ? keeps_children(tree, node) : tree->wanted[k] > node->level;
        if (node->splits || may_coarsen)
            note_need(node, node->splits, patience);
        node->splits |= node->role == KOSHI_PARENT && (!may_coarsen || node->idle - 1 <= node->waits);
        if (node->splits && node->level)
            split_around(tree, k);
        verdict.changes |= node->splits != (node->role == KOSHI_PARENT);
        verdict.falls_short |= tree->wanted[k] > node->level + 1;
    }
    memset(tree->wanted, 0, (size_t)tree->count);
    return verdict;
}

static int32_t block_at(const KoshiShapeOfTrees *shape, const double place[3], int axis, int level) {
    double count = ldexp(shape->roots[axis], level);
    return axis < shape->dims ? (int32_t)fmin(fmax(place[axis] * count, 0), count - 1) : 0;
}

const KoshiTreeNode *koshi_tree_find(const KoshiTree *tree, const double place[3]) {
    const KoshiShapeOfTrees *shape = tree->shape;
    int index = 0;
    for (int axis = 2; axis >= 0; axis--)
        index = index * shape->roots[axis] + block_at(shape, place, axis, 0);
    for (int level = 1; tree->nodes[index].role == KOSHI_PARENT; level++) {
        index = tree->nodes[index].children;
        for (int axis = 0; axis < 3; axis++)
            index += block_at(shape, place, axis, level) % 2 << axis;
    }
    return &tree->nodes[index];
}
