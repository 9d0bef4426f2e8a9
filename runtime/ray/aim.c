// Works out where a ray's directions go, and makes the buffers for sweeping them. Both last until the directions
// change.
#include "ray/rays.h"

#include <stdlib.h>

enum { PILOT_DIRECTIONS = 8 };

static void forget_pattern(KoshiPattern *pattern) {
    koshi_release_buffer(&pattern->buffer);
    free(pattern->rounds);
    free(pattern->visits);
    free(pattern->stages);
    free(pattern->bundles);
    *pattern = (KoshiPattern){0};
}

static void release_rays(KoshiRun *run) {
    for (KoshiAimed *aimed = run->rays; aimed < run->rays + run->model->ray_count; aimed++) {
        for (int kind = 0; kind < KOSHI_ARGUMENT_KINDS; kind++)
            koshi_release_buffer(&aimed->buffers[kind]);
        forget_pattern(&aimed->whole);
        forget_pattern(&aimed->pilot);
        free(aimed->building);
        free(aimed->in.bytes);
        free(aimed->out.bytes);
    }
}

void koshi_size_ray_buffer(KoshiRun *run, KoshiAimed *aimed, KoshiArgumentKind kind, double bytes) {
    size_t size = (size_t)fmax(bytes, 16);
    if (size <= aimed->sizes[kind])
        return;
    double all = run->field_bytes + bytes - (double)aimed->sizes[kind];
    for (const KoshiAimed *other = run->rays; other < run->rays + run->model->ray_count; other++)
        for (int k = 0; k < KOSHI_ARGUMENT_KINDS; k++)
            all += (double)other->sizes[k];
    char what[160];
    snprintf(what, sizeof what, "a sweep of '%s' on this grid", aimed->ray->name);
    koshi_need_memory(run, aimed->ray->site, what, bytes, all);
    koshi_release_buffer(&aimed->buffers[kind]);
    aimed->buffers[kind] = koshi_buffer(run, aimed->sizes[kind] = size, NULL);
}

void *koshi_start_building(KoshiRun *run, KoshiAimed *aimed, double bytes) {
    return aimed->building = koshi_need(run, calloc((size_t)bytes, 1));
}

void koshi_finish_building(KoshiRun *run, KoshiAimed *aimed, KoshiPattern *pattern, size_t bytes) {
    pattern->buffer = koshi_buffer(run, bytes, aimed->building);
    free(aimed->building);
    aimed->building = NULL;
}

static KoshiSweepKind kind_on_ranks(KoshiRun *run, const KoshiRay *ray) {
    for (int axis = 0; ray->tuned >= 0 && axis < 3; axis++)
        if (run->model->periodic[axis] && run->ranks.parts[axis] > 1) {
            koshi_note(run, "%s: warning: the ranks cut the periodic %c axis, so '%s' runs plain, which is slower",
                       run->model->sites[ray->site].location, 'x' + axis, ray->name);
            return KOSHI_SWEEP_WALKS;
        }
    return ray->kind;
}

