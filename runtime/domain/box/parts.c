// Launches over parts of the box, and the field that is updated in place by them. Its next copy lies a slab and a
// margin from its present one, so a slab's new values fall where only slabs that are done have read.
#include "domain/box/box.h"

// Thinner slabs would leave a GPU idle between launches, and have a CPU compute too many margins.
enum { SLABS = 10, LEAST_GPU_CELLS = 1 << 20, AMPLE_GPU_CELLS = 1 << 22, MARGINS_A_CPU_SLAB = 10, WHOLE_TILES = 8 };

void koshi_launch_part(KoshiDomain *domain, int kernel, const KoshiDispatch *whole, KoshiSubBox part) {
    KoshiBox box = domain->box;
    const long strides[] = {1, box.row, box.plane};
    for (int axis = 0; axis < 3; axis++) {
        box.first += strides[axis] * part.first[axis];
        box.origin[axis] += part.first[axis];
        box.table_first[axis] += part.first[axis];
        box.extent[axis] = part.end[axis] - part.first[axis];
        if (box.extent[axis] == 0)
            return;
    }
    KoshiDispatch dispatch = koshi_cut_box(domain, &domain->model->kernels[kernel], &box);
    dispatch.work.first_step = whole->work.first_step;
    dispatch.uniforms = whole->uniforms;
    koshi_launch_prepared(domain->engine, kernel, &box, &dispatch);
}

static int last_axis(const KoshiDomain *domain) {
    return domain->grid->dims == 3 ? 2 : 1;
}

int64_t koshi_plan_sliding(KoshiDomain *domain, int padding) {
    const int *extent = domain->box.extent;
    if (!domain->model->sliding_field || koshi_domain_of(domain->engine, domain->model->sliding_field - 1) != domain)
        return 0;
    int64_t planes = extent[last_axis(domain)], plane_cells = (int64_t)extent[0] * extent[1] * extent[2] / planes;
    int64_t on_gpu =
        koshi_max_int(LEAST_GPU_CELLS / plane_cells, koshi_min_int(AMPLE_GPU_CELLS / plane_cells, 2 * planes / SLABS));
    int64_t slab = koshi_max_int(planes / SLABS, domain->device->gpu ? on_gpu : (int64_t)MARGINS_A_CPU_SLAB * padding);
    if (domain->model->always_slides)
        slab = planes / SLABS;
    else if (4 * (slab + padding) > planes)
        return 0;
    domain->slab_planes = (int)koshi_max_int(slab - (slab > WHOLE_TILES ? slab % WHOLE_TILES : 0), 1);
    return domain->slab_planes + padding;
}

bool koshi_slides(const KoshiDomain *domain, const KoshiKernel *kernel) {
    for (int k = 0; domain->slab_planes && k < kernel->argument_count; k++)
        if (kernel->arguments[k].version == KOSHI_NEXT &&
            kernel->arguments[k].index + 1 == domain->model->sliding_field)
            return true;
    return false;
}

// From the end that the field moves toward.
void koshi_launch_sliding(KoshiDomain *domain, int kernel, const KoshiDispatch *dispatch) {
    const int *extent = domain->box.extent;
    int axis = last_axis(domain), count = (extent[axis] - 1) / domain->slab_planes + 1;
    bool moves_down = domain->engine->fields[domain->model->sliding_field - 1].copy[0].offset > 0;
    koshi_prepare(domain, kernel);
    koshi_fetch_halos(domain);
    for (int k = 0; k < count; k++) {
        KoshiSubBox slab = {{0}, {extent[0], extent[1], extent[2]}};
        slab.first[axis] = (moves_down ? k : count - 1 - k) * domain->slab_planes;
        slab.end[axis] = (int)koshi_min_int(slab.first[axis] + domain->slab_planes, extent[axis]);
        koshi_launch_part(domain, kernel, dispatch, slab);
    }
}

KoshiBox koshi_box_of(const KoshiDomain *domain, const KoshiCopy *copy) {
    KoshiBox box = domain->box;
    box.first += copy->offset;
    return box;
}
