// No schedule may change a bit of any result.
#include "particles/findings.h"
#include "schedules/trial.h"

#include <glib/gstdio.h>

TestSuite(bits, .init = support_setup, .fini = support_teardown);

static const char *const everything = "tests/particles/everything.koshi";

static const char *results_of(const char *model, const char *target, const char *schedule) {
    g_remove(output_path("tallies.csv"));
    RUN_MODEL(model, "--target", target, "--schedule", schedule);
    return text_of("%s%s", read_text(output_path("tallies.csv")), read_text(output_path("eigenvalue.csv")));
}

// Each target is run beside the plain schedule on its own device, since a GPU's fast maths is its own.
static void assert_same_as_plain(const char *model, const char *const *schedules) {
    const char *plain = results_of(model, "cpu", "plain");
    for (; *schedules; schedules++) {
        const char *found = results_of(model, strstr(*schedules, "group") ? "gpu" : "cpu", *schedules);
        cr_assert_str_eq(found, plain, "%s gives\n%s\nbut plain gives\n%s", *schedules, found, plain);
    }
}

Test(bits, schedules_agree_in_single_precision) {
    assert_same_as_plain(everything, ARGS("refill", "refill", "refill,lanes=8", "refill,group=32,tallies=local",
                                          "refill,group=5,idle=2,tallies=global,copies=3"));
}

Test(bits, schedules_agree_in_double_precision) {
    assert_same_as_plain(in_f64(everything), ARGS("refill", "refill,group=16,tallies=local,copies=2"));
}

Test(bits, a_gpu_schedule_has_no_races) {
    assert_success(run_simulated(ARGS(koshi_path(), "run", everything, "--set", "histories=40", "--target", "gpu",
                                      "--schedule", "refill,group=8", "-o", scratch_path("out"))));
    cr_assert_str_empty(simulation_log());
}
