// From the options and the machine's devices to what the planner tunes for.
#include "device/devices.h"
#include "driver/driver.h"

#include <stdio.h>

enum { MOST_LOCAL_BYTES = 48 << 10, PORTABLE_LOCAL_BYTES = 32 << 10, TYPICAL_GPU_UNITS = 132 };

static Target any_device(TargetKind kind) {
    return (Target){kind, .fp64 = true, .units = kind == TARGET_GPU ? TYPICAL_GPU_UNITS : 8,
                    .local_bytes = PORTABLE_LOCAL_BYTES, .largest_group = 256};
}

// The gpu target on a CPU gets the kernels that a GPU would: that is how they are tested.
static Target for_device(TargetKind kind, const KoshiDevice *device) {
    return (Target){kind,
                    .fp64 = device->fp64,
                    .shuffles = device->nvidia_generation >= 7,
                    .units = kind == TARGET_GPU && device->cpu ? TYPICAL_GPU_UNITS : device->units,
                    .local_bytes = (int)MIN(device->local_memory, MOST_LOCAL_BYTES),
                    .largest_group = MIN(device->largest_group, 1024)};
}

static void fail_with(Diagnostics *diagnostics, const KoshiError *error) {
    diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, text_format("%s", error->text))->status = error->status;
}

static bool wants_cpu(const Options *options, const Schedule *schedule) {
    return options->target ? text_equal(options->target, "cpu") : schedule->kind == SCHEDULE_CPU;
}

static bool wants_gpu(const Options *options, const Schedule *schedule) {
    return options->target ? text_equal(options->target, "gpu")
                           : schedule->kind >= SCHEDULE_TILED && schedule->kind <= SCHEDULE_RESIDENT;
}

bool choose_machine(const Options *options, const Schedule *schedule, Machine *machine, Diagnostics *diagnostics) {
    bool cpu = wants_cpu(options, schedule), gpu = wants_gpu(options, schedule);
    *machine = (Machine){.target = any_device(gpu ? TARGET_GPU : TARGET_CPU)};
    if (options->portable || (options->command == COMMAND_CHECK && !options->device))
        return true;
    KoshiDevice device;
    KoshiError error;
    if (!koshi_device_choose(options->device, cpu || schedule->kind == SCHEDULE_CPU, &device, &error)) {
        // Code can be written on a machine that could not run it.
        bool needed = options->command == COMMAND_RUN || options->device;
        if (needed)
            fail_with(diagnostics, &error);
        return !needed;
    }
    if (schedule->kind == SCHEDULE_CPU && !device.cpu) {
        diagnose_usage(diagnostics, "--schedule cpu needs a CPU device, and %s is not one", device.name);
        return false;
    }
    TargetKind kind = gpu || (!cpu && !device.cpu) ? TARGET_GPU : TARGET_CPU;
    *machine = (Machine){for_device(kind, &device), text_format("%s", device.name), device.index};
    return true;
}

bool list_devices(Diagnostics *diagnostics) {
    KoshiDevice *devices = NEW_ARRAY(KoshiDevice, KOSHI_MOST_DEVICES), best;
    KoshiError error;
    int count;
    if (!koshi_devices_list(devices, &count, &error) || !koshi_device_choose(NULL, false, &best, &error)) {
        fail_with(diagnostics, &error);
        return false;
    }
    for (const KoshiDevice *device = devices; device < devices + count; device++)
        printf("%d  %s  %s (%s): %d units, %.1f GB%s%s\n", device->index, device->cpu ? "cpu" : "gpu", device->name,
               device->platform, device->units, (double)device->memory / 1e9, device->fp64 ? ", f64" : "",
               device->index == best.index ? "  [default]" : "");
    return true;
}
