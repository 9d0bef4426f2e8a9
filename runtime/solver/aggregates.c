// Chooses the aggregates of a uniform grid. A point smoother leaves errors smooth only where cells are strongly
// coupled, so each level pairs only the planes that are about the narrowest. That is conditional semicoarsening
// (Larsson, Lien and Yee 2005), which serves flat and stretched cells. A plane's width is inferred from the couplings.
#include "solver/box.h"

enum { UNITS_AN_OCTAVE = 128, SMOOTHINGS = 2 };

static const double about_as_narrow = 1.45, most_kept = 0.8;

int koshi_add_table(KoshiMultigrid *multigrid, int length) {
    KoshiBoxGrids *grids = multigrid->box;
    if (length > INT32_MAX - grids->table_size)
        koshi_fail(multigrid->domain->scope, KOSHI_MODEL_FAULT, multigrid->described->site,
                   "this grid has too many cells along an axis for solve");
    grids->table_size += length;
    koshi_reserve(multigrid->domain->scope, &grids->tables, sizeof(int32_t) * (size_t)grids->table_size);
    return grids->table_size - length;
}

// ---- Widths

static int64_t planes_before(const KoshiGrid *grid, int axis) {
    return (axis > 0 ? grid->cells[0] : 0) + (axis > 1 ? grid->cells[1] : 0) + (axis > 2 ? grid->cells[2] : 0);
}

// The mean logarithm of the coupling along one axis, over some planes of another; NaN if there is none.
static double mean_strength(const KoshiGrid *grid, const int32_t *profiles, int along, int axis, int64_t first,
                            int64_t end) {
    const int32_t *sums = profiles + 2 * (along * planes_before(grid, 3) + planes_before(grid, axis));
    double sum = 0, count = 0;
    for (int64_t k = first; k < end; k++) {
        sum += sums[2 * k];
        count += sums[2 * k + 1];
    }
    return count > 0 ? sum / count / UNITS_AN_OCTAVE : NAN;
}

// How much stronger a plane's own coupling is than those across it, compared with the whole grid. A jump in a
// conductivity changes all alike, and so leaves this alone.
static double excess_strength(const KoshiGrid *grid, const int32_t *profiles, const double *means, int axis,
                              int64_t plane) {
    double own = mean_strength(grid, profiles, axis, axis, plane, plane + 1) - means[axis], others = 0, count = 0;
    for (int along = 0; along < grid->dims && along < 3; along++) {
        double other = mean_strength(grid, profiles, along, axis, plane, plane + 1) - means[along];
        others += along != axis && !isnan(other) ? other : 0;
        count += along != axis && !isnan(other);
    }
    return count > 0 && !isnan(own) ? own - others / count : 0;
}

// Rough coefficients make the samples noisy, so a profile counts only if it spans an octave once it is smoothed.
static void smooth_or_flatten(float *logarithms, int64_t count) {
    for (int round = 0; round < SMOOTHINGS; round++) {
        float before = logarithms[0];
        for (int64_t k = 1; k + 1 < count; k++) {
            float smoothed = (before + 2 * logarithms[k] + logarithms[k + 1]) / 4;
            before = logarithms[k];
            logarithms[k] = smoothed;
        }
    }
    KoshiBounds range = {INFINITY, -INFINITY};
    for (int64_t k = 0; k < count; k++)
        range = koshi_bounds_with(range, logarithms[k]);
    if (range.high - range.low < 1)
        memset(logarithms, 0, sizeof *logarithms * (size_t)count);
}

// A coupling goes as one over the square of the width. Quarters of an octave keep the levels as they are while the
// coefficients change a little.
static void estimate_axis(const KoshiGrid *grid, const int32_t *profiles, const double *means, int axis,
                          float *widths) {
    double strongest = fmax(means[0], fmax(means[1], means[2]));
    double overall = isnan(means[axis]) ? 0 : round(2 * (strongest - means[axis])) / 4;
    for (int64_t k = 0; k < grid->cells[axis]; k++)
        widths[k] = !profiles || isnan(means[axis]) ? 0 : (float)(-excess_strength(grid, profiles, means, axis, k) / 2);
    smooth_or_flatten(widths, grid->cells[axis]);
    for (int64_t k = 0; k < grid->cells[axis]; k++)
        widths[k] = (float)exp2(fmax(fmin(overall + widths[k], 20), -20));
}

