// What the hand-written CUDA programs share. Each does the work of the model of its name in bench/models, and is built
// with -DSIDE=cells -DSTEPS=count -DREAL=float|double.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

using real = REAL;
constexpr int N = SIDE;

template <class Value = real> Value *zeros(long count) {
    Value *values;
    cudaMalloc(&values, sizeof *values * count);
    cudaMemset(values, 0, sizeof *values * count);
    return values;
}

inline double sum_of_powers(const real *values, long count, int power) {
    std::vector<real> copy(count);
    cudaMemcpy(copy.data(), values, sizeof(real) * count, cudaMemcpyDefault);
    double sum = 0;
    for (double value : copy)
        sum += power == 2 ? value * value : value;
    return sum;
}

// A program tries several shapes of group, and the fastest counts.
static double best_seconds = INFINITY;

template <class Step> void time_steps(Step step) {
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start);
    for (int k = 0; k < STEPS; k++)
        step(k);
    cudaEventRecord(end), cudaEventSynchronize(end);
    if (cudaError_t error = cudaGetLastError())
        fprintf(stderr, "%s\n", cudaGetErrorString(error)), exit(1);
    float milliseconds;
    cudaEventElapsedTime(&milliseconds, start, end);
    best_seconds = fmin(best_seconds, milliseconds / 1e3);
}

inline void report(double check) {
    printf("{\"seconds\": %.9g, \"check\": %.9g}\n", best_seconds, check);
}

// Over a group of 64 x 4 threads. Only the first thread gets the whole result.
template <class Combine> __device__ real reduce_group(real value, Combine combine) {
    __shared__ real warps[8];
    for (int apart = 16; apart; apart /= 2)
        value = combine(value, __shfl_xor_sync(~0u, value, apart));
    int thread = threadIdx.x + 64 * threadIdx.y;
    if (thread % 32 == 0)
        warps[thread / 32] = value;
    __syncthreads();
    for (int warp = 1; !thread && warp < 8; warp++)
        value = combine(value, warps[warp]);
    return value;
}
