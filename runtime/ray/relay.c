// The plain kernel on several ranks. In each round a rank follows the rays that it holds to the end of its box, and
// hands those that go on to a neighbour. This needs no order among the ranks, so it serves for rays from an origin, and
// for those that come round a periodic axis.
#include "ray/rays.h"
#include "run/run.h"

enum { RAYS_A_UNIT = 4096, MOST_STARTED_BYTES = 64 << 20 };

typedef struct {
    KoshiDomain *domain;
    KoshiAimed *aimed;
    const KoshiPattern *pattern;
    size_t size;  // of a ray
    int64_t held; // in the buffer `in`
    int next, count;
    int64_t next_cell;                     // of the face where the next bundle starts
    int neighbours[KOSHI_MOST_NEIGHBOURS]; // their ranks
    int neighbour_count;
} Relay;

// Gives the count of neighbours if the rank is none.
static int neighbour_of_rank(const Relay *relay, int rank) {
    int k = 0;
    while (k < relay->neighbour_count && relay->neighbours[k] != rank)
        k++;
    return k;
}

// Every axis wraps, as a parallel ray that leaves by a side starts again at the opposite one.
static void find_neighbours(Relay *relay) {
    const KoshiDomain *domain = relay->domain;
    for (int way = 0; way < 27; way++) {
        int place[3];
        for (int axis = 0, rest = way; axis < 3; axis++, rest /= 3)
            place[axis] = (int)koshi_modulo(domain->place[axis] + rest % 3 - 1, domain->parts[axis]);
        int rank = koshi_rank_at(domain, place);
        if (rank != domain->ranks->rank && neighbour_of_rank(relay, rank) == relay->neighbour_count)
            relay->neighbours[relay->neighbour_count++] = rank;
    }
}

static int rank_holding(const KoshiDomain *domain, const int cell[3]) {
    return koshi_rank_holding(domain, (int64_t[]){cell[0], cell[1], cell[2]});
}

static KoshiRelayed *ray_in(const Relay *relay, const KoshiHostBuffer *rays, int64_t number) {
    return (KoshiRelayed *)((char *)rays->data + relay->size * (size_t)number);
}

static void start_ray(Relay *relay, int along, int across) {
    KoshiRelayed *ray = memset(ray_in(relay, &relay->aimed->in, relay->held++), 0, relay->size);
    *ray = (KoshiRelayed){relay->next, -1, .at = {0, along, across}};
}

// A ray whose first cell lies in the next box is handed on at once.
static void start_fan(Relay *relay, int64_t most) {
    if (rank_holding(relay->domain, relay->aimed->source) != relay->domain->ranks->rank)
        relay->next = relay->count;
    for (; relay->next < relay->count && relay->held < most; relay->next++)
        start_ray(relay, 0, 0);
}

// Gives whether all of the next bundle's rays that start in this box now have.
static bool start_bundle(Relay *relay, int64_t most) {
    const KoshiBundle *bundle = &relay->pattern->bundles[relay->next];
    const KoshiBox *box = &relay->domain->box;
    int first[3], extent[3];
    for (int k = 0; k < 3; k++) {
        int axis = bundle->side[k] / 2;
        extent[k] = box->extent[axis];
        first[k] = bundle->side[k] % 2 ? box->cells[axis] - box->origin[axis] - extent[k] : box->origin[axis];
    }
    int64_t cells = first[0] ? 0 : (int64_t)extent[1] * extent[2];
    for (; relay->next_cell < cells && relay->held < most; relay->next_cell++) {
        int along = first[1] + (int)(relay->next_cell % extent[1]),
            across = first[2] + (int)(relay->next_cell / extent[1]);
        if (((int64_t)across * bundle->extent[1] + along) % relay->pattern->sweep.spread == 0)
            start_ray(relay, along, across);
    }
    return relay->next_cell == cells;
}

// Only enough to fill the device, so that the ranks downwind soon have work, and memory stays bounded.
static void start_rays(Relay *relay) {
    int64_t most =
        koshi_min_int((int64_t)RAYS_A_UNIT * relay->domain->device->units, (int64_t)(MOST_STARTED_BYTES / relay->size));
    koshi_reserve(relay->domain->scope, &relay->aimed->in, relay->size * (size_t)most);
    if (relay->aimed->kind == KOSHI_SWEEP_FAN)
        start_fan(relay, most);
    else
        for (; relay->next < relay->count && start_bundle(relay, most); relay->next++)
            relay->next_cell = 0;
}

