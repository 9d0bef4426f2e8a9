// Stencils with arguments, functions that run things, and scratch fields.
#include "support/refusals.h"

TestSuite(procedures, .init = quick_setup, .fini = support_teardown);

#define GRID "grid { cells = [16]; from = [0]; to = [1] }; field u = x; field v = 0.0\n"

Test(procedures, give_exact_answers_with_the_same_bits_under_every_schedule) {
    const char *model = "tests/language/procedures.koshi";
    double check = report_number(RUN_MODEL(model, "--schedule", "plain"), "check");
    cr_assert_eq(report_number(RUN_MODEL(model), "check"), check);
    cr_assert_eq(report_number(RUN_MODEL(model, "--target", "gpu", "--ranks", "2"), "check"), check);
}

// Heun's method for advection round a ring, whose stage is a scratch field.
Test(procedures, a_scratch_stage_conserves_and_converges_on_a_refined_grid) {
    const char *model = scratch_write(
        "m.koshi",
        "param n = 32; grid { cells = [n]; from = [0]; to = [1]; periodic = [true] }\n"
        "field u = 2 + sin(2 * pi * x)\n"
        "refine { levels = 1; block = 8; subcycle = false; target = x > 0.25 and x < 0.5 ? 1 : 0 }\n"
        "fn slope(w) = -divergence([w + 0.25 * (w@[1] - w@[-1])])\n"
        "fn heun(w, rate) { field stage = w + dt * rate(w); w' = 0.5 * (w + stage + dt * rate(stage)) }\n"
        "run { let before = grid.integral(u); dt = 0.2 / n; advance(steps = 5 * n) { heun(u, slope) }\n"
        "      report(drift = grid.integral(u) - before, error = grid.mean(abs(u - 2 - sin(2 * pi * x)))) }\n");
    Outcome coarse = RUN_MODEL(model), fine = RUN_MODEL(model, "--set", "n=64");
    ASSERT_NEAR(report_number(fine, "drift"), 0, 2e-6);
    cr_assert_lt(report_number(fine, "error"), report_number(coarse, "error") / 3);
    cr_assert_lt(report_number(fine, "error"), 5e-3);
}

Test(procedures, a_run_that_steps_in_a_function_resumes_and_applies_a_new_setting) {
    const char *model = scratch_write(
        "m.koshi",
        GRID "param resume = false; param last = 4; param gain = 1.0; var turns = 0\n"
             "fn set_up(w) { w' = gain }\n"
             "fn evolve(w) { advance(steps = last - step) { field rise = v; w' = w + rise; turns += 1\n"
             "                                              every(steps = 2) { save(\"state\") } } }\n"
             "run { set_up(v); if resume { load(\"state\") }; evolve(u); report(turns, mean = grid.mean(u)) }");
    RUN_MODEL(model);
    Outcome resumed = RUN_MODEL(model, "--set", "resume=true", "--set", "last=6", "--set", "gain=10");
    ASSERT_NEAR(report_number(resumed, "mean"), 0.5 + 4 * 1 + 2 * 10, 1e-5);
    cr_assert_eq(report_number(resumed, "turns"), 6);
}

Test(procedures, each_call_and_each_turn_draws_its_own_numbers) {
    const char *model = scratch_write(
        "m.koshi", "grid { cells = [4096]; from = [0]; to = [1] }; field u = 0.0\n"
                   "stencil kick(w) { w' = w + random() - 0.5 }\nfn shake(w) { w' = w + random() - 0.5 }\n"
                   "run { for k in 0..6 { kick(u); kick(u); shake(u); shake(u) }; report(variance = grid.mean(u^2)) }");
    ASSERT_NEAR(report_number(RUN_MODEL(model), "variance"), 24.0 / 12, 0.2);
}

Test(procedures, a_particle_takes_a_function_as_an_argument) {
    const char *model = scratch_write(
        "m.koshi", "material m { s = 1.0 }; geometry { from = [0]; to = [1]; x = reflective; fill = m }\n"
                   "fn drawn() = random()\nfn sum_of_two(f) = f() + f()\nsource s { position = [0.5, 0, 0] }\n"
                   "particle { var a = 0.0; rate = matter.s; collide { if a > 0 { kill() }; a = sum_of_two(drawn) } }\n"
                   "tally square { on = collision; score = a^2 }\n"
                   "run { fixed_source(s, 20000, 2); report(square = square.mean) }");
    ASSERT_NEAR(report_number(RUN_MODEL(model), "square"), 7.0 / 6, 0.03);
}

Test(procedures, mistakes_are_told_at_their_line) {
    static const char *const cases[][2] = {
        {"stencil s(a) { a' = 1 }; run { s(2 * u) }", "only a field takes a prime"},
        {"stencil s(a) { a' = 1 }; run { s() }", "'s' takes 1 argument, but is given 0"},
        {"stencil s(a, b) { a' = 1; b' = 2 }; run { s(u, u) }", "u' is assigned twice"},
        {"stencil s(a) { a' = missing }", "unknown name 'missing'"},
        {"fn f() { u' = 1 }; stencil s { v' = f() }", "only the run block and its functions can call it"},
        {"fn f() { u' = 1 }; run { report(a = f()) }", "'f' returns no value"},
        {"fn f() { u' = 1; return u }; run { f() }", "returns a host value"},
        {"fn f() { u' = 1; if t > 0 { return 1 } }; run { f() }", "can reach its end"},
        {"fn f() { u' = 1; if t > 0 { return 1 }; return [1, 2] }; run { f() }", "the result"},
        {"fn f() { u' = 1; f() }; run { f() }", "'f' is recursive"},
        {"fn f() { u' = 1; break }; run { for k in 0..2 { f() } }", "no loop here to leave"},
        {"fn f() { field w = u; v' = w@[1] }; run { f() }", "'w'"},
        {"fn f(w) { boundary w = 0; w' = w@[1] }; run { f(u) }", "declares no field 'w'"},
        {"fn f() { load(\"a\") }; run { f() }", "load belongs in the run block itself"},
        {"run { field w = u; advance(steps = 2) { w' = 2 * w; save(\"a\") } }", "scratch field 'w'"},
        {"fn f(g) = g + 1; run { report(a = f(sin)) }", "'g' stands for 'sin' here"},
        {"fn f(a) { return }; run { report(a = f(1)) }", "this return needs a value"},
        {"fn f() { u' = 1 }; run { let w = 2 * u; f(); report(a = grid.sum(w)) }", "from before a kernel ran"},
        {"run { u' += 1 }", "as in u' = u + 1"},
        {"run { u = 1 }", "as u'"},
        {"material m(a) { s = 1 }", "only a function or a stencil has parameters"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_stop(RUN_KOSHI("check", scratch_write("m.koshi", text_of(GRID "%s", cases[k][0]))),
                    "m.koshi:2:", cases[k][1]);
}
