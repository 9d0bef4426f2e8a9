// What a ray's directions, weights and origin must be. The compiler asks this of constants, and the runtime of all.
#ifndef KOSHI_RAY_KEYS_H
#define KOSHI_RAY_KEYS_H

#include "core/error.h"

bool koshi_take_direction(int number, const double given[3], int dims, const bool periodic[3], double unit[3],
                          KoshiError *error);
bool koshi_check_weights(const double *weights, int count, KoshiError *error);
// Gives one coordinate in cells from the grid's low side.
bool koshi_place_origin(const KoshiGrid *grid, int axis, double coordinate, double *in_cells, KoshiError *error);

#endif
