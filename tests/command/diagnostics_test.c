// What the compiler says of a bad model.
#include "support/support.h"

TestSuite(diagnostics, .init = support_setup, .fini = support_teardown);

#define GRID "grid { cells = [8, 6]; from = [0, 0]; to = [8, 6] }; field u = x; field k = 0\n"

static Outcome check(const char *model) {
    scratch_write("m.koshi", model);
    return run_koshi_in(scratch_path(""), ARGS("check", "m.koshi"));
}

Test(diagnostics, several_errors_each_with_its_line_and_caret) {
    Outcome outcome = check("param depth = 1\r\nlet a = \"津\" == dpeth\r\n\tconst b = sqtr(2)\r\n");
    cr_assert_eq(outcome.status, 1);
    cr_assert_str_eq(outcome.err, "m.koshi:2:16: error: unknown name 'dpeth'; did you mean 'depth'?\n"
                                  "    let a = \"津\" == dpeth\n"
                                  "                    ^~~~~\n"
                                  "m.koshi:3:12: error: unknown function 'sqtr'; did you mean 'sqrt'?\n"
                                  "    \tconst b = sqtr(2)\n"
                                  "    \t          ^~~~\n");
}

Test(diagnostics, parsing_resumes_after_an_error) {
    Outcome outcome = check("let a = 1 +* 2\nlet b = (1 + 2\nlet c = 3 ** 4\nrun { if 1 < 2 < 3 { } }\n");
    for (const char *const *words = ARGS(":1:12: error: expected a value", ":2:15: error: expected ')'",
                                         ":3:11: error: '**'", "comparisons don't chain");
         *words; words++)
        assert_failure(outcome, 1, *words);
}

static const char *const refused[][2] = {
    {"// heat\nconst a = 1", "a comment starts with #"},
    {"import 'walls'", "double quotes"},
    {GRID "stencil s { u' = u[1, 0] }", "u@[1, 0]"},
    {"param a = b\nparam b = a", "cycle"},
    {"const a = 1\nparam a = 2", "declared twice"},
    {"param dt = 1", "belongs to the clock"},
    {"fn f(a) = g(a)\nfn g(a) = f(a)\nconst c = f(1)", "recursive"},
    {"fn f(a) { if a > 0 { return 1 } }\nparam p = 1\nparam q = f(p)", "without a return"},
    {"fn never_called(value) = 2 * valeu", "did you mean 'value'?"},
    {"fn f(a) { if false { return b0 }\nreturn a }\nconst c = f(1)", "unknown name 'b0'"},
    {"const c = int(2.5)", "floor(v)"},
    {"const c = 1 // 0", "division by zero"},
    {"const c = 2^70", "too large for an int"},
    {"const c = [1, 2][2]", "outside 0..2"},
    {"const c = [1, 2] + [1, 2, 3]", "shapes don't match"},
    {"param n = 2\nlet a = [k for k in 0..n]", "make that a const"},
    {"const n = 0\nrequire(n > 0, \"n counts layers\")", "n counts layers"},
    {"import \"wals\"", "did you mean 'walls'?"},
    {"import \"./gone.koshi\"", "cannot read 'gone.koshi'"},
    {"field u = 1.0", "needs a grid"},
    {"run { var n = 0; n = 0.5 }", "must be an int"},
    {"run { every(steps = 1) { } }", "belongs in an advance"},
    {"run { advance(until = 1) { } }", "never sets dt"},
    {GRID "stencil s { k' = u }", "must be an int"},
    {GRID "stencil s { u' = ix > 0 ? u@[-1, 0] : 0 }", "no boundary rule"},
    {GRID "stencil s { u' = k'; k' = 1 }", "before its assignment"},
    {GRID "stencil s { u' = 1; u' = 2 }", "assigned twice"},
    {GRID "stencil s { u' = u * 1e60 }", "too large for f32"},
    {GRID "stencil s { u' = u - grid.mean(u) }", "belongs in the run block"},
    {GRID "boundary u = u@[1, 0]", "only lead inward"},
    {GRID "boundary u = u\nstencil s { u' = u@[0, 7] }", "at least 7 cells along y"},
    {GRID "boundary u { x.lo = 0 }", "did you mean 'x.low'?"},
    {GRID "let a = u@[1]", "array of 2 ints"},
    {GRID "run { write(\"f\", u, time = t) }", "'time' is taken"},
    {GRID "run { write(\"f\", u, y) }", "'y' is taken"},
    {"import \"./\"", "it is a directory"},
    {GRID "let a = z", "no 'z'"},
    {GRID "run { report(u) }", "grid.sum"},
};

Test(diagnostics, each_mistake_is_named) {
    for (size_t k = 0; k < G_N_ELEMENTS(refused); k++) {
        Outcome outcome = check(refused[k][0]);
        cr_expect(outcome.status == 1 && strstr(outcome.err, refused[k][1]) &&
                      g_str_has_prefix(outcome.err, "m.koshi:"),
                  "%s\ngave status %d:\n%s", refused[k][0], outcome.status, outcome.err);
    }
}

Test(diagnostics, a_stray_cell_of_a_table_is_named_once) {
    scratch_write("a.csv", "depth\ndeep\n1\n");
    Outcome outcome = check("const depth = read(\"a.csv\", \"depth\")\nconst a = 2 * depth\nconst b = abs(depth)");
    const char *note = "line 2: 'deep', under 'depth', is not a number";
    assert_failure(outcome, 1, note);
    assert_failure(outcome, 1, "abs needs a number");
    cr_assert_null(strstr(strstr(outcome.err, note) + 1, note), "%s", outcome.err);
}

// Drops, repeats or swaps a few tokens.
static const char *mangled(const char *text, GRand *random) {
    g_auto(GStrv) tokens = g_regex_split_simple("([A-Za-z_0-9.]+|\\S)", text, 0, 0);
    int count = (int)g_strv_length(tokens) / 2;
    for (int edits = g_rand_int_range(random, 1, 3); edits > 0; edits--) {
        char **target = &tokens[2 * g_rand_int_range(random, 0, count) + 1];
        char *other =
            g_strdup(g_rand_int_range(random, 0, 8) ? tokens[2 * g_rand_int_range(random, 0, count) + 1] : "");
        g_free(*target);
        *target = other;
    }
    return keep(g_strjoinv("", tokens));
}

Test(diagnostics, mangled_models_never_crash) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (const char *const *name = ARGS("cells", "boundaries", "clock", "random"); *name; name++)
        for (int k = 0; k < 50; k++) {
            const char *model = mangled(read_text(text_of("tests/language/%s.koshi", *name)), random);
            Outcome outcome = RUN_KOSHI("build", scratch_write("m.koshi", model), "--portable", "--target", "cpu", "-o",
                                        scratch_path("b"));
            cr_assert(outcome.status == 0 || (outcome.status == 1 && strstr(outcome.err, "m.koshi:")), "%s\n%s", model,
                      outcome.err);
        }
}
