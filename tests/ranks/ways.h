// Runs a model on several ranks, and compares all that it gives with one rank's.
#ifndef KOSHI_WAYS_H
#define KOSHI_WAYS_H

#include "support/support.h"

// `koshi run` with these arguments and then those of `way`, such as "--ranks 3 --split 3". It must succeed.
Outcome run_way(const char *const *arguments, const char *way);

// Each way must give the report, the work and the bytes of every file that one rank does. Gives the last outcome.
Outcome assert_same_on_ranks(const char *const *arguments, const char *const *ways);

// Standard error holds this message and no other error. Open MPI 5 adds notices of its own.
void expect_told_once(Outcome outcome, const char *message);

#endif
