// Whatever a shell, make, C, JSON or CSV would read as its own stays text, in every path and every string.
#include "support/support.h"

TestSuite(text, .init = quick_setup, .fini = support_teardown);

// Its slashes make a path of three directories.
#define ODD "it's \"a\" $HOME $(b) `c` 100%s%n \\#d; e:f, g=h */ ?\?/ @LIBRARIES@ 津波"

static const char *quoted(const char *text) {
    g_autoptr(GString) literal = g_string_new(text);
    g_string_replace(literal, "\\", "\\\\", 0);
    g_string_replace(literal, "\"", "\\\"", 0);
    return text_of("\"%s\"", literal->str);
}

static const char *odd_path(const char *name) {
    return scratch_path(text_of("%s/%s", ODD, name));
}

// It imports, and reads a table and a grid, by such paths; and puts such a string in every kind of output.
static const char *write_model(void) {
    scratch_write(ODD "/" ODD "/part.koshi", "const rows = read(\"it's $1.csv\", \"深さ %d\")\n");
    scratch_write(ODD "/" ODD "/it's $1.csv", "深さ %d\n3\n4\n");
    assert_success(run_command(NULL, ARGS("cp", "dsl/examples/data/nankai_etopo5.nc", odd_path(ODD "/海 $.nc"))));
    return scratch_write(ODD "/\"my\" $model 100%.koshi",
                         text_of("import %s\nparam sea = %s\nparam note = %s\nparam given = \"\"\n"
                                 "grid { like = sea }\n"
                                 "field bed = read(sea)\n"
                                 "run {\n"
                                 "    require(given != \"stop\", %s)\n"
                                 "    record(\"'記録' $1 %%s\", note, given)\n"
                                 "    write(\"'記録' $1 %%s\", bed)\n"
                                 "    plot(\"'記録' $1 %%s\", bed, title = note, label = given)\n"
                                 "    report(note, given, rows, nx)\n"
                                 "}\n",
                                 quoted("./" ODD "/part.koshi"), quoted(ODD "/海 $.nc"), quoted(ODD), quoted(ODD)));
}

static void assert_text_arrived(Outcome run, const char *directory) {
    assert_success(run);
    for (const char *const *json = ARGS(run.out, read_text(text_of("%s/report.json", directory))); *json; json++) {
        cr_assert_str_eq(json_node_get_string(outcome_member((Outcome){.out = *json}, "report.note")), ODD);
        cr_assert_str_eq(json_node_get_string(outcome_member((Outcome){.out = *json}, "report.given")), ODD);
    }
    cr_assert_eq(report_array(run, "rows").at[1], 4);
    cr_assert_eq(report_number(run, "nx"), 157);
    const char *stem = text_of("%s/'記録' $1 %%s", directory);
    const char *reader = "import csv, sys; [row] = csv.DictReader(open(sys.argv[1], encoding='utf-8'))\n"
                         "assert row['note'] == row['given'] == sys.argv[2], row";
    assert_success(run_command(NULL, ARGS("/usr/bin/python3", "-c", reader, text_of("%s.csv", stem), ODD)));
    cr_assert(g_file_test(text_of("%s.nc", stem), G_FILE_TEST_EXISTS));
    cr_assert(g_file_test(text_of("%s.png", stem), G_FILE_TEST_EXISTS));
}

Test(text, a_run_keeps_it_alone_and_on_ranks) {
    const char *model = write_model(), *given = "given=" ODD;
    g_setenv("XDG_CACHE_HOME", odd_path("cache"), TRUE);
    for (const char *const *ranks = ARGS("1", "2"); *ranks; ranks++)
        assert_text_arrived(
            RUN_KOSHI("run", model, "--set", given, "--ranks", *ranks, "-o", odd_path(*ranks), "--json"),
            odd_path(*ranks));
    assert_failure(RUN_KOSHI("run", model, "--set", "given=stop", "-o", odd_path("1")), 1,
                   text_of("%s:8:5: error: %s\n", model, ODD));
}

Test(text, a_build_keeps_it_from_a_prefix_of_such_a_name) {
    const char *model = write_model(), *given = "given=" ODD, *built = odd_path("built");
    const char *build = text_of("BUILD=%s", (char *)keep(g_path_get_dirname(koshi_path())));
    assert_success(run_command(NULL, ARGS("env", build, text_of("PREFIX=%s", odd_path("usr")), "tools/install")));
    assert_success(run_command(NULL, ARGS(odd_path("usr/bin/koshi"), "build", model, "--set", given, "-o", built)));
    Outcome made = assert_success(
        run_command(built, ARGS("make", text_of("CFLAGS=%s -Wall", g_getenv("CFLAGS") ? g_getenv("CFLAGS") : ""))));
    cr_assert_str_empty(made.err);
    assert_text_arrived(run_command(built, ARGS("./model__my___model_100_", "-o", odd_path("out"), "--json")),
                        odd_path("out"));
}
