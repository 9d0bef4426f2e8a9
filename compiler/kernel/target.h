// What the compiler needs to know of the device.
#ifndef KOSHI_TARGET_H
#define KOSHI_TARGET_H

#include <stdbool.h>

typedef enum { TARGET_CPU, TARGET_GPU, TARGET_FPGA } TargetKind;
enum { ON_CPU = 1 << TARGET_CPU, ON_GPU = 1 << TARGET_GPU, ON_FPGA = 1 << TARGET_FPGA };

// Of an FPGA: its DSP blocks, M20K memory blocks and adaptive logic modules.
typedef struct {
    double multipliers, blocks, logic;
} Area;

typedef struct {
    const char *name, *title;
    Area size, support; // `support` is what the board's own interfaces take
    double megahertz, bytes_a_second;
} Board;

// The rates and sizes of one compute unit of a GPU.
typedef struct {
    double bytes_a_second, instructions_a_second, cache_bytes;
    double launch_seconds, queue_seconds;       // the time of a launch, and the host's time to queue it
    double group_seconds;                       // between the starts of work-groups, at the least
    double memory_seconds, instruction_seconds; // that a lone warp waits for each
    int registers, item_registers, local_bytes, items, groups;
} GpuRates;

// The costs of one core of a CPU, in cycles, and its caches.
typedef struct {
    int nearest_cache_bytes, cache_bytes, shared_cache_bytes; // its own two, and its share of the last level
    int prefetched_bytes;                                     // the least size of a grid that is worth prefetching
    double operation, row_ends, launch;
    double nearest_byte, cached_byte, shared_byte; // that a piece keeps in each of those caches
    double last_level_byte, memory_byte;           // of traffic beyond them
} CpuRates;

typedef struct {
    TargetKind kind;
    bool fp64;
    bool shuffles;         // lanes of a warp can read each other's registers
    bool has_wide_vectors; // of 16 floats, on a CPU
    bool runs_on_cpu;      // whatever its kind
    int units;
    int local_bytes;
    int cache_bytes; // of a CPU's last level
    int largest_group;
    int argument_bytes; // of one kernel
    GpuRates gpu;       // any device has both, as a GPU's schedules also run on a CPU
    CpuRates cpu;
    const Board *board; // of an FPGA
    double reserve;     // the fraction of its share of an FPGA that a design leaves to later designs
} Target;

Target typical_target(TargetKind kind);
const char *target_name(TargetKind kind);

#endif
