// Random refinement tags, against a map of the finest blocks that knows nothing of trees.
#include "domain/forest/tree.h"
#include "schedules/terms.h"

TestSuite(tree, .init = support_setup, .fini = support_teardown);

typedef struct {
    KoshiShapeOfTrees shape;
    KoshiTree tree, before;
    GRand *random;
    int deepest, size[3]; // of the map
    int *leaf_at;         // the node that covers each of its places
    int *wished;          // the highest level for each
} Wood;

static int places(const Wood *wood) {
    return wood->size[0] * wood->size[1] * wood->size[2];
}

static int step_of(const Wood *wood, int direction, int axis) {
    return axis < wood->shape.dims ? direction / (axis == 0 ? 1 : axis == 1 ? 3 : 9) % 3 - 1 : 0;
}

static int coordinate(const Wood *wood, int place, int axis) {
    return place / (axis > 0 ? wood->size[0] : 1) / (axis > 1 ? wood->size[1] : 1) % wood->size[axis];
}

// Or -1, beyond a wall.
static int place_beside(const Wood *wood, int place, int direction) {
    int beside = 0;
    for (int axis = 2; axis >= 0; axis--) {
        int size = wood->size[axis], at = coordinate(wood, place, axis) + step_of(wood, direction, axis);
        if (!wood->shape.periodic[axis] && (at < 0 || at == size))
            return -1;
        beside = beside * size + (at + size) % size;
    }
    return beside;
}

static int level_at(const Wood *wood, int place) {
    return wood->tree.nodes[wood->leaf_at[place]].level;
}

static void paint_leaf(Wood *wood, int leaf) {
    const KoshiTreeNode *node = &wood->tree.nodes[leaf];
    int shift = wood->deepest - node->level;
    for (int k = 0; k < 1 << shift * wood->shape.dims; k++) {
        int place = 0;
        for (int axis = wood->shape.dims - 1; axis >= 0; axis--)
            place = place * wood->size[axis] + (node->at[axis] << shift) + (k >> shift * axis) % (1 << shift);
        if (wood->leaf_at[place] >= 0)
            cr_assert_fail("leaves %d and %d overlap", leaf, wood->leaf_at[place]);
        wood->leaf_at[place] = leaf;
    }
}

static void assert_tiled_and_balanced(Wood *wood) {
    memset(wood->leaf_at, -1, sizeof(int) * (size_t)places(wood));
    for (int k = 0; k < wood->tree.count; k++)
        if (wood->tree.nodes[k].role == KOSHI_LEAF)
            paint_leaf(wood, k);
    int gaps = 0, jumps = 0;
    for (int place = 0; place < places(wood); place++)
        gaps += wood->leaf_at[place] < 0;
    cr_assert_eq(gaps, 0);
    for (int place = 0; place < places(wood); place++)
        for (int direction = 0; direction < wood->shape.directions / 2; direction++) {
            int beside = place_beside(wood, place, direction);
            jumps += beside >= 0 && abs(level_at(wood, place) - level_at(wood, beside)) > 1;
        }
    cr_assert_eq(jumps, 0);
}

static bool is_right_neighbour(const Wood *wood, int index, int direction) {
    const KoshiTreeNode *node = &wood->tree.nodes[index];
    int near = koshi_tree_near(&wood->tree, index)[direction];
    bool outside = false, placed = near >= 0 && wood->tree.nodes[near].level == node->level;
    for (int axis = 0; axis < wood->shape.dims; axis++) {
        int count = wood->shape.roots[axis] << node->level, at = node->at[axis] + step_of(wood, direction, axis);
        outside |= !wood->shape.periodic[axis] && (at < 0 || at == count);
        placed = placed && wood->tree.nodes[near].at[axis] == (at + count) % count;
    }
    return outside ? near < 0 : placed || (near < 0 && node->role == KOSHI_GHOST);
}

static void assert_neighbours_are_right(const Wood *wood) {
    int wrong = 0;
    for (int k = 0; k < wood->tree.count; k++)
        for (int direction = 0; direction < wood->shape.directions; direction++)
            wrong += !is_right_neighbour(wood, k, direction);
    cr_assert_eq(wrong, 0);
}

static void assert_leaf_is_found(const Wood *wood, int place) {
    double centre[3];
    for (int axis = 0; axis < 3; axis++)
        centre[axis] = (coordinate(wood, place, axis) + 0.5) / wood->size[axis];
    cr_assert_eq(koshi_tree_find(&wood->tree, centre) - wood->tree.nodes, wood->leaf_at[place]);
}

