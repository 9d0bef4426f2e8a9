#include "support/refusals.h"

void expect_stop(Outcome outcome, const char *place, const char *cause) {
    cr_expect(outcome.status == 1 && strstr(outcome.err, place) && strstr(outcome.err, cause) &&
                  !strstr(outcome.err, "warning"),
              "wanted \"%s\" at %s, got status %d:\n%s", cause, place, outcome.status, outcome.err);
}

Outcome check_changed(const char *model, const char *part, const char *replacement) {
    g_autoptr(GString) text = g_string_new(model);
    cr_assert_eq(g_string_replace(text, part, replacement, 1), 1);
    return RUN_KOSHI("check", scratch_write("model.koshi", text->str));
}

void expect_refusal(const char *model, const char *part, const char *replacement, const char *cause) {
    int line = 1;
    for (const char *at = model; at < strstr(model, part); at++)
        line += *at == '\n';
    expect_stop(check_changed(model, part, replacement), text_of("model.koshi:%d:", line), cause);
}