static void copy_rays(const Relay *relay, bool to_device) {
    KoshiRanks *ranks = relay->domain->ranks;
    if (!relay->held)
        return;
    double since = koshi_busy_seconds(ranks);
    koshi_start_copy(relay->aimed->buffers[KOSHI_PASSING], 0, relay->size * (size_t)relay->held, relay->aimed->in.data,
                     to_device);
    ranks->costs.exchanging += koshi_busy_seconds(ranks) - since;
}

static void follow_rays(const Relay *relay) {
    KoshiDomain *domain = relay->domain;
    KoshiAimed *aimed = relay->aimed;
    size_t bytes = relay->size * (size_t)relay->held,
           group = (size_t)domain->model->kernels[aimed->ray->plain].group[0];
    KoshiSweep sweep = relay->pattern->sweep;
    sweep.count = (int)relay->held;
    koshi_size_ray_buffer(domain, aimed, KOSHI_PASSING, (double)bytes);
    copy_rays(relay, true);
    koshi_launch_for_ray(domain, aimed, aimed->ray->plain, relay->pattern, sweep,
                         (KoshiDispatch){.groups = {((size_t)relay->held + group - 1) / group, 1, 1}});
    copy_rays(relay, false);
}

// Puts the rays that go on in the buffer `out`, neighbour by neighbour.
static void sort_rays(Relay *relay) {
    KoshiAimed *aimed = relay->aimed;
    int64_t next[KOSHI_MOST_NEIGHBOURS + 1] = {0};
    for (int64_t k = 0; k < relay->held; k++) {
        const KoshiRelayed *ray = ray_in(relay, &aimed->in, k);
        if (ray->which >= 0)
            next[neighbour_of_rank(relay, rank_holding(relay->domain, ray->cell)) + 1]++;
    }
    for (int k = 0; k < relay->neighbour_count; k++) {
        aimed->leaving[k] = next[k + 1];
        next[k + 1] += next[k];
    }
    koshi_reserve(relay->domain->scope, &aimed->out, relay->size * (size_t)next[relay->neighbour_count]);
    for (int64_t k = 0; k < relay->held; k++) {
        const KoshiRelayed *ray = ray_in(relay, &aimed->in, k);
        if (ray->which >= 0)
            memcpy(ray_in(relay, &aimed->out, next[neighbour_of_rank(relay, rank_holding(relay->domain, ray->cell))]++),
                   ray, relay->size);
    }
}

static void exchange_counts(Relay *relay) {
    KoshiExchange *plan = koshi_plan_exchange(relay->domain->ranks, NULL, NULL);
    plan->out.memory = (char *)relay->aimed->leaving;
    plan->in.memory = (char *)relay->aimed->arriving;
    for (int k = 0; k < relay->neighbour_count; k++)
        for (int sends = false; sends <= true; sends++)
            koshi_add_message(plan, sends,
                              (KoshiMessage){relay->neighbours[k], sizeof(int64_t) * (size_t)k, sizeof(int64_t)});
    koshi_exchange(plan);
}

static void exchange_rays(Relay *relay) {
    KoshiAimed *aimed = relay->aimed;
    double since = koshi_seconds();
    sort_rays(relay);
    relay->domain->ranks->costs.exchanging += koshi_seconds() - since;
    exchange_counts(relay);
    KoshiExchange *plan = koshi_plan_exchange(relay->domain->ranks, NULL, NULL);
    for (int k = 0; k < relay->neighbour_count; k++) {
        koshi_add_message(
            plan, true, (KoshiMessage){relay->neighbours[k], plan->out.bytes, relay->size * (size_t)aimed->leaving[k]});
        koshi_add_message(
            plan, false,
            (KoshiMessage){relay->neighbours[k], plan->in.bytes, relay->size * (size_t)aimed->arriving[k]});
    }
    plan->out.memory = aimed->out.data;
    plan->in.memory = koshi_reserve(relay->domain->scope, &aimed->in, plan->in.bytes);
    relay->held = (int64_t)(plan->in.bytes / relay->size);
    koshi_exchange(plan);
}

// Every rank launches in every round, even with no rays, so the first launch may exchange halos.
void koshi_relay(KoshiDomain *domain, KoshiAimed *aimed, const KoshiPattern *pattern, int count) {
    const KoshiRay *ray = aimed->ray;
    Relay relay = {domain, aimed, pattern,
                   sizeof(KoshiRelayed) + koshi_type_size(ray->real) * (size_t)(1 + ray->scalars), .count = count};
    find_neighbours(&relay);
    do {
        start_rays(&relay);
        follow_rays(&relay);
        exchange_rays(&relay);
    } while (koshi_highest_of_ranks(domain->ranks, relay.held > 0 || relay.next < count));
}
