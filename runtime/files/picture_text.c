// Text on a picture, with or without fonts.
#include "files/picture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_TEXT = 512 };

// Fontconfig complains on standard error when it has no configuration, so it is not asked then.
static bool fontconfig_is_set_up(void) {
    const char *chosen = getenv("FONTCONFIG_FILE");
    if (chosen)
        return access(chosen, R_OK) == 0;
    return access("/etc/fonts/fonts.conf", R_OK) == 0 || access("/usr/local/etc/fonts/fonts.conf", R_OK) == 0;
}

bool koshi_canvas_finds_fonts(void) {
    if (!fontconfig_is_set_up())
        return false;
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, 1);
    cairo_t *cairo = cairo_create(surface);
    cairo_text_extents_t extents = {0};
    cairo_select_font_face(cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_text_extents(cairo, "0", &extents);
    bool found = cairo_status(cairo) == CAIRO_STATUS_SUCCESS && extents.width > 0 &&
                 cairo_scaled_font_get_type(cairo_get_scaled_font(cairo)) != CAIRO_FONT_TYPE_USER;
    cairo_destroy(cairo);
    cairo_surface_destroy(surface);
    return found;
}

void koshi_canvas_colour(cairo_t *cairo, uint32_t colour) {
    cairo_set_source_rgb(cairo, (colour >> 16 & 255) / 255.0, (colour >> 8 & 255) / 255.0, (colour & 255) / 255.0);
}

static void reduce_to_ascii(const char *text, char shown[LONGEST_TEXT]) {
    size_t length = 0;
    for (; *text && length + 1 < LONGEST_TEXT; text++) {
        unsigned char byte = *text;
        if (strncmp(text, "\u2212", 3) == 0)
            shown[length++] = '-';
        else if (byte < 0x80)
            shown[length++] = byte < ' ' ? ' ' : *text;
        else if (byte >= 0xc0 && strncmp(text, "\u00b0", 2) != 0)
            shown[length++] = '?';
    }
    shown[length] = '\0';
}

// Text that cairo does not take for UTF-8 would spoil the canvas for good. It checks a font's name in the same way,
// and there a refusal does no harm.
static bool cairo_accepts(const char *text) {
    cairo_font_face_t *face = cairo_toy_font_face_create(text, CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    bool accepted = cairo_font_face_status(face) == CAIRO_STATUS_SUCCESS;
    cairo_font_face_destroy(face);
    return accepted;
}

// Selects the font, and gives the text as it can be shown.
static const char *prepare(const KoshiCanvas *canvas, const char *text, KoshiTextStyle style,
                           char ascii[LONGEST_TEXT]) {
    cairo_select_font_face(canvas->cairo, canvas->has_fonts ? "sans-serif" : "@cairo:sans", CAIRO_FONT_SLANT_NORMAL,
                           style.bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(canvas->cairo, style.size);
    if (canvas->has_fonts && cairo_accepts(text))
        return text;
    reduce_to_ascii(text, ascii);
    return ascii;
}

static double natural_width(const KoshiCanvas *canvas, const char *text, KoshiTextStyle style) {
    char ascii[LONGEST_TEXT];
    cairo_text_extents_t extents = {0};
    cairo_text_extents(canvas->cairo, prepare(canvas, text, style, ascii), &extents);
    return extents.x_advance;
}

double koshi_canvas_text_width(const KoshiCanvas *canvas, const char *text, KoshiTextStyle style) {
    return text ? fmin(natural_width(canvas, text, style), style.room > 0 ? style.room : INFINITY) : 0;
}

void koshi_canvas_text(const KoshiCanvas *canvas, const char *text, double x, double y, KoshiTextStyle style) {
    if (!text)
        return;
    cairo_t *cairo = canvas->cairo;
    char ascii[LONGEST_TEXT];
    double width = natural_width(canvas, text, style);
    double shrink = style.room > 0 && width > style.room ? fmax(style.room / width, 0.4) : 1;
    cairo_save(cairo);
    cairo_translate(cairo, x, y);
    cairo_rotate(cairo, style.vertical ? -M_PI / 2 : 0);
    cairo_scale(cairo, shrink, shrink);
    cairo_move_to(cairo, -style.align * width, 0.36 * style.size);
    koshi_canvas_colour(cairo, style.colour);
    cairo_text_path(cairo, prepare(canvas, text, style, ascii)); // as outlines, which no display's settings change
    cairo_fill(cairo);
    cairo_restore(cairo);
}
