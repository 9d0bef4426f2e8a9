// The constant evaluator, the emitted C and the kernels agree on random expressions.
#include "support/support.h"

TestSuite(folding, .init = support_setup, .fini = support_teardown);

// In an expression, $ stands for the first letter of its operands: consts, params or fields.
typedef struct {
    GRand *random;
    bool exact; // only operations that a device must round as the host does
} Maker;

static const char *one_of(const Maker *maker, const char *const *words) {
    return words[g_rand_int_range(maker->random, 0, (int)g_strv_length((char **)words))];
}

// Forms for each type. R, I and B stand for a further real, int and bool. Divisors and indices are kept sound.
static const char *form_of(const Maker *maker, char type, int depth) {
    if (depth == 0)
        return type == 'R'   ? one_of(maker, ARGS("$r[0]", "$r[1]", "$r[2]", "$r[3]", "0.0", "1.0", "(-1.0)", "0.75"))
               : type == 'I' ? one_of(maker, ARGS("$i[0]", "$i[1]", "$i[2]", "0", "1", "(-1)", "4", "(-3)"))
                             : one_of(maker, ARGS("$b[0]", "$b[1]", "true", "false"));
    if (type == 'B')
        return one_of(maker, ARGS("(R < R)", "(R >= I)", "(I == I)", "(I > I)", "(B and B)", "(B or B)", "(not B)",
                                  "(B != B)", "(B ? B : B)", "any([B, B])"));
    if (type == 'I')
        return one_of(maker, ARGS("(I + I)", "(I - I)", "(I * I)", "(-I)", "(I // (abs(I) + 1))", "(I // -3)",
                                  "(I % 4)", "(I % (-1 - abs(I)))", "(I // 8)", "min(I, I)", "max(I, I)", "(B ? I : I)",
                                  "$i[I % 3]", "(I^2)", "sum([k * I for k in -2..I % 7])", "floor(min(abs(R), 50))",
                                  "round(max(min(R, 9), -9))"));
    if (!maker->exact && g_rand_int_range(maker->random, 0, 3) == 0)
        return one_of(maker, ARGS("(R * R)", "(R / (abs(R) + 0.3))", "(I / 7)", "sin(R)", "atan2(R, R)", "(R^3)",
                                  "(abs(R)^0.3)", "sqrt(abs(R))", "hypot(R, I)", "copysign(1, R)", "(R % 0.7)",
                                  "(R // -0.7)", "tanh(R)", "fma(R, R, R)", "dot([R, R], [I, R])", "norm([R, R])",
                                  "sum([R / k for k in 1..90])", "erf(R)", "log1p(abs(R))"));
    return one_of(maker, ARGS("(R + R)", "(R - R)", "(I - R)", "(-R)", "abs(R)", "(R * -2)", "(R / 4)", "min(R, R)",
                              "max(R, I)", "(B ? R : I)", "$r[I % 4]", "(R % 2)", "max([R, R, R])", "(1.0 * I)"));
}

static void append_expression(const Maker *maker, GString *out, char type, int depth) {
    for (const char *c = form_of(maker, type, depth); *c; c++) {
        if (strchr("RIB", *c))
            append_expression(maker, out, *c, g_rand_int_range(maker->random, depth / 2, depth));
        else
            g_string_append_c(out, *c);
    }
}

static const char *expressions(guint32 seed, bool exact, int count) {
    Maker maker = {g_rand_new_with_seed(seed), exact};
    GString *out = g_string_new("[");
    for (int k = 0; k < count; k++) {
        append_expression(&maker, out, k % 3 ? 'R' : 'I', 3);
        g_string_append(out, ",\n");
    }
    g_rand_free(maker.random);
    return keep(g_string_free(g_string_append(out, "]"), false));
}

static const char *over(const char *text, char letter) {
    return g_strdelimit(keep(g_strdup(text)), "$", letter);
}

static const char *operands(const char *keyword) {
    return over(text_of("%s $r = [0.1, -2.5, 0.0, 3.3]\n%s $i = [7, -5, 0]\n%s $b = [true, false]\n", keyword, keyword,
                        keyword),
                keyword[0]);
}