bool koshi_estimate_widths(KoshiMultigrid *multigrid, const int32_t *profiles) {
    KoshiBoxGrids *grids = multigrid->box;
    const KoshiGrid *grid = multigrid->domain->grid;
    size_t planes = (size_t)planes_before(grid, 3), size = sizeof(float) * planes;
    bool is_new = !grids->widths.data;
    float *kept = koshi_reserve(multigrid->domain->scope, &grids->widths, 2 * size), *widths = kept + planes;
    double means[3] = {NAN, NAN, NAN};
    for (int axis = 0; profiles && axis < grid->dims; axis++)
        means[axis] = mean_strength(grid, profiles, axis, axis, 0, grid->cells[axis]);
    for (int axis = 0; axis < 3; axis++) {
        bool is_coupled = multigrid->domain->described->halo[axis] && (!profiles || !isnan(means[axis]));
        is_new |= is_coupled != grids->is_coupled[axis];
        grids->is_coupled[axis] = is_coupled;
        estimate_axis(grid, profiles, means, axis, widths + planes_before(grid, axis));
    }
    is_new = is_new || memcmp(kept, widths, size) != 0;
    memcpy(kept, widths, size);
    return is_new;
}

// ---- Aggregates

static float *widths_of(const KoshiMultigrid *multigrid, const KoshiBoxLevel *level, int axis) {
    return (float *)koshi_table_at(multigrid, level->widths[axis]);
}

static int group_at(const KoshiMultigrid *multigrid, const KoshiBoxLevel *level, int axis, int first, double limit) {
    const float *widths = widths_of(multigrid, level, axis) + first;
    return 1 +
           (multigrid->box->is_coupled[axis] && first + 1 < level->cells[axis] && fmaxf(widths[0], widths[1]) <= limit);
}

static int count_groups(const KoshiMultigrid *multigrid, const KoshiBoxLevel *level, int axis, double limit) {
    int count = 0;
    for (int k = 0; k < level->cells[axis]; k += group_at(multigrid, level, axis, k, limit))
        count++;
    return count;
}

static double share_kept(const KoshiMultigrid *multigrid, const KoshiBoxLevel *level, double limit) {
    double share = 1;
    for (int axis = 0; axis < 3; axis++)
        share *= (double)count_groups(multigrid, level, axis, limit) / level->cells[axis];
    return share;
}

// The widest planes to pair; infinite if there are none. Pairing too few would make too many levels.
static double choose_limit(const KoshiMultigrid *multigrid, const KoshiBoxLevel *level) {
    double limit = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        const float *widths = widths_of(multigrid, level, axis);
        for (int k = 0; multigrid->box->is_coupled[axis] && k + 1 < level->cells[axis]; k++)
            limit = fmin(limit, about_as_narrow * fmaxf(widths[k], widths[k + 1]));
    }
    while (isfinite(limit) && share_kept(multigrid, level, limit) > most_kept)
        limit *= 1.1;
    return limit;
}

static void coarsen_axis(KoshiMultigrid *multigrid, KoshiBoxLevel *fine, KoshiBoxLevel *coarse, int axis,
                         double limit) {
    int count = coarse->cells[axis] = count_groups(multigrid, fine, axis, limit);
    fine->parents[axis] = koshi_add_table(multigrid, fine->cells[axis]);
    coarse->starts[axis] = koshi_add_table(multigrid, count + 1);
    coarse->widths[axis] = koshi_add_table(multigrid, count);
    int32_t *starts = koshi_table_at(multigrid, coarse->starts[axis]);
    float *widths = widths_of(multigrid, coarse, axis);
    starts[0] = 0;
    for (int k = 0; k < count; k++) {
        starts[k + 1] = starts[k] + group_at(multigrid, fine, axis, starts[k], limit);
        widths[k] = 0;
        for (int child = starts[k]; child < starts[k + 1]; child++) {
            koshi_table_at(multigrid, fine->parents[axis])[child] = k;
            widths[k] += widths_of(multigrid, fine, axis)[child];
        }
    }
    if (axis == 0)
        coarse->is_paired = starts[count - 1] == 2 * (count - 1);
}

void koshi_choose_aggregates(KoshiMultigrid *multigrid) {
    KoshiBoxGrids *grids = multigrid->box;
    const KoshiGrid *grid = multigrid->domain->grid;
    grids->table_size = 0;
    for (int axis = 0; axis < 3; axis++) {
        grids->levels[0].widths[axis] = koshi_add_table(multigrid, grids->levels[0].cells[axis]);
        memcpy(widths_of(multigrid, grids->levels, axis), (const float *)grids->widths.data + planes_before(grid, axis),
               sizeof(float) * (size_t)grid->cells[axis]);
    }
    int count = 1;
    for (; count < KOSHI_MOST_GRIDS; count++) {
        double limit = choose_limit(multigrid, &grids->levels[count - 1]);
        if (isinf(limit) && count > 1)
            break;
        for (int axis = 0; axis < 3; axis++)
            coarsen_axis(multigrid, &grids->levels[count - 1], &grids->levels[count], axis, limit);
    }
    multigrid->launch.levels = count;
}
