// Models and tables as editors and spreadsheets save them.
#include "support/refusals.h"

TestSuite(saved, .init = support_setup, .fini = support_teardown);

static const char *with_line_ends(const char *text, const char *end) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    return keep(g_strjoinv(end, lines));
}

static const char *built(const char *start, const char *line_end, const char *table) {
    const char *model = "# 津波\nimport \"./part.koshi\"\nconst slip = read(\"t.csv\", \"slip_m\") +\n    part\n"
                        "run {\n    report(slip, name = read_names)\n}\nconst read_names = read(\"t.csv\", \"name\")";
    scratch_write("t.csv", table);
    scratch_write("part.koshi", text_of("%s%s", start, with_line_ends("const part = 0.25\n", line_end)));
    const char *path = scratch_write("m.koshi", text_of("%s%s", start, with_line_ends(model, line_end)));
    assert_success(RUN_KOSHI("build", path, "--portable", "--target", "cpu", "-o", scratch_path("b")));
    return read_text(scratch_path("b/m.c"));
}

Test(saved, on_windows_they_give_the_same_program) {
    const char *clean = built("", "\n", "name,slip_m\n室戸,1234.5\nKochi,-2\n");
    cr_assert(strstr(clean, "1234.75") && strstr(clean, "-1.75"), "%s", clean);
    const char *table =
        "\xef\xbb\xbfsep=;\r\nNankai, 1946;;\r\n\r\nName;Slip m;\r\n\"室戸\";1.234,5;\r\n;;\r\nKochi;-2;\r\n";
    cr_expect_str_eq(built("\xef\xbb\xbf", "\r\n", table), clean);
    cr_expect_str_eq(built("", "\r", table), clean);
}

static Outcome check(const char *model) {
    return RUN_KOSHI("check", scratch_write("m.koshi", model));
}

Test(saved, messages_count_lines_and_columns_alike) {
    expect_stop(check("\xef\xbb\xbf"
                      "const a = b"),
                "m.koshi:1:11:", "unknown name");
    expect_stop(check("\r\n\r\nconst a = b\r\n"), "m.koshi:3:11:", "const a = b\n");
}

Test(saved, a_model_in_another_encoding_is_refused) {
    expect_stop(check("const a = 1\n# \x92\xc3\x94\x67\n"), "m.koshi:2:3:", "save the model as UTF-8");
    cr_assert(g_file_set_contents(scratch_path("wide.koshi"), "\xff\xfe#\0\n\0", 6, NULL));
    expect_stop(RUN_KOSHI("check", scratch_path("wide.koshi")), "wide.koshi:1:1:", "save the model as UTF-8");
}
