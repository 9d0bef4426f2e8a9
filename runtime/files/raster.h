// A raster as the sampler sees it, whatever its format.
#ifndef KOSHI_RASTER_H
#define KOSHI_RASTER_H

#include "files/common.h"
#include "files/mapping.h"
#include "files/packing.h"

enum { KOSHI_UNITS_TEXT = 64 };

typedef struct {
    char units[KOSHI_UNITS_TEXT]; // "degrees" for a longitude or a latitude; may be empty
    int64_t count;
    double *centres;  // ascending
    double low, high; // the outer edges of the end cells
    double rounding;  // how far the stored type may have moved a centre
    bool descending;  // in the file
    bool even;
} KoshiAxis;

// A grid cell's place along a file's axis: `weight` of the way from the centre `below` to the centre `above`. For a
// cell on a centre they are the same, so that a neighbour is never read.
typedef struct {
    int64_t below, above;
    double weight;
    bool is_outside; // The cell lies outside the file, and gets the nearest centre.
} KoshiTap;

typedef enum { KOSHI_FRAME_UNKNOWN, KOSHI_FRAME_GEOGRAPHIC, KOSHI_FRAME_PROJECTED } KoshiFrameKind;

// Reads a box of stored numbers, with indices and order as in the file.
typedef bool KoshiRasterRead(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error);

struct KoshiRaster {
    char *path;
    bool only_cells;         // The caller wants the cells, and no values.
    bool has_no_coordinates; // Its axes have only their counts, until it is laid on a grid.
    bool takes_frames;
    KoshiAxis times; // with no centres, if there is only one
    int64_t chosen_frame;
    int dims;
    KoshiAxis axes[3];
    int order[3];       // the axes, from the fastest in the file to the slowest
    int64_t block_span; // cells along the fastest axis that the file can only give together
    bool is_section;    // it has two axes, and one is vertical
    KoshiFrameKind frame;
    bool has_default_degrees; // GDAL labels the axes of any map without a coordinate system as degrees.
    KoshiMapping mapping;
    char units[KOSHI_UNITS_TEXT]; // of the values; may be empty
    KoshiPositive positive;
    KoshiPacking packing;
    KoshiRasterRead *read;
    void (*release)(void *format);
    void *format;
};

// Reads are about this wide along the fastest axis, and go down the file in strips, so that few chunks are in use.
enum { KOSHI_RASTER_STRIP = 4096 };

// A raster of one cell, for a format to fill in.
KoshiRaster *koshi_raster_new(const char *path, KoshiError *error);
bool koshi_raster_open_netcdf(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error);
bool koshi_raster_open_gdal(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error);
bool koshi_is_npy(const KoshiInput *input);
bool koshi_raster_open_npy(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error);
// Whether GDAL would look beside this file for more about it, such as a .prj.
bool koshi_has_sidecars(const KoshiInput *input);
// Makes a NaN of each number in a box that a mask band or an alpha band hides. `raster` was opened through GDAL.
bool koshi_raster_apply_masks(KoshiRaster *raster, const KoshiWindow *box, double *stored, KoshiError *error);
bool koshi_raster_is_gmt3(int file);
bool koshi_raster_open_gmt3(KoshiRaster *raster, int file, const char *variable, KoshiError *error);

// The sign that these attributes of a variable declare. Either may be empty.
KoshiPositive koshi_declared_sign(const char *positive, const char *standard_name);
// Whether one of GDAL's affine transforms turns or shears the map.
bool koshi_is_turned(const double transform[6]);
// Refuses a map that is turned or sheared.
bool koshi_raster_is_rotated(const KoshiRaster *raster, KoshiError *error);

// Completes an axis from two or more `centres` in the file's order. False if they are not strictly monotonic.
bool koshi_axis_finish(KoshiAxis *axis);
// Sets axis `d` to `count` cells of `step` each, starting at `edge`.
bool koshi_raster_even_axis(KoshiRaster *raster, int d, int64_t count, double edge, double step, KoshiError *error);
// Finds cell `cell` of the grid's axis `d`. False if it is outside the file.
bool koshi_axis_locate(const KoshiAxis *axis, bool is_longitude, const KoshiGrid *grid, int d, int64_t cell,
                       KoshiTap *tap);

// About how many of the file's cells lie in one of the grid's, along an axis; at least 1.
int64_t koshi_raster_cells_in_one(const KoshiRaster *raster, const KoshiGrid *grid, int d);
// Fills taps[d] for each axis of the window, or says why the file does not fit the grid.
bool koshi_raster_locate(const KoshiRaster *raster, const KoshiSource *source, const KoshiGrid *grid,
                         const KoshiWindow *window, KoshiTap *const taps[3], KoshiError *error);

// The points of the file at every combination of some indices along each axis.
typedef struct {
    int64_t *indices[3]; // of centres
    int64_t count[3];
    double *values; // x fastest
} KoshiLattice;

// Fills lattice->values: unpacked, with the source's sign, units and stand-in for missing values.
bool koshi_raster_gather(KoshiRaster *raster, const KoshiSource *source, KoshiLattice *lattice, KoshiError *error);

#endif
