// Opens a netCDF file by its literal path.
#include "files/netcdf_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WRITING_BUFFER_BYTES = 1 << 16 };

// libnetcdf takes a resolved path after "/." as it stands, but for a backslash, which nothing can escape. Such a file
// goes by the name of its descriptor, and so it alone needs /proc.
static int open_literally(const char *path, int flags, int mode, int *file) {
    int descriptor = open(path, flags | O_NONBLOCK | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    char name[PATH_MAX + 2] = "/.";
    if (!realpath(path, name + 2) || strchr(name, '\\'))
        snprintf(name, sizeof name, "/proc/self/fd/%d", descriptor);
    size_t buffer = flags == O_RDONLY ? NC_SIZEHINT_DEFAULT : WRITING_BUFFER_BYTES;
    int status = flags & O_CREAT ? nc__create(name, mode, 0, &buffer, file) : nc__open(name, mode, &buffer, file);
    close(descriptor);
    return status;
}

int koshi_nc_open_path(const char *path, int mode, int *file) {
    return open_literally(path, mode == NC_WRITE ? O_RDWR : O_RDONLY, mode, file);
}

int koshi_nc_create_path(const char *path, int format, int *file) {
    return open_literally(path, O_RDWR | O_CREAT, NC_CLOBBER | format, file);
}
