// Carries parts of blocks between ranks: packed on the device, with one message for each rank that takes any.
#include "forest/mesh.h"

#include <stdlib.h>

void koshi_clear_route(KoshiRoute *route) {
    route->out.row_size = route->in.row_size = sizeof(KoshiBlockParcel);
    koshi_clear_rows(&route->out);
    koshi_clear_rows(&route->in);
}

void koshi_add_parcel(KoshiRun *run, KoshiRoute *route, int from, int to, KoshiBlockParcel parcel) {
    int rank = run->forest->rank;
    if ((from == rank) == (to == rank))
        return;
    parcel.rank = from == rank ? to : from;
    parcel.level = run->forest->tree.nodes[parcel.node].level;
    *(KoshiBlockParcel *)koshi_add_row(run, from == rank ? &route->out : &route->in, KOSHI_LEVELS) = parcel;
}

// Nodes lie level by level, so any range of levels is one stretch of what goes to a rank.
static int compare_parcels(const void *left, const void *right) {
    const KoshiBlockParcel *a = left, *b = right;
    return a->rank != b->rank ? a->rank - b->rank : a->node != b->node ? a->node - b->node : a->piece - b->piece;
}

static int64_t end_of(const KoshiBlockParcel *parcel) {
    return parcel->before + KOSHI_PARCEL_ROOM(koshi_part_cells(parcel->part));
}

static void seal(KoshiRun *run, KoshiRows *rows, bool in_pools) {
    KoshiBlockParcel *parcels = rows->space.data;
    if (rows->count)
        qsort(parcels, (size_t)rows->count, sizeof *parcels, compare_parcels);
    for (int k = 0; k < rows->count; k++) {
        parcels[k].before = k ? end_of(&parcels[k - 1]) : 0;
        if (in_pools)
            parcels[k].slot = run->forest->tree.nodes[parcels[k].node].slot;
    }
    koshi_send_rows(run, rows);
}

void koshi_seal_route(KoshiRun *run, KoshiRoute *route, bool in_pools) {
    seal(run, &route->out, in_pools);
    seal(run, &route->in, in_pools);
}

// What goes one way in an exchange. Each parcel has its place in the mailbox, whichever levels travel.
typedef struct {
    const KoshiRows *rows;
    KoshiRows *mailbox;
    KoshiLevels levels;
    int cell_bytes, packs;
    int first_row, end_row; // around those of the levels
    size_t first, end;      // and their bytes
} Delivery;

static bool travels(const Delivery *delivery, const KoshiBlockParcel *parcel) {
    return parcel->level >= delivery->levels.first && parcel->level < delivery->levels.end;
}

static Delivery prepare(KoshiRun *run, Delivery delivery) {
    const KoshiBlockParcel *parcels = delivery.rows->space.data;
    delivery.end_row = delivery.rows->count;
    while (delivery.end_row && !travels(&delivery, &parcels[delivery.end_row - 1]))
        delivery.end_row--;
    if (!delivery.end_row)
        return delivery;
    while (!travels(&delivery, &parcels[delivery.first_row]))
        delivery.first_row++;
    delivery.first = (size_t)(parcels[delivery.first_row].before * delivery.cell_bytes);
    delivery.end = (size_t)(end_of(&parcels[delivery.end_row - 1]) * delivery.cell_bytes);
    koshi_make_space(run, &delivery.mailbox->space, delivery.end);
    koshi_reserve_rows(run, delivery.mailbox, delivery.end);
    return delivery;
}

static void start_messages(KoshiRun *run, const Delivery *delivery) {
    const KoshiBlockParcel *parcels = delivery->rows->space.data;
    for (int row = delivery->first_row; row < delivery->end_row;) {
        const KoshiBlockParcel *first = &parcels[row++];
        if (!travels(delivery, first))
            continue;
        while (row < delivery->end_row && parcels[row].rank == first->rank && travels(delivery, &parcels[row]))
            row++;
        char *data = (char *)delivery->mailbox->space.data + first->before * delivery->cell_bytes;
        size_t size = (size_t)((end_of(&parcels[row - 1]) - first->before) * delivery->cell_bytes);
        if (delivery->packs)
            koshi_send(run, first->rank, data, size);
        else
            koshi_receive(run, first->rank, data, size);
    }
}

static void copy_parcels(KoshiRun *run, const Delivery *delivery, const KoshiCargo *cargo, int count) {
    KoshiShipment shipment = {delivery->first_row, delivery->levels.first, delivery->levels.end, delivery->cell_bytes,
                              .packs = delivery->packs};
    for (int k = 0; k < count; k++) {
        koshi_launch_helper(run, KOSHI_COPY_BLOCK_PARCELS, (int[]){koshi_copying_group(run), 1},
                            (size_t[]){(size_t)(delivery->end_row - delivery->first_row), 1, 1},
                            (KoshiPassed[]){KOSHI_PASS(shipment),
                                            KOSHI_PASS(cargo[k].shape),
                                            KOSHI_PASS(delivery->rows->buffer),
                                            KOSHI_PASS(cargo[k].pool),
                                            KOSHI_PASS(delivery->mailbox->buffer),
                                            {0}});
        shipment.bytes_before += cargo[k].shape.width * cargo[k].shape.elements;
    }
}

static void pack(KoshiRun *run, const Delivery *out, const KoshiCargo *cargo, int count) {
    copy_parcels(run, out, cargo, count);
    koshi_check_cl(run,
                   clEnqueueReadBuffer(run->queue, out->mailbox->buffer, CL_TRUE, out->first, out->end - out->first,
                                       (char *)out->mailbox->space.data + out->first, 0, NULL, NULL),
                   "exchanging blocks");
    start_messages(run, out);
}

static void unpack(KoshiRun *run, const Delivery *in, const KoshiCargo *cargo, int count) {
    koshi_check_cl(run,
                   clEnqueueWriteBuffer(run->queue, in->mailbox->buffer, CL_FALSE, in->first, in->end - in->first,
                                        (char *)in->mailbox->space.data + in->first, 0, NULL, NULL),
                   "exchanging blocks");
    copy_parcels(run, in, cargo, count);
}

// Once the device is idle: a clock that stands while ranks wait or kernels are built.
static double busy_seconds(KoshiRun *run) {
    koshi_check_cl(run, clFinish(run->queue), "running a kernel");
    return koshi_seconds() - run->building - run->ranks.costs.waiting;
}

void koshi_trade(KoshiRun *run, const KoshiRoute *route, KoshiLevels levels, const KoshiCargo *cargo, int count) {
    KoshiForest *forest = run->forest;
    int cell_bytes = 0;
    for (int k = 0; k < count; k++)
        cell_bytes += cargo[k].shape.width * cargo[k].shape.elements;
    Delivery out = prepare(run, (Delivery){&route->out, &forest->outbox, levels, cell_bytes, .packs = true}),
             in = prepare(run, (Delivery){&route->in, &forest->inbox, levels, cell_bytes, .packs = false});
    if (!out.end && !in.end)
        return;
    double since = busy_seconds(run);
    start_messages(run, &in);
    if (out.end)
        pack(run, &out, cargo, count);
    koshi_complete(run, NULL);
    if (in.end)
        unpack(run, &in, cargo, count);
    run->ranks.costs.exchanging += busy_seconds(run) - since;
}
