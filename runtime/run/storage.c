// The layout of fields in device memory, and their buffers.
#include "ranks/halos.h"
#include "run/packs.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, STAGGER = 35 * 128 };
enum { ROW_ALIGNMENT = 16, GPU_ROW_ALIGNMENT = 32, LONGEST_AXIS = INT32_MAX - (1 << 20) };

size_t koshi_type_size(KoshiType type) {
    static const size_t sizes[] = {sizeof(bool), 4, 8, 2, 4, 8, sizeof(char *)};
    return sizes[type];
}

// Checkpoints store these.
const char *koshi_type_name(KoshiType type) {
    static const char *const names[] = {"bool", "i32", "i64", "f16", "f32", "f64", "text"};
    return names[type];
}

int64_t koshi_grid_cells(const KoshiGrid *grid) {
    return grid->cells[0] * grid->cells[1] * grid->cells[2];
}

KoshiGrid koshi_grid_at_level(const KoshiGrid *grid, int level) {
    KoshiGrid finer = *grid;
    for (int axis = 0; axis < grid->dims; axis++)
        finer.cells[axis] <<= level;
    return finer;
}

static int64_t round_up(int64_t value, int64_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

static void check_axis(KoshiRun *run, int axis) {
    const KoshiGrid *grid = run->grid;
    int site = run->model->grid_site, least = run->model->least_cells[axis];
    long long cells = grid->cells[axis];
    if (cells < 1 || cells > LONGEST_AXIS)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "the %c axis has %lld cells; it needs from 1 to %d", 'x' + axis, cells,
                   LONGEST_AXIS);
    if (cells < least)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "the %c axis has %lld cells, but a stencil's reach needs %d",
                   'x' + axis, cells, least);
    if (!(grid->from[axis] < grid->to[axis]) || !isfinite(grid->to[axis] - grid->from[axis]))
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "the %c axis runs from %g to %g; 'to' must lie above 'from'",
                   'x' + axis, grid->from[axis], grid->to[axis]);
}

const char *koshi_cells_text(const KoshiGrid *grid, char text[80]) {
    for (int axis = 0, used = 0; axis < grid->dims; axis++)
        used += sprintf(text + used, "%s%lld", axis ? " x " : "", (long long)grid->cells[axis]);
    return text;
}

const char *koshi_size_text(double bytes, char text[32]) {
    snprintf(text, 32, bytes >= 1e9 ? "%.1f GB" : "%.1f MB", bytes / (bytes >= 1e9 ? 1e9 : 1e6));
    return text;
}

void koshi_need_memory(KoshiRun *run, int site, const char *what, double bytes, double all) {
    char needed[32], offered[32];
    if (all > (double)run->device.memory)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "with %s the run needs %s, but %s has %s of memory", what,
                   koshi_size_text(all, needed), run->device.name,
                   koshi_size_text((double)run->device.memory, offered));
    if (bytes > (double)run->device.largest_buffer)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "%s would take %s, but %s allows %s of memory in a buffer", what,
                   koshi_size_text(bytes, needed), run->device.name,
                   koshi_size_text((double)run->device.largest_buffer, offered));
}

static bool slides(const KoshiRun *run, int field) {
    return run->slab_planes && field + 1 == run->model->sliding_field;
}

// What `read` gives is freed before second copies and hoisted fields are made, so the peak is the larger sum.
static void check_memory(KoshiRun *run, double volume) {
    const KoshiModel *model = run->model;
    double at_start = 0, later = 0, largest = 0;
    for (int k = 0; k < model->field_count; k++) {
        const KoshiField *field = &model->fields[k];
        double bytes = volume * field->elements * (double)koshi_type_size(field->type);
        at_start += field->role == KOSHI_HOISTED ? 0 : bytes;
        later += field->role == KOSHI_SAMPLES ? 0 : bytes * (slides(run, k) ? 1 : field->copies);
        largest = fmax(largest, bytes);
    }
    run->field_bytes = fmax(at_start, later);
    char needed[32], offered[32], cells[80];
    koshi_cells_text(run->grid, cells);
    if (run->field_bytes > (double)run->device.memory)
        koshi_fail(run, KOSHI_MODEL_FAULT, model->grid_site, "a grid of %s cells needs %s%s, but %s has %s of memory",
                   cells, koshi_size_text(run->field_bytes, needed), run->ranks.split ? " on each rank" : "",
                   run->device.name, koshi_size_text((double)run->device.memory, offered));
    if (largest > (double)run->device.largest_buffer)
        koshi_fail(run, KOSHI_MODEL_FAULT, model->grid_site,
                   "on a grid of %s cells one field needs %s, but %s allows %s of memory in a buffer", cells,
                   koshi_size_text(largest, needed), run->device.name,
                   koshi_size_text((double)run->device.largest_buffer, offered));
    if (volume > 0x1p60)
        koshi_fail(run, KOSHI_MODEL_FAULT, model->grid_site, "a grid of %s cells is too large to count", cells);
}

