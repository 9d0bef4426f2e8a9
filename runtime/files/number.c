// Prints and parses reals with a decimal point, whatever the locale.
#include "files/number.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// glibc gives the same static object each time, so there is nothing to free.
static locale_t c_locale(void) {
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

// Only the calling thread changes its locale, so a host program's own output is not disturbed.
const char *koshi_format_digits(double value, int digits, char text[KOSHI_NUMBER_TEXT]) {
    locale_t previous = uselocale(c_locale());
    snprintf(text, KOSHI_NUMBER_TEXT, "%.*g", digits, isnan(value) ? NAN : value); // never "-nan"
    uselocale(previous);
    return text;
}

double koshi_parse_real(const char *text, char **end) {
    return strtod_l(text, end, c_locale());
}

static const char *format_shortest(double value, bool single, int fewest, int most, char text[KOSHI_NUMBER_TEXT]) {
    for (int digits = fewest; digits <= most; digits++) {
        koshi_format_digits(value, digits, text);
        if ((single ? strtof_l(text, NULL, c_locale()) : koshi_parse_real(text, NULL)) == value)
            break;
    }
    return text;
}

// %g drops trailing zeros, so for a normal number the search can start at the digits that always survive.
const char *koshi_format_real(double value, char text[KOSHI_NUMBER_TEXT]) {
    return format_shortest(value, false, isnormal(value) ? DBL_DIG : 1, DBL_DECIMAL_DIG, text);
}

const char *koshi_format_float(float value, char text[KOSHI_NUMBER_TEXT]) {
    return format_shortest(value, true, isnormal(value) ? FLT_DIG : 1, FLT_DECIMAL_DIG, text);
}
