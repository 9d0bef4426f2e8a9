// Opening a raster, whatever its format.
#include "files/text_grid.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool open_format(KoshiRaster *raster, const char *variable, KoshiError *error) {
    KoshiInput input;
    if (!koshi_input_find(raster->path, &input, error))
        return false;
    if (input.kind != KOSHI_FILE_OTHER)
        return koshi_raster_open_netcdf(raster, &input, variable, error);
    if (koshi_is_npy(&input))
        return koshi_raster_open_npy(raster, &input, variable, error);
    switch (koshi_text_grid_kind(&input)) {
    case KOSHI_TEXT_WITH_HEADER: return koshi_raster_open_text(raster, &input, variable, error);
    case KOSHI_TEXT_POINTS: return koshi_raster_open_xyz(raster, &input, variable, error);
    default: return koshi_raster_open_gdal(raster, &input, variable, error);
    }
}

KoshiRaster *koshi_raster_new(const char *path, KoshiError *error) {
    KoshiRaster *raster = calloc(1, sizeof *raster);
    if (!raster || !(raster->path = strdup(path))) {
        free(raster);
        koshi_files_no_memory(path, error);
        return NULL;
    }
    raster->packing = KOSHI_PLAIN_PACKING;
    for (int d = 0; d < 3; d++) {
        raster->axes[d].count = 1;
        raster->order[d] = d;
    }
    return raster;
}

static KoshiRaster *open_raster(const char *path, const char *variable, bool only_cells, bool takes_frames,
                                KoshiError *error) {
    KoshiRaster *raster = koshi_raster_new(path, error);
    if (!raster)
        return NULL;
    raster->only_cells = only_cells;
    raster->takes_frames = takes_frames;
    koshi_file_being_read = path;
    bool is_open = open_format(raster, variable, error);
    koshi_file_being_read = NULL;
    if (is_open)
        return raster;
    koshi_raster_close(raster);
    return NULL;
}

KoshiRaster *koshi_raster_open(const char *path, const char *variable, KoshiError *error) {
    return open_raster(path, variable, false, false, error);
}

KoshiRaster *koshi_raster_open_cells(const char *path, const char *variable, KoshiError *error) {
    return open_raster(path, variable, true, false, error);
}

KoshiRaster *koshi_raster_open_frames(const char *path, const char *variable, KoshiError *error) {
    return open_raster(path, variable, false, true, error);
}

const double *koshi_raster_times(const KoshiRaster *raster, int64_t *count) {
    static const double only_time = 0;
    *count = raster->times.centres ? raster->times.count : 1;
    return raster->times.centres ? raster->times.centres : &only_time;
}

void koshi_raster_choose_frame(KoshiRaster *raster, int64_t frame) {
    raster->chosen_frame = frame;
}

void koshi_raster_close(KoshiRaster *raster) {
    if (!raster)
        return;
    koshi_file_being_read = raster->path;
    if (raster->release)
        raster->release(raster->format);
    koshi_file_being_read = NULL;
    for (int d = 0; d < 3; d++)
        free(raster->axes[d].centres);
    free(raster->times.centres);
    free(raster->path);
    free(raster);
}
