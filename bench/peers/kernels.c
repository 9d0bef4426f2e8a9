// kernels DEVICE copy|arithmetic|heat|tsunami STEPS SIZE...: times kernels.cl, which it reads from the project's root.
#include "device/devices.h"
#include "seconds.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_int4 size;
    cl_mem fields[4];
} Peer;

static void check(cl_int code) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "kernels: OpenCL error %d\n", code);
        exit(3);
    }
}

static void open_device(Peer *peer, const char *name) {
    static char source[1 << 14];
    KoshiDevice device;
    KoshiError error;
    FILE *file = fopen("bench/peers/kernels.cl", "r");
    check(file && fread(source, 1, sizeof source - 1, file) && koshi_device_choose(name, NULL, &device, &error)
              ? CL_SUCCESS
              : CL_INVALID_VALUE);
    fclose(file);
    peer->context = clCreateContext(NULL, 1, &device.id, NULL, NULL, NULL);
    peer->queue = clCreateCommandQueue(peer->context, device.id, 0, NULL);
    peer->program = clCreateProgramWithSource(peer->context, 1, (const char *[]){source}, NULL, NULL);
    check(clBuildProgram(peer->program, 1, &device.id, "-cl-denorms-are-zero", NULL, NULL));
}

// `fields` are digits: the buffers to pass.
static cl_kernel bind(const Peer *peer, const char *name, const char *fields) {
    cl_kernel kernel = clCreateKernel(peer->program, name, NULL);
    check(clSetKernelArg(kernel, 0, sizeof peer->size, &peer->size));
    for (cl_uint k = 0; fields[k]; k++)
        check(clSetKernelArg(kernel, k + 1, sizeof(cl_mem), &peer->fields[fields[k] - '0']));
    return kernel;
}

static void launch(const Peer *peer, cl_kernel kernel) {
    const cl_int *cells = peer->size.s;
    size_t group[3] = {cells[1] > 1 ? 64 : 256, cells[1] > 1 ? 4 : 1, 1}, all[3];
    for (int axis = 0; axis < 3; axis++)
        all[axis] = ((size_t)cells[axis] + group[axis] - 1) / group[axis] * group[axis];
    check(clEnqueueNDRangeKernel(peer->queue, kernel, 3, NULL, all, group, 0, NULL, NULL));
}

// The best time for that many launches, of the two kernels in turn.
static double time_launches(const Peer *peer, const cl_kernel kernels[2], long launches) {
    double best = INFINITY;
    cl_kernel fill = bind(peer, "fill_mode", "0");
    for (int repeat = 0; repeat < 3; repeat++) {
        launch(peer, fill);
        check(clFinish(peer->queue));
        double start = seconds_now();
        for (long k = 0; k < launches; k++)
            launch(peer, kernels[k % 2]);
        check(clFinish(peer->queue));
        best = fmin(best, seconds_now() - start);
    }
    return best;
}

static void time_copy(Peer *peer, long steps) {
    double bytes = 8.0 * peer->size.x * (double)steps;
    peer->size.x /= 4;
    cl_kernel kernels[] = {bind(peer, "copy", "01"), bind(peer, "copy", "10")};
    printf("{\"seconds\": %g, \"bytes\": %g}\n", time_launches(peer, kernels, steps), bytes);
}

static void time_arithmetic(const Peer *peer, long steps) {
    cl_kernel kernel = bind(peer, "arithmetic", "0");
    printf("{\"seconds\": %g, \"operations\": %g}\n", time_launches(peer, (cl_kernel[]){kernel, kernel}, steps),
           8192.0 * peer->size.x * (double)steps);
}

static void time_heat(const Peer *peer, long steps) {
    double seconds =
        time_launches(peer, (cl_kernel[]){bind(peer, "diffuse", "01"), bind(peer, "diffuse", "10")}, steps);
    size_t n = (size_t)peer->size.x;
    float peak;
    check(clEnqueueReadBuffer(peer->queue, peer->fields[steps % 2], CL_TRUE, sizeof peak * (n / 2) * (n * n + n + 1),
                              sizeof peak, &peak, 0, NULL, NULL));
    printf("{\"seconds\": %g, \"peak\": %.9g}\n", seconds, peak);
}

static void time_tsunami(const Peer *peer, long steps) {
    launch(peer, bind(peer, "fill_mode", "3"));
    cl_kernel kernels[] = {bind(peer, "surface", "012"), bind(peer, "discharge", "0123")};
    printf("{\"seconds\": %g}\n", time_launches(peer, kernels, 2 * steps));
}

int main(int argc, char **argv) {
    if (argc < 5 || argc > 7)
        return 2;
    Peer peer = {.size = {{1, 1, 1, 1}}};
    size_t bytes = sizeof(float);
    for (int k = 4; k < argc; k++) {
        peer.size.s[k - 4] = (cl_int)strtol(argv[k], NULL, 10);
        bytes *= (size_t)peer.size.s[k - 4];
    }
    open_device(&peer, argv[1]);
    bool tsunami = strcmp(argv[2], "tsunami") == 0;
    for (int k = 0; k < (tsunami ? 4 : 2); k++) {
        peer.fields[k] = clCreateBuffer(peer.context, 0, bytes, NULL, NULL);
        check(clEnqueueFillBuffer(peer.queue, peer.fields[k], &(float){0}, sizeof(float), 0, bytes, 0, NULL, NULL));
    }
    long steps = strtol(argv[3], NULL, 10);
    if (tsunami)
        time_tsunami(&peer, steps);
    else if (strcmp(argv[2], "heat") == 0)
        time_heat(&peer, steps);
    else if (strcmp(argv[2], "arithmetic") == 0)
        time_arithmetic(&peer, steps);
    else
        time_copy(&peer, steps);
}
