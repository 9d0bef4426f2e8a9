// Boxes of cells, which are gone through in bounded parts.
#include "files/files.h"
#include "koshi_math.h"

int64_t koshi_window_cells(const KoshiWindow *window) {
    return window->count[0] * window->count[1] * window->count[2];
}

// Windows are whole rows or planes where they can be, so each is one stretch of a dense array.
bool koshi_next_window(KoshiWindow whole, int64_t most_cells, KoshiWindow *window) {
    bool carries = window->count[0] > 0, is_first = !carries;
    for (int axis = 0; axis < 3; most_cells /= whole.count[axis++]) {
        int64_t size = koshi_clamp_int(most_cells, 1, whole.count[axis]), end = whole.first[axis] + whole.count[axis];
        window->first[axis] += carries ? size : 0;
        carries &= window->first[axis] >= end;
        if (is_first || carries)
            window->first[axis] = whole.first[axis];
        window->count[axis] = koshi_min_int(size, end - window->first[axis]);
    }
    return !carries;
}
