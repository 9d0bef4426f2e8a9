// Chooses a picture's range, colours and ticks.
#include "files/picture_scale.h"

#include "files/common.h"
#include "files/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { VIRIDIS, INFERNO, MAGMA, DIVERGING, GREY, STOPS = 9 };

const char *const koshi_colour_map_names[] = {"viridis", "inferno", "magma", "diverging", "grey", NULL};

// Viridis, inferno and magma are samples of the maps by Smith, van der Walt and Firing (CC0). The other two maps take
// equal steps of lightness in Oklab.
static const uint32_t COLOURS[][STOPS] = {
    [VIRIDIS] = {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725},
    [INFERNO] = {0x000004, 0x210c4a, 0x57106e, 0x8a226a, 0xbc3754, 0xe45a31, 0xf98e09, 0xf9cb35, 0xfcffa4},
    [MAGMA] = {0x000004, 0x1d1147, 0x51127c, 0x832681, 0xb73779, 0xe75263, 0xfc8961, 0xfec488, 0xfcfdbf},
    [DIVERGING] = {0x1f3b82, 0x206abe, 0x4c9ede, 0x99ceed, 0xf7f7f7, 0xecb99d, 0xd77a59, 0xb03f31, 0x751a24},
    [GREY] = {0x0b0b0b, 0x222222, 0x3c3c3c, 0x575757, 0x747474, 0x939393, 0xb2b2b2, 0xd3d3d3, 0xf5f5f5},
};

uint32_t koshi_scale_colour(const KoshiScale *scale, double fraction) {
    double low = scale->low, high = scale->high, value = (1 - fraction) * low + fraction * high;
    if (scale->map == DIVERGING && low <= 0 && high >= 0) { // zero stays white in a lopsided range
        high = fmax(high, -low);
        low = -high;
    }
    double place = fmin(fmax(koshi_fraction(low, high, value), 0), 1) * (STOPS - 1);
    int stop = (int)fmin(place, STOPS - 2);
    uint32_t colour = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double from = COLOURS[scale->map][stop] >> shift & 255, to = COLOURS[scale->map][stop + 1] >> shift & 255;
        colour |= (uint32_t)lround(from + (place - stop) * (to - from)) << shift;
    }
    return colour;
}

static void find_extremes(const KoshiPicture *picture, double *least, double *most) {
    int64_t count = picture->grid.cells[0] * (picture->grid.dims > 1 ? picture->grid.cells[1] : 1);
    double low = INFINITY, high = -INFINITY;
    for (int64_t k = 0; k < count; k++) {
        double value = picture->values[k];
        if (isfinite(value) && !(picture->mask && picture->mask[k])) {
            low = value < low ? value : low;
            high = value > high ? value : high;
        }
    }
    *least = low > high ? 0 : low;
    *most = low > high ? 0 : high;
}

// A slight undershoot does not make a positive quantity signed.
static bool is_signed(double low, double high) {
    return low < 0 && high > 0 && fmin(-low, high) > 0.02 * fmax(-low, high);
}

static bool choose_map(const char *path, const char *name, KoshiScale *scale, KoshiError *error) {
    scale->map = is_signed(scale->low, scale->high) ? DIVERGING : VIRIDIS;
    if (!name)
        return true;
    KoshiNameList names = {0};
    for (scale->map = 0; koshi_colour_map_names[scale->map]; scale->map++) {
        if (strcmp(name, koshi_colour_map_names[scale->map]) == 0)
            return true;
        koshi_name_list_add(&names, koshi_colour_map_names[scale->map]);
    }
    return koshi_bad_data(error, "%s: there is no colour map '%s'; there are: %s", path, name, names.text);
}

static void widen(KoshiScale *scale, double margin) {
    if (isfinite(scale->low - margin))
        scale->low -= margin;
    if (isfinite(scale->high + margin))
        scale->high += margin;
}

