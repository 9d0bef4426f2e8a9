// Halos and steps: all levels at once, or each in turn with two steps for its parent's one (Berger and Colella 1989).
#include "forest/mesh.h"

// Fills the blocks that leaves of these levels read, but for ghosts: other ranks' leaves, and then parents.
static void fill_from_finer(KoshiRun *run, KoshiLevels destinations) {
    const KoshiForest *forest = run->forest;
    int kernel = forest->described->restriction;
    koshi_fetch_leaves(
        run, (KoshiLevels){destinations.first, koshi_has_deep_halos(forest) ? KOSHI_LEVELS : destinations.end + 1});
    if (!koshi_has_deep_halos(forest)) {
        KoshiLevels sources = {destinations.first + 1, (int)koshi_min_int(destinations.end + 1, KOSHI_LEVELS)};
        koshi_launch_tasks(run, kernel, koshi_tasks_of(&forest->restriction, sources), NULL);
        return;
    }
    for (int level = forest->tree.levels - 1; level > destinations.first; level--)
        koshi_launch_tasks(run, kernel, koshi_tasks_of(&forest->restriction, (KoshiLevels){level, level + 1}), NULL);
}

void koshi_fill_halos(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    if (forest->halos_are_current)
        return;
    fill_from_finer(run, koshi_all_levels(forest));
    koshi_launch_tasks(run, forest->described->prolongation,
                       koshi_tasks_of(&forest->prolongation, koshi_all_levels(forest)), NULL);
    forest->halos_are_current = !forest->described->transfers_vary;
}

static void end_call(KoshiRun *run, const KoshiKernel *first, const KoshiKernel *last, KoshiLevels levels) {
    for (const KoshiKernel *kernel = first; kernel <= last; kernel++)
        for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
             argument++)
            if (argument->kind == KOSHI_NEXT && argument->access == KOSHI_WRITE)
                koshi_set_copies(&run->forest->copies[argument->index].present, koshi_next_copies(run, argument->index),
                                 levels);
}

static void launch_step(KoshiRun *run, int kernel, KoshiLevels levels, bool second_of_two) {
    const KoshiForest *forest = run->forest;
    KoshiLaunch launch = run->model->kernels[kernel].launch;
    KoshiTasks tasks = launch == KOSHI_BY_FACES ? koshi_tasks_of(&forest->faces, levels)
                                                : koshi_blocks_of(forest, levels, launch == KOSHI_BY_BLOCKS);
    tasks.first_step = second_of_two;
    if (launch != KOSHI_BY_FACES && forest->ahead.steps_left[levels.first]) {
        koshi_launch_tasks(run, kernel, koshi_tasks_of(&forest->ahead.rims, levels), NULL);
        tasks.count[0] = 0;
    }
    koshi_launch_tasks(run, kernel, tasks, NULL);
}

static void run_region(KoshiRun *run, const KoshiRegion *region, KoshiLevels levels, bool second_of_two) {
    KoshiForest *forest = run->forest;
    const KoshiKernel *kernels = run->model->kernels;
    koshi_go_ahead(run, region, levels);
    for (int k = region->first_kernel, call = k; k < region->first_kernel + region->kernel_count; k++) {
        launch_step(run, k, levels, second_of_two);
        koshi_note_writes(run, &kernels[k], levels);
        if (!kernels[k].ends_call)
            continue;
        end_call(run, &kernels[call], &kernels[k], levels);
        call = k + 1;
    }
    int64_t updates =
        (int64_t)(forest->first_leaf[levels.end] - forest->first_leaf[levels.first]) * forest->volume * region->calls;
    run->cell_updates += updates;
    koshi_note_work(run, (double)updates / (run->ranks.split ? run->ranks.count : 1));
    forest->halos_are_current = false;
}

static void match_fluxes(KoshiRun *run, const KoshiRegion *region, KoshiLevels levels) {
    koshi_fetch_fluxes(run, region, (KoshiLevels){levels.first + 1, levels.end + 1});
    koshi_launch_tasks(run, region->match_kernel, koshi_tasks_of(&run->forest->matches, levels), NULL);
    koshi_note_writes(run, &run->model->kernels[region->match_kernel], levels);
}

// Corrects the leaves of these levels by the fluxes of finer ones, after which their earlier values are of no more use.
static void finish_levels(KoshiRun *run, const KoshiRegion *region, KoshiLevels levels, int end_of_matches) {
    KoshiForest *forest = run->forest;
    if (region->match_kernel >= 0)
        match_fluxes(run, region, (KoshiLevels){levels.first, end_of_matches});
    for (KoshiCopies *copies = forest->copies; copies < forest->copies + run->model->field_count; copies++)
        koshi_set_copies(&copies->earlier, copies->present, (KoshiLevels){levels.first, KOSHI_LEVELS});
    koshi_catch_up(run, region, levels);
}

// Before its first step a level takes its halo from its parent's earlier values, and before its second from their
// mean with the present ones. Slopes there also read the cells under this level, so those are brought up to date.
static void fill_level(KoshiRun *run, int level, bool second_of_two) {
    const KoshiForest *forest = run->forest;
    fill_from_finer(run, (KoshiLevels){level - second_of_two, level + 1});
    if (!level)
        return;
    KoshiTasks tasks = koshi_tasks_of(&forest->prolongation, (KoshiLevels){level - 1, level});
    tasks.only_earlier = !second_of_two;
    koshi_launch_tasks(run, forest->described->prolongation, tasks, NULL);
}

static void subcycle(KoshiRun *run, const KoshiRegion *region, int level, bool second_of_two) {
    KoshiForest *forest = run->forest;
    double start = forest->part_of_step;
    fill_level(run, level, second_of_two);
    run_region(run, region, (KoshiLevels){level, level + 1}, second_of_two);
    if (second_of_two && region->match_kernel >= 0)
        koshi_note_fluxes(run, (KoshiLevels){level, level + 1});
    for (int half = 0; half < 2 && level + 1 < forest->tree.levels; half++) {
        forest->part_of_step = start + ldexp(half, -level - 1);
        subcycle(run, region, level + 1, half);
    }
    forest->part_of_step = start;
    finish_levels(run, region, (KoshiLevels){level, level + 1}, level + 1);
}

void koshi_step_levels(KoshiRun *run, const KoshiRegion *region, KoshiLevels levels) {
    koshi_fill_halos(run);
    run_region(run, region, levels, false);
    if (region->match_kernel >= 0)
        koshi_note_fluxes(run, (KoshiLevels){levels.first + 1, levels.end});
    finish_levels(run, region, levels, levels.end - 1);
}

void koshi_step_blocks(KoshiRun *run, const KoshiRegion *region) {
    if (run->forest->mesh->subcycle)
        subcycle(run, region, 0, false);
    else
        koshi_step_levels(run, region, koshi_all_levels(run->forest));
}
