// Grids written as text. GDAL reads a word as 0 and a corner that it does not know as the origin, so they are read
// here, strictly.
#ifndef KOSHI_TEXT_GRID_H
#define KOSHI_TEXT_GRID_H

#include "files/raster.h"

#include <stdio.h>

typedef enum { KOSHI_NOT_A_TEXT_GRID, KOSHI_TEXT_WITH_HEADER, KOSHI_TEXT_POINTS } KoshiTextGridKind;

KoshiTextGridKind koshi_text_grid_kind(const KoshiInput *input);
// ESRI ASCII, GeoClaw's topotypes 2 and 3, and Surfer's DSAA.
bool koshi_raster_open_text(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error);
// Rows of x, y and z, as GeoClaw's topotype 1 has.
bool koshi_raster_open_xyz(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error);

// ---- Lines, words and numbers

enum { KOSHI_WORD_TEXT = 400, KOSHI_LINE_TEXT = 1024, KOSHI_LINE_WORDS = 32 };

typedef struct {
    const char *path;
    FILE *file;
    int64_t at, line; // of the next byte
} KoshiText;

typedef struct {
    int64_t at, number;
    char text[KOSHI_LINE_TEXT];
    const char *words[KOSHI_LINE_WORDS];
    int count, blanks; // of words, and of the empty cells after them
    bool is_comment, is_too_long;
} KoshiTextLine;

bool koshi_text_open(KoshiText *text, const char *path, const KoshiInput *input, KoshiError *error);
void koshi_text_close(KoshiText *text);
void koshi_text_seek(KoshiText *text, int64_t at, int64_t line);
// These skip blank lines, and give false at the end of the file. After a word, text->line is that word's.
bool koshi_text_line(KoshiText *text, KoshiTextLine *line);
bool koshi_text_word(KoshiText *text, char word[KOSHI_WORD_TEXT]);

// Whether it is a number, with a decimal point or comma.
bool koshi_is_number_word(const char *word);
// Whether it is a word such as NaN or NA.
bool koshi_is_hole_word(const char *word);
// A NaN for a word that is not a number.
double koshi_word_value(const char *word);

// ---- Headers

typedef struct {
    int64_t cells[2];
    double edge[2], step[2]; // where the file's first row and column begin, and the way that they go
    double fill;             // a NaN if there is none
    char fill_word[KOSHI_WORD_TEXT];
    bool is_surfer, is_for_gdal; // GDAL knows this layout, and so may have left sidecars
} KoshiTextHeader;

bool koshi_is_header_line(const KoshiTextLine *line);
// Leaves `text` at the first value.
bool koshi_read_text_header(KoshiText *text, KoshiTextHeader *header, KoshiError *error);

#endif
