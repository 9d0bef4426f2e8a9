// A run that fails some way past its checkpoint, and is resumed, against one that never stopped.
#include "fpga/emulator.h"
#include "restart/runs.h"

#include <stdio.h>

#define MIXER "tests/restart/mixer.koshi"
#define WANDERER "tests/restart/wanderer.koshi"
#define REACTOR "tests/restart/reactor.koshi"

TestSuite(restart, .init = quick_setup, .fini = support_teardown, .timeout = 600);

static void break_off(const char *model, const char *options) {
    assert_failure(run_into(model, "out", options), 1, "broken off");
}

static Outcome resume(const char *model, const char *options) {
    return run_into(model, "out", text_of("--set resume=true %s", options));
}

// As a kill in the middle of a write leaves it.
static void tear(const char *name) {
    FILE *file = fopen(scratch_path(name), "a");
    cr_assert(file && fputs("1.25,3.", file) >= 0 && fclose(file) == 0);
}

Test(restart, a_uniform_grid_goes_on_under_any_schedule_and_rank_count) {
    Outcome unbroken = run_into(MIXER, "whole", "--schedule plain");
    break_off(MIXER, "--set fail_at=12 --schedule cpu,steps=2,inplace=true,hoist=1");
    tear("out/series.csv");
    tear("out/frames.nc");
    break_off(MIXER, "--set resume=true --set fail_at=20 --schedule plain --ranks 3");
    assert_as_unbroken(resume(MIXER, "--schedule cpu,steps=2,inplace=true,hoist=1"), unbroken);
}

Test(restart, a_run_that_is_over_takes_no_further_step) {
    Outcome unbroken = run_into(MIXER, "whole", "--schedule plain");
    assert_success(run_into(MIXER, "out", "--schedule plain"));
    Outcome resumed = resume(MIXER, "--schedule plain");
    assert_as_unbroken(resumed, unbroken);
    cr_expect_eq(json_node_get_int(outcome_member(resumed, "work.cell_updates")), 18 * 6); // before the load
    cr_expect(strstr(resumed.err, "at step 21, t = 2.1; params that differ from its run's: resume\n"), "%s",
              resumed.err);
}

Test(restart, a_subcycled_forest_goes_on_with_its_mesh_and_its_patience) {
    Outcome unbroken = run_into(WANDERER, "whole", "");
    break_off(WANDERER, "--set fail_at=8");
    break_off(WANDERER, "--set resume=true --set fail_at=12 --ranks 3");
    assert_failure(resume(WANDERER, "--set levels=1"), 1, "its mesh is finer than this run's 'levels'");
    assert_as_unbroken(resume(WANDERER, ""), unbroken);
}

Test(restart, batches_go_on_with_their_bank_and_their_tallies) {
    Outcome unbroken = run_into(REACTOR, "whole", "");
    break_off(REACTOR, "--set fail_at=5 --set batches=6");
    assert_failure(resume(REACTOR, "--set histories=300"), 1, "saved with histories = 301, but this run has 300");
    break_off(REACTOR, "--set resume=true --set fail_at=11 --ranks 3");
    assert_failure(resume(REACTOR, "--set batches=8"), 1, "saved after batch 9, but this run has 8 batches");
    break_off(REACTOR, "--set resume=true --set fail_at=106 --schedule plain");
    assert_failure(resume(REACTOR, "--set skips=false"), 1, "a resumed run must skip this one");
    assert_as_unbroken(resume(REACTOR, ""), unbroken);
}

Test(restart, rays_keep_their_scales_and_stencils_their_random_numbers) {
    const char *lamp = "tests/restart/lamp.koshi";
    Outcome unbroken = run_into(lamp, "whole", "--schedule plain");
    break_off(lamp, "--set fail_at=4 --schedule plain");
    assert_as_unbroken(resume(lamp, "--schedule plain"), unbroken);
}

Test(restart, a_field_of_more_than_16_megabytes_goes_in_pieces) {
    Outcome outcome = RUN_MODEL(
        scratch_write("large.koshi",
                      "grid { cells = [170, 160, 161]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
                      "let number = ix + nx * (iy + ny * iz)\nfield k = number\n"
                      "stencil wipe { k' = -1 }\n"
                      "run { save(\"state\"); wipe(); load(\"state\"); report(right = grid.sum(k == number)) }\n"),
        "--schedule", "plain");
    cr_expect_eq(report_number(outcome, "right"), 170 * 160 * 161);
    Numbers stored = netcdf_variable(output_path("state.nc"), "field.k");
    cr_expect_eq(stored.at[stored.count - 2], 170 * 160 * 161 - 2);
}

