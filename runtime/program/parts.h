// NVIDIA's driver takes seconds to build a model's kernels, on one core however many threads ask. So `koshi run` has
// them built in parts. If they are new, further processes build a part each, and the run finds those in the driver's
// cache.
#ifndef KOSHI_PARTS_H
#define KOSHI_PARTS_H

#include "run/run.h"

#include <sys/types.h>

#define KOSHI_KERNEL_PARTS "KOSHI_KERNEL_PARTS" // gives their number

typedef struct {
    int count;
    int own;                          // the part that this process builds; 0 in the run's own
    int gate;                         // an end of the pipe at which builders wait for the run to have its device, or -1
    pid_t builders[KOSHI_MOST_PARTS]; // of each part, or 0
} KoshiParts;

// The source without the kernels of other parts. It lasts as long as the scope.
const char *koshi_source_of_part(KoshiScope *scope, const char *source, int part, int parts);

void koshi_start_builders(KoshiRun *run); // before the process has used OpenCL or made a thread
void koshi_pass_gate(KoshiParts *parts);  // a builder waits here, and the run lets them all go on
void koshi_await_builders(KoshiParts *parts);

#endif
