// The header of a file of frames, by the CF conventions and such that GDAL, ParaView and xarray all understand it.
#include "files/frames.h"
#include "files/mapping.h"
#include "files/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool check_name(const KoshiFrames *frames, int status, const char *name, KoshiError *error) {
    if (status == NC_ENAMEINUSE)
        return koshi_error(error, KOSHI_MODEL_FAULT,
                           "%s: the name '%s' is taken, by an axis, the time, the step or another value; "
                           "choose another, as in write(..., my_%s = ...)",
                           frames->path, name, name);
    if (status == NC_EBADNAME || status == NC_EMAXNAME)
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s: netCDF does not allow the name '%s'", frames->path, name);
    return koshi_frames_check(frames, status, error);
}

static bool annotate(const KoshiFrames *frames, int variable, const char *name, const char *text, KoshiError *error) {
    return !text ||
           koshi_frames_check(frames, nc_put_att_text(frames->file, variable, name, strlen(text), text), error);
}

static nc_type stored_type(const KoshiFrames *frames, KoshiType type) {
    switch (type) {
    case KOSHI_BOOL: return NC_BYTE;
    case KOSHI_I32: return NC_INT;
    case KOSHI_I64: return frames->is_wide ? NC_INT64 : NC_DOUBLE;
    case KOSHI_F32: return NC_FLOAT;
    case KOSHI_F64: return NC_DOUBLE;
    default: return NC_NAT;
    }
}

static bool define(const KoshiFrames *frames, const char *name, KoshiType type, int rank, const int *dimensions,
                   int *id, KoshiError *error) {
    if (stored_type(frames, type) == NC_NAT)
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s: '%s' is not a number or a bool, so a frame cannot hold it",
                           frames->path, name);
    return check_name(frames, nc_def_var(frames->file, name, stored_type(frames, type), rank, dimensions, id), name,
                      error) &&
           annotate(frames, *id, "long_name", name, error) &&
           annotate(frames, *id, "dtype", type == KOSHI_BOOL ? "bool" : NULL, error); // xarray's mark for bools
}

// CF wants a unit and an epoch, which a model's time lacks. With a capital S, UDUNITS takes these, while xarray leaves
// the numbers as they are and does not make dates of them.
static bool define_time(KoshiFrames *frames, KoshiError *error) {
    return koshi_frames_check(frames, nc_def_dim(frames->file, "time", NC_UNLIMITED, &frames->dimensions[0]), error) &&
           define(frames, "time", KOSHI_F64, 1, frames->dimensions, &frames->time, error) &&
           annotate(frames, frames->time, "standard_name", "time", error) &&
           annotate(frames, frames->time, "units", "seconds Since 1970-01-01", error) &&
           annotate(frames, frames->time, "calendar", "standard", error) &&
           annotate(frames, frames->time, "axis", "T", error) &&
           annotate(frames, frames->time, "comment", "The model's t. The unit and the epoch are nominal.", error);
}

// GDAL and CF want lengths on the axes of a map. A label that is not one goes in the long name.
static bool annotate_length(const KoshiFrames *frames, int id, const char *name, const char *label, KoshiError *error) {
    KoshiUnit unit = koshi_unit(label);
    if (unit.kind == KOSHI_LENGTH)
        return annotate(frames, id, "units", unit.name ? unit.name : label, error);
    char long_name[NC_MAX_NAME];
    snprintf(long_name, sizeof long_name, "%s (%s)", name, label ? label : "");
    return annotate(frames, id, "units", "m", error) && annotate(frames, id, "comment", KOSHI_NOMINAL_UNITS, error) &&
           annotate(frames, id, "long_name", label ? long_name : NULL, error);
}

// GDAL places a Cartesian grid by the standard names. It gets no axis attributes, as ParaView would take X and Y for
// degrees, and wrap the grid on a sphere.
static bool define_axis(KoshiFrames *frames, const KoshiGrid *grid, int d, KoshiError *error) {
    static const struct {
        const char *name, *standard_name, *units, *axis, *positive;
    } AXES[] = {{.name = "x", .standard_name = "projection_x_coordinate"},
                {.name = "y", .standard_name = "projection_y_coordinate"},
                {.name = "z"},
                {.name = "lon", .standard_name = "longitude", .units = "degrees_east", .axis = "X"},
                {.name = "lat", .standard_name = "latitude", .units = "degrees_north", .axis = "Y"},
                {.name = "z", .standard_name = "height", .axis = "Z", .positive = "up"}};
    int kind = grid->geographic ? 3 + d : d;
    int *dimension = &frames->dimensions[grid->dims - d], *id = &frames->axes[d];
    const char *name = AXES[kind].name, *label = grid->units || d == 2 ? grid->units : grid->file_units;
    return koshi_frames_check(frames, nc_def_dim(frames->file, name, grid->cells[d], dimension), error) &&
           define(frames, name, KOSHI_F64, 1, dimension, id, error) &&
           annotate(frames, *id, "standard_name", AXES[kind].standard_name, error) &&
           (AXES[kind].units ? annotate(frames, *id, "units", AXES[kind].units, error)
                             : annotate_length(frames, *id, name, label, error)) &&
           annotate(frames, *id, "axis", AXES[kind].axis, error) &&
           annotate(frames, *id, "positive", AXES[kind].positive, error);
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
    return koshi_frames_check(frames, status, error);
}

