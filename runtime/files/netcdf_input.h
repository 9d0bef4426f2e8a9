// What reading rasters and reading whole variables from netCDF have in common.
#ifndef KOSHI_NETCDF_INPUT_H
#define KOSHI_NETCDF_INPUT_H

#include "files/common.h"
#include "files/packing.h"

#include <netcdf.h>

typedef struct {
    char text[4 * NC_MAX_NAME];
} KoshiNcText;

bool koshi_nc_open(const char *path, const KoshiInput *input, int *file, KoshiError *error);
// True for NC_NOERR.
bool koshi_nc_check(int status, const char *path, KoshiError *error);
// The size that the header of a classic file promises, while it is open for writing. -1 if it can't be read.
int64_t koshi_nc_classic_size(int file, const KoshiInput *input);
// Likewise the size of a record of several variables, and where each variable starts.
int64_t koshi_nc_classic_records(int file, const char *path, int variables, int64_t *starts);
// Whether a classic file has a sound header, and all the data that this promises.
bool koshi_nc_check_classic(const char *path, const KoshiInput *input, KoshiError *error);

KoshiNcText koshi_nc_name(int file, int variable);
// These give an empty text where there is no such attribute, or it is too long.
void koshi_nc_long_text(int file, int variable, const char *attribute, char *text, size_t size);
KoshiNcText koshi_nc_text(int file, int variable, const char *attribute);
double koshi_nc_number(int file, int variable, const char *attribute, double otherwise);
nc_type koshi_nc_type(int file, int variable);
bool koshi_nc_is_numeric(int file, int variable);
bool koshi_nc_packing(const char *path, int file, int variable, KoshiPacking *packing, KoshiError *error);

#endif
