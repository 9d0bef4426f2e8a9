// Calls of a region that can go ahead are queued, each with a copy of the host's state, and made together.
#include "domain/forest/forest.h"

static size_t moment_size(const KoshiForest *forest) {
    return forest->model->state_size + sizeof forest->engine->anchor;
}

static void remember(KoshiForest *forest, int call) {
    size_t size = moment_size(forest), state = forest->model->state_size;
    char *moment =
        (char *)koshi_reserve(forest->scope, &forest->moments, size * (size_t)(call + 1)) + size * (size_t)call;
    memcpy(moment, forest->engine->state, state);
    memcpy(moment + state, &forest->engine->anchor, size - state);
}

void koshi_recall(KoshiForest *forest, int call) {
    size_t size = moment_size(forest), state = forest->model->state_size;
    const char *moment = (const char *)forest->moments.data + size * (size_t)call;
    memcpy(forest->engine->state, moment, state);
    memcpy(&forest->engine->anchor, moment + state, size - state);
}

void koshi_make_calls(KoshiDomain *domain, const KoshiRegion *region, int calls) {
    KoshiForest *forest = domain->forest;
    if (region->pass_kernel < 0) {
        koshi_step_blocks(forest, region);
        return;
    }
    remember(forest, calls);
    forest->calls = calls;
    for (forest->call = 0; forest->call < calls; forest->call++) {
        koshi_recall(forest, forest->call);
        koshi_step_blocks(forest, region);
    }
    forest->calls = 0;
    koshi_recall(forest, calls);
}

bool koshi_note_forest_call(KoshiDomain *domain, const KoshiRegion *region, int call) {
    if (region->pass_kernel < 0)
        return true;
    remember(domain->forest, call);
    return call + 1 == domain->model->kernels[region->pass_kernel].steps;
}
