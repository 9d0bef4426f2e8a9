// From values to colours and ticks. None of this needs cairo.
#ifndef KOSHI_PICTURE_SCALE_H
#define KOSHI_PICTURE_SCALE_H

#include "files/files.h"

typedef struct {
    double low, high;
    bool has_lower, has_higher; // values beyond the range
    int map;                    // in koshi_colour_map_names
} KoshiScale;

// The range of a map's colours or of a curve's vertical axis.
bool koshi_scale_choose(const char *path, const KoshiPicture *picture, KoshiScale *scale, KoshiError *error);
// The colour at a fraction of the range, as 0xRRGGBB.
uint32_t koshi_scale_colour(const KoshiScale *scale, double fraction);

// 0 at `low` and 1 at `high`. The halves keep the largest doubles from overflowing.
static inline double koshi_fraction(double low, double high, double value) {
    return (value / 2 - low / 2) / (high / 2 - low / 2);
}

enum { KOSHI_MAX_TICKS = 16 };

typedef enum { KOSHI_TICKS_PLAIN, KOSHI_TICKS_EAST, KOSHI_TICKS_NORTH } KoshiTickStyle;

typedef struct {
    int count;
    double fractions[KOSHI_MAX_TICKS];
    char labels[KOSHI_MAX_TICKS][KOSHI_NUMBER_TEXT + 8];
} KoshiTicks;

// Round values from `low` to `high`, with at most `intervals` steps across the range.
KoshiTicks koshi_ticks(double low, double high, double intervals, KoshiTickStyle style);

#endif
