// Rasters in netCDF files with coordinate variables, as in the COARDS and CF conventions.
#include "files/netcdf_axes.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    KoshiNcFile file;
    KoshiNcVariable map;
    int rank;
    int position[3], time_position; // of each axis among the variable's dimensions
} Netcdf;

static void release(void *format) {
    Netcdf *netcdf = format;
    nc_close(netcdf->file.root);
    free(netcdf->file.variables);
    free(netcdf);
}

static bool read_box(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    const Netcdf *netcdf = raster->format;
    size_t start[NC_MAX_VAR_DIMS], count[NC_MAX_VAR_DIMS];
    for (int k = 0; k < netcdf->rank; k++) {
        start[k] = 0;
        count[k] = 1;
    }
    if (raster->times.centres)
        start[netcdf->time_position] = (size_t)raster->chosen_frame;
    for (int d = 0; d < raster->dims; d++) {
        start[netcdf->position[d]] = box->first[d];
        count[netcdf->position[d]] = box->count[d];
    }
    return koshi_nc_check(nc_get_vara_double(netcdf->map.group, netcdf->map.id, start, count, stored), raster->path,
                          error);
}

static bool check_dimension(const char *path, const char *name, const KoshiNcDimension *dimension, KoshiError *error) {
    const char *along = dimension->name;
    if (dimension->length == 0)
        return koshi_bad_data(error, "%s: '%s' is empty along '%s'", path, name, along);
    if (dimension->mark.role == KOSHI_ROLE_TIME)
        return koshi_bad_data(error,
                              "%s: '%s' has %" PRId64
                              " times; choose one, as in read(..., time = 0), or cut one out with `ncks -d %s,0`",
                              path, name, dimension->length, along);
    return dimension->coordinates.id >= 0 ||
           koshi_bad_data(error, "%s: '%s' has no coordinate variable along '%s', so its cells have no known place",
                          path, name, along);
}

// One dimension with no known role takes the first free role. Two such dimensions could be either way round.
static bool assign_roles(const char *path, const char *name, KoshiNcDimensions *dimensions, KoshiError *error) {
    const KoshiNcDimension *by_role[KOSHI_ROLE_NONE + 1] = {NULL};
    for (int k = 0; k < dimensions->count; k++) {
        const KoshiNcDimension *dimension = &dimensions->at[k], *rival = by_role[dimension->mark.role];
        if (rival)
            return koshi_bad_data(
                error,
                "%s: the axes '%s' and '%s' of '%s' can't be told apart; say which is x and which is y, "
                "as with `ncatted -a axis,%s,o,c,X -a axis,%s,o,c,Y`",
                path, rival->name, dimension->name, name, rival->name, dimension->name);
        by_role[dimension->mark.role] = dimension;
    }
    KoshiRole free_role = KOSHI_ROLE_X;
    while (by_role[free_role])
        free_role++;
    for (int k = 0; k < dimensions->count; k++)
        if (dimensions->at[k].mark.role == KOSHI_ROLE_NONE)
            dimensions->at[k].mark.role = free_role;
    return true;
}

// A regional file across 180 degrees may run 179, 180, -179.
static void unwrap_longitudes(KoshiAxis *axis) {
    double *centres = axis->centres;
    for (int64_t i = 1; i < axis->count && axis->count > 2; i++)
        if (fabs(centres[i] - centres[i - 1]) > 270)
            centres[i] -= 360 * round((centres[i] - centres[i - 1]) / 360);
}

static bool read_centres(const char *path, const KoshiNcDimension *dimension, KoshiAxis *axis, KoshiError *error) {
    int group = dimension->coordinates.group, id = dimension->coordinates.id;
    KoshiPacking packing;
    if (!koshi_nc_check(nc_get_var_double(group, id, axis->centres), path, error) ||
        !koshi_nc_packing(path, group, id, &packing, error))
        return false;
    bool is_float = koshi_nc_type(group, id) == NC_FLOAT;
    for (int64_t i = 0; i < axis->count; i++) {
        if (!isfinite(axis->centres[i]) || fabs(axis->centres[i]) == NC_FILL_DOUBLE)
            return koshi_bad_data(error, "%s: coordinate %" PRId64 " along '%s' is missing", path, i, dimension->name);
        axis->centres[i] = koshi_unpack(&packing, axis->centres[i]);
        if (is_float)
            axis->rounding = fmax(axis->rounding, FLT_EPSILON * fabs(axis->centres[i]));
    }
    return true;
}

