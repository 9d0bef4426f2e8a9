// heat_loop STEPS N: models/heat.koshi as a plain OpenMP loop, on a cube with one layer of ghost cells.
#include "seconds.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void fill_mode(float *u, long n) {
    long side = n + 2;
#pragma omp parallel for
    for (long z = 0; z < side; z++)
        for (long y = 0; y < side; y++)
            for (long x = 0; x < side; x++) {
                double k = M_PI / (double)n;
                u[(z * side + y) * side + x] =
                    (float)(sin(k * ((double)x - 0.5)) * sin(k * ((double)y - 0.5)) * sin(k * ((double)z - 0.5)));
            }
}

static void diffuse(const float *restrict u, float *restrict next, long n) {
    long row = n + 2, plane = row * row;
#pragma omp parallel for
    for (long z = 1; z <= n; z++)
        for (long y = 1; y <= n; y++) {
            long line = z * plane + y * row;
            for (long c = line + 1; c <= line + n; c++)
                next[c] = u[c] + 0.1F * (u[c - 1] + u[c + 1] + u[c - row] + u[c + row] + u[c - plane] + u[c + plane] -
                                         6 * u[c]);
            next[line] = -next[line + 1];
            next[line + n + 1] = -next[line + n];
        }
#pragma omp parallel for
    for (long a = 1; a <= n; a++)
        for (long x = 1; x <= n; x++) {
            next[a * plane + x] = -next[a * plane + row + x];
            next[a * plane + (n + 1) * row + x] = -next[a * plane + n * row + x];
            next[a * row + x] = -next[plane + a * row + x];
            next[(n + 1) * plane + a * row + x] = -next[n * plane + a * row + x];
        }
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long steps = strtol(argv[1], NULL, 10), n = strtol(argv[2], NULL, 10), side = n + 2, cells = side * side * side;
    float *both = calloc(2 * (size_t)cells, sizeof(float));
    if (!both)
        return 3;
    double best = INFINITY;
    for (int repeat = 0; repeat < 3; repeat++) {
        fill_mode(both, n);
        double start = seconds_now();
        for (long step = 0; step < steps; step++)
            diffuse(both + step % 2 * cells, both + (step + 1) % 2 * cells, n);
        best = fmin(best, seconds_now() - start);
    }
    printf("{\"seconds\": %g, \"peak\": %.9g}\n", best, both[steps % 2 * cells + side / 2 * (side * side + side + 1)]);
    free(both);
}
