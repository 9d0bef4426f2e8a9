// Frames as CF netCDF, in the CDF-5 format. Unlike HDF5 it takes no lock and has no index to corrupt: a frame is
// appended, and then the count in the header goes up. Unlike the older classic formats it has no limit on size.
#include "files/common.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_BYTES = 1 << 16, RECORD_COUNT_OFFSET = 4 };

typedef struct {
    int id; // on the grid, that of the first element; the others follow
    KoshiShape shape;
} FrameVariable;

struct KoshiFrames {
    char *path;
    char resolved[PATH_MAX];
    int file; // -1 until it is open
    int dims;
    int dimensions[4]; // time, then the axes with x last
    int axes[3], time, step;
    size_t ended;
    bool is_in_frame;
    FrameVariable variables[];
};

static bool check(const KoshiFrames *frames, int status, KoshiError *error) {
    return status == NC_NOERR || koshi_files_cannot_write(frames->path, nc_strerror(status), error);
}

static bool check_name(const KoshiFrames *frames, int status, const char *name, KoshiError *error) {
    if (status == NC_ENAMEINUSE)
        return koshi_error(error, KOSHI_MODEL_FAULT,
                           "%s: the name '%s' is taken, by an axis, the time, the step or another value; "
                           "choose another, as in write(..., my_%s = ...)",
                           frames->path, name, name);
    if (status == NC_EBADNAME || status == NC_EMAXNAME)
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s: netCDF does not allow the name '%s'", frames->path, name);
    return check(frames, status, error);
}

static bool annotate(const KoshiFrames *frames, int variable, const char *name, const char *text, KoshiError *error) {
    return !text || check(frames, nc_put_att_text(frames->file, variable, name, strlen(text), text), error);
}

static nc_type stored_type(KoshiType type) {
    switch (type) {
    case KOSHI_BOOL: return NC_BYTE;
    case KOSHI_I32: return NC_INT;
    case KOSHI_I64: return NC_INT64;
    case KOSHI_F32: return NC_FLOAT;
    case KOSHI_F64: return NC_DOUBLE;
    default: return NC_NAT;
    }
}

static bool define(const KoshiFrames *frames, const char *name, KoshiType type, int rank, const int *dimensions,
                   int *id, KoshiError *error) {
    if (stored_type(type) == NC_NAT)
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s: '%s' is not a number or a bool, so a frame cannot hold it",
                           frames->path, name);
    return check_name(frames, nc_def_var(frames->file, name, stored_type(type), rank, dimensions, id), name, error) &&
           annotate(frames, *id, "dtype", type == KOSHI_BOOL ? "bool" : NULL, error); // xarray's mark for bools
}

// The model's time has no unit or epoch that Koshi knows, so the axis attribute alone marks it.
static bool define_time(KoshiFrames *frames, KoshiError *error) {
    return check(frames, nc_def_dim(frames->file, "time", NC_UNLIMITED, &frames->dimensions[0]), error) &&
           define(frames, "time", KOSHI_F64, 1, frames->dimensions, &frames->time, error) &&
           annotate(frames, frames->time, "long_name", "time", error) &&
           annotate(frames, frames->time, "axis", "T", error);
}

// Cartesian axes get no axis attribute: ParaView would take X and Y for degrees, and wrap the grid on a sphere.
static bool define_axis(KoshiFrames *frames, const KoshiGrid *grid, int d, KoshiError *error) {
    static const struct {
        const char *name, *standard_name, *units, *axis;
    } AXES[] = {{.name = "x"},
                {.name = "y"},
                {.name = "z"},
                {"lon", "longitude", "degrees_east", "X"},
                {"lat", "latitude", "degrees_north", "Y"}};
    int kind = grid->geographic && d < 2 ? 3 + d : d;
    int *dimension = &frames->dimensions[grid->dims - d], *id = &frames->axes[d];
    return check(frames, nc_def_dim(frames->file, AXES[kind].name, grid->cells[d], dimension), error) &&
           define(frames, AXES[kind].name, KOSHI_F64, 1, dimension, id, error) &&
           annotate(frames, *id, "standard_name", AXES[kind].standard_name, error) &&
           annotate(frames, *id, "units", AXES[kind].units ? AXES[kind].units : grid->units, error) &&
           annotate(frames, *id, "axis", AXES[kind].axis, error);
}

// Each element is a variable of its own, as ParaView takes every dimension but time for an axis in space.
static bool define_cells(const KoshiFrames *frames, const KoshiVariable *variable, int *first, KoshiError *error) {
    bool ok = true;
    for (int64_t element = 0; ok && element < koshi_shape_count(&variable->shape); element++) {
        int later;
        char *name = koshi_element_name(variable, element);
        ok = name ? define(frames, name, variable->type, 1 + frames->dims, frames->dimensions,
                           element == 0 ? first : &later, error)
                  : koshi_files_no_memory(frames->path, error);
        free(name);
    }
    return ok;
}

