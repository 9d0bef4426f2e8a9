// The editors, the completion and the man page repeat words of the compiler's. These tests keep them in step.
#include "koshi.h"
#include "support/support.h"

TestSuite(words, .init = support_setup, .fini = support_teardown);

static const char vim_syntax[] = "editors/vim/syntax/koshi.vim", grammar[] = "editors/vscode/koshi.tmLanguage.json";

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// What the pattern's group takes from each match, with spaces between.
static const char *captures(const char *pattern, const char *text) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GString *all = g_string_new("");
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL))
        g_string_append_printf(all, "%s ", (char *)keep(g_match_info_fetch(match, 1)));
    cr_assert(all->len, "nothing matches %s in:\n%.2000s", pattern, text);
    return keep(g_string_free(all, FALSE));
}

// Those in lower case, sorted, and each once.
static char **words_in(const char *text) {
    g_auto(GStrv) all = g_strsplit(g_strchomp((char *)captures("([-a-z0-9]+)", text)), " ", -1);
    qsort(all, g_strv_length(all), sizeof *all, by_text);
    char **words = keep(g_new0(char *, g_strv_length(all) + 1)), **last = words;
    for (char **word = all; *word; word++)
        if (g_strcmp0(word[0], word[1]) != 0)
            *last++ = keep(g_strdup(*word));
    return words;
}

static void expect_same_words(const char *actual, const char *expected) {
    const char *has = keep(g_strjoinv(" ", words_in(actual))), *needs = keep(g_strjoinv(" ", words_in(expected)));
    cr_expect(strcmp(has, needs) == 0, "there are\n  %s\nin place of\n  %s", has, needs);
}

// The strings of an array in a C file.
static const char *array_in(const char *path, const char *name) {
    return captures("\"(\\w+)\"", captures(text_of(" %s\\[\\] = ([^;]*);", name), read_text(path)));
}

Test(words, the_editors_know_the_lexers_keywords_and_the_checkers_blocks) {
    const char *keywords = captures("^([a-z|]+) +(?:WORD|TOKEN)", read_text("compiler/syntax/lexer.l"));
    expect_same_words(captures("^syntax keyword \\w+ (.*)", read_text(vim_syntax)), keywords);
    expect_same_words(captures("b\\(([a-z|]+)\\)\\\\", read_text(grammar)), keywords);
    const char *blocks = text_of("birth collide segment %s", array_in("compiler/check/check.c", "kinds"));
    expect_same_words(captures("<%\\(([a-z|]+)\\)>", read_text(vim_syntax)), blocks);
    expect_same_words(captures("b\\(([a-z|]+)\\)\\(", read_text(grammar)), blocks);
}

// The first character of each line has that colour in Vim, and that scope in VS Code.
static const struct {
    const char *line, *group, *scope;
} samples[] = {{"# if", "Comment", "comment.line"},
               {"\"a # b\"", "String", "string.quoted"},
               {"while x", "Keyword", "keyword.control"},
               {"field u", "Declaration", "storage.type"},
               {"stencil wave {", "Block", "storage.type.block"},
               {"source = 1", "", ""},
               {"fields", "", ""},
               {"u' = u", "NewValue", "variable.language"},
               {"sqrt(2)", "Call", "entity.name.function"},
               {".5e-3", "Number", "constant.numeric"}};

Test(words, vim_colours_a_model) {
    GString *model = g_string_new(""), *groups = g_string_new("");
    for (size_t k = 0; k < G_N_ELEMENTS(samples); k++) {
        g_string_append_printf(model, "%s\n", samples[k].line);
        g_string_append_printf(groups, "%s%s\n", *samples[k].group ? "koshi" : "", samples[k].group);
    }
    const char *path = scratch_write("m.koshi", keep(g_string_free(model, FALSE)));
    const char *ask = "call setline(1, map(range(1, line('$')), 'synIDattr(synID(v:val, 1, 1), \"name\")'))";
    assert_success(run_command(NULL, ARGS("vim", "-Nnes", "-u", "NONE", "-i", "NONE", "--cmd",
                                          "set runtimepath^=editors/vim | syntax on", "-c", ask, "-c", "wq", path)));
    cr_assert_str_eq(read_text(path), (char *)keep(g_string_free(groups, FALSE)));
}

static Outcome as_json(const char *path) {
    return (Outcome){.out = read_text(path)};
}

