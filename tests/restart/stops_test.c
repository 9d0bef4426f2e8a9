// Runs that are ended from outside: by signals, and by a full disk.
#include "restart/runs.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

TestSuite(restart_stops, .init = quick_setup, .fini = support_teardown, .timeout = 600);

typedef struct {
    GPid id;
    int errors; // the end of a pipe
} Child;

// As a terminal's foreground job starts, whatever the tests were started with.
static void set_up_child(void *unused) {
    (void)unused;
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static int64_t saved_step(void) {
    const char *path = scratch_path("out/state.nc");
    return g_file_test(path, G_FILE_TEST_EXISTS) ? (int64_t)netcdf_variable(path, "clock.step").at[0] : 0;
}

// Gives a run without end, once it has saved a checkpoint of its own.
static Child start_rod(const char *options) {
    Child child;
    int64_t step = saved_step();
    const char *all = text_of("--set steps=1000000000 --set resume=%s %s", step ? "true" : "false", options);
    cr_assert(g_spawn_async_with_pipes(NULL, (char **)command_for(ROD, "out", all), NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                       set_up_child, NULL, &child.id, NULL, NULL, &child.errors, NULL));
    for (; saved_step() == step; g_usleep(5000))
        cr_assert_eq(waitpid(child.id, NULL, WNOHANG), 0, "the run after step %lld has ended", (long long)step);
    return child;
}

// A signal gives a negative status here, to tell it from an exit.
static Outcome await(Child child) {
    int status;
    cr_assert_eq(waitpid(child.id, &status, 0), child.id);
    char *errors = keep(g_malloc0(1 << 16));
    cr_assert(read(child.errors, errors, (1 << 16) - 1) >= 0 && close(child.errors) == 0);
    return (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), "", errors};
}

static void assert_resumes(const char *options) {
    const char *all = text_of("--set steps=%lld %s", (long long)saved_step() + 9, options);
    assert_as_unbroken(run_into(ROD, "out", text_of("--set resume=true %s", all)), run_into(ROD, "whole", all));
}

Test(restart_stops, kills_at_random_moments_lose_nothing) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1946);
    for (int kills = 0; kills < 12; kills++) {
        Child child = start_rod("");
        g_usleep((gulong)g_rand_int_range(random, 0, 20000));
        kill(child.id, SIGKILL);
        cr_assert_eq(await(child).status, -SIGKILL);
    }
    assert_resumes("");
}

// Every row and frame up to the stop is there, though the run had kept the last ones in memory.
static void assert_stops_whole(int number, const char *options) {
    Child child = start_rod(options);
    kill(child.id, number);
    assert_failure(await(child), -number, "the run was stopped by a signal");
    Numbers laps = csv_column(scratch_path("out/series.csv"), "laps"),
            frames = netcdf_variable(scratch_path("out/frames.nc"), "step");
    cr_assert(g_str_has_suffix(read_text(scratch_path("out/series.csv")), "\r\n"));
    cr_assert(laps.count >= (size_t)saved_step() && laps.at[laps.count - 1] == (double)laps.count);
    cr_assert_eq(frames.count, laps.count / 3);
    cr_assert(!g_file_test(scratch_path("out/state.nc.part"), G_FILE_TEST_EXISTS));
    cr_assert(!g_file_test(scratch_path("out/report.json"), G_FILE_TEST_EXISTS));
}

Test(restart_stops, ctrl_c_and_sigterm_leave_the_files_whole) {
    assert_stops_whole(SIGINT, "");
    assert_stops_whole(SIGTERM, "");
    assert_stops_whole(SIGTERM, "--ranks 2");
    assert_resumes("");
}

static void assert_full_disk_stops(const char *options, rlim_t bytes, const char *words) {
    Child child = start_rod(options);
    cr_assert_eq(prlimit(child.id, RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}, NULL), 0);
    assert_failure(await(child), 3, words);
    cr_assert(!g_file_test(scratch_path("out/state.nc.part"), G_FILE_TEST_EXISTS));
}

Test(restart_stops, a_disk_that_fills_during_a_save_keeps_the_last_checkpoint) {
    const char *options = "--set n=100000 --set frame_every=1000000000";
    assert_full_disk_stops(options, 300000,
                           "state.nc: File too large; any earlier checkpoint of that name is unchanged");
    assert_resumes(options);
}

Test(restart_stops, a_disk_that_fills_during_a_frame_keeps_the_last_checkpoint) {
    assert_full_disk_stops("--set n=100000", 3000000, "frames.nc: File too large");
    assert_resumes("--set n=100000");
}

Test(restart_stops, a_run_is_not_resumed_while_it_goes_on) {
    Child child = start_rod("");
    kill(child.id, SIGSTOP);
    Outcome second = run_into(ROD, "out", "--set resume=true");
    kill(child.id, SIGKILL);
    await(child);
    assert_failure(second, 3, "another run is using");
}

// The OpenCL driver may put handlers of its own in front, but those pass a signal on.
static const char host[] =
    "#include \"rod.h\"\n#include <assert.h>\n#include <signal.h>\n#include <stdio.h>\n"
    "static volatile sig_atomic_t heard;\n"
    "static void hear(int number) { heard += number; }\n"
    "int main(void) {\n"
    "    rod_model *first = rod_create(), *second = rod_create();\n"
    "    double laps;\n"
    "    signal(SIGINT, hear), signal(SIGTERM, hear);\n"
    "    assert(!rod_run(first));\n"
    "    raise(SIGINT), raise(SIGTERM);\n"
    "    assert(!rod_set(second, \"resume\", \"true\") && !rod_set(second, \"steps\", \"23\"));\n"
    "    assert(!rod_run(second) && !rod_get(second, \"laps\", &laps, 1));\n"
    "    rod_destroy(first), rod_destroy(second);\n"
    "    printf(\"%d %g\", heard, laps);\n"
    "}\n";

Test(restart_stops, an_embedded_model_saves_and_loads_and_leaves_signals_alone) {
    const char *directory = scratch_path("built");
    assert_success(RUN_KOSHI("build", ROD, "-o", directory));
    scratch_write("built/host.c", host);
    assert_success(run_command(directory, ARGS("make", "host")));
    cr_expect_str_eq(assert_success(run_command(directory, ARGS("./host"))).out, text_of("%d 23", SIGINT + SIGTERM));
}
