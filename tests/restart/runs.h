// Runs that are broken off and resumed, in directories of the scratch one.
#ifndef KOSHI_RESTART_RUNS_H
#define KOSHI_RESTART_RUNS_H

#include "support/support.h"

#define ROD "tests/restart/rod.koshi"

// `koshi run MODEL --json -o DIRECTORY` with more options, such as "--ranks 2 --set n=3".
const char *const *command_for(const char *model, const char *directory, const char *options);
Outcome run_into(const char *model, const char *directory, const char *options);

// The run in "out" must have the report of the one in "whole", and the bytes of all its files but the checkpoint.
void assert_as_unbroken(Outcome resumed, Outcome unbroken);

#endif
