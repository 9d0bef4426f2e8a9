// Which cells go to which rank. A halo may be deeper than a neighbour's box, or than a whole periodic axis.
#include "ranks/halos.h"

// Part of a box with its halo, along one axis, whose cells one part of the grid holds.
typedef struct {
    int holder, destination;
    int from, to, length; // where it starts in the box of each
} Span;

typedef struct {
    Span *at;
    int count;
} Spans;

// Those that this rank takes, or else gives. With no room yet, it only counts them.
static void find_spans(const KoshiRun *run, int axis, int depth, bool takes, Spans *spans) {
    int64_t cells = run->grid->cells[axis], beyond = run->model->periodic[axis] ? depth : 0;
    spans->count = 0;
    for (int destination = 0; destination < run->ranks.parts[axis]; destination++) {
        int64_t first = koshi_part_first(run, axis, destination), last = koshi_part_first(run, axis, destination + 1);
        int64_t end = koshi_min_int(last + depth, cells + beyond);
        for (int64_t at = koshi_max_int(first - depth, -beyond), length; at < end; at += length) {
            int64_t index = koshi_modulo(at, cells);
            int holder = koshi_part_holding(run, axis, index);
            length = koshi_min_int(koshi_part_first(run, axis, holder + 1) - index, end - at);
            if ((takes ? destination : holder) != run->ranks.place[axis])
                continue;
            if (spans->at)
                spans->at[spans->count] =
                    (Span){holder, destination, (int)(index - koshi_part_first(run, axis, holder)), (int)(at - first),
                           (int)length};
            spans->count++;
        }
    }
}

// Gives the other rank, or -1 for the box itself.
static int parcel_at(const KoshiRun *run, const Spans spans[3], int number, bool takes, KoshiParcel *parcel) {
    const int64_t strides[] = {1, run->box.row, run->box.plane};
    int place[3];
    bool is_box = true;
    *parcel = (KoshiParcel){0};
    for (int axis = 0; axis < 3; number /= spans[axis++].count) {
        const Span *span = &spans[axis].at[number % spans[axis].count];
        place[axis] = takes ? span->holder : span->destination;
        parcel->first += strides[axis] * (takes ? span->to : span->from);
        parcel->count[axis] = span->length;
        is_box &= span->holder == span->destination && span->from == span->to;
    }
    return is_box ? -1 : koshi_rank_at(&run->ranks, place);
}

static void add_message(const KoshiRun *run, const Spans spans[3], int other, bool takes, KoshiPost *post) {
    int first = post->parcel_count;
    int64_t cells = 0;
    KoshiParcel parcel;
    for (int k = 0; k < spans[0].count * spans[1].count * spans[2].count; k++)
        if (parcel_at(run, spans, k, takes, &parcel) == other) {
            int64_t size = (int64_t)parcel.count[0] * parcel.count[1] * parcel.count[2];
            parcel.before = cells;
            post->parcels[post->parcel_count++] = parcel;
            post->largest_parcel = koshi_max_int(post->largest_parcel, size);
            cells += size;
        }
    cells = (cells + 7) / 8 * 8; // so that every field's part is aligned
    for (int k = first; k < post->parcel_count; k++) {
        post->parcels[k].message_first = post->cells;
        post->parcels[k].message_cells = cells;
    }
    if (cells && other != run->ranks.rank)
        post->messages[post->message_count++] = (KoshiMessage){other, post->cells, cells};
    post->cells += cells;
}

static void plan_post(KoshiRun *run, const int depth[3], bool takes, KoshiPost *post) {
    Spans spans[3] = {0};
    size_t most = 1;
    for (int axis = 0; axis < 3; axis++) {
        find_spans(run, axis, depth[axis], takes, &spans[axis]);
        spans[axis].at = koshi_keep(run, sizeof(Span) * (size_t)spans[axis].count);
        find_spans(run, axis, depth[axis], takes, &spans[axis]);
        most *= (size_t)spans[axis].count;
    }
    post->parcels = koshi_keep(run, sizeof *post->parcels * most);
    post->messages = koshi_keep(run, sizeof *post->messages * most);
    for (int other = 0; other < run->ranks.count; other++)
        if (other != run->ranks.rank)
            add_message(run, spans, other, takes, post);
    post->foreign_parcels = post->parcel_count;
    post->foreign_cells = post->cells;
    add_message(run, spans, run->ranks.rank, takes, post);
}

static cl_mem table_of(KoshiRun *run, const KoshiParcel *parcels, int count) {
    return count ? koshi_buffer(run, sizeof *parcels * (size_t)count, parcels) : NULL;
}

void koshi_plan_routes(KoshiRun *run, KoshiRoutes *routes) {
    KoshiPost *in = &routes->in, *out = &routes->out;
    plan_post(run, routes->depth, false, out);
    plan_post(run, routes->depth, true, in);
    // A rank's own parcels are unpacked from where it packed them.
    for (int k = in->foreign_parcels; k < in->parcel_count; k++)
        in->parcels[k].message_first = out->foreign_cells;
    out->table = table_of(run, out->parcels, out->parcel_count);
    in->table = table_of(run, in->parcels, in->foreign_parcels);
    in->own_table = table_of(run, in->parcels + in->foreign_parcels, in->parcel_count - in->foreign_parcels);
}
