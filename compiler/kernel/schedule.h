// A schedule says how a region's cells are computed, never what they come to.
#ifndef KOSHI_SCHEDULE_H
#define KOSHI_SCHEDULE_H

#include "syntax/diagnostics.h"

typedef enum { TARGET_CPU, TARGET_GPU, TARGET_FPGA } TargetKind;

// Of an FPGA: its DSP blocks, M20K memory blocks and adaptive logic modules.
typedef struct {
    double multipliers, blocks, logic;
} Area;

typedef struct {
    const char *name, *title;
    Area size, support; // the second is what the board's own interfaces take
    double megahertz, bytes_a_second;
} Board;

// What the compiler needs to know of the device.
typedef struct {
    TargetKind kind;
    bool fp64;
    bool shuffles; // lanes of a warp can read each other's registers
    int units;
    int local_bytes;
    int cache_bytes; // of a CPU's last level
    int largest_group;
    int argument_bytes; // of one kernel
    const Board *board; // of an FPGA
    double thrift;      // the part of its even share of the board that each design but the last leaves to later ones
} Target;

typedef enum {
    SCHEDULE_ANY,
    SCHEDULE_PLAIN,
    SCHEDULE_TILED,
    SCHEDULE_STREAMED,
    SCHEDULE_RESIDENT,
    SCHEDULE_CPU,
    SCHEDULE_CHAINED, // on an FPGA
    SCHEDULE_BLOCKS,  // of a refined grid
    SCHEDULE_REFILL,  // of particles
    SCHEDULE_BUNDLED, // of rays
    SCHEDULE_ARRAYED, // of rays on an FPGA
} ScheduleKind;

// An option that is 0 is left to the compiler. Those that take a word hold its position, from 1.
enum { NO = 1, YES };
enum { EXCHANGE_LOCAL = 1, EXCHANGE_SHUFFLE };
enum { ON_DEVICE = 1, ON_HOST };
enum { TALLY_LOCAL = 1, TALLY_GLOBAL };

typedef struct {
    ScheduleKind kind;
    int steps;      // a pass
    int tile[3];    // of cells
    int stretch;    // the planes of the last axis that a group streams through; the runtime chooses if it is 0
    int cells[2];   // a work-item, along x and y
    int group[2];   // work-items
    int exchange;   // between neighbours along x
    int direct;     // read an input's neighbours from memory rather than exchange them
    int prefetch;   // load each plane an iteration early
    int unroll;     // iterations of the loop along the last axis
    int mend;       // compute edge cells as interior ones and then again, rather than test in every cell
    int hoist;      // store what does not change in time, if it saves this many operations a cell
    int inplace;    // do the two copies of the largest field overlap?
    int initial;    // where initial values are computed
    int lanes;      // that follow particles, on one compute unit
    int idle;       // lanes of a warp, before they start new particles
    int tallies;    // where those with bins are summed
    int copies;     // of them, to spread the atomic additions
    int directions; // of rays, in a pass
    int array[3];   // processing elements
    int autorun;    // do an FPGA's inner kernels start by themselves?
} Schedule;

// NAME[,KEY=VALUE]...; the name may be left out.
bool schedule_parse(const char *text, Schedule *schedule, Diagnostics *diagnostics);
const char *schedule_text(const Schedule *schedule, int dims);
List *schedule_neighbours(const Schedule *schedule, bool gpu); // those that differ by a notch in one option
bool schedule_is_for_fpga(const Schedule *schedule);
const char *target_name(TargetKind kind);

#endif
