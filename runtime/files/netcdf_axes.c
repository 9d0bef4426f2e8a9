#include "files/netcdf_axes.h"

#include <string.h>
#include <strings.h>

// `words` are separated by spaces.
static bool is_among(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; length > 0 && (at = strcasestr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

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
    {NULL, "lon long longitude", KOSHI_ROLE_X, true},
    {NULL, "lat latitude", KOSHI_ROLE_Y, true},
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

static void find_role(int file, int variable, KoshiNcDimension *dimension) {
    KoshiNcText units = koshi_nc_text(file, variable, "units");
    dimension->role = strstr(units.text, " since ") ? KOSHI_ROLE_TIME : KOSHI_ROLE_NONE;
    for (size_t k = 0; k < sizeof MARKS / sizeof *MARKS && dimension->role == KOSHI_ROLE_NONE; k++) {
        KoshiNcText value =
            MARKS[k].attribute ? koshi_nc_text(file, variable, MARKS[k].attribute) : koshi_nc_name(file, variable);
        if (is_among(value.text, MARKS[k].words)) {
            dimension->role = MARKS[k].role;
            dimension->in_degrees = *units.text ? strcasestr(units.text, "deg") != NULL : MARKS[k].in_degrees;
        }
    }
}

static bool lies_along(int file, int variable, int dimension) {
    int rank = 0, only = -1;
    return nc_inq_varndims(file, variable, &rank) == NC_NOERR && rank == 1 &&
           nc_inq_vardimid(file, variable, &only) == NC_NOERR && only == dimension &&
           koshi_nc_is_numeric(file, variable);
}

// The variable with the dimension's name, or else one along it that is marked as an axis, such as lon(nx).
static int find_coordinates(int file, int id, const char *name) {
    int variable = -1, count = 0;
    if (nc_inq_varid(file, name, &variable) == NC_NOERR && lies_along(file, variable, id))
        return variable;
    nc_inq_nvars(file, &count);
    for (variable = 0; variable < count; variable++) {
        KoshiNcDimension trial = {.role = KOSHI_ROLE_NONE};
        if (lies_along(file, variable, id))
            find_role(file, variable, &trial);
        if (trial.role != KOSHI_ROLE_NONE)
            return variable;
    }
    return -1;
}

int koshi_nc_dimensions(int file, int variable, KoshiNcDimension dimensions[KOSHI_MAX_RANK]) {
    int rank = 0, ids[NC_MAX_VAR_DIMS], count = 0;
    nc_inq_var(file, variable, NULL, NULL, &rank, ids, NULL);
    for (int k = rank - 1; k >= 0; k--) {
        KoshiNcDimension dimension = {.position = k, .role = KOSHI_ROLE_NONE};
        size_t length = 0;
        nc_inq_dim(file, ids[k], dimension.name.text, &length);
        if (length == 1 || count++ >= KOSHI_MAX_RANK)
            continue;
        dimension.length = (int64_t)length;
        dimension.coordinates = find_coordinates(file, ids[k], dimension.name.text);
        if (dimension.coordinates >= 0)
            find_role(file, dimension.coordinates, &dimension);
        dimensions[count - 1] = dimension;
    }
    return count;
}

// Whether it only describes other variables, as 2D latitudes or cell bounds do.
static bool is_auxiliary(int file, int variable, int variables) {
    KoshiNcText name = koshi_nc_name(file, variable);
    for (int other = 0; other < variables; other++)
        if (is_among(name.text, koshi_nc_text(file, other, "coordinates").text) ||
            is_among(name.text, koshi_nc_text(file, other, "bounds").text))
            return true;
    return false;
}

// The number of a grid variable's axes in space; 0 for any other variable.
static int grid_rank(int file, int variable, int variables) {
    KoshiNcDimension dimensions[KOSHI_MAX_RANK];
    int count = koshi_nc_dimensions(file, variable, dimensions), rank = 0;
    if (!koshi_nc_is_numeric(file, variable) || count > KOSHI_MAX_RANK || is_auxiliary(file, variable, variables))
        return 0;
    for (int k = 0; k < count; k++) {
        if (dimensions[k].coordinates < 0 || dimensions[k].coordinates == variable)
            return 0;
        rank += dimensions[k].role != KOSHI_ROLE_TIME;
    }
    return rank;
}

static KoshiNameList list_grids(int file, int least_rank, int *last) {
    KoshiNameList grids = {0};
    int variables = 0;
    nc_inq_nvars(file, &variables);
    for (int variable = 0; variable < variables; variable++)
        if (grid_rank(file, variable, variables) >= least_rank) {
            koshi_name_list_add(&grids, koshi_nc_name(file, variable).text);
            *last = variable;
        }
    return grids;
}

bool koshi_nc_choose_grid(int file, const char *path, const char *name, int *variable, KoshiError *error) {
    if (name && nc_inq_varid(file, name, variable) == NC_NOERR)
        return true;
    KoshiNameList grids = list_grids(file, 2, variable), all = {0};
    if (grids.count == 0) // beside a map, a 1D variable is a weight or a profile
        grids = list_grids(file, 1, variable);
    koshi_nc_list_variables(file, &all);
    if (name)
        return koshi_error(error, KOSHI_MODEL_FAULT, "%s has no variable '%s'; it has: %s", path, name,
                           grids.count ? grids.text : all.text);
    if (grids.count == 0)
        return koshi_error(error, KOSHI_MODEL_FAULT,
                           "%s has no grid variable, that is, one with 1D coordinates along each dimension "
                           "(a curvilinear grid must be regridded first); its variables are: %s",
                           path, all.count ? all.text : "none");
    return grids.count == 1 || koshi_error(error, KOSHI_MODEL_FAULT,
                                           "%s has several grid variables: %s; name one, as in read(path, \"%s\")",
                                           path, grids.text, koshi_nc_name(file, *variable).text);
}
