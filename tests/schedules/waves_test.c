// Waves on a GPU: fission, updates in place, traded buffers, and ghost cells in registers.
#include "schedules/trial.h"

TestSuite(waves, .init = quick_setup, .fini = support_teardown);

static const char *explanation(const char *model, const char *schedule) {
    return assert_success(RUN_KOSHI("explain", model, "--target", "gpu", "--schedule", schedule)).out;
}

static const char *simulated_report(const char *model, const char *target, const char *schedule) {
    Outcome outcome =
        assert_success(run_simulated(ARGS(koshi_path(), "run", model, "--target", target, "--schedule",
                                          text_of("%s,initial=host", schedule), "--json", "-o", scratch_path("out"))));
    cr_assert_str_empty(simulation_log(), "%s: %s", schedule, simulation_log());
    cr_assert_null(strstr(outcome.err, "warning"), "%s", outcome.err);
    return keep(json_to_string(outcome_member(outcome, "report"), FALSE));
}

// Between odd mirrors a product of sines is a mode of any centred stencil, and a leapfrog turns it by a fixed angle.
Test(waves, a_standing_wave_keeps_its_phase_in_three_time_levels) {
    const char *model = scratch_write(
        "mode.koshi",
        "import \"differences\"\nprecision = f64\nparam turn = 0.0\n"
        "grid { cells = [13, 9, 10]; from = [0, 0, 0]; to = [13, 9, 10] }\n"
        "let mode = sin(3 * pi * x / 13) * sin(2 * pi * y / 9) * sin(pi * z / 10)\n"
        "field p = mode\nfield before = mode * cos(turn)\nfield older = 0.0\nfield peak = 0.0\nboundary p = -p\n"
        "stencil go { p' = 2 * p - before + 0.1 * laplacian(p, order = 4); older' = before; before' = p\n"
        "             peak' = max(peak, abs(p' - before')) }\n"
        "run { advance(steps = 7) { go() }\n"
        "      report(errors = [grid.max(abs(p - mode * cos(7 * turn))), grid.max(abs(before - mode * cos(6 * "
        "turn))),\n"
        "                       grid.max(abs(older - mode * cos(5 * turn))),\n"
        "                       grid.max(abs(peak - abs(mode) * max([abs(cos(k * turn + turn) - cos(k * turn))\n"
        "                                                            for k in 0..7])))]) }\n");
    const double waves[] = {3 * G_PI / 13, 2 * G_PI / 9, G_PI / 10};
    double eigenvalue = 0;
    for (int axis = 0; axis < 3; axis++)
        eigenvalue += -2.5 + 8 * cos(waves[axis]) / 3 - cos(2 * waves[axis]) / 6;
    const char *turn = text_of("turn=%.17g", acos(1 + 0.05 * eigenvalue));
    const char *const *schedules =
        ARGS("streamed,steps=1,cells=2x2,group=4x2,stretch=4", "tiled,steps=1", "cpu,steps=1");
    for (; *schedules; schedules++) {
        Numbers errors = report_array(RUN_MODEL(model, "--set", turn, "--schedule", *schedules), "errors");
        cr_assert_eq(errors.count, 4);
        for (size_t k = 0; k < errors.count; k++)
            cr_expect_lt(errors.at[k], 1e-13, "%s, value %zu", *schedules, k);
        cr_expect(strstr(RUN_KOSHI("explain", model, "--schedule", *schedules).out, " 32 bytes a cell"), "%s",
                  *schedules);
    }
}

// Yee's scheme conserves the sum of E^2 and the product of H at its two half steps.
Test(waves, a_step_that_is_cut_conserves_energy) {
    const char *model = scratch_write(
        "yee.koshi",
        "precision = f64\ngrid { cells = [11, 6, 7]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
        "field E = [sin(7 * x * y), z, cos(5 * x)]\nfield H = [0.0, 0.0, 0.0]\n"
        "boundary E = [0, 0, 0]\nboundary H = [0, 0, 0]\n"
        "fn d(w, a, s) = s * (w@(s * unit(a)) - w)\n"
        "fn curl(w, s) = [d(w[(a + 2) % 3], (a + 1) % 3, s) - d(w[(a + 1) % 3], (a + 2) % 3, s) for a in 0..3]\n"
        "stencil go { H' = H - 0.5 * curl(E, 1); E' = E + 0.5 * curl(H', -1) }\n"
        "let energy = dot(E, E) + dot(H, H - 0.5 * curl(E, 1))\n"
        "run { let first = grid.sum(energy); advance(steps = 9) { go() }\n"
        "      report(kept = grid.sum(energy) / first, magnetic = grid.sum(dot(H, H)) / first) }\n");
    for (const char *const *schedule = ARGS("streamed,fission=true", "tiled,fission=true"); *schedule; schedule++) {
        Outcome outcome = RUN_MODEL(model, "--schedule", *schedule);
        ASSERT_NEAR(report_number(outcome, "kept"), 1, 1e-13);
        cr_expect_gt(report_number(outcome, "magnetic"), 0.01);
        cr_expect(strstr(explanation(model, *schedule), " 48 bytes a cell"), "%s has second copies", *schedule);
    }
}

typedef struct {
    char stencils[320], calls[32], explained[48];
} Case;

#define LEAP "2 * u - old + 0.1 * laplacian(u, order = 4)"

