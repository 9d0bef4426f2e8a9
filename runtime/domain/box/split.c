// The Cartesian split of a uniform grid among ranks.
#include "domain/box/box.h"

int64_t koshi_part_first(const KoshiDomain *domain, int axis, int part) {
    return domain->grid->cells[axis] * part / domain->parts[axis];
}

int koshi_part_holding(const KoshiDomain *domain, int axis, int64_t index) {
    return (int)(((index + 1) * domain->parts[axis] - 1) / domain->grid->cells[axis]);
}

int koshi_rank_at(const KoshiDomain *domain, const int place[3]) {
    return place[0] + domain->parts[0] * (place[1] + domain->parts[1] * place[2]);
}

int koshi_rank_holding(const KoshiDomain *domain, const int64_t index[3]) {
    int place[3];
    for (int axis = 0; axis < 3; axis++)
        place[axis] = koshi_part_holding(domain, axis, index[axis]);
    return koshi_rank_at(domain, place);
}

KoshiWindow koshi_window_of_rank(const KoshiDomain *domain, int rank) {
    KoshiWindow window;
    for (int axis = 0; axis < 3; rank /= domain->parts[axis++]) {
        window.first[axis] = koshi_part_first(domain, axis, rank % domain->parts[axis]);
        window.count[axis] = koshi_part_first(domain, axis, rank % domain->parts[axis] + 1) - window.first[axis];
    }
    return window;
}

int64_t koshi_largest_part(const KoshiDomain *domain) {
    int64_t cells = 1;
    for (int axis = 0; axis < 3; axis++)
        cells *= (domain->grid->cells[axis] - 1) / domain->parts[axis] + 1;
    return cells;
}

// Rays that go round a periodic axis would come back to a rank that they have left, so no pipeline can cross one.
static bool breaks_pipeline(const KoshiDomain *domain, int axis) {
    const KoshiModel *model = domain->model;
    bool parallel = false;
    for (int k = 0; k < model->ray_count; k++)
        parallel |= model->rays[k].kind != KOSHI_SWEEP_FAN;
    return parallel && domain->periodic[axis];
}

// The area of the cuts. One across x costs more, as it breaks rows; and of two that are equal, the later axis is cut.
static double cost_of(const KoshiDomain *domain, const int parts[3]) {
    static const double weights[] = {2, 1.001, 1};
    static const double last_resort = 1e12;
    double cost = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (parts[axis] > domain->grid->cells[axis])
            return INFINITY;
        int cuts = parts[axis] - (parts[axis] == 1 || !domain->periodic[axis]);
        cost += (breaks_pipeline(domain, axis) ? last_resort : 1) * weights[axis] * cuts /
                (double)domain->grid->cells[axis];
    }
    return cost;
}

static void choose_parts(KoshiDomain *domain) {
    int count = domain->ranks->count;
    double least = INFINITY;
    for (int x = 1; x <= count; x++)
        for (int y = 1; count % x == 0 && y <= count / x; y++) {
            int parts[3] = {x, y, count / x / y};
            if (x * y * parts[2] == count && cost_of(domain, parts) < least) {
                least = cost_of(domain, parts);
                memcpy(domain->parts, parts, sizeof parts);
            }
        }
}

static void check_parts(KoshiDomain *domain, bool asked) {
    const int *parts = domain->parts;
    char cells[80];
    if (asked && (int64_t)parts[0] * parts[1] * parts[2] != domain->ranks->count)
        koshi_fail(domain->scope, KOSHI_USAGE_FAULT, 0, "--split %dx%dx%d does not make the %d ranks that there are",
                   parts[0], parts[1], parts[2], domain->ranks->count);
    if (parts[0] * parts[1] * parts[2] != domain->ranks->count || isinf(cost_of(domain, parts)))
        koshi_fail(domain->scope, KOSHI_MODEL_FAULT, domain->described->site,
                   "a grid of %s cells can't be split%s among %d ranks, as each needs a box of at least one cell; use "
                   "fewer ranks",
                   koshi_cells_text(domain->grid, cells), asked ? " so" : "", domain->ranks->count);
}

void koshi_split_box(KoshiDomain *domain) {
    const KoshiRanks *ranks = domain->ranks;
    bool asked = ranks->asked_parts[0] && domain == domain->engine->domains; // a named grid chooses its own
    if (domain->split && domain->model->ray_count && strcmp(domain->model->target, "fpga") == 0)
        koshi_fail(domain->scope, KOSHI_USAGE_FAULT, 0,
                   "rays on the fpga target run on one rank; for more, use gpu or cpu");
    if (asked && ranks->count > 1 && !domain->split)
        koshi_fail(domain->scope, KOSHI_USAGE_FAULT, 0, "--split is for a uniform grid, in a model without particles");
    if (ranks->partition_given && ranks->count > 1)
        koshi_fail(domain->scope, KOSHI_USAGE_FAULT, 0, "--partition is for a refined grid, and this model has none");
    if (!domain->split)
        return;
    if (asked)
        memcpy(domain->parts, ranks->asked_parts, sizeof domain->parts);
    else
        choose_parts(domain);
    check_parts(domain, asked);
    KoshiWindow own = koshi_window_of_rank(domain, domain->rank);
    for (int axis = 0; axis < 3; axis++) {
        domain->place[axis] = koshi_part_holding(domain, axis, own.first[axis]);
        domain->box.origin[axis] = (int)own.first[axis];
        domain->box.extent[axis] = (int)own.count[axis];
    }
}
