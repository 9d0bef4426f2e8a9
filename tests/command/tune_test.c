// koshi tune, and the files that it keeps. What wins is up to the machine, so no test depends on that.
#include "support/support.h"

#include <glib/gstdio.h>

TestSuite(tune, .init = quick_setup, .fini = support_teardown);

static const char rod[] = "param n = 4000\n"
                          "grid { cells = [n]; from = [0]; to = [1] }\n"
                          "field u = sin(40 * x)\n"
                          "boundary u = u\n"
                          "stencil mix { u' = (u@[1] + u + u@[-1]) / 3 }\n"
                          "run { advance(steps = 200) { mix() }; write(\"end\", u); report(peak = grid.max(u)) }\n";

static const char *kept_path(Outcome outcome) {
    const char *path = strstr(outcome.out, "kept in ");
    cr_assert(path, "%s", outcome.out);
    return g_strchomp(keep(g_strdup(path + strlen("kept in "))));
}

static const char *explained(const char *model, const char *setting) {
    return assert_success(RUN_KOSHI("explain", model, "--target", "cpu", "--set", setting)).out;
}

static void rewrite(const char *path, const char *text, const char *pattern, const char *replacement) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    cr_assert(g_regex_match(regex, text, 0, NULL), "no %s in %s", pattern, text);
    cr_assert(
        g_file_set_contents(path, keep(g_regex_replace_literal(regex, text, -1, 0, replacement, 0, NULL)), -1, NULL));
}

Test(tune, run_and_build_use_what_is_kept_and_anything_unsound_is_a_miss) {
    const char *model = scratch_write("rod.koshi", rod), *odd = "cpu,steps=3,tile=48,prefetch=false";
    const char *path = kept_path(assert_success(RUN_KOSHI("tune", model, "--target", "cpu", "--budget", "0.1")));
    cr_expect_not(g_file_test("rod.out", G_FILE_TEST_EXISTS));
    rewrite(path, read_text(path), "cpu,.*", odd);
    const char *sound = read_text(path);
    cr_expect_str_eq(json_node_get_string(outcome_member(RUN_MODEL(model, "--target", "cpu"), "schedule")), odd);
    assert_success(RUN_KOSHI("build", model, "--target", "cpu", "-o", scratch_path("built")));
    cr_expect(strstr(read_text(scratch_path("built/rod.c")), odd));
    cr_expect(strstr(explained(model, "n=9000"), "tuned     mix"));
    cr_expect_null(strstr(explained(model, "n=90000"), odd), "for a grid of another size");
    cr_expect_null(strstr(RUN_KOSHI("explain", model, "--schedule", "auto").out, odd));

    const char *const damage[][2] = {{"version=1", "version=2"}, {"steps=3", "steps=0"}, {odd, "tiled"}, {"(?s).+", ""},
                                     {"(?s)48,prefetch.*", ""},  {"\\[cells", "\xff"}};
    for (size_t k = 0; k < G_N_ELEMENTS(damage); k++) {
        rewrite(path, sound, damage[k][0], damage[k][1]);
        Outcome outcome = assert_success(RUN_KOSHI("explain", model, "--target", "cpu"));
        cr_expect(!strstr(outcome.out, "tuned") && !*outcome.err, "%s%s", outcome.out, outcome.err);
    }
    g_file_set_contents(path, sound, -1, NULL);
    rewrite(model, rod, "/ 3", "/ (3 + u * u)");
    cr_expect_null(strstr(explained(model, "n=4000"), odd), "for an edited stencil");
}

// A C compiler that is sound for the two baselines. Then it spoils every variant: one fails, and the next is wrong.
static const char spoiler[] = "#!/bin/sh\n"
                              "case \"$*\" in *' -c '*)\n"
                              "    echo >>\"$0.count\"; count=$(wc -l <\"$0.count\")\n"
                              "    [ \"$count\" != 3 ] || exit 1\n"
                              "    if [ \"$count\" -gt 3 ]; then\n"
                              "        sed -i 's/sin(/cos(/' rod.cl; make -s rod.cl.inc\n"
                              "    fi\n"
                              "esac\n"
                              "exec cc \"$@\"\n";

