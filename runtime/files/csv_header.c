// Finds a table's delimiter and its header, given the name of one column.
#include "files/csv.h"

#include "files/csv.h"

#include <string.h>

static int folded(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c == ' ' || c == '-' ? '_' : c;
}

static bool is_loosely(const char *cell, const char *name) {
    for (; *cell && folded(*cell) == folded(*name); cell++)
        name++;
    return !*cell && !*name;
}

int koshi_csv_find_name(const KoshiCsvRow *row, const char *name, int64_t *place) {
    int found = 0;
    for (int loosely = 0; loosely < 2 && !found; loosely++)
        for (int64_t k = 0; k < row->width; k++)
            if (loosely ? is_loosely(row->cells[k], name) : strcmp(row->cells[k], name) == 0) {
                *place = k;
                found++;
            }
    return found;
}

bool koshi_csv_has_number(const KoshiCsvRow *row) {
    for (int64_t k = 0; k < row->width; k++)
        if (koshi_csv_number(row->cells[k]).is_number)
            return true;
    return false;
}

// A title may hold the delimiter, and be as wide as the table. The header is then known as words just above numbers.
static int64_t find_header_by_numbers(const KoshiCsv *csv, const char *name) {
    int64_t place;
    for (int64_t k = 0; k + 1 < csv->count && k < KOSHI_HEADER_SEARCH_ROWS; k++) {
        const KoshiCsvRow *row = &csv->rows[k];
        if (!row->comment && koshi_csv_find_name(row, name, &place))
            return !koshi_csv_has_number(row) && koshi_csv_has_number(row + 1) ? k : -1;
    }
    return -1;
}

// Every word of a title makes a cell where spaces part them. So the header is the last row, or comment, that has the
// name, no numbers, and as many cells as the data.
static int64_t find_spaced_header(const KoshiCsv *csv, const char *name) {
    int64_t end = 0, last = -1, found = -1, place;
    for (int seen = 0; end < csv->count && seen < KOSHI_HEADER_SEARCH_ROWS; end++) {
        seen += !csv->rows[end].comment;
        last = csv->rows[end].comment ? last : end;
    }
    for (int64_t k = 0; k < last; k++) {
        const KoshiCsvRow *row = &csv->rows[k];
        bool has_rows_width = row->width == csv->rows[last].width;
        if (found >= 0 && !row->comment && has_rows_width && koshi_csv_has_number(row))
            break;
        if (has_rows_width && !koshi_csv_has_number(row) && (!row->comment || found < 0 || csv->rows[found].comment) &&
            koshi_csv_find_name(row, name, &place))
            found = k;
    }
    return found;
}

// The header has the name, and is wider than any title above it. It may be a comment just above the data, as NumPy
// writes it.
int64_t koshi_csv_find_header(const KoshiCsv *csv, const char *name, bool *has_name) {
    int64_t widest = -1, named = koshi_csv_is_spaced(csv) ? find_spaced_header(csv, name) : -1, first = -1, place;
    *has_name = named >= 0;
    if (*has_name)
        return named;
    for (int64_t k = 0, seen = 0; k < csv->count && seen < KOSHI_HEADER_SEARCH_ROWS; k++) {
        const KoshiCsvRow *row = &csv->rows[k];
        seen += !row->comment;
        if (row->comment || (widest >= 0 && row->width <= csv->rows[widest].width))
            continue;
        widest = k;
        first = first < 0 ? k : first;
        if ((named < 0 || csv->rows[named].width == 1) && koshi_csv_find_name(row, name, &place))
            named = k;
    }
    if (named < 0 && first > 0 && csv->rows[first - 1].count == csv->rows[first].count &&
        koshi_csv_find_name(&csv->rows[first - 1], name, &place))
        named = first - 1;
    named = named < 0 ? find_header_by_numbers(csv, name) : named;
    *has_name = named >= 0;
    return *has_name ? named : widest;
}

typedef struct {
    bool has_name, is_even; // The rows are even if they have as many cells as the header.
    int64_t width;
} DelimiterFit;

// pandas prints an index with no name above it. If two other cells then nearly touch, the row seems to fit the header.
static bool has_unnamed_cell(const KoshiCsv *csv, const KoshiCsvRow *header, const KoshiCsvRow *row) {
    return csv->delimiter == KOSHI_CSV_GAP && row->indent + (int64_t)strlen(row->cells[0]) <= header->indent;
}

static DelimiterFit try_delimiter(const char *text, char delimiter, const char *name) {
    KoshiCsv csv;
    DelimiterFit fit = {.is_even = true};
    int64_t header = koshi_csv_split(text, delimiter, KOSHI_HEADER_SEARCH_ROWS, &csv)
                         ? koshi_csv_find_header(&csv, name, &fit.has_name)
                         : -1;
    fit.width = header < 0 ? 0 : csv.rows[header].width;
    for (int64_t k = header + 1; header >= 0 && k < csv.count; k++)
        fit.is_even &= csv.rows[k].comment || (csv.rows[k].count >= fit.width && csv.rows[k].width <= fit.width &&
                                               !has_unnamed_cell(&csv, &csv.rows[header], &csv.rows[k]));
    koshi_csv_free(&csv);
    return fit;
}

// The delimiter is the one that shows the name in the widest header. Spaces part the cells only where no other does,
// or where tabs only line them up.
char koshi_csv_likeliest_delimiter(const char *text, const char *name) {
    char best = ',';
    int64_t best_score = 0;
    DelimiterFit found = {0};
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        DelimiterFit fit = try_delimiter(text, *delimiter, name);
        int64_t score = fit.width;
        if (fit.has_name)
            score += INT32_MAX;
        else if (*delimiter != ',' && score > 1) // decimal commas also make rows look wide
            score += INT16_MAX;
        if (score > best_score) {
            best_score = score;
            best = *delimiter;
            found = fit;
        }
    }
    if (found.has_name && (best != '\t' || found.is_even))
        return best;
    DelimiterFit gapped = try_delimiter(text, KOSHI_CSV_GAP, name);
    if (gapped.has_name && gapped.is_even && gapped.width > 1)
        return KOSHI_CSV_GAP;
    DelimiterFit spaced = try_delimiter(text, ' ', name);
    bool is_spaced = spaced.has_name && (spaced.is_even || (!found.has_name && (found.width <= 1 || !found.is_even)));
    return (char)(is_spaced ? ' ' : best);
}
