// The totals that a work-item keeps of a reduction.
#ifndef KOSHI_TOTALS_H
#define KOSHI_TOTALS_H

#include "kernel/builder.h"

Expr *total_kind(QueryKind query);
Expr *declare_total(List *block, Expr *kind); // gives its address
Expr *add_to_total(Expr *total, Expr *kind, Expr *value, Expr *cell_number);

// In a fused kernel, a reduction is a stage whose field has a `reduction` and no buffer. In place of a store, the
// kernel adds each cell of its box exactly once. All its work-items must reach its end, where their totals are merged.
void add_to_totals(Builder *builder, List *block, const Field *field, Expr *values);
// The same for `count` cells that follow `first` in global memory, which a CPU adds in vectors.
void add_row_to_totals(Builder *builder, List *block, const Field *field, Expr *first, Expr *count);
// Gives the address of the work-group's total, in a block that its first work-item comes to after a barrier.
Expr *total_of_group(Builder *builder, List *first, const Field *field, int element);

#endif
