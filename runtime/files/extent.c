// How far a file has come, and whether it is later still the same up to there.
#include "core/digest.h"
#include "files/common.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A mark is too short to reach back to the count of frames in a netCDF header.
enum { MARK_BYTES = 256, PIECE_BYTES = 1 << 16 };

static bool close_keeping_errno(int file, bool done) {
    int cause = errno;
    if (file >= 0)
        close(file);
    errno = cause;
    return done;
}

bool koshi_read_at(const char *path, int64_t offset, void *bytes, size_t size) {
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    errno = file < 0 ? errno : ENODATA;
    return close_keeping_errno(file, file >= 0 && pread(file, bytes, size, offset) == (ssize_t)size);
}

// A write that meets the end of the disk is cut short, and only the next one tells why.
bool koshi_write_all(int file, int64_t offset, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        errno = ENOSPC;
        ssize_t more = pwrite(file, (const char *)bytes + done, size - done, offset + (int64_t)done);
        if (more <= 0)
            return false;
        done += (size_t)more;
    }
    return true;
}

bool koshi_write_at(const char *path, int64_t offset, const void *bytes, size_t size) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    return close_keeping_errno(file, file >= 0 && koshi_write_all(file, offset, bytes, size));
}

bool koshi_sync_to_disk(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    return close_keeping_errno(file, file >= 0 && (fsync(file) == 0 || errno == EINVAL));
}

bool koshi_digest_file(const char *path, int64_t first, int64_t end, uint64_t *digest) {
    char piece[PIECE_BYTES];
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool read = file >= 0;
    for (*digest = KOSHI_FIRST_DIGEST; read && first < end; first += PIECE_BYTES) {
        size_t size = end - first < PIECE_BYTES ? (size_t)(end - first) : PIECE_BYTES;
        errno = ENODATA;
        read = pread(file, piece, size, first) == (ssize_t)size;
        *digest = koshi_digest_bytes(*digest, piece, read ? size : 0);
    }
    return close_keeping_errno(file, read);
}

static bool find_mark(const char *path, int64_t bytes, uint64_t *mark) {
    return koshi_digest_file(path, bytes > MARK_BYTES ? bytes - MARK_BYTES : 0, bytes, mark);
}

bool koshi_measure_extent(const char *path, int64_t closing_bytes, KoshiExtent *extent, KoshiError *error) {
    struct stat about;
    if (stat(path, &about) != 0)
        return koshi_files_cannot_write(path, strerror(errno), error);
    extent->bytes = S_ISREG(about.st_mode) ? about.st_size - closing_bytes : 0;
    return extent->bytes <= 0 || (koshi_sync_to_disk(path) && find_mark(path, extent->bytes, &extent->mark)) ||
           koshi_files_cannot_write(path, strerror(errno), error);
}

bool koshi_has_extent(const char *path, const KoshiExtent *extent) {
    uint64_t mark;
    return find_mark(path, extent->bytes, &mark) && mark == extent->mark;
}
