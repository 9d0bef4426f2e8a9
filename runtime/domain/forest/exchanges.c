// What ranks exchange, and when: the cells of halos, the fluxes through faces between levels, and leaves that migrate.
// When one level is wanted, all that are stale travel with it, which saves their own exchanges later.
#include "domain/forest/forest.h"

static void include(KoshiLevels *levels, KoshiLevels more) {
    if (more.first >= more.end)
        return;
    levels->first = levels->end ? (int)koshi_min_int(levels->first, more.first) : more.first;
    levels->end = (int)koshi_max_int(levels->end, more.end);
}

static bool overlap(KoshiLevels a, KoshiLevels b) {
    return koshi_max_int(a.first, b.first) < koshi_min_int(a.end, b.end);
}

void koshi_note_write(KoshiForest *forest, int field, KoshiLevels levels) {
    forest->copies[field].stale = true;
    koshi_mark_changed(forest->engine, forest->model->fields[field].trigger);
    include(&forest->stale_halos, levels);
    forest->kept.count = 0;
}

void koshi_note_writes(KoshiForest *forest, const KoshiKernel *kernel, KoshiLevels levels) {
    for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
         argument++)
        if (argument->kind == KOSHI_FIELD && argument->access == KOSHI_WRITE)
            koshi_note_write(forest, argument->index, levels);
}

void koshi_note_new_mesh(KoshiForest *forest) {
    forest->meshes++;
    for (int k = 0; k < forest->model->field_count; k++)
        forest->copies[k].stale = true;
    forest->stale_halos = koshi_all_levels(forest);
    forest->halos_are_current = false;
    forest->kept.count = 0;
}

// A field that no stencil assigns never travels, as each rank evaluates it on all its blocks.
static void exchange_fields(KoshiForest *forest, const KoshiRoute *route, KoshiLevels levels, bool only_stale) {
    int count = 0;
    for (int k = 0; k < forest->model->field_count; k++)
        if (forest->model->fields[k].copies > 1 && (forest->copies[k].stale || !only_stale))
            forest->pools[count++] = (KoshiPool){forest->engine->fields[k].copy[0].buffer, koshi_pool_shape(forest, k)};
    koshi_exchange_blocks(forest, route, levels, forest->pools, count);
}

void koshi_fetch_leaves(KoshiForest *forest, KoshiLevels wanted) {
    if (!forest->domain->split || !overlap(wanted, forest->stale_halos))
        return;
    exchange_fields(forest, &forest->halo_route, forest->stale_halos, true);
    forest->stale_halos = (KoshiLevels){0};
    for (int k = 0; k < forest->model->field_count; k++)
        forest->copies[k].stale = false;
}

void koshi_note_fluxes(KoshiForest *forest, KoshiLevels levels) {
    include(&forest->stale_fluxes, levels);
}

void koshi_fetch_fluxes(KoshiForest *forest, const KoshiRegion *region, KoshiLevels wanted) {
    if (!forest->domain->split || !overlap(wanted, forest->stale_fluxes))
        return;
    KoshiPool fluxes = {forest->fluxes.buffer,
                        {(int)koshi_type_size(forest->described->real), region->flux_columns,
                         forest->volume / forest->block, .copies = 1}};
    koshi_exchange_blocks(forest, &forest->flux_route, forest->stale_fluxes, &fluxes, 1);
    forest->stale_fluxes = (KoshiLevels){0};
}

static KoshiPart part_under(const KoshiForest *forest, int child) {
    KoshiTransfer transfer = koshi_whole_transfer(forest, 0, 0, child);
    for (int axis = 0; axis < 3; axis++) {
        transfer.needed.first[axis] += transfer.corner[axis];
        transfer.needed.end[axis] += transfer.corner[axis];
    }
    return transfer.needed;
}

// A new leaf is made where its cells were, in pieces if its children were on several ranks, and only then travels.
static void list_arrivals(KoshiForest *forest, int index) {
    const KoshiTreeNode *leaf = &forest->tree.nodes[index], *before = forest->before.nodes;
    bool is_child = leaf->before < 0 || before[leaf->before].role == KOSHI_GHOST;
    const KoshiTreeNode *was = &before[is_child ? forest->tree.nodes[leaf->parent].before : leaf->before];
    if (was->role == KOSHI_LEAF)
        koshi_add_box(forest, &forest->migration, was->owner, leaf->owner,
                      (KoshiBlockBox){.node = index, .part = forest->whole});
    for (int child = 0; was->role == KOSHI_PARENT && child < forest->shape.family; child++)
        koshi_add_box(forest, &forest->migration, before[was->children + child].owner, leaf->owner,
                      (KoshiBlockBox){.node = index, .piece = (unsigned char)child, .part = part_under(forest, child)});
}

void koshi_plan_migration(KoshiForest *forest) {
    koshi_clear_route(&forest->migration);
    for (int k = 0; k < forest->tree.count; k++)
        if (forest->tree.nodes[k].role == KOSHI_LEAF)
            list_arrivals(forest, k);
    const KoshiBlockBox *leaving = forest->migration.out.host.data;
    for (int k = 0; k < forest->migration.out.count; k++)
        koshi_need_of(forest, leaving[k].node)->leaves = true;
}

void koshi_migrate(KoshiForest *forest) {
    koshi_seal_route(forest, &forest->migration, true);
    exchange_fields(forest, &forest->migration, koshi_all_levels(forest), false);
}
