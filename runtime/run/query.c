// Reductions and gauges of cell expressions.
#include "run/calls.h"
#include "run/queries.h"

enum { GROUPS_A_GPU_UNIT = 8 };
enum { RESULT_BYTES_A_UNIT = 64 << 10, MOST_RESULT_BYTES = 8 << 20 };

// The corners of a query's gauges.
typedef struct KoshiPoints {
    KoshiBuffer *buffer;
    int32_t *cells; // that it holds
    void *corners;
} KoshiPoints;

// What all of a query's gauges give, or one work-group of a reduction.
static size_t result_bytes(const KoshiRun *run, const KoshiQuery *query) {
    size_t corners = (size_t)query->points << koshi_domain_of_kernel(run, query->kernel)->grid->dims;
    return (size_t)query->elements *
           (query->kind == KOSHI_AT ? corners * koshi_type_size(query->type) : sizeof(KoshiTotal));
}

// The larger the device, the more totals a reduction leaves, and the more a wait for room would cost.
void koshi_make_results(KoshiRun *run) {
    int64_t size = RESULT_BYTES_A_UNIT;
    for (int k = 0; k < run->model->query_count; k++)
        size = koshi_max_int(size, 2 * (int64_t)result_bytes(run, &run->model->queries[k]));
    run->results->size = (size_t)koshi_min_int(size * run->device->units, MOST_RESULT_BYTES);
    run->results->copy = koshi_keep(run->scope, run->results->size);
    run->results->points = koshi_keep(run->scope, sizeof(KoshiPoints) * (size_t)run->model->query_count);
    run->engine->results = koshi_allocate(run->queue, run->results->size, NULL);
}

static bool field_is_finite_at(KoshiRun *run, int field, KoshiCell cell) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    double value = 0;
    int elements = domain->operations->holds(domain, cell) ? run->model->fields[field].elements : 0;
    for (int element = 0; element < elements && isfinite(value); element++)
        value = domain->operations->value_in(domain, field, element, cell);
    return !koshi_highest_of_ranks(run->ranks, !isfinite(value));
}

// Names the fields behind a bad value: those that are not finite in that cell, or else all that were read.
static void blame_fields(KoshiRun *run, const KoshiQuery *query, KoshiCell cell, FILE *out) {
    const KoshiKernel *kernel = &run->model->kernels[query->kernel];
    for (int spoilt_only = 1, named = 0; spoilt_only >= 0 && !named; spoilt_only--)
        for (int k = 0; k < kernel->argument_count; k++) {
            const KoshiArgument *argument = &kernel->arguments[k];
            if (argument->kind != KOSHI_FIELD || argument->version != KOSHI_PRESENT ||
                (spoilt_only && field_is_finite_at(run, argument->index, cell)))
                continue;
            fprintf(out, "%s'%s'",
                    named++       ? ", "
                    : spoilt_only ? "; fields not finite there: "
                                  : "; fields read: ",
                    run->model->fields[argument->index].name);
        }
}

void koshi_fail_in_cell(KoshiRun *run, const KoshiQuery *query, KoshiCell cell, double value, KoshiClock clock) {
    KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    KoshiError error = {.status = KOSHI_MODEL_FAULT};
    FILE *out = koshi_need(run->scope, fmemopen(error.text, sizeof error.text - 1, "w"));
    fprintf(out, "'%.200s' is %s in ", query->text, isnan(value) ? "NaN" : "infinite");
    koshi_print_cell(out, domain, cell);
    fprintf(out, " at step %lld, t = %g", (long long)clock.step, clock.t);
    blame_fields(run, query, cell, out);
    fclose(out);
    koshi_fail_with(run->scope, query->site, &error);
}

static double sum_of(const KoshiTotal *total, KoshiType type) {
    return ldexp(koshi_total_in_units(total), koshi_exponent_of_unit(total, type == KOSHI_F64));
}

// Keys order as their values do: a real's key is its bits, with the magnitude inverted if it is negative.
static double value_of_key(int64_t key, KoshiType type) {
    if (type == KOSHI_F64)
        return koshi_number_at(&(int64_t){key < 0 ? key ^ INT64_MAX : key}, type, 0);
    return koshi_number_at(&(int32_t){(int32_t)(key < 0 ? key ^ INT32_MAX : key)}, type, 0);
}

int koshi_kind_of_total(const KoshiQuery *query) {
    return query->kind == KOSHI_SUM ? KOSHI_TOTAL_SUM : query->kind == KOSHI_MIN ? KOSHI_TOTAL_MIN : KOSHI_TOTAL_MAX;
}

void koshi_store_total(KoshiRun *run, const KoshiQuery *query, int64_t place, const KoshiTotal *total) {
    char *results = (char *)run->state + query->result;
    if (query->type == KOSHI_I32)
        ((int64_t *)results)[place] = total->bin[0];
    else
        ((double *)results)[place] =
            query->kind == KOSHI_SUM ? sum_of(total, query->type) : value_of_key(total->bin[0], query->type);
}

