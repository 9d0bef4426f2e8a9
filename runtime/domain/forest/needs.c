// Which cells of which blocks a rank needs: its leaves' halos, and all that those are made from. Only leaves' cells
// ever travel. A rank makes its ghosts and parents from its copies of them, so one exchange serves all levels.
#include "domain/forest/forest.h"

// A halo deeper than half a block reaches under children that are parents themselves, so every parent is kept whole.
static bool is_kept_whole(const KoshiForest *forest, const KoshiTreeNode *node) {
    return node->role == KOSHI_LEAF || (node->role == KOSHI_PARENT && koshi_has_deep_halos(forest));
}

static bool is_needed_by_any(const KoshiForest *forest, const KoshiTreeNode *node) {
    return is_kept_whole(forest, node) || (node->leaves_near && forest->described->depth);
}

// Cells by their indices in some block, which they may lie beyond.
typedef struct {
    int first[3], end[3];
} Cells;

static Cells cells_of(KoshiPart part) {
    return (Cells){{part.first[0], part.first[1], part.first[2]}, {part.end[0], part.end[1], part.end[2]}};
}

// The part of the cells that lies in a cube, counted from the cube's corner.
static KoshiPart clipped(const KoshiForest *forest, Cells cells, const int corner[3], int size) {
    KoshiPart part = {.end = {1, 1, 1}};
    for (int axis = 0; axis < forest->shape.dims && axis < 3; axis++) {
        part.first[axis] = (unsigned char)koshi_clamp_int(cells.first[axis] - corner[axis], 0, size);
        part.end[axis] = (unsigned char)koshi_clamp_int(cells.end[axis] - corner[axis], 0, size);
    }
    return part;
}

static KoshiPart over_child(const KoshiForest *forest, KoshiPart of_parent, int child) {
    int half = forest->block / 2;
    return clipped(forest, cells_of(of_parent), (int[]){child % 2 * half, child / 2 % 2 * half, child / 4 * half},
                   half);
}

static KoshiPart halved(KoshiPart part) {
    for (int axis = 0; axis < 3; axis++) {
        part.first[axis] /= 2;
        part.end[axis] = (part.end[axis] + 1) / 2;
    }
    return part;
}

static KoshiPart doubled(const KoshiForest *forest, KoshiPart part) {
    for (int axis = 0; axis < forest->shape.dims; axis++) {
        part.first[axis] *= 2;
        part.end[axis] *= 2;
    }
    return part;
}

// ---- One rank has all the leaves, and the tree has noted where they lie.

// A box around the cells of a block that leaves in some directions read.
static KoshiPart part_near(const KoshiForest *forest, uint32_t directions) {
    KoshiPart part = {.end = {1, 1, 1}};
    int depth = forest->described->depth;
    for (int axis = 0; axis < forest->shape.dims; axis++) {
        const uint32_t *toward = forest->shape.toward[axis];
        part.first[axis] = (unsigned char)(directions & ~toward[2] ? 0 : forest->block - depth);
        part.end[axis] = (unsigned char)(directions & ~toward[0] ? forest->block : depth);
    }
    return part;
}

static KoshiPart passed_to_parent(const KoshiForest *forest, int index) {
    const KoshiTreeNode *parent = &forest->tree.nodes[forest->tree.nodes[index].parent];
    int child = index - parent->children;
    if (is_kept_whole(forest, parent))
        return halved(forest->whole);
    uint32_t directions = parent->leaves_near ? parent->leaves_near & koshi_tree_outward(&forest->shape, child) : 0;
    return directions ? over_child(forest, part_near(forest, directions), child) : (KoshiPart){0};
}

static void need_all(const KoshiForest *forest, KoshiNeed *needs) {
    for (int k = 0; k < forest->tree.count; k++) {
        const KoshiTreeNode *node = &forest->tree.nodes[k];
        if (!is_needed_by_any(forest, node))
            continue;
        needs[k].held = true;
        needs[k].read = node->role == KOSHI_LEAF ? forest->whole : part_near(forest, node->leaves_near);
        if (node->level)
            needs[k].passed = node->role == KOSHI_GHOST ? halved(needs[k].read) : passed_to_parent(forest, k);
    }
}

