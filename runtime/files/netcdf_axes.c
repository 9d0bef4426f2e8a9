// Tells which axis each dimension of a netCDF variable is, and finds its coordinates.
#include "files/netcdf_axes.h"

#include "files/units.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

// What marks each role, by the CF conventions and then by custom.
static const struct {
    const char *attribute; // NULL: the variable's name
    const char *words;
    KoshiRole role;
    bool in_degrees;
} MARKS[] = {
    {"units", "degrees_east degree_east degrees_E degree_E degreesE degreeE", KOSHI_ROLE_X, true},
    {"units", "degrees_north degree_north degrees_N degree_N degreesN degreeN", KOSHI_ROLE_Y, true},
    {"standard_name", "longitude", KOSHI_ROLE_X, true},
    {"standard_name", "latitude", KOSHI_ROLE_Y, true},
    {"standard_name", "projection_x_coordinate", KOSHI_ROLE_X, false},
    {"standard_name", "projection_y_coordinate", KOSHI_ROLE_Y, false},
    {"standard_name", "time", KOSHI_ROLE_TIME, false},
    {"long_name", "longitude", KOSHI_ROLE_X, true},
    {"long_name", "latitude", KOSHI_ROLE_Y, true},
    {NULL, "lon long longitude lons longitudes lng", KOSHI_ROLE_X, true},
    {NULL, "lat latitude lats latitudes", KOSHI_ROLE_Y, true},
    {"axis", "X", KOSHI_ROLE_X, false},
    {"axis", "Y", KOSHI_ROLE_Y, false},
    {"axis", "Z", KOSHI_ROLE_Z, false},
    {"axis", "T", KOSHI_ROLE_TIME, false},
    {"positive", "up down", KOSHI_ROLE_Z, false},
    {NULL, "x easting", KOSHI_ROLE_X, false},
    {NULL, "y northing", KOSHI_ROLE_Y, false},
    {NULL, "z depth height altitude level lev", KOSHI_ROLE_Z, false},
    {NULL, "t time", KOSHI_ROLE_TIME, false},
};

// Words that tell an axis within a longer name, such as lon_rho or "distance along x".
static const char *const HINTS[] = {
    [KOSHI_ROLE_X] = "x xc xi xt xu xh xq xs nx xx xdim xaxis xcoord lon nlon xlon xlong east easting eastings",
    [KOSHI_ROLE_Y] = "y yc yi yt yu yv yh yq ys ny yy ydim yaxis ycoord lat nlat ylat xlat north northing northings",
    [KOSHI_ROLE_Z] = "z zc zi zt zw zl nz zz zdim zaxis zcoord depth height",
};

// These stems tell an axis even within a word, such as NbLatitudes.
static const char *const STEMS[] = {
    [KOSHI_ROLE_X] = "longitude", [KOSHI_ROLE_Y] = "latitude", [KOSHI_ROLE_Z] = "altitude"};

// The one role that the words of `text` hint at.
static KoshiRole hinted_role(KoshiNcText text) {
    KoshiRole found = KOSHI_ROLE_NONE;
    for (char *at = text.text; *at; at++)
        *at = isalpha((unsigned char)*at) ? *at : ' ';
    for (char *rest = text.text, *word; (word = strsep(&rest, " "));)
        for (KoshiRole role = KOSHI_ROLE_X; role <= KOSHI_ROLE_Z; role++) {
            if (role == found || !(koshi_is_among(word, HINTS[role]) || strcasestr(word, STEMS[role])))
                continue;
            if (found != KOSHI_ROLE_NONE)
                return KOSHI_ROLE_NONE;
            found = role;
        }
    return found;
}

KoshiNcMark koshi_nc_mark(KoshiNcVariable variable) {
    KoshiNcText units = koshi_nc_attribute(variable, "units"), name = koshi_nc_name(variable.group, variable.id);
    bool says_degrees = strcasestr(units.text, "deg") != NULL;
    if (strcasestr(units.text, " since "))
        return (KoshiNcMark){.role = KOSHI_ROLE_TIME};
    for (size_t k = 0; k < sizeof MARKS / sizeof *MARKS; k++) {
        KoshiNcText value = MARKS[k].attribute ? koshi_nc_attribute(variable, MARKS[k].attribute) : name;
        if (koshi_is_among(value.text, MARKS[k].words))
            return (KoshiNcMark){MARKS[k].role, *units.text ? says_degrees : MARKS[k].in_degrees, false};
    }
    KoshiRole role = hinted_role(name);
    role = role == KOSHI_ROLE_NONE ? hinted_role(koshi_nc_attribute(variable, "long_name")) : role;
    return (KoshiNcMark){role, says_degrees && role <= KOSHI_ROLE_Y, true};
}

bool koshi_nc_has_nominal_units(KoshiNcVariable variable) {
    return strcmp(koshi_nc_attribute(variable, "comment").text, KOSHI_NOMINAL_UNITS) == 0;
}

