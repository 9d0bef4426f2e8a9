// What every checkpoint holds: the grid's extent, the clock, the params, the top-level vars and the stencils' counts of
// calls.
#include "checkpoint/checkpoint.h"
#include "run/clock.h"

static void serialize_grid(KoshiCheckpoint *checkpoint, int domain) {
    const KoshiGrid *own = checkpoint->run->engine->domains[domain].grid;
    KoshiGrid grid = *own;
    char stored_cells[80], own_cells[80];
    koshi_serialize_row(checkpoint, koshi_numbered(koshi_named("grid.cells"), domain), KOSHI_I64, grid.dims,
                        grid.cells);
    koshi_serialize_row(checkpoint, koshi_numbered(koshi_named("grid.from"), domain), KOSHI_F64, grid.dims, grid.from);
    koshi_serialize_row(checkpoint, koshi_numbered(koshi_named("grid.to"), domain), KOSHI_F64, grid.dims, grid.to);
    if (memcmp(grid.cells, own->cells, sizeof grid.cells) != 0)
        koshi_refuse(checkpoint, "its grid has %s cells, but this run's has %s", koshi_cells_text(&grid, stored_cells),
                     koshi_cells_text(own, own_cells));
    for (int axis = 0; axis < grid.dims; axis++)
        if (grid.from[axis] != own->from[axis] || grid.to[axis] != own->to[axis])
            koshi_refuse(checkpoint, "its %c axis runs from %.17g to %.17g, but this run's from %.17g to %.17g",
                         'x' + axis, grid.from[axis], grid.to[axis], own->from[axis], own->to[axis]);
}

static void serialize_clock_as(KoshiCheckpoint *checkpoint, const char *name, KoshiClock *clock) {
    koshi_serialize(checkpoint, koshi_named("%s.t", name), KOSHI_F64, &clock->t);
    koshi_serialize(checkpoint, koshi_named("%s.dt", name), KOSHI_F64, &clock->dt);
    koshi_serialize(checkpoint, koshi_named("%s.step", name), KOSHI_I64, &clock->step);
}

// A last step that was cut short is over by now, so dt is saved as the advance will leave it.
static void serialize_clock(KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    KoshiClock clock = *run->clock;
    clock.dt = run->advance->wanted_dt > 0 ? run->advance->wanted_dt : clock.dt;
    serialize_clock_as(checkpoint, "clock", &clock);
    serialize_clock_as(checkpoint, "clock.anchor", &run->engine->anchor);
    koshi_serialize(checkpoint, koshi_named("clock.reached"), KOSHI_F64, &run->advance->reached);
    if (checkpoint->phase != KOSHI_LOADING)
        return;
    if (!isfinite(clock.t) || !isfinite(clock.dt) || clock.dt <= 0 || clock.step < 0)
        koshi_refuse(checkpoint, "its clock is damaged");
    int dt = run->model->var_count - 2; // the vars end with t, dt and step
    KoshiTreatment treatment = koshi_treatment_of(checkpoint, KOSHI_OF_VAR, dt);
    if (treatment != KOSHI_RESTORE && clock.dt != run->clock->dt)
        koshi_note_difference(checkpoint, KOSHI_OF_VAR, dt);
    clock.dt = treatment == KOSHI_KEEP ? run->clock->dt : clock.dt;
    *run->clock = clock;
    run->advance->resumed = true;
}

static KoshiNcText member_name(const char *kind, const KoshiMember *first, const KoshiMember *member) {
    int namesakes = 0;
    for (const KoshiMember *other = first; other < member; other++)
        namesakes += strcmp(other->name, member->name) == 0;
    return koshi_numbered(koshi_named("%s.%s", kind, member->name), namesakes);
}

static void serialize_member(KoshiCheckpoint *checkpoint, KoshiNcText name, const KoshiMember *member, void *values) {
    if (member->type == KOSHI_STRING)
        koshi_serialize_texts(checkpoint, name, koshi_shape_count(&member->shape), values);
    else
        koshi_serialize_array(checkpoint, name, member->type, &member->shape, values);
}

static bool is_of_clock(const KoshiModel *model, const KoshiMember *var) {
    return var->offset >= model->clock_offset && var->offset < model->clock_offset + sizeof(KoshiClock);
}

// A stencil that has been added since has not been called.
static void serialize_counter(KoshiCheckpoint *checkpoint, const KoshiMember *counter) {
    KoshiNcText name = member_name("random", checkpoint->run->model->counters, counter);
    if (checkpoint->phase != KOSHI_LOADING || koshi_stored_count(checkpoint, name))
        serialize_member(checkpoint, name, counter, koshi_member_place(checkpoint->run, counter));
}