static const char *scope_at_start(const char *line) {
    JsonArray *rules = json_node_get_array(outcome_member(as_json(grammar), "patterns"));
    for (guint k = 0; k < json_array_get_length(rules); k++) {
        JsonObject *rule = json_array_get_object_element(rules, k);
        const char *pattern =
            json_object_get_string_member(rule, json_object_has_member(rule, "match") ? "match" : "begin");
        if (g_regex_match_simple(pattern, line, 0, G_REGEX_MATCH_ANCHORED))
            return json_object_get_string_member(rule, "name");
    }
    return "";
}

Test(words, the_vscode_grammar_colours_a_model) {
    for (size_t k = 0; k < G_N_ELEMENTS(samples); k++) {
        const char *scope = scope_at_start(samples[k].line);
        cr_expect(*samples[k].scope ? g_str_has_prefix(scope, samples[k].scope) : !*scope, "%s: %s", samples[k].line,
                  scope);
    }
    JsonNode *version = outcome_member(as_json("editors/vscode/package.json"), "version");
    cr_assert_str_eq(json_node_get_string(version), KOSHI_VERSION);
    outcome_member(as_json("editors/vscode/language-configuration.json"), "comments.lineComment");
}

static const char *all_options(void) {
    return captures("\\{\"(\\w+)\", \\w+_argument,", read_text("compiler/driver/options.c"));
}

static const char *all_commands(void) {
    return array_in("compiler/driver/options.c", "commands");
}

Test(words, the_help_the_man_page_and_the_manual_have_every_command_and_option) {
    const char *help = RUN_KOSHI("--help").out, *page = read_text("packaging/koshi.1.in");
    const char *manual = read_text("docs/command-line.md");
    expect_same_words(captures("--(\\w+)", help), all_options());
    expect_same_words(captures("\\\\-\\\\-(\\w+)", page), all_options());
    expect_same_words(text_of("help version %s", captures("koshi (\\w+)", help)), all_commands());
    expect_same_words(text_of("version %s", captures("^\\.TP\\n\\.B\\w? \"?([a-z]+)", page)), all_commands());
    for (char **option = words_in(all_options()); *option; option++)
        cr_expect(strstr(manual, text_of("`--%s", *option)), "the manual lacks --%s", *option);
}

Test(words, a_built_programs_help_and_the_manual_have_its_every_option) {
    const char *source = read_text("runtime/program/main.c");
    const char *options = captures("\\{\"([-a-z]+)\", [01], 0, '", source);
    const char *section = captures("(?s)^### The built program$(.*?)^#", read_text("docs/command-line.md"));
    expect_same_words(text_of("output %s", captures("(?:\"  |, )--([-a-z]+)", source)), options); // shown as -o
    expect_same_words(text_of("output %s", captures("`--([-a-z]+)", section)), options);
}

// What Tab offers at the end of `koshi ARGUMENTS`, in the scratch directory.
static const char *completions(const char *arguments) {
    const char *script = ". /usr/share/bash-completion/bash_completion; . \"$0\"; COMP_LINE=\"koshi $2\"\n"
                         "read -ra COMP_WORDS <<<\"$COMP_LINE\"; [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')\n"
                         "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE}\n"
                         "_koshi \"$1\"; printf '%s\\n' \"${COMPREPLY[@]}\"";
    const char *file = keep(g_canonicalize_filename("packaging/koshi.bash", NULL));
    return assert_success(run_command(scratch_path(""), ARGS("bash", "-c", script, file, koshi_path(), arguments))).out;
}

static const char *options_taken_by(const char *command) {
    const char *taken = "";
    for (char **option = words_in(all_options()); *option; option++)
        if (!strstr(RUN_KOSHI(command, text_of("--%s", *option), "1", "--help").err, "does not take"))
            taken = text_of("%s --%s", taken, *option);
    return taken;
}

Test(words, completion_offers_what_each_command_takes) {
    expect_same_words(completions(""), all_commands());
    for (char **command = words_in(all_commands()); *command; command++)
        if (strcmp(*command, "help") != 0)
            expect_same_words(completions(text_of("%s --", *command)), options_taken_by(*command));
    expect_same_words(completions("run m --schedule "),
                      captures("(\\w+)(?=,|$)", RUN_KOSHI("check", "m", "--schedule", "zzz").err));
    expect_same_words(completions("run m --partition "), array_in("runtime/program/main.c", "names"));
    expect_same_words(completions("run m --board "),
                      captures("^ +\\{\"(\\w+)\", \"", read_text("compiler/fpga/board.c")));
    expect_same_words(completions("new m --from ts"), "tsunami");
    scratch_write("my model.koshi", "");
    scratch_write("my notes.txt", "");
    cr_assert_str_eq(completions("run my"), "my model.koshi\n");
}
