// Finding a table's delimiter and its header, given the name of one column.
#ifndef KOSHI_CSV_HEADER_H
#define KOSHI_CSV_HEADER_H

#include "files/csv.h"

enum { KOSHI_HEADER_SEARCH_ROWS = 30 };

bool koshi_csv_has_number(const KoshiCsvRow *row);
// How many cells have the name, and the place of the last. Exact matches hide loose ones.
int koshi_csv_find_name(const KoshiCsvRow *row, const char *name, int64_t *place);
// The header's row. Where none has the name, this is the likeliest, or -1 if there are no rows.
int64_t koshi_csv_find_header(const KoshiCsv *csv, const char *name, bool *has_name);
char koshi_csv_likeliest_delimiter(const char *text, const char *name);

#endif
