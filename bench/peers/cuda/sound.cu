// Sound: a thread sweeps z with its column in registers, four cells wide, and writes over the earlier pressure.
#include "common.cuh"

constexpr int ROW = N + 32, PLANE = ROW * (N + 8), FIRST = 32 + 4 * ROW + 4 * PLANE, SIZE = PLANE * (N + 9);

__global__ void start(real *p, real *q, real *c) {
    int i = threadIdx.x, j = blockIdx.x, k = blockIdx.y, o = FIRST + i + ROW * j + PLANE * k;
    real x = i + .5f, y = j + .5f, z = k + .5f, h = N / 2;
    c[o] = .1f + .05f * sin((x + 2 * y + 3 * z) / 20);
    p[o] = q[o] = exp(-((x - h) * (x - h) + (y - h) * (y - h) + (z - h) * (z - h)) / 50);
}

struct alignas(16) Four {
    real v[4];
};

template <int STRETCH>
__global__ void step(const real *__restrict__ p, real *__restrict__ q, const real *__restrict__ c) {
    const real w[] = {-205.f / 24, 1.6f, -.2f, 8.f / 315, -1.f / 560};
    int o = FIRST + 4 * (blockIdx.x * blockDim.x + threadIdx.x) + ROW * (blockIdx.y * blockDim.y + threadIdx.y) +
            PLANE * STRETCH * blockIdx.z;
    auto at = [&](const real *a, int d) { return *(const Four *)(a + o + d); };
    Four z[9];
    for (int r = 1; r < 9; r++)
        z[r] = at(p, (r - 5) * PLANE);
#pragma unroll 1
    for (int k = 0; k < STRETCH; k++, o += PLANE) {
        for (int r = 0; r < 8; r++)
            z[r] = z[r + 1];
        z[8] = at(p, 4 * PLANE);
        Four x[3] = {at(p, -4), z[4], at(p, 4)}, old = at(q, 0), speed = at(c, 0), sum;
        for (int m = 0; m < 4; m++)
            sum.v[m] = w[0] * z[4].v[m];
#pragma unroll
        for (int r = 1; r < 5; r++) {
            Four a = at(p, r * ROW), b = at(p, -r * ROW);
#pragma unroll
            for (int m = 0; m < 4; m++)
                sum.v[m] += w[r] * (a.v[m] + b.v[m] + z[4 + r].v[m] + z[4 - r].v[m] +
                                    x[(4 + m + r) / 4].v[(m + r) % 4] + x[(4 + m - r) / 4].v[(4 + m - r) % 4]);
        }
        for (int m = 0; m < 4; m++)
            old.v[m] = 2 * z[4].v[m] - old.v[m] + speed.v[m] * sum.v[m];
        *(Four *)(q + o) = old;
    }
}

template <int STRETCH> const real *run(int wide, int high) {
    static real *p = zeros(SIZE), *q = zeros(SIZE), *c = zeros(SIZE);
    start<<<dim3(N, N), N>>>(p, q, c);
    time_steps([&](int) {
        step<STRETCH><<<dim3(N / 4 / wide, N / high, N / STRETCH), dim3(wide, high)>>>(p, q, c), std::swap(p, q);
    });
    return p;
}

int main() {
    for (auto group : {std::pair{32, 4}, {32, 8}, {16, 16}})
        run<32>(group.first, group.second), run<128>(group.first, group.second);
    report(sum_of_powers(run<32>(32, 64 / sizeof(real)), SIZE, 2)); // Doubles leave too few registers for 512 threads.
}
