// The part of GDAL's stable C interface that Koshi calls. GDAL brings a hundred libraries with it, so it is loaded
// only when a file needs it, and neither building nor starting a program requires it.
#ifndef KOSHI_GDAL_LIBRARY_H
#define KOSHI_GDAL_LIBRARY_H

#include <stdint.h>

enum { KOSHI_GDAL_OPEN_RASTER = 0x02, KOSHI_GDAL_READ = 0, KOSHI_GDAL_ALPHA_BAND = 6 };
enum { KOSHI_GDAL_BYTE = 1, KOSHI_GDAL_FLOAT32 = 6, KOSHI_GDAL_FLOAT64 = 7 };
enum { KOSHI_GDAL_ALL_VALID = 0x01, KOSHI_GDAL_ONLY_NO_DATA = 0x08 }; // flags of a mask
enum { KOSHI_GDAL_AXIS_UP = 5, KOSHI_GDAL_AXIS_DOWN = 6 };

typedef void KoshiGdalHandler(int severity, int number, const char *message);

// Each function's result, name and parameters.
#define KOSHI_GDAL_FUNCTIONS(F)                                                                                        \
    F(void, CPLPushErrorHandler, (KoshiGdalHandler *))                                                                 \
    F(void, CPLPopErrorHandler, (void))                                                                                \
    F(void, CPLQuietErrorHandler, (int, int, const char *))                                                            \
    F(void, CPLErrorReset, (void))                                                                                     \
    F(const char *, CPLGetLastErrorMsg, (void))                                                                        \
    F(void, GDALAllRegister, (void))                                                                                   \
    F(void *, GDALOpenEx, (const char *, unsigned, const char *const *, const char *const *, const char *const *))     \
    F(void, GDALClose, (void *))                                                                                       \
    F(int, GDALGetRasterXSize, (void *))                                                                               \
    F(int, GDALGetRasterYSize, (void *))                                                                               \
    F(int, GDALGetRasterCount, (void *))                                                                               \
    F(int, GDALGetGeoTransform, (void *, double *))                                                                    \
    F(void *, GDALGetSpatialRef, (void *))                                                                             \
    F(int, OSRIsGeographic, (void *))                                                                                  \
    F(int, OSRIsDerivedGeographic, (void *))                                                                           \
    F(int, OSRIsProjected, (void *))                                                                                   \
    F(double, OSRGetLinearUnits, (void *, char **))                                                                    \
    F(double, OSRGetAngularUnits, (void *, char **))                                                                   \
    F(double, OSRGetPrimeMeridian, (void *, char **))                                                                  \
    F(const char *, OSRGetAxis, (void *, const char *, int, int *))                                                    \
    F(const char *, GDALGetProjectionRef, (void *))                                                                    \
    F(int, GDALGetGCPCount, (void *))                                                                                  \
    F(int, GDALGetMaskFlags, (void *))                                                                                 \
    F(void *, GDALGetMaskBand, (void *))                                                                               \
    F(int, GDALGetRasterColorInterpretation, (void *))                                                                 \
    F(const char *, GDALGetRasterUnitType, (void *))                                                                   \
    F(int, GDALDataTypeIsComplex, (int))                                                                               \
    F(void *, GDALGetRasterBand, (void *, int))                                                                        \
    F(const char *, GDALGetDescription, (void *))                                                                      \
    F(int, GDALGetRasterDataType, (void *))                                                                            \
    F(void, GDALGetBlockSize, (void *, int *, int *))                                                                  \
    F(double, GDALGetRasterNoDataValue, (void *, int *))                                                               \
    F(double, GDALGetRasterScale, (void *, int *))                                                                     \
    F(double, GDALGetRasterOffset, (void *, int *))                                                                    \
    F(const char *, GDALGetMetadataItem, (void *, const char *, const char *))                                         \
    F(int, GDALFlushRasterCache, (void *))                                                                             \
    F(int64_t, GDALGetCacheUsed64, (void))                                                                             \
    F(int, GDALRasterIO, (void *, int, int, int, int, int, void *, int, int, int, int, int))

typedef struct {
#define KOSHI_GDAL_MEMBER(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    KOSHI_GDAL_FUNCTIONS(KOSHI_GDAL_MEMBER)
#undef KOSHI_GDAL_MEMBER
} KoshiGdal;

// NULL where GDAL 3.1 or later is not installed.
const KoshiGdal *koshi_gdal(void);

#endif
