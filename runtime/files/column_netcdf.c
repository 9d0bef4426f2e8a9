// A whole netCDF or HDF5 variable.
#include "files/column.h"
#include "files/netcdf_groups.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *path, *name;
    int group, id;
    KoshiError *error;
} Variable;

static bool reject(const Variable *variable, const char *cause) {
    return koshi_bad_data(variable->error, "%s: '%s' %s", variable->path, variable->name, cause);
}

static bool read_shape(const Variable *variable, KoshiShape *shape) {
    int rank = 0, dimensions[NC_MAX_VAR_DIMS];
    nc_inq_var(variable->group, variable->id, NULL, NULL, &rank, dimensions, NULL);
    if (rank > KOSHI_MAX_RANK)
        return reject(variable, "has too many dimensions for an array");
    double count = 1;
    for (shape->rank = 0; shape->rank < rank; shape->rank++) {
        size_t length = 0;
        nc_inq_dimlen(variable->group, dimensions[shape->rank], &length);
        shape->length[shape->rank] = (int64_t)length;
        count *= (double)length;
    }
    if (count > KOSHI_LONGEST_COLUMN)
        return koshi_bad_data(variable->error, "%s: '%s' has %.0f values, and an array holds %d; read it into a field",
                              variable->path, variable->name, count, KOSHI_LONGEST_COLUMN);
    return count > 0 || reject(variable, "is empty");
}

static bool read_numbers(const Variable *variable, KoshiColumn *column) {
    int64_t count = koshi_shape_count(&column->shape);
    column->numbers = calloc(count, sizeof(double));
    if (!column->numbers)
        return koshi_files_no_memory(variable->path, variable->error);
    if (!koshi_nc_check(nc_get_var_double(variable->group, variable->id, column->numbers), variable->path,
                        variable->error))
        return false;
    KoshiPacking packing;
    if (!koshi_nc_packing(variable->path, variable->group, variable->id, &packing, variable->error))
        return false;
    nc_type type = koshi_nc_type(variable->group, variable->id);
    column->type = type == NC_FLOAT || type == NC_DOUBLE || koshi_is_packed(&packing) ? KOSHI_F64 : KOSHI_I64;
    for (int64_t k = 0; k < count; k++) {
        if (koshi_is_missing(&packing, column->numbers[k]))
            return koshi_bad_data(variable->error,
                                  "%s: element %" PRId64 " of '%s' is missing, not finite or outside its valid range",
                                  variable->path, k, variable->name);
        column->numbers[k] = koshi_unpack(&packing, column->numbers[k]);
        if (fabs(column->numbers[k]) >= KOSHI_EXACT_INTEGERS)
            column->type = KOSHI_F64;
    }
    return true;
}

// Text is a string for each element, or else characters whose last dimension runs along each string.
static bool read_strings(const Variable *variable, bool has_characters, KoshiColumn *column) {
    KoshiShape *shape = &column->shape;
    size_t width = !has_characters ? sizeof(char *) : shape->rank > 0 ? (size_t)shape->length[--shape->rank] : 1;
    int64_t count = koshi_shape_count(shape);
    char *stored = calloc(count, width), **strings = (char **)stored;
    column->strings = calloc(count, sizeof(char *));
    bool ok = stored && column->strings
                  ? koshi_nc_check(nc_get_var(variable->group, variable->id, stored), variable->path, variable->error)
                  : koshi_files_no_memory(variable->path, variable->error);
    for (int64_t k = 0; ok && stored && column->strings && k < count; k++) {
        const char *text = has_characters ? stored + k * width : strings[k] ? strings[k] : "";
        size_t length = strnlen(text, has_characters ? width : PTRDIFF_MAX);
        while (has_characters && length > 0 && text[length - 1] == ' ')
            length--;
        column->strings[k] = strndup(text, length);
        ok = column->strings[k] || koshi_files_no_memory(variable->path, variable->error);
    }
    if (stored && !has_characters)
        nc_free_string(count, strings);
    free(stored);
    return ok;
}

static bool read_values(const Variable *variable, KoshiColumn *column) {
    if (koshi_nc_is_numeric(variable->group, variable->id))
        return read_numbers(variable, column);
    nc_type type = koshi_nc_type(variable->group, variable->id);
    if (type != NC_STRING && type != NC_CHAR)
        return reject(variable, "holds neither numbers nor text");
    column->type = KOSHI_STRING;
    if (asprintf(&column->doubt, "%s stores '%s' as text", variable->path, variable->name) < 0)
        column->doubt = NULL;
    return read_strings(variable, type == NC_CHAR, column);
}

bool koshi_column_read_netcdf(const char *path, const KoshiInput *input, const char *name, KoshiColumn *column,
                              KoshiError *error) {
    int file;
    if (!koshi_nc_open(path, input, &file, error))
        return false;
    KoshiNcVariable found = {0};
    bool ok = koshi_nc_find(path, file, name, &found, error);
    Variable variable = {path, name, found.group, found.id, error};
    ok = ok && read_shape(&variable, &column->shape) && read_values(&variable, column);
    nc_close(file);
    return ok;
}
