// One exchange fills the halos of all the fields that a kernel reads, with one message for each neighbour.
#include "ranks/halos.h"

#include <stdlib.h>

enum { GROUP = 64, MOST_GROUPS = 256 };

typedef struct {
    const KoshiField *field;
    KoshiCopy *copy;
} Wanted;

typedef struct {
    cl_mem device;
    char *host;
    size_t size;
} Mailbox;

typedef struct KoshiHalos {
    KoshiRoutes *known, *routes;
    Wanted *wanted;
    int count, depth[3], cell_bytes;
    Mailbox out, in;
} KoshiHalos;

static int cell_bytes_of(const KoshiField *field) {
    return field->elements * (int)koshi_type_size(field->type);
}

void koshi_want_halo(KoshiRun *run, int field, KoshiCopy *copy, const int depth[3]) {
    if (!run->ranks.halos) {
        run->ranks.halos = koshi_keep(run, sizeof(KoshiHalos));
        run->ranks.halos->wanted = koshi_keep(run, 2 * sizeof(Wanted) * (size_t)run->model->field_count);
    }
    KoshiHalos *halos = run->ranks.halos;
    halos->wanted[halos->count++] = (Wanted){&run->model->fields[field], copy};
    halos->cell_bytes += cell_bytes_of(&run->model->fields[field]);
    for (int axis = 0; axis < 3; axis++)
        halos->depth[axis] = (int)koshi_max_int(halos->depth[axis], depth[axis]);
}

static KoshiRoutes *routes_for(KoshiRun *run, KoshiHalos *halos) {
    KoshiRoutes *routes = halos->known;
    while (routes && memcmp(routes->depth, halos->depth, sizeof halos->depth) != 0)
        routes = routes->next;
    if (routes)
        return routes;
    routes = koshi_keep(run, sizeof *routes);
    routes->next = halos->known;
    halos->known = routes;
    memcpy(routes->depth, halos->depth, sizeof halos->depth);
    koshi_plan_routes(run, routes);
    return routes;
}

static void empty_mailbox(Mailbox *box) {
    koshi_release_buffer(&box->device);
    free(box->host);
    *box = (Mailbox){0};
}

static void reserve(KoshiRun *run, Mailbox *box, size_t size) {
    if (size <= box->size)
        return;
    empty_mailbox(box);
    box->host = koshi_need(run, malloc(size));
    box->device = koshi_buffer(run, box->size = size, NULL);
}

static void copy_parcels(KoshiRun *run, cl_mem table, int count, cl_mem messages, int packs) {
    const KoshiHalos *halos = run->ranks.halos;
    int64_t largest = koshi_max_int(halos->routes->in.largest_parcel, halos->routes->out.largest_parcel);
    size_t groups[3] = {(size_t)koshi_min_int((largest - 1) / GROUP + 1, MOST_GROUPS), (size_t)count, 1};
    for (int k = 0, before = 0; count && k < halos->count; before += cell_bytes_of(halos->wanted[k++].field)) {
        const Wanted *wanted = &halos->wanted[k];
        KoshiBox box = koshi_box_of(run, wanted->copy);
        int width = (int)koshi_type_size(wanted->field->type);
        koshi_launch_helper(run, KOSHI_COPY_PARCELS, (int[]){GROUP, 1}, groups,
                            (KoshiPassed[]){KOSHI_PASS(box),
                                            KOSHI_PASS(table),
                                            KOSHI_PASS(wanted->copy->buffer),
                                            KOSHI_PASS(messages),
                                            KOSHI_PASS(wanted->field->elements),
                                            KOSHI_PASS(width),
                                            KOSHI_PASS(halos->cell_bytes),
                                            KOSHI_PASS(before),
                                            KOSHI_PASS(packs),
                                            {0}});
    }
}

// The time from here until the device is idle again is that of exchanging.
static double start_timing(KoshiRun *run) {
    koshi_check_cl(run, clFinish(run->queue), "running a kernel");
    return koshi_seconds() - run->building;
}

static void stop_timing(KoshiRun *run, double since) {
    run->ranks.costs.exchanging += start_timing(run) - since;
}

bool koshi_begin_exchange(KoshiRun *run) {
    KoshiHalos *halos = run->ranks.halos;
    if (!halos || !halos->count)
        return false;
    double since = start_timing(run);
    halos->routes = routes_for(run, halos);
    const KoshiPost *out = &halos->routes->out, *in = &halos->routes->in;
    size_t bytes = (size_t)halos->cell_bytes;
    reserve(run, &halos->out, bytes * (size_t)out->cells);
    reserve(run, &halos->in, bytes * (size_t)in->foreign_cells);
    for (const KoshiMessage *message = in->messages; message < in->messages + in->message_count; message++)
        koshi_receive(run, message->rank, halos->in.host + bytes * (size_t)message->first,
                      bytes * (size_t)message->cells);
    copy_parcels(run, out->table, out->parcel_count, halos->out.device, true);
    copy_parcels(run, in->own_table, in->parcel_count - in->foreign_parcels, halos->out.device, false);
    if (out->foreign_cells)
        koshi_check_cl(run,
                       clEnqueueReadBuffer(run->queue, halos->out.device, CL_TRUE, 0,
                                           bytes * (size_t)out->foreign_cells, halos->out.host, 0, NULL, NULL),
                       "exchanging halos");
    for (const KoshiMessage *message = out->messages; message < out->messages + out->message_count; message++)
        koshi_send(run, message->rank, halos->out.host + bytes * (size_t)message->first,
                   bytes * (size_t)message->cells);
    stop_timing(run, since);
    return true;
}

void koshi_end_exchange(KoshiRun *run) {
    KoshiHalos *halos = run->ranks.halos;
    const KoshiPost *in = &halos->routes->in;
    cl_event busy;
    koshi_check_cl(run, clEnqueueMarkerWithWaitList(run->queue, 0, NULL, &busy), "running a kernel");
    clFlush(run->queue);
    koshi_complete(run, busy);
    clReleaseEvent(busy);
    double since = start_timing(run);
    if (in->foreign_cells)
        koshi_check_cl(run,
                       clEnqueueWriteBuffer(run->queue, halos->in.device, CL_FALSE, 0,
                                            (size_t)(halos->cell_bytes * in->foreign_cells), halos->in.host, 0, NULL,
                                            NULL),
                       "exchanging halos");
    copy_parcels(run, in->table, in->foreign_parcels, halos->in.device, false);
    stop_timing(run, since);
    for (int k = 0; k < halos->count; k++)
        memcpy(halos->wanted[k].copy->halo, halos->depth, sizeof halos->depth);
    halos->count = halos->cell_bytes = halos->depth[0] = halos->depth[1] = halos->depth[2] = 0;
}

void koshi_release_halos(KoshiRun *run) {
    KoshiHalos *halos = run->ranks.halos;
    if (!halos)
        return;
    for (KoshiRoutes *routes = halos->known; routes; routes = routes->next) {
        koshi_release_buffer(&routes->out.table);
        koshi_release_buffer(&routes->in.table);
        koshi_release_buffer(&routes->in.own_table);
    }
    empty_mailbox(&halos->out);
    empty_mailbox(&halos->in);
}