static bool read_axis(const char *path, const KoshiNcDimension *dimension, KoshiAxis *axis, KoshiError *error) {
    axis->centres = calloc(axis->count, sizeof(double));
    if (!axis->centres)
        return koshi_files_no_memory(path, error);
    if (!read_centres(path, dimension, axis, error))
        return false;
    if (dimension->mark.in_degrees && dimension->mark.role == KOSHI_ROLE_X)
        unwrap_longitudes(axis);
    if (dimension->mark.in_degrees)
        snprintf(axis->units, sizeof axis->units, "degrees");
    else if (!koshi_nc_has_nominal_units(dimension->coordinates))
        koshi_nc_long_text(dimension->coordinates.group, dimension->coordinates.id, "units", axis->units,
                           sizeof axis->units);
    return koshi_axis_finish(axis) ||
           koshi_bad_data(error, "%s: the coordinates along '%s' neither rise nor fall throughout", path,
                          dimension->name);
}

// Months and years have no fixed length. Times without known units are the model's own.
static bool find_seconds(const char *path, const KoshiNcDimension *dimension, double *seconds, KoshiError *error) {
    static const struct {
        const char *start;
        double seconds;
    } units[] = {{"min", 60},     {"h", 3600},    {"da", 86400}, {"d ", 86400},    {"milli", 1e-3}, {"ms", 1e-3},
                 {"micro", 1e-6}, {"nano", 1e-9}, {"ns", 1e-9},  {"week", 604800}, {"month", 0},    {"y", 0}};
    KoshiNcText text = koshi_nc_attribute(dimension->coordinates, "units");
    *seconds = 1;
    for (size_t k = 0; k < sizeof units / sizeof *units; k++)
        if (strncasecmp(text.text, units[k].start, strlen(units[k].start)) == 0)
            *seconds = units[k].seconds;
    return *seconds > 0 ||
           koshi_bad_data(error,
                          "%s gives its times in '%s', which are no fixed number of seconds; convert them to days",
                          path, text.text);
}

static bool read_times(KoshiRaster *raster, Netcdf *netcdf, const KoshiNcDimension *dimension, KoshiError *error) {
    KoshiAxis *times = &raster->times;
    double seconds;
    netcdf->time_position = dimension->position;
    times->count = dimension->length;
    if (!(times->centres = calloc(times->count + 1, sizeof(double))))
        return koshi_files_no_memory(raster->path, error);
    if (!read_centres(raster->path, dimension, times, error) || !find_seconds(raster->path, dimension, &seconds, error))
        return false;
    for (int64_t k = 1; k < times->count; k++)
        if (times->centres[k] <= times->centres[k - 1])
            return koshi_bad_data(error,
                                  "%s: its times must rise, but frame %" PRId64 " is at %.10g, after one at %.10g",
                                  raster->path, k, times->centres[k], times->centres[k - 1]);
    for (int64_t k = 0; k < times->count; k++)
        times->centres[k] *= seconds;
    return times->count > 0 || koshi_bad_data(error, "%s has no frames", raster->path);
}

// Such an array has x last, unless its dimensions are called x, y and z in another order.
static bool lacks_all_coordinates(KoshiNcDimensions *dimensions) {
    int named = 0;
    for (int k = 0; k < dimensions->count; k++) {
        if (dimensions->count > 3 || dimensions->at[k].coordinates.id >= 0 || dimensions->at[k].length == 0)
            return false;
        named += strlen(dimensions->at[k].name) == 1 && strchr("xyz", dimensions->at[k].name[0]);
    }
    for (int k = 0; k < dimensions->count; k++)
        dimensions->at[k].mark.role = (KoshiRole)(named == dimensions->count ? dimensions->at[k].name[0] - 'x' : k);
    return true;
}

