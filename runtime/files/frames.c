// Frames as classic netCDF. Unlike HDF5 it takes no lock and has no index to corrupt: a frame is appended, and then the
// count in the header goes up. GDAL reads the 64-bit offset format, but not CDF-5, so CDF-5 serves only where one
// variable of a frame is too large for 64-bit offsets.
#include "files/frames.h"

#include "files/netcdf_path.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VERSION_OFFSET = 3, RECORD_COUNT_OFFSET = 4 };

static const int64_t MOST_NARROW_BYTES = UINT32_MAX - 3, MOST_EXACT_INT = (int64_t)1 << 53;

static bool needs_wide_format(const KoshiGrid *grid, const KoshiVariable *variables, int count) {
    int64_t cells = 1;
    bool is_needed = false;
    for (int d = 0; grid && d < grid->dims; d++) {
        cells *= grid->cells[d];
        is_needed |= grid->cells[d] * 8 > MOST_NARROW_BYTES;
    }
    for (int k = 0; k < count; k++) {
        KoshiType type = variables[k].type;
        int bytes = type == KOSHI_BOOL ? 1 : type == KOSHI_I32 || type == KOSHI_F32 ? 4 : 8;
        is_needed |=
            bytes * (variables[k].on_grid ? cells : koshi_shape_count(&variables[k].shape)) > MOST_NARROW_BYTES;
    }
    return is_needed;
}

static bool open_file(KoshiFrames *frames, bool is_new, KoshiError *error) {
    int file,
        status = is_new ? koshi_nc_create_path(frames->path, frames->is_wide ? NC_64BIT_DATA : NC_64BIT_OFFSET, &file)
                        : koshi_nc_open_path(frames->path, NC_WRITE, &file);
    if (!koshi_frames_check(frames, status, error))
        return false;
    frames->file = file;
    return koshi_frames_check(frames, nc_set_fill(file, NC_NOFILL, &(int){0}), error);
}

static bool create_file(KoshiFrames *frames, KoshiError *error) {
    struct stat about;
    if (stat(frames->path, &about) == 0 && !S_ISREG(about.st_mode))
        return koshi_files_cannot_write(frames->path, "it is not a plain file", error);
    return open_file(frames, true, error);
}

static void abandon(KoshiFrames *frames) {
    if (frames && frames->file >= 0)
        nc_abort(frames->file);
    if (frames)
        free(frames->path);
    free(frames);
}

static KoshiFrames *allocate(const char *path, int dims, const KoshiVariable *variables, int count, KoshiError *error) {
    KoshiFrames *frames = calloc(1, sizeof *frames + count * sizeof *frames->variables);
    if (frames) {
        frames->file = -1;
        frames->path = strdup(path);
        frames->dims = dims;
        for (int k = 0; k < count; k++)
            frames->variables[k] = (KoshiFrameVariable){.type = variables[k].type, .shape = variables[k].shape};
    }
    if (frames && frames->path)
        return frames;
    abandon(frames);
    koshi_files_no_memory(path, error);
    return NULL;
}

KoshiFrames *koshi_frames_create(const char *path, const char *title, const KoshiGrid *grid,
                                 const KoshiVariable *variables, int count, KoshiError *error) {
    KoshiFrames *frames = allocate(path, grid ? grid->dims : 0, variables, count, error);
    if (!frames)
        return NULL;
    frames->is_wide = needs_wide_format(grid, variables, count);
    if (create_file(frames, error) && koshi_frames_define(frames, title, grid, variables, count, error))
        return frames;
    if (frames->file >= 0) // It has no header, so nothing could open it.
        unlink(path);
    abandon(frames);
    return NULL;
}

// libnetcdf counts a frame that was begun, and has no call to take one back; its gaps would read as zeros.
static bool keep_only_ended(const KoshiFrames *frames, KoshiError *error) {
    uint64_t count = htobe64(frames->ended);
    size_t bytes = frames->is_wide ? 8 : 4;
    return koshi_write_at(frames->path, RECORD_COUNT_OFFSET, (char *)&count + sizeof count - bytes, bytes) ||
           koshi_files_cannot_write(frames->path, strerror(errno), error);
}

// The count falls before the file shrinks, so the file is whole throughout.
static bool reopen_file(KoshiFrames *frames, int64_t bytes, KoshiError *error) {
    char version;
    if (!koshi_read_at(frames->path, VERSION_OFFSET, &version, 1))
        return koshi_files_cannot_write(frames->path, strerror(errno), error);
    frames->is_wide = version == 5;
    if (!keep_only_ended(frames, error))
        return false;
    if (truncate(frames->path, bytes) != 0)
        return koshi_files_cannot_write(frames->path, strerror(errno), error);
    return open_file(frames, false, error);
}

