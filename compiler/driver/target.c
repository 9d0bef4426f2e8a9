// From the options and the machine's devices to what the planner tunes for.
#include "device/devices.h"
#include "driver/driver.h"
#include "fpga/design.h"

#include <stdio.h>

enum { MOST_LOCAL_BYTES = 48 << 10, MOST_ARGUMENT_BYTES = 4096 };
enum { MOST_CACHE_BYTES = 32 << 20 }; // a larger one is far from its cores, and slow

// The gpu target on a CPU gets the kernels that a GPU would: that is how they are tested.
static Target for_device(TargetKind kind, const KoshiDevice *device) {
    Target target = typical_target(kind);
    target.fp64 = device->fp64;
    target.shuffles = device->nvidia_generation >= 7;
    target.units = kind == TARGET_GPU && device->cpu ? target.units : device->units;
    target.local_bytes = (int)MIN(device->local_memory, MOST_LOCAL_BYTES);
    target.cache_bytes = (int)MIN(device->cache, MOST_CACHE_BYTES);
    target.has_wide_vectors = device->vector_floats >= 16;
    target.runs_on_cpu = device->cpu;
    target.largest_group = MIN(device->largest_group, 1024);
    target.argument_bytes = MIN(device->argument_bytes, MOST_ARGUMENT_BYTES);
    return target;
}

// -1 if neither the options nor the schedule says.
static int wanted_target(const Options *options, const Request *request) {
    for (TargetKind kind = TARGET_CPU; options->target && kind <= TARGET_FPGA; kind++)
        if (text_equal(options->target, target_name(kind)))
            return (int)kind;
    unsigned targets = options->board || options->clock ? ON_FPGA : requested_targets(request);
    return targets & (targets - 1) ? -1 : g_bit_nth_lsf(targets, -1);
}

// An image must suit the board, so nothing of it depends on the device that happens to be here.
static bool choose_board(const Options *options, const Request *request, Target *target, Diagnostics *diagnostics) {
    const Board *named = board_named(options->board);
    char *end = NULL;
    double megahertz = options->clock ? g_ascii_strtod(options->clock, &end) : 0;
    if (!named)
        diagnose_usage(diagnostics, "unknown board '%s': there are %s", options->board, text_join(board_names(), ", "));
    else if (end && (*end || !(megahertz >= 1 && megahertz <= 2000)))
        diagnose_usage(diagnostics, "--clock takes megahertz, from 1 to 2000, not '%s'", options->clock);
    else if (!(requested_targets(request) & ON_FPGA))
        diagnose_usage(diagnostics, "--schedule %s is not for the fpga target", options->schedule);
    if (!named || diagnostics_status(diagnostics) != KOSHI_OK)
        return false;
    Board *board = arena_copy(named, sizeof *named);
    board->megahertz = end ? megahertz : board->megahertz;
    *target = typical_target(TARGET_FPGA);
    target->board = board;
    return true;
}

static bool suits_device(const Options *options, const Request *request, TargetKind kind, const KoshiDevice *device,
                         Diagnostics *diagnostics) {
    if (requested_targets(request) == ON_CPU && !device->cpu)
        diagnose_usage(diagnostics, "--schedule cpu needs a CPU device, and %s is not one", device->name);
    else if ((kind == TARGET_FPGA) != device->fpga && options->device)
        diagnose_usage(diagnostics, "the %s target can't run on %s", target_name(kind), device->name);
    return diagnostics_status(diagnostics) == KOSHI_OK;
}

static bool choose_device(const Options *options, const Request *request, int wanted, Machine *machine,
                          Diagnostics *diagnostics) {
    KoshiDevice device;
    KoshiError error;
    const char *target = requested_targets(request) == ON_CPU ? "cpu" : wanted < 0 ? NULL : target_name(wanted);
    if (!koshi_device_choose(options->device, target, &device, &error)) {
        // Code can be written on a machine that could not run it.
        bool needed = options->command == COMMAND_RUN || options->command == COMMAND_TUNE || options->device;
        if (needed)
            diagnose_command(diagnostics, error.status, "%s", error.text);
        return !needed;
    }
    TargetKind kind = wanted >= 0   ? (TargetKind)wanted
                      : device.fpga ? TARGET_FPGA
                      : device.cpu  ? TARGET_CPU
                                    : TARGET_GPU;
    *machine = (Machine){for_device(kind, &device), text_format("%s", device.name), device.index,
                         text_format("%s", device.driver)};
    return suits_device(options, request, kind, &device, diagnostics);
}

bool needs_device(const Options *options, const Request *request) {
    return options->device || options->command == COMMAND_RUN ||
           (!options->portable && options->command != COMMAND_CHECK && wanted_target(options, request) != TARGET_FPGA);
}

bool choose_machine(const Options *options, const Request *request, Machine *machine, Diagnostics *diagnostics) {
    int wanted = wanted_target(options, request);
    *machine = (Machine){.target = typical_target(wanted < 0 ? TARGET_CPU : (TargetKind)wanted)};
    if (needs_device(options, request) && !choose_device(options, request, wanted, machine, diagnostics))
        return false;
    if (machine->target.kind == TARGET_FPGA)
        return choose_board(options, request, &machine->target, diagnostics);
    if (options->board || options->clock || requested_targets(request) == ON_FPGA)
        diagnose_usage(diagnostics, "%s is only for the fpga target",
                       options->board   ? "--board"
                       : options->clock ? "--clock"
                                        : text_format("--schedule %s", options->schedule));
    return diagnostics_status(diagnostics) == KOSHI_OK;
}

void list_devices(Diagnostics *diagnostics) {
    KoshiDevice *devices = NEW_ARRAY(KoshiDevice, KOSHI_MOST_DEVICES), best;
    KoshiError error;
    int count;
    if (!koshi_devices_list(devices, true, &count, &error) || !koshi_device_choose(NULL, NULL, &best, &error)) {
        diagnose_command(diagnostics, error.status, "%s", error.text);
        return;
    }
    for (const KoshiDevice *device = devices; device < devices + count; device++)
        printf("%d  %s  %s (%s): %d units, %.1f GB%s%s\n", device->index,
               device->fpga  ? "fpga"
               : device->cpu ? "cpu"
                             : "gpu",
               device->name, device->platform, device->units, (double)device->memory / 1e9, device->fp64 ? ", f64" : "",
               device->index == best.index ? "  [default]" : "");
}
