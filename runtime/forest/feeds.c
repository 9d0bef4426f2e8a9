// Fields from data files. Each block samples the file at its own cells, so a finer level sees finer data.
#include "forest/mesh.h"

static void fill_block(KoshiRun *run, const KoshiFeed *feed, const KoshiNode *node) {
    KoshiForest *forest = run->forest;
    KoshiGrid grid = koshi_grid_at_level(run->grid, node->level);
    KoshiType type = run->model->fields[feed->field].type;
    KoshiWindow window;
    KoshiError error;
    for (int axis = 0; axis < 3; axis++) {
        window.first[axis] = node->origin[axis];
        window.count[axis] = axis < grid.dims ? forest->block : 1;
    }
    double *values = koshi_make_space(run, &forest->scratch, sizeof *values * (size_t)forest->volume);
    if (!koshi_raster_sample(feed->raster, &feed->source, &grid, &window, values, &error))
        koshi_fail_with(run, feed->site, &error);
    for (int k = 0; k < forest->volume; k++)
        koshi_set_number(values, type, k, koshi_number_at(values, KOSHI_F64, k));
    koshi_check_cl(run,
                   clEnqueueWriteBuffer(run->queue, run->fields[feed->field].copy[0].buffer, CL_TRUE,
                                        koshi_block_offset(run, feed->field, node),
                                        koshi_type_size(type) * (size_t)forest->volume, values, 0, NULL, NULL),
                   "copying a field");
}

static void fill(KoshiRun *run, const KoshiFeed *feed, const KoshiRows *nodes) {
    double since = koshi_seconds();
    for (int row = 0; row < nodes->count; row++)
        fill_block(run, feed, koshi_node_row(run->forest, nodes, row));
    run->on_files += koshi_seconds() - since;
}

// Initial values are made again on each mesh, but by then a regrid has filled the new blocks.
void koshi_read_blocks(KoshiRun *run, int field, KoshiSource source, int site) {
    KoshiForest *forest = run->forest;
    for (const KoshiFeed *feed = forest->feeds; feed; feed = feed->next)
        if (feed->field == field)
            return;
    KoshiFeed *feed = koshi_keep(run, sizeof *feed);
    *feed = (KoshiFeed){forest->feeds,     koshi_open_source(run, &source, site), source, field, site, fill,
                        koshi_raster_close};
    forest->feeds = feed;
    fill(run, feed, &forest->nodes);
}