static bool define_array(const KoshiFrames *frames, const KoshiVariable *variable, int *id, KoshiError *error) {
    int dimensions[1 + KOSHI_MAX_RANK] = {frames->dimensions[0]};
    if (koshi_shape_count(&variable->shape) == 0)
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s: '%s' is an empty array", frames->path, variable->name);
    for (int k = 0; k < variable->shape.rank; k++) {
        char name[NC_MAX_NAME + KOSHI_NUMBER_TEXT];
        snprintf(name, sizeof name, "%s_index%d", variable->name, k);
        int status = nc_def_dim(frames->file, name, variable->shape.length[k], &dimensions[1 + k]);
        if (!check_name(frames, status, variable->name, error))
            return false;
    }
    return define(frames, variable->name, variable->type, 1 + variable->shape.rank, dimensions, id, error);
}

static bool define_variables(KoshiFrames *frames, const KoshiVariable *variables, int count, KoshiError *error) {
    for (int k = 0; k < count; k++) {
        frames->variables[k].shape = variables[k].shape;
        if (!(variables[k].on_grid ? define_cells : define_array)(frames, &variables[k], &frames->variables[k].id,
                                                                  error))
            return false;
    }
    return define(frames, "step", KOSHI_I64, 1, frames->dimensions, &frames->step, error);
}

static bool put_axis(const KoshiFrames *frames, const KoshiGrid *grid, int d, KoshiError *error) {
    double *centres = malloc(grid->cells[d] * sizeof *centres);
    if (!centres)
        return koshi_files_no_memory(frames->path, error);
    for (int64_t i = 0; i < grid->cells[d]; i++)
        centres[i] = grid->from[d] + ((double)i + 0.5) * (grid->to[d] - grid->from[d]) / (double)grid->cells[d];
    int status = nc_put_var_double(frames->file, frames->axes[d], centres);
    free(centres);
    return check(frames, status, error);
}

// Makes the file first, to give libnetcdf an absolute path that is neither a URL nor a device for it to replace.
static bool create_file(KoshiFrames *frames, KoshiError *error) {
    struct stat about;
    int descriptor = open(frames->path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666), file, old_fill;
    if (descriptor < 0 || close(descriptor) != 0 || !realpath(frames->path, frames->resolved) ||
        stat(frames->resolved, &about) != 0)
        return koshi_files_cannot_write(frames->path, strerror(errno), error);
    if (!S_ISREG(about.st_mode))
        return koshi_files_cannot_write(frames->path, "it is not a plain file", error);
    size_t buffer = BUFFER_BYTES;
    if (!check(frames, nc__create(frames->resolved, NC_CLOBBER | NC_64BIT_DATA, 0, &buffer, &file), error))
        return false;
    frames->file = file;
    return check(frames, nc_set_fill(file, NC_NOFILL, &old_fill), error);
}

static bool start(KoshiFrames *frames, const char *title, const KoshiGrid *grid, const KoshiVariable *variables,
                  int count, KoshiError *error) {
    int dims = frames->dims = grid ? grid->dims : 0;
    bool ok = create_file(frames, error) && annotate(frames, NC_GLOBAL, "Conventions", "CF-1.9", error) &&
              annotate(frames, NC_GLOBAL, "title", title, error) &&
              annotate(frames, NC_GLOBAL, "source", "Koshi", error) && define_time(frames, error);
    for (int d = 0; ok && d < dims; d++)
        ok = define_axis(frames, grid, d, error);
    ok = ok && define_variables(frames, variables, count, error) && check(frames, nc_enddef(frames->file), error);
    for (int d = 0; ok && d < dims; d++)
        ok = put_axis(frames, grid, d, error);
    return ok && check(frames, nc_sync(frames->file), error);
}

static void abandon(KoshiFrames *frames) {
    if (frames && frames->file >= 0)
        nc_abort(frames->file); // which removes a file that has no header yet
    if (frames)
        free(frames->path);
    free(frames);
}

static KoshiFrames *allocate(const char *path, int count, KoshiError *error) {
    KoshiFrames *frames = calloc(1, sizeof *frames + count * sizeof *frames->variables);
    if (frames) {
        frames->file = -1;
        frames->path = strdup(path);
    }
    if (frames && frames->path)
        return frames;
    abandon(frames);
    koshi_files_no_memory(path, error);
    return NULL;
}

