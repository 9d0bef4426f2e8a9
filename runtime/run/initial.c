// Initial values, and the cells that the host sees while it computes one.
#include "domain/box/box.h"
#include "run/run.h"

void koshi_initialise(KoshiRun *run, int kernel) {
    KoshiDomain *domain = koshi_domain_of_kernel(run, kernel);
    domain->operations->initialise(domain, kernel);
}

int64_t koshi_box_first(const KoshiRun *run, int axis) {
    return run->engine->on_host->box.origin[axis];
}

int64_t koshi_box_end(const KoshiRun *run, int axis) {
    return koshi_box_first(run, axis) + run->engine->on_host->box.extent[axis];
}

double koshi_host_load(KoshiRun *run, int field, int element, int64_t ix, int64_t iy, int64_t iz) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    return koshi_number_at(koshi_host_copy(domain, field), run->model->fields[field].type,
                           koshi_place_in_box(&domain->box, element, ix, iy, iz));
}

void koshi_host_store(KoshiRun *run, int field, int element, int64_t ix, int64_t iy, int64_t iz, double value) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    koshi_set_number(koshi_host_copy(domain, field), run->model->fields[field].type,
                     koshi_place_in_box(&domain->box, element, ix, iy, iz), value);
    run->engine->fields[field].changed_on_host = true;
}