bool koshi_scale_choose(const char *path, const KoshiPicture *picture, KoshiScale *scale, KoshiError *error) {
    const KoshiPlotStyle *style = &picture->style;
    double least, most;
    find_extremes(picture, &least, &most);
    *scale = (KoshiScale){.low = least, .high = most};
    if (style->has_range) {
        double low = style->range[0], high = style->range[1];
        if (!(low < high) || !isfinite(low) || !isfinite(high))
            return koshi_bad_data(error, "%s: the range must rise, but it is [%s, %s]", path, KOSHI_BRIEF(low),
                                  KOSHI_BRIEF(high));
        *scale = (KoshiScale){.low = low, .high = high, .has_lower = least < low, .has_higher = high < most};
        return choose_map(path, style->colours, scale, error);
    }
    double size = fmax(fabs(least), fabs(most));
    if (size < 1e-300 || most - least <= 1e-13 * size) // constant, to rounding
        widen(scale, size < 1e-300 ? 1 : size / 10);
    else if (picture->grid.dims == 1)
        widen(scale, most / 20 - least / 20);
    if (!choose_map(path, style->colours, scale, error))
        return false;
    if (picture->grid.dims > 1 && scale->map == DIVERGING && least < 0 && most > 0) {
        scale->high = fmax(scale->high, -scale->low);
        scale->low = -scale->high;
    }
    return true;
}

static double round_step(double least, bool in_degrees) {
    static const double PLAIN[] = {1, 2, 5, 10}, DEGREES[] = {1.5, 3, 6, 9};
    const double *multiples = in_degrees && least > 10 && least <= 90 ? DEGREES : PLAIN;
    double decade = pow(10, floor(log10(least)));
    int k = 0;
    while (k < 3 && multiples[k] * decade < least * (1 - 1e-9))
        k++;
    return multiples[k] * decade;
}

// `largest` is the greatest magnitude on the axis, so that all its ticks are in one notation.
static void format_magnitude(double value, double step, double largest, char number[KOSHI_NUMBER_TEXT]) {
    int exponent = value == 0 ? 0 : (int)floor(log10(value) + 1e-14);
    int digits = (int)fmin(fmax(exponent - floor(log10(step)) + 2, 7), 16);
    bool is_scientific = value != 0 && (largest < 2e-3 || largest >= 1e7);
    koshi_format_digits(is_scientific ? value / pow(10, exponent) : value, digits, number);
    if (is_scientific)
        snprintf(number + strlen(number), KOSHI_NUMBER_TEXT - strlen(number), "e%d", exponent);
}

static void label_tick(double value, double step, double largest, KoshiTickStyle style, char *label, size_t size) {
    if (style == KOSHI_TICKS_EAST)
        value = remainder(value, 360);
    const char *sides = style == KOSHI_TICKS_EAST ? "EW" : "NS";
    char side[2] = {value == 0 || fabs(value) == 180 ? '\0' : sides[value < 0]}, number[KOSHI_NUMBER_TEXT];
    format_magnitude(fabs(value), step, largest, number);
    if (style == KOSHI_TICKS_PLAIN)
        snprintf(label, size, "%s%s", value < 0 ? "\u2212" : "", number);
    else
        snprintf(label, size, "%s\u00b0%s", number, side);
}

KoshiTicks koshi_ticks(double low, double high, double intervals, KoshiTickStyle style) {
    KoshiTicks ticks = {0};
    intervals = fmin(fmax(intervals, 1), KOSHI_MAX_TICKS - 2);
    double step = round_step(high / intervals - low / intervals, style != KOSHI_TICKS_PLAIN);
    double first = ceil(low / step - 1e-9), last = floor(high / step + 1e-9);
    for (; ticks.count < KOSHI_MAX_TICKS && isfinite(first) && ticks.count <= last - first; ticks.count++) {
        double value = (first + ticks.count) * step;
        ticks.fractions[ticks.count] = koshi_fraction(low, high, value);
        label_tick(value, step, fmax(fabs(low), fabs(high)), style, ticks.labels[ticks.count], sizeof ticks.labels[0]);
    }
    return ticks;
}
