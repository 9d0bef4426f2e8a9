// A file of frames, as the code that defines its variables and the code that fills them share it.
#ifndef KOSHI_FRAMES_H
#define KOSHI_FRAMES_H

#include "files/common.h"

#include <netcdf.h>

typedef struct {
    int id; // on the grid, that of the first element; the others follow
    KoshiType type;
    KoshiShape shape;
} KoshiFrameVariable;

struct KoshiFrames {
    char *path;
    int file;       // libnetcdf's, which has the file only until its header is known; else -1
    int descriptor; // from then on; else -1
    bool is_wide;   // in the CDF-5 format, which has 64-bit ints and counts
    int dims;
    int dimensions[4]; // time, then the axes with x last
    int axes[3], time, step;
    int64_t cells[3];
    int64_t *starts, frame_bytes; // each variable's offset in the first frame, and the distance to the next
    int64_t ended;
    bool is_in_frame;
    KoshiFrameVariable variables[];
};

static inline bool koshi_frames_check(const KoshiFrames *frames, int status, KoshiError *error) {
    return status == NC_NOERR || koshi_files_cannot_write(frames->path, nc_strerror(status), error);
}

// Writes the header and the axes of a new file. `grid` is NULL in a model that has none.
bool koshi_frames_define(KoshiFrames *frames, const char *title, const KoshiGrid *grid, const KoshiVariable *variables,
                         int count, KoshiError *error);

#endif
