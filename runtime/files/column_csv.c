// One column of a CSV file, as spreadsheets and scripts save it. What could be read two ways is an error.
#include "files/column.h"
#include "files/csv.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_SEARCH_ROWS = 30 };

typedef struct {
    const char *path, *name;
    KoshiError *error;
    KoshiCsv csv;
    KoshiCsvRow header;
    KoshiCsvRow *rows; // of data
    int64_t count, place;
    bool has_decimal_points, has_decimal_commas; // beyond doubt, anywhere in the table
} Table;

static int folded(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c == ' ' || c == '-' ? '_' : c;
}

static bool is_loosely(const char *cell, const char *name) {
    for (; *cell && folded(*cell) == folded(*name); cell++)
        name++;
    return !*cell && !*name;
}

// How many cells have the name; exact matches hide loose ones.
static int find_name(const KoshiCsvRow *row, const char *name, int64_t *place) {
    int found = 0;
    for (int loosely = 0; loosely < 2 && !found; loosely++)
        for (int64_t k = 0; k < row->width; k++)
            if (loosely ? is_loosely(row->cells[k], name) : strcmp(row->cells[k], name) == 0) {
                *place = k;
                found++;
            }
    return found;
}

// The header has the name, and is wider than any title above it. It may be a comment just above the data, as NumPy
// writes it. Without the name, this gives the likeliest row, whose names the message lists.
static int64_t find_header(const KoshiCsv *csv, const char *name, bool *has_name) {
    int64_t widest = -1, named = -1, first = -1, place;
    for (int64_t k = 0, seen = 0; k < csv->count && seen < HEADER_SEARCH_ROWS; k++) {
        const KoshiCsvRow *row = &csv->rows[k];
        seen += !row->comment;
        if (row->comment || (widest >= 0 && row->width <= csv->rows[widest].width))
            continue;
        widest = k;
        first = first < 0 ? k : first;
        if ((named < 0 || csv->rows[named].width == 1) && find_name(row, name, &place))
            named = k;
    }
    if (named < 0 && first > 0 && csv->rows[first - 1].count == csv->rows[first].count &&
        find_name(&csv->rows[first - 1], name, &place))
        named = first - 1;
    *has_name = named >= 0;
    return *has_name ? named : widest;
}

// The delimiter is the one that shows the name in the widest header.
static bool split(Table *table, const char *text) {
    char best = ',';
    int64_t best_score = 0;
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        KoshiCsv trial;
        bool has_name = false;
        int64_t header = -1;
        if (koshi_csv_split(text, *delimiter, HEADER_SEARCH_ROWS, &trial))
            header = find_header(&trial, table->name, &has_name);
        int64_t score = header < 0 ? 0 : trial.rows[header].width;
        if (has_name)
            score += INT32_MAX;
        else if (header >= 0 && *delimiter != ',' && score > 1) // decimal commas also make rows look wide
            score += INT16_MAX;
        if (score > best_score) {
            best_score = score;
            best = *delimiter;
        }
        koshi_csv_free(&trial);
    }
    return koshi_csv_split(text, best, INT64_MAX, &table->csv) || koshi_files_no_memory(table->path, table->error);
}

static bool fault(const Table *table, int64_t line, const char *cause) {
    return koshi_error(table->error, KOSHI_MODEL_FAULT, "%s, line %" PRId64 ": %s", table->path, line, cause);
}

static bool take_header(Table *table) {
    bool has_name;
    int64_t index = find_header(&table->csv, table->name, &has_name);
    if (table->csv.open_quote)
        return fault(table, table->csv.open_quote, "this quote is never closed");
    if (index < 0)
        return koshi_error(table->error, KOSHI_MODEL_FAULT, "%s has no header and no rows", table->path);
    table->header = table->csv.rows[index];
    table->rows = table->csv.rows + index + 1;
    table->count = table->csv.count - index - 1;
    if (has_name)
        return find_name(&table->header, table->name, &table->place) == 1 ||
               koshi_error(table->error, KOSHI_MODEL_FAULT, "%s, line %" PRId64 ": several columns are named '%s'",
                           table->path, table->header.line, table->name);
    KoshiNameList names = {0};
    for (int64_t k = 0; k < table->header.width; k++)
        koshi_name_list_add(&names, table->header.cells[k]);
    return koshi_error(table->error, KOSHI_MODEL_FAULT,
                       "%s has no column '%s'; its header, on line %" PRId64 ", has: %s", table->path, table->name,
                       table->header.line, names.text);
}

