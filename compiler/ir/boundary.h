// Boundaries are lowered once, for every schedule, to selects on OP_NEAR. After that no cell of the grid reads a
// value from beyond a wall, and an interior is whatever is left when every OP_NEAR is false.
#ifndef KOSHI_BOUNDARY_H
#define KOSHI_BOUNDARY_H

#include "ir/model.h"
#include "syntax/diagnostics.h"

// `assigned` holds the stencil's assignments so far, which decide what is new in the rule for a primed field.
// Also raises the grid's least_cells to what the reads need. NULL after an error.
Expr *lower_boundaries(Domain *grid, Expr *values, const List *assigned, Span span, Diagnostics *diagnostics);

// Its two parts, for code that the checker has passed. `rounding` gives each rule as a kernel computes it.
Expr *with_edge_tests(const Domain *grid, Expr *values);
Expr *lower_rounded_boundaries(const Domain *grid, Expr *code, const List *assigned, Rewriter *rounding);

int assignment_index(const List *assigned, const Field *field); // -1 if it has none
// Does the rule for this load read the new values of that field?
bool rule_sees_new(const List *assigned, const Expr *load, const Field *field);

#endif