static bool find_dimensions(KoshiRaster *raster, Netcdf *netcdf, KoshiNcDimensions *dimensions, KoshiError *error) {
    KoshiNcText name = koshi_nc_full_name(netcdf->map);
    koshi_nc_dimensions(&netcdf->file, netcdf->map, dimensions);
    for (int k = 0; raster->takes_frames && k < dimensions->count && k < KOSHI_MAX_RANK; k++)
        if (dimensions->at[k].mark.role == KOSHI_ROLE_TIME && raster->times.centres)
            return koshi_bad_data(error, "%s: '%s' has two axes of time", raster->path, name.text);
        else if (dimensions->at[k].mark.role == KOSHI_ROLE_TIME &&
                 !read_times(raster, netcdf, &dimensions->at[k], error))
            return false;
    if (raster->only_cells || raster->takes_frames)
        koshi_nc_drop_times(dimensions);
    if (dimensions->count <= KOSHI_MAX_RANK &&
        !koshi_nc_place_map(&netcdf->file, netcdf->map, dimensions, raster, error))
        return false;
    raster->has_no_coordinates = lacks_all_coordinates(dimensions);
    for (int k = 0; k < dimensions->count && k < KOSHI_MAX_RANK && !raster->has_no_coordinates; k++)
        if (!check_dimension(raster->path, name.text, &dimensions->at[k], error))
            return false;
    if (dimensions->count < 1 || dimensions->count > 3 || !koshi_nc_is_numeric(netcdf->map.group, netcdf->map.id))
        return koshi_bad_data(error, "%s: '%s' is not a grid of numbers along one to three axes", raster->path,
                              name.text);
    return assign_roles(raster->path, name.text, dimensions, error);
}

static bool read_axes(KoshiRaster *raster, Netcdf *netcdf, KoshiError *error) {
    KoshiNcDimensions dimensions;
    if (!find_dimensions(raster, netcdf, &dimensions, error))
        return false;
    raster->dims = dimensions.count;
    for (int k = 0; k < dimensions.count; k++) {
        const KoshiNcDimension *dimension = &dimensions.at[k];
        int d = 0;
        for (int other = 0; other < dimensions.count; other++)
            d += dimensions.at[other].mark.role < dimension->mark.role;
        raster->order[k] = d;
        netcdf->position[d] = dimension->position;
        raster->is_section |= dimensions.count == 2 && dimension->mark.role == KOSHI_ROLE_Z;
        raster->axes[d].count = dimension->length;
        if (!raster->has_no_coordinates && !read_axis(raster->path, dimension, &raster->axes[d], error))
            return false;
    }
    return true;
}

// Keeps the chunks across a strip, so that each is inflated once and not once a row.
static void size_chunk_cache(KoshiRaster *raster, const Netcdf *netcdf) {
    size_t chunk[NC_MAX_VAR_DIMS], value_bytes = 0;
    int storage = NC_CONTIGUOUS;
    if (nc_inq_var_chunking(netcdf->map.group, netcdf->map.id, &storage, chunk) != NC_NOERR || storage != NC_CHUNKED)
        return;
    nc_inq_type(netcdf->map.group, koshi_nc_type(netcdf->map.group, netcdf->map.id), NULL, &value_bytes);
    double bytes = (double)value_bytes;
    for (int k = 0; k < netcdf->rank; k++)
        bytes *= (double)chunk[k];
    raster->block_span = (int64_t)chunk[netcdf->position[raster->order[0]]];
    double across = 2 + KOSHI_RASTER_STRIP / (double)raster->block_span;
    double cache = fmax(fmin(2 * across * bytes, 0x1p28), fmax(bytes, 0x1p26));
    nc_set_var_chunk_cache(netcdf->map.group, netcdf->map.id, (size_t)cache, 4133, 0);
}

bool koshi_raster_open_netcdf(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    int file;
    if (!koshi_nc_open(raster->path, input, &file, error))
        return false;
    if (koshi_raster_is_gmt3(file))
        return koshi_raster_open_gmt3(raster, file, variable, error);
    Netcdf *netcdf = raster->format = calloc(1, sizeof *netcdf);
    if (!netcdf) {
        nc_close(file);
        return koshi_files_no_memory(raster->path, error);
    }
    netcdf->file = (KoshiNcFile){.path = raster->path, .root = file};
    raster->release = release;
    raster->read = read_box;
    KoshiNcVariable *map = &netcdf->map;
    if (!koshi_nc_list_all(&netcdf->file, error) ||
        !(variable ? koshi_nc_find(raster->path, file, variable, map, error)
                   : koshi_nc_choose_map(&netcdf->file, raster->only_cells, map, error)) ||
        !read_axes(raster, netcdf, error))
        return false;
    nc_inq_varndims(map->group, map->id, &netcdf->rank);
    koshi_nc_long_text(map->group, map->id, "units", raster->units, sizeof raster->units);
    raster->positive =
        koshi_declared_sign(koshi_nc_attribute(*map, "positive").text, koshi_nc_attribute(*map, "standard_name").text);
    size_chunk_cache(raster, netcdf);
    return raster->only_cells || koshi_nc_packing(raster->path, map->group, map->id, &raster->packing, error);
}
