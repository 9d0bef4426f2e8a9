// Failures on several ranks: one message, a status, and the output so far.
#include "ranks/ways.h"

#include <glib/gstdio.h>

TestSuite(ranks_faults, .init = quick_setup, .fini = support_teardown, .timeout = 300);

// Its last cell, which the last rank has, goes wrong in step `spoilt` or `stray`.
static const char line[] =
    "param n = 12\n"
    "param steps = 20\n"
    "param spoilt = -1\n"
    "param stray = -1\n"
    "param gains = [1.0, 1.0]\n"
    "grid { cells = [n]; from = [0]; to = [1] }\n"
    "field u = x\n"
    "boundary u = u\n"
    "let last = ix == nx - 1\n"
    "stencil move { u' = last and step == spoilt ? sqrt(-u) : u@[-1] * gains[last and step == stray ? 2 * ix : 0] }\n"
    "run {\n"
    "    advance(steps = steps) {\n"
    "        move()\n"
    "        record(\"sums\", sum = grid.sum(u))\n"
    "        every(steps = 4) { write(\"frames\", u) }\n"
    "    }\n"
    "}\n";

static Outcome run_line(const char *ranks, const char *setting, const char *directory) {
    return RUN_KOSHI("run", scratch_write("line.koshi", line), "--ranks", ranks, "--set", setting, "-o",
                     scratch_path(directory));
}

Test(ranks_faults, a_fault_in_one_ranks_cell_is_told_and_kept_as_on_one_rank) {
    for (const char *const *setting = ARGS("spoilt=9", "stray=9"); *setting; setting++) {
        Outcome alone = run_line("1", *setting, "alone"), three = run_line("3", *setting, "three");
        assert_failure(three, 1, "line.koshi:");
        expect_told_once(three, alone.err);
        cr_expect_geq(csv_column(scratch_path("three/sums.csv"), "sum").count, 8);
        assert_success(run_command(NULL, ARGS("diff", "-r", scratch_path("alone"), scratch_path("three"))));
    }
}

Test(ranks_faults, too_many_ranks_and_bad_options_are_refused_once) {
    Outcome outcome = run_line("4", "n=3", "out");
    assert_failure(outcome, 1, "a grid of 3 cells can't be split among 4 ranks");
    expect_told_once(outcome, "4 ranks");
    const char *model = scratch_path("line.koshi");
    assert_failure(RUN_KOSHI("run", model, "--ranks", "2", "--split", "3"), 2, "does not make the 2 ranks");
    assert_failure(RUN_KOSHI("run", model, "--ranks", "2", "--split", "2x"), 2, "--split takes");
    assert_failure(RUN_KOSHI("run", model, "--ranks", "2", "--partition", "best"), 2, "curve, trees or eighths");
    assert_failure(RUN_KOSHI("run", model, "--ranks", "2", "--partition", "trees"), 2, "is for a refined grid");
    assert_failure(RUN_KOSHI("run", model, "--ranks", "0"), 2, "--ranks takes a number");
}

static const char *built_line(void) {
    assert_success(RUN_KOSHI("build", scratch_write("line.koshi", line), "-o", scratch_path("built")));
    assert_success(run_command(scratch_path("built"), ARGS("make", "-s", "CFLAGS=-O0")));
    return scratch_path("built/line");
}

Test(ranks_faults, a_failure_of_one_rank_alone_ends_all_with_its_message) {
    const char *program = built_line();
    Outcome outcome = run_command(scratch_path(""), ARGS("env", "OMPI_MCA_orte_execute_quiet=1", "mpirun",
                                                         "--oversubscribe", "--allow-run-as-root", "-n", "2", program,
                                                         ":", "-n", "1", program, "--device", "no such"));
    cr_expect_eq(outcome.status, 2);
    expect_told_once(outcome, "line: error: no OpenCL device matches 'no such'");
    cr_expect_null(strstr(assert_success(run_command(NULL, ARGS("ldd", program))).out, "libmpi"));
}

// Runs on two ranks until there are frames, and then does something to koshi or to mpirun and its ranks.
static Outcome disturb(const char *action) {
    const char *script = text_of("\"$0\" run \"$1\" --ranks 2 --set steps=100000000 -o out & koshi=$!\n"
                                 "until [ -n \"$(find out/frames.nc -size +40 2>/dev/null)\" ]; do\n"
                                 "    kill -0 $koshi || exit; sleep 0.1\n"
                                 "done\n"
                                 "children() { cat /proc/$1/task/*/children; }\n"
                                 "set -- $(children $(children $koshi))\n"
                                 "%s; wait $koshi",
                                 action);
    return run_command(scratch_path(""), ARGS("sh", "-c", script, koshi_path(), scratch_write("line.koshi", line)));
}

Test(ranks_faults, a_death_ends_all_with_a_message_and_leaves_readable_files) {
    assert_failure(disturb("kill -9 $2"), 3, "a rank was ended by signal 9");
    cr_expect(g_str_has_suffix(read_text(scratch_path("out/sums.csv")), "\r\n"));
    Numbers frames = netcdf_variable(scratch_path("out/frames.nc"), "u");
    cr_assert_gt(frames.count, 12 * 10);
    ASSERT_NEAR(frames.at[frames.count - 1], 0.5 / 12, 1e-7);
}

// The output's pipes close only when mpirun has gone.
Test(ranks_faults, the_ranks_end_when_koshi_is_killed) {
    cr_expect_eq(disturb("kill -9 $koshi").status, 128 + 9);
}

Test(ranks_faults, ranks_are_given_the_whole_list_of_drivers) {
    g_chmod(scratch_write("bin/mpirun", "#!/bin/sh\necho \"$@\"\n"), 0755);
    g_setenv("PATH", text_of("%s:%s", scratch_path("bin"), g_getenv("PATH")), true);
    g_setenv("OCL_ICD_FILENAMES", "first.so:second.so", true);
    Outcome outcome = assert_success(run_line("2", "n=12", "out"));
    cr_expect(strstr(outcome.out, " -x OCL_ICD_FILENAMES=first.so:second.so "), "%s", outcome.out);
}
