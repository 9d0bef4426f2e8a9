// What plots of uniform and refined grids share.
#ifndef KOSHI_PLOT_H
#define KOSHI_PLOT_H

#include "run/run.h"

// The middle plane of a 3D grid, or all of a 1D or 2D grid.
KoshiSamples koshi_choose_plane(const KoshiGrid *grid, KoshiGrid *drawn);

typedef struct {
    double *values;
    bool *mask; // NULL if the plot has none
    KoshiWindow *outlines;
} KoshiPictureRoom;

// Memory for a painter to fill, once the picture has its grid and its count of outlines. Only the first rank gets any.
KoshiPictureRoom koshi_picture_room(KoshiRun *run, const KoshiOutput *output, KoshiPicture *picture);

#endif
