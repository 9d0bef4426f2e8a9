// Opens the device and builds the model's kernels for it.
#include "run/run.h"

#include <errno.h>
#include <stdlib.h>

static void check_device_suits(KoshiRun *run) {
    const KoshiModel *model = run->model;
    const KoshiDevice *device = &run->device;
    const char *need = model->needs_fp64 && !device->fp64                    ? "double precision"
                       : model->needs_shuffles && !device->nvidia_generation ? "an NVIDIA GPU"
                       : model->needs_cpu && !device->cpu                    ? "a CPU"
                                                                             : NULL;
    if (need)
        koshi_fail(run, KOSHI_SYSTEM_FAULT, 0,
                   "these kernels need %s, and the device is %s; choose another, or build again for this one", need,
                   device->name);
}

static void load_binary(KoshiRun *run) {
    FILE *file = fopen(run->binary_path, "rb");
    if (!file)
        koshi_fail(run, KOSHI_MODEL_FAULT, 0, "cannot read the kernel image '%s': %s", run->binary_path,
                   strerror(errno));
    long length = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    size_t size = length > 0 ? (size_t)length : 0;
    unsigned char *image = malloc(size + 1);
    rewind(file);
    cl_int code = CL_INVALID_BINARY;
    if (image && size && fread(image, 1, size, file) == size)
        run->program = clCreateProgramWithBinary(run->context, 1, &run->device.id, &size,
                                                 (const unsigned char *[]){image}, NULL, &code);
    free(image);
    fclose(file);
    if (code != CL_SUCCESS || clBuildProgram(run->program, 1, &run->device.id, "", NULL, NULL) != CL_SUCCESS)
        koshi_fail(run, KOSHI_MODEL_FAULT, 0, "'%s' is not a kernel image for %s", run->binary_path, run->device.name);
    cl_kernel signature = clCreateKernel(run->program, run->model->signature, &code);
    if (code != CL_SUCCESS)
        koshi_fail(run, KOSHI_MODEL_FAULT, 0, "the kernel image '%s' was built from another model or schedule",
                   run->binary_path);
    clReleaseKernel(signature);
}

static void build_source(KoshiRun *run) {
    const KoshiDevice *device = &run->device;
    cl_int code;
    run->program = clCreateProgramWithSource(run->context, 1, (const char *[]){run->model->source}, NULL, &code);
    koshi_check_cl(run, code, "loading the kernels");
    // A CPU takes a hundred times as long over a denormal number, and the tail of a wave is full of them.
    char options[256];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DKOSHI_NVIDIA=%d%s%s", device->nvidia_generation,
             device->exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             device->gpu ? "" : " -cl-denorms-are-zero");
    if (clBuildProgram(run->program, 1, &device->id, options, NULL, NULL) == CL_SUCCESS)
        return;
    size_t size = 0;
    clGetProgramBuildInfo(run->program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = koshi_keep(run, size + 1);
    clGetProgramBuildInfo(run->program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    koshi_fail(run, KOSHI_SYSTEM_FAULT, 0,
               "%s could not build the kernels. This is a bug in Koshi or in the driver, not in the model; "
               "--schedule plain may avoid it. The driver says:\n%s",
               device->name, log);
}

void koshi_open_device(KoshiRun *run) {
    const KoshiModel *model = run->model;
    KoshiError error;
    cl_int code;
    if (!koshi_device_choose(run->device_text, strcmp(model->target, "cpu") == 0, &run->device, &error))
        koshi_fail_with(run, 0, &error);
    check_device_suits(run);
    koshi_lay_out(run);
    run->context = clCreateContext(NULL, 1, &run->device.id, NULL, NULL, &code);
    koshi_check_cl(run, code, "starting");
    run->queue = clCreateCommandQueue(run->context, run->device.id, CL_QUEUE_PROFILING_ENABLE, &code);
    koshi_check_cl(run, code, "starting");
    if (run->binary_path)
        load_binary(run);
    else if (model->kernel_count)
        build_source(run);
}

void koshi_save_binary(KoshiRun *run, const char *path) {
    size_t size = 0;
    koshi_check_cl(run, clGetProgramInfo(run->program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL),
                   "saving the kernels");
    unsigned char *image = koshi_keep(run, size);
    koshi_check_cl(run, clGetProgramInfo(run->program, CL_PROGRAM_BINARIES, sizeof image, &image, NULL),
                   "saving the kernels");
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(image, 1, size, file) == size;
    if (!file || fclose(file) != 0 || !written)
        koshi_fail(run, KOSHI_SYSTEM_FAULT, 0, "cannot write '%s': %s", path, strerror(errno));
}

static void release_kernels(KoshiLoadedKernel *kernels, int count) {
    for (int k = 0; kernels && k < count; k++)
        if (kernels[k].handle)
            clReleaseKernel(kernels[k].handle);
}

void koshi_close_device(KoshiRun *run) {
    if (run->queue)
        clFinish(run->queue);
    koshi_release_storage(run);
    release_kernels(run->kernels, run->model->kernel_count);
    release_kernels(run->helpers, KOSHI_HELPERS);
    if (run->marker)
        clReleaseEvent(run->marker);
    if (run->program)
        clReleaseProgram(run->program);
    if (run->queue)
        clReleaseCommandQueue(run->queue);
    if (run->context)
        clReleaseContext(run->context);
}