Test(tune, variants_that_fail_or_change_a_bit_are_refused) {
    g_autoptr(GString) text = g_string_new(rod);
    g_string_replace(text, "+ u +", "+ sin(u) +", 1);
    const char *model = scratch_write("rod.koshi", text->str), *compiler = scratch_write("cc", spoiler);
    g_chmod(compiler, 0755);
    g_setenv("CC", compiler, TRUE);
    Outcome outcome;
    // The budget is in seconds, so a busy machine needs more of it to reach the second variant.
    for (int budget = 12; budget < 200; budget *= 3) {
        g_remove(scratch_path("cc.count"));
        outcome = assert_success(RUN_KOSHI("tune", model, "--target", "cpu", "--budget", text_of("%d", budget)));
        if (strstr(outcome.err, "bits differ"))
            break;
    }
    cr_expect(strstr(outcome.err, "refused: koshi: error: the C compiler"), "%s", outcome.err);
    cr_expect(strstr(outcome.err, "refused: its bits differ") && !strstr(outcome.err, "best so far"), "%s",
              outcome.err);
}

// The second stencil has a wrong kernel, and first runs long after the first one's bits have been compared.
Test(tune, a_part_that_runs_late_is_compared_too_and_one_that_never_runs_is_left) {
    const char *model =
        scratch_write("rod.koshi", "param last = 0\ngrid { cells = [64]; from = [0]; to = [1] }\nfield u = x\n"
                                   "stencil warm { u' = u + 1 }\nstencil late { u' = sin(u) }\n"
                                   "run { for k in 0..40 { warm() }; for k in 0..last { late() } }\n");
    const char *compiler = scratch_write("cc", "#!/bin/sh\n"
                                               "case \"$*\" in *' -c '*) ! grep -q 'late: cpu' rod.cl || sed -i "
                                               "'s/sin(/cos(/' rod.cl; make -s rod.cl.inc\nesac\n"
                                               "exec cc \"$@\"\n");
    g_chmod(compiler, 0755);
    g_setenv("CC", compiler, TRUE);
    assert_failure(RUN_KOSHI("tune", model, "--target", "cpu", "--budget", "0.1", "--set", "last=3"), 3,
                   "does not give the bits of plain");
    Outcome outcome = assert_success(RUN_KOSHI("tune", model, "--target", "cpu", "--budget", "0.1"));
    cr_expect(strstr(outcome.err, "late does not run"), "%s", outcome.err);
}

// A batch is flown many times, which must leave no trace in the digest.
Test(tune, particles_are_timed_by_their_batches_and_keep_their_bits) {
    const char *model = scratch_write(
        "glow.koshi", "material fog { extinction = 2.0 }\n"
                      "geometry { from = [0, 0, 0]; to = [1, 1, 1]; x = vacuum; y = vacuum; z = vacuum; fill = fog }\n"
                      "particle { rate = matter.extinction; collide { weight *= 0.5 } }\n"
                      "source lamp { position = [0.5, 0.5, 0.5]; direction = [1, 0, 0] }\n"
                      "grid { cells = [64]; from = [0]; to = [1] }\nfield heat = 0.0\n"
                      "tally heating { into = heat; score = weight }\nstencil cool { heat' = heat / 2 }\n"
                      "run { fixed_source(lamp, 10, 1); fixed_source(lamp, 2000, 3); for k in 0..100 { cool() } }\n");
    Outcome outcome = assert_success(RUN_KOSHI("tune", model, "--target", "cpu", "--budget", "0.1"));
    cr_expect(g_regex_match_simple("particles: refill.*\n  [1-9.0]+ [MG] histories/s, against", outcome.out, 0, 0),
              "%s", outcome.out);
    cr_expect(g_regex_match_simple("cool: cpu.*\n  .*cell/s", outcome.out, 0, 0), "timed by its own work: %s",
              outcome.out);
}

Test(tune, each_precision_keeps_its_own_schedules) {
    const char *model = scratch_write("rod.koshi", rod);
    assert_success(RUN_KOSHI("tune", model, "--budget", "0.1"));
    const char *kept =
        read_text(kept_path(assert_success(RUN_KOSHI("tune", model, "--budget", "0.1", "--set", "precision=f64"))));
    cr_expect(strstr(kept, "mix.f32.") && strstr(kept, "mix.f64."), "%s", kept);
}

Test(tune, what_cannot_be_tuned_is_refused) {
    const char *model = scratch_write("rod.koshi", rod);
    assert_failure(RUN_KOSHI("tune", scratch_write("none.koshi", "run { report(a = 1) }\n")), 1, "nothing to tune");
    assert_failure(RUN_KOSHI("tune", model, "--budget", "soon"), 2, "--budget takes seconds");
    assert_failure(RUN_KOSHI("tune", model, "--set", "n=9000000000"), 1, "cells");
}
