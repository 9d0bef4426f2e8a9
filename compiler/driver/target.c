// From the options and the machine's devices to what the planner tunes for.
#include "device/devices.h"
#include "driver/driver.h"
#include "fpga/design.h"

#include <stdio.h>

enum { MOST_LOCAL_BYTES = 48 << 10, PORTABLE_LOCAL_BYTES = 32 << 10, TYPICAL_GPU_UNITS = 132 };
enum { MOST_ARGUMENT_BYTES = 4096, PORTABLE_ARGUMENT_BYTES = 1024 };
enum { TYPICAL_CACHE_BYTES = 16 << 20, MOST_CACHE_BYTES = 32 << 20 }; // a larger one is far from its cores, and slow

static Target any_device(TargetKind kind) {
    return (Target){kind,
                    .fp64 = true,
                    .units = kind == TARGET_GPU ? TYPICAL_GPU_UNITS : 8,
                    .local_bytes = PORTABLE_LOCAL_BYTES,
                    .cache_bytes = TYPICAL_CACHE_BYTES,
                    .largest_group = 256,
                    .argument_bytes = kind == TARGET_FPGA ? MOST_ARGUMENT_BYTES : PORTABLE_ARGUMENT_BYTES};
}

// The gpu target on a CPU gets the kernels that a GPU would: that is how they are tested.
static Target for_device(TargetKind kind, const KoshiDevice *device) {
    return (Target){kind,
                    .fp64 = device->fp64,
                    .shuffles = device->nvidia_generation >= 7,
                    .units = kind == TARGET_GPU && device->cpu ? TYPICAL_GPU_UNITS : device->units,
                    .local_bytes = (int)MIN(device->local_memory, MOST_LOCAL_BYTES),
                    .cache_bytes = (int)MIN(device->cache, MOST_CACHE_BYTES),
                    .largest_group = MIN(device->largest_group, 1024),
                    .argument_bytes = MIN(device->argument_bytes, MOST_ARGUMENT_BYTES)};
}

static void fail_with(Diagnostics *diagnostics, const KoshiError *error) {
    diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, text_format("%s", error->text))->status = error->status;
}

// -1 if neither the options nor the schedule says.
static int wanted_target(const Options *options, const Schedule *schedule) {
    for (TargetKind kind = TARGET_CPU; options->target && kind <= TARGET_FPGA; kind++)
        if (text_equal(options->target, target_name(kind)))
            return (int)kind;
    if (options->board || options->clock || schedule_is_for_fpga(schedule))
        return TARGET_FPGA;
    if (schedule->kind >= SCHEDULE_TILED && schedule->kind <= SCHEDULE_RESIDENT)
        return TARGET_GPU;
    return schedule->kind == SCHEDULE_CPU ? TARGET_CPU : -1;
}

// An image must suit the board, so nothing of it depends on the device that happens to be here.
static bool choose_board(const Options *options, const Schedule *schedule, Target *target, Diagnostics *diagnostics) {
    const Board *named = board_named(options->board);
    char *end = NULL;
    double megahertz = options->clock ? g_ascii_strtod(options->clock, &end) : 0;
    if (!named)
        diagnose_usage(diagnostics, "unknown board '%s': there are %s", options->board, text_join(board_names(), ", "));
    else if (end && (*end || !(megahertz >= 1 && megahertz <= 2000)))
        diagnose_usage(diagnostics, "--clock takes megahertz, from 1 to 2000, not '%s'", options->clock);
    else if (schedule->kind > SCHEDULE_PLAIN && !schedule_is_for_fpga(schedule))
        diagnose_usage(diagnostics, "--schedule %s is not for the fpga target", options->schedule);
    if (!named || diagnostics_status(diagnostics) != KOSHI_OK)
        return false;
    Board *board = arena_copy(named, sizeof *named);
    board->megahertz = end ? megahertz : board->megahertz;
    *target = any_device(TARGET_FPGA);
    target->board = board;
    return true;
}

static bool suits_device(const Options *options, const Schedule *schedule, TargetKind kind, const KoshiDevice *device,
                         Diagnostics *diagnostics) {
    if (schedule->kind == SCHEDULE_CPU && !device->cpu)
        diagnose_usage(diagnostics, "--schedule cpu needs a CPU device, and %s is not one", device->name);
    else if ((kind == TARGET_FPGA) != device->fpga && options->device)
        diagnose_usage(diagnostics, "the %s target can't run on %s", target_name(kind), device->name);
    return diagnostics_status(diagnostics) == KOSHI_OK;
}

