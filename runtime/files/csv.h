// Delimited text: its rows and cells, its header, and its numbers.
#ifndef KOSHI_CSV_H
#define KOSHI_CSV_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t line;   // where it starts, from 1
    int64_t indent; // the spaces before it
    char **cells;   // unquoted and trimmed
    int64_t count;  // of cells
    int64_t width;  // up to the last cell that is not empty
    char comment;   // in a row that starts with #, the character after it, or a space; else 0
} KoshiCsvRow;

// The delimiter of a table whose cells may hold one space, and are parted by two or more.
enum { KOSHI_CSV_GAP = 1 };

typedef struct {
    char delimiter;
    KoshiCsvRow *rows; // without the blank ones
    int64_t count;
    int64_t open_quote; // the line of a quote that is never closed, or 0
    char **cells, *characters;
    char *file; // its whole text, where a reader keeps that here
} KoshiCsv;

static inline bool koshi_csv_is_spaced(const KoshiCsv *csv) {
    return csv->delimiter == ' ' || csv->delimiter == KOSHI_CSV_GAP;
}

// The delimiter that a first line such as "sep=;" declares, as Excel has it, or else 0.
char koshi_csv_declared_delimiter(const char *text);
// Stops after `most_rows` that are not comments. False if memory runs out. Either way, koshi_csv_free follows.
bool koshi_csv_split(const char *text, char delimiter, int64_t most_rows, KoshiCsv *csv);
void koshi_csv_free(KoshiCsv *csv);
int64_t koshi_csv_line_of(const char *text, const char *place);

// ---- csv_header.c

enum { KOSHI_HEADER_SEARCH_ROWS = 30 };

bool koshi_csv_has_number(const KoshiCsvRow *row);
// How many cells have the name, and the place of the last. Exact matches hide loose ones.
int koshi_csv_find_name(const KoshiCsvRow *row, const char *name, int64_t *place);
// The header's row. Where none has the name, this is the likeliest, or -1 if there are no rows.
int64_t koshi_csv_find_header(const KoshiCsv *csv, const char *name, bool *has_name);
char koshi_csv_likeliest_delimiter(const char *text, const char *name);

// ---- csv_number.c

typedef struct {
    bool is_number, is_integer;
    char mark;           // of decimals: '.', ',' or 0
    char separator;      // of thousands, if it is '.' or ',' and can be nothing else, as in 1,234.5; else 0
    bool may_be_grouped; // as 1.234 and 1,234 are
    double value;        // taking the mark as decimal
} KoshiCsvNumber;

KoshiCsvNumber koshi_csv_number(const char *cell);

#endif
