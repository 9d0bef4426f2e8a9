// The data on a picture: a map with its colour bar, or a curve.
#include "files/picture.h"

#include <math.h>
#include <stdlib.h>

enum { COAST = 0x4a4844, CURVE = 0x206abe, FEW_POINTS = 40 };

typedef struct {
    int64_t begin, end;
} Cells;

static bool is_blank(const KoshiPicture *picture, int64_t k) {
    return (picture->mask && picture->mask[k]) || !isfinite(picture->values[k]);
}

// The cells whose centres a pixel covers, or else the one that it lies in.
static Cells cells_under(int pixel, int pixels, int64_t cells) {
    double ratio = (double)cells / pixels;
    if (ratio <= 1)
        return (Cells){(int64_t)((pixel + 0.5) * ratio), (int64_t)((pixel + 0.5) * ratio) + 1};
    return (Cells){llround(pixel * ratio), llround((pixel + 1) * ratio)};
}

// NaN where most of the cells are blank.
static double mean_over(const KoshiPicture *picture, Cells x, Cells y) {
    double sum = 0, shown = 0, all = (double)((x.end - x.begin) * (y.end - y.begin));
    for (int64_t j = y.begin; j < y.end; j++)
        for (int64_t k = j * picture->grid.cells[0] + x.begin; k < j * picture->grid.cells[0] + x.end; k++)
            if (!is_blank(picture, k)) {
                sum += picture->values[k] / all;
                shown++;
            }
    return 2 * shown >= all ? sum * (all / shown) : NAN;
}

// Where a pixel's centre lies among the centres of the cells, which count from 0.
static double place_of(int pixel, int pixels, int64_t cells) {
    return fmin(fmax((pixel + 0.5) * (double)cells / pixels - 0.5, 0), (double)(cells - 1));
}

// Interpolates among the cells that are shown, so that land lends the sea no colour. NaN where blank cells weigh more.
static double blend_at(const KoshiPicture *picture, double x, double y) {
    double sum = 0, shown = 0;
    for (int64_t j = (int64_t)y; j <= (int64_t)ceil(y); j++)
        for (int64_t i = (int64_t)x; i <= (int64_t)ceil(x); i++) {
            int64_t k = j * picture->grid.cells[0] + i;
            double weight = (1 - fabs(x - (double)i)) * (1 - fabs(y - (double)j));
            if (!is_blank(picture, k)) {
                sum += weight * picture->values[k];
                shown += weight;
            }
        }
    return 2 * shown >= 1 ? sum / shown : NAN;
}

// Rows count upward. A few cells are a table and keep their edges; many are samples of something smooth.
static double pixel_value(const KoshiPicture *picture, int i, int j, int width, int height) {
    const int64_t *cells = picture->grid.cells;
    if (cells[0] > FEW_POINTS && cells[1] > FEW_POINTS && cells[0] < width && cells[1] < height)
        return blend_at(picture, place_of(i, width, cells[0]), place_of(j, height, cells[1]));
    return mean_over(picture, cells_under(i, width, cells[0]), cells_under(j, height, cells[1]));
}

static bool touches_sea(const double *means, int width, int height, int i, int j) {
    for (int row = j > 0 ? j - 1 : 0; row <= j + 1 && row < height; row++)
        for (int column = i > 0 ? i - 1 : 0; column <= i + 1 && column < width; column++)
            if (!isnan(means[row * width + column]))
                return true;
    return false;
}

// Pixels are set one by one, as cairo's own scaling would blend land into sea, and refuses very long grids.
bool koshi_draw_map(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture, const KoshiScale *scale) {
    int width = (int)box.width * KOSHI_PIXELS, height = (int)box.height * KOSHI_PIXELS;
    cairo_surface_t *surface = cairo_get_target(cairo);
    cairo_surface_flush(surface);
    uint32_t *pixels = (uint32_t *)cairo_image_surface_get_data(surface);
    double *means = calloc((size_t)width * height, sizeof *means);
    bool ok = pixels && means;
    for (int j = 0; ok && j < height; j++)
        for (int i = 0; i < width; i++)
            means[j * width + i] = pixel_value(picture, i, height - 1 - j, width, height);
    int stride = cairo_image_surface_get_stride(surface) / (int)sizeof *pixels;
    int corner = ((int)box.top * stride + (int)box.left) * KOSHI_PIXELS;
    for (int j = 0; ok && j < height; j++)
        for (int i = 0; i < width; i++) {
            uint32_t *pixel = &pixels[corner + j * stride + i];
            if (isnan(means[j * width + i]))
                *pixel = touches_sea(means, width, height, i, j) ? COAST : KOSHI_LAND;
            else
                *pixel = koshi_scale_colour(scale, means[j * width + i]);
            *pixel |= 0xff000000;
        }
    cairo_surface_mark_dirty(surface);
    free(means);
    return ok;
}

