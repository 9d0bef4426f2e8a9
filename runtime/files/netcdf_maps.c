// Chooses the map in a netCDF file for a model that names none.
#include "files/netcdf_axes.h"

#include <stdlib.h>

typedef struct {
    KoshiNameList names;
    KoshiNcVariable first;
    KoshiNcDimensions cells; // of the first
    bool cells_differ;
} Maps;

// Marks the variables that only describe others, as 2D latitudes or cell bounds do.
static void mark_auxiliary(const KoshiNcFile *file, KoshiNcVariable variable, const char *attribute, bool *marks) {
    KoshiNcText listed = koshi_nc_attribute(variable, attribute);
    KoshiNcVariable found;
    for (const char *rest = listed.text; koshi_nc_refer_next(variable.group, &rest, &found);)
        for (int k = 0; k < file->count; k++)
            marks[k] |= koshi_nc_same(file->variables[k], found);
}

// Gives a grid variable's dimensions in space. False for any other variable.
static bool find_cells(const KoshiNcFile *file, KoshiNcVariable variable, KoshiNcDimensions *cells) {
    koshi_nc_dimensions(file, variable, cells);
    if (!koshi_nc_is_numeric(variable.group, variable.id) || cells->count > KOSHI_MAX_RANK)
        return false;
    for (int k = 0; k < cells->count; k++)
        if (cells->at[k].coordinates.id < 0 || koshi_nc_same(cells->at[k].coordinates, variable))
            return false;
    koshi_nc_drop_times(cells);
    return true;
}

static bool are_same_cells(const KoshiNcDimensions *a, const KoshiNcDimensions *b) {
    int shared = 0;
    for (int i = 0; i < a->count; i++)
        for (int j = 0; j < b->count; j++)
            shared += a->at[i].id == b->at[j].id;
    return shared == a->count && shared == b->count;
}

// Maps in groups count only if the root, whose variables come first, has none.
static void list_maps(const KoshiNcFile *file, const bool *is_auxiliary, int least_rank, Maps *maps) {
    for (int k = 0; k < file->count; k++) {
        KoshiNcDimensions cells;
        if (maps->names.count > 0 && maps->first.group == file->root && file->variables[k].group != file->root)
            break;
        if (is_auxiliary[k] || !find_cells(file, file->variables[k], &cells) || cells.count < least_rank)
            continue;
        if (maps->names.count == 0) {
            maps->first = file->variables[k];
            maps->cells = cells;
        } else {
            maps->cells_differ |= !are_same_cells(&cells, &maps->cells);
        }
        koshi_name_list_add(&maps->names, koshi_nc_full_name(file->variables[k]).text);
    }
}

static bool has_no_map(const KoshiNcFile *file, KoshiError *error) {
    KoshiNameList all = {0};
    for (int k = 0; k < file->count; k++)
        koshi_name_list_add(&all, koshi_nc_full_name(file->variables[k]).text);
    return koshi_bad_data(
        error,
        "%s has no grid variable, that is, one with 1D coordinates along each dimension "
        "(a curvilinear grid must be regridded first); name an array that has the grid's shape; its variables are: %s",
        file->path, all.count ? all.text : "none");
}

bool koshi_nc_choose_map(const KoshiNcFile *file, bool any_will_do, KoshiNcVariable *map, KoshiError *error) {
    bool *is_auxiliary = calloc(file->count + 1, sizeof *is_auxiliary);
    if (!is_auxiliary)
        return koshi_files_no_memory(file->path, error);
    for (int k = 0; k < file->count; k++) {
        mark_auxiliary(file, file->variables[k], "coordinates", is_auxiliary);
        mark_auxiliary(file, file->variables[k], "bounds", is_auxiliary);
    }
    Maps maps = {0};
    list_maps(file, is_auxiliary, 2, &maps);
    if (maps.names.count == 0) // Beside a map, a 1D variable is a weight or a profile.
        list_maps(file, is_auxiliary, 1, &maps);
    free(is_auxiliary);
    *map = maps.first;
    if (maps.names.count == 0)
        return has_no_map(file, error);
    if (any_will_do)
        return !maps.cells_differ ||
               koshi_bad_data(
                   error, "%s has several grid variables on different cells: %s; name one, as in like = [path, \"%s\"]",
                   file->path, maps.names.text, koshi_nc_full_name(*map).text);
    return maps.names.count == 1 ||
           koshi_bad_data(error, "%s has several grid variables: %s; name one, as in read(path, \"%s\")", file->path,
                          maps.names.text, koshi_nc_full_name(*map).text);
}
