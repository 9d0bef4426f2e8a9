// Lets the work-groups of one launch wait for each other, by a count of those that have ended. Only NVIDIA's are known
// to see each other's stores, so other devices are given no such launch.

// What the groups that have ended wrote is then seen.
// To acquire empties the cache that other work-groups are using, so that is done only once.
KOSHI_INLINE void koshi_await_groups(global uint *ended, uint wanted) {
#if KOSHI_NVIDIA >= 7
    uint seen = wanted - 1;
    while (!get_local_id(0) && (int)(seen - wanted) < 0)
        asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(ended) : "memory");
    if (!get_local_id(0))
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(ended) : "memory");
#endif
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

KOSHI_INLINE void koshi_end_group(global uint *ended) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#if KOSHI_NVIDIA >= 7
    if (!get_local_id(0))
        asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(ended) : "memory");
#endif
}
