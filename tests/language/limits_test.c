// A model at a limit is accepted, and one past it is refused with the limit and the place.
#include "support/refusals.h"
#include "support/repeated.h"

TestSuite(limits, .init = quick_setup, .fini = support_teardown);

#define GRID "grid { cells = [8]; from = [0]; to = [1] }; field u = x; boundary u = u\n"
#define PARTICLES                                                                                                      \
    "material m { s = 1 }; geometry { from = [0, 0, 0]; to = [1, 1, 1]; low = vacuum; high = vacuum; fill = m }\n"

static Outcome check(const char *model) {
    return RUN_KOSHI("check", scratch_write("m.koshi", model));
}

Test(limits, source_with_its_imports) {
    const char *model = "import \"./long.koshi\"\n";
    int rest = (1 << 23) - (int)strlen(model);
    scratch_write("long.koshi", repeated("#", rest));
    assert_success(check(model));
    scratch_write("long.koshi", repeated("#", rest + 1));
    expect_stop(check(model), "m.koshi:1:8:", "a model and its imports hold at most 8388608 bytes");
    expect_stop(check("import \"/dev/null\""), "m.koshi:1:8:", "not a plain file");
}

Test(limits, depth_of_imports) {
    for (int k = 0; k < 64; k++)
        scratch_write(text_of("%d.koshi", k), text_of("import \"./%d.koshi\"", k + 1));
    scratch_write("64.koshi", "const deepest = 7");
    assert_success(check("import \"./1.koshi\"; const a = [0][deepest - 7]"));
    expect_stop(check("import \"./0.koshi\""), "63.koshi:1:8:", "imports go at most 64 files deep");
}

Test(limits, number_of_files) {
    for (int k = 0; k < 256; k++)
        scratch_write(text_of("%d.koshi", k), "");
    assert_success(check(repeated("import \"./$.koshi\"\n", 255)));
    expect_stop(check(repeated("import \"./$.koshi\"\n", 256)), "m.koshi:256:8:", "at most 256 files");
}

Test(limits, length_of_a_name) {
    assert_success(check(text_of("const %s = 1", repeated("a", 255))));
    expect_stop(check(text_of("const %s = 1", repeated("a", 256))), "m.koshi:1:7:", "at most 255 characters");
}

Test(limits, a_column_of_text_is_read_once) {
    scratch_write("t.csv", text_of("name\n%s", repeated("gauge $\n", 5000)));
    assert_success(check("const a = [0][sum([read(\"t.csv\", \"name\")[k] == \"gauge 7\" for k in 0..5000]) - 1]"));
}

Test(limits, nesting) {
    const char *const forms[][4] = {{"const a = ", "1 + (", "1", ")"},
                                    {"const a = ", "false ? 0 : ", "1", ""},
                                    {"run { ", "if true { ", "", "}"},
                                    {"run { ", "for k in 0..2 { ", "", "}"},
                                    {"run { ", "if false { } else ", "{ }", ""}};
    for (size_t k = 0; k < G_N_ELEMENTS(forms); k++)
        for (int levels = 1000; levels <= 10000; levels *= 10) {
            const char *const *form = forms[k];
            Outcome outcome = check(text_of("%s%s%s%s%s", form[0], repeated(form[1], levels), form[2],
                                            repeated(form[3], levels), strchr(form[0], '{') ? "}" : ""));
            if (levels == 1000)
                assert_success(outcome);
            else
                expect_stop(outcome, "m.koshi:1:", "nested too deeply");
        }
}

Test(limits, chains_of_operations_and_names) {
    assert_success(check(text_of("const a = 1%s", repeated(" + 1", 19999))));
    expect_stop(check(text_of("const a = 1%s", repeated(" + 1", 20000))),
                "m.koshi:1:11:", "more than 20000 operations");
    expect_stop(check(repeated("const a$ = a&\n", 20001)), "m.koshi:20001:", "more than 20000 operations");
    expect_stop(
        check("param p = 1.0\nfn f() { var a = p; for k in [0 for j in 0..50001] { a = sin(sin(sin(sin(a)))) }\n"
              "return a }; param q = f()"),
        "m.koshi:2:", "a chain of more than 200000 operations");
}

