// The start of a loop's scalars on the device. After it come the uniforms of the loop's calls, its variables, the
// results of each leg of a burst, and the totals that work-groups add to.
typedef struct {
    long next;      // the leg that may run, by where its results go
    int arrived;    // the work-groups that have finished it
    int is_unsound; // it met a fault, or has a result that is left to the host
    KoshiClock clock, anchor;
    KoshiGoal goal;
    double reached, reached_before;
    double used_dt; // by this step's stencils: 0 if there were none, and negative if they differ
    int in_step, set_before_use;
} KoshiHelm;

enum { KOSHI_LONGEST_BURST = 256, KOSHI_RESULT_BYTES = 8 };
enum { KOSHI_ALL_BINS = 80, KOSHI_GROUP_WORDS = 17 };

// A KoshiTotal with a place for every bin, so that atomic operations can build it in any order. It starts as zeros.
typedef struct {
    unsigned int top, is_bad;
    long bin[KOSHI_ALL_BINS]; // lowest first; for min and max, a rank in the first
} KoshiGridTotal;
