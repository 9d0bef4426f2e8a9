// What particles and rays share: the model's reals, and sums in fixed point, which come to the same in any order.
#if KOSHI_REAL_BITS == 64
typedef double koshi_real;
#else
typedef float koshi_real;
#endif

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

// What an addition of `value` to a pair of words leaves for the high word, if the low word held `before`.
KOSHI_INLINE int koshi_carry(uint before, long value) {
    return (int)(value >> 32) + (before + (uint)value < before);
}

KOSHI_INLINE void koshi_add_atomically(global long *sum, long value) {
#ifdef cl_khr_int64_base_atomics
    atom_add(sum, value);
#else
    atomic_add((global int *)sum + 1, koshi_carry(atomic_add((global uint *)sum, (uint)value), value));
#endif
}

// An int that grows with a real's magnitude, and is highest for NaN: its upper word.
KOSHI_INLINE int koshi_magnitude(koshi_real value) {
#if KOSHI_REAL_BITS == 64
    return (int)(as_long(value) >> 32) & INT_MAX;
#else
    return as_int(value) & INT_MAX;
#endif
}

KOSHI_INLINE void koshi_report_peak(volatile global int *peak, int magnitude) {
    if (!KOSHI_NVIDIA || magnitude > *peak) // there a read is far cheaper than contended atomics
        atomic_max(peak, magnitude);
}
