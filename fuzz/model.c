// libFuzzer's way into the front end and the checker. An input is a model and, after a zero byte, the text of
// table.csv.
#include "check/check.h"
#include "files/column.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIBRARY "dsl/std"
#define TABLES "dsl/examples/data"

static GHashTable *readable; // a file's name -> its path
static int model_file, table_file;

static void allow_files(const char *directory, const char *suffix) {
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    if (!listing)
        g_error("cannot list %s; run this from the root of the project", directory);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, suffix))
            g_hash_table_insert(readable, g_strdup(name), g_build_filename(directory, name, NULL));
}

static int file_in_memory(const char *name) {
    int file = memfd_create(name, MFD_CLOEXEC);
    g_hash_table_insert(readable, g_strdup(name), g_strdup_printf("/proc/self/fd/%d", file));
    return file;
}

static void fill(int file, const char *text, size_t size) {
    if (ftruncate(file, 0) != 0 || pwrite(file, text, size, 0) != (ssize_t)size)
        g_error("cannot write a file in memory: %s", g_strerror(errno));
}

// Every path of a model goes through realpath, and the linker sends those calls here. Only the last part of a path
// counts, so a model reaches the files in `readable` and no others.
char *__wrap_realpath(const char *path, char *resolved) { // NOLINT(bugprone-reserved-identifier)
    const char *slash = strrchr(path, '/'), *found = g_hash_table_lookup(readable, slash ? slash + 1 : path);
    if (!found) {
        errno = ENOENT;
        return NULL;
    }
    if (!resolved)
        return strdup(found);
    g_strlcpy(resolved, found, PATH_MAX);
    return resolved;
}

// netCDF and GDAL are left out: a file can make them open others.
static bool refuse_format(const char *path, KoshiError *error) {
    return koshi_error(error, KOSHI_MODEL_FAULT, "%s: the fuzzer reads only CSV", path);
}

bool koshi_column_read_netcdf(const char *path, G_GNUC_UNUSED const KoshiInput *input, G_GNUC_UNUSED const char *name,
                              G_GNUC_UNUSED KoshiColumn *column, KoshiError *error) {
    return refuse_format(path, error);
}

KoshiRaster *koshi_raster_open_cells(const char *path, G_GNUC_UNUSED const char *variable, KoshiError *error) {
    refuse_format(path, error);
    return NULL;
}

bool koshi_raster_grid(G_GNUC_UNUSED const KoshiRaster *raster, G_GNUC_UNUSED const char *units,
                       G_GNUC_UNUSED KoshiGrid *grid, G_GNUC_UNUSED KoshiError *error) {
    g_assert_not_reached();
}

void koshi_raster_close(G_GNUC_UNUSED KoshiRaster *raster) {
    g_assert_not_reached();
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv) {
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    readable = g_hash_table_new(g_str_hash, g_str_equal);
    allow_files(LIBRARY, ".koshi");
    allow_files(TABLES, ".csv");
    model_file = file_in_memory("fuzzed.koshi");
    table_file = file_in_memory("table.csv");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    size_t model_size = strnlen(text, size), table_start = MIN(model_size + 1, size);
    fill(model_file, text, model_size);
    fill(table_file, text + table_start, size - table_start);

    Diagnostics *diagnostics = diagnostics_new();
    const Model *model = check_file("fuzzed.koshi", &(CheckOptions){LIBRARY, .settings = list_new()}, diagnostics);
    const char *messages = diagnostics_text(diagnostics);
    // A model is either accepted, or refused with a message.
    g_assert((model == NULL) == (diagnostics_status(diagnostics) != KOSHI_OK));
    g_assert(model || strstr(messages, "error: "));
    arena_release();
    return 0;
}
