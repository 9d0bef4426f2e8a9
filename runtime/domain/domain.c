// What all kinds of domain do alike.
#include "domain/domain.h"

enum { LONGEST_AXIS = INT32_MAX - (1 << 20) };

static void check_axis(KoshiDomain *domain, int axis) {
    const KoshiGrid *grid = domain->grid;
    int site = domain->described->site, least = domain->described->least_cells[axis];
    long long cells = grid->cells[axis];
    if (cells < 1 || cells > LONGEST_AXIS)
        koshi_fail(domain->scope, KOSHI_MODEL_FAULT, site, "the %c axis has %lld cells; it needs from 1 to %d",
                   'x' + axis, cells, LONGEST_AXIS);
    if (cells < least)
        koshi_fail(domain->scope, KOSHI_MODEL_FAULT, site, "the %c axis has %lld cells, but a stencil's reach needs %d",
                   'x' + axis, cells, least);
    if (!(grid->from[axis] < grid->to[axis]) || !isfinite(grid->to[axis] - grid->from[axis]))
        koshi_fail(domain->scope, KOSHI_MODEL_FAULT, site, "the %c axis runs from %g to %g; 'to' must lie above 'from'",
                   'x' + axis, grid->from[axis], grid->to[axis]);
}

// A particle may fly into any cell, so where there are particles each rank keeps the whole grid.
void koshi_lay_out(KoshiDomain *domain) {
    for (int axis = 0; axis < 3; axis++) {
        if (axis < domain->grid->dims)
            check_axis(domain, axis);
        domain->box.cells[axis] = domain->box.extent[axis] = (int)domain->grid->cells[axis];
    }
    domain->split = domain->ranks->count > 1 && domain->grid->dims && !domain->model->transport_count;
    domain->rank = domain->split ? domain->ranks->rank : 0;
    domain->operations->lay_out(domain);
}

void koshi_print_cell(FILE *out, const KoshiDomain *domain, KoshiCell cell) {
    const KoshiGrid grid = koshi_grid_at_level(domain->grid, cell.level);
    int dims = grid.dims < 3 ? grid.dims : 3;
    for (int axis = 0; axis < dims; axis++)
        fprintf(out, "%s%lld", axis ? ", " : "cell [", (long long)cell.index[axis]);
    fprintf(out, domain->described->refinement ? "] of level %d" : "]", cell.level);
    for (int axis = 0; axis < dims; axis++)
        fprintf(out, "%s%c = %g", axis ? ", " : " (", 'x' + axis, koshi_cell_centre(&grid, axis, cell.index[axis]));
    fputc(')', out);
}

size_t koshi_sample_bytes(const KoshiDomain *domain) {
    const KoshiModel *model = domain->model;
    size_t bytes = sizeof(double);
    for (const KoshiQuery *query = model->queries; query < model->queries + model->query_count; query++)
        if (query->kind >= KOSHI_CELLS && query->elements * koshi_type_size(query->type) > bytes)
            bytes = query->elements * koshi_type_size(query->type);
    return bytes;
}

void *koshi_slab(KoshiDomain *domain) {
    if (!domain->slab)
        domain->slab = koshi_allocate_mapped(domain->queue, domain->slab_size);
    return domain->slab->mapped;
}

void koshi_narrow(KoshiDomain *domain, int field, double *values, int64_t count) {
    KoshiBounds bounds = domain->engine->fields[field].uploaded;
    for (int64_t k = 0; k < count; k++)
        bounds = koshi_bounds_with(bounds, values[k]);
    domain->engine->fields[field].uploaded = bounds;
    koshi_convert(values, domain->model->fields[field].type, values, KOSHI_F64, count);
}

void koshi_check_fit(KoshiDomain *domain, int field, KoshiBounds bounds, KoshiStatus status, int site) {
    const KoshiField *described = &domain->model->fields[field];
    double size = koshi_size_of(bounds), stored[1];
    koshi_set_number(stored, described->type, 0, size);
    if (described->type == KOSHI_I32 ? size > INT32_MAX : isinf(koshi_number_at(stored, described->type, 0)))
        koshi_fail(domain->scope, status, site, "'%s' gets %g, which is too large for %s", described->name,
                   size > bounds.high ? -size : size,
                   described->type == KOSHI_I32   ? "a 32-bit int"
                   : described->type == KOSHI_F16 ? "f16"
                                                  : "f32");
}

void koshi_sample_feed(KoshiDomain *domain, const KoshiFeed *feed, const KoshiGrid *grid, const KoshiWindow *window,
                       double *values) {
    KoshiError error;
    double since = koshi_seconds();
    if (!feed->sample(feed->raster, &feed->source, grid, window, values, &error))
        koshi_fail_with(domain->scope, feed->site, &error);
    *feed->seconds += koshi_seconds() - since;
}

// Digests of cells are added up, so each must have no trace of a pattern in its bits.
static uint64_t scrambled(uint64_t word) {
    for (int round = 0; round < 2; round++)
        word = (word ^ word >> 32) * 0x9E3779B97F4A7C15U;
    return word ^ word >> 32;
}

// The digest is of the samples, so a file with another date or more variables is the same data. A sum over the cells
// does not depend on how the grid is cut into windows and ranks.
uint64_t koshi_digest_samples(const KoshiDomain *domain, const KoshiWindow *window, const double *values) {
    uint64_t sum = 0, bits;
    for (int64_t z = 0; domain->model->serializers && z < window->count[2]; z++)
        for (int64_t y = 0; y < window->count[1]; y++) {
            uint64_t row =
                scrambled(scrambled((uint64_t)(window->first[2] + z + 1)) + (uint64_t)(window->first[1] + y));
            for (int64_t x = 0; x < window->count[0]; x++) {
                memcpy(&bits, values++, sizeof bits);
                sum += scrambled(scrambled(row + (uint64_t)(window->first[0] + x)) ^ bits);
            }
        }
    return sum;
}
