// What plots of uniform and refined grids share.
#ifndef KOSHI_PLOT_H
#define KOSHI_PLOT_H

#include "run/run.h"

// Every stride[axis]-th cell, from the window's first.
typedef struct {
    KoshiWindow window;
    int64_t stride[3];
} KoshiPlane;

// The middle plane of a 3D grid, or all of a smaller one.
KoshiPlane koshi_choose_plane(const KoshiGrid *grid, KoshiGrid *drawn);

// Fills a picture's grid, values and mask. Gives the grid that they were taken from.
typedef KoshiGrid KoshiPainter(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture);

void koshi_plot_with(KoshiRun *run, const KoshiOutput *output, const char *name, const void *const *values,
                     KoshiPlotStyle style, bool numbered, KoshiPainter *paint);

#endif
