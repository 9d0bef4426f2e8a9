// Models that chance would seldom draw, and the examples.
#include "schedules/trial.h"

TestSuite(schedule_cases, .init = support_setup, .fini = support_teardown);

static const char *report_of(Outcome outcome) {
    return keep(json_to_string(outcome_member(outcome, "report"), FALSE));
}

static void assert_cpu_matches_plain(const char *text) {
    const char *path = scratch_write("case.koshi", text);
    const char *expected = report_of(RUN_MODEL(path, "--target", "gpu", "--schedule", "plain,initial=host"));
    cr_assert_str_eq(report_of(RUN_MODEL(path, "--schedule", "initial=host")), expected);
}

// These need the optimiser: it is what puts the cells in vectors.
Test(schedule_cases, each_cell_picks_from_its_own_array) {
    const char *model = "grid { cells = [96, 16]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
                        "field u = sin(1.7 * ix + iy)\n"
                        "field n = (5 * ix + iy) % 12\n"
                        "fn picked() = [u@[k - 6, 0] * (k + 1) / 8 for k in 0..12][n]\n"
                        "stencil pick { u' = picked() }\n"
                        "run { advance(steps = 3) { pick() }; report(moment = grid.sum(picked() * x)) }\n";
    assert_cpu_matches_plain(model);
    assert_cpu_matches_plain(text_of("%srefine { levels = 2; block = 16; target = 0 }\n", model));
}

Test(schedule_cases, each_ray_picks_from_its_own_array) {
    assert_cpu_matches_plain(
        "grid { cells = [40, 40, 4]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
        "field n = (5 * ix + 3 * iy) % 12\n"
        "field J = 0.0\n"
        "ray light {\n"
        "    directions = [[0.0, 0.6, 0.8], [0.8, 0.0, 0.6]]\n"
        "    var I = 1.0\n"
        "    segment { I = [I * (1 - length * k / 8) + k^2 * length for k in 0..12][n]; J' += I }\n"
        "}\n"
        "run { light(); report(moment = grid.sum(J * x)) }\n");
}

Test(schedule_cases, a_deep_stencil_prefetches_and_keeps_its_bits) {
    const char *path =
        scratch_write("case.koshi", "import \"differences\"\n"
                                    "grid { cells = [53, 19, 21]; from = [0, 0, 0]; to = [53, 19, 21] }\n"
                                    "field u = sin(1.7 * ix + iy - 0.6 * iz)\nboundary u = 0\n"
                                    "stencil spread { u' = u + 0.05 * laplacian(u, order = 8) }\n"
                                    "run { advance(steps = 5) { spread() }; report(moment = grid.sum(u * x)) }\n");
    const char *expected = report_of(RUN_MODEL(path, "--target", "cpu", "--schedule", "plain"));
    cr_assert_str_eq(report_of(RUN_MODEL(path, "--schedule", "cpu,steps=2,tile=32x8,prefetch=true")), expected);
}

// Two exchanges, and then a branch that only the cells at a wall take.
Test(schedule_cases, one_resident_step_mends_its_last_stage) {
    const char *path =
        scratch_write("case.koshi", "grid { cells = [200]; from = [0]; to = [1] }\n"
                                    "field u = sin(1.7 * ix)\nfield v = cos(2.3 * ix)\n"
                                    "boundary u = 1 - u\nboundary v = -v\n"
                                    "stencil mix { u' = u + v@[2] - v@[-2]; v' = v + u'@[2] - u'@[-2] }\n"
                                    "run { mix(); report(moment = grid.sum((u + v) * x)) }\n");
    const char *expected = report_of(RUN_MODEL(path, "--target", "gpu", "--schedule", "plain"));
    const char *schedule = "resident,steps=1,cells=1,group=64,exchange=local,mend=true";
    cr_assert_str_eq(report_of(RUN_MODEL(path, "--schedule", schedule)), expected);
}

// Picking from an array keeps the only loop out of vectors.
Test(schedule_cases, a_scalar_loop_prefetches_and_keeps_its_bits) {
    const char *path = scratch_write(
        "case.koshi", "grid { cells = [40, 9]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
                      "field u = sin(1.7 * ix + iy)\n"
                      "stencil pick { u' = [u@[k - 6, 1] * (k + 1) / 8 for k in 0..12][(5 * ix + iy) % 12] }\n"
                      "run { advance(steps = 3) { pick() }; report(moment = grid.sum(u * x)) }\n");
    const char *expected = report_of(RUN_MODEL(path, "--target", "cpu", "--schedule", "plain"));
    cr_assert_str_eq(report_of(RUN_MODEL(path, "--schedule", "cpu,steps=1,prefetch=true")), expected);
}

