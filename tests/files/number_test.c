#include "files/files.h"

#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

Test(files_number, known_values_take_their_shortest_form) {
    char text[KOSHI_NUMBER_TEXT];
    cr_assert_str_eq(koshi_format_real(0.1, text), "0.1");
    cr_assert_str_eq(koshi_format_real(0.1 + 0.2, text), "0.30000000000000004");
    cr_assert_str_eq(koshi_format_real(1200, text), "1200");
    cr_assert_str_eq(koshi_format_real(5e-324, text), "5e-324");
    cr_assert_str_eq(koshi_format_real(-DBL_MAX, text), "-1.7976931348623157e+308");
    cr_assert_str_eq(koshi_format_real(-NAN, text), "nan");
    cr_assert_str_eq(koshi_format_float(0.1F, text), "0.1");
    cr_assert_str_eq(koshi_format_float(1.0F / 3, text), "0.33333334");
}

Test(files_number, random_values_read_back) {
    unsigned short seed[3] = {1, 2, 3};
    char text[KOSHI_NUMBER_TEXT];
    int wrong = 0;
    for (int k = 0; k < 20000; k++) {
        double real = ldexp(erand48(seed) / 3 - 0.1, (int)(nrand48(seed) % 2090) - 1070);
        float single = ldexpf((float)erand48(seed), (int)(nrand48(seed) % 270) - 145);
        wrong += strtod(koshi_format_real(real, text), NULL) != real;
        wrong += strtof(koshi_format_float(single, text), NULL) != single;
    }
    cr_assert_eq(wrong, 0);
}
