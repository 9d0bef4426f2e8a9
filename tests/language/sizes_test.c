// Models that are large in one way run, and give what arithmetic says.
#include "support/refusals.h"
#include "support/repeated.h"

TestSuite(sizes, .init = quick_setup, .fini = support_teardown, .timeout = 600);

#define GRID "grid { cells = [32, 16]; from = [0, 0]; to = [32, 16]; periodic = [true, false] }\n"
#define REFINED "refine { levels = 1; block = 8; target = x < 4 ? 1 : 0 }\n"
#define PARTICLE                                                                                                       \
    "material m { total = 1 }; geometry { from = [0]; to = [1]; x = reflective; fill = m }; source start { x = 0.5 "   \
    "}\n"

// The model checks itself with `require`.
static void assert_runs(const char *model, const char *options) {
    const char *script = text_of("exec \"$0\" run \"$1\" -o out %s", options);
    assert_success(
        run_command(scratch_path(""), ARGS("sh", "-c", script, koshi_path(), scratch_write("m.koshi", model))));
}

Test(sizes, long_chains_of_choices) {
    enum { LENGTH = 300 };
    const char *model =
        text_of(GRID "field zone = ix + 32 * iy\n"
                     "field first = %s0\n"
                     "field u = 1.0\n"
                     "field v = 1.0\n"
                     "fn power(a, k) { %s{ return 0 } }\n"
                     "stencil choose { u' = power(u, zone); v' = %s0 }\n"
                     "run {\n"
                     "    choose()\n"
                     "    require(grid.max(abs(first - (zone < %d ? zone + 1 : 0))) < 1e-3, \"initial values\")\n"
                     "    require(grid.max(abs(u - first)) < 1e-3 and grid.max(abs(v - first)) < 1e-3, \"stencil\")\n"
                     "    let last = round(grid.max(u))\n"
                     "    var found = 0\n"
                     "    %s{ found = -1 }\n"
                     "    require(found == %d, \"run block\")\n"
                     "}\n",
                repeated("zone == $ ? exp(log(zone + 1.0) + $e-12) : ", LENGTH),
                repeated("if k == $ { return exp(log(a * &)) } else ", LENGTH),
                repeated("zone == $ ? exp(log(v * &)) : ", LENGTH), LENGTH,
                repeated("if last == & { found = $ } else ", LENGTH), LENGTH - 1);
    assert_runs(model, "--target cpu");
    assert_runs(model, "--target gpu");
}

Test(sizes, deep_branches_and_calls_in_a_particle) {
    const char *model =
        text_of(PARTICLE "particle { rate = matter.total; collide {\n"
                         "    let k = 290 + floor(x / 2)\n"
                         "    %s{ weight = 0 }\n"
                         "    weight *= %sx%s\n"
                         "    if once { kill() }\n"
                         "    once = true\n"
                         "}\nvar once = false }\n"
                         "tally second { on = collision; score = once ? weight : 0 }\n"
                         "run { fixed_source(start, 20, 1); report(weight = second.mean) }\n",
                repeated("if k == $ { weight = $ } else ", 300), repeated("cos(", 300), repeated(")", 300));
    // The fixed point of the cosine
    ASSERT_NEAR(report_number(RUN_MODEL(scratch_write("m.koshi", model)), "weight"), 290 * 0.7390851, 1e-2);
}

// Field k starts as k + y. A step moves it along x, and adds p = k, the var, and a table of y that the var changes.
static const char *many_fields(const char *rest) {
    enum { FIELDS = 56 };
    return text_of(GRID "var gain = 1.0\n%s"
                        "stencil move {\n%s}\n"
                        "let all = 0%s\n"
                        "run {\n"
                        "    advance(steps = 3) { move() }\n"
                        "    save(\"state\")\n"
                        "    move(); regrid()\n"
                        "    load(\"state\")\n"
                        "    gain = 2\n"
                        "    advance(steps = 2) { move() }\n"
                        "    write(\"frame\", all%s)\n"
                        "%s"
                        "    require(abs(grid.mean(all) / (1540 * (6 + 7 * 8) + 56 * (8 + 7)) - 1) < 1e-5, \"all\")\n"
                        "}\n%s",
                   repeated("param p$ = $.0; field u$ = $ + y; boundary u$ = 2 * u$ - u$@[0, 0]\n", FIELDS),
                   repeated("u$' = u$@[1, 0] + (p$ + gain) + gain * $ * y\n", FIELDS), repeated(" + u$", FIELDS),
                   ", u1, u55",
                   "    require(abs(grid.at(u55, [20, 6]) - (55 * (6 + 7 * 6) + 6 + 7)) < 1e-2, \"last\")\n", rest);
}

Test(sizes, more_fields_than_a_kernel_has_arguments) {
    assert_runs(many_fields(""), "--target cpu");
    assert_runs(many_fields(""), "--target cpu --ranks 2");
}

Test(sizes, more_fields_than_a_kernel_has_arguments_on_a_refined_grid) {
    assert_runs(many_fields(REFINED), "--target gpu");
}

Test(sizes, hundreds_of_host_values_and_tables_in_one_kernel) {
    const char *model =
        text_of(GRID "%sfield u = 0.0; field one = 1.0\n"
                     "stencil add { u' = u%s }\n"
                     "run {\n"
                     "    advance(steps = 4) { add(); v7 += 1 }\n"
                     "    require(abs(grid.at(u, [0.5, 0.5]) - (4 * 1.5 * 44850 + 6)) < 0.1, \"sum\")\n"
                     "}\n",
                repeated("var v$ = $.0; param p$ = $.0\n", 300), repeated(" + v$ * one + p$ * x * one", 300));
    assert_runs(model, "--target cpu");
    assert_runs(model, "--target gpu");
}

