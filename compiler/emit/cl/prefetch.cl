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
#define KOSHI_KNOW_STRIDES(box)                                                                                        \
    __builtin_assume((box.row == KOSHI_ROW) & (box.plane == KOSHI_PLANE) & (box.volume == KOSHI_VOLUME))
#else
#define KOSHI_KNOW_STRIDES(box)
#endif

// Gives `lanes` the 16 cells that lie `by` cells on from an aligned vector. With AVX-512 each such load would straddle
// two cache lines, so it is made of two aligned ones, which its neighbours share.
#if defined(__clang__) && defined(__AVX512F__)
#define KOSHI_SHIFT_LANES(lanes, vector, by)                                                                           \
    do {                                                                                                               \
        typedef __typeof__(*(lanes) + 0) KoshiCell;                                                                    \
        typedef KoshiCell KoshiCells __attribute__((ext_vector_type(16), aligned(4), may_alias));                      \
        enum { koshi_k = (by)&15 };                                                                                    \
        global const KoshiCells *koshi_pair = (global const KoshiCells *)((vector) + (by)-koshi_k);                    \
        *(KoshiCells *)(lanes) = __builtin_shufflevector(                                                              \
            koshi_pair[0], koshi_pair[1], koshi_k, koshi_k + 1, koshi_k + 2, koshi_k + 3, koshi_k + 4, koshi_k + 5,    \
            koshi_k + 6, koshi_k + 7, koshi_k + 8, koshi_k + 9, koshi_k + 10, koshi_k + 11, koshi_k + 12,              \
            koshi_k + 13, koshi_k + 14, koshi_k + 15);                                                                 \
    } while (0)
#else
#define KOSHI_SHIFT_LANES(lanes, vector, by) vstore16(vload16(0, (vector) + (by)), 0, lanes)
#endif

// Hides how an index advances. A compiler that saw it would advance each row's pointer instead, in memory.
KOSHI_INLINE int koshi_opaque(int index) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    __asm__("" : "+r"(index));
#endif
    return index;
}

// Brings what lies some bytes on into the nearest cache.
KOSHI_INLINE void koshi_prefetch_ahead(global const void *cell, int bytes) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    __builtin_prefetch((const void *)((size_t)cell + bytes), 0, 3);
#endif
}
