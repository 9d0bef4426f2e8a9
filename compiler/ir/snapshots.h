// A snapshot holds a cell expression's values in all the cells of its grid, so that `sample` can read any of them.
#ifndef KOSHI_SNAPSHOTS_H
#define KOSHI_SNAPSHOTS_H

#include "ir/model.h"

// Adds a statement that takes each snapshot before every statement that samples it. It gives the same block.
List *take_snapshots(const Model *model, List *block);
Expr *sampled_values(Expr *value); // of the snapshots that it reads, directly or not

#endif