ParameterizedTestParameters(waves, other_forms_give_the_bits_of_plain) {
    static Case cases[] = {
        // A time filter, and a count whose check for overflow reads the value that is overwritten.
        {"boundary u = 0\nstencil go { u' = " LEAP "; old' = u + 0.1 * (u' - 2 * u + old); count' = count + 1 }",
         "go()", "in place  count, over its own"},
        // Viscosity reads the earlier level in other cells.
        {"boundary u = 2 * y - u\nboundary old = old\nstencil go { u' = " LEAP " + old@[1, -1] / 9; old' = u }", "go()",
         "traded    old takes the buffer of u"},
        // Three arrays, and walls that differ, of which one reads the earlier level.
        {"boundary old = 0\nboundary u { x.low = u; x.high = 0; y.low = -u; y.high = old + x }\n"
         "stencil go { seen' = " LEAP " + u@[-2, 1] / 9 }\nstencil shift { old' = u; u' = seen }",
         "go(); shift()", "traded    old takes the buffer of u"},
        // A test of the index that disagrees with the rule about a ghost cell.
        {"boundary u = -u\nstencil go { u' = u@[-2, 0] + (ix == 0 ? u : u@[-1, 0]) - old; old' = u }", "go()",
         "in place  u, over old"},
        // The cut must come before `seen`, and there can be none before the last assignment.
        {"boundary u = u\nboundary seen = 0\nboundary old = old\nstencil go { u' = u + old@[0, 1] }\n"
         "stencil more { seen' = seen + u@[1, 1]; old' = seen'@[-1, 0] - seen }",
         "go(); more()", "fission=true"},
    };
    return cr_make_param_array(Case, cases, G_N_ELEMENTS(cases));
}

ParameterizedTest(Case *wave, waves, other_forms_give_the_bits_of_plain) {
    const char *model = scratch_write(
        "wave.koshi", text_of("import \"differences\"\ngrid { cells = [21, 9]; from = [0, 0]; to = [21, 9] }\n"
                              "field u = sin(1.7 * ix + iy)\nfield old = cos(ix - 0.6 * iy)\nfield seen = 0.0\n"
                              "field count = 2147483644 - ix\n%s\nrun { advance(steps = 3) { %s }\n"
                              "report(sums = grid.sum([u, old, seen, count %% 7] * x * y)) }\n",
                              wave->stencils, wave->calls));
    const char *expected = simulated_report(model, "gpu", "plain");
    const char *const *schedule =
        ARGS("streamed,cells=4,group=4,stretch=4,fission=true", "tiled,tile=8x4,group=7,fission=true");
    for (; *schedule; schedule++) {
        cr_expect(strstr(explanation(model, *schedule), wave->explained), "%s: %s", *schedule, wave->stencils);
        cr_expect_str_eq(simulated_report(model, "gpu", *schedule), expected, "%s: %s", *schedule, wave->stencils);
    }
    cr_expect_str_eq(simulated_report(model, "cpu", "cpu,steps=1,tile=16"), expected, "%s", wave->stencils);
}

static int mirrored(int index, int cells, int *sign) {
    *sign *= index < 0 || index >= cells ? -1 : 1;
    return index < 0 ? -1 - index : index >= cells ? 2 * cells - 1 - index : index;
}

Test(waves, a_deep_diagonal_read_finds_its_mirror_cell_in_little_code) {
    const char *model =
        scratch_write("deep.koshi", "grid { cells = [23, 21, 22]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
                                    "field u = 1.0 * ix + 32 * iy + 1024 * iz\nboundary u = -u\n"
                                    "stencil go { u' = u@[20, -19, 20] }\nrun { go(); write(\"u\", u) }\n");
    RUN_MODEL(model, "--target", "gpu");
    Numbers cells = netcdf_variable(output_path("u.nc"), "u");
    cr_assert_eq(cells.count, 23 * 21 * 22);
    for (int k = 0; k < (int)cells.count; k++) {
        int sign = 1, x = mirrored(k % 23 + 20, 23, &sign), y = mirrored(k / 23 % 21 - 19, 21, &sign);
        int z = mirrored(k / 23 / 21 + 20, 22, &sign);
        cr_assert_eq(cells.at[k], sign * (x + 32 * y + 1024 * z), "in cell %d", k);
    }
    assert_success(RUN_KOSHI("build", model, "--target", "gpu", "-o", scratch_path("built")));
    cr_expect_lt(strlen(read_text(scratch_path("built/deep.cl"))), 100000);
}

static const char *smoothing(const char *cells, const char *loop) {
    return scratch_write("smooth.koshi",
                         text_of("param smooths = true\ngrid { cells = %s; from = [0, 0]; to = [1, 1] }\n"
                                 "field u = x\nboundary u = u\nstencil go { u' = (u@[1, 0] + u@[0, -1]) / 2 }\n"
                                 "run { advance(steps = 100) { %s }; report(total = grid.sum(u)) }\n",
                                 cells, loop));
}

Test(waves, a_stencil_under_a_params_if_is_blocked_in_time) {
    const char *bare = strstr(explanation(smoothing("[4000, 4000]", "go()"), "auto"), "schedule ");
    cr_assert_not_null(strstr(bare, "_steps "));
    cr_expect_str_eq(strstr(explanation(smoothing("[4000, 4000]", "if smooths { go() }"), "auto"), "schedule "), bare);
}

Test(waves, plain_does_not_win_by_the_cost_of_a_launch) {
    const char *model = smoothing("[16, 16]", "go(); record(\"total\", total = grid.sum(u))");
    cr_expect_null(strstr(explanation(model, "auto"), "go: plain"));
}

Test(waves, an_option_without_a_name_is_obeyed_or_warned_of) {
    const char *model = smoothing("[64, 64]", "go()");
    cr_expect(strstr(explanation(model, "stretch=5"), "stretch=5"));
    cr_expect(
        strstr(RUN_KOSHI("explain", model, "--target", "gpu", "--schedule", "cells=3").err, "cells=3 does not fit"));
    cr_expect(
        strstr(RUN_KOSHI("explain", model, "--target", "gpu", "--schedule", "lanes=4").err, "'lanes' is ignored"));
}
