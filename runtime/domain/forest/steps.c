// Halos and steps: all levels at once, or each in turn with two steps for its parent's one (Berger and Colella 1989).
#include "domain/forest/forest.h"

// Fills the blocks that leaves of these levels read, but for ghosts: other ranks' leaves, and then parents.
static void fill_from_finer(KoshiForest *forest, KoshiLevels destinations) {
    int kernel = forest->described->restriction;
    koshi_fetch_leaves(
        forest, (KoshiLevels){destinations.first, koshi_has_deep_halos(forest) ? KOSHI_LEVELS : destinations.end + 1});
    if (!koshi_has_deep_halos(forest)) {
        KoshiLevels sources = {destinations.first + 1, (int)koshi_min_int(destinations.end + 1, KOSHI_LEVELS)};
        koshi_launch_tasks(forest, kernel, koshi_tasks_of(&forest->restriction, sources), NULL);
        return;
    }
    for (int level = forest->tree.levels - 1; level > destinations.first; level--)
        koshi_launch_tasks(forest, kernel, koshi_tasks_of(&forest->restriction, (KoshiLevels){level, level + 1}), NULL);
}

void koshi_fill_halos(KoshiForest *forest) {
    if (forest->halos_are_current)
        return;
    fill_from_finer(forest, koshi_all_levels(forest));
    koshi_launch_tasks(forest, forest->described->prolongation,
                       koshi_tasks_of(&forest->prolongation, koshi_all_levels(forest)), NULL);
    forest->halos_are_current = !forest->described->transfers_vary;
}

static void end_call(KoshiForest *forest, const KoshiKernel *first, const KoshiKernel *last, KoshiLevels levels) {
    for (const KoshiKernel *kernel = first; kernel <= last; kernel++)
        for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
             argument++)
            if (argument->version == KOSHI_NEXT && argument->access == KOSHI_WRITE)
                koshi_set_copies(&forest->copies[argument->index].present, koshi_next_copies(forest, argument->index),
                                 levels);
}

static void launch_step(KoshiForest *forest, int kernel, KoshiLevels levels, bool second_of_two) {
    KoshiLaunch launch = forest->model->kernels[kernel].launch;
    KoshiTasks tasks = launch == KOSHI_BY_FACES ? koshi_tasks_of(&forest->faces, levels)
                                                : koshi_blocks_of(forest, levels, launch == KOSHI_BY_BLOCKS);
    tasks.first_step = second_of_two;
    if (launch != KOSHI_BY_FACES && forest->ahead.steps_left[levels.first]) {
        koshi_launch_tasks(forest, kernel, koshi_tasks_of(&forest->ahead.rims, levels), NULL);
        tasks.count[0] = 0;
    }
    koshi_launch_tasks(forest, kernel, tasks, NULL);
}

static void run_region(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels, bool second_of_two) {
    const KoshiKernel *kernels = forest->model->kernels;
    koshi_go_ahead(forest, region, levels);
    for (int k = region->first_kernel, call = k; k < region->first_kernel + region->kernel_count; k++) {
        launch_step(forest, k, levels, second_of_two);
        koshi_note_writes(forest, &kernels[k], levels);
        if (!kernels[k].ends_call)
            continue;
        end_call(forest, &kernels[call], &kernels[k], levels);
        call = k + 1;
    }
    int64_t updates =
        (int64_t)(forest->first_leaf[levels.end] - forest->first_leaf[levels.first]) * forest->volume * region->calls;
    forest->engine->cell_updates += updates;
    koshi_note_work(forest->engine, (double)updates / (forest->domain->split ? forest->ranks->count : 1));
    forest->halos_are_current = false;
}

static void match_fluxes(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels) {
    koshi_fetch_fluxes(forest, region, (KoshiLevels){levels.first + 1, levels.end + 1});
    koshi_launch_tasks(forest, region->match_kernel, koshi_tasks_of(&forest->matches, levels), NULL);
    koshi_note_writes(forest, &forest->model->kernels[region->match_kernel], levels);
}

// Corrects the leaves of these levels by the fluxes of finer ones, after which their earlier values are of no more use.
static void finish_levels(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels, int end_of_matches) {
    if (region->match_kernel >= 0)
        match_fluxes(forest, region, (KoshiLevels){levels.first, end_of_matches});
    for (KoshiCopies *copies = forest->copies; copies < forest->copies + forest->model->field_count; copies++)
        koshi_set_copies(&copies->earlier, copies->present, (KoshiLevels){levels.first, KOSHI_LEVELS});
    koshi_catch_up(forest, region, levels);
}

// Before its first step a level takes its halo from its parent's earlier values, and before its second from their
// mean with the present ones. Slopes there also read the cells under this level, so those are brought up to date.
static void fill_level(KoshiForest *forest, int level, bool second_of_two) {
    fill_from_finer(forest, (KoshiLevels){level - second_of_two, level + 1});
    if (!level)
        return;
    KoshiTasks tasks = koshi_tasks_of(&forest->prolongation, (KoshiLevels){level - 1, level});
    tasks.only_earlier = !second_of_two;
    koshi_launch_tasks(forest, forest->described->prolongation, tasks, NULL);
}

static void subcycle(KoshiForest *forest, const KoshiRegion *region, int level, bool second_of_two) {
    double start = forest->part_of_step;
    fill_level(forest, level, second_of_two);
    run_region(forest, region, (KoshiLevels){level, level + 1}, second_of_two);
    if (second_of_two && region->match_kernel >= 0)
        koshi_note_fluxes(forest, (KoshiLevels){level, level + 1});
    for (int half = 0; half < 2 && level + 1 < forest->tree.levels; half++) {
        forest->part_of_step = start + ldexp(half, -level - 1);
        subcycle(forest, region, level + 1, half);
    }
    forest->part_of_step = start;
    finish_levels(forest, region, (KoshiLevels){level, level + 1}, level + 1);
}

void koshi_step_levels(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels) {
    koshi_fill_halos(forest);
    run_region(forest, region, levels, false);
    if (region->match_kernel >= 0)
        koshi_note_fluxes(forest, (KoshiLevels){levels.first + 1, levels.end});
    finish_levels(forest, region, levels, levels.end - 1);
}

void koshi_step_blocks(KoshiForest *forest, const KoshiRegion *region) {
    if (forest->mesh->subcycle)
        subcycle(forest, region, 0, false);
    else
        koshi_step_levels(forest, region, koshi_all_levels(forest));
}
