// Loads Intel's FPGA emulator, and gives it enough threads for a design's kernels.
#include "device/devices.h"

#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPARE_THREADS = 8, ROOM_FOR_OTHER_MODELS = 24 };

static const char threads_variable[] = "CL_CONFIG_CPU_TBB_NUM_WORKERS";

// Autorun kernels keep their threads until the process ends, even after their model is destroyed.
static long threads, threads_taken;

static void *open_library(void) {
    const char *own = getenv("KOSHI_EMULATOR"), *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s/lib/intel-ocl-cpu/libintelocl_emu.so",
             own && *own     ? own
             : data && *data ? data
             : home          ? home
                             : "",
             own && *own     ? ""
             : data && *data ? "/koshi/emulator"
                             : "/.local/share/koshi/emulator");
    return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

// The ICD loader passes each call on through a table in its object, so it need not have listed the platform itself.
cl_platform_id koshi_emulator_platform(void) {
    void *library = open_library(), *(*find)(const char *) = NULL;
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = NULL;
    cl_platform_id platform = NULL;
    *(void **)&find = library ? dlsym(library, "clGetExtensionFunctionAddress") : NULL;
    *(void **)&list = find ? find("clIcdGetPlatformIDsKHR") : NULL;
    return list && list(1, &platform, NULL) == CL_SUCCESS ? platform : NULL;
}

void koshi_size_emulator(int kernels) {
    if (threads)
        return;
    const char *asked = getenv(threads_variable);
    long least = kernels + SPARE_THREADS + ROOM_FOR_OTHER_MODELS, given = asked ? strtol(asked, NULL, 10) : 0;
    char text[24];
    threads = given > least ? given : least;
    snprintf(text, sizeof text, "%ld", threads);
    setenv(threads_variable, text, true);
    // Its vector maths functions round otherwise than those that a kernel of one work-item gets.
    setenv("CL_CONFIG_USE_VECTORIZER", "False", true);
    // Shift registers lie on a thread's stack.
    setenv("CL_CONFIG_CPU_FORCE_PRIVATE_MEM_SIZE", "64MB", false);
#ifdef __x86_64__
    // Left to choose for a processor newer than itself, its compiler aborts on f16.
    if (__builtin_cpu_supports("avx2"))
        setenv("CL_CONFIG_CPU_TARGET_ARCH", "core-avx2", false);
#endif
}

bool koshi_take_emulator_threads(int kernels, KoshiError *error) {
    if (threads_taken + kernels + SPARE_THREADS > threads)
        return koshi_error(error, KOSHI_SYSTEM_FAULT,
                           "the emulator has %ld threads, and models before this one hold %ld; start the program with "
                           "%s=%ld or more",
                           threads, threads_taken, threads_variable, threads_taken + kernels + SPARE_THREADS);
    threads_taken += kernels;
    return true;
}
