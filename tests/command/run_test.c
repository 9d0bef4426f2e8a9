// `koshi run`: usage, exit statuses, runs that fail, and the cache.
#include "support/support.h"

TestSuite(run, .init = quick_setup, .fini = support_teardown);

Test(run, misuse_has_status_2) {
    const char *model = scratch_write("m.koshi", "param depth = 1\nconst sizes = [1, 2]\nrun { }\n");
    assert_failure(RUN_KOSHI("rnu", model), 2, "did you mean 'run'?");
    assert_failure(RUN_KOSHI("run"), 2, "needs a model");
    assert_failure(RUN_KOSHI("run", model, "--jsno"), 2, "did you mean '--json'?");
    assert_failure(RUN_KOSHI("run", model, "--set", "dpeth=2"), 2, "did you mean 'depth'?");
    assert_failure(RUN_KOSHI("run", model, "--set", "depth=2.5"), 2, "an int");
    assert_failure(RUN_KOSHI("run", model, "--set", "sizes=[1]"), 2, "array of 2 ints");
    assert_failure(RUN_KOSHI("run", model, "--device", "no such card"), 2, "koshi devices");
    assert_failure(RUN_KOSHI("build", model), 2, "-o DIR");
    assert_failure(RUN_KOSHI("run", scratch_path("absent.koshi")), 1, "cannot read");
}

Test(run, no_device_says_what_to_install) {
    const char *model = scratch_write("m.koshi", "grid { cells = [2]; from = [0]; to = [1] }\nfield u = x\nrun { }\n");
    const char *no_drivers = text_of("OCL_ICD_VENDORS=%s", scratch_path(""));
    assert_failure(run_command(NULL, ARGS("env", no_drivers, koshi_path(), "run", model)), 3, "pocl-opencl-icd");
    assert_failure(run_command(NULL, ARGS("env", no_drivers, koshi_path(), "devices")), 3, "pocl-opencl-icd");
    assert_success(run_command(NULL, ARGS("env", no_drivers, koshi_path(), "build", model, "-o", scratch_path("b"))));
}

static const char failing[] = "param fault = 0\n"
                              "param n = 4\n"
                              "grid { cells = [n, n, n]; from = [0, 0, 0]; to = [4, 4, 4] }\n"
                              "const table = [1, 2, 3]\n"
                              "field height = ix == 2 and iy == 1 and iz == 3 ? 1e5 : 0.5\n"
                              "field k = 0\n"
                              "stencil square { height' = height^2 }\n"
                              "stencil look { k' = fault == 1 ? table[ix] : 6 // (ix - iy) }\n"
                              "run {\n"
                              "    if fault == 0 { advance(steps = 9) { square(); every(steps = 1) {\n"
                              "        record(\"rows\", corner = grid.at(height, [0, 0, 0]))\n"
                              "        write(\"frames\", height)\n"
                              "    } } }\n"
                              "    if fault <= 2 { look() }\n"
                              "    if fault == 3 { report(v = table[fault]) }\n"
                              "    if fault == 4 { report(v = grid.at(height, [1, 1, 4.1])) }\n"
                              "    if fault == 5 { dt = 5 - fault }\n"
                              "    if fault == 6 { report(v = grid.max(sqrt(height - 1))) }\n"
                              "    if fault == 7 { report(v = log(7.0 - fault)) }\n"
                              "    require(fault != 8, \"eight is 100%s wrong\")\n"
                              "}\n";

static Outcome run_failing(const char *setting) {
    return RUN_KOSHI("run", scratch_write("m.koshi", failing), "--set", setting, "--json", "-o", output_path(""));
}

Test(run, a_blow_up_is_located_and_keeps_its_frames) {
    Outcome outcome = run_failing("fault=0");
    assert_failure(outcome, 1, "'height' is infinite in cell [2, 1, 3] (x = 2.5, y = 1.5, z = 3.5) at step 3");
    assert_failure(outcome, 1, "fields not finite there: 'height'");
    cr_assert_str_empty(outcome.out);
    cr_assert_eq(netcdf_variable(output_path("frames.nc"), "height").count, 2 * 64);
    cr_assert_eq(csv_column(output_path("rows.csv"), "corner").count, 3);
    cr_assert_not(g_file_test(output_path("report.json"), G_FILE_TEST_EXISTS));
}

