// Binary rasters that are not netCDF, and the files that lie beside a text grid, through GDAL.
#include "files/gdal_library.h"
#include "files/number.h"
#include "files/raster.h"
#include "files/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Only formats that hold their own data. Others, such as VRT and WMS, can point anywhere, the network included.
static const char *const DRIVERS[] = {"GTiff", "AAIGrid", "GSBG", "GSAG", "GS7BG", "EHdr", "SRTMHGT", NULL};
// Without this, GDAL reads all of an ESRI ASCII file to choose a type.
static const char *const OPTIONS[] = {"DATATYPE=Float64", NULL};

enum { CACHE_BYTES = 256 << 20 }; // GDAL's own limit grows with the machine's memory

typedef struct {
    const KoshiGdal *gdal;
    void *dataset, *band;
    void *no_data, *mask, *alpha; // bands that are 0 at holes; may be NULL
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

static bool read_band(const KoshiRaster *raster, void *band, const KoshiWindow *box, double *values,
                      KoshiError *error) {
    const KoshiGdal *gdal = ((const Dataset *)raster->format)->gdal;
    int width = (int)box->count[0], height = (int)box->count[1];
    hush(gdal);
    if (gdal->GDALGetCacheUsed64() > CACHE_BYTES)
        gdal->GDALFlushRasterCache(band);
    bool ok = gdal->GDALRasterIO(band, KOSHI_GDAL_READ, (int)box->first[0], (int)box->first[1], width, height, values,
                                 width, height, KOSHI_GDAL_FLOAT64, 0, 0) == 0 ||
              koshi_bad_data(error, "cannot read %s: it is damaged or cut short (%s)", raster->path,
                             gdal->CPLGetLastErrorMsg());
    gdal->CPLPopErrorHandler();
    return ok;
}

static bool apply_mask(const KoshiRaster *raster, void *band, const KoshiWindow *box, double *stored,
                       KoshiError *error) {
    if (!band)
        return true;
    int64_t count = box->count[0] * box->count[1];
    double *mask = calloc(count, sizeof *mask);
    if (!mask)
        return koshi_files_no_memory(raster->path, error);
    bool ok = read_band(raster, band, box, mask, error);
    for (int64_t k = 0; k < count; k++)
        stored[k] = mask[k] == 0 ? NAN : stored[k];
    free(mask);
    return ok;
}

bool koshi_raster_apply_masks(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    const Dataset *data = raster->format;
    return apply_mask(raster, data->mask, box, stored, error) && apply_mask(raster, data->alpha, box, stored, error);
}

static bool read_box(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error) {
    const Dataset *data = raster->format;
    if (!read_band(raster, data->band, box, stored, error))
        return false;
    // GDAL's mask has its own idea of which reals are near enough to the no-data value.
    return apply_mask(raster, data->no_data, box, stored, error) &&
           koshi_raster_apply_masks(raster, box, stored, error);
}

// A band answers to its description, and to Band1, Band2, ... as in the netCDF files that GDAL writes. Unless it is
// asked for by name, an alpha band only marks the holes of the others.
static bool choose_band(const KoshiRaster *raster, Dataset *data, const char *wanted, KoshiError *error) {
    const KoshiGdal *gdal = data->gdal;
    KoshiNameList names = {0};
    for (int k = 1, count = gdal->GDALGetRasterCount(data->dataset); k <= count; k++) {
        char numbered[KOSHI_NUMBER_TEXT];
        snprintf(numbered, sizeof numbered, "Band%d", k);
        void *band = gdal->GDALGetRasterBand(data->dataset, k);
        const char *description = gdal->GDALGetDescription(band);
        bool is_wanted = wanted && (strcmp(wanted, numbered) == 0 || strcmp(wanted, description) == 0);
        if (!is_wanted && count > 1 && gdal->GDALGetRasterColorInterpretation(band) == KOSHI_GDAL_ALPHA_BAND) {
            data->alpha = band;
            continue;
        }
        data->band = !data->band && (is_wanted || !wanted) ? band : data->band;
        koshi_name_list_add(&names, *description ? description : numbered);
    }
    if (!data->band)
        return koshi_bad_data(error, "%s has no band '%s'; it has: %s", raster->path, wanted ? wanted : "Band1",
                              names.text);
    return wanted || names.count == 1 || raster->only_cells ||
           koshi_bad_data(error, "%s has several bands: %s; name one, as in read(path, \"Band1\")", raster->path,
                          names.text);
}

// The names are those of UDUNITS, as frames pass them on.
static void name_length(double metres, char name[KOSHI_UNITS_TEXT]) {
    static const char *const NAMES[] = {"m", "km", "ft", "US_survey_foot"};
    snprintf(name, KOSHI_UNITS_TEXT, "%s m", koshi_format_real(metres, (char[KOSHI_NUMBER_TEXT]){0}));
    for (size_t k = 0; k < sizeof NAMES / sizeof *NAMES; k++)
        if (fabs(koshi_unit(NAMES[k]).size - metres) < 1e-12 * metres)
            snprintf(name, KOSHI_UNITS_TEXT, "%s", NAMES[k]);
}

// Longitudes and latitudes become degrees from Greenwich, which a few old systems do not use.
static void read_system(KoshiRaster *raster, const Dataset *data, void *system, double transform[6]) {
    const KoshiGdal *gdal = data->gdal;
    if (gdal->OSRIsProjected(system)) {
        raster->frame = KOSHI_FRAME_PROJECTED;
        for (int d = 0; d < 2; d++)
            name_length(gdal->OSRGetLinearUnits(system, NULL), raster->axes[d].units);
    } else if (gdal->OSRIsGeographic(system)) {
        raster->frame = KOSHI_FRAME_GEOGRAPHIC;
        double degrees = gdal->OSRGetAngularUnits(system, NULL) * 180 / M_PI,
               east = gdal->OSRGetPrimeMeridian(system, NULL);
        if (fabs(degrees - 1) > 1e-9 || east != 0) {
            for (int k = 0; k < 6; k++)
                transform[k] = transform[k] * degrees + (k == 0 ? east : 0);
            return;
        }
    }
    const char *wkt = gdal->GDALGetProjectionRef(data->dataset);
    if (raster->frame != KOSHI_FRAME_UNKNOWN && strlen(wkt) < sizeof raster->mapping.wkt)
        snprintf(raster->mapping.wkt, sizeof raster->mapping.wkt, "%s", wkt);
    int direction = 0;
    gdal->OSRGetAxis(system, "VERT_CS", 0, &direction);
    if (raster->positive == KOSHI_AS_STORED && direction >= KOSHI_GDAL_AXIS_UP)
        raster->positive = direction == KOSHI_GDAL_AXIS_DOWN ? KOSHI_POSITIVE_DOWN : KOSHI_POSITIVE_UP;
}

static bool read_axes(KoshiRaster *raster, const Dataset *data, KoshiError *error) {
    const KoshiGdal *gdal = data->gdal;
    double transform[6];
    if (gdal->GDALGetGeoTransform(data->dataset, transform) != 0)
        return koshi_bad_data(
            error, "%s does not say where its cells are%s", raster->path,
            gdal->GDALGetGCPCount(data->dataset)
                ? ", but by ground control points, so it may be rotated or curvilinear; regrid it with `gdalwarp`"
                : "; give it corners with `gdal_translate -a_ullr`");
    void *system = gdal->GDALGetSpatialRef(data->dataset);
    if (koshi_is_turned(transform) || (system && gdal->OSRIsDerivedGeographic(system)))
        return koshi_raster_is_rotated(raster, error);
    if (system)
        read_system(raster, data, system, transform);
    raster->dims = 2;
    return koshi_raster_even_axis(raster, 0, gdal->GDALGetRasterXSize(data->dataset), transform[0], transform[1],
                                  error) &&
           koshi_raster_even_axis(raster, 1, gdal->GDALGetRasterYSize(data->dataset), transform[3], transform[5],
                                  error);
}

static const char *metadata(const Dataset *data, const char *name, const char *domain) {
    const char *value = data->gdal->GDALGetMetadataItem(data->band, name, domain);
    return value ? value : "";
}

static void read_packing(KoshiRaster *raster, Dataset *data) {
    const KoshiGdal *gdal = data->gdal;
    int has_fill = 0, flags = gdal->GDALGetMaskFlags(data->band), type = gdal->GDALGetRasterDataType(data->band);
    double fill = gdal->GDALGetRasterNoDataValue(data->band, &has_fill);
    KoshiPacking *packing = &raster->packing;
    packing->scale = gdal->GDALGetRasterScale(data->band, NULL);
    packing->offset = gdal->GDALGetRasterOffset(data->band, NULL);
    if (type == KOSHI_GDAL_BYTE && strcmp(metadata(data, "PIXELTYPE", "IMAGE_STRUCTURE"), "SIGNEDBYTE") == 0)
        packing->wrap = -0x1p8;
    packing->fills[0] = type == KOSHI_GDAL_FLOAT32 ? (float)fill : koshi_unwrap(packing, fill);
    packing->fill_count = has_fill ? 1 : 0;
    if (flags != KOSHI_GDAL_ALL_VALID)
        *(flags == KOSHI_GDAL_ONLY_NO_DATA ? &data->no_data : &data->mask) = gdal->GDALGetMaskBand(data->band);
}

// Metadata such as `positive` is kept from a netCDF original.
static void describe_band(KoshiRaster *raster, Dataset *data) {
    int block[2] = {0};
    data->gdal->GDALGetBlockSize(data->band, &block[0], &block[1]);
    raster->block_span = block[0];
    raster->positive = koshi_declared_sign(metadata(data, "positive", NULL), metadata(data, "standard_name", NULL));
    const char *units = data->gdal->GDALGetRasterUnitType(data->band);
    snprintf(raster->units, sizeof raster->units, "%s", units && *units ? units : metadata(data, "units", NULL));
    read_packing(raster, data);
}

bool koshi_has_sidecars(const KoshiInput *input) {
    static const char *const ENDINGS[] = {".aux.xml", ".msk", ".prj", ".PRJ", ".hdr", ".HDR", ".tfw", ".tifw", ".wld"};
    const char *path = input->resolved, *dot = strrchr(strrchr(path, '/'), '.');
    for (size_t k = 0; k < sizeof ENDINGS / sizeof *ENDINGS; k++) {
        char sidecar[PATH_MAX + 16];
        snprintf(sidecar, sizeof sidecar, "%.*s%s", (int)(dot && k >= 2 ? (size_t)(dot - path) : strlen(path)), path,
                 ENDINGS[k]);
        if (access(sidecar, F_OK) == 0)
            return true;
    }
    return false;
}

static bool open_dataset(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    Dataset *data = raster->format;
    char local[PATH_MAX + 2];
    snprintf(local, sizeof local, "/.%s", input->resolved); // so that even a directory /vsicurl is only a directory
    // GDAL takes a backslash for the end of a directory, and would look for sidecars in the wrong one.
    const char *backslash = strrchr(strrchr(local, '/'), '\\'), *const alone[] = {backslash ? backslash + 1 : "", NULL};
    if (backslash && koshi_has_sidecars(input))
        return koshi_files_cannot_read(
            raster->path, "GDAL can't find the files beside one with a backslash in its name; rename them", error);
    data->dataset = data->gdal->GDALOpenEx(local, KOSHI_GDAL_OPEN_RASTER, DRIVERS, OPTIONS, backslash ? alone : NULL);
    if (!data->dataset) {
        const char *cause = data->gdal->CPLGetLastErrorMsg();
        return koshi_bad_data(
            error,
            "%s is not a sound netCDF, GeoTIFF, ESRI, GeoClaw, xyz, Surfer or SRTM grid; unpack it if it is an "
            "archive, or convert it with `gdal_translate -of netCDF`%s%s",
            raster->path, *cause ? ". GDAL says: " : "", cause);
    }
    if (!choose_band(raster, data, variable, error))
        return false;
    if (data->gdal->GDALDataTypeIsComplex(data->gdal->GDALGetRasterDataType(data->band)))
        return koshi_files_cannot_read(raster->path, "it holds complex numbers", error);
    describe_band(raster, data);
    return read_axes(raster, data, error);
}

bool koshi_raster_open_gdal(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    const KoshiGdal *gdal = koshi_gdal();
    if (!gdal)
        return koshi_error(error, KOSHI_SYSTEM_FAULT,
                           "%s needs GDAL 3.1 or later, which is not installed; "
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
