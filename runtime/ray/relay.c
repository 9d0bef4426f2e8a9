// The plain kernel on several ranks. In each round a rank follows the rays that it holds to the end of its box, and
// hands those that go on to a neighbour. This needs no order among the ranks, so it serves for rays from an origin, and
// for those that come round a periodic axis.
#include "ray/rays.h"

enum { RAYS_A_UNIT = 4096, MOST_STARTED_BYTES = 64 << 20, MOST_NEIGHBOURS = 26 };

typedef struct {
    int rank;
    int64_t leaving, arriving; // rays
} Neighbour;

typedef struct {
    KoshiRun *run;
    KoshiAimed *aimed;
    const KoshiPattern *pattern;
    size_t size;  // of a ray
    int64_t held; // in the sack `in`
    int next, count;
    int64_t next_cell; // of the face where the next bundle starts
    Neighbour neighbours[MOST_NEIGHBOURS];
    int neighbour_count;
} Relay;

static Neighbour *neighbour_of_rank(Relay *relay, int rank) {
    for (int k = 0; k < relay->neighbour_count; k++)
        if (relay->neighbours[k].rank == rank)
            return &relay->neighbours[k];
    return NULL;
}

// Every axis wraps, as a parallel ray that leaves by a side starts again at the opposite one.
static void find_neighbours(Relay *relay) {
    const KoshiRanks *ranks = &relay->run->ranks;
    for (int way = 0; way < 27; way++) {
        int place[3];
        for (int axis = 0, rest = way; axis < 3; axis++, rest /= 3)
            place[axis] = (int)koshi_modulo(ranks->place[axis] + rest % 3 - 1, ranks->parts[axis]);
        int rank = koshi_rank_at(ranks, place);
        if (rank != ranks->rank && !neighbour_of_rank(relay, rank))
            relay->neighbours[relay->neighbour_count++].rank = rank;
    }
}

static int rank_holding(const KoshiRun *run, const int cell[3]) {
    int place[3];
    for (int axis = 0; axis < 3; axis++)
        place[axis] = koshi_part_holding(run, axis, cell[axis]);
    return koshi_rank_at(&run->ranks, place);
}

static KoshiRelayed *ray_in(const Relay *relay, const KoshiSack *sack, int64_t number) {
    return (KoshiRelayed *)(sack->bytes + relay->size * (size_t)number);
}

static void start_ray(Relay *relay, int along, int across) {
    KoshiRelayed *ray = memset(ray_in(relay, &relay->aimed->in, relay->held++), 0, relay->size);
    *ray = (KoshiRelayed){relay->next, -1, .at = {0, along, across}};
}

// A ray whose first cell lies in the next box is handed on at once.
static void start_fan(Relay *relay, int64_t most) {
    if (rank_holding(relay->run, relay->aimed->source) != relay->run->ranks.rank)
        relay->next = relay->count;
    for (; relay->next < relay->count && relay->held < most; relay->next++)
        start_ray(relay, 0, 0);
}

// Gives whether all of the next bundle's rays that start in this box now have.
static bool start_bundle(Relay *relay, int64_t most) {
    const KoshiBundle *bundle = &relay->pattern->bundles[relay->next];
    const KoshiBox *box = &relay->run->box;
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
        koshi_min_int((int64_t)RAYS_A_UNIT * relay->run->device.units, (int64_t)(MOST_STARTED_BYTES / relay->size));
    koshi_grow_sack(relay->run, &relay->aimed->in, relay->size * (size_t)most);
    if (relay->aimed->kind == KOSHI_SWEEP_FAN)
        start_fan(relay, most);
    else
        for (; relay->next < relay->count && start_bundle(relay, most); relay->next++)
            relay->next_cell = 0;
}

