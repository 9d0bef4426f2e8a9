// Preloaded, this makes any device pass for a modest one: no doubles, no 64-bit atomics, and small work-groups.
#include <CL/cl.h>
#include <dlfcn.h>

enum { LARGEST_GROUP = 64, LOCAL_BYTES = 16 << 10 };

#define REAL(function) (__extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *given) {
    cl_int code = REAL(clGetDeviceInfo)(device, name, size, value, given);
    if (code != CL_SUCCESS || !value)
        return code;
    if (name == CL_DEVICE_DOUBLE_FP_CONFIG)
        *(cl_device_fp_config *)value = 0;
    if (name == CL_DEVICE_MAX_WORK_GROUP_SIZE)
        *(size_t *)value = LARGEST_GROUP;
    if (name == CL_DEVICE_LOCAL_MEM_SIZE)
        *(cl_ulong *)value = LOCAL_BYTES;
    return code;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                                     cl_int *code) {
    const char *parts[] = {"#undef cl_khr_fp64\n#undef cl_khr_int64_base_atomics\n"
                           "#define double no_doubles\n#define atom_add no_wide_atomics\n",
                           texts[0]};
    return REAL(clCreateProgramWithSource)(context, count == 1 && !lengths ? 2 : 0, parts, NULL, code);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint waits, const cl_event *events,
                              cl_event *event) {
    size_t items = 1;
    for (cl_uint axis = 0; axis < axes; axis++)
        items *= local[axis];
    if (items > LARGEST_GROUP)
        return CL_INVALID_WORK_GROUP_SIZE;
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, global, local, waits, events, event);
}
