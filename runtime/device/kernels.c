// Kernels, their arguments and their launches.
#include "device/queue.h"

static cl_kernel create_kernel(const KoshiQueue *queue, const char *name, cl_int *code) {
    cl_kernel kernel = NULL;
    *code = CL_INVALID_KERNEL_NAME;
    for (int k = 0; k < queue->program_count && *code == CL_INVALID_KERNEL_NAME; k++)
        kernel = clCreateKernel(queue->programs[k], name, code);
    return kernel;
}

static KoshiLoadedKernel *load(KoshiQueue *queue, const char *name, KoshiLoadedKernel **list) {
    KoshiLoadedKernel *kernel = koshi_keep(queue->scope, sizeof *kernel);
    cl_int code;
    *kernel = (KoshiLoadedKernel){queue, .next = *list, .handle = create_kernel(queue, name, &code)};
    koshi_check_cl(queue, code, "loading a kernel");
    return *list = kernel;
}

KoshiLoadedKernel *koshi_load_kernel(KoshiQueue *queue, const char *name) {
    return load(queue, name, &queue->kernels);
}

void koshi_pass(const KoshiLoadedKernel *kernel, int place, KoshiPassed argument) {
    cl_int code = clSetKernelArg(kernel->handle, (cl_uint)place, argument.size,
                                 argument.value ? argument.value : &(cl_mem){NULL});
    koshi_check_cl(kernel->queue, code, "passing a kernel its arguments");
}

static double seconds_running(cl_event event) {
    cl_ulong start = 0, end = 0;
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    return 1e-9 * (double)(end - start);
}

// Some drivers finish building a kernel at its first launch. That wait is not computing time.
void koshi_enqueue(KoshiLoadedKernel *kernel, const int group[2], const size_t groups[3]) {
    KoshiQueue *queue = kernel->queue;
    size_t local[3] = {(size_t)group[0], (size_t)group[1], 1},
           global[3] = {groups[0] * local[0], groups[1] * local[1], groups[2]};
    cl_event first = NULL;
    if (!kernel->launched)
        koshi_finish(queue);
    double before = kernel->launched ? 0 : koshi_seconds();
    cl_int code =
        clEnqueueNDRangeKernel(kernel->launched ? koshi_commands(queue) : queue->timed_commands, kernel->handle, 3,
                               NULL, global, local, 0, NULL, kernel->launched ? NULL : &first);
    koshi_check_cl(queue, code, "launching a kernel");
    if (!first)
        return;
    code = clWaitForEvents(1, &first);
    queue->building += fmax(koshi_seconds() - before - seconds_running(first), 0);
    clReleaseEvent(first);
    kernel->launched = true;
    koshi_check_cl(queue, code, "running a kernel");
}

void koshi_launch_helper(KoshiQueue *queue, const char *name, const int group[2], const size_t groups[3],
                         const KoshiPassed *arguments) {
    KoshiLoadedKernel *kernel = queue->helpers;
    while (kernel && kernel->helper != name)
        kernel = kernel->next;
    kernel = kernel ? kernel : load(queue, name, &queue->helpers);
    kernel->helper = name;
    for (int k = 0; arguments[k].size; k++)
        koshi_pass(kernel, k, arguments[k]);
    koshi_enqueue(kernel, group, groups);
}

void koshi_start_beside(KoshiLoadedKernel *kernel, KoshiMarker marker) {
    KoshiQueue *queue = kernel->queue;
    cl_int code = CL_SUCCESS;
    if (!kernel->side_queue)
        kernel->side_queue = clCreateCommandQueue(queue->context, queue->device->id, 0, &code);
    koshi_check_cl(queue, code, "starting");
    code = clEnqueueTask(kernel->side_queue, kernel->handle, 1, &queue->markers[marker % KOSHI_MARKERS], NULL);
    koshi_check_cl(queue, code == CL_SUCCESS ? clFlush(kernel->side_queue) : code, "launching a kernel");
}

void koshi_run_if_present(KoshiQueue *queue, const char *name) {
    cl_int code;
    cl_kernel kernel = create_kernel(queue, name, &code);
    if (code == CL_INVALID_KERNEL_NAME)
        return;
    koshi_check_cl(queue, code, "loading a kernel");
    code = clEnqueueTask(queue->commands, kernel, 0, NULL, NULL);
    clReleaseKernel(kernel);
    koshi_check_cl(queue, code == CL_SUCCESS ? clFinish(queue->commands) : code, "starting");
}

void koshi_release_kernels(const KoshiLoadedKernel *list) {
    for (; list; list = list->next) {
        clReleaseKernel(list->handle);
        if (list->side_queue)
            clReleaseCommandQueue(list->side_queue);
    }
}
