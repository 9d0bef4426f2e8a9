// Splits delimited text into rows and cells.
#include "files/csv.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    KoshiCsv *csv;
    const char *at;
    int64_t line;
    char *next_character, **next_cell;
} Splitter;

static bool ends_line(const char *at) {
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

// The length of the space that starts the text, or 0. The no-break and the ideographic space count too.
static size_t space_at(const char *text) {
    if (*text == ' ' || *text == '\t')
        return 1;
    return strncmp(text, "\u00a0", 2) == 0 ? 2 : strncmp(text, "\u3000", 3) == 0 ? 3 : 0;
}

static char *trim(char *start, char *end) {
    for (*end = '\0'; space_at(start);)
        start += space_at(start);
    end = start;
    for (char *at = start; *at;)
        if (space_at(at))
            at += space_at(at);
        else
            end = ++at;
    *end = '\0';
    return start;
}

static void copy_quoted(Splitter *splitter) {
    int64_t opened = splitter->line;
    for (splitter->at++; *splitter->at; splitter->at++) {
        if (*splitter->at == '"' && *++splitter->at != '"')
            return;
        splitter->line += ends_line(splitter->at);
        if (*splitter->at != '\r' || ends_line(splitter->at))
            *splitter->next_character++ = ends_line(splitter->at) ? '\n' : *splitter->at;
    }
    splitter->csv->open_quote = opened;
}

// Where spaces part the cells, any run of spaces and tabs is one delimiter.
static const char *padding(const Splitter *splitter) {
    return koshi_csv_is_spaced(splitter->csv) ? " \t" : " ";
}

static bool is_delimiter(const KoshiCsv *csv, const char *at) {
    if (!koshi_csv_is_spaced(csv))
        return *at == csv->delimiter;
    return *at == '\t' || (*at == ' ' && (csv->delimiter == ' ' || at[1] == ' ' || at[1] == '\t'));
}

// A line of dashes under the header of a table that is lined up.
static bool is_rule(const KoshiCsv *csv, const KoshiCsvRow *row) {
    for (int64_t k = 0; k < row->width; k++)
        if (strspn(row->cells[k], "-=") < 3 || row->cells[k][strspn(row->cells[k], "-= ")])
            return false;
    return koshi_csv_is_spaced(csv);
}

static char *split_cell(Splitter *splitter, bool heeds_quotes) {
    char *start = splitter->next_character;
    splitter->at += strspn(splitter->at, padding(splitter));
    if (heeds_quotes && *splitter->at == '"')
        copy_quoted(splitter);
    while (*splitter->at && !is_delimiter(splitter->csv, splitter->at) && !strchr("\r\n", *splitter->at))
        *splitter->next_character++ = *splitter->at++;
    return trim(start, splitter->next_character++);
}

static KoshiCsvRow split_row(Splitter *splitter) {
    KoshiCsvRow row = {.line = splitter->line, .cells = splitter->next_cell};
    row.indent = (int64_t)strspn(splitter->at, padding(splitter));
    splitter->at += row.indent;
    if (*splitter->at == '#')
        row.comment = strchr("\r\n", *++splitter->at) ? ' ' : *splitter->at;
    for (;; splitter->at++) {
        char *cell = *splitter->next_cell++ = split_cell(splitter, !row.comment);
        row.count++;
        if (*cell)
            row.width = row.count;
        else if (koshi_csv_is_spaced(splitter->csv) && row.count > 1 && splitter->at[-1] != '"') // spaces at the end
            row.count--;
        if (!is_delimiter(splitter->csv, splitter->at))
            break;
    }
    splitter->at += *splitter->at == '\r';
    splitter->at += *splitter->at == '\n';
    splitter->line++;
    return row;
}

char koshi_csv_declared_delimiter(const char *text) {
    text += *text == '"';
    if (strncasecmp(text, "sep=", 4) != 0 || !text[4] || strchr("\"\r\n", text[4]))
        return 0;
    const char *rest = text + 5 + strspn(text + 5, (char[]){text[4], '"', '\0'});
    return strchr("\r\n", *rest) ? text[4] : 0;
}

bool koshi_csv_split(const char *text, char delimiter, int64_t most_rows, KoshiCsv *csv) {
    size_t length = 0, lines = 1, delimiters = 0;
    for (; text[length]; length++) {
        lines += ends_line(text + length);
        delimiters += is_delimiter(&(KoshiCsv){.delimiter = delimiter}, text + length);
    }
    *csv = (KoshiCsv){.delimiter = delimiter,
                      .rows = calloc(lines, sizeof(KoshiCsvRow)),
                      .cells = calloc(lines + delimiters, sizeof(char *)),
                      .characters = malloc(length + 1)};
    if (!csv->rows || !csv->cells || !csv->characters)
        return false;
    Splitter splitter = {csv, text, 1, csv->characters, csv->cells};
    if (koshi_csv_declared_delimiter(text))
        split_row(&splitter);
    for (int64_t wanted = most_rows; *splitter.at && wanted > 0;) {
        KoshiCsvRow row = split_row(&splitter);
        if (row.width > 0 && !is_rule(csv, &row)) {
            csv->rows[csv->count++] = row;
            wanted -= !row.comment;
        }
    }
    return true;
}

void koshi_csv_free(KoshiCsv *csv) {
    free(csv->rows);
    free(csv->cells);
    free(csv->characters);
    free(csv->file);
    *csv = (KoshiCsv){0};
}

int64_t koshi_csv_line_of(const char *text, const char *place) {
    int64_t line = 1;
    for (; text < place; text++)
        line += ends_line(text);
    return line;
}
