// The GPU's sweep under Oclgrind, which finds races and bad accesses.
#include "schedules/trial.h"

TestSuite(ray_simulated, .init = support_setup, .fini = support_teardown);

// Gives the fields, as text.
static const char *simulate(const char *schedule) {
    Outcome outcome =
        assert_success(run_simulated(ARGS(koshi_path(), "run", "tests/rays/everything.koshi", "--target", "gpu",
                                          "--schedule", schedule, "--json", "-o", scratch_path("out"))));
    cr_assert_str_empty(simulation_log());
    cr_assert(!strstr(outcome.err, "warning"), "%s", outcome.err);
    ASSERT_NEAR(report_number(outcome, "astray"), 0, 1e-6);
    Numbers errors = report_array(outcome, "errors");
    for (size_t k = 0; k < errors.count; k++)
        cr_expect_leq(errors.at[k], 1e-6, "%s: error %zu is %g", schedule, k, errors.at[k]);
    return assert_success(run_command(NULL, ARGS("ncdump", "-p", "9,17", output_path("all.nc")))).out;
}

Test(ray_simulated, tiles_have_no_races_and_give_the_bits_of_plain) {
    const char *plain = simulate("plain");
    cr_assert_str_eq(simulate("bundled,group=4x2,directions=2"), plain);
}
