// Moves a field's cells between the device and doubles on the host, a slab at a time.
#include "run/estimate.h"

#include <stdlib.h>

size_t koshi_slab_size(const KoshiRun *run) {
    size_t cell = sizeof(double);
    for (const KoshiQuery *query = run->model->queries; query < run->model->queries + run->model->query_count; query++)
        if (query->kind == KOSHI_CELLS && query->elements * koshi_type_size(query->type) > cell)
            cell = query->elements * koshi_type_size(query->type);
    if (run->model->refinement)
        return (size_t)fmax((double)cell * pow(run->model->refinement->block, run->grid->dims),
                            KOSHI_SLAB_BYTES / 16.0);
    // A plot of a split grid comes a few rows at a time.
    int64_t cells = koshi_max_int(koshi_largest_part(run), koshi_min_int(run->grid->cells[0], KOSHI_LONGEST_PLOT));
    return (size_t)fmin((double)cell * (double)cells, KOSHI_SLAB_BYTES);
}

// The driver's own memory, which a GPU copies to several times as fast as any other.
void *koshi_pin(KoshiRun *run, size_t size, cl_mem *buffer) {
    cl_int code;
    *buffer = clCreateBuffer(run->context, CL_MEM_ALLOC_HOST_PTR, size, NULL, &code);
    koshi_check_cl(run, code, "allocating memory");
    void *bytes =
        clEnqueueMapBuffer(run->queue, *buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &code);
    koshi_check_cl(run, code, "allocating memory");
    return bytes;
}

void koshi_unpin(KoshiRun *run, void *bytes, cl_mem *buffer) {
    if (bytes && clEnqueueUnmapMemObject(run->queue, *buffer, bytes, 0, NULL, NULL) == CL_SUCCESS)
        clFinish(run->queue);
    koshi_release_buffer(buffer);
}

void *koshi_slab(KoshiRun *run) {
    if (!run->slab)
        run->slab = koshi_pin(run, koshi_slab_size(run), &run->slab_buffer);
    return run->slab;
}

// Windows are whole rows or planes where they can be, so each is one stretch of a dense array.
bool koshi_next_window(const KoshiGrid *grid, int64_t most_cells, KoshiWindow *window) {
    int64_t size[3];
    for (int axis = 0; axis < 3; axis++) {
        size[axis] = koshi_clamp_int(most_cells, 1, grid->cells[axis]);
        most_cells /= grid->cells[axis];
    }
    for (int axis = 0; window->count[0] > 0; axis++) {
        if (axis == 3)
            return false;
        window->first[axis] += size[axis];
        if (window->first[axis] < grid->cells[axis])
            break;
        window->first[axis] = 0;
    }
    for (int axis = 0; axis < 3; axis++)
        window->count[axis] = koshi_min_int(size[axis], grid->cells[axis] - window->first[axis]);
    return true;
}

static double half_value(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static uint16_t half_bits(double value) {
    int sign = signbit(value) ? 0x8000 : 0;
    if (!(fabs(value) < 65520))
        return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)rint(ldexp(fabs(value), 10 - exponent))));
}

typedef union {
    bool truth;
    uint16_t f16;
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
} Cell;

double koshi_number_at(const void *values, KoshiType type, int64_t index) {
    const char *place = (const char *)values + index * (int64_t)koshi_type_size(type);
    Cell cell;
    switch (type) {
    case KOSHI_BOOL: return *place != 0;
    case KOSHI_F16: return memcpy(&cell, place, 2), half_value(cell.f16);
    case KOSHI_I32: return memcpy(&cell, place, 4), cell.i32;
    case KOSHI_F32: return memcpy(&cell, place, 4), cell.f32;
    case KOSHI_I64: return memcpy(&cell, place, 8), (double)cell.i64;
    default: return memcpy(&cell, place, 8), cell.f64;
    }
}

double koshi_peak_value(int32_t magnitude, KoshiType real) {
    int32_t words[2] = {0, magnitude};
    return koshi_number_at(words, real, real == KOSHI_F32);
}

void koshi_set_number(void *values, KoshiType type, int64_t index, double value) {
    char *place = (char *)values + index * (int64_t)koshi_type_size(type);
    switch (type) {
    case KOSHI_BOOL: *place = (char)(value != 0); break;
    case KOSHI_F16: memcpy(place, &(uint16_t){half_bits(value)}, 2); break;
    case KOSHI_I32: memcpy(place, &(int32_t){(int32_t)koshi_to_int(value)}, 4); break;
    case KOSHI_F32: memcpy(place, &(float){(float)value}, 4); break;
    case KOSHI_I64: memcpy(place, &(int64_t){koshi_to_int(value)}, 8); break;
    default: memcpy(place, &value, 8);
    }
}

int64_t koshi_window_cells(const KoshiWindow *window) {
    return window->count[0] * window->count[1] * window->count[2];
}

