// Time skewing in place, and the ghost cells that take boundary rules out of a CPU's rows.
#include "schedules/trial.h"

#include <math.h>

TestSuite(skewed, .init = quick_setup, .fini = support_teardown);

static const char *report_under(const char *model, const char *schedule, const char *ranks) {
    Outcome outcome = RUN_MODEL(model, "--target", "cpu", "--schedule", schedule, "--ranks", ranks);
    cr_assert(g_str_has_prefix(json_node_get_string(outcome_member(outcome, "schedule")),
                               text_of("%.*s", (int)strcspn(schedule, ","), schedule)));
    return keep(json_to_string(outcome_member(outcome, "report"), FALSE));
}

// A sine mode between mirroring walls is an eigenvector of any central difference, so a leapfrog turns it by one angle
// in every step. There are pieces of all four colours, and the last pass is short and odd.
Test(skewed, a_standing_wave_keeps_its_exact_frequency) {
    const char *model = scratch_write(
        "wave.koshi", "import \"differences\"\nprecision = f64\nparam angle = 0.0\n"
                      "grid { cells = [37, 83, 45]; from = [0, 0, 0]; to = [37, 83, 45] }\n"
                      "let mode = sin(5 * pi * x / 37) * sin(9 * pi * y / 83) * sin(7 * pi * z / 45)\n"
                      "field p = mode\nfield before = mode * cos(angle)\nfield peak = 0.0\nboundary p = -p\n"
                      "stencil leap { p' = 2 * p - before + 0.1 * laplacian(p, order = 4); before' = p\n"
                      "               peak' = max(peak, abs(p')) }\n"
                      "run { advance(steps = 19) { leap() }\n"
                      "      report(error = grid.max(abs(p - mode * cos(19 * angle))),\n"
                      "             earlier = grid.max(abs(before - mode * cos(18 * angle))),\n"
                      "             peak = grid.max(peak) / grid.max(abs(mode))) }\n");
    const double waves[] = {5 * G_PI / 37, 9 * G_PI / 83, 7 * G_PI / 45};
    double eigenvalue = 0, peak = 0;
    for (int axis = 0; axis < 3; axis++)
        eigenvalue += 8.0 / 3 * (cos(waves[axis]) - 1) - (cos(2 * waves[axis]) - 1) / 6;
    double angle = acos(1 + 0.05 * eigenvalue);
    for (int step = 1; step <= 19; step++)
        peak = fmax(peak, fabs(cos(step * angle)));
    g_setenv("POCL_MAX_PTHREAD_COUNT", "6", TRUE);
    for (const char *const *schedule = ARGS("skewed,steps=4,rows=20", "cpu,steps=1", "cpu,steps=3,tile=16x7");
         *schedule; schedule++) {
        Outcome outcome = RUN_MODEL(model, "--set", text_of("angle=%.17g", angle), "--schedule", *schedule);
        cr_assert_lt(report_number(outcome, "error"), 1e-13, "%s", *schedule);
        cr_assert_lt(report_number(outcome, "earlier"), 1e-13, "%s", *schedule);
        ASSERT_NEAR(report_number(outcome, "peak"), peak, 1e-13);
    }
}

typedef struct {
    char periodic[24], stencils[400], calls[32], ranks[2];
} Case;

#define LEAP "u' = 2 * u - old + 0.05 * laplacian(u, order = 6)"

ParameterizedTestParameters(skewed, gives_the_bits_of_plain) {
    static Case cases[] = {
        // A leapfrog whose new values another stencil changes, with a periodic row that ranks share.
        {"true, false, false",
         "boundary u = 0.1 * t + x * z - u\nstencil go { " LEAP "; old' = u }\nstencil kick { u' = u + 0.01 * y }",
         "go(); kick()", "2"},
        // A time filter, so that nothing is traded.
        {"false, true, true", "boundary u = u\nstencil go { " LEAP "; old' = u + 0.1 * (u' - 2 * u + old) }", "go()",
         "1"},
        // Three levels of time, all read in neighbours.
        {"false, false, false",
         "boundary u = 1\nboundary old = 0\nboundary v = -v\nfield older = 0.5\nboundary older = older\n"
         "stencil go { u' = 0.5 * u@[0, 1, 0] + 0.3 * old@[-2, 0, 0] - 0.2 * older@[0, 0, -1]; old' = u; older' = old "
         "}",
         "go()", "3"},
        // Staggered fields, each over its own values, with rules that swap elements and read another field.
        {"false, false, false",
         "boundary u = old - u\nboundary v = [v[1], -v[0]]\n"
         "stencil go { v' = v + 0.2 * [u@[2, 0, 0] - u@[0, 0, -1], u@[0, 1, 0] - u]\n"
         "             u' = ix == 0 ? 0 : u + 0.2 * (v'[0]@[0, 0, 1] - v'[0]@[-1, 0, 0] + v'[1] - v'[1]@[0, -2, 0]) }",
         "go()", "2"},
        // Corners, whose rules differ by axis, and a test that only looks like a rule.
        {"false, false, false",
         "boundary u { x = -u; y = 0.5 * u + x; z = 2 - u }\n"
         "stencil go { u' = sum([u@[k % 3 - 1, k // 3 % 3 - 1, k // 9 - 1] * (k + 1) for k in 0..27]) / 400\n"
         "             old' = old / 2 + (iy < 1 ? u : u@[0, -1, 0]) + u'@[2, -2, 0] }",
         "go()", "1"},
    };
    return cr_make_param_array(Case, cases, G_N_ELEMENTS(cases));
}

ParameterizedTest(Case *kind, skewed, gives_the_bits_of_plain) {
    const char *model = scratch_write(
        "case.koshi",
        text_of("import \"differences\"\n"
                "grid { cells = [35, 61, 29]; from = [0, 0, 0]; to = [35, 61, 29]; periodic = [%s] }\n"
                "field u = sin(1.7 * ix + iy - 0.6 * iz)\nfield old = cos(ix - 0.6 * iy)\nfield v = [u, old]\n%s\n"
                "run { dt = 1; advance(steps = 8) { %s }\n"
                "      report(sums = grid.sum([u, old, v[0], v[1]] * sin(x * y + z))) }\n",
                kind->periodic, kind->stencils, kind->calls));
    const char *expected = report_under(model, "plain", "1");
    g_setenv("POCL_MAX_PTHREAD_COUNT", "4", TRUE);
    cr_assert_str_eq(report_under(model, "skewed,steps=3,rows=8", kind->ranks), expected, "%s", kind->stencils);
    cr_assert_str_eq(report_under(model, "cpu,steps=2,tile=16x3", "1"), expected, "%s", kind->stencils);
}

Test(skewed, a_mirror_leaves_no_test_in_a_row) {
    assert_success(RUN_KOSHI("build", "dsl/examples/acoustic.koshi", "--target", "cpu", "-o", scratch_path("built")));
    const char *kernel = strstr(read_text(scratch_path("built/acoustic.cl")), "kernel void propagate_step");
    cr_assert_not_null(kernel);
    cr_assert_null(g_strstr_len(kernel, strstr(kernel, "\n}\n") - kernel, "near_"));
}