static void number_bad_cells(KoshiRun *run, KoshiPending *pending) {
    KoshiTotal *totals = (KoshiTotal *)(run->results->copy + pending->result);
    for (int k = 0; k < pending->count * pending->query->elements; k++)
        if (totals[k].bad != KOSHI_NO_BAD_CELL)
            totals[k].bad = 2 * pending->domain->operations->number_among_all(pending->domain, totals[k].bad / 2) +
                            totals[k].bad % 2;
}

static void merge_totals(const KoshiPending *pending, unsigned char *into, const unsigned char *from) {
    for (int k = 0; k < pending->count * pending->query->elements; k++)
        koshi_total_merge((KoshiTotal *)into + k, ((const KoshiTotal *)from)[k], koshi_kind_of_total(pending->query));
}

static void finish_reduction(KoshiRun *run, KoshiPending *pending) {
    const KoshiQuery *query = pending->query;
    const KoshiTotal *partial = (const KoshiTotal *)(run->results->copy + pending->result);
    int kind = koshi_kind_of_total(query);
    for (int element = 0; element < query->elements; element++) {
        KoshiTotal total;
        koshi_total_clear(&total, kind);
        for (int group = 0; group < pending->count; group++)
            koshi_total_merge(&total, partial[group * query->elements + element], kind);
        if (total.bad != KOSHI_NO_BAD_CELL)
            koshi_fail_in_cell(run, query, pending->domain->operations->cell_numbered(pending->domain, total.bad / 2),
                               total.bad % 2 ? INFINITY : NAN, pending->clock);
        koshi_store_total(run, query, element, &total);
    }
}

// Launches a query, whose results will go where the pending one has room.
static void launch_query(KoshiRun *run, const KoshiQuery *query, KoshiPending *pending, KoshiDispatch *dispatch) {
    KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    pending->query = query;
    pending->domain = domain;
    dispatch->work.result = (long)pending->result;
    dispatch->buffers[KOSHI_RESULTS] = run->engine->results;
    domain->operations->launch(domain, query->kernel, dispatch);
}

// Each work-group leaves one total, and the host merges those.
void koshi_reduce(KoshiRun *run, int index) {
    const KoshiQuery *query = &run->model->queries[index];
    const KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    koshi_flush_steps(run);
    size_t bytes = result_bytes(run, query);
    int64_t most = koshi_min_int((int64_t)run->device->units * (run->device->gpu ? GROUPS_A_GPU_UNIT : 1),
                                 (int64_t)(run->results->size / 2 / bytes));
    KoshiDispatch dispatch = domain->operations->cut_reduction(domain, run->model->kernels[query->kernel].group, most);
    KoshiPending *pending = koshi_add_pending(run, 0, bytes * dispatch.groups[1]);
    pending->finish = finish_reduction;
    pending->share = domain->operations->number_among_all ? number_bad_cells : NULL;
    pending->merge = merge_totals;
    pending->count = (int)dispatch.groups[1];
    launch_query(run, query, pending, &dispatch);
}

// One of the cells around a gauge, on the level of the leaf that it lies in.
typedef struct {
    double weight;
    KoshiCell cell;
    int32_t words[KOSHI_CORNER_WORDS];
    bool held; // by this rank
} Corner;

static double place_along(KoshiDomain *domain, const KoshiQuery *query, const double *point, int axis) {
    const KoshiGrid *grid = domain->grid;
    double place = (point[axis] - grid->from[axis]) / (grid->to[axis] - grid->from[axis]);
    place -= domain->periodic[axis] ? floor(place) : 0;
    if (!(place >= -1e-12 && place <= 1 + 1e-12))
        koshi_fail(domain->scope, KOSHI_MODEL_FAULT, query->site,
                   "a point with %c = %.10g is outside the grid, which runs from %.10g to %.10g", 'x' + axis,
                   point[axis], grid->from[axis], grid->to[axis]);
    return place;
}

static void find_corners(KoshiDomain *domain, const KoshiQuery *query, const double *point, Corner *corners) {
    int dims = domain->grid->dims < 3 ? domain->grid->dims : 3;
    double places[3] = {0};
    for (int axis = 0; axis < dims; axis++)
        places[axis] = place_along(domain, query, point, axis);
    KoshiCell first = domain->operations->first_cell_of_leaf(domain, places);
    for (int k = 0; k < 1 << dims; k++)
        corners[k] = (Corner){1, first, .words[3] = first.leaf};
    for (int axis = 0; axis < dims; axis++) {
        int64_t cells = domain->grid->cells[axis] << first.level;
        double place = places[axis] * (double)cells - 0.5;
        place = domain->periodic[axis] ? place : fmin(fmax(place, 0), (double)cells - 1);
        // A point on a cell's centre gives that cell's value exactly.
        place = fabs(place - rint(place)) < 1e-9 ? rint(place) : place;
        for (int k = 0; k < 1 << dims; k++) {
            bool above = k >> axis & 1;
            int64_t index = (int64_t)(above ? ceil(place) : floor(place));
            corners[k].cell.index[axis] = (index + cells) % cells;
            index = domain->operations->wraps_gauges ? index : corners[k].cell.index[axis];
            corners[k].words[axis] = (int32_t)(index - first.index[axis]);
            corners[k].weight *= above ? place - floor(place) : 1 - (place - floor(place));
        }
    }
    for (int k = 0; k < 1 << dims; k++)
        corners[k].held = domain->operations->holds(domain, corners[k].cell);
}

