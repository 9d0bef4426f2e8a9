// plot, on a refined grid: the leaves are painted on the cells of the finest level.
#include "output/plot.h"
#include "run/progress.h"
#include "run/queries.h"

#include "domain/forest/forest.h"

typedef struct {
    KoshiPlane plane;
    int finest;
    int count;             // of the leaves that show
    int32_t *leaves;       // their nodes
    KoshiWindow *outlines; // and the cells that each covers
} Canvas;

// The plane's cells that a leaf covers. False if there are none.
static bool covered_by(const KoshiForest *forest, const Canvas *canvas, const KoshiTreeNode *leaf,
                       KoshiWindow *covered) {
    const KoshiSamples *plane = &canvas->plane.samples;
    int shift = canvas->finest - leaf->level;
    for (int k = 0; k < 3; k++) {
        int axis = canvas->plane.axes[k];
        int64_t stride = plane->stride[axis], ends[2];
        for (int high = 0; high < 2; high++) {
            int64_t cell = (int64_t)(leaf->at[axis] + high) * forest->block << shift;
            ends[high] =
                koshi_clamp_int((cell - plane->window.first[axis] + stride - 1) / stride, 0, plane->window.count[axis]);
        }
        covered->first[k] = ends[0];
        covered->count[k] = ends[1] - ends[0];
    }
    return koshi_window_cells(covered) > 0;
}

// How far into a leaf's cells the one under a pixel lies, for one of the picture's axes.
static int64_t cell_under(const KoshiForest *forest, const Canvas *canvas, const KoshiTreeNode *leaf, int way,
                          int64_t pixel) {
    int axis = canvas->plane.axes[way];
    int64_t finest = canvas->plane.samples.window.first[axis] + pixel * canvas->plane.samples.stride[axis];
    int64_t stride = axis == 0 ? 1 : axis == 1 ? forest->block : (int64_t)forest->block * forest->block;
    return ((finest >> (canvas->finest - leaf->level)) - (int64_t)leaf->at[axis] * forest->block) * stride;
}

// The pixels are doubles, or the bools of a mask.
static void paint_leaf(const KoshiForest *forest, const Canvas *canvas, int shown, const double *cells, void *pixels,
                       bool is_mask) {
    const KoshiTreeNode *leaf = &forest->tree.nodes[canvas->leaves[shown]];
    KoshiWindow covered = canvas->outlines[shown];
    int64_t plane = cell_under(forest, canvas, leaf, 2, 0);
    for (int64_t j = covered.first[1]; j < covered.first[1] + covered.count[1]; j++) {
        const double *row = cells + plane + cell_under(forest, canvas, leaf, 1, j);
        int64_t start = j * canvas->plane.samples.window.count[canvas->plane.axes[0]];
        for (int64_t i = covered.first[0]; i < covered.first[0] + covered.count[0]; i++) {
            double value = row[cell_under(forest, canvas, leaf, 0, i)];
            if (is_mask)
                ((bool *)pixels)[start + i] = value != 0;
            else
                ((double *)pixels)[start + i] = value;
        }
    }
}

// Only the first rank has pixels.
static void paint_query(KoshiRun *run, const Canvas *canvas, const KoshiQuery *query, void *pixels, bool is_mask) {
    KoshiForest *forest = run->domain->forest;
    size_t leaf_bytes = koshi_type_size(query->type) * (size_t)forest->volume;
    for (int first = 0; first < canvas->count;) {
        KoshiSamples samples = koshi_samples_of_leaves(forest, query, canvas->leaves + first, canvas->count - first);
        const char *values = koshi_sample(run, query, &samples);
        double *cells = koshi_reserve(run->scope, &forest->scratch, sizeof *cells * (size_t)forest->volume);
        for (int k = 0; pixels && k < samples.window.count[1]; k++) {
            koshi_convert(cells, KOSHI_F64, values + leaf_bytes * (size_t)k, query->type, forest->volume);
            paint_leaf(forest, canvas, first + k, cells, pixels, is_mask);
        }
        first += (int)samples.window.count[1];
    }
}

static void list_shown(const KoshiRun *run, Canvas *canvas) {
    const KoshiForest *forest = run->domain->forest;
    for (const int32_t *leaves = forest->leaves.data, *leaf = leaves; leaf < leaves + forest->leaf_count; leaf++)
        if (covered_by(forest, canvas, &forest->tree.nodes[*leaf], &canvas->outlines[canvas->count]))
            canvas->leaves[canvas->count++] = *leaf;
}

KoshiGrid koshi_paint_leaves(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture) {
    KoshiForest *forest = run->domain->forest;
    double since = koshi_seconds(), building = run->queue->building;
    KoshiGrid finest = koshi_grid_at_level(run->domain->grid, forest->tree.levels - 1);
    Canvas canvas = {koshi_choose_plane(run, output, &finest, picture), .finest = forest->tree.levels - 1};
    size_t leaves = (size_t)forest->leaf_count;
    canvas.leaves = koshi_reserve(run->scope, &forest->boxes, leaves * sizeof(int32_t));
    canvas.outlines = koshi_reserve(run->scope, &forest->frame, leaves * sizeof(KoshiWindow));
    list_shown(run, &canvas);
    picture->outline_count = picture->style.outlines ? canvas.count : 0;
    KoshiPictureRoom room = koshi_picture_room(run, output, picture);
    if (room.outlines)
        memcpy(room.outlines, canvas.outlines, sizeof(KoshiWindow) * (size_t)picture->outline_count);
    paint_query(run, &canvas, &run->model->queries[output->items[0].query], room.values, false);
    if (output->count > 1)
        paint_query(run, &canvas, &run->model->queries[output->items[1].query], room.mask, true);
    run->meter->on_files += koshi_seconds() - since - (run->queue->building - building);
    return finest;
}
