// Text grids with a header. One pass checks every value, and notes offsets for later reads to start from.
#include "files/text_grid.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { VALUES_AN_OFFSET = 256 };

static const double SURFER_BLANK = 1.7014e38;

typedef struct {
    KoshiText text;
    KoshiTextHeader header;
    int64_t *offsets;      // the offset of every VALUES_AN_OFFSET'th value
    int64_t next;          // the value that `text` stands before
    KoshiRaster *sidecars; // the same file as GDAL sees it, if other files lie beside it; else NULL
} TextGrid;

// How the values are spread over lines.
typedef struct {
    int64_t count, line, width; // the lines so far, the present line's number, and its values so far
    int64_t first_width;
    bool are_alike;
    int64_t odd_line, odd_width; // the first line that is not one row
} Lines;

static void release(void *format) {
    TextGrid *grid = format;
    koshi_text_close(&grid->text);
    koshi_raster_close(grid->sidecars);
    free(grid->offsets);
    free(grid);
}

// A header and its cells may spell one float in two ways. The tolerance is that of GDAL's mask.
static bool is_hole(const KoshiTextHeader *header, double value) {
    double fill = header->fill;
    if (header->is_surfer)
        return value >= SURFER_BLANK;
    if (fabs(fill) > 3.4e38)
        return value * copysign(1, fill) > 3.4e38;
    return fabs(value - fill) <= 2 * FLT_EPSILON * fabs(value + fill);
}

static bool read_row(TextGrid *grid, int64_t first, int64_t count, double *stored) {
    char word[KOSHI_WORD_TEXT];
    if (first < grid->next || first >= grid->next + VALUES_AN_OFFSET) {
        koshi_text_seek(&grid->text, grid->offsets[first / VALUES_AN_OFFSET], 0);
        grid->next = first - first % VALUES_AN_OFFSET;
    }
    for (; grid->next < first + count; grid->next++) {
        if (!koshi_text_word(&grid->text, word))
            return false;
        if (grid->next >= first) {
            double value = koshi_word_value(word);
            stored[grid->next - first] = is_hole(&grid->header, value) ? NAN : value;
        }
    }
    return true;
}

static bool read_box(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    TextGrid *grid = raster->format;
    for (int64_t j = 0; j < box->count[1]; j++)
        if (!read_row(grid, (box->first[1] + j) * grid->header.cells[0] + box->first[0], box->count[0],
                      stored + j * box->count[0]))
            return koshi_files_cannot_read(raster->path, "it changed while it was read", error);
    return !grid->sidecars || koshi_raster_apply_masks(grid->sidecars, box, stored, error);
}

static void end_line(Lines *lines, int64_t columns) {
    if (lines->width == 0)
        return;
    lines->first_width = lines->count++ ? lines->first_width : lines->width;
    lines->are_alike &= lines->width == lines->first_width;
    if (lines->width != columns && !lines->odd_line) {
        lines->odd_line = lines->line;
        lines->odd_width = lines->width;
    }
    lines->width = 0;
}

// Rows may be wrapped over lines. But where lines are meant to be rows, a short line shifts all later values.
static bool check_lines(const TextGrid *grid, const Lines *lines, int64_t values, KoshiError *error) {
    int64_t columns = grid->header.cells[0], rows = grid->header.cells[1];
    bool are_rows = columns > 1 && (lines->first_width == columns || lines->count == rows);
    if (lines->odd_line && are_rows && lines->count > 1)
        return koshi_bad_line(error, grid->text.path, lines->odd_line,
                              "this row has %" PRId64 " values, but the header says %" PRId64 "%s", lines->odd_width,
                              columns, values < columns * rows ? "; the file may be cut short" : "");
    if (values != columns * rows)
        return koshi_bad_line(
            error, grid->text.path, lines->line ? lines->line : grid->text.line,
            "the file ends after %" PRId64 " values, but its header promises %" PRId64 " x %" PRId64 "%s", values,
            columns, rows, values < columns * rows ? "; it may be cut short" : ", which is fewer");
    if (lines->odd_line && lines->are_alike && lines->first_width == rows && rows > 1 && columns > 1 &&
        !grid->header.is_surfer)
        return koshi_bad_line(error, grid->text.path, lines->odd_line,
                              "each line has %" PRId64 " values, so ncols and nrows seem to be swapped; "
                              "correct them, or put each row on one line",
                              rows);
    return true;
}