// ---- Among several, needs are followed from each leaf.

typedef struct {
    const KoshiForest *forest;
    KoshiNeed *needs;
    int rank;      // whose needs these are
    int32_t *held; // the nodes that have any
    int held_count;
    int32_t *first_leaf, *next_leaf; // a list for each rank, of its leaves in or beside a tree where this rank has any
} Survey;

static void widen(KoshiPart *part, KoshiPart more) {
    bool is_first = !koshi_part_cells(*part);
    for (int axis = 0; axis < 3; axis++) {
        part->first[axis] = is_first || more.first[axis] < part->first[axis] ? more.first[axis] : part->first[axis];
        part->end[axis] = is_first || more.end[axis] > part->end[axis] ? more.end[axis] : part->end[axis];
    }
}

static void need(Survey *survey, int index, KoshiPart part) {
    const KoshiForest *forest = survey->forest;
    const KoshiTreeNode *node = &forest->tree.nodes[index];
    bool is_new = !survey->needs[index].held, whole = koshi_has_deep_halos(forest);
    if (is_new)
        survey->held[survey->held_count++] = index;
    survey->needs[index].held = true;
    widen(&survey->needs[index].read, part);
    for (int child = 0; node->role == KOSHI_PARENT && (is_new || !whole) && child < forest->shape.family; child++) {
        KoshiPart passed = over_child(forest, whole ? forest->whole : part, child);
        if (!koshi_part_cells(passed))
            continue;
        widen(&survey->needs[node->children + child].passed, passed);
        need(survey, node->children + child, doubled(forest, passed));
    }
}

// The cells within `reach` of some of a leaf's, in whichever blocks they lie.
static void need_around(Survey *survey, int leaf, Cells cells, int reach) {
    const KoshiForest *forest = survey->forest;
    const int32_t *near = koshi_tree_near(&forest->tree, leaf), block = forest->block;
    for (int axis = 0; axis < 3; axis++) {
        cells.first[axis] -= reach;
        cells.end[axis] += reach;
    }
    for (int k = 0; k < forest->shape.directions; k++) {
        if (near[k] < 0 || koshi_is_leaf_of(&forest->tree.nodes[near[k]], survey->rank))
            continue;
        KoshiPart part =
            clipped(forest, cells, (int[]){(k % 3 - 1) * block, (k / 3 % 3 - 1) * block, (k / 9 - 1) * block}, block);
        if (koshi_part_cells(part))
            need(survey, near[k], part);
    }
}

static void need_for_ghost(Survey *survey, int ghost) {
    const KoshiForest *forest = survey->forest;
    int parent = forest->tree.nodes[ghost].parent, child = ghost - forest->tree.nodes[parent].children;
    Cells cells = cells_of(survey->needs[ghost].passed = halved(survey->needs[ghost].read));
    for (int axis = 0; axis < 3; axis++) {
        cells.first[axis] += (child >> axis & 1) * forest->block / 2;
        cells.end[axis] += (child >> axis & 1) * forest->block / 2;
    }
    need_around(survey, parent, cells, forest->described->reach);
}

// Ghosts come last, as a transfer fills the box around all that is read of one. None is made from another.
static void survey_rank(Survey *survey, int rank) {
    const KoshiForest *forest = survey->forest;
    while (survey->held_count)
        survey->needs[survey->held[--survey->held_count]] = (KoshiNeed){0};
    survey->rank = rank;
    for (int leaf = survey->first_leaf[rank]; leaf >= 0; leaf = survey->next_leaf[leaf]) {
        need(survey, leaf, forest->whole);
        need_around(survey, leaf, cells_of(forest->whole), forest->described->depth);
    }
    for (int k = 0, count = survey->held_count; k < count; k++)
        if (forest->tree.nodes[survey->held[k]].role == KOSHI_GHOST)
            need_for_ghost(survey, survey->held[k]);
}

static int root_of(const KoshiForest *forest, const KoshiTreeNode *node) {
    int root = 0;
    for (int axis = 2; axis >= 0; axis--)
        root = root * forest->shape.roots[axis] + (node->at[axis] >> node->level);
    return root;
}

