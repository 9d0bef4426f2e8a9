// How ranks share the coarse grids of a uniform grid. An aggregate belongs to the rank that has its first cell. From
// the first level that is too small to be worth splitting, every rank has all the cells, and does the same work on
// them.
#include "solver/box.h"

enum { LEAST_SPLIT_CELLS = 2048, IMAGES = 27 }; // the first are a rank's

typedef struct {
    int first[3], end[3];
    long place; // in its buffer of messages
    bool sends;
} Parcel;

typedef struct {
    KoshiMultigrid *multigrid;
    KoshiMultigridStep step;
    int count;
    long values[2]; // received, and sent
} Parcels;

static int32_t *cuts_of(const KoshiMultigrid *multigrid, int level, int axis) {
    return koshi_table_at(multigrid, multigrid->box->cuts[level][axis]);
}

// Gives whether every part gets some cells.
static bool cut_axis(KoshiMultigrid *multigrid, int level, int axis) {
    const KoshiDomain *domain = multigrid->domain;
    multigrid->box->cuts[level][axis] = koshi_add_table(multigrid, domain->parts[axis] + 1);
    int32_t *cuts = cuts_of(multigrid, level, axis);
    bool is_shared = true;
    for (int part = 0; part <= domain->parts[axis]; part++) {
        int finer = level ? cuts_of(multigrid, level - 1, axis)[part] : 0;
        cuts[part] = !level ? (int32_t)koshi_part_first(domain, axis, part)
                     : !finer
                         ? 0
                         : koshi_table_at(multigrid, multigrid->box->levels[level - 1].parents[axis])[finer - 1] + 1;
        is_shared &= !part || cuts[part] > cuts[part - 1];
    }
    return is_shared;
}

void koshi_share_levels(KoshiMultigrid *multigrid) {
    KoshiBoxGrids *grids = multigrid->box;
    const KoshiDomain *domain = multigrid->domain;
    grids->split_levels = 0;
    for (int k = 0; k < multigrid->launch.levels; k++) {
        KoshiBoxLevel *level = &grids->levels[k];
        bool has_shares = domain->split && grids->split_levels == k, is_split = has_shares;
        for (int axis = 0; has_shares && axis < 3; axis++)
            is_split &= cut_axis(multigrid, k, axis);
        is_split &= !k || koshi_level_cells(level) >= (int64_t)LEAST_SPLIT_CELLS * domain->ranks->count;
        grids->split_levels += is_split;
        for (int axis = 0; axis < 3; axis++) {
            const int32_t *share =
                has_shares ? cuts_of(multigrid, k, axis) + domain->place[axis] : (int32_t[]){0, level->cells[axis]};
            level->first_share[axis] = share[0];
            level->end_share[axis] = share[1];
            level->first[axis] = is_split ? share[0] : 0;
            level->end[axis] = is_split ? share[1] : level->cells[axis];
            level->periodic[axis] = domain->periodic[axis];
            level->wraps[axis] = domain->periodic[axis] && (!is_split || domain->parts[axis] == 1);
        }
    }
}

// The cells of one rank's share that another holds, in one of the periodic images. False if there are none.
static bool find_parcel(const KoshiMultigrid *multigrid, int index, int from, int to, int image, Parcel *parcel) {
    const KoshiDomain *domain = multigrid->domain;
    const KoshiBoxLevel *level = &multigrid->box->levels[index];
    bool is_split = index < multigrid->box->split_levels;
    for (int axis = 0; axis < 3; from /= domain->parts[axis], to /= domain->parts[axis], image /= 3, axis++) {
        const int32_t *cuts = cuts_of(multigrid, index, axis);
        const int32_t *given = cuts + from % domain->parts[axis], *held = cuts + to % domain->parts[axis];
        int shift = (image % 3 - 1) * level->cells[axis], halo = domain->parts[axis] > 1,
            back = parcel->sends ? shift : 0;
        parcel->first[axis] = (int)koshi_max_int(given[0] + shift, is_split ? held[0] - halo : 0) - back;
        parcel->end[axis] = (int)koshi_min_int(given[1] + shift, is_split ? held[1] + halo : level->cells[axis]) - back;
        if (parcel->first[axis] >= parcel->end[axis] || (shift && !level->periodic[axis]))
            return false;
    }
    return true;
}

static void add_parcel(Parcels *parcels, KoshiExchange *plan, int rank, Parcel parcel) {
    KoshiMultigrid *multigrid = parcels->multigrid;
    long values = (long)parcels->step.part * multigrid->launch.components;
    for (int axis = 0; axis < 3; axis++)
        values *= parcel.end[axis] - parcel.first[axis];
    parcel.place = parcels->values[parcel.sends];
    parcels->values[parcel.sends] += values;
    Parcel *list =
        koshi_reserve(multigrid->domain->scope, &multigrid->box->parcels, sizeof parcel * (size_t)(parcels->count + 1));
    list[parcels->count++] = parcel;
    size_t size = koshi_type_size(multigrid->type);
    koshi_add_message(plan, parcel.sends, (KoshiMessage){rank, size * (size_t)parcel.place, size * (size_t)values});
}

static void pack(void *data, bool packs) {
    const Parcels *parcels = data;
    KoshiMultigrid *multigrid = parcels->multigrid;
    const Parcel *list = multigrid->box->parcels.data;
    KoshiMultigridLaunch launch = multigrid->launch;
    launch.step = parcels->step;
    launch.step.action = packs ? KOSHI_PACK : KOSHI_UNPACK;
    for (const Parcel *parcel = list; parcel < list + parcels->count; parcel++) {
        memcpy(launch.first, parcel->first, sizeof launch.first);
        memcpy(launch.end, parcel->end, sizeof launch.end);
        launch.message = parcel->place;
        if (parcel->sends == packs)
            koshi_launch_on_cells(multigrid, launch, multigrid->box->messages[packs]);
    }
}

void koshi_exchange_level(KoshiMultigrid *multigrid, int level, int first_array, int arrays) {
    const KoshiDomain *domain = multigrid->domain;
    KoshiBuffer **messages = multigrid->box->messages;
    Parcels parcels = {multigrid, .step = {.level = level, .from = first_array, .part = arrays}};
    KoshiExchange *plan = koshi_plan_exchange(domain->ranks, NULL, NULL);
    for (int rank = 0; rank < domain->ranks->count; rank++)
        for (int k = 0; rank != domain->rank && k < 2 * IMAGES; k++) {
            Parcel parcel = {.sends = k % 2};
            if (find_parcel(multigrid, level, parcel.sends ? domain->rank : rank, parcel.sends ? rank : domain->rank,
                            k / 2, &parcel))
                add_parcel(&parcels, plan, rank, parcel);
        }
    for (int sends = 0; sends < 2; sends++)
        koshi_grow(domain->queue, &messages[sends],
                   koshi_type_size(multigrid->type) * (size_t)(parcels.values[sends] + 1));
    plan->in.buffer = messages[0];
    plan->out.buffer = messages[1];
    plan->pack = pack;
    plan->data = &parcels;
    koshi_exchange(plan);
}
