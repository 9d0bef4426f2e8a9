// A point that a flight reaches just inside a surface may round to the other side of it. These functions move it back
// by a few roundings, so that `matter`, the fields and the tallies' cells all belong to one place.
#ifndef KOSHI_REGION_H
#define KOSHI_REGION_H

#include "ir/particles.h"

// Does anything that follows a collision look at where it was?
bool collisions_read_place(const Particles *particles);

// `point` holds variables. `inner` is a point of the same stretch, at which `matter` was found.
void keep_in_region(const Particles *particles, List *block, Expr *point, Expr *inner, Expr *rounding);

// For a particle that has escaped: it is left in the last material that it crossed, which is or becomes its `matter`.
void step_back_inside(const Particles *particles, List *block, Expr *rounding, bool knows_matter);

#endif
