// Changes the mesh. Only the tags of leaves come to the host; cells move between levels on the device.
#include "domain/forest/forest.h"

void koshi_check_mesh(KoshiForest *forest) {
    const KoshiMesh *mesh = forest->mesh;
    int site = forest->described->site, deepest = forest->described->deepest;
    if (mesh->levels < 0 || mesh->levels > deepest)
        koshi_fail(forest->scope, KOSHI_MODEL_FAULT, site,
                   "'levels' is %lld, but the kernels were built for 0 to %d; build again with --set",
                   (long long)mesh->levels, deepest);
    if (mesh->margin < 0 || mesh->margin > forest->block)
        koshi_fail(forest->scope, KOSHI_MODEL_FAULT, site,
                   "'margin' is %lld, but must be from 0 to the %d cells of a block; regrid more often instead",
                   (long long)mesh->margin, forest->block);
    if (mesh->patience < 0 || mesh->patience > KOSHI_MOST_PATIENCE)
        koshi_fail(forest->scope, KOSHI_MODEL_FAULT, site, "'patience' is %lld, but must be from 0 to %d regrids",
                   (long long)mesh->patience, KOSHI_MOST_PATIENCE);
    for (int axis = 0; axis < forest->domain->grid->dims; axis++)
        if (forest->domain->grid->cells[axis] << mesh->levels > INT32_MAX / 2)
            koshi_fail(forest->scope, KOSHI_MODEL_FAULT, site,
                       "level %lld would have %lld cells along %c, and the limit is %d; use fewer levels",
                       (long long)mesh->levels, (long long)forest->domain->grid->cells[axis] << mesh->levels,
                       'x' + axis, INT32_MAX / 2);
}

void koshi_tag_leaves(KoshiForest *forest) {
    koshi_fill_halos(forest);
    if (!forest->own_leaves)
        return;
    KoshiRows *tags = &forest->tags;
    size_t count = (size_t)forest->own_leaves, size = count * tags->row_size;
    koshi_reserve_rows(forest, tags, count);
    koshi_clear(tags->buffer, 0, size);
    koshi_launch_tasks(forest, forest->described->tags, koshi_tasks_of(&forest->nodes, koshi_all_levels(forest)),
                       tags->buffer);
    void *room = koshi_room_in_ring(forest, size);
    forest->read_tags = room = room ? room : koshi_reserve(forest->scope, &tags->host, size);
    koshi_start_copy(tags->buffer, 0, size, room, false);
}

static void merge_levels(const void *context, void *into, const void *from, size_t size) {
    (void)context;
    for (size_t k = 0; k < size; k++)
        ((uint8_t *)into)[k] = (uint8_t)koshi_max_int(((uint8_t *)into)[k], ((const uint8_t *)from)[k]);
}

KoshiVerdict koshi_judge_mesh(KoshiForest *forest, bool may_coarsen) {
    const int32_t *tags = forest->read_tags;
    koshi_finish(forest->domain->queue);
    for (int k = 0; k < forest->own_leaves * KOSHI_TAG_WORDS; k++) {
        if (!tags[k])
            continue;
        int leaf = koshi_node_of_own(forest, k / KOSHI_TAG_WORDS);
        koshi_tree_tag(&forest->tree, leaf, (uint32_t)tags[k],
                       forest->tree.nodes[leaf].level - 1 + k % KOSHI_TAG_WORDS);
    }
    // The level that each node should have is all that ranks tell one another of the tree. Each then decides alike.
    if (forest->domain->split)
        koshi_combine(forest->ranks, forest->tree.wanted, (size_t)forest->tree.count, merge_levels, NULL);
    return koshi_tree_decide(&forest->tree, may_coarsen, (int)forest->mesh->patience);
}