static bool find_variables(KoshiFrames *frames, const KoshiVariable *variables, int count, KoshiError *error) {
    bool ok = koshi_frames_check(frames, nc_inq_varid(frames->file, "time", &frames->time), error) &&
              koshi_frames_check(frames, nc_inq_varid(frames->file, "step", &frames->step), error);
    for (int k = 0; ok && k < count; k++) {
        char *name = variables[k].on_grid ? koshi_element_name(&variables[k], 0) : strdup(variables[k].name);
        ok = name ? koshi_frames_check(frames, nc_inq_varid(frames->file, name, &frames->variables[k].id), error)
                  : koshi_files_no_memory(frames->path, error);
        free(name);
    }
    return ok;
}

KoshiFrames *koshi_frames_continue(const char *path, int dims, const KoshiVariable *variables, int count,
                                   KoshiExtent extent, KoshiError *error) {
    KoshiFrames *frames = allocate(path, dims, variables, count, error);
    if (!frames)
        return NULL;
    frames->ended = (size_t)extent.count;
    if (reopen_file(frames, extent.bytes, error) && find_variables(frames, variables, count, error))
        return frames;
    abandon(frames);
    return NULL;
}

// The 64-bit offset format has no 64-bit ints, and keeps them in doubles.
static bool put_values(const KoshiFrames *frames, int id, KoshiType type, const size_t *first, const size_t *count,
                       int64_t total, const void *values, KoshiError *error) {
    if (type != KOSHI_I64)
        return koshi_frames_check(frames, nc_put_vara(frames->file, id, first, count, values), error);
    const int64_t *ints = values;
    for (int64_t k = 0; k < total && !frames->is_wide; k++)
        if (ints[k] > MOST_EXACT_INT || ints[k] < -MOST_EXACT_INT)
            return koshi_bad_data(error,
                                  "%s: a frame holds ints up to 2^53, and not %" PRId64
                                  "; record it instead, or write it as a real",
                                  frames->path, ints[k]);
    return koshi_frames_check(frames, nc_put_vara_long(frames->file, id, first, count, ints), error);
}

bool koshi_frames_begin(KoshiFrames *frames, double t, int64_t step, KoshiError *error) {
    frames->is_in_frame = true;
    return koshi_frames_check(frames, nc_put_var1(frames->file, frames->time, &frames->ended, &t), error) &&
           put_values(frames, frames->step, KOSHI_I64, &frames->ended, &(size_t){1}, 1, &step, error);
}

bool koshi_frames_put_cells(KoshiFrames *frames, int variable, int64_t element, const KoshiWindow *window,
                            const void *values, KoshiError *error) {
    size_t first[4] = {frames->ended}, count[4] = {1};
    int64_t total = 1;
    for (int d = 0; d < frames->dims; d++) {
        first[frames->dims - d] = window->first[d];
        count[frames->dims - d] = window->count[d];
        total *= window->count[d];
    }
    const KoshiFrameVariable *cells = &frames->variables[variable];
    return put_values(frames, cells->id + (int)element, cells->type, first, count, total, values, error);
}

bool koshi_frames_put(KoshiFrames *frames, int variable, const void *values, KoshiError *error) {
    const KoshiFrameVariable *array = &frames->variables[variable];
    size_t first[1 + KOSHI_MAX_RANK] = {frames->ended}, count[1 + KOSHI_MAX_RANK] = {1};
    for (int k = 0; k < array->shape.rank; k++)
        count[1 + k] = array->shape.length[k];
    return put_values(frames, array->id, array->type, first, count, koshi_shape_count(&array->shape), values, error);
}

bool koshi_frames_end(KoshiFrames *frames, KoshiError *error) {
    if (!koshi_frames_check(frames, nc_sync(frames->file), error))
        return false;
    frames->ended++;
    frames->is_in_frame = false;
    return true;
}

bool koshi_frames_close(KoshiFrames *frames, KoshiError *error) {
    if (!frames)
        return true;
    bool ok = koshi_frames_check(frames, nc_close(frames->file), error);
    if (frames->is_in_frame)
        ok = keep_only_ended(frames, error) && ok;
    free(frames->path);
    free(frames);
    return ok;
}
