// WENO5, HLLC and RK3: primitives once a cell and fluxes once a face, both in shared memory. The step is fixed.
#include "common.cuh"

constexpr int L = N * N, X = 32, Y = 64 / sizeof(real);

__device__ real face(real a, real b, real c, real d, real e) {
    auto sq = [](real v) { return v * v; };
    real r0 = 13.f / 12 * sq(a - 2 * b + c) + .25f * sq(a - 4 * b + 3 * c),
         r1 = 13.f / 12 * sq(b - 2 * c + d) + .25f * sq(b - d),
         r2 = 13.f / 12 * sq(c - 2 * d + e) + .25f * sq(3 * c - 4 * d + e), spread = fabs(r0 - r2);
    real w0 = .1f * (1 + spread / (r0 + 1e-12f)), w1 = .6f * (1 + spread / (r1 + 1e-12f)),
         w2 = .3f * (1 + spread / (r2 + 1e-12f));
    return (w0 * (2 * a - 7 * b + 11 * c) + w1 * (5 * c - b + 2 * d) + w2 * (2 * c + 5 * d - e)) / (6 * (w0 + w1 + w2));
}

template <int n> __device__ void flux(const real *w, real *out, int apart) {
    constexpr int s = n == 1 ? 1 : X + 6;
    real A[4], B[4], W[4];
    for (int m = 0; m < 4; m++, w += (X + 6) * (Y + 6))
        A[m] = face(w[-2 * s], w[-s], w[0], w[s], w[2 * s]), B[m] = face(w[3 * s], w[2 * s], w[s], w[0], w[-s]);
    real ca = sqrt(1.4f * A[3] / A[0]), cb = sqrt(1.4f * B[3] / B[0]), slow = fmin(A[n] - ca, B[n] - cb),
         fast = fmax(A[n] + ca, B[n] + cb);
    real sa = A[0] * (slow - A[n]), sb = B[0] * (fast - B[n]),
         contact = (B[3] - A[3] + sa * A[n] - sb * B[n]) / (sa - sb);
    for (int m = 0; m < 4; m++)
        W[m] = contact >= 0 ? A[m] : B[m];
    real wave = contact >= 0 ? fmin(slow, real(0)) : fmax(fast, real(0)),
         star = W[3] + (contact >= 0 ? sa : sb) * (contact - W[n]);
    real share = wave == 0 ? 0 : wave / (wave - contact), speed = share * contact + (1 - share) * W[n];
    real U[4] = {W[0], W[0] * W[1], W[0] * W[2], 2.5f * W[3] + .5f * W[0] * (W[1] * W[1] + W[2] * W[2])};
    for (int m = 0; m < 4; m++)
        out[m * apart] = speed * U[m] + (m == n   ? share * star + (1 - share) * W[3]
                                         : m == 3 ? share * star * contact + (1 - share) * W[3] * W[n]
                                                  : 0);
}

__global__ void start(real *U) {
    int o = blockIdx.x * blockDim.x + threadIdx.x;
    real x = (o % N + .5f) / N, y = (o / N + .5f) / N, band = .5f * (tanh((y - .25f) * 40) - tanh((y - .75f) * 40)),
         u = band - .5f;
    real v = .01f * sinpi(4 * x) * (exp(-100 * (y - .25f) * (y - .25f)) + exp(-100 * (y - .75f) * (y - .75f))),
         r = 1 + band;
    U[o] = r, U[L + o] = r * u, U[2 * L + o] = r * v, U[3 * L + o] = 6.25f + .5f * r * (u * u + v * v);
}

__global__ void stage(real *out, const real *U, const real *__restrict__ Q, real share, real c) {
    __shared__ real w[4][Y + 6][X + 6], f[4][Y][X + 1], g[4][Y + 1][X];
    for (int k = threadIdx.x; k < (X + 6) * (Y + 6); k += blockDim.x) {
        int i = k % (X + 6), j = k / (X + 6),
            o = ((blockIdx.x * X + i - 3) & (N - 1)) + N * ((blockIdx.y * Y + j - 3) & (N - 1));
        real r = Q[o], over = 1 / r, u = Q[L + o] * over, v = Q[2 * L + o] * over;
        w[0][j][i] = r, w[1][j][i] = u, w[2][j][i] = v, w[3][j][i] = .4f * (Q[3 * L + o] - .5f * r * (u * u + v * v));
    }
    __syncthreads();
    for (int k = threadIdx.x; k < (X + 1) * Y; k += blockDim.x)
        flux<1>(&w[0][k / (X + 1) + 3][k % (X + 1) + 2], &f[0][0][0] + k, (X + 1) * Y);
    for (int k = blockDim.x - 1 - threadIdx.x; k < X * (Y + 1); k += blockDim.x)
        flux<2>(&w[0][k / X + 2][k % X + 3], &g[0][0][0] + k, X * (Y + 1));
    __syncthreads();
    for (int k = threadIdx.x; k < X * Y; k += blockDim.x)
        for (int m = 0, i = k % X, j = k / X, o = blockIdx.x * X + i + N * (blockIdx.y * Y + j); m < 4; m++, o += L)
            out[o] = U[o] + share * (Q[o] - c * (f[m][j][i + 1] - f[m][j][i] + g[m][j + 1][i] - g[m][j][i]) - U[o]);
}

int main() {
    real *U = zeros(4 * L), *A = zeros(4 * L), *B = zeros(4 * L);
    dim3 grid(N / X, N / Y);
    for (int group : {128, 256, 288, 544}) {
        start<<<L / 256, 256>>>(U);
        time_steps([&](int) {
            stage<<<grid, group>>>(A, U, U, 1, .18f), stage<<<grid, group>>>(B, U, A, .25f, .18f),
                stage<<<grid, group>>>(U, U, B, real(2) / 3, .18f);
        });
    }
    report(sum_of_powers(U + 2 * L, L, 2));
}
