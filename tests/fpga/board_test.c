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
