// Checks a ray's directions, weights and origin.
#include "ray/keys.h"

#include <math.h>

static const double unit_tolerance = 1e-4, weight_tolerance = 1e-5, negligible = 1e-12;

// An origin this near a plane, in cells, lies in it.
static const double snap = 1e-9;

static bool reaches_a_side(int number, const double unit[3], int dims, const bool periodic[3], KoshiError *error) {
    bool circles = false;
    for (int axis = 0; axis < dims; axis++) {
        if (unit[axis] != 0 && !periodic[axis])
            return true;
        circles |= unit[axis] != 0;
    }
    return koshi_error(
        error, KOSHI_MODEL_FAULT, "direction %d is [%g, %g, %g]: its rays would %s for ever; leave it out", number,
        unit[0], unit[1], unit[2], circles ? "circle the periodic axes" : "run along an axis that the grid lacks");
}

bool koshi_take_direction(int number, const double given[3], int dims, const bool periodic[3], double unit[3],
                          KoshiError *error) {
    double length = sqrt(given[0] * given[0] + given[1] * given[1] + given[2] * given[2]);
    if (!(fabs(length - 1) <= unit_tolerance))
        return koshi_error(error, KOSHI_MODEL_FAULT, "direction %d is [%g, %g, %g], %s; each must be a unit vector",
                           number, given[0], given[1], given[2],
                           length == 0     ? "which is zero"
                           : isnan(length) ? "which has a NaN"
                           : length < 1    ? "which is too short"
                                           : "which is too long");
    for (int axis = 0; axis < 3; axis++)
        unit[axis] = fabs(given[axis]) < negligible ? 0 : given[axis] / length;
    return reaches_a_side(number, unit, dims, periodic, error);
}

bool koshi_check_weights(const double *weights, int count, KoshiError *error) {
    double sum = 0;
    for (int k = 0; k < count; k++) {
        if (weights[k] < 0)
            return koshi_error(error, KOSHI_MODEL_FAULT, "weight %d is %g; none may be negative", k, weights[k]);
        sum += weights[k];
    }
    return fabs(sum - 1) <= weight_tolerance ||
           koshi_error(error, KOSHI_MODEL_FAULT, "the weights sum to %.9g, not to 1", sum);
}

bool koshi_place_origin(const KoshiGrid *grid, int axis, double coordinate, double *in_cells, KoshiError *error) {
    double cells = (double)grid->cells[axis];
    double at = (coordinate - grid->from[axis]) / ((grid->to[axis] - grid->from[axis]) / cells);
    *in_cells = fabs(at - rint(at)) < snap * fmax(at, 1) ? rint(at) : at;
    return (*in_cells >= 0 && *in_cells <= cells) ||
           koshi_error(error, KOSHI_MODEL_FAULT,
                       "the origin is outside the grid: its %c is %g, and that axis runs from %g to %g", 'x' + axis,
                       coordinate, grid->from[axis], grid->to[axis]);
}
