// `solve`, against exact and manufactured answers.
#include "support/support.h"

TestSuite(solve, .init = quick_setup, .fini = support_teardown);

#define POISSON "tests/solve/poisson.koshi"
#define RANDOM "tests/solve/random.koshi"

// One built program takes any cells.
static const char *built(const char *model, const char *name, const char *target) {
    assert_success(RUN_KOSHI("build", model, "--target", target, "-o", scratch_path(target)));
    assert_success(run_command(scratch_path(target), ARGS("make", "-s")));
    return scratch_path(text_of("%s/%s", target, name));
}

Test(solve, poisson_takes_at_most_twelve_turns_on_any_grid) {
    const char *program = built(POISSON, "poisson", "cpu");
    for (const char *const *cells = ARGS("[32,32,32]", "[61,67,59]", "[96,96,96]", "[300,7,2]", "[1,1,1]"); *cells;
         cells++) {
        Outcome outcome = assert_success(run_command(
            NULL, ARGS(program, "--json", "-o", scratch_path("out"), "--set", text_of("cells=%s", *cells))));
        cr_assert_leq(report_number(outcome, "turns"), 12, "on %s", *cells);
        cr_assert_lt(report_number(outcome, "error"), 2e-6, "on %s", *cells);
    }
}

Test(solve, has_the_same_bits_under_any_schedule_and_on_one_to_four_ranks) {
    const char *cells = "cells=[53,47,43]";
    double check = report_number(RUN_MODEL(POISSON, "--set", cells, "--schedule", "plain"), "check");
    cr_assert_eq(report_number(RUN_MODEL(POISSON, "--set", cells), "check"), check);
    cr_assert_eq(report_number(RUN_MODEL(POISSON, "--set", cells, "--target", "gpu"), "check"), check);
    const char *const splits[][2] = {{"2", "1x2x1"}, {"3", "3x1x1"}, {"4", "1x2x2"}};
    for (size_t k = 0; k < G_N_ELEMENTS(splits); k++)
        cr_assert_eq(report_number(RUN_MODEL(POISSON, "--set", cells, "--schedule", "plain", "--ranks", splits[k][0],
                                             "--split", splits[k][1]),
                                   "check"),
                     check, "on %s", splits[k][1]);
}

Test(solve, random_symmetric_problems_reach_their_answers) {
    Outcome outcome = RUN_MODEL(RANDOM, "--set", "trials=30");
    cr_assert_lt(report_number(outcome, "most_turns"), 80);
    cr_assert(strstr(assert_success(RUN_KOSHI("explain", RANDOM)).out, ": conjugate gradients"));
}

Test(solve, random_problems_with_advection_reach_their_answers_with_the_same_bits_in_tiles_on_ranks) {
    const char *const common[] = {"advects=true", "wraps=true", "cells=[131,71]"};
    Outcome one = RUN_MODEL(RANDOM, "--set", common[0], "--set", common[1], "--set", common[2], "--schedule", "plain");
    Outcome two = RUN_MODEL(RANDOM, "--set", common[0], "--set", common[1], "--set", common[2], "--schedule", "plain",
                            "--target", "gpu", "--ranks", "2", "--split", "2x1x1");
    cr_assert_eq(report_number(two, "check"), report_number(one, "check"));
}

Test(solve, random_nonlinear_problems_reach_their_answers) {
    cr_assert_lt(report_number(RUN_MODEL(RANDOM, "--set", "curves=true", "--schedule", "plain"), "most_turns"), 150);
}

