// Rasters in netCDF files with coordinate variables, as in the COARDS and CF conventions.
#include "files/netcdf_axes.h"
#include "files/raster.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    int file, variable, rank;
    int position[3]; // of each axis among the variable's dimensions
} Netcdf;

static void release(void *format) {
    nc_close(((Netcdf *)format)->file);
    free(format);
}

static bool read_box(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    const Netcdf *netcdf = raster->format;
    size_t start[NC_MAX_VAR_DIMS], count[NC_MAX_VAR_DIMS];
    for (int k = 0; k < netcdf->rank; k++) {
        start[k] = 0;
        count[k] = 1;
    }
    for (int d = 0; d < raster->dims; d++) {
        start[netcdf->position[d]] = box->first[d];
        count[netcdf->position[d]] = box->count[d];
    }
    return koshi_nc_check(nc_get_vara_double(netcdf->file, netcdf->variable, start, count, stored), raster->path,
                          error);
}

static bool check_dimension(const char *path, const char *name, const KoshiNcDimension *dimension, KoshiError *error) {
    const char *along = dimension->name.text;
    if (dimension->length == 0)
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s: '%s' is empty along '%s'", path, name, along);
    if (dimension->role == KOSHI_ROLE_TIME)
        return koshi_error(error, KOSHI_MODEL_FAULT,
                           "%s: '%s' has %" PRId64 " times; cut one out first, as with `ncks -d %s,0`", path, name,
                           dimension->length, along);
    return dimension->coordinates >= 0 ||
           koshi_error(error, KOSHI_MODEL_FAULT,
                       "%s: '%s' has no coordinate variable along '%s', so its cells have no known place", path, name,
                       along);
}

// Dimensions with no known role take the free ones, the fastest first.
static bool assign_roles(KoshiNcDimension *dimensions, int count) {
    bool taken[KOSHI_ROLE_NONE + 1] = {false};
    for (int k = 0; k < count; k++) {
        if (dimensions[k].role != KOSHI_ROLE_NONE && taken[dimensions[k].role])
            return false;
        taken[dimensions[k].role] = true;
    }
    for (int k = 0; k < count; k++)
        for (KoshiRole role = KOSHI_ROLE_X; dimensions[k].role == KOSHI_ROLE_NONE && role <= KOSHI_ROLE_Z; role++)
            if (!taken[role]) {
                taken[role] = true;
                dimensions[k].role = role;
            }
    return true;
}

// A regional file across 180 degrees may run 179, 180, -179.
static void unwrap_longitudes(KoshiAxis *axis) {
    double *centres = axis->centres;
    for (int64_t i = 1; i < axis->count && axis->count > 2; i++)
        if (fabs(centres[i] - centres[i - 1]) > 270)
            centres[i] -= 360 * round((centres[i] - centres[i - 1]) / 360);
}

static bool read_axis(KoshiRaster *raster, int file, const KoshiNcDimension *dimension, KoshiAxis *axis,
                      KoshiError *error) {
    axis->count = dimension->length;
    axis->centres = calloc(axis->count, sizeof(double));
    if (!axis->centres)
        return koshi_files_no_memory(raster->path, error);
    if (!koshi_nc_check(nc_get_var_double(file, dimension->coordinates, axis->centres), raster->path, error))
        return false;
    KoshiPacking packing = koshi_nc_packing(file, dimension->coordinates);
    bool is_float = koshi_nc_type(file, dimension->coordinates) == NC_FLOAT;
    for (int64_t i = 0; i < axis->count; i++) {
        axis->centres[i] = koshi_unpack(&packing, axis->centres[i]);
        if (is_float)
            axis->rounding = fmax(axis->rounding, FLT_EPSILON * fabs(axis->centres[i]));
    }
    if (dimension->in_degrees && dimension->role == KOSHI_ROLE_X)
        unwrap_longitudes(axis);
    if (!dimension->in_degrees && !*raster->units)
        snprintf(raster->units, sizeof raster->units, "%.63s",
                 koshi_nc_text(file, dimension->coordinates, "units").text);
    return koshi_axis_finish(axis) ||
           koshi_error(error, KOSHI_MODEL_FAULT, "%s: the coordinates along '%s' neither rise nor fall throughout",
                       raster->path, dimension->name.text);
}

