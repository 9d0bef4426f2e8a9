// A schedule says how a region's cells are computed, never what they come to. A scheduler is one way to do that, and a
// schedule is a scheduler with values for its options.
#ifndef KOSHI_SCHEDULE_H
#define KOSHI_SCHEDULE_H

#include "ir/task.h"
#include "kernel/target.h"

typedef struct Program Program;
typedef struct Region Region;
typedef struct Kernel Kernel;

// An option that is 0 is left to the compiler. An option that takes a word holds the word's position, from 1.
enum { NO = 1, YES };
enum { EXCHANGE_LOCAL = 1, EXCHANGE_SHUFFLE };
enum { ON_DEVICE = 1, ON_HOST };

typedef struct {
    const struct Scheduler *by;

    // The options that several schedulers have
    int steps;    // a pass
    int tile[3];  // of cells
    int cells[2]; // a work-item, along x and y
    int group[2]; // work-items
    int exchange; // between neighbours along x
    int prefetch; // load each plane an iteration early
    int mend;     // compute edge cells as interior ones and then again, rather than test in every cell
    int hoist;    // store what does not change in time, if it saves this many operations a cell
    int terms;    // keep shared terms as stages, rather than compute them at each use
    int fission;  // cut a step into kernels that compute no rims
    int inplace;  // do the two copies of the largest field overlap?
    int autorun;  // do an FPGA's inner kernels start by themselves?
    int initial;  // where initial values are computed

    int own[4];   // its scheduler's other options
    void *fitted; // anything else that `fit` leaves for `build`
} Schedule;

typedef struct {
    const char *name;
    size_t offset;      // in Schedule
    int count, largest; // how many numbers it takes, and their bound
    const char *const *words;
    unsigned tuned;    // the targets on which the tuner varies it
    int firsts[2];     // what the tuner tries where it is 0
    int least;         // that the product of its numbers may be in the tuner's search
    int most[2];       // that the search goes up to, on a CPU and on a GPU; 0 for `largest`
    bool is_threshold; // near values mostly give the same kernel
    bool is_for_all;   // it holds for each scheduler that has it, whichever scheduler is named
} Option;

extern const char *const truth_words[], *const exchange_words[], *const initial_words[];

// Each of these starts an Option. The tuner varies neither `initial`, which may change bits, nor `inplace`.
#define OPTION(member) #member, offsetof(Schedule, member)
#define OWN_OPTION(name, slot) name, offsetof(Schedule, own[slot])
#define OPTION_STEPS OPTION(steps), 1, 64, .tuned = ON_CPU | ON_GPU
#define OPTION_TILE OPTION(tile), 3, 1 << 16, .tuned = ON_CPU | ON_GPU
#define OPTION_CELLS OPTION(cells), 2, 16, .tuned = ON_GPU
#define OPTION_GROUP OPTION(group), 2, 1024, .tuned = ON_GPU, .firsts = {64, 128}, .least = 32
#define OPTION_EXCHANGE OPTION(exchange), 1, 0, exchange_words, .tuned = ON_GPU
#define OPTION_PREFETCH OPTION(prefetch), 1, 0, truth_words, .tuned = ON_CPU | ON_GPU
#define OPTION_MEND OPTION(mend), 1, 0, truth_words, .tuned = ON_GPU
#define OPTION_HOIST OPTION(hoist), 1, 1 << 20, .tuned = ON_CPU | ON_GPU, .firsts = {4, 1000}, .is_threshold = true
#define OPTION_TERMS OPTION(terms), 1, 0, .words = truth_words
#define OPTION_FISSION OPTION(fission), 1, 0, truth_words, .tuned = ON_GPU
#define OPTION_INPLACE OPTION(inplace), 1, 0, .words = truth_words
#define OPTION_AUTORUN OPTION(autorun), 1, 0, truth_words, .is_for_all = true
#define OPTION_INITIAL OPTION(initial), 1, 0, initial_words, .is_for_all = true

typedef enum {
    STEPS_BY_FIT,   // `fit` chooses how many steps a pass has
    STEPS_UNROLLED, // the planner tries each number, and a kernel has code for every step
    STEPS_LOOPED,   // likewise, but a kernel loops over them
} Stepping;

typedef struct Scheduler {
    const char *name;
    unsigned tasks; // a bit for each TaskKind that it takes
    DomainKind domain;
    unsigned targets;      // on which it competes unless another is named
    const Option *options; // ending with an option that has no name

    // Fills in the options left open, and changes nothing else. Gives a cost to compare with its rivals', which for a
    // GPU's stencil is the seconds a cell and step; or infinity if the region can't be done this way.
    double (*fit)(const Program *program, const Region *region, Schedule *schedule);
    // Adds the region's kernels. Gives the kernel that makes a whole pass of a stencil, if there is one.
    Kernel *(*build)(Program *program, Region *region, const Schedule *schedule);
    // Says why it does not fit. It may be NULL.
    void (*report_misfit)(const Program *program, const Region *region, const Schedule *schedule, bool was_named);

    // Of stencils
    Stepping stepping;
    int hoist, eager_hoist; // its usual threshold, and a lower threshold that may pay; 0 if it has none
    bool overhangs;         // it can store a scratch field beyond the box
    bool takes_one_call;    // a region of several calls is divided
} Scheduler;

// What --schedule or a tuning file asks for.
typedef struct {
    const char *name; // NULL leaves the scheduler to Koshi
    Map *values;      // an option's name -> its ints; may be NULL
} Request;

extern const Option plain_options[];

static inline bool is_plain(const Schedule *schedule) {
    return text_equal(schedule->by->name, "plain");
}

const int *requested_value(const Request *request, const char *option); // NULL if it is not given
bool has_option(const Scheduler *scheduler, const char *name);
Schedule as_requested(const Request *request, const Scheduler *scheduler);
double fit_always(const Program *program, const Region *region, Schedule *schedule);
const char *schedule_text(const Schedule *schedule, int dims);
List *schedule_neighbours(const Schedule *schedule, TargetKind target); // each differs slightly in one option

#endif
