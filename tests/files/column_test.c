#include "files/files_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static KoshiColumn column;

static void finish(void) {
    koshi_column_free(&column);
    files_leave_scratch();
}

TestSuite(files_column, .init = files_enter_scratch, .fini = finish);

static bool read_from(const char *path, const char *name) {
    koshi_column_free(&column);
    KoshiCsv split = {0};
    bool ok = koshi_column_read(path, name, &split, &column, &files_error);
    koshi_csv_free(&split);
    return ok;
}

static bool read_csv(const char *text, const char *name) {
    files_write("a.csv", text);
    return read_from("a.csv", name);
}

Test(files_column, spreadsheet_dialects_give_the_same_numbers) {
    static const char *const FILES[] = {
        "slip,n\n1.5,1\n-2.125,2",
        "\xef\xbb\xbfslip,n\r\n1.5,1\r\n-2.125,2\r\n",
        "slip,n\r1.5,1\r\u22122.125,2\r",
        "\"n\",\"slip\"\n\"a,\n\"\"b\",\"1.5\"\nc,\"-2.125\"\n",
        "sep=;\nn;slip\n1;1,5\n2;-2,125\n",
        "n;slip\n1;1.5\n2;-2.125\n",
        "n,slip\n1,\"1,5\"\n2,\"-2,125\"\n",
        "n\tslip\n1\t1.5\n\t\n2\t-2.125\n",
        "Slip,,\n\n n , SLIP ,\n1, 1.5 ,\n,,\n2,-2.125,\n",
        "# it's \"old, too\nslip\n1.5\n# more\n-2125e-3\n",
        "# n,slip\n1,0.15D+01\n2,-2.125\n",
        ",slip\n0,1.5\n1,-2.125\n",
        "\xef\xbb\xbfsep=;\r\nslip\r\n1,5\r\n-2,125\r\n",
        "\"sep=:\"\nn:slip\n1:1.5\n2:-2.125\n",
        "sep= \n n  slip\n 1  1.5\n 2 -2.125\n",
        "Nankai, Japan, 1946\nStation:,Muroto\nn,slip\n1,1.5\n2,-2.125\n",
        "Slip in m, by fault\nslip\n1.5\n-2.125\n",
        "n,slip\u3000\n1,\u30001.5\u00a0\n2,-2.125\n",
        "\x8e\xba\x8c\xcb,slip\n\x8d\x82\x92\x6d,1.5\n\xb5m,-2.125\n", // Shift JIS and Latin-1, in another column
        "The slip of each fault, in metres\n\nn    slip\n1     1.5 \n2  -2.125\n",
        "fault name    slip\n----------  ------\nTosa Bay       1.5\nMuroto      -2.125\n",
        "Fault slip\nn slip\n1 1.5\n2 -2.125\n",
        "# slip along the fault\n# n slip\n1.0e+00 1.5e+00\n2.0e+00 -2.125e+00\n",
        "name\t\tslip\nKushimoto\t1.5\nTosa\t\t-2.125\n",
        "name  slip\n\"Tosa Bay\"  1,5\nMuroto  -2,125\n",
        "#YY  MM slip\n#yr  mo    m\n2011 03  1.5\n2011 04 -2.125\n", // as NOAA's buoys have it
        "n,n,slip,,\n1,1,1.5\n2,2,-2.125,,,\n",
    };
    for (size_t k = 0; k < sizeof FILES / sizeof *FILES; k++) {
        FILES_OK(read_csv(FILES[k], "slip"));
        cr_assert(column.type == KOSHI_F64 && column.shape.length[0] == 2, "%s", FILES[k]);
        cr_assert(column.numbers[0] == 1.5 && column.numbers[1] == -2.125, "%s", FILES[k]);
    }
}

