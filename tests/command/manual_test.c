// What the manual shows must compile, and what it links to must exist.
#include "support/support.h"
#include "syntax/ast.h"

#include <glob.h>
#include <string.h>

TestSuite(manual, .init = support_setup, .fini = support_teardown);

// Calls `check` with the first group of each match in each page, and gives how many there were.
static int for_each_match(const char *pattern, void (*check)(const char *page, const char *found)) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_DOTALL, 0, NULL);
    glob_t pages;
    int count = 0;
    cr_assert(glob("{README.md,docs/*.md}", GLOB_BRACE, NULL, &pages) == 0);
    for (char **page = pages.gl_pathv; *page; page++) {
        g_autoptr(GMatchInfo) match = NULL;
        for (g_regex_match(regex, read_text(*page), 0, &match); g_match_info_matches(match);
             g_match_info_next(match, NULL), count++)
            check(*page, keep(g_match_info_fetch(match, 1)));
    }
    globfree(&pages);
    return count;
}

// A piece of a model can only be parsed.
static void compile(const char *page, const char *text) {
    if (!g_regex_match_simple("^(grid|geometry) {.*^(run|stencil) ", text, G_REGEX_MULTILINE | G_REGEX_DOTALL, 0)) {
        Diagnostics *diagnostics = diagnostics_new();
        parse_source(source_new(page, ".", text, strlen(text)), diagnostics);
        cr_assert(diagnostics_status(diagnostics) == KOSHI_OK, "%s shows this, which does not parse:\n%s", page, text);
        return;
    }
    const char *model = scratch_write("shown.koshi", text);
    for (const char *const *target = ARGS("--target=cpu", "--target=gpu"); *target; target++) {
        Outcome built = RUN_KOSHI("build", model, "--portable", *target, "-o", scratch_path("built"));
        cr_assert(built.status == 0 && !strstr(built.err, "warning"), "%s shows:\n%s\n%s", page, text, built.err);
    }
}

Test(manual, every_model_in_it_compiles) {
    cr_assert(for_each_match("^```koshi\n(.*?)^```", compile) >= 20);
}

static void find_file(const char *page, const char *link) {
    const char *path = text_of("%s/%s", (char *)keep(g_path_get_dirname(page)), link);
    cr_assert(g_file_test(path, G_FILE_TEST_EXISTS), "%s links to %s, which is missing", page, link);
}

Test(manual, every_file_that_it_links_to_exists) {
    cr_assert(for_each_match("(?:\\]\\(|src=\")([\\w./-]+)[#)\"]", find_file) >= 100);
}
