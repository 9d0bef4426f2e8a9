// One column of a CSV file, as spreadsheets and scripts save it. What could be read two ways is an error.
#include "files/column.h"
#include "files/csv.h"
#include "files/units.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_SEARCH_BYTES = 1 << 20, MOST_MEGABYTES = 256 };
_Static_assert((MOST_MEGABYTES << 20) / 2 <= KOSHI_LONGEST_COLUMN, "an array holds the rows of any file");

// What a '.' or a ',' is used for, beyond doubt, in some cells.
typedef struct {
    bool in_decimals, in_thousands;
} MarkUse;

typedef struct {
    MarkUse point, comma;
} Marks;

typedef struct {
    const char *path, *name;
    KoshiError *error;
    KoshiCsv csv;
    KoshiCsvRow header;
    KoshiCsvRow *rows; // of data
    int64_t count, place;
    Marks own, others; // in the column, and in the other columns of numbers
    bool knows_own, knows_others;
} Table;

static bool split(Table *table, const char *text, KoshiCsv *csv) {
    char delimiter = koshi_csv_declared_delimiter(text), *start = strndup(text, HEADER_SEARCH_BYTES);
    if (!delimiter && start)
        delimiter = koshi_csv_likeliest_delimiter(start, table->name);
    bool ok = start != NULL;
    free(start);
    if (ok && (!csv->rows || csv->delimiter != delimiter)) {
        KoshiCsv old = *csv;
        ok = koshi_csv_split(text, delimiter, INT64_MAX, csv);
        csv->file = old.file;
        old.file = NULL;
        koshi_csv_free(&old);
    }
    // The table drops the comments from its own copy of the rows.
    table->csv = *csv;
    table->csv.rows = ok ? malloc(sizeof *csv->rows * (size_t)(csv->count + 1)) : NULL;
    if (table->csv.rows)
        memcpy(table->csv.rows, csv->rows, sizeof *csv->rows * (size_t)csv->count);
    else
        koshi_files_no_memory(table->path, table->error);
    return table->csv.rows;
}

#define FAULT(table, line, ...) koshi_bad_line((table)->error, (table)->path, line, __VA_ARGS__)

static bool take_header(Table *table) {
    bool has_name;
    int64_t index = koshi_csv_find_header(&table->csv, table->name, &has_name);
    if (table->csv.open_quote)
        return FAULT(table, table->csv.open_quote, "this quote is never closed");
    if (index < 0)
        return koshi_bad_data(table->error, "%s has no header and no rows", table->path);
    table->header = table->csv.rows[index];
    table->rows = table->csv.rows + index + 1;
    table->count = table->csv.count - index - 1;
    if (has_name)
        return koshi_csv_find_name(&table->header, table->name, &table->place) == 1 ||
               FAULT(table, table->header.line, "several columns are named '%s'", table->name);
    KoshiNameList names = {0};
    for (int64_t k = 0; k < table->header.width; k++)
        koshi_name_list_add(&names, table->header.cells[k]);
    return koshi_bad_data(table->error, "%s has no column '%s'; its header, on line %" PRId64 ", has: %s", table->path,
                          table->name, table->header.line, names.text);
}

// NOAA's buoy files have a header that starts "#YY", and then units that start "#yr".
static bool continues_header(const Table *table, const KoshiCsvRow *row) {
    return table->header.comment && table->header.comment != ' ' && row->line == table->header.line + 1 &&
           !koshi_csv_has_number(row);
}

static bool check_row(const Table *table, const KoshiCsvRow *row) {
    if (row->comment) // such as a row that starts with #N/A
        return row->comment == ' ' || row->count != table->header.count || continues_header(table, row) ||
               FAULT(table, row->line,
                     "this could be a comment or a row; put a space after the # of a comment, or quote the cell");
    if (row->count >= table->header.width && row->width <= table->header.count)
        return true;
    return FAULT(table, row->line,
                 "the header on line %" PRId64 " has %" PRId64 " cells, but this row has %" PRId64 "; %s",
                 table->header.line, table->header.width, row->count,
                 row->count < table->header.width   ? "fill it in, or start it with \"# \" if it is a note"
                 : koshi_csv_is_spaced(&table->csv) ? "quote any cell that holds a space"
                 : table->header.count == 1 && table->csv.delimiter == ','
                     ? "if that is a decimal comma, make \"sep=;\" the first line"
                     : "quote any cell that holds the delimiter");
}

static bool take_rows(Table *table) {
    int64_t kept = 0;
    for (int64_t k = 0; k < table->count; k++) {
        if (!check_row(table, &table->rows[k]))
            return false;
        if (!table->rows[k].comment)
            table->rows[kept++] = table->rows[k];
    }
    table->count = kept;
    return true;
}

// An address such as 192.168.100.101 only looks like a number with separators.
static bool is_address(const char *cell) {
    int parts = 0;
    for (char *end; parts < 4 && strtol(cell, &end, 10) < 256 && *end == (parts < 3 ? '.' : '\0'); cell = end + 1)
        parts++;
    return parts == 4;
}

