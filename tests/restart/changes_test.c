// Resumed runs whose settings, text or data are not those of their checkpoint.
#include "restart/runs.h"
#include "support/refusals.h"

TestSuite(restart_changes, .init = quick_setup, .fini = support_teardown, .timeout = 600);

#define LINE "grid { cells = [8]; from = [0]; to = [8] }\n"

// Each step adds dt * kappa * gain * drag * bed * table[0] to u.
static const char product[] =
    LINE "param resume = false\nparam cfl = 1.0\nparam k0 = 1.0\nparam g0 = 1.0\nparam d0 = 1.0\n"
         "param u0 = 0.0\nparam laps0 = 0\nparam bonus = 0\nparam map = \"one/v.nc\"\nparam start = \"one/v.nc\"\n"
         "const table = read(\"table.csv\", \"v\")\n"
         "field kappa = k0\nfield drag = 0.0\nfield bed = read(map)\nfield u = u0 + read(start) - 1\n"
         "var gain = g0\nvar laps = laps0\n"
         "stencil prepare { drag' = d0 }\n"
         "stencil add { u' = u + dt * kappa * gain * drag * bed * table[0] }\n"
         "run {\n"
         "    let half = cfl / 2\n"
         "    dt = 2 * half\n"
         "    prepare()\n"
         "    if resume { load(\"state\") } else { laps += bonus }\n"
         "    advance(steps = 1) { add(); laps += 1 }\n"
         "    if not resume { save(\"state\") }\n"
         "    report(u = grid.max(u), t, laps)\n"
         "}\n";

static void make_map(const char *directory, int value) {
    assert_success(run_into(scratch_write("map.koshi", LINE "param v = 0\nrun { write(\"v\", v = v + 0 * x) }\n"),
                            directory, text_of("--set v=%d", value)));
}

static const char *edited(const char *text, const char *part, const char *replacement) {
    g_autoptr(GString) changed = g_string_new(text);
    cr_assert_gt(g_string_replace(changed, part, replacement, 0), 0);
    return scratch_write("m.koshi", changed->str);
}

static Outcome resume(const char *options) {
    return run_into(scratch_path("m.koshi"), "out", text_of("--set resume=true %s", options));
}

static void start_product(const char *text, const char *options) {
    make_map("one", 1);
    scratch_write("table.csv", "v\n1\n");
    assert_success(run_into(scratch_write("m.koshi", text), "out", options));
}

Test(restart_changes, what_is_settled_before_the_load_takes_the_new_settings_and_data) {
    start_product(product, "");
    make_map("other", 11);
    scratch_write("table.csv", "v\n13\n");
    const char *options = "--set cfl=2 --set k0=3 --set g0=5 --set d0=7 --set map=";
    for (const char *const *ranks = ARGS("1", "2"); *ranks; ranks++) {
        Outcome outcome = resume(text_of("%s%s --ranks %s", options, scratch_path("other/v.nc"), *ranks));
        cr_expect_eq(report_number(assert_success(outcome), "u"), 1 + 2 * 3 * 5 * 7 * 11 * 13);
        cr_expect_eq(report_number(outcome, "t"), 3);
        assert_failure(outcome, 0, "changed since the checkpoint: table, the data of bed\n");
        assert_failure(outcome, 0, "not the checkpoint's: dt, kappa, drag, bed, gain\n");
    }
}

Test(restart_changes, what_acts_only_before_the_checkpoint_is_refused_by_name) {
    start_product(product, "--set u0=4");
    make_map("same", 1);
    make_map("other", 2);
    expect_stop(resume("--set u0=5"), "state.nc", "the change to u0 can't be applied");
    expect_stop(resume("--set u0=4 --set laps0=1 --set bonus=1"), "state.nc",
                "laps0, bonus can't be applied, as it acts only on the initial value of laps,");
    expect_stop(resume(text_of("--set start=%s", scratch_path("other/v.nc"))), "state.nc", "the data of u can't be");
    Outcome moved = assert_success(resume(text_of("--set start=%s", scratch_path("same/v.nc"))));
    cr_expect_eq(report_number(moved, "u"), 4 + 2);
    assert_failure(moved, 0, "although their initial ones have changed: u\n"); // as u0 has its default again
}

Test(restart_changes, edits_are_named_and_reset_no_state) {
    start_product(product, "");
    edited(product, "u' = u + dt", "u' = u   +   # a comment\n dt");
    cr_expect_null(strstr(assert_success(resume("")).err, "changed"));
    edited(product, "    prepare()\n", "");
    Outcome outcome = assert_success(resume("--set k0=2"));
    cr_expect_eq(report_number(outcome, "u"), 1 + 2);
    assert_failure(outcome, 0, "changed since the checkpoint: run\n");
    edited(product, "stencil add { u' = u +", "field spare = 0.0\nstencil add { spare' =");
    expect_stop(resume(""), "state.nc", "it has no 'field.spare'");
    edited(product, "stencil add { u' = u + dt * kappa", "stencil add { kappa' = dt * kappa");
    cr_expect_eq(report_number(assert_success(resume("--set u0=9")), "u"), 1);
}