static bool choose_device(const Options *options, const Schedule *schedule, int wanted, Machine *machine,
                          Diagnostics *diagnostics) {
    KoshiDevice device;
    KoshiError error;
    const char *target = schedule->kind == SCHEDULE_CPU ? "cpu" : wanted < 0 ? NULL : target_name(wanted);
    if (!koshi_device_choose(options->device, target, &device, &error)) {
        // Code can be written on a machine that could not run it.
        bool needed = options->command == COMMAND_RUN || options->command == COMMAND_TUNE || options->device;
        if (needed)
            fail_with(diagnostics, &error);
        return !needed;
    }
    TargetKind kind = wanted >= 0   ? (TargetKind)wanted
                      : device.fpga ? TARGET_FPGA
                      : device.cpu  ? TARGET_CPU
                                    : TARGET_GPU;
    *machine = (Machine){for_device(kind, &device), text_format("%s", device.name), device.index,
                         text_format("%s", device.driver)};
    return suits_device(options, schedule, kind, &device, diagnostics);
}

bool needs_device(const Options *options, const Schedule *schedule) {
    return options->device || options->command == COMMAND_RUN ||
           (!options->portable && options->command != COMMAND_CHECK && wanted_target(options, schedule) != TARGET_FPGA);
}

bool choose_machine(const Options *options, const Schedule *schedule, Machine *machine, Diagnostics *diagnostics) {
    int wanted = wanted_target(options, schedule);
    *machine = (Machine){.target = any_device(wanted < 0 ? TARGET_CPU : (TargetKind)wanted)};
    if (needs_device(options, schedule) && !choose_device(options, schedule, wanted, machine, diagnostics))
        return false;
    if (machine->target.kind == TARGET_FPGA)
        return choose_board(options, schedule, &machine->target, diagnostics);
    if (options->board || options->clock || schedule_is_for_fpga(schedule))
        diagnose_usage(diagnostics, "%s is only for the fpga target",
                       options->board   ? "--board"
                       : options->clock ? "--clock"
                                        : text_format("--schedule %s", options->schedule));
    return diagnostics_status(diagnostics) == KOSHI_OK;
}

// A design takes its share before the later ones are known. Planning changes a model, so each try checks it afresh.
Program *fit_on_board(Program *program, const char *path, const CheckOptions *checking) {
    static const double thrifts[] = {0.5, 0.8, 1};
    Diagnostics *diagnostics = program->diagnostics, *repeats = diagnostics_new();
    bool shared = list_length(program->designs) && list_length(program->regions) + list_length(program->sweeps) > 1;
    for (size_t k = 0; shared && k < G_N_ELEMENTS(thrifts) && board_is_crowded(program); k++) {
        Target target = program->target;
        target.thrift = thrifts[k];
        Model *model = check_file(path, checking, repeats);
        Program *leaner = model ? plan_model(model, target, program->asked, program->tuned, repeats) : NULL;
        if (leaner && (!board_is_crowded(leaner) || board_overflows(program)))
            program = leaner;
    }
    program->diagnostics = diagnostics;
    check_board(program);
    return diagnostics_status(diagnostics) == KOSHI_OK ? program : NULL;
}

bool list_devices(Diagnostics *diagnostics) {
    KoshiDevice *devices = NEW_ARRAY(KoshiDevice, KOSHI_MOST_DEVICES), best;
    KoshiError error;
    int count;
    if (!koshi_devices_list(devices, true, &count, &error) || !koshi_device_choose(NULL, NULL, &best, &error)) {
        fail_with(diagnostics, &error);
        return false;
    }
    for (const KoshiDevice *device = devices; device < devices + count; device++)
        printf("%d  %s  %s (%s): %d units, %.1f GB%s%s\n", device->index,
               device->fpga  ? "fpga"
               : device->cpu ? "cpu"
                             : "gpu",
               device->name, device->platform, device->units, (double)device->memory / 1e9, device->fp64 ? ", f64" : "",
               device->index == best.index ? "  [default]" : "");
    return true;
}