// Bratu's problem in one dimension has the exact answer 2 ln(cosh(a) / cosh(a (1 - 2 x))), where lambda = 8 a^2 /
// cosh(a)^2. The second component is driven by the first.
Test(solve, a_nonlinear_system_converges_to_its_exact_answer_in_f32) {
    const char *model = scratch_write(
        "m.koshi",
        "import \"differences\"; param n = 20; grid { cells = [n]; from = [0]; to = [1] }\n"
        "const a = 0.8; const lambda = 8 * a^2 / cosh(a)^2; let exact = 2 * log(cosh(a) / cosh(a * (1 - 2 * x)))\n"
        "field w = [0.0, 0.0]; boundary w = -w\n"
        "run { solve(w, laplacian(w, 2) + lambda * [1, 2] * exp(w[0]))\n"
        "      report(error = grid.max(abs(w - [1, 2] * exact))) }");
    Numbers coarse = report_array(RUN_MODEL(model, "--schedule", "plain"), "error");
    Numbers fine = report_array(RUN_MODEL(model, "--schedule", "plain", "--set", "n=40"), "error");
    for (int k = 0; k < 2; k++)
        ASSERT_NEAR(coarse.at[k] / fine.at[k], 4, 0.2);
}

// Beside 300 K, the heating is far below the tolerance, and its second difference below a float's digits.
Test(solve, finds_a_small_rise_above_a_large_offset_from_any_start) {
    Outcome outcome = RUN_MODEL(
        scratch_write("m.koshi", "import \"differences\"; grid { cells = [4096]; from = [0]; to = [1] }\n"
                                 "field T = 0.0; boundary T { x.low = 600 - T; x.high = T }\n"
                                 "run { var rise = [0.0, 0.0, 0.0]\n"
                                 "      for k in 0..3 { T' = k == 2 ? T : 300 * k; solve(T, laplacian(T, 2) + 2)\n"
                                 "                      rise[k] = grid.max(T) - 300 }\n"
                                 "      report(rise) }"),
        "--schedule", "plain");
    for (int k = 0; k < 3; k++)
        ASSERT_NEAR(report_array(outcome, "rise").at[k], 1, k ? 2e-4 : 1e-2);
}

// Two monomers make a dimer, and both diffuse alike, so the monomers in all decay as one cosine does.
Test(solve, stiff_reactions_take_few_turns) {
    Outcome outcome = RUN_MODEL(
        scratch_write("m.koshi",
                      "import \"differences\"; grid { cells = [64, 48]; from = [0, 0]; to = [1, 1] }\n"
                      "field c = [1 + cos(pi * x), 0.0]; boundary c = c\n"
                      "run { dt = 0.01; var most = 0\n"
                      "      advance(steps = 7) { field old = c; let rate = 10.0^step * (c[0]^2 - c[1])\n"
                      "          most = max(most, solve(c, c - old - dt * (laplacian(c, 2) + [-2, 1] * rate))) }\n"
                      "      let decay = (1 + dt * (2 * sin(pi * dx / 2) / dx)^2)^-7\n"
                      "      report(most, error = grid.max(abs(c[0] + 2 * c[1] - 1 - decay * cos(pi * x))),\n"
                      "             imbalance = grid.max(abs(c[0]^2 - c[1]))) }"),
        "--schedule", "plain");
    cr_assert_leq(report_number(outcome, "most"), 15);
    ASSERT_NEAR(report_number(outcome, "error"), 0, 1e-5);
    ASSERT_NEAR(report_number(outcome, "imbalance"), 0, 1e-4);
}

// In metres and seconds, the aquifer's rows are 10^-7 of the river's. Recharge between two rivers makes a parabola.
Test(solve, fixed_cells_with_far_larger_terms_do_not_end_it_early) {
    const char *model = scratch_write(
        "m.koshi", "import \"differences\"; grid { cells = [101, 8]; from = [-50, 0]; to = [10050, 800] }\n"
                   "field head = 0.0; boundary head = head; field river = ix == 0 or ix == 100\n"
                   "run { solve(head, river ? head - 100 : 1e-3 * laplacian(head, 2) + 1e-9)\n"
                   "      report(error = grid.max(abs(head - 100 - 5e-7 * x * (1e4 - x)))) }");
    cr_assert_lt(report_number(RUN_MODEL(model, "--schedule", "plain"), "error"), 1e-3);
}