static void follow_rays(const Relay *relay) {
    KoshiRun *run = relay->run;
    KoshiAimed *aimed = relay->aimed;
    size_t bytes = relay->size * (size_t)relay->held, group = (size_t)run->model->kernels[aimed->ray->plain].group[0];
    KoshiSweep sweep = relay->pattern->sweep;
    sweep.count = (int)relay->held;
    koshi_size_ray_buffer(run, aimed, KOSHI_PASSING, (double)bytes);
    koshi_copy_passing(run, aimed, true, 0, bytes, aimed->in.bytes);
    koshi_launch_for_ray(run, aimed, aimed->ray->plain, relay->pattern, sweep,
                         (KoshiDispatch){.groups = {((size_t)relay->held + group - 1) / group, 1, 1}});
    koshi_copy_passing(run, aimed, false, 0, bytes, aimed->in.bytes);
}

// Puts the rays that go on in the sack `out`, neighbour by neighbour.
static void sort_rays(Relay *relay) {
    KoshiAimed *aimed = relay->aimed;
    int64_t next[MOST_NEIGHBOURS + 1] = {0};
    for (int64_t k = 0; k < relay->held; k++) {
        const KoshiRelayed *ray = ray_in(relay, &aimed->in, k);
        if (ray->which >= 0)
            next[neighbour_of_rank(relay, rank_holding(relay->run, ray->cell)) - relay->neighbours + 1]++;
    }
    for (int k = 0; k < relay->neighbour_count; k++) {
        relay->neighbours[k].leaving = next[k + 1];
        next[k + 1] += next[k];
    }
    koshi_grow_sack(relay->run, &aimed->out, relay->size * (size_t)next[relay->neighbour_count]);
    for (int64_t k = 0; k < relay->held; k++) {
        const KoshiRelayed *ray = ray_in(relay, &aimed->in, k);
        if (ray->which >= 0)
            memcpy(ray_in(relay, &aimed->out,
                          next[neighbour_of_rank(relay, rank_holding(relay->run, ray->cell)) - relay->neighbours]++),
                   ray, relay->size);
    }
}

static void trade_counts(Relay *relay) {
    Neighbour *others = relay->neighbours;
    int64_t *counts = koshi_incoming(relay->run, sizeof *counts * MOST_NEIGHBOURS);
    for (int k = 0; k < relay->neighbour_count; k++) {
        koshi_receive(relay->run, others[k].rank, &counts[k], sizeof *counts);
        koshi_send(relay->run, others[k].rank, &others[k].leaving, sizeof *counts);
    }
    koshi_complete(relay->run, NULL);
    relay->held = 0;
    for (int k = 0; k < relay->neighbour_count; k++)
        relay->held += others[k].arriving = counts[k];
}

static void trade_rays(Relay *relay) {
    KoshiRun *run = relay->run;
    double since = koshi_seconds();
    sort_rays(relay);
    run->ranks.costs.exchanging += koshi_seconds() - since;
    trade_counts(relay);
    koshi_grow_sack(run, &relay->aimed->in, relay->size * (size_t)relay->held);
    char *in = relay->aimed->in.bytes, *out = relay->aimed->out.bytes;
    for (const Neighbour *other = relay->neighbours; other < relay->neighbours + relay->neighbour_count; other++) {
        koshi_receive(run, other->rank, in, relay->size * (size_t)other->arriving);
        koshi_send(run, other->rank, out, relay->size * (size_t)other->leaving);
        in += relay->size * (size_t)other->arriving;
        out += relay->size * (size_t)other->leaving;
    }
    koshi_complete(run, NULL);
}

// Every rank launches in every round, even with no rays, so the first launch may exchange halos.
void koshi_relay(KoshiRun *run, KoshiAimed *aimed, const KoshiPattern *pattern, int count) {
    const KoshiRay *ray = aimed->ray;
    Relay relay = {run, aimed, pattern, sizeof(KoshiRelayed) + koshi_type_size(ray->real) * (size_t)(1 + ray->scalars),
                   .count = count};
    find_neighbours(&relay);
    do {
        start_rays(&relay);
        follow_rays(&relay);
        trade_rays(&relay);
    } while (koshi_highest_of_ranks(run, relay.held > 0 || relay.next < count));
}
