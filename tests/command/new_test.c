// What a new user types first: `koshi new`, `koshi examples`, --help and --version.
#include "koshi.h"
#include "support/support.h"

TestSuite(new, .init = quick_setup, .fini = support_teardown);

#define IN_SCRATCH(...) run_koshi_in(scratch_path(""), ARGS(__VA_ARGS__))

static const char *files_in(const char *project) {
    return run_command(scratch_path(project), ARGS("sh", "-c", "find * -type f | LC_ALL=C sort")).out;
}

Test(new, a_project_has_its_model_and_only_the_files_that_it_names) {
    Outcome made = assert_success(IN_SCRATCH("new", "my work/my wave/", "--from", "tsunami"));
    cr_assert_str_eq(made.out, "koshi run 'my work/my wave/my wave.koshi'\n");
    cr_assert_str_eq(files_in("my work/my wave"), "data/README.md\ndata/nankai1946_subfaults.csv\n"
                                                  "data/nankai_etopo5.nc\ndata/nankai_gauges.csv\nmy wave.koshi\n");
    assert_success(run_command(NULL, ARGS("cmp", "dsl/examples/data/nankai_etopo5.nc",
                                          scratch_path("my work/my wave/data/nankai_etopo5.nc"))));

    assert_success(IN_SCRATCH("new", "core", "--from", "c5g7.koshi"));
    cr_assert_str_eq(files_in("core"), "c5g7_core.koshi\ncore.koshi\ndata/README.md\ndata/c5g7.csv\n");
    cr_assert_str_eq(assert_success(IN_SCRATCH("new", "--", "-p")).out, "koshi run ./-p/-p.koshi\n");
    cr_assert_str_eq(read_text(scratch_path("-p/-p.koshi")), read_text("dsl/examples/heat.koshi"));
}

Test(new, every_example_gives_a_sound_project) {
    const char *listing = assert_success(RUN_KOSHI("examples")).out;
    cr_assert(strstr(listing, "/tsunami.koshi\n") && strstr(listing, "/embed\n") && !strstr(listing, "c5g7_core"));
    g_auto(GStrv) paths = g_strsplit(listing, "\n", -1);
    for (int k = 0; *paths[k]; k++) {
        assert_success(IN_SCRATCH("new", text_of("p%d", k), "--from", paths[k]));
        if (g_str_has_suffix(paths[k], ".koshi"))
            assert_success(IN_SCRATCH("check", text_of("p%d/p%d.koshi", k, k), "--target", "cpu"));
    }
}

Test(new, a_refusal_leaves_everything_as_it_was) {
    const char *mine = scratch_write("mine/mine.koshi", "precious");
    assert_failure(IN_SCRATCH("new", "mine"), 2, "'mine' exists already");
    assert_failure(IN_SCRATCH("new", "."), 2, "exists already");
    assert_failure(IN_SCRATCH("new", "mine/mine.koshi/inner"), 3, "'mine/mine.koshi/inner': Not a directory");
    assert_failure(IN_SCRATCH("new", "wave", "--from", "tsunamy"), 2, "did you mean 'tsunami'?");
    assert_failure(IN_SCRATCH("new", "wave", "--from", "weather"), 2, ", heat, ");
    assert_failure(IN_SCRATCH("new", "wave.koshi"), 2, "leave .koshi off");
    assert_failure(IN_SCRATCH("new", "c5g7_core", "--from", "c5g7"), 2, "needs another name");
    assert_failure(IN_SCRATCH("new", ""), 2, "needs a name");
    assert_failure(IN_SCRATCH("new", "wave", "tsunami"), 2, "unexpected argument 'tsunami'");
    cr_assert_str_eq(files_in(""), "mine/mine.koshi\n");
    cr_assert_str_eq(read_text(mine), "precious");
}

Test(new, help_and_version_work_with_every_command_and_a_built_program) {
    for (const char *const *command = ARGS("run", "build", "check", "explain", "tune", "new", "examples", "devices");
         *command; command++) {
        cr_expect_str_eq(assert_success(RUN_KOSHI(*command, "--version")).out, "koshi " KOSHI_VERSION "\n");
        cr_expect(strstr(assert_success(RUN_KOSHI(*command, "--help")).out, text_of("koshi %s ", *command)));
    }
    assert_success(IN_SCRATCH("build", scratch_write("m.koshi", "run { report(ran = true) }\n"), "-o", "."));
    assert_success(run_command(scratch_path(""), ARGS("make")));
    cr_assert_str_eq(assert_success(run_command(scratch_path(""), ARGS("./m", "--version"))).out,
                     "m (koshi " KOSHI_VERSION ")\n");
    cr_assert(strstr(assert_success(run_command(scratch_path(""), ARGS("./m", "--help"))).out, "--version"));
}

Test(new, output_that_is_lost_is_a_failure) {
    scratch_write("m.koshi", "run { report(one = 1) }\n");
    for (const char *const *words = ARGS("--version", "run m.koshi", "run m.koshi --json"); *words; words++)
        assert_failure(run_command(scratch_path(""), ARGS("sh", "-c", "\"$0\" $1 >/dev/full", koshi_path(), *words)), 3,
                       "cannot write to standard output");
}

Test(new, building_into_a_project_spares_its_own_files) {
    assert_success(IN_SCRATCH("new", "host", "--from", "embed"));
    const char *before = files_in("host");
    assert_failure(IN_SCRATCH("build", "host/pipe.koshi", "-o", "host"), 2, "would replace 'host/Makefile'");
    cr_assert_str_eq(files_in("host"), before);
    cr_assert_str_eq(read_text(scratch_path("host/Makefile")), read_text("dsl/examples/embed/Makefile"));
    for (int again = 0; again < 2; again++)
        assert_success(IN_SCRATCH("build", "host/pipe.koshi", "-o", "host/pipe"));
}
