// Keeps the digits of points that lie far from the origin. A value that is made from such a point is taken apart into a
// base, which is the same everywhere and so is computed in double, and a small rest. Bases then cancel on the host.
#ifndef KOSHI_REBASE_H
#define KOSHI_REBASE_H

#include "ir/expr.h"

typedef struct Rebaser Rebaser;

// Where to measure an axis from: `from` if the interval is far from 0 for its length, and else 0.
Expr *far_origin(Expr *from, Expr *to);

// `size` is that of the region round the origin in which the points lie; infinite if nothing counts as far.
Rebaser *rebaser_new(Expr *const origin[3], Expr *size);
// A coordinate on that axis is `local` plus the origin.
void rebaser_anchor(Rebaser *rebaser, Expr *coordinate, int axis, Expr *local);
// Variables that are given these values may come to hold only the rests of them. A constant gets no other value.
void rebaser_assign(Rebaser *rebaser, Expr *variables, Expr *values, bool is_constant);
// An assigned variable lives on while host vars change, so its base must not follow them.
void rebaser_keep_base(Rebaser *rebaser, const Expr *variable);

// Variables get their bases as uses call for them, which outdates what was rewritten before. So rewrite everything
// until this function returns true.
bool rebaser_settled(Rebaser *rebaser);

Expr *rebased(Rebaser *rebaser, Expr *values);                      // the same values
Expr *rebased_for(Rebaser *rebaser, Expr *variables, Expr *values); // what those variables are to hold
Expr *fits_bases(Rebaser *rebaser, Expr *variables, Expr *values);  // false where they would lose small values
Expr *base_of(Rebaser *rebaser, Expr *value);
Expr *held_base(const Rebaser *rebaser, const Expr *variable); // that the rewritten code measures it from
Expr *less_origin(Rebaser *rebaser, Expr *value, int axis);

#endif