// With its padding a row would be 128 values, and then a plane a multiple of 512, so the CPU's layout lengthens both.
Test(schedule_cases, round_strides_are_padded_and_keep_the_bits) {
    const char *path = scratch_write(
        "case.koshi",
        "grid { cells = [112, 30, 5]; from = [0, 0, 0]; to = [1, 1, 1]; periodic = [false, true, true] }\n"
        "field u = sin(1.7 * ix + iy - 0.6 * iz)\nboundary u = 0\n"
        "stencil mix { u' = (u@[1, 0, 0] + u@[-1, 1, 0] + u@[0, -1, 1] + u@[0, 0, -1]) / 4 }\n"
        "run { advance(steps = 5) { mix() }; report(moment = grid.sum(u * x * y * z)) }\n");
    Outcome plain = RUN_MODEL(path, "--target", "cpu", "--schedule", "plain");
    Outcome padded = RUN_MODEL(path, "--schedule", "cpu,steps=1");
    cr_assert_str_eq(report_of(padded), report_of(plain));
}

// Element k moves a cell along x and k cells along y in a step, so each value names the cell that it started in.
static const char *conveyor(const char *stencil_extra, const char *report_extra) {
    return scratch_write(
        "case.koshi",
        text_of("grid { cells = [32, 24]; from = [0, 0]; to = [32, 24]; periodic = [true, true] }\n"
                "fn start(k, steps) = 1.0 + (ix + steps) %% 32 + 32 * ((iy + k %% 3 * steps) %% 24) + 1000 * k\n"
                "field f = [start(k, 0) for k in 0..13]\n"
                "stencil move { f' = [f[k]@[1, k %% 3] %s for k in 0..13] }\n"
                "run {\n    advance(steps = 5) { move() }\n"
                "    report(error = grid.max(sum([abs(f[k] - start(k, 5)) for k in 0..13])) %s)\n}\n",
                stencil_extra, report_extra));
}

static int64_t bytes_when_right(const char *path, const char *schedule) {
    Outcome outcome = assert_success(
        run_simulated(ARGS(koshi_path(), "run", path, "--schedule", schedule, "--json", "-o", scratch_path("out"))));
    cr_assert_str_empty(simulation_log(), "%s", simulation_log());
    cr_assert_eq(json_node_get_double(outcome_member(outcome, "report.error")), 0, "%s", schedule);
    return json_node_get_int(outcome_member(outcome, "bytes.fields"));
}

Test(schedule_cases, rows_that_every_kernel_wraps_have_no_padding) {
    const char *const apart = "tiled,steps=1,inplace=false,initial=host";
    int64_t bare = bytes_when_right(conveyor("", ""), apart);
    cr_expect_eq(bare, 2L * 13 * 4 * 32 * (24 + 2 * 2));
    cr_expect_lt(bytes_when_right(conveyor("", ""), "tiled,steps=1,inplace=true,initial=host"), bare);
    // A table that is read beyond a row keeps its margin, and a reduction that reads there needs the padding.
    cr_expect_eq(bytes_when_right(conveyor("* (cos(x)@[3, 0] < 2 ? 1 : 0)", ""), apart), bare);
    cr_expect_gt(bytes_when_right(conveyor("", "+ grid.max(abs(f[0]@[1, 0] - start(0, 6)))"), apart), bare);
}

// Such rows end at another place in a vector at each step of a pass.
Test(schedule_cases, oclgrind_stops_at_the_end_of_a_periodic_row) {
    const char *path = scratch_write(
        "case.koshi",
        "grid { cells = [31, 5]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
        "field u = sin(1.7 * ix + iy)\nfield v = cos(ix + 2.3 * iy)\n"
        "stencil mix { v' = 0.5 * (v@[-1, 0] + u@[3, 0]); u' = 0.5 * u@[1, 0] + sin(4 * x) * v'@[-1, 0] }\n"
        "run { advance(steps = 4) { mix() }; report(moment = grid.sum(u * x)) }\n");
    assert_success(run_simulated(
        ARGS(koshi_path(), "run", path, "--schedule", "cpu,steps=2,tile=32,initial=host", "-o", scratch_path("out"))));
    cr_assert_str_empty(simulation_log(), "%s", simulation_log());
}

