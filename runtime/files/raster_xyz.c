// A regular grid as rows of x, y and z, in any order. A point that is left out is a hole.
#include "files/number.h"
#include "files/text_grid.h"
#include "files/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { X, Y, Z, FIRST_POINTS = 1024, MOST_CELLS_A_POINT = 64 };

// A coordinate may be off by this part of a cell, as it is written to few digits.
static const double ROUNDED = 0.1;

typedef struct {
    double at[3];
    int64_t line;
} Point;

typedef struct {
    int columns[3], width;
    char units[3][KOSHI_UNITS_TEXT];
    KoshiNameList maps; // the columns that could hold the values
    bool is_chosen, in_degrees;
} Header;

typedef struct {
    KoshiRaster *raster;
    const char *variable;
    KoshiError *error;
    KoshiText text;
    Header header;
    Point *points;
    int64_t count, room;
} Reader;

static bool read_box(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    (void)error;
    const double *values = raster->format;
    for (int64_t j = 0; j < box->count[1]; j++)
        memcpy(stored + j * box->count[0], values + (box->first[1] + j) * raster->axes[0].count + box->first[0],
               box->count[0] * sizeof *stored);
    return true;
}

// Goes by the start of a name such as lon_deg or "Easting(m)".
static int role_of(const char *name, bool *in_degrees) {
    char stem[16];
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "_([-/"), name);
    *in_degrees = koshi_is_among(stem, "lon long longitude lng lat latitude");
    return koshi_is_among(stem, "x lon long longitude lng east easting") ? X
           : koshi_is_among(stem, "y lat latitude north northing")       ? Y
                                                                         : Z;
}

static bool is_bracketed(const char *word) {
    return *word == '(' || *word == '[';
}

// A name may end in a length, as in x_km, or have one after it, as in "x (km)".
static void find_units(const KoshiTextLine *header, int word, char units[KOSHI_UNITS_TEXT]) {
    bool follows = word + 1 < header->count && is_bracketed(header->words[word + 1]);
    const char *start = follows ? header->words[word + 1] : strpbrk(header->words[word], "_([");
    snprintf(units, KOSHI_UNITS_TEXT, "%.*s", start ? (int)strcspn(start + 1, ")]") : 0, start ? start + 1 : "");
    if (koshi_unit(units).kind != KOSHI_LENGTH)
        *units = '\0';
}

// A line above the points is their header if it names x and y. Without a name, the values are z or the only others.
static void take_header(Reader *reader, const KoshiTextLine *line) {
    Header header = {.columns = {-1, -1, -1}};
    bool is_named = reader->variable && strcmp(reader->variable, "Band1") != 0;
    for (int k = 0; k < line->count; k++) {
        const char *name = line->words[k];
        bool in_degrees;
        int role = role_of(name, &in_degrees), column = header.width;
        header.width += !is_bracketed(name);
        if (!*name || is_bracketed(name))
            continue;
        role = header.columns[role] < 0 ? role : Z;
        bool is_chosen = role == Z && koshi_is_among(is_named ? reader->variable : "z", name);
        if (role == Z)
            koshi_name_list_add(&header.maps, name);
        if (is_chosen || (header.columns[role] < 0 && (role != Z || !is_named))) {
            header.columns[role] = column;
            header.in_degrees |= in_degrees && role != Z;
            header.is_chosen |= is_chosen;
            find_units(line, k, header.units[role]);
        }
    }
    if (header.columns[X] >= 0 && header.columns[Y] >= 0 && header.maps.count > 0)
        reader->header = header;
}

static bool fits(const KoshiTextLine *line, int width) {
    return line->count <= width && width <= line->count + line->blanks && !line->is_too_long;
}

