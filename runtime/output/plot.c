// plot: a PNG of a cell expression or a host array.
#include "output/plot.h"
#include "output/backlog.h"
#include "output/ledger.h"
#include "run/calls.h"
#include "run/queries.h"
#include "run/turns.h"

#include <stdlib.h>

enum { MOST_PIXELS = 2048 }; // along an axis: a larger grid is thinned

// A job of the backlog.
typedef struct KoshiDrawing {
    KoshiPicture picture;
    KoshiPng png;
    const char *path;
    char numbered[PATH_MAX]; // empty outside a loop
    char caption[96];
    KoshiWindow outlines[]; // then the values and the mask
} KoshiDrawing;

static bool encode_drawing(void *data, KoshiError *error) {
    KoshiDrawing *drawing = data;
    return koshi_picture_encode(drawing->path, &drawing->picture, &drawing->png, error);
}

static bool store_drawing(void *data, KoshiError *error) {
    const KoshiDrawing *drawing = data;
    return koshi_png_save(drawing->path, &drawing->png, error) &&
           (!*drawing->numbered || koshi_png_save(drawing->numbered, &drawing->png, error));
}

static void release_drawing(void *data) {
    free(((KoshiDrawing *)data)->png.bytes);
}

static const KoshiJobKind drawings = {encode_drawing, store_drawing, release_drawing, .encoded_bytes = 10 << 20};

KoshiPictureRoom koshi_picture_room(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture) {
    if (run->ranks->rank)
        return (KoshiPictureRoom){0};
    size_t cells = (size_t)koshi_grid_cells(&picture->grid), outlines = (size_t)picture->outline_count;
    size_t size = sizeof(KoshiDrawing) + outlines * sizeof(KoshiWindow) + cells * (sizeof(double) + sizeof(bool));
    KoshiDrawing *drawing = run->outputs->drawing = koshi_begin_job(run, &drawings, output->site, size);
    double *values = (double *)(drawing->outlines + outlines);
    KoshiPictureRoom room = {values, output->count > 1 ? (bool *)(values + cells) : NULL, drawing->outlines};
    picture->values = room.values;
    picture->mask = room.mask;
    picture->outlines = room.outlines;
    return room;
}

static int axis_across(const KoshiPlotStyle *style) {
    return style->has_slice ? (int)style->slice[0] : 2;
}

static int64_t sliced_cell(const KoshiGrid *grid, const KoshiPlotStyle *style) {
    int axis = axis_across(style);
    double share = style->has_slice ? (style->slice[1] - grid->from[axis]) / (grid->to[axis] - grid->from[axis]) : 0.5;
    return koshi_clamp_int((int64_t)(share * (double)grid->cells[axis] + 1e-9), 0, grid->cells[axis] - 1);
}

static void check_slice(KoshiRun *run, const KoshiOutput *output, const KoshiGrid *grid, const KoshiPlotStyle *style) {
    int axis = axis_across(style);
    double slack = 1e-12 * (grid->to[axis] - grid->from[axis]), place = style->slice[1];
    if (style->has_slice && !(place >= grid->from[axis] - slack && place <= grid->to[axis] + slack))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, output->site,
                   "a slice at %c = %.10g is outside the grid, which runs from %.10g to %.10g", 'x' + axis, place,
                   grid->from[axis], grid->to[axis]);
}

// Only x and y are a longitude and a latitude.
static void take_axes(const KoshiGrid *grid, const int axes[2], int count, KoshiPicture *picture) {
    static const char *const names[] = {"x", "y", "z"};
    picture->grid = *grid;
    picture->grid.dims = count;
    picture->grid.cells[1] = picture->grid.cells[2] = 1;
    for (int k = 0; k < count; k++) {
        picture->grid.cells[k] = grid->cells[axes[k]];
        picture->grid.from[k] = grid->from[axes[k]];
        picture->grid.to[k] = grid->to[axes[k]];
        picture->axis_names[k] = names[axes[k]];
        picture->grid.geographic &= axes[k] == k;
    }
}

KoshiPlane koshi_choose_plane(KoshiRun *run, const KoshiOutput *output, const KoshiGrid *grid, KoshiPicture *picture) {
    int across = axis_across(&picture->style);
    KoshiPlane plane = {{.window.count = {1, 1, 1}, .stride = {1, 1, 1}}, {across == 0, across == 2 ? 1 : 2, across}};
    KoshiWindow *window = &plane.samples.window;
    KoshiGrid *drawn = &picture->grid;
    check_slice(run, output, grid, &picture->style);
    take_axes(grid, plane.axes, grid->dims == 1 ? 1 : 2, picture);
    window->first[across] = sliced_cell(grid, &picture->style);
    for (int k = 0; k < drawn->dims; k++) {
        int axis = plane.axes[k];
        int64_t stride = (grid->cells[axis] - 1) / (grid->dims == 1 ? KOSHI_LONGEST_PLOT : MOST_PIXELS) + 1;
        plane.samples.stride[axis] = stride;
        window->first[axis] = stride / 2;
        drawn->cells[k] = window->count[axis] = grid->cells[axis] / stride;
        if (stride > 1)
            drawn->to[k] = grid->from[axis] + (grid->to[axis] - grid->from[axis]) * (double)(drawn->cells[k] * stride) /
                                                  (double)grid->cells[axis];
    }
    return plane;
}

