// The course of each direction. There is a ray for each cell of the upwind face, all from the same point of their
// cells, so that all of a direction cross the grid in one pattern.
#include "ray/rays.h"

static const double most_segments = 1e7;

static double first_plane(const KoshiCourse *course, int k) {
    return koshi_first_plane(course->unit, course->axes[k]);
}

// When the next plane of an axis comes, in layers.
static double next_plane(const KoshiCourse *course, int k, int64_t passed) {
    return k == 0 ? (double)passed + 1 : (first_plane(course, k) + (double)passed) / course->slope[k];
}

static void set_course(KoshiDomain *domain, const KoshiRay *ray, int number, KoshiCourse *course) {
    double rates[3];
    for (int axis = 0; axis < 3; axis++)
        rates[axis] = fabs(course->unit[axis]) / koshi_spacing(domain->grid, axis);
    const bool open[3] = {koshi_is_open(domain, 0), koshi_is_open(domain, 1), koshi_is_open(domain, 2)};
    int through = koshi_order_axes(rates, open, course->axes) ? course->axes[0] : -1;
    double layers = through < 0 ? 0 : (double)domain->grid->cells[through];
    if (through < 0 || layers * (rates[0] + rates[1] + rates[2]) / rates[through] > fmax(most_segments, 4 * layers))
        koshi_fail(
            domain->scope, KOSHI_MODEL_FAULT, ray->directions_site,
            "direction %d is [%g, %g, %g]: its rays would circle the periodic axes all but for ever; leave it out",
            number, course->unit[0], course->unit[1], course->unit[2]);
    course->moves = 0;
    for (int k = 0; k < 3; k++) {
        double slope = rates[course->axes[k]] / rates[through];
        course->slope[k] = koshi_is_open(domain, course->axes[k]) ? fmin(slope, 1) : slope;
        int64_t passed = k && slope > 0 ? (int64_t)fmax(course->slope[k] * layers - 2, 0) : 0;
        while (k && next_plane(course, k, passed) < layers)
            passed++;
        course->moves += passed;
    }
    course->segments = (int64_t)layers + course->moves;
}

void koshi_plot_courses(KoshiDomain *domain, KoshiAimed *aimed, const double *directions, const double *weights) {
    const KoshiRay *ray = aimed->ray;
    KoshiError error;
    for (int k = 0; k < ray->directions; k++) {
        KoshiCourse *course = &aimed->courses[k];
        if (!koshi_take_direction(k, directions + 3 * k, domain->grid->dims, domain->periodic, course->unit, &error))
            koshi_fail_with(domain->scope, ray->directions_site, &error);
        set_course(domain, ray, k, course);
        course->weight = weights ? weights[k] : 1.0 / ray->directions;
    }
    if (weights && !koshi_check_weights(weights, ray->directions, &error))
        koshi_fail_with(domain->scope, ray->weights_site, &error);
}

KoshiStep koshi_take_step(const KoshiCourse *course, KoshiWalker *walker) {
    KoshiStep step = {.enters = walker->last_axis};
    double end = next_plane(course, 0, walker->passed[0]);
    for (int k = 0; k < 3; k++) {
        int axis = course->axes[k];
        double gone = k == step.enters ? 0
                                       : (k ? 1 - first_plane(course, k) : 0) + walker->progress * course->slope[k] -
                                             (double)walker->passed[k];
        step.entry[axis] = course->unit[axis] < 0 ? 1 - gone : gone;
        if (k && next_plane(course, k, walker->passed[k]) < end) {
            end = next_plane(course, k, walker->passed[k]);
            step.leaves = k;
        }
    }
    step.fraction = end - walker->progress;
    walker->progress = end;
    walker->passed[walker->last_axis = step.leaves]++;
    return step;
}

KoshiCourse koshi_course_in_box(const KoshiDomain *domain, const KoshiCourse *course) {
    KoshiCourse part = *course;
    int axis = course->axes[0], layers = domain->box.extent[axis], origin = domain->box.origin[axis];
    if (layers == domain->grid->cells[axis])
        return part;
    int64_t first = course->unit[axis] < 0 ? domain->grid->cells[axis] - origin - layers : origin;
    while (part.start.passed[0] < first)
        koshi_take_step(course, &part.start);
    part.segments = 0;
    for (KoshiWalker walker = part.start; walker.passed[0] < first + layers; part.segments++)
        koshi_take_step(course, &walker);
    part.moves = part.segments - layers;
    return part;
}