// Without a header that fits the first point, the columns are x, y and z.
static bool choose_columns(Reader *reader, const KoshiTextLine *first) {
    KoshiRaster *raster = reader->raster;
    const char *variable = reader->variable;
    Header *header = &reader->header;
    if (!fits(first, header->width)) {
        if (!fits(first, 3) || (header->width && (header->columns[X] != X || header->columns[Y] != Y)))
            return koshi_bad_line(reader->error, reader->text.path, first->number,
                                  "this has %d values, but a grid's points are x, y and z; "
                                  "name each column in a first line such as \"x y depth source\"",
                                  first->count);
        bool is_named = variable && strcmp(variable, "Band1") != 0;
        *header = (Header){.columns = {X, Y, is_named ? -1 : Z}, .width = 3, .maps = {"Band1", 1}};
    }
    raster->frame = header->in_degrees && !*header->units[X] ? KOSHI_FRAME_GEOGRAPHIC : KOSHI_FRAME_UNKNOWN;
    for (int k = X; k <= Z; k++)
        memcpy(k == Z ? raster->units : raster->axes[k].units, header->units[k], KOSHI_UNITS_TEXT);
    if (header->columns[Z] < 0)
        return koshi_bad_data(reader->error, "%s has no column '%s'; it has: %s", raster->path, variable,
                              header->maps.text);
    return header->is_chosen || header->maps.count == 1 || raster->only_cells ||
           koshi_bad_data(reader->error, "%s has several columns of values: %s; name one, as in read(path, name)",
                          raster->path, header->maps.text);
}

static bool add_point(Reader *reader, const KoshiTextLine *line) {
    if (!fits(line, reader->header.width))
        return koshi_bad_line(reader->error, reader->text.path, line->number,
                              "this has %d values, but the first point has %d", line->count, reader->header.width);
    if (reader->count == reader->room) {
        reader->room = 2 * reader->room + FIRST_POINTS;
        Point *points = reallocarray(reader->points, reader->room, sizeof *points);
        if (!points)
            return koshi_files_no_memory(reader->raster->path, reader->error);
        reader->points = points;
    }
    Point *point = &reader->points[reader->count++];
    point->line = line->number;
    for (int k = X; k <= Z; k++) {
        int column = reader->header.columns[k];
        const char *word = column < line->count ? line->words[column] : "";
        point->at[k] = koshi_word_value(word);
        if (!isfinite(point->at[k]) && !(k == Z && (!*word || koshi_is_hole_word(word))))
            return koshi_bad_line(reader->error, reader->text.path, line->number, "'%.40s' is not a number", word);
    }
    return true;
}

// A first point with one bad coordinate must not pass for a title.
static bool starts_points(const Reader *reader, const KoshiTextLine *line) {
    int numbers = 0;
    for (int k = 0; k < line->count; k++)
        numbers += koshi_is_number_word(line->words[k]);
    return !line->is_comment && numbers >= 2 && (2 * numbers > line->count || reader->header.width > 0);
}

static bool read_points(Reader *reader) {
    KoshiTextLine line;
    while (koshi_text_line(&reader->text, &line)) {
        if (reader->count == 0 && !starts_points(reader, &line))
            take_header(reader, &line);
        else if (!line.is_comment &&
                 ((reader->count == 0 && !choose_columns(reader, &line)) || !add_point(reader, &line)))
            return false;
    }
    return reader->count > 0 || koshi_files_cannot_read(reader->raster->path, "it has no points", reader->error);
}

static bool is_scattered(const Reader *reader) {
    return koshi_bad_data(
        reader->error,
        "%s: its points are not on a regular grid; grid them first, as with `gmt surface` or `gdal_grid`",
        reader->raster->path);
}

