// Deals out the leaves among ranks. Every rank does it alike, from the tree alone, so nothing is sent.
#include "domain/forest/forest.h"

// A subtree that goes to one rank.
typedef struct {
    int32_t node;
    int64_t weight;
} Unit;

// Units that are shared equally among the ranks, and how far that has come.
typedef struct {
    int64_t weight, dealt;
    int count, left, ranks_served;
} Deck;

// Halves the longest side first, which on a cube of 2ⁿ roots gives Morton's order and elsewhere stays as compact.
static int32_t *order_roots(const KoshiShapeOfTrees *shape, KoshiWindow box, int32_t *next) {
    int axis = 2;
    for (int other = 1; other >= 0; other--)
        axis = box.count[other] > box.count[axis] ? other : axis;
    if (box.count[axis] == 1) {
        *next = (int32_t)((box.first[2] * shape->roots[1] + box.first[1]) * shape->roots[0] + box.first[0]);
        return next + 1;
    }
    KoshiWindow upper = box;
    box.count[axis] /= 2;
    upper.first[axis] += box.count[axis];
    upper.count[axis] -= box.count[axis];
    return order_roots(shape, upper, order_roots(shape, box, next));
}

static int64_t weight_of(const KoshiForest *forest, int index) {
    const KoshiTreeNode *node = &forest->tree.nodes[index];
    int64_t weight = node->role != KOSHI_LEAF ? 0 : forest->mesh->subcycle ? 1 << node->level : 1;
    for (int child = 0; node->role == KOSHI_PARENT && child < forest->shape.family; child++)
        weight += weight_of(forest, node->children + child);
    return weight;
}

static Unit *list_units(const KoshiForest *forest, int index, int unit_level, Unit *next) {
    const KoshiTreeNode *node = &forest->tree.nodes[index];
    if (node->role == KOSHI_LEAF || node->level == unit_level) {
        *next = (Unit){index, weight_of(forest, index)};
        return next + 1;
    }
    for (int child = 0; child < forest->shape.family; child++)
        next = list_units(forest, node->children + child, unit_level, next);
    return next;
}

static void give(KoshiTree *tree, int index, int owner) {
    KoshiTreeNode *node = &tree->nodes[index];
    node->owner = owner;
    for (int child = 0; node->role == KOSHI_PARENT && child < tree->shape->family; child++)
        give(tree, node->children + child, owner);
}

// The rank in whose share the unit's middle lies; but while there are units enough, a heavy one leaves no rank without.
static int deal(Deck *deck, int64_t weight, int ranks) {
    int64_t rank = koshi_quotient((2 * deck->dealt + weight) * ranks, 2 * deck->weight);
    if (deck->count >= ranks)
        rank = koshi_clamp_int(rank, ranks - deck->left, deck->ranks_served);
    deck->ranks_served = (int)rank + 1;
    deck->dealt += weight;
    deck->left--;
    return (int)rank;
}

// Subcycled levels run in turn, and each waits for its busiest rank. So the curve is cut for each level by itself.
void koshi_deal_leaves(KoshiForest *forest) {
    static const int unit_levels[] = {[KOSHI_BY_CURVE] = KOSHI_LEVELS, [KOSHI_BY_TREES] = 0, [KOSHI_BY_EIGHTHS] = 1};
    KoshiTree *tree = &forest->tree;
    const int32_t *roots = forest->shape.roots;
    Unit *units =
        koshi_reserve(forest->scope, &forest->scratch, (sizeof(Unit) + sizeof(int32_t)) * (size_t)tree->count);
    Unit *end = units;
    int32_t *curve = (int32_t *)(units + tree->count);
    order_roots(&forest->shape, (KoshiWindow){.count = {roots[0], roots[1], roots[2]}}, curve);
    for (int k = 0; k < tree->first[1]; k++)
        end = list_units(forest, curve[k], unit_levels[forest->ranks->partition], end);
    forest->units = (int)(end - units);

    bool by_level = forest->mesh->subcycle && forest->ranks->partition == KOSHI_BY_CURVE;
    Deck decks[KOSHI_LEVELS] = {0};
    for (const Unit *unit = units; unit < end; unit++) {
        Deck *deck = &decks[by_level ? tree->nodes[unit->node].level : 0];
        deck->weight += unit->weight;
        deck->left = ++deck->count;
    }
    for (const Unit *unit = units; unit < end; unit++)
        give(tree, unit->node,
             deal(&decks[by_level ? tree->nodes[unit->node].level : 0], unit->weight, forest->ranks->count));
}

// Only of the first mesh: one that later shrinks leaves some ranks idle, which is better than losing the run.
void koshi_check_partition(KoshiForest *forest) {
    static const char *const units[] = {"leaves", "trees", "eighths of trees and unrefined trees"};
    static const char *const ways_out[] = {"a smaller 'block'", "--partition eighths or curve", "--partition curve"};
    if (forest->domain->split && forest->units < forest->ranks->count)
        koshi_fail(forest->scope, KOSHI_MODEL_FAULT, forest->described->site,
                   "there are %d ranks, but the first mesh's %s number only %d, and each rank needs one; use fewer "
                   "ranks, or %s",
                   forest->ranks->count, units[forest->ranks->partition], forest->units,
                   ways_out[forest->ranks->partition]);
}
