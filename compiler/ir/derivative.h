// Derivatives of cell expressions with respect to the fields that they load.
#ifndef KOSHI_DERIVATIVE_H
#define KOSHI_DERIVATIVE_H

#include "ir/expr.h"

// A direction in which the loads change. Derivatives along one direction share their common parts.
typedef struct {
    Expr *(*seed)(const void *data, const Expr *load); // the change in that load, or NULL for none
    const void *data;
    Map *memo;
    int states[32]; // of the loop at each level that is being differentiated, whose derivatives follow them; or 0
} Direction;

Expr *derivative_along(Direction *direction, Expr *value); // of an array, element by element

// What a real would come to if none of its terms cancelled. Its rounding error is about that times the precision.
Expr *rounding_scale(Expr *value);

#endif
