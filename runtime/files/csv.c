#include "files/csv.h"

#include "files/column.h"
#include "files/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "0123456789", NO_BREAK_SPACE[] = "\xc2\xa0", MINUS_SIGN[] = "\xe2\x88\x92";

typedef struct {
    KoshiCsv *csv;
    const char *at;
    int64_t line;
    char *next_character, **next_cell;
} Splitter;

static bool ends_line(const char *at) {
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static char *trim(char *start, char *end) {
    for (*end = '\0'; *start == ' ' || *start == '\t' || strncmp(start, NO_BREAK_SPACE, 2) == 0;)
        start += *start == NO_BREAK_SPACE[0] ? 2 : 1;
    while (end > start &&
           (end[-1] == ' ' || end[-1] == '\t' || (end - start > 1 && !strcmp(end - 2, NO_BREAK_SPACE)))) {
        end -= end[-1] == NO_BREAK_SPACE[1] ? 2 : 1;
        *end = '\0';
    }
    return start;
}

static void copy_quoted(Splitter *splitter) {
    int64_t opened = splitter->line;
    for (splitter->at++; *splitter->at; splitter->at++) {
        if (*splitter->at == '"' && *++splitter->at != '"')
            return;
        splitter->line += ends_line(splitter->at);
        *splitter->next_character++ = *splitter->at;
    }
    splitter->csv->open_quote = opened;
}

static char *split_cell(Splitter *splitter, bool heeds_quotes) {
    char *start = splitter->next_character;
    splitter->at += strspn(splitter->at, " ");
    if (heeds_quotes && *splitter->at == '"')
        copy_quoted(splitter);
    while (*splitter->at && *splitter->at != splitter->csv->delimiter && !strchr("\r\n", *splitter->at))
        *splitter->next_character++ = *splitter->at++;
    return trim(start, splitter->next_character++);
}

static KoshiCsvRow split_row(Splitter *splitter) {
    KoshiCsvRow row = {.line = splitter->line, .cells = splitter->next_cell};
    splitter->at += strspn(splitter->at, " ");
    if (*splitter->at == '#')
        row.comment = strchr("\r\n", *++splitter->at) ? ' ' : *splitter->at;
    for (;; splitter->at++) {
        char *cell = *splitter->next_cell++ = split_cell(splitter, !row.comment);
        row.count++;
        if (*cell)
            row.width = row.count;
        if (*splitter->at != splitter->csv->delimiter)
            break;
    }
    splitter->at += *splitter->at == '\r';
    splitter->at += *splitter->at == '\n';
    splitter->line++;
    return row;
}

bool koshi_csv_split(const char *text, char delimiter, int64_t most_rows, KoshiCsv *csv) {
    size_t length = 0, lines = 1, delimiters = 0;
    for (; text[length]; length++) {
        lines += ends_line(text + length);
        delimiters += text[length] == delimiter;
    }
    *csv = (KoshiCsv){.delimiter = delimiter,
                      .rows = calloc(lines, sizeof(KoshiCsvRow)),
                      .cells = calloc(lines + delimiters, sizeof(char *)),
                      .characters = malloc(length + 1)};
    if (!csv->rows || !csv->cells || !csv->characters)
        return false;
    Splitter splitter = {csv, text, 1, csv->characters, csv->cells};
    for (int64_t wanted = most_rows; *splitter.at && wanted > 0;) {
        KoshiCsvRow row = split_row(&splitter);
        if (row.width > 0) {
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
    *csv = (KoshiCsv){0};
}

KoshiCsvNumber koshi_csv_number(const char *cell) {
    KoshiCsvNumber number = {0};
    bool is_typeset_minus = strncmp(cell, MINUS_SIGN, 3) == 0, is_negative = is_typeset_minus || *cell == '-';
    cell += is_typeset_minus ? 3 : *cell == '-' || *cell == '+';
    char text[128], *end;
    size_t length = strlen(cell), whole = strspn(cell, DIGITS);
    if (length == 0 || length >= sizeof text || strspn(cell, "0123456789.,eEdD+-") < length || strchr("+-", *cell))
        return number;
    memcpy(text, cell, length + 1);
    if (text[whole] == '.' || text[whole] == ',') {
        number.mark = text[whole];
        number.may_be_grouped =
            whole >= 1 && whole <= 3 && *text != '0' && length == whole + 4 && strspn(text + whole + 1, DIGITS) == 3;
        text[whole] = '.';
        char *fortran_exponent = strpbrk(text, "dD");
        if (fortran_exponent)
            *fortran_exponent = 'e';
    }
    double magnitude = koshi_parse_real(text, &end);
    number.is_number = !*end && isfinite(magnitude);
    number.is_integer = whole == length && magnitude < KOSHI_EXACT_INTEGERS;
    number.value = is_negative ? -magnitude : magnitude;
    return number;
}