static int compare_reals(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The spacing of sorted coordinates: the mean of their shortest gaps, apart from those that rounding made.
static double spacing_of(const double *sorted, int64_t count) {
    double longest = 0, shortest = INFINITY, sum = 0, gaps = 0;
    for (int64_t k = 1; k < count; k++)
        longest = fmax(longest, sorted[k] - sorted[k - 1]);
    double noise = fmin(1e-2 * longest, 1e-5 * fmax(fabs(sorted[0]), fabs(sorted[count - 1])));
    noise = fmin(noise, 1e-4 * (sorted[count - 1] - sorted[0]));
    for (int64_t k = 1; k < count; k++)
        if (sorted[k] - sorted[k - 1] > noise)
            shortest = fmin(shortest, sorted[k] - sorted[k - 1]);
    for (int64_t k = 1; k < count; k++)
        if (sorted[k] - sorted[k - 1] < 1.5 * shortest) {
            sum += sorted[k] - sorted[k - 1];
            gaps += sorted[k] - sorted[k - 1] > noise;
        }
    return sum / gaps;
}

static bool find_axis(const Reader *reader, int d) {
    double *sorted = calloc(reader->count + 1, sizeof *sorted);
    if (!sorted)
        return koshi_files_no_memory(reader->raster->path, reader->error);
    for (int64_t k = 0; k < reader->count; k++)
        sorted[k] = reader->points[k].at[d];
    qsort(sorted, reader->count, sizeof *sorted, compare_reals);
    double first = sorted[0], span = sorted[reader->count - 1] - first,
           steps = round(span / spacing_of(sorted, reader->count));
    free(sorted);
    if (!(steps >= 1 && steps < MOST_CELLS_A_POINT * (double)reader->count))
        return is_scattered(reader);
    return koshi_raster_even_axis(reader->raster, d, (int64_t)steps + 1, first - span / steps / 2, span / steps,
                                  reader->error);
}

// Gives the number of the point's cell, or -1 if it lies between centres.
static int64_t cell_of(const KoshiRaster *raster, const Point *point) {
    int64_t cell = 0;
    for (int d = Y; d >= X; d--) {
        const KoshiAxis *axis = &raster->axes[d];
        double place = (point->at[d] - axis->centres[0]) / (axis->centres[1] - axis->centres[0]);
        if (!(fabs(place - round(place)) <= ROUNDED && place < (double)axis->count - 0.5))
            return -1;
        cell = cell * axis->count + (int64_t)round(place);
    }
    return cell;
}

// Scattered points with round coordinates, or those of a turned grid, lie on a fine lattice but have few neighbours.
static bool have_neighbours(const Reader *reader, const bool *is_given) {
    int64_t width = reader->raster->axes[X].count, cells = width * reader->raster->axes[Y].count, along[2] = {0},
            given = 0;
    for (int64_t cell = 0; cell < cells; cell++) {
        given += is_given[cell];
        along[X] += is_given[cell] && cell % width > 0 && is_given[cell - 1];
        along[Y] += is_given[cell] && cell >= width && is_given[cell - width];
    }
    return 3 * along[X] >= given && 3 * along[Y] >= given;
}

static bool place_points(const Reader *reader, double *values, bool *is_given) {
    for (const Point *point = reader->points; point < reader->points + reader->count; point++) {
        int64_t cell = cell_of(reader->raster, point);
        if (cell < 0)
            return is_scattered(reader);
        if (is_given[cell] && values[cell] != point->at[Z] && !(isnan(values[cell]) && isnan(point->at[Z])))
            return koshi_bad_line(reader->error, reader->text.path, point->line,
                                  "the point (%s, %s) is given twice, with different values", KOSHI_BRIEF(point->at[X]),
                                  KOSHI_BRIEF(point->at[Y]));
        is_given[cell] = true;
        values[cell] = point->at[Z];
    }
    return have_neighbours(reader, is_given) || is_scattered(reader);
}

static bool make_grid(const Reader *reader) {
    KoshiRaster *raster = reader->raster;
    if ((double)raster->axes[X].count * (double)raster->axes[Y].count > MOST_CELLS_A_POINT * (double)reader->count)
        return is_scattered(reader);
    int64_t cells = raster->axes[X].count * raster->axes[Y].count;
    double *values = raster->format = calloc(cells, sizeof *values);
    bool *is_given = calloc(cells, sizeof *is_given);
    for (int64_t cell = 0; values && cell < cells; cell++)
        values[cell] = NAN;
    bool ok = values && is_given ? place_points(reader, values, is_given)
                                 : koshi_files_no_memory(raster->path, reader->error);
    free(is_given);
    return ok;
}

bool koshi_raster_open_xyz(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    Reader reader = {.raster = raster, .variable = variable, .error = error};
    raster->release = free;
    raster->read = read_box;
    raster->dims = 2;
    bool ok = koshi_text_open(&reader.text, raster->path, input, error) && read_points(&reader) &&
              find_axis(&reader, X) && find_axis(&reader, Y) && make_grid(&reader);
    koshi_text_close(&reader.text);
    free(reader.points);
    return ok;
}