// No leaf needs anything from beyond the trees that touch its own.
static void list_leaves_near(Survey *survey, int ranks, uint8_t *roots) {
    enum { NEAR = 1, OWN = 2 };
    const KoshiForest *forest = survey->forest;
    const KoshiTree *tree = &forest->tree;
    memset(roots, 0, (size_t)tree->first[1]);
    for (int k = 0; k < tree->count; k++)
        if (koshi_is_leaf_of(&tree->nodes[k], forest->rank))
            roots[root_of(forest, &tree->nodes[k])] = OWN;
    for (int root = 0; root < tree->first[1]; root++)
        for (int k = 0; roots[root] & OWN && k < forest->shape.directions; k++)
            if (koshi_tree_near(tree, root)[k] >= 0)
                roots[koshi_tree_near(tree, root)[k]] |= NEAR;
    memset(survey->first_leaf, -1, sizeof(int32_t) * (size_t)ranks);
    for (int k = 0; k < tree->count; k++)
        if (tree->nodes[k].role == KOSHI_LEAF && roots[root_of(forest, &tree->nodes[k])]) {
            survey->next_leaf[k] = survey->first_leaf[tree->nodes[k].owner];
            survey->first_leaf[tree->nodes[k].owner] = k;
        }
}

static void list_boxes(KoshiForest *forest, const Survey *survey) {
    for (const int32_t *node = survey->held; node < survey->held + survey->held_count; node++)
        if (forest->tree.nodes[*node].role == KOSHI_LEAF)
            koshi_add_box(forest, &forest->halo_route, forest->tree.nodes[*node].owner, survey->rank,
                          (KoshiBlockBox){.node = *node, .part = survey->needs[*node].read});
}

static bool has_shifted_fixed_field(const KoshiModel *model) {
    for (const KoshiField *field = model->fields; field < model->fields + model->field_count; field++)
        for (int k = 0; field->copies == 1 && field->kernel >= 0 && k < model->kernels[field->kernel].argument_count;
             k++)
            if (model->kernels[field->kernel].arguments[k].access == KOSHI_READ_HALO)
                return true;
    return false;
}

// Such a field is made from a file's samples in the blocks around, which must be there as they are on one rank.
static void hold_blocks_around(const Survey *survey) {
    const KoshiTree *tree = &survey->forest->tree;
    for (int k = 0; k < survey->held_count; k++)
        for (int direction = 0; direction < tree->shape->directions; direction++) {
            int near = koshi_tree_near(tree, survey->held[k])[direction];
            if (near >= 0 && is_needed_by_any(survey->forest, &tree->nodes[near]))
                survey->needs[near].held = true;
        }
}

// A rank works out its neighbours' needs as they do, so none has to ask. Its own come last, and stay.
static void need_share(KoshiForest *forest, KoshiNeed *needs) {
    size_t nodes = (size_t)forest->tree.count, ranks = (size_t)forest->ranks->count;
    int32_t *words = koshi_reserve(forest->scope, &forest->scratch, sizeof *words * (2 * nodes + ranks) + nodes);
    Survey survey = {forest, needs, .held = words, .next_leaf = words + nodes, .first_leaf = words + 2 * nodes};
    list_leaves_near(&survey, forest->ranks->count, (uint8_t *)(survey.first_leaf + ranks));
    koshi_clear_route(&forest->halo_route);
    for (int k = 1; k <= forest->ranks->count; k++) {
        survey_rank(&survey, (forest->rank + k) % forest->ranks->count);
        list_boxes(forest, &survey);
    }
    if (has_shifted_fixed_field(forest->model))
        hold_blocks_around(&survey);
}

void koshi_find_needs(KoshiForest *forest) {
    size_t size = sizeof(KoshiNeed) * (size_t)forest->tree.count;
    KoshiNeed *needs = memset(koshi_reserve(forest->scope, &forest->needs, size), 0, size);
    if (forest->domain->split)
        need_share(forest, needs);
    else
        need_all(forest, needs);
}
