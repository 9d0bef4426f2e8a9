// Time and space as the fields see them: the steps that the clock takes, and the seams of periodic axes.
#include "support/refusals.h"

TestSuite(clocks, .init = quick_setup, .fini = support_teardown);

Test(clocks, the_clock_takes_the_step_that_the_fields_took) {
    const char *model = "tests/physics/time_steps.koshi";
    Outcome outcome = RUN_MODEL(model);
    const char *idle = strstr(outcome.err, "time_steps.koshi:56:21: warning: this advance takes no step");
    cr_assert(idle && !strstr(strchr(idle, '\n'), "warning"), "%s", outcome.err);
    expect_stop(RUN_KOSHI("run", model, "--set", "uneven=true", "-o", scratch_path("out")),
                "time_steps.koshi:27:", "so the clock can't follow both");
}

Test(clocks, so_it_does_where_vars_stand_for_dt) {
    const char *model = "tests/physics/stand_ins.koshi";
    cr_expect(!strstr(RUN_MODEL(model).err, "warning"));
    const char *const causes[] = {"so the clock can't follow both", "steps by 'half', which was made from another dt",
                                  "a dt of 0.3 and others one of 0.2"};
    for (int k = 0; k < 3; k++)
        expect_stop(RUN_KOSHI("run", model, "--set", text_of("fault=%d", k + 1), "-o", scratch_path("out")),
                    text_of("stand_ins.koshi:%d:", 67 + k), causes[k]);
}

Test(clocks, a_step_that_cannot_see_dt_is_not_cut_short) {
    cr_expect_lt(report_number(RUN_MODEL("tests/physics/fixed_steps.koshi"), "error"), 1e-12);
}

Test(clocks, a_break_counts_the_step_that_the_fields_have_taken) {
    cr_expect_eq(report_number(RUN_MODEL("tests/physics/breaks.koshi"), "step"), 34);
}

Test(clocks, sources_and_gauges_wrap_at_a_periodic_seam) {
    const char *text = read_text("tests/physics/seams.koshi");
    for (const char *const *mesh = ARGS("", "refine { levels = 1; block = 4; target = 1 }"); *mesh; mesh++) {
        Outcome outcome = RUN_MODEL(scratch_write("seams.koshi", text_of("%s%s\n", text, *mesh)));
        ASSERT_NEAR(report_number(outcome, "worst"), 0, 1e-12);
        ASSERT_NEAR(report_number(outcome, "seam"), 1, 1e-12);
        ASSERT_NEAR(report_number(outcome, "beyond"), -0.75, 1e-12);
    }
}

Test(clocks, a_rule_on_a_periodic_side_is_reported_at_its_line) {
    const char *model = "grid { cells = [4, 4]; from = [0, 0]; to = [1, 1]; periodic = [true, false] }\n"
                        "field u = 0.0\nboundary u { low = 1; y.high = 2 }\n";
    cr_assert_str_empty(assert_success(RUN_KOSHI("check", scratch_write("model.koshi", model))).err);
    Outcome outcome = assert_success(check_changed(model, "y.high", "x.high"));
    cr_assert(strstr(outcome.err, "model.koshi:3:32: warning: this rule is never used"), "%s", outcome.err);
}
