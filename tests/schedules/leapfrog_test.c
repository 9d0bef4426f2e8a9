// Fields that are stored over old values, and walls of zeros: what a CPU's kernel leaves out must change no bit.
#include "schedules/trial.h"

TestSuite(leapfrog, .init = support_setup, .fini = support_teardown);

// `u` and `old` are of the same kind. The report tells each cell from its neighbours.
static const char *wave_model(const char *kind, const char *declarations, const char *calls) {
    return scratch_write(
        "wave.koshi",
        text_of("import \"differences\"\nparam cells = [21, 9]\n"
                "grid { cells = cells; from = [0, 0]; to = cells }\n"
                "field u%s sin(1.7 * ix + iy)\nfield old%s cos(ix - 0.6 * iy)\nfield seen = 0.0\n"
                "boundary u = 0\n%s\n"
                "run { advance(steps = 3) { %s }\n"
                "      report(u = grid.sum(u * x * y), old = grid.sum(old * x * y), seen = grid.sum(seen * x * y)) }\n",
                kind, kind, declarations, calls));
}

static const char *simulated_report(const char *model, const char *schedule) {
    Outcome outcome =
        assert_success(run_simulated(ARGS(koshi_path(), "run", model, "--target", "cpu", "--schedule",
                                          text_of("%s,initial=host", schedule), "--json", "-o", scratch_path("out"))));
    cr_assert_str_empty(simulation_log(), "%s", simulation_log());
    return keep(json_to_string(outcome_member(outcome, "report"), FALSE));
}

static bool explains(const char *model, const char *schedule, const char *words) {
    return strstr(assert_success(RUN_KOSHI("explain", model, "--schedule", schedule)).out, words);
}

typedef struct {
    char kind[24], stencils[200], calls[64];
    bool in_place;
} Case;

static void assert_in_place_as_expected(const Case *wave, const char *words) {
    const char *model = wave_model(wave->kind, wave->stencils, wave->calls), *schedule = "cpu,steps=1,tile=16";
    cr_assert_eq(explains(model, schedule, words), wave->in_place, "%s", wave->stencils);
    cr_assert_str_eq(simulated_report(model, schedule), simulated_report(model, "plain"), "%s", wave->stencils);
}

#define LEAP "u' = 2 * u - old + 0.1 * laplacian(u, order = 4)"

ParameterizedTestParameters(leapfrog, gives_the_bits_of_plain) {
    static Case cases[] = {
        {" =", "stencil go { " LEAP "; old' = u }", "go()", true},
        {" =", "stencil go { old' = u; " LEAP "; seen' = max(seen, u'@[0, 0]) }", "go()", true},
        {" =", "stencil go { " LEAP "; old' = u }\nstencil kick { u' = u + 0.01 * x }", "go(); kick()", true},
        {" = [1, 2] *", "stencil go { " LEAP "; old' = u }", "go()", true},
        {": f16 =", "stencil go { " LEAP "; old' = u }", "go()", true},
        {" =", "stencil go { u' = (ix == 0 ? u : u@[-1, 0]) + u@[1, 1] - old; old' = u }", "go()", true},
        // Each of these wants an old value that would be gone.
        {" =", "boundary old = 0\nstencil go { " LEAP " + old@[1, -1]; old' = u }", "go()", false},
        {" =", "stencil go { " LEAP "; seen' = u' - old; old' = u }", "go()", false},
        {" =", "stencil go { " LEAP "; old' = u; seen' = u'@[0, 1] }", "go()", false},
        {" = [1, 2] *", "stencil go { u' = u@[1, 0] - [old[1], old[0]]; old' = u }", "go()", false},
        // And these are no copies.
        {" =", "stencil go { " LEAP "; old' = u' }", "go()", false},
        {" =", "stencil go { " LEAP "; old' = u@[1, 0] }", "go()", false},
    };
    return cr_make_param_array(Case, cases, G_N_ELEMENTS(cases));
}

ParameterizedTest(Case *wave, leapfrog, gives_the_bits_of_plain) {
    assert_in_place_as_expected(wave, "in place  u, over old");
}

#define KICK "old' = old + 0.1 * laplacian(u, order = 4)"

