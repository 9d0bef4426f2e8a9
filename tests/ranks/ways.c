#include "ranks/ways.h"

static const char *directory_for(const char *way) {
    return scratch_path(text_of("out %s", way));
}

Outcome run_way(const char *const *arguments, const char *way) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) words = g_strsplit(way, " ", 0);
    g_strv_builder_add_many(builder, "run", "--json", "-o", directory_for(way), NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    return assert_success(run_koshi_in(NULL, (const char *const *)all));
}

static const char *results_in(Outcome outcome) {
    const char *first = strstr(outcome.out, "\"report\"");
    cr_assert(first && !strstr(first + 1, "\"report\""), "not one object: %s", outcome.out);
    return text_of("%.*s", (int)(strstr(first, "\"bytes\"") - first), first);
}

Outcome assert_same_on_ranks(const char *const *arguments, const char *const *ways) {
    Outcome alone = run_way(arguments, "--ranks 1"), outcome = alone;
    for (; *ways; ways++) {
        outcome = run_way(arguments, *ways);
        cr_assert_str_eq(results_in(outcome), results_in(alone), "%s gives %s, not %s", *ways, outcome.out, alone.out);
        Outcome files = run_command(
            NULL, ARGS("diff", "-rq", "-x", "report.json", directory_for("--ranks 1"), directory_for(*ways)));
        cr_assert_eq(files.status, 0, "%s: %s", *ways, files.out);
    }
    return outcome;
}

void expect_told_once(Outcome outcome, const char *message) {
    const char *error = strstr(outcome.err, "error:"), *own = strstr(message, "error:");
    const char *line = own ? g_strrstr_len(message, own - message, "\n") : NULL;
    message = line ? line + 1 : message; // the notices may come between a warning and the error
    cr_expect(strstr(outcome.err, message) && error && !strstr(error + 1, "error:"), "%s", outcome.err);
}
