// Statistical comparisons for the particle tests.
#ifndef KOSHI_FINDINGS_H
#define KOSHI_FINDINGS_H

#include "support/support.h"

#define SIGMAS 4.0

// Runs one of the models in this directory.
#define RUN_PARTICLES(name, ...) RUN_MODEL(text_of("tests/particles/%s.koshi", name), __VA_ARGS__)

// Each member of the report is a finding (answers.koshi), whose values must lie within SIGMAS of the exact ones, or
// within rounding. Nothing may have been warned of.
void assert_findings(Outcome outcome);

// The model, in double precision.
const char *in_f64(const char *path);

#endif
