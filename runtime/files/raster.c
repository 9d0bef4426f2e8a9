// Opening a raster, and matching it with a model's grid.
#include "files/raster.h"

#include "files/number.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool open_format(KoshiRaster *raster, const char *path, const char *variable, KoshiError *error) {
    KoshiInput input;
    *raster =
        (KoshiRaster){.path = strdup(path), .axes = {{.count = 1}, {.count = 1}, {.count = 1}}, .order = {0, 1, 2}};
    if (!raster->path)
        return koshi_files_no_memory(path, error);
    if (!koshi_input_find(path, &input, error))
        return false;
    return input.kind == KOSHI_FILE_OTHER ? koshi_raster_open_gdal(raster, &input, variable, error)
                                          : koshi_raster_open_netcdf(raster, &input, variable, error);
}

KoshiRaster *koshi_raster_open(const char *path, const char *variable, KoshiError *error) {
    KoshiRaster *raster = malloc(sizeof *raster);
    if (!raster)
        koshi_files_no_memory(path, error);
    else if (open_format(raster, path, variable, error))
        return raster;
    koshi_raster_close(raster);
    return NULL;
}

void koshi_raster_close(KoshiRaster *raster) {
    if (!raster)
        return;
    if (raster->release)
        raster->release(raster->format);
    for (int d = 0; d < 3; d++)
        free(raster->axes[d].centres);
    free(raster->path);
    free(raster);
}

bool koshi_raster_is_geographic(const KoshiRaster *raster) {
    return raster->frame == KOSHI_FRAME_GEOGRAPHIC && raster->dims >= 2 && !raster->is_section;
}

static KoshiGrid extent_of(const KoshiRaster *raster) {
    KoshiGrid grid = {.dims = raster->dims,
                      .cells = {1, 1, 1},
                      .to = {1, 1, 1},
                      .geographic = koshi_raster_is_geographic(raster),
                      .units = *raster->units ? raster->units : NULL};
    for (int d = 0; d < raster->dims; d++) {
        grid.cells[d] = raster->axes[d].count;
        grid.from[d] = raster->axes[d].low;
        grid.to[d] = raster->axes[d].high;
    }
    return grid;
}

bool koshi_raster_grid(const KoshiRaster *raster, KoshiGrid *grid, KoshiError *error) {
    for (int d = 0; d < raster->dims; d++)
        if (!raster->axes[d].even)
            return koshi_error(error, KOSHI_MODEL_FAULT,
                               "%s: its %c axis is not evenly spaced, so a grid cannot be like it; "
                               "give the grid cells, from and to, and the file is interpolated",
                               raster->path, "xyz"[d]);
    *grid = extent_of(raster);
    return true;
}

static bool could_be_degrees(const KoshiGrid *grid) {
    return grid->dims >= 2 && grid->from[0] >= -361 && grid->to[0] <= 361 && grid->from[1] >= -91 && grid->to[1] <= 91;
}

// ESRI ASCII and Surfer files do not say what their coordinates are, so there the grid decides.
static bool has_longitude(const KoshiRaster *raster, const KoshiGrid *grid) {
    KoshiGrid extent = extent_of(raster);
    return raster->frame == KOSHI_FRAME_GEOGRAPHIC ||
           (raster->frame == KOSHI_FRAME_UNKNOWN && grid->geographic && could_be_degrees(&extent));
}

// Degrees taken for metres make a speck near the projection's origin, which a wide map may well contain.
static bool is_degrees_on_projection(const KoshiRaster *raster, const KoshiGrid *grid) {
    if (raster->frame != KOSHI_FRAME_PROJECTED)
        return false;
    const KoshiAxis *x = &raster->axes[0];
    double width = grid->to[0] - grid->from[0], cell = (x->high - x->low) / (double)x->count;
    return grid->geographic || (could_be_degrees(grid) && width < 4 * cell && width < (x->high - x->low) / 100);
}

static bool check_dims(const KoshiRaster *raster, const KoshiGrid *grid, KoshiError *error) {
    bool fits = raster->dims <= grid->dims;
    bool is_map = raster->dims == 2 && !raster->is_section; // which holds at every height
    for (int d = raster->dims; d < grid->dims; d++)
        fits = fits && (is_map || grid->cells[d] == 1);
    return fits || koshi_error(error, KOSHI_MODEL_FAULT, "%s holds %dD data, but the grid is %dD", raster->path,
                               raster->dims, grid->dims);
}

static KoshiNameList describe(const KoshiGrid *grid) {
    KoshiNameList list = {0};
    for (int d = 0; d < grid->dims; d++) {
        char span[3 * KOSHI_NUMBER_TEXT];
        snprintf(span, sizeof span, "%c %s to %s", "xyz"[d], KOSHI_BRIEF(grid->from[d]), KOSHI_BRIEF(grid->to[d]));
        koshi_name_list_add(&list, span);
    }
    return list;
}

static bool does_not_fit(const KoshiRaster *raster, const KoshiGrid *grid, const char *cause, KoshiError *error) {
    KoshiGrid extent = extent_of(raster);
    return koshi_error(error, KOSHI_MODEL_FAULT, "%s: %s: the grid covers %s; the file covers %s%s", raster->path,
                       cause, describe(grid).text, describe(&extent).text,
                       raster->frame == KOSHI_FRAME_PROJECTED
                           ? " in projected coordinates. Give the grid in those, or convert the file to degrees "
                             "with `gdalwarp -t_srs EPSG:4326`"
                           : "");
}

bool koshi_raster_locate(const KoshiRaster *raster, const KoshiGrid *grid, const KoshiWindow *window,
                         KoshiTap *const taps[3], KoshiError *error) {
    if (!check_dims(raster, grid, error))
        return false;
    if (is_degrees_on_projection(raster, grid))
        return does_not_fit(raster, grid, "the grid seems to be in degrees, and the file is not", error);
    for (int d = 0; d < raster->dims; d++) {
        bool is_longitude = d == 0 && has_longitude(raster, grid);
        for (int64_t i = 0; i < window->count[d]; i++)
            if (!koshi_axis_locate(&raster->axes[d], is_longitude, grid, d, window->first[d] + i, &taps[d][i]))
                return does_not_fit(raster, grid, "the grid reaches outside the file", error);
    }
    return true;
}
