// Whatever depends only on a few small ints, such as a material and a group, becomes a lookup in a table that the host
// fills, in double. So a majorant, a survival chance or a running sum of weights costs a particle one load.
#ifndef KOSHI_TABULATE_H
#define KOSHI_TABULATE_H

#include "ir/model.h"

typedef struct Tabulator Tabulator;

Tabulator *tabulator_new(const Model *model);
Expr *tabulate(Tabulator *tabulator, Expr *values);

#endif
