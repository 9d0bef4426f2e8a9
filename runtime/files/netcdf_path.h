// libnetcdf interprets a path: it takes some for URLs or for Windows drives, and turns each backslash into a slash.
// These open the very file that the system finds at `path`. They return a netCDF status.
#ifndef KOSHI_NETCDF_PATH_H
#define KOSHI_NETCDF_PATH_H

// `mode` is NC_NOWRITE or NC_WRITE.
int koshi_nc_open_path(const char *path, int mode, int *file);
// Makes or empties the file. `format` is a flag such as NC_64BIT_DATA.
int koshi_nc_create_path(const char *path, int format, int *file);

#endif
