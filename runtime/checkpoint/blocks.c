// A refined grid in a checkpoint: its tree, node by node, and the cells of its leaves in that order.
#include "checkpoint/checkpoint.h"
#include "domain/forest/forest.h"

enum { LEVEL, AT, ROLE = AT + 3, CHILDREN, IDLE, WAITS, COLUMNS };

typedef struct {
    int32_t *values; // column by column
    int count;
} Nodes;

static int32_t *column(const Nodes *nodes, int which) {
    return nodes->values + (size_t)which * (size_t)nodes->count;
}

static void describe_node(const KoshiTreeNode *node, int32_t row[COLUMNS]) {
    memcpy(row,
           (int32_t[COLUMNS]){node->level, node->at[0], node->at[1], node->at[2], node->role, node->children,
                              node->idle, node->waits},
           sizeof(int32_t[COLUMNS]));
}

static void list_nodes(const KoshiTree *tree, const Nodes *nodes) {
    for (int k = 0; k < nodes->count; k++) {
        int32_t row[COLUMNS];
        describe_node(&tree->nodes[k], row);
        for (int which = 0; which < COLUMNS; which++)
            column(nodes, which)[k] = row[which];
    }
}

static void serialize_nodes(KoshiCheckpoint *checkpoint, const Nodes *nodes) {
    static const char *const names[COLUMNS] = {"level", "x", "y", "z", "role", "children", "idle", "waits"};
    for (int which = 0; which < COLUMNS; which++) {
        KoshiEntry entry = {koshi_named("mesh.%s", names[which]), .type = KOSHI_I32};
        koshi_add_dimension(&entry, koshi_named("node"), nodes->count);
        koshi_declare(checkpoint, &entry);
        koshi_serialize_slab(checkpoint, &entry, &(KoshiSlab){.count = {(size_t)nodes->count}}, column(nodes, which));
    }
}

// Checks what growing a tree from the nodes needs: children lie within the list, and one level down.
static bool are_linked(const KoshiForest *forest, const Nodes *nodes) {
    const int32_t *level = column(nodes, LEVEL), *children = column(nodes, CHILDREN);
    bool sound = nodes->count >= forest->tree.first[1];
    for (int k = 0; sound && k < nodes->count; k++) {
        sound = (k < forest->tree.first[1]) == (level[k] == 0) && children[k] <= nodes->count - forest->shape.family;
        for (int child = 0; sound && children[k] >= 0 && child < forest->shape.family; child++)
            sound = level[children[k] + child] == level[k] + 1;
    }
    return sound;
}

// Leaves the forest with no blocks, and with a tree from which the saved tree grows. The roots keep their places.
static void replace_tree(KoshiRun *run, const Nodes *nodes) {
    KoshiForest *forest = run->domain->forest;
    KoshiTree *tree = &forest->tree;
    if (!koshi_tree_make_room(tree, nodes->count))
        koshi_need(run->scope, NULL);
    tree->count = nodes->count;
    for (int k = 0; k < nodes->count; k++) {
        KoshiTreeNode node = {.children = column(nodes, CHILDREN)[k],
                              .idle = (uint16_t)column(nodes, IDLE)[k],
                              .waits = (uint16_t)column(nodes, WAITS)[k],
                              .splits = column(nodes, ROLE)[k] == KOSHI_PARENT};
        if (k < tree->first[1])
            memcpy(node.at, tree->nodes[k].at, sizeof node.at);
        tree->nodes[k] = node;
    }
    forest->slots_used = forest->free_count = 0;
}

// Is each node the saved one, and is every block around a parent real?
static bool has_grown_as_saved(const KoshiTree *tree, const Nodes *nodes) {
    bool sound = tree->count == nodes->count;
    for (int k = 0; sound && k < nodes->count; k++) {
        int32_t row[COLUMNS];
        describe_node(&tree->nodes[k], row);
        for (int which = 0; which < COLUMNS; which++)
            sound &= row[which] == column(nodes, which)[k];
        for (int direction = 0; row[ROLE] == KOSHI_PARENT && direction < tree->shape->directions; direction++)
            sound &= tree->roles[koshi_tree_near(tree, k)[direction] + 1] != 1 << KOSHI_GHOST;
    }
    return sound;
}

