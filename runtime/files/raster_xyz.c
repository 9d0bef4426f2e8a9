// A regular grid as rows of x, y and z, in any order. A point that is left out is a hole.
#include "files/number.h"
#include "files/text_grid.h"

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
    KoshiRaster *raster;
    const char *variable;
    KoshiError *error;
    KoshiText text;
    int columns[3], width; // in a row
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

// Units in brackets, as in "lat (deg)", are not columns.
static void drop_units(KoshiTextLine *header) {
    int kept = 0;
    for (int k = 0; k < header->count; k++)
        if (!strchr("([", *header->words[k]))
            header->words[kept++] = header->words[k];
    header->count = kept;
}

// A line above the points is their header if it names x and y.
static void take_header(Reader *reader, KoshiTextLine *header, KoshiNameList *maps) {
    int columns[3] = {-1, -1, -1};
    bool in_degrees = false, is_degrees;
    KoshiNameList others = {0};
    drop_units(header);
    for (int k = 0; k < header->count; k++) {
        int role = role_of(header->words[k], &is_degrees);
        bool is_wanted = role != Z || !reader->variable || koshi_is_among(reader->variable, header->words[k]);
        if (role == Z || columns[role] >= 0)
            koshi_name_list_add(&others, header->words[k]);
        if (columns[role] < 0 && is_wanted) {
            columns[role] = k;
            in_degrees |= is_degrees;
        }
    }
    if (columns[X] < 0 || columns[Y] < 0 || others.count == 0)
        return;
    memcpy(reader->columns, columns, sizeof columns);
    reader->width = header->count;
    reader->raster->frame = in_degrees ? KOSHI_FRAME_GEOGRAPHIC : KOSHI_FRAME_UNKNOWN;
    *maps = others;
}

static bool choose_columns(Reader *reader, const KoshiTextLine *first, const KoshiNameList *maps) {
    const char *path = reader->raster->path, *variable = reader->variable;
    if (reader->width != first->count) { // Any header was only a title.
        if (first->count > 3 || reader->columns[X] > reader->columns[Y])
            return koshi_text_fault(&reader->text, first->number, reader->error,
                                    "this has %d values, but a grid's points are x, y and z; "
                                    "name each column in a first line such as \"x y depth source\"",
                                    first->count);
        memcpy(reader->columns, (int[]){X, Y, Z}, sizeof reader->columns);
        reader->width = 3;
        reader->raster->frame = KOSHI_FRAME_UNKNOWN;
        return !variable || strcmp(variable, "Band1") == 0 ||
               koshi_error(reader->error, KOSHI_MODEL_FAULT, "%s has no column '%s', as it has no header", path,
                           variable);
    }
    if (reader->columns[Z] < 0)
        return koshi_error(reader->error, KOSHI_MODEL_FAULT, "%s has no column '%s'; it has: %s", path, variable,
                           maps->text);
    return variable || maps->count == 1 || reader->raster->only_cells ||
           koshi_error(reader->error, KOSHI_MODEL_FAULT,
                       "%s has several columns of values: %s; name one, as in read(path, name)", path, maps->text);
}

static bool add_point(Reader *reader, const KoshiTextLine *line) {
    if (line->count != reader->width || line->is_too_long)
        return koshi_text_fault(&reader->text, line->number, reader->error,
                                "this has %d values, but the first point has %d", line->count, reader->width);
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
        const char *word = line->words[reader->columns[k]];
        point->at[k] = koshi_word_value(word);
        if (!isfinite(point->at[k]) && !(k == Z && koshi_is_hole_word(word)))
            return koshi_text_fault(&reader->text, line->number, reader->error, "'%.40s' is not a number", word);
    }
    return true;
}

static bool starts_points(const KoshiTextLine *line) {
    return !line->is_comment && koshi_is_number_word(line->words[0]) && line->count > 1 &&
           koshi_is_number_word(line->words[1]);
}

static bool read_points(Reader *reader) {
    KoshiTextLine line;
    KoshiNameList maps = {0};
    while (koshi_text_line(&reader->text, &line)) {
        if (reader->count == 0 && !starts_points(&line))
            take_header(reader, &line, &maps);
        else if (!line.is_comment &&
                 ((reader->count == 0 && !choose_columns(reader, &line, &maps)) || !add_point(reader, &line)))
            return false;
    }
    return reader->count > 0 || koshi_files_cannot_read(reader->raster->path, "it has no points", reader->error);
}

static bool is_scattered(const Reader *reader) {
    return koshi_error(
        reader->error, KOSHI_MODEL_FAULT,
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
            return koshi_text_fault(&reader->text, point->line, reader->error,
                                    "the point (%s, %s) is given twice, with different values",
                                    KOSHI_BRIEF(point->at[X]), KOSHI_BRIEF(point->at[Y]));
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