Test(run, faults_stop_the_run_at_their_line) {
    assert_failure(run_failing("fault=1"), 1, "m.koshi:8:40: error: this index is outside 0..3");
    assert_failure(run_failing("fault=2"), 1, "m.koshi:8:46: error: integer division by zero");
    assert_failure(run_failing("fault=3"), 1, "m.koshi:15:38: error: this index is outside 0..3");
    assert_failure(run_failing("fault=4"), 1, "z = 4.1 is outside the grid");
    assert_failure(run_failing("fault=5"), 1, "dt must be positive");
    assert_failure(run_failing("fault=6"), 1, "is NaN in cell [0, 0, 0]");
    assert_failure(run_failing("fault=7"), 1, "'v' is infinite");
    assert_failure(run_failing("fault=8"), 1, "m.koshi:20:5: error: eight is 100%s wrong\n        require(fault != 8");
}

Test(run, a_grid_too_large_is_refused_with_both_sizes) {
    Outcome outcome = run_failing("n=50000");
    assert_failure(outcome, 1, "50000 x 50000 x 50000");
    cr_assert(g_regex_match_simple("needs [0-9.]+ .B, but .* has [0-9.]+ .B", outcome.err, 0, 0), "%s", outcome.err);
}

Test(run, an_unwritable_directory_has_status_3) {
    const char *model = scratch_write("m.koshi", "run { }\n");
    assert_failure(RUN_KOSHI("run", model, "-o", text_of("%s/out", model)), 3, "m.koshi/out");
}

Test(run, an_edited_import_or_table_is_never_stale) {
    scratch_write("my models/m.koshi", "import \"./part.koshi\"\ngrid { cells = [2]; from = [0]; to = [1] }\n"
                                       "field u = start\nrun { report(total = grid.sum(u)) }\n");
    const char *const versions[][3] = {
        {"1", "5", "total = 12\n"}, {"2", "5", "total = 14\n"}, {"2", "6", "total = 16\n"}};
    for (size_t k = 0; k < G_N_ELEMENTS(versions); k++) {
        scratch_write("my models/part.koshi",
                      text_of("const start = %s + read(\"a b.csv\", \"v\")[0]", versions[k][0]));
        scratch_write("my models/a b.csv", text_of("v\n%s\n", versions[k][1]));
        const char *cache = text_of("XDG_CACHE_HOME=%s", scratch_path("my cache"));
        Outcome outcome = run_command(scratch_path("my models"), ARGS("env", cache, koshi_path(), "run", "m.koshi"));
        cr_assert_str_eq(assert_success(outcome).out, versions[k][2]);
    }
    cr_assert(g_file_test(scratch_path("my models/m.out/report.json"), G_FILE_TEST_EXISTS));
}

Test(run, a_long_run_shows_its_progress) {
    const char *model = scratch_write("m.koshi", "grid { cells = [256, 256]; from = [0, 0]; to = [1, 1] }\n"
                                                 "field u = x\nstencil s { u' = 1 - u }\n"
                                                 "run { advance(steps = 10^10) { s() } }\n");
    const char *command =
        "\"$0\" run \"$1\" 2>log & until grep -q left log || ! kill -0 $!; do sleep 0.2; done; kill $!; cat log";
    Outcome outcome = run_command(scratch_path(""), ARGS("sh", "-c", command, koshi_path(), model));
    cr_assert(g_regex_match_simple("\\[ +\\] +0% +step \\d+ +[0-9.]+ .cell/s +[0-9:]+ left", outcome.out, 0, 0), "%s",
              outcome.out);
}

// Ten megabytes of gauges, which is more than any device holds back at once.
Test(run, results_that_outgrow_their_room_all_arrive) {
    RUN_MODEL(scratch_write("m.koshi", "grid { cells = [4, 4, 4]; from = [0, 0, 0]; to = [4, 4, 4] }\n"
                                       "field u = [k + 0.0 for k in 0..40]\nstencil s { u' = u + 1 }\n"
                                       "run { advance(steps = 8000) { s(); every(steps = 1) {\n"
                                       "    record(\"rows\", last = grid.at(u, [1, 1, 1])[39])\n} } }\n"));
    Numbers rows = csv_column(output_path("rows.csv"), "last");
    cr_assert_eq(rows.count, 8000);
    for (size_t k = 0; k < rows.count; k++)
        cr_assert_eq(rows.at[k], 40.0 + (double)k);
}
