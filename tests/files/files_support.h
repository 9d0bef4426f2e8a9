// Scratch files and checks for the tests of runtime/files.
#ifndef KOSHI_FILES_SUPPORT_H
#define KOSHI_FILES_SUPPORT_H

#include "files/files.h"

#include <criterion/criterion.h>
#include <string.h>

#define FILES_NANKAI "dsl/examples/data/nankai_etopo5.nc"
#define FILES_TOHOKU "dsl/examples/data/tohoku_etopo5.nc"

extern KoshiError files_error;

#define FILES_OK(call) cr_assert(call, "%s", files_error.text)
#define FILES_FAILS(call, fault, words)                                                                                \
    cr_assert(!(call) && files_error.status == (fault) && strstr(files_error.text, words), "status %d: %s",            \
              files_error.status, files_error.text)

// A suite's fixtures: each test runs in an empty directory, where the Nankai cut is nankai.nc.
void files_enter_scratch(void);
void files_leave_scratch(void);

void files_write(const char *path, const char *text);
// Good until the next call.
const char *files_read(const char *path);
void files_run(const char *command);
// Makes a netCDF file of that kind (nc3, nc6, nc5 or nc4) from the body of its CDL text.
void files_make_netcdf(const char *path, const char *kind, const char *body);
// Makes writes past that size fail, as on a full disk. 0 lifts the limit.
void files_limit_size(long bytes);

// Samples the whole grid.
bool files_sample(KoshiSource source, KoshiGrid grid, double *values);
// Samples one point, in as many dimensions as are given.
bool files_sample_at(KoshiSource source, int dims, const double *point, double *value);
bool files_grid_of(const char *path, KoshiGrid *grid);

#endif