static bool takes_whole_vectors(const KoshiModel *model) {
    for (int k = 0; k < model->kernel_count; k++)
        if (model->kernels[k].launch == KOSHI_BY_PIECES)
            return true;
    return false;
}

static int table_margin(const KoshiModel *model, const int padding[3]) {
    int64_t along_rows = (int64_t)padding[0] + (takes_whole_vectors(model) ? ROW_ALIGNMENT : 0);
    return (int)round_up(koshi_max_int(along_rows, koshi_max_int(padding[1], padding[2])), GPU_ROW_ALIGNMENT);
}

// Each row starts on a cache line. The gap between two rows is the padding of both. A CPU's kernels take whole vectors,
// so they may read on into the next row, but never write in its padding.
void koshi_lay_out(KoshiRun *run) {
    KoshiBox *box = &run->box;
    for (int axis = 0; axis < 3; axis++) {
        if (axis < run->grid->dims)
            check_axis(run, axis);
        box->cells[axis] = (int)run->grid->cells[axis];
    }
    koshi_split_grid(run);
    // A kernel that stops at a wall goes on into a halo, and touches as much beyond that.
    int padding[3];
    for (int axis = 0; axis < 3; axis++)
        padding[axis] = run->model->padding[axis] + (run->ranks.parts[axis] > 1 ? run->model->halo[axis] : 0);
    box->table_first[0] = box->table_first[1] = box->table_first[2] = table_margin(run->model, padding);
    if (run->model->wraps_rows && !run->ranks.split)
        padding[0] = 0;
    bool flat = run->grid->dims < 3;
    int64_t slide = koshi_plan_sliding(run, padding[flat ? 1 : 2]),
            planes = box->extent[2] + 2 * (int64_t)padding[2] + (flat ? 0 : slide);
    // In place, memory is better spent on fewer launches than on padding.
    int64_t alignment = run->device.gpu && !slide ? GPU_ROW_ALIGNMENT : ROW_ALIGNMENT;
    bool in_vectors = takes_whole_vectors(run->model);
    int64_t overrun = in_vectors ? ROW_ALIGNMENT : 0, lead = round_up(padding[0] + overrun, alignment);
    box->row =
        round_up(koshi_max_int(box->extent[0] + (int64_t)padding[0], overrun ? round_up(box->extent[0], overrun) : 0) +
                     padding[0],
                 alignment);
    // A stride that is a multiple of many lines would put a stencil's rows, or planes, in a few sets of a CPU's cache.
    box->row += in_vectors && box->row % (8 * ROW_ALIGNMENT) == 0 ? ROW_ALIGNMENT : 0;
    box->plane = box->row * (box->extent[1] + 2 * (int64_t)padding[1] + (flat ? slide : 0));
    box->plane += in_vectors && !flat && box->plane % (32 * ROW_ALIGNMENT) == 0 ? box->row : 0;
    box->slide[1] = slide * (flat ? box->row : box->plane);
    if (run->grid->dims && !run->model->refinement)
        check_memory(run, (double)box->plane * (double)planes + (double)lead);
    box->first = padding[2] * box->plane + padding[1] * box->row + lead;
    box->volume = box->plane * planes + lead + overrun;
    // An odd number of cache lines, so that a cell's elements fall in different sets of a CPU's cache.
    box->volume |= run->device.gpu ? 0 : ROW_ALIGNMENT;
}

static void CL_CALLBACK free_pages(cl_mem buffer, void *pages) {
    (void)buffer;
    free(pages);
}

// On a CPU, a stencil's many streams would miss the TLB in small pages. Buffers start at different places in a huge
// one, or the same cell of each would fall in the same set of the cache.
static cl_mem in_huge_pages(KoshiRun *run, size_t size, cl_int *code) {
    size_t start = (size_t)(run->huge_buffers++ % 32) * STAGGER,
           whole = (size_t)round_up((int64_t)(start + size), HUGE_PAGE);
    void *pages = koshi_need(run, aligned_alloc(HUGE_PAGE, whole));
    madvise(pages, whole, MADV_HUGEPAGE);
    cl_mem buffer = clCreateBuffer(run->context, CL_MEM_USE_HOST_PTR, size, (char *)pages + start, code);
    if (*code == CL_SUCCESS)
        clSetMemObjectDestructorCallback(buffer, free_pages, pages);
    else
        free(pages);
    return buffer;
}