// Adds nothing if the column holds text.
static void note_marks(const Table *table, int64_t place, Marks *marks) {
    Marks found = *marks;
    for (const KoshiCsvRow *row = table->rows; row < table->rows + table->count; row++) {
        if (place >= row->width || !*row->cells[place])
            continue;
        KoshiCsvNumber number = koshi_csv_number(row->cells[place]);
        if (!number.is_number || (place != table->place && is_address(row->cells[place])))
            return;
        if (!number.may_be_grouped) {
            found.point.in_decimals |= number.mark == '.';
            found.comma.in_decimals |= number.mark == ',';
            found.point.in_thousands |= number.separator == '.';
            found.comma.in_thousands |= number.separator == ',';
        }
    }
    *marks = found;
}

// The mark in 1.234 means what it does in the rest of its column. If the column does not tell, other columns and the
// delimiter decide between a decimal mark and a refusal, so they never change a number.
static bool settle_mark(Table *table, KoshiCsvNumber *number) {
    if (!table->knows_own)
        note_marks(table, table->place, &table->own);
    table->knows_own = true;
    bool is_point = number->mark == '.';
    MarkUse own = is_point ? table->own.point : table->own.comma,
            rival = is_point ? table->own.comma : table->own.point;
    if (is_point && table->csv.delimiter == ',' && (own.in_decimals || !rival.in_decimals))
        return true;
    if (own.in_thousands && !own.in_decimals) {
        *number = (KoshiCsvNumber){.is_number = true, .is_integer = true, .value = round(1000 * number->value)};
        return true;
    }
    if (!own.in_decimals && !rival.in_decimals) {
        for (int64_t place = 0; !table->knows_others && place < table->header.width; place++)
            if (place != table->place)
                note_marks(table, place, &table->others);
        table->knows_others = true;
        own = is_point ? table->others.point : table->others.comma;
        rival = is_point ? table->others.comma : table->others.point;
    }
    bool suits_delimiter = is_point == (table->csv.delimiter != ';');
    return !rival.in_decimals && !own.in_thousands && (own.in_decimals || suits_delimiter);
}

static const char *cell_of(const Table *table, int64_t row) {
    return table->rows[row].cells[table->place];
}

// A spreadsheet's closing row of sums would pass for one more record. It is known by its label and its value together.
static bool check_last_row(const Table *table, const double *numbers) {
    const KoshiCsvRow *last = &table->rows[table->count - 1];
    int64_t place;
    double sum = 0, total = numbers[table->count - 1];
    for (int64_t k = 0; k < table->count - 1; k++)
        sum += numbers[k];
    bool is_labelled = koshi_csv_find_name(last, "total", &place) || koshi_csv_find_name(last, "sum", &place);
    return table->count < 3 || !is_labelled || fabs(sum - total) > 1e-3 * fabs(total) ||
           FAULT(table, last->line, "this row holds the totals of the others; remove it, or start it with \"# \"");
}

static bool take_numbers(Table *table, KoshiColumn *column) {
    column->type = KOSHI_I64;
    column->numbers = calloc(table->count, sizeof(double));
    if (!column->numbers)
        return koshi_files_no_memory(table->path, table->error);
    for (int64_t k = 0; k < table->count; k++) {
        KoshiCsvNumber number = koshi_csv_number(cell_of(table, k));
        if (!number.is_number)
            return FAULT(table, table->rows[k].line, "the cell under '%s' is empty; fill it in or remove the row",
                         table->name);
        if (number.may_be_grouped && !settle_mark(table, &number))
            return FAULT(table, table->rows[k].line,
                         "the '%c' in %s, under '%s', could mark decimals or thousands; "
                         "save the file with commas between cells, decimal points and no thousands separators",
                         number.mark, cell_of(table, k), table->name);
        column->numbers[k] = number.value;
        if (!number.is_integer)
            column->type = KOSHI_F64;
    }
    return check_last_row(table, column->numbers);
}

static bool copy_cells(const Table *table, KoshiColumn *column) {
    column->strings = calloc(table->count, sizeof(char *));
    bool ok = column->strings != NULL;
    for (int64_t k = 0; ok && k < table->count; k++) {
        column->strings[k] = strdup(cell_of(table, k));
        ok = column->strings[k] != NULL;
    }
    return ok || koshi_files_no_memory(table->path, table->error);
}

static bool take_strings(const Table *table, int64_t first_text, KoshiColumn *column) {
    column->type = KOSHI_STRING;
    if (asprintf(&column->doubt, "%s, line %" PRId64 ": '%.80s', under '%s', is not a number", table->path,
                 table->rows[first_text].line, cell_of(table, first_text), table->name) < 0)
        column->doubt = NULL;
    return column->doubt ? copy_cells(table, column) : koshi_files_no_memory(table->path, table->error);
}

