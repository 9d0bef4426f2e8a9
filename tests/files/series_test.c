#include "files/files_support.h"

TestSuite(files_series, .init = files_enter_scratch, .fini = files_leave_scratch);

Test(files_series, a_row_has_a_column_for_each_element) {
    KoshiVariable variables[] = {{.name = "m", .type = KOSHI_I32, .shape = {2, {2, 2}}},
                                 {.name = "f", .type = KOSHI_F32},

                                 {.name = "s", .type = KOSHI_STRING, .shape = {1, {2}}}};
    const void *values[] = {(int32_t[]){1, 2, 3, -4}, &(float){0.1F}, (const char *[]){"a,\"b\"", "=1+1"}};
    KoshiSeries *series = koshi_series_open("a.csv", variables, 3, 0, &files_error);
    FILES_OK(series && koshi_series_append(series, 0.5, values, &files_error) &&
             koshi_series_flush(series, &files_error));
    cr_assert_str_eq(files_read("a.csv"), "t,m_0_0,m_0_1,m_1_0,m_1_1,f,s_0,s_1\r\n"
                                          "0.5,1,2,3,-4,0.1,\"a,\"\"b\"\"\",\"'=1+1\"\r\n");
    FILES_OK(koshi_series_close(series, &files_error));
}

Test(files_series, bools_and_long_integers) {
    KoshiVariable variables[] = {{.name = "ok", .type = KOSHI_BOOL}, {.name = "n", .type = KOSHI_I64}};
    const void *values[] = {&(bool){true}, &(int64_t){INT64_MAX}};
    KoshiSeries *series = koshi_series_open("a.csv", variables, 2, 0, &files_error);
    FILES_OK(series && koshi_series_append(series, 0, values, &files_error) &&
             koshi_series_close(series, &files_error));
    cr_assert_str_eq(files_read("a.csv"), "t,ok,n\r\n0,1,9223372036854775807\r\n");
}

Test(files_series, clashing_names_are_the_models_fault) {
    KoshiVariable variables[] = {{.name = "u", .shape = {1, {2}}}, {.name = "u_1"}, {.name = "t"}};
    FILES_FAILS(koshi_series_open("a.csv", variables, 2, 0, &files_error), KOSHI_MODEL_FAULT, "'u_1'");
    FILES_FAILS(koshi_series_open("a.csv", variables + 2, 1, 0, &files_error), KOSHI_MODEL_FAULT, "'t'");
}

Test(files_series, a_full_disk_is_the_systems_fault) {
    FILES_FAILS(koshi_series_open("none/a.csv", NULL, 0, 0, &files_error), KOSHI_SYSTEM_FAULT, "none/a.csv");
    KoshiSeries *series = koshi_series_open("a.csv", NULL, 0, 0, &files_error);
    files_limit_size(4);
    FILES_OK(koshi_series_append(series, 0.125, NULL, &files_error));
    FILES_FAILS(koshi_series_close(series, &files_error), KOSHI_SYSTEM_FAULT, "cannot write a.csv");
}
