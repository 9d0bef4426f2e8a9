// Matching a raster with a model's grid: their axes, their units and their extents.
#include "files/number.h"
#include "files/raster.h"
#include "files/units.h"

#include <stdio.h>
#include <string.h>

static bool is_geographic(const KoshiRaster *raster) {
    return raster->frame == KOSHI_FRAME_GEOGRAPHIC && raster->dims >= 2 && !raster->is_section;
}

static KoshiGrid extent_of(const KoshiRaster *raster) {
    KoshiGrid grid = {.dims = raster->dims, .cells = {1, 1, 1}, .to = {1, 1, 1}, .geographic = is_geographic(raster)};
    for (int d = 0; d < raster->dims; d++) {
        grid.cells[d] = raster->axes[d].count;
        grid.from[d] = raster->axes[d].low;
        grid.to[d] = raster->axes[d].high;
    }
    return grid;
}

static bool could_be_degrees(const KoshiGrid *grid) {
    return grid->dims >= 2 && grid->from[0] >= -361 && grid->to[0] <= 361 && grid->from[1] >= -91 && grid->to[1] <= 91;
}

// Empty where the file gives none. GDAL labels the axes of any map without a projection as degrees, even at 10^6.
static const char *axis_units(const KoshiRaster *raster, int d) {
    const char *units = d < 2 && is_geographic(raster) && !*raster->axes[d].units ? "degrees" : raster->axes[d].units;
    if (strcmp(units, "degrees") != 0)
        return units;
    for (int k = 0; k < 2 && is_geographic(raster); k++)
        if (fmax(-raster->axes[k].centres[0], raster->axes[k].centres[raster->axes[k].count - 1]) > (k ? 91 : 900))
            return "";
    return units;
}

static const char *grid_units(const KoshiGrid *grid, int d) {
    return d < 2 && grid->geographic ? "degrees" : grid->units;
}

// How many of the file's units make one of the grid's: 1 unless both are known, and 0 if they are of different kinds.
static double unit_ratio(const KoshiRaster *raster, const KoshiGrid *grid, int d) {
    KoshiUnit own = koshi_unit(axis_units(raster, d)), wanted = koshi_unit(grid_units(grid, d));
    if (own.kind == KOSHI_OTHER_UNIT || wanted.kind == KOSHI_OTHER_UNIT)
        return 1;
    if (own.kind == wanted.kind)
        return wanted.size / own.size;
    return own.kind == KOSHI_ANGLE && raster->has_default_degrees ? 1 : 0;
}

static bool check_units(const KoshiRaster *raster, const KoshiGrid *grid, KoshiError *error) {
    for (int d = 0; d < raster->dims; d++)
        if (unit_ratio(raster, grid, d) == 0)
            return koshi_bad_data(error,
                                  "%s: its %c axis is in %s, but the grid's is in %s; give the grid in the file's "
                                  "coordinates, or convert the file with `gdalwarp -t_srs %s`",
                                  raster->path, "xyz"[d], axis_units(raster, d), grid_units(grid, d),
                                  grid -> geographic ? "EPSG:4326" : "PROJECTION");
    return true;
}

// A model's values have no units, so it may take other lengths for metres or for those of its axes. That is likely
// where it leaves a height's sign to the file, where its grid has a length of its own, and for heights in feet or
// fathoms, whose numbers look like metres. Small lengths, such as millimetres of rain, are never meant as the axes'.
static bool check_value_units(const KoshiRaster *raster, const KoshiSource *source, const KoshiGrid *grid,
                              KoshiError *error) {
    KoshiUnit stored = koshi_unit(raster->units),
              along = koshi_unit(grid_units(grid, 0) ? grid_units(grid, 0) : axis_units(raster, 0));
    bool is_expected = stored.size == 1 || along.kind == KOSHI_OTHER_UNIT ||
                       (along.kind == KOSHI_LENGTH && fabs(stored.size / along.size - 1) < 1e-5);
    bool looks_like_metres = raster->positive != KOSHI_AS_STORED && stored.size > 0.3 && stored.size < 3;
    bool could_mislead = source->positive != KOSHI_AS_STORED || looks_like_metres ||
                         (koshi_unit(grid->units).kind == KOSHI_LENGTH && stored.size > 0.3);
    if (source->units || stored.kind != KOSHI_LENGTH || is_expected || !could_mislead)
        return true;
    return koshi_bad_data(
        error,
        "%s gives its values in %s, which the model may not expect; add units = \"m\" to the read to convert them, or "
        "units = \"%s\" to keep them",
        raster->path, raster->units, raster->units);
}

