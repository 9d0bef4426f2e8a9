// For tests whose kernels take far longer to optimise than to run.
#ifndef KOSHI_QUICK_H
#define KOSHI_QUICK_H

#include "schedules/trial.h"

// KOSHI_OPTIMISE=1 puts PoCL's optimiser on trial too.
static inline void quick_setup(void) {
    trial_setup();
    if (!from_environment("KOSHI_OPTIMISE", 0))
        g_setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable", FALSE);
}

#endif
