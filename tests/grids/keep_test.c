// Reductions that keep axes, and plots of a slice.
#include "support/refusals.h"

TestSuite(keep, .init = quick_setup, .fini = support_teardown);

enum { NX = 37, NY = 300, NZ = 5 };

static const char model[] =
    "param cells = [37, 300, 5]; param bad = 0.0\n"
    "grid { cells = cells; from = [0, 0, 0]; to = [2, 3, 4] }\n"
    "field u = 1.0 * ((ix * 7 + iy * 13 + iz * 29) % 31 - 15)\n"
    "run { u' = ix == 30 and iy == 280 and iz == 3 ? u / (1 - bad) : u\n"
    "      report(x = grid.sum(u, keep = [0]), y = grid.mean(u, keep = [1]), z = grid.min([u + iz, -u], keep = [2]))\n"
    "      report(zx = grid.integral(u, keep = [2, 0]), xy = grid.sum(u > 0, keep = [0, 1]))\n"
    "      u' = u - grid.mean(u, keep = [1])[iy]; report(rest = max(abs(grid.mean(u, keep = [1])))) }\n";

static void expect_all(Outcome outcome, const char *name, const double *expected, size_t count) {
    Numbers found = report_array(outcome, name);
    cr_assert_eq(found.count, count, "of %s", name);
    for (size_t k = 0; k < count; k++)
        ASSERT_NEAR(found.at[k], expected[k], 1e-12);
}

static void expect_sums_of_loops(Outcome outcome) {
    double x[NX] = {0}, y[NY] = {0}, z[2 * NZ] = {0}, zx[NZ * NX] = {0}, *xy = keep(g_new0(double, NX *NY));
    for (int cell = 0; cell < NX * NY * NZ; cell++) {
        int i = cell % NX, j = cell / NX % NY, k = cell / NX / NY;
        double u = (i * 7 + j * 13 + k * 29) % 31 - 15;
        x[i] += u;
        y[j] += u / (NX * NZ);
        z[2 * k] = fmin(z[2 * k], u + k);
        z[2 * k + 1] = fmin(z[2 * k + 1], -u);
        zx[k * NX + i] += u * 3 / NY;
        xy[i * NY + j] += u > 0;
    }
    expect_all(outcome, "x", x, G_N_ELEMENTS(x));
    expect_all(outcome, "y", y, G_N_ELEMENTS(y));
    expect_all(outcome, "z", z, G_N_ELEMENTS(z));
    expect_all(outcome, "zx", zx, G_N_ELEMENTS(zx));
    expect_all(outcome, "xy", xy, (size_t)NX * NY);
    ASSERT_NEAR(report_number(outcome, "rest"), 0, 1e-6);
}

Test(keep, gives_what_loops_over_the_cells_do_on_any_target_and_ranks) {
    const char *path = scratch_write("m.koshi", model);
    expect_sums_of_loops(RUN_MODEL(path));
    expect_sums_of_loops(RUN_MODEL(path, "--target", "gpu", "--ranks", "4", "--split", "2x2x1"));
    expect_stop(RUN_KOSHI("run", path, "-o", scratch_path("out"), "--set", "bad=1"),
                "m.koshi:5:", "infinite in cell [30, 280, 3]");
}

Test(keep, mistakes_are_refused_with_their_cause) {
    const char *const cases[][2] = {{"keep = [3]", "count from 0 to 2"},
                                    {"keep = 1", "an array of axes"},
                                    {"keep = [1, 1]", "an axis twice"},
                                    {"keep = [0, 1, 2]", "one or two axes"},
                                    {"keep = [y]", "such as [1] for y"}};
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_refusal(model, "keep = [0]", cases[k][0], cases[k][1]);
    assert_success(RUN_KOSHI("build", scratch_write("m.koshi", model), "-o", scratch_path("built")));
    assert_success(run_command(scratch_path("built"), ARGS("make", "-s", "CFLAGS=-O0")));
    assert_failure(run_command(scratch_path("built"), ARGS("./m", "--set", "cells=[38,300,5]")), 1,
                   "built to keep 37 cells along x");
}

static GBytes *picture(const char *name) {
    char *bytes;
    gsize size;
    cr_assert(g_file_get_contents(output_path(name), &bytes, &size, NULL));
    return g_bytes_new_static(keep(bytes), size);
}

// The first two fields differ everywhere but in the slice.
Test(keep, a_plot_draws_the_slice_that_it_is_given) {
    const char *path = scratch_write(
        "m.koshi",
        "param place = 0.3; grid { cells = [8, 6, 4]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
        "fn draw(name, e) { plot(name, e, title = \"\", label = \"\", slice = [0, place]) }\n"
        "run { draw(\"a\", y + 2 * z); draw(\"b\", ix == 2 ? y + 2 * z : 7); draw(\"c\", ix == 3 ? y + 2 * z : 7) }");
    RUN_MODEL(path);
    cr_assert(g_bytes_equal(picture("a.png"), picture("b.png")));
    cr_assert_not(g_bytes_equal(picture("a.png"), picture("c.png")));
    assert_failure(RUN_KOSHI("run", path, "-o", scratch_path("out"), "--set", "place=2"), 1, "is outside the grid");
}
