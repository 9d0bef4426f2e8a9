// Initial values: by a kernel or, where the device has no doubles, on the host.
#include "run/run.h"

#include <stdlib.h>

static double *host_cell(KoshiRun *run, int field, int element, const int64_t index[3]) {
    KoshiStorage *storage = &run->fields[field];
    const int64_t *cells = run->grid->cells;
    if (!storage->on_host) {
        storage->on_host = koshi_need(
            run, calloc((size_t)(koshi_grid_cells(run->grid) * run->model->fields[field].elements), sizeof(double)));
        koshi_get_field(run, field, storage->on_host);
    }
    int64_t at = element;
    for (int axis = 2; axis >= 0; axis--)
        at = at * cells[axis] + koshi_modulo(index[axis], cells[axis]);
    return &storage->on_host[at];
}

double koshi_host_load(KoshiRun *run, int field, int element, int64_t ix, int64_t iy, int64_t iz) {
    return *host_cell(run, field, element, (int64_t[]){ix, iy, iz});
}

void koshi_host_store(KoshiRun *run, int field, int element, int64_t ix, int64_t iy, int64_t iz, double value) {
    *host_cell(run, field, element, (int64_t[]){ix, iy, iz}) = value;
    run->fields[field].changed_on_host = true;
}

static void initialise_on_host(KoshiRun *run, const KoshiKernel *kernel) {
    kernel->on_host(run->state);
    for (int k = 0; k < run->model->field_count; k++) {
        KoshiStorage *storage = &run->fields[k];
        if (storage->changed_on_host)
            koshi_put_field(run, k, storage->on_host);
        free(storage->on_host);
        storage->on_host = NULL;
        storage->changed_on_host = false;
    }
}

void koshi_initialise(KoshiRun *run, int kernel) {
    const KoshiKernel *described = &run->model->kernels[kernel];
    if (described->on_host) {
        initialise_on_host(run, described);
        return;
    }
    KoshiDispatch dispatch = koshi_cut_box(run, described);
    koshi_launch(run, kernel, &dispatch);
}
