// The file formats that models read and write. Nothing here knows a device or a model.
// A function that fails returns false or NULL and fills `error` with a message that names the file and the cause.
#ifndef KOSHI_FILES_H
#define KOSHI_FILES_H

#include "core/error.h"
#include "files/csv.h"

// A box of grid cells. Values over it are stored with x fastest.
typedef struct {
    int64_t first[3], count[3];
} KoshiWindow;

int64_t koshi_window_cells(const KoshiWindow *window);
bool koshi_next_window(KoshiWindow whole, int64_t most_cells, KoshiWindow *window); // start from a zeroed one

// ---- Gridded input: netCDF, text, and other rasters through GDAL

typedef struct KoshiRaster KoshiRaster;

KoshiRaster *koshi_raster_open(const char *path, const char *variable, KoshiError *error);
// Opens it only to learn its cells, so several maps or times are no obstacle.
KoshiRaster *koshi_raster_open_cells(const char *path, const char *variable, KoshiError *error);
// The same, for a file that may have several times. One that has none has one frame.
KoshiRaster *koshi_raster_open_frames(const char *path, const char *variable, KoshiError *error);
const double *koshi_raster_times(const KoshiRaster *raster,
                                 int64_t *count); // which rise; in seconds, if they have units
void koshi_raster_choose_frame(KoshiRaster *raster, int64_t frame);
// The file's own cells, with axes ascending, in `units` or with NULL in the file's. Fails if they are not evenly
// spaced. What `grid` points to lasts until the raster is closed.
bool koshi_raster_grid(const KoshiRaster *raster, const char *units, KoshiGrid *grid, KoshiError *error);
// Gives an array without coordinates those of the grid, whose shape it must have.
bool koshi_raster_lay_on(KoshiRaster *raster, const KoshiGrid *grid, KoshiError *error);
// Gives a grid the file's units and map projection, where it has none. These, too, last until the raster is closed.
bool koshi_raster_inform(const KoshiRaster *raster, KoshiGrid *grid, KoshiError *error);
// Samples at the centres of the window's cells, and reads no more of the file than they need.
bool koshi_raster_sample(KoshiRaster *raster, const KoshiSource *source, const KoshiGrid *grid,
                         const KoshiWindow *window, double *values, KoshiError *error);
// The same, but gives the mean over each cell.
bool koshi_raster_average(KoshiRaster *raster, const KoshiSource *source, const KoshiGrid *grid,
                          const KoshiWindow *window, double *values, KoshiError *error);
void koshi_raster_close(KoshiRaster *raster);

// ---- Tables: a whole CSV column, or a whole netCDF or HDF5 variable

enum { KOSHI_LONGEST_COLUMN = 1 << 27 }; // in values; a longer one is refused before it is read

typedef struct {
    KoshiType type; // KOSHI_I64, KOSHI_F64 or KOSHI_STRING
    KoshiShape shape;
    double *numbers; // for KOSHI_I64 and KOSHI_F64
    char **strings;  // for KOSHI_STRING; also for ints with leading zeros, which may be names
    char *doubt;     // for KOSHI_STRING: why the column was not read as numbers, with the line; else NULL
} KoshiColumn;

// `split` starts as zeros, and keeps a CSV file for its other columns until koshi_csv_free.
bool koshi_column_read(const char *path, const char *name, KoshiCsv *split, KoshiColumn *column, KoshiError *error);
void koshi_column_free(KoshiColumn *column);

// ---- Output

// A named value of a row or a frame.
typedef struct {
    const char *name;
    KoshiType type; // KOSHI_BOOL, KOSHI_I32, KOSHI_I64, KOSHI_F32, KOSHI_F64; in a row also KOSHI_STRING
    KoshiShape shape;
    bool on_grid; // one value of that shape a cell
} KoshiVariable;

// How much a file holds. A function that continues the file first drops whatever follows this extent.
typedef struct {
    int64_t count, bytes; // rows or frames, and the offset where they end
    uint64_t mark;        // a digest of the last few of those bytes
} KoshiExtent;

// Fills in all but the count, once the file is on the disk. A pipe or a device has no bytes.
bool koshi_measure_extent(const char *path, int64_t closing_bytes, KoshiExtent *extent, KoshiError *error);
bool koshi_has_extent(const char *path, const KoshiExtent *extent);

// A CSV time series: `t`, then a column for each element of each variable.
typedef struct KoshiSeries KoshiSeries;

