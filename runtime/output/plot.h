// What plots of uniform and refined grids share.
#ifndef KOSHI_PLOT_H
#define KOSHI_PLOT_H

#include "run/run.h"

// A slice of a 3D grid, or all of a 1D or 2D grid.
typedef struct {
    KoshiSamples samples;
    int axes[3]; // of the grid: along the picture's rows, along its columns, and across it
} KoshiPlane;

// Gives the picture its grid, and the names of its axes.
KoshiPlane koshi_choose_plane(KoshiRun *run, const KoshiOutput *output, const KoshiGrid *grid, KoshiPicture *picture);

typedef struct {
    double *values;
    bool *mask; // NULL if the plot has none
    KoshiWindow *outlines;
} KoshiPictureRoom;

// Memory for a painter to fill, once the picture has its grid and its count of outlines. Only the first rank gets any.
KoshiPictureRoom koshi_picture_room(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture);

#endif
