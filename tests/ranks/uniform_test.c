// Uniform grids on several ranks.
#include "fpga/emulator.h"
#include "ranks/ways.h"
#include "schedules/trial.h"

TestSuite(ranks_uniform, .init = quick_setup, .fini = support_teardown, .timeout = 600);

static int64_t count_of(Outcome outcome, const char *path) {
    return json_node_get_int(outcome_member(outcome, path));
}

// It reads a file, takes reductions and gauges, and writes frames, series and plots.
Test(ranks_uniform, the_tsunami_gives_the_same_files_in_less_memory_a_rank) {
    const char *const *tsunami =
        ARGS("dsl/examples/tsunami.koshi", "--set", "cells_per_degree=15.1", "--set", "duration=900");
    Outcome four = assert_same_on_ranks(tsunami, ARGS("--ranks 2", "--ranks 3 --split 3", "--ranks 4"));
    cr_expect_eq(count_of(four, "ranks.count"), 4);
    cr_expect_lt(count_of(four, "bytes.fields"), count_of(run_way(tsunami, "--ranks 1"), "bytes.fields") * 2 / 3);
}

#define DRIFT "tests/ranks/drift.koshi"

Test(ranks_uniform, deep_halos_cut_the_messages_and_change_no_bit) {
    Outcome shallow =
        assert_same_on_ranks(ARGS(DRIFT, "--schedule", "cpu,steps=1"), ARGS("--ranks 4 --split 2x2", "--ranks 2"));
    Outcome deep = assert_same_on_ranks(ARGS(DRIFT, "--schedule", "cpu,steps=8"), ARGS("--ranks 2"));
    // In each exchange, each of two ranks sends one message.
    ASSERT_NEAR((double)(count_of(shallow, "ranks.messages") - count_of(deep, "ranks.messages")), 2 * (48 - 48 / 8.0),
                4);
    cr_expect_eq(report_number(deep, "sum"), report_number(shallow, "sum"));
}

Test(ranks_uniform, a_halo_may_be_deeper_than_a_box) {
    assert_same_on_ranks(ARGS(DRIFT, "--schedule", "cpu,steps=8,initial=host", "--set", "cells=[3, 5]"),
                         ARGS("--ranks 3 --split 3", "--ranks 4 --split 1x4"));
}

Test(ranks_uniform, a_leapfrog_in_place_gives_the_bits_of_one_rank) {
    assert_same_on_ranks(ARGS("bench/models/sound.koshi", "--schedule", "cpu,steps=1,prefetch=false,initial=host",
                              "--set", "n=9", "--set", "steps=5"),
                         ARGS("--ranks 3 --split 3", "--ranks 4 --split 1x2x2"));
}

Test(ranks_uniform, each_rank_may_have_an_fpga) {
    NEED_EMULATOR();
    assert_same_on_ranks(ARGS(DRIFT, "--schedule", "chained,steps=5,tile=64"), ARGS("--ranks 2"));
}

ParameterizedTestParameters(ranks_uniform, random_models_give_the_bits_of_one_rank) {
    return seed_range(4);
}

ParameterizedTest(const int *seed, ranks_uniform, random_models_give_the_bits_of_one_rank) {
    static const char *const kinds[] = {"cpu", "tiled", "streamed", "cpu", "plain", "streamed"};
    const char *kind = kinds[*seed % 6];
    bool cpu = g_str_equal(kind, "cpu");
    Trial plain = trial_new(specimen_new(*seed, FAMILY_ANY), cpu ? "cpu" : "gpu", false);
    Trial shared[CPU_KINDS] = {cpu || g_str_equal(kind, "plain") ? plain : trial_with(plain, kind)};
    int count = cpu ? cpu_trials(plain, shared) : 1;
    for (int k = 0; k < count; k++)
        shared[k].ranks = 2 + *seed % 3;
    assert_same_bits(plain, shared, count);
}
