// Fills the halo on both sides of a periodic axis. `work` counts the two halves as one; either may be deeper than the
// box is long.
#if KOSHI_BY_CORES
// On a CPU a work-item takes a plane of one element, so that it copies whole rows in the order of memory.
#define KOSHI_WRAP(type)                                                                                               \
    kernel void koshi_wrap_##type(const KoshiBox box, const KoshiWork work, global type *field, int elements,          \
                                  int axis) {                                                                          \
        const int z = work.first[2] + (int)get_global_id(0), width = box.extent[0];                                    \
        field += box.first + box.volume * get_global_id(1);                                                            \
        for (int y = work.first[1]; y < work.first[1] + work.count[1]; y++) {                                          \
            global type *to = field + box.plane * z + box.row * y;                                                     \
            if (axis == 0) {                                                                                           \
                for (int x = 0; x < -work.first[0]; x++) {                                                             \
                    to[width + x] = to[x];                                                                             \
                    to[-1 - x] = to[width - 1 - x];                                                                    \
                }                                                                                                      \
                continue;                                                                                              \
            }                                                                                                          \
            const long index = axis == 1 ? y : z, stride = axis == 1 ? box.row : box.plane;                            \
            global const type *from = to + stride * (koshi_modulo(index, box.extent[axis]) - index);                   \
            to += index < 0 ? 0 : stride * box.extent[axis];                                                           \
            for (int x = work.first[0]; x < work.first[0] + work.count[0]; x++)                                        \
                to[x] = from[x];                                                                                       \
        }                                                                                                              \
    }
#else
// A load can't pass a store to the same buffer, so a work-item loads several elements before it stores any.
#define KOSHI_HELD 10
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
        for (int first = 0; first < elements; first += KOSHI_HELD) {                                                   \
            type held[KOSHI_HELD];                                                                                     \
            _Pragma("unroll") for (int k = 0; k < KOSHI_HELD; k++) {                                                   \
                if (first + k < elements)                                                                              \
                    held[k] = field[from + (first + k) * box.volume];                                                  \
            }                                                                                                          \
            _Pragma("unroll") for (int k = 0; k < KOSHI_HELD; k++) {                                                   \
                if (first + k < elements)                                                                              \
                    field[to + (first + k) * box.volume] = held[k];                                                    \
            }                                                                                                          \
        }                                                                                                              \
    }
#endif

KOSHI_WRAP(uchar)
KOSHI_WRAP(ushort)
KOSHI_WRAP(uint)
KOSHI_WRAP(ulong)
