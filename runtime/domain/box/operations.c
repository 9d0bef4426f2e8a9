// A box's table of operations, and those of them that find cells or move them between the device and the host.
#include "domain/box/box.h"

// A plane at a time: the box's first cell is not at the start of a plane, as a three-dimensional copy would need.
void koshi_copy_window(KoshiDomain *domain, int field, int element, const KoshiWindow *window, void *cells,
                       bool to_device) {
    const KoshiCopy *copy = koshi_field_copy(domain->engine, field, 0);
    const KoshiBox box = koshi_box_of(domain, copy);
    size_t size = koshi_type_size(domain->model->fields[field].type), row = size * (size_t)window->count[0],
           rows = (size_t)window->count[1];
    for (int64_t k = 0; k < window->count[2]; k++) {
        int64_t first = koshi_place_in_box(&box, element, window->first[0], window->first[1], window->first[2] + k);
        koshi_copy_rows(copy->buffer, size * (size_t)first, size * (size_t)box.row, row, rows,
                        (char *)cells + (size_t)k * row * rows, to_device);
    }
}

static void upload_slab(KoshiDomain *domain, int field, int element, const KoshiWindow *window) {
    koshi_narrow(domain, field, koshi_slab(domain), koshi_window_cells(window));
    koshi_copy_window(domain, field, element, window, koshi_slab(domain), true);
    memset(domain->engine->fields[field].copy[0].halo, 0, sizeof(int[3]));
    koshi_mark_changed(domain->engine, domain->model->fields[field].trigger);
}

static void download(KoshiDomain *domain, int field, int element, const KoshiWindow *window, double *values) {
    koshi_copy_window(domain, field, element, window, values, false);
    koshi_widen(values, domain->model->fields[field].type, koshi_window_cells(window));
}

static bool next_slab(const KoshiDomain *domain, KoshiWindow *window) {
    return koshi_next_window(koshi_window_of_rank(domain, domain->rank), (int64_t)(domain->slab_size / sizeof(double)),
                             window);
}

static uint64_t read_file(KoshiDomain *domain, KoshiFeed *feed) {
    uint64_t digest = 0;
    for (KoshiWindow window = {0}; next_slab(domain, &window);) {
        koshi_sample_feed(domain, feed, domain->grid, &window, koshi_slab(domain));
        digest += koshi_digest_samples(domain, &window, koshi_slab(domain));
        upload_slab(domain, feed->field, 0, &window);
    }
    return digest;
}

static double value_in(KoshiDomain *domain, int field, int element, KoshiCell cell) {
    double value = 0;
    download(domain, field, element, &(KoshiWindow){{cell.index[0], cell.index[1], cell.index[2]}, {1, 1, 1}}, &value);
    return value;
}

static bool scan_slabs(KoshiDomain *domain, int field, int element, KoshiScan *scan) {
    if (!next_slab(domain, &scan->window))
        return false;
    download(domain, field, element, &scan->window, koshi_slab(domain));
    scan->values = koshi_slab(domain);
    return true;
}

static void read_strided(KoshiDomain *domain, int field, int element, int64_t stride, int count, double *values) {
    const KoshiCopy *copy = koshi_field_copy(domain->engine, field, 0);
    KoshiType type = domain->model->fields[field].type;
    size_t size = koshi_type_size(type),
           first = (size_t)(koshi_box_of(domain, copy).first + element * domain->box.volume);
    koshi_read_strided(copy->buffer, size * first, size * (size_t)stride, size, (size_t)count, values);
    koshi_widen(values, type, count);
}

static void get_field(KoshiDomain *domain, int field, double *values) {
    KoshiWindow whole = koshi_whole_window(domain->grid);
    for (int element = 0; element < domain->model->fields[field].elements; element++)
        download(domain, field, element, &whole, values + element * domain->cells);
}

static void check_values_fit(KoshiDomain *domain, int field, const double *values) {
    const KoshiField *described = &domain->model->fields[field];
    KoshiBounds bounds = {0};
    for (int64_t k = 0, count = domain->cells * described->elements; k < count; k++) {
        if (described->type == KOSHI_I32 && !isfinite(values[k]))
            koshi_fail(domain->scope, KOSHI_USAGE_FAULT, 0, "'%s' holds ints, and can't be %g", described->name,
                       values[k]);
        bounds = koshi_bounds_with(bounds, values[k]);
    }
    koshi_check_fit(domain, field, bounds, KOSHI_USAGE_FAULT, 0);
}

