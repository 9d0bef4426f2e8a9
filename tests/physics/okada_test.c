#include "physics/series.h"

TestSuite(okada, .init = quick_setup, .fini = support_teardown);

// Cases 2, 3 and 4 of Table 2 in Okada 1985, to the digits of an independent double-precision program.
static void assert_table(Outcome outcome, const char *name) {
    assert_reported(outcome, name,
                    NUMBERS(-2.7474058e-3, -3.5638558e-2, 3.2141931e-3, 0, 0, -1.6062746e-2, 0, 0, -7.7401311e-3),
                    1e-9);
}

// Each special case must be the limit of the general formula, except on the fault's own trace, where the ground tears.
static void assert_special_cases(Outcome outcome) {
    assert_reported(outcome, "at", report_array(outcome, "beside"), 1e-5);
    Numbers corner = report_array(outcome, "on_corner");
    cr_assert_eq(corner.count, 3);
    for (size_t k = 0; k < corner.count; k++)
        ASSERT_NEAR(corner.at[k], 0, 1);
}

static void assert_map_frame(Outcome outcome) {
    assert_reported(outcome, "frame", NUMBERS(0, 10 * sqrt(3), 15), 1e-12);
    Numbers placings = report_array(outcome, "placings");
    cr_assert_gt(placings.at[0], 0.1, "a thrust lifts its hanging wall");
    ASSERT_NEAR(placings.at[1], placings.at[0], 1e-5);
}

Test(okada, published_values_and_special_cases) {
    Outcome outcome = RUN_MODEL("tests/physics/okada.koshi");
    assert_table(outcome, "table");
    assert_table(outcome, "folded_table");
    assert_special_cases(outcome);
    assert_map_frame(outcome);
    assert_reported(outcome, "nankai_uplift", NUMBERS(0.288232, -0.315347, 0.462167, 0.495541), 5e-7);
    assert_reported(outcome, "tohoku_range", NUMBERS(-2.49, 19.98), 0.005);
    assert_reported(outcome, "magnitudes", NUMBERS(8.3, 8.4, 9.0), 0.05);
    ASSERT_NEAR(report_number(outcome, "moment") / (30e9 * 40e3 * 20e3 * 2), 1, 1e-12);
}

static void assert_refused(const char *uplift, const char *words) {
    const char *model = scratch_write("fault.koshi", text_of("import \"okada\"\nrun { report(u = %s) }\n", uplift));
    assert_failure(RUN_KOSHI("run", model, "-o", scratch_path("out")), 1, words);
}

Test(okada, impossible_faults_are_refused) {
    assert_refused("okada_uplift([1, 1], 1, 3, 2, 70, [1, 0, 0], 0.25)", "above the surface");
    assert_refused("fault_uplift([[135, 33, 1, 45, 45, 250, 13, 120, 1, 0.5, 0.5]], [135, 33])", "above the surface");
    assert_refused("fault_uplift([[135, 33, 9, 45, 0, 250, 13, 120, 1, 0.5, 0]], [135, 33])", "must be positive");
    assert_refused("fault_uplift([[135, 33, 9, 45, 45, 250, 13, 120, 1, 50, 0]], [135, 33])", "fractions");
}
