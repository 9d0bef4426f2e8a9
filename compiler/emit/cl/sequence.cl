// One kernel makes many small launches. Its work-groups take turns at the launches' groups, and wait for each other
// where one launch needs another. So the device must hold them all at once.

// Oclgrind, which compiles to SPIR, can't run what an inlined function's restricted pointers leave behind.
#ifdef __SPIR__
#define restrict
#endif

typedef struct {
    long words[KOSHI_SEQUENCE_BYTES / 8];
} KoshiSequence;

typedef struct {
    int group, launch; // that the work-group has come to
    KoshiWork work;
} KoshiCursor;

KOSHI_INLINE const KoshiSequenced *koshi_launch_at(const KoshiSequence *sequence, int launch) {
    return (const KoshiSequenced *)sequence + launch;
}

// Sets the work of the cursor's group, and waits until that may start. `first` counts the groups of earlier sequences.
KOSHI_INLINE void koshi_begin_group(KoshiCursor *cursor, const KoshiSequence *sequence, global uint *ended,
                                    uint first) {
    const int group = cursor->group;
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
    koshi_await_groups(ended, first + launch->groups_before);
}

// A launch in a sequence has one level, so its copy of a field may stand for all levels'.
KOSHI_INLINE uint koshi_copies(const uchar *copies, int argument) {
    return copies[argument] * 0x55555555U;
}
