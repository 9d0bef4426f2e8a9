// Initial values: by a kernel or, where the device has no doubles, on the host.
#include "domain/box/box.h"

#include <stdlib.h>

static size_t buffer_size(const KoshiDomain *domain, int field) {
    return (size_t)domain->box.volume * koshi_cell_bytes(&domain->model->fields[field]);
}

void *koshi_host_copy(KoshiDomain *domain, int field) {
    KoshiStorage *storage = &domain->engine->fields[field];
    if (!storage->on_host) {
        storage->on_host = koshi_need(domain->scope, malloc(buffer_size(domain, field)));
        koshi_read_buffer(koshi_field_copy(domain->engine, field, 0)->buffer, 0, buffer_size(domain, field),
                          storage->on_host);
    }
    return storage->on_host;
}

static void store_on_device(KoshiDomain *domain, int field) {
    KoshiCopy *copy = koshi_field_copy(domain->engine, field, 0);
    koshi_write_buffer(copy->buffer, 0, buffer_size(domain, field), domain->engine->fields[field].on_host);
    memset(copy->halo, 0, sizeof copy->halo);
    koshi_mark_changed(domain->engine, domain->model->fields[field].trigger);
}

static void initialise_on_host(KoshiDomain *domain, const KoshiKernel *kernel) {
    for (int k = 0; k < domain->model->field_count; k++)
        if (domain->engine->fields[k].copy[0].buffer && koshi_domain_of(domain->engine, k) == domain)
            koshi_need_halo(domain, k, &domain->engine->fields[k].copy[0], kernel->halo);
    koshi_fetch_halos(domain);
    domain->engine->on_host = domain;
    kernel->on_host(domain->engine->state);
    for (int k = 0; k < domain->model->field_count; k++) {
        KoshiStorage *storage = &domain->engine->fields[k];
        if (storage->changed_on_host)
            store_on_device(domain, k);
        free(storage->on_host);
        storage->on_host = NULL;
        storage->changed_on_host = false;
    }
}

static bool can_fault(const KoshiKernel *kernel) {
    for (int k = 0; k < kernel->argument_count; k++)
        if (kernel->arguments[k].kind == KOSHI_FAULTS)
            return true;
    return false;
}

// The site of the fault that kernels have noted, or 0.
static int32_t noted_fault(KoshiDomain *domain) {
    int32_t site;
    koshi_read_buffer(domain->engine->results, 0, sizeof site, &site);
    return site;
}

static void forget_fault(KoshiDomain *domain) {
    const int32_t none[2] = {0};
    koshi_write_buffer(domain->engine->results, 0, sizeof none, none);
}

// It leaves no fault noted, which the end of the run would report again without its cell.
static int32_t fault_within(KoshiDomain *domain, int kernel, KoshiSubBox part) {
    forget_fault(domain);
    koshi_launch_part(domain, kernel, &(KoshiDispatch){0}, part);
    int32_t site = noted_fault(domain);
    forget_fault(domain);
    return site;
}

// A kernel notes no cell with its fault. An initial value can be computed again, so bisection finds the first.
static void fail_at_first_cell(KoshiDomain *domain, int kernel) {
    const KoshiGrid *grid = domain->grid;
    KoshiSubBox part = {.end = {domain->box.extent[0], domain->box.extent[1], domain->box.extent[2]}};
    for (int axis = 2; axis >= 0; axis--)
        while (part.end[axis] - part.first[axis] > 1) {
            KoshiSubBox half = part;
            half.end[axis] = part.first[axis] + (part.end[axis] - part.first[axis]) / 2;
            if (fault_within(domain, kernel, half))
                part = half;
            else
                part.first[axis] = half.end[axis];
        }
    char place[3 * 32] = "";
    for (int axis = 0; axis < grid->dims && axis < 3; axis++)
        snprintf(place + strlen(place), sizeof place - strlen(place), "%s%c = %.10g", axis ? ", " : "", 'x' + axis,
                 koshi_cell_centre(grid, axis, domain->box.origin[axis] + part.first[axis]));
    int32_t site = fault_within(domain, kernel, part);
    koshi_fail(domain->scope, KOSHI_MODEL_FAULT, site, "%s in the cell at %s", domain->model->sites[site].message,
               place);
}

void koshi_initialise_box(KoshiDomain *domain, int kernel) {
    const KoshiKernel *described = &domain->model->kernels[kernel];
    if (described->on_host) {
        initialise_on_host(domain, described);
        return;
    }
    KoshiDispatch dispatch = koshi_cut_box(domain, described, &domain->box);
    // A first launch is waited for anyway. Later ones, of a hoisted field, must not be.
    bool is_watched = !domain->engine->kernels[kernel].loaded && can_fault(described) && !noted_fault(domain);
    koshi_launch(domain, kernel, &dispatch);
    if (is_watched && noted_fault(domain))
        fail_at_first_cell(domain, kernel);
}