static bool check_row(const Table *table, const KoshiCsvRow *row) {
    if (row->comment) // such as a row that starts with #N/A
        return row->comment == ' ' || row->count != table->header.count ||
               fault(table, row->line,
                     "this could be a comment or a row; put a space after the # of a comment, or quote the cell");
    if (row->count >= table->header.width && row->width <= table->header.count)
        return true;
    return koshi_error(table->error, KOSHI_MODEL_FAULT,
                       "%s, line %" PRId64 ": the header on line %" PRId64 " has %" PRId64
                       " cells, but this row has %" PRId64 "; %s",
                       table->path, row->line, table->header.line, table->header.width, row->count,
                       row->count < table->header.width ? "fill it in, or start it with \"# \" if it is a note"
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

static void survey_decimal_marks(Table *table) {
    for (int64_t k = 0; k < table->count; k++)
        for (int64_t place = 0; place < table->rows[k].width; place++) {
            KoshiCsvNumber number = koshi_csv_number(table->rows[k].cells[place]);
            if (number.is_number && !number.may_be_grouped) {
                table->has_decimal_points |= number.mark == '.';
                table->has_decimal_commas |= number.mark == ',';
            }
        }
}

// The mark in 1.234 is decimal if the other cells say so, or if they say nothing and it suits the delimiter.
static bool is_ambiguous(const Table *table, KoshiCsvNumber number) {
    bool is_point = number.mark == '.';
    bool confirmed = is_point ? table->has_decimal_points : table->has_decimal_commas;
    bool contradicted = is_point ? table->has_decimal_commas : table->has_decimal_points;
    bool suits_delimiter = is_point == (table->csv.delimiter != ';');
    if (!number.may_be_grouped || (is_point && confirmed && table->csv.delimiter == ','))
        return false;
    return contradicted || !(confirmed || suits_delimiter);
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
    bool is_labelled = find_name(last, "total", &place) || find_name(last, "sum", &place);
    return table->count < 3 || !is_labelled || fabs(sum - total) > 1e-3 * fabs(total) ||
           fault(table, last->line, "this row holds the totals of the others; remove it, or start it with \"# \"");
}

static bool take_numbers(Table *table, KoshiColumn *column) {
    column->type = KOSHI_I64;
    column->numbers = calloc(table->count, sizeof(double));
    if (!column->numbers)
        return koshi_files_no_memory(table->path, table->error);
    survey_decimal_marks(table);
    for (int64_t k = 0; k < table->count; k++) {
        KoshiCsvNumber number = koshi_csv_number(cell_of(table, k));
        if (!number.is_number)
            return koshi_error(table->error, KOSHI_MODEL_FAULT,
                               "%s, line %" PRId64 ": the cell under '%s' is empty; fill it in or remove the row",
                               table->path, table->rows[k].line, table->name);
        if (is_ambiguous(table, number))
            return koshi_error(table->error, KOSHI_MODEL_FAULT,
                               "%s, line %" PRId64 ": the '%c' in %s, under '%s', could mark decimals or thousands; "
                               "save the file with commas between cells, decimal points and no thousands separators",
                               table->path, table->rows[k].line, number.mark, cell_of(table, k), table->name);
        column->numbers[k] = number.value;
        if (!number.is_integer)
            column->type = KOSHI_F64;
    }
    return check_last_row(table, column->numbers);
}

static bool take_strings(const Table *table, int64_t first_text, KoshiColumn *column) {
    column->type = KOSHI_STRING;
    if (asprintf(&column->doubt, "%s, line %" PRId64 ": '%.80s', under '%s', is not a number", table->path,
                 table->rows[first_text].line, cell_of(table, first_text), table->name) < 0)
        column->doubt = NULL;
    column->strings = calloc(table->count, sizeof(char *));
    bool ok = column->doubt && column->strings;
    for (int64_t k = 0; ok && k < table->count; k++) {
        column->strings[k] = strdup(cell_of(table, k));
        ok = column->strings[k] != NULL;
    }
    return ok || koshi_files_no_memory(table->path, table->error);
}

static bool take_column(Table *table, KoshiColumn *column) {
    if (table->count <= 0)
        return fault(table, table->header.line, "there are no rows under this header");
    column->shape = (KoshiShape){1, {table->count}};
    for (int64_t k = 0; k < table->count; k++)
        if (*cell_of(table, k) && !koshi_csv_number(cell_of(table, k)).is_number)
            return take_strings(table, k, column);
    return take_numbers(table, column);
}

static bool load(const Table *table, const KoshiInput *input, char *text) {
    FILE *file = fopen(input->resolved, "re");
    size_t length = file ? fread(text, 1, input->size, file) : 0;
    bool ok = (file && !ferror(file)) ||
              koshi_error(table->error, KOSHI_SYSTEM_FAULT, "cannot read %s: %s", table->path, strerror(errno));
    if (file)
        fclose(file);
    return ok && (strlen(text) == length ||
                  koshi_error(table->error, KOSHI_MODEL_FAULT,
                              "%s is not UTF-8 text, netCDF or HDF5; from a spreadsheet, save it as \"CSV UTF-8\"",
                              table->path));
}

bool koshi_column_read_csv(const char *path, const KoshiInput *input, const char *name, KoshiColumn *column,
                           KoshiError *error) {
    Table table = {.path = path, .name = name, .error = error};
    char *text = calloc(input->size + 1, 1);
    if (!text)
        return koshi_files_no_memory(path, error);
    bool ok = load(&table, input, text) && split(&table, text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0)) &&
              take_header(&table) && take_rows(&table) && take_column(&table, column);
    koshi_csv_free(&table.csv);
    free(text);
    return ok;
}
