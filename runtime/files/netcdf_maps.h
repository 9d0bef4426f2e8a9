// Which variables of a netCDF file are maps, and where on the Earth one lies.
#ifndef KOSHI_NETCDF_MAPS_H
#define KOSHI_NETCDF_MAPS_H

#include "files/netcdf_axes.h"
#include "files/raster.h"

// Finds the file's only grid variable. With `any_will_do` there may be several, if they have the same cells.
bool koshi_nc_choose_map(const KoshiNcFile *file, bool any_will_do, KoshiNcVariable *map, KoshiError *error);

// Sets the raster's frame and mapping, and refuses a map that is rotated or curvilinear.
bool koshi_nc_place_map(const KoshiNcFile *file, KoshiNcVariable map, const KoshiNcDimensions *dimensions,
                        KoshiRaster *raster, KoshiError *error);

#endif
