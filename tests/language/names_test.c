// A model's names and text are the user's own, whatever C and OpenCL make of them.
#include "support/support.h"

TestSuite(names, .init = quick_setup, .fini = support_teardown);

static const char *const owned[] = {
    "length", "distance", "global", "local",  "kernel",  "constant", "half",   "float4",   "int",       "double",
    "m",      "box",      "work",   "given",  "clock",   "run",      "NAN",    "INFINITY", "M_PI",      "NULL",
    "I",      "y0",       "y1",     "j0",     "gamma",   "index",    "select", "mix",      "sign",      "clamp",
    "fma",    "exp",      "uint",   "size_t", "barrier", "errno",    "main",   "struct",   "_Bool",     "__LINE__",
    "linux",  "memmove",  "values", "first",  "end",     "do",       "case",   "switch",   "koshi_min", NULL};

// The pattern once for each name, with NAME and its position N filled in.
static const char *for_each_name(const char *pattern) {
    GString *all = g_string_new("");
    for (int k = 0; owned[k]; k++) {
        g_autoptr(GString) line = g_string_new(pattern);
        g_string_replace(line, "$N", text_of("%d", k), 0);
        g_string_replace(line, "$name", owned[k], 0);
        g_string_append(all, line->str);
    }
    return keep(g_string_free(all, false));
}

Test(names, those_of_c_and_opencl_serve_everywhere) {
    const char *list = for_each_name("$name, ");
    GString *model = g_string_new("grid { cells = [4]; from = [0]; to = [4] }\nfield u = 1.0\nfield v = 0.0\n");
    g_string_append(model, for_each_name("param $name = $N.0\n"));
    g_string_append_printf(model, "fn squares(step) {\n%slet all = [%s]\nreturn dot(all, all)\n}\n",
                           for_each_name("let $name = step * $N.5\n"), list);
    g_string_append_printf(model, "stencil half4 { v' = squares(u) + sum([%s] * u) }\n", list);
    g_string_append_printf(model, "run {\nhalf4()\nreport(device = grid.max(v), host = squares(distance), %s)\n}\n",
                           list);
    Outcome run = RUN_MODEL(scratch_write("int.koshi", keep(g_string_free(model, false))));
    double squares = 0, sum = 0;
    for (int k = 0; owned[k]; k++) {
        squares += (k + 0.5) * (k + 0.5);
        sum += k;
        cr_assert_eq(report_number(run, owned[k]), k);
    }
    cr_assert_eq(report_number(run, "host"), squares);
    cr_assert_eq(report_number(run, "device"), squares + sum);
}

Test(names, text_stays_text) {
    const char *text = "a, \"b\" \\ ?\?/ %s */ 津波\t\n";
    const char *model = scratch_write("1 o'dd $name#.koshi",
                                      "const note = \"a, \\\"b\\\" \\\\ ?\?/ %s */ 津波\\t\\n\" # a comment ?\?/\n"
                                      "param given = \"\"\n"
                                      "run { record(\"記録\", note); report(note, same = given == note, given) }\n");
    Outcome run = RUN_MODEL(model, "--set", text_of("given=%s", text));
    cr_assert_str_eq(json_node_get_string(outcome_member(run, "report.note")), text);
    cr_assert_eq(report_number(run, "same"), 1);
    cr_assert(strstr(read_text(output_path("記録.csv")), "\"a, \"\"b\"\" \\ ?\?/ %s */ 津波\t\n\""));
    assert_failure(RUN_KOSHI("run", model, "--set", "given=\xff"), 2, "UTF-8");
}

static Outcome check_beside_library(const char *declaration) {
    scratch_write("library.koshi",
                  "const gain = 2; const spare = 1; fn twice(a) = 2 * a; fn amplified(a) = gain * twice(a)\n");
    const char *text = text_of("import \"./library.koshi\"\n%s\nrun { report(a = amplified(1)) }\n", declaration);
    return assert_success(RUN_KOSHI("check", scratch_write("model.koshi", text)));
}

Test(names, hiding_one_that_an_import_uses_is_warned_of) {
    static const char *const cases[][2] = {{"const gain = 3", "model.koshi:2:7: warning: this 'gain' does not reach"},
                                           {"param gain = 3", "remove this and give --set gain=VALUE"},
                                           {"fn twice(a) = a + a", "replace the code that uses it"}};
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++) {
        Outcome outcome = check_beside_library(cases[k][0]);
        cr_expect(strstr(outcome.err, cases[k][1]) && strstr(outcome.err, "library.koshi:1:"), "%s", outcome.err);
    }
    cr_assert_null(strstr(check_beside_library("const spare = 3; const twice = 1").err, "warning"));
}