static void regrow(KoshiCheckpoint *checkpoint, const Nodes *nodes) {
    KoshiRun *run = checkpoint->run;
    KoshiForest *forest = run->domain->forest;
    for (int k = 0; k < nodes->count; k++)
        if (column(nodes, LEVEL)[k] + (int64_t)(column(nodes, ROLE)[k] == KOSHI_PARENT) > forest->mesh->levels)
            koshi_refuse(checkpoint, "its mesh is finer than this run's 'levels', which is %lld",
                         (long long)forest->mesh->levels);
    if (!are_linked(forest, nodes))
        koshi_refuse(checkpoint, "its mesh is damaged");
    replace_tree(run, nodes);
    if (!koshi_tree_grow(&forest->before, &forest->tree))
        koshi_need(run->scope, NULL);
    if (!has_grown_as_saved(&forest->before, nodes))
        koshi_refuse(checkpoint, "its mesh is damaged, or is periodic on other axes");
    koshi_change_mesh(forest, false);
    koshi_evaluate_fixed_fields(forest);
}

static void serialize_tree(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    KoshiForest *forest = run->domain->forest;
    bool loads = checkpoint->phase == KOSHI_LOADING;
    int32_t block = forest->block;
    koshi_serialize(checkpoint, koshi_named("mesh.block"), KOSHI_I32, &block);
    if (block != forest->block)
        koshi_refuse(checkpoint, "its 'block' is %d, but this model's is %d", block, forest->block);
    int64_t count = loads ? koshi_stored_count(checkpoint, koshi_named("mesh.level")) : forest->tree.count;
    Nodes nodes = {.count = (int)koshi_clamp_int(count, 1, INT32_MAX)};
    nodes.values = koshi_reserve(run->scope, &forest->frame, sizeof(int32_t[COLUMNS]) * (size_t)nodes.count);
    if (!loads)
        list_nodes(&forest->tree, &nodes);
    serialize_nodes(checkpoint, &nodes);
    if (loads)
        regrow(checkpoint, &nodes);
}

// Leaves that follow each other in the tree, and that one rank has.
typedef struct {
    int field;
    int first_node, end_node;
} LeafRange;

static void copy_leaves(KoshiRun *run, const void *place, void *values, bool to_device) {
    const LeafRange *range = place;
    const KoshiForest *forest = run->domain->forest;
    KoshiBuffer *pool = run->engine->fields[range->field].copy[0].buffer;
    size_t size = koshi_block_bytes(forest, range->field);
    char *next = values;
    for (int k = range->first_node; k < range->end_node; k++) {
        const KoshiTreeNode *leaf = &forest->tree.nodes[k];
        if (leaf->role != KOSHI_LEAF)
            continue;
        size_t offset = koshi_block_offset(forest, range->field, koshi_node_row(forest, &forest->nodes, leaf->row));
        koshi_start_copy(pool, offset, size, next, to_device);
        next += size;
    }
    koshi_finish(run->queue);
}

// Starts the range at the next leaf, and gives how many leaves it has.
static size_t next_range(const KoshiRun *run, LeafRange *range) {
    const KoshiTree *tree = &run->domain->forest->tree;
    size_t count = 0, most = KOSHI_PIECE_BYTES / koshi_block_bytes(run->domain->forest, range->field) + 1;
    for (; range->end_node < tree->count && count < most; range->end_node++) {
        const KoshiTreeNode *node = &tree->nodes[range->end_node];
        if (node->role != KOSHI_LEAF)
            continue;
        if (!count)
            range->first_node = range->end_node;
        if (node->owner != tree->nodes[range->first_node].owner)
            break;
        count++;
    }
    return count;
}

static void serialize_field(KoshiCheckpoint *checkpoint, int field) {
    KoshiRun *run = checkpoint->run;
    KoshiEntry entry = koshi_field_entry(run, field);
    koshi_add_dimension(&entry, koshi_named("leaf"), run->domain->forest->leaf_count);
    koshi_add_elements(run, field, &entry);
    for (int axis = run->domain->grid->dims - 1; axis >= 0; axis--)
        koshi_add_dimension(&entry, koshi_named("%c", 'x' + axis), run->domain->forest->block);
    koshi_declare(checkpoint, &entry);
    KoshiSlab slab = koshi_all_of(&entry);
    for (LeafRange range = {.field = field}; (slab.count[0] = next_range(run, &range));
         slab.first[0] += slab.count[0]) {
        int owner = run->domain->forest->tree.nodes[range.first_node].owner;
        koshi_serialize_device(checkpoint, &entry, &slab, run->domain->split ? owner : koshi_owner_of_whole(checkpoint),
                               copy_leaves, &range);
    }
}

// A field that no stencil assigns is evaluated on the blocks again, as after any regrid.
void koshi_serialize_blocks(KoshiCheckpoint *checkpoint) {
    const KoshiModel *model = checkpoint->run->model;
    serialize_tree(checkpoint);
    for (int k = 0; k < model->field_count; k++)
        if (model->fields[k].role == KOSHI_DECLARED && model->fields[k].copies > 1)
            serialize_field(checkpoint, k);
}
