// The layout of a box's fields in device memory.
#include "domain/box/box.h"

static int64_t round_up(int64_t value, int64_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

static bool slides(const KoshiDomain *domain, int field) {
    return domain->slab_planes && field + 1 == domain->model->sliding_field;
}

// What `read` gives is freed before second copies and hoisted fields are made, so the peak is the larger sum.
static void check_memory(KoshiDomain *domain, double volume) {
    const KoshiModel *model = domain->model;
    double at_start = 0, later = 0, largest = 0;
    for (int k = 0; k < model->field_count; k++) {
        const KoshiField *field = &model->fields[k];
        double bytes = koshi_domain_of(domain->engine, k) == domain ? volume * (double)koshi_cell_bytes(field) : 0;
        at_start += field->role == KOSHI_HOISTED ? 0 : bytes;
        later += field->role == KOSHI_SAMPLES ? 0 : bytes * (slides(domain, k) ? 1 : field->copies);
        largest = fmax(largest, bytes);
    }
    domain->engine->field_bytes += fmax(at_start, later);
    char needed[32], offered[32], cells[80];
    koshi_cells_text(domain->grid, cells);
    if (domain->engine->field_bytes > (double)domain->device->memory)
        koshi_fail(domain->scope, KOSHI_MODEL_FAULT, domain->described->site,
                   "a grid of %s cells needs %s%s, but %s has %s of memory", cells,
                   koshi_size_text(domain->engine->field_bytes, needed), domain->split ? " on each rank" : "",
                   domain->device->name, koshi_size_text((double)domain->device->memory, offered));
    if (largest > (double)domain->device->largest_buffer)
        koshi_fail(domain->scope, KOSHI_MODEL_FAULT, domain->described->site,
                   "on a grid of %s cells one field needs %s, but %s allows %s of memory in a buffer", cells,
                   koshi_size_text(largest, needed), domain->device->name,
                   koshi_size_text((double)domain->device->largest_buffer, offered));
    if (volume > 0x1p60)
        koshi_fail(domain->scope, KOSHI_MODEL_FAULT, domain->described->site,
                   "a grid of %s cells is too large to count", cells);
}

static bool takes_whole_vectors(const KoshiModel *model) {
    for (int k = 0; k < model->kernel_count; k++)
        if (model->kernels[k].launch == KOSHI_BY_PIECES)
            return true;
    return false;
}

static int table_margin(const KoshiModel *model, const int padding[3]) {
    int64_t along_rows = (int64_t)padding[0] + (takes_whole_vectors(model) ? KOSHI_VECTOR_CELLS : 0);
    return (int)round_up(koshi_max_int(along_rows, koshi_max_int(padding[1], padding[2])), KOSHI_WIDEST_STORE);
}

// Each row starts on a cache line. The gap between two rows is the padding of both. A CPU's kernels take whole vectors,
// so they may read on into the next row, but never write in its padding.
double koshi_pad_box(KoshiDomain *domain) {
    KoshiBox *box = &domain->box;
    // A kernel that stops at a wall goes on into a halo, and touches as much beyond that.
    int padding[3];
    for (int axis = 0; axis < 3; axis++)
        padding[axis] =
            domain->described->padding[axis] + (domain->parts[axis] > 1 ? domain->described->halo[axis] : 0);
    // A skewed kernel stores whole vectors in its halo.
    if (domain->parts[0] > 1 && takes_whole_vectors(domain->model))
        padding[0] = (int)round_up(padding[0], KOSHI_VECTOR_CELLS);
    box->table_first[0] = box->table_first[1] = box->table_first[2] = table_margin(domain->model, padding);
    if (domain->described->wraps_rows && !domain->split)
        padding[0] = 0;
    bool flat = domain->grid->dims < 3;
    int64_t slide = koshi_plan_sliding(domain, padding[flat ? 1 : 2]),
            planes = box->extent[2] + 2 * (int64_t)padding[2] + (flat ? 0 : slide);
    // In place, memory is better spent on fewer launches than on padding.
    int64_t alignment = domain->device->gpu && !slide ? KOSHI_WIDEST_STORE : KOSHI_VECTOR_CELLS;
    bool in_vectors = takes_whole_vectors(domain->model);
    int64_t overrun = in_vectors ? KOSHI_VECTOR_CELLS : 0, lead = round_up(padding[0] + overrun, alignment);
    box->row =
        round_up(koshi_max_int(box->extent[0] + (int64_t)padding[0], overrun ? round_up(box->extent[0], overrun) : 0) +
                     padding[0],
                 alignment);
    // A stride that is a multiple of many lines would put a stencil's rows, or planes, in a few sets of a CPU's cache.
    box->row += in_vectors && box->row % (8 * KOSHI_VECTOR_CELLS) == 0 ? KOSHI_VECTOR_CELLS : 0;
    box->plane = box->row * (box->extent[1] + 2 * (int64_t)padding[1] + (flat ? slide : 0));
    box->plane += in_vectors && !flat && box->plane % (32 * KOSHI_VECTOR_CELLS) == 0 ? box->row : 0;
    box->slide[1] = slide * (flat ? box->row : box->plane);
    double volume = (double)box->plane * (double)planes + (double)lead;
    if (volume > 0x1p60)
        return volume;
    box->first = padding[2] * box->plane + padding[1] * box->row + lead;
    box->volume = box->plane * planes + lead + overrun;
    // An odd number of cache lines, so that a cell's elements fall in different sets of a CPU's cache.
    box->volume |= domain->device->gpu ? 0 : KOSHI_VECTOR_CELLS;
    return volume;
}

void koshi_lay_out_box(KoshiDomain *domain) {
    koshi_split_box(domain);
    double volume = koshi_pad_box(domain);
    if (domain->grid->dims)
        check_memory(domain, volume);
    domain->cells = koshi_grid_cells(domain->grid);
    // A plot of a split grid comes a few rows at a time.
    int64_t row = koshi_max_int(domain->grid->cells[0], domain->grid->dims == 3 ? domain->grid->cells[1] : 0);
    int64_t cells = koshi_max_int(koshi_largest_part(domain), koshi_min_int(row, KOSHI_LONGEST_PLOT));
    domain->slab_size = (size_t)fmin((double)koshi_sample_bytes(domain) * (double)cells, KOSHI_SLAB_BYTES);
}

// What `read` gave makes way for second copies and hoisted fields.
bool koshi_settle_box(KoshiDomain *domain) {
    KoshiEngine *engine = domain->engine;
    const KoshiField *fields = domain->model->fields;
    koshi_finish(domain->queue);
    for (int k = 0; k < domain->model->field_count; k++)
        if (fields[k].role == KOSHI_SAMPLES)
            koshi_free(&engine->fields[k].copy[0].buffer);
    for (int k = 0; k < domain->model->field_count; k++) {
        if (koshi_domain_of(engine, k) != domain || fields[k].role == KOSHI_SAMPLES)
            continue;
        for (int which = 0; which < fields[k].copies; which++)
            koshi_field_copy(engine, k, which);
        engine->fields[k].stale = fields[k].role == KOSHI_HOISTED;
    }
    return true;
}
