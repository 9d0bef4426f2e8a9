// Square roots of sums of squares, which is how distances come.
#ifndef KOSHI_ROOTS_H
#define KOSHI_ROOTS_H

#include "ir/expr.h"

bool is_square_root(const Expr *expr); // sqrt or hypot
List *squared_terms(const Expr *root); // the a and b of sqrt(a^2 + b^2); NULL for the root of anything else

// sqrt(pivot^2 + excess) - pivot, in a form that cancels nothing. The pivot is positive.
Expr *root_above(Expr *excess, Expr *pivot);
Expr *positive_pivot(Expr *pivot); // raises a pivot that may be 0, by too little to matter
Expr *pivot_of(const Expr *expr);  // NULL unless it has that form, with a pivot on the host; its excess is args[0]

#endif
