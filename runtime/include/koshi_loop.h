// The start of a loop's scalars on the device. After it come the loop's variables, a slot for each superstep of a
// batch, and the totals that work-groups add to. A slot has the number of the batch in which its superstep may run, and
// then that superstep's results and uniforms.
typedef struct {
    long batch;
    int arrived;    // the work-groups that have finished the present superstep
    int is_unsound; // the last superstep met a fault, or has a result that is left to the host
    KoshiClock clock, anchor;
    KoshiGoal goal;
    double reached, reached_before;
    double used_dt; // by this step's stencils: 0 if there were none, and negative if they differ
    int in_step, set_before_use;
} KoshiLoopState;

enum { KOSHI_LONGEST_BATCH = 256, KOSHI_SLOT_WORD = 8 };
enum { KOSHI_ALL_BINS = 80 };

// A KoshiTotal with a place for every bin, so that atomic operations can build it in any order. It starts as zeros.
typedef struct {
    unsigned int top, is_bad;
    long bin[KOSHI_ALL_BINS]; // lowest first; for min and max, a rank in the first
} KoshiGridTotal;
