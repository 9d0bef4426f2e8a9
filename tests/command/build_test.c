// `koshi build`: the directory's own Makefile, its program, and its header.
#include "support/support.h"

TestSuite(build, .init = support_setup, .fini = support_teardown);

static const char decay[] = "param n = 4\n"
                            "param rate = 0.5\n"
                            "grid { cells = [n, 2]; from = [0, 0]; to = [n, 2] }\n"
                            "var source = 0.0\n"
                            "field u = [x, y]\n"
                            "stencil relax { u' = u + dt * (source - rate * u) }\n"
                            "run { dt = 1; advance(steps = 2) { relax() }; report(total = grid.sum(u)) }\n";

static const char *build(const char *name, const char *text) {
    const char *directory = scratch_path("built here");
    assert_success(RUN_KOSHI("build", scratch_write(text_of("%s.koshi", name), text), "-o", directory));
    Outcome made = assert_success(run_command(directory, ARGS("make", "CFLAGS=-O1 -Wall -Werror")));
    cr_assert_null(strstr(made.err, "warning"), "%s", made.err);
    return directory;
}

Test(build, the_program_takes_settings_and_kernel_images) {
    const char *directory = build("decay", decay);
    assert_success(run_command(directory, ARGS("./decay", "--save-binary", "decay.bin")));
    Outcome run =
        assert_success(run_command(directory, ARGS("./decay", "--binary", "decay.bin", "--set", "n=6", "--json")));
    cr_assert_eq(report_array(run, "total").at[0], 9);
    cr_assert_eq(json_node_get_int(outcome_member(run, "work.cell_updates")), 24);
    assert_failure(run_command(directory, ARGS("./decay", "--set", "rat=1")), 2, "no param 'rat'");
    assert_failure(run_command(directory, ARGS("./decay", "--binary", "decay.cl")), 1, "not a kernel image");
    build("other", "grid { cells = [2]; from = [0]; to = [1] }\nfield u = x\nrun { }\n");
    assert_failure(run_command(directory, ARGS("./other", "--binary", "decay.bin")), 1, "another model");
}

// Both C and C++.
static const char host[] =
    "#include \"decay.h\"\n#include \"other.h\"\n#include <assert.h>\n#include <stdio.h>\n#include <string.h>\n"
    "int main(void) {\n"
    "    decay_model *a = decay_create(), *b = decay_create();\n"
    "    other_model *c = other_create();\n"
    "    double u[12], two = 2, total[2];\n"
    "    size_t count;\n"
    "    int64_t cells[3];\n"
    "    assert(!decay_set(a, \"n\", \"3\") && !decay_cells(a, cells) && cells[0] == 3 && cells[2] == 1);\n"
    "    assert(!decay_count(a, \"u\", &count) && count == 12 && !decay_get(a, \"u\", u, 12));\n"
    "    assert(u[1] == 1.5 && u[3] == 0.5 && u[9] == 1.5);\n"
    "    assert(decay_get(a, \"v\", u, 12) == 2 && strstr(decay_error(a), \"'v'\") && decay_get(a, \"u\", u, 5) == "
    "2);\n"
    "    assert(decay_call(a, \"absent\") == 2 && decay_advance(a, \"relax\", -1) == 2);\n"
    "    assert(decay_set(a, \"n\", \"5\") == 2 && !decay_get(a, \"n\", total, 1) && total[0] == 3);\n"
    "    u[0] = 8;\n"
    "    assert(!decay_put(a, \"u\", u, 12) && !decay_call(a, \"relax\") && !decay_put(a, \"source\", &two, 1));\n"
    "    assert(!decay_set(a, \"rate\", \"0\") && !decay_advance(a, \"relax\", 3) && !decay_get(a, \"u\", u, 12));\n"
    "    assert(u[0] == 10 && !decay_get(a, \"t\", u, 1) && u[0] == 3);\n"
    "    assert(!decay_run(b) && !decay_get(b, \"report.total\", total, 2) && strstr(decay_json(b), \"total\"));\n"
    "    assert(other_run(c) == 1 && strstr(other_error(c), \"refused\"));\n"
    "    printf(\"%g %g\\n\", total[0], total[1]);\n"
    "    decay_destroy(a), decay_destroy(b), other_destroy(c);\n"
    "}\n";

Test(build, two_models_serve_a_c_and_a_cpp_program) {
    build("other", "run { require(false, \"refused\") }\n");
    const char *directory = build("decay", decay);
    scratch_write("built here/in_c.c", host);
    scratch_write("built here/in_cpp.cpp", host);
    assert_success(run_command(directory, ARGS("make", "in_c", "in_cpp", "OBJECTS=other.o")));
    for (const char *const *program = ARGS("./in_c", "./in_cpp"); *program; program++) {
        Outcome run = assert_success(run_command(directory, ARGS(*program)));
        cr_assert_str_eq(run.out, "4 2\n");
        cr_assert_str_empty(run.err);
    }
}
