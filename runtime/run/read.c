// Grids and fields from data files. Only a model that reads one links this, and netCDF with it.
#include "files/mapping.h"
#include "run/inputs.h"
#include "run/progress.h"

// What a grid learns from a file must outlast it.
static void keep_grid(KoshiRun *run, KoshiGrid *old, KoshiGrid grid) {
    if (grid.units && grid.units != old->units)
        grid.units = koshi_keep_text(run->scope, grid.units);
    if (grid.file_units && grid.file_units != old->file_units)
        grid.file_units = koshi_keep_text(run->scope, grid.file_units);
    if (grid.mapping && grid.mapping != old->mapping)
        grid.mapping = memcpy(koshi_keep(run->scope, sizeof *grid.mapping), grid.mapping, sizeof *grid.mapping);
    *old = grid;
}

void koshi_grid_like(KoshiRun *run, KoshiGrid *own, const char *path, const char *variable, const char *units,
                     int site) {
    KoshiError error;
    KoshiGrid grid;
    KoshiRaster *raster = koshi_raster_open_cells(path, variable, &error);
    bool fits = raster && koshi_raster_grid(raster, units, &grid, &error) &&
                (grid.dims == own->dims ||
                 koshi_error(&error, KOSHI_MODEL_FAULT, "'%s' has %d axes, but the model was built for %d", path,
                             grid.dims, own->dims));
    if (fits)
        keep_grid(run, own, grid);
    koshi_raster_close(raster);
    if (!fits)
        koshi_fail_with(run->scope, site, &error);
    koshi_note_input(run, path, false);
}

static void close_feed(void *data) {
    KoshiFeed *feed = data;
    koshi_raster_close(feed->raster);
    feed->raster = NULL;
}

KoshiFeed *koshi_open_feed(KoshiRun *run, int field, KoshiSource source, KoshiRasterOpen *open, int site) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    KoshiError error;
    KoshiGrid grid = *domain->grid;
    KoshiFeed *feed = koshi_keep(run->scope, sizeof *feed);
    koshi_defer(run->scope, close_feed, feed);
    *feed = (KoshiFeed){open(source.path, source.variable, &error),
                        source,
                        field,
                        site,
                        source.averages ? koshi_raster_average : koshi_raster_sample,
                        &run->meter->on_files};
    if (!feed->raster || !koshi_raster_lay_on(feed->raster, &grid, &error) ||
        !koshi_raster_inform(feed->raster, &grid, &error))
        koshi_fail_with(run->scope, site, &error);
    keep_grid(run, domain->grid, grid);
    koshi_note_input(run, source.path, false);
    return feed;
}

// A forest's initial values are made again on each mesh, but by then its feeds have filled the new blocks.
void koshi_read(KoshiRun *run, int field, KoshiSource source, int site) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    if (run->engine->fields[field].feed)
        return;
    KoshiFeed *feed = koshi_open_feed(run, field, source, koshi_raster_open, site);
    uint64_t digest = domain->operations->read(domain, feed);
    if (run->model->serializers)
        koshi_combine(run->ranks, &digest, sizeof digest, koshi_merge_sums, NULL);
    run->inputs->data_digests[site] += digest;
    if (!run->engine->fields[field].feed)
        close_feed(feed);
}
