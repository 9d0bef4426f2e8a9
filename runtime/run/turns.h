// The gaps between steps, between batches and around files, where a run may save or stop.
#ifndef KOSHI_TURNS_H
#define KOSHI_TURNS_H

#include "run/progress.h"

#include <stdatomic.h>

typedef struct KoshiTurns {
    int loops;                        // of steps and of batches, that the run is in
    bool stop_is_agreed, stop_is_due; // by all ranks; and at the end of this turn
    bool has_loaded;
    KoshiMilestone at_load;
    void (*make_wanted_saves)(KoshiRun *run); // NULL if there are none
    bool (*resume_batches)(KoshiRun *run);    // NULL unless the loaded checkpoint interrupted some

    // Shared with a program's signal handlers
    volatile sig_atomic_t stop_asked, in_run_block, at_files;
    atomic_bool has_backlog;          // of output, which other threads are writing
    volatile sig_atomic_t stop_waits; // for a save that the present loop will make
} KoshiTurns;

void koshi_between_turns(KoshiRun *run);                    // of a loop that `loops` counts
bool koshi_has_business_between_turns(const KoshiRun *run); // a save or a stop
void koshi_leave_loop(KoshiRun *run);
bool koshi_has_gone_on(const KoshiRun *run); // since its last load
void koshi_stop(KoshiRun *run);              // collective; it returns only if the stop waits for a save
void koshi_stop_if_asked(KoshiRun *run);     // on one rank

// While the first rank writes a file the others wait. None of that is a cost of computing.
typedef struct {
    double now, on_files, building;
    KoshiRankCosts costs;
} KoshiFileTime;

KoshiFileTime koshi_before_files(KoshiRun *run); // collective; fails if underflow has spoilt the results
void koshi_charge_to_files(KoshiRun *run, KoshiFileTime before);  // all the time since, less that of building kernels
void koshi_meet_after_files(KoshiRun *run, KoshiFileTime before); // collective; the run may stop there

#endif
