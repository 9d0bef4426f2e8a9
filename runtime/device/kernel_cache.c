#include "device/kernel_cache.h"
#include "core/digest.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

// Each size of grid may add kernels, and every run reads them all.
enum { MOST_BYTES = 256 << 20, OPEN_DIRECTORIES = 16 };

static const char seal_name[] = "seal";

// There is one PoCL in a process. Its directory holds the lock, which every run shares while it lasts.
static int directory = -1;
static uint64_t digest;
static long long bytes;

// A sum over the files, as they come in any order.
static int digest_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)kind;
    if (S_ISDIR(about->st_mode) || (place->level == 1 && strcmp(path + place->base, seal_name) == 0))
        return 0;
    uint64_t own = koshi_digest_bytes(KOSHI_FIRST_DIGEST + (uint64_t)about->st_size, path, strlen(path));
    FILE *file = S_ISREG(about->st_mode) ? fopen(path, "rb") : NULL;
    char block[1 << 14];
    for (size_t size; file && (size = fread(block, 1, sizeof block, file)) > 0;)
        own = koshi_digest_bytes(own, block, size);
    if (file)
        fclose(file);
    digest += own;
    bytes += about->st_size;
    return 0;
}

static uint64_t digest_of_cache(void) {
    digest = 0;
    bytes = 0;
    nftw(getenv(KOSHI_KERNEL_CACHE), digest_entry, OPEN_DIRECTORIES, FTW_PHYS);
    return digest;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind;
    if (place->level)
        remove(path);
    return 0;
}

static FILE *open_seal(const char *mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv(KOSHI_KERNEL_CACHE), seal_name);
    return fopen(path, mode);
}

static int is_sealed(void) {
    uint64_t sealed = 0;
    FILE *seal = open_seal("rb");
    int whole = seal && fread(&sealed, sizeof sealed, 1, seal) == 1;
    if (seal)
        fclose(seal);
    return whole && sealed == digest_of_cache() && bytes <= MOST_BYTES;
}

void koshi_enter_kernel_cache(void) {
    const char *path = getenv(KOSHI_KERNEL_CACHE);
    if (!path || directory >= 0 || (directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return;
    if (flock(directory, LOCK_EX | LOCK_NB) == 0 && !is_sealed())
        nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    flock(directory, LOCK_SH);
}

void koshi_leave_kernel_cache(void) {
    if (directory < 0)
        return;
    FILE *seal = flock(directory, LOCK_EX | LOCK_NB) == 0 ? open_seal("wb") : NULL;
    if (seal) {
        fwrite(&(uint64_t){digest_of_cache()}, sizeof digest, 1, seal);
        fclose(seal);
    }
    close(directory);
    directory = -1;
}
