// Derives surfaces from an expression of a particle's position: where, along its flight, the expression may jump.
#ifndef KOSHI_SURFACES_H
#define KOSHI_SURFACES_H

#include "ir/particles.h"

typedef struct Surfaces Surfaces;

Surfaces *surfaces_new(const Model *model);

// The distance to the nearest surface. NULL if a surface can't be derived, with that comparison or floor in `culprit`.
Expr *surface_distance(Surfaces *surfaces, Expr *values, Expr **culprit);

// The same for values that matter only where `condition` holds, less the surfaces of `watched`. `watched` must have the
// condition's surfaces, and surface_distance must have derived them all.
Expr *further_surface_distance(Surfaces *surfaces, Expr *condition, Expr *values, Expr *watched);

Expr *distance_where(Surfaces *surfaces, Expr *condition, Expr *distance); // which is infinite elsewhere

// The evenly spaced planes of a floor, as a flight meets them.
typedef struct {
    Expr *below, *rises;   // the floor just ahead, and whether it grows along the flight
    Expr *first, *between; // distances
} Planes;

bool are_planes(Surfaces *surfaces, Expr *floor, Planes *planes);

// Does any of the values change between surfaces?
bool varies_smoothly(Surfaces *surfaces, Expr *values);

// The relative error of a coordinate, generously.
Expr *position_rounding(const Model *model);

#endif
