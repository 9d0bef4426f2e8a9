// Quotients, and terms of coordinates and the clock, against answers from true division and from doubles.
#include "support/support.h"

TestSuite(numbers, .init = quick_setup, .fini = support_teardown);

// A rounded third would add 250 epsilons to the mass in f32.
Test(numbers, division_by_what_is_exact_is_correctly_rounded) {
    const char *model = "tests/language/division.koshi";
    ASSERT_NEAR(report_number(RUN_MODEL(model), "drift"), 0, 2);
    Outcome wide = RUN_MODEL(model, "--set", "precision=f64", "--set", "least=-900", "--set", "most=900");
    ASSERT_NEAR(report_number(wide, "drift"), 0, 2);
}

static void expect_small_errors(Outcome run) {
    for (const char *const *name = ARGS("by_clock", "by_var", "in_reduction", "with_fields"); *name; name++) {
        Numbers errors = report_array(run, *name);
        cr_assert_gt(errors.count, 1);
        for (size_t k = 0; k < errors.count; k++)
            cr_expect_lt(errors.at[k], 5e-5, "term %zu of %s is off by %g", k, *name, errors.at[k]);
    }
}

Test(numbers, moving_terms_keep_their_digits) {
    expect_small_errors(RUN_MODEL("tests/language/digits.koshi"));
}

static const char moving_source[] =
    "const corner = [455000.0, 3951000.0]\n"
    "grid { cells = [32, 32]; from = corner; to = corner + 6.4 }\n"
    "fn bump(time) = exp(-norm(position - corner - 3 - 0.1 * time)^2) * sin(100 * (time + 1e7) - x)\n"
    "field expected = sum([bump(k) for k in 0..6])\n"
    "field u = 0.0\n"
    "stencil add { u' = u + bump(step) }\n"
    "run { advance(steps = 6) { add() }; report(error = grid.max(abs(u - expected)), total = grid.sum(u)) }\n";

Test(numbers, moving_terms_are_blocked_in_time_and_refined) {
    const char *model = scratch_write("source.koshi", moving_source);
    Outcome plain = RUN_MODEL(model, "--schedule", "plain");
    ASSERT_NEAR(report_number(plain, "error"), 0, 5e-6);
    Outcome blocked = RUN_MODEL(model, "--target", "gpu", "--schedule", "tiled,steps=3");
    cr_assert(strstr(blocked.out, "tiled,steps=3"), "%s", blocked.out);
    cr_assert_eq(report_number(blocked, "total"), report_number(plain, "total"));
    model = scratch_write("refined.koshi",
                          text_of("%srefine { levels = 1; target = ix < nx // 4 ? 1 : 0 }\n", moving_source));
    ASSERT_NEAR(report_number(RUN_MODEL(model), "error"), 0, 5e-6);
}

// Pairs of floats cost time, so a model without large values that cancel must have none.
Test(numbers, other_terms_stay_in_floats) {
    const char *model = scratch_write(
        "still.koshi", "param centre = [0.3, 0.4]\nparam radius = 0.2\nparam level = 2.0\n"
                       "grid { cells = [8, 8]; from = [0, 0]; to = [1, 1] }\nfield u = 0.0\n"
                       "stencil s { u' = norm(position - centre) < radius ? level : u / 4 + dt * x - level * sin(y) }\n"
                       "run { dt = 0.1; advance(steps = 2) { s() } }\n");
    assert_success(RUN_KOSHI("build", model, "-o", scratch_path("built")));
    cr_assert_null(strstr(read_text(scratch_path("built/still.c")), "koshi_low_part"));
    cr_assert_null(strstr(strstr(read_text(scratch_path("built/still.cl")), "// ---- still"), "koshi_divide"));
}

Test(numbers, still_distances_keep_their_digits_and_a_whole_param_divides_truly) {
    const char *model = scratch_write(
        "m.koshi",
        "param R = 6371000.0; param six = 6.0; grid { cells = [8, 8]; from = [0, R]; to = [0.8, R + 0.8] }\n"
        "let terms = [norm(position) - R, norm(position - [1e5, 3e5]) - hypot(x + 1e5, y - 3e5)]\n"
        "field in_double = terms; field whole = 6.0 * (1 + ix + 8 * iy); field u = [0.0, 0.0]; field v = 0.0\n"
        "stencil s { u' = terms; v' = (whole + 1) / six }\n"
        "run { s(); report(error = max(grid.max(abs(u - in_double))), untrue = grid.sum(v != (whole + 1) / 6)) }\n");
    Outcome run = RUN_MODEL(model);
    ASSERT_NEAR(report_number(run, "error"), 0, 1e-6);
    cr_assert_eq(report_number(run, "untrue"), 0);
}
