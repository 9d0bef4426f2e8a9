// Numbers as text, the same in every locale.
#ifndef KOSHI_NUMBER_H
#define KOSHI_NUMBER_H

#include "files/files.h"

// `value` to that many significant digits, without trailing zeros.
const char *koshi_format_digits(double value, int digits, char text[KOSHI_NUMBER_TEXT]);
// strtod, with a point as the decimal mark.
double koshi_parse_real(const char *text, char **end);

// For messages. The text lasts until the end of the enclosing block.
#define KOSHI_BRIEF(value) koshi_format_digits((value), 8, (char[KOSHI_NUMBER_TEXT]){0})

#endif
