#include "restart/runs.h"

const char *const *command_for(const char *model, const char *directory, const char *options) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) words = g_strsplit(options, " ", 0);
    g_strv_builder_add_many(builder, koshi_path(), "run", model, "--json", "-o", scratch_path(directory), NULL);
    for (char **word = words; *word; word++)
        if (**word)
            g_strv_builder_add(builder, *word);
    char **all = keep(g_strv_builder_end(builder));
    for (char **word = all; *word; word++)
        keep(*word);
    return (const char *const *)all;
}

Outcome run_into(const char *model, const char *directory, const char *options) {
    return run_command(NULL, command_for(model, directory, options));
}

static const char *report_of(Outcome outcome) {
    return keep(json_to_string(outcome_member(assert_success(outcome), "report"), false));
}

void assert_as_unbroken(Outcome resumed, Outcome unbroken) {
    cr_assert_str_eq(report_of(resumed), report_of(unbroken), "%s, not %s", resumed.out, unbroken.out);
    cr_assert(strstr(resumed.err, "loaded") && !strstr(resumed.err, "warning"), "%s", resumed.err);
    Outcome files =
        run_command(scratch_path(""), ARGS("diff", "-rq", "-x", "report.json", "-x", "state.nc", "whole", "out"));
    cr_assert_eq(files.status, 0, "%s", files.out);
}
