// In f32, kernels measure positions from a corner of a geometry that lies far from the origin, so that they keep their
// digits. The model's own code still sees the true coordinates.
#ifndef KOSHI_ORIGIN_H
#define KOSHI_ORIGIN_H

#include "ir/particles.h"

// Chooses the geometry's origin, and rewrites the particles' code and the box in terms of it.
void measure_from_origin(const Model *model);

#endif
