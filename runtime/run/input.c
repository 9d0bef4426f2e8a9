// Grids and fields from data files. Only a model that reads one links this, and netCDF with it.
#include "files/mapping.h"
#include "run/run.h"

// What a grid learns from a file must outlast it.
static void keep_grid(KoshiRun *run, KoshiGrid grid) {
    const KoshiGrid *old = run->grid;
    if (grid.units && grid.units != old->units)
        grid.units = koshi_keep_text(run, grid.units);
    if (grid.file_units && grid.file_units != old->file_units)
        grid.file_units = koshi_keep_text(run, grid.file_units);
    if (grid.mapping && grid.mapping != old->mapping)
        grid.mapping = memcpy(koshi_keep(run, sizeof *grid.mapping), grid.mapping, sizeof *grid.mapping);
    *run->grid = grid;
}

void koshi_grid_like(KoshiRun *run, const char *path, const char *variable, const char *units, int site) {
    KoshiError error;
    KoshiGrid grid;
    KoshiRaster *raster = koshi_raster_open_cells(path, variable, &error);
    bool fits = raster && koshi_raster_grid(raster, units, &grid, &error) &&
                (grid.dims == run->grid->dims ||
                 koshi_error(&error, KOSHI_MODEL_FAULT, "'%s' has %d axes, but the model was built for %d", path,
                             grid.dims, run->grid->dims));
    if (fits)
        keep_grid(run, grid);
    koshi_raster_close(raster);
    if (!fits)
        koshi_fail_with(run, site, &error);
    koshi_note_input(run, path);
}

typedef struct {
    KoshiRaster *raster;
    const KoshiSource *source;
    int field, site;
} Reading;

static void read_slabs(KoshiRun *run, void *data) {
    const Reading *reading = data;
    KoshiError error;
    uint64_t digest = 0;
    const KoshiGrid box = {.cells = {run->box.extent[0], run->box.extent[1], run->box.extent[2]}};
    for (KoshiWindow part = {0}; koshi_next_window(&box, KOSHI_SLAB_BYTES / sizeof(double), &part);) {
        KoshiWindow window = part;
        for (int axis = 0; axis < 3; axis++)
            window.first[axis] += run->box.origin[axis];
        if (!koshi_raster_sample(reading->raster, reading->source, run->grid, &window, koshi_slab(run), &error))
            koshi_fail_with(run, reading->site, &error);
        digest += koshi_digest_samples(run, &window, run->slab);
        koshi_upload(run, reading->field, 0, &window, run->slab);
    }
    koshi_note_digest(run, digest, reading->site);
}

KoshiRaster *koshi_open_source(KoshiRun *run, const KoshiSource *source, int site) {
    KoshiError error;
    KoshiGrid grid = *run->grid;
    KoshiRaster *raster = koshi_raster_open(source->path, source->variable, &error);
    if (!raster || !koshi_raster_inform(raster, &grid, &error)) {
        koshi_raster_close(raster);
        koshi_fail_with(run, site, &error);
    }
    keep_grid(run, grid);
    koshi_note_input(run, source->path);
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
