// Schemes as users write them: each converges on a refined grid, or is refused at its line with a way out.
#include "schedules/trial.h"
#include "support/refusals.h"

TestSuite(refined_schemes, .init = quick_setup, .fini = support_teardown);

Test(refined_schemes, only_the_calls_of_a_step_are_repeated_on_finer_levels) {
    cr_assert_lt(report_number(RUN_MODEL("tests/refine/cadence.koshi"), "error"), 0.015);
}

Test(refined_schemes, extremes_and_lagging_copies_change_level_by_their_own_rules) {
    cr_assert_lt(report_number(RUN_MODEL("tests/refine/history.koshi"), "error"), 0.03);
}

Test(refined_schemes, multistep_starts_stored_fluxes_and_feedback_are_right_either_way) {
    for (const char *const *mode = ARGS("subcycle=true", "subcycle=false"); *mode; mode++) {
        Outcome outcome = RUN_MODEL("tests/refine/starts.koshi", "--set", *mode);
        ASSERT_NEAR(report_number(outcome, "change"), 0, 1e-12);
        ASSERT_NEAR(report_number(outcome, "gained"), 0, 1e-13);
        ASSERT_NEAR(report_number(outcome, "error"), 0, 5e-3);
        ASSERT_NEAR(report_number(outcome, "curvature"), 1, 0.03);
    }
}

Test(refined_schemes, dt_and_dx_are_followed_through_fields_caps_and_volumes) {
    for (const char *const *mode = ARGS("subcycle=true", "subcycle=false"); *mode; mode++) {
        Outcome outcome = RUN_MODEL("tests/refine/forms.koshi", "--set", *mode);
        for (int k = 0; k < 4; k++)
            cr_expect_lt(fabs(report_array(outcome, "exact").at[k]), 1e-12, "%s: %s", *mode, outcome.out);
        for (int k = 0; k < 2; k++)
            cr_expect_lt(report_array(outcome, "close").at[k], 5e-4, "%s: %s", *mode, outcome.out);
    }
}

#define RINGING "tests/refine/ringing.koshi"

Test(refined_schemes, waves_and_multistep_methods_keep_their_height_and_mean_and_converge) {
    Outcome lasting = RUN_MODEL(RINGING), coarse = RUN_MODEL(RINGING, "--set", "duration=2", "--set", "n=64");
    Outcome fine = RUN_MODEL(RINGING, "--set", "duration=2", "--set", "n=128");
    for (int k = 0; k < 8; k++) {
        cr_expect_lt(report_array(lasting, "heights").at[k], 1.2, "%s", lasting.out);
        cr_expect_lt(fabs(report_array(lasting, "drifts").at[k]), 1e-10, "%s", lasting.out);
        cr_expect_lt(report_array(fine, "errors").at[k], fmin(5e-3, report_array(coarse, "errors").at[k] / 2.5), "%s%s",
                     coarse.out, fine.out);
    }
    cr_expect(strstr(RUN_KOSHI("explain", RINGING).out, "all levels take the finest level's steps"));
}

Test(refined_schemes, a_wave_keeps_its_speed_when_it_is_resumed) {
    const char *model = "tests/refine/resumed_wave.koshi";
    double whole = report_number(RUN_MODEL(model, "--set", "until=0.5"), "error");
    cr_assert_lt(whole, 2e-3);
    RUN_MODEL(model);
    cr_expect_eq(report_number(RUN_MODEL(model, "--set", "resume=true", "--set", "until=0.5"), "error"), whole);
    Outcome finer = RUN_MODEL(model, "--set", "resume=true", "--set", "until=0.5", "--set", "levels=2");
    cr_expect_lt(report_number(finer, "error"), 0.01);
}

