// plot, on a refined grid: the leaves are painted on the cells of the finest level.
#include "output/plot.h"

#include "forest/mesh.h"

typedef struct {
    KoshiPlane plane;
    int finest;
} Canvas;

// The plane's cells that a leaf covers. False if there are none.
static bool covered_by(const KoshiForest *forest, const Canvas *canvas, const KoshiNode *leaf, KoshiWindow *covered) {
    const KoshiPlane *plane = &canvas->plane;
    int shift = canvas->finest - leaf->level;
    for (int axis = 0; axis < 3; axis++) {
        int64_t stride = plane->stride[axis], ends[2];
        for (int high = 0; high < 2; high++) {
            int64_t cell = (int64_t)(leaf->origin[axis] + high * forest->block) << shift;
            ends[high] =
                koshi_clamp_int((cell - plane->window.first[axis] + stride - 1) / stride, 0, plane->window.count[axis]);
        }
        covered->first[axis] = ends[0];
        covered->count[axis] = ends[1] - ends[0];
    }
    return koshi_window_cells(covered) > 0;
}

static int cell_under(const KoshiForest *forest, const Canvas *canvas, const KoshiNode *leaf, const int64_t pixel[3]) {
    int cell = 0;
    for (int axis = 2; axis >= 0; axis--) {
        int64_t finest = canvas->plane.window.first[axis] + pixel[axis] * canvas->plane.stride[axis];
        cell = cell * forest->block + (int)(finest >> (canvas->finest - leaf->level)) - leaf->origin[axis];
    }
    return cell;
}

static void paint_query(KoshiRun *run, const Canvas *canvas, const KoshiQuery *query, void *pixels, KoshiType type) {
    const KoshiForest *forest = run->forest;
    int leaves = koshi_leaf_count(forest), most = koshi_leaves_a_slab(run, query);
    for (int k = 0; k < leaves; k++) {
        if (k % most == 0)
            koshi_sample_leaves(run, query, k, (int)koshi_min_int(most, leaves - k));
        const KoshiNode *leaf = koshi_node_row(forest, &forest->nodes, k);
        KoshiWindow covered;
        if (!covered_by(forest, canvas, leaf, &covered))
            continue;
        for (int64_t j = covered.first[1]; j < covered.first[1] + covered.count[1]; j++)
            for (int64_t i = covered.first[0]; i < covered.first[0] + covered.count[0]; i++) {
                int64_t cell =
                    (int64_t)(k % most) * forest->volume + cell_under(forest, canvas, leaf, (int64_t[]){i, j, 0});
                koshi_set_number(pixels, type, j * canvas->plane.window.count[0] + i,
                                 koshi_number_at(run->slab, query->type, cell));
            }
    }
}

static KoshiGrid paint_leaves(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture) {
    KoshiForest *forest = run->forest;
    double since = koshi_seconds(), building = run->building;
    KoshiGrid finest = koshi_grid_at_level(run->grid, forest->tree.levels - 1);
    Canvas canvas = {koshi_choose_plane(&finest, &picture->grid), forest->tree.levels - 1};
    size_t cells = (size_t)koshi_window_cells(&canvas.plane.window), leaves = (size_t)koshi_leaf_count(forest);
    KoshiWindow *outlines =
        koshi_make_space(run, &forest->frame, leaves * sizeof *outlines + cells * (sizeof(double) + sizeof(bool)));
    double *values = (double *)(outlines + leaves);
    paint_query(run, &canvas, &run->model->queries[output->items[0].query], values, KOSHI_F64);
    if (output->count > 1)
        paint_query(run, &canvas, &run->model->queries[output->items[1].query], values + cells, KOSHI_BOOL);
    picture->values = values;
    picture->mask = output->count > 1 ? (const bool *)(values + cells) : NULL;
    picture->outlines = outlines;
    for (size_t k = 0; picture->style.outlines && k < leaves; k++)
        picture->outline_count += covered_by(forest, &canvas, koshi_node_row(forest, &forest->nodes, (int)k),
                                             &outlines[picture->outline_count]);
    run->on_files += koshi_seconds() - since - (run->building - building);
    return finest;
}

void koshi_plot_blocks(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values,
                       KoshiPlotStyle style, bool numbered) {
    koshi_plot_with(run, output, name, values, style, numbered, paint_leaves);
}