// `a` is within (-1, 1), `b` runs from 1e-9 to 1e9, and neighbouring cells are far apart.
static const char *const calls[] = {
    "sqrt(b)",       "cbrt(a * b)",      "exp(30 * a)",     "exp2(30 * a)", "expm1(a)",    "log(b)",
    "log2(b)",       "log10(b)",         "log1p(b)",        "sin(a * b)",   "cos(a * b)",  "tan(a * b)",
    "asin(a)",       "acos(a)",          "atan(a * b)",     "sinh(9 * a)",  "cosh(9 * a)", "tanh(9 * a)",
    "asinh(a * b)",  "acosh(1 + b)",     "atanh(a)",        "erf(3 * a)",   "erfc(5 * a)", "tgamma(5 * a)",
    "lgamma(9 * a)", "pow(b, a)",        "atan2(a, b)",     "hypot(a, b)",  "fmod(b, a)",  "remainder(b, a)",
    "fdim(b, a)",    "round(9 * a) / 2", "rint(9 * a) / 2", "a / b"};

// Apart, each function has a field and so a loop, which no other function can keep from being vectorised.
static const char *maths_model(const char *precision, bool apart) {
    const char *fields = "", *assignments = "", *all = "", *written = "";
    for (size_t k = 0; k < G_N_ELEMENTS(calls); k++) {
        fields = text_of("%sfield f%zu = 0.0\n", fields, k);
        assignments = text_of("%sf%zu' = %s\n", assignments, k, calls[k]);
        all = text_of("%s%s, ", all, calls[k]);
        written = text_of("%sf%zu, ", written, k);
    }
    return scratch_write(
        "maths.koshi",
        text_of("precision = %s\ngrid { cells = [3001]; from = [0]; to = [1] }\n"
                "field a = 0.999 * sin(2.1 * ix + 1)\nfield b = 10^(9 * sin(1.3 * ix))\n"
                "%s\nstencil apply {\n%s\n}\nrun { apply(); write(\"maths\", f = %s) }\n",
                precision, apart ? fields : text_of("field f = [0.0 for k in 0..%zu]", G_N_ELEMENTS(calls)),
                apart ? assignments : text_of("f' = [%s]", all), apart ? text_of("[%s]", written) : "f"));
}

static void assert_maths_keeps_its_bits(const char *precision, const char *target, const char *schedule) {
    Numbers expected[G_N_ELEMENTS(calls)];
    RUN_MODEL(maths_model(precision, false), "--target", target, "--schedule", "plain,initial=host");
    for (size_t k = 0; k < G_N_ELEMENTS(calls); k++)
        expected[k] = netcdf_variable(output_path("maths.nc"), text_of("f_%zu", k));
    RUN_MODEL(maths_model(precision, true), "--target", target, "--schedule", text_of("%s,initial=host", schedule));
    for (size_t k = 0; k < G_N_ELEMENTS(calls); k++) {
        Numbers found = netcdf_variable(output_path("maths.nc"), text_of("f_%zu", k));
        cr_assert_eq(found.count, 3001);
        cr_expect_arr_eq(found.at, expected[k].at, sizeof(double) * found.count, "%s differs", calls[k]);
    }
}

Test(schedule_cases, f32_maths_keeps_its_bits_in_vector_loops) {
    assert_maths_keeps_its_bits("f32", "cpu", "cpu");
}

Test(schedule_cases, f64_maths_keeps_its_bits_in_vector_loops) {
    assert_maths_keeps_its_bits("f64", "cpu", "cpu");
}

Test(schedule_cases, maths_keeps_its_bits_when_streamed) {
    assert_maths_keeps_its_bits("f32", "gpu", "streamed,steps=1,cells=2");
}

// Runs an example, shrunk by three settings, as each tuned schedule does when left to choose its options.
static void assert_example_is_clean(const char *name, bool flat, const char *const settings[3]) {
    for (const char *const *kind = ARGS("tiled", "streamed", "cpu", flat ? "resident" : NULL); *kind; kind++) {
        Outcome outcome =
            assert_success(run_simulated(ARGS(koshi_path(), "run", text_of("dsl/examples/%s.koshi", name), "--schedule",
                                              text_of("%s,initial=host", *kind), "--set", settings[0], "--set",
                                              settings[1], "--set", settings[2], "--json", "-o", scratch_path("out"))));
        cr_assert(g_str_has_prefix(json_node_get_string(outcome_member(outcome, "schedule")), *kind), "%s",
                  outcome.err);
        cr_assert_str_empty(simulation_log(), "%s: %s", *kind, simulation_log());
    }
}

Test(schedule_cases, heat_is_clean_under_oclgrind) {
    assert_example_is_clean("heat", true, ARGS("cells=[23, 11]", "duration=0.4", "plug_radius=0.03"));
}

Test(schedule_cases, tsunami_is_clean_under_oclgrind) {
    assert_example_is_clean("tsunami", true, ARGS("cells_per_degree=2", "duration=240", "gauge_interval=240"));
}

Test(schedule_cases, acoustic_is_clean_under_oclgrind) {
    assert_example_is_clean("acoustic", false, ARGS("size=[1500, 700, 400]", "cell=100", "duration=0.02"));
}