Test(files_column, doubtful_files_name_the_line_and_the_cause) {
    static const char *const CASES[][2] = {
        {"a;b\n1.234;2\n", "line 2: the '.' in 1.234"},
        {"a\tb\n1,234\t2\n", "line 2: the ',' in 1,234"},
        {"a,b\n1,2\n3\n", "line 3: the header on line 1 has 2 cells, but this row has 1"},
        {"a\n1,5\n", "has 2; if that is a decimal comma"},
        {"a,b\n1,5,2\n", "has 3; quote any cell"},
        {"a,b\n\"1,234\",0.5\n", "line 2: the ',' in 1,234"},
        {"a;b\n1.234;1.234,5\n2;0.5\n", "line 2: the '.' in 1.234"},
        {"sep=;\r\n\r\na;b\r\n;2\r\n", "line 4: the cell under 'a' is empty"},
        {"a,b\nKochi,1\n\x8e\xba\x8c\xcb,2\n", "line 3: this is not UTF-8 text"},
        {"\x8e\xba\x8c\xcb,b\n1,2\n", "line 1: this is not UTF-8 text"},
        {"A,b,A\n1,2,3\n", "line 1: several columns"},
        {"a,b\n1,2\nSource: JMA\n", "line 3: the header on line 1 has 2 cells, but this row has 1"},
        {"a,b\n1,\"x\ny\"\n,2\n", "line 4: the cell under 'a' is empty"},
        {"a,b\n#N/A,2\n", "line 2: this could be a comment"},
        {"a,b\n1,\"2\n", "line 2: this quote"},
        {"name,a\np,1.5\nq,2\nTotal,3.5\n", "line 4: this row holds the totals"},
        {"a\tb\n1.250\t1.234,5\n", "line 2: the '.' in 1.250"},
        {"a;b\n1.250;2.000.000\n", "line 2: the '.' in 1.250"},
        {"a  b\n1  2\n   3\n4  5\n", "line 3: the header on line 1 has 2 cells, but this row has 1"},
        {"a b\n1 Tosa Bay\n2 Muroto\n", "line 2: the header on line 1 has 2 cells, but this row has 3"},
        {"a,b\nm,s\n1.5,2\n", "line 2: this is a row of units"},
        {"a\n(m)\n1.5\n", "line 2: this is a row of units"},
        {"a,b\n,degrees_east\nTosa,133\n", "line 2: this is a row of units"},
        {"a b\n1 m/s\n3 4\n", "line 2: this is a row of units"},
        {"a,b\nfurlongs,fortnights\n1,2\n", "line 2: this is a row of units"},
        {"     a    b\n0  1.5 -2.5\n1  2.5 -3.5\n", "line 2: the header on line 1 has 2 cells, but this row has 3"},
        {"#a,b\n1,2\n#N/A,#N/A\n", "line 3: this could be a comment"},
        {"a,a\n1,2\n", "several columns"},
        {"a,b\n", "no rows"},
        {"Title\nx;y\n1,5;2,5\n", "on line 2, has: x, y"},
        {"x,y\na,2\n", "no column 'a'"},
    };
    for (size_t k = 0; k < sizeof CASES / sizeof *CASES; k++)
        FILES_FAILS(read_csv(CASES[k][0], "a"), KOSHI_MODEL_FAULT, CASES[k][1]);
}

Test(files_column, separators_of_thousands_are_known_by_the_rest_of_the_column) {
    static const char *const FILES[] = {
        "a\n1234\n-1234567.5\n",
        "a,b\n\"1,234\",1\n\"-1,234,567.5\",2\n",
        "a;b\n1.234;1\n-1.234.567,5;2\n",
        "a\tb\n1.234\t0.5\n-1.234.567,5\t2\n",
        "a;b\n1\u202f234;1\n-1\u00a0234\u00a0567,5;2\n",
        "a;b\n1 234;1\n-1 234 567,5;2\n",
        "a;b\n1'234;1\n-1\u2019234\u2019567.5;2\n",
    };
    for (size_t k = 0; k < sizeof FILES / sizeof *FILES; k++) {
        FILES_OK(read_csv(FILES[k], "a"));
        cr_assert(column.type == KOSHI_F64 && column.numbers[0] == 1234 && column.numbers[1] == -1234567.5, "%s",
                  FILES[k]);
    }
    FILES_OK(read_csv("a;b\n1.001;1\n2.000.000;2\n", "a"));
    cr_assert(column.type == KOSHI_I64 && column.numbers[0] == 1001 && column.numbers[1] == 2000000);
}

Test(files_column, no_other_column_changes_a_number) {
    static const char *const OTHERS[] = {"A",    "192.168.100.101", "1.000,5", "2.000.000", "1,000.5", "0,5", "0.5",
                                         "1,000"};
    int read = 0;
    for (size_t k = 0; k < sizeof OTHERS / sizeof *OTHERS; k++)
        for (const char *delimiter = ",;\t| "; *delimiter; delimiter++)
            for (const char *mark = ".,"; *mark; mark++) {
                char text[64];
                snprintf(text, sizeof text, "a%cb\n\"1%c250\"%c\"%s\"\n", *delimiter, *mark, *delimiter, OTHERS[k]);
                bool is_read = read_csv(text, "a");
                read += is_read;
                cr_assert(is_read ? column.numbers[0] == 1.25 : strstr(files_error.text, "thousands") != NULL, "%s",
                          text);
                cr_assert(is_read || *mark == ',' || *delimiter == ';' || (k > 1 && *delimiter != ','), "%s", text);
            }
    cr_assert_gt(read, 30);
}

Test(files_column, a_first_row_that_only_resembles_units_is_data) {
    static const char *const FILES[] = {"a,b\nA,n/a\nB,1\n", "a,b\n1,A\n2,5\n", "a\nA\n7\n", "a,b\nm,s\nkm,h\n"};
    for (size_t k = 0; k < sizeof FILES / sizeof *FILES; k++) {
        FILES_OK(read_csv(FILES[k], "a"));
        cr_assert_eq(column.shape.length[0], 2);
    }
}

