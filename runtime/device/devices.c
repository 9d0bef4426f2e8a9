// Lists the machine's OpenCL devices, and chooses among them.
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
        .vector_floats = (int)property(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
        .megahertz = (int)property(id, CL_DEVICE_MAX_CLOCK_FREQUENCY),
        .largest_group = (int)property(id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .argument_bytes = (int)property(id, CL_DEVICE_MAX_PARAMETER_SIZE),
        .alignment = (int)property(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8,
        .memory = property(id, CL_DEVICE_GLOBAL_MEM_SIZE),
        .largest_object = property(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .local_memory = property(id, CL_DEVICE_LOCAL_MEM_SIZE),
        .cache = property(id, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
    };
    clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof device.name - 1, device.name, NULL);
    clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof device.driver - 1, device.driver, NULL);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof device.platform - 1, device.platform, NULL);
    device.fpga = strstr(device.platform, "FPGA");
    device.emulated = device.fpga && strstr(device.platform, "Emulation");
    if (strstr(device.platform, "NVIDIA"))
        device.nvidia_generation = (int)property(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
    // NVIDIA's driver reports a quarter of the card as its limit, but does not enforce that. PoCL does enforce its
    // limit, but a CPU's kernels work in the host's own pages, which may go on beyond a memory object.
    device.largest_object = device.nvidia_generation ? device.memory : device.largest_object;
    bool uses_host_pages = device.cpu && strstr(device.platform, "Portable Computing Language");
    device.largest_buffer = uses_host_pages ? device.memory : device.largest_object;
    return device;
}

static void add_devices(KoshiDevice devices[KOSHI_MOST_DEVICES], int *count, cl_platform_id platform) {
    cl_device_id ids[KOSHI_MOST_DEVICES];
    cl_uint found = 0;
    if (!platform || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, KOSHI_MOST_DEVICES, ids, &found) != CL_SUCCESS)
        return;
    for (cl_uint d = 0; d < found && *count < KOSHI_MOST_DEVICES; d++, ++*count)
        devices[*count] = describe(platform, ids[d], *count);
}

// The Khronos loader cuts up its list of drivers in place, which would hide all but the first from child processes.
static cl_uint list_platforms(cl_platform_id platforms[MOST_PLATFORMS]) {
    char *drivers = getenv(KOSHI_DRIVER_LIST), *whole = drivers ? strdup(drivers) : NULL;
    cl_uint count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) != CL_SUCCESS)
        count = 0;
    if (whole)
        memcpy(drivers, whole, strlen(whole) + 1);
    free(whole);
    return count;
}

bool koshi_devices_list(KoshiDevice devices[KOSHI_MOST_DEVICES], bool with_emulator, int *count, KoshiError *error) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = list_platforms(platforms);
    *count = 0;
    for (cl_uint p = 0; p < platform_count && p < MOST_PLATFORMS; p++)
        add_devices(devices, count, platforms[p]);
    for (int k = 0; k < *count; k++)
        with_emulator &= !devices[k].emulated;
    if (with_emulator)
        add_devices(devices, count, koshi_emulator_platform());
    return *count > 0 || koshi_error(error, KOSHI_SYSTEM_FAULT,
                                     "there is no OpenCL device. To run on the CPU, install PoCL (on Debian or Ubuntu: "
                                     "sudo apt install pocl-opencl-icd); for a GPU, install its maker's OpenCL driver");
}

static double merit(const KoshiDevice *device, const char *target) {
    bool preferred = strcmp(target, "cpu") == 0    ? device->cpu
                     : strcmp(target, "fpga") == 0 ? device->fpga
                                                   : device->gpu;
    int rank = 4 * preferred + 2 * (device->cpu || device->gpu) + !device->emulated;
    // Makers count compute units differently, but the card with its own memory usually has the most of both.
    return rank * 1e12 + (double)device->units * device->megahertz * (device->nvidia_generation ? 8 : 1);
}

// One or two digits are an index; more are part of a name such as H100.
static bool is_index(const char *text) {
    return text && *text && strlen(text) <= 2 && !text[strspn(text, "0123456789")];
}

static const KoshiDevice *best_match(const KoshiDevice *devices, int count, const char *text, const char *target) {
    const KoshiDevice *best = NULL;
    for (const KoshiDevice *device = devices; device < devices + count; device++) {
        bool matches = !text || (is_index(text) ? strtol(text, NULL, 10) == device->index
                                                : strcasestr(device->name, text) || strcasestr(device->platform, text));
        if (matches && (!best || merit(device, target) > merit(best, target)))
            best = device;
    }
    return best;
}

bool koshi_device_choose(const char *text, const char *target, KoshiDevice *device, KoshiError *error) {
    KoshiDevice devices[KOSHI_MOST_DEVICES];
    int count;
    target = target ? target : "gpu";
    bool fpga = strcmp(target, "fpga") == 0, any = koshi_devices_list(devices, fpga, &count, error);
    if (!fpga && text && !best_match(devices, count, text, target))
        any = koshi_devices_list(devices, true, &count, error);
    const KoshiDevice *best = best_match(devices, count, text, target),
                      *an_fpga = best_match(devices, count, "FPGA", target);
    if (!an_fpga && (fpga || (!best && text && strcasestr(text, "FPGA"))))
        return koshi_error(
            error, KOSHI_SYSTEM_FAULT,
            "there is no Intel FPGA here, nor its emulator. To install the emulator, run `make emulator` "
            "in Koshi's source directory, or share/koshi/install-emulator under its prefix");
    if (!any)
        return false;
    if (!best)
        return koshi_error(error, KOSHI_USAGE_FAULT, "no OpenCL device matches '%s'; `koshi devices` lists the %d here",
                           text, count);
    *device = *best;
    return true;
}

void koshi_device_take_turn(const char *text, int turn, KoshiDevice *device) {
    KoshiDevice devices[KOSHI_MOST_DEVICES];
    int count, alike = 0;
    if (is_index(text) || !koshi_devices_list(devices, false, &count, &(KoshiError){0}))
        return;
    for (int k = 0; k < count; k++)
        if (strcmp(devices[k].name, device->name) == 0 && strcmp(devices[k].platform, device->platform) == 0)
            devices[alike++] = devices[k];
    if (alike)
        *device = devices[turn % alike];
}
