// Opens the device and builds the model's kernels for it.
#include "domain/box/box.h"
#include "program/interface.h"

#include <errno.h>
#include <stdlib.h>

static bool is_for_fpga(const KoshiModel *model) {
    return strcmp(model->target, "fpga") == 0;
}

static void check_device_suits(KoshiRun *run) {
    const KoshiModel *model = run->model;
    const KoshiDevice *device = run->device;
    const char *need = model->needs_fp64 && !device->fp64                    ? "double precision"
                       : model->needs_shuffles && !device->nvidia_generation ? "an NVIDIA GPU"
                       : model->needs_cpu && !device->cpu                    ? "a CPU"
                       : is_for_fpga(model) && !device->fpga                 ? "an Intel FPGA or its emulator"
                       : !is_for_fpga(model) && device->fpga                 ? "a CPU or a GPU"
                                                                             : NULL;
    if (need)
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0,
                   "these kernels need %s, and the device is %s; choose another, or build again for this one", need,
                   device->name);
}

static void check_signature(KoshiRun *run) {
    const KoshiModel *model = run->model;
    const size_t name_at = strlen(KOSHI_SIGNATURE "0123456789abcdef_");
    char *signature = strstr(koshi_kernel_names(run->queue), KOSHI_SIGNATURE);
    if (!signature || strcspn(signature, ";") <= name_at)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, 0, "the kernel image '%s' was not built from a Koshi model",
                   run->interface->binary_path);
    signature[strcspn(signature, ";")] = '\0';
    if (strcmp(signature + name_at, model->signature + name_at) != 0)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, 0,
                   "the kernel image '%s' was built from another model, '%s'; this is '%s'",
                   run->interface->binary_path, signature + name_at, model->name);
    if (strcmp(signature, model->signature) != 0)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, 0,
                   "the kernel image '%s' was built from another schedule or version of '%s'; this one has the "
                   "schedule %s",
                   run->interface->binary_path, model->name, model->schedule);
}

static void check_built_for_ranks(KoshiRun *run) {
    bool for_ranks = strstr(koshi_kernel_names(run->queue), "koshi_built_for_ranks");
    if (run->model->ray_count && for_ranks != run->domain->split)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, 0,
                   "the kernel image '%s' sweeps rays on %s; save one for this run, with --save-binary %s mpirun",
                   run->interface->binary_path, for_ranks ? "several ranks" : "one rank",
                   for_ranks ? "and without" : "under");
}

static void load_binary(KoshiRun *run) {
    FILE *file = fopen(run->interface->binary_path, "rb");
    if (!file)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, 0, "cannot read the kernel image '%s': %s",
                   run->interface->binary_path, strerror(errno));
    long length = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    size_t size = length > 0 ? (size_t)length : 0;
    unsigned char *image = malloc(size + 1);
    rewind(file);
    bool loaded = image && size && fread(image, 1, size, file) == size && koshi_load_image(run->queue, image, size);
    free(image);
    fclose(file);
    if (!loaded)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, 0, "'%s' is not a kernel image for %s", run->interface->binary_path,
                   run->device->name);
    check_signature(run);
    check_built_for_ranks(run);
}

// KOSHI_EMULATION=exact keeps the hardware's text: its blocking calls, its channel depths and its shift registers.
static const char *emulation_options(KoshiRun *run) {
    const char *emulation = getenv("KOSHI_EMULATION");
    if (run->device->fpga && !run->device->emulated)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0,
                   "%s takes only an image that was built ahead of time; `make aocx` in a directory from `koshi build` "
                   "makes one, and --binary loads it",
                   run->device->name);
    bool exact = emulation && strcmp(emulation, "exact") == 0;
    if (!run->device->emulated)
        return "";
    return exact ? " -DKOSHI_ROLL_CALL=1" : " -DKOSHI_ROLL_CALL=1 -DKOSHI_EMULATED=1 -DKOSHI_DEEP_CHANNELS=1";
}

static void build_part(KoshiRun *run, int part, const char *options) {
    const char *source = koshi_source_of_part(run->scope, run->model->source, part, run->interface->parts.count);
    const char *log = koshi_build_program(run->queue, source, options);
    if (log)
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0,
                   "%s could not build the kernels. This is a bug in Koshi or in the driver, not in the model; "
                   "--schedule plain may avoid it. The driver says:\n%s",
                   run->device->name, log);
}

static void build_source(KoshiRun *run) {
    const KoshiDevice *device = run->device;
    const char *emulation = emulation_options(run);
    // A CPU takes a hundred times as long over a denormal number, and the tail of a wave is full of them.
    char options[384], strides[120] = "";
    if (run->model->wants_strides && !run->interface->saves_binary)
        snprintf(strides, sizeof strides, " -DKOSHI_ROW=%ldL -DKOSHI_PLANE=%ldL -DKOSHI_VOLUME=%ldL",
                 run->domain->box.row, run->domain->box.plane, run->domain->box.volume);
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DKOSHI_NVIDIA=%d -DKOSHI_BY_CORES=%d%s%s%s%s%s",
             device->nvidia_generation, koshi_works_by_cores(run->domain),
             run->domain->split && run->model->ray_count ? " -DKOSHI_SPLIT=1" : "",
             device->exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             device->gpu ? "" : " -cl-denorms-are-zero", emulation, strides);
    KoshiParts *parts = &run->interface->parts;
    build_part(run, parts->own, options);
    if (parts->own)
        return;
    koshi_await_builders(parts);
    for (int part = 1; part < parts->count; part++)
        build_part(run, part, options);
}

void koshi_open_device(KoshiRun *run) {
    const KoshiModel *model = run->model;
    KoshiError error;
    int at_once = koshi_kernels_at_once(model);
    if (is_for_fpga(model))
        koshi_size_emulator(at_once);
    if (!koshi_device_choose(run->interface->device_text, model->target, run->device, &error))
        koshi_fail_with(run->scope, 0, &error);
    koshi_share_devices(run->ranks, run->interface->device_text, run->device);
    check_device_suits(run);
    if (run->device->emulated && !koshi_take_emulator_threads(at_once, &error))
        koshi_fail_with(run->scope, 0, &error);
    for (int k = 0; k < model->domain_count; k++)
        koshi_lay_out(&run->engine->domains[k]);
    if (run->interface->parts.own)
        koshi_pass_gate(&run->interface->parts);
    koshi_open_queue(run->queue);
    koshi_pass_gate(&run->interface->parts);
    if (run->interface->binary_path)
        load_binary(run);
    else if (model->kernel_count)
        build_source(run);
    if (run->device->emulated)
        koshi_await_autorun(run->engine);
}

void koshi_save_binary(KoshiRun *run, const char *path) {
    size_t size = 0;
    const void *image = koshi_program_image(run->queue, &size);
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(image, 1, size, file) == size;
    if (!file || fclose(file) != 0 || !written)
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "cannot write '%s': %s", path, strerror(errno));
}
