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

void koshi_add_node(KoshiRun *run, KoshiRows *rows, int index, int level) {
    const KoshiForest *forest = run->forest;
    const KoshiTreeNode *node = &forest->tree.nodes[index];
    const int32_t *slots = (const int32_t *)forest->slot_of.data + 1;
    const int32_t *near = koshi_tree_near(&forest->tree, index);
    KoshiNode *row = koshi_add_row(run, rows, level);
    row->level = node->level;
    row->leaf = koshi_is_leaf_of(node, forest->rank);
    row->needed = koshi_need_of(forest, index)->read;
    for (int axis = 0; axis < 3; axis++)
        row->origin[axis] = node->at[axis] * forest->block;
    // A block stands in for those that are missing around it. What is read there is never used.
    for (int direction = 0, count = forest->shape.directions; direction < count; direction++)
        row->near[direction] = slots[near[direction]] ? slots[near[direction]] : node->slot;
}

static void list_leaves(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    KoshiTree *tree = &forest->tree;
    int32_t *leaves = koshi_make_space(run, &forest->leaves, sizeof *leaves * (size_t)tree->count),
            *own = koshi_make_space(run, &forest->own, sizeof *own * (size_t)tree->count);
    koshi_clear_rows(&forest->nodes);
    run->leaves = 0;
    for (int level = 0; level < tree->levels; forest->first_leaf[++level] = run->leaves)
        for (int k = tree->first[level]; k < tree->first[level + 1]; k++) {
            if (koshi_is_leaf_of(&tree->nodes[k], forest->rank)) {
                own[tree->nodes[k].row = forest->nodes.count] = run->leaves;
                koshi_add_node(run, &forest->nodes, k, level);
            }
            if (tree->nodes[k].role == KOSHI_LEAF)
                leaves[run->leaves++] = k;
        }
    run->own_leaves = forest->nodes.count;
}

static void list_halos(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    KoshiTree *tree = &forest->tree;
    for (int level = 0; level <= tree->levels; level++) {
        forest->first_halo[level] = forest->nodes.count;
        for (int k = tree->first[level]; level < tree->levels && k < tree->first[level + 1]; k++)
            if (tree->nodes[k].row < 0 && tree->nodes[k].slot) {
                tree->nodes[k].row = forest->nodes.count;
                koshi_add_node(run, &forest->nodes, k, KOSHI_LEVELS);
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

static void list_transfers(KoshiRun *run) {
    KoshiForest *forest = run->forest;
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
            koshi_add_row(run, source == node ? &forest->restriction : &forest->prolongation, source->level);
        *transfer = koshi_whole_transfer(forest, source->row, destination->slot, k - parent->children);
        transfer->needed = passed;
    }
}

void koshi_make_tables(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    list_leaves(run);
    list_halos(run);
    list_transfers(run);
    forest->ahead.listed = false;
    if (forest->fluxes.row_size)
        koshi_list_faces(run);
    KoshiRows *const tables[] = {&forest->nodes, &forest->prolongation, &forest->restriction, &forest->faces,
                                 &forest->matches};
    for (size_t k = 0; k < sizeof tables / sizeof(KoshiRows *); k++)
        koshi_send_rows(run, tables[k]);
    koshi_reserve_rows(run, &forest->fluxes, (size_t)forest->faces.count + (size_t)forest->flux_route.in.count);
    koshi_seal_route(run, &forest->halo_route, true);
    koshi_seal_route(run, &forest->flux_route, false);
}
