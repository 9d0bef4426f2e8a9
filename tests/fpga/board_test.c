// What needs no emulator: estimates, refusals and the calls of aoc.
#include "support/support.h"

#include <glib/gstdio.h>

TestSuite(fpga_boards, .init = support_setup, .fini = support_teardown);

#define TSUNAMI "tests/physics/hump.koshi"

static double number_after(const char *text, const char *words) {
    const char *place = strstr(text, words);
    cr_assert(place, "no '%s' in %s", words, text);
    return g_ascii_strtod(place + strlen(words), NULL);
}

Test(fpga_boards, the_default_chain_fills_the_board_and_no_estimate_beats_its_peak) {
    const char *small = assert_success(RUN_KOSHI("explain", TSUNAMI, "--target", "fpga")).out;
    const char *large = assert_success(RUN_KOSHI("explain", TSUNAMI, "--board", "stratix10", "--clock", "250")).out;
    double multipliers = number_after(small, "\nestimate  "), rate = number_after(small, "steps; ");
    cr_expect(multipliers > 1518 / 2.0 && multipliers < 1518, "%s", small);
    cr_expect_lt(rate, number_after(small, "steps=") * number_after(small, "cells=") * 236.11);
    cr_expect_gt(number_after(large, "steps; "), 1.5 * rate);
    cr_expect(strstr(large, "Stratix 10") && strstr(large, "at 250 MHz") &&
                  strstr(large, "wave_reader -> wave_stage") && strstr(large, "not results of synthesis"),
              "%s", large);
}

Test(fpga_boards, what_the_target_cannot_do_is_refused_with_its_cause) {
    assert_failure(RUN_KOSHI("explain", TSUNAMI, "--schedule", "chained,steps=40,cells=16"), 1, "of 1518 multipliers");
    assert_failure(RUN_KOSHI("explain", TSUNAMI, "--schedule", "chained,steps=8,tile=16"), 1, "wider than the margins");
    assert_failure(RUN_KOSHI("check", "dsl/examples/takeda.koshi", "--target", "fpga"), 1, "no particles");
    assert_failure(RUN_KOSHI("check", "dsl/examples/sod.koshi", "--target", "fpga"), 1, "needs a uniform grid");
    assert_failure(RUN_KOSHI("check", TSUNAMI, "--board", "cyclone"), 2, "there are arria10, stratix10");
    assert_failure(RUN_KOSHI("check", TSUNAMI, "--clock", "fast"), 2, "--clock takes megahertz");
    assert_failure(RUN_KOSHI("check", TSUNAMI, "--target", "fpga", "--schedule", "tiled"), 2, "not for the fpga");
    assert_failure(RUN_KOSHI("check", TSUNAMI, "--target", "gpu", "--schedule", "chained"), 2, "only for the fpga");
    g_setenv("KOSHI_EMULATOR", scratch_path("nowhere"), TRUE);
    if (!strstr(RUN_KOSHI("devices").out, "FPGA"))
        assert_failure(RUN_KOSHI("run", TSUNAMI, "--target", "fpga"), 3, "make emulator");
}

Test(fpga_boards, a_refusal_describes_the_smallest_design_and_a_way_out) {
    const char *art = "dsl/examples/art.koshi";
    Outcome refused = RUN_KOSHI("explain", art, "--target", "fpga", "--set", "precision=f64");
    assert_failure(refused, 1, "even with the smallest designs");
    cr_expect(number_after(refused.err, "(DSPs), ") < 2713 && strstr(refused.err, "--schedule plain"), "%s",
              refused.err);
    assert_success(RUN_KOSHI("explain", art, "--target", "fpga", "--set", "precision=f64", "--schedule", "plain"));
    assert_failure(RUN_KOSHI("explain", "dsl/examples/acoustic.koshi", "--schedule", "chained,tile=60000x60000"), 1,
                   "small enough for a chip");
}

Test(fpga_boards, an_early_design_leaves_room_for_a_large_one_after_it) {
    const char *model = scratch_write(
        "two.koshi", "grid { cells = [2048, 2048]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
                     "field u = x\n"
                     "stencil small { u' = u + 0.1 * (u@[1, 0] + u@[0, 1] - 2 * u) }\n"
                     "stencil large { u' = sum([sum([u@[i, j] * exp(-u@[j, i]) for i in -5..6]) for j in -5..6]) }\n"
                     "run { advance(steps = 100) { small() }; advance(steps = 100) { large() } }\n");
    const char *text = assert_success(RUN_KOSHI("explain", model, "--target", "fpga")).out;
    cr_expect_leq(number_after(text, "\nestimate  "), 0.85 * 1518, "%s", text);
    cr_expect_gt(number_after(text, "small: chained,steps="), 1, "%s", text);
    cr_expect(strstr(text, "kernels for halos"), "%s", text);
}

Test(fpga_boards, a_crowded_board_gives_up_no_speed_for_nothing) {
    const char *text =
        assert_success(RUN_KOSHI("explain", "dsl/examples/shadow.koshi", "--target", "fpga", "--set", "precision=f64"))
            .out;
    cr_expect_gt(number_after(text, " crossings; "), 10, "%s", text);
}

Test(fpga_boards, a_loop_that_spoils_the_pipeline_is_pointed_out) {
    const char *model = scratch_write("series.koshi", "param terms = 30\n"
                                                      "grid { cells = [9]; from = [0]; to = [1] }\n"
                                                      "field u = x\n"
                                                      "stencil add { u' = sum([u / k for k in 1..terms]) }\n");
    cr_expect(strstr(assert_success(RUN_KOSHI("explain", model, "--target", "fpga")).out, "add has a loop"));
    cr_expect(!strstr(assert_success(RUN_KOSHI("explain", TSUNAMI, "--target", "fpga")).out, "has a loop"));
}

Test(fpga_boards, the_makefile_calls_aoc) {
    const char *directory = scratch_path("built"), *aoc = scratch_write("aoc", "#!/bin/sh\necho \"$*\" >>calls\n");
    g_chmod(aoc, 0755);
    assert_success(RUN_KOSHI("build", "dsl/examples/heat.koshi", "--target", "fpga", "-o", directory));
    const char *use = text_of("AOC=%s", aoc);
    assert_failure(run_command(directory, ARGS("make", "report", "BOARD=a10gx", "AOC=no-such-aoc")), 2,
                   "no-such-aoc is not installed");
    assert_failure(run_command(directory, ARGS("make", "report", use)), 2, "Name the board");
    assert_success(run_command(directory, ARGS("make", "emulate", "report", "aocx", "BOARD=a10gx", "CFLAGS=-O0", use)));
    cr_expect_str_eq(read_text(scratch_path("built/calls")),
                     "-march=emulator -board=a10gx -DKOSHI_DEEP_CHANNELS=1 heat.cl -o images/emulated.aocx\n"
                     "-rtl -report -board=a10gx heat.cl -o images/heat.aocr\n"
                     "-board=a10gx heat.cl -o images/heat.aocx\n");
}