// The elements have several shapes, constants in no order, a common part, and a pick with an exception.
static const char wide[] =
    GRID "const n = 4096\n"
         "field u = [k % 3 == 0 ? (x + y) * k : k * k % 7 + x + y for k in 0..n]\n"
         "field which = 1\n"
         "stencil turn {\n"
         "    u' = [u[k * 5 % n] + u[0] + 1 for k in 0..n]\n"
         "    which' = round([k == 9 ? -u[1] : 2 * u[k] for k in 0..n][8 + which] / u[1]\n"
         "                   + [k == 9 ? -u[1] : 2 * u[k] for k in 0..n][3 * which] / u[3])\n"
         "}\n"
         "run {\n"
         "    turn()\n"
         "    report(means = grid.mean(u), gauge = grid.at(u, [12, 6]), which = grid.mean(which))\n"
         "    write(\"frame\", u)\n"
         "}\n";

static void assert_wide(const char *rest, const char *target) {
    Outcome outcome = RUN_MODEL(scratch_write("wide.koshi", text_of("%s%s", wide, rest)), "--target", target);
    Numbers means = report_array(outcome, "means"), gauge = report_array(outcome, "gauge");
    cr_assert(means.count == 4096 && gauge.count == 4096);
    for (int element = 0; element < 4096; element++) {
        int k = element * 5 % 4096;
        ASSERT_NEAR(means.at[element], 1 + (k % 3 ? k * k % 7 + 24 : 24 * k), 1e-2);
        ASSERT_NEAR(gauge.at[element], 1 + (k % 3 ? k * k % 7 + 18 : 18 * k), 1e-2);
    }
    ASSERT_NEAR(report_number(outcome, "which"), -1 + 2, 1e-6);
}

Test(sizes, a_field_of_4096_values) {
    assert_wide("", "cpu");
    assert_wide("", "gpu");
    assert_wide(REFINED, "cpu");
}

Test(sizes, a_wide_initial_value_along_one_axis_is_exact_and_its_range_is_checked) {
    const char *model = GRID "param last = 1.0\n"
                             "field u = [x * k for k in 0..4096]\n"
                             "field v = [last * y * x * (k == 1000 ? 1e30 : k + 2) for k in 0..2000]\n"
                             "run { require(grid.max(u[4095]) == 31.5 * 4095, \"last element\") }\n";
    assert_runs(model, "");
    assert_failure(RUN_KOSHI("run", scratch_path("m.koshi"), "--set", "last=1e10", "-o", scratch_path("out")), 1,
                   "m.koshi:4:");
}

Test(sizes, the_longest_names_and_offsets) {
    const char *u = repeated("u", 255), *shift = repeated("s", 255);
    assert_runs(
        text_of("grid { cells = [300]; from = [0]; to = [300] }\n"
                "field %s = x; boundary %s = %s\n"
                "stencil %s { %s' = %s@[256] }\n"
                "run { %s(); write(\"f\", %s); save(\"c\"); require(grid.at(%s, [100.5]) == 243.5, \"mirror\") }\n",
                u, u, u, shift, u, u, shift, u, u),
        "");
}

Test(sizes, arrays_with_the_longest_names_come_back_from_a_checkpoint) {
    const char *stem = repeated("a", 254);
    assert_runs(
        text_of(
            "var %s1 = [[1, 2, 3], [4, 5, 6]]; var %s2 = [7]\n"
            "run { save(\"c\"); %s1[1][2] = 0; %s2[0] = 0; load(\"c\"); require(%s1[1][2] + %s2[0] == 13, \"sum\") }",
            stem, stem, stem, stem, stem, stem),
        "");
}

Test(sizes, a_schedule_that_would_take_minutes_to_fit_gives_way_to_plain) {
    const char *far = "grid { cells = [300, 300]; from = [0, 0]; to = [1, 1] }; field u = x; boundary u = u\n"
                      "stencil s { u' = u@[100, 100] }\nrun { s() }\n";
    Outcome outcome = assert_success(RUN_KOSHI("explain", scratch_write("m.koshi", far), "--schedule", "streamed"));
    cr_assert(strstr(outcome.err, "so it runs plain") && strstr(outcome.out, "s: plain"), "%s", outcome.err);
}

Test(sizes, what_could_not_run_is_refused_by_check) {
    const char *name = repeated("a", 225);
    const char *written = text_of(GRID "run { write(\"f\", %s = [x, y]) }", name),
               *nested =
                   text_of(PARTICLE "particle { rate = 1; collide { %skill()%s } }\nrun { fixed_source(start, 1, 1) }",
                           repeated("while random() < 0.5 { ", 200), repeated("}", 200));
    const char *chain = text_of(GRID "field u = x; fn f(v) = v%s; stencil s { u' = f(f(f(f(f(f(f(f(f(f(u)))))))))) }",
                                repeated(" + u", 16000));
    expect_stop(RUN_KOSHI("check", scratch_write("m.koshi", chain)), "m.koshi:2:", "a driver can compile about 150000");
    expect_stop(RUN_KOSHI("check", scratch_write("m.koshi", written)), "m.koshi:2:", "at most 224 characters");
    expect_stop(RUN_KOSHI("check", scratch_write("m.koshi", nested)), "m.koshi:", "loops go about 100 levels deep");
}
