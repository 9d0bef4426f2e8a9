// Which variables of a netCDF file are grids, and what their dimensions stand for.
#ifndef KOSHI_NETCDF_AXES_H
#define KOSHI_NETCDF_AXES_H

#include "files/netcdf_input.h"

typedef enum { KOSHI_ROLE_X, KOSHI_ROLE_Y, KOSHI_ROLE_Z, KOSHI_ROLE_TIME, KOSHI_ROLE_NONE } KoshiRole;

typedef struct {
    int64_t length;
    int position;    // among the variable's dimensions
    int coordinates; // the variable that holds them, or -1
    KoshiRole role;
    bool in_degrees; // a longitude or a latitude
    KoshiNcText name;
} KoshiNcDimension;

// Lists a variable's dimensions, the fastest first, and leaves out those of length 1. Returns their number, which
// may be more than the KOSHI_MAX_RANK that are listed.
int koshi_nc_dimensions(int file, int variable, KoshiNcDimension dimensions[KOSHI_MAX_RANK]);

// Finds the variable `name`, or with NULL the file's only grid variable.
bool koshi_nc_choose_grid(int file, const char *path, const char *name, int *variable, KoshiError *error);

#endif
