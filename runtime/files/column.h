// The two sources of a column. On failure they may leave parts of `column` for the caller to free.
#ifndef KOSHI_COLUMN_H
#define KOSHI_COLUMN_H

#include "files/common.h"

bool koshi_column_read_csv(const char *path, const KoshiInput *input, const char *name, KoshiCsv *split,
                           KoshiColumn *column, KoshiError *error);
bool koshi_column_read_netcdf(const char *path, const KoshiInput *input, const char *name, KoshiColumn *column,
                              KoshiError *error);

// From here on, a double no longer holds every integer.
#define KOSHI_EXACT_INTEGERS 0x1p53

#endif