// Zeroed unless there are contents, which also makes a lazy driver allocate it now rather than in a timed launch.
cl_mem koshi_buffer(KoshiRun *run, size_t size, const void *contents) {
    cl_int code;
    size = contents ? size : (size_t)round_up((int64_t)size, 16);
    cl_mem buffer =
        !contents && run->device.cpu && size >= HUGE_PAGE / 2
            ? in_huge_pages(run, size, &code)
            : clCreateBuffer(run->context, contents ? CL_MEM_COPY_HOST_PTR : 0, size, (void *)contents, &code);
    koshi_check_cl(run, code, "allocating memory");
    code = contents ? CL_SUCCESS : clEnqueueFillBuffer(run->queue, buffer, (cl_uint[4]){0}, 16, 0, size, 0, NULL, NULL);
    if (code != CL_SUCCESS)
        clReleaseMemObject(buffer);
    koshi_check_cl(run, code, "allocating memory");
    return buffer;
}

KoshiCopy *koshi_field_copy(KoshiRun *run, int field, int which) {
    const KoshiField *described = &run->model->fields[field];
    KoshiCopy *copy = &run->fields[field].copy[which];
    if (!copy->buffer && which && slides(run, field)) {
        *copy = (KoshiCopy){koshi_field_copy(run, field, 0)->buffer, .offset = run->box.slide[1]};
        clRetainMemObject(copy->buffer);
    }
    if (!copy->buffer)
        copy->buffer =
            koshi_buffer(run, (size_t)run->box.volume * described->elements * koshi_type_size(described->type), NULL);
    return copy;
}

void koshi_release_buffer(cl_mem *buffer) {
    if (*buffer)
        clReleaseMemObject(*buffer);
    *buffer = NULL;
}

static void replace_samples_by_copies(KoshiRun *run) {
    const KoshiModel *model = run->model;
    for (int k = 0; k < model->field_count; k++)
        if (model->fields[k].role == KOSHI_SAMPLES)
            koshi_release_buffer(&run->fields[k].copy[0].buffer);
    for (int k = 0; k < model->field_count; k++) {
        for (int which = 0; model->fields[k].role != KOSHI_SAMPLES && which < model->fields[k].copies; which++)
            koshi_field_copy(run, k, which);
        run->fields[k].stale = model->fields[k].role == KOSHI_HOISTED;
    }
}

void koshi_finish_storage(KoshiRun *run) {
    const KoshiModel *model = run->model;
    koshi_check_cl(run, clFinish(run->queue), "computing initial values");
    if (!model->refinement)
        replace_samples_by_copies(run);
    size_t scratch = 0;
    for (int k = 0; k < model->kernel_count; k++)
        scratch = model->kernels[k].scratch > scratch ? model->kernels[k].scratch : scratch;
    if (scratch)
        run->scratch = koshi_buffer(run, scratch * (size_t)run->device.units, NULL);
    for (int k = 0; k < model->query_count && !run->staging; k++)
        if (model->queries[k].kind == KOSHI_CELLS) {
            run->staging = koshi_buffer(run, koshi_slab_size(run), NULL);
            koshi_slab(run);
        }
    koshi_check_cl(run, clFinish(run->queue), "allocating memory");
}

void koshi_release_storage(KoshiRun *run) {
    const KoshiModel *model = run->model;
    for (int k = 0; run->fields && k < model->field_count; k++) {
        koshi_release_buffer(&run->fields[k].copy[0].buffer);
        koshi_release_buffer(&run->fields[k].copy[1].buffer);
        free(run->fields[k].on_host);
    }
    for (int k = 0; run->tables && k < model->table_count; k++)
        koshi_release_buffer(&run->tables[k].buffer);
    for (int k = 0; run->points && k < model->query_count; k++)
        koshi_release_buffer(&run->points[k].buffer);
    koshi_release_packs(run);
    koshi_release_halos(run);
    if (run->layout && run->layout->release)
        run->layout->release(run);
    if (run->release_particles)
        run->release_particles(run);
    if (run->release_rays)
        run->release_rays(run);
    koshi_release_buffer(&run->scratch);
    koshi_unpin(run, run->slab, &run->slab_buffer);
    koshi_release_buffer(&run->staging);
    koshi_release_buffer(&run->results);
}
