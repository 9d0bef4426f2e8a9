// One axis of a raster, and where a grid's cells fall on it.
#include "files/raster.h"

#include <float.h>
#include <stdlib.h>

// Published axes are off by up to this part of a cell: Ferret's ETOPO5 longitudes by 1.6%.
static const double SLOPPY = 0.02;
// A point this near a centre, in cells, is on it.
static const double ON_CENTRE = 1e-6;

static double first_step(const KoshiAxis *axis) {
    return axis->count > 1 ? axis->centres[1] - axis->centres[0] : axis->high - axis->low;
}

static double last_step(const KoshiAxis *axis) {
    return axis->count > 1 ? axis->centres[axis->count - 1] - axis->centres[axis->count - 2] : first_step(axis);
}

static void reverse(double *values, int64_t count) {
    for (int64_t i = 0, j = count - 1; i < j; i++, j--) {
        double kept = values[i];
        values[i] = values[j];
        values[j] = kept;
    }
}

bool koshi_axis_finish(KoshiAxis *axis) {
    double *centres = axis->centres;
    int64_t last = axis->count - 1;
    axis->descending = centres[last] < centres[0];
    if (axis->descending)
        reverse(centres, axis->count);
    double step = (centres[last] - centres[0]) / (double)last, worst = 0;
    for (int64_t i = 1; i <= last; i++) {
        if (!(centres[i] > centres[i - 1]))
            return false;
        worst = fmax(worst, fabs(centres[i] - (centres[0] + (double)i * step)));
    }
    axis->even = worst <= fmax(SLOPPY * step, axis->rounding);
    axis->low = centres[0] - (axis->even ? step : first_step(axis)) / 2;
    axis->high = centres[last] + (axis->even ? step : last_step(axis)) / 2;
    return isfinite(step);
}

bool koshi_raster_even_axis(KoshiRaster *raster, int d, int64_t count, double edge, double step, KoshiError *error) {
    double other_edge = edge + (double)count * step;
    if (count < 1 || !isfinite(other_edge) || other_edge == edge)
        return koshi_bad_data(error, "%s: its %c axis has no extent", raster->path, "xyz"[d]);
    KoshiAxis *axis = &raster->axes[d];
    axis->count = count;
    axis->centres = malloc(count * sizeof(double));
    axis->low = fmin(edge, other_edge);
    axis->high = fmax(edge, other_edge);
    axis->descending = step < 0;
    axis->even = true;
    if (!axis->centres)
        return koshi_files_no_memory(raster->path, error);
    for (int64_t i = 0; i < count; i++)
        axis->centres[i] = axis->low + ((double)i + 0.5) * fabs(step);
    return true;
}

static double tolerance(const KoshiAxis *axis, double step) {
    double arithmetic = 4 * DBL_EPSILON * fmax(fabs(axis->low), fabs(axis->high));
    return fmin(fmax(ON_CENTRE * step, axis->rounding + arithmetic), 0.1 * step);
}

static bool has_same_cells(const KoshiAxis *axis, bool is_longitude, const KoshiGrid *grid, int d) {
    double turns = is_longitude ? 360 * round((grid->from[d] - axis->low) / 360) : 0;
    double allowed = SLOPPY * (axis->high - axis->low) / (double)axis->count;
    return axis->even && grid->cells[d] == axis->count && fabs(grid->from[d] - turns - axis->low) <= allowed &&
           fabs(grid->to[d] - turns - axis->high) <= allowed;
}

static KoshiTap tap_between(const KoshiAxis *axis, int64_t below, int64_t above, double past, double step) {
    if (past <= tolerance(axis, step))
        return (KoshiTap){.below = below, .above = below};
    if (step - past <= tolerance(axis, step))
        return (KoshiTap){.below = above, .above = above};
    return (KoshiTap){below, above, .weight = past / step};
}

// Clamps a point that is beyond the outermost centres.
static KoshiTap tap_at(const KoshiAxis *axis, double point) {
    int64_t below = 0, above = axis->count - 1;
    if (above == 0)
        return (KoshiTap){0};
    while (above - below > 1) {
        int64_t middle = (below + above) / 2;
        *(axis->centres[middle] <= point ? &below : &above) = middle;
    }
    return tap_between(axis, below, above, point - axis->centres[below], axis->centres[above] - axis->centres[below]);
}

static double turn_to_follow(double start, double longitude) {
    return longitude - 360 * floor((longitude - start) / 360);
}

bool koshi_axis_locate(const KoshiAxis *axis, bool is_longitude, const KoshiGrid *grid, int d, int64_t cell,
                       KoshiTap *tap) {
    if (has_same_cells(axis, is_longitude, grid, d)) {
        *tap = (KoshiTap){.below = cell, .above = cell};
        return true;
    }
    double point = koshi_cell_centre(grid, d, cell);
    double first = axis->centres[0], last = axis->centres[axis->count - 1];
    double low = axis->low - tolerance(axis, first_step(axis)), high = axis->high + tolerance(axis, last_step(axis));
    if (is_longitude && (point < first || point > last)) {
        double seam = first + 360 - last;
        bool is_global = seam <= 1.1 * fmax(first_step(axis), last_step(axis));
        point = turn_to_follow(is_global ? first : low, point);
        if (is_global && point > last) {
            *tap = tap_between(axis, axis->count - 1, 0, point - last, seam);
            return true;
        }
    }
    *tap = tap_at(axis, point);
    return point >= low && point <= high;
}