static bool find_frame(KoshiRaster *raster, const Netcdf *netcdf, const KoshiNcDimension *x, KoshiError *error) {
    KoshiNcText mapping = {""}, standard = koshi_nc_text(netcdf->file, x->coordinates, "standard_name");
    int holder;
    if (nc_inq_varid(netcdf->file, koshi_nc_text(netcdf->file, netcdf->variable, "grid_mapping").text, &holder) ==
        NC_NOERR)
        mapping = koshi_nc_text(netcdf->file, holder, "grid_mapping_name");
    if (strstr(mapping.text, "rotated") || strcmp(standard.text, "grid_longitude") == 0)
        return koshi_error(error, KOSHI_MODEL_FAULT,
                           "%s is on a rotated-pole grid; convert it with `gdalwarp -t_srs EPSG:4326`", raster->path);
    bool plain_degrees = strcmp(mapping.text, "latitude_longitude") == 0;
    if (x->role == KOSHI_ROLE_X && (x->in_degrees || plain_degrees))
        raster->frame = KOSHI_FRAME_GEOGRAPHIC;
    else if ((*mapping.text && !plain_degrees) || strcmp(standard.text, "projection_x_coordinate") == 0)
        raster->frame = KOSHI_FRAME_PROJECTED;
    return true;
}

static bool read_axes(KoshiRaster *raster, Netcdf *netcdf, KoshiError *error) {
    KoshiNcDimension dimensions[KOSHI_MAX_RANK];
    KoshiNcText name = koshi_nc_name(netcdf->file, netcdf->variable);
    int count = koshi_nc_dimensions(netcdf->file, netcdf->variable, dimensions);
    for (int k = 0; k < count && k < KOSHI_MAX_RANK; k++)
        if (!check_dimension(raster->path, name.text, &dimensions[k], error))
            return false;
    if (count < 1 || count > 3 || !koshi_nc_is_numeric(netcdf->file, netcdf->variable) ||
        !assign_roles(dimensions, count))
        return koshi_error(error, KOSHI_MODEL_FAULT,
                           "%s: '%s' is not a grid of numbers along one to three distinct axes", raster->path,
                           name.text);
    raster->dims = count;
    for (int k = 0; k < count; k++) {
        int d = 0;
        for (int other = 0; other < count; other++)
            d += dimensions[other].role < dimensions[k].role;
        raster->order[k] = d;
        netcdf->position[d] = dimensions[k].position;
        raster->is_section |= count == 2 && dimensions[k].role == KOSHI_ROLE_Z;
        if (!read_axis(raster, netcdf->file, &dimensions[k], &raster->axes[d], error) ||
            (d == 0 && !find_frame(raster, netcdf, &dimensions[k], error)))
            return false;
    }
    return true;
}

static KoshiPositive declared_sign(const Netcdf *netcdf) {
    KoshiNcText positive = koshi_nc_text(netcdf->file, netcdf->variable, "positive");
    KoshiNcText standard = koshi_nc_text(netcdf->file, netcdf->variable, "standard_name");
    if (strcasecmp(positive.text, "up") == 0)
        return KOSHI_POSITIVE_UP;
    if (strcasecmp(positive.text, "down") == 0 || strstr(standard.text, "sea_floor_depth"))
        return KOSHI_POSITIVE_DOWN;
    return strstr(standard.text, "height_above") || strstr(standard.text, "altitude") ? KOSHI_POSITIVE_UP
                                                                                      : KOSHI_AS_STORED;
}

// Keeps the chunks across a strip, so that each is inflated once and not once a row.
static void size_chunk_cache(KoshiRaster *raster, const Netcdf *netcdf) {
    size_t chunk[NC_MAX_VAR_DIMS], value_bytes = 0;
    int storage = NC_CONTIGUOUS;
    if (nc_inq_var_chunking(netcdf->file, netcdf->variable, &storage, chunk) != NC_NOERR || storage != NC_CHUNKED)
        return;
    nc_inq_type(netcdf->file, koshi_nc_type(netcdf->file, netcdf->variable), NULL, &value_bytes);
    double bytes = (double)value_bytes;
    for (int k = 0; k < netcdf->rank; k++)
        bytes *= (double)chunk[k];
    raster->block_span = (int64_t)chunk[netcdf->position[raster->order[0]]];
    double across = 2 + KOSHI_RASTER_STRIP / (double)raster->block_span;
    double cache = fmax(fmin(2 * across * bytes, 0x1p28), fmax(bytes, 0x1p26));
    nc_set_var_chunk_cache(netcdf->file, netcdf->variable, (size_t)cache, 4133, 0);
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
    netcdf->file = file;
    raster->release = release;
    raster->read = read_box;
    if (!koshi_nc_choose_grid(file, raster->path, variable, &netcdf->variable, error) ||
        !read_axes(raster, netcdf, error))
        return false;
    nc_inq_varndims(file, netcdf->variable, &netcdf->rank);
    raster->packing = koshi_nc_packing(file, netcdf->variable);
    raster->positive = declared_sign(netcdf);
    size_chunk_cache(raster, netcdf);
    return true;
}
