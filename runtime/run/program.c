// Opens the device and builds the model's kernels for it.
#include "device/kernel_cache.h"
#include "run/run.h"

#include <errno.h>
#include <stdlib.h>

static bool is_for_fpga(const KoshiModel *model) {
    return strcmp(model->target, "fpga") == 0;
}

static void check_device_suits(KoshiRun *run) {
    const KoshiModel *model = run->model;
    const KoshiDevice *device = &run->device;
    const char *need = model->needs_fp64 && !device->fp64                    ? "double precision"
                       : model->needs_shuffles && !device->nvidia_generation ? "an NVIDIA GPU"
                       : model->needs_cpu && !device->cpu                    ? "a CPU"
                       : is_for_fpga(model) && !device->fpga                 ? "an Intel FPGA or its emulator"
                       : !is_for_fpga(model) && device->fpga                 ? "a CPU or a GPU"
                                                                             : NULL;
    if (need)
        koshi_fail(run, KOSHI_SYSTEM_FAULT, 0,
                   "these kernels need %s, and the device is %s; choose another, or build again for this one", need,
                   device->name);
}

static char *program_text(KoshiRun *run, cl_program_info name) {
    size_t size = 0;
    clGetProgramInfo(run->program, name, 0, NULL, &size);
    char *text = koshi_keep(run, size + 1);
    clGetProgramInfo(run->program, name, size, text, NULL);
    return text;
}

static void check_signature(KoshiRun *run) {
    const KoshiModel *model = run->model;
    const size_t name_at = strlen(KOSHI_SIGNATURE "0123456789abcdef_");
    char *signature = strstr(program_text(run, CL_PROGRAM_KERNEL_NAMES), KOSHI_SIGNATURE);
    if (!signature || strcspn(signature, ";") <= name_at)
        koshi_fail(run, KOSHI_MODEL_FAULT, 0, "the kernel image '%s' was not built from a Koshi model",
                   run->binary_path);
    signature[strcspn(signature, ";")] = '\0';
    if (strcmp(signature + name_at, model->signature + name_at) != 0)
        koshi_fail(run, KOSHI_MODEL_FAULT, 0, "the kernel image '%s' was built from another model, '%s'; this is '%s'",
                   run->binary_path, signature + name_at, model->name);
    if (strcmp(signature, model->signature) != 0)
        koshi_fail(run, KOSHI_MODEL_FAULT, 0,
                   "the kernel image '%s' was built from another schedule or version of '%s'; this one has the "
                   "schedule %s",
                   run->binary_path, model->name, model->schedule);
}

static void check_built_for_ranks(KoshiRun *run) {
    bool for_ranks = strstr(program_text(run, CL_PROGRAM_KERNEL_NAMES), "koshi_built_for_ranks");
    if (run->model->ray_count && for_ranks != run->ranks.split)
        koshi_fail(run, KOSHI_MODEL_FAULT, 0,
                   "the kernel image '%s' sweeps rays on %s; save one for this run, with --save-binary %s mpirun",
                   run->binary_path, for_ranks ? "several ranks" : "one rank", for_ranks ? "and without" : "under");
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
    check_signature(run);
    check_built_for_ranks(run);
}

// KOSHI_EMULATION=exact keeps the hardware's text: its blocking calls, its channel depths and its shift registers.
static const char *emulation_options(KoshiRun *run) {
    const char *emulation = getenv("KOSHI_EMULATION");
    if (run->device.fpga && !run->device.emulated)
        koshi_fail(run, KOSHI_USAGE_FAULT, 0,
                   "%s takes only an image that was built ahead of time; `make aocx` in a directory from `koshi build` "
                   "makes one, and --binary loads it",
                   run->device.name);
    bool exact = emulation && strcmp(emulation, "exact") == 0;
    if (!run->device.emulated)
        return "";
    return exact ? " -DKOSHI_ROLL_CALL=1" : " -DKOSHI_ROLL_CALL=1 -DKOSHI_EMULATED=1 -DKOSHI_DEEP_CHANNELS=1";
}

static void build_source(KoshiRun *run) {
    const KoshiDevice *device = &run->device;
    const char *emulation = emulation_options(run);
    cl_int code;
    run->program = clCreateProgramWithSource(run->context, 1, (const char *[]){run->model->source}, NULL, &code);
    koshi_check_cl(run, code, "loading the kernels");
    // A CPU takes a hundred times as long over a denormal number, and the tail of a wave is full of them.
    char options[384], strides[80] = "";
    if (run->model->wants_strides && !run->saves_binary)
        snprintf(strides, sizeof strides, " -DKOSHI_ROW=%ldL -DKOSHI_PLANE=%ldL", run->box.row, run->box.plane);
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DKOSHI_NVIDIA=%d -DKOSHI_WRAPS_PLANES=%d%s%s%s%s%s",
             device->nvidia_generation, koshi_wraps_planes(run),
             run->ranks.split && run->model->ray_count ? " -DKOSHI_SPLIT=1" : "",
             device->exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             device->gpu ? "" : " -cl-denorms-are-zero", emulation, strides);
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
    int at_once = koshi_kernels_at_once(model);
    if (is_for_fpga(model))
        koshi_size_emulator(at_once);
    if (!koshi_device_choose(run->device_text, model->target, &run->device, &error))
        koshi_fail_with(run, 0, &error);
    koshi_share_devices(run);
    check_device_suits(run);
    if (run->device.emulated && !koshi_take_emulator_threads(at_once, &error))
        koshi_fail_with(run, 0, &error);
    koshi_lay_out(run);
    run->context = clCreateContext(NULL, 1, &run->device.id, NULL, NULL, &code);
    koshi_check_cl(run, code, "starting");
    run->queue = clCreateCommandQueue(run->context, run->device.id, CL_QUEUE_PROFILING_ENABLE, &code);
    koshi_check_cl(run, code, "starting");
    if (run->binary_path)
        load_binary(run);
    else if (model->kernel_count)
        build_source(run);
    if (run->device.emulated)
        koshi_await_autorun(run);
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
    koshi_release_designs(run);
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
    koshi_leave_kernel_cache();
}
