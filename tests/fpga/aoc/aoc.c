// A stand-in for Intel's aoc. It has the emulator's compiler build the file with the macros of its command line alone,
// and saves the image.
#include "device/devices.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

enum { MOST_KERNELS = 64 };

static int print_log(cl_program program, cl_device_id device) {
    size_t size = 0;
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    g_autofree char *log = g_malloc0(size + 1);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    fprintf(stderr, "aoc: %s\n", log);
    return 1;
}

static int save_image(cl_program program, const char *path) {
    size_t size = 0;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    g_autofree char *image = g_malloc(size);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof image, &image, NULL);
    return !size || !g_file_set_contents(path, image, (gssize)size, NULL);
}

int main(int argc, char **argv) {
    g_autoptr(GString) options = g_string_new("");
    g_autofree char *source = NULL;
    const char *output = NULL;
    for (int k = 1; k < argc; k++) {
        if (g_str_has_prefix(argv[k], "-D"))
            g_string_append_printf(options, " %s", argv[k]);
        else if (strcmp(argv[k], "-o") == 0)
            output = argv[++k];
        else if (argv[k][0] != '-')
            g_file_get_contents(argv[k], &source, NULL, NULL);
    }
    KoshiDevice device;
    koshi_size_emulator(MOST_KERNELS);
    if (!source || !output || !koshi_device_choose("FPGA Emulation", "fpga", &device, &(KoshiError){0}))
        return 2;
    cl_context context = clCreateContext(NULL, 1, &device.id, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, (const char *[]){source}, NULL, NULL);
    if (clBuildProgram(program, 1, &device.id, options->str, NULL, NULL) != CL_SUCCESS)
        return print_log(program, device.id);
    return save_image(program, output);
}