// The units that all the axes have that are not longitudes or latitudes, or else NULL.
static const char *common_units(const KoshiRaster *raster) {
    const char *found = NULL;
    for (int d = 0; d < raster->dims; d++) {
        const char *units = raster->axes[d].units;
        if (!*units || strcmp(units, "degrees") == 0)
            continue;
        if (found && koshi_unit(found).size != koshi_unit(units).size)
            return NULL;
        found = found ? found : units;
    }
    return found;
}

static bool has_degrees(const KoshiRaster *raster) {
    for (int d = 0; d < raster->dims; d++)
        if (strcmp(raster->axes[d].units, "degrees") == 0)
            return true;
    return false;
}

bool koshi_raster_grid(const KoshiRaster *raster, const char *units, KoshiGrid *grid, KoshiError *error) {
    if (raster->has_no_coordinates)
        return koshi_bad_data(error,
                              "%s has no coordinates, so a grid cannot be like it; give the grid cells, from and to",
                              raster->path);
    for (int d = 0; d < raster->dims; d++)
        if (!raster->axes[d].even)
            return koshi_bad_data(error,
                                  "%s: its %c axis is not evenly spaced, so a grid cannot be like it; "
                                  "give the grid cells, from and to, and the file is interpolated",
                                  raster->path, "xyz"[d]);
    *grid = extent_of(raster);
    bool says_degrees = units && strcmp(units, "degrees") == 0;
    // A section's longitudes must not be labelled with the metres of its depths.
    grid->units = units && !says_degrees                     ? units
                  : grid->geographic || !has_degrees(raster) ? common_units(raster)
                                                             : NULL;
    grid->geographic = says_degrees || (grid->geographic && *axis_units(raster, 0));
    if (!check_units(raster, grid, error))
        return false;
    for (int d = 0; d < raster->dims; d++) {
        grid->from[d] /= unit_ratio(raster, grid, d);
        grid->to[d] /= unit_ratio(raster, grid, d);
    }
    return koshi_raster_inform(raster, grid, error);
}

static KoshiNameList shape_of(int dims, const int64_t cells[3]) {
    KoshiNameList shape = {0};
    char length[24];
    for (int d = dims - 1; d >= 0; d--) {
        snprintf(length, sizeof length, "%lld", (long long)cells[d]);
        koshi_name_list_add(&shape, length);
    }
    return shape;
}

bool koshi_raster_lay_on(KoshiRaster *raster, const KoshiGrid *grid, KoshiError *error) {
    if (!raster->has_no_coordinates)
        return true;
    KoshiGrid own = extent_of(raster);
    int dims = raster->dims == 2 && grid->dims == 3 ? 2 : grid->dims;
    if (raster->dims > dims || memcmp(own.cells, grid->cells, sizeof *own.cells * (size_t)dims) != 0)
        return koshi_bad_data(
            error, "%s has no coordinates, so its shape must be the grid's, with x last: (%s), but it is (%s)",
            raster->path, shape_of(dims, grid->cells).text, shape_of(raster->dims, own.cells).text);
    for (int d = 0; d < raster->dims; d++)
        if (!koshi_raster_even_axis(raster, d, grid->cells[d], grid->from[d],
                                    (grid->to[d] - grid->from[d]) / (double)grid->cells[d], error))
            return false;
    return true;
}

// A ratio that is whole but for the rounding of the coordinates is taken as whole.
int64_t koshi_raster_cells_in_one(const KoshiRaster *raster, const KoshiGrid *grid, int d) {
    const KoshiAxis *axis = &raster->axes[d];
    double width = (grid->to[d] - grid->from[d]) / (double)grid->cells[d] * unit_ratio(raster, grid, d);
    double ratio = d < raster->dims ? width / (axis->high - axis->low) * (double)axis->count : 1;
    return (int64_t)fmax(ceil(fmin(ratio, (double)axis->count) - 0.02), 1);
}

bool koshi_raster_inform(const KoshiRaster *raster, KoshiGrid *grid, KoshiError *error) {
    const char *units = axis_units(raster, 0);
    KoshiUnit own = koshi_unit(units), earlier = koshi_unit(grid->file_units);
    if (!grid_units(grid, 0) && own.kind != KOSHI_OTHER_UNIT) {
        if (grid->file_units && (own.kind != earlier.kind || own.size != earlier.size))
            return koshi_bad_data(error,
                                  "%s has its x axis in %s, but another file that is read has it in %s; "
                                  "say which the grid is in, as in grid { units = \"%s\" }",
                                  raster->path, units, grid->file_units, grid->file_units);
        grid->file_units = units;
    }
    // The units of a grid with three axes may be meant for its heights alone.
    bool is_in_lengths = koshi_unit(grid->units).kind == KOSHI_LENGTH && grid->dims == 2;
    grid->geographic |= is_geographic(raster) && *units && !is_in_lengths;
    bool has_mapping = *raster->mapping.name || *raster->mapping.wkt;
    if (!grid->mapping && has_mapping && raster->dims >= 2 && grid->geographic == is_geographic(raster) &&
        unit_ratio(raster, grid, 0) == 1)
        grid->mapping = &raster->mapping;
    return true;
}

