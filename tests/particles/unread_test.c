// Tallies that can't score, and results that are replaced unread, are reported at their line. Sound models are not.
#include "support/refusals.h"

TestSuite(unread, .init = quick_setup, .fini = support_teardown);

static const char *const model =
    "grid { cells = [4]; from = [0]; to = [4] }\n"
    "field heat = 0.0; field seen = 0.0; field total = 0.0; field flux = 0.0\n"
    "var at = 0.5; param n = 3\n"
    "ray star { origin = [at]; directions = [[1]]; segment { heat' += share; seen' += 1 } }\n"
    "ray sky { directions = [[1]]; segment { heat' += share } }\n"
    "ray glow { directions = [[1]]; segment { heat' += share * (heat + at) } }\n"
    "stencil add { total' = total + heat + flux }\n"
    "stencil wipe { heat' = 0.0 }\n"
    "material m { s = 1.0; fission = 0 }\n"
    "geometry { from = [0]; to = [4]; x = reflective; fill = m }\n"
    "particle { rate = matter.s; collide { kill() } }\n"
    "source left { x = at }; source right { x = 3 }\n"
    "tally map { into = flux; score = 1 }\n"
    "tally count { score = 1 }\n"
    "run { fixed_source(left, 10, 2); report(count = count.mean)\n"
    "CALLS\n"
    "report(heat = grid.sum(heat + seen + total + flux), count = count.mean) }\n";

static const char *changed(const char *text, const char *part, const char *replacement) {
    GString *copy = g_string_new(text);
    cr_assert_eq(g_string_replace(copy, part, replacement, 1), 1);
    return keep(g_string_free(copy, false));
}

static void expect_warning(Outcome outcome, int line, const char *words) {
    const char *warning = strstr(outcome.err, text_of("model.koshi:%d:", line));
    cr_expect(outcome.status == 0 && warning && strstr(warning, "warning") && strstr(warning, words),
              "wanted \"%s\" at line %d, got status %d:\n%s", words, line, outcome.status, outcome.err);
}

Test(unread, a_replaced_result_is_reported) {
    static const char *const cases[][2] = {
        {"star(); sky()", "'star' leaves in 'heat' before the sweep of 'sky'"},
        {"star(); report(seen = grid.sum(seen)); sky()", "'star' leaves in 'heat'"},
        {"if n > 1 { star() }; for k in 0..n { sky(); add() }", "'star' leaves in 'heat'"},
        {"star(); at = 2; star()", "before the sweep of 'star'"},
        {"for p in [0.5, 1.5] { at = p; star() }", "the next turn of the loop"},
        {"for k in 0..n { at = k; for j in 0..2 { star() } }", "the next turn of the loop"},
        {"sky(); wipe()", "before the stencil 'wipe'"},
        {"fixed_source(left, 10, 2); fixed_source(right, 10, 2)",
         "'left' leaves in 'flux' before the run from 'right'"},
        {"for k in 0..n { fixed_source(left, 10, 2, seed = k) }", "'flux' before the next turn"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_warning(check_changed(model, "CALLS", cases[k][0]), 16, cases[k][1]);
}

Test(unread, sound_models_are_not_warned_of) {
    for (const char *const *calls =
             ARGS("star(); add(); sky()", "for k in 0..n { sky() }", "sky(); sky()", "wipe(); sky()",
                  "advance(steps = n) { at += 1; star() }", "star(); glow()", "for k in 0..n { at = k; star(); add() }",
                  "for k in 0..n { at = k; glow() }", "for k in 0..n { at = k; star(); report(seen = grid.sum(seen)) }",
                  "star(); if n > 5 { sky() }", "for k in 0..n { at = k; if k == n - 1 { star() } }",
                  "star(); write(\"frames\", heat); sky()",
                  "advance(steps = n) { at += 1; star(); every(steps = 2) { write(\"frames\", heat) } }",
                  "fixed_source(left, 10, 2); fixed_source(left, 100, 2)",
                  "fixed_source(right, 10, 2); add(); fixed_source(left, 10, 2)",
                  "for k in 0..n { at = k; fixed_source(left, 10, 2); report(count = count.mean) }");
         *calls; calls++) {
        Outcome outcome = assert_success(check_changed(model, "CALLS", *calls));
        cr_expect(!strstr(outcome.err, "warning"), "%s", outcome.err);
    }
}

Test(unread, a_tally_that_can_never_score_is_reported) {
    const char *sound = changed(model, "CALLS", ""), *count = "count { score = 1 }";
    expect_warning(
        check_changed(sound, "tally map", "tally idle { bins = 2; index = x < 1 ? 2 : 3; score = 1 }; tally map"), 13,
        "outside its bins");
    expect_warning(check_changed(sound, count, "count { score = weight * matter.fission }"), 14, "score is 0");
    expect_warning(check_changed(sound, count, "count { on = escape; score = 1 }"), 14, "no particle can escape");
    expect_warning(check_changed(changed(sound, "s = 1.0", "s = 0.0"), count, "count { on = collision; score = 1 }"),
                   14, "no particle can collide");
    expect_warning(check_changed(sound, "from = [0]; to = [4]; x", "from = [5]; to = [9]; x"), 13,
                   "outside the geometry");
}

Test(unread, so_is_one_whose_scores_all_miss) {
    const char *text = changed(model, "CALLS", "fixed_source(right, 10, 2)");
    text = changed(text, "tally count",
                   "tally past { bins = 4; index = floor(x) + 4; score = 1 }\n"
                   "tally some { bins = 3; index = floor(x); score = 1 }\n"
                   "tally zero { bins = 4; index = floor(x); score = x > 9 ? 1 : 0 }\ntally count");
    Outcome outcome = RUN_MODEL(scratch_write("model.koshi", text));
    expect_warning(outcome, 14, "'past' is 0 everywhere");
    cr_assert_eq(strstr(outcome.err, "warning"), g_strrstr(outcome.err, "warning"), "%s", outcome.err);
}
