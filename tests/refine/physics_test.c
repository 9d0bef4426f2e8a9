// Random ways to write one equation on a refined grid, judged by physics: a steady state stays, a total holds, and the
// error against the exact solution falls with the cell size. KOSHI_SEEDS and KOSHI_FIRST_SEED choose the models.
#include "schedules/terms.h"
#include "schedules/trial.h"

TestSuite(refined_physics, .init = quick_setup, .fini = support_teardown);

#define PICK(random, ...) pick(random, ARGS(__VA_ARGS__))

static const char *pick(GRand *random, const char *const *choices) {
    return choices[g_rand_int_range(random, 0, (int)g_strv_length((char **)choices))];
}

// u_t + speed . grad u = nu laplacian u - drag (u - 1). The flux has a large constant, which a level that weighed it
// otherwise than its neighbour would show at once.
static const char equation[] =
    "import \"differences\"\n"
    "precision = f64\n"
    "param n = 32\nparam subcycle = true\nparam height = 0.5\nparam drag = 2.0\n"
    "const nu = 0.004\n"
    "grid { cells = [n for a in 0..axes]; from = [0 for a in 0..axes]; to = [1 for a in 0..axes]\n"
    "       periodic = [true for a in 0..axes] }\n"
    "refine { levels = 3 - axes; block = 8; subcycle = subcycle; margin = 2; patience = 0\n"
    "         target = all(abs(position - 0.3 - 2 * t) < 0.1) ? 2 : 0 }\n"
    "const speed = [[1, -0.5][a] for a in 0..axes]\n"
    "let exact = 1 + height * exp(-(drag + nu * axes * 4 * pi^2) * t) * sin(2 * pi * sum(position - speed * t))\n"
    "fn carried(v) = [100 + speed[a] * face_mean(v, a) for a in 0..dims]\n"
    "fn spread(v) = [-nu * forward_difference(v, a) for a in 0..dims]\n"
    "field u = exact\nfield v = u\nfield w = 0.0\nfield copy = u * dx\nfield square = u^2\nfield current = 1.0\n"
    "var keep = 0.0\nvar gain = 0.0\nvar turns = 0\n";

// What one Euler step adds to `q`.
static const char *change_text(GRand *random) {
    return PICK(random, "-dt * divergence(carried(q) + spread(q))", "-divergence(dt * (carried(q) + spread(q)))",
                "dt * (nu * laplacian(q, 2) - divergence(carried(q)))",
                "nu * dt * laplacian(q, 4) - divergence(carried(q) * dt)",
                "-dt / dx * divergence(dx * carried(q)) + dt * nu / dx * divergence([q@unit(a) - q for a in 0..dims])",
                "-dt * (2 + cos(30 * t)) * divergence((carried(q) + spread(q)) / (2 + cos(30 * t)))",
                "t < 0 ? 0 : -(divergence(carried(q)) + divergence(spread(q))) * dt");
}

static const char *damping_text(GRand *random) {
    return PICK(random, "(q + dt * drag) / (1 + dt * drag)", "1 + (q - 1) * exp(-dt * drag)", "q - dt * drag * (q - 1)",
                "q - dt / dx * (drag * dx) * (q - 1)", "max(0, 1 + (q - 1) / (1 + dt * drag * (q > 0 ? 1 : 2)))");
}

