// The parts of a picture. Lengths are in points, of KOSHI_PIXELS pixels each.
#ifndef KOSHI_PICTURE_H
#define KOSHI_PICTURE_H

#include "files/picture_scale.h"

#include <cairo.h>
#include <math.h>

enum { KOSHI_PIXELS = 2, KOSHI_INK = 0x24292f, KOSHI_FAINT_INK = 0x57606a, KOSHI_LAND = 0xcfcbc2 };
enum { KOSHI_FEW_POINTS = 40 }; // along an axis; so few are shown one by one

typedef struct {
    double left, top, width, height;
} KoshiBox;

typedef struct {
    cairo_t *cairo;
    bool has_fonts; // else cairo's built-in strokes serve, which cover ASCII
} KoshiCanvas;

typedef struct {
    double size;
    uint32_t colour;
    double align; // 0: the point is the text's left end; 1: its right end
    double room;  // longer text is made smaller; 0 for no limit
    bool bold;
    bool vertical;
} KoshiTextStyle;

bool koshi_canvas_finds_fonts(void);
void koshi_canvas_colour(cairo_t *cairo, uint32_t colour);
double koshi_canvas_text_width(const KoshiCanvas *canvas, const char *text, KoshiTextStyle style);
// `y` is the height of the middle of a digit. NULL draws nothing.
void koshi_canvas_text(const KoshiCanvas *canvas, const char *text, double x, double y, KoshiTextStyle style);

typedef struct {
    int64_t begin, end;
} KoshiCellRange;

// The cells whose centres a pixel covers, or else the one that it lies in.
KoshiCellRange koshi_cells_under(int pixel, int pixels, int64_t cells);

static inline bool koshi_is_blank(const KoshiPicture *picture, int64_t cell) {
    return (picture->mask && picture->mask[cell]) || !isfinite(picture->values[cell]);
}

static inline uint32_t *koshi_page_row(cairo_surface_t *page, int row) {
    return (uint32_t *)(cairo_image_surface_get_data(page) + (ptrdiff_t)row * cairo_image_surface_get_stride(page));
}

// These two give false if memory runs out.
bool koshi_png_encode(cairo_surface_t *page, KoshiPng *png);
bool koshi_draw_map(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture, const KoshiScale *scale);

void koshi_draw_curve(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture, const KoshiScale *scale);
void koshi_draw_outlines(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture);
// `box` is the bar without its pointed ends.
void koshi_draw_colour_bar(cairo_t *cairo, KoshiBox box, const KoshiScale *scale);

#endif
