// The launch rule of ART (Tanaka et al. 2015). The runtime lists segments by it, and the compiler's estimates count
// them.
#ifndef KOSHI_RAY_RULE_H
#define KOSHI_RAY_RULE_H

#include <stdbool.h>

enum { KOSHI_CLASSES = 24 }; // of directions that share their axes and their signs

// Puts the grid's axes in a direction's order: through the layers, along a row, across the rows. `rates` says how often
// it meets the planes of each, and `open` which have sides. False if it meets no side.
bool koshi_order_axes(const double rates[3], const bool open[3], int axes[3]);

// From a ray's start, in cells in the direction of travel.
double koshi_first_plane(const double unit[3], int axis);

static inline int koshi_class_of(const double unit[3], const int axes[3]) {
    return 8 * axes[0] + 4 * (unit[2] < 0) + 2 * (unit[1] < 0) + (unit[0] < 0);
}

#endif