// The series goes on after the file's first `kept_bytes`, or begins afresh if that is 0.
KoshiSeries *koshi_series_open(const char *path, const KoshiVariable *variables, int count, int64_t kept_bytes,
                               KoshiError *error);
// values[k] points to the elements of variable k, in its type; NULL leaves its cells empty.
bool koshi_series_append(KoshiSeries *series, double t, const void *const *values, KoshiError *error);
bool koshi_series_flush(KoshiSeries *series, KoshiError *error);
bool koshi_series_close(KoshiSeries *series, KoshiError *error);

// A CF netCDF file of frames. It can be opened by others, whole, after each koshi_frames_end. Only
// koshi_frames_create and koshi_frames_continue use libnetcdf, so another thread may add the frames.
typedef struct KoshiFrames KoshiFrames;

// `grid` is NULL in a model that has none.
KoshiFrames *koshi_frames_create(const char *path, const char *title, const KoshiGrid *grid,
                                 const KoshiVariable *variables, int count, KoshiError *error);
KoshiFrames *koshi_frames_continue(const char *path, int dims, const KoshiVariable *variables, int count,
                                   KoshiExtent extent, KoshiError *error);
// Whether the file holds these ints exactly. This may be asked while another thread adds a frame.
bool koshi_frames_can_hold(const KoshiFrames *frames, const int64_t *ints, int64_t count, KoshiError *error);
// One element of a variable that is on the grid, over a window.
bool koshi_frames_put_cells(KoshiFrames *frames, int variable, int64_t element, const KoshiWindow *window,
                            const void *values, KoshiError *error);
// All of a variable that is not on the grid.
bool koshi_frames_put(KoshiFrames *frames, int variable, const void *values, KoshiError *error);
bool koshi_frames_end(KoshiFrames *frames, double t, int64_t step, KoshiError *error);
bool koshi_frames_close(KoshiFrames *frames, KoshiError *error);

// Frames of a refined grid, as VTK's XML files: NAME.pvd lists each frame's NAME_0000.vtm, which lists its boxes.
// A frame joins the series only when all its files are whole.
typedef struct KoshiCollection KoshiCollection;

typedef struct {
    KoshiGrid grid; // of its level
    KoshiWindow window;
    const void *const *values; // for each variable; on the grid, cell by cell with each cell's elements together
} KoshiPiece;

KoshiCollection *koshi_collection_create(const char *path, const KoshiVariable *variables, int count,
                                         KoshiError *error);
KoshiCollection *koshi_collection_continue(const char *path, const KoshiVariable *variables, int count,
                                           KoshiExtent extent, KoshiError *error);
int64_t koshi_collection_closing_bytes(void);
bool koshi_collection_put(KoshiCollection *collection, const KoshiPiece *piece, KoshiError *error);
bool koshi_collection_end_frame(KoshiCollection *collection, double t, KoshiError *error);
void koshi_collection_close(KoshiCollection *collection);
// A vector in the plane has a third component of zero, as VTK's filters expect.
int64_t koshi_collection_components(const KoshiVariable *variable, int dims);

// A curve (dims 1) or a map (dims 2) of evenly spaced values, with x fastest and y ascending.
typedef struct KoshiPicture {
    KoshiGrid grid;
    const char *axis_names[2];
    const double *values;
    const bool *mask;    // cells to draw as blank ground, such as land; may be NULL
    const char *caption; // the time and the slice; may be NULL
    KoshiPlotStyle style;
    const KoshiWindow *outlines; // boxes of cells to draw the edges of
    int outline_count;
} KoshiPicture;

// The names that KoshiPlotStyle.colours takes, ending with NULL.
extern const char *const koshi_colour_map_names[];

typedef struct {
    void *bytes; // for the caller to free
    size_t size;
} KoshiPng;

// Finds the faults of a picture's grid and style, without reading its values.
bool koshi_picture_check(const char *path, const KoshiPicture *picture, KoshiError *error);
// The picture must have passed that check. Several threads may encode at once.
bool koshi_picture_encode(const char *path, const KoshiPicture *picture, KoshiPng *png, KoshiError *error);
bool koshi_png_save(const char *path, const KoshiPng *png, KoshiError *error);

// ---- Text

enum { KOSHI_NUMBER_TEXT = 32 };

// The shortest text that reads back as `value`, with a decimal point whatever the locale.
const char *koshi_format_real(double value, char text[KOSHI_NUMBER_TEXT]);
const char *koshi_format_float(float value, char text[KOSHI_NUMBER_TEXT]);

#endif