// Text grids and Surfer files do not say what their coordinates are, so there the grid decides.
static bool has_longitude(const KoshiRaster *raster, const KoshiGrid *grid) {
    KoshiGrid extent = extent_of(raster);
    if (raster->frame == KOSHI_FRAME_GEOGRAPHIC)
        return !is_geographic(raster) || strcmp(axis_units(raster, 0), "degrees") == 0;
    return raster->frame == KOSHI_FRAME_UNKNOWN && grid->geographic && could_be_degrees(&extent) &&
           unit_ratio(raster, grid, 0) == 1;
}

// Degrees taken for metres make a speck near the projection's origin, which a wide map may well contain.
static bool is_degrees_on_projection(const KoshiRaster *raster, const KoshiGrid *grid) {
    if (raster->frame != KOSHI_FRAME_PROJECTED || grid->geographic)
        return raster->frame == KOSHI_FRAME_PROJECTED;
    const KoshiAxis *x = &raster->axes[0];
    double width = grid->to[0] - grid->from[0], cell = (x->high - x->low) / (double)x->count;
    return !grid->units && could_be_degrees(grid) && width < 4 * cell && width < (x->high - x->low) / 100;
}

static bool check_dims(const KoshiRaster *raster, const KoshiGrid *grid, KoshiError *error) {
    bool fits = raster->dims <= grid->dims;
    bool is_map = raster->dims == 2 && !raster->is_section; // which holds at every height
    for (int d = raster->dims; d < grid->dims; d++)
        fits = fits && (is_map || grid->cells[d] == 1);
    return fits ||
           koshi_bad_data(error, "%s holds %dD data, but the grid is %dD", raster->path, raster->dims, grid->dims);
}

static void describe_axis(const KoshiGrid *grid, int d, const char *units, KoshiNameList *list) {
    char span[3 * KOSHI_NUMBER_TEXT + KOSHI_UNITS_TEXT];
    bool has_units = koshi_unit(units).kind == KOSHI_LENGTH;
    snprintf(span, sizeof span, "%c %s to %s%s%s", "xyz"[d], KOSHI_BRIEF(grid->from[d]), KOSHI_BRIEF(grid->to[d]),
             has_units ? " " : "", has_units ? units : "");
    koshi_name_list_add(list, span);
}

static bool does_not_fit(const KoshiRaster *raster, const KoshiGrid *grid, const char *cause, KoshiError *error) {
    KoshiGrid extent = extent_of(raster);
    KoshiNameList wanted = {0}, found = {0};
    for (int d = 0; d < grid->dims; d++)
        describe_axis(grid, d, grid_units(grid, d), &wanted);
    for (int d = 0; d < raster->dims; d++)
        describe_axis(&extent, d, axis_units(raster, d), &found);
    return koshi_bad_data(error, "%s: %s: the grid covers %s; the file covers %s%s", raster->path, cause, wanted.text,
                          found.text,
                          raster->frame == KOSHI_FRAME_PROJECTED && !grid->units
                              ? " in projected coordinates. Give the grid in those, or convert the file to degrees "
                                "with `gdalwarp -t_srs EPSG:4326`"
                              : "");
}

bool koshi_raster_locate(const KoshiRaster *raster, const KoshiSource *source, const KoshiGrid *grid,
                         const KoshiWindow *window, KoshiTap *const taps[3], KoshiError *error) {
    if (!check_dims(raster, grid, error))
        return false;
    if (is_degrees_on_projection(raster, grid))
        return does_not_fit(raster, grid, "the grid seems to be in degrees, and the file is not", error);
    if (!check_units(raster, grid, error) || !check_value_units(raster, source, grid, error))
        return false;
    KoshiGrid converted = *grid;
    for (int d = 0; d < raster->dims; d++) {
        bool is_longitude = d == 0 && has_longitude(raster, grid);
        double ratio = unit_ratio(raster, grid, d);
        converted.from[d] *= ratio;
        converted.to[d] *= ratio;
        for (int64_t i = 0; i < window->count[d]; i++) {
            KoshiTap *tap = &taps[d][i];
            bool is_inside =
                koshi_axis_locate(&raster->axes[d], is_longitude, &converted, d, window->first[d] + i, tap);
            if (!is_inside && !source->is_optional)
                return does_not_fit(raster, grid, "the grid reaches outside the file", error);
            tap->is_outside = !is_inside;
        }
    }
    return true;
}
