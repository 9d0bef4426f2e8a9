// Where a netCDF map lies: its grid mapping, and any 2D coordinates that overrule its axes.
#include "files/netcdf_axes.h"
#include "files/number.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const KoshiNcFile *file;
    KoshiNcVariable map;
    const KoshiNcDimensions *dimensions;
    KoshiRaster *raster;
    KoshiError *error;
} Placing;

static void take_parameter(KoshiNcVariable crs, const char *name, KoshiMapping *mapping) {
    size_t length = 0;
    if (*name == '_' || strlen(name) >= sizeof mapping->parameters->name ||
        mapping->count == KOSHI_MAPPING_PARAMETERS ||
        koshi_is_among(name, "grid_mapping_name crs_wkt spatial_ref GeoTransform long_name units"))
        return;
    KoshiMappingParameter parameter = {0};
    KoshiNcText text = koshi_nc_attribute(crs, name);
    snprintf(parameter.name, sizeof parameter.name, "%.63s", name);
    if (*text.text && strlen(text.text) < sizeof parameter.text)
        snprintf(parameter.text, sizeof parameter.text, "%.127s", text.text);
    else if (nc_inq_attlen(crs.group, crs.id, name, &length) == NC_NOERR && length <= KOSHI_MAPPING_NUMBERS &&
             nc_get_att_double(crs.group, crs.id, name, parameter.numbers) == NC_NOERR)
        parameter.count = (int)length;
    if (*parameter.text || parameter.count)
        mapping->parameters[mapping->count++] = parameter;
}

static void take_mapping(KoshiNcVariable crs, KoshiMapping *mapping) {
    int count = 0;
    koshi_nc_long_text(crs.group, crs.id, "grid_mapping_name", mapping->name, sizeof mapping->name);
    koshi_nc_long_text(crs.group, crs.id, "crs_wkt", mapping->wkt, sizeof mapping->wkt);
    if (!*mapping->wkt)
        koshi_nc_long_text(crs.group, crs.id, "spatial_ref", mapping->wkt, sizeof mapping->wkt);
    nc_inq_varnatts(crs.group, crs.id, &count);
    for (int k = 0; k < count; k++) {
        char name[NC_MAX_NAME + 1] = "";
        nc_inq_attname(crs.group, crs.id, k, name);
        take_parameter(crs, name, mapping);
    }
}

static bool has_turned_transform(KoshiNcVariable crs) {
    KoshiNcText text = koshi_nc_attribute(crs, "GeoTransform");
    double transform[6];
    char *rest = text.text;
    for (int k = 0; k < 6; k++)
        transform[k] = koshi_parse_real(rest, &rest);
    return koshi_is_turned(transform);
}

static bool has_rotated_pole(const Placing *placing) {
    const KoshiMapping *mapping = &placing->raster->mapping;
    bool found =
        strstr(mapping->name, "rotated") || strstr(mapping->wkt, "ob_tran") || strstr(mapping->wkt, "Pole rotation");
    for (int k = 0; k < placing->dimensions->count; k++) {
        KoshiNcVariable axis = placing->dimensions->at[k].coordinates;
        found |= axis.id >= 0 &&
                 (koshi_is_among(koshi_nc_attribute(axis, "standard_name").text, "grid_longitude grid_latitude") ||
                  koshi_is_among(koshi_nc_name(axis.group, axis.id).text, "rlon rlat") ||
                  (strcasestr(koshi_nc_attribute(axis, "long_name").text, "rotated") &&
                   strcasestr(koshi_nc_attribute(axis, "units").text, "deg")));
    }
    return found;
}

static bool read_mapping(const Placing *placing) {
    KoshiRaster *raster = placing->raster;
    KoshiNcText named = koshi_nc_attribute(placing->map, "grid_mapping");
    KoshiNcVariable crs;
    if (koshi_nc_refer_next(placing->map.group, &(const char *){named.text}, &crs)) {
        take_mapping(crs, &raster->mapping);
        if (has_turned_transform(crs))
            return koshi_raster_is_rotated(raster, placing->error);
    } else {
        koshi_nc_long_text(placing->map.group, placing->map.id, "crs", raster->mapping.wkt, sizeof raster->mapping.wkt);
    }
    return !has_rotated_pole(placing) ||
           koshi_bad_data(placing->error, "%s is on a rotated-pole grid; convert it with `gdalwarp -t_srs EPSG:4326`",
                          raster->path);
}

static const KoshiNcDimension *with_role(const KoshiNcDimensions *dimensions, KoshiRole role) {
    for (int k = 0; k < dimensions->count; k++)
        if (dimensions->at[k].mark.role == role)
            return &dimensions->at[k];
    return NULL;
}

