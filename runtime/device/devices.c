#include "device/devices.h"

#include <CL/cl_ext.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLATFORMS = 16 };

// Any numeric property: each is at most 64 bits wide, and 0 stands for one that the device lacks.
static uint64_t property(cl_device_id id, cl_device_info name) {
    union {
        cl_uint narrow;
        cl_ulong wide;
    } value = {.wide = 0};
    size_t size = 0;
    if (clGetDeviceInfo(id, name, sizeof value, &value, &size) != CL_SUCCESS)
        return 0;
    return size == sizeof value.narrow ? value.narrow : value.wide;
}

static KoshiDevice describe(cl_platform_id platform, cl_device_id id, int index) {
    uint64_t type = property(id, CL_DEVICE_TYPE);
    KoshiDevice device = {
        .id = id,
        .index = index,
        .gpu = type & CL_DEVICE_TYPE_GPU,
        .cpu = type & CL_DEVICE_TYPE_CPU,
        .fp64 = property(id, CL_DEVICE_DOUBLE_FP_CONFIG),
        .exact_division = property(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        .units = (int)property(id, CL_DEVICE_MAX_COMPUTE_UNITS),
        .megahertz = (int)property(id, CL_DEVICE_MAX_CLOCK_FREQUENCY),
        .largest_group = (int)property(id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .memory = property(id, CL_DEVICE_GLOBAL_MEM_SIZE),
        .largest_buffer = property(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .local_memory = property(id, CL_DEVICE_LOCAL_MEM_SIZE),
    };
    clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof device.name - 1, device.name, NULL);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof device.platform - 1, device.platform, NULL);
    if (strstr(device.platform, "NVIDIA"))
        device.nvidia_generation = (int)property(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
    return device;
}

bool koshi_devices_list(KoshiDevice devices[KOSHI_MOST_DEVICES], int *count, KoshiError *error) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    *count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        platform_count = 0;
    for (cl_uint p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
        cl_device_id ids[KOSHI_MOST_DEVICES];
        cl_uint found = 0;
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, KOSHI_MOST_DEVICES, ids, &found) != CL_SUCCESS)
            continue;
        for (cl_uint d = 0; d < found && *count < KOSHI_MOST_DEVICES; d++, ++*count)
            devices[*count] = describe(platforms[p], ids[d], *count);
    }
    return *count > 0 || koshi_error(error, KOSHI_SYSTEM_FAULT,
                                     "there is no OpenCL device. To run on the CPU, install PoCL (on Debian or Ubuntu: "
                                     "sudo apt install pocl-opencl-icd); for a GPU, install its maker's OpenCL driver");
}

static double merit(const KoshiDevice *device, bool prefer_cpu) {
    int rank = 2 * (prefer_cpu ? device->cpu : device->gpu) + (device->cpu || device->gpu);
    // Makers count compute units differently, but the card with its own memory usually has the most of both.
    return rank * 1e12 + (double)device->units * device->megahertz * (device->nvidia_generation ? 8 : 1);
}

bool koshi_device_choose(const char *text, bool prefer_cpu, KoshiDevice *device, KoshiError *error) {
    KoshiDevice devices[KOSHI_MOST_DEVICES];
    int count, best = -1;
    if (!koshi_devices_list(devices, &count, error))
        return false;
    // One or two digits are an index; more are part of a name such as H100.
    bool is_index = text && *text && strlen(text) <= 2 && !text[strspn(text, "0123456789")];
    for (int k = 0; k < count; k++) {
        bool matches = !text || (is_index ? strtol(text, NULL, 10) == k
                                          : strcasestr(devices[k].name, text) || strcasestr(devices[k].platform, text));
        if (matches && (best < 0 || merit(&devices[k], prefer_cpu) > merit(&devices[best], prefer_cpu)))
            best = k;
    }
    if (best < 0)
        return koshi_error(error, KOSHI_USAGE_FAULT, "no OpenCL device matches '%s'; `koshi devices` lists the %d here",
                           text, count);
    *device = devices[best];
    return true;
}
