// The netCDF grids of GMT 3: one long variable z, with the northern row first, and ranges in place of axes.
#include "files/netcdf_input.h"
#include "files/raster.h"
#include "files/units.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int file, z;
} Gmt3;

// The length of a 1D variable, or 0 if there is none of that name.
static size_t find_list(int file, const char *name, int *variable) {
    int rank = 0, dimension;
    size_t length = 0;
    if (nc_inq_varid(file, name, variable) == NC_NOERR && nc_inq_varndims(file, *variable, &rank) == NC_NOERR &&
        rank == 1 && nc_inq_vardimid(file, *variable, &dimension) == NC_NOERR)
        nc_inq_dimlen(file, dimension, &length);
    return length;
}

static bool get_pair(int file, const char *name, double pair[2]) {
    int variable;
    return find_list(file, name, &variable) == 2 && nc_get_var_double(file, variable, pair) == NC_NOERR;
}

bool koshi_raster_is_gmt3(int file) {
    double pair[2];
    int z;
    return get_pair(file, "x_range", pair) && get_pair(file, "y_range", pair) && get_pair(file, "dimension", pair) &&
           find_list(file, "z", &z) > 0;
}

static void release(void *format) {
    nc_close(((Gmt3 *)format)->file);
    free(format);
}

static bool read_box(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    const Gmt3 *gmt = raster->format;
    for (int64_t j = 0; j < box->count[1]; j++) {
        size_t start = (box->first[1] + j) * raster->axes[0].count + box->first[0], count = box->count[0];
        if (!koshi_nc_check(nc_get_vara_double(gmt->file, gmt->z, &start, &count, stored + j * count), raster->path,
                            error))
            return false;
    }
    return true;
}

static bool read_axis(KoshiRaster *raster, const Gmt3 *gmt, int d, double count, KoshiError *error) {
    double range[2] = {0};
    get_pair(gmt->file, d == 0 ? "x_range" : "y_range", range);
    bool spans_edges = koshi_nc_number(gmt->file, gmt->z, "node_offset", 0) == 1;
    double step = (range[1] - range[0]) / (spans_edges ? count : count - 1), margin = spans_edges ? 0 : step / 2;
    return d == 0 ? koshi_raster_even_axis(raster, 0, (int64_t)count, range[0] - margin, step, error)
                  : koshi_raster_even_axis(raster, 1, (int64_t)count, range[1] + margin, -step, error);
}

// Takes over `file`.
bool koshi_raster_open_gmt3(KoshiRaster *raster, int file, const char *variable, KoshiError *error) {
    Gmt3 *gmt = raster->format = calloc(1, sizeof *gmt);
    if (!gmt) {
        nc_close(file);
        return koshi_files_no_memory(raster->path, error);
    }
    gmt->file = file;
    raster->release = release;
    raster->read = read_box;
    raster->dims = 2;
    if (variable && strcmp(variable, "z") != 0)
        return koshi_bad_data(error, "%s has no variable '%s'; it has: z", raster->path, variable);
    double cells[2] = {0};
    get_pair(file, "dimension", cells);
    if (cells[0] < 1 || cells[1] < 1 || cells[0] * cells[1] != (double)find_list(file, "z", &gmt->z))
        return koshi_bad_data(error, "%s: this GMT 3 grid's dimension does not match the length of z", raster->path);
    int x_range = -1;
    find_list(file, "x_range", &x_range);
    KoshiNcText units = koshi_nc_text(file, x_range, "units");
    if (strcasestr(units.text, "degree") || strcasestr(units.text, "longitude"))
        raster->frame = KOSHI_FRAME_GEOGRAPHIC;
    for (int d = 0; d < 2 && koshi_unit(units.text).kind == KOSHI_LENGTH; d++)
        koshi_nc_long_text(file, x_range, "units", raster->axes[d].units, KOSHI_UNITS_TEXT);
    koshi_nc_long_text(file, gmt->z, "units", raster->units, sizeof raster->units);
    raster->positive = koshi_declared_sign(koshi_nc_text(file, gmt->z, "positive").text, "");
    return koshi_nc_packing(raster->path, file, gmt->z, &raster->packing, error) &&
           read_axis(raster, gmt, 0, cells[0], error) && read_axis(raster, gmt, 1, cells[1], error);
}
