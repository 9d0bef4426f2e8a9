// Makes a model's engine and domains, and keeps its clock and its notes of what has changed.
#include "domain/domain.h"

enum { LAUNCHES_BETWEEN_MARKERS = 128 };

static const double updates_between_markers_on_cpu = 1e8, updates_between_markers_on_gpu = 2e10;

static KoshiDomain make_domain(KoshiEngine *engine, KoshiRanks *ranks, const KoshiDomainInfo *described) {
    KoshiGrid *grid = (KoshiGrid *)((char *)engine->state + described->grid_offset);
    *grid = (KoshiGrid){.cells = {1, 1, 1}};
    return (KoshiDomain){described->operations, described, engine->model, ranks->scope, ranks->queue->device,
                         ranks->queue,          ranks,     engine,        grid,         described->periodic,
                         .parts = {1, 1, 1}};
}

KoshiEngine *koshi_make_engine(const KoshiModel *model, KoshiRanks *ranks) {
    KoshiScope *scope = ranks->scope;
    KoshiEngine *engine = koshi_keep(scope, sizeof *engine);
    *engine = (KoshiEngine){model, ranks->queue, .state = koshi_keep(scope, model->state_size)};
    engine->clock = (KoshiClock *)((char *)engine->state + model->clock_offset);
    engine->clock->dt = 1;
    engine->domains = koshi_keep(scope, sizeof *engine->domains * (size_t)model->domain_count);
    for (int k = 0; k < model->domain_count; k++)
        engine->domains[k] = make_domain(engine, ranks, &model->domains[k]);
    engine->fields = koshi_keep(scope, sizeof *engine->fields * (size_t)model->field_count);
    engine->tables = koshi_keep(scope, sizeof *engine->tables * (size_t)model->table_count);
    engine->kernels = koshi_keep(scope, sizeof *engine->kernels * (size_t)model->kernel_count);
    engine->current_operators = koshi_keep(scope, sizeof(bool) * (size_t)model->solver_count);
    int64_t uniforms = 0;
    for (int k = 0; k < model->kernel_count; k++)
        uniforms = koshi_max_int(uniforms, (int64_t)model->kernels[k].uniforms * model->kernels[k].steps);
    engine->uniforms = koshi_keep(scope, (size_t)uniforms);
    engine->queued_uniforms = koshi_keep(scope, (size_t)uniforms);
    return engine;
}

void koshi_mark_changed(KoshiEngine *engine, KoshiTriggers triggers) {
    for (int k = 0; triggers && k < engine->model->table_count; k++)
        if (engine->model->tables[k].triggers & triggers)
            engine->tables[k].levels = 0;
    for (int k = 0; triggers && k < engine->model->field_count; k++)
        engine->fields[k].stale |= (engine->model->fields[k].triggers & triggers) != 0;
    for (int k = 0; triggers && k < engine->model->solver_count; k++)
        engine->current_operators[k] &= !(engine->model->solvers[k].triggers & triggers);
}

void koshi_note_work(KoshiEngine *engine, double cell_updates) {
    engine->work_since_marker += fmax(
        cell_updates / (engine->queue->device->gpu ? updates_between_markers_on_gpu : updates_between_markers_on_cpu),
        1.0 / LAUNCHES_BETWEEN_MARKERS);
}

double koshi_time_after(const KoshiEngine *engine, double steps) {
    KoshiClock clock = *engine->clock;
    return koshi_time_from(koshi_anchor_holds(engine->anchor, clock) ? engine->anchor : clock, clock.step, steps);
}
