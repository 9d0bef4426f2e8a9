// Lays out a picture, draws its frame and labels, and encodes and saves it.
#include "files/picture.h"

#include "files/common.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MARGIN = 18, LINE = 22, TICK = 4, BAR_GAP = 18, BAR_WIDTH = 14, LEAST_BAR = 140 };
enum { RULING = 0xe4e7eb };

static const KoshiTextStyle TICK_TEXT = {.size = 12, .colour = KOSHI_INK};
static const KoshiTextStyle TITLE_TEXT = {.size = 17, .colour = KOSHI_INK, .room = 720, .bold = true};
static const KoshiTextStyle CAPTION_TEXT = {.size = 13, .colour = KOSHI_FAINT_INK, .room = 720};

// cairo opens each font through one FreeType library, which only one thread may use at a time.
static pthread_mutex_t text_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    const KoshiPicture *picture;
    bool is_map;
    KoshiScale scale;
    KoshiCanvas canvas;
    KoshiTicks x_ticks, y_ticks, bar_ticks;
    char x_label[128], y_label[128];
    KoshiBox plot, bar;
    double width, height;
} Figure;

// A map is true to scale, unless that would leave a sliver.
static KoshiBox plot_size(const KoshiGrid *grid) {
    if (grid->dims == 1)
        return (KoshiBox){.width = 680, .height = 380};
    double aspect = (grid->to[0] - grid->from[0]) / (grid->to[1] - grid->from[1]);
    if (grid->geographic)
        aspect *= fmax(cos((grid->from[1] + grid->to[1]) / 2 * M_PI / 180), 0.1);
    aspect = fmin(fmax(aspect, 1 / 8.0), 10);
    double width = fmin(aspect > 2.5 ? 900 : 720, 600 * aspect);
    return (KoshiBox){.width = round(width), .height = round(width / aspect)};
}

static double widest_label(const Figure *figure, const KoshiTicks *ticks) {
    double widest = 0;
    for (int k = 0; k < ticks->count; k++)
        widest = fmax(widest, koshi_canvas_text_width(&figure->canvas, ticks->labels[k], TICK_TEXT));
    return ceil(widest);
}

static void name_axis(const KoshiPicture *picture, int d, char *label, size_t size) {
    const char *name = picture->axis_names[d], *units = picture->grid.units;
    if (name && !picture->grid.geographic) // ticks in degrees speak for themselves
        snprintf(label, size, "%s%s%s%s", name, units ? " (" : "", units ? units : "", units ? ")" : "");
}

static void choose_ticks(Figure *figure) {
    const KoshiGrid *grid = &figure->picture->grid;
    KoshiTickStyle east = grid->geographic ? KOSHI_TICKS_EAST : KOSHI_TICKS_PLAIN;
    KoshiTickStyle north = grid->geographic ? KOSHI_TICKS_NORTH : KOSHI_TICKS_PLAIN;
    figure->x_ticks = koshi_ticks(grid->from[0], grid->to[0], figure->plot.width / 64, east);
    double spacing = fmax(64, widest_label(figure, &figure->x_ticks) + 16);
    figure->x_ticks = koshi_ticks(grid->from[0], grid->to[0], figure->plot.width / spacing, east);
    double intervals = fmax(figure->plot.height / 48, 4);
    figure->bar_ticks =
        koshi_ticks(figure->scale.low, figure->scale.high, fmin(fmax(intervals, 5), 9), KOSHI_TICKS_PLAIN);
    figure->y_ticks = figure->is_map ? koshi_ticks(grid->from[1], grid->to[1], intervals, north) : figure->bar_ticks;
}

// Places the bar beside the plot, and gives the right edge of its labels.
static double place_bar(Figure *figure) {
    KoshiBox *plot = &figure->plot;
    double height = fmax(plot->height, LEAST_BAR);
    double above = figure->scale.has_higher ? BAR_WIDTH : 0, below = figure->scale.has_lower ? BAR_WIDTH : 0;
    figure->bar = (KoshiBox){plot->left + plot->width + BAR_GAP, plot->top + above, BAR_WIDTH, height - above - below};
    figure->height = plot->top + height + MARGIN;
    plot->top += round((height - plot->height) / 2);
    return figure->bar.left + BAR_WIDTH + 2 * TICK + widest_label(figure, &figure->bar_ticks) +
           (figure->picture->style.label ? LINE : 0);
}

