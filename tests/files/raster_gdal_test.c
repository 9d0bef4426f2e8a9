// Rasters that GDAL reads.
#include "files/files_support.h"

#include <criterion/redirect.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(files_gdal, .init = files_enter_scratch, .fini = files_leave_scratch);

enum { NANKAI_CELLS = 157 * 109 };

static void translate(const char *options, const char *path) {
    char command[256];
    snprintf(command, sizeof command, "gdal_translate -q %s nankai.nc %s", options, path);
    files_run(command);
}

Test(files_gdal, every_format_gives_the_same_depths) {
    static const char *const FORMATS[] = {"-of GTiff -ot Int16 -a_nodata -32768 -co COMPRESS=DEFLATE -a_srs EPSG:4326",
                                          "-of AAIGrid",
                                          "-of GSBG",
                                          "-of GSAG",
                                          "-of GS7BG",
                                          "-of netCDF"};
    static double expected[NANKAI_CELLS], values[NANKAI_CELLS];
    KoshiGrid grid;
    FILES_OK(files_grid_of("nankai.nc", &grid));
    FILES_OK(files_sample((KoshiSource){.path = "nankai.nc"}, grid, expected));
    grid.from[0] -= 360;
    grid.to[0] -= 360;
    for (size_t k = 0; k < sizeof FORMATS / sizeof *FORMATS; k++) {
        char path[] = {(char)('a' + k), '\0'};
        translate(FORMATS[k], path);
        FILES_OK(files_sample((KoshiSource){.path = path}, grid, values));
        cr_assert_arr_eq(values, expected, sizeof values, "%s", FORMATS[k]);
    }
}

Test(files_gdal, esri_text_keeps_its_digits_and_its_gaps) {
    files_write("a.asc", "NCOLS 2\r\nNROWS 2\r\nXLLCENTER 0\r\nYLLCENTER 0\r\nCELLSIZE 1\r\nNODATA_VALUE -9\r\n"
                         "0.1 -9\r\n3 4\r\n");
    KoshiSource source = {.path = "a.asc"};
    double value;
    FILES_OK(files_sample_at(source, 2, (double[]){0, 1}, &value));
    cr_assert_eq(value, 0.1);
    FILES_FAILS(files_sample_at(source, 2, (double[]){1, 1}, &value), KOSHI_MODEL_FAULT, "no value at (1, 1)");
}

Test(files_gdal, projections_and_rotations_are_not_misread) {
    translate("-a_srs EPSG:3857 -a_ullr -1e6 1e6 1e6 -1e6", "map.tif");
    KoshiSource source = {.path = "map.tif"};
    KoshiGrid degrees = {.dims = 2, .cells = {1, 1}, .from = {129, 28}, .to = {142, 37}};
    KoshiGrid metres = {.dims = 2, .cells = {1, 1}, .from = {-1e5, -1e5}, .to = {1e5, 1e5}};
    FILES_FAILS(files_sample(source, degrees, &(double){0}), KOSHI_MODEL_FAULT, "gdalwarp");
    FILES_OK(files_sample(source, metres, &(double){0}));
    files_write("turned.tfw", "1\n0.2\n0.2\n-1\n0\n0\n");
    translate("--config GDAL_PAM_ENABLED NO -co PROFILE=BASELINE", "turned.tif");
    FILES_FAILS(koshi_raster_open("turned.tif", NULL, &files_error), KOSHI_MODEL_FAULT, "rotated");
}

Test(files_gdal, bad_files_fail_in_silence, .init = cr_redirect_stderr) {
    translate("-b 1 -b 1", "two.tif");
    FILES_FAILS(koshi_raster_open("two.tif", NULL, &files_error), KOSHI_MODEL_FAULT, "several bands");
    cr_assert_eq(truncate("two.tif", 9000), 0);
    KoshiSource second = {.path = "two.tif", .variable = "Band2"};
    FILES_FAILS(files_sample_at(second, 2, (double[]){135, 29}, &(double){0}), KOSHI_MODEL_FAULT, "cut short");
    translate("-of VRT", "pointer.vrt");
    FILES_FAILS(koshi_raster_open("pointer.vrt", NULL, &files_error), KOSHI_MODEL_FAULT, "not a sound");
    cr_assert_stderr_eq_str("");
}
