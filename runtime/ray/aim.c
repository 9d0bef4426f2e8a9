// Works out where a ray's directions go, and makes the buffers for sweeping them. Both last until the directions
// change.
#include "ray/rays.h"
#include "run/run.h"

#include <stdlib.h>

enum { PILOT_DIRECTIONS = 8 };

static void forget_pattern(KoshiPattern *pattern) {
    koshi_free(&pattern->buffer);
    koshi_free_arena(&pattern->arena);
    *pattern = (KoshiPattern){0};
}

static void release_ray(void *data) {
    KoshiAimed *aimed = data;
    forget_pattern(&aimed->whole);
    forget_pattern(&aimed->pilot);
    free(aimed->building);
}

void koshi_size_ray_buffer(KoshiDomain *domain, KoshiAimed *aimed, int which, double bytes) {
    size_t size = (size_t)fmax(bytes, 16);
    if (size <= aimed->sizes[which])
        return;
    *aimed->all_bytes += (double)(size - aimed->sizes[which]);
    char what[160];
    snprintf(what, sizeof what, "a sweep of '%s' on this grid", aimed->ray->name);
    koshi_need_memory(domain->queue, aimed->ray->site, what, bytes, domain->engine->field_bytes + *aimed->all_bytes);
    koshi_free(&aimed->buffers[which]);
    aimed->buffers[which] = koshi_allocate(domain->queue, aimed->sizes[which] = size, NULL);
}

void *koshi_start_building(KoshiDomain *domain, KoshiAimed *aimed, double bytes) {
    return aimed->building = koshi_need(domain->scope, calloc((size_t)bytes, 1));
}

void koshi_finish_building(KoshiDomain *domain, KoshiAimed *aimed, KoshiPattern *pattern, size_t bytes) {
    pattern->buffer = koshi_allocate(domain->queue, bytes, aimed->building);
    free(aimed->building);
    aimed->building = NULL;
}

static KoshiSweepKind kind_on_ranks(KoshiRun *run, const KoshiRay *ray) {
    for (int axis = 0; ray->tuned >= 0 && axis < 3; axis++)
        if (run->domain->periodic[axis] && run->domain->parts[axis] > 1) {
            koshi_note(run, "%s: warning: the ranks cut the periodic %c axis, so '%s' runs plain, which is slower",
                       run->model->sites[ray->site].location, 'x' + axis, ray->name);
            return KOSHI_SWEEP_WALKS;
        }
    return ray->kind;
}

KoshiAimed *koshi_find_aimed(KoshiRun *run, int index) {
    if (!run->rays)
        run->rays = koshi_keep(run->scope, sizeof *run->rays + sizeof(KoshiAimed) * (size_t)run->model->ray_count);
    KoshiAimed *aimed = &run->rays->aimed[index];
    const KoshiRay *ray = &run->model->rays[index];
    if (!aimed->ray) {
        koshi_defer(run->scope, release_ray, aimed);
        aimed->ray = ray;
        aimed->all_bytes = &run->rays->bytes;
        aimed->kind = kind_on_ranks(run, ray);
        aimed->given = koshi_keep(run->scope, sizeof(double) * (4 * (size_t)ray->directions + 3));
        aimed->courses = koshi_keep(run->scope, sizeof *aimed->courses * (size_t)ray->directions);
        aimed->in_box = koshi_keep(run->scope, sizeof *aimed->in_box * (size_t)ray->directions);
        aimed->peaks = koshi_keep(run->scope, sizeof *aimed->peaks * ((size_t)ray->deposits + KOSHI_COUNTERS));
        aimed->scales = koshi_keep(run->scope, KOSHI_SCALE_ROWS * sizeof(double) * (size_t)ray->deposits);
    }
    return aimed;
}

static bool keep_if_changed(double *kept, const double *values, size_t count) {
    bool changed = false;
    for (size_t k = 0; values && k < count; k++) {
        changed |= kept[k] != values[k];
        kept[k] = values[k];
    }
    return changed;
}

// A layer of one direction puts each of its segments in every cell once, and a ray from an origin crosses a cell no
// more often than that.
static void count_crossings(const KoshiDomain *domain, KoshiAimed *aimed) {
    double deposits = 0;
    aimed->crossings = 0;
    for (const KoshiCourse *course = aimed->courses; course < aimed->courses + aimed->ray->directions; course++) {
        aimed->crossings +=
            course->segments * domain->grid->cells[course->axes[1]] * domain->grid->cells[course->axes[2]];
        deposits += 1 + ceil(course->slope[1]) + ceil(course->slope[2]);
    }
    aimed->limit_exponent = KOSHI_SUM_BITS - (ilogb(deposits) + 1);
}