// An outline is one pixel wide, in a grey that shows on dark colours and on light ones.
void koshi_draw_outlines(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture) {
    double across = box.width * KOSHI_PIXELS / (double)picture->grid.cells[0],
           up = box.height * KOSHI_PIXELS / (double)picture->grid.cells[1];
    cairo_save(cairo);
    cairo_translate(cairo, box.left, box.top + box.height);
    cairo_scale(cairo, 1.0 / KOSHI_PIXELS, -1.0 / KOSHI_PIXELS);
    for (const KoshiWindow *cells = picture->outlines; cells && cells < picture->outlines + picture->outline_count;
         cells++) {
        double left = round((double)cells->first[0] * across), bottom = round((double)cells->first[1] * up);
        cairo_rectangle(cairo, left + 0.5, bottom + 0.5,
                        round((double)(cells->first[0] + cells->count[0]) * across) - left,
                        round((double)(cells->first[1] + cells->count[1]) * up) - bottom);
    }
    cairo_set_source_rgba(cairo, 0.5, 0.5, 0.5, 0.55);
    cairo_stroke(cairo);
    cairo_restore(cairo);
}

void koshi_draw_colour_bar(cairo_t *cairo, KoshiBox box, const KoshiScale *scale) {
    double right = box.left + box.width, bottom = box.top + box.height, middle = box.left + box.width / 2;
    cairo_pattern_t *gradient = cairo_pattern_create_linear(0, bottom, 0, box.top);
    for (int k = 0; k <= 128; k++) {
        double part = k / 128.0;
        uint32_t colour = koshi_scale_colour(scale, (1 - part) * scale->low + part * scale->high);
        cairo_pattern_add_color_stop_rgb(gradient, part, (colour >> 16) / 255.0, (colour >> 8 & 255) / 255.0,
                                         (colour & 255) / 255.0);
    }
    cairo_move_to(cairo, box.left, box.top);
    cairo_line_to(cairo, middle, box.top - (scale->has_higher ? box.width : 0));
    cairo_line_to(cairo, right, box.top);
    cairo_line_to(cairo, right, bottom);
    cairo_line_to(cairo, middle, bottom + (scale->has_lower ? box.width : 0));
    cairo_line_to(cairo, box.left, bottom);
    cairo_close_path(cairo);
    cairo_set_source(cairo, gradient);
    cairo_fill_preserve(cairo);
    cairo_pattern_destroy(gradient);
    koshi_canvas_colour(cairo, KOSHI_INK);
    cairo_stroke(cairo);
}

// Far values are brought nearer, as cairo's coordinates have 24 bits.
static double height_of(KoshiBox box, const KoshiScale *scale, double value) {
    return box.top + box.height * (1 - fmin(fmax(koshi_fraction(scale->low, scale->high, value), -100), 100));
}

// Where cells outnumber pixels, each pixel shows its lowest and highest value, so that no spike is lost.
static void trace(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture, const KoshiScale *scale) {
    int points = (int)fmin((double)picture->grid.cells[0], box.width * KOSHI_PIXELS);
    for (int point = 0; point < points; point++) {
        Cells cells = cells_under(point, points, picture->grid.cells[0]);
        double x = box.left + (point + 0.5) * box.width / points, least = INFINITY, most = -INFINITY;
        for (int64_t k = cells.begin; k < cells.end; k++)
            if (!is_blank(picture, k)) {
                least = fmin(least, picture->values[k]);
                most = fmax(most, picture->values[k]);
            }
        if (least > most) {
            cairo_new_sub_path(cairo);
            continue;
        }
        cairo_line_to(cairo, x, height_of(box, scale, least));
        cairo_line_to(cairo, x, height_of(box, scale, most));
    }
}

static void shade_blanks(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture) {
    int pixels = (int)box.width * KOSHI_PIXELS;
    koshi_canvas_colour(cairo, KOSHI_LAND);
    for (int i = 0; i < pixels; i++)
        if (isnan(mean_over(picture, cells_under(i, pixels, picture->grid.cells[0]), (Cells){0, 1})))
            cairo_rectangle(cairo, box.left + (double)i / KOSHI_PIXELS, box.top, 1.0 / KOSHI_PIXELS, box.height);
    cairo_fill(cairo);
}

void koshi_draw_curve(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture, const KoshiScale *scale) {
    int64_t count = picture->grid.cells[0];
    cairo_save(cairo);
    cairo_rectangle(cairo, box.left, box.top, box.width, box.height);
    cairo_clip(cairo);
    shade_blanks(cairo, box, picture);
    koshi_canvas_colour(cairo, CURVE);
    cairo_set_line_width(cairo, 2);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    trace(cairo, box, picture, scale);
    cairo_stroke(cairo);
    for (int64_t k = 0; count <= FEW_POINTS && k < count; k++)
        if (!is_blank(picture, k)) {
            cairo_arc(cairo, box.left + ((double)k + 0.5) * box.width / (double)count,
                      height_of(box, scale, picture->values[k]), 3.5, 0, 2 * M_PI);
            cairo_fill(cairo);
        }
    cairo_restore(cairo);
}
