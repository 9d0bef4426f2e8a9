// How large terms are, and how much of them underflow takes away.
#ifndef KOSHI_ESTIMATE_H
#define KOSHI_ESTIMATE_H

#include "run/run.h"

// Bounds hold over the whole grid. What is not known counts as 0, which can't underflow.
typedef struct {
    KoshiBounds bounds;
    double loss;     // the error that underflow makes in it
    double culprit;  // the size of the term that most of the loss comes from: too small, or too large
    double excess;   // 0, or the size of a term that overflows, and so makes this one infinite in some cells
    bool difference; // so it may be far smaller than its bounds
    bool rough;      // its bounds may be far too wide, so they show no overflow
} KoshiEstimate;

#define KOSHI_LEAST_HALF 0x1p-25 // an f16 field stores anything smaller as 0
#define KOSHI_TOLERANCE 0x1p-22  // the share of a result that a loss may be: a few roundings

// ---- estimate.c. `least` is the least float that the device keeps.

double koshi_least_float(const KoshiDevice *device);
KoshiEstimate koshi_estimate_operation(const KoshiTerm *term, const KoshiEstimate *earlier);
KoshiEstimate koshi_estimate_rounded(KoshiEstimate estimate, KoshiType type, double least);
// The same for one cell and its neighbours, where bounds are tight.
KoshiEstimate koshi_estimate_in_cell(const KoshiTerm *term, const KoshiEstimate *earlier);
KoshiEstimate koshi_rounded_in_cell(KoshiEstimate estimate, double least);

// ---- measure.c. The bounds hold 0 and all finite values, on all ranks.

typedef struct {
    KoshiBounds values, reciprocals;
} KoshiMeasure;

void koshi_measure_field(KoshiRun *run, int field, KoshiMeasure *elements);
double koshi_largest_of_ranks(KoshiRanks *ranks, double size);
KoshiBounds koshi_bounds_of_ranks(KoshiRanks *ranks, KoshiBounds own);

// ---- watch.c

void koshi_judge_underflow(KoshiRun *run);    // as a run ends: fails if a term that matters has been lost
void koshi_judge_before_files(KoshiRun *run); // the same, unless what is to come may yet dwarf the loss

#endif
