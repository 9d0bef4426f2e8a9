// What ranks trade, and when: the cells of halos, the fluxes through faces between levels, and leaves that migrate.
// When one level is wanted, all that are stale travel with it, which saves their own exchanges later.
#include "forest/mesh.h"

static void include(KoshiLevels *levels, KoshiLevels more) {
    if (more.first >= more.end)
        return;
    levels->first = levels->end ? (int)koshi_min_int(levels->first, more.first) : more.first;
    levels->end = (int)koshi_max_int(levels->end, more.end);
}

static bool overlap(KoshiLevels a, KoshiLevels b) {
    return koshi_max_int(a.first, b.first) < koshi_min_int(a.end, b.end);
}

void koshi_note_writes(KoshiRun *run, const KoshiKernel *kernel, KoshiLevels levels) {
    KoshiForest *forest = run->forest;
    for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
         argument++)
        if (argument->kind <= KOSHI_NEXT && argument->access == KOSHI_WRITE)
            forest->copies[argument->index].stale = true;
    include(&forest->stale_halos, levels);
}

void koshi_note_new_mesh(KoshiRun *run) {
    for (int k = 0; k < run->model->field_count; k++)
        run->forest->copies[k].stale = true;
    run->forest->stale_halos = koshi_all_levels(run->forest);
    run->forest->halos_are_current = false;
}

// A field that no stencil assigns never travels, as each rank evaluates it on all its blocks.
static void trade_fields(KoshiRun *run, const KoshiRoute *route, KoshiLevels levels, bool only_stale) {
    KoshiForest *forest = run->forest;
    int count = 0;
    for (int k = 0; k < run->model->field_count; k++)
        if (run->model->fields[k].copies > 1 && (forest->copies[k].stale || !only_stale))
            forest->cargo[count++] = (KoshiCargo){run->fields[k].copy[0].buffer, koshi_pool_shape(run, k)};
    koshi_trade(run, route, levels, forest->cargo, count);
}

void koshi_fetch_leaves(KoshiRun *run, KoshiLevels wanted) {
    KoshiForest *forest = run->forest;
    if (!run->ranks.split || !overlap(wanted, forest->stale_halos))
        return;
    trade_fields(run, &forest->halo_route, forest->stale_halos, true);
    forest->stale_halos = (KoshiLevels){0};
    for (int k = 0; k < run->model->field_count; k++)
        forest->copies[k].stale = false;
}

void koshi_note_fluxes(KoshiRun *run, KoshiLevels levels) {
    include(&run->forest->stale_fluxes, levels);
}

void koshi_fetch_fluxes(KoshiRun *run, const KoshiRegion *region, KoshiLevels wanted) {
    KoshiForest *forest = run->forest;
    if (!run->ranks.split || !overlap(wanted, forest->stale_fluxes))
        return;
    KoshiCargo fluxes = {forest->fluxes.buffer,
                         {(int)koshi_type_size(forest->described->real), region->flux_columns,
                          forest->volume / forest->block, .copies = 1}};
    koshi_trade(run, &forest->flux_route, forest->stale_fluxes, &fluxes, 1);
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
static void list_arrivals(KoshiRun *run, int index) {
    KoshiForest *forest = run->forest;
    const KoshiTreeNode *leaf = &forest->tree.nodes[index], *before = forest->before.nodes;
    bool is_child = leaf->before < 0 || before[leaf->before].role == KOSHI_GHOST;
    const KoshiTreeNode *was = &before[is_child ? forest->tree.nodes[leaf->parent].before : leaf->before];
    if (was->role == KOSHI_LEAF)
        koshi_add_parcel(run, &forest->migration, was->owner, leaf->owner,
                         (KoshiBlockParcel){.node = index, .part = forest->whole});
    for (int child = 0; was->role == KOSHI_PARENT && child < forest->shape.family; child++)
        koshi_add_parcel(
            run, &forest->migration, before[was->children + child].owner, leaf->owner,
            (KoshiBlockParcel){.node = index, .piece = (unsigned char)child, .part = part_under(forest, child)});
}

void koshi_plan_migration(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    koshi_clear_route(&forest->migration);
    for (int k = 0; k < forest->tree.count; k++)
        if (forest->tree.nodes[k].role == KOSHI_LEAF)
            list_arrivals(run, k);
    const KoshiBlockParcel *leaving = forest->migration.out.space.data;
    for (int k = 0; k < forest->migration.out.count; k++)
        koshi_need_of(forest, leaving[k].node)->leaves = true;
}

void koshi_migrate(KoshiRun *run) {
    koshi_seal_route(run, &run->forest->migration, true);
    trade_fields(run, &run->forest->migration, koshi_all_levels(run->forest), false);
}
