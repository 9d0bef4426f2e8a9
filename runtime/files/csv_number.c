// Reads numbers as spreadsheets write them, in any country.
#include "files/csv.h"

#include "files/column.h"
#include "files/number.h"

#include <math.h>
#include <string.h>

enum { LONGEST_NUMBER = 127, GROUP = 3 };

static const char DIGITS[] = "0123456789", MINUS_SIGN[] = "\u2212";
static const char *const SEPARATORS[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};

static bool is_mark(char c) {
    return c == '.' || c == ',';
}

// The length of the separator, if that and a group of digits start the text; else 0.
static size_t group_at(const char *text, const char *separator) {
    size_t length = strlen(separator);
    return strncmp(text, separator, length) == 0 && strspn(text + length, DIGITS) == GROUP ? length : 0;
}

static const char *separator_of(const char *text) {
    size_t lead = strspn(text, DIGITS);
    for (size_t k = 0; lead >= 1 && lead <= GROUP && *text != '0' && k < sizeof SEPARATORS / sizeof *SEPARATORS; k++)
        if (group_at(text + lead, SEPARATORS[k]))
            return SEPARATORS[k];
    return NULL;
}

// Takes the separators of thousands out of the text, unless a lone one could be the decimal mark.
static void ungroup(char *text, KoshiCsvNumber *number) {
    const char *separator = separator_of(text);
    if (!separator)
        return;
    char *end = text + strspn(text, DIGITS);
    if (is_mark(*separator)) {
        char next = end[1 + GROUP];
        number->may_be_grouped = !next;
        if (!is_mark(next))
            return;
        number->separator = *separator;
    }
    for (size_t length; (length = group_at(end, separator)); end += GROUP)
        memmove(end, end + length, strlen(end + length) + 1);
}

KoshiCsvNumber koshi_csv_number(const char *cell) {
    KoshiCsvNumber number = {0};
    bool is_typeset_minus = strncmp(cell, MINUS_SIGN, 3) == 0, is_negative = is_typeset_minus || *cell == '-';
    cell += is_typeset_minus ? 3 : *cell == '-' || *cell == '+';
    char text[LONGEST_NUMBER + 1], *end;
    if (strlen(cell) > LONGEST_NUMBER || strchr("+-", *cell))
        return number;
    ungroup(memcpy(text, cell, strlen(cell) + 1), &number);
    size_t length = strlen(text), whole = strspn(text, DIGITS);
    if (strspn(text, "0123456789.,eEdD+-") < length || (number.separator && text[whole] == number.separator))
        return number;
    if (is_mark(text[whole])) {
        number.mark = text[whole];
        text[whole] = '.';
        char *fortran_exponent = strpbrk(text, "dD");
        if (fortran_exponent)
            *fortran_exponent = 'e';
    }
    double magnitude = koshi_parse_real(text, &end);
    number.is_number = !*end && isfinite(magnitude);
    number.is_integer = whole == length && magnitude < KOSHI_EXACT_INTEGERS;
    number.value = is_negative ? -magnitude : magnitude;
    return number;
}
