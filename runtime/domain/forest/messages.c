// Copies boxes of blocks between ranks. They are packed on the device, with one message for each rank that takes any.
#include "domain/forest/forest.h"
#include "ranks/exchange.h"

#include <stdlib.h>

void koshi_clear_route(KoshiRoute *route) {
    route->out.row_size = route->in.row_size = sizeof(KoshiBlockBox);
    koshi_clear_rows(&route->out);
    koshi_clear_rows(&route->in);
}

void koshi_add_box(KoshiForest *forest, KoshiRoute *route, int from, int to, KoshiBlockBox box) {
    int rank = forest->rank;
    if ((from == rank) == (to == rank))
        return;
    box.rank = from == rank ? to : from;
    box.level = forest->tree.nodes[box.node].level;
    *(KoshiBlockBox *)koshi_add_row(forest, from == rank ? &route->out : &route->in, KOSHI_LEVELS) = box;
}

// Nodes lie level by level, so any range of levels is one stretch of what goes to a rank.
static int compare_boxes(const void *left, const void *right) {
    const KoshiBlockBox *a = left, *b = right;
    return a->rank != b->rank ? a->rank - b->rank : a->node != b->node ? a->node - b->node : a->piece - b->piece;
}

static int64_t end_of(const KoshiBlockBox *box) {
    return box->before + KOSHI_PADDED_CELLS(koshi_part_cells(box->part));
}

static void seal(KoshiForest *forest, KoshiRows *rows, bool in_pools) {
    KoshiBlockBox *boxes = rows->host.data;
    if (rows->count)
        qsort(boxes, (size_t)rows->count, sizeof *boxes, compare_boxes);
    for (int k = 0; k < rows->count; k++) {
        boxes[k].before = k ? end_of(&boxes[k - 1]) : 0;
        if (in_pools)
            boxes[k].slot = forest->tree.nodes[boxes[k].node].slot;
    }
    koshi_send_rows(forest, rows);
}

void koshi_seal_route(KoshiForest *forest, KoshiRoute *route, bool in_pools) {
    seal(forest, &route->out, in_pools);
    seal(forest, &route->in, in_pools);
}

// Each box has its own offset in the buffer of messages, whichever levels travel.
typedef struct {
    KoshiForest *forest;
    const KoshiRoute *route;
    KoshiLevels levels;
    const KoshiPool *pools;
    int count, cell_bytes;
    int first_row[2], end_row[2]; // around the boxes that are received, and those that are sent
} Packing;

static bool travels(const Packing *packing, const KoshiBlockBox *box) {
    return box->level >= packing->levels.first && box->level < packing->levels.end;
}

// Gives the buffer that the messages lie in.
static const KoshiBuffer *add_messages(KoshiExchange *plan, Packing *packing, bool sends) {
    const KoshiRows *rows = sends ? &packing->route->out : &packing->route->in;
    const KoshiBlockBox *boxes = rows->host.data;
    size_t end = 0;
    for (int row = 0; packing->cell_bytes && row < rows->count;) {
        const KoshiBlockBox *first = &boxes[row++];
        if (!travels(packing, first))
            continue;
        packing->first_row[sends] = end ? packing->first_row[sends] : row - 1;
        while (row < rows->count && boxes[row].rank == first->rank && travels(packing, &boxes[row]))
            row++;
        size_t offset = (size_t)(first->before * packing->cell_bytes);
        end = (size_t)(end_of(&boxes[row - 1]) * packing->cell_bytes);
        koshi_add_message(plan, sends, (KoshiMessage){first->rank, offset, end - offset});
        packing->end_row[sends] = row;
    }
    koshi_grow(plan->ranks->queue, &packing->forest->messages[sends], end);
    return packing->forest->messages[sends];
}

static void pack(void *data, bool packs) {
    const Packing *packing = data;
    const KoshiForest *forest = packing->forest;
    const KoshiRows *rows = packs ? &packing->route->out : &packing->route->in;
    size_t groups[3] = {(size_t)(packing->end_row[packs] - packing->first_row[packs]), 1, 1};
    KoshiBlockPacking order = {packing->first_row[packs], packing->levels.first, packing->levels.end,
                               packing->cell_bytes, .packs = packs};
    for (const KoshiPool *pool = packing->pools; groups[0] && pool < packing->pools + packing->count; pool++) {
        koshi_launch_helper(forest->domain->queue, "koshi_pack_blocks", (int[]){koshi_copying_group(forest), 1}, groups,
                            KOSHI_ARGUMENTS(KOSHI_PASS(order), KOSHI_PASS(pool->shape),
                                            koshi_passed_buffer(rows->buffer), koshi_passed_buffer(pool->buffer),
                                            koshi_passed_buffer(forest->messages[packs])));
        order.bytes_before += pool->shape.width * pool->shape.elements;
    }
}

void koshi_exchange_blocks(KoshiForest *forest, const KoshiRoute *route, KoshiLevels levels, const KoshiPool *pools,
                           int count) {
    Packing packing = {forest, route, levels, pools, .count = count};
    for (int k = 0; k < count; k++)
        packing.cell_bytes += pools[k].shape.width * pools[k].shape.elements;
    KoshiExchange *plan = koshi_plan_exchange(forest->ranks, NULL, NULL);
    plan->out.buffer = add_messages(plan, &packing, true);
    plan->in.buffer = add_messages(plan, &packing, false);
    plan->pack = pack;
    plan->data = &packing;
    if (plan->out.count || plan->in.count)
        koshi_exchange(plan);
}
