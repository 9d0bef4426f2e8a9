// No schedule may change a bit of any result.
#include "particles/findings.h"
#include "schedules/trial.h"

#include <glib/gstdio.h>

TestSuite(bits, .init = support_setup, .fini = support_teardown);

static const char *const everything = "tests/particles/everything.koshi";

static const char *results(void) {
    const char *text = text_of("%s%s", read_text(output_path("tallies.csv")), read_text(output_path("eigenvalue.csv")));
    g_remove(output_path("tallies.csv"));
    return text;
}

// Those with a group are for a GPU. All run on one device, as NVIDIA's fast maths rounds in its own way.
static void assert_same_as_plain(const char *model, const char *histories, const char *const *schedules) {
    Outcome outcome = RUN_MODEL(model, "--set", histories, "--target", "cpu", "--schedule", "plain");
    const char *device = json_node_get_string(outcome_member(outcome, "device")), *plain = results();
    for (; *schedules; schedules++) {
        RUN_MODEL(model, "--set", histories, "--device", device, "--target",
                  strstr(*schedules, "group") ? "gpu" : "cpu", "--schedule", *schedules);
        const char *found = results();
        cr_assert_str_eq(found, plain, "%s gives\n%s\nbut plain gives\n%s", *schedules, found, plain);
    }
}

// The larger batch has a bank in segments.
Test(bits, schedules_agree_in_single_precision) {
    assert_same_as_plain(everything, "histories=3000",
                         ARGS("refill", "refill,lanes=8", "refill,group=32,tallies=local",
                              "refill,group=5,idle=2,tallies=global,copies=3"));
    assert_same_as_plain(everything, "histories=131100", ARGS("refill"));
}

Test(bits, schedules_agree_in_double_precision) {
    skip_optimiser();
    assert_same_as_plain(in_f64(everything), "histories=3000",
                         ARGS("refill", "refill,group=16,tallies=local,copies=2"));
}

Test(bits, walks_agree_when_batches_fly_together_on_ranks) {
    skip_optimiser();
    Outcome outcome = RUN_PARTICLES("walks", "--set", "histories=300", "--target", "cpu");
    const char *device = json_node_get_string(outcome_member(outcome, "device"));
    const char *packed = read_text(output_path("tallies.csv"));
    RUN_PARTICLES("walks", "--set", "histories=300", "--device", device, "--target", "gpu", "--schedule",
                  "refill,group=16", "--ranks", "2");
    cr_assert_str_eq(read_text(output_path("tallies.csv")), packed);
}

Test(bits, a_gpu_schedule_has_no_races) {
    assert_success(run_simulated(ARGS(koshi_path(), "run", everything, "--set", "histories=40", "--target", "gpu",
                                      "--schedule", "refill,group=8", "-o", scratch_path("out"))));
    cr_assert_str_empty(simulation_log());
}
