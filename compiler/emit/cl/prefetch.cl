// For a loop of 16 cells, which must not be unrolled before it is vectorised. The second takes them all at once, even
// where registers hold fewer.
#if defined(__clang__) && !KOSHI_NVIDIA && !defined(__SPIR__)
#define KOSHI_SHORT_LOOP KOSHI_VECTORISE _Pragma("clang loop unroll(disable)")
#define KOSHI_ALL_AT_ONCE _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)")
#else
#define KOSHI_SHORT_LOOP
#define KOSHI_ALL_AT_ONCE
#endif

// Given the strides, one register points at all the rows that a stencil reads of a field.
#if defined(KOSHI_ROW) && defined(__clang__)
#define KOSHI_KNOW_STRIDES(box) __builtin_assume((box.row == KOSHI_ROW) & (box.plane == KOSHI_PLANE))
#else
#define KOSHI_KNOW_STRIDES(box)
#endif

// Hides how an index advances. A compiler that saw it would advance each row's pointer instead, in memory.
KOSHI_INLINE int koshi_opaque(int index) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    __asm__("" : "+r"(index));
#endif
    return index;
}

// Asks for a cache line in each of a field's elements. Offsets are in bytes.
KOSHI_INLINE void koshi_prefetch_elements(global const void *row, long along, int elements, long stride) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    for (int element = 0; element < elements; element++)
        __builtin_prefetch((const void *)((size_t)row + along + element * stride), 0, 2);
#endif
}

// Brings what lies some bytes on into the nearest cache.
KOSHI_INLINE void koshi_prefetch_ahead(global const void *cell, int bytes) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    __builtin_prefetch((const void *)((size_t)cell + bytes), 0, 3);
#endif
}