KoshiAimed *koshi_find_aimed(KoshiRun *run, int index) {
    if (!run->rays) {
        run->rays = koshi_keep(run, sizeof *run->rays * (size_t)run->model->ray_count);
        run->release_rays = release_rays;
    }
    KoshiAimed *aimed = &run->rays[index];
    const KoshiRay *ray = &run->model->rays[index];
    if (!aimed->ray) {
        aimed->ray = ray;
        aimed->kind = kind_on_ranks(run, ray);
        aimed->given = koshi_keep(run, sizeof(double) * (4 * (size_t)ray->directions + 3));
        aimed->courses = koshi_keep(run, sizeof *aimed->courses * (size_t)ray->directions);
        aimed->in_box = koshi_keep(run, sizeof *aimed->in_box * (size_t)ray->directions);
        aimed->peaks = koshi_keep(run, sizeof *aimed->peaks * ((size_t)ray->deposits + KOSHI_COUNTERS));
        aimed->scales = koshi_keep(run, KOSHI_SCALE_ROWS * sizeof(double) * (size_t)ray->deposits);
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
static void count_crossings(const KoshiRun *run, KoshiAimed *aimed) {
    double deposits = 0;
    aimed->crossings = 0;
    for (const KoshiCourse *course = aimed->courses; course < aimed->courses + aimed->ray->directions; course++) {
        aimed->crossings += course->segments * run->grid->cells[course->axes[1]] * run->grid->cells[course->axes[2]];
        deposits += 1 + ceil(course->slope[1]) + ceil(course->slope[2]);
    }
    aimed->limit_exponent = KOSHI_SUM_BITS - (ilogb(deposits) + 1);
}

static KoshiSweep lay_out_cells(const KoshiRun *run, const KoshiAimed *aimed) {
    KoshiSweep sweep = {.places = 1, .spread = 1};
    for (int k = 0; koshi_is_tuned(aimed) && k < aimed->ray->directions; k++)
        sweep.turned |= aimed->courses[k].axes[0] == 0;
    for (int axis = 0; axis < 3; axis++) {
        sweep.cells[axis] = run->box.extent[axis];
        sweep.origin[axis] = run->box.origin[axis];
        sweep.grid[axis] = run->box.cells[axis];
        sweep.open |= koshi_is_open(run, axis) << axis;
    }
    sweep.volume = (long)sweep.cells[0] * sweep.cells[1] * sweep.cells[2] << sweep.turned;
    return sweep;
}

int64_t koshi_widest_plane(const KoshiRun *run, const KoshiAimed *aimed) {
    int64_t fewest_layers = INT64_MAX;
    for (int k = 0; k < aimed->ray->directions; k++)
        fewest_layers = koshi_min_int(fewest_layers, run->grid->cells[aimed->courses[k].axes[0]]);
    return koshi_grid_cells(run->grid) / fewest_layers;
}

// A few directions from all over the list. Every schedule has the same pilot, and so the same scales.
static void make_parallel_patterns(KoshiRun *run, KoshiAimed *aimed) {
    const KoshiRay *ray = aimed->ray;
    KoshiCourse few[PILOT_DIRECTIONS];
    int count = (int)koshi_min_int(ray->directions, PILOT_DIRECTIONS);
    for (int k = 0; k < count; k++)
        few[k] = aimed->courses[(2 * k + 1) * (int64_t)ray->directions / (2 * count)];
    aimed->pilot.sweep.spread = (int)(koshi_widest_plane(run, aimed) / KOSHI_PILOT_RAYS) | 1;
    koshi_make_pattern(run, aimed, KOSHI_SWEEP_WALKS, few, count, &aimed->pilot);
    for (int k = 0; k < ray->directions; k++)
        aimed->in_box[k] = koshi_is_tuned(aimed) ? koshi_course_in_box(run, &aimed->courses[k]) : aimed->courses[k];
    koshi_make_pattern(run, aimed, aimed->kind, aimed->in_box, ray->directions, &aimed->whole);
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
    koshi_plot_courses(run, aimed, directions, weights);
    count_crossings(run, aimed);
    aimed->whole.sweep = aimed->pilot.sweep = lay_out_cells(run, aimed);
    double real = (double)koshi_type_size(ray->real), volume = (double)aimed->whole.sweep.volume,
           cells = ldexp(volume, -aimed->whole.sweep.turned);
    koshi_size_ray_buffer(run, aimed, KOSHI_TOTALS, (8 * volume + real * cells) * ray->deposits);
    koshi_size_ray_buffer(run, aimed, KOSHI_STAGED, koshi_is_tuned(aimed) ? real * volume * ray->staged : 0);
    koshi_size_ray_buffer(run, aimed, KOSHI_PASSING, 0);
    koshi_size_ray_buffer(run, aimed, KOSHI_SCALES, KOSHI_SCALE_ROWS * real * ray->deposits);
    koshi_size_ray_buffer(run, aimed, KOSHI_PEAKS, 4.0 * (ray->deposits + KOSHI_COUNTERS));
    if (origin)
        koshi_make_fan(run, aimed, origin);
    else
        make_parallel_patterns(run, aimed);
}
