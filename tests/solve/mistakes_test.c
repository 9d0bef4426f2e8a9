// Equations that `solve` refuses, and those that stop it.
#include "support/refusals.h"

TestSuite(solve_mistakes, .init = quick_setup, .fini = support_teardown);

static const char model[] = "import \"differences\"; grid { cells = [24, 16]; from = [0, 0]; to = [1, 1] }\n"
                            "field u = 0.0; field f = x; field count = 0; field pair = [0.0, 0.0]; boundary u = -u\n"
                            "stencil nothing { f' = f }\n"
                            "run {\n"
                            "    solve(u, laplacian(u, 2) - f)\n"
                            "}\n";

Test(solve_mistakes, are_refused_with_their_cause) {
    const char *call = "solve(u, laplacian(u, 2) - f)";
    const char *const cases[][2] = {
        {"solve(u, f - 1)", "doesn't read 'u'"},
        {"solve(u, floor(u) - f)", "its derivative is 0"},
        {"solve(u, laplacian(u, 2) == f)", "write a - b for a == b"},
        {"solve(u, [u, f])", "they need one shape"},
        {"solve(2 * u, u - f)", "solve changes a whole field"},
        {"solve(pair[0], pair[0] - f)", "solve changes a whole field"},
        {"solve(count, count - f)", "needs a field of reals"},
        {"solve(f, laplacian(f, 2))", "no boundary rule"},
        {"solve(u, u - f - grid.mean(u))", "can't hold a reduction of 'u'"},
        {"solve(u, u - f, tolerance = -1)", "'tolerance' must be at least 0"},
        {"solve(u, u - f, max_turns = 0)", "'max_turns' must be at least 1"},
        {"solve(u, u - f, tolerance = f)", "can't differ from cell to cell"},
        {"solve([u, f], [u - 1, f - u])", "declare one field of arrays"},
        {"let old = u; solve(u, u - old - laplacian(u, 2))", "write 'field old = ...'"},
        {"solve(u, u' - u)", "the plain name is the new value"},
        {"solve(u)", "lacks its argument 'e'"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_refusal(model, call, cases[k][0], cases[k][1]);
    expect_refusal(model, "f' = f", "f' = solve(u, u - f)", "only the run block and its functions");
    assert_failure(RUN_KOSHI("explain", scratch_write("m.koshi", model), "--target", "fpga"), 1, "but no solve");
    assert_success(check_changed(model, "stencil nothing", "fn solve(a, b) { a' = b }; stencil nothing"));
}

// Bratu's problem has no solution for a lambda above 6.81.
Test(solve_mistakes, stop_the_run_with_their_cause) {
    const char *path = scratch_write(
        "m.koshi", "import \"differences\"; grid { cells = [24, 16]; from = [0, 0]; to = [1, 1] }\n"
                   "param wall = -1.0; param lambda = 0.0; param start = 0.0; param most = 200; param source = 0.0\n"
                   "field u = ix == 3 and iy == 5 ? start : 0.0; boundary u = wall * u\n"
                   "run { solve(u, laplacian(u, 2) + lambda * exp(u) + source + x - 0.5, max_turns = most) }\n");
    const char *const cases[][3] = {
        {"wall=1", "source=0.001", "singular, as a constant can be added to 'u'"},
        {"most=1", "source=1", "did not converge in 1 turn"},
        {"most=2", "source=1", "of that at turn 0, "},
        {"lambda=9", "source=0", "stagnated after"},
        {"lambda=9", "source=0", "The worst residual is"},
        {"lambda=1", "start=1e30", "NaN or infinite in cell [3, "},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_stop(RUN_KOSHI("run", path, "-o", scratch_path("out"), "--schedule", "plain", "--set", cases[k][0],
                              "--set", cases[k][1]),
                    "m.koshi:4:16", cases[k][2]);
    RUN_MODEL(path, "--schedule", "plain", "--set", "wall=1");
}
