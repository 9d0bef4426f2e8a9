// The header of a file of frames, by the CF conventions and such that GDAL, ParaView and xarray all understand it.
#include "files/frames.h"
#include "files/mapping.h"
#include "files/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Defining goes on after a failure, which is harmless as the file is then removed. Only the first failure is reported.
typedef struct {
    KoshiFrames *frames;
    const KoshiGrid *grid;
    const KoshiVariable *variables;
    int count;
    KoshiError *error;
    bool ok;
} Header;

static void check(Header *header, int status) {
    header->ok = header->ok && koshi_frames_check(header->frames, status, header->error);
}

static void check_name(Header *header, int status, const char *name) {
    const char *path = header->frames->path;
    if (header->ok && status == NC_ENAMEINUSE)
        header->ok = koshi_bad_data(header->error,
                                    "%s: the name '%s' is taken, by an axis, the time, the step or another value; "
                                    "choose another, as in write(..., my_%s = ...)",
                                    path, name, name);
    if (header->ok && (status == NC_EBADNAME || status == NC_EMAXNAME))
        header->ok = koshi_bad_data(header->error, "%s: netCDF does not allow the name '%s'", path, name);
    check(header, status);
}

static void annotate(Header *header, int variable, const char *name, const char *text) {
    if (text)
        check(header, nc_put_att_text(header->frames->file, variable, name, strlen(text), text));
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

// Gives the variable's id.
static int define(Header *header, const char *name, KoshiType type, int rank, const int *dimensions) {
    const KoshiFrames *frames = header->frames;
    int id = 0;
    if (header->ok && stored_type(frames, type) == NC_NAT)
        header->ok = koshi_bad_data(header->error, "%s: '%s' is not a number or a bool, so a frame cannot hold it",
                                    frames->path, name);
    check_name(header, nc_def_var(frames->file, name, stored_type(frames, type), rank, dimensions, &id), name);
    annotate(header, id, "long_name", name);
    annotate(header, id, "dtype", type == KOSHI_BOOL ? "bool" : NULL); // xarray's mark for bools
    return id;
}

// CF wants a unit and an epoch, which a model's time lacks. With a capital S, UDUNITS takes these, while xarray leaves
// the numbers as they are and does not make dates of them.
static void define_time(Header *header) {
    KoshiFrames *frames = header->frames;
    check(header, nc_def_dim(frames->file, "time", NC_UNLIMITED, &frames->dimensions[0]));
    frames->time = define(header, "time", KOSHI_F64, 1, frames->dimensions);
    annotate(header, frames->time, "standard_name", "time");
    annotate(header, frames->time, "units", "seconds Since 1970-01-01");
    annotate(header, frames->time, "calendar", "standard");
    annotate(header, frames->time, "axis", "T");
    annotate(header, frames->time, "comment", "The model's t. The unit and the epoch are nominal.");
}

// GDAL and CF want lengths on the axes of a map. A label that is not a length goes in the long name.
static void annotate_length(Header *header, int id, const char *name, const char *label) {
    KoshiUnit unit = koshi_unit(label);
    bool is_length = unit.kind == KOSHI_LENGTH;
    char long_name[NC_MAX_NAME];
    snprintf(long_name, sizeof long_name, "%s (%s)", name, label ? label : "");
    annotate(header, id, "units", !is_length ? "m" : unit.name ? unit.name : label);
    annotate(header, id, "comment", is_length ? NULL : KOSHI_NOMINAL_UNITS);
    annotate(header, id, "long_name", label && !is_length ? long_name : NULL);
}

// GDAL places a Cartesian grid by the standard names. It gets no axis attributes, as ParaView would take X and Y for
// degrees, and wrap the grid on a sphere.
static void define_axis(Header *header, int d) {
    static const struct {
        const char *name, *standard_name, *units, *axis, *positive;
    } AXES[] = {{.name = "x", .standard_name = "projection_x_coordinate"},
                {.name = "y", .standard_name = "projection_y_coordinate"},
                {.name = "z"},
                {.name = "lon", .standard_name = "longitude", .units = "degrees_east", .axis = "X"},
                {.name = "lat", .standard_name = "latitude", .units = "degrees_north", .axis = "Y"},
                {.name = "z", .standard_name = "height", .axis = "Z", .positive = "up"}};
    const KoshiGrid *grid = header->grid;
    int kind = grid->geographic ? 3 + d : d, *dimension = &header->frames->dimensions[grid->dims - d];
    check(header, nc_def_dim(header->frames->file, AXES[kind].name, grid->cells[d], dimension));
    int id = header->frames->axes[d] = define(header, AXES[kind].name, KOSHI_F64, 1, dimension);
    annotate(header, id, "standard_name", AXES[kind].standard_name);
    annotate(header, id, "units", AXES[kind].units);
    if (!AXES[kind].units)
        annotate_length(header, id, AXES[kind].name, grid->units || d == 2 ? grid->units : grid->file_units);
    annotate(header, id, "axis", AXES[kind].axis);
    annotate(header, id, "positive", AXES[kind].positive);
}

// Each element is a variable of its own, as ParaView takes every dimension but time for an axis in space.
// Gives the id of the first element.
static int define_cells(Header *header, const KoshiVariable *variable) {
    const KoshiFrames *frames = header->frames;
    int first = 0;
    for (int element = 0; header->ok && element < koshi_shape_count(&variable->shape); element++) {
        char *name = koshi_element_name(variable, element);
        if (name)
            first = define(header, name, variable->type, 1 + frames->dims, frames->dimensions) - element;
        else
            header->ok = koshi_files_no_memory(frames->path, header->error);
        free(name);
    }
    return first;
}

static int define_array(Header *header, const KoshiVariable *variable) {
    const KoshiFrames *frames = header->frames;
    int dimensions[1 + KOSHI_MAX_RANK] = {frames->dimensions[0]};
    if (header->ok && koshi_shape_count(&variable->shape) == 0)
        header->ok = koshi_bad_data(header->error, "%s: '%s' is an empty array", frames->path, variable->name);
    for (int k = 0; k < variable->shape.rank; k++) {
        char name[NC_MAX_NAME + KOSHI_NUMBER_TEXT];
        snprintf(name, sizeof name, "%s_index%d", variable->name, k);
        check_name(header, nc_def_dim(frames->file, name, variable->shape.length[k], &dimensions[1 + k]),
                   variable->name);
    }
    return define(header, variable->name, variable->type, 1 + variable->shape.rank, dimensions);
}

static void put_axis(Header *header, int d) {
    const KoshiGrid *grid = header->grid;
    double *centres = malloc(grid->cells[d] * sizeof *centres);
    for (int64_t i = 0; centres && i < grid->cells[d]; i++)
        centres[i] = koshi_cell_centre(grid, d, i);
    if (centres)
        check(header, nc_put_var_double(header->frames->file, header->frames->axes[d], centres));
    else
        header->ok = koshi_files_no_memory(header->frames->path, header->error);
    free(centres);
}

static void put_parameter(Header *header, int id, const KoshiMappingParameter *parameter) {
    if (parameter->count == 0)
        annotate(header, id, parameter->name, parameter->text);
    else
        check(header, nc_put_att_double(header->frames->file, id, parameter->name, NC_DOUBLE, parameter->count,
                                        parameter->numbers));
}

static void annotate_cells(Header *header, const char *name, const char *text) {
    const KoshiVariable *variables = header->variables;
    for (int k = 0; k < header->count; k++)
        for (int element = 0; variables[k].on_grid && element < koshi_shape_count(&variables[k].shape); element++)
            annotate(header, header->frames->variables[k].id + element, name, text);
}

// Degrees are taken to be on WGS 84 unless a file says otherwise. A projection that is known only as text makes no CF
// grid mapping, but GDAL also looks for one in the attribute crs. Gives the mapping's variable, or -1.
static int define_mapping(Header *header) {
    static const char WGS84[] =
        "GEOGCS[\"WGS 84\",DATUM[\"WGS_1984\",SPHEROID[\"WGS 84\",6378137,298.257223563]],"
        "PRIMEM[\"Greenwich\",0],UNIT[\"degree\",0.0174532925199433],AUTHORITY[\"EPSG\",\"4326\"]]";
    const KoshiGrid *grid = header->grid;
    const KoshiMapping *mapping = grid->mapping;
    const char *wkt = mapping && *mapping->wkt                           ? mapping->wkt
                      : grid->geographic && !(mapping && mapping->count) ? WGS84
                                                                         : NULL;
    const char *kind = grid->geographic ? "latitude_longitude" : mapping && *mapping->name ? mapping->name : NULL;
    if (!kind) {
        annotate_cells(header, "crs", wkt);
        return -1;
    }
    char name[KOSHI_NUMBER_TEXT] = "crs";
    for (int k = 1; nc_inq_varid(header->frames->file, name, &(int){0}) == NC_NOERR; k++)
        snprintf(name, sizeof name, "crs%d", k);
    int id = define(header, name, KOSHI_I32, 0, NULL);
    annotate(header, id, "grid_mapping_name", kind);
    annotate(header, id, "crs_wkt", wkt);
    for (int k = 0; mapping && k < mapping->count; k++)
        put_parameter(header, id, &mapping->parameters[k]);
    annotate_cells(header, "grid_mapping", name);
    return id;
}

bool koshi_frames_define(KoshiFrames *frames, const char *title, const KoshiGrid *grid, const KoshiVariable *variables,
                         int count, KoshiError *error) {
    Header header = {frames, grid, variables, count, error, true};
    annotate(&header, NC_GLOBAL, "Conventions", frames->is_wide ? "CF-1.9" : "CF-1.8"); // CF-1.9 allows 64-bit ints.
    annotate(&header, NC_GLOBAL, "title", title);
    annotate(&header, NC_GLOBAL, "source", "Koshi");
    annotate(&header, NC_GLOBAL, "history", "Written by Koshi");
    define_time(&header);
    for (int d = 0; grid && d < grid->dims; d++)
        define_axis(&header, d);
    for (int k = 0; k < count; k++)
        frames->variables[k].id = (variables[k].on_grid ? define_cells : define_array)(&header, &variables[k]);
    frames->step = define(&header, "step", KOSHI_I64, 1, frames->dimensions);
    int mapping = grid && grid->dims >= 2 ? define_mapping(&header) : -1;
    if (header.ok)
        check(&header, nc_enddef(frames->file));
    if (mapping >= 0)
        check(&header, nc_put_var_int(frames->file, mapping, &(int){0}));
    for (int d = 0; header.ok && grid && d < grid->dims; d++)
        put_axis(&header, d);
    return header.ok && koshi_frames_check(frames, nc_sync(frames->file), error);
}
