// Grids and fields from data files. Only a model that reads one links this, and netCDF with it.
#include "run/run.h"

static KoshiRaster *open_raster(KoshiRun *run, const char *path, const char *variable, int site) {
    KoshiError error;
    KoshiRaster *raster = koshi_raster_open(path, variable, &error);
    if (!raster)
        koshi_fail_with(run, site, &error);
    koshi_note_input(run, path);
    return raster;
}

void koshi_grid_like(KoshiRun *run, const char *path, const char *variable, const char *wanted_units, int site) {
    (void)wanted_units;
    KoshiError error;
    KoshiGrid grid;
    char units[64] = "";
    KoshiRaster *raster = open_raster(run, path, variable, site);
    bool known = koshi_raster_grid(raster, &grid, &error);
    if (known && grid.units)
        snprintf(units, sizeof units, "%s", grid.units);
    koshi_raster_close(raster);
    if (!known)
        koshi_fail_with(run, site, &error);
    if (grid.dims != run->grid->dims)
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "'%s' has %d axes, but the model was built for %d", path, grid.dims,
                   run->grid->dims);
    grid.units = *units ? koshi_keep_text(run, units) : NULL;
    *run->grid = grid;
}

typedef struct {
    KoshiRaster *raster;
    const KoshiSource *source;
    int field, site;
} Reading;

static void read_slabs(KoshiRun *run, void *data) {
    const Reading *reading = data;
    KoshiError error;
    const KoshiGrid box = {.cells = {run->box.extent[0], run->box.extent[1], run->box.extent[2]}};
    for (KoshiWindow part = {0}; koshi_next_window(&box, KOSHI_SLAB_BYTES / sizeof(double), &part);) {
        KoshiWindow window = part;
        for (int axis = 0; axis < 3; axis++)
            window.first[axis] += run->box.origin[axis];
        if (!koshi_raster_sample(reading->raster, reading->source, run->grid, &window, koshi_slab(run), &error))
            koshi_fail_with(run, reading->site, &error);
        koshi_upload(run, reading->field, 0, &window, run->slab);
    }
}

KoshiRaster *koshi_open_source(KoshiRun *run, const KoshiSource *source, int site) {
    KoshiRaster *raster = open_raster(run, source->path, source->variable, site);
    run->grid->geographic |= koshi_raster_is_geographic(raster);
    koshi_digest_source(run, raster, source, site);
    return raster;
}

void koshi_read(KoshiRun *run, int field, KoshiSource source, int site) {
    Reading reading = {koshi_open_source(run, &source, site), &source, field, site};
    KoshiStatus status = koshi_guard(run, read_slabs, &reading);
    koshi_raster_close(reading.raster);
    if (status != KOSHI_OK)
        longjmp(*run->escape, 1);
}
