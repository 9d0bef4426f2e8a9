// Parallel rays through a unit cube, against closed forms and quadratures. Tolerances allow for the method's own error
// at 32^3 cells.
#include "particles/findings.h"
#include "schedules/trial.h"

TestSuite(ray_answers, .init = support_setup, .fini = support_teardown);

enum { N = 32, CELLS = N * N * N };

typedef struct {
    Numbers opacity, emission, mean, lost;
    double crossings;
} Medium;

// The settings are medium.koshi's, with spaces between them.
static Medium sweep(bool f64, const char *settings) {
    const char *model = "tests/rays/medium.koshi";
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) each = g_strsplit(settings, " ", -1);
    g_strv_builder_add_many(builder, f64 ? in_f64(model) : model, "--schedule", "auto,initial=host", NULL);
    for (char **setting = each; *setting; setting++)
        g_strv_builder_add_many(builder, "--set", *setting, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    Outcome outcome = run_model_with((const char *const *)arguments);
    const char *path = output_path("medium.nc");
    return (Medium){netcdf_variable(path, "opacity"), netcdf_variable(path, "emission"), netcdf_variable(path, "J"),
                    netcdf_variable(path, "lost"), json_node_get_double(outcome_member(outcome, "work.crossings"))};
}

static double at(Medium medium, int x, int y, int z) {
    int n = (int)lround(cbrt((double)medium.mean.count));
    return medium.mean.at[(z * n + y) * n + x];
}

static double centre(Medium medium) {
    double sum = 0;
    for (int k = 0; k < 8; k++)
        sum += at(medium, N / 2 - (k & 1), N / 2 - (k >> 1 & 1), N / 2 - (k >> 2));
    return sum / 8;
}

static double total(Numbers numbers) {
    long double sum = 0;
    for (size_t k = 0; k < numbers.count; k++)
        sum += numbers.at[k];
    return (double)sum;
}

static double furthest_from(Numbers numbers, double value) {
    double furthest = 0;
    for (size_t k = 0; k < numbers.count; k++)
        furthest = fmax(furthest, fabs(numbers.at[k] - value));
    return furthest;
}

static double imbalance(Medium medium) {
    double absorbed = 0;
    for (size_t k = 0; k < medium.mean.count; k++)
        absorbed += medium.opacity.at[k] * medium.mean.at[k];
    return (absorbed + total(medium.lost)) / total(medium.emission) - 1;
}

static void assert_identities(bool f64, double tolerance) {
    ASSERT_NEAR(furthest_from(sweep(f64, "n=13 kappa=0 inflow=1").mean, 1), 0, tolerance);
    ASSERT_NEAR(furthest_from(sweep(f64, "n=13 shape=3 source=2 inflow=2").mean, 2), 0, 2 * tolerance);
    Medium glowing = sweep(f64, "n=13 shape=3 source=0 glow=1"), lit = sweep(f64, "n=13 shape=3 source=0 inflow=1"),
           both = sweep(f64, "n=13 shape=3 source=0 glow=3 inflow=0.5");
    ASSERT_NEAR(imbalance(both), 0, tolerance);
    for (size_t k = 0; k < both.mean.count; k++)
        ASSERT_NEAR(both.mean.at[k], 3 * glowing.mean.at[k] + 0.5 * lit.mean.at[k], tolerance);
}

// From a separate program in double precision. They change with any detail of the launch rule.
static void assert_launch_rule(void) {
    Medium jumble = sweep(true, "n=4 nside=2 shape=3 source=0 glow=1");
    ASSERT_NEAR(at(jumble, 0, 0, 0), 0.381714546564, 1e-11);
    ASSERT_NEAR(at(jumble, 1, 2, 3), 0.329301111825, 1e-11);
    ASSERT_NEAR(at(jumble, 3, 0, 2), 0.291254827606, 1e-11);
    ASSERT_NEAR(total(jumble.mean) / 64, 0.338418144504, 1e-11);
    const double cubes[2][3] = {{0.456409568, 0.285070266, 0.126766615}, {0.455132066, 0.282307004, 0.121454184}};
    for (int fine = 0; fine < 2; fine++) {
        Medium cube = sweep(true, fine ? "nside=8" : "nside=4");
        ASSERT_NEAR(centre(cube), cubes[fine][0], 1e-9);
        ASSERT_NEAR(at(cube, 0, 15, 15), cubes[fine][1], 1e-9);
        ASSERT_NEAR(at(cube, 0, 0, 0), cubes[fine][2], 1e-9);
        ASSERT_NEAR(cube.crossings, fine ? 46624768 : 11718656, 0);
    }
}

Test(ray_answers, double_precision_keeps_the_identities_and_the_launch_rule) {
    assert_identities(true, 1e-12);
    assert_launch_rule();
}

Test(ray_answers, single_precision_keeps_the_identities) {
    assert_identities(false, 1e-5);
}

Test(ray_answers, crossings_are_those_of_fujita_2017) {
    ASSERT_NEAR(sweep(false, "n=16 nside=8").crossings, 5848064, 0);
    ASSERT_NEAR(sweep(false, "n=16 nside=4").crossings, 1472512, 0);
    ASSERT_NEAR(sweep(false, "n=8 nside=2").crossings, 47104, 0);
}

