// The C interface: the examples of its page, instances, failures, and paths that need quoting.
#include "support/pages.h"

TestSuite(interface, .init = quick_setup, .fini = support_teardown);

// Builds `source` against the model `name`, and runs it in the directory "built".
static Outcome run_host(const char *name, const char *model, const char *source) {
    const char *directory = scratch_path("built");
    assert_success(RUN_KOSHI("build", scratch_write(text_of("%s.koshi", name), model), "-o", directory));
    scratch_write("built/host.c", source);
    assert_success(run_command(directory, ARGS("make", "host", "CFLAGS=-O0 -Wall -Wextra -Werror")));
    Outcome outcome = assert_success(run_command(directory, ARGS("./host")));
    cr_assert_str_empty(outcome.err);
    return outcome;
}

Test(interface, the_documented_example_prints_its_answer) {
    const char *page = "docs/c-interface.md";
    cr_assert_str_eq(run_host("rod", fenced_block(page, "koshi"), fenced_block(page, "c")).out, "3.000\n");
}

static const char drift[] = "param n = 3\n"
                            "param gain = 1.0\n"
                            "param label = \"none\"\n"
                            "require(gain < 100, \"the gain is too high\")\n"
                            "const table = [1, 2]\n"
                            "var choice = 0\n"
                            "grid { cells = [n, 2]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
                            "field u = 1.0 * ix\n"
                            "field k = 0\n"
                            "stencil move { u' = gain * u@[-1, 0] }\n"
                            "stencil look { k' = table[ix * choice] }\n"
                            "run { advance(steps = 1) { move() }; report(total = grid.sum(u), step, label) }\n";

// Runs statements that have two new models, `a` and `b`, and gives what they print.
static Outcome drive(const char *statements) {
    return run_host("drift", drift,
                    text_of("#include \"drift.h\"\n#include <assert.h>\n#include <stdio.h>\n#include <string.h>\n"
                            "#define FAILS(model, call, status, words) "
                            "assert((call) == (status) && strstr(drift_error(model), words))\n"
                            "int main(void) {\n"
                            "drift_model *a = drift_create(), *b = drift_create();\n"
                            "double v[8] = {0};\n"
                            "%s"
                            "drift_destroy(a), drift_destroy(b), drift_destroy(NULL);\n"
                            "}\n",
                            statements));
}

Test(interface, two_instances_share_nothing) {
    Outcome outcome = drive("assert(!drift_set(a, \"gain\", \"2\") && !drift_set(b, \"n\", \"4\"));\n"
                            "assert(!drift_set(b, \"label\", \"mine\") && !drift_use_output(b, \"of b\"));\n"
                            "for (int k = 0; k < 2; k++)\n"
                            "    assert(!drift_advance(a, \"move\", 2) && !drift_call(b, \"move\"));\n"
                            "assert(!drift_get(a, \"u\", v, 6) && v[0] == 32 && v[1] == 0 && v[5] == 16);\n"
                            "assert(!drift_get(a, \"step\", v, 1) && v[0] == 4);\n"
                            "drift_destroy(a), a = NULL;\n"
                            "assert(!drift_get(b, \"u\", v, 8) && v[0] == 2 && v[7] == 1);\n"
                            "v[0] = 10;\n"
                            "assert(!drift_put(b, \"u\", v, 8) && !drift_run(b) && !drift_run(b));\n"
                            "puts(drift_json(b));\n");
    cr_assert_eq(report_number(outcome, "total"), 20);
    cr_assert_eq(report_number(outcome, "step"), 2);
    cr_assert_str_eq(json_node_get_string(outcome_member(outcome, "report.label")), "mine");
    cr_assert_str_eq(read_text(scratch_path("built/of b/report.json")), outcome.out);
    cr_assert_not(g_file_test(scratch_path("built/drift.out"), G_FILE_TEST_EXISTS));
}

