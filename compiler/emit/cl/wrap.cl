// Fills the halo on both sides of a periodic axis. `work` counts the two halves as one; either may be deeper than the
// box is long.
#define KOSHI_WRAP(type)                                                                                               \
    kernel void koshi_wrap_##type(const KoshiBox box, const KoshiWork work, global type *field, int elements,          \
                                  int axis) {                                                                          \
        long to = box.first, from = box.first;                                                                         \
        _Pragma("unroll") for (int k = 0; k < 3; k++) {                                                                \
            if (get_global_id(k) >= (size_t)work.count[k])                                                             \
                return;                                                                                                \
            int index = work.first[k] + (int)get_global_id(k);                                                         \
            long stride = k == 0 ? 1 : k == 1 ? box.row : box.plane;                                                   \
            to += stride * (k == axis && index >= 0 ? index + box.extent[k] : index);                                  \
            from += stride * (k == axis ? koshi_modulo(index, box.extent[k]) : index);                                 \
        }                                                                                                              \
        for (int element = 0; element < elements; element++)                                                           \
            field[to + element * box.volume] = field[from + element * box.volume];                                     \
    }

KOSHI_WRAP(uchar)
KOSHI_WRAP(ushort)
KOSHI_WRAP(uint)
KOSHI_WRAP(ulong)