Test(refined_schemes, filters_and_stored_fluxes_keep_totals_and_fluxes_by_hand_converge) {
    for (const char *const *mode = ARGS("subcycle=true", "subcycle=false"); *mode; mode++) {
        Outcome coarse = RUN_MODEL("tests/refine/totals.koshi", "--set", *mode);
        Outcome fine = RUN_MODEL("tests/refine/totals.koshi", "--set", *mode, "--set", "n=256");
        for (int k = 0; k < 3; k++)
            cr_expect_lt(fabs(report_array(coarse, "drifts").at[k]), 1e-13, "%s: %s", *mode, coarse.out);
        for (int k = 0; k < 4; k++)
            cr_expect_lt(report_array(fine, "errors").at[k], fmin(0.01, report_array(coarse, "errors").at[k] / 2.5),
                         "%s: %s%s", *mode, coarse.out, fine.out);
    }
}

Test(refined_schemes, an_upwind_scheme_with_a_forward_pressure_converges) {
    Outcome coarse = RUN_MODEL("tests/refine/traffic.koshi", "--set", "n=128");
    Outcome fine = RUN_MODEL("tests/refine/traffic.koshi", "--set", "n=256");
    cr_assert_lt(report_number(fine, "error"), fmin(0.05, 0.6 * report_number(coarse, "error")), "%s", fine.out);
    ASSERT_NEAR(report_number(fine, "cars_gained"), 0, 1e-13);
}

// The coarse cell's own flux is 0, so only the finer one can overfill it.
Test(refined_schemes, a_finer_flux_that_overfills_a_half_is_an_error) {
    const char *model =
        scratch_write("model.koshi", "grid { cells = [16]; from = [0]; to = [16]; periodic = [true] }\n"
                                     "refine { levels = 1; block = 8; margin = 0; target = x < 8 ? 1 : 0 }\n"
                                     "field u: f16 = x < 8 ? 0 : 60000\n"
                                     "stencil fill { u' = u - dt * divergence([x < 8 ? level * 1e4 : 0]) }\n"
                                     "run { dt = 1; advance(steps = 1) { fill() }; report(least = grid.min(u)) }\n");
    assert_failure(RUN_KOSHI("run", model, "-o", scratch_path("out")), 1, "'u' gets a value too large for f16");
}

Test(refined_schemes, a_relaxation_meets_its_residual_at_second_order) {
    double coarse = report_number(RUN_MODEL("tests/refine/residual.koshi", "--set", "n=16"), "error");
    double fine = report_number(RUN_MODEL("tests/refine/residual.koshi", "--set", "n=32"), "error");
    cr_assert(fine < 0.005 && fine < coarse / 3, "%g, then %g", coarse, fine);
}

#define STEP "u' = u - dt * divergence([face_mean(v, 0), 0]); v' = v - dt * divergence([face_mean(u, 0), 0])"

static const char sea[] = "import \"differences\"\n"
                          "param levels = 1\nparam subcycle = false\nparam turns = 3\nvar gain = 1.0\n"
                          "grid { cells = [16, 16]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
                          "refine { levels = levels; block = 8; subcycle = subcycle; target = x < 0.2 ? 1 : 0 }\n"
                          "field u = x; field v = 0.0; field a = 0.0; field b = 0.0; field q = [0.0, 0.0]\n"
                          "stencil one { " STEP " }; stencil two { b' = b }\n"
                          "run { dt = dx / 9; advance(steps = 2) { one(); two() }; report(u = grid.max(u)) }\n";

#define SECOND " }; stencil two { b' = b"

