// Frames as classic netCDF. Unlike HDF5 it takes no lock and has no index to corrupt: a frame is appended, and then the
// count in the header goes up. GDAL reads the 64-bit offset format, but not CDF-5, so CDF-5 serves only where one
// variable of a frame is too large for 64-bit offsets.
// libnetcdf makes the header. The frames are written without it, as it is not thread-safe and goes by small blocks.
#include "files/frames.h"

#include "core/values.h"
#include "files/netcdf_input.h"
#include "files/netcdf_path.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VERSION_OFFSET = 3, RECORD_COUNT_OFFSET = 4, PIECE_BYTES = 256 << 10 };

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

static bool check_system(const KoshiFrames *frames, bool done, KoshiError *error) {
    return done || koshi_files_cannot_write(frames->path, strerror(errno), error);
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

static bool open_descriptor(KoshiFrames *frames, KoshiError *error) {
    frames->descriptor = open(frames->path, O_WRONLY | O_CLOEXEC);
    return check_system(frames, frames->descriptor >= 0, error);
}

// The dimensions of the axes follow the time's, with x first.
static bool learn_layout(KoshiFrames *frames, KoshiError *error) {
    int variables = 0;
    for (int d = 0; d < 3; d++) {
        size_t length = 1;
        if (d < frames->dims && !koshi_frames_check(frames, nc_inq_dimlen(frames->file, 1 + d, &length), error))
            return false;
        frames->cells[d] = (int64_t)length;
    }
    nc_inq_nvars(frames->file, &variables);
    if (!(frames->starts = calloc((size_t)variables + 1, sizeof *frames->starts)))
        return koshi_files_no_memory(frames->path, error);
    frames->frame_bytes = koshi_nc_classic_records(frames->file, frames->path, variables, frames->starts);
    if (frames->frame_bytes < 0)
        return koshi_files_cannot_write(frames->path, "its header can't be read back", error);
    int status = nc_close(frames->file);
    frames->file = -1;
    return koshi_frames_check(frames, status, error);
}

static bool create_file(KoshiFrames *frames, KoshiError *error) {
    struct stat about;
    if (stat(frames->path, &about) == 0 && !S_ISREG(about.st_mode))
        return koshi_files_cannot_write(frames->path, "it is not a plain file", error);
    return open_file(frames, true, error);
}

static void release(KoshiFrames *frames) {
    if (!frames)
        return;
    if (frames->file >= 0)
        nc_abort(frames->file);
    if (frames->descriptor >= 0)
        close(frames->descriptor);
    free(frames->starts);
    free(frames->path);
    free(frames);
}

static KoshiFrames *allocate(const char *path, int dims, const KoshiVariable *variables, int count, KoshiError *error) {
    KoshiFrames *frames = calloc(1, sizeof *frames + count * sizeof *frames->variables);
    if (frames) {
        frames->file = frames->descriptor = -1;
        frames->path = strdup(path);
        frames->dims = dims;
        for (int k = 0; k < count; k++)
            frames->variables[k] = (KoshiFrameVariable){.type = variables[k].type, .shape = variables[k].shape};
    }
    if (frames && frames->path)
        return frames;
    release(frames);
    koshi_files_no_memory(path, error);
    return NULL;
}

KoshiFrames *koshi_frames_create(const char *path, const char *title, const KoshiGrid *grid,
                                 const KoshiVariable *variables, int count, KoshiError *error) {
    KoshiFrames *frames = allocate(path, grid ? grid->dims : 0, variables, count, error);
    if (!frames)
        return NULL;
    frames->is_wide = needs_wide_format(grid, variables, count);
    if (create_file(frames, error) && koshi_frames_define(frames, title, grid, variables, count, error) &&
        learn_layout(frames, error) && open_descriptor(frames, error))
        return frames;
    if (frames->file >= 0) // It has no header, so nothing could open it.
        unlink(path);
    release(frames);
    return NULL;
}

static bool write_bytes(const KoshiFrames *frames, int64_t offset, const void *bytes, size_t size, KoshiError *error) {
    return check_system(frames, koshi_write_all(frames->descriptor, offset, bytes, size), error);
}

static bool store_count(const KoshiFrames *frames, int64_t count, KoshiError *error) {
    uint64_t stored = htobe64(count);
    size_t size = frames->is_wide ? 8 : 4;
    return write_bytes(frames, RECORD_COUNT_OFFSET, (char *)&stored + sizeof stored - size, size, error);
}

// The count falls before the file shrinks, so the file is whole throughout.
static bool reopen_file(KoshiFrames *frames, int64_t bytes, KoshiError *error) {
    char version;
    if (!check_system(frames, koshi_read_at(frames->path, VERSION_OFFSET, &version, 1), error))
        return false;
    frames->is_wide = version == 5;
    return open_descriptor(frames, error) && store_count(frames, frames->ended, error) &&
           check_system(frames, ftruncate(frames->descriptor, bytes) == 0, error) && open_file(frames, false, error);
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
    frames->ended = extent.count;
    if (reopen_file(frames, extent.bytes, error) && find_variables(frames, variables, count, error) &&
        learn_layout(frames, error))
        return frames;
    release(frames);
    return NULL;
}

// The 64-bit offset format has no 64-bit ints, and keeps them in doubles.
bool koshi_frames_can_hold(const KoshiFrames *frames, const int64_t *ints, int64_t count, KoshiError *error) {
    for (int64_t k = 0; k < count && !frames->is_wide; k++)
        if (ints[k] > MOST_EXACT_INT || ints[k] < -MOST_EXACT_INT)
            return koshi_bad_data(error,
                                  "%s: a frame holds ints up to 2^53, and not %" PRId64
                                  "; record it instead, or write it as a real",
                                  frames->path, ints[k]);
    return true;
}

static int64_t offset_of(const KoshiFrames *frames, int id) {
    return frames->starts[id] + frames->ended * frames->frame_bytes;
}

static bool put_values(KoshiFrames *frames, int64_t offset, KoshiType type, const char *values, int64_t count,
                       KoshiError *error) {
    _Alignas(double) char piece[PIECE_BYTES];
    frames->is_in_frame = true;
    int64_t size = (int64_t)koshi_type_size(type), most = PIECE_BYTES / size;
    bool ok = type != KOSHI_I64 || koshi_frames_can_hold(frames, (const int64_t *)values, count, error);
    for (int64_t first = 0; ok && first < count; first += most) {
        int64_t some = count - first < most ? count - first : most;
        const char *from = values + first * size;
        if (type == KOSHI_I64 && !frames->is_wide)
            from = koshi_convert(piece, KOSHI_F64, from, type, some);
        koshi_to_big_endian(piece, from, (size_t)size, some);
        ok = write_bytes(frames, offset + first * size, piece, (size_t)(some * size), error);
    }
    return ok;
}

// Whole rows, and whole planes, lie end to end in the file.
bool koshi_frames_put_cells(KoshiFrames *frames, int variable, int64_t element, const KoshiWindow *window,
                            const void *values, KoshiError *error) {
    const KoshiFrameVariable *stored = &frames->variables[variable];
    const int64_t *cells = frames->cells, *first = window->first, *count = window->count;
    int64_t size = (int64_t)koshi_type_size(stored->type), start = offset_of(frames, stored->id + (int)element);
    int64_t rows = count[0] < cells[0] ? 1 : count[1] < cells[1] ? count[1] : count[1] * count[2];
    for (int64_t row = 0; row < count[1] * count[2]; row += rows) {
        int64_t cell = ((first[2] + row / count[1]) * cells[1] + first[1] + row % count[1]) * cells[0] + first[0];
        if (!put_values(frames, start + cell * size, stored->type, (const char *)values + row * count[0] * size,
                        rows * count[0], error))
            return false;
    }
    return true;
}

bool koshi_frames_put(KoshiFrames *frames, int variable, const void *values, KoshiError *error) {
    const KoshiFrameVariable *array = &frames->variables[variable];
    return put_values(frames, offset_of(frames, array->id), array->type, values, koshi_shape_count(&array->shape),
                      error);
}

bool koshi_frames_end(KoshiFrames *frames, double t, int64_t step, KoshiError *error) {
    if (!put_values(frames, offset_of(frames, frames->time), KOSHI_F64, (const char *)&t, 1, error) ||
        !put_values(frames, offset_of(frames, frames->step), KOSHI_I64, (const char *)&step, 1, error) ||
        !store_count(frames, frames->ended + 1, error))
        return false;
    frames->ended++;
    frames->is_in_frame = false;
    return true;
}

// A frame that was only begun gives its room back. It starts with its time.
bool koshi_frames_close(KoshiFrames *frames, KoshiError *error) {
    if (!frames)
        return true;
    bool ok = !frames->is_in_frame ||
              check_system(frames, ftruncate(frames->descriptor, offset_of(frames, frames->time)) == 0, error);
    ok = check_system(frames, close(frames->descriptor) == 0, error) && ok;
    frames->descriptor = -1;
    release(frames);
    return ok;
}