ParameterizedTestParameters(leapfrog, a_velocity_gives_the_bits_of_plain) {
    static Case cases[] = {
        {" =", "stencil go { " KICK "; u' = u + old' }", "go()", true},
        {" =", "stencil go { seen' = 2 * old; " KICK "; u' = u + old' }", "go()", true},
        {" =", "stencil go { " KICK " }\nstencil drift { u' = u + old }", "go(); drift()", true},
        {" = [1, 2] *", "stencil go { " KICK "; u' = u + old' }", "go()", true},
        {": f16 =", "stencil go { " KICK "; u' = u + old' }", "go()", true},
        {" =", "stencil go { old' = old + (ix == 0 ? 1 : u@[-1, 0]); u' = u + old' }", "go()", true},
        {" =", "boundary old = 0\nstencil go { " KICK " + 1; u' = u + old' }\nstencil look { seen' = old@[2, 0] }",
         "go(); require(grid.max(u) > 0, \"apart\"); look()", true},
        // Each of these wants an old value that would be gone.
        {" =", "stencil go { " KICK "; u' = u + (old + old') / 2 }", "go()", false},
        {" =", "boundary old = 0\nstencil go { " KICK " + old@[1, 0]; u' = u + old' }", "go()", false},
        {" =", "boundary old = 0\nstencil go { " KICK "; u' = u + old'@[-1, 1] }", "go()", false},
        {" =", "stencil go { seen' = old * u@[0, 2]; old' = old + u; u' = u + old' }", "go()", false},
        {" = [1, 2] *", "stencil go { old' = u@[1, 0] - [old[1], old[0]]; u' = u + old' }", "go()", false},
    };
    return cr_make_param_array(Case, cases, G_N_ELEMENTS(cases));
}

ParameterizedTest(Case *wave, leapfrog, a_velocity_gives_the_bits_of_plain) {
    assert_in_place_as_expected(wave, "in place  old, over its own");
}

Test(leapfrog, needs_no_second_copies_unless_asked) {
    const char *model = wave_model(" =", "stencil go { " LEAP "; old' = u }", "go()");
    cr_assert_not_null(strstr(RUN_KOSHI("explain", model, "--schedule", "cpu,steps=1").out, " 12 bytes a cell"));
    cr_assert_not_null(
        strstr(RUN_KOSHI("explain", model, "--schedule", "cpu,steps=1,inplace=false").out, " 20 bytes a cell"));
}

// One stencil's rows run into the padding, from which the other takes its zeros.
Test(leapfrog, a_pass_of_several_steps_leaves_the_walls_zero) {
    const char *model =
        wave_model(" =", "stencil shift { u' = u@[-1, 0] + 1 }\nstencil look { seen' = seen + u@[2, 0] }",
                   "for k in 0..4 { shift() }; require(grid.max(u) > 0, \"apart\"); look()");
    cr_assert_str_eq(simulated_report(model, "cpu"), simulated_report(model, "plain"));
}

Test(leapfrog, a_buffer_that_is_traded_brings_no_values_into_the_walls) {
    const char *model = wave_model(" =",
                                   "stencil start { old' = u + 1 }\n"
                                   "stencil go { " LEAP "; old' = u; seen' = max(seen, u') }",
                                   "if step == 0 { start() }; go()");
    cr_assert(explains(model, "cpu,steps=1", "in place  u, over old"));
    cr_assert_str_eq(simulated_report(model, "cpu,steps=1"), simulated_report(model, "plain"));
}

// Whole rows are prefetched along. At 112 a side a row would be 128 values apart from the next, and so is padded.
Test(leapfrog, a_deep_stencil_keeps_its_bits_in_whole_rows) {
    const char *model = "bench/models/sound.koshi", *built = scratch_path("built");
    assert_success(RUN_KOSHI("build", model, "--set", "n=112", "--schedule", "cpu,steps=1", "-o", built));
    cr_assert(strstr(read_text(scratch_path("built/sound.cl")), "koshi_prefetch_ahead(&p_in_zp4["));
    Outcome own = RUN_MODEL(model, "--set", "n=112", "--set", "steps=3", "--schedule", "cpu,steps=1");
    Outcome plain = RUN_MODEL(model, "--set", "n=112", "--set", "steps=3", "--target", "cpu", "--schedule", "plain");
    cr_assert_eq(report_number(own, "energy"), report_number(plain, "energy"));
}

// Such a kernel is built for the strides of its grid, but an image that is saved must serve for any.
Test(leapfrog, a_deep_stencil_keeps_its_bits_at_any_size) {
    const char *model = "bench/models/sound.koshi", *built = scratch_path("built"), *out = scratch_path("out");
    const char *program = scratch_path("built/sound"), *image = scratch_path("image");
    assert_success(RUN_KOSHI("build", model, "--schedule", "cpu,steps=1,tile=32x8,prefetch=true", "-o", built));
    assert_success(run_command(built, ARGS("make")));
    assert_success(run_command(NULL, ARGS(program, "--set", "n=64", "--save-binary", image)));
    Outcome own = run_command(NULL, ARGS(program, "--set", "n=37", "--json", "-o", out));
    Outcome saved = run_command(NULL, ARGS(program, "--set", "n=37", "--binary", image, "--json", "-o", out));
    double expected = report_number(RUN_MODEL(model, "--set", "n=37", "--schedule", "plain"), "energy");
    cr_assert_eq(report_number(own, "energy"), expected);
    cr_assert_eq(report_number(saved, "energy"), expected);
}
