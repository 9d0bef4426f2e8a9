// Chains on Intel's emulator, against the plain schedule there.
#include "fpga/emulator.h"
#include "schedules/trial.h"

TestSuite(fpga_chains, .init = support_setup, .fini = support_teardown, .timeout = 600);

// The members of a run's JSON that no schedule may change.
static const char *results_of(const char *model, const char *schedule, const char *const *settings) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, model, "--target", "fpga", "--schedule", schedule, NULL);
    for (; *settings; settings++)
        g_strv_builder_add_many(builder, "--set", *settings, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    Outcome outcome = run_model_with((const char *const *)arguments);
    cr_assert(strstr(outcome.out, text_of("\"schedule\": \"%.5s", schedule)), "%s", outcome.out);
    const char *first = strstr(outcome.out, "\"report\"");
    return text_of("%.*s", (int)(strstr(first, "\"bytes\"") - first), first);
}

static void expect_results_of_plain(const char *model, const char *schedule, const char *const *settings) {
    const char *plain = results_of(model, "plain", settings);
    cr_expect_str_eq(results_of(model, schedule, settings), plain);
    cr_expect_str_eq(results_of(model, text_of("%s,autorun=false", schedule), settings), plain);
}

// Each grid is several blocks wide, and no chain's length divides its steps.
Test(fpga_chains, the_tsunami_gives_the_results_of_plain) {
    NEED_EMULATOR();
    expect_results_of_plain("tests/physics/hump.koshi", "chained,steps=7,tile=48,cells=4",
                            ARGS("cells=[65, 43]", "time_step=12", "duration=1200"));
}

Test(fpga_chains, heat_in_three_dimensions_gives_the_results_of_plain) {
    NEED_EMULATOR();
    expect_results_of_plain("bench/models/heat.koshi", "chained,steps=3,tile=16x12,cells=2", ARGS("n=19", "steps=22"));
}

Test(fpga_chains, a_lattice_gives_the_results_of_plain) {
    NEED_EMULATOR();
    expect_results_of_plain("tests/flow/taylor_green.koshi", "chained,steps=5,tile=24,cells=2", ARGS("n=23"));
}

ParameterizedTestParameters(fpga_chains, random_models_give_the_bits_of_plain) {
    return seed_range(3);
}

ParameterizedTest(const int *seed, fpga_chains, random_models_give_the_bits_of_plain) {
    NEED_EMULATOR();
    Trial plain = trial_new(specimen_new(*seed, FAMILY_ANY), "fpga", false);
    assert_same_bits(plain, (Trial[]){trial_with(plain, "chained")}, 1);
}

// With uniforms, a table by index and a possible fault, so that every kind of channel is in use.
static const char rod[] = "param gains = [0.5, 0.25, 0.125]\n"
                          "param kinds = 3\n"
                          "grid { cells = [9, 4]; from = [0, 0]; to = [1, 1] }\n"
                          "field kind = (ix + iy) % kinds\n"
                          "field u = x * y\n"
                          "boundary u = u\n"
                          "stencil mix { u' = u + gains[kind] * (u@[1, 0] + u@[0, -1] - 2 * u) + t }\n"
                          "run { advance(steps = 5) { mix() }; report(total = grid.sum(u * x)) }\n";

Test(fpga_chains, the_hardwares_blocking_calls_and_depths_do_not_deadlock) {
    NEED_EMULATOR();
    const char *model = scratch_write("rod.koshi", rod);
    g_setenv("KOSHI_EMULATION", "exact", TRUE);
    expect_results_of_plain(model, "chained,steps=3,tile=12,cells=2", ARGS("kinds=3"));
}

Test(fpga_chains, a_fault_in_a_stage_comes_down_the_chain) {
    NEED_EMULATOR();
    assert_failure(RUN_KOSHI("run", scratch_write("rod.koshi", rod), "--schedule", "chained,steps=3", "--set",
                             "kinds=4", "-o", scratch_path("out")),
                   1, "rod.koshi:7:");
}

static const char *built(const char *model, const char *schedule) {
    const char *directory = scratch_path(text_of("%s-%s", strrchr(model, '/') + 1, schedule));
    assert_success(RUN_KOSHI("build", model, "--target", "fpga", "--schedule", schedule, "-o", directory));
    assert_success(run_command(directory, ARGS("make", "-s")));
    return directory;
}

Test(fpga_chains, an_image_runs_in_a_fresh_process_and_no_other_program_takes_it) {
    NEED_EMULATOR();
    const char *model = scratch_write("rod.koshi", rod);
    const char *directory = built(model, "steps=2"), *image = scratch_path("rod.aocx");
    assert_success(run_command(directory, ARGS("./rod", "--save-binary", image)));
    Outcome loaded =
        assert_success(run_command(directory, ARGS("./rod", "--binary", image, "--set", "kinds=2", "--json")));
    Outcome plain = RUN_MODEL(model, "--target", "fpga", "--schedule", "plain", "--set", "kinds=2");
    cr_expect_eq(report_number(loaded, "total"), report_number(plain, "total"));
    assert_failure(run_command(built(model, "steps=3"), ARGS("./rod", "--binary", image)), 1,
                   "another schedule or version of 'rod'; this one has the schedule chained,steps=3");
    assert_failure(run_command(built(scratch_write("bar.koshi", rod), "steps=2"), ARGS("./bar", "--binary", image)), 1,
                   "another model, 'rod'; this is 'bar'");
}

// Without the roll call, about one such start in 20 hangs: a long chain and busy cores make the race likelier.
Test(fpga_chains, a_long_chain_starts_every_time_on_busy_cores) {
    NEED_EMULATOR();
    const char *directory = built("tests/ranks/drift.koshi", "steps=16,tile=128");
    assert_success(run_command(directory, ARGS("timeout", "-s", "KILL", "120", "./drift", "--save-binary", "image")));
    assert_success(run_command(
        directory, ARGS("sh", "-c", "seq 24 | xargs -P 3 -I N timeout -s KILL 60 ./drift --binary image -o N")));
}
