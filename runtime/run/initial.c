// Initial values: by a kernel or, where the device has no doubles, on the host.
#include "run/run.h"

#include <stdlib.h>

int64_t koshi_box_first(const KoshiRun *run, int axis) {
    return run->box.origin[axis];
}

int64_t koshi_box_end(const KoshiRun *run, int axis) {
    return run->box.origin[axis] + run->box.extent[axis];
}

static size_t buffer_size(const KoshiRun *run, int field) {
    return (size_t)run->box.volume * (size_t)run->model->fields[field].elements *
           koshi_type_size(run->model->fields[field].type);
}

static void *host_copy(KoshiRun *run, int field) {
    KoshiStorage *storage = &run->fields[field];
    if (storage->on_host)
        return storage->on_host;
    storage->on_host = koshi_need(run, malloc(buffer_size(run, field)));
    koshi_check_cl(run,
                   clEnqueueReadBuffer(run->queue, koshi_field_copy(run, field, 0)->buffer, CL_TRUE, 0,
                                       buffer_size(run, field), storage->on_host, 0, NULL, NULL),
                   "copying a field");
    return storage->on_host;
}

static int64_t place_of(const KoshiBox *box, int element, int64_t ix, int64_t iy, int64_t iz) {
    return box->first + element * box->volume + (iz - box->origin[2]) * box->plane + (iy - box->origin[1]) * box->row +
           ix - box->origin[0];
}

double koshi_host_load(KoshiRun *run, int field, int element, int64_t ix, int64_t iy, int64_t iz) {
    return koshi_number_at(host_copy(run, field), run->model->fields[field].type,
                           place_of(&run->box, element, ix, iy, iz));
}

void koshi_host_store(KoshiRun *run, int field, int element, int64_t ix, int64_t iy, int64_t iz, double value) {
    koshi_set_number(host_copy(run, field), run->model->fields[field].type, place_of(&run->box, element, ix, iy, iz),
                     value);
    run->fields[field].changed_on_host = true;
}

static void store_on_device(KoshiRun *run, int field) {
    KoshiCopy *copy = koshi_field_copy(run, field, 0);
    koshi_check_cl(run,
                   clEnqueueWriteBuffer(run->queue, copy->buffer, CL_TRUE, 0, buffer_size(run, field),
                                        run->fields[field].on_host, 0, NULL, NULL),
                   "copying a field");
    memset(copy->halo, 0, sizeof copy->halo);
    koshi_mark_changed(run, run->model->fields[field].trigger);
}

static void initialise_on_host(KoshiRun *run, const KoshiKernel *kernel) {
    for (int k = 0; k < run->model->field_count; k++)
        if (run->fields[k].copy[0].buffer)
            koshi_need_halo(run, k, &run->fields[k].copy[0], kernel->halo);
    koshi_fetch_halos(run);
    kernel->on_host(run->state);
    for (int k = 0; k < run->model->field_count; k++) {
        KoshiStorage *storage = &run->fields[k];
        if (storage->changed_on_host)
            store_on_device(run, k);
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
static int32_t noted_fault(KoshiRun *run) {
    int32_t site;
    koshi_check_cl(run, clEnqueueReadBuffer(run->queue, run->results, CL_TRUE, 0, sizeof site, &site, 0, NULL, NULL),
                   "running a kernel");
    return site;
}

static void forget_fault(KoshiRun *run) {
    const int32_t none[2] = {0};
    koshi_check_cl(run, clEnqueueWriteBuffer(run->queue, run->results, CL_TRUE, 0, sizeof none, none, 0, NULL, NULL),
                   "running a kernel");
}

// It leaves no fault noted, which the end of the run would report again without its cell.
static int32_t fault_within(KoshiRun *run, int kernel, KoshiSubBox part) {
    forget_fault(run);
    koshi_launch_part(run, kernel, &(KoshiDispatch){0}, part);
    int32_t site = noted_fault(run);
    forget_fault(run);
    return site;
}

// A kernel notes no cell with its fault. An initial value can be computed again, so bisection finds the first.
static void fail_at_first_cell(KoshiRun *run, int kernel) {
    const KoshiGrid *grid = run->grid;
    KoshiSubBox part = {.end = {run->box.extent[0], run->box.extent[1], run->box.extent[2]}};
    for (int axis = 2; axis >= 0; axis--)
        while (part.end[axis] - part.first[axis] > 1) {
            KoshiSubBox half = part;
            half.end[axis] = part.first[axis] + (part.end[axis] - part.first[axis]) / 2;
            if (fault_within(run, kernel, half))
                part = half;
            else
                part.first[axis] = half.end[axis];
        }
    char place[3 * 32] = "";
    for (int axis = 0; axis < grid->dims && axis < 3; axis++) {
        double cell = (double)(run->box.origin[axis] + part.first[axis]) + 0.5;
        snprintf(place + strlen(place), sizeof place - strlen(place), "%s%c = %.10g", axis ? ", " : "", 'x' + axis,
                 grid->from[axis] + cell * (grid->to[axis] - grid->from[axis]) / (double)grid->cells[axis]);
    }
    int32_t site = fault_within(run, kernel, part);
    koshi_fail(run, KOSHI_MODEL_FAULT, site, "%s in the cell at %s", run->model->sites[site].message, place);
}

void koshi_initialise(KoshiRun *run, int kernel) {
    const KoshiKernel *described = &run->model->kernels[kernel];
    if (described->on_host) {
        initialise_on_host(run, described);
        return;
    }
    KoshiDispatch dispatch = koshi_cut_box(run, described);
    // A first launch is waited for anyway. Later ones, of a hoisted field, must not be.
    bool is_watched = !run->kernels[kernel].launched && can_fault(described) && !noted_fault(run);
    koshi_launch(run, kernel, &dispatch);
    if (is_watched && noted_fault(run))
        fail_at_first_cell(run, kernel);
}
