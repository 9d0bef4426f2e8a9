// The tables of nodes and of transfers between levels, made from the tree.
#include "domain/forest/forest.h"

enum { RING_BYTES = 1 << 20, RING_ALIGNMENT = 64 };

void koshi_clear_rows(KoshiRows *rows) {
    rows->count = 0;
    memset(rows->first, 0, sizeof rows->first);
}

// The space ends with room for a whole node, which may be longer than a row.
void *koshi_add_row(KoshiForest *forest, KoshiRows *rows, int level) {
    size_t used = rows->row_size * (size_t)rows->count++;
    for (int above = level + 1; above <= KOSHI_LEVELS; above++)
        rows->first[above] = rows->count;
    return memset((char *)koshi_reserve(forest->scope, &rows->host, used + sizeof(KoshiNode)) + used, 0,
                  rows->row_size);
}

void koshi_reserve_rows(KoshiForest *forest, KoshiRows *rows, size_t count) {
    koshi_grow(forest->domain->queue, &rows->buffer, count * rows->row_size);
}

void *koshi_room_in_ring(KoshiForest *forest, size_t size) {
    KoshiRing *ring = &forest->ring;
    if (size > RING_BYTES / 4)
        return NULL;
    if (!ring->buffer)
        ring->buffer = koshi_allocate_mapped(forest->domain->queue, RING_BYTES);
    if (ring->used + size > RING_BYTES) {
        koshi_finish(forest->domain->queue);
        ring->used = 0;
    }
    char *room = (char *)ring->buffer->mapped + ring->used;
    ring->used += (size + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT;
    return room;
}

void koshi_send_rows(KoshiForest *forest, KoshiRows *rows) {
    size_t size = rows->row_size * (size_t)rows->count;
    koshi_reserve_rows(forest, rows, (size_t)rows->count);
    void *copy = size ? koshi_room_in_ring(forest, size) : NULL;
    if (copy)
        koshi_start_copy(rows->buffer, 0, size, memcpy(copy, rows->host.data, size), true);
    else if (size)
        koshi_write_buffer(rows->buffer, 0, size, rows->host.data);
}

void koshi_add_node(KoshiForest *forest, KoshiRows *rows, int index, int level) {
    const KoshiTreeNode *node = &forest->tree.nodes[index];
    const int32_t *slots = (const int32_t *)forest->slot_of.data + 1;
    const int32_t *near = koshi_tree_near(&forest->tree, index);
    KoshiNode *row = koshi_add_row(forest, rows, level);
    row->level = node->level;
    row->leaf = koshi_is_leaf_of(node, forest->rank);
    row->needed = koshi_need_of(forest, index)->read;
    for (int axis = 0; axis < 3; axis++)
        row->origin[axis] = node->at[axis] * forest->block;
    // A block stands in for those that are missing around it. What is read there is never used.
    for (int direction = 0, count = forest->shape.directions; direction < count; direction++)
        row->near[direction] = slots[near[direction]] ? slots[near[direction]] : node->slot;
}

static void list_leaves(KoshiForest *forest) {
    KoshiTree *tree = &forest->tree;
    int32_t *leaves = koshi_reserve(forest->scope, &forest->leaves, sizeof *leaves * (size_t)tree->count),
            *own = koshi_reserve(forest->scope, &forest->own, sizeof *own * (size_t)tree->count);
    koshi_clear_rows(&forest->nodes);
    forest->leaf_count = 0;
    for (int level = 0; level < tree->levels; forest->first_leaf[++level] = forest->leaf_count)
        for (int k = tree->first[level]; k < tree->first[level + 1]; k++) {
            if (koshi_is_leaf_of(&tree->nodes[k], forest->rank)) {
                own[tree->nodes[k].row = forest->nodes.count] = forest->leaf_count;
                koshi_add_node(forest, &forest->nodes, k, level);
            }
            if (tree->nodes[k].role == KOSHI_LEAF)
                leaves[forest->leaf_count++] = k;
        }
    forest->own_leaves = forest->nodes.count;
    forest->domain->cells = (int64_t)forest->leaf_count * forest->volume;
}

static void list_halos(KoshiForest *forest) {
    KoshiTree *tree = &forest->tree;
    for (int level = 0; level <= tree->levels; level++) {
        forest->first_halo[level] = forest->nodes.count;
        for (int k = tree->first[level]; level < tree->levels && k < tree->first[level + 1]; k++)
            if (tree->nodes[k].row < 0 && tree->nodes[k].slot) {
                tree->nodes[k].row = forest->nodes.count;
                koshi_add_node(forest, &forest->nodes, k, KOSHI_LEVELS);
            }
    }
}

KoshiTransfer koshi_whole_transfer(const KoshiForest *forest, int source, int destination, int child) {
    KoshiTransfer transfer = {source, destination, .needed.end = {1, 1, 1}};
    for (int axis = 0; axis < forest->shape.dims; axis++) {
        transfer.needed.end[axis] = (unsigned char)(forest->block / 2);
        transfer.corner[axis] = child >> axis & 1 ? transfer.needed.end[axis] : 0;
    }
    return transfer;
}

static void list_transfers(KoshiForest *forest) {
    const KoshiTree *tree = &forest->tree;
    koshi_clear_rows(&forest->prolongation);
    koshi_clear_rows(&forest->restriction);
    for (int k = tree->first[1]; k < tree->count; k++) {
        const KoshiTreeNode *node = &tree->nodes[k], *parent = &tree->nodes[node->parent];
        KoshiPart passed = koshi_need_of(forest, k)->passed;
        if (!koshi_part_cells(passed))
            continue;
        const KoshiTreeNode *source = node->role == KOSHI_GHOST ? parent : node,
                            *destination = source == node ? parent : node;
        KoshiTransfer *transfer =
            koshi_add_row(forest, source == node ? &forest->restriction : &forest->prolongation, source->level);
        *transfer = koshi_whole_transfer(forest, source->row, destination->slot, k - parent->children);
        transfer->needed = passed;
    }
}

void koshi_make_tables(KoshiForest *forest) {
    list_leaves(forest);
    list_halos(forest);
    list_transfers(forest);
    forest->ahead.listed = false;
    if (forest->fluxes.row_size)
        koshi_list_faces(forest);
    KoshiRows *const tables[] = {&forest->nodes, &forest->prolongation, &forest->restriction, &forest->faces,
                                 &forest->matches};
    for (size_t k = 0; k < sizeof tables / sizeof(KoshiRows *); k++)
        koshi_send_rows(forest, tables[k]);
    koshi_reserve_rows(forest, &forest->fluxes, (size_t)forest->faces.count + (size_t)forest->flux_route.in.count);
    koshi_seal_route(forest, &forest->halo_route, true);
    koshi_seal_route(forest, &forest->flux_route, false);
}
