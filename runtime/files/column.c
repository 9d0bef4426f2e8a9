// Reads a column from a file of whichever format.
#include "files/column.h"

#include <stdlib.h>

bool koshi_column_read(const char *path, const char *name, KoshiCsv *split, KoshiColumn *column, KoshiError *error) {
    KoshiInput input;
    *column = (KoshiColumn){0};
    if (!koshi_input_find(path, &input, error))
        return false;
    koshi_file_being_read = path;
    bool ok = input.kind == KOSHI_FILE_OTHER ? koshi_column_read_csv(path, &input, name, split, column, error)
                                             : koshi_column_read_netcdf(path, &input, name, column, error);
    koshi_file_being_read = NULL;
    if (!ok)
        koshi_column_free(column);
    return ok;
}

void koshi_column_free(KoshiColumn *column) {
    for (int64_t k = 0; column->strings && k < koshi_shape_count(&column->shape); k++)
        free(column->strings[k]);
    free(column->strings);
    free(column->numbers);
    free(column->doubt);
    *column = (KoshiColumn){0};
}
