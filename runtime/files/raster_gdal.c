// Rasters that are not netCDF, through GDAL.
#include "files/gdal_library.h"
#include "files/raster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Only formats that hold their own data. Others, such as VRT and WMS, can point anywhere, the network included.
static const char *const DRIVERS[] = {"GTiff", "AAIGrid", "GSBG", "GSAG", "GS7BG", "EHdr", "SRTMHGT", NULL};
// Without this, the decimals of an ESRI ASCII file are rounded to float.
static const char *const OPTIONS[] = {"DATATYPE=Float64", NULL};

enum { CACHE_BYTES = 256 << 20 }; // GDAL's own limit grows with the machine's memory

typedef struct {
    const KoshiGdal *gdal;
    void *dataset, *band;
} Dataset;

static void hush(const KoshiGdal *gdal) {
    gdal->CPLPushErrorHandler(gdal->CPLQuietErrorHandler);
    gdal->CPLErrorReset();
}

static void release(void *format) {
    Dataset *data = format;
    hush(data->gdal);
    if (data->dataset)
        data->gdal->GDALClose(data->dataset);
    data->gdal->CPLPopErrorHandler();
    free(data);
}

static bool read_box(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    const Dataset *data = raster->format;
    const KoshiGdal *gdal = data->gdal;
    int width = (int)box->count[0], height = (int)box->count[1];
    hush(gdal);
    if (gdal->GDALGetCacheUsed64() > CACHE_BYTES)
        gdal->GDALFlushRasterCache(data->band);
    bool ok = gdal->GDALRasterIO(data->band, KOSHI_GDAL_READ, (int)box->first[0], (int)box->first[1], width, height,
                                 stored, width, height, KOSHI_GDAL_FLOAT64, 0, 0) == 0 ||
              koshi_error(error, KOSHI_MODEL_FAULT, "cannot read %s: it is damaged or cut short (%s)", raster->path,
                          gdal->CPLGetLastErrorMsg());
    gdal->CPLPopErrorHandler();
    return ok;
}

// A band answers to its description, and to Band1, Band2, ... as in the netCDF files that GDAL writes.
static bool choose_band(Dataset *data, const char *path, const char *wanted, KoshiError *error) {
    int count = data->gdal->GDALGetRasterCount(data->dataset);
    KoshiNameList names = {0};
    for (int k = 1; k <= count; k++) {
        char numbered[KOSHI_NUMBER_TEXT];
        snprintf(numbered, sizeof numbered, "Band%d", k);
        data->band = data->gdal->GDALGetRasterBand(data->dataset, k);
        const char *description = data->gdal->GDALGetDescription(data->band);
        if (wanted ? strcmp(wanted, numbered) == 0 || strcmp(wanted, description) == 0 : count == 1)
            return true;
        koshi_name_list_add(&names, *description ? description : numbered);
    }
    if (wanted)
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s has no band '%s'; it has: %s", path, wanted, names.text);
    return koshi_error(error, KOSHI_MODEL_FAULT, "%s has several bands: %s; name one, as in read(path, \"Band1\")",
                       path, names.text);
}

static bool read_axes(KoshiRaster *raster, const Dataset *data, KoshiError *error) {
    const KoshiGdal *gdal = data->gdal;
    double transform[6];
    if (gdal->GDALGetGeoTransform(data->dataset, transform) != 0)
        return koshi_error(error, KOSHI_MODEL_FAULT,
                           "%s does not say where its cells are; give it corners with `gdal_translate -a_ullr`",
                           raster->path);
    void *system = gdal->GDALGetSpatialRef(data->dataset);
    if (fabs(transform[2]) > 1e-12 * fabs(transform[1]) || fabs(transform[4]) > 1e-12 * fabs(transform[5]) ||
        (system && gdal->OSRIsDerivedGeographic(system)))
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s is rotated; turn it north up with `gdalwarp`", raster->path);
    if (system && gdal->OSRIsGeographic(system))
        raster->frame = KOSHI_FRAME_GEOGRAPHIC;
    if (system && gdal->OSRIsProjected(system)) {
        raster->frame = KOSHI_FRAME_PROJECTED;
        char *units = NULL;
        bool in_metres = gdal->OSRGetLinearUnits(system, &units) == 1;
        snprintf(raster->units, sizeof raster->units, "%s", in_metres || !units ? "m" : units);
    }
    raster->dims = 2;
    return koshi_raster_even_axis(raster, 0, gdal->GDALGetRasterXSize(data->dataset), transform[0], transform[1],
                                  error) &&
           koshi_raster_even_axis(raster, 1, gdal->GDALGetRasterYSize(data->dataset), transform[3], transform[5],
                                  error);
}

static void read_band(KoshiRaster *raster, const Dataset *data) {
    const KoshiGdal *gdal = data->gdal;
    int has_fill = 0, block[2] = {0};
    double fill = gdal->GDALGetRasterNoDataValue(data->band, &has_fill);
    bool is_float = gdal->GDALGetRasterDataType(data->band) == KOSHI_GDAL_FLOAT32;
    raster->packing = (KoshiPacking){.scale = gdal->GDALGetRasterScale(data->band, NULL),
                                     .offset = gdal->GDALGetRasterOffset(data->band, NULL),
                                     .fills = {is_float ? (float)fill : fill},
                                     .fill_count = has_fill ? 1 : 0};
    gdal->GDALGetBlockSize(data->band, &block[0], &block[1]);
    raster->block_span = block[0];
    const char *positive = gdal->GDALGetMetadataItem(data->band, "positive", NULL); // kept from a netCDF original
    if (positive && strcasecmp(positive, "up") == 0)
        raster->positive = KOSHI_POSITIVE_UP;
    if (positive && strcasecmp(positive, "down") == 0)
        raster->positive = KOSHI_POSITIVE_DOWN;
}

static bool open_dataset(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    Dataset *data = raster->format;
    char local[PATH_MAX + 2];
    snprintf(local, sizeof local, "/.%s", input->resolved); // so that even a directory /vsicurl is only a directory
    data->dataset = data->gdal->GDALOpenEx(local, KOSHI_GDAL_OPEN_RASTER, DRIVERS, OPTIONS, NULL);
    if (!data->dataset) {
        const char *cause = data->gdal->CPLGetLastErrorMsg();
        return koshi_error(error, KOSHI_MODEL_FAULT,
                           "%s is not a sound netCDF, GeoTIFF, ESRI, Surfer or SRTM grid; unpack it if it is an "
                           "archive, or convert it with `gdal_translate -of netCDF`%s%s",
                           raster->path, *cause ? ". GDAL says: " : "", cause);
    }
    if (!choose_band(data, raster->path, variable, error))
        return false;
    read_band(raster, data);
    return read_axes(raster, data, error);
}

bool koshi_raster_open_gdal(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    const KoshiGdal *gdal = koshi_gdal();
    if (!gdal)
        return koshi_error(error, KOSHI_SYSTEM_FAULT,
                           "%s is not netCDF, and other rasters need GDAL 3.1 or later, which is not installed; "
                           "on Debian or Ubuntu, install the package gdal-bin",
                           raster->path);
    Dataset *data = raster->format = calloc(1, sizeof *data);
    if (!data)
        return koshi_files_no_memory(raster->path, error);
    data->gdal = gdal;
    raster->release = release;
    raster->read = read_box;
    hush(gdal);
    bool ok = open_dataset(raster, input, variable, error);
    gdal->CPLPopErrorHandler();
    return ok;
}