// A kernel has taken only the corners that this rank holds. Moves each to its place among all, with zeros between.
static void spread_gauges(KoshiRun *run, KoshiPending *pending) {
    const Corner *corners = (const Corner *)pending->data;
    size_t size = koshi_type_size(pending->query->type), from = 0,
           all = (size_t)pending->count * (size_t)pending->query->elements;
    unsigned char *values = run->results->copy + pending->result;
    for (int k = 0; k < pending->count; k++)
        from += corners[k].held ? (size_t)pending->query->elements : 0;
    for (size_t to = all; to-- > 0;)
        if (corners[to % (size_t)pending->count].held)
            memmove(values + to * size, values + --from * size, size);
        else
            memset(values + to * size, 0, size);
}

static void merge_gauges(const KoshiPending *pending, unsigned char *into, const unsigned char *from) {
    koshi_merge_bits(NULL, into, from,
                     (size_t)pending->count * (size_t)pending->query->elements * koshi_type_size(pending->query->type));
}

static void finish_gauges(KoshiRun *run, KoshiPending *pending) {
    const KoshiQuery *query = pending->query;
    const Corner *corners = (const Corner *)pending->data;
    double *results = (double *)((char *)run->state + query->result);
    memset(results, 0, sizeof *results * (size_t)query->points * (size_t)query->elements);
    for (int k = 0; k < pending->count; k++)
        for (int element = 0; element < query->elements; element++) {
            double value = koshi_number_at(run->results->copy + pending->result, query->type,
                                           (int64_t)element * pending->count + k);
            if (!isfinite(value))
                koshi_fail_in_cell(run, query, corners[k].cell, value, pending->clock);
            results[(k >> pending->domain->grid->dims) * query->elements + element] += corners[k].weight * value;
        }
}

// Gives how many this rank holds. They go to the device again only when a gauge has moved.
static int send_corners(KoshiRun *run, KoshiPoints *points, int count) {
    const Corner *corners = points->corners;
    bool moved = false;
    int held = 0;
    for (int k = 0; k < count; k++) {
        if (!corners[k].held)
            continue;
        int32_t *words = points->cells + (size_t)KOSHI_CORNER_WORDS * (size_t)held++;
        moved |= memcmp(words, corners[k].words, sizeof corners[k].words) != 0;
        memcpy(words, corners[k].words, sizeof corners[k].words);
    }
    if (moved || !points->buffer) {
        koshi_free(&points->buffer);
        points->buffer = koshi_allocate(run->queue, sizeof(int32_t[KOSHI_CORNER_WORDS]) * (size_t)count, points->cells);
    }
    return held;
}

void koshi_gauge(KoshiRun *run, int index, const double *coordinates) {
    const KoshiQuery *query = &run->model->queries[index];
    KoshiPoints *points = &run->results->points[index];
    KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    int dims = domain->grid->dims, count = query->points << dims;
    size_t bytes = result_bytes(run, query);
    if (bytes > run->results->size / 2)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, query->site,
                   "these %d gauges are too many to take at once; write a frame instead", query->points);
    if (!points->cells) {
        points->cells = koshi_keep(run->scope, sizeof(int32_t[KOSHI_CORNER_WORDS]) * (size_t)count);
        points->corners = koshi_keep(run->scope, sizeof(Corner) * (size_t)count);
    }
    for (int k = 0; k < query->points; k++)
        find_corners(domain, query, coordinates + k * dims, (Corner *)points->corners + (k << dims));
    koshi_flush_steps(run);
    int held = send_corners(run, points, count), group = run->model->kernels[query->kernel].group[0];
    KoshiPending *pending = koshi_add_pending(run, sizeof(Corner) * (size_t)count, bytes);
    memcpy(pending->data, points->corners, sizeof(Corner) * (size_t)count);
    pending->finish = finish_gauges;
    pending->share = spread_gauges;
    pending->merge = merge_gauges;
    pending->count = count;
    launch_query(run, query, pending,
                 &(KoshiDispatch){.work.count = {held, 1, 1},
                                  .groups = {(size_t)((held + group - 1) / group), 1, 1},
                                  .buffers[KOSHI_POINTS] = points->buffer});
}