static bool is_stored_alike(KoshiCheckpoint *checkpoint, KoshiNcText name, const KoshiMember *member) {
    KoshiRun *run = checkpoint->run;
    KoshiEntry entry = koshi_array_entry(name, member->type, &member->shape);
    size_t count = (size_t)koshi_shape_count(&member->shape), size = koshi_member_size(member);
    if (member->type == KOSHI_STRING)
        entry = koshi_array_entry(
            entry.name, KOSHI_STRING,
            &(KoshiShape){1, {koshi_max_int(koshi_stored_count(checkpoint, entry.name), (int64_t)count)}});
    if (!koshi_has_entry(checkpoint, &entry))
        return count == 0;
    void *stored = koshi_incoming(run->ranks, size);
    serialize_member(checkpoint, entry.name, member, stored);
    if (member->type != KOSHI_STRING)
        return memcmp(stored, koshi_member_place(run, member), size) == 0;
    for (size_t k = 0; k < count; k++)
        if (strcmp(((const char **)stored)[k], ((const char **)koshi_member_place(run, member))[k]) != 0)
            return false;
    return true;
}

bool koshi_was_saved_alike(KoshiCheckpoint *checkpoint, const KoshiMember *param) {
    return is_stored_alike(checkpoint, member_name("param", checkpoint->run->model->params, param), param);
}

KoshiNcText koshi_var_name(const KoshiRun *run, int var) {
    return member_name("var", run->model->vars, &run->model->vars[var]);
}

// A var that keeps this run's value must still be in the file, with its type and shape.
static void serialize_var(KoshiCheckpoint *checkpoint, int index) {
    KoshiRun *run = checkpoint->run;
    const KoshiMember *var = &run->model->vars[index];
    KoshiNcText name = koshi_var_name(run, index);
    KoshiTreatment treatment = koshi_treatment_of(checkpoint, KOSHI_OF_VAR, index);
    if (treatment != KOSHI_RESTORE && !is_stored_alike(checkpoint, name, var))
        koshi_note_difference(checkpoint, KOSHI_OF_VAR, index);
    serialize_member(checkpoint, name, var,
                     treatment == KOSHI_KEEP ? koshi_incoming(run->ranks, koshi_member_size(var))
                                             : koshi_member_place(run, var));
}

// Params are saved only to be compared: a resumed run has its own. A param that acted only before the checkpoint is
// saved again with the value that acted, so that leaving it out of one resumed run does not bar it from the next.
static void serialize_param(KoshiCheckpoint *checkpoint, int index) {
    KoshiRun *run = checkpoint->run;
    const KoshiMember *param = &run->model->params[index];
    KoshiNcText name = member_name("param", run->model->params, param);
    if (!run->restart->spent_params)
        run->restart->spent_params =
            koshi_keep(run->scope, sizeof *run->restart->spent_params * (size_t)run->model->param_count);
    void **spent = &run->restart->spent_params[index];
    if (checkpoint->phase != KOSHI_LOADING) {
        serialize_member(checkpoint, name, param, *spent ? *spent : koshi_member_place(run, param));
    } else if (koshi_is_spent(checkpoint, index)) {
        *spent = *spent ? *spent : koshi_keep(run->scope, koshi_member_size(param));
        serialize_member(checkpoint, name, param, *spent);
    } else {
        *spent = NULL;
    }
}

void koshi_serialize_host(KoshiCheckpoint *checkpoint) {
    const KoshiRun *run = checkpoint->run;
    const KoshiModel *model = run->model;
    for (int domain = 0; domain < checkpoint->run->model->domain_count; domain++)
        serialize_grid(checkpoint, domain);
    serialize_clock(checkpoint);
    for (int k = 0; k < model->param_count; k++)
        serialize_param(checkpoint, k);
    for (int k = 0; k < model->var_count; k++)
        if (!is_of_clock(model, &model->vars[k]))
            serialize_var(checkpoint, k);
    for (int k = 0; k < model->counter_count; k++)
        serialize_counter(checkpoint, &model->counters[k]);
}

KoshiEntry koshi_field_entry(const KoshiRun *run, int field) {
    const KoshiField *fields = run->model->fields;
    int namesakes = 0;
    for (int k = 0; k < field; k++)
        namesakes += fields[k].role == KOSHI_DECLARED && strcmp(fields[k].name, fields[field].name) == 0;
    return (KoshiEntry){koshi_numbered(koshi_named("field.%s", fields[field].name), namesakes),
                        .type = fields[field].type};
}

void koshi_add_elements(const KoshiRun *run, int field, KoshiEntry *entry) {
    if (run->model->fields[field].elements > 1)
        koshi_add_dimension(entry, koshi_named("%s.element", entry->name.text), run->model->fields[field].elements);
}
