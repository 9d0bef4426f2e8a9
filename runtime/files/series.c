// Time series as RFC 4180 CSV.
#include "files/common.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 1 << 17 };

typedef struct {
    KoshiType type;
    int64_t elements;
} SeriesVariable;

struct KoshiSeries {
    FILE *file;
    char *path;
    char buffer[BUFFER_BYTES];
    int count;
    SeriesVariable variables[];
};

static bool check_written(const KoshiSeries *series, KoshiError *error) {
    return !ferror(series->file) || koshi_files_cannot_write(series->path, strerror(errno ? errno : EIO), error);
}

// Text is always quoted, and an apostrophe stops a spreadsheet from running it as a formula.
static void put_text(FILE *file, const char *text) {
    fputc('"', file);
    if (*text && strchr("=+-@\t\r", *text))
        fputc('\'', file);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', file);
        fputc(*text, file);
    }
    fputc('"', file);
}

static void put_value(FILE *file, KoshiType type, const void *values, int64_t k) {
    char text[KOSHI_NUMBER_TEXT];
    switch (type) {
    case KOSHI_BOOL: fputc(((const bool *)values)[k] ? '1' : '0', file); break;
    case KOSHI_I32: fprintf(file, "%" PRId32, ((const int32_t *)values)[k]); break;
    case KOSHI_I64: fprintf(file, "%" PRId64, ((const int64_t *)values)[k]); break;
    case KOSHI_F32: fputs(koshi_format_float(((const float *)values)[k], text), file); break;
    case KOSHI_F64: fputs(koshi_format_real(((const double *)values)[k], text), file); break;
    case KOSHI_STRING: put_text(file, ((const char *const *)values)[k]); break;
    default: break; // not a type of a KoshiVariable
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// Sorts `names`.
static bool check_distinct(const char *path, char **names, int64_t count, KoshiError *error) {
    qsort(names, count, sizeof *names, compare_names);
    for (int64_t k = 0; k < count; k++) {
        if (strcmp(names[k], "t") == 0)
            return koshi_bad_data(error, "%s: the column 't' holds the time; choose another name", path);
        if (k > 0 && strcmp(names[k - 1], names[k]) == 0)
            return koshi_bad_data(error, "%s: two columns would be named '%s'; rename one", path, names[k]);
    }
    return true;
}

static bool put_names(KoshiSeries *series, const KoshiVariable *variables, char **names, KoshiError *error) {
    int64_t columns = 0;
    fputc('t', series->file);
    for (int v = 0; v < series->count; v++)
        for (int64_t k = 0; k < series->variables[v].elements; k++) {
            char *name = names[columns++] = koshi_element_name(&variables[v], k);
            if (!name)
                return koshi_files_no_memory(series->path, error);
            fputc(',', series->file);
            if (strpbrk(name, ",\"\r\n"))
                put_text(series->file, name);
            else
                fputs(name, series->file);
        }
    fputs("\r\n", series->file);
    return check_distinct(series->path, names, columns, error);
}

static bool put_header(KoshiSeries *series, const KoshiVariable *variables, KoshiError *error) {
    int64_t columns = 0;
    for (int v = 0; v < series->count; v++)
        columns += series->variables[v].elements;
    char **names = calloc(columns + 1, sizeof *names);
    if (!names)
        return koshi_files_no_memory(series->path, error);
    bool ok = put_names(series, variables, names, error);
    for (int64_t k = 0; k < columns; k++)
        free(names[k]);
    free(names);
    return ok && koshi_series_flush(series, error);
}

static bool start(KoshiSeries *series, const char *path, const KoshiVariable *variables, int64_t kept_bytes,
                  KoshiError *error) {
    series->path = strdup(path);
    if (!series->path)
        return koshi_files_no_memory(path, error);
    if (!kept_bytes || truncate(path, kept_bytes) == 0)
        series->file = fopen(path, kept_bytes ? "ae" : "we");
    if (!series->file)
        return koshi_files_cannot_write(path, strerror(errno), error);
    setvbuf(series->file, series->buffer, _IOFBF, sizeof series->buffer);
    return kept_bytes || put_header(series, variables, error);
}

KoshiSeries *koshi_series_open(const char *path, const KoshiVariable *variables, int count, int64_t kept_bytes,
                               KoshiError *error) {
    KoshiSeries *series = calloc(1, sizeof *series + count * sizeof *series->variables);
    if (!series) {
        koshi_files_no_memory(path, error);
        return NULL;
    }
    series->count = count;
    for (int v = 0; v < count; v++)
        series->variables[v] = (SeriesVariable){variables[v].type, koshi_shape_count(&variables[v].shape)};
    if (start(series, path, variables, kept_bytes, error))
        return series;
    koshi_series_close(series, &(KoshiError){0});
    return NULL;
}

bool koshi_series_append(KoshiSeries *series, double t, const void *const *values, KoshiError *error) {
    put_value(series->file, KOSHI_F64, &t, 0);
    for (int v = 0; v < series->count; v++)
        for (int64_t k = 0; k < series->variables[v].elements; k++) {
            fputc(',', series->file);
            if (values[v])
                put_value(series->file, series->variables[v].type, values[v], k);
        }
    fputs("\r\n", series->file);
    // Before the buffer fills by itself, so that a process that is killed leaves whole rows.
    if (__fpending(series->file) > BUFFER_BYTES / 16)
        fflush(series->file);
    return check_written(series, error);
}

bool koshi_series_flush(KoshiSeries *series, KoshiError *error) {
    fflush(series->file);
    return check_written(series, error);
}

bool koshi_series_close(KoshiSeries *series, KoshiError *error) {
    if (!series)
        return true;
    bool ok = !series->file || koshi_series_flush(series, error);
    if (series->file && fclose(series->file) != 0 && ok)
        ok = koshi_files_cannot_write(series->path, strerror(errno), error);
    free(series->path);
    free(series);
    return ok;
}
