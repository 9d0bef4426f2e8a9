// Conjugate gradients in three launches a turn. Each sum is made with its terms, and stays on the device in 32 parts.
#include "common.cuh"

constexpr int ROW = N + 4, PLANE = ROW * ROW, VOLUME = PLANE * ROW, PARTS = 32;

__device__ int cell() {
    return 2 + blockIdx.x * blockDim.x + threadIdx.x + ROW * (2 + blockIdx.y * blockDim.y + threadIdx.y) +
           PLANE * (2 + blockIdx.z);
}

__device__ void add(double *sum, real term) {
    term = reduce_group(term, [](real a, real b) { return a + b; });
    if (!threadIdx.x && !threadIdx.y)
        atomicAdd(sum + blockIdx.z % PARTS, (double)term);
}

__device__ real total(const double *sum) {
    double part = sum[threadIdx.x % PARTS];
    for (int apart = 16; apart; apart /= 2)
        part += __shfl_xor_sync(~0u, part, apart);
    return part;
}

__global__ void start(real *u, real *r, real *p, double *sum) {
    int o = cell();
    double x = (o % ROW - 1.5) / N - .3, y = (o / ROW % ROW - 1.5) / N - .5, z = (o / PLANE - 1.5) / N - .5;
    u[o] = 0, r[o] = p[o] = exp(-200 * (x * x + y * y + z * z));
    add(sum, r[o] * r[o]);
}

__global__ void apply(real *__restrict__ ap, const real *__restrict__ p, double *__restrict__ sum) {
    int o = cell();
    real value = ap[o] = 6 * p[o] - p[o + 1] - p[o - 1] - p[o + ROW] - p[o - ROW] - p[o + PLANE] - p[o - PLANE];
    add(sum, value * p[o]);
}

__global__ void descend(real *__restrict__ u, real *__restrict__ r, const real *__restrict__ p,
                        const real *__restrict__ ap, double *__restrict__ sum) {
    int o = cell();
    real alpha = total(sum - 2 * PARTS) / total(sum - PARTS), residual = r[o] -= alpha * ap[o];
    u[o] += alpha * p[o];
    add(sum, residual * residual);
}

__global__ void turn(real *__restrict__ p, const real *__restrict__ r, const double *__restrict__ sum) {
    int o = cell();
    p[o] = r[o] + total(sum) / total(sum - 2 * PARTS) * p[o];
}

int main() {
    real *u = zeros(VOLUME), *r = zeros(VOLUME), *p = zeros(VOLUME), *ap = zeros(VOLUME);
    dim3 grid(N / 64, N / 4, N), group(64, 4);
    for (int repeat = 0; repeat < 3; repeat++) {
        double *sums = zeros<double>((2 * STEPS + 1) * PARTS);
        start<<<grid, group>>>(u, r, p, sums);
        time_steps([&](int k) {
            double *sum = sums + (2 * k + 1) * PARTS;
            apply<<<grid, group>>>(ap, p, sum), descend<<<grid, group>>>(u, r, p, ap, sum + PARTS),
                turn<<<grid, group>>>(p, r, sum + PARTS);
        });
    }
    report(sum_of_powers(u, VOLUME, 1));
}
