// Bad input must stop the run, with its cause and its place.
#include "schedules/trial.h"
#include "support/refusals.h"

TestSuite(ray_mistakes, .init = quick_setup, .fini = support_teardown);

Test(ray_mistakes, a_run_stops_with_the_cause) {
    static const char *const cases[][3] = {
        {"aim=[0, 0, 0]", ":12:18:", "direction 1 is [0, 0, 0], which is zero"},
        {"aim=[0, 1, 1]", ":12:18:", "which is too long"},
        {"aim=[0, 0, 0.999]", ":12:18:", "which is too short"},
        {"aim=[0.6, 0.8, 0]", ":12:18:", "would circle the periodic axes"},
        {"aim=[1, 0, 1e-9]", ":12:18:", "all but for ever"},
        {"weight=0.4", ":13:15:", "the weights sum to 0.9, not to 1"},
        {"weight=-0.5", ":13:15:", "weight 1 is -0.5; none may be negative"},
        {"lamp=[0.5, 0.5, 1.25]", ":24:14:", "the origin is outside the grid: its z is 1.25"},
        {"strength=5e48", ":16:", "too large for f32"},
        {"mistake=1", ":18:", "this index is outside"},
        {"mistake=2", ":11:", "into element 1 of 'J' is NaN"},
        {"mistake=3", ":11:", "into element 1 of 'J' is infinite"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_stop(RUN_KOSHI("run", "tests/rays/faults.koshi", "--set", cases[k][0], "-o", scratch_path("out")),
                    text_of("faults.koshi%s", cases[k][1]), cases[k][2]);
}

// Each case replaces a part of this, and is to be refused on that line.
static const char *const sound_model = "import \"healpix\"\n"
                                       "grid { cells = [4, 4, 4]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
                                       "field J = 0.0; field count = 0; param p = 2\n"
                                       "ray light {\n"
                                       "    directions = healpix(1)\n"
                                       "    var I = 1.0\n"
                                       "    segment {\n"
                                       "        J' += share * I\n"
                                       "    }\n"
                                       "}\n"
                                       "run { light() }\n";

Test(ray_mistakes, a_model_is_refused_with_the_cause) {
    static const char *const cases[][3] = {
        {"share * I", "share * 5e48", "5e+48, too large for f32"},
        {"I = 1.0", "I = 5e48", "5e+48, too large for f32"},
        {"healpix(1)", "[0, 0, 1]", "an array of vectors"},
        {"healpix(1)", "[[0, 1]]", "an array of vectors"},
        {"healpix(1)", "[[J, 0, 0]]", "can't differ from cell to cell"},
        {"healpix(1)", "[[grid.max(J), 0, 0]]", "can carry a result into a ray"},
        {"healpix(1)", "healpix(0)", "nside must be 1 or more"},
        {"healpix(1)", "healpix(p)", "depends on a param; make that a const"},
        {"healpix(1)", "healpix(1); weights = [0.5, 0.5]", "there are 12 directions"},
        {"healpix(1)", "healpix(1); origin = [0, 0]", "a coordinate for each of the 3 axes"},
        {"healpix(1)", "[[0, 0, 1], [1, 1, 0]]", "direction 1 is [1, 1, 0], which is too long"},
        {"healpix(1)", "[[0, 0, 1], [1, 0, 0]]; weights = [1.5, -0.5]", "none may be negative"},
        {"healpix(1)", "[[0, 0, 1], [1, 0, 0]]; weights = [0.5, 0.25]", "the weights sum to 0.75"},
        {"healpix(1)", "healpix(1); origin = [p, 0, -1]", "the origin is outside the grid: its z is -1"},
        {"healpix(1)", "healpix(1); wieghts = 1", "did you mean 'weights'"},
        {"I = 1.0", "I = length", "only in a ray's segment"},
        {"I = 1.0", "I = later; var later = 1.0", "after its declaration"},
        {"I = 1.0", "I = random()", "a ray can't be random"},
        {"I = 1.0", "I = 1.0; var share = 1", "'share' is built in"},
        {"I = 1.0", "I = 1.0; let a = 1", "put this let in the segment"},
        {"segment {", "segment inner {", "a segment takes no name"},
        {"J' +=", "J' =", "write J' += e"},
        {"J' +=", "J +=", "it deposits into a field as in J' += e"},
        {"J' +=", "count' +=", "a deposit needs a field of reals"},
        {"J' +=", "p' +=", "only a field takes a deposit"},
        {"share * I", "J'", "can only deposit into J', with +="},
        {"share * I", "J@[1, 0, 0]", "no boundary rule"},
        {"share * I", "I; report(I)", "a segment holds let, var"},
        {"light()", "light(1)", "a ray takes no arguments"},
        {"light()", "report(a = grid.sum(I))", "'I' belongs to a ray"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_refusal(sound_model, cases[k][0], cases[k][1], cases[k][2]);
}

Test(ray_mistakes, a_gpu_that_cannot_bundle_says_so) {
    Outcome outcome =
        assert_success(RUN_KOSHI("explain", "tests/rays/faults.koshi", "--target", "gpu", "--schedule", "bundled"));
    cr_assert(strstr(outcome.err, "faults.koshi:11:5: warning: this ray can't be bundled"), "%s", outcome.err);
}

Test(ray_mistakes, a_param_for_nside_is_one_error) {
    Outcome outcome = check_changed(sound_model, "healpix(1)", "healpix(p)");
    assert_failure(outcome, 1, "make that a const");
    cr_assert_null(strstr(strstr(outcome.err, "error:") + 1, "error:"), "%s", outcome.err);
}

Test(ray_mistakes, a_constant_direction_that_never_ends_is_refused) {
    expect_stop(check_changed(sound_model, "1] }", "1]; periodic = [true, true, false] }"),
                "model.koshi:5:", "would circle the periodic axes for ever");
}
