// The cache of built programs. A program's key is a hash of everything that went into it, so an entry is never stale,
// and any of them may be deleted at any time. An entry ends with a checksum, so damage is only a miss.
#include "core/digest.h"
#include "device/kernel_cache.h"
#include "driver/driver.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

enum { CHECKSUM_LENGTH = 40 };

static bool can_write_in(const char *directory) {
    return g_mkdir_with_parents(directory, 0700) == 0 && g_access(directory, R_OK | W_OK | X_OK) == 0;
}

// The user's cache or, where that can't be written, a private directory among the temporary files.
static const char *cache_directory(void) {
    const char *usual = text_format("%s/koshi", g_get_user_cache_dir()),
               *spare = text_format("%s/koshi-cache-%u", g_get_tmp_dir(), getuid());
    struct stat about;
    return !can_write_in(usual) && can_write_in(spare) && lstat(spare, &about) == 0 && S_ISDIR(about.st_mode) &&
                   about.st_uid == getuid() && !(about.st_mode & (S_IRWXG | S_IRWXO))
               ? spare
               : usual;
}

void place_kernel_cache(const char *kernels) {
    if (g_getenv("POCL_CACHE_DIR") && !g_getenv(KOSHI_KERNEL_CACHE))
        return;
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA1, kernels, -1);
    const char *directory = text_format("%s/.kernels-%s", cache_directory(), key);
    if (!can_write_in(directory)) // something else is in its place
        remove_tree(directory);
    if (!can_write_in(directory))
        return;
    g_setenv("POCL_CACHE_DIR", directory, true);
    g_setenv(KOSHI_KERNEL_CACHE, directory, true);
}

static void add_text(GChecksum *sum, const char *text) {
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static const char *content_key(const List *files) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
    EACH (EmittedFile, file, files)
        g_checksum_update(sum, (const guchar *)file->text, (gssize)file_bytes(file) + 1);
    // The compiler stands for the runtime's headers, which it was built with too. SHA-1 would take longer over
    // these files than most models take to compile.
    const char *const builds[] = {home_path(HOME_ARCHIVE), "/proc/self/exe"};
    for (size_t k = 0; k < G_N_ELEMENTS(builds); k++) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(builds[k], false, NULL);
        uint64_t digest = file ? koshi_digest_bytes(KOSHI_FIRST_DIGEST, g_mapped_file_get_contents(file),
                                                    g_mapped_file_get_length(file))
                               : 0;
        g_checksum_update(sum, (const guchar *)&digest, sizeof digest);
    }
    for (const char *const *name = (const char *[]){"CC", "CFLAGS", "LDFLAGS", "LDLIBS", NULL}; *name; name++)
        add_text(sum, g_getenv(*name) ? g_getenv(*name) : "");
    return text_format("%s", g_checksum_get_string(sum));
}

static bool run_make(const char *directory, Diagnostics *diagnostics) {
    g_auto(GStrv) environment = g_environ_unsetenv(g_environ_unsetenv(g_get_environ(), "MAKEFLAGS"), "MFLAGS");
    g_autofree char *out = NULL, *log = NULL;
    g_autoptr(GError) error = NULL;
    int status;
    if (!g_spawn_sync(directory, (char *[]){"make", "-s", NULL}, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &out,
                      &log, &status, &error))
        return diagnose_system(diagnostics,
                               "running a model needs make and a C compiler (on Debian or "
                               "Ubuntu: sudo apt install build-essential): %s",
                               error->message);
    if (!g_spawn_check_wait_status(status, NULL))
        return diagnose_system(diagnostics, "the C compiler could not build the model's host program:\n%s",
                               g_strchomp(log));
    return true;
}

// The checksum covers the entry's name, so one program can't stand in for another.
static const char *checksum_of(const char *path, const char *contents, size_t size) {
    const char *name = strrchr(path, '/');
    return arena_adopt(
        g_compute_hmac_for_data(G_CHECKSUM_SHA1, (const guchar *)name, strlen(name), (const guchar *)contents, size),
        g_free);
}

static bool is_whole(const char *program) {
    g_autofree char *contents = NULL;
    size_t size = 0;
    return g_file_test(program, G_FILE_TEST_IS_REGULAR) && g_access(program, X_OK) == 0 &&
           g_file_get_contents(program, &contents, &size, NULL) && size > CHECKSUM_LENGTH &&
           text_equal(contents + size - CHECKSUM_LENGTH, checksum_of(program, contents, size - CHECKSUM_LENGTH));
}

// The program gets its checksum before it is renamed, so that another run never sees half a program.
static bool store(const char *built, const char *program, Diagnostics *diagnostics) {
    g_autofree char *contents = NULL;
    size_t size = 0;
    FILE *file = g_file_get_contents(built, &contents, &size, NULL) ? fopen(built, "ab") : NULL;
    bool appended = file && fputs(checksum_of(program, contents, size), file) >= 0;
    if (g_file_test(program, G_FILE_TEST_IS_DIR))
        remove_tree(program);
    if (!file || fclose(file) != 0 || !appended || g_rename(built, program) != 0)
        return diagnose_system(diagnostics, "cannot write '%s': %s", program, g_strerror(errno));
    return true;
}

const char *cached_program(const char *name, const List *files, const char *layout, Diagnostics *diagnostics) {
    const char *cache = cache_directory(), *program = text_format("%s/%.100s-%s", cache, name, content_key(files));
    place_kernel_cache(text_format("%s%s", layout, without_comments(((const EmittedFile *)list_at(files, 0))->text)));
    if (is_whole(program))
        return program;
    char *directory = text_format("%s/building-XXXXXX", cache);
    if (!g_mkdtemp(directory))
        return diagnose_system(diagnostics,
                               "cannot write in the cache '%s': %s; set XDG_CACHE_HOME to another directory", cache,
                               g_strerror(errno));
    bool built = write_files(directory, files, diagnostics) && run_make(directory, diagnostics) &&
                 store(text_format("%s/%s", directory, name), program, diagnostics);
    remove_tree(directory);
    return built ? program : NULL;
}
