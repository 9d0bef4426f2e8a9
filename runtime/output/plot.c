// plot: a PNG of a cell expression or a host array.
#include "output/plot.h"

enum { MOST_PIXELS = 2048, MOST_POINTS = 1 << 16 }; // along an axis: a larger grid is thinned

KoshiPlane koshi_choose_plane(const KoshiGrid *grid, KoshiGrid *drawn) {
    KoshiPlane plane = {.window = {.first = {0, 0, grid->cells[2] / 2}, .count = {1, 1, 1}}, .stride = {1, 1, 1}};
    *drawn = *grid;
    drawn->dims = grid->dims == 1 ? 1 : 2;
    drawn->cells[2] = 1;
    for (int axis = 0; axis < drawn->dims; axis++) {
        int64_t stride = (grid->cells[axis] - 1) / (grid->dims == 1 ? MOST_POINTS : MOST_PIXELS) + 1;
        plane.stride[axis] = stride;
        plane.window.first[axis] = stride / 2;
        drawn->cells[axis] = plane.window.count[axis] = grid->cells[axis] / stride;
        if (stride > 1)
            drawn->to[axis] = grid->from[axis] + (grid->to[axis] - grid->from[axis]) *
                                                     (double)(drawn->cells[axis] * stride) / (double)grid->cells[axis];
    }
    return plane;
}

static KoshiGrid sample_picture(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture) {
    KoshiPlane plane = koshi_choose_plane(run->grid, &picture->grid);
    int64_t cells = koshi_window_cells(&plane.window);
    if (!run->picture)
        run->picture = koshi_keep(run, (size_t)cells * (sizeof(double) + sizeof(bool)));
    const KoshiQuery *query = &run->model->queries[output->items[0].query];
    const void *values = koshi_sample(run, query, &plane.window, plane.stride);
    double since = koshi_seconds();
    for (int64_t k = 0; k < cells; k++)
        run->picture[k] = koshi_number_at(values, query->type, k);
    run->on_files += koshi_seconds() - since; // the first step of drawing
    picture->values = run->picture;
    if (output->count > 1)
        picture->mask =
            memcpy(run->picture + cells,
                   koshi_sample(run, &run->model->queries[output->items[1].query], &plane.window, plane.stride),
                   (size_t)cells);
    return *run->grid;
}

// The last index runs along x, and each element is centred on its index.
static void frame_array(const KoshiShape *shape, const double *values, KoshiPicture *picture) {
    picture->grid = (KoshiGrid){.dims = shape->rank, .cells = {1, 1, 1}};
    for (int axis = 0; axis < shape->rank; axis++) {
        picture->grid.cells[axis] = shape->length[shape->rank - 1 - axis];
        picture->grid.from[axis] = -0.5;
        picture->grid.to[axis] = (double)picture->grid.cells[axis] - 0.5;
    }
    picture->axis_names[0] = shape->rank == 1 ? "index" : "second index";
    picture->axis_names[1] = "first index";
    picture->values = values;
}

static void write_caption(const KoshiRun *run, const KoshiGrid *grid, char *caption, size_t size) {
    int used = run->clock->step ? snprintf(caption, size, "t = %g", run->clock->t) : 0;
    int64_t middle = grid->cells[2] / 2;
    if (grid->dims == 3)
        snprintf(caption + used, size - (size_t)used, "%sz = %g", used ? ",  " : "",
                 grid->from[2] + ((double)middle + 0.5) * (grid->to[2] - grid->from[2]) / (double)grid->cells[2]);
}

void koshi_plot_with(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values,
                     KoshiPlotStyle style, bool numbered, KoshiPainter *paint) {
    koshi_settle_device(run);
    koshi_check_items(run, output, values);
    char caption[96] = "", path[PATH_MAX + 32];
    KoshiPicture picture = {.axis_names = {"x", "y"}, .style = style};
    KoshiGrid sampled = {0};
    if (output->items[0].query >= 0)
        sampled = paint(run, output, &picture);
    else
        frame_array(&output->items[0].shape, values[0], &picture);
    write_caption(run, &sampled, caption, sizeof caption);
    picture.caption = *caption ? caption : NULL;
    double since = koshi_seconds();
    KoshiError error;
    KoshiOpenFile *file = koshi_output_file(run, output, name, ".png");
    bool done = koshi_picture_write(file->path, &picture, &error);
    if (done && numbered) {
        snprintf(path, sizeof path, "%.*s_%04lld.png", (int)(strlen(file->path) - strlen(".png")), file->path,
                 (long long)file->count++);
        done = koshi_picture_write(path, &picture, &error);
    }
    run->on_files += koshi_seconds() - since;
    if (!done)
        koshi_fail_with(run, output->site, &error);
}

void koshi_plot(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values,
                KoshiPlotStyle style, bool numbered) {
    koshi_plot_with(run, output, name, values, style, numbered, sample_picture);
}
