// Boundaries are lowered once, for every schedule, to selects on OP_NEAR. After that no cell of the grid reads a
// value from beyond a wall, and an interior is whatever is left when every OP_NEAR is false.
#ifndef KOSHI_BOUNDARY_H
#define KOSHI_BOUNDARY_H

#include "ir/model.h"
#include "syntax/diagnostics.h"

// `assigned` holds the stencil's assignments so far, which decide what is new in the rule for a primed field.
// Also raises the grid's least_cells to what the reads need. NULL after an error.
Expr *lower_boundaries(Domain *grid, Expr *values, const List *assigned, Span span, Diagnostics *diagnostics);

#endif
