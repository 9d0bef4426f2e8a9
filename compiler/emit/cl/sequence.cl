// One kernel makes many small launches. Its work-groups take the launches' groups in order, and each waits only for
// groups that were taken before its own. So it ends however few of them the device runs at once.
typedef struct {
    long words[KOSHI_SEQUENCE_BYTES / 8];
} KoshiSequence;

typedef struct {
    int launch; // that the work-group has come to
    KoshiWork work;
} KoshiCursor;

KOSHI_INLINE const KoshiSequenced *koshi_launch_at(const KoshiSequence *sequence, int launch) {
    return (const KoshiSequenced *)sequence + launch;
}

// What the groups that have ended wrote is then seen. On other devices than NVIDIA's, one work-group does them all.
KOSHI_INLINE void koshi_await_groups(global uint *ended, uint wanted) {
#if KOSHI_NVIDIA >= 7
    for (uint seen = wanted - 1; (int)(seen - wanted) < 0;)
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(ended) : "memory");
#endif
}

KOSHI_INLINE void koshi_end_group(global uint *counters) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#if KOSHI_NVIDIA >= 7
    if (!get_local_id(0))
        asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counters + KOSHI_ENDED_COUNTER) : "memory");
#endif
}

// Moves on to the work-group's next turn, and waits until that may start. False if the sequence has no more.
KOSHI_INLINE bool koshi_begin_group(KoshiCursor *cursor, local int *shared, const KoshiSequence *sequence,
                                    KoshiSequenceCounts counts, global uint *counters) {
    if (!get_local_id(0))
        *shared = atomic_inc(counters) - counts.taken;
    barrier(CLK_LOCAL_MEM_FENCE);
    const int group = *shared;
    if (group >= counts.groups)
        return false;
    while (group >= koshi_launch_at(sequence, cursor->launch)->end_group)
        cursor->launch++;
    const KoshiSequenced *launch = koshi_launch_at(sequence, cursor->launch);
    cursor->work.first[0] = launch->first[0];
    cursor->work.first[1] = launch->first[1];
    cursor->work.first[2] = (group - launch->first_group - (int)get_group_id(0)) * KOSHI_SEQUENCE_GROUP;
    cursor->work.size[0] = launch->count[0];
    cursor->work.count[0] = launch->count[0] + launch->count[1];
    cursor->work.first_step = launch->first_step;
    cursor->work.position = launch->position;
    if (!get_local_id(0))
        koshi_await_groups(counters + KOSHI_ENDED_COUNTER, counts.ended + launch->groups_before);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return true;
}

// A launch in a sequence has one level, so its copy of a field may stand for all levels'.
KOSHI_INLINE uint koshi_copies(const uchar *copies, int argument) {
    return copies[argument] * 0x55555555U;
}
