// The true bounds of a field. They come by way of the host, which is slow, and needs no kernel in every model.
#include "run/estimate.h"

KoshiBounds koshi_bounds_with(KoshiBounds bounds, double value) {
    if (!isfinite(value))
        return bounds;
    return (KoshiBounds){value < bounds.low ? value : bounds.low, value > bounds.high ? value : bounds.high};
}

// The bits of reals that are not negative order as the reals do.
double koshi_largest_of_ranks(KoshiRun *run, double size) {
    int64_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits = koshi_highest_of_ranks(run, bits);
    return koshi_number_at(&bits, KOSHI_F64, 0);
}

KoshiBounds koshi_bounds_of_ranks(KoshiRun *run, KoshiBounds own) {
    double low = -koshi_largest_of_ranks(run, fabs(own.low));
    return (KoshiBounds){low, koshi_largest_of_ranks(run, fabs(own.high))};
}

static void take_in(KoshiMeasure *measure, double value) {
    measure->values = koshi_bounds_with(measure->values, value);
    if (value != 0)
        measure->reciprocals = koshi_bounds_with(measure->reciprocals, 1 / value);
}

bool koshi_download_next(KoshiRun *run, int field, int element, KoshiWindow *window) {
    const KoshiGrid box = {.cells = {run->box.extent[0], run->box.extent[1], run->box.extent[2]}};
    for (int axis = 0; window->count[0] && axis < 3; axis++)
        window->first[axis] -= run->box.origin[axis];
    if (!koshi_next_window(&box, (int64_t)(koshi_slab_size(run) / sizeof(double)), window))
        return false;
    for (int axis = 0; axis < 3; axis++)
        window->first[axis] += run->box.origin[axis];
    koshi_download(run, field, element, window, koshi_slab(run));
    return true;
}

// A slot that holds no leaf has zeros or earlier values, which do no harm here.
static void measure_pool(KoshiRun *run, int field, KoshiMeasure *elements) {
    const KoshiField *described = &run->model->fields[field];
    cl_mem pool = run->fields[field].copy[0].buffer;
    size_t all = 0, width = koshi_type_size(described->type), most = koshi_slab_size(run) / width * width;
    size_t volume = (size_t)pow(run->model->refinement->block, run->grid->dims);
    koshi_check_cl(run, clGetMemObjectInfo(pool, CL_MEM_SIZE, sizeof all, &all, NULL), "copying a field");
    for (size_t first = 0; first < all; first += most) {
        size_t bytes = all - first < most ? all - first : most;
        koshi_check_cl(run,
                       clEnqueueReadBuffer(run->queue, pool, CL_TRUE, first, bytes, koshi_slab(run), 0, NULL, NULL),
                       "copying a field");
        for (size_t k = 0; k < bytes / width; k++)
            take_in(&elements[(first / width + k) / volume % (size_t)described->elements],
                    koshi_number_at(run->slab, described->type, (int64_t)k));
    }
}

void koshi_measure_field(KoshiRun *run, int field, KoshiMeasure *elements) {
    int count = run->model->fields[field].elements;
    bool stored = run->fields[field].copy[0].buffer;
    koshi_flush_steps(run);
    memset(elements, 0, sizeof *elements * (size_t)count);
    if (stored && run->model->refinement)
        measure_pool(run, field, elements);
    for (int element = 0; element < count; element++) {
        for (KoshiWindow window = {0};
             stored && !run->model->refinement && koshi_download_next(run, field, element, &window);)
            for (int64_t k = 0, cells = koshi_window_cells(&window); k < cells; k++)
                take_in(&elements[element], ((const double *)run->slab)[k]);
        elements[element].values = koshi_bounds_of_ranks(run, elements[element].values);
        elements[element].reciprocals = koshi_bounds_of_ranks(run, elements[element].reciprocals);
    }
}