// J is the mean over directions of 1 - exp(-kappa s), where s is the distance to the wall.
Test(ray_answers, a_uniform_cube_matches_quadrature) {
    const struct {
        double kappa, centre, face, corner;
    } cubes[] = {{0.1, 0.059161, 0.038375, 0.018087}, {1, 0.455065, 0.28466, 0.12181}, {10, 0.997078, 0.6697, 0.3380}};
    for (int fine = 0; fine < 2; fine++)
        for (size_t k = 0; k < G_N_ELEMENTS(cubes); k++) {
            Medium cube = sweep(false, text_of("nside=%d kappa=%g", 4 << fine, cubes[k].kappa));
            ASSERT_NEAR(centre(cube) / cubes[k].centre, 1, fine ? 0.0005 : 0.006);
            ASSERT_NEAR(at(cube, 0, 15, 15) / cubes[k].face, 1, 0.02);
            ASSERT_NEAR(at(cube, 0, 0, 0) / cubes[k].corner, 1, fine ? 0.015 : 0.07);
        }
}

// The scales of the fixed-point sums must follow the deposits.
Test(ray_answers, thin_cells_and_an_emitting_vacuum_keep_their_digits) {
    ASSERT_NEAR(centre(sweep(false, "kappa=1e-4")) / 6.10127e-5, 1, 0.006);
    double vacuum = centre(sweep(false, "kappa=0 glow=1"));
    ASSERT_NEAR(vacuum / 0.6101, 1, 0.006);
    ASSERT_NEAR(centre(sweep(false, "kappa=1e-24")) / 1e-24, vacuum, 1e-6);
    ASSERT_NEAR(centre(sweep(false, "kappa=0 glow=1e24")) / 1e24, vacuum, 1e-6);
}

// A cell in the middle of a side has J = 1 - 1 / (4 kappa dx).
Test(ray_answers, thick_cells_hold_the_source_function) {
    Medium thick = sweep(false, "kappa=1000"), opaque = sweep(false, "kappa=3.2e7 inflow=5");
    ASSERT_NEAR(centre(thick), 1, 1e-6);
    ASSERT_NEAR(at(thick, 0, 15, 15), 0.992, 5e-4);
    ASSERT_NEAR(centre(opaque), 1, 1e-6);
    ASSERT_NEAR(at(opaque, 0, 15, 15), 1 + (5 - 1) / 4e6, 2e-7);
}

// The escape probability is from Osterbrock and Ferland 2006, appendix 2. The stepped surface tells in a thick ball.
Test(ray_answers, a_uniform_ball_lets_the_right_share_escape) {
    for (int power = -1; power <= 1; power++) {
        double t = pow(10, power), escaping = 0, cells = 0;
        Medium ball = sweep(false, text_of("shape=1 kappa=%g", t / 0.4));
        for (int k = 0; k < CELLS; k++) {
            cells += ball.opacity.at[k] > 0;
            escaping += ball.opacity.at[k] > 0 ? 1 - ball.mean.at[k] : 0;
        }
        double exact = 3 / (4 * t) * (1 - 1 / (2 * t * t) + (1 / t + 1 / (2 * t * t)) * exp(-2 * t));
        ASSERT_NEAR(cells, 8744, 0);
        ASSERT_NEAR(centre(ball) / -expm1(-t), 1, 0.006);
        ASSERT_NEAR(escaping / cells / exact, 1, t > 1 ? 0.05 : 0.006);
    }
}

Test(ray_answers, a_beam_casts_a_sharp_shadow) {
    Medium beam = sweep(false, "nside=0 shape=2 kappa=40 source=0 inflow=1");
    ASSERT_NEAR(at(beam, 31, 12, 19) / exp(-5), 1, 1e-6);
    ASSERT_NEAR(at(beam, 31, 11, 19), 1, 0);
    ASSERT_NEAR(at(beam, 31, 12, 20), 1, 0);
    ASSERT_NEAR(at(beam, 8, 15, 15), -expm1(-1.25) / 1.25, 1e-6);
}

// At a distance r it hides a cone of the sky.
Test(ray_answers, an_opaque_clump_dims_an_even_sky) {
    Medium sky = sweep(false, "shape=1 radius=0.2 kappa=1e4 source=0 inflow=1");
    double squares = 0, largest = 0, cells = 0;
    for (int k = 0; k < CELLS; k++) {
        int x = k % N, y = k / N % N, z = k / N / N;
        double r = hypot(hypot(x - 15.5, y - 15.5), z - 15.5) / N;
        double error = r > 0.3 ? sky.mean.at[k] - (1 + sqrt(1 - 0.04 / (r * r))) / 2 : 0;
        cells += r > 0.3;
        squares += error * error;
        largest = fmax(largest, fabs(error));
    }
    ASSERT_NEAR(sqrt(squares / cells), 0, 0.01);
    ASSERT_NEAR(largest, 0, 0.05);
}

Test(ray_answers, a_ray_that_lies_in_a_side_crosses_the_cells_along_it) {
    Outcome outcome = RUN_MODEL(scratch_write(
        "sides.koshi", "grid { cells = [4, 4]; from = [0, 0]; to = [2, 2] }\nfield path = 0.0\n"
                       "ray along { origin = [0, 2]; directions = [[1, 0], [0, -1]]; segment { path' += length } }\n"
                       "run { along(); report(top = grid.sum(iy == 3 ? path : 0), all = grid.sum(path)) }\n"));
    ASSERT_NEAR(report_number(outcome, "top"), 2.5, 1e-6);
    ASSERT_NEAR(report_number(outcome, "all"), 4, 1e-6);
}
