// Fills halos: on one rank by wrapping round periodic axes, and on several by one exchange for all the fields that a
// kernel reads.
#include "domain/box/box.h"

enum { GROUP = 64, MOST_GROUPS = 256 };

typedef struct {
    const KoshiField *field;
    KoshiCopy *copy;
} Wanted;

typedef struct KoshiHalos {
    KoshiRoutes *known, *routes;
    int count, depth[3], cell_bytes;
    KoshiBuffer *sent, *received;
    Wanted wanted[];
} KoshiHalos;

// Code for a GPU keeps the GPU's way on a CPU too, where the tests can run it.
// Axis by axis, each over the halos of those before it, which fills the corners.
static void wrap_halo(KoshiDomain *domain, const KoshiField *field, KoshiCopy *copy, const int depth[3]) {
    static const char *const helpers[] = {"koshi_wrap_uchar", "koshi_wrap_ushort", "koshi_wrap_uint",
                                          "koshi_wrap_ulong"};
    KoshiBox box = koshi_box_of(domain, copy);
    bool planes = koshi_works_by_cores(domain);
    const int group[2] = {planes ? 1 : 16, planes ? 1 : 4};
    int width = __builtin_ctzl(koshi_type_size(field->type));
    KoshiWork work = {.count = {domain->box.extent[0], domain->box.extent[1], domain->box.extent[2]}};
    for (int axis = 0; axis < 3; axis++) {
        copy->halo[axis] = (int)koshi_max_int(copy->halo[axis], depth[axis]);
        int halo = domain->periodic[axis] ? copy->halo[axis] : 0;
        if (!halo)
            continue;
        work.first[axis] = -halo;
        work.count[axis] = 2 * halo;
        size_t groups[3] = {(size_t)(work.count[0] - 1) / group[0] + 1, (size_t)(work.count[1] - 1) / group[1] + 1,
                            (size_t)work.count[2]};
        koshi_launch_helper(domain->queue, helpers[width], group,
                            planes ? (size_t[]){groups[2], (size_t)field->elements, 1} : groups,
                            KOSHI_ARGUMENTS(KOSHI_PASS(box), KOSHI_PASS(work), koshi_passed_buffer(copy->buffer),
                                            KOSHI_PASS(field->elements), KOSHI_PASS(axis)));
        work.count[axis] += domain->box.extent[axis];
    }
}

void koshi_need_halo(KoshiDomain *domain, int field, KoshiCopy *copy, const int depth[3]) {
    const KoshiField *described = &domain->model->fields[field];
    if (copy->halo[0] >= depth[0] && copy->halo[1] >= depth[1] && copy->halo[2] >= depth[2])
        return;
    if (!domain->split) {
        wrap_halo(domain, described, copy, depth);
        return;
    }
    if (!domain->halos)
        domain->halos =
            koshi_keep(domain->scope, sizeof(KoshiHalos) + 2 * sizeof(Wanted) * (size_t)domain->model->field_count);
    KoshiHalos *halos = domain->halos;
    halos->wanted[halos->count++] = (Wanted){described, copy};
    halos->cell_bytes += (int)koshi_cell_bytes(described);
    for (int axis = 0; axis < 3; axis++)
        halos->depth[axis] = (int)koshi_max_int(halos->depth[axis], depth[axis]);
}

static KoshiRoutes *routes_for(KoshiDomain *domain, KoshiHalos *halos) {
    KoshiRoutes *routes = halos->known;
    while (routes && memcmp(routes->depth, halos->depth, sizeof halos->depth) != 0)
        routes = routes->next;
    if (routes)
        return routes;
    routes = koshi_keep(domain->scope, sizeof *routes);
    routes->next = halos->known;
    halos->known = routes;
    memcpy(routes->depth, halos->depth, sizeof halos->depth);
    koshi_plan_routes(domain, routes);
    return routes;
}

static void pack_boxes(KoshiDomain *domain, const KoshiBuffer *table, int count, const KoshiBuffer *messages,
                       int packs) {
    const KoshiHalos *halos = domain->halos;
    int64_t largest = koshi_max_int(halos->routes->in.largest_box, halos->routes->out.largest_box);
    size_t groups[3] = {(size_t)koshi_min_int((largest - 1) / GROUP + 1, MOST_GROUPS), (size_t)count, 1};
    for (int k = 0, before = 0; count && k < halos->count; before += (int)koshi_cell_bytes(halos->wanted[k++].field)) {
        const Wanted *wanted = &halos->wanted[k];
        KoshiBox box = koshi_box_of(domain, wanted->copy);
        int width = (int)koshi_type_size(wanted->field->type);
        koshi_launch_helper(domain->queue, "koshi_pack_halos", (int[]){GROUP, 1}, groups,
                            KOSHI_ARGUMENTS(KOSHI_PASS(box), koshi_passed_buffer(table),
                                            koshi_passed_buffer(wanted->copy->buffer), koshi_passed_buffer(messages),
                                            KOSHI_PASS(wanted->field->elements), KOSHI_PASS(width),
                                            KOSHI_PASS(halos->cell_bytes), KOSHI_PASS(before), KOSHI_PASS(packs)));
    }
}

// The boxes that stay on this rank are unpacked at once, from where they were packed.
static void pack(void *data, bool packs) {
    KoshiDomain *domain = data;
    KoshiHalos *halos = domain->halos;
    const KoshiBoxList *out = &halos->routes->out, *in = &halos->routes->in;
    if (packs) {
        pack_boxes(domain, out->table, out->box_count, halos->sent, true);
        pack_boxes(domain, in->own_table, in->box_count - in->foreign_boxes, halos->sent, false);
        return;
    }
    pack_boxes(domain, in->table, in->foreign_boxes, halos->received, false);
    for (int k = 0; k < halos->count; k++)
        memcpy(halos->wanted[k].copy->halo, halos->depth, sizeof halos->depth);
    halos->count = halos->cell_bytes = halos->depth[0] = halos->depth[1] = halos->depth[2] = 0;
}

static void add_messages(KoshiExchange *plan, bool sends, const KoshiBoxList *list, size_t cell_bytes) {
    for (const KoshiMessage *cells = list->messages; cells < list->messages + list->message_count; cells++)
        koshi_add_message(plan, sends,
                          (KoshiMessage){cells->rank, cell_bytes * cells->offset, cell_bytes * cells->size});
}

KoshiExchange *koshi_plan_halos(KoshiDomain *domain) {
    KoshiHalos *halos = domain->halos;
    if (!halos || !halos->count)
        return NULL;
    const KoshiRoutes *routes = halos->routes = routes_for(domain, halos);
    size_t bytes = (size_t)halos->cell_bytes;
    koshi_grow(domain->queue, &halos->sent, bytes * (size_t)routes->out.cells);
    koshi_grow(domain->queue, &halos->received, bytes * (size_t)routes->in.foreign_cells);
    KoshiExchange *plan = koshi_plan_exchange(domain->ranks, halos->sent, halos->received);
    add_messages(plan, true, &routes->out, bytes);
    add_messages(plan, false, &routes->in, bytes);
    plan->pack = pack;
    plan->data = domain;
    return plan;
}

void koshi_fetch_halos(KoshiDomain *domain) {
    KoshiExchange *plan = koshi_plan_halos(domain);
    if (plan)
        koshi_exchange(plan);
}