// libnetcdf writes a header of over 64 KB in whole buffers, and so past the end of the data.
Test(restart, a_checkpoint_with_a_long_header_ends_in_its_checksum) {
    g_autoptr(GString) text = g_string_new("run { save(\"state\"); v = 2; load(\"state\"); report(v) }\nvar v = 1\n");
    for (int k = 0; k < 300; k++)
        g_string_append_printf(text, "param p%0200d = 0\n", k);
    cr_expect_eq(report_number(RUN_MODEL(scratch_write("long.koshi", text->str)), "v"), 1);
}

Test(restart, a_chain_on_an_fpga_goes_on) {
    NEED_EMULATOR();
    const char *fpga = "--target fpga --device FPGA --schedule chained,steps=2";
    Outcome unbroken = run_into(ROD, "whole", fpga);
    assert_success(run_into(ROD, "out", text_of("%s --set steps=10", fpga)));
    assert_as_unbroken(resume(ROD, fpga), unbroken);
}

Test(restart, a_loop_may_load_again_and_again_and_keep_its_rows) {
    RUN_MODEL(scratch_write("study.koshi",
                            "grid { cells = [4]; from = [0]; to = [1] }\nfield u = 1.0\nvar gain = 1\n"
                            "stencil grow { u' = u * gain }\n"
                            "run {\n    gain = 2\n    advance(steps = 3) { grow() }\n    save(\"base\")\n"
                            "    for k in 1..4 {\n        load(\"base\")\n        gain += k\n"
                            "        advance(steps = 2) { grow() }\n"
                            "        record(\"study\", mean = grid.mean(u), step)\n    }\n}\n"));
    cr_expect_str_eq(read_text(output_path("study.csv")), "t,mean,step\r\n5,72,5\r\n5,128,5\r\n5,200,5\r\n");
}

// The files in version1 were saved by Koshi 0.1.0, and are never to be made again. Devices may round differently.
static void expect_fixture_goes_on(const char *name, const char *options, const char *const *values, double tolerance) {
    const char *model = text_of("tests/restart/%s.koshi", name);
    assert_success(run_command(
        NULL, ARGS("install", "-D", text_of("tests/restart/version1/%s.nc", name), scratch_path("out/state.nc"))));
    Outcome resumed = assert_success(resume(model, options)), unbroken = run_into(model, "whole", options);
    cr_expect(strstr(resumed.err, "series.csv is not there to be continued"), "%s", resumed.err);
    for (; *values; values++)
        ASSERT_NEAR(report_number(resumed, *values), report_number(unbroken, *values),
                    tolerance * fabs(report_number(unbroken, *values)));
    assert_success(run_command(scratch_path(""), ARGS("rm", "-r", "out", "whole")));
}

// The release measured from 0, and a longer box has no origin either.
Test(restart, banked_vars_that_hold_far_values_are_loaded_whatever_their_bases_were) {
    const char *model = "tests/restart/outpost.koshi";
    static const char *const runs[][2] = {
        {NULL, ""}, {"", ""}, {"", "--set corner=999"}, {"", "--set reach=900"}, {"--set reach=900", ""}};
    assert_success(
        run_command(NULL, ARGS("install", "-D", "tests/restart/version1/outpost.nc", scratch_path("out/state.nc"))));
    for (size_t k = 0; k < G_N_ELEMENTS(runs); k++) {
        if (runs[k][0])
            assert_success(run_into(model, "out", runs[k][0]));
        Numbers offsets = report_array(assert_success(resume(model, runs[k][1])), "offsets");
        ASSERT_NEAR(offsets.at[0], 0.25, 1e-3);
        ASSERT_NEAR(offsets.at[1], 0.5, 1e-3);
    }
}

Test(restart, checkpoints_of_version_1_still_load) {
    expect_fixture_goes_on("mixer", "--schedule plain", ARGS("t", "stirs", "mass", "count"), 1e-4);
    expect_fixture_goes_on("wanderer", "", ARGS("t", "cells", "moment"), 1e-4);
    expect_fixture_goes_on("reactor", "", ARGS("k"), 0.1);
}