static KoshiFrameKind declared_frame(const Placing *placing) {
    const KoshiMapping *mapping = &placing->raster->mapping;
    const KoshiNcDimension *x = with_role(placing->dimensions, KOSHI_ROLE_X);
    if (x && x->mark.in_degrees)
        return KOSHI_FRAME_GEOGRAPHIC;
    if (x && koshi_nc_has_nominal_units(x->coordinates))
        return KOSHI_FRAME_UNKNOWN;
    if (*mapping->name ? strcmp(mapping->name, "latitude_longitude") == 0 : strncmp(mapping->wkt, "GEOG", 4) == 0)
        return x ? KOSHI_FRAME_GEOGRAPHIC : KOSHI_FRAME_UNKNOWN;
    bool is_projected =
        *mapping->name || strncmp(mapping->wkt, "PROJ", 4) == 0 ||
        (x && strcmp(koshi_nc_attribute(x->coordinates, "standard_name").text, "projection_x_coordinate") == 0);
    return is_projected ? KOSHI_FRAME_PROJECTED : KOSHI_FRAME_UNKNOWN;
}

// Does `other` lie along just two dimensions, both of the map? `own` gets its dimensions.
static bool spans_two_axes(const Placing *placing, KoshiNcVariable other, KoshiNcDimensions *own) {
    int shared = 0;
    koshi_nc_dimensions(placing->file, other, own);
    koshi_nc_drop_times(own);
    for (int i = 0; own->count == 2 && i < 2; i++)
        for (int k = 0; k < placing->dimensions->count; k++)
            shared += own->at[i].id == placing->dimensions->at[k].id;
    return shared == 2;
}

// Whether a 2D coordinate only repeats a 1D axis, going by its corners.
static bool repeats_axis(KoshiNcVariable other, const KoshiNcDimensions *own, const KoshiNcDimension *axis) {
    KoshiPacking packing;
    double ends[2], value;
    bool same = axis && koshi_nc_packing("", other.group, other.id, &packing, &(KoshiError){0});
    for (int end = 0; same && end < 2; end++)
        same = nc_get_var1_double(axis->coordinates.group, axis->coordinates.id, &(size_t){end * (axis->length - 1)},
                                  &ends[end]) == NC_NOERR;
    for (int corner = 0; same && corner < 4; corner++) {
        size_t index[NC_MAX_VAR_DIMS] = {0};
        for (int k = 0; k < 2; k++)
            index[own->at[k].position] = (corner >> k & 1) * (own->at[k].length - 1);
        same = nc_get_var1_double(other.group, other.id, index, &value) == NC_NOERR &&
               fabs(remainder(koshi_unpack(&packing, value) - ends[index[axis->position] > 0], 360)) <=
                   0.05 * fabs(ends[1] - ends[0]) / (double)axis->length;
    }
    return same;
}

// Whether an axis gives places of its own, beside the 2D coordinate that has this mark.
static bool stands_alone(const KoshiNcDimension *axis, KoshiNcMark mark, bool is_listed) {
    if (axis->coordinates.id < 0 || koshi_nc_counts_cells(axis->coordinates, axis->length))
        return false;
    return !axis->mark.in_degrees || !mark.in_degrees || !is_listed;
}

static bool is_coordinate_of(KoshiNcVariable map, KoshiNcVariable other) {
    KoshiNcText listed = koshi_nc_attribute(map, "coordinates");
    KoshiNcVariable found;
    for (const char *rest = listed.text; koshi_nc_refer_next(map.group, &rest, &found);)
        if (koshi_nc_same(found, other))
            return true;
    return false;
}

// A projected map may carry 2D longitudes and latitudes. A curvilinear map has nothing else to place it by.
static bool check_against(const Placing *placing, KoshiNcVariable other) {
    KoshiNcMark mark = koshi_nc_mark(other);
    KoshiNcDimensions own;
    if (mark.role > KOSHI_ROLE_Y || koshi_nc_same(other, placing->map))
        return true;
    bool is_listed = is_coordinate_of(placing->map, other);
    if ((mark.is_hinted && !is_listed && !mark.in_degrees) || !spans_two_axes(placing, other, &own) ||
        repeats_axis(other, &own, with_role(&own, mark.role)))
        return true;
    if (!stands_alone(&own.at[0], mark, is_listed) && !stands_alone(&own.at[1], mark, is_listed))
        return koshi_bad_data(placing->error,
                              "%s: '%s' is on a curvilinear or rotated grid, whose places are in the 2D variable '%s'; "
                              "regrid it first, as with `gdalwarp -geoloc` or `cdo remapbil`",
                              placing->file->path, koshi_nc_full_name(placing->map).text,
                              koshi_nc_full_name(other).text);
    if (is_listed && mark.in_degrees && placing->raster->frame == KOSHI_FRAME_UNKNOWN)
        placing->raster->frame = KOSHI_FRAME_PROJECTED;
    return true;
}

bool koshi_nc_place_map(const KoshiNcFile *file, KoshiNcVariable map, const KoshiNcDimensions *dimensions,
                        KoshiRaster *raster, KoshiError *error) {
    Placing placing = {file, map, dimensions, raster, error};
    if (!read_mapping(&placing))
        return false;
    raster->frame = declared_frame(&placing);
    raster->has_default_degrees = *koshi_nc_text(file->root, NC_GLOBAL, "GDAL").text && !*raster->mapping.name;
    for (int k = 0; k < file->count; k++)
        if (!check_against(&placing, file->variables[k]))
            return false;
    return true;
}
