// Koshi finds its files from where its own program lies, so a source tree or an installation can be moved or copied.
#include "driver/driver.h"

// tools/install puts the files at the `installed` paths.
static const struct {
    const char *in_tree, *installed;
} places[] = {
    [HOME_LIBRARY] = {"../dsl/std", "../share/koshi/std"},
    [HOME_EXAMPLES] = {"../dsl/examples", "../share/koshi/examples"},
    [HOME_HEADERS] = {"../runtime/include", "../include/koshi"},
    [HOME_ARCHIVE] = {"libkoshi.a", "../lib/libkoshi.a"},
    [HOME_PLUGIN] = {"koshi-netcdf.so", "../lib/koshi/koshi-netcdf.so"},
};

static const char *beside_program(const char *path) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(program ? program : ".");
    return arena_adopt(g_canonicalize_filename(path, directory), g_free);
}

const char *home_path(HomePart part) {
    bool in_tree = g_file_test(beside_program(places[HOME_ARCHIVE].in_tree), G_FILE_TEST_EXISTS);
    return beside_program(in_tree ? places[part].in_tree : places[part].installed);
}

bool require_home(HomePart part, Diagnostics *diagnostics) {
    const char *path = home_path(part);
    return g_file_test(path, G_FILE_TEST_EXISTS) ||
           diagnose_system(diagnostics,
                           "Koshi's own '%s' is missing. A lone copy of the program does not "
                           "work: link to it, or install it with `make install`",
                           path);
}

RuntimePaths runtime_paths(bool relative) {
    if (relative)
        return (RuntimePaths){"../../runtime/include", "../../build/libkoshi.a"};
    return (RuntimePaths){home_path(HOME_HEADERS), home_path(HOME_ARCHIVE)};
}