// As many rows at a time as the slab holds. `values` is NULL on all ranks but the first.
static void sample_plane(KoshiRun *run, int item_query, const KoshiPlane *plane, void *values, KoshiType type) {
    const KoshiQuery *query = &run->model->queries[item_query];
    const KoshiWindow *whole = &plane->samples.window;
    KoshiSamples some = plane->samples;
    int up = plane->axes[1];
    int64_t length = whole->count[plane->axes[0]];
    int64_t most =
        (int64_t)(koshi_domain_of_kernel(run, query->kernel)->slab_size / koshi_type_size(query->type)) / length;
    for (int64_t row = 0; row < whole->count[up]; row += most) {
        some.window.first[up] = whole->first[up] + row * some.stride[up];
        some.window.count[up] = koshi_min_int(most, whole->count[up] - row);
        const void *samples = koshi_sample(run, query, &some);
        double since = koshi_seconds();
        if (values)
            koshi_convert((char *)values + koshi_type_size(type) * (size_t)(row * length), type, samples, query->type,
                          koshi_window_cells(&some.window));
        run->meter->on_files += koshi_seconds() - since; // the first step of drawing
    }
}

KoshiGrid koshi_paint_cells(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture) {
    const KoshiGrid *grid = run->engine->domains[output->domain].grid;
    KoshiPlane plane = koshi_choose_plane(run, output, grid, picture);
    double since = koshi_seconds();
    KoshiPictureRoom room = koshi_picture_room(run, output, picture);
    run->meter->on_files += koshi_seconds() - since;
    sample_plane(run, output->items[0].query, &plane, room.values, KOSHI_F64);
    if (output->count > 1)
        sample_plane(run, output->items[1].query, &plane, room.mask, KOSHI_BOOL);
    return *grid;
}

// The last index runs along x, and each element is centred on its index.
static void frame_array(KoshiRun *run, const KoshiOutput *output, const double *values, KoshiPicture *picture) {
    const KoshiShape *shape = &output->items[0].shape;
    double since = koshi_seconds();
    picture->grid = (KoshiGrid){.dims = shape->rank, .cells = {1, 1, 1}};
    for (int axis = 0; axis < shape->rank; axis++) {
        picture->grid.cells[axis] = shape->length[shape->rank - 1 - axis];
        picture->grid.from[axis] = -0.5;
        picture->grid.to[axis] = (double)picture->grid.cells[axis] - 0.5;
    }
    picture->axis_names[0] = shape->rank == 1 ? "index" : "second index";
    picture->axis_names[1] = "first index";
    double *copy = koshi_picture_room(run, output, picture).values;
    if (copy)
        memcpy(copy, values, sizeof *values * (size_t)koshi_shape_count(shape));
    run->meter->on_files += koshi_seconds() - since;
}

static void write_caption(const KoshiRun *run, const KoshiGrid *grid, const KoshiPlotStyle *style, char *caption,
                          size_t size) {
    int used = run->clock->step ? snprintf(caption, size, "t = %g", run->clock->t) : 0;
    if (grid->dims == 3)
        snprintf(caption + used, size - (size_t)used, "%s%c = %g", used ? ",  " : "", 'x' + axis_across(style),
                 koshi_cell_centre(grid, axis_across(style), sliced_cell(grid, style)));
}

// The model's own faults are found here, so that they stop the run at this statement.
static void submit_drawing(KoshiRun *run, const KoshiOutput *output, const char *name, bool numbered) {
    KoshiDrawing *drawing = run->outputs->drawing;
    double since = koshi_seconds();
    KoshiError error;
    KoshiOpenFile *file = koshi_output_file(run, output, name, ".png");
    if (!koshi_picture_check(file->path, &drawing->picture, &error))
        koshi_fail_with(run->scope, output->site, &error);
    koshi_job_creates(run, drawing->path = file->path);
    if (numbered) {
        koshi_claim_numbered(run, file, output->site, drawing->numbered);
        koshi_job_creates(run, drawing->numbered);
    }
    koshi_submit_job(run);
    run->meter->on_files += koshi_seconds() - since;
}

void koshi_plot(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values,
                KoshiPlotStyle style, bool numbered) {
    koshi_settle_device(run);
    koshi_check_items(run, output, values);
    KoshiFileTime before = koshi_before_files(run);
    KoshiPicture picture = {.axis_names = {"x", "y"}, .style = style};
    KoshiGrid sampled = {0};
    if (output->paint)
        sampled = output->paint(run, output, &picture);
    else
        frame_array(run, output, values[0], &picture);
    if (run->ranks->rank == 0) {
        KoshiDrawing *drawing = run->outputs->drawing;
        *drawing = (KoshiDrawing){.picture = picture};
        write_caption(run, &sampled, &style, drawing->caption, sizeof drawing->caption);
        drawing->picture.caption = *drawing->caption ? drawing->caption : NULL;
        submit_drawing(run, output, name, numbered);
    }
    koshi_meet_after_files(run, before);
}
