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
    signal(SIGHUP, SIG_DFL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static int64_t saved_step(void) {
    const char *path = scratch_path("out/state.nc");
    return g_file_test(path, G_FILE_TEST_EXISTS) ? (int64_t)netcdf_variable(path, "clock.step").at[0] : 0;
}

static Child spawn(const char *const *command) {
    Child child;
    cr_assert(g_spawn_async_with_pipes(NULL, (char **)command, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH,
                                       set_up_child, NULL, &child.id, NULL, NULL, &child.errors, NULL));
    return child;
}

// Gives a run without end, once it has saved a checkpoint of its own.
static Child start_rod(const char *options) {
    int64_t step = saved_step();
    const char *all = text_of("--set steps=1000000000 --set resume=%s %s", step ? "true" : "false", options);
    Child child = spawn(command_for(ROD, "out", all));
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
    cr_assert(laps.count == (size_t)saved_step() && laps.at[laps.count - 1] == (double)laps.count);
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

// Each loop counts its turns in a row, and would first save after a billion of them.
static const char loops[] =
    "param resume = false\nparam kind = 0\nparam turns = 1000000000\nparam saves = true\nparam ends = true\n"
    "const far = 1000000000\n"
    "grid { cells = [8]; from = [0]; to = [1]; periodic = [true] }\n"
    "field u = x\nvar done = 0\nstencil move { u' = (3 * u@[-1] + random()) / 4 }\n"
    "run {\n"
    "    dt = 1\n    if resume { load(\"state\") }\n"
    "    if kind == 1 { while done < turns {\n"
    "        advance(steps = 3) { move() }\n"
    "        done += 1; record(\"rows\", done, sum = grid.sum(u))\n"
    "        if saves and done % far == 0 { save(\"state\") }\n"
    "    } }\n"
    "    if kind == 0 { advance(steps = turns - step) {\n"
    "        move(); done += 1; record(\"rows\", done, sum = grid.sum(u))\n"
    "        if step == far { save(\"milestone\") }\n"
    "        if done > far { save(\"dump\") }\n"
    "        if saves { every(steps = far) { let name = done > 0 ? \"state\" : \"none\"; save(name) } }\n"
    "    } }\n"
    "    if kind == 2 { advance(steps = turns - step) { move(); done += 1; record(\"rows\", done) } }\n"
    "    if kind == 3 { advance(steps = turns) { move(); done += 1; record(\"rows\", done) } }\n"
    "    if kind == 4 { var left = 1; while left > 0 { move(); done += 1; record(\"rows\", done); left = turns - done "
    "} }\n"
    "    if kind == 5 { for k in done..turns { move(); done = k + 1; record(\"rows\", done, k) } }\n"
    "    if kind == 6 { for k in 0..turns - done { move(); done += 2; record(\"rows\", done) } }\n"
    "    if kind == 7 { for k in 0..2 { advance(steps = turns) { move(); record(\"rows\", done) } } }\n"
    "    if kind == 8 { var n = 0; while n < turns { move(); n += 1; record(\"rows\", n) } }\n"
    "    advance(until = t + 2) { move() }\n"
    "    report(sum = grid.sum(u))\n"
    "    if ends { save(\"state\") }\n"
    "}\n";

static int64_t size_of(const char *name) {
    struct stat about;
    return stat(scratch_path(name), &about) == 0 ? about.st_size : 0;
}

static void await_more_than(Child child, const char *name, int64_t size) {
    for (; size_of(name) <= size; g_usleep(2000))
        cr_assert_eq(waitpid(child.id, NULL, WNOHANG), 0);
}

// The signal goes to the whole job, as a terminal's or a scheduler's does.
static Outcome stop_by(int number, const char *model, const char *options, const char *file) {
    assert_success(run_command(scratch_path(""), ARGS("rm", "-rf", "out", "whole")));
    Child child = spawn(command_for(model, "out", options));
    await_more_than(child, file, 200);
    kill(-child.id, number);
    Outcome outcome = await(child);
    assert_failure(outcome, -number, "the run was stopped by a signal");
    return outcome;
}

static void assert_goes_on_alike(const char *model, const char *options) {
    Outcome resumed = run_into(model, "out", text_of("--set resume=true %s", options));
    assert_as_unbroken(resumed, run_into(model, "whole", options));
}

Test(restart_stops, a_signal_makes_the_loops_save_first) {
    const char *model = scratch_write("loops.koshi", loops);
    const struct {
        int signal, kind, ranks;
    } ways[] = {{SIGTERM, 0, 1}, {SIGHUP, 1, 1},  {SIGXCPU, 2, 1}, {SIGHUP, 0, 2},
                {SIGTERM, 1, 2}, {SIGTERM, 4, 1}, {SIGXCPU, 5, 2}};
    for (size_t k = 0; k < G_N_ELEMENTS(ways); k++) {
        stop_by(ways[k].signal, model, text_of("--set kind=%d --ranks %d", ways[k].kind, ways[k].ranks),
                "out/rows.csv");
        double done = netcdf_variable(scratch_path("out/state.nc"), "var.done").at[0];
        cr_assert_eq(csv_column(scratch_path("out/rows.csv"), "done").count, (size_t)done);
        assert_goes_on_alike(model, text_of("--set kind=%d --set turns=%.0f", ways[k].kind, done + 5));
    }
    stop_by(SIGTERM, model, "--set saves=false", "out/rows.csv");
    cr_expect(size_of("out/state.nc") && !size_of("out/dump.nc") && !size_of("out/milestone.stopped.nc"));
    stop_by(SIGTERM, model, "--set saves=false --set ends=false", "out/rows.csv");
    cr_expect(!size_of("out/state.nc") && !size_of("out/milestone.nc") && size_of("out/milestone.stopped.nc"));
    for (const char *kind = "3678"; *kind; kind++) { // whose resumed runs would take the wrong number of turns
        Outcome outcome = stop_by(SIGTERM, model, text_of("--set kind=%c", *kind), "out/rows.csv");
        cr_expect(!size_of("out/state.nc") && size_of("out/state.stopped.nc"), "kind %c", *kind);
        cr_expect(strstr(outcome.err, "own checkpoint is left as it was"), "%s", outcome.err);
    }
}

Test(restart_stops, so_it_does_in_batches_that_have_no_body) {
    const char *model = scratch_write(
        "core.koshi", "import \"neutron\"\nparam resume = false\nparam batches = 1000000\n"
                      "material fuel { total = [1.0]; absorption = 0.4; scatter = 0.6; nu_fission = 0.4; chi = 1 }\n"
                      "geometry { from = [0]; to = [1]; low = reflective; high = reflective; fill = fuel }\n"
                      "source start { position = [random(), 0, 0] }\n"
                      "run {\n    if resume { load(\"state\") }\n    eigenvalue(start, 100, batches, discard = 2)\n"
                      "    save(\"state\")\n    report(k = multiplication.mean)\n}\n");
    stop_by(SIGTERM, model, "", "out/eigenvalue.csv");
    double done = netcdf_variable(scratch_path("out/state.nc"), "batches.done").at[0];
    const char *options = text_of("--set batches=%.0f", done + 3);
    cr_expect_eq(report_number(assert_success(run_into(model, "out", text_of("--set resume=true %s", options))), "k"),
                 report_number(run_into(model, "whole", options), "k"));
}

Test(restart_stops, a_run_under_nohup_outlives_a_hang_up) {
    const char *model = scratch_write("loops.koshi", loops);
    Child child = spawn(
        ARGS("sh", "-c", "exec nohup \"$@\" >/dev/null", "sh", koshi_path(), "run", model, "-o", scratch_path("out")));
    await_more_than(child, "out/rows.csv", 200);
    kill(-child.id, SIGHUP);
    await_more_than(child, "out/rows.csv", size_of("out/rows.csv") + 300000);
    cr_expect_eq(size_of("out/state.nc"), 0);
    kill(child.id, SIGTERM);
    cr_expect_eq(await(child).status, -SIGTERM);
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

Test(restart_stops, a_second_run_is_refused_before_it_touches_a_file) {
    Child child = start_rod("");
    kill(child.id, SIGSTOP);
    const char *const *sums = ARGS("sh", "-c", "md5sum out/* out/.koshi-ledger");
    waitpid(child.id, NULL, WUNTRACED);
    const char *before = run_command(scratch_path(""), sums).out;
    Outcome second = run_into(ROD, "out", "");
    cr_expect_str_eq(run_command(scratch_path(""), sums).out, before);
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