Test(limits, length_of_an_array) {
    assert_success(check("const a = [0.5 * k for k in 0..2^20]; const b = [0][round(a[2^20 - 1] - 524287.5)]"));
    assert_success(check("var a = [k for k in 0..2^27]"));
    expect_stop(check("const a = [k for k in 0..2^27 + 1]"), "m.koshi:1:23:", "the limit is 134217728");
    expect_stop(check("const a = [[k for k in 0..2^14] for j in 0..2^13 + 1]"), "m.koshi:1:11:", "134217728 elements");
    expect_stop(check("import \"healpix\"\nconst a = healpix(2000)"), "m.koshi:2:11: error", "134217728 elements");
    expect_stop(
        check("import \"neutron\"; geometry { from = [0]; to = [1]; x = vacuum; fill = m }\n"
              "material m { total = [1 for g in 0..12000]; absorption = 1; scatter = 0; nu_fission = 0; chi = 1 }"),
        "m.koshi:2:10: error", "134217728 elements");
    expect_stop(check(GRID "field v = [k for k in 0..2^21]"), "m.koshi:2:11:", "at most 1048576 elements");
    assert_success(check("const a = [[[[[[[[1]]]]]]]]"));
    expect_stop(check("const a = [[[[[[[[[1]]]]]]]]]"), "m.koshi:1:11:", "at most 8 indices");
}

static void expect_too_large(const char *model, const char *place) {
    expect_stop(check(model), place, "error: the model is too large once");
}

Test(limits, runaway_loops_are_named_by_the_longest) {
    expect_too_large("const a = sum([sum([(j + k) % 7 for k in 0..60000]) for j in 0..60000])", ":1:62: error");
    expect_too_large("fn f(n) { for i in 0..3 { for j in 0..n { for k in 0..n { } } }; return 1 }\nconst a = f(100000)",
                     ":1:36: error");
    expect_too_large(text_of("const a = %s1%s", repeated("sum([", 12), repeated(" for k$ in 0..10])", 12)),
                     "m.koshi:1:");
    expect_too_large(text_of(PARTICLES "particle { rate = 1; collide { %s%s } }", repeated("for k$ in 0..3 { ", 30),
                             repeated("}", 30)),
                     "m.koshi:2:");
}

Test(limits, runaway_calls_arrays_and_shifts) {
    expect_too_large(
        text_of(GRID "field v = f0(u); fn f60(a) = a\n%s", repeated("fn f$(a) = f&(a + $.5) + f&(a * $.3)\n", 60)),
        "m.koshi:2:11: note: in 'f0'");
    expect_too_large(text_of("const a = [0 for k in 0..1000000]\nconst b = a%s", repeated(" + a", 10000)),
                     "m.koshi:2:");
    expect_too_large(text_of(GRID "stencil s { u' = u%s }", repeated("@[256]", 10000)), "m.koshi:2:");
}

Test(limits, a_runaway_side_that_is_not_taken_is_still_reported) {
    expect_too_large("const a = true ? 1 : sum([sum([j * k % 7 for k in 0..60000]) for j in 0..60000])", "m.koshi:1:");
}

Test(limits, floods_of_errors_end_with_the_first_few) {
    expect_stop(check(text_of("const a = f0(1); fn f60(a) = a + true\n%s", repeated("fn f$(a) = f&(a) + f&(a)\n", 60))),
                "m.koshi:1:30:", "this needs numbers");
    expect_stop(check(repeated("~\n", 400000)), "m.koshi:1:1:", "and 980 more");
}

Test(limits, a_long_loop_that_ends_early_or_is_costly_once_is_accepted) {
    assert_success(
        check("fn f(n) { for i in 0..n { if sum([i + k for k in 0..40000]) > 8e8 + 2e5 { return i } }; return 0 }\n"
              "const a = f(1000000); const b = [0][a - 6]"));
    assert_success(check("const a = sum([big for k in 0..10000]); const big = sum([k % 3 for k in 0..200000])"));
}

// An index outside [0] is an error, so each of these checks a value.
Test(limits, long_functions_keep_their_scopes) {
    const char *lets = repeated("let a& = a$ + a0\n", 20000);
    assert_success(check(text_of("fn f(a0) { %sreturn a20000 + a64 }; const a = [0][f(1) - 20066]", lets)));
    expect_stop(check(text_of("fn f(a0) { %slet a99 = 0; return 0 }; const a = f(1)", lets)),
                "m.koshi:20001:5:", "'a99' is declared twice");
    assert_success(check(text_of("fn f(a0) { %sif true { let a300 = 0; %sreturn a300 + a299 } }\n"
                                 "const a = [0][f(1) - 300]",
                                 repeated("let a& = a$ + 1\n", 300), repeated("let b$ = 0\n", 300))));
    assert_success(check("fn f(n) { var a = [0 for k in 0..n]; for k in 1..n { a[k] = a[k - 1] + k }; return a }\n"
                         "const a = [0][f(2000)[1999] - 1999000]"));
}
