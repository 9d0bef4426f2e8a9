// Starts the kernels of an FPGA's design. They must run at once, so each but the last has a queue of its own. The last
// is in the run's queue, where all that follows waits for it.
#include "run/run.h"

typedef struct KoshiSideQueue {
    struct KoshiSideQueue *next;
    int kernel, unit;
    cl_command_queue queue;
    cl_kernel stage;
} KoshiSideQueue;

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

static void call_roll(KoshiRun *run, const KoshiKernel *kernel) {
    char name[512];
    snprintf(name, sizeof name, "koshi_%s_roll", kernel->name);
    cl_int code;
    cl_kernel roll = clCreateKernel(run->program, name, &code);
    if (code == CL_INVALID_KERNEL_NAME) // an image from aoc has none
        return;
    koshi_check_cl(run, code, "loading a kernel");
    code = clEnqueueTask(run->queue, roll, 0, NULL, NULL);
    clReleaseKernel(roll);
    koshi_check_cl(run, code == CL_SUCCESS ? clFinish(run->queue) : code, "starting");
}

// An emulator's thread that waits for the rest of a parallel command takes other work meanwhile. If that is an autorun
// unit that has yet to start, the command never ends. A roll call is a single task, so it has no such wait.
void koshi_await_autorun(KoshiRun *run) {
    for (int k = 0; k < run->model->kernel_count; k++)
        if (run->model->kernels[k].launch == KOSHI_BY_AUTORUN)
            call_roll(run, &run->model->kernels[k]);
}

static KoshiSideQueue *side_queue(KoshiRun *run, int kernel, int unit) {
    KoshiSideQueue *side = run->side_queues;
    while (side && (side->kernel != kernel || side->unit != unit))
        side = side->next;
    if (side)
        return side;
    side = koshi_keep(run, sizeof *side);
    *side = (KoshiSideQueue){run->side_queues, kernel, unit, NULL, NULL};
    run->side_queues = side;
    cl_int code;
    side->queue = clCreateCommandQueue(run->context, run->device.id, 0, &code);
    koshi_check_cl(run, code, "starting");
    if (run->model->kernels[kernel].launch == KOSHI_AS_STAGES) {
        char name[512];
        snprintf(name, sizeof name, "koshi_%s_%d", run->model->kernels[kernel].name, unit);
        side->stage = clCreateKernel(run->program, name, &code);
        koshi_check_cl(run, code, "loading a kernel");
    }
    return side;
}

static void start_on_side(KoshiRun *run, int kernel) {
    const KoshiKernel *described = &run->model->kernels[kernel];
    for (int unit = 0; described->launch != KOSHI_BY_AUTORUN && unit < units_of(described); unit++) {
        const KoshiSideQueue *side = side_queue(run, kernel, unit);
        cl_int code = clEnqueueTask(side->queue, side->stage ? side->stage : run->kernels[kernel].handle, 1,
                                    &run->before_design, NULL);
        koshi_check_cl(run, code == CL_SUCCESS ? clFlush(side->queue) : code, "launching a kernel");
    }
}

void koshi_start_partners(KoshiRun *run, int first, int last) {
    if (run->before_design)
        clReleaseEvent(run->before_design);
    run->before_design = NULL;
    koshi_check_cl(run, clEnqueueMarkerWithWaitList(run->queue, 0, NULL, &run->before_design), "launching a kernel");
    koshi_check_cl(run, clFlush(run->queue), "launching a kernel");
    for (int kernel = first; kernel < last; kernel++)
        start_on_side(run, kernel);
}

void koshi_release_designs(KoshiRun *run) {
    for (KoshiSideQueue *side = run->side_queues; side; side = side->next) {
        if (side->stage)
            clReleaseKernel(side->stage);
        if (side->queue)
            clReleaseCommandQueue(side->queue);
    }
    if (run->before_design)
        clReleaseEvent(run->before_design);
}
