// The advance that a run is in.
#ifndef KOSHI_CLOCK_H
#define KOSHI_CLOCK_H

#include "run/run.h"

typedef struct KoshiAdvance {
    bool active, timed, in_step;
    bool lands; // shorten the last step
    int64_t first_step, last_step;
    double start, end;
    double wanted_dt;               // before that shortening, or 0
    bool resumed;                   // no step has been taken since a load
    double reached, reached_before; // the latest time that counts as reached, after and before the last step
    double started;
    int site;
    struct KoshiDtUse *uses; // in this step, the latest first
    bool set_before_use;     // dt was, in this step
    int set_site;            // of its last assignment
    int idle_site;           // of the last advance that was reported for taking no step
} KoshiAdvance;

#endif