// Lists the transfers to the children of leaves that have split, or else to the parents that have become leaves.
static void list_moves(KoshiForest *forest, bool prolongation) {
    const KoshiTreeNode *nodes = forest->tree.nodes, *before = forest->before.nodes;
    koshi_clear_rows(&forest->moves);
    for (const KoshiTreeNode *node = nodes; node < nodes + forest->tree.count; node++) {
        const KoshiTreeNode *was = node->before < 0 ? NULL : &before[node->before];
        if (!was || node->role != (prolongation ? KOSHI_PARENT : KOSHI_LEAF) ||
            was->role != (prolongation ? KOSHI_LEAF : KOSHI_PARENT))
            continue;
        for (int child = 0; child < forest->shape.family; child++) {
            const KoshiTreeNode *source = prolongation ? was : &before[was->children + child],
                                *destination = prolongation ? &nodes[node->children + child] : node;
            if (source->owner == forest->rank)
                *(KoshiTransfer *)koshi_add_row(forest, &forest->moves, node->level) =
                    koshi_whole_transfer(forest, source->row, destination->slot, child);
        }
    }
    koshi_send_rows(forest, &forest->moves);
}

// By the tables of the tree before. A new leaf may lie in a halo that its level reads, so those go level by level.
static void move_values(KoshiForest *forest) {
    int levels = forest->tree.levels;
    forest->tree.levels = forest->before.levels; // whose uniforms are needed
    list_moves(forest, false);
    koshi_launch_tasks(forest, forest->described->restriction,
                       koshi_tasks_of(&forest->moves, (KoshiLevels){0, KOSHI_LEVELS}), NULL);
    list_moves(forest, true);
    for (int level = 0; level < forest->before.levels; level++)
        koshi_launch_tasks(forest, forest->described->prolongation,
                           koshi_tasks_of(&forest->moves, (KoshiLevels){level, level + 1}), NULL);
    forest->tree.levels = levels;
}

static void list_fresh(KoshiForest *forest) {
    koshi_clear_rows(&forest->fresh);
    for (int k = 0; k < forest->tree.count; k++) {
        const KoshiTreeNode *node = &forest->tree.nodes[k];
        if (koshi_need_of(forest, k)->held && (node->before < 0 || !forest->before.nodes[node->before].slot))
            koshi_add_node(forest, &forest->fresh, k, 0);
    }
}

// A value that is made from a file may read its neighbours' samples, which a block at a halo's edge may have lacked.
void koshi_evaluate_fixed_fields(KoshiForest *forest) {
    KoshiRows *rows = forest->has_feeds ? &forest->nodes : &forest->fresh;
    bool sent = forest->has_feeds;
    forest->kept.count = 0;
    for (const KoshiField *field = forest->model->fields; field < forest->model->fields + forest->model->field_count;
         field++) {
        if (field->copies > 1 || field->kernel < 0)
            continue;
        if (!sent)
            koshi_send_rows(forest, rows);
        sent = true;
        koshi_launch_tasks(forest, field->kernel, (KoshiTasks){rows, .count = {rows->count}}, NULL);
    }
}

void koshi_change_mesh(KoshiForest *forest, bool keeps_values) {
    KoshiTree spare = forest->before;
    forest->before = forest->tree;
    forest->tree = spare;
    if (!koshi_tree_grow(&forest->tree, &forest->before))
        koshi_need(forest->scope, NULL);
    bool migrates = forest->domain->split && keeps_values;
    if (forest->domain->split)
        koshi_deal_leaves(forest);
    koshi_find_needs(forest);
    if (migrates)
        koshi_plan_migration(forest);
    koshi_take_slots(forest);
    if (keeps_values)
        move_values(forest);
    if (migrates)
        koshi_migrate(forest);
    list_fresh(forest);
    koshi_free_slots(forest);
    koshi_make_tables(forest);
    for (int k = 0; k < forest->model->field_count; k++)
        if (forest->engine->fields[k].feed)
            koshi_fill_from_feed(forest, forest->engine->fields[k].feed, &forest->fresh);
    if (keeps_values)
        koshi_evaluate_fixed_fields(forest);
    koshi_note_new_mesh(forest);
}
