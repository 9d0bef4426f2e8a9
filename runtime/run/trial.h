// What a run notes for `koshi tune`, whose trials program/trial.c conducts.
#ifndef KOSHI_TRIAL_H
#define KOSHI_TRIAL_H

#include "run/progress.h"

#define KOSHI_SECONDS_TIMED 0.4

// A short run for the tuner: it takes a digest of the results after so many turns of loops, and times what follows.
typedef struct KoshiTrial {
    bool asked, digesting;
    KoshiWorkKind kind; // of the part that is tried
    int points, passed; // turns; `passed` starts below zero if the part that is tried comes late
    int unreached;      // of the parts, in a run that only scouts for them
    bool *reached;
    uint64_t digest;
    double since, work; // of computing, and done by then
    double batch_rate;  // in histories a second
    int64_t batch_size; // of the largest batch, which that is for
} KoshiTrial;

void koshi_digest(KoshiRun *run, const void *bytes, size_t size);
void koshi_trial_batch(KoshiRun *run, void (*fly)(KoshiRun *, void *), int64_t histories);

#endif
