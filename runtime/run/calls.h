// Blocking in time. Calls of a region are queued, and a pass is launched when it is full, or as soon as anything needs
// the fields. So any loop of the host program blocks as far as its own reads allow.
#ifndef KOSHI_CALLS_H
#define KOSHI_CALLS_H

#include "run/progress.h"

typedef struct KoshiCalls {
    const KoshiRegion *region;
    int queued;
    KoshiMarker marker;
    KoshiMilestone at_marker;
    double last_collected;
    void (*flush_files)(KoshiRun *run);
} KoshiCalls;

void koshi_flush_steps(KoshiRun *run);
void koshi_pace(KoshiRun *run);           // between launches
void koshi_collect_if_due(KoshiRun *run); // so that files are never far behind a long run
void koshi_settle_device(KoshiRun *run);  // waits for all that was asked of it

#endif
