// Shallow water in one launch a step. It also finds the fastest wave, which stays on the device for the next step.
#include "common.cuh"

constexpr int L = N * N;
using Bits = std::conditional_t<sizeof(real) == 4, unsigned, unsigned long long>;

// Positive reals are in the same order as their bits.
__device__ void note_speed(real *fastest, const real w[3]) {
    real speed = fmax(fabs(w[1]), fabs(w[2])) / w[0] + sqrt(9.81f * w[0]);
    speed = reduce_group(speed, [](real a, real b) { return fmax(a, b); });
    if (!threadIdx.x && !threadIdx.y && speed > *fastest)
        atomicMax((Bits *)fastest, *(Bits *)&speed);
}

__global__ void start(real *w, real *fastest) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    double x = (i + .5) / N - .3, y = (j + .5) / N - .5;
    real here[3] = {real(1 + exp(-200 * (x * x + y * y)))};
    for (int m = 0; m < 3; m++)
        w[m * L + i + N * j] = here[m];
    note_speed(fastest, here);
}

__global__ void flow(real *__restrict__ next, const real *__restrict__ w, real *__restrict__ fastest) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, o = i + N * j;
    real courant = .4f / fastest[0], out[3] = {w[o], w[L + o], w[2 * L + o]};
    auto face = [&](int left, int right, int along, real sign) {
        real A[3] = {w[left], w[L + left], w[2 * L + left]}, B[3] = {w[right], w[L + right], w[2 * L + right]};
        real ua = A[along] / A[0], ub = B[along] / B[0];
        real speed = fmax(fabs(ua) + sqrt(9.81f * A[0]), fabs(ub) + sqrt(9.81f * B[0]));
        for (int m = 0; m < 3; m++)
            out[m] -= sign * courant * .5f *
                      (A[m] * ua + B[m] * ub + (m == along ? 4.905f * (A[0] * A[0] + B[0] * B[0]) : 0) -
                       speed * (B[m] - A[m]));
    };
    face(o, o + (i + 1 < N), 1, 1), face(o - (i > 0), o, 1, -1);
    face(o, o + N * (j + 1 < N), 2, 1), face(o - N * (j > 0), o, 2, -1);
    for (int m = 0; m < 3; m++)
        next[m * L + o] = out[m];
    note_speed(fastest + 1, out);
}

int main() {
    real *w = zeros(3 * L), *next = zeros(3 * L);
    dim3 grid(N / 64, N / 4), group(64, 4);
    for (int repeat = 0; repeat < 3; repeat++) {
        real *fastest = zeros(STEPS + 1);
        start<<<grid, group>>>(w, fastest);
        time_steps([&](int k) { flow<<<grid, group>>>(next, w, fastest + k), std::swap(w, next); });
    }
    report(sum_of_powers(w + L, L, 2));
}