static void grow(Wood *wood) {
    KoshiTree spare = wood->before;
    wood->before = wood->tree;
    wood->tree = spare;
    cr_assert(koshi_tree_grow(&wood->tree, &wood->before));
    assert_tiled_and_balanced(wood);
    assert_neighbours_are_right(wood);
    assert_leaf_is_found(wood, roll(wood->random, 0, places(wood) - 1));
}

static KoshiVerdict decide(Wood *wood, bool may_coarsen) {
    for (int place = 0; place < places(wood); place++)
        koshi_tree_tag(&wood->tree, wood->leaf_at[place], 1U << wood->shape.directions / 2, wood->wished[place]);
    return koshi_tree_decide(&wood->tree, may_coarsen, 0);
}

// A leaf splits if it covers a place with a higher level, and then each block around it must be a leaf or finer.
static void spread_wish(const Wood *wood, int *least, int place, int level) {
    int shift = wood->deepest - level + 1;
    for (int other = 0; other < places(wood); other++) {
        int furthest = 0;
        for (int axis = 0; axis < wood->shape.dims; axis++) {
            int apart = abs((coordinate(wood, other, axis) >> shift) - (coordinate(wood, place, axis) >> shift));
            furthest =
                MAX(furthest, wood->shape.periodic[axis] ? MIN(apart, (wood->size[axis] >> shift) - apart) : apart);
        }
        least[other] = MAX(least[other], furthest > 1 ? 0 : level - furthest);
    }
}

static bool is_corner_of_block(const Wood *wood, int place, int level) {
    int bits = 0;
    for (int axis = 0; axis < 3; axis++)
        bits |= coordinate(wood, place, axis);
    return bits % (1 << (wood->deepest - level)) == 0;
}

// The coarsest balanced mesh that meets the tags.
static void assert_no_finer_than_needed(const Wood *wood) {
    int *least = g_new0(int, places(wood));
    for (int level = wood->deepest; level > 0; level--) {
        for (int place = 0; place < places(wood); place++)
            if (wood->wished[place] == level || (least[place] == level && is_corner_of_block(wood, place, level)))
                spread_wish(wood, least, place, level);
    }
    int wrong = 0;
    for (int place = 0; place < places(wood); place++)
        wrong += level_at(wood, place) != least[place];
    g_free(least);
    cr_assert_eq(wrong, 0);
}

static void make_tags(Wood *wood) {
    memset(wood->wished, 0, sizeof(int) * (size_t)places(wood));
    for (int count = roll(wood->random, 0, 3); count > 0; count--) {
        int place = chance(wood->random, 20) ? 0 : roll(wood->random, 0, places(wood) - 1);
        wood->wished[place] = wood->deepest - chance(wood->random, 30);
    }
}

// Half the time the tags change before the mesh has settled.
static void follow_tags(Wood *wood) {
    make_tags(wood);
    bool settles = chance(wood->random, 50);
    for (int round = 0; (settles || round == 0) && decide(wood, true).changes; round++) {
        cr_assert_leq(round, 2 * wood->deepest);
        grow(wood);
    }
    if (settles)
        assert_no_finer_than_needed(wood);
}

static void try_wood(int seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)seed);
    Wood wood = {.shape.dims = 1 + seed % 3, .random = random, .deepest = (int[]){7, 4, 3}[seed % 3]};
    for (int axis = 0; axis < 3; axis++) {
        bool real = axis < wood.shape.dims;
        wood.shape.roots[axis] = real ? roll(random, 1, wood.shape.dims == 3 ? 2 : 4) : 1;
        wood.shape.periodic[axis] = real && chance(random, 50);
        wood.size[axis] = real ? wood.shape.roots[axis] << wood.deepest : 1;
    }
    koshi_shape_trees(&wood.shape);
    wood.tree.shape = wood.before.shape = &wood.shape;
    wood.leaf_at = keep(g_new(int, places(&wood)));
    wood.wished = keep(g_new(int, places(&wood)));
    grow(&wood);
    for (int change = 0; change < 8; change++)
        follow_tags(&wood);
    koshi_tree_free(&wood.tree);
    koshi_tree_free(&wood.before);
}

Test(tree, leaves_tile_the_grid_in_balance_and_settle_on_the_coarsest_mesh_that_meets_the_tags) {
    for (int seed = 0; seed < 60; seed++)
        try_wood(seed);
}