Test(refined_schemes, a_field_on_faces_is_refused_by_name) {
    static const char *const cases[][2] = {
        {"u' = u - dt * divergence(q); q' = q - dt * [forward_difference(u', k) for k in 0..2]" SECOND,
         "'q[0]' is staggered"},
        {"v' = v - dt * (u@[0, 1] - u) / dy }; stencil two { u' = u - dt / dy * v + dt / dy * v@[0, -1]",
         "'v' is staggered: it lies on faces, half a cell along y from 'u'"},
        {"u' = u - dt * (forward_difference(a, 0) + forward_difference(b, 1))"
         "; a' = a - dt * backward_difference(u', 0) }; stencil two { b' = b - dt * backward_difference(u, 1)",
         "'a' is staggered"},
        {"u' = u - dt * (27 * (v - v@[-1, 0]) - (v@[1, 0] - v@[-2, 0]))"
         "; v' = v - dt * (forward_difference(u, 0) + backward_difference(v, 0))" SECOND,
         "'v' is staggered"},
        {"a' = u - dt * backward_difference(v, 0); b' = v - dt * forward_difference(u, 0) }; stencil two { "
         "u' = u - dt * backward_difference(b, 0); v' = v - dt * forward_difference(a, 0)",
         "is staggered"},
        // Upwinded by a flow that is too slow to damp the waves, and by one that starts from rest.
        {"v' = v - dt * (forward_difference(u, 0) + turns / 1e3 * backward_difference(v, 0))"
         "; u' = u - dt * divergence([v' + turns / 1e3 * u, 0])" SECOND,
         "'v' is staggered"},
        {"v' = v - dt * (forward_difference(u, 0) + v * backward_difference(v, 0))"
         "; u' = u - dt * divergence([(1 + u) * v, 0])" SECOND,
         "'v' is staggered"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_refusal(sea, STEP SECOND, cases[k][0], cases[k][1]);
    expect_stop(
        check_changed(sea, STEP SECOND " }\nrun { dt = dx / 9; advance(steps = 2) { one();",
                      "a' = -gain * forward_difference(u, 0) }; stencil two { u' = u - dt * divergence([a, 0]) }\n"
                      "run { dt = dx / 9; advance(steps = 2) { one(); gain += 1;"),
        "model.koshi:9:", "'a' lies on faces");
    assert_failure(
        RUN_KOSHI("check", scratch_write("tsunami.koshi", text_of("import \"%s/dsl/examples/tsunami.koshi\"\n"
                                                                  "refine { levels = 1; block = 8; target = 1 }\n",
                                                                  (const char *)keep(g_get_current_dir())))),
        1, "'m' is staggered");
}

Test(refined_schemes, schemes_that_only_lean_to_one_side_are_accepted) {
    static const char *const cases[] = {
        // Upwind, along two characteristics that are coupled.
        "u' = u - dt * backward_difference(u + v / 9, 0); v' = v + dt * forward_difference(v + u / 9, 0)" SECOND,
        // MacCormack.
        "a' = u - dt * forward_difference(v, 0); b' = v - dt * forward_difference(u, 0) }; stencil two { "
        "u' = (u + a - dt * backward_difference(b, 0)) / 2; v' = (v + b - dt * backward_difference(a, 0)) / 2",
        // Streaming, with bounce-back.
        "u' = x < 0.5 ? u@[-1, 0] : v; v' = x < 0.5 ? v@[1, 0] : u" SECOND,
        // A flux that is stored, and a velocity on faces that never changes.
        "a' = q[0] * face_mean(u, 0) - forward_difference(u, 0); u' = u - dt * divergence([a', 0])" SECOND,
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        cr_expect_str_empty(check_changed(sea, STEP SECOND, cases[k]).err, "%s", cases[k]);
}

static const char stages[] = "param subcycle = true\nparam turns = 3\nvar gain = 1.0\n"
                             "grid { cells = [16]; from = [0]; to = [1]; periodic = [true] }\n"
                             "refine { levels = 1; block = 8; subcycle = subcycle; target = x < 0.2 ? 1 : 0 }\n"
                             "field u = x; field old = x; field dye = x\n"
                             "stencil one { old' = u; u' = u - dt * divergence([u]) }\n"
                             "stencil two { u' = (old + u - gain * dt * divergence([u])) / 2 }\n"
                             "stencil tint { dye' = dye - dt * divergence([u * dye]) }\n"
                             "run { dt = dx / 9; advance(steps = 2) { one(); two() } }\n";

Test(refined_schemes, stages_that_cannot_be_subcycled_together_are_refused) {
    const char *calls = "one(); two()", *apart = "'one' and 'two' need each other's results";
    expect_refusal(stages, calls, "one(); gain = grid.max(u); two()", apart);
    expect_refusal(stages, calls, "one(); report(peak = grid.max(u)); two()", apart);
    expect_refusal(stages, calls, "one(); if t > 1 { break }; two()", apart);
    expect_refusal(stages, calls, "one(); for k in 0..turns { two() }", apart);
    expect_refusal(stages, calls, "for k in 0..turns { gain = k; two() }", "the turns of this loop differ in 'gain'");
    assert_success(check_changed(stages, calls, "one(); two(); if grid.max(u) > 9 { break }; tint()"));
    assert_success(check_changed(
        stages,
        "tint { dye' = dye - dt * divergence([u * dye]) }\nrun { dt = dx / 9; advance(steps = 2) { one(); two()",
        "tint { dye' = u^2 }; stencil spread { u' = u - dt * divergence([dye * u]) }\n"
        "run { dt = dx / 9; advance(steps = 2) { spread(); if grid.max(u) > 9 { break }; tint()"));
    const char *end = "dye - dt * divergence([u * dye]) }\nrun { dt = dx / 9; advance(steps = 2) { one(); two()";
    expect_refusal(stages, end, "dye - 0.01 * divergence([dye]) }\nrun { advance(steps = 2) { tint()",
                   "has no dt in it");
    expect_refusal(stages, end, "gain * (dye + dt) }\nrun { dt = dx / 9; gain = exp(-dt); advance(steps = 2) { tint()",
                   "the var 'gain'");
    expect_stop(check_changed(stages, end,
                              "dye + old }; stencil push { u' = u + dt * dye }\n"
                              "run { dt = dx / 9; advance(steps = 2) { one(); for k in 0..turns { tint() }; push()"),
                "model.koshi:10:", "need each other's results");
}

// A step by a Courant number can't be shortened, so the levels must take turns.
Test(refined_schemes, what_would_grow_beside_a_step_that_is_tied_to_its_level_is_refused) {
    const char *first = "old' = u; u' = u - dt * divergence([u]) }";
    expect_refusal(stages, first, "old' = u; u' = old - 2 * dt * divergence([u]); dye' = (dye + dye@[-1]) / 2 }",
                   "the leapfrog midpoint rule");
    g_autoptr(GString) subcycled = g_string_new(sea);
    g_string_replace(subcycled, "subcycle = false", "subcycle = true", 1);
    expect_refusal(subcycled->str, STEP, "u' = u + dt * v; v' = v + dt * laplacian(u', 2); a' = (a + a@[-1, 0]) / 2",
                   "'v' takes a difference of the new 'u'");
    static const char *const spelt_out[] = {
        "let half = v + dt / 2 * laplacian(u, 2); let next = u + dt * half; u' = next; v' = half + dt / 2 * "
        "laplacian(next, 2)",
        "let half = u + dt / 2 * v; v' = v + dt * laplacian(half, 2); u' = half + dt / 2 * v'"};
    for (int k = 0; k < 2; k++)
        expect_refusal(subcycled->str, STEP, text_of("%s; a' = a@[-1, 0]", spelt_out[k]),
                       "'v' takes a difference of the new 'u'");
    const char *midpoint =
        "u' = u + dt * (v + dt / 2 * laplacian(u, 2)); v' = v + dt * laplacian(u + dt / 2 * v, 2); a' = a@[-1, 0]";
    assert_success(check_changed(subcycled->str, STEP, midpoint));
    expect_refusal(subcycled->str, STEP, "a' = exp(-dx); u' = a' * u + dt * v; v' = v + dt * laplacian(u', 2)",
                   "'u' needs each level's own time step");
}

Test(refined_schemes, a_wave_beside_a_step_that_is_tied_to_its_level_keeps_its_mean_or_is_refused) {
    const char *path = "tests/refine/damped.koshi", *model = read_text(path), *cause = "wave of second order in time";
    Outcome outcome = RUN_MODEL(path);
    for (int k = 0; k < 3; k++) {
        cr_expect_lt(report_array(outcome, "heights").at[k], 1, "%s", outcome.out);
        cr_expect_lt(fabs(report_array(outcome, "drifts").at[k]), 2e-3, "%s", outcome.out);
    }
    for (const char *const *wave =
             ARGS("v' = v + dt * (laplacian(u, 2) - v); u' = u + dt * v'",
                  "v' = v + dt * (laplacian(u, 2) + 1e-3 * laplacian(v, 2)); u' = u + dt * v'",
                  "v' = v + dt * laplacian(u + 1e-3 * v, 2); u' = u + dt * v'",
                  "force' = laplacian(u, 2); v' = v + dt * force'; u' = u + dt * v'",
                  "let rate = pair[1] + dt * laplacian(pair[0], 2); pair' = [pair[0] + dt * rate, rate]");
         *wave; wave++)
        expect_refusal(model, "pair' = pair", *wave, cause);
    expect_refusal(model, "adams + dt * (1.5 * slope(adams) - 0.5 * slope(before))",
                   "2 * adams - before + dt^2 * laplacian(adams, 2)", cause);
    const char *stages = "field start = [0.0, 0.0]; field p = x; field q = 0.0; var share = 0.0\n"
                         "stencil begin { start' = [p, q] }\n"
                         "stencil stage { p' = share * start[0] + (1 - share) * (p + dt * q)\n"
                         "q' = share * start[1] + (1 - share) * (q + dt * laplacian(p, 2)) }\n"
                         "run { dt = dx / 9; advance(steps = 2) { wave(); begin(); ";
    for (const char *const *calls =
             ARGS("for k in 0..2 { share = k / 2; stage() }", "share = 0; stage(); share = 0.5; stage()");
         *calls; calls++)
        assert_success(check_changed(model, "run {", text_of("%s%s }\n", stages, *calls)));
    assert_success(check_changed(
        model, "run {",
        "field p = x; field q = 0.0; field s = 0.0; field r = 0.0; field k = [0.0, 0.0]; var share = 0.0\n"
        "stencil begin { s' = p; r' = q; k' = [0, 0] }; stencil finish { p' = p + dt * k[0]; q' = q + dt * k[1] }\n"
        "stencil stage { k' = k + share * [r, laplacian(s, 2)]; s' = p + dt / 2 * r; r' = q + dt / 2 * laplacian(s, 2) "
        "}\n"
        "run { dt = dx / 9; advance(steps = 2) { begin(); for j in 0..2 { share = j; stage() }; finish() }\n"));
}

Test(refined_schemes, a_ring_of_hundreds_of_fields_is_checked_within_the_budget) {
    enum { FIELDS = 600 };
    g_autoptr(GString) text = g_string_new("grid { cells = [16]; from = [0]; to = [1]; periodic = [true] }\n"
                                           "refine { levels = 1; subcycle = true; target = x < 0.2 ? 1 : 0 }\n"
                                           "run { advance(until = 1) { dt = 0.1; turn(); if t > 5 { break } } }\n");
    for (int k = 0; k < FIELDS; k++)
        g_string_append_printf(text, "field f%d = x\n", k);
    g_string_append(text, "stencil turn {\n");
    for (int k = 0; k < FIELDS; k++)
        g_string_append_printf(text, "f%d' = f%d + dt * (f%d@[1] - f%d)\n", k, k, (k + 1) % FIELDS, k);
    assert_success(RUN_KOSHI("check", scratch_write("ring.koshi", text_of("%s}\n", text->str))));
}

Test(refined_schemes, a_param_that_would_break_a_built_program_is_refused_when_it_starts) {
    g_autoptr(GString) text = g_string_new(stages);
    g_string_replace(text, "one(); two()", "one(); gain = grid.max(u); two()", 1);
    g_string_replace(text, "subcycle = true", "subcycle = false", 1);
    const char *directory = scratch_path("built");
    assert_success(RUN_KOSHI("build", scratch_write("model.koshi", text->str), "-o", directory));
    assert_success(run_command(directory, ARGS("make", "-s")));
    assert_success(run_command(directory, ARGS("./model")));
    expect_stop(run_command(directory, ARGS("./model", "--set", "subcycle=true")),
                "model.koshi:10:", "subcycled as one");
}
