// The typical device of each kind, for builds that ask no real device.
#include "kernel/target.h"

// Other cards differ from this one more in their number of units than in their balance.
static const GpuRates h100 = {.bytes_a_second = 22.5e9,
                              .instructions_a_second = 200e9,
                              .cache_bytes = 0.3e6,
                              .launch_seconds = 4e-6,
                              .group_seconds = 140e-9,
                              .queue_seconds = 7e-6,
                              .memory_seconds = 0.5e-6,
                              .instruction_seconds = 3e-9,
                              .registers = 65536,
                              .item_registers = 255,
                              .local_bytes = 160 << 10,
                              .items = 2048,
                              .groups = 32};

static const CpuRates zen3 = {.nearest_cache_bytes = 24 << 10,
                              .cache_bytes = 640 << 10,
                              .shared_cache_bytes = 4 << 20,
                              .prefetched_bytes = 4 << 20,
                              .operation = 0.035,
                              .row_ends = 30,
                              .launch = 40e3,
                              .nearest_byte = 0.02,
                              .cached_byte = 0.04,
                              .shared_byte = 0.05,
                              .last_level_byte = 0.025,
                              .memory_byte = 0.15};

// Any device of the kind allows the typical target's limits.
Target typical_target(TargetKind kind) {
    return (Target){kind,
                    .fp64 = true,
                    .has_wide_vectors = true,
                    .runs_on_cpu = kind == TARGET_CPU,
                    .units = kind == TARGET_GPU ? 132 : 8,
                    .local_bytes = 32 << 10,
                    .cache_bytes = 16 << 20,
                    .largest_group = 256,
                    .argument_bytes = kind == TARGET_FPGA ? 4096 : 1024,
                    .gpu = h100,
                    .cpu = zen3};
}

const char *target_name(TargetKind kind) {
    return (const char *[]){"cpu", "gpu", "fpga"}[kind];
}