KoshiFrames *koshi_frames_create(const char *path, const char *title, const KoshiGrid *grid,
                                 const KoshiVariable *variables, int count, KoshiError *error) {
    KoshiFrames *frames = allocate(path, count, error);
    if (frames && start(frames, title, grid, variables, count, error))
        return frames;
    abandon(frames);
    return NULL;
}

// libnetcdf counts a frame that was begun, and has no call to take one back; its gaps would read as zeros.
static bool keep_only_ended(const KoshiFrames *frames, KoshiError *error) {
    uint64_t count = htobe64(frames->ended);
    return koshi_write_at(frames->resolved, RECORD_COUNT_OFFSET, &count, sizeof count) ||
           koshi_files_cannot_write(frames->path, strerror(errno), error);
}

// The count falls before the file shrinks, so it is whole throughout.
static bool reopen_file(KoshiFrames *frames, int64_t bytes, KoshiError *error) {
    size_t buffer = BUFFER_BYTES;
    int file, old_fill;
    if (!realpath(frames->path, frames->resolved))
        return koshi_files_cannot_write(frames->path, strerror(errno), error);
    if (!keep_only_ended(frames, error))
        return false;
    if (truncate(frames->resolved, bytes) != 0)
        return koshi_files_cannot_write(frames->path, strerror(errno), error);
    if (!check(frames, nc__open(frames->resolved, NC_WRITE, &buffer, &file), error))
        return false;
    frames->file = file;
    return check(frames, nc_set_fill(file, NC_NOFILL, &old_fill), error);
}

static bool find_variables(KoshiFrames *frames, const KoshiVariable *variables, int count, KoshiError *error) {
    bool ok = check(frames, nc_inq_varid(frames->file, "time", &frames->time), error) &&
              check(frames, nc_inq_varid(frames->file, "step", &frames->step), error);
    for (int k = 0; ok && k < count; k++) {
        char *name = variables[k].on_grid ? koshi_element_name(&variables[k], 0) : strdup(variables[k].name);
        frames->variables[k].shape = variables[k].shape;
        ok = name ? check(frames, nc_inq_varid(frames->file, name, &frames->variables[k].id), error)
                  : koshi_files_no_memory(frames->path, error);
        free(name);
    }
    return ok;
}

KoshiFrames *koshi_frames_continue(const char *path, int dims, const KoshiVariable *variables, int count,
                                   KoshiExtent extent, KoshiError *error) {
    KoshiFrames *frames = allocate(path, count, error);
    if (!frames)
        return NULL;
    frames->dims = dims;
    frames->ended = (size_t)extent.count;
    if (reopen_file(frames, extent.bytes, error) && find_variables(frames, variables, count, error))
        return frames;
    abandon(frames);
    return NULL;
}

bool koshi_frames_begin(KoshiFrames *frames, double t, int64_t step, KoshiError *error) {
    frames->is_in_frame = true;
    return check(frames, nc_put_var1(frames->file, frames->time, &frames->ended, &t), error) &&
           check(frames, nc_put_var1(frames->file, frames->step, &frames->ended, &step), error);
}

bool koshi_frames_put_cells(KoshiFrames *frames, int variable, int64_t element, const KoshiWindow *window,
                            const void *values, KoshiError *error) {
    size_t first[4] = {frames->ended}, count[4] = {1};
    for (int d = 0; d < frames->dims; d++) {
        first[frames->dims - d] = window->first[d];
        count[frames->dims - d] = window->count[d];
    }
    int id = frames->variables[variable].id + (int)element;
    return check(frames, nc_put_vara(frames->file, id, first, count, values), error);
}

bool koshi_frames_put(KoshiFrames *frames, int variable, const void *values, KoshiError *error) {
    const FrameVariable *array = &frames->variables[variable];
    size_t first[1 + KOSHI_MAX_RANK] = {frames->ended}, count[1 + KOSHI_MAX_RANK] = {1};
    for (int k = 0; k < array->shape.rank; k++)
        count[1 + k] = array->shape.length[k];
    return check(frames, nc_put_vara(frames->file, array->id, first, count, values), error);
}

bool koshi_frames_end(KoshiFrames *frames, KoshiError *error) {
    if (!check(frames, nc_sync(frames->file), error))
        return false;
    frames->ended++;
    frames->is_in_frame = false;
    return true;
}

bool koshi_frames_close(KoshiFrames *frames, KoshiError *error) {
    if (!frames)
        return true;
    bool ok = check(frames, nc_close(frames->file), error);
    if (frames->is_in_frame)
        ok = keep_only_ended(frames, error) && ok;
    free(frames->path);
    free(frames);
    return ok;
}