Test(files_column, what_only_resembles_a_number_is_text) {
    static const char *const CELLS[] = {"1,234,56",   "1.234.5", "12 34",   "1234,567.5", "0.123.456",
                                        "29.12.2026", "5%",      "1 234 m", "NaN"};
    for (size_t k = 0; k < sizeof CELLS / sizeof *CELLS; k++) {
        char text[64];
        snprintf(text, sizeof text, "a;b\n1;1\n%s;2\n", CELLS[k]);
        FILES_OK(read_csv(text, "a"));
        cr_assert(column.type == KOSHI_STRING && strstr(column.doubt, "line 3"), "%s", CELLS[k]);
        cr_assert_str_eq(column.strings[1], CELLS[k]);
    }
}

Test(files_column, text_is_the_same_with_any_line_ending) {
    FILES_OK(read_csv("a,b\r\n\"室戸\r\n岬\",1\r\n", "a"));
    cr_assert_str_eq(column.strings[0], "室戸\n岬");
}

Test(files_column, utf16_is_refused_with_the_remedy) {
    static const char BYTES[] = "\xff\xfe"
                                "a\0\n\0"
                                "1\0\n\0";
    FILE *file = fopen("a.csv", "wb");
    cr_assert(file && fwrite(BYTES, sizeof BYTES - 1, 1, file) == 1 && fclose(file) == 0);
    FILES_FAILS(read_from("a.csv", "a"), KOSHI_MODEL_FAULT, "save it as \"CSV UTF-8\"");
}

Test(files_column, a_table_too_large_for_an_array_is_refused) {
    FILES_OK(read_csv("a\n7\n", "a"));
    cr_assert_eq(truncate("a.csv", (256 << 20) + 1), 0);
    FILES_FAILS(read_from("a.csv", "a"), KOSHI_MODEL_FAULT, "at most 256 MiB");
    files_make_netcdf("a.nc", "nc4", "dimensions: n=100000; variables: float a(n, n);");
    FILES_FAILS(read_from("a.nc", "a"), KOSHI_MODEL_FAULT, "has 10000000000 values, and an array holds 134217728");
}

Test(files_column, a_last_row_that_only_resembles_totals_is_data) {
    FILES_OK(read_csv("name,a\np,1\nq,2\nr,3\n", "a"));
    FILES_OK(read_csv("name,a\np,1\nq,2\ntotal,7\n", "a"));
    cr_assert(column.shape.length[0] == 3 && column.numbers[2] == 7);
}

Test(files_column, integers_and_text) {
    const char *text = "n,N,name\n1,2.0,7\n-3,4,\"a \"\"b\"\"\"\n";
    FILES_OK(read_csv(text, "n"));
    cr_assert(column.type == KOSHI_I64 && column.numbers[1] == -3 && !column.doubt);
    FILES_OK(read_csv(text, "N"));
    cr_assert_eq(column.type, KOSHI_F64);
    FILES_OK(read_csv(text, "name"));
    cr_assert(column.type == KOSHI_STRING && strstr(column.doubt, "line 3"));
    cr_assert_str_eq(column.strings[1], "a \"b\"");
}

Test(files_column, random_text_gives_a_column_or_a_message) {
    unsigned short seed[3] = {4, 5, 6};
    static const char LETTERS[] = "aa112,,;\t.\"#\n\n\r -e\xc2\xa0";
    for (int trial = 0; trial < 2000; trial++) {
        char text[32] = "a,b\n";
        for (int k = trial % 5; k < 24; k++)
            text[k] = LETTERS[nrand48(seed) % (sizeof LETTERS - 1)];
        if (!read_csv(text, "a"))
            FILES_FAILS(false, KOSHI_MODEL_FAULT, "a.csv");
    }
}

Test(files_column, variables_in_groups) {
    files_make_netcdf("a.h5", "nc4",
                      "dimensions: n=2; m=3; variables: string s(n); char c(n, m); float gap(n);"
                      "data: s=\"p\",\"q\"; c=\"ab\",\"cde\"; gap=1,_;"
                      "group: a { group: b { variables: int k(n, m); short p; p:scale_factor=0.5;"
                      "data: k=1,2,3,4,5,6; p=3; } }");
    FILES_OK(read_from("a.h5", "a/b/k"));
    cr_assert(column.type == KOSHI_I64 && column.shape.rank == 2 && column.shape.length[1] == 3 &&
              column.numbers[5] == 6);
    FILES_OK(read_from("a.h5", "/a/b/p"));
    cr_assert(column.type == KOSHI_F64 && column.shape.rank == 0 && column.numbers[0] == 1.5);
    FILES_OK(read_from("a.h5", "s"));
    cr_assert_str_eq(column.strings[1], "q");
    FILES_OK(read_from("a.h5", "c"));
    cr_assert_str_eq(column.strings[1], "cde");
    FILES_FAILS(read_from("a.h5", "gap"), KOSHI_MODEL_FAULT, "element 1 of 'gap' is missing");
    FILES_FAILS(read_from("a.h5", "a/b/z"), KOSHI_MODEL_FAULT, "a/b/ has: k, p");
}
