// Orders a direction's axes, and finds the plane from which its rays are launched.
#include "ray/rule.h"

// Where a ray starts in its cell: ARGOT's values, off centre so that no ray runs along an edge.
static const double offsets[3] = {0.521212345, 0.508512345, 0.468287655};

static const double tie = 1e-9;

// The layers lie across the axis whose planes it meets most often. Ties go to z, then x.
bool koshi_order_axes(const double rates[3], const bool open[3], int axes[3]) {
    int best = -1;
    for (int k = 0; k < 3; k++) {
        int axis = (k + 2) % 3;
        if (open[axis] && rates[axis] > (best < 0 ? 0 : rates[best] * (1 + tie)))
            best = axis;
    }
    axes[0] = best;
    axes[1] = best == 0;
    axes[2] = best == 2 ? 1 : 2;
    return best >= 0;
}

double koshi_first_plane(const double unit[3], int axis) {
    return unit[axis] < 0 ? offsets[axis] : 1 - offsets[axis];
}