Test(interface, a_bad_call_leaves_the_model_usable) {
    Outcome outcome = drive("FAILS(a, drift_set(a, \"n\", \"2.5\"), 2, \"an int\");\n"
                            "FAILS(a, drift_set(a, \"table\", \"[3, 4]\"), 2, \"a const\");\n"
                            "FAILS(a, drift_put(a, \"dt\", v, 1), 2, \"'dt' can't be 0\");\n"
                            "FAILS(a, drift_put(a, \"choice\", (double[]){0.5}, 1), 2, \"can't be 0.5\");\n"
                            "FAILS(a, drift_put(a, \"u\", v, 8), 2, \"has 6 values, not 8\");\n"
                            "FAILS(a, drift_get(a, \"label\", v, 1), 2, \"'label'\");\n"
                            "FAILS(a, drift_get(a, \"report.total\", v, 1), 2, \"'report.total'\");\n"
                            "FAILS(a, drift_call(a, \"ligth\"), 2, \"no stencil or ray 'ligth'\");\n"
                            "FAILS(a, drift_use_device(a, \"0\"), 2, \"already started\");\n"
                            "assert(!drift_run(a) && !drift_get(a, \"report.total\", v, 1) && v[0] == 6);\n"
                            "FAILS(a, drift_put(a, \"report.total\", v, 1), 2, \"only be read\");\n");
    cr_assert_str_empty(outcome.out);
}

Test(interface, a_fault_stops_only_its_own_model) {
    Outcome outcome = drive("assert(!drift_set(a, \"gain\", \"100\"));\n"
                            "FAILS(a, drift_call(a, \"move\"), 1, \"the gain is too high\");\n"
                            "FAILS(a, drift_set(a, \"gain\", \"1\"), 1, \"the gain is too high\");\n"
                            "assert(!drift_put(b, \"choice\", (double[]){1}, 1));\n"
                            "drift_call(b, \"look\");\n"
                            "FAILS(b, drift_get(b, \"k\", v, 6), 1, \"index is outside 0..2\");\n"
                            "drift_destroy(a), a = drift_create();\n"
                            "assert(!drift_use_output(a, \"drift.h/out\"));\n"
                            "FAILS(a, drift_run(a), 3, \"drift.h/out\");\n"
                            "drift_destroy(a), a = drift_create();\n"
                            "assert(!drift_use_binary(a, \"absent.bin\"));\n"
                            "FAILS(a, drift_run(a), 1, \"absent.bin\");\n"
                            "FAILS(NULL, drift_run(NULL), 3, \"memory\");\n"
                            "drift_destroy(a), a = drift_create();\n"
                            "assert(!drift_run(a));\n");
    cr_assert_str_empty(outcome.out);
}

static Outcome save_image(const char *model, const char *image) {
    const char *directory = scratch_path("built");
    assert_success(RUN_KOSHI("build", scratch_write("m.koshi", model), "-o", directory));
    assert_success(run_command(directory, ARGS("make", "-B", "CFLAGS=-O0")));
    return run_command(directory, ARGS("./m", "--save-binary", image));
}

Test(interface, an_image_that_cannot_be_saved_says_why) {
    assert_failure(save_image("run { report(two = 2) }\n", "m.bin"), 2, "no kernels");
    assert_failure(save_image(drift, "absent/m.bin"), 3, "absent/m.bin");
}

// The generated Makefile names Koshi's own tree, so that path must survive both make and the shell.
Test(interface, koshi_works_from_a_tree_with_an_awkward_name) {
    const char *tree = scratch_path("it's $my #1 tree"), *koshi = text_of("%s/build/koshi", tree);
    const char *archive = text_of("%s/libkoshi.a", (char *)keep(g_path_get_dirname(koshi_path())));
    cr_assert_eq(g_mkdir_with_parents(text_of("%s/build", tree), 0777), 0);
    assert_success(run_command(NULL, ARGS("cp", koshi_path(), archive, text_of("%s/build", tree))));
    assert_success(run_command(NULL, ARGS("cp", "-r", "--parents", "runtime/include", "dsl/std", tree)));
    const char *model = scratch_write("my model.koshi", "import \"geography\"\nrun { report(one = cosd(0)) }\n");

    const char *cache = text_of("XDG_CACHE_HOME=%s/my cache", tree);
    cr_assert_str_eq(assert_success(run_command(tree, ARGS("env", cache, koshi, "run", model))).out, "one = 1.0\n");
    assert_success(run_command(tree, ARGS(koshi, "build", model, "-o", "built here")));
    assert_success(run_command(tree, ARGS("make", "-C", "built here")));
    cr_assert_str_eq(assert_success(run_command(tree, ARGS("built here/my_model"))).out, "one = 1.0\n");
}
