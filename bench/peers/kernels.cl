// The kernels of a straightforward hand port: a work-item a cell, and a launch an equation.
#define CELL                                                                                                           \
    const int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);                                        \
    const long c = ((long)z * n.y + y) * n.x + x;                                                                      \
    if (x >= n.x || y >= n.y)                                                                                          \
    return

kernel void copy(int4 n, global const float4 *from, global float4 *to) {
    to[get_global_id(0)] = from[get_global_id(0)];
}

// All the chains must fit in registers.
#if defined(__AVX2__) && !defined(__AVX512F__)
typedef float8 Chain;
#else
typedef float16 Chain;
#endif

// 8,192 fused products a work-item, in enough independent chains to fill a CPU's vector units.
kernel void arithmetic(int4 n, global float *u) {
    Chain chains[8];
    for (int k = 0; k < 8; k++)
        chains[k] = ((global const Chain *)u)[k] + get_global_id(0);
    const float factor = u[get_global_id(0)];
    for (int turn = 0; turn < 1024 / vec_step(Chain); turn++)
#pragma unroll
        for (int k = 0; k < 8; k++)
            chains[k] = fma(chains[k], factor, factor);
    const Chain sum = chains[0] + chains[1] + chains[2] + chains[3] + chains[4] + chains[5] + chains[6] + chains[7];
    if (any(sum == -1))
        u[0] = 0;
}

kernel void fill_mode(int4 n, global float *u) {
    CELL;
    u[c] = sinpi((x + 0.5f) / n.x) * sinpi((y + 0.5f) / n.y) * sinpi((z + 0.5f) / n.z);
}

kernel void diffuse(int4 n, global const float *restrict u, global float *restrict next) {
    CELL;
    const long plane = (long)n.x * n.y;
    const float own = u[c];
    float sum = (x > 0 ? u[c - 1] : -own) + (x < n.x - 1 ? u[c + 1] : -own);
    sum += (y > 0 ? u[c - n.x] : -own) + (y < n.y - 1 ? u[c + n.x] : -own);
    sum += (z > 0 ? u[c - plane] : -own) + (z < n.z - 1 ? u[c + plane] : -own);
    next[c] = own + 0.1f * (sum - 6 * own);
}

// Long waves on a Cartesian grid, with no land, open sea or highest wave: less work than Koshi's model.
kernel void surface(int4 n, global float *restrict eta, global const float *east, global const float *north) {
    CELL;
    eta[c] -= 0.1f * (east[c] - (x > 0 ? east[c - 1] : 0) + north[c] - (y > 0 ? north[c - n.x] : 0));
}

kernel void discharge(int4 n, global const float *eta, global float *restrict east, global float *restrict north,
                      global const float *depth) {
    CELL;
    east[c] = x < n.x - 1 ? east[c] - 0.1f * (depth[c] + depth[c + 1]) * (eta[c + 1] - eta[c]) : 0;
    north[c] = y < n.y - 1 ? north[c] - 0.1f * (depth[c] + depth[c + n.x]) * (eta[c + n.x] - eta[c]) : 0;
}