static bool put_parameter(const KoshiFrames *frames, int id, const KoshiMappingParameter *parameter,
                          KoshiError *error) {
    if (parameter->count == 0)
        return annotate(frames, id, parameter->name, parameter->text, error);
    return koshi_frames_check(
        frames, nc_put_att_double(frames->file, id, parameter->name, NC_DOUBLE, parameter->count, parameter->numbers),
        error);
}

static bool annotate_cells(const KoshiFrames *frames, const KoshiVariable *variables, int count, const char *name,
                           const char *text, KoshiError *error) {
    for (int k = 0; k < count; k++)
        for (int element = 0; variables[k].on_grid && element < koshi_shape_count(&variables[k].shape); element++)
            if (!annotate(frames, frames->variables[k].id + element, name, text, error))
                return false;
    return true;
}

// Degrees are taken to be on WGS 84 unless a file says otherwise. A projection that is known only as text makes no CF
// grid mapping, but GDAL also looks for one in the attribute crs. `holder` becomes the mapping's variable, if it has
// one.
static bool define_mapping(const KoshiFrames *frames, const KoshiGrid *grid, const KoshiVariable *variables, int count,
                           int *holder, KoshiError *error) {
    static const char WGS84[] =
        "GEOGCS[\"WGS 84\",DATUM[\"WGS_1984\",SPHEROID[\"WGS 84\",6378137,298.257223563]],"
        "PRIMEM[\"Greenwich\",0],UNIT[\"degree\",0.0174532925199433],AUTHORITY[\"EPSG\",\"4326\"]]";
    const KoshiMapping *mapping = grid->mapping;
    const char *wkt = mapping && *mapping->wkt                           ? mapping->wkt
                      : grid->geographic && !(mapping && mapping->count) ? WGS84
                                                                         : NULL;
    const char *kind = grid->geographic ? "latitude_longitude" : mapping && *mapping->name ? mapping->name : NULL;
    if (!kind)
        return annotate_cells(frames, variables, count, "crs", wkt, error);
    char name[KOSHI_NUMBER_TEXT] = "crs";
    for (int k = 1; nc_inq_varid(frames->file, name, &(int){0}) == NC_NOERR; k++)
        snprintf(name, sizeof name, "crs%d", k);
    bool ok = define(frames, name, KOSHI_I32, 0, NULL, holder, error) &&
              annotate(frames, *holder, "grid_mapping_name", kind, error) &&
              annotate(frames, *holder, "crs_wkt", wkt, error);
    for (int k = 0; ok && mapping && k < mapping->count; k++)
        ok = put_parameter(frames, *holder, &mapping->parameters[k], error);
    return ok && annotate_cells(frames, variables, count, "grid_mapping", name, error);
}

bool koshi_frames_define(KoshiFrames *frames, const char *title, const KoshiGrid *grid, const KoshiVariable *variables,
                         int count, KoshiError *error) {
    int holder = -1;
    const char *conventions = frames->is_wide ? "CF-1.9" : "CF-1.8"; // The later one allows 64-bit ints.
    bool ok = annotate(frames, NC_GLOBAL, "Conventions", conventions, error) &&
              annotate(frames, NC_GLOBAL, "title", title, error) &&
              annotate(frames, NC_GLOBAL, "source", "Koshi", error) &&
              annotate(frames, NC_GLOBAL, "history", "Written by Koshi", error) && define_time(frames, error);
    for (int d = 0; ok && grid && d < grid->dims; d++)
        ok = define_axis(frames, grid, d, error);
    ok = ok && define_variables(frames, variables, count, error) &&
         (!grid || grid->dims < 2 || define_mapping(frames, grid, variables, count, &holder, error)) &&
         koshi_frames_check(frames, nc_enddef(frames->file), error) &&
         (holder < 0 || koshi_frames_check(frames, nc_put_var_int(frames->file, holder, &(int){0}), error));
    for (int d = 0; ok && grid && d < grid->dims; d++)
        ok = put_axis(frames, grid, d, error);
    return ok && koshi_frames_check(frames, nc_sync(frames->file), error);
}
