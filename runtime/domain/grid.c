// Grids, and windows on them.
#include "domain/domain.h"

int64_t koshi_grid_cells(const KoshiGrid *grid) {
    return grid->cells[0] * grid->cells[1] * grid->cells[2];
}

const char *koshi_cells_text(const KoshiGrid *grid, char text[80]) {
    for (int axis = 0, used = 0; axis < grid->dims; axis++)
        used += sprintf(text + used, "%s%lld", axis ? " x " : "", (long long)grid->cells[axis]);
    return text;
}

KoshiGrid koshi_grid_at_level(const KoshiGrid *grid, int level) {
    KoshiGrid finer = *grid;
    for (int axis = 0; axis < grid->dims; axis++)
        finer.cells[axis] <<= level;
    return finer;
}

KoshiWindow koshi_whole_window(const KoshiGrid *grid) {
    return (KoshiWindow){.count = {grid->cells[0], grid->cells[1], grid->cells[2]}};
}
