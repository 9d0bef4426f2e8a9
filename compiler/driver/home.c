// Koshi finds its files from where its own program lies, so a tree can be moved or copied.
#include "driver/driver.h"

const char *beside_program(const char *path) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(program ? program : ".");
    return arena_adopt(g_canonicalize_filename(path, directory), g_free);
}

const char *library_directory(void) {
    return beside_program("../dsl/std");
}

RuntimePaths runtime_paths(bool relative) {
    if (relative)
        return (RuntimePaths){"../../runtime/include", "../../build/libkoshi.a"};
    return (RuntimePaths){beside_program("../runtime/include"), beside_program("libkoshi.a")};
}
