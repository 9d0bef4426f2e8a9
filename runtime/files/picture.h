// The parts of a picture. Lengths are in points, of KOSHI_PIXELS pixels each.
#ifndef KOSHI_PICTURE_H
#define KOSHI_PICTURE_H

#include "files/picture_scale.h"

#include <cairo.h>

enum { KOSHI_PIXELS = 2, KOSHI_INK = 0x24292f, KOSHI_FAINT_INK = 0x57606a, KOSHI_LAND = 0xcfcbc2 };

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

// False if memory runs out.
bool koshi_draw_map(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture, const KoshiScale *scale);
void koshi_draw_curve(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture, const KoshiScale *scale);
void koshi_draw_outlines(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture);
// `box` is the bar without its pointed ends.
void koshi_draw_colour_bar(cairo_t *cairo, KoshiBox box, const KoshiScale *scale);

#endif
