// The advance that a run is in.
#ifndef KOSHI_CLOCK_H
#define KOSHI_CLOCK_H

#include "run/run.h"

#include "koshi_loop.h"

typedef struct KoshiAdvance {
    KoshiGoal goal;
    bool in_step;
    double start;
    double wanted_dt;               // before the last step was shortened, or 0
    bool resumed;                   // no step has been taken since a load
    double reached, reached_before; // the latest time that counts as reached, after and before the last step
    double started;
    int site;
    struct KoshiDtUse *uses; // in this step, the latest first
    bool set_before_use;     // dt was, in this step
    int set_site;            // of its last assignment
    int idle_site;           // of the last advance that was reported for taking no step
} KoshiAdvance;

KoshiLoopState koshi_loop_state(const KoshiRun *run); // from which a device can go on

#endif
