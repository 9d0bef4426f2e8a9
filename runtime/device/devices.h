// The machine's OpenCL devices, and the choice among them.
#ifndef KOSHI_DEVICES_H
#define KOSHI_DEVICES_H

#include "core/error.h"

#include <CL/cl.h>

enum { KOSHI_MOST_DEVICES = 64 };

#define KOSHI_DRIVER_LIST "OCL_ICD_FILENAMES"

typedef struct {
    cl_device_id id;
    int index;
    char name[256], platform[256], driver[256];
    bool gpu, cpu, fpga, emulated, fp64;
    bool exact_division;
    int nvidia_generation; // the major compute capability, or 0 for another maker's
    int units, megahertz, vector_floats;
    int largest_group, argument_bytes;
    int alignment; // of a part of a buffer, in bytes
    uint64_t memory, local_memory, cache;
    uint64_t largest_buffer, largest_object; // that Koshi can make, and that the driver makes as one memory object
} KoshiDevice;

// Fails, saying what to install, if there are none. Koshi's own copy of the FPGA emulator is slow to load, so it is
// listed only if it is asked for, and then last.
bool koshi_devices_list(KoshiDevice devices[KOSHI_MOST_DEVICES], bool with_emulator, int *count, KoshiError *error);

// `text` is an index or part of a name. If it is NULL: the best device for the target, which may be NULL too.
bool koshi_device_choose(const char *text, const char *target, KoshiDevice *device, KoshiError *error);

// Replaces the device by the one whose turn it is among those of the same name, unless `text` gave its index.
void koshi_device_take_turn(const char *text, int turn, KoshiDevice *device);

// ---- emulator.c: Intel's FPGA emulator

cl_platform_id koshi_emulator_platform(void); // where `make emulator` puts it; NULL if it is not there

// The emulator hangs unless it has a thread for each kernel that runs at once, and fixes their number when it loads.
// So call this before any other use of OpenCL, and the second once the device is known to be the emulator.
void koshi_size_emulator(int kernels);
bool koshi_take_emulator_threads(int kernels, KoshiError *error);

#endif