bool koshi_nc_counts_cells(KoshiNcVariable variable, int64_t length) {
    double first, last;
    KoshiNcText units = koshi_nc_attribute(variable, "units");
    return koshi_unit(units.text).kind == KOSHI_OTHER_UNIT && !koshi_nc_mark(variable).in_degrees &&
           nc_get_var1_double(variable.group, variable.id, &(size_t){0}, &first) == NC_NOERR &&
           nc_get_var1_double(variable.group, variable.id, &(size_t){length - 1}, &last) == NC_NOERR &&
           (first == 0 || first == 1) && last == first + (double)length - 1;
}

static bool lies_along(KoshiNcVariable variable, int dimension) {
    int rank = 0, only = -1;
    return nc_inq_varndims(variable.group, variable.id, &rank) == NC_NOERR && rank == 1 &&
           nc_inq_vardimid(variable.group, variable.id, &only) == NC_NOERR && only == dimension &&
           koshi_nc_is_numeric(variable.group, variable.id);
}

// Whether `other` is marked as an axis of the variable `of`. To overrule a counter, it must be plainly x or y.
static bool is_axis_of(KoshiNcVariable other, KoshiNcVariable of, bool overrules_counter) {
    KoshiNcMark mark = koshi_nc_mark(other);
    bool is_listed =
        koshi_is_among(koshi_nc_name(other.group, other.id).text, koshi_nc_attribute(of, "coordinates").text);
    if (overrules_counter)
        return mark.role <= KOSHI_ROLE_Y &&
               (is_listed || (mark.in_degrees && !mark.is_hinted && !koshi_nc_same(other, of)));
    return mark.role != KOSHI_ROLE_NONE && (is_listed || !mark.is_hinted);
}

// Coordinates are the variable with the dimension's name. If that is absent or only counts cells, they are another
// variable along the dimension that is marked as an axis, such as lon(nx). The stations of a transect have both a
// longitude and a latitude, so their counter stays.
static KoshiNcVariable find_coordinates(const KoshiNcFile *file, KoshiNcVariable of, const KoshiNcDimension *along) {
    KoshiNcVariable named, found = {.id = -1};
    if (!koshi_nc_refer(of.group, along->name, &named) || !lies_along(named, along->id))
        named.id = -1;
    else if (koshi_nc_same(named, of) || !koshi_nc_counts_cells(named, along->length))
        return named;
    for (int k = 0; k < file->count; k++) {
        KoshiNcVariable other = file->variables[k];
        if (!lies_along(other, along->id) || koshi_nc_same(other, named))
            continue;
        if (named.id < 0 &&
            (is_axis_of(other, of, false) || strcmp(koshi_nc_name(other.group, other.id).text, along->name) == 0))
            return other;
        if (named.id >= 0 && is_axis_of(other, of, true)) {
            if (found.id >= 0)
                return named;
            found = other;
        }
    }
    return found.id >= 0 ? found : named;
}

// Names that differ in one letter, as xpos and ypos or gridZ and gridX do, are told apart by that letter.
static void mark_by_differing_letter(KoshiNcDimension *dimension, const KoshiNcDimension *other) {
    const char *own = dimension->name, *others = other->name;
    for (; *own && *own == *others; own++)
        others++;
    int letter = tolower((unsigned char)*own), rival = tolower((unsigned char)*others);
    if (dimension->mark.role == KOSHI_ROLE_NONE && letter != rival && letter >= 'x' && letter <= 'z' && rival >= 'x' &&
        rival <= 'z' && strcmp(own + 1, others + 1) == 0 && dimension->coordinates.id >= 0)
        dimension->mark.role = (KoshiRole)(KOSHI_ROLE_X + letter - 'x');
}

void koshi_nc_dimensions(const KoshiNcFile *file, KoshiNcVariable variable, KoshiNcDimensions *dimensions) {
    int rank = 0, ids[NC_MAX_VAR_DIMS];
    nc_inq_var(variable.group, variable.id, NULL, NULL, &rank, ids, NULL);
    dimensions->count = 0;
    for (int k = rank - 1; k >= 0; k--) {
        KoshiNcDimension dimension = {.id = ids[k], .position = k, .mark.role = KOSHI_ROLE_NONE};
        size_t length = 0;
        nc_inq_dim(variable.group, ids[k], dimension.name, &length);
        if (length == 1 || dimensions->count++ >= KOSHI_MAX_RANK)
            continue;
        dimension.length = (int64_t)length;
        dimension.coordinates = find_coordinates(file, variable, &dimension);
        if (dimension.coordinates.id >= 0)
            dimension.mark = koshi_nc_mark(dimension.coordinates);
        dimensions->at[dimensions->count - 1] = dimension;
    }
    for (int i = 0; i < dimensions->count && i < KOSHI_MAX_RANK; i++)
        for (int j = 0; j < dimensions->count && j < KOSHI_MAX_RANK; j++)
            mark_by_differing_letter(&dimensions->at[i], &dimensions->at[j]);
}

void koshi_nc_drop_times(KoshiNcDimensions *dimensions) {
    if (dimensions->count > KOSHI_MAX_RANK)
        return;
    int kept = 0;
    for (int k = 0; k < dimensions->count; k++)
        if (dimensions->at[k].mark.role != KOSHI_ROLE_TIME)
            dimensions->at[kept++] = dimensions->at[k];
    dimensions->count = kept;
}
