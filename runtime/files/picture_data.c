// The data that cairo draws on a picture: a curve, the outlines of blocks, and a map's colour bar.
#include "files/picture.h"

enum { CURVE = 0x206abe };

KoshiCellRange koshi_cells_under(int pixel, int pixels, int64_t cells) {
    double ratio = (double)cells / pixels;
    if (ratio <= 1)
        return (KoshiCellRange){(int64_t)((pixel + 0.5) * ratio), (int64_t)((pixel + 0.5) * ratio) + 1};
    return (KoshiCellRange){llround(pixel * ratio), llround((pixel + 1) * ratio)};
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
        uint32_t colour = koshi_scale_colour(scale, part);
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
        KoshiCellRange cells = koshi_cells_under(point, points, picture->grid.cells[0]);
        double x = box.left + (point + 0.5) * box.width / points, least = INFINITY, most = -INFINITY;
        for (int64_t k = cells.begin; k < cells.end; k++)
            if (!koshi_is_blank(picture, k)) {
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

static bool is_mostly_blank(const KoshiPicture *picture, KoshiCellRange cells) {
    int64_t blanks = 0;
    for (int64_t k = cells.begin; k < cells.end; k++)
        blanks += koshi_is_blank(picture, k);
    return 2 * blanks > cells.end - cells.begin;
}

static void shade_blanks(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture) {
    int pixels = (int)box.width * KOSHI_PIXELS;
    koshi_canvas_colour(cairo, KOSHI_LAND);
    for (int i = 0; i < pixels; i++)
        if (is_mostly_blank(picture, koshi_cells_under(i, pixels, picture->grid.cells[0])))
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
    for (int64_t k = 0; count <= KOSHI_FEW_POINTS && k < count; k++)
        if (!koshi_is_blank(picture, k)) {
            cairo_arc(cairo, box.left + ((double)k + 0.5) * box.width / (double)count,
                      height_of(box, scale, picture->values[k]), 3.5, 0, 2 * M_PI);
            cairo_fill(cairo);
        }
    cairo_restore(cairo);
}
