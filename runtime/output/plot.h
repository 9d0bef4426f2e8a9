// What plots of uniform and refined grids share.
#ifndef KOSHI_PLOT_H
#define KOSHI_PLOT_H

#include "run/run.h"

// The middle plane of a 3D grid, or all of a 1D or 2D grid.
KoshiSamples koshi_choose_plane(const KoshiGrid *grid, KoshiGrid *drawn);

#endif
