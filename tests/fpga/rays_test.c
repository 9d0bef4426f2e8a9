// Arrays of processing elements: their estimates, and their results on Intel's emulator against the plain schedule
// there.
#include "fpga/emulator.h"
#include "rays/tracer.h"
#include "schedules/trial.h"

TestSuite(fpga_rays, .init = support_setup, .fini = support_teardown, .timeout = 600);

#define ART "dsl/examples/art.koshi"
#define PAPERS_ARRAY "arrayed,array=2x2x2,tile=8x8x8"

// The crossings, and all of a file that the model writes, as text.
static const char *results_of(const char *model, const char *file, const char *schedule, const char *const *settings) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, model, "--target", "fpga", "--schedule", schedule, NULL);
    for (; settings && *settings; settings++)
        g_strv_builder_add_many(builder, "--set", *settings, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    Outcome outcome = run_model_with((const char *const *)arguments);
    cr_assert(!strstr(outcome.err, "warning"), "%s", outcome.err);
    return text_of("%lld crossings\n%s", (long long)json_node_get_int(outcome_member(outcome, "work.crossings")),
                   assert_success(run_command(NULL, ARGS("ncdump", "-p", "9,17", output_path(file)))).out);
}

static void expect_results_of_plain(const char *model, const char *file, const char *const *schedules,
                                    const char *const *settings) {
    const char *plain = results_of(model, file, "plain", settings);
    for (; *schedules; schedules++)
        cr_expect_str_eq(results_of(model, file, *schedules, settings), plain, "%s differs from plain", *schedules);
}

// The grid is two or three blocks wide on each axis, and ends within an element or before one.
Test(fpga_rays, art_gives_the_bits_of_plain_with_and_without_autorun) {
    NEED_EMULATOR();
    expect_results_of_plain(ART, "rates.nc",
                            ARGS("arrayed,array=2x2x2,tile=2x3x4", "arrayed,array=2x1x2,tile=2x4x3,autorun=false"),
                            ARGS("n=9", "nside=2"));
}

// Ints and bools in the state, a table, a var from the host, and a sweep that is done again for its scales.
Test(fpga_rays, all_that_a_ray_can_do_gives_the_bits_of_plain) {
    NEED_EMULATOR();
    expect_results_of_plain("tests/rays/everything.koshi", "all.nc", ARGS("arrayed,array=1x2x1,tile=2x2x3"), NULL);
}

Test(fpga_rays, rays_and_chemistry_run_unchanged) {
    NEED_EMULATOR();
    expect_results_of_plain("dsl/examples/stromgren.koshi", "sphere.nc", ARGS("auto"),
                            ARGS("n=9", "star_nside=4", "nside=1"));
}

static void expect_sweep(const Box *box, Sweep found, Sweep wanted, double tolerance) {
    cr_expect_eq(found.crossings, wanted.crossings, "seed %d", box->seed);
    for (int which = 0; which < DEPOSITS; which++) {
        Numbers values = found.deposits[which], exact = wanted.deposits[which];
        double largest = 0;
        cr_assert_eq(values.count, exact.count);
        for (size_t cell = 0; cell < exact.count; cell++)
            largest = fmax(largest, fabs(exact.at[cell]));
        for (size_t cell = 0; cell < exact.count; cell++)
            ASSERT_NEAR(values.at[cell], exact.at[cell], tolerance * largest);
    }
}

// The plain kernels, whose sums take two atomics here, must agree with the independent tracer too.
static void expect_boxes(Box kind, const char *schedule) {
    for (int k = 0; k < from_environment("KOSHI_SEEDS", 1); k++) {
        Box box = random_box(kind, from_environment("KOSHI_FIRST_SEED", 1) + k);
        Sweep plain = run_box(&box, "fpga", "plain");
        expect_sweep(&box, plain, trace_box(&box, plain.opacity, plain.emission), box.f64 ? 1e-11 : 1e-5);
        if (schedule)
            expect_sweep(&box, run_box(&box, "fpga", schedule), plain, 0);
    }
}

Test(fpga_rays, a_random_box) {
    NEED_EMULATOR();
    expect_boxes((Box){.axes = 3}, "arrayed,array=2x1x1,tile=3x5x4");
}

Test(fpga_rays, a_random_plane_in_double_precision) {
    NEED_EMULATOR();
    expect_boxes((Box){.axes = 2, .f64 = true}, "arrayed,array=1x3,tile=5x2");
}

Test(fpga_rays, a_random_line) {
    NEED_EMULATOR();
    expect_boxes((Box){.axes = 1}, "arrayed,array=3,tile=4");
}

Test(fpga_rays, periodic_axes_run_plain) {
    Outcome outcome = assert_success(RUN_KOSHI("explain", "tests/rays/faults.koshi", "--schedule", "arrayed"));
    cr_expect(strstr(outcome.err, "faults.koshi:11:5: warning: this ray can't be arrayed"), "%s", outcome.err);
    NEED_EMULATOR();
    expect_boxes((Box){.axes = 3, .wraps = {true, false, true}}, NULL);
}

