// How far a run has come, and how long it has taken.
#ifndef KOSHI_PROGRESS_H
#define KOSHI_PROGRESS_H

#include "core/work.h"
#include "run/run.h"

// How far a run has come.
typedef struct {
    KoshiClock clock;
    int64_t cell_updates, histories, crossings;
} KoshiMilestone;

typedef struct KoshiMeter {
    int64_t histories, crossings;
    double created, run_started;
    double on_files; // seconds of the run block
    double compute_seconds, total_seconds;
} KoshiMeter;

KoshiMilestone koshi_milestone(const KoshiRun *run); // with all that the device has been given
double koshi_work_done(KoshiMilestone milestone, KoshiWorkKind kind);
double koshi_main_work(KoshiMilestone milestone, const char **unit); // histories, else crossings, else cell updates
double koshi_seconds_computing(const KoshiRun *run);                 // since the run block began
void koshi_tell_progress_at(KoshiRun *run, KoshiMilestone done);

#endif
