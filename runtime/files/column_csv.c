// One column of a CSV file, as spreadsheets and scripts save it. What could be read two ways is an error.
#include "files/column.h"
#include "files/csv.h"
#include "files/csv_number.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_SEARCH_ROWS = 30, HEADER_SEARCH_BYTES = 1 << 20, MOST_MEGABYTES = 32 };

// What a '.' or a ',' is used for, beyond doubt, anywhere in the table.
typedef struct {
    bool in_decimals, in_thousands;
} Use;

typedef struct {
    const char *path, *name;
    KoshiError *error;
    KoshiCsv csv;
    KoshiCsvRow header;
    KoshiCsvRow *rows; // of data
    int64_t count, place;
    Use point, comma;
    bool is_surveyed;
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

static bool has_number(const KoshiCsvRow *row) {
    for (int64_t k = 0; k < row->width; k++)
        if (koshi_csv_number(row->cells[k]).is_number)
            return true;
    return false;
}

// A title may hold the delimiter, and be as wide as the table. The header is then known as words just above numbers.
static int64_t find_header_by_numbers(const KoshiCsv *csv, const char *name) {
    int64_t place;
    for (int64_t k = 0; k + 1 < csv->count && k < HEADER_SEARCH_ROWS; k++) {
        const KoshiCsvRow *row = &csv->rows[k];
        if (!row->comment && find_name(row, name, &place))
            return !has_number(row) && has_number(row + 1) ? k : -1;
    }
    return -1;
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
    named = named < 0 ? find_header_by_numbers(csv, name) : named;
    *has_name = named >= 0;
    return *has_name ? named : widest;
}

// The delimiter is the one that shows the name in the widest header.
static char likeliest_delimiter(const Table *table, const char *text) {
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
    return best;
}

static bool split(Table *table, const char *text) {
    char delimiter = koshi_csv_declared_delimiter(text), *start = strndup(text, HEADER_SEARCH_BYTES);
    if (!start)
        return koshi_files_no_memory(table->path, table->error);
    delimiter = delimiter ? delimiter : likeliest_delimiter(table, start);
    free(start);
    int64_t too_many = KOSHI_LONGEST_COLUMN + HEADER_SEARCH_ROWS + 1;
    return koshi_csv_split(text, delimiter, too_many, &table->csv) || koshi_files_no_memory(table->path, table->error);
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
    return kept <= KOSHI_LONGEST_COLUMN ||
           koshi_error(table->error, KOSHI_MODEL_FAULT, "%s has more than %d rows, which is all that an array holds",
                       table->path, KOSHI_LONGEST_COLUMN);
}

static void survey_marks(Table *table) {
    table->is_surveyed = true;
    for (int64_t k = 0; k < table->count; k++)
        for (int64_t place = 0; place < table->rows[k].width; place++) {
            const char *cell = table->rows[k].cells[place];
            KoshiCsvNumber number = strpbrk(cell, ".,") ? koshi_csv_number(cell) : (KoshiCsvNumber){0};
            if (number.is_number && !number.may_be_grouped) {
                table->point.in_decimals |= number.mark == '.';
                table->comma.in_decimals |= number.mark == ',';
                table->point.in_thousands |= number.separator == '.';
                table->comma.in_thousands |= number.separator == ',';
            }
        }
}

// The mark in 1.234 is what the other cells use it for. If they say nothing, it is decimal where that suits the
// delimiter. False if it is ambiguous.
static bool settle_mark(Table *table, KoshiCsvNumber *number) {
    if (!table->is_surveyed)
        survey_marks(table);
    bool is_point = number->mark == '.';
    Use own = is_point ? table->point : table->comma, other = is_point ? table->comma : table->point;
    if (is_point && table->csv.delimiter == ',' && (own.in_decimals || !other.in_decimals))
        return true;
    if (own.in_thousands && !own.in_decimals) {
        *number = (KoshiCsvNumber){.is_number = true, .is_integer = true, .value = round(1000 * number->value)};
        return true;
    }
    bool suits_delimiter = is_point == (table->csv.delimiter != ';');
    return !other.in_decimals && !own.in_thousands && (own.in_decimals || suits_delimiter);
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
    for (int64_t k = 0; k < table->count; k++) {
        KoshiCsvNumber number = koshi_csv_number(cell_of(table, k));
        if (!number.is_number)
            return koshi_error(table->error, KOSHI_MODEL_FAULT,
                               "%s, line %" PRId64 ": the cell under '%s' is empty; fill it in or remove the row",
                               table->path, table->rows[k].line, table->name);
        if (number.may_be_grouped && !settle_mark(table, &number))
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
    return left == 0 || fault(table, koshi_csv_line_of(text, at),
                              "this is not UTF-8 text; from a spreadsheet, save it as \"CSV UTF-8\"");
}

bool koshi_column_read_csv(const char *path, const KoshiInput *input, const char *name, KoshiColumn *column,
                           KoshiError *error) {
    Table table = {.path = path, .name = name, .error = error};
    if (input->size > MOST_MEGABYTES << 20)
        return koshi_error(
            error, KOSHI_MODEL_FAULT,
            "%s is too large: a CSV table is at most %d MiB; keep only the columns that are read, or save it as netCDF",
            path, MOST_MEGABYTES);
    char *text = calloc(input->size + 1, 1);
    if (!text)
        return koshi_files_no_memory(path, error);
    column->text_bytes = input->size;
    bool is_text = load(&table, input, text) && split(&table, text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0));
    bool ok = is_text && take_header(&table) && take_rows(&table) && take_column(&table, column);
    if (is_text && (!ok || column->type == KOSHI_STRING))
        ok &= check_encoding(&table, text);
    koshi_csv_free(&table.csv);
    free(text);
    return ok;
}
