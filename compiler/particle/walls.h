// How a particle moves within the geometry's box.
#ifndef KOSHI_WALLS_H
#define KOSHI_WALLS_H

#include "ir/particles.h"

Expr *point_ahead(const Particles *particles, Expr *distance);

// Flies any distance in one go, by folding the coordinates at mirrors and periodic sides. Gives whether the particle is
// still in the box.
Expr *fly_folded(const Particles *particles, List *block, Expr *distance);
Expr *inside_box(const Particles *particles, Expr *value); // without the tests that the box decides
Expr *distance_to_vacuum(const Particles *particles);      // along that folded path

// For flights that stop at each side: the distance to the side ahead on each axis, and what happens there.
Expr *define_side_distances(const Particles *particles, List *block);
void meet_sides(const Particles *particles, List *block, Expr *side_distances, Expr *flown, Expr *escaped);
Expr *before_wrapping(const Particles *particles); // the position, or the periodic side that it has just come from

#endif
