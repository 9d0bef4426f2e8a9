// The tables of faces where the level changes, for matching fluxes.
#include "domain/forest/forest.h"

enum { SIDES = 6 };

static const KoshiTreeNode *across(const KoshiTree *tree, int node, int side) {
    static const int strides[3] = {1, 3, 9};
    int near = koshi_tree_near(tree, node)[tree->shape->directions / 2 + (side % 2 ? 1 : -1) * strides[side / 2]];
    return near < 0 ? NULL : &tree->nodes[near];
}

// Of the children on one side of a parent, in the order of the other axes.
static int child_on_side(int side, int k) {
    int axis = side / 2, below = k & ((1 << axis) - 1);
    return below | side % 2 << axis | (k - below) << 1;
}

static void add_flux_box(KoshiForest *forest, int fine_leaf, int side, int to, int row) {
    KoshiPart face = {.end = {forest->whole.end[1], forest->whole.end[2], 1}};
    koshi_add_box(forest, &forest->flux_route, forest->tree.nodes[fine_leaf].owner, to,
                  (KoshiBlockBox){.node = fine_leaf, .slot = row, .piece = (unsigned char)side, .part = face});
}

static void add_faces(KoshiForest *forest, int leaf, int node, int32_t faces[SIDES]) {
    int level = forest->tree.nodes[node].level;
    KoshiMatch match = {leaf, {-1, -1, -1, -1, -1, -1}};
    bool matches = false;
    for (int side = 0; side < 2 * forest->shape.dims; side++) {
        const KoshiTreeNode *other = across(&forest->tree, node, side);
        if (!other || other->role == KOSHI_LEAF)
            continue;
        faces[side] = forest->faces.count;
        *(KoshiFace *)koshi_add_row(forest, &forest->faces, level) = (KoshiFace){leaf, side, {-1, -1, -1, -1}};
        match.faces[side] = other->role == KOSHI_PARENT ? faces[side] : -1;
        matches |= other->role == KOSHI_PARENT;
        if (other->role == KOSHI_GHOST)
            add_flux_box(forest, node, side, forest->tree.nodes[other->parent].owner, faces[side]);
    }
    if (matches)
        *(KoshiMatch *)koshi_add_row(forest, &forest->matches, level) = match;
}

// The fluxes that other ranks send lie after those of this rank's faces.
static int row_of_foreign_face(KoshiForest *forest, int fine_leaf, int side) {
    int row = forest->faces.count + forest->flux_route.in.count;
    add_flux_box(forest, fine_leaf, side, forest->rank, row);
    return row;
}

void koshi_list_faces(KoshiForest *forest) {
    const KoshiTree *tree = &forest->tree;
    int32_t(*faces_of)[SIDES] =
        koshi_reserve(forest->scope, &forest->scratch, sizeof *faces_of * (size_t)forest->own_leaves);
    koshi_clear_rows(&forest->faces);
    koshi_clear_rows(&forest->matches);
    koshi_clear_route(&forest->flux_route);
    for (int leaf = 0; leaf < forest->own_leaves; leaf++)
        add_faces(forest, leaf, koshi_node_of_own(forest, leaf), faces_of[leaf]);
    for (int row = 0; row < forest->faces.count; row++) {
        KoshiFace *face = (KoshiFace *)forest->faces.host.data + row;
        const KoshiTreeNode *other = across(tree, koshi_node_of_own(forest, face->node), face->side);
        int opposite = face->side ^ 1;
        for (int k = 0; other->role == KOSHI_PARENT && k < forest->shape.family / 2; k++) {
            int finer = other->children + child_on_side(opposite, k);
            face->finer[k] = tree->nodes[finer].owner == forest->rank ? faces_of[tree->nodes[finer].row][opposite]
                                                                      : row_of_foreign_face(forest, finer, opposite);
        }
    }
}