// A mode of a periodic box decays by exactly 1 / (1 + dt * its eigenvalue) in each step, whatever dt is.
Test(solve, follows_a_changing_step_in_a_function_and_resumes_with_the_same_bits) {
    const char *model = scratch_write(
        "m.koshi", "import \"differences\"; param resume = false; param last = 6\n"
                   "grid { cells = [48, 20]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
                   "field u = 3 + sin(2 * pi * x); var height = 1.0\n"
                   "fn diffuse(w) { field old = w; return solve(w, w - old - dt * laplacian(w, 2), tolerance = 0) }\n"
                   "run { if resume { load(\"state\") }\n"
                   "      advance(steps = last - step) { dt = 1e-6 * 7^step; let turns = diffuse(u)\n"
                   "          height /= 1 + dt * (2 * sin(pi * dx) / dx)^2; every(steps = 3) { save(\"state\") } }\n"
                   "      report(error = grid.max(abs(u - 3 - height * sin(2 * pi * x))), check = grid.sum(u * x)) }");
    Outcome whole = RUN_MODEL(model, "--schedule", "plain");
    cr_assert_lt(report_number(whole, "error"), 3e-6);
    RUN_MODEL(model, "--schedule", "plain", "--set", "last=3");
    Outcome resumed = RUN_MODEL(model, "--schedule", "plain", "--set", "resume=true");
    cr_assert_eq(report_number(resumed, "check"), report_number(whole, "check"));
}

#define REFINED                                                                                                        \
    "import \"differences\"; precision = f64; param n = 24; var centre = 0.4\n"                                        \
    "grid { cells = [n, n]; from = [0, 0]; to = [1, 1]; periodic = [true, false] }\n"                                  \
    "let r2 = (x - centre)^2 + (y - 0.55)^2; let exact = exp(-200 * r2)\n"                                             \
    "refine { levels = 2; block = 6; patience = 0; target = r2 < 0.15^2 ? 2 : r2 < 0.25^2 ? 1 : 0 }\n"                 \
    "field u = 0.0; boundary u = -u\n"                                                                                 \
    "run { var turns = 0\n"                                                                                            \
    "      for k in 0..2 { centre = 0.4 + 0.2 * k; regrid(); regrid()\n"                                               \
    "          turns = max(turns, solve(u, laplacian(u, 2) - (160000 * r2 - 800) * exact, tolerance = 1e-8)) }\n"      \
    "      report(turns, error = grid.max(abs(u - exact)), check = grid.integral(u * x)) }"

Test(solve, converges_at_second_order_on_a_mesh_that_changes_with_the_same_bits_on_ranks) {
    const char *model = scratch_write("m.koshi", REFINED);
    Outcome coarse = RUN_MODEL(model), fine = RUN_MODEL(model, "--set", "n=48");
    ASSERT_NEAR(report_number(coarse, "error") / report_number(fine, "error"), 4, 1);
    cr_assert_leq(report_number(fine, "turns"), 12);
    cr_assert_eq(report_number(RUN_MODEL(model, "--ranks", "3"), "check"), report_number(coarse, "check"));
}

// Clever and Busse (1974) give 2.661 for this Rayleigh number, Prandtl number and width.
Test(solve, the_convection_example_carries_the_published_heat) {
    Outcome outcome = RUN_MODEL("dsl/examples/convection.koshi", "--set", "n=20", "--set", "duration=0.4");
    ASSERT_NEAR(report_number(outcome, "nusselt"), 2.661, 0.03);
    cr_assert_lt(report_number(outcome, "divergence"), 1e-6);
}

// At first no heat has reached the walls, so the bar and the foam hold all that the heater has given.
Test(solve, the_implicit_example_keeps_its_heat) {
    Outcome outcome = RUN_MODEL("dsl/examples/implicit.koshi", "--set", "cells=[80,40]", "--set", "duration=10",
                                "--set", "steps=10", "--schedule", "plain");
    ASSERT_NEAR(report_number(outcome, "share_stored"), 1, 1e-4);
}

Test(solve, the_collapse_example_falls_as_a_cloud_without_pressure_does) {
    Outcome outcome = RUN_MODEL("dsl/examples/collapse.koshi", "--set", "share=0.5");
    ASSERT_NEAR(report_number(outcome, "density") / report_number(outcome, "exact"), 1, 0.02);
}
