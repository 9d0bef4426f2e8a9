// The statements that only a refined grid has.
#include "domain/forest/forest.h"
#include "run/calls.h"

void koshi_call_levels(KoshiRun *run, int index, int64_t first, int64_t end) {
    KoshiForest *forest = run->domain->forest;
    KoshiLevels levels = {(int)koshi_clamp_int(first, 0, KOSHI_LEVELS),
                          (int)koshi_clamp_int(end, 0, forest->tree.levels)};
    if (levels.first >= levels.end)
        return;
    koshi_flush_steps(run);
    koshi_pace(run);
    koshi_step_levels(forest, &run->model->regions[index], levels);
}

// A block changes by one level in a round, so a feature that wants more takes several.
void koshi_regrid(KoshiRun *run) {
    KoshiForest *forest = run->domain->forest;
    koshi_flush_steps(run);
    koshi_check_mesh(forest);
    KoshiVerdict verdict = {.falls_short = true};
    for (bool first = true; verdict.falls_short; first = false) {
        koshi_tag_leaves(forest);
        koshi_wait(run); // as queries name cells by their leaves
        verdict = koshi_judge_mesh(forest, first);
        if (verdict.changes)
            koshi_change_mesh(forest, true);
    }
}
