#include "physics/series.h"

TestSuite(turbulence, .init = quick_setup, .fini = support_teardown);

Test(turbulence, a_collision_conserves_and_relaxes_each_cumulant_at_its_rate) {
    Outcome outcome = RUN_MODEL("tests/flow/cumulants.koshi");
    assert_reported(outcome, "gains", NUMBERS(0, 0, 0, 0), 1e-15);
    assert_reported(outcome, "higher", NUMBERS(0, 0), 2e-5);
    assert_reported(outcome, "shear_kept", NUMBERS(1 - 1 / 0.6, 1 - 1 / 0.6, 1 - 1 / 0.6), 2e-3);
    ASSERT_NEAR(report_number(outcome, "shear_rescaled"), (0.7 - 1) / (2 * (0.6 - 1)), 1e-4);
    ASSERT_NEAR(report_number(outcome, "round_trip"), 0, 1e-15);
}

Test(turbulence, viscosities_are_the_known_ones_and_the_outlet_lets_sound_leave) {
    Outcome outcome = RUN_MODEL("tests/flow/turbulence.koshi");

    // As shares of the true viscosity: the cumulant collision's and BGK's at rest, then both in a stream.
    Numbers viscosities = report_array(outcome, "viscosities");
    ASSERT_NEAR(viscosities.at[0], 1, 1e-3);
    ASSERT_NEAR(viscosities.at[2], 1, 0.015);
    cr_assert_lt(viscosities.at[3], 0.95);

    ASSERT_NEAR(report_number(outcome, "energy_kept"), 0.95, 0.05);
    cr_assert_gt(report_number(outcome, "plain_wild_cells"), 0);

    // The fluid's own viscosity, and the square of the constant times the rate of shear.
    ASSERT_NEAR(report_number(outcome, "shear_viscosity") / (0.05 / 3 + 0.1 / 8), 1, 2e-4);

    Numbers echoes = report_array(outcome, "echoes");
    cr_assert_lt(echoes.at[0], 0.012);
    cr_assert_gt(echoes.at[1], 0.9);
}

Test(turbulence, the_cumulant_collision_refuses_d3q19) {
    const char *model = scratch_write("few.koshi", "import \"turbulence\"\n"
                                                   "const f = cumulant(equilibrium(d3q19, 1, [0, 0, 0]), 0.6)\n"
                                                   "run { report(f) }\n");
    assert_failure(RUN_KOSHI("check", model), 1, "needs d2q9 or d3q27");
}
