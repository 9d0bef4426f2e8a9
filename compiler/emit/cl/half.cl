#if defined(__F16C__) && defined(__has_builtin)
#if __has_builtin(__builtin_load_halff)
#define KOSHI_CONVERTS_HALVES
#endif
#endif

#if KOSHI_FOR_CPU && defined(KOSHI_CONVERTS_HALVES)
// Unlike OpenCL's own functions, these become the CPU's vector instructions.
#define koshi_load_half(place) __builtin_load_halff(place)
#define koshi_store_half(value, place) __builtin_store_halff(value, place)

KOSHI_INLINE float koshi_round_to_half(float value) {
    ushort bits;
    __builtin_store_halff(value, (half *)&bits);
    return __builtin_load_halff((half *)&bits);
}
#elif KOSHI_FOR_CPU
// By integer arithmetic, which runs in vectors where the built-in functions would stay calls. It rounds to nearest
// even, and makes no denormal float, as those are flushed.
KOSHI_INLINE float koshi_from_half(uint bits) {
    const uint size = bits & 0x7FFF, moved = size << 13;
    const float value = size >= 0x7C00  ? as_float(moved | 0x7F800000)
                        : size >= 0x400 ? as_float(moved + (112 << 23))
                                        : (float)(int)size * 0x1p-24f;
    return as_float(as_uint(value) | (bits & 0x8000) << 16);
}

KOSHI_INLINE uint koshi_to_half(float value) {
    const uint size = as_uint(value) & 0x7FFFFFFF;
    const uint small = as_uint(as_float(size) + 0.5f) - as_uint(0.5f); // the sum's last bit is worth 2^-24
    const uint normal = (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    const uint bits = size > 0x7F800000 ? 0x7E00 : size >= 143 << 23 ? 0x7C00 : size >= 113 << 23 ? normal : small;
    return bits | as_uint(value) >> 16 & 0x8000;
}

#define koshi_load_half(place) koshi_from_half(*(global const ushort *)(place))
#define koshi_store_half(value, place) (*(global ushort *)(place) = (ushort)koshi_to_half(value))
#define koshi_round_to_half(value) koshi_from_half(koshi_to_half(value))
#else
#define koshi_load_half(place) vload_half(0, place)
#define koshi_store_half(value, place) vstore_half_rte(value, 0, place)

static inline float koshi_round_to_half(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return vload_half(0, (half *)&bits);
}
#endif

// The larger of two sizes, which are to be checked against a half's range. A CPU compares their bits far sooner than it
// does fmax, which must pass over NaNs.
#if KOSHI_FOR_CPU
#define koshi_max_half(a, b) as_float(max(as_int(a), as_int(b)))
#else
#define koshi_max_half(a, b) fmax(a, b)
#endif
