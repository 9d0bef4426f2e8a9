// The Cartesian split of a uniform grid among ranks.
#include "run/run.h"

int64_t koshi_part_first(const KoshiRun *run, int axis, int part) {
    return run->grid->cells[axis] * part / run->ranks.parts[axis];
}

int koshi_part_holding(const KoshiRun *run, int axis, int64_t index) {
    return (int)(((index + 1) * run->ranks.parts[axis] - 1) / run->grid->cells[axis]);
}

int koshi_rank_at(const KoshiRanks *ranks, const int place[3]) {
    return place[0] + ranks->parts[0] * (place[1] + ranks->parts[1] * place[2]);
}

int64_t koshi_largest_part(const KoshiRun *run) {
    int64_t cells = 1;
    for (int axis = 0; axis < 3; axis++)
        cells *= (run->grid->cells[axis] - 1) / (int64_t)koshi_max_int(run->ranks.parts[axis], 1) + 1;
    return cells;
}

// Rays that go round a periodic axis would come back to a rank that they have left, so no pipeline can cross one.
static bool breaks_pipeline(const KoshiModel *model, int axis) {
    bool parallel = false;
    for (int k = 0; k < model->ray_count; k++)
        parallel |= model->rays[k].kind != KOSHI_SWEEP_FAN;
    return parallel && model->periodic[axis];
}

// The area of the cuts. One across x costs more, as it breaks rows; and of two that are equal, the later axis is cut.
static double cost_of(const KoshiRun *run, const int parts[3]) {
    static const double weights[] = {2, 1.001, 1};
    static const double last_resort = 1e12;
    double cost = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (parts[axis] > run->grid->cells[axis])
            return INFINITY;
        int cuts = parts[axis] - (parts[axis] == 1 || !run->model->periodic[axis]);
        cost += (breaks_pipeline(run->model, axis) ? last_resort : 1) * weights[axis] * cuts /
                (double)run->grid->cells[axis];
    }
    return cost;
}

static void choose_parts(KoshiRun *run) {
    int count = run->ranks.count;
    double least = INFINITY;
    for (int x = 1; x <= count; x++)
        for (int y = 1; count % x == 0 && y <= count / x; y++) {
            int parts[3] = {x, y, count / x / y};
            if (x * y * parts[2] == count && cost_of(run, parts) < least) {
                least = cost_of(run, parts);
                memcpy(run->ranks.parts, parts, sizeof parts);
            }
        }
}

static void check_parts(KoshiRun *run, bool asked) {
    const int *parts = run->ranks.parts;
    char cells[80];
    if (asked && (int64_t)parts[0] * parts[1] * parts[2] != run->ranks.count)
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "--split %dx%dx%d does not make the %d ranks that there are", parts[0],
                   parts[1], parts[2], run->ranks.count);
    if (!parts[0] || isinf(cost_of(run, parts)))
        koshi_fail(run, KOSHI_MODEL_FAULT, run->model->grid_site,
                   "a grid of %s cells can't be split%s among %d ranks, as each needs a box of at least one cell; use "
                   "fewer ranks",
                   koshi_cells_text(run->grid, cells), asked ? " so" : "", run->ranks.count);
}

// A particle may fly into any cell, so where there are particles each rank keeps the whole grid.
void koshi_split_grid(KoshiRun *run) {
    KoshiRanks *ranks = &run->ranks;
    const KoshiModel *model = run->model;
    ranks->split = ranks->count > 1 && run->grid->dims && !model->transport_count;
    if (ranks->split && model->ray_count && strcmp(model->target, "fpga") == 0)
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "rays on the fpga target run on one rank; for more, use gpu or cpu");
    bool asked = ranks->parts[0];
    if (asked && ranks->count > 1 && (!ranks->split || model->refinement))
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "--split is for a uniform grid, in a model without particles");
    if (ranks->partition_given && ranks->count > 1 && !model->refinement)
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "--partition is for a refined grid, and this model has none");
    if (!ranks->split || model->refinement) {
        ranks->parts[0] = ranks->parts[1] = ranks->parts[2] = 1;
    } else {
        if (!asked)
            choose_parts(run);
        check_parts(run, asked);
    }
    for (int axis = 0, rest = ranks->rank; axis < 3; rest /= ranks->parts[axis++]) {
        int place = ranks->place[axis] = rest % ranks->parts[axis];
        run->box.origin[axis] = (int)koshi_part_first(run, axis, place);
        run->box.extent[axis] = (int)koshi_part_first(run, axis, place + 1) - run->box.origin[axis];
    }
}
