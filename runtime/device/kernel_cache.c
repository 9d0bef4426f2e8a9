// Gives PoCL a cache directory for each build of kernels, and empties a damaged cache.
#include "device/kernel_cache.h"
#include "core/digest.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// PoCL may add a copy of a kernel for each size of work-group, and every run of these kernels reads them all.
enum { MOST_BYTES = 256 << 20, OPEN_DIRECTORIES = 16 };

static const char seal_name[] = "seal";

// There is one PoCL in a process. Its directory holds the lock, which every run shares while it lasts.
static char directory[PATH_MAX];
static int lock = -1;
static bool is_new;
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
    nftw(directory, digest_entry, OPEN_DIRECTORIES, FTW_PHYS);
    return digest;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind;
    if (place->level)
        remove(path);
    return 0;
}

static FILE *open_seal(const char *mode) {
    char path[sizeof directory + sizeof seal_name];
    snprintf(path, sizeof path, "%s/%s", directory, seal_name);
    return fopen(path, mode);
}

static bool is_sealed(void) {
    uint64_t sealed = 0;
    FILE *seal = open_seal("rb");
    bool whole = seal && fread(&sealed, sizeof sealed, 1, seal) == 1;
    if (seal)
        fclose(seal);
    return whole && sealed == digest_of_cache() && bytes <= MOST_BYTES;
}

// Each node has its own, as a network's file system may not show one node the locks of another.
void koshi_enter_kernel_cache(void) {
    const char *place = getenv(KOSHI_KERNEL_CACHE);
    char node[HOST_NAME_MAX + 1] = "";
    if (!place || lock >= 0)
        return;
    gethostname(node, sizeof node - 1);
    snprintf(directory, sizeof directory, "%s/pocl-%s", place, node);
    mkdir(directory, 0700);
    lock = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0)
        return;
    is_new = flock(lock, LOCK_EX | LOCK_NB) == 0 && !is_sealed();
    if (is_new)
        nftw(directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    flock(lock, LOCK_SH);
    setenv("POCL_CACHE_DIR", directory, true);
}

bool koshi_kernels_are_new(void) {
    return is_new;
}

void koshi_leave_kernel_cache(void) {
    if (lock < 0)
        return;
    FILE *seal = flock(lock, LOCK_EX | LOCK_NB) == 0 ? open_seal("wb") : NULL;
    if (seal) {
        fwrite(&(uint64_t){digest_of_cache()}, sizeof digest, 1, seal);
        fclose(seal);
    }
    close(lock);
    lock = -1;
}
