// Reads STL. Normals are skipped, since many tools leave them zero or wrong. Messages count triangles from 1.
#include "files/stl.h"
#include "files/common.h"
#include "files/number.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { TITLE_BYTES = 80, HEADER_BYTES = 84, NORMAL_BYTES = 12, RECORD_BYTES = 50, SHORTEST_FACET = 64 };

typedef struct {
    const char *path;
    const char *bytes, *end;
    const char *word; // of a text: the one that is next, which has no letters at the end of the file
    size_t length;
    KoshiStl *stl;
    KoshiError *error;
} Reader;

static bool make_room(const Reader *reader, int64_t triangles) {
    reader->stl->corners = malloc(sizeof(double[3][3]) * (size_t)(triangles + 1));
    if (!reader->stl->corners)
        koshi_files_no_memory(reader->path, reader->error);
    return reader->stl->corners != NULL;
}

static bool keep_triangle(const Reader *reader) {
    return ++reader->stl->count < KOSHI_MOST_TRIANGLES ||
           koshi_bad_data(reader->error, "%s has %d triangles or more, which is too many", reader->path,
                          KOSHI_MOST_TRIANGLES);
}

// ---- Binary files

static uint32_t little_endian(const char *bytes) {
    const unsigned char *at = (const unsigned char *)bytes;
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static bool read_record(const Reader *reader, const char *record) {
    KoshiStl *stl = reader->stl;
    for (size_t k = 0; k < 9; k++) {
        uint32_t bits = little_endian(record + NORMAL_BYTES + 4 * k);
        float value;
        memcpy(&value, &bits, sizeof value);
        if (!isfinite(value))
            return koshi_bad_data(reader->error, "%s: triangle %d has a corner that is not finite", reader->path,
                                  stl->count + 1);
        stl->corners[3 * (size_t)stl->count + k / 3][k % 3] = value;
    }
    return keep_triangle(reader);
}

static bool is_padding(const char *from, const char *end) {
    while (from < end && !*from)
        from++;
    return end - from < RECORD_BYTES;
}

// A tool that writes to a pipe can't go back to fill in the count, and leaves it 0.
static bool read_binary(const Reader *reader) {
    const char *records = reader->bytes + HEADER_BYTES;
    long long held = (reader->end - records) / RECORD_BYTES, declared = little_endian(reader->bytes + TITLE_BYTES);
    long long count = declared ? declared : held;
    if (held < count)
        return koshi_bad_data(reader->error, "%s ends in triangle %lld of %lld, so it is cut short or is not STL",
                              reader->path, held + 1, count);
    if (!is_padding(records + count * RECORD_BYTES, reader->end))
        return koshi_bad_data(reader->error, "%s goes on after triangle %lld, which its header says is the last",
                              reader->path, count);
    bool sound = make_room(reader, count);
    for (long long k = 0; sound && k < count; k++)
        sound = read_record(reader, records + k * RECORD_BYTES);
    return sound;
}

// ---- Text

static bool is_space(char letter) {
    return (unsigned char)letter <= ' ';
}

static void next_word(Reader *reader) {
    const char *at = reader->word + reader->length;
    while (at < reader->end && is_space(*at))
        at++;
    reader->word = at;
    for (reader->length = 0; !is_space(at[reader->length]);)
        reader->length++;
}

static bool is_next(const Reader *reader, const char *word) {
    return reader->length == strlen(word) && strncasecmp(reader->word, word, reader->length) == 0;
}

static bool refuse_word(const Reader *reader, const char *wanted) {
    int64_t line = 1;
    for (const char *at = reader->bytes; at < reader->word; at++)
        line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    int triangle = reader->stl->count + 1;
    if (!reader->length)
        return koshi_bad_line(reader->error, reader->path, line, "the file ends in triangle %d", triangle);
    return koshi_bad_line(reader->error, reader->path, line, "triangle %d has '%.*s' in place of %s", triangle,
                          (int)(reader->length < 40 ? reader->length : 40), reader->word, wanted);
}

static bool take_word(Reader *reader, const char *word) {
    if (!is_next(reader, word)) {
        char quoted[16];
        snprintf(quoted, sizeof quoted, "'%s'", word);
        return refuse_word(reader, quoted);
    }
    next_word(reader);
    return true;
}

static bool take_corner(Reader *reader, double corner[3]) {
    if (!take_word(reader, "vertex"))
        return false;
    for (int axis = 0; axis < 3; axis++, next_word(reader)) {
        char *end;
        corner[axis] = koshi_parse_real(reader->word, &end);
        if (!reader->length || end != reader->word + reader->length || !isfinite((float)corner[axis]))
            return refuse_word(reader, "a finite number");
    }
    return true;
}

static bool take_facet(Reader *reader) {
    enum { WORDS_OF_A_NORMAL = 4 };
    double(*corners)[3] = reader->stl->corners + 3 * (size_t)reader->stl->count;
    if (!take_word(reader, "facet"))
        return false;
    for (int k = 0; k < WORDS_OF_A_NORMAL && !is_next(reader, "outer"); k++)
        next_word(reader);
    return take_word(reader, "outer") && take_word(reader, "loop") && take_corner(reader, corners[0]) &&
           take_corner(reader, corners[1]) && take_corner(reader, corners[2]) && take_word(reader, "endloop") &&
           take_word(reader, "endfacet") && keep_triangle(reader);
}

static bool is_title(const Reader *reader) {
    return is_next(reader, "solid") || is_next(reader, "endsolid") || is_next(reader, "end") ||
           is_next(reader, "color");
}

static bool read_text(Reader *reader) {
    reader->word = reader->bytes + (strncmp(reader->bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    next_word(reader);
    if (!is_next(reader, "solid"))
        return koshi_bad_data(reader->error, "%s is not an STL file: it is not binary, and does not start with 'solid'",
                              reader->path);
    bool sound = make_room(reader, (reader->end - reader->bytes) / SHORTEST_FACET);
    while (sound && reader->length)
        if (is_title(reader)) {
            reader->length = strcspn(reader->word, "\r\n");
            next_word(reader);
        } else {
            sound = take_facet(reader);
        }
    return sound;
}

// A binary file's title may start with "solid" too, but no text has a zero byte, as any count below 2^24 does.
static bool is_binary(const char *bytes, int64_t size) {
    enum { FIRST_BYTES = HEADER_BYTES + 4 * RECORD_BYTES };
    return size >= HEADER_BYTES && (memchr(bytes, 0, size < FIRST_BYTES ? (size_t)size : FIRST_BYTES) ||
                                    size == HEADER_BYTES + (int64_t)RECORD_BYTES * little_endian(bytes + TITLE_BYTES));
}

bool koshi_stl_read(const char *path, KoshiStl *stl, KoshiError *error) {
    KoshiInput input;
    *stl = (KoshiStl){0};
    if (!koshi_input_find(path, &input, error))
        return false;
    char *bytes = calloc((size_t)input.size + 1, 1);
    if (!bytes)
        return koshi_files_no_memory(path, error);
    Reader reader = {path, bytes, bytes + input.size, .stl = stl, .error = error};
    bool sound = !koshi_read_at(input.resolved, 0, bytes, (size_t)input.size)
                     ? koshi_files_cannot_read(path, strerror(errno), error)
                 : is_binary(bytes, input.size) ? read_binary(&reader)
                                                : read_text(&reader);
    free(bytes);
    return sound;
}
