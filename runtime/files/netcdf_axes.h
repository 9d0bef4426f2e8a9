// What the dimensions of a netCDF variable stand for, which variables are maps, and where on the Earth a map lies.
#ifndef KOSHI_NETCDF_AXES_H
#define KOSHI_NETCDF_AXES_H

#include "files/netcdf_groups.h"
#include "files/raster.h"

typedef enum { KOSHI_ROLE_X, KOSHI_ROLE_Y, KOSHI_ROLE_Z, KOSHI_ROLE_TIME, KOSHI_ROLE_NONE } KoshiRole;

// What a variable says about the coordinate that it holds.
typedef struct {
    KoshiRole role;
    bool in_degrees; // a longitude or a latitude
    bool is_hinted;  // only by a word within its name
} KoshiNcMark;

typedef struct {
    int id;
    int64_t length;
    int position;                // among the variable's dimensions
    KoshiNcVariable coordinates; // its id is -1 if there is none
    KoshiNcMark mark;
    char name[NC_MAX_NAME + 1];
} KoshiNcDimension;

// A variable's dimensions, the fastest first, without those of length 1.
typedef struct {
    int count; // may be more than are listed
    KoshiNcDimension at[KOSHI_MAX_RANK];
} KoshiNcDimensions;

KoshiNcMark koshi_nc_mark(KoshiNcVariable variable);
// Whether it is an axis of Koshi's own frames, from a grid without units.
bool koshi_nc_has_nominal_units(KoshiNcVariable variable);
// Whether a 1D variable only numbers its cells, from 0 or from 1.
bool koshi_nc_counts_cells(KoshiNcVariable variable, int64_t length);
void koshi_nc_dimensions(const KoshiNcFile *file, KoshiNcVariable variable, KoshiNcDimensions *dimensions);
void koshi_nc_drop_times(KoshiNcDimensions *dimensions);

// ---- netcdf_maps.c and netcdf_place.c

// Finds the file's only grid variable. With `any_will_do` there may be several, if they have the same cells.
bool koshi_nc_choose_map(const KoshiNcFile *file, bool any_will_do, KoshiNcVariable *map, KoshiError *error);

// Sets the raster's frame and mapping, and refuses a map that is rotated or curvilinear.
bool koshi_nc_place_map(const KoshiNcFile *file, KoshiNcVariable map, const KoshiNcDimensions *dimensions,
                        KoshiRaster *raster, KoshiError *error);

#endif