static void assert_agreement(const char *keyword, const char *all, const char *report, int count) {
    const char *model = text_of("grid { cells = [2]; from = [0]; to = [1] }\nprecision = f64\n%s%s"
                                "const folded = %s\nlet computed = %s\nrun { report(folded, computed = %s) }\n",
                                operands("const"), operands(keyword), over(all, 'c'), over(all, keyword[0]), report);
    Outcome run = RUN_MODEL(scratch_write("m.koshi", model));
    Numbers folded = report_array(run, "folded"), computed = report_array(run, "computed");
    g_auto(GStrv) lines = g_strsplit(all, "\n", 0);
    cr_assert(folded.count == (size_t)count && computed.count == folded.count);
    for (int k = 0; k < count; k++)
        cr_expect_eq(computed.at[k], folded.at[k], "%s is %.17g, not %.17g", lines[k], computed.at[k], folded.at[k]);
}

Test(folding, agrees_with_the_host) {
    for (guint32 seed = 1; seed <= 2; seed++)
        assert_agreement("param", expressions(seed, false, 300), "computed", 300);
}

Test(folding, agrees_with_kernels) {
    assert_agreement("field", expressions(3, true, 150), "grid.at(computed, [0.25])", 150);
}

// A comprehension over a long range is checked once and then evaluated; one over an array is checked for each element.
Test(folding, a_long_table_is_the_same_either_way) {
    const char *const *elements = ARGS("piece(k)", "[k // 7, k % -3]", "1.01^k", "2^(k % 40)", "k > 0 ? 90 // k : 0",
                                       "[0.5, 2, 3][k % 3]", "atan2(-0.0 * k, -1)", "sum([j * k for j in 0..k % 5])",
                                       "4000000000 * k", "k % 2 == 0 and k > 9 ? 1 : 0.1");
    const char *model = "const counts = [k for k in 0..4200]\n"
                        "fn piece(k) { if k < 100 { return 1 }; return floor(sqrt(k)) / 3 }\n"
                        "run {\n";
    for (int k = 0; elements[k]; k++)
        model = text_of("%sreport(a%d = [%s for k in 0..300], b%d = [%s for k in [j for j in 0..300]])\n", model, k,
                        elements[k], k, elements[k]);
    Outcome outcome = RUN_MODEL(scratch_write("model.koshi", text_of("%sreport(thirds = counts / -3) }\n", model)));
    for (int k = 0; elements[k]; k++)
        cr_expect(json_node_equal(outcome_member(outcome, text_of("report.a%d", k)),
                                  outcome_member(outcome, text_of("report.b%d", k))),
                  "%s", elements[k]);
    Numbers thirds = report_array(outcome, "thirds");
    for (size_t k = 0; k < thirds.count; k++)
        cr_assert_eq(thirds.at[k], (double)k / -3);
}

Test(folding, a_fault_deep_in_a_long_table_is_reported) {
    const char *const cases[][2] = {{"[1, 2][k // 140]", "the index 2 is outside"},
                                    {"(k * 1000)^3 * 1000", "too large for an int"}};
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        assert_failure(
            RUN_KOSHI("check", scratch_write("model.koshi",
                                             text_of("const table = [%s for k in 0..300]\nrun { }\n", cases[k][0]))),
            1, cases[k][1]);
}

Test(folding, short_tables_within_tables_are_the_same_either_way) {
    const char *model =
        "const counts = [k for k in 0..34]\n"
        "fn pin(i, j) { if i == j { return 0.5 }; return [[1, 2], [3, 4]][i // 17][j // 17] / (1 + i) }\n"
        "const a = [[pin(i, j) for i in 0..34] for j in 0..34]\n"
        "const b = [[pin(i, j) for i in counts] for j in counts]\n"
        "const agree = [0][all(all(a == b)) and a[20][3] == 0.5 and a[3][20] == 3 / 21 ? 0 : 1]\n";
    assert_success(RUN_KOSHI("check", scratch_write("model.koshi", model)));
}

Test(folding, trying_a_table_draws_no_random_numbers) {
    const char *model = "grid { cells = [4]; from = [0]; to = [1] }\n"
                        "field u = [k == 0 ? 1.0 : random() for k in %s][39]\nrun { report(total = grid.sum(u)) }\n";
    double totals[2];
    for (int k = 0; k < 2; k++) {
        g_autoptr(GString) text = g_string_new(model);
        g_string_replace(text, "%s", k ? "0..40" : "[j for j in 0..40]", 1);
        totals[k] = report_number(RUN_MODEL(scratch_write("model.koshi", text->str)), "total");
    }
    cr_assert(totals[0] > 0 && totals[0] == totals[1]);
}
