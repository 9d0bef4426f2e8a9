// The tables of nodes and of transfers between levels, made from the tree.
#include "forest/mesh.h"

#include <stdlib.h>

void *koshi_make_space(KoshiRun *run, KoshiSpace *space, size_t size) {
    if (size > space->size) {
        space->data = koshi_need(run, realloc(space->data, size + size / 2));
        space->size = size + size / 2;
    }
    return space->data;
}

void koshi_clear_rows(KoshiRows *rows) {
    rows->count = 0;
    memset(rows->first, 0, sizeof rows->first);
}

// The space ends with room for a whole node, which may be longer than a row.
void *koshi_add_row(KoshiRun *run, KoshiRows *rows, int level) {
    size_t used = rows->row_size * (size_t)rows->count++;
    for (int above = level + 1; above <= KOSHI_LEVELS; above++)
        rows->first[above] = rows->count;
    return memset((char *)koshi_make_space(run, &rows->space, used + sizeof(KoshiNode)) + used, 0, rows->row_size);
}

void koshi_reserve_rows(KoshiRun *run, KoshiRows *rows, size_t count) {
    size_t size = count * rows->row_size;
    if (size <= rows->buffer_size)
        return;
    koshi_release_buffer(&rows->buffer);
    rows->buffer_size = size + size / 4;
    rows->buffer = koshi_buffer(run, rows->buffer_size, NULL);
}

void koshi_send_rows(KoshiRun *run, KoshiRows *rows) {
    koshi_reserve_rows(run, rows, (size_t)rows->count);
    if (rows->count)
        koshi_check_cl(run,
                       clEnqueueWriteBuffer(run->queue, rows->buffer, CL_TRUE, 0, rows->row_size * (size_t)rows->count,
                                            rows->space.data, 0, NULL, NULL),
                       "changing the mesh");
}

// A halo deeper than half a block reaches under children that are parents themselves, so every parent is kept whole.
static bool is_kept_whole(const KoshiForest *forest, const KoshiTreeNode *node) {
    return node->role == KOSHI_LEAF || (node->role == KOSHI_PARENT && 2 * forest->described->depth > forest->block);
}

bool koshi_needs_slot(const KoshiForest *forest, const KoshiTreeNode *node) {
    return is_kept_whole(forest, node) || (node->leaves_near && forest->described->depth);
}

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

void koshi_add_node(KoshiRun *run, KoshiRows *rows, int index, int level) {
    const KoshiForest *forest = run->forest;
    const KoshiTreeNode *node = &forest->tree.nodes[index];
    const int32_t *slots = (const int32_t *)forest->slot_of.data + 1;
    const int32_t *near = koshi_tree_near(&forest->tree, index);
    KoshiNode *row = koshi_add_row(run, rows, level);
    row->level = node->level;
    row->leaf = node->role == KOSHI_LEAF;
    row->needed = row->leaf ? forest->whole : part_near(forest, node->leaves_near);
    for (int axis = 0; axis < 3; axis++)
        row->origin[axis] = node->at[axis] * forest->block;
    // A block stands in for those that are missing around it. What is read there is never used.
    for (int direction = 0, count = forest->shape.directions; direction < count; direction++)
        row->near[direction] = slots[near[direction]] ? slots[near[direction]] : node->slot;
}

static void list_nodes(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    KoshiTree *tree = &forest->tree;
    int32_t *leaves = koshi_make_space(run, &forest->leaves, sizeof *leaves * (size_t)tree->count);
    koshi_clear_rows(&forest->nodes);
    for (int k = 0; k < tree->count; k++)
        if (tree->nodes[k].role == KOSHI_LEAF) {
            leaves[tree->nodes[k].row = forest->nodes.count] = k;
            koshi_add_node(run, &forest->nodes, k, tree->nodes[k].level);
        }
    for (int level = 0; level <= tree->levels; level++) {
        forest->first_halo[level] = forest->nodes.count;
        for (int k = tree->first[level]; level < tree->levels && k < tree->first[level + 1]; k++)
            if (tree->nodes[k].role != KOSHI_LEAF && tree->nodes[k].slot) {
                tree->nodes[k].row = forest->nodes.count;
                koshi_add_node(run, &forest->nodes, k, KOSHI_LEVELS);
            }
    }
}

KoshiTransfer koshi_whole_transfer(const KoshiForest *forest, int giver, int taker, int child) {
    KoshiTransfer transfer = {giver, taker, .needed.end = {1, 1, 1}};
    for (int axis = 0; axis < forest->shape.dims; axis++) {
        transfer.needed.end[axis] = (unsigned char)(forest->block / 2);
        transfer.corner[axis] = child >> axis & 1 ? transfer.needed.end[axis] : 0;
    }
    return transfer;
}

static void add_to_finer(KoshiRun *run, const KoshiTreeNode *ghost, const KoshiTreeNode *parent, int child) {
    KoshiForest *forest = run->forest;
    KoshiTransfer *transfer = koshi_add_row(run, &forest->to_finer, parent->level);
    KoshiPart needed = part_near(forest, ghost->leaves_near);
    *transfer = koshi_whole_transfer(forest, parent->row, ghost->slot, child);
    for (int axis = 0; axis < forest->shape.dims; axis++) {
        transfer->needed.first[axis] = needed.first[axis] / 2;
        transfer->needed.end[axis] = (needed.end[axis] + 1) / 2;
    }
}

static void add_to_coarser(KoshiRun *run, const KoshiTreeNode *node, const KoshiTreeNode *parent, int child) {
    KoshiForest *forest = run->forest;
    bool whole = is_kept_whole(forest, parent);
    uint32_t directions = parent->leaves_near & koshi_tree_outward(&forest->shape, child);
    if (!whole && !directions)
        return;
    KoshiTransfer *transfer = koshi_add_row(run, &forest->to_coarser, node->level);
    KoshiPart needed = part_near(forest, directions);
    *transfer = koshi_whole_transfer(forest, node->row, parent->slot, child);
    for (int axis = 0; !whole && axis < forest->shape.dims; axis++) {
        transfer->needed.first[axis] = (unsigned char)koshi_max_int(needed.first[axis] - transfer->corner[axis], 0);
        transfer->needed.end[axis] =
            (unsigned char)koshi_min_int(needed.end[axis] - transfer->corner[axis], forest->block / 2);
    }
}

static void list_transfers(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    const KoshiTree *tree = &forest->tree;
    koshi_clear_rows(&forest->to_finer);
    koshi_clear_rows(&forest->to_coarser);
    for (int k = tree->first[1]; k < tree->count; k++) {
        const KoshiTreeNode *node = &tree->nodes[k], *parent = &tree->nodes[node->parent];
        if (node->slot && parent->slot)
            (node->role == KOSHI_GHOST ? add_to_finer : add_to_coarser)(run, node, parent, k - parent->children);
    }
}

void koshi_make_tables(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    list_nodes(run);
    list_transfers(run);
    if (forest->fluxes.row_size)
        koshi_list_faces(run);
    KoshiRows *const tables[] = {&forest->nodes, &forest->to_finer, &forest->to_coarser, &forest->faces,
                                 &forest->matches};
    for (size_t k = 0; k < sizeof tables / sizeof(KoshiRows *); k++)
        koshi_send_rows(run, tables[k]);
    koshi_reserve_rows(run, &forest->fluxes, (size_t)forest->faces.count);
    run->leaves = koshi_leaf_count(forest);
}
