// Follows each ray as a straight line through endless copies of the box: it sorts the distances to all the planes, and
// finds each stretch's cell from its midpoint.
#include "rays/tracer.h"

typedef struct {
    double start[3], speed[3]; // in cells, and in cells a unit of length
    const double *direction;
    double weight, reach;
    int through; // the axis that parallel rays start on, or -1
} Line;

typedef struct {
    const Box *box;
    Sweep *sweep;
    double intensity;
    int age;
} Flight;

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// From 0 to just past the line's reach.
static GArray *plane_distances(const Line *line) {
    GArray *distances = g_array_new(FALSE, FALSE, sizeof(double));
    g_array_append_vals(distances, &(double){0}, 1);
    for (int axis = 0; axis < 3; axis++) {
        double start = line->start[axis], speed = line->speed[axis],
               first = speed > 0 ? floor(start) + 1 : ceil(start) - 1;
        for (int k = 0; speed != 0; k++) {
            double distance = (first + copysign(k, speed) - start) / speed;
            if (distance > line->reach * (1 + 1e-12))
                break;
            g_array_append_val(distances, distance);
        }
    }
    g_array_sort(distances, ascending);
    return distances;
}

static double coordinate(const Line *line, int axis, double distance) {
    return line->start[axis] + distance * line->speed[axis];
}

// The side that a ray leaves by at this distance, or -1.
static int side_at(const Box *box, const Line *line, double distance) {
    for (int axis = 0; axis < box->axes; axis++)
        if (!box->wraps[axis] && line->speed[axis] != 0 &&
            fabs(remainder(coordinate(line, axis, distance), box->size[axis])) < 1e-10)
            return 2 * axis + (line->speed[axis] > 0);
    return -1;
}

// As box.koshi's `brought`.
static double brought(const Box *box, const Line *line, double near, double middle, int entering, double opacity) {
    double sum = 0;
    for (int axis = 0; axis < box->axes; axis++) {
        double copy = entering < 0 ? 0 : floor(coordinate(line, axis, middle) / box->size[axis]);
        double in_cells = coordinate(line, axis, near) - copy * box->size[axis];
        sum += (axis + 1) * (box->low[axis] + in_cells * cell_side(box, axis));
    }
    return 2 + entering + opacity + 0.1 * sum * sum;
}

static size_t cell_at(const Box *box, const Line *line, double distance) {
    size_t cell = 0;
    for (int axis = box->axes - 1; axis >= 0; axis--) {
        int size = box->size[axis], index = (int)floor(coordinate(line, axis, distance));
        cell = cell * size + (index % size + size) % size;
    }
    return cell;
}

static void deposit(Sweep *sweep, int which, size_t cell, double value) {
    ((double *)sweep->deposits[which].at)[cell] += value;
}

// Gives the mean intensity. Long doubles keep enough digits in thin cells.
static double transfer(double *intensity, long double opacity, long double emission, long double length) {
    long double before = *intensity, depth = opacity * length, absorbed = -expm1l(-depth);
    long double mean = opacity == 0 ? before + emission * length / 2
                                    : emission / opacity + (before - emission / opacity) * absorbed / depth;
    *intensity = (double)(before + (emission - opacity * mean) * length);
    return (double)mean;
}

static void cross(Flight *flight, const Line *line, double near, double far) {
    const Box *box = flight->box;
    Sweep *sweep = flight->sweep;
    size_t cell = cell_at(box, line, (near + far) / 2);
    int left = box->from_lamp ? -1 : side_at(box, line, near), leaving = side_at(box, line, far);
    double length = far - near, opacity = sweep->opacity.at[cell];
    double share = line->weight * (box->from_lamp ? 1 : length * fabs(line->speed[line->through]));
    if (near == 0 || left >= 0) {
        flight->intensity =
            box->is_dark ? 0 : brought(box, line, near, (near + far) / 2, left < 0 ? -1 : left ^ 1, opacity);
        flight->age = 0;
    }
    const double *direction = line->direction;
    deposit(sweep, MEAN, cell, share * transfer(&flight->intensity, opacity, sweep->emission.at[cell], length));
    deposit(sweep, AGED, cell, share * ++flight->age * length * (direction[0] + 2 * direction[1] + 3 * direction[2]));
    deposit(sweep, ESCAPED, cell, (1 + leaving) * flight->intensity);
    sweep->crossings++;
}

static void follow(const Box *box, Sweep *sweep, const Line *line) {
    g_autoptr(GArray) distances = plane_distances(line);
    Flight flight = {box, sweep, 0, 0};
    for (guint k = 1; k < distances->len; k++)
        cross(&flight, line, g_array_index(distances, double, k - 1), g_array_index(distances, double, k));
}

static void trace_from_lamp(const Box *box, Sweep *sweep, Line line) {
    line.reach = INFINITY;
    for (int axis = 0; axis < box->axes; axis++) {
        double start = line.start[axis] = (box->lamp[axis] - box->low[axis]) / cell_side(box, axis);
        double speed = line.speed[axis], size = box->size[axis];
        if (!box->wraps[axis] && speed != 0)
            line.reach = fmin(line.reach, ((speed > 0 ? size : 0) - start) / speed);
        else if (!box->wraps[axis] && start == size)
            line.start[axis] = nextafter(size, 0); // it lies in the high side, which has no cell above
    }
    follow(box, sweep, &line);
}

// ARGOT's launch rule (Tanaka et al. 2015): one ray from the same point of each cell of the upwind side.
static void trace_in_parallel(const Box *box, Sweep *sweep, Line line) {
    static const double offsets[3] = {0.521212345, 0.508512345, 0.468287655};
    for (const int *axis = (const int[]){2, 0, 1, -1}; *axis >= 0; axis++)
        if (!box->wraps[*axis] &&
            (line.through < 0 || fabs(line.speed[*axis]) > fabs(line.speed[line.through]) * (1 + 1e-9)))
            line.through = *axis;
    int a = line.through, b = (a + 1) % 3, c = (a + 2) % 3;
    line.reach = box->size[a] / fabs(line.speed[a]);
    line.start[a] = line.speed[a] > 0 ? 0 : box->size[a];
    for (int k = 0; k < box->size[b] * box->size[c]; k++) {
        div_t place = div(k, box->size[b]);
        line.start[b] = place.rem + offsets[b];
        line.start[c] = place.quot + offsets[c];
        follow(box, sweep, &line);
    }
}

Sweep trace_box(const Box *box, Numbers opacity, Numbers emission) {
    Sweep sweep = {.opacity = opacity, .emission = emission};
    for (int which = 0; which < DEPOSITS; which++)
        sweep.deposits[which] = (Numbers){keep(g_new0(double, opacity.count)), opacity.count};
    for (int k = 0; k < AIMS; k++) {
        Line line = {.direction = box->aims[k], .weight = box->shares[k], .through = -1};
        for (int axis = 0; axis < box->axes; axis++)
            line.speed[axis] = box->aims[k][axis] / cell_side(box, axis);
        (box->from_lamp ? trace_from_lamp : trace_in_parallel)(box, &sweep, line);
    }
    return sweep;
}
