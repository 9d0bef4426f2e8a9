// plot: a PNG of a cell expression or a host array.
#include "output/plot.h"
#include "output/ledger.h"
#include "run/calls.h"
#include "run/queries.h"
#include "run/turns.h"

enum { MOST_PIXELS = 2048 }; // along an axis: a larger grid is thinned

KoshiSamples koshi_choose_plane(const KoshiGrid *grid, KoshiGrid *drawn) {
    KoshiSamples plane = {.window = {.first = {0, 0, grid->cells[2] / 2}, .count = {1, 1, 1}}, .stride = {1, 1, 1}};
    *drawn = *grid;
    drawn->dims = grid->dims == 1 ? 1 : 2;
    drawn->cells[2] = 1;
    for (int axis = 0; axis < drawn->dims; axis++) {
        int64_t stride = (grid->cells[axis] - 1) / (grid->dims == 1 ? KOSHI_LONGEST_PLOT : MOST_PIXELS) + 1;
        plane.stride[axis] = stride;
        plane.window.first[axis] = stride / 2;
        drawn->cells[axis] = plane.window.count[axis] = grid->cells[axis] / stride;
        if (stride > 1)
            drawn->to[axis] = grid->from[axis] + (grid->to[axis] - grid->from[axis]) *
                                                     (double)(drawn->cells[axis] * stride) / (double)grid->cells[axis];
    }
    return plane;
}

// As many rows at a time as the slab holds. `values` is NULL on all ranks but the first.
static void sample_plane(KoshiRun *run, int item_query, const KoshiSamples *plane, void *values, KoshiType type) {
    const KoshiQuery *query = &run->model->queries[item_query];
    KoshiSamples some = *plane;
    KoshiWindow *rows = &some.window;
    int64_t most = (int64_t)(koshi_domain_of_kernel(run, query->kernel)->slab_size / koshi_type_size(query->type)) /
                   rows->count[0];
    for (int64_t row = 0; row < plane->window.count[1]; row += most) {
        rows->first[1] = plane->window.first[1] + row * plane->stride[1];
        rows->count[1] = koshi_min_int(most, plane->window.count[1] - row);
        const void *samples = koshi_sample(run, query, &some);
        double since = koshi_seconds();
        for (int64_t k = 0; values && k < koshi_window_cells(rows); k++)
            koshi_set_number(values, type, row * rows->count[0] + k, koshi_number_at(samples, query->type, k));
        run->meter->on_files += koshi_seconds() - since; // the first step of drawing
    }
}

KoshiGrid koshi_paint_cells(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture) {
    const KoshiGrid *grid = run->engine->domains[output->domain].grid;
    KoshiSamples plane = koshi_choose_plane(grid, &picture->grid);
    size_t cells = (size_t)koshi_window_cells(&plane.window);
    double *values = run->ranks->rank
                         ? NULL
                         : koshi_reserve(run->scope, &run->outputs->pixels, cells * (sizeof(double) + sizeof(bool)));
    picture->values = values;
    picture->mask = values && output->count > 1 ? (bool *)(values + cells) : NULL;
    sample_plane(run, output->items[0].query, &plane, values, KOSHI_F64);
    if (output->count > 1)
        sample_plane(run, output->items[1].query, &plane, (bool *)picture->mask, KOSHI_BOOL);
    return *grid;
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
    if (grid->dims == 3)
        snprintf(caption + used, size - (size_t)used, "%sz = %g", used ? ",  " : "",
                 koshi_cell_centre(grid, 2, grid->cells[2] / 2));
}

static void draw(KoshiRun *run, const KoshiOutput *output, const char *name, const KoshiPicture *picture,
                 bool numbered) {
    char path[PATH_MAX];
    double since = koshi_seconds();
    KoshiError error;
    KoshiOpenFile *file = koshi_output_file(run, output, name, ".png");
    bool done = koshi_picture_write(file->path, picture, &error);
    if (done && numbered) {
        koshi_claim_numbered(run, file, output->site, path);
        done = koshi_picture_write(path, picture, &error);
    }
    koshi_end_file_step(run, output, since, done, &error);
}

void koshi_plot(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values,
                KoshiPlotStyle style, bool numbered) {
    koshi_settle_device(run);
    koshi_check_items(run, output, values);
    KoshiFileTime before = koshi_before_files(run);
    char caption[96] = "";
    KoshiPicture picture = {.axis_names = {"x", "y"}, .style = style};
    KoshiGrid sampled = {0};
    if (output->paint)
        sampled = output->paint(run, output, &picture);
    else
        frame_array(&output->items[0].shape, values[0], &picture);
    write_caption(run, &sampled, caption, sizeof caption);
    picture.caption = *caption ? caption : NULL;
    if (run->ranks->rank == 0)
        draw(run, output, name, &picture, numbered);
    koshi_meet_after_files(run, before);
}