static bool check_values(TextGrid *grid, KoshiError *error) {
    KoshiText *text = &grid->text;
    Lines lines = {.are_alike = true};
    char word[KOSHI_WORD_TEXT];
    bool has_points = false, has_commas = false;
    int64_t values = 0, promised = grid->header.cells[0] * grid->header.cells[1];
    for (int64_t at = text->at; koshi_text_word(text, word); at = text->at, values++, lines.width++) {
        if (!koshi_is_number_word(word) && !koshi_is_hole_word(word) && strcmp(word, grid->header.fill_word) != 0)
            return koshi_bad_line(error, text->path, text->line, "'%.40s' is not a number", word);
        has_points |= strchr(word, '.') != NULL;
        has_commas |= strchr(word, ',') != NULL;
        if (has_points && has_commas)
            return koshi_bad_line(error, text->path, text->line,
                                  "with '%.40s', the values have both points and commas in them", word);
        if (values % VALUES_AN_OFFSET == 0 && values < promised)
            grid->offsets[values / VALUES_AN_OFFSET] = at;
        if (text->line != lines.line)
            end_line(&lines, grid->header.cells[0]);
        lines.line = text->line;
    }
    end_line(&lines, grid->header.cells[0]);
    grid->next = INT64_MAX - VALUES_AN_OFFSET;
    return check_lines(grid, &lines, values, error);
}

// A .prj has the projection, and an .aux.xml or a .msk may have a scale, units or holes.
static bool read_sidecars(KoshiRaster *raster, TextGrid *grid, const KoshiInput *input, KoshiError *error) {
    if (!grid->header.is_for_gdal || !koshi_has_sidecars(input))
        return true;
    const KoshiRaster *seen = grid->sidecars = koshi_raster_new(raster->path, error);
    if (!seen || !koshi_raster_open_gdal(grid->sidecars, input, NULL, error))
        return false;
    raster->frame = seen->frame;
    raster->mapping = seen->mapping;
    raster->positive = seen->positive;
    raster->packing = seen->packing;
    if (*grid->header.fill_word) // GDAL would take a word such as NA for 0.
        raster->packing.fill_count = 0;
    memcpy(raster->units, seen->units, sizeof raster->units);
    for (int d = 0; d < 2; d++)
        memcpy(raster->axes[d].units, seen->axes[d].units, sizeof raster->axes[d].units);
    return true;
}

bool koshi_raster_open_text(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    TextGrid *grid = raster->format = calloc(1, sizeof *grid);
    if (!grid)
        return koshi_files_no_memory(raster->path, error);
    raster->release = release;
    raster->read = read_box;
    raster->dims = 2;
    const KoshiTextHeader *header = &grid->header;
    if (variable && strcmp(variable, "Band1") != 0)
        return koshi_bad_data(error, "%s has no band '%s'; it has: Band1", raster->path, variable);
    if (!koshi_text_open(&grid->text, raster->path, input, error) ||
        !koshi_read_text_header(&grid->text, &grid->header, error))
        return false;
    // A header that promises more values than the file has bytes is refused before memory is spent on it.
    bool could_fit = header->cells[0] * header->cells[1] <= input->size;
    grid->offsets = calloc(input->size / VALUES_AN_OFFSET + 1, sizeof *grid->offsets);
    if (!grid->offsets)
        return koshi_files_no_memory(raster->path, error);
    return ((raster->only_cells && could_fit) || check_values(grid, error)) &&
           koshi_raster_even_axis(raster, 0, header->cells[0], header->edge[0], header->step[0], error) &&
           koshi_raster_even_axis(raster, 1, header->cells[1], header->edge[1], header->step[1], error) &&
           read_sidecars(raster, grid, input, error);
}