// Whether the cells are digits alone, and one has a leading zero, as the name of a station may.
static bool may_be_names(const Table *table) {
    bool is_padded = false;
    for (int64_t k = 0; k < table->count; k++) {
        const char *cell = cell_of(table, k);
        if (cell[strspn(cell, "0123456789")])
            return false;
        is_padded |= cell[0] == '0' && cell[1];
    }
    return is_padded;
}

static bool is_unit(const char *cell) {
    const char *slash = strchr(cell, '/');
    return (*cell && strchr("([", *cell)) || (slash && slash[1] >= 'a' && !koshi_is_among(cell, "n/a")) ||
           (koshi_unit(cell).kind != KOSHI_OTHER_UNIT && *cell > '9') || strncmp(cell, "degree", 6) == 0 ||
           strncmp(cell, "\u00b0", 2) == 0 ||
           koshi_is_among(
               cell, "s sec second seconds min minutes h hr hours days kg Pa kPa hPa MPa Nm Hz eV MeV barn barns %");
}

static bool has_numbers_below(const Table *table, int64_t place) {
    for (const KoshiCsvRow *row = table->rows + 1; row < table->rows + table->count; row++)
        if (place >= row->width || !koshi_csv_number(row->cells[place]).is_number)
            return false;
    return table->count > 1;
}

// A row of units would make strings of the numbers, and pass for one more name. It has words where the other rows have
// numbers. A quantity without a unit may have a 1 there.
static bool check_first_row(const Table *table) {
    const KoshiCsvRow *row = &table->rows[0];
    int units = 0, words = 0, ones = 0;
    for (int64_t place = 0; place < row->width; place++) {
        const char *cell = row->cells[place];
        bool is_one = strcmp(cell, "1") == 0;
        if (!is_one && koshi_csv_number(cell).is_number)
            return true;
        ones += is_one;
        if (*cell && !is_one && has_numbers_below(table, place)) {
            units += is_unit(cell);
            words += *cell > '9' && !koshi_is_among(cell, "n/a NA NaN null none missing");
        }
    }
    return (units == 0 && (words < 2 || ones > 0 || !has_numbers_below(table, table->place))) ||
           FAULT(table, row->line, "this is a row of units, and not of data; remove it, or start it with \"# \"");
}

static bool take_column(Table *table, KoshiColumn *column) {
    if (table->count <= 0)
        return FAULT(table, table->header.line, "there are no rows under this header");
    if (!check_first_row(table))
        return false;
    column->shape = (KoshiShape){1, {table->count}};
    for (int64_t k = 0; k < table->count; k++)
        if (*cell_of(table, k) && !koshi_csv_number(cell_of(table, k)).is_number)
            return take_strings(table, k, column);
    return take_numbers(table, column) &&
           (column->type != KOSHI_I64 || !may_be_names(table) || copy_cells(table, column));
}

static bool load(const Table *table, const KoshiInput *input, char *text) {
    if (!koshi_read_at(input->resolved, 0, text, input->size))
        return koshi_error(table->error, KOSHI_SYSTEM_FAULT, "cannot read %s: %s", table->path, strerror(errno));
    return strlen(text) == (size_t)input->size ||
           koshi_bad_data(table->error,
                          "%s is not UTF-8 text, netCDF or HDF5; from a spreadsheet, save it as \"CSV UTF-8\"",
                          table->path);
}

// Numbers are the same in any encoding that spreadsheets use, so this is asked only where text matters.
static bool check_encoding(const Table *table, char *text) {
    iconv_t decoder = iconv_open("UTF-8", "UTF-8");
    if (decoder == (iconv_t)-1)
        return koshi_files_no_memory(table->path, table->error);
    char *at = text, decoded[4096];
    size_t left = strlen(text);
    while (iconv(decoder, &at, &left, &(char *){decoded}, &(size_t){sizeof decoded}) == (size_t)-1 && errno == E2BIG)
        continue;
    iconv_close(decoder);
    return left == 0 || FAULT(table, koshi_csv_line_of(text, at),
                              "this is not UTF-8 text; from a spreadsheet, save it as \"CSV UTF-8\"");
}

bool koshi_column_read_csv(const char *path, const KoshiInput *input, const char *name, KoshiCsv *csv,
                           KoshiColumn *column, KoshiError *error) {
    Table table = {.path = path, .name = name, .error = error};
    if (input->size > MOST_MEGABYTES << 20)
        return koshi_bad_data(
            error,
            "%s is too large: a CSV table is at most %d MiB; keep only the columns that are read, or save it as netCDF",
            path, MOST_MEGABYTES);
    bool is_new = !csv->rows;
    free(is_new ? csv->file : NULL);
    char *text = is_new ? csv->file = calloc(input->size + 1, 1) : csv->file;
    if (!text)
        return koshi_files_no_memory(path, error);
    bool is_text = (!is_new || load(&table, input, text)) &&
                   split(&table, text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), csv);
    bool ok = is_text && take_header(&table) && take_rows(&table) && take_column(&table, column);
    if (is_text && (!ok || column->type == KOSHI_STRING))
        ok &= check_encoding(&table, text);
    free(table.csv.rows);
    return ok;
}
