// Rays from an origin. Each is listed by its first cell and the distances to the planes of each axis.
#include "ray/rays.h"
#include "run/run.h"

// False for one that starts on a side and points out. A ray that lies in a plane belongs to the cell above; in a high
// side, where there is none, to the cell below.
static bool list_ray(const KoshiDomain *domain, const KoshiCourse *course, const double at[3],
                     double reals[KOSHI_FAN_REALS]) {
    for (int axis = 0; axis < 3; axis++) {
        double speed = course->unit[axis] / koshi_spacing(domain->grid, axis),
               cells = (double)domain->grid->cells[axis];
        double cell = speed < 0 ? ceil(at[axis]) - 1 : floor(at[axis]);
        if (koshi_is_open(domain, axis) && speed == 0)
            cell = fmin(cell, cells - 1);
        if (koshi_is_open(domain, axis) && (cell < 0 || cell >= cells))
            return false;
        reals[KOSHI_FAN_DIRECTION + axis] = course->unit[axis];
        reals[KOSHI_FAN_ORIGIN + axis] = at[axis];
        reals[KOSHI_FAN_CELL + axis] = fmod(cell + cells, cells);
        reals[KOSHI_FAN_FIRST + axis] = speed == 0 ? INFINITY : (cell + (speed > 0) - at[axis]) / speed;
        reals[KOSHI_FAN_STEP + axis] = speed == 0 ? 0 : 1 / fabs(speed);
    }
    reals[KOSHI_FAN_WEIGHT] = course->weight;
    return true;
}

void koshi_make_fan(KoshiDomain *domain, KoshiAimed *aimed, const double origin[3]) {
    const KoshiRay *ray = aimed->ray;
    size_t bytes = koshi_type_size(ray->real) * KOSHI_FAN_REALS * (size_t)ray->directions;
    double at[3] = {0.5, 0.5, 0.5}, reals[KOSHI_FAN_REALS];
    KoshiError error;
    for (int axis = 0; axis < domain->grid->dims; axis++)
        if (!koshi_place_origin(domain->grid, axis, origin[axis], &at[axis], &error))
            koshi_fail_with(domain->scope, ray->origin_site, &error);
    for (int axis = 0; axis < 3; axis++)
        aimed->source[axis] = (int)koshi_clamp_int((int64_t)at[axis], 0, domain->grid->cells[axis] - 1);
    void *listed = koshi_start_building(domain, aimed, (double)bytes);
    int *count = &aimed->whole.sweep.count;
    for (int k = 0; k < ray->directions; k++) {
        if (!list_ray(domain, &aimed->courses[k], at, reals))
            continue;
        for (int j = 0; j < KOSHI_FAN_REALS; j++)
            koshi_set_number(listed, ray->real, (int64_t)*count * KOSHI_FAN_REALS + j, reals[j]);
        ++*count;
    }
    koshi_finish_building(domain, aimed, &aimed->whole, bytes);
}
