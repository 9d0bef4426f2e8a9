// The snapshots that `sample` reads. Each is a table, with a value of each element in every cell of its grid.
#include "run/calls.h"
#include "run/queries.h"

static KoshiBuffer *make_room(KoshiRun *run, const KoshiQuery *query) {
    const KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    KoshiTableBuffer *table = &run->engine->tables[query->table];
    int64_t values = domain->cells * query->elements;
    if (values > INT32_MAX)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, query->site, "sample takes at most %d values, but this has %lld",
                   INT32_MAX, (long long)values);
    if (!table->buffer)
        table->buffer = koshi_allocate(run->queue, (size_t)values * koshi_type_size(query->type), NULL);
    return table->buffer;
}

// A place may lie in any rank's cells, so every rank gets them all. A window's cells follow each other in the table.
static void gather_from_ranks(KoshiRun *run, const KoshiQuery *query, const KoshiBuffer *table) {
    KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    size_t size = koshi_type_size(query->type), done = 0;
    int64_t most = (int64_t)(domain->slab_size / (size * (size_t)query->elements));
    if (!domain->staging)
        domain->staging = koshi_allocate(run->queue, domain->slab_size, NULL);
    for (KoshiSamples some = {.stride = {1, 1, 1}};
         koshi_next_window(koshi_whole_window(domain->grid), most, &some.window);) {
        size_t bytes = size * (size_t)koshi_window_cells(&some.window);
        const char *values = koshi_sample(run, query, &some);
        koshi_broadcast(run->ranks, koshi_slab(domain), bytes * (size_t)query->elements);
        for (size_t element = 0; element < (size_t)query->elements; element++)
            koshi_write_buffer(table, element * size * (size_t)domain->cells + done, bytes, values + element * bytes);
        done += bytes;
    }
}

void koshi_take_snapshot(KoshiRun *run, int index) {
    const KoshiQuery *query = &run->model->queries[index];
    KoshiDomain *domain = koshi_domain_of_kernel(run, query->kernel);
    KoshiTableBuffer *table = &run->engine->tables[query->table];
    koshi_flush_steps(run);
    if (table->levels && run->model->tables[query->table].triggers)
        return;
    KoshiSamples all = {koshi_whole_window(domain->grid), {1, 1, 1}, .into = make_room(run, query)};
    if (domain->split)
        gather_from_ranks(run, query, all.into);
    else
        domain->operations->sample(domain, query->kernel, &all);
    koshi_count_as_new(table->buffer);
    table->levels = 1;
    table->is_on_host = false;
}

double koshi_sampled(KoshiRun *run, int index, int element, const double cell[3]) {
    const KoshiQuery *query = &run->model->queries[index];
    const int64_t *cells = koshi_domain_of_kernel(run, query->kernel)->grid->cells;
    KoshiTableBuffer *table = &run->engine->tables[query->table];
    if (!table->is_on_host)
        koshi_read_buffer(table->buffer, 0, table->buffer->size,
                          koshi_reserve(run->scope, &table->on_host, table->buffer->size));
    table->is_on_host = true;
    int64_t place = element;
    for (int axis = 2; axis >= 0; axis--)
        place = place * cells[axis] + (int64_t)fmin(fmax(cell[axis], 0), (double)cells[axis] - 1);
    return koshi_number_at(table->on_host.data, query->type, place);
}