static KoshiSweep lay_out_cells(const KoshiDomain *domain, const KoshiAimed *aimed) {
    KoshiSweep sweep = {.places = 1, .spread = 1};
    for (int k = 0; koshi_is_tuned(aimed) && k < aimed->ray->directions; k++)
        sweep.turned |= aimed->courses[k].axes[0] == 0;
    for (int axis = 0; axis < 3; axis++) {
        sweep.cells[axis] = domain->box.extent[axis];
        sweep.origin[axis] = domain->box.origin[axis];
        sweep.grid[axis] = domain->box.cells[axis];
        sweep.open |= koshi_is_open(domain, axis) << axis;
    }
    sweep.volume = (long)sweep.cells[0] * sweep.cells[1] * sweep.cells[2] << sweep.turned;
    return sweep;
}

int64_t koshi_widest_plane(const KoshiDomain *domain, const KoshiAimed *aimed) {
    int64_t fewest_layers = INT64_MAX;
    for (int k = 0; k < aimed->ray->directions; k++)
        fewest_layers = koshi_min_int(fewest_layers, domain->grid->cells[aimed->courses[k].axes[0]]);
    return koshi_grid_cells(domain->grid) / fewest_layers;
}

// A few directions from all over the list. Every schedule has the same pilot, and so the same scales.
static void make_parallel_patterns(KoshiDomain *domain, KoshiAimed *aimed) {
    const KoshiRay *ray = aimed->ray;
    KoshiCourse few[PILOT_DIRECTIONS];
    int count = (int)koshi_min_int(ray->directions, PILOT_DIRECTIONS);
    for (int k = 0; k < count; k++)
        few[k] = aimed->courses[(2 * k + 1) * (int64_t)ray->directions / (2 * count)];
    aimed->pilot.sweep.spread = (int)(koshi_widest_plane(domain, aimed) / KOSHI_PILOT_RAYS) | 1;
    koshi_make_pattern(domain, aimed, KOSHI_SWEEP_WALKS, few, count, &aimed->pilot);
    for (int k = 0; k < ray->directions; k++)
        aimed->in_box[k] = koshi_is_tuned(aimed) ? koshi_course_in_box(domain, &aimed->courses[k]) : aimed->courses[k];
    koshi_make_pattern(domain, aimed, aimed->kind, aimed->in_box, ray->directions, &aimed->whole);
}

void koshi_aim(KoshiRun *run, int index, const double *directions, const double *weights, const double *origin) {
    KoshiAimed *aimed = koshi_find_aimed(run, index);
    const KoshiRay *ray = aimed->ray;
    size_t count = (size_t)ray->directions;
    bool changed = keep_if_changed(aimed->given, directions, 3 * count);
    changed |= keep_if_changed(aimed->given + 3 * count, weights, count);
    changed |= keep_if_changed(aimed->given + 4 * count, origin, 3);
    if (!changed && aimed->whole.buffer)
        return;
    forget_pattern(&aimed->whole);
    forget_pattern(&aimed->pilot);
    koshi_plot_courses(run->domain, aimed, directions, weights);
    count_crossings(run->domain, aimed);
    aimed->whole.sweep = aimed->pilot.sweep = lay_out_cells(run->domain, aimed);
    double real = (double)koshi_type_size(ray->real), volume = (double)aimed->whole.sweep.volume,
           cells = ldexp(volume, -aimed->whole.sweep.turned);
    koshi_size_ray_buffer(run->domain, aimed, KOSHI_TOTALS, (8 * volume + real * cells) * ray->deposits);
    koshi_size_ray_buffer(run->domain, aimed, KOSHI_STAGED, koshi_is_tuned(aimed) ? real * volume * ray->staged : 0);
    koshi_size_ray_buffer(run->domain, aimed, KOSHI_PASSING, 0);
    koshi_size_ray_buffer(run->domain, aimed, KOSHI_SCALES, KOSHI_SCALE_ROWS * real * ray->deposits);
    koshi_size_ray_buffer(run->domain, aimed, KOSHI_PEAKS, 4.0 * (ray->deposits + KOSHI_COUNTERS));
    if (origin)
        koshi_make_fan(run->domain, aimed, origin);
    else
        make_parallel_patterns(run->domain, aimed);
}
