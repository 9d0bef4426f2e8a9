#include "files/files_support.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

KoshiError files_error;

static char scratch[] = "/tmp/koshi-files-XXXXXX", root[PATH_MAX];

void files_enter_scratch(void) {
    char nankai[PATH_MAX];
    cr_assert(getcwd(root, sizeof root) && realpath(FILES_NANKAI, nankai), "run the tests from the repository's root");
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0 && symlink(nankai, "nankai.nc") == 0);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

void files_leave_scratch(void) {
    files_limit_size(0);
    if (chdir(root) == 0)
        nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void files_write(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

const char *files_read(const char *path) {
    static char text[4096];
    FILE *file = fopen(path, "r");
    cr_assert(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

void files_run(const char *command) {
    cr_assert_eq(system(command), 0, "%s", command);
}

void files_make_netcdf(const char *path, const char *kind, const char *body) {
    char text[4096];
    snprintf(text, sizeof text, "netcdf made {\n%s\n}\n", body);
    files_write("made.cdl", text);
    snprintf(text, sizeof text, "ncgen -k %s -o %s made.cdl", kind, path);
    files_run(text);
}

void files_limit_size(long bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes ? (rlim_t)bytes : limit.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
}

bool files_sample(KoshiSource source, KoshiGrid grid, double *values) {
    KoshiWindow window = {.count = {1, 1, 1}};
    memcpy(window.count, grid.cells, grid.dims * sizeof *grid.cells);
    KoshiRaster *raster = koshi_raster_open(source.path, source.variable, &files_error);
    bool ok = raster && koshi_raster_sample(raster, &source, &grid, &window, values, &files_error);
    koshi_raster_close(raster);
    return ok;
}

bool files_sample_at(KoshiSource source, int dims, const double *point, double *value) {
    KoshiGrid grid = {.dims = dims, .cells = {1, 1, 1}};
    for (int d = 0; d < dims; d++) {
        grid.from[d] = point[d] - 0.125;
        grid.to[d] = point[d] + 0.125;
    }
    return files_sample(source, grid, value);
}

bool files_grid_of(const char *path, KoshiGrid *grid) {
    KoshiRaster *raster = koshi_raster_open_cells(path, NULL, &files_error);
    bool ok = raster && koshi_raster_grid(raster, NULL, grid, &files_error);
    koshi_raster_close(raster);
    grid->units = grid->file_units = NULL; // they went with the raster
    grid->mapping = NULL;
    return ok;
}
