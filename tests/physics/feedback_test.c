// Transport and conduction, coupled in one model.
#include "support/support.h"

TestSuite(feedback, .init = quick_setup, .fini = support_teardown);

// The middle of a square that is cooled at its sides rises by 0.2947 times a quarter's power over the conductivity if
// the heating is even, and by 0.5 times if it falls to nothing at the sides as a cosine. Fissions lie between the two.
Test(feedback, the_heat_that_fissions_make_leaves_through_the_surface) {
    Outcome outcome =
        RUN_MODEL("dsl/examples/feedback.koshi", "--set", "n=12", "--set", "histories=4000", "--set", "tolerance=2");
    double power = 400, rise = (report_number(outcome, "hottest") - 400) * 0.3 / power;
    ASSERT_NEAR(report_number(outcome, "heat_made"), power, 1e-3);
    ASSERT_NEAR(report_number(outcome, "heat_lost"), power, 0.2);
    cr_assert(rise > 0.2947 && rise < 0.5, "the rise is %g", rise);
    cr_assert_gt(report_number(outcome, "k_cold") - report_number(outcome, "k_hot"),
                 8 * report_number(outcome, "k_sigma"));
    Numbers changes = csv_column(output_path("rounds.csv"), "change");
    cr_assert(changes.count >= 2 && changes.at[changes.count - 1] <= 2);
}
