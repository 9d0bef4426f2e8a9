// `read` in time, as means, beyond a file's edge and without coordinates; and the clock and names of many shots.
#include "support/support.h"

TestSuite(changing_data, .init = quick_setup, .fini = support_teardown);

static void make_netcdf(const char *name, const char *body) {
    assert_success(run_command(scratch_path(""), ARGS("ncgen", "-k", "nc4", "-o", name,
                                                      scratch_write("made.cdl", text_of("netcdf made { %s }", body)))));
}

// The rain is (1 + x) times the seconds that have passed, from 60 to 420.
static void make_rain(const char *times) {
    make_netcdf("rain.nc",
                text_of("dimensions: time = 4; x = 2; variables: double time(time); double x(x); float rain(time, x);"
                        "time:units = \"minutes since 2011-03-11\"; data: time = %s; x = -1, 5;"
                        "rain = 0, 360, 0, 720, 0, 1440, 0, 2520;",
                        times));
}

static const char shots[] =
    "param resume = false; param last = 2\n"
    "grid { cells = [32]; from = [0]; to = [4] }\n"
    "field depth = 0.0; field drawn = 0.0; boundary depth = depth; var done = 0; var draws = [0.0, 0.0]\n"
    "field first = read(\"rain\" + \".nc\", time = 90) / (1 + x); %s\n"
    "stencil fall { depth' = depth + dt * read(\"rain.nc\", time = t + dt / 2) / (1 + x); drawn' = random() }\n"
    "run { dt = 7.5; if resume { load(\"state\") }\n"
    "      for shot in done..last {\n"
    "          t = 0; step = 0; depth' = 0\n"
    "          advance(until = 480) { fall(); every(time = 120) { record(\"shot\" + shot, top = grid.max(depth)) } }\n"
    "          draws[shot] = grid.mean(drawn); done = shot + 1; save(\"state\") }\n"
    "      report(draws, step, lows = [grid.min(first), grid.min(depth)]) }";

static void assert_rained(Outcome outcome) {
    const double all = 60 * 60 + (420 * 420 - 60 * 60) / 2.0 + 420 * 60;
    ASSERT_NEAR(report_array(outcome, "lows").at[0], 90, 1e-4);
    ASSERT_NEAR(report_array(outcome, "lows").at[1], all, 1e-6 * all);
    ASSERT_NEAR(report_number(outcome, "step"), 64, 0);
    cr_assert_neq(report_array(outcome, "draws").at[0], report_array(outcome, "draws").at[1]);
    for (int shot = 0; shot < 2; shot++) {
        Numbers top = csv_column(output_path(text_of("shot%d.csv", shot)), "top");
        cr_assert_eq(top.count, 4);
        ASSERT_NEAR(top.at[3], all, 1e-6 * all);
    }
}

Test(changing_data, each_shot_integrates_the_frames_and_draws_afresh_and_resumes) {
    make_rain("1, 2, 4, 7");
    const char *model = scratch_write("m.koshi", text_of(shots, ""));
    Outcome whole = RUN_MODEL(model);
    assert_rained(whole);
    RUN_MODEL(model, "--set", "last=1");
    Outcome resumed = RUN_MODEL(model, "--set", "resume=true");
    assert_rained(resumed);
    cr_assert_eq(report_array(resumed, "draws").at[1], report_array(whole, "draws").at[1]);
    make_rain("1, 2, 2, 7");
    assert_failure(RUN_KOSHI("run", model, "-o", scratch_path("other")), 1, "frame 2 is at 2, after one at 2");
}

Test(changing_data, frames_serve_each_level_of_a_refined_grid_on_ranks) {
    make_rain("1, 2, 4, 7");
    const char *refine = "refine { levels = 1; block = 8; subcycle = true; target = x < 1 ? 1 : 0 }";
    assert_rained(RUN_MODEL(scratch_write("m.koshi", text_of(shots, refine)), "--ranks", "2"));
}

// The value in row j and column i is i + 4 j.
static void make_npy(const char *name, const char *description, const void *values, size_t size) {
    GString *bytes = g_string_new_len("\x93NUMPY\1\0\x76\0", 10);
    g_string_append_printf(bytes, "%-117s\n", description);
    g_string_append_len(bytes, values, (gssize)size);
    cr_assert(g_file_set_contents(scratch_path(name), bytes->str, (gssize)bytes->len, NULL));
    g_string_free(bytes, TRUE);
}