static void put_field(KoshiDomain *domain, int field, const double *values) {
    check_values_fit(domain, field, values);
    for (int element = 0; element < domain->model->fields[field].elements; element++)
        for (KoshiWindow window = {0}; next_slab(domain, &window); values += koshi_window_cells(&window)) {
            memcpy(koshi_slab(domain), values, sizeof *values * (size_t)koshi_window_cells(&window));
            upload_slab(domain, field, element, &window);
        }
}

static void fill_table(KoshiDomain *domain, const KoshiTable *table, int level, void *values, int64_t first,
                       int64_t end) {
    (void)level;
    table->fill(domain->engine->state, values, first, end);
}

static KoshiCell cell_numbered(const KoshiDomain *domain, int64_t number) {
    const int64_t *cells = domain->grid->cells;
    return (KoshiCell){.index = {number % cells[0], number / cells[0] % cells[1], number / cells[0] / cells[1]}};
}

static KoshiCell first_cell(const KoshiDomain *domain, const double place[3]) {
    (void)place;
    return (KoshiCell){.index = {domain->box.origin[0], domain->box.origin[1], domain->box.origin[2]}};
}

static bool holds(const KoshiDomain *domain, KoshiCell cell) {
    return koshi_rank_holding(domain, cell.index) == domain->rank;
}

static int64_t samples_before(const KoshiSamples *samples, int axis, int64_t index) {
    int64_t stride = samples->stride[axis];
    return koshi_clamp_int(koshi_quotient(index - samples->window.first[axis] + stride - 1, stride), 0,
                           samples->window.count[axis]);
}

static int64_t sample(KoshiDomain *domain, int kernel, const KoshiSamples *samples) {
    const int *tile = domain->model->kernels[kernel].tile, *origin = domain->box.origin;
    KoshiDispatch dispatch = {.buffers[KOSHI_RESULTS] = samples->into ? samples->into : domain->staging};
    KoshiWork *work = &dispatch.work;
    for (int axis = 0; axis < 3; axis++) {
        int64_t skipped = samples_before(samples, axis, origin[axis]);
        work->first[axis] = (int)(samples->window.first[axis] + skipped * samples->stride[axis] - origin[axis]);
        work->stride[axis] = (int)samples->stride[axis];
        work->count[axis] = (int)(samples_before(samples, axis, origin[axis] + domain->box.extent[axis]) - skipped);
        dispatch.groups[axis] = (size_t)((work->count[axis] + tile[axis] - 1) / tile[axis]);
    }
    koshi_launch(domain, kernel, &dispatch);
    return (int64_t)work->count[0] * work->count[1] * work->count[2];
}

static KoshiCell sampled_cell(const KoshiDomain *domain, const KoshiSamples *samples, int64_t number) {
    KoshiCell cell = {0};
    (void)domain;
    for (int axis = 0; axis < 3; number /= samples->window.count[axis++])
        cell.index[axis] = samples->window.first[axis] + number % samples->window.count[axis] * samples->stride[axis];
    return cell;
}

// A stretch ends with its row, or with the rank's box.
static KoshiStretch stretch_from(const KoshiDomain *domain, const KoshiSamples *samples, int64_t first) {
    KoshiCell cell = sampled_cell(domain, samples, first);
    int64_t end = koshi_part_first(domain, 0, koshi_part_holding(domain, 0, cell.index[0]) + 1);
    return (KoshiStretch){koshi_rank_holding(domain, cell.index),
                          samples_before(samples, 0, end) - first % samples->window.count[0]};
}

const KoshiDomainOperations koshi_box_operations = {
    .lay_out = koshi_lay_out_box,
    .initialise = koshi_initialise_box,
    .read = read_file,
    .settle = koshi_settle_box,
    .note_call = koshi_note_box_call,
    .make_calls = koshi_launch_pass,
    .take_back_call = koshi_take_back_step,
    .launch = koshi_launch,
    .fill_table = fill_table,
    .cut_reduction = koshi_cut_reduction,
    .cell_numbered = cell_numbered,
    .first_cell_of_leaf = first_cell,
    .holds = holds,
    .sample = sample,
    .stretch_from = stretch_from,
    .sampled_cell = sampled_cell,
    .value_in = value_in,
    .scan = scan_slabs,
    .get_field = get_field,
    .put_field = put_field,
    .read_strided = read_strided,
};
