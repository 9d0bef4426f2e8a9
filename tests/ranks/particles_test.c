// However the histories are shared out, every result and every message is that of one rank.
#include "ranks/ways.h"

TestSuite(ranks_particles, .init = quick_setup, .fini = support_teardown, .timeout = 300);

static const char *const everything = "tests/particles/everything.koshi";

Test(ranks_particles, every_kind_of_tally_has_the_bits_of_one_rank) {
    assert_same_on_ranks(ARGS(everything, "--set", "histories=3001"), ARGS("--ranks 2", "--ranks 3", "--ranks 4"));
}

// One rank's bank is in segments, and those of two are not.
Test(ranks_particles, a_large_bank_keeps_its_order_and_few_sites_travel) {
    enum { HISTORIES = 131100, GENERATIONS = 4, LEAST_SITE_BYTES = 12 };
    Outcome outcome = assert_same_on_ranks(ARGS(everything, "--set", "histories=131100"), ARGS("--ranks 2"));
    cr_assert_lt(json_node_get_int(outcome_member(outcome, "ranks.bytes")),
                 HISTORIES * GENERATIONS * LEAST_SITE_BYTES / 20);
}

Test(ranks_particles, a_gpu_schedule_has_the_bits_of_one_rank) {
    assert_same_on_ranks(ARGS(everything, "--set", "histories=701", "--target", "gpu", "--schedule", "refill,group=8"),
                         ARGS("--ranks 3"));
}

// Few histories have offspring, so whole ranks are without sites, and others feed several.
Test(ranks_particles, ranks_may_lack_sites_or_histories) {
    const char *model = scratch_write(
        "rare.koshi", "param histories = 3\n"
                      "param chance = 1.0\n"
                      "material gas { density = 1 }\n"
                      "geometry { from = [0]; to = [9]; sides = periodic; fill = gas }\n"
                      "particle { rate = matter.density; collide { if random() < chance { bank(1.5) }; kill() } }\n"
                      "source start { x = 9 * random() }\n"
                      "tally place { on = birth; score = x }\n"
                      "run { eigenvalue(start, histories, 12, 1) { record(\"places\", x = place.last) } }\n");
    assert_same_on_ranks(ARGS(model), ARGS("--ranks 4"));
    assert_same_on_ranks(ARGS(model, "--set", "histories=50", "--set", "chance=0.08"), ARGS("--ranks 4"));
}

Test(ranks_particles, scales_follow_the_scores_of_all_ranks) {
    assert_same_on_ranks(ARGS("tests/particles/scales.koshi"), ARGS("--ranks 3"));
}

Test(ranks_particles, particles_and_stencils_share_fields) {
    assert_same_on_ranks(ARGS("tests/particles/voxels.koshi"), ARGS("--ranks 3"));
}

Test(ranks_particles, long_histories_run_to_their_end) {
    assert_same_on_ranks(ARGS("tests/particles/long.koshi"), ARGS("--ranks 4"));
}

static const char *const rarely_fails =
    "param mistake = 0\n"
    "var armed = false\n"
    "material gas { density = 1 }\n"
    "geometry { from = [0]; to = [1]; sides = reflective; fill = gas }\n"
    "particle {\n"
    "    var doomed = false\n"
    "    rate = matter.density\n"
    "    collide { require(not doomed or mistake != 0, \"doomed\"); if not doomed or mistake != 1 { kill() } }\n"
    "}\n"
    "source start { x = random(); doomed = armed and x > 0.995 }\n"
    "tally place { on = birth; score = doomed and mistake == 2 ? log(-x) : x }\n"
    "run { fixed_source(start, 40, 90, max_events = 100000) { record(\"rows\", x = place.last); armed = batch > 2 } "
    "}\n";

Test(ranks_particles, a_fault_in_one_history_is_told_as_on_one_rank) {
    static const char *const causes[] = {"doomed (history", "has not ended after max_events", "is NaN, in batch"};
    const char *model = scratch_write("doomed.koshi", rarely_fails);
    for (int k = 0; k < 3; k++) {
        const char *mistake = text_of("mistake=%d", k);
        Outcome alone = RUN_KOSHI("run", model, "--set", mistake, "-o", scratch_path("alone")),
                shared = RUN_KOSHI("run", model, "--set", mistake, "-o", scratch_path("shared"), "--ranks", "4");
        assert_failure(alone, 1, causes[k]);
        cr_assert_eq(shared.status, alone.status);
        expect_told_once(shared, alone.err);
        cr_assert_str_eq(read_text(scratch_path("shared/rows.csv")), read_text(scratch_path("alone/rows.csv")));
    }
}
