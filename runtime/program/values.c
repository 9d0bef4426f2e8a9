// Params, vars, fields and reported values, by name.
#include "core/literal.h"
#include "output/outputs.h"
#include "program/interface.h"
#include "run/calls.h"
#include "run/inputs.h"

typedef struct {
    const char *name, *literal;
    double *out;
    const double *in;
    size_t count, *counted;
} Access;

// Exactly one of the first three is set, or else `field`.
typedef struct {
    const KoshiMember *param, *var;
    const KoshiReported *reported;
    int field;
    KoshiDomain *domain;
    size_t count;
} Found;

static const KoshiMember *find_member(const KoshiMember *members, int count, const char *name) {
    for (int k = count - 1; k >= 0; k--)
        if (strcmp(members[k].name, name) == 0)
            return &members[k];
    return NULL;
}

static Found find(KoshiRun *run, const char *name) {
    const KoshiModel *model = run->model;
    static const char prefix[] = "report.";
    for (const KoshiReported *entry = run->outputs->reported; entry && strncmp(name, prefix, strlen(prefix)) == 0;
         entry = entry->next)
        if (entry->numbers && strcmp(entry->item->name, name + strlen(prefix)) == 0)
            return (Found){.reported = entry, .count = (size_t)koshi_shape_count(&entry->item->shape)};
    Found found = {.param = find_member(model->params, model->param_count, name),
                   .var = find_member(model->vars, model->var_count, name)};
    const KoshiMember *member = found.param ? found.param : found.var;
    found.count = member ? (size_t)koshi_shape_count(&member->shape) : 0;
    if (member && member->type != KOSHI_STRING)
        return found;
    for (int k = model->field_count - 1; k >= 0; k--)
        if (model->fields[k].role == KOSHI_DECLARED && strcmp(model->fields[k].name, name) == 0) {
            KoshiDomain *domain = koshi_domain_of(run->engine, k);
            koshi_start(run);
            return (Found){.field = k,
                           .domain = domain,
                           .count = (size_t)(koshi_grid_cells(domain->grid) * model->fields[k].elements)};
        }
    koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "no field, var, param or report.NAME of numbers is called '%s'", name);
}

static Found find_counted(KoshiRun *run, const Access *access) {
    Found found = find(run, access->name);
    if (found.count != access->count)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "'%s' has %zu values, not %zu", access->name, found.count,
                   access->count);
    return found;
}

// Sets the model up again, but leaves its grids as they were. Gives whether they would have stayed the same.
static bool keeps_grids(KoshiRun *run) {
    KoshiGrid before[run->model->domain_count];
    bool same = true;
    for (int k = 0; k < run->model->domain_count; k++)
        before[k] = *run->engine->domains[k].grid;
    koshi_set_up(run);
    for (int k = 0; k < run->model->domain_count; k++) {
        KoshiGrid *grid = run->engine->domains[k].grid;
        for (int axis = 0; axis < 3; axis++)
            same &= grid->cells[axis] == before[k].cells[axis] && grid->from[axis] == before[k].from[axis] &&
                    grid->to[axis] == before[k].to[axis];
        *grid = before[k];
    }
    return same;
}

// Once the model has started, a param may change only if the grid stays as it is. `value` is spoilt.
static void change_param(KoshiRun *run, const KoshiMember *param, void *value) {
    bool *given = (bool *)((char *)run->state + run->model->given_offset) + (param - run->model->params);
    bool was_given = *given;
    koshi_will_change(run, ~(KoshiTriggers)0);
    koshi_swap_bytes(koshi_member_place(run, param), value, koshi_member_size(param));
    *given = true;
    if (!run->started || keeps_grids(run))
        return;
    koshi_swap_bytes(koshi_member_place(run, param), value, koshi_member_size(param));
    *given = was_given;
    keeps_grids(run);
    koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "'%s' changes the grid, so it must be set before the model starts",
               param->name);
}

