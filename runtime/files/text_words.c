// The lines, words and numbers of a text grid.
#include "files/number.h"
#include "files/text_grid.h"

#include <errno.h>
#include <string.h>

enum { OPENING_LINES = 100, OPENING_BYTES = 1 << 16, DOS_END_OF_FILE = 0x1a };

static const char DIGITS[] = "0123456789";

bool koshi_text_open(KoshiText *text, const char *path, const KoshiInput *input, KoshiError *error) {
    char start[3];
    *text = (KoshiText){.path = path, .file = fopen(input->resolved, "re")};
    if (!text->file)
        return koshi_files_cannot_read(path, strerror(errno), error);
    bool has_order_mark = fread(start, 3, 1, text->file) == 1 && memcmp(start, "\xef\xbb\xbf", 3) == 0;
    koshi_text_seek(text, has_order_mark ? 3 : 0, 1);
    return true;
}

void koshi_text_close(KoshiText *text) {
    if (text->file)
        fclose(text->file);
    text->file = NULL;
}

void koshi_text_seek(KoshiText *text, int64_t at, int64_t line) {
    fseeko(text->file, at, SEEK_SET);
    text->at = at;
    text->line = line;
}

static int peek(KoshiText *text) {
    return ungetc(getc_unlocked(text->file), text->file);
}

// Any line ending comes as one newline.
static int next_byte(KoshiText *text) {
    int byte = getc_unlocked(text->file);
    text->at += byte != EOF;
    if (byte == '\r' && peek(text) == '\n')
        return next_byte(text);
    text->line += byte == '\r' || byte == '\n';
    return byte == '\r' ? '\n' : byte == DOS_END_OF_FILE ? ' ' : byte == '\0' ? '\1' : byte;
}

static bool is_space(int byte) {
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r' || byte == DOS_END_OF_FILE;
}

bool koshi_text_word(KoshiText *text, char word[KOSHI_WORD_TEXT]) {
    int byte, length = 0;
    do
        byte = next_byte(text);
    while (is_space(byte));
    for (; byte != EOF && !is_space(byte); byte = getc_unlocked(text->file)) {
        text->at += length > 0;
        if (length == KOSHI_WORD_TEXT - 1)
            word[length - 1] = '?'; // It is too long to be a number.
        else
            word[length++] = (char)(byte ? byte : '?');
    }
    ungetc(byte, text->file);
    word[length] = '\0';
    return length > 0;
}

// A decimal comma has a digit after it, and no space or quote before it.
static bool has_parting_comma(const char *text) {
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++)
        if (strspn(comma + 1, DIGITS) == 0 || (comma > text && strchr(" \"", comma[-1])))
            return true;
    return false;
}

// Commas part the cells, unless they are decimal commas between words that spaces or semicolons part.
static const char *delimiter_of(const char *text) {
    int words = 0;
    if (strchr(text, ';'))
        return ";";
    for (const char *at = text; *(at += strspn(at, " \t")); words++)
        at += strcspn(at, " \t");
    return words > 1 && !has_parting_comma(text) ? "" : ",";
}

static void add_word(KoshiTextLine *line, const char *word) {
    line->is_too_long |= line->count == KOSHI_LINE_WORDS;
    if (line->count < KOSHI_LINE_WORDS)
        line->words[line->count++] = word;
}

// An empty cell before another is an empty word.
static void split_line(KoshiTextLine *line) {
    char *rest = line->text + strspn(line->text, " \t");
    line->is_comment = *rest == '#' || *rest == '%';
    rest += line->is_comment;
    char *note = strstr(rest, " #");
    if (note)
        *note = '\0';
    const char *delimiter = delimiter_of(rest);
    line->blanks = 0;
    for (char *cell; (cell = strsep(&rest, delimiter));) {
        bool is_blank = true;
        for (char *word; (word = strsep(&cell, " \t\"="));) {
            for (; *word && line->blanks > 0; line->blanks--)
                add_word(line, "");
            if (*word)
                add_word(line, word);
            is_blank &= !*word;
        }
        line->blanks += is_blank;
    }
}

bool koshi_text_line(KoshiText *text, KoshiTextLine *line) {
    int byte = 0;
    for (line->count = 0; line->count == 0 && byte != EOF;) {
        int length = 0;
        line->at = text->at;
        line->number = text->line;
        while (length < KOSHI_LINE_TEXT - 1 && (byte = next_byte(text)) != EOF && byte != '\n')
            line->text[length++] = (char)byte;
        line->text[length] = '\0';
        line->is_too_long = length == KOSHI_LINE_TEXT - 1;
        split_line(line);
        while (line->is_comment && byte != EOF && byte != '\n')
            byte = next_byte(text);
    }
    return line->count > 0;
}

static const char *past_sign(const char *word) {
    return word + (*word == '-' || *word == '+');
}

bool koshi_is_number_word(const char *word) {
    word = past_sign(word);
    size_t whole = strspn(word, DIGITS), fraction = 0;
    word += whole;
    if (*word == '.' || *word == ',') {
        fraction = strspn(word + 1, DIGITS);
        word += 1 + fraction;
    }
    if (*word && strchr("eEdD", *word) && strspn(past_sign(word + 1), DIGITS) > 0)
        word = past_sign(word + 1) + strspn(past_sign(word + 1), DIGITS);
    return whole + fraction > 0 && !*word;
}

bool koshi_is_hole_word(const char *word) {
    return koshi_is_among(past_sign(word), "nan inf infinity NA N/A null");
}

double koshi_word_value(const char *word) {
    char plain[KOSHI_WORD_TEXT];
    size_t length = strlen(word);
    if (length >= sizeof plain || !koshi_is_number_word(word))
        return NAN;
    for (size_t k = 0; k <= length; k++)
        plain[k] = (char)(word[k] == ',' ? '.' : word[k] == 'd' || word[k] == 'D' ? 'e' : word[k]);
    return koshi_parse_real(plain, NULL);
}

static bool is_point(const KoshiTextLine *line) {
    return !line->is_comment && line->count >= 3 && koshi_is_number_word(line->words[0]) &&
           koshi_is_number_word(line->words[1]);
}

static bool holds_binary(KoshiText *text) {
    unsigned char start[512];
    size_t length = fread(start, 1, sizeof start, text->file);
    koshi_text_seek(text, text->at, text->line);
    for (size_t k = 0; k < length; k++)
        if (start[k] < ' ' && !is_space(start[k]))
            return true;
    return false;
}

KoshiTextGridKind koshi_text_grid_kind(const KoshiInput *input) {
    KoshiText text;
    KoshiTextLine line;
    KoshiTextGridKind kind = KOSHI_NOT_A_TEXT_GRID;
    bool goes_on = koshi_text_open(&text, "", input, &(KoshiError){0}) && !holds_binary(&text);
    while (goes_on && text.line < OPENING_LINES && text.at < OPENING_BYTES && koshi_text_line(&text, &line)) {
        kind = koshi_is_header_line(&line) ? KOSHI_TEXT_WITH_HEADER : is_point(&line) ? KOSHI_TEXT_POINTS : kind;
        goes_on = kind == KOSHI_NOT_A_TEXT_GRID;
    }
    koshi_text_close(&text);
    return kind;
}
