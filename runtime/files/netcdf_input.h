// What reading rasters and reading whole variables from netCDF have in common.
#ifndef KOSHI_NETCDF_INPUT_H
#define KOSHI_NETCDF_INPUT_H

#include "files/common.h"
#include "files/packing.h"

#include <netcdf.h>

typedef struct {
    char text[NC_MAX_NAME + 1];
} KoshiNcText;

bool koshi_nc_open(const char *path, const KoshiInput *input, int *file, KoshiError *error);
// True for NC_NOERR.
bool koshi_nc_check(int status, const char *path, KoshiError *error);
// The size that an open classic file's header promises. libnetcdf itself reads zeros past the end.
int64_t koshi_nc_classic_size(int file, const KoshiInput *input);

KoshiNcText koshi_nc_name(int file, int variable);
// Empty where there is no such attribute.
KoshiNcText koshi_nc_text(int file, int variable, const char *attribute);
double koshi_nc_number(int file, int variable, const char *attribute, double otherwise);
nc_type koshi_nc_type(int file, int variable);
bool koshi_nc_is_numeric(int file, int variable);
KoshiPacking koshi_nc_packing(int file, int variable);
// Adds the names of a group's variables to `list`.
void koshi_nc_list_variables(int file, KoshiNameList *list);

#endif