Test(changing_data, arrays_without_coordinates_fit_the_grid_and_means_keep_the_total) {
    make_npy("rows.npy", "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 4), }",
             (float[]){0, 1, 2, 3, 4, 5, 6, 7}, 32);
    make_npy("columns.npy", "{'descr': '>i2', 'fortran_order': True, 'shape': (1, 2, 4), }",
             "\0\0\xFF\xFC\xFF\xFF\xFF\xFB\xFF\xFE\xFF\xFA\xFF\xFD\xFF\xF9", 16);
    make_npy("turned.npy", "{'descr': '|u1', 'fortran_order': False, 'shape': (4, 2), }", "01234567", 8);
    make_npy("short.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 4), }", "01234567", 8);
    make_netcdf("bare.h5", "dimensions: a = 2; b = 4; x = 4; y = 2; variables: int plain(a, b); int named(x, y);"
                           "data: plain = 0, 1, 2, 3, 4, 5, 6, 7; named = 0, 4, 1, 5, 2, 6, 3, 7;");
    scratch_write("fine.asc",
                  "ncols 6\nnrows 3\nxllcorner 0\nyllcorner 0\ncellsize 1\n9 0 0 0 0 0\n0 0 0 0 1 0\n0 0 0 0 0 17\n");
    const char *model = scratch_write(
        "m.koshi",
        "param file = \"rows\"; grid { cells = [4, 2]; from = [0, 0]; to = [12, 6] }\n"
        "field error = abs([read(file + \".npy\"), -read(\"columns.npy\"), read(\"bare.h5\", \"plain\"),\n"
        "                   read(\"bare.h5\", \"named\")] - (ix + 4 * iy))\n"
        "field maps = [read(\"fine.asc\", outside = -1), read(\"fine.asc\", outside = 0, average = true)]\n"
        "run { report(error = grid.max(max(error)), picked = grid.sum(maps[0]), total = grid.integral(maps[1])) }");
    Outcome outcome = RUN_MODEL(model);
    ASSERT_NEAR(report_number(outcome, "error"), 0, 0);
    ASSERT_NEAR(report_number(outcome, "picked"), 1 - 6, 0);
    ASSERT_NEAR(report_number(outcome, "total"), 27, 1e-5);
    assert_failure(run_koshi_in(scratch_path(""), ARGS("run", model, "--set", "file=turned")), 1,
                   "(2, 4), but it is (4, 2)");
    assert_failure(run_koshi_in(scratch_path(""), ARGS("run", model, "--set", "file=short")), 1,
                   "short.npy is cut short");
}

Test(changing_data, computed_names_make_more_files_than_may_be_open) {
    const char *model = scratch_write(
        "m.koshi", "run { for turn in 0..2 { for k in 0..330 { record(\"s\" + k, value = k + turn) } } }");
    assert_success(run_command(
        scratch_path(""), ARGS("sh", "-c", "ulimit -n 320 && exec \"$0\" run \"$1\" -o out", koshi_path(), model)));
    for (int k = 0; k < 330; k += 47) {
        Numbers values = csv_column(output_path(text_of("s%d.csv", k)), "value");
        cr_assert(values.count == 2 && values.at[0] == k && values.at[1] == k + 1);
    }
}

Test(changing_data, mistakes_are_refused_with_their_cause) {
    const char *const cases[][2] = {
        {"advance(steps = 1) { t = 0 }", "advance moves t itself"},
        {"u' = read(\"a.nc\")", "here it needs a time"},
        {"u' = read(\"a.nc\", time = t)@[1]", "can't be shifted"},
        {"u' = read(\"a.nc\", time = x)", "'time' can't differ from cell to cell"},
        {"for k in 0..2 { u' = read(\"a.nc\", time = t, missing = k) }", "may change only in that"},
        {"write(\"a\" + 1.5, u)", "joins a string to a string or an int"},
        {"write(\"a\" + ix, u)", "strings exist only on the host"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++) {
        const char *text =
            text_of("grid { cells = [4]; from = [0]; to = [1] }; field u = 0.0; run { %s }", cases[k][0]);
        assert_failure(RUN_KOSHI("check", scratch_write("m.koshi", text)), 1, cases[k][1]);
    }
}