static void lay_out(Figure *figure) {
    const KoshiPicture *picture = figure->picture;
    KoshiBox *plot = &figure->plot;
    *plot = plot_size(&picture->grid);
    choose_ticks(figure);
    name_axis(picture, 0, figure->x_label, sizeof figure->x_label);
    if (figure->is_map)
        name_axis(picture, 1, figure->y_label, sizeof figure->y_label);
    else if (picture->style.label)
        snprintf(figure->y_label, sizeof figure->y_label, "%s", picture->style.label);
    double overhang = ceil(widest_label(figure, &figure->x_ticks) / 2);
    plot->left =
        MARGIN + fmax((*figure->y_label ? LINE : 0) + widest_label(figure, &figure->y_ticks) + 2 * TICK, overhang);
    plot->top = MARGIN + (picture->style.title ? LINE + 4 : 0) + (picture->caption ? LINE : 0) + 2;
    double right = figure->is_map ? place_bar(figure) : plot->left + plot->width + overhang;
    right = fmax(right, plot->left + ceil(koshi_canvas_text_width(&figure->canvas, picture->style.title, TITLE_TEXT)));
    right = fmax(right, plot->left + ceil(koshi_canvas_text_width(&figure->canvas, picture->caption, CAPTION_TEXT)));
    figure->width = right + MARGIN;
    figure->height = fmax(figure->height, plot->top + plot->height + LINE * (*figure->x_label ? 2 : 1) + MARGIN - 4);
}

static void draw_line(cairo_t *cairo, double x, double y, double across, double down, uint32_t colour) {
    koshi_canvas_colour(cairo, colour);
    cairo_move_to(cairo, round(x * KOSHI_PIXELS) / KOSHI_PIXELS, round(y * KOSHI_PIXELS) / KOSHI_PIXELS);
    cairo_rel_line_to(cairo, across, down);
    cairo_stroke(cairo);
}

static void draw_ruling(const Figure *figure) {
    KoshiBox plot = figure->plot;
    for (int k = 0; k < figure->x_ticks.count; k++)
        draw_line(figure->canvas.cairo, plot.left + figure->x_ticks.fractions[k] * plot.width, plot.top, 0, plot.height,
                  RULING);
    for (int k = 0; k < figure->y_ticks.count; k++)
        draw_line(figure->canvas.cairo, plot.left, plot.top + (1 - figure->y_ticks.fractions[k]) * plot.height,
                  plot.width, 0, RULING);
}

// The ticks go on the box's left side (-1) or its right (1).
static void draw_side_ticks(const Figure *figure, const KoshiTicks *ticks, KoshiBox box, int side) {
    KoshiTextStyle style = TICK_TEXT;
    style.align = side < 0;
    for (int k = 0; k < ticks->count; k++) {
        double x = side < 0 ? box.left : box.left + box.width, y = box.top + (1 - ticks->fractions[k]) * box.height;
        draw_line(figure->canvas.cairo, x, y, side * TICK, 0, KOSHI_INK);
        koshi_canvas_text(&figure->canvas, ticks->labels[k], x + 2 * side * TICK, y, style);
    }
}

static void draw_axes(const Figure *figure) {
    KoshiBox plot = figure->plot;
    KoshiTextStyle centred = TICK_TEXT;
    centred.align = 0.5;
    koshi_canvas_colour(figure->canvas.cairo, KOSHI_INK);
    cairo_rectangle(figure->canvas.cairo, plot.left - 0.5, plot.top - 0.5, plot.width + 1, plot.height + 1);
    cairo_stroke(figure->canvas.cairo);
    for (int k = 0; k < figure->x_ticks.count; k++) {
        double x = plot.left + figure->x_ticks.fractions[k] * plot.width, y = plot.top + plot.height;
        draw_line(figure->canvas.cairo, x, y, 0, TICK, KOSHI_INK);
        koshi_canvas_text(&figure->canvas, figure->x_ticks.labels[k], x, y + TICK + 10, centred);
    }
    draw_side_ticks(figure, &figure->y_ticks, plot, -1);
}