static void set(KoshiRun *run, void *data) {
    const Access *access = data;
    const KoshiMember *param = find_member(run->model->params, run->model->param_count, access->name);
    if (!param)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "the model has no param '%s'; a const is set when it is built",
                   access->name);
    KoshiError error;
    void *value = koshi_reserve(run->scope, &run->interface->spare, koshi_member_size(param));
    char *scratch = param->type == KOSHI_STRING ? koshi_keep_text(run->scope, access->literal) : NULL;
    if (!koshi_literal_parse(access->literal, param->type, &param->shape, value, scratch, &error))
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "%s=%.200s: %.1000s", access->name, access->literal, error.text);
    change_param(run, param, value);
}

int koshi_set(KoshiRun *run, const char *name, const char *literal) {
    return koshi_attempt(run, set, &(Access){.name = name, .literal = literal});
}

static void get(KoshiRun *run, void *data) {
    const Access *access = data;
    Found found = find_counted(run, access);
    const KoshiMember *member = found.param ? found.param : found.var;
    if (found.param && !run->started)
        koshi_set_up(run);
    if (!found.param) {
        koshi_start(run);
        koshi_settle_device(run);
    }
    if (found.reported)
        memcpy(access->out, found.reported->numbers, found.count * sizeof(double));
    else if (!member)
        found.domain->operations->get_field(found.domain, found.field, access->out);
    for (size_t k = 0; member && k < found.count; k++)
        access->out[k] = koshi_number_at(koshi_member_place(run, member), member->type, (int64_t)k);
}

int koshi_get(KoshiRun *run, const char *name, double *values, size_t count) {
    return koshi_attempt(run, get, &(Access){.name = name, .out = values, .count = count});
}

static void put_member(KoshiRun *run, const KoshiMember *member, const Access *access, bool is_param) {
    void *value = koshi_reserve(run->scope, &run->interface->spare, koshi_member_size(member));
    for (size_t k = 0; k < access->count; k++) {
        double number = access->in[k];
        bool is_dt = koshi_member_place(run, member) == &run->clock->dt;
        bool is_whole = number == floor(number) && fabs(number) < 0x1p63;
        if (!isfinite(number) || (member->type == KOSHI_I64 && !is_whole) || (is_dt && number <= 0))
            koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "'%s' can't be %g", member->name, number);
        koshi_set_number(value, member->type, (int64_t)k, number);
    }
    if (is_param) {
        change_param(run, member, value);
        return;
    }
    koshi_will_change(run, ~(KoshiTriggers)0);
    memcpy(koshi_member_place(run, member), value, koshi_member_size(member));
    run->inputs->was_put[member - run->model->vars] = true;
}

static void put(KoshiRun *run, void *data) {
    const Access *access = data;
    Found found = find_counted(run, access);
    if (found.reported)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "'%s' can only be read", access->name);
    if (!found.param)
        koshi_start(run);
    if (found.param || found.var) {
        put_member(run, found.param ? found.param : found.var, access, found.param);
        return;
    }
    if (!found.domain->operations->put_field)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "'%s' is on a refined grid, where a field can be read but not put",
                   access->name);
    koshi_flush_steps(run);
    found.domain->operations->put_field(found.domain, found.field, access->in);
    run->inputs->was_put[run->model->var_count + found.field] = true;
}

int koshi_put(KoshiRun *run, const char *name, const double *values, size_t count) {
    return koshi_attempt(run, put, &(Access){.name = name, .in = values, .count = count});
}

static void count_values(KoshiRun *run, void *data) {
    const Access *access = data;
    *access->counted = find(run, access->name).count;
}

int koshi_count(KoshiRun *run, const char *name, size_t *count) {
    return koshi_attempt(run, count_values, &(Access){.name = name, .counted = count});
}

static void count_cells(KoshiRun *run, void *cells) {
    if (!run->started)
        koshi_set_up(run);
    memcpy(cells, run->domain->grid->cells, sizeof run->domain->grid->cells);
}

int koshi_cells(KoshiRun *run, int64_t cells[3]) {
    return koshi_attempt(run, count_cells, cells);
}
