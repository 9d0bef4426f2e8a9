// What a reader of the generated code can count on.
#include "support/support.h"

TestSuite(readable, .init = support_setup, .fini = support_teardown, .timeout = 120);

static int matches(const char *text, const char *pattern) {
    g_auto(GStrv) pieces = g_regex_split_simple(pattern, text, G_REGEX_MULTILINE, 0);
    return (int)g_strv_length(pieces) - 1;
}

// One of the files that a portable build of the model gives, without the fixed helpers.
static const char *built(const char *file) {
    const char *text = read_text(scratch_path(text_of("built/%s", file)));
    return g_str_has_suffix(file, ".cl") ? g_strrstr(text, "\n// ---- ") : text;
}

static const char *emitted(const char *model, const char *target, const char *file) {
    assert_success(RUN_KOSHI("build", model, "--portable", "--target", target, "-o", scratch_path("built")));
    return built(file);
}

static void assert_holds(const char *text, const char *words) {
    cr_assert(strstr(text, words), "the code lacks '%s'", words);
}

static const char *const spring = "grid { cells = [16, 16]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
                                  "field u = x\n"
                                  "fn stiffness(a) = exp(a) + a * a\n"
                                  "stencil relax {\n"
                                  "    let pull = sin(stiffness(u)) * cos(stiffness(u))\n"
                                  "    u' = pull@[1, 0] - pull@[0, -1] %s\n"
                                  "}\n"
                                  "run { advance(steps = 3) { relax() }; report(top = grid.max(u)) }\n";

static const char *spring_with(const char *before, const char *comment) {
    return scratch_write("spring.koshi", text_of("%s%s", before, text_of(spring, comment)));
}

Test(readable, values_keep_their_names_through_shifts) {
    for (const char *const *target = ARGS("cpu", "gpu", "fpga"); *target; target++) {
        assert_success(RUN_KOSHI("build", spring_with("", ""), "--portable", "--target", *target, "--schedule",
                                 "terms=false", "-o", scratch_path("built")));
        const char *kernels = built("spring.cl");
        for (const char *const *name = ARGS("stiffness_xp1", "stiffness_ym1", "pull_xp1", "pull_ym1"); *name; name++)
            assert_holds(kernels, text_of("const float %s =", *name));
        assert_holds(kernels, "// spring.koshi:6: u' = pull@[1, 0] - pull@[0, -1]\n");
        assert_holds(kernels, "// spring.koshi:8: run {");
    }
}

Test(readable, a_shared_term_is_kept_under_its_own_name) {
    assert_holds(emitted(spring_with("", ""), "gpu", "spring.cl"), "local float pull[");
    assert_holds(emitted(spring_with("", ""), "cpu", "spring.cl"), "&pull_ring[");
}

Test(readable, the_examples_have_hardly_a_nameless_value) {
    for (const char *const *name = ARGS("heat", "tsunami", "cylinder", "takeda", "art"); *name; name++) {
        const char *kernels = emitted(text_of("dsl/examples/%s.koshi", *name), "gpu", text_of("%s.cl", *name));
        int nameless = matches(kernels, "const \\w+ (?:value|part|term|factor|case|test|index|next)(?:_\\d+)? =");
        cr_assert_leq(100 * nameless, matches(kernels, "const \\w+ \\w+ ="), "%s has %d", *name, nameless);
        cr_assert_gt(matches(kernels, text_of("// %s.koshi:\\d+: ", *name)), 0, "%s quotes no line", *name);
        cr_assert_eq(matches(kernels, "// \\S*/\\S*\\.koshi:"), 0, "%s names a directory", *name);
    }
}

Test(readable, a_quoted_line_stays_a_comment) {
    for (const char *const *end = ARGS("# */ \\", "# ?\?/"); *end; end++) {
        const char *model = spring_with("", *end);
        cr_assert_eq(matches(emitted(model, "gpu", "spring.cl"), "\\\\|\\?\\?"), 0);
    }
    const char *model = scratch_write("sum.koshi", "run {\n    var a = 1\n    a += 2 # \\\n    a += 4 # ?\?/\n"
                                                   "    a += 8 # */ \\ \n    report(a)\n}\n");
    cr_assert_eq(report_number(RUN_MODEL(model), "a"), 15);
}

// Gives how often the stand-in for aoc has run so far.
static int builds_after(const char *model, const char *board) {
    emitted(model, "fpga", "spring.cl");
    assert_success(run_command(scratch_path("built"), ARGS("make", "images/spring.aocx", "AOC=../aoc", board)));
    return matches(read_text(scratch_path("built/calls")), "called");
}

Test(readable, moved_lines_and_new_comments_cost_no_image) {
    const char *aoc = scratch_write("aoc", "#!/bin/sh\necho called >> calls; touch images/spring.aocx\n");
    assert_success(run_command(NULL, ARGS("chmod", "+x", aoc)));
    const char *signature = strstr(emitted(spring_with("", ""), "fpga", "spring.cl"), "koshi_image_");
    cr_assert_eq(builds_after(spring_with("", ""), "BOARD=a"), 1);
    cr_assert_eq(builds_after(spring_with("# A spring\n\n", "# relaxes"), "BOARD=a"), 1);
    assert_holds(read_text(scratch_path("built/spring.cl")), signature);
    cr_assert_eq(builds_after(spring_with("", "+ 1"), "BOARD=a"), 2);
    cr_assert_null(strstr(read_text(scratch_path("built/spring.cl")), signature));
    cr_assert_eq(builds_after(spring_with("", "+ 1"), "BOARD=b"), 3);
}

// Gives how many builds of kernels the cache holds after a run of the model. Other drivers than PoCL leave none there.
static int cached_after(const char *model) {
    const char *script = "XDG_CACHE_HOME=\"$1/cache\" \"$0\" run \"$2\" --schedule plain -o \"$1/out\" >&2\n"
                         "find \"$1/cache\" -name program.bc";
    Outcome outcome = run_command(NULL, ARGS("sh", "-ec", script, koshi_path(), scratch_path(""), model));
    return matches(assert_success(outcome).out, "program.bc");
}

Test(readable, moved_lines_compile_no_kernel_again) {
    int before = cached_after(spring_with("", ""));
    if (!before)
        cr_skip_test("the device is not PoCL's");
    cr_assert_eq(cached_after(spring_with("# A spring\n\n", "# relaxes")), before);
    cr_assert_gt(cached_after(spring_with("", "+ 1")), before);
}

Test(readable, the_host_computes_a_let_of_reductions_once) {
    const char *host = emitted("dsl/examples/heat.koshi", "gpu", "heat.c");
    cr_assert_eq(matches(host, "longest_step\\w* = 1.8 / \\(m"), 1);
    cr_assert_eq(matches(host, "ceil\\(m->duration"), 1);
    cr_assert_eq(matches(host, "koshi_wait"), 2, "one for the step's size, and one for the report");
    assert_holds(host, "koshi_reduce(m->run, max_of_k_id);");
    assert_holds(host, "// heat.koshi:30: dt = duration / steps\n");
}

Test(readable, the_host_reuses_no_value_that_is_out_of_date) {
    cr_assert_eq(report_number(RUN_MODEL("tests/language/reuse.koshi"), "sums"), 816);
}