static void draw_labels(const Figure *figure) {
    const KoshiPicture *picture = figure->picture;
    const KoshiCanvas *canvas = &figure->canvas;
    KoshiBox plot = figure->plot;
    double middle = plot.top + plot.height / 2;
    koshi_canvas_text(canvas, picture->style.title, plot.left, MARGIN + 8, TITLE_TEXT);
    koshi_canvas_text(canvas, picture->caption, plot.left, MARGIN + 6 + (picture->style.title ? LINE + 4 : 0),
                      CAPTION_TEXT);
    KoshiTextStyle label = {.size = 13, .colour = KOSHI_INK, .align = 0.5, .room = plot.width + 2 * plot.left};
    koshi_canvas_text(canvas, figure->x_label, plot.left + plot.width / 2, plot.top + plot.height + LINE + 13, label);
    label.vertical = true;
    label.room = fmax(plot.height, LEAST_BAR) + MARGIN;
    koshi_canvas_text(canvas, figure->y_label, MARGIN + 5, middle, label);
    if (figure->is_map) {
        double x = figure->bar.left + BAR_WIDTH + 2 * TICK + widest_label(figure, &figure->bar_ticks) + LINE - 6;
        koshi_canvas_text(canvas, picture->style.label, x, middle, label);
    }
}

static bool draw(const Figure *figure) {
    cairo_t *cairo = figure->canvas.cairo;
    koshi_canvas_colour(cairo, 0xffffff);
    cairo_paint(cairo);
    cairo_set_line_width(cairo, 1);
    if (figure->is_map) {
        if (!koshi_draw_map(cairo, figure->plot, figure->picture, &figure->scale))
            return false;
        koshi_draw_colour_bar(cairo, figure->bar, &figure->scale);
    } else {
        draw_ruling(figure);
        koshi_draw_curve(cairo, figure->plot, figure->picture, &figure->scale);
    }
    koshi_draw_outlines(cairo, figure->plot, figure->picture);
    pthread_mutex_lock(&text_lock);
    if (figure->is_map)
        draw_side_ticks(figure, &figure->bar_ticks, figure->bar, 1);
    draw_axes(figure);
    draw_labels(figure);
    pthread_mutex_unlock(&text_lock);
    return cairo_status(cairo) == CAIRO_STATUS_SUCCESS;
}

static cairo_t *new_page(double width, double height) {
    cairo_surface_t *surface =
        cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)width * KOSHI_PIXELS, (int)height * KOSHI_PIXELS);
    cairo_t *cairo = cairo_create(surface);
    cairo_surface_destroy(surface);
    cairo_scale(cairo, KOSHI_PIXELS, KOSHI_PIXELS);
    return cairo;
}

// The picture is written beside its place and renamed, so that a viewer never sees a part of it.
bool koshi_png_save(const char *path, const KoshiPng *png, KoshiError *error) {
    char partial[PATH_MAX + KOSHI_NUMBER_TEXT];
    snprintf(partial, sizeof partial, "%s.%d.part", path, (int)gettid());
    FILE *file = fopen(partial, "we");
    if (!file)
        return koshi_files_cannot_write(path, strerror(errno), error);
    bool written = fwrite(png->bytes, 1, png->size, file) == png->size;
    if (fclose(file) == 0 && written && rename(partial, path) == 0)
        return true;
    koshi_files_cannot_write(path, strerror(errno), error);
    unlink(partial);
    return false;
}

static bool can_be_drawn(const KoshiGrid *grid) {
    bool ok = grid->dims == 1 || grid->dims == 2;
    for (int d = 0; ok && d < grid->dims; d++)
        ok = grid->cells[d] > 0 && grid->from[d] < grid->to[d] && isfinite(grid->to[d] - grid->from[d]);
    return ok;
}

// The style is judged as that of a picture with no cells.
bool koshi_picture_check(const char *path, const KoshiPicture *picture, KoshiError *error) {
    if (!can_be_drawn(&picture->grid))
        return koshi_bad_data(error, "%s: a picture needs values along one or two rising axes", path);
    return koshi_scale_choose(path, &(KoshiPicture){.style = picture->style}, &(KoshiScale){0}, error);
}

bool koshi_picture_encode(const char *path, const KoshiPicture *picture, KoshiPng *png, KoshiError *error) {
    Figure figure = {.picture = picture, .is_map = picture->grid.dims == 2};
    if (!koshi_scale_choose(path, picture, &figure.scale, error))
        return false;
    pthread_mutex_lock(&text_lock);
    figure.canvas = (KoshiCanvas){new_page(1, 1), koshi_canvas_finds_fonts()}; // to measure text on
    lay_out(&figure);
    cairo_destroy(figure.canvas.cairo);
    pthread_mutex_unlock(&text_lock);
    figure.canvas.cairo = new_page(figure.width, figure.height);
    bool ok = draw(&figure) && koshi_png_encode(cairo_get_target(figure.canvas.cairo), png);
    pthread_mutex_lock(&text_lock);
    cairo_destroy(figure.canvas.cairo);
    pthread_mutex_unlock(&text_lock);
    return ok || koshi_files_no_memory(path, error);
}
