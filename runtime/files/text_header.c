// The headers of text grids. ESRI's lines have a key and then its value, and GeoClaw's have them in either order.
#include "files/text_grid.h"

#include <string.h>

// A key for y follows its key for x.
enum { COLUMNS, ROWS, X, Y, DX, DY, FILL, IGNORED, KEYS };

static const char *const WORDS[KEYS] = {
    "ncols mx",
    "nrows my",
    "xllcorner xllcenter xllcentre xlower xll",
    "yllcorner yllcenter yllcentre ylower yll",
    "cellsize dx",
    "dy",
    "nodata_value nodatavalue nodataval nodata no_data_value no_data",
    "byteorder",
};

typedef struct {
    double values[KEYS];
    bool is_given[KEYS], is_corner[KEYS];
} Keys;

// Gives the key, and where it stands in the line, or else KEYS.
static int find_key(const KoshiTextLine *line, int *place) {
    for (*place = 0; !line->is_comment && *place < line->count && *place < 3; ++*place) {
        for (int key = 0; key < KEYS; key++)
            if (koshi_is_among(line->words[*place], WORDS[key]))
                return key;
        if (!koshi_is_number_word(line->words[*place]) && !koshi_is_hole_word(line->words[*place]))
            break;
    }
    return KEYS;
}

static bool is_surfer(const KoshiTextLine *line) {
    return line->count == 1 && strcmp(line->words[0], "DSAA") == 0;
}

bool koshi_is_header_line(const KoshiTextLine *line) {
    int place;
    return is_surfer(line) || find_key(line, &place) != KEYS;
}

static bool set_key(const KoshiText *text, const KoshiTextLine *line, int key, const char *word, Keys *keys,
                    KoshiError *error) {
    double value = koshi_word_value(word);
    if (keys->is_given[key])
        return koshi_bad_line(error, text->path, line->number, "the header has given this already");
    keys->is_given[key] = true;
    keys->values[key] = value;
    if (key >= FILL || (key >= DX  ? value > 0 && isfinite(value)
                        : key >= X ? isfinite(value)
                                   : value >= 1 && value < 0x1p31 && value == floor(value)))
        return true;
    return koshi_bad_line(error, text->path, line->number, "'%.40s' should be a %s", word,
                          key >= DX  ? "positive number"
                          : key >= X ? "number"
                                     : "count of cells");
}

// GeoClaw's cellsize may be two numbers, for x and y.
static bool take_line(const KoshiText *text, const KoshiTextLine *line, Keys *keys, KoshiTextHeader *header,
                      KoshiError *error) {
    int place, key = find_key(line, &place), count = place;
    const char *const *values = place == 0 ? line->words + 1 : line->words;
    while (place == 0 && count + 1 < line->count && (count == 0 || koshi_is_number_word(values[count])))
        count++;
    if (count == 0 || count > (key == DX ? 2 : 1))
        return koshi_bad_line(error, text->path, line->number, "%s should have one value", line->words[place]);
    keys->is_corner[key] = strcasestr(line->words[place], "corner") != NULL;
    header->is_for_gdal &= place == 0;
    if (key == FILL)
        snprintf(header->fill_word, sizeof header->fill_word, "%s", values[0]);
    return set_key(text, line, key, values[0], keys, error) &&
           (count == 1 || set_key(text, line, DY, values[1], keys, error));
}

// Only a key that says "corner" means the outer edge. GeoClaw's xlower is the place of the first value.
static bool take_keys(const KoshiText *text, Keys *keys, KoshiTextHeader *header, KoshiError *error) {
    for (int key = COLUMNS; key <= DX; key++)
        if (!keys->is_given[key])
            return koshi_bad_line(error, text->path, text->line, "the header ends here, without %.*s",
                                  (int)strcspn(WORDS[key], " "), WORDS[key]);
    for (int d = 0; d < 2; d++) {
        header->cells[d] = (int64_t)keys->values[COLUMNS + d];
        header->step[d] = keys->values[keys->is_given[DY] ? DX + d : DX];
        header->edge[d] = keys->values[X + d] - (keys->is_corner[X + d] ? 0 : header->step[d] / 2);
    }
    header->edge[1] += (double)header->cells[1] * header->step[1];
    header->step[1] = -header->step[1]; // The northern row comes first.
    header->fill = keys->is_given[FILL] ? keys->values[FILL] : NAN;
    return true;
}

// After DSAA come the numbers of nodes, and the ranges of x, y and z. The southern row comes first.
static bool read_surfer(KoshiText *text, KoshiTextHeader *header, KoshiError *error) {
    double numbers[8];
    for (int k = 0; k < 8; k++) {
        char word[KOSHI_WORD_TEXT];
        koshi_text_word(text, word);
        double number = numbers[k] = koshi_word_value(word);
        if (k < 2 ? !(number >= 2 && number < 0x1p31 && number == floor(number)) : k < 6 && !isfinite(number))
            return koshi_bad_line(error, text->path, text->line, "'%.40s' should be a %s", word,
                                  k < 2 ? "count of nodes" : "number");
    }
    for (int d = 0; d < 2; d++) {
        header->cells[d] = (int64_t)numbers[d];
        header->step[d] = (numbers[3 + 2 * d] - numbers[2 + 2 * d]) / (numbers[d] - 1);
        header->edge[d] = numbers[2 + 2 * d] - header->step[d] / 2;
    }
    header->is_surfer = true;
    return true;
}

bool koshi_read_text_header(KoshiText *text, KoshiTextHeader *header, KoshiError *error) {
    KoshiTextLine line;
    Keys keys = {0};
    *header = (KoshiTextHeader){.fill = NAN, .is_for_gdal = true};
    for (bool has_begun = false; koshi_text_line(text, &line);) {
        if (!has_begun && is_surfer(&line))
            return read_surfer(text, header, error);
        if (koshi_is_header_line(&line) && !is_surfer(&line)) {
            has_begun = true;
            if (!take_line(text, &line, &keys, header, error))
                return false;
        } else if (has_begun && !line.is_comment) {
            koshi_text_seek(text, line.at, line.number);
            break;
        }
    }
    return take_keys(text, &keys, header, error);
}
