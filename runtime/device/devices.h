// The machine's OpenCL devices, and the choice among them.
#ifndef KOSHI_DEVICES_H
#define KOSHI_DEVICES_H

#include "core/error.h"

#include <CL/cl.h>

enum { KOSHI_MOST_DEVICES = 64 };

typedef struct {
    cl_device_id id;
    int index;
    char name[256], platform[256];
    bool gpu, cpu, fp64;
    bool exact_division;
    int nvidia_generation; // the major compute capability, or 0 for another maker's
    int units, megahertz;
    int largest_group;
    uint64_t memory, largest_buffer, local_memory;
} KoshiDevice;

// Fails, saying what to install, if there are none.
bool koshi_devices_list(KoshiDevice devices[KOSHI_MOST_DEVICES], int *count, KoshiError *error);

// `text` is an index or part of a name. If it is NULL: the best GPU, or with `prefer_cpu` the best CPU; else any.
bool koshi_device_choose(const char *text, bool prefer_cpu, KoshiDevice *device, KoshiError *error);

#endif
