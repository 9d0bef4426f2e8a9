#include "particles/findings.h"
#include "rays/tracer.h"

// Binary fractions, so that a lamp can lie exactly in a plane.
static void draw_axis(Box *box, GRand *random, int axis) {
    bool is_long = axis == box->seed % box->axes;
    int size = box->size[axis] = axis < box->axes ? g_rand_int_range(random, is_long ? 17 : 1, is_long ? 36 : 12) : 1;
    double side = g_rand_int_range(random, 2, 9) / 32.0;
    box->low[axis] = g_rand_int_range(random, -8, 8) / 4.0;
    box->high[axis] = box->low[axis] + size * side;
    const double places[] = {g_rand_double_range(random, 0, size), g_rand_int_range(random, 0, size), 0, size};
    box->lamp[axis] = box->low[axis] + side * places[(box->seed + axis) % 2 ? 0 : g_rand_int_range(random, 1, 4)];
}

// The first six run along the axes, the next six lie in planes, and half crowd together so as to fill bundles.
static void draw_direction(GRand *random, int number, const double crowd[3], double aim[3]) {
    for (int axis = 0; axis < 3; axis++) {
        double any = g_rand_double_range(random, -1, 1);
        aim[axis] = number < 6          ? (axis == number / 2) * (number % 2 ? -1 : 1)
                    : number < 12       ? (axis != number % 3) * any
                    : number < AIMS / 2 ? any
                                        : crowd[axis] * (1 + any / 3);
    }
    double length = hypot(hypot(aim[0], aim[1]), aim[2]);
    for (int axis = 0; axis < 3; axis++)
        aim[axis] /= length;
}

static bool soon_leaves(const Box *box, const double aim[3]) {
    bool leaves = false;
    for (int axis = 0; axis < box->axes; axis++)
        leaves |= !box->wraps[axis] && fabs(aim[axis]) > 0.1;
    return leaves;
}

Box random_box(Box kind, int seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Box box = kind;
    double crowd[3], sum = 0;
    box.seed = seed;
    for (int axis = 0; axis < 3; axis++) {
        draw_axis(&box, random, axis);
        crowd[axis] = g_rand_double_range(random, -1, 1);
    }
    for (int k = 0; k < AIMS; k++) {
        draw_direction(random, k, crowd, box.aims[k]);
        while (!soon_leaves(&box, box.aims[k]))
            draw_direction(random, 12, crowd, box.aims[k]);
        sum += box.shares[k] = g_rand_double(random);
    }
    for (int k = 0; k < AIMS; k++)
        box.shares[k] /= sum;
    return box;
}

static const char *reals(const double *values, int count) {
    const char *text = "";
    for (int k = 0; k < count; k++)
        text = text_of("%s%.17g,", text, values[k]);
    return text_of("[%s]", text);
}

static const char *aims_setting(const Box *box) {
    const char *text = "";
    for (int k = 0; k < AIMS; k++)
        text = text_of("%s%s,", text, reals(box->aims[k], 3));
    return text_of("aims=[%s]", text);
}

// Every run is on this one device, as NVIDIA's fast maths rounds in its own way.
static const char *processor_name(void) {
    static char name[256];
    if (!*name) {
        Outcome outcome = RUN_MODEL(
            scratch_write("nothing.koshi", "grid { cells = [1]; from = [0]; to = [1] }\nrun { }\n"), "--target", "cpu");
        g_strlcpy(name, json_node_get_string(outcome_member(outcome, "device")), sizeof name);
    }
    return name;
}

const char *const *box_arguments(const Box *box, const char *target, const char *schedule) {
    static const char *const truth[] = {"false", "true"};
    const char *model = box->from_lamp ? "tests/rays/lamp.koshi" : "tests/rays/parallel.koshi";
    const char *arguments[] = {
        box->f64 ? in_f64(model) : model,
        "--target",
        target,
        "--schedule",
        text_of("%s,initial=host", schedule),
        "--device",
        strcmp(target, "fpga") ? processor_name() : "FPGA",
        "--set",
        text_of("axes=%d", box->axes),
        "--set",
        text_of("wraps=[%s, %s, %s]", truth[box->wraps[0]], truth[box->wraps[1]], truth[box->wraps[2]]),
        "--set",
        text_of("size=[%d, %d, %d]", box->size[0], box->size[1], box->size[2]),
        "--set",
        text_of("low=%s", reals(box->low, 3)),
        "--set",
        text_of("high=%s", reals(box->high, 3)),
        "--set",
        text_of("lamp=%s", reals(box->lamp, 3)),
        "--set",
        aims_setting(box),
        "--set",
        text_of("shares=%s", reals(box->shares, AIMS)),
        NULL};
    return keep(g_memdup2(arguments, sizeof arguments));
}

Sweep run_box(const Box *box, const char *target, const char *schedule) {
    Outcome outcome = run_model_with(box_arguments(box, target, schedule));
    cr_assert(!strstr(outcome.err, "warning"), "%s", outcome.err);
    const char *path = output_path("box.nc");
    return (Sweep){netcdf_variable(path, "opacity"),
                   netcdf_variable(path, "emission"),
                   {netcdf_variable(path, "J"), netcdf_variable(path, "aged"), netcdf_variable(path, "escaped")},
                   json_node_get_int(outcome_member(outcome, "work.crossings"))};
}
