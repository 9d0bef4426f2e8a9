// For a loop of one vector's lanes, which must not be unrolled before it is vectorised.
#if defined(__clang__) && !KOSHI_NVIDIA && !defined(__SPIR__)
#define KOSHI_ONE_VECTOR KOSHI_VECTORISE _Pragma("clang loop unroll(disable)")
#else
#define KOSHI_ONE_VECTOR
#endif

// Asks for a cache line in each of a field's elements. Offsets are in bytes.
KOSHI_INLINE void koshi_prefetch_elements(global const void *row, long along, int elements, long stride) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    for (int element = 0; element < elements; element++)
        __builtin_prefetch((const void *)((size_t)row + along + element * stride), 0, 2);
#endif
}

// Brings what lies 16 cache lines on into the nearest cache.
KOSHI_INLINE void koshi_prefetch_ahead(global const void *cell) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    __builtin_prefetch((const void *)((size_t)cell + 1024), 0, 3);
#endif
}
