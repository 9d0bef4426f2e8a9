// Which cells go to which rank. A halo may be deeper than a neighbour's box, or than a whole periodic axis.
#include "domain/box/box.h"

// Part of a box with its halo, along one axis, whose cells one part of the grid holds.
typedef struct {
    int owner, destination;
    int from, to, length; // where it starts in the box of each
} Span;

typedef struct {
    Span *at;
    int count;
} Spans;

// Finds the spans that this rank takes, or else gives. With no room yet, it only counts them.
static void find_spans(const KoshiDomain *domain, int axis, int depth, bool takes, Spans *spans) {
    int64_t cells = domain->grid->cells[axis], beyond = domain->periodic[axis] ? depth : 0;
    spans->count = 0;
    for (int destination = 0; destination < domain->parts[axis]; destination++) {
        int64_t first = koshi_part_first(domain, axis, destination),
                last = koshi_part_first(domain, axis, destination + 1);
        int64_t end = koshi_min_int(last + depth, cells + beyond);
        for (int64_t at = koshi_max_int(first - depth, -beyond), length; at < end; at += length) {
            int64_t index = koshi_modulo(at, cells);
            int owner = koshi_part_holding(domain, axis, index);
            length = koshi_min_int(koshi_part_first(domain, axis, owner + 1) - index, end - at);
            if ((takes ? destination : owner) != domain->place[axis])
                continue;
            if (spans->at)
                spans->at[spans->count] =
                    (Span){owner, destination, (int)(index - koshi_part_first(domain, axis, owner)), (int)(at - first),
                           (int)length};
            spans->count++;
        }
    }
}

// Gives the other rank, or -1 for this rank's own cells.
static int box_at(const KoshiDomain *domain, const Spans spans[3], int number, bool takes, KoshiHaloBox *box) {
    const int64_t strides[] = {1, domain->box.row, domain->box.plane};
    int place[3];
    bool is_own = true;
    *box = (KoshiHaloBox){0};
    for (int axis = 0; axis < 3; number /= spans[axis++].count) {
        const Span *span = &spans[axis].at[number % spans[axis].count];
        place[axis] = takes ? span->owner : span->destination;
        box->first += strides[axis] * (takes ? span->to : span->from);
        box->count[axis] = span->length;
        is_own &= span->owner == span->destination && span->from == span->to;
    }
    return is_own ? -1 : koshi_rank_at(domain, place);
}

static void add_message(const KoshiDomain *domain, const Spans spans[3], int other, bool takes, KoshiBoxList *list) {
    int first = list->box_count;
    int64_t cells = 0;
    KoshiHaloBox box;
    for (int k = 0; k < spans[0].count * spans[1].count * spans[2].count; k++)
        if (box_at(domain, spans, k, takes, &box) == other) {
            int64_t size = (int64_t)box.count[0] * box.count[1] * box.count[2];
            box.before = cells;
            list->boxes[list->box_count++] = box;
            list->largest_box = koshi_max_int(list->largest_box, size);
            cells += size;
        }
    cells = (cells + 7) / 8 * 8; // so that every field's part is aligned
    for (int k = first; k < list->box_count; k++) {
        list->boxes[k].message_first = list->cells;
        list->boxes[k].message_cells = cells;
    }
    if (cells && other != domain->ranks->rank)
        list->messages[list->message_count++] = (KoshiMessage){other, (size_t)list->cells, (size_t)cells};
    list->cells += cells;
}

static void list_boxes(KoshiDomain *domain, const int depth[3], bool takes, KoshiBoxList *list) {
    Spans spans[3] = {0};
    size_t most = 1;
    for (int axis = 0; axis < 3; axis++) {
        find_spans(domain, axis, depth[axis], takes, &spans[axis]);
        spans[axis].at = koshi_keep(domain->scope, sizeof(Span) * (size_t)spans[axis].count);
        find_spans(domain, axis, depth[axis], takes, &spans[axis]);
        most *= (size_t)spans[axis].count;
    }
    list->boxes = koshi_keep(domain->scope, sizeof *list->boxes * most);
    list->messages = koshi_keep(domain->scope, sizeof *list->messages * most);
    for (int other = 0; other < domain->ranks->count; other++)
        if (other != domain->ranks->rank)
            add_message(domain, spans, other, takes, list);
    list->foreign_boxes = list->box_count;
    list->foreign_cells = list->cells;
    add_message(domain, spans, domain->ranks->rank, takes, list);
}

static KoshiBuffer *table_of(KoshiDomain *domain, const KoshiHaloBox *boxes, int count) {
    return count ? koshi_allocate(domain->queue, sizeof *boxes * (size_t)count, boxes) : NULL;
}

void koshi_plan_routes(KoshiDomain *domain, KoshiRoutes *routes) {
    KoshiBoxList *in = &routes->in, *out = &routes->out;
    list_boxes(domain, routes->depth, false, out);
    list_boxes(domain, routes->depth, true, in);
    // A rank's own boxes are unpacked from where it packed them.
    for (int k = in->foreign_boxes; k < in->box_count; k++)
        in->boxes[k].message_first = out->foreign_cells;
    out->table = table_of(domain, out->boxes, out->box_count);
    in->table = table_of(domain, in->boxes, in->foreign_boxes);
    in->own_table = table_of(domain, in->boxes + in->foreign_boxes, in->box_count - in->foreign_boxes);
}
