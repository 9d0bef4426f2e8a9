#include "files/number.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Only the calling thread changes its locale, so a host program's own output is not disturbed.
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    locale_t c_locale = uselocale(previous);
    if (c_locale != previous)
        freelocale(c_locale);
}

static void print_digits(double value, int digits, char text[KOSHI_NUMBER_TEXT]) {
    snprintf(text, KOSHI_NUMBER_TEXT, "%.*g", digits, isnan(value) ? NAN : value); // never "-nan"
}

const char *koshi_format_digits(double value, int digits, char text[KOSHI_NUMBER_TEXT]) {
    locale_t previous = enter_c_locale();
    print_digits(value, digits, text);
    leave_c_locale(previous);
    return text;
}

double koshi_parse_real(const char *text, char **end) {
    locale_t previous = enter_c_locale();
    double value = strtod(text, end);
    leave_c_locale(previous);
    return value;
}

static const char *format_shortest(double value, bool single, int fewest, int most, char text[KOSHI_NUMBER_TEXT]) {
    locale_t previous = enter_c_locale();
    for (int digits = fewest; digits <= most; digits++) {
        print_digits(value, digits, text);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    leave_c_locale(previous);
    return text;
}

// %g drops trailing zeros, so for a normal number the search can start at the digits that always survive.
const char *koshi_format_real(double value, char text[KOSHI_NUMBER_TEXT]) {
    return format_shortest(value, false, isnormal(value) ? DBL_DIG : 1, DBL_DECIMAL_DIG, text);
}

const char *koshi_format_float(float value, char text[KOSHI_NUMBER_TEXT]) {
    return format_shortest(value, true, isnormal(value) ? FLT_DIG : 1, FLT_DECIMAL_DIG, text);
}
