// Changes the mesh. Only the tags of leaves come to the host; cells move between levels on the device.
#include "forest/mesh.h"

void koshi_check_mesh(KoshiRun *run) {
    const KoshiForest *forest = run->forest;
    const KoshiMesh *mesh = forest->mesh;
    int site = forest->described->site, deepest = forest->described->deepest;
    if (mesh->levels < 0 || mesh->levels > deepest)
        koshi_fail(run, KOSHI_MODEL_FAULT, site,
                   "'levels' is %lld, but the kernels were built for 0 to %d; build again with --set",
                   (long long)mesh->levels, deepest);
    if (mesh->margin < 0 || mesh->margin > forest->block)
        koshi_fail(run, KOSHI_MODEL_FAULT, site,
                   "'margin' is %lld, but must be from 0 to the %d cells of a block; regrid more often instead",
                   (long long)mesh->margin, forest->block);
    if (mesh->patience < 0 || mesh->patience > KOSHI_MOST_PATIENCE)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "'patience' is %lld, but must be from 0 to %d regrids",
                   (long long)mesh->patience, KOSHI_MOST_PATIENCE);
    for (int axis = 0; axis < run->grid->dims; axis++)
        if (run->grid->cells[axis] << mesh->levels > INT32_MAX / 2)
            koshi_fail(run, KOSHI_MODEL_FAULT, site,
                       "level %lld would have %lld cells along %c, and the limit is %d; use fewer levels",
                       (long long)mesh->levels, (long long)run->grid->cells[axis] << mesh->levels, 'x' + axis,
                       INT32_MAX / 2);
}

static void fetch_tags(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    KoshiRows *tags = &forest->tags;
    size_t count = (size_t)run->own_leaves, size = count * tags->row_size;
    koshi_reserve_rows(run, tags, count);
    koshi_check_cl(
        run, clEnqueueFillBuffer(run->queue, tags->buffer, &(int32_t){0}, sizeof(int32_t), 0, size, 0, NULL, NULL),
        "changing the mesh");
    koshi_launch_tasks(run, forest->described->tags, koshi_tasks_of(&forest->nodes, koshi_all_levels(forest)),
                       tags->buffer);
    koshi_check_cl(run,
                   clEnqueueReadBuffer(run->queue, tags->buffer, CL_TRUE, 0, size,
                                       koshi_make_space(run, &tags->space, size), 0, NULL, NULL),
                   "running a kernel");
}

static void merge_levels(KoshiRun *run, void *into, const void *from, size_t size) {
    (void)run;
    for (size_t k = 0; k < size; k++)
        ((uint8_t *)into)[k] = (uint8_t)koshi_max_int(((uint8_t *)into)[k], ((const uint8_t *)from)[k]);
}

KoshiVerdict koshi_judge_mesh(KoshiRun *run, bool may_coarsen) {
    KoshiForest *forest = run->forest;
    koshi_fill_halos(run);
    if (run->own_leaves)
        fetch_tags(run);
    koshi_wait(run); // as queries name cells by their leaves
    const int32_t *tags = forest->tags.space.data;
    for (int k = 0; k < run->own_leaves * KOSHI_TAG_WORDS; k++) {
        if (!tags[k])
            continue;
        int leaf = koshi_node_of_own(forest, k / KOSHI_TAG_WORDS);
        koshi_tree_tag(&forest->tree, leaf, (uint32_t)tags[k],
                       forest->tree.nodes[leaf].level - 1 + k % KOSHI_TAG_WORDS);
    }
    // The level that each node should have is all that ranks tell one another of the tree. Each then decides alike.
    if (run->ranks.split)
        koshi_combine(run, forest->tree.wanted, (size_t)forest->tree.count, merge_levels);
    return koshi_tree_decide(&forest->tree, may_coarsen, (int)forest->mesh->patience);
}

// Lists the transfers to the children of leaves that have split, or else to the parents that have become leaves.
static void list_moves(KoshiRun *run, bool prolongation) {
    KoshiForest *forest = run->forest;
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
                *(KoshiTransfer *)koshi_add_row(run, &forest->moves, node->level) =
                    koshi_whole_transfer(forest, source->row, destination->slot, child);
        }
    }
    koshi_send_rows(run, &forest->moves);
}

// By the tables of the tree before. A new leaf may lie in a halo that its level reads, so those go level by level.
static void move_values(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    int levels = forest->tree.levels;
    forest->tree.levels = forest->before.levels; // whose uniforms are needed
    list_moves(run, false);
    koshi_launch_tasks(run, forest->described->restriction,
                       koshi_tasks_of(&forest->moves, (KoshiLevels){0, KOSHI_LEVELS}), NULL);
    list_moves(run, true);
    for (int level = 0; level < forest->before.levels; level++)
        koshi_launch_tasks(run, forest->described->prolongation,
                           koshi_tasks_of(&forest->moves, (KoshiLevels){level, level + 1}), NULL);
    forest->tree.levels = levels;
}

static void list_fresh(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    koshi_clear_rows(&forest->fresh);
    for (int k = 0; k < forest->tree.count; k++) {
        const KoshiTreeNode *node = &forest->tree.nodes[k];
        if (koshi_need_of(forest, k)->held && (node->before < 0 || !forest->before.nodes[node->before].slot))
            koshi_add_node(run, &forest->fresh, k, 0);
    }
}

// A value that is made from a file may read its neighbours' samples, which a block at a halo's edge may have lacked.
void koshi_evaluate_fixed_fields(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    KoshiRows *rows = forest->feeds ? &forest->nodes : &forest->fresh;
    bool sent = forest->feeds;
    for (const KoshiField *field = run->model->fields; field < run->model->fields + run->model->field_count; field++) {
        if (field->copies > 1 || field->kernel < 0)
            continue;
        if (!sent)
            koshi_send_rows(run, rows);
        sent = true;
        koshi_launch_tasks(run, field->kernel, (KoshiTasks){rows, .count = {rows->count}}, NULL);
    }
}

void koshi_change_mesh(KoshiRun *run, bool keeps_values) {
    KoshiForest *forest = run->forest;
    KoshiTree spare = forest->before;
    forest->before = forest->tree;
    forest->tree = spare;
    if (!koshi_tree_grow(&forest->tree, &forest->before))
        koshi_need(run, NULL);
    bool migrates = run->ranks.split && keeps_values;
    if (run->ranks.split)
        koshi_deal_leaves(run);
    koshi_find_needs(run);
    if (migrates)
        koshi_plan_migration(run);
    koshi_take_slots(run);
    if (keeps_values)
        move_values(run);
    if (migrates)
        koshi_migrate(run);
    list_fresh(run);
    koshi_free_slots(run);
    koshi_make_tables(run);
    for (const KoshiFeed *feed = forest->feeds; feed; feed = feed->next)
        feed->fill(run, feed, &forest->fresh);
    if (keeps_values)
        koshi_evaluate_fixed_fields(run);
    koshi_note_new_mesh(run);
}

// A block changes by one level in a round, so a feature that wants more takes several.
void koshi_regrid(KoshiRun *run) {
    koshi_flush_steps(run);
    koshi_check_mesh(run);
    KoshiVerdict verdict = {.falls_short = true};
    for (bool first = true; verdict.falls_short; first = false) {
        verdict = koshi_judge_mesh(run, first);
        if (verdict.changes)
            koshi_change_mesh(run, true);
    }
}
