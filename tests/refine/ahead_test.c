// Blocking in time on refined grids changes no bit.
#include "schedules/trial.h"

TestSuite(refined_ahead, .init = quick_setup, .fini = support_teardown);

static const char model[] = "tests/refine/ahead.koshi";

static void assert_same_sums(Outcome found, Outcome expected, const char *what) {
    const char *schedule = json_node_get_string(outcome_member(found, "schedule"));
    cr_assert(strstr(schedule, "steps="), "%s ran as %s", what, schedule);
    Numbers sums = report_array(found, "sums");
    cr_assert_eq(sums.count, 4);
    for (size_t k = 0; k < sums.count; k++)
        cr_expect(sums.at[k] == report_array(expected, "sums").at[k], "sums[%zu] differs: %s", k, what);
}

static void assert_as_single_steps(const char *axes, const char *block, const char *levels, const char *schedule) {
    for (const char *const *subcycle = ARGS("subcycle=true", "subcycle=false"); *subcycle; subcycle++) {
        Outcome expected = RUN_MODEL(model, "--set", axes, "--set", block, "--set", levels, "--set", *subcycle);
        for (const char *const *ranks = ARGS("1", "3"); *ranks; ranks++)
            assert_same_sums(RUN_MODEL(model, "--set", axes, "--set", block, "--set", levels, "--set", *subcycle,
                                       "--target", "gpu", "--schedule", schedule, "--ranks", *ranks),
                             expected, text_of("%s on %s ranks", *subcycle, *ranks));
    }
}

Test(refined_ahead, in_one_dimension) {
    assert_as_single_steps("axes=1", "block=12", "levels=3", "steps=5");
}

Test(refined_ahead, in_two_dimensions_on_tiles_that_overhang) {
    assert_as_single_steps("axes=2", "block=8", "levels=2", "steps=4,tile=5x8,group=32");
}

Test(refined_ahead, in_three_dimensions) {
    assert_as_single_steps("axes=3", "block=4", "levels=1", "steps=2,group=32");
}

Test(refined_ahead, without_a_race_or_a_bad_access) {
    const char *directory = scratch_path("built");
    assert_success(RUN_KOSHI("build", model, "--target", "gpu", "--schedule", "steps=2,group=16", "--set", "block=4",
                             "--set", "levels=1", "--set", "steps=3", "-o", directory));
    assert_success(run_command(directory, ARGS("make", "-s")));
    Outcome outcome = assert_success(run_simulated(ARGS(scratch_path("built/ahead"), "--json", "-o", directory)));
    cr_assert_str_empty(simulation_log());
    cr_assert(strstr(outcome.out, "steps=2"));
}
