// Questions about a planned program's regions, buffers and margins.
#include "kernel/program.h"

Region *region_for(const Program *program, const void *body) {
    return map_get(program->region_for, body);
}

uint64_t trigger_of(const Program *program, const void *cause) {
    const uint64_t *trigger = map_get(program->triggers, cause);
    return trigger ? *trigger : 0;
}

// Triggers past the 63rd share a bit, which costs only needless refreshes.
uint64_t new_trigger(Program *program, const void *cause) {
    if (!trigger_of(program, cause))
        map_put(program->triggers, cause,
                NEW(uint64_t, (uint64_t)1 << MIN(g_hash_table_size(program->triggers) + 1, 63)));
    return trigger_of(program, cause);
}

Type stored_type(const Program *program, const Field *field) {
    bool is_narrowed = field->role == FIELD_SAMPLES && field->domain->kind == DOMAIN_FOREST && !program->target.fp64;
    return is_narrowed ? KOSHI_F32 : field->storage;
}

Type query_type(const Program *program, const Query *query) {
    Type type = query->values->type;
    return type == TYPE_REAL   ? program->model->real
           : type == TYPE_INT  ? KOSHI_I32
           : type == KOSHI_F32 ? type
                               : KOSHI_BOOL;
}

bool writes_next(const Kernel *kernel, const Field *field) {
    EACH (Argument, argument, kernel ? kernel->arguments : NULL)
        if (argument->version == KOSHI_NEXT && argument->object == field)
            return true;
    return false;
}

int pool_copies(const Program *program, const Field *field) {
    return 1 + field->assigned + (list_find(program->reassigned, field) >= 0);
}

int stored_copies(const Program *program, const Field *field) {
    EACH (Kernel, kernel, program->kernels)
        if (writes_next(kernel, field))
            return pool_copies(program, field);
    return field->domain->kind == DOMAIN_FOREST ? pool_copies(program, field) : 1;
}

// On a refined grid a gauge or a face may put its cell just outside the grid, so tables need one value more.
Margins margins_of(const Program *program, const Domain *domain) {
    Margins margins = {0};
    EACH (Kernel, kernel, program->kernels)
        for (int axis = 0; kernel->region->over == domain && axis < domain->dims; axis++) {
            margins.halo[axis] = MAX(margins.halo[axis], kernel->halo[axis]);
            margins.padding[axis] = MAX(margins.padding[axis], kernel->padding[axis] + (domain->kind == DOMAIN_FOREST));
            margins.has_halo |= kernel->halo[axis] > 0;
            margins.wraps |= kernel->halo[axis] > 0 && domain->periodic[axis];
            margins.overruns_rows |= kernel->overruns_rows;
        }
    return margins;
}

const char *region_schedule(const Region *region) {
    bool is_bundle = region->kind == TASK_SWEEP && region->sweep->kind != KOSHI_SWEEP_ARRAY;
    return schedule_text(&region->schedule, region->kind == TASK_TRANSPORT ? 1 : is_bundle ? 2 : region->over->dims);
}

const char *program_schedule(const Program *program) {
    const Region *busiest = list_last(list_length(program->transports) ? program->transports : program->sweeps);
    if (busiest)
        return region_schedule(busiest);
    EACH (Region, region, program->regions)
        if (!busiest ||
            region->repeated * (int64_t)region->likely_steps > busiest->repeated * (int64_t)busiest->likely_steps)
            busiest = region;
    return busiest ? region_schedule(busiest) : "plain";
}
