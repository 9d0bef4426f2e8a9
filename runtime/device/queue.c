// The queue's life, its markers and its program.
#include "device/queue.h"

void koshi_check_cl(const KoshiQueue *queue, cl_int code, const char *doing) {
    if (code == CL_SUCCESS)
        return;
    const char *cause = code == CL_MEM_OBJECT_ALLOCATION_FAILURE ? "its memory is full"
                        : code == CL_OUT_OF_HOST_MEMORY          ? "the host's memory is full"
                        : code == CL_OUT_OF_RESOURCES            ? "it ran out of resources"
                        : code == CL_INVALID_WORK_GROUP_SIZE     ? "the schedule's work-groups are too large for it"
                                                                 : "its driver refused";
    koshi_fail(queue->scope, KOSHI_SYSTEM_FAULT, 0, "%s failed while %s: %s (OpenCL error %d)", queue->device->name,
               doing, cause, code);
}

static void close_queue(void *data) {
    KoshiQueue *queue = data;
    queue->held = (KoshiHeld){0};
    while (queue->buffers)
        koshi_free(&(KoshiBuffer *){queue->buffers});
    koshi_release_kernels(queue->kernels);
    koshi_release_kernels(queue->helpers);
    for (int k = 0; k < KOSHI_MARKERS; k++)
        if (queue->markers[k])
            clReleaseEvent(queue->markers[k]);
    for (int k = 0; k < KOSHI_MOST_PARTS && queue->programs[k]; k++)
        clReleaseProgram(queue->programs[k]);
    if (queue->commands)
        clReleaseCommandQueue(queue->commands);
    if (queue->timed_commands)
        clReleaseCommandQueue(queue->timed_commands);
    if (queue->context)
        clReleaseContext(queue->context);
}

void koshi_open_queue(KoshiQueue *queue) {
    cl_int code;
    koshi_defer(queue->scope, close_queue, queue);
    queue->context = clCreateContext(NULL, 1, &queue->device->id, NULL, NULL, &code);
    koshi_check_cl(queue, code, "starting");
    queue->commands = clCreateCommandQueue(queue->context, queue->device->id, 0, &code);
    koshi_check_cl(queue, code, "starting");
    queue->timed_commands = clCreateCommandQueue(queue->context, queue->device->id, CL_QUEUE_PROFILING_ENABLE, &code);
    koshi_check_cl(queue, code, "starting");
}

cl_command_queue koshi_commands(KoshiQueue *queue) {
    KoshiHeld held = queue->held;
    queue->held = (KoshiHeld){0};
    if (held.launch)
        held.launch(held.owner);
    return queue->commands;
}

void koshi_finish(KoshiQueue *queue) {
    koshi_check_cl(queue, clFinish(koshi_commands(queue)), "running a kernel");
}

void koshi_drain(KoshiQueue *queue) {
    if (queue->commands)
        clFinish(queue->commands);
}

KoshiMarker koshi_mark(KoshiQueue *queue) {
    cl_event *event = &queue->markers[++queue->last_marker % KOSHI_MARKERS];
    if (*event)
        clReleaseEvent(*event);
    *event = NULL;
    koshi_check_cl(queue, clEnqueueMarkerWithWaitList(koshi_commands(queue), 0, NULL, event), "running a kernel");
    return queue->last_marker;
}

void koshi_submit(KoshiQueue *queue) {
    koshi_check_cl(queue, clFlush(koshi_commands(queue)), "running a kernel");
}

// If the ring has dropped the marker, a later one stands in for it.
void koshi_await(KoshiQueue *queue, KoshiMarker marker) {
    koshi_submit(queue);
    if (marker)
        koshi_check_cl(queue, clWaitForEvents(1, &queue->markers[marker % KOSHI_MARKERS]), "running a kernel");
}

bool koshi_has_passed(const KoshiQueue *queue, KoshiMarker marker) {
    cl_int status = CL_COMPLETE;
    if (marker)
        clGetEventInfo(queue->markers[marker % KOSHI_MARKERS], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                       &status, NULL);
    return status <= CL_COMPLETE;
}

const char *koshi_build_program(KoshiQueue *queue, const char *source, const char *options) {
    cl_int code;
    cl_program program = queue->programs[queue->program_count++] =
        clCreateProgramWithSource(queue->context, 1, &source, NULL, &code);
    koshi_check_cl(queue, code, "loading the kernels");
    if (clBuildProgram(program, 1, &queue->device->id, options, NULL, NULL) == CL_SUCCESS)
        return NULL;
    size_t size = 0;
    clGetProgramBuildInfo(program, queue->device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = koshi_keep(queue->scope, size + 1);
    clGetProgramBuildInfo(program, queue->device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

bool koshi_load_image(KoshiQueue *queue, const unsigned char *image, size_t size) {
    cl_int code;
    cl_program program = queue->programs[queue->program_count++] =
        clCreateProgramWithBinary(queue->context, 1, &queue->device->id, &size, &image, NULL, &code);
    return code == CL_SUCCESS && clBuildProgram(program, 1, &queue->device->id, "", NULL, NULL) == CL_SUCCESS;
}

const void *koshi_program_image(KoshiQueue *queue, size_t *size) {
    koshi_check_cl(queue, clGetProgramInfo(queue->programs[0], CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL),
                   "saving the kernels");
    unsigned char *image = koshi_keep(queue->scope, *size);
    koshi_check_cl(queue, clGetProgramInfo(queue->programs[0], CL_PROGRAM_BINARIES, sizeof image, &image, NULL),
                   "saving the kernels");
    return image;
}

char *koshi_kernel_names(KoshiQueue *queue) {
    size_t size = 0;
    clGetProgramInfo(queue->programs[0], CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    char *names = koshi_keep(queue->scope, size + 1);
    clGetProgramInfo(queue->programs[0], CL_PROGRAM_KERNEL_NAMES, size, names, NULL);
    return names;
}
