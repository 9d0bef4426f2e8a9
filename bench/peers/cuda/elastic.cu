// Elastic waves: two kernels, each in place, with aligned rows and 32-bit offsets.
#include "common.cuh"

constexpr int ROW = N + 32, PLANE = ROW * (N + 4), FIRST = 32 + 2 * ROW + 2 * PLANE, V = PLANE * (N + 5);

__device__ int cell() {
    return FIRST + blockIdx.x * blockDim.x + threadIdx.x + ROW * (blockIdx.y * blockDim.y + threadIdx.y) +
           PLANE * (blockIdx.z * blockDim.z + threadIdx.z);
}

__device__ int stride(int a) {
    return a == 0 ? 1 : a == 1 ? ROW : PLANE;
}

__device__ real up(const real *w, int a) {
    return 1.125f * (w[stride(a)] - w[0]) - (w[2 * stride(a)] - w[-stride(a)]) * (1.f / 24);
}

__device__ real down(const real *w, int a) {
    return up(w - stride(a), a);
}

__global__ void start(real *v, real *s, real *c) {
    int o = FIRST + threadIdx.x + ROW * blockIdx.x + PLANE * blockIdx.y;
    real x = (threadIdx.x + .5f) / N - .3f, y = (blockIdx.x + .5f) / N - .5f, z = (blockIdx.y + .5f) / N - .5f;
    c[o] = z < 0 ? .2f : .15f, c[V + o] = z < 0 ? .2f : .3f, c[2 * V + o] = z < 0 ? .1f : .15f;
    for (int a = 0; a < 3; a++)
        s[a * V + o] = exp(-200 * (x * x + y * y + z * z)), v[a * V + o] = s[(a + 3) * V + o] = 0;
}

__global__ void move(real *__restrict__ v, const real *__restrict__ s, const real *__restrict__ c) {
    int o = cell();
#pragma unroll
    for (int a = 0; a < 3; a++) {
        int p = (a + 1) % 3, r = (a + 2) % 3;
        v[a * V + o] += c[o] * (up(s + a * V + o, a) + down(s + (3 + r) * V + o, p) + down(s + (3 + p) * V + o, r));
    }
}

__global__ void load(real *__restrict__ s, const real *__restrict__ v, const real *__restrict__ c) {
    int o = cell();
    real e[3] = {down(v + o, 0), down(v + V + o, 1), down(v + 2 * V + o, 2)}, lam = c[V + o], mu = c[2 * V + o];
#pragma unroll
    for (int a = 0; a < 3; a++) {
        int p = (a + 1) % 3, r = (a + 2) % 3;
        s[a * V + o] += lam * (e[0] + e[1] + e[2]) + 2 * mu * e[a];
        s[(3 + a) * V + o] += mu * (up(v + p * V + o, r) + up(v + r * V + o, p));
    }
}

int main() {
    real *v = zeros(3 * V), *s = zeros(6 * V), *c = zeros(3 * V);
    for (dim3 group : {dim3(128, 2, 1), dim3(32, 4, 2), dim3(64, 2, 2), dim3(32, 4, 4)}) {
        start<<<dim3(N, N), N>>>(v, s, c);
        dim3 grid(N / group.x, N / group.y, N / group.z);
        time_steps([&](int) { move<<<grid, group>>>(v, s, c), load<<<grid, group>>>(s, v, c); });
    }
    report(sum_of_powers(v, 3 * V, 2));
}
