#pragma OPENCL EXTENSION cl_intel_channels : enable

#define KOSHI_TASK __attribute__((max_global_work_dim(0)))

// An emulator runs each kernel as a thread, and moves about a channel's depth whenever it switches between them.
#if KOSHI_DEEP_CHANNELS
#define KOSHI_DEPTH(words) __attribute__((depth((words) > 512 ? (words) : 512)))
#else
#define KOSHI_DEPTH(words) __attribute__((depth(words)))
#endif

static inline void koshi_fence_channels(void) {
    mem_fence(CLK_CHANNEL_MEM_FENCE);
}

#if !KOSHI_EMULATED
#define KOSHI_UNIT KOSHI_INLINE // so that its channels' indices are constants
#define KOSHI_SEND(channel, word) write_channel_intel(channel, word)
#define KOSHI_RECEIVE(channel, word) ((word) = read_channel_intel(channel))

// A shift register: the newest values enter at its end.
#define KOSHI_WINDOW(type, name, length) type name[length]
#define KOSHI_SHIFT(name, length, by)                                                                                  \
    _Pragma("unroll") for (int koshi_k = 0; koshi_k < (length) - (by); koshi_k++) name[koshi_k] = name[koshi_k + (by)]
#else
// The same for Koshi's own runs on Intel's emulator, where a blocked call would spin and a shift would move each value.
#define KOSHI_UNIT static __attribute__((noinline)) // built once for all the units

int sched_yield(void);
int usleep(uint microseconds);

static inline void koshi_give_way(int tries) {
    if (tries < 32)
        sched_yield();
    else
        usleep(tries < 256 ? 100 : 2000);
}

#define KOSHI_SEND(channel, word)                                                                                      \
    for (int koshi_k = 0; !write_channel_nb_intel(channel, word); koshi_k = min(koshi_k + 1, 256))                     \
    koshi_give_way(koshi_k)
#define KOSHI_RECEIVE(channel, word)                                                                                   \
    for (int koshi_k = 0;; koshi_k = min(koshi_k + 1, 256)) {                                                          \
        bool koshi_came;                                                                                               \
        word = read_channel_nb_intel(channel, &koshi_came);                                                            \
        if (koshi_came)                                                                                                \
            break;                                                                                                     \
        koshi_give_way(koshi_k);                                                                                       \
    }

#define KOSHI_WINDOW(type, name, length) type koshi_room_##name[2 * (length)], *name = koshi_room_##name
#define KOSHI_SHIFT(name, length, by)                                                                                  \
    if ((name += (by)) > koshi_room_##name + (length)) {                                                               \
        for (int koshi_k = 0; koshi_k < (length) - (by); koshi_k++)                                                    \
            koshi_room_##name[koshi_k] = name[koshi_k];                                                                \
        name = koshi_room_##name;                                                                                      \
    }
#endif

// Only for Intel's emulator: a kernel that ends once every unit of an autorun kernel has started.
#if KOSHI_ROLL_CALL
#define KOSHI_ROLL(name, nx, ny, nz)                                                                                   \
    channel int koshi_##name##_present[nx][ny][nz];                                                                    \
    KOSHI_TASK kernel void koshi_##name##_roll(void) {                                                                 \
        for (int unit = 0, answer; unit < (nx) * (ny) * (nz); unit++)                                                  \
            KOSHI_RECEIVE(koshi_##name##_present[unit % (nx)][unit / (nx) % (ny)][unit / (nx) / (ny)], answer);        \
    }
#define KOSHI_ANSWER_ROLL(name)                                                                                        \
    write_channel_nb_intel(koshi_##name##_present[get_compute_id(0)][get_compute_id(1)][get_compute_id(2)], 1)
#else
#define KOSHI_ROLL(name, nx, ny, nz)
#define KOSHI_ANSWER_ROLL(name)
#endif