Test(restart_changes, a_refined_grid_names_the_data_that_it_reads_anew) {
    const char *model = LINE "param resume = false\nfield bed = read(\"one/v.nc\")\nfield u = 0.0\n"
                             "refine { levels = 1; block = 4; subcycle = false; target = x < 2 ? 1 : 0 }\n"
                             "stencil add { u' = u + bed }\n"
                             "run { if resume { load(\"state\") }; add(); save(\"state\"); report(u = grid.max(u)) }\n";
    start_product(model, "");
    make_map("one", 5);
    Outcome outcome = assert_success(resume(""));
    cr_expect_eq(report_number(outcome, "u"), 1 + 5);
    assert_failure(outcome, 0, "the data of bed\nm: these take this run's values, not the checkpoint's: bed\n");
}

Test(restart_changes, a_run_that_loads_only_to_compare_gets_the_checkpoints_values) {
    const char *model = scratch_write("m.koshi", LINE "param resume = false\nparam n = 2\nfield u = 0.0\n"
                                                      "stencil add { u' = u + 1 }\n"
                                                      "run { for k in 0..n { add() }\n"
                                                      "    if resume { load(\"state\") } else { save(\"state\") }\n"
                                                      "    report(u = grid.max(u)) }\n");
    assert_success(run_into(model, "out", ""));
    cr_expect_eq(report_number(assert_success(resume("--set n=5")), "u"), 2);
}

Test(restart_changes, tallies_never_mix_two_problems) {
    const char *reactor = read_text("tests/restart/reactor.koshi");
    const char *model = edited(reactor, "majorant = 1.0 }", "majorant = 1.0 }\nparam length = 6.0");
    edited(read_text(model), "[6 * random()", "[length * random()");
    assert_failure(run_into(model, "out", "--set fail_at=7"), 1, "broken off");
    assert_failure(resume("--set length=3"), 1, "the change to length can't be applied, as the tallies would mix");
}

static const char host[] = "#include \"m.h\"\n#include <assert.h>\n#include <stdio.h>\n"
                           "static double run(const char *resume, double *kappa) {\n"
                           "    m_model *m = m_create();\n"
                           "    double u[2];\n"
                           "    assert(!m_set(m, \"resume\", resume) && (!kappa || !m_put(m, \"kappa\", kappa, 2)));\n"
                           "    assert(!m_run(m) && !m_get(m, \"u\", u, 2));\n"
                           "    fputs(m_notes(m), stderr);\n"
                           "    m_destroy(m);\n"
                           "    return u[0];\n"
                           "}\n"
                           "int main(void) {\n"
                           "    printf(\"%g\", run(\"false\", (double[]){2, 2}));\n"
                           "    printf(\" %g\", run(\"true\", NULL));\n"
                           "    printf(\" %g\", run(\"true\", (double[]){10, 10}));\n"
                           "    printf(\" %g\", run(\"false\", NULL));\n"
                           "}\n";

Test(restart_changes, a_host_program_keeps_what_it_puts_and_hears_what_is_moved) {
    const char *model = scratch_write("m.koshi", "grid { cells = [2]; from = [0]; to = [1] }\nparam resume = false\n"
                                                 "field kappa = 1.0\nfield u = 0.0\nstencil add { u' = u + kappa }\n"
                                                 "run { if resume { load(\"state\") }; add(); save(\"state\") }\n");
    assert_success(RUN_KOSHI("build", model, "-o", scratch_path("built")));
    scratch_write("built/host.c", host);
    assert_success(run_command(scratch_path("built"), ARGS("make", "host")));
    Outcome outcome = assert_success(run_command(scratch_path("built"), ARGS("./host")));
    cr_expect_str_eq(outcome.out, "2 4 14 1");
    assert_failure(outcome, 0, "moved m.out/state.nc aside to m.out/earlier-1");
    cr_expect_eq(netcdf_variable(scratch_path("built/m.out/earlier-1/state.nc"), "field.u").at[0], 14);
}

Test(restart_changes, an_initial_setting_may_be_left_out_of_one_resumed_run_and_given_to_the_next) {
    scratch_write("m.koshi", LINE "param resume = false\nparam u0 = 1.0\nfield u = u0\nstencil add { u' = u + 1 }\n"
                                  "run { if resume { load(\"state\") }; advance(steps = 1) { add() }\n"
                                  "      save(\"state\"); report(u = grid.max(u)) }\n");
    assert_success(run_into(scratch_path("m.koshi"), "out", "--set u0=10"));
    assert_success(resume(""));
    cr_expect_eq(report_number(assert_success(resume("--set u0=10")), "u"), 13);
    expect_stop(resume("--set u0=1"), "state.nc", "the change to u0 can't be applied");
}
