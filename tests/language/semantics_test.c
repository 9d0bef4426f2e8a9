// The models beside this file state their own expectations with `require`; these tests run them and read their files.
#include "support/support.h"

TestSuite(semantics, .init = quick_setup, .fini = support_teardown);

static void assert_numbers(Numbers found, const double *expected, size_t count) {
    cr_assert_eq(found.count, count);
    for (size_t k = 0; k < count; k++)
        ASSERT_NEAR(found.at[k], expected[k], 1e-12);
}

#define ASSERT_NUMBERS(found, ...)                                                                                     \
    assert_numbers(found, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

Test(semantics, operators_arrays_and_functions) {
    Outcome run = RUN_MODEL("tests/language/core.koshi");
    cr_assert(strstr(run.out, "\"report\": {\"total\": 3.5, \"shapes\": [[0.5, 1.0, 1.5], [2.0, 2.5, 3.0]], "
                              "\"yes\": true, \"word\": \"b\"}"),
              "%s", run.out);
    cr_assert_str_eq(read_text(output_path("report.json")), run.out);
}

Test(semantics, fields_reductions_and_gauges) {
    cr_assert_eq(report_number(RUN_MODEL("tests/language/cells.koshi"), "cells"), 35);
}

Test(semantics, the_same_in_f64_with_initial_values_from_the_host) {
    Outcome run = RUN_MODEL("tests/language/cells.koshi", "--set", "precision=f64", "--schedule", "plain,initial=host");
    cr_assert_eq(report_number(run, "cells"), 35);
}

Test(semantics, boundary_rules) {
    cr_assert_eq(report_number(RUN_MODEL("tests/language/boundaries.koshi"), "step"), 200);
}

Test(semantics, the_clock_and_its_outputs) {
    cr_assert_eq(report_number(RUN_MODEL("tests/language/clock.koshi"), "step"), 1000026);
    const char *series = output_path("series.csv"), *frames = output_path("frames.nc");
    ASSERT_NUMBERS(csv_column(series, "t"), 0.3, 0.6, 0.9);
    ASSERT_NUMBERS(csv_column(series, "total"), 0.9, 1.8, 2.7);
    ASSERT_NUMBERS(csv_column(series, "fired_0"), 3, 9, 18);
    ASSERT_NUMBERS(csv_column(series, "even"), 0, 1, 0);
    ASSERT_NUMBERS(netcdf_variable(frames, "scaled"), 0, 0, 0, 0.5, 1.5, 2.5);
    ASSERT_NUMBERS(netcdf_variable(frames, "fired"), 18, 26, 10, 18, 26, 10);
    for (const char *const *name = ARGS("curve.png", "curve_0000.png", "curve_0001.png"); *name; name++)
        cr_assert(g_str_has_prefix(read_text(output_path(*name)), "\x89PNG"));
}

Test(semantics, random_numbers_follow_the_seed) {
    const char *model = "tests/language/random.koshi";
    double first = report_number(RUN_MODEL(model), "total");
    cr_assert_eq(report_number(RUN_MODEL(model), "total"), first);
    cr_assert_neq(report_number(RUN_MODEL(model, "--set", "seed=2"), "total"), first);
}

Test(semantics, a_zero_const_leaves_an_output_on_the_grid) {
    RUN_MODEL(scratch_write("m.koshi", "grid { cells = [3]; from = [0]; to = [3] }\n"
                                       "const gain = 0.0\n"
                                       "let source = gain * x\n"
                                       "field u = source\n"
                                       "run { write(\"f\", source, n = len(position)); plot(\"p\", source) }\n"));
    ASSERT_NUMBERS(netcdf_variable(output_path("f.nc"), "source"), 0, 0, 0);
    ASSERT_NUMBERS(netcdf_variable(output_path("f.nc"), "n"), 1);
}

Test(semantics, imports_are_transitive_and_keep_their_own_names) {
    scratch_write("parts/deep.koshi", "const scale = 10\nparam shift = 1\nconst data = read(\"table.csv\", \"v\")\n"
                                      "fn scaled(v) = scale * v + shift\n");
    scratch_write("parts/table.csv", "v\n4\n5\n");
    scratch_write("parts/near.koshi", "import \"./deep.koshi\"\nimport \"../m.koshi\"\nfn twice(v) = 2 * scaled(v)\n");
    const char *model = scratch_write("m.koshi", "import \"./parts/near.koshi\"\nimport \"./parts/deep.koshi\"\n"
                                                 "const scale = 3\nconst pi = 3\nfn sqrt(v) = -v\n"
                                                 "run { report(all = [twice(scale), sqrt(pi), sum(data)]) }\n");
    ASSERT_NUMBERS(report_array(RUN_MODEL(model, "--set", "shift=2"), "all"), 64, -3, 9);
}

Test(semantics, settings_take_the_type_of_the_default) {
    const char *model = scratch_write(
        "m.koshi",
        "const n = 2\nparam a = 1.5\nparam b = 2 * a\nparam m = [[1, 2], [3, 4]]\nparam on = false\n"
        "param names = [\"a\", \"b\"]\nrun { report(all = [len([k for k in 0..n]), b, m[1][0]], on, names) }\n");
    Outcome run = RUN_MODEL(model, "--set", "n=5", "--set", "a=9", "--set", "a=-4", "--set", "m=[[0, 0], [-7, 0]]",
                            "--set", "on=true", "--set", "names=[left , \"x, y\"]");
    ASSERT_NUMBERS(report_array(run, "all"), 5, -8, -7);
    cr_assert(strstr(run.out, "\"on\": true, \"names\": [\"left\", \"x, y\"]"), "%s", run.out);
}
