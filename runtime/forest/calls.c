// Calls of a region that can go ahead are queued, each with a copy of the host's state, and made together.
#include "forest/mesh.h"

static size_t moment_size(const KoshiRun *run) {
    return run->model->state_size + sizeof run->advance.anchor;
}

static void remember(KoshiRun *run, int call) {
    size_t size = moment_size(run), state = run->model->state_size;
    char *moment =
        (char *)koshi_make_space(run, &run->forest->moments, size * (size_t)(call + 1)) + size * (size_t)call;
    memcpy(moment, run->state, state);
    memcpy(moment + state, &run->advance.anchor, size - state);
}

void koshi_recall(KoshiRun *run, int call) {
    size_t size = moment_size(run), state = run->model->state_size;
    const char *moment = (const char *)run->forest->moments.data + size * (size_t)call;
    memcpy(run->state, moment, state);
    memcpy(&run->advance.anchor, moment + state, size - state);
}

void koshi_make_calls(KoshiRun *run, const KoshiRegion *region, int calls) {
    KoshiForest *forest = run->forest;
    remember(run, calls);
    forest->calls = calls;
    for (forest->call = 0; forest->call < calls; forest->call++) {
        koshi_recall(run, forest->call);
        koshi_step_blocks(run, region);
    }
    forest->calls = 0;
    koshi_recall(run, calls);
}

void koshi_call_blocks(KoshiRun *run, int index) {
    const KoshiRegion *region = &run->model->regions[index];
    koshi_join_queue(run, region);
    if (region->pass_kernel < 0) {
        koshi_step_blocks(run, region);
        return;
    }
    remember(run, run->queued_steps);
    if (++run->queued_steps == run->model->kernels[region->pass_kernel].steps)
        koshi_flush_steps(run);
}

void koshi_call_levels(KoshiRun *run, int index, int64_t first, int64_t end) {
    KoshiLevels levels = {(int)koshi_clamp_int(first, 0, KOSHI_LEVELS),
                          (int)koshi_clamp_int(end, 0, run->forest->tree.levels)};
    if (levels.first >= levels.end)
        return;
    koshi_flush_steps(run);
    koshi_pace(run);
    koshi_step_levels(run, &run->model->regions[index], levels);
}
