// A real expression along a straight flight, as a function of the distance s flown.
#ifndef KOSHI_CURVE_H
#define KOSHI_CURVE_H

#include "ir/expr.h"

// c[0] + c[1] s + c[2] s^2 or, with a `scale`, scale * (sqrt(pivot^2 + that) - pivot) + shift. Each operation
// gives NULL if its result is not of this form, or an operand is NULL.
typedef struct {
    int degree;
    Expr *c[3];
    Expr *size; // of the terms behind c[0]: its rounding error is a small multiple of this
    Expr *scale, *shift;
    Expr *pivot; // 0, unless the root is the distance from a far centre
} Curve;

Curve *curve_constant(Expr *value);
Curve *curve_line(Expr *start, Expr *slope);
Curve *curve_sum(Op add_or_subtract, const Curve *a, const Curve *b);
Curve *curve_product(const Curve *a, const Curve *b);
Curve *curve_excess(const Curve *a, const Curve *b); // has the sign of a - b
Curve *curve_root(const Curve *a, Expr *pivot);
Curve *curve_pick(const List *curves, Expr *index); // a bool index picks the first of two curves if true

// Within `rounding` times its size of a level, a curve counts as having crossed it already.
Expr *curve_value_ahead(const Curve *curve, Expr *rounding);
Expr *curve_distance_to(const Curve *curve, Expr *level, Expr *rounding); // infinite if it never gets there
Expr *curve_distance_to_whole(const Curve *curve, Expr *rounding);        // to the next whole number

#endif
