// The cache of built programs. A program's key is a hash of everything that went into it, so an entry is never stale,
// and any of them may be deleted at any time.
#include "driver/driver.h"

#include <errno.h>
#include <glib/gstdio.h>

static void add_text(GChecksum *sum, const char *text) {
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static const char *content_key(const List *files) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
    EACH (EmittedFile, file, files)
        add_text(sum, file->text);
    // The compiler stands for the runtime's headers, which it was built with too.
    const char *const builds[] = {home_path(HOME_ARCHIVE), "/proc/self/exe"};
    for (size_t k = 0; k < G_N_ELEMENTS(builds); k++) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(builds[k], false, NULL);
        if (file)
            g_checksum_update(sum, (const guchar *)g_mapped_file_get_contents(file),
                              (gssize)g_mapped_file_get_length(file));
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
        return fail_in_system(diagnostics, text_format("running a model needs make and a C compiler (on Debian or "
                                                       "Ubuntu: sudo apt install build-essential): %s",
                                                       error->message));
    if (!g_spawn_check_wait_status(status, NULL))
        return fail_in_system(
            diagnostics, text_format("the C compiler could not build the model's host program:\n%s", g_strchomp(log)));
    return true;
}

const char *cached_program(const char *name, const List *files, Diagnostics *diagnostics) {
    const char *cache = text_format("%s/koshi", g_get_user_cache_dir()),
               *program = text_format("%s/%s-%s", cache, name, content_key(files));
    if (g_file_test(program, G_FILE_TEST_IS_EXECUTABLE))
        return program;
    // Built aside and renamed, so that another run never sees half a program.
    char *directory = text_format("%s/building-XXXXXX", cache);
    if (g_mkdir_with_parents(cache, 0700) != 0 || !g_mkdtemp(directory))
        return fail_in_system(diagnostics,
                              text_format("cannot write in the cache '%s': %s; set XDG_CACHE_HOME to another directory",
                                          cache, g_strerror(errno)));
    bool built = write_files(directory, files, diagnostics) && run_make(directory, diagnostics);
    if (built && g_rename(text_format("%s/%s", directory, name), program) != 0)
        built = fail_in_system(diagnostics, text_format("cannot write '%s': %s", program, g_strerror(errno)));
    remove_tree(directory);
    return built ? program : NULL;
}
