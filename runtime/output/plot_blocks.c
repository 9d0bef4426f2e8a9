// plot, on a refined grid: the leaves are painted on the cells of the finest level.
#include "output/plot.h"

#include "forest/mesh.h"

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
    const KoshiPlane *plane = &canvas->plane;
    int shift = canvas->finest - leaf->level;
    for (int axis = 0; axis < 3; axis++) {
        int64_t stride = plane->stride[axis], ends[2];
        for (int high = 0; high < 2; high++) {
            int64_t cell = (int64_t)(leaf->at[axis] + high) * forest->block << shift;
            ends[high] =
                koshi_clamp_int((cell - plane->window.first[axis] + stride - 1) / stride, 0, plane->window.count[axis]);
        }
        covered->first[axis] = ends[0];
        covered->count[axis] = ends[1] - ends[0];
    }
    return koshi_window_cells(covered) > 0;
}

static int cell_under(const KoshiForest *forest, const Canvas *canvas, const KoshiTreeNode *leaf,
                      const int64_t pixel[3]) {
    int cell = 0;
    for (int axis = 2; axis >= 0; axis--) {
        int64_t finest = canvas->plane.window.first[axis] + pixel[axis] * canvas->plane.stride[axis];
        cell = cell * forest->block + (int)(finest >> (canvas->finest - leaf->level)) - leaf->at[axis] * forest->block;
    }
    return cell;
}

// Only the first rank has pixels.
static void paint_query(KoshiRun *run, const Canvas *canvas, const KoshiQuery *query, void *pixels, KoshiType type) {
    const KoshiForest *forest = run->forest;
    int most = koshi_leaves_a_slab(run, query);
    for (int k = 0; k < canvas->count; k++) {
        if (k % most == 0)
            koshi_sample_leaves(run, query, canvas->leaves + k, (int)koshi_min_int(most, canvas->count - k));
        const KoshiTreeNode *leaf = &forest->tree.nodes[canvas->leaves[k]];
        KoshiWindow covered = run->ranks.rank ? (KoshiWindow){0} : canvas->outlines[k];
        for (int64_t j = covered.first[1]; j < covered.first[1] + covered.count[1]; j++)
            for (int64_t i = covered.first[0]; i < covered.first[0] + covered.count[0]; i++) {
                int64_t cell =
                    (int64_t)(k % most) * forest->volume + cell_under(forest, canvas, leaf, (int64_t[]){i, j, 0});
                koshi_set_number(pixels, type, j * canvas->plane.window.count[0] + i,
                                 koshi_number_at(run->slab, query->type, cell));
            }
    }
}

static void list_shown(const KoshiRun *run, Canvas *canvas) {
    const KoshiForest *forest = run->forest;
    for (const int32_t *leaves = forest->leaves.data, *leaf = leaves; leaf < leaves + run->leaves; leaf++)
        if (covered_by(forest, canvas, &forest->tree.nodes[*leaf], &canvas->outlines[canvas->count]))
            canvas->leaves[canvas->count++] = *leaf;
}

static KoshiGrid paint_leaves(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture) {
    KoshiForest *forest = run->forest;
    double since = koshi_seconds(), building = run->building;
    KoshiGrid finest = koshi_grid_at_level(run->grid, forest->tree.levels - 1);
    Canvas canvas = {koshi_choose_plane(&finest, &picture->grid), .finest = forest->tree.levels - 1};
    size_t cells = run->ranks.rank ? 0 : (size_t)koshi_window_cells(&canvas.plane.window), leaves = (size_t)run->leaves;
    canvas.leaves = koshi_make_space(run, &forest->boxes, leaves * sizeof(int32_t));
    canvas.outlines =
        koshi_make_space(run, &forest->frame, leaves * sizeof(KoshiWindow) + cells * (sizeof(double) + sizeof(bool)));
    double *values = (double *)(canvas.outlines + leaves);
    list_shown(run, &canvas);
    paint_query(run, &canvas, &run->model->queries[output->items[0].query], values, KOSHI_F64);
    if (output->count > 1)
        paint_query(run, &canvas, &run->model->queries[output->items[1].query], values + cells, KOSHI_BOOL);
    picture->values = values;
    picture->mask = output->count > 1 ? (const bool *)(values + cells) : NULL;
    picture->outlines = canvas.outlines;
    picture->outline_count = picture->style.outlines ? canvas.count : 0;
    run->on_files += koshi_seconds() - since - (run->building - building);
    return finest;
}

void koshi_plot_blocks(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values,
                       KoshiPlotStyle style, bool numbered) {
    koshi_plot_with(run, output, name, values, style, numbered, paint_leaves);
}
