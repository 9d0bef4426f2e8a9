#include "support/support.h"

#define SOD "dsl/examples/sod.koshi"

TestSuite(euler, .init = support_setup, .fini = support_teardown);

static Numbers tube(const char *name) {
    return netcdf_variable(output_path("tube.nc"), name);
}

// The exact solution of Sod's problem, where `speed` is the distance from the diaphragm over the time.
static double sod_density(double speed) {
    if (speed < -0.07027281)
        return pow(fmin(1 - (1 + speed / sqrt(1.4)) / 6, 1), 5);
    return speed < 0.92745262 ? 0.42631943 : speed < 1.75215573 ? 0.26557371 : 0.125;
}

static void assert_sod_is_right(void) {
    Outcome outcome = RUN_MODEL(SOD);
    ASSERT_NEAR(report_number(outcome, "mass"), 0.5625, 2e-7);
    ASSERT_NEAR(report_number(outcome, "momentum"), 0.9 * 0.2, 2e-7);
    ASSERT_NEAR(report_number(outcome, "energy"), 1.375, 2e-7);

    Numbers density = tube("density"), x = tube("x");
    double error = 0;
    for (size_t k = 0; k < x.count; k++)
        error += fabs(density.at[k] - sod_density((x.at[k] - 0.5) / 0.2)) / (double)x.count;
    ASSERT_NEAR(error, 0, 1.5e-3);
    ASSERT_NEAR(tube("pressure").at[3 * x.count / 4], 0.30313018, 2e-4);
    ASSERT_NEAR(tube("velocity").at[3 * x.count / 4], 0.92745262, 5e-4);
}

static void assert_tube_stays_positive(const char *left, const char *right, const char *duration) {
    RUN_MODEL(SOD, "--set", left, "--set", right, "--set", duration);
    Numbers density = tube("density");
    for (size_t k = 0; k < density.count; k++)
        cr_assert_gt(density.at[k], 0, "%s, cell %zu", left, k);
}

// One test, so that the model is built once.
Test(euler, the_shock_tube_is_right_and_survives_a_vacuum_and_a_strong_shock) {
    assert_sod_is_right();
    assert_tube_stays_positive("left=[1, -20, 0.4]", "right=[1, 20, 0.4]", "duration=0.015");
    assert_tube_stays_positive("left=[1, 0, 1000]", "right=[1, 0, 0.01]", "duration=0.012");

    // The pressure here is below the rounding of the energy.
    assert_tube_stays_positive("left=[1, 1, 1e-12]", "right=[1, -1, 1e-12]", "duration=0.6");
    ASSERT_NEAR(tube("density").at[160], 6, 0.1);
}

Test(euler, a_smooth_vortex_converges_at_second_order) {
    double coarse = report_number(RUN_MODEL("tests/flow/vortex.koshi", "--set", "n=64"), "error");
    double fine = report_number(RUN_MODEL("tests/flow/vortex.koshi", "--set", "n=128"), "error");
    ASSERT_NEAR(fine, 0, 5e-5);
    cr_assert_gt(log2(coarse / fine), 1.9);
}

Test(euler, the_blast_example_has_sedovs_radius_within_a_cell_and_conserves) {
    Outcome outcome = RUN_MODEL("dsl/examples/sedov.koshi", "--set", "n=24", "--set", "charge_radius=0.09");
    ASSERT_NEAR(report_number(outcome, "shock_radius"), 1, 1.2 / 24);
    ASSERT_NEAR(report_number(outcome, "mass_drift"), 0, 1e-6);
    ASSERT_NEAR(report_number(outcome, "energy_drift"), 0, 1e-6);
    cr_assert_gt(report_number(outcome, "least_density"), 0);
}
