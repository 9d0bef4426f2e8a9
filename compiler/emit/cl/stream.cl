// Moves each plane of a window back by one. `place` indexes a plane's k-th value. Unrolled, this only renames
// registers.
#define KOSHI_AGE(window, values, place)                                                                               \
    _Pragma("unroll") for (int koshi_age = sizeof(window) / sizeof(window[0]) - 1; koshi_age > 0; koshi_age--)         \
        _Pragma("unroll") for (int k = 0; k < (values); k++) window[koshi_age] place = window[koshi_age - 1] place

#if KOSHI_NVIDIA
// The value of the work-item `distance` lanes further along the warp.
static inline int koshi_shuffle_int(int value, int distance) {
    if (distance > 0)
        asm volatile("shfl.sync.down.b32 %0, %1, %2, 31, -1;" : "=r"(value) : "r"(value), "r"(distance));
    else
        asm volatile("shfl.sync.up.b32 %0, %1, %2, 0, -1;" : "=r"(value) : "r"(value), "r"(-distance));
    return value;
}

static inline float koshi_shuffle_float(float value, int distance) {
    return as_float(koshi_shuffle_int(as_int(value), distance));
}

static inline double koshi_shuffle_double(double value, int distance) {
    int2 words = as_int2(value);
    return as_double((int2)(koshi_shuffle_int(words.x, distance), koshi_shuffle_int(words.y, distance)));
}
#endif