// A plane at a time: the box's first cell is not at the start of a plane, as a three-dimensional copy would need.
void koshi_copy_window(KoshiRun *run, int field, int element, const KoshiWindow *window, void *cells, bool upward) {
    const KoshiBox own = koshi_box_of(run, koshi_field_copy(run, field, 0)), *box = &own;
    cl_mem buffer = koshi_field_copy(run, field, 0)->buffer;
    size_t size = koshi_type_size(run->model->fields[field].type), pitch = size * (size_t)box->row;
    size_t region[3] = {size * (size_t)window->count[0], (size_t)window->count[1], 1}, start[3] = {0};
    for (int64_t k = 0; k < window->count[2]; k++) {
        size_t at =
            size * (size_t)(box->first + element * box->volume + (window->first[2] - box->origin[2] + k) * box->plane +
                            (window->first[1] - box->origin[1]) * box->row + window->first[0] - box->origin[0]);
        size_t origin[3] = {at % pitch, at / pitch, 0};
        char *plane = (char *)cells + (size_t)k * region[0] * region[1];
        cl_int code = upward ? clEnqueueWriteBufferRect(run->queue, buffer, CL_TRUE, origin, start, region, pitch, 0, 0,
                                                        0, plane, 0, NULL, NULL)
                             : clEnqueueReadBufferRect(run->queue, buffer, CL_TRUE, origin, start, region, pitch, 0, 0,
                                                       0, plane, 0, NULL, NULL);
        koshi_check_cl(run, code, "copying a field");
    }
}

void koshi_upload(KoshiRun *run, int field, int element, const KoshiWindow *window, double *values) {
    const KoshiField *described = &run->model->fields[field];
    KoshiBounds bounds = {0};
    for (int64_t k = 0, count = koshi_window_cells(window); k < count; k++) {
        double value = koshi_number_at(values, KOSHI_F64, k);
        bounds = koshi_bounds_with(bounds, value);
        koshi_set_number(values, described->type, k, value);
    }
    koshi_note_upload(run, field, bounds);
    koshi_copy_window(run, field, element, window, values, true);
    memset(run->fields[field].copy[0].halo, 0, sizeof(int[3]));
    koshi_mark_changed(run, described->trigger);
}

void koshi_download(KoshiRun *run, int field, int element, const KoshiWindow *window, double *values) {
    koshi_copy_window(run, field, element, window, values, false);
    for (int64_t k = koshi_window_cells(window) - 1; k >= 0; k--)
        koshi_set_number(values, KOSHI_F64, k, koshi_number_at(values, run->model->fields[field].type, k));
}

void koshi_get_field(KoshiRun *run, int field, double *values) {
    KoshiWindow whole = {.count = {run->grid->cells[0], run->grid->cells[1], run->grid->cells[2]}};
    for (int element = 0; element < run->model->fields[field].elements; element++)
        koshi_download(run, field, element, &whole, values + element * koshi_window_cells(&whole));
}

static void check_values_fit(KoshiRun *run, int field, const double *values) {
    const KoshiField *described = &run->model->fields[field];
    KoshiBounds bounds = {0};
    for (int64_t k = 0, count = (int64_t)koshi_grid_cells(run->grid) * described->elements; k < count; k++) {
        if (described->type == KOSHI_I32 && !isfinite(values[k]))
            koshi_fail(run, KOSHI_USAGE_FAULT, 0, "'%s' holds ints, and can't be %g", described->name, values[k]);
        bounds = koshi_bounds_with(bounds, values[k]);
    }
    koshi_check_fit(run, field, bounds, KOSHI_USAGE_FAULT, 0);
}

void koshi_put_field(KoshiRun *run, int field, const double *values) {
    check_values_fit(run, field, values);
    for (int element = 0; element < run->model->fields[field].elements; element++)
        for (KoshiWindow window = {0}; koshi_next_window(run->grid, KOSHI_SLAB_BYTES / sizeof(double), &window);) {
            size_t count = (size_t)koshi_window_cells(&window);
            koshi_upload(run, field, element, &window, memcpy(koshi_slab(run), values, count * sizeof *values));
            values += count;
        }
}

static KoshiCell cell_numbered(const KoshiRun *run, int64_t number) {
    const int64_t *cells = run->grid->cells;
    return (KoshiCell){.index = {number % cells[0], number / cells[0] % cells[1], number / cells[0] / cells[1]}};
}

static KoshiCell first_cell(const KoshiRun *run, const double place[3]) {
    (void)place;
    return (KoshiCell){.index = {run->box.origin[0], run->box.origin[1], run->box.origin[2]}};
}

static bool holds(const KoshiRun *run, KoshiCell cell) {
    for (int axis = 0; axis < 3; axis++)
        if (koshi_part_holding(run, axis, cell.index[axis]) != run->ranks.place[axis])
            return false;
    return true;
}

static double value_in(KoshiRun *run, int field, int element, KoshiCell cell) {
    double value = 0;
    koshi_download(run, field, element, &(KoshiWindow){{cell.index[0], cell.index[1], cell.index[2]}, {1, 1, 1}},
                   &value);
    return value;
}

const KoshiLayout koshi_uniform_layout = {cell_numbered, first_cell,        holds, value_in, koshi_get_field,
                                          koshi_launch,  koshi_launch_pass, NULL,  NULL,     NULL};