// Two jobs, of which the first has more directions than a link or a buffer holds rays for. Rays go on through every
// face.
static const char tiny[] = "param kinds = 3\n"
                           "param gains = [0.5, 0.25, 0.125]\n"
                           "grid { cells = [3, 3, 3]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
                           "field glow = x + y * z\n"
                           "field J = 0.0\n"
                           "fn unit(v) = v / norm(v)\n"
                           "ray light {\n"
                           "    directions = [unit([0.9 - 0.1 * k, 0.2 + 0.1 * k, k < 6 ? 1 : -1]) for k in 0..7]\n"
                           "    var age = 0\n"
                           "    segment { age += 1; J' += share * glow * gains[age % kinds] }\n"
                           "}\n"
                           "run { light(); write(\"J\", J) }\n";

Test(fpga_rays, the_hardwares_blocking_calls_and_depths_do_not_deadlock) {
    NEED_EMULATOR();
    g_setenv("KOSHI_EMULATION", "exact", TRUE);
    expect_results_of_plain(scratch_write("tiny.koshi", tiny), "J.nc", ARGS("arrayed,array=2x2x1,tile=1x1x2"), NULL);
}

Test(fpga_rays, a_fault_in_an_element_reaches_the_host) {
    NEED_EMULATOR();
    // Only the last cell is at fault, and the pilot leaves out the one direction that looks.
    const char *model =
        scratch_write("fault.koshi", "param gains = [1.0, 2]\n"
                                     "grid { cells = [5]; from = [0]; to = [1] }\n"
                                     "field J = 0.0\n"
                                     "ray light {\n"
                                     "    directions = [[k == 0 ? -1 : 1] for k in 0..32]\n"
                                     "    segment { J' += gains[direction[0] < 0 and ix == 0 ? 2 : 0] }\n"
                                     "}\n"
                                     "run { light() }\n");
    assert_failure(RUN_KOSHI("run", model, "--schedule", "arrayed,array=3,tile=2", "-o", scratch_path("out")), 1,
                   "fault.koshi:6:");
}

Test(fpga_rays, a_ray_may_have_no_state_and_read_no_field) {
    NEED_EMULATOR();
    const char *model = scratch_write("bare.koshi", "import \"healpix\"\n"
                                                    "grid { cells = [5, 3, 4]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
                                                    "field path = 0.0\n"
                                                    "ray light {\n"
                                                    "    directions = healpix(1)\n"
                                                    "    segment { path' += length + entering }\n"
                                                    "}\n"
                                                    "run { light(); write(\"path\", path) }\n");
    expect_results_of_plain(model, "path.nc", ARGS("arrayed,array=2x1x1,tile=1x1x1"), NULL);
}

// ---- Estimates

static double number_after(const char *text, const char *words) {
    const char *place = strstr(text, words);
    cr_assert(place, "no '%s' in %s", words, text);
    return g_ascii_strtod(place + strlen(words), NULL);
}

static const char *explained(const char *schedule, const char *n, const char *nside) {
    return assert_success(
               RUN_KOSHI("explain", ART, "--target", "fpga", "--schedule", schedule, "--set", n, "--set", nside))
        .out;
}

static double rate_of(const char *text) {
    return number_after(text, " crossings; ");
}

// Fujita et al. 2017 count these crossings, and measure 1,715 M a second of a peak of 1,889 M.
Test(fpga_rays, the_papers_array_is_estimated_between_its_measured_rate_and_its_peak) {
    const char *text = explained(PAPERS_ARRAY, "n=16", "nside=8");
    cr_expect_eq(number_after(text, "for a sweep of "), 5848064);
    cr_expect(rate_of(text) > 1715 && rate_of(text) < 1889 && strstr(text, "at 236.11 MHz"), "%s", text);
    cr_expect(strstr(text, "diffuse_inlet_0 -> diffuse_element: 4 x diffuse_links_0, 96 bits wide"), "%s", text);
}

Test(fpga_rays, the_estimate_counts_idle_cells_and_loading) {
    double full = rate_of(explained(PAPERS_ARRAY, "n=16", "nside=8"));
    cr_expect_lt(rate_of(explained(PAPERS_ARRAY, "n=17", "nside=8")), 0.25 * full);
    cr_expect_lt(rate_of(explained(PAPERS_ARRAY, "n=16", "nside=1")), 0.25 * full);
}

Test(fpga_rays, the_default_array_fits_and_a_larger_one_is_refused) {
    const char *text = explained("auto", "n=48", "nside=4");
    double multipliers = number_after(text, "\nestimate  ");
    cr_expect(strstr(text, "diffuse: arrayed,array=") && multipliers > 1518 / 2.0 && multipliers < 1518, "%s", text);
    cr_expect_gt(rate_of(text), rate_of(explained("arrayed,array=2x2x1", "n=48", "nside=4")));
    assert_failure(RUN_KOSHI("explain", ART, "--schedule", "array=4x4x4"), 1, "of 1518 multipliers");
    assert_failure(RUN_KOSHI("explain", ART, "--schedule", "arrayed,tile=64x64x64"), 1, "of 2713 memory blocks");
    assert_failure(RUN_KOSHI("explain", ART, "--schedule", "arrayed,tile=9999x9999x9999"), 1, "fit on no FPGA");
    assert_failure(RUN_KOSHI("explain", ART, "--target", "gpu", "--schedule", "arrayed"), 2, "only for the fpga");
}
