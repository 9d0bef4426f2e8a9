// Encodes a page as a PNG. cairo's own encoder tries each filter on each row and deflates with zlib, which takes forty
// times as long as one filter and ISA-L do, for a file that is at most a third smaller.
#include "files/picture.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>

enum { TRUE_COLOUR = 2, FILTER_UP = 2, CHUNK_HEAD = 8, CHUNK_TAIL = 4, ROOM_FOR_CHUNKS = 1024 };

typedef struct {
    struct isal_zstream stream;
    uint8_t row[]; // with a spare byte
} Deflater;

static uint8_t *put_word(uint8_t *place, uint32_t word) {
    return mempcpy(place, &(uint32_t){htobe32(word)}, sizeof word);
}

// Puts a head and a tail round the bytes that lie in the chunk already, and gives its end.
static uint8_t *close_chunk(uint8_t *chunk, const char *type, uint32_t size) {
    uint8_t *checked = put_word(chunk, size);
    memcpy(checked, type, 4);
    return put_word(chunk + CHUNK_HEAD + size, crc32_gzip_refl(0, checked, 4 + size));
}

static uint8_t *put_header(uint8_t *chunk, uint32_t width, uint32_t height) {
    const uint8_t format[] = {8, TRUE_COLOUR, 0, 0, 0};
    memcpy(put_word(put_word(chunk + CHUNK_HEAD, width), height), format, sizeof format);
    return close_chunk(chunk, "IHDR", 2 * sizeof width + sizeof format);
}

// Subtracts each byte from its fellow, with no borrow between them.
static uint32_t byte_differences(uint32_t a, uint32_t b) {
    const uint32_t high = 0x80808080;
    return ((a | high) - (b & ~high)) ^ ((a ^ ~b) & high);
}

static void filter_row(const uint32_t *pixels, const uint32_t *above, size_t width, uint8_t *row) {
    *row++ = FILTER_UP;
    for (size_t i = 0; i < width; i++)
        put_word(row + 3 * i, byte_differences(pixels[i], above ? above[i] : 0) << 8);
}

// Gives the bytes that the rows took, or 0 if they found no room.
static uint32_t deflate_rows(Deflater *deflater, cairo_surface_t *page, uint8_t *out, size_t room) {
    struct isal_zstream *stream = &deflater->stream;
    int width = cairo_image_surface_get_width(page), height = cairo_image_surface_get_height(page);
    isal_deflate_init(stream);
    stream->gzip_flag = IGZIP_ZLIB;
    // At levels 1 and 2 the bytes depend on the stream's address, so one picture could give two different files.
    stream->level = 0;
    stream->next_out = out;
    stream->avail_out = (uint32_t)room;
    for (int j = 0; j < height; j++) {
        filter_row(koshi_page_row(page, j), j ? koshi_page_row(page, j - 1) : NULL, (size_t)width, deflater->row);
        stream->next_in = deflater->row;
        stream->avail_in = 1 + 3 * width;
        stream->end_of_stream = j == height - 1;
        if (isal_deflate(stream) != COMP_OK || !stream->avail_out)
            return 0;
    }
    return stream->total_out;
}

bool koshi_png_encode(cairo_surface_t *page, KoshiPng *png) {
    uint32_t width = cairo_image_surface_get_width(page), height = cairo_image_surface_get_height(page);
    size_t room = 4 * (size_t)width * height; // Noise grows a little.
    Deflater *deflater = calloc(1, sizeof *deflater + 3 * (size_t)width + 2);
    uint8_t *bytes = malloc(room + ROOM_FOR_CHUNKS);
    uint8_t *chunk = bytes && deflater ? put_header(mempcpy(bytes, "\x89PNG\r\n\x1a\n", 8), width, height) : NULL;
    cairo_surface_flush(page);
    uint32_t size = chunk ? deflate_rows(deflater, page, chunk + CHUNK_HEAD, room) : 0;
    free(deflater);
    if (!size) {
        free(bytes);
        return false;
    }
    png->size = (size_t)(close_chunk(close_chunk(chunk, "IDAT", size), "IEND", 0) - bytes);
    png->bytes = bytes;
    return true;
}
