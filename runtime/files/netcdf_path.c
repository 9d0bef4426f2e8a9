#include "files/netcdf_path.h"

#include <errno.h>
#include <fcntl.h>
#include <netcdf.h>
#include <stdio.h>
#include <unistd.h>

enum { WRITING_BUFFER_BYTES = 1 << 16 };

// The file is opened here, and libnetcdf is given the name of the descriptor.
static int through_descriptor(const char *path, int flags, int mode, int *file) {
    int descriptor = open(path, flags | O_NONBLOCK | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", descriptor);
    size_t buffer = flags == O_RDONLY ? NC_SIZEHINT_DEFAULT : WRITING_BUFFER_BYTES;
    int status = flags & O_CREAT ? nc__create(name, mode, 0, &buffer, file) : nc__open(name, mode, &buffer, file);
    close(descriptor);
    return status;
}

int koshi_nc_open_path(const char *path, int mode, int *file) {
    return through_descriptor(path, mode == NC_WRITE ? O_RDWR : O_RDONLY, mode, file);
}

int koshi_nc_create_path(const char *path, int format, int *file) {
    return through_descriptor(path, O_RDWR | O_CREAT, NC_CLOBBER | format, file);
}
