// Bins and cells keep their digits down to 1e-24 of the brightest.
#include "particles/findings.h"
#include "ranks/ways.h"

TestSuite(faint_tallies, .init = quick_setup, .fini = support_teardown);

static const char *const model = "tests/particles/faint.koshi";

static const char *checked_series(Outcome outcome) {
    assert_findings(outcome);
    return read_text(output_path("tallies.csv"));
}

Test(faint_tallies, are_right_and_the_same_under_each_schedule) {
    Outcome plain = RUN_MODEL(model, "--target", "cpu", "--schedule", "plain");
    const char *device = json_node_get_string(outcome_member(plain, "device")), *series = checked_series(plain);
    cr_assert_str_eq(checked_series(RUN_MODEL(model, "--device", device, "--target", "cpu")), series);
    cr_assert_str_eq(
        checked_series(RUN_MODEL(model, "--device", device, "--target", "gpu", "--schedule", "refill,group=8")),
        series);
}

Test(faint_tallies, are_right_by_track_length_in_double_precision) {
    assert_findings(RUN_MODEL(model, "--set", "precision=f64", "--set", "tracking=surface"));
}

Test(faint_tallies, are_the_same_on_several_ranks) {
    assert_same_on_ranks(ARGS(model), ARGS("--ranks 2"));
}
