// Numbers as spreadsheets write them, in any country.
#ifndef KOSHI_CSV_NUMBER_H
#define KOSHI_CSV_NUMBER_H

#include <stdbool.h>

typedef struct {
    bool is_number, is_integer;
    char mark;           // of decimals: '.', ',' or 0
    char separator;      // of thousands, if it is '.' or ',' and can be nothing else, as in 1,234.5; else 0
    bool may_be_grouped; // as 1.234 and 1,234 are
    double value;        // taking the mark as decimal
} KoshiCsvNumber;

KoshiCsvNumber koshi_csv_number(const char *cell);

#endif
