// Starts the kernels of an FPGA's design. They must run at once, so each but the last has a queue of its own. The last
// is in the run's queue, where all that follows waits for it.
#include "domain/engine.h"

static int units_of(const KoshiKernel *kernel) {
    bool arrayed = kernel->launch == KOSHI_AS_STAGES || kernel->launch == KOSHI_BY_AUTORUN;
    return arrayed ? kernel->tile[0] * kernel->tile[1] * kernel->tile[2] : kernel->launch == KOSHI_AS_TASK;
}

int koshi_kernels_at_once(const KoshiModel *model) {
    int count = 0;
    for (int k = 0; k < model->kernel_count; k++)
        count += units_of(&model->kernels[k]);
    return count;
}

// An emulator's thread that waits for the rest of a parallel command takes other work meanwhile. If that is an autorun
// unit that has yet to start, the command never ends. A roll call is a single task, so it has no such wait. An image
// from aoc has none.
void koshi_await_autorun(KoshiEngine *engine) {
    for (int k = 0; k < engine->model->kernel_count; k++) {
        char name[512];
        snprintf(name, sizeof name, "koshi_%s_roll", engine->model->kernels[k].name);
        if (engine->model->kernels[k].launch == KOSHI_BY_AUTORUN)
            koshi_run_if_present(engine->queue, name);
    }
}

static KoshiLoadedKernel *unit_of(KoshiEngine *engine, int index, int unit) {
    const KoshiKernel *kernel = &engine->model->kernels[index];
    KoshiKernelState *state = &engine->kernels[index];
    if (kernel->launch != KOSHI_AS_STAGES)
        return state->loaded;
    if (!state->stages)
        state->stages = koshi_keep(engine->queue->scope, sizeof(KoshiLoadedKernel *) * (size_t)units_of(kernel));
    if (!state->stages[unit]) {
        char name[512];
        snprintf(name, sizeof name, "koshi_%s_%d", kernel->name, unit);
        state->stages[unit] = koshi_load_kernel(engine->queue, name);
    }
    return state->stages[unit];
}

void koshi_start_partners(KoshiEngine *engine, int first, int last) {
    const KoshiKernel *kernels = engine->model->kernels;
    KoshiMarker before = koshi_mark(engine->queue);
    koshi_submit(engine->queue);
    for (int k = first; k < last; k++)
        for (int unit = 0; kernels[k].launch != KOSHI_BY_AUTORUN && unit < units_of(&kernels[k]); unit++)
            koshi_start_beside(unit_of(engine, k, unit), before);
}
