#include "support/support.h"

TestSuite(euler, .init = support_setup, .fini = support_teardown);

enum { GAUGES = 768 };

// The example, with a gauge for each of its finest cells.
static const char *gauged_tube(void) {
    g_autoptr(GString) text = g_string_new(read_text("dsl/examples/sod.koshi"));
    const char *gauges =
        text_of("report(along = [grid.at(primitive(U, gamma), [(k + 0.5) / %d]) for k in 0..%d],\n"
                "       least_density = grid.min(U[0]), cells = grid.sum(1), finest = grid.max(level))\nlet total",
                GAUGES, GAUGES);
    cr_assert_eq(g_string_replace(text, "let total", gauges, 1), 1);
    return scratch_write("sod.koshi", text->str);
}

// Density, velocity and pressure.
static const double *gas_at(Outcome outcome, double x) {
    return report_array(outcome, "along").at + 3 * (size_t)(x * GAUGES);
}

// The exact solution of Sod's problem, where `speed` is the distance from the diaphragm over the time.
static double sod_density(double speed) {
    if (speed < -0.07027281)
        return pow(fmin(1 - (1 + speed / sqrt(1.4)) / 6, 1), 5);
    return speed < 0.92745262 ? 0.42631943 : speed < 1.75215573 ? 0.26557371 : 0.125;
}

static void assert_sod_is_right(void) {
    Outcome outcome = RUN_MODEL(gauged_tube());
    ASSERT_NEAR(report_number(outcome, "mass"), 0.5625, 2e-7);
    ASSERT_NEAR(report_number(outcome, "momentum"), 0.9 * 0.2, 2e-7);
    ASSERT_NEAR(report_number(outcome, "energy"), 1.375, 2e-7);
    cr_assert_eq(report_number(outcome, "finest"), 3);
    cr_assert_lt(report_number(outcome, "cells"), 0.6 * GAUGES);

    Numbers along = report_array(outcome, "along");
    double error = 0;
    for (size_t k = 0; k < GAUGES; k++)
        error += fabs(along.at[3 * k] - sod_density((((double)k + 0.5) / GAUGES - 0.5) / 0.2)) / GAUGES;
    ASSERT_NEAR(error, 0, 1e-3);
    ASSERT_NEAR(gas_at(outcome, 0.75)[1], 0.92745262, 5e-4);
    ASSERT_NEAR(gas_at(outcome, 0.75)[2], 0.30313018, 2e-4);
}

static Outcome assert_tube_stays_positive(const char *left, const char *right, const char *duration) {
    Outcome outcome = RUN_MODEL(gauged_tube(), "--set", left, "--set", right, "--set", duration);
    cr_assert_gt(report_number(outcome, "least_density"), 0, "%s", left);
    return outcome;
}

// One test, so that the model is built once.
Test(euler, the_shock_tube_is_right_and_survives_a_vacuum_and_a_strong_shock) {
    assert_sod_is_right();
    assert_tube_stays_positive("left=[1, -20, 0.4]", "right=[1, 20, 0.4]", "duration=0.015");
    assert_tube_stays_positive("left=[1, 0, 1000]", "right=[1, 0, 0.01]", "duration=0.012");

    // The pressure here is below the rounding of the energy.
    Outcome cold = assert_tube_stays_positive("left=[1, 1, 1e-12]", "right=[1, -1, 1e-12]", "duration=0.6");
    ASSERT_NEAR(gas_at(cold, 0.4)[0], 6, 0.1);
}

Test(euler, a_smooth_vortex_converges_at_second_order) {
    double coarse = report_number(RUN_MODEL("tests/flow/vortex.koshi", "--set", "n=64"), "error");
    double fine = report_number(RUN_MODEL("tests/flow/vortex.koshi", "--set", "n=128"), "error");
    ASSERT_NEAR(fine, 0, 5e-5);
    cr_assert_gt(log2(coarse / fine), 1.9);
}

static Outcome blast(const char *cells, const char *levels) {
    Outcome outcome = RUN_MODEL("dsl/examples/sedov.koshi", "--set", cells, "--set", levels, "--set",
                                "charge_radius=0.06", "--set", "duration=0.3");
    ASSERT_NEAR(report_number(outcome, "shock_radius"), 1.03278 * pow(0.851072 * 0.3 * 0.3, 0.2), 1.2 / 32);
    ASSERT_NEAR(report_number(outcome, "mass_drift"), 0, 1e-6);
    ASSERT_NEAR(report_number(outcome, "energy_drift"), 0, 1e-6);
    cr_assert_gt(report_number(outcome, "least_density"), 0);
    return outcome;
}

static double updates(Outcome outcome) {
    return json_node_get_double(outcome_member(outcome, "work.cell_updates"));
}

Test(euler, the_blast_example_has_sedovs_radius_within_a_cell_and_conserves_refined_or_not) {
    Outcome uniform = blast("n=32", "levels=0"), refined = blast("n=16", "levels=1");
    ASSERT_NEAR(report_number(refined, "shock_radius") / report_number(uniform, "shock_radius"), 1, 0.01);
    cr_assert_lt(updates(refined), updates(uniform));
}