// The stencils of a step, and its calls with %s for a statement between them.
static const char *const methods[][2] = {
    {"stencil a { u' = damped(u + change(u)); FOLLOW }", "a(); %s"},
    {"stencil a { let q = u + change(u); u' = damped((u + q + change(q)) / 2) }\nstencil b { FOLLOW }", "a(); %s; b()"},
    {"stencil a { v' = u + change(u); u' = damped((u + v' + change(v')) / 2); FOLLOW }", "%s; a()"},
    {"stencil a { v' = u + change(u) }\nstencil b { u' = damped((u + v + change(v)) / 2); FOLLOW }", "a(); %s; b()"},
    {"stencil a { v' = u; u' = u + change(u) }\nstencil b { u' = (v + u + change(u)) / 2 }\n"
     "stencil c { u' = damped(u); FOLLOW }",
     "a(); %s; b(); if drag >= 0 { c() }"},
    {"stencil a { v' = u }\nstencil b { u' = u + change(u) }\nstencil c { u' = damped((u + v) / 2); FOLLOW }",
     "a(); for k in 0..2 { b() }; %s; c()"},
    {"stencil a { w' = change(u) / dt }\nstencil b { u' = damped(u + dt * w); FOLLOW }", "a(); %s; b()"},
    {"stencil a { w' = keep * w + change(u); u' = u + gain * w' }\nstencil b { u' = damped(u); FOLLOW }",
     "for k in 0..3 { keep = [0, -5 / 9, -153 / 128][k]; gain = [1 / 3, 15 / 16, 8 / 15][k]; a() }; %s; b()"},
};

static const char *model_text(int seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)seed);
    const char *const *method = methods[(size_t)seed % G_N_ELEMENTS(methods)];
    g_autoptr(GString) stencils = g_string_new(method[0]), calls = g_string_new(method[1]);
    const char *new_u = strstr(method[0], "b { FOLLOW") ? "u" : "u'";
    g_string_replace(
        stencils, "FOLLOW",
        text_of("copy' = %s * dx; square' = %s^2; current' = current - dt * derivative(%s, 0, 2)", new_u, new_u, new_u),
        0);
    g_string_replace(
        calls, "%s",
        PICK(random, "if false { }", "turns += 1", "if step % 4 == 1 { regrid() }", "report(largest = grid.max(copy))"),
        0);
    int axes = roll(random, 1, 2);
    const char *change = change_text(random), *damping = damping_text(random);
    return text_of(
        "const axes = %d\n%sfn change(q) = %s\nfn damped(q) = %s\n%s\n"
        "run {\n"
        "    dt = 0.1 * dx / (subcycle ? 1 : 4)\n"
        "    let total = grid.integral(u)\n"
        "    var lag = 0.0\n"
        "    advance(until = 0.1) {\n"
        "        %s\n"
        "        every(steps = 4) { lag = max(lag, grid.max(abs(copy / dx - u) + abs(square - u^2))); regrid() }\n"
        "    }\n"
        "    report(error = grid.integral(abs(u - exact)), drift = abs(grid.integral(u) - total), lag,\n"
        "           stirred = grid.max(abs(current - 1)), levels = grid.max(level) - grid.min(level))\n"
        "}\n",
        axes, equation, change, damping, stencils->str, calls->str);
}

ParameterizedTestParameters(refined_physics, steady_states_stay_totals_hold_and_errors_fall) {
    return seed_range((int)G_N_ELEMENTS(methods));
}

ParameterizedTest(const int *seed, refined_physics, steady_states_stay_totals_hold_and_errors_fall) {
    const char *text = model_text(*seed), *model = scratch_write("model.koshi", text);
    for (const char *const *mode = ARGS("subcycle=true", "subcycle=false"); *mode; mode++) {
        Outcome steady = RUN_MODEL(model, "--set", *mode, "--set", "height=0");
        Outcome undamped = RUN_MODEL(model, "--set", *mode, "--set", "drag=0");
        Outcome coarse = RUN_MODEL(model, "--set", *mode), fine = RUN_MODEL(model, "--set", *mode, "--set", "n=64");
        const char *story = text_of("%s\n%s%s%s%s%s", *mode, text, steady.out, undamped.out, coarse.out, fine.out);
        cr_assert_gt(report_number(coarse, "levels"), 0, "%s", story);
        cr_assert_lt(report_number(steady, "error") + report_number(steady, "stirred"), 1e-11, "%s", story);
        cr_assert_lt(report_number(undamped, "drift"), 1e-12, "%s", story);
        cr_assert_lt(report_number(coarse, "lag"), 1e-12, "%s", story);
        cr_assert_lt(report_number(fine, "error"), fmin(2e-3, 0.7 * report_number(coarse, "error")), "%s", story);
    }
}
