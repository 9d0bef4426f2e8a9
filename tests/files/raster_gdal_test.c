// Rasters that GDAL reads.
#include "files/files_support.h"

#include <criterion/redirect.h>
#include <math.h>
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
    translate("-gcp 0 0 1 1 -gcp 9 0 2 2 -gcp 0 9 0 2", "pinned.tif");
    FILES_FAILS(koshi_raster_open("pinned.tif", NULL, &files_error), KOSHI_MODEL_FAULT, "ground control points");
}

// A map of 3 x 2 cells of size 1, with a hole in the middle of its northern row.
static void write_source(const char *rows, const char *no_data) {
    char text[256];
    snprintf(text, sizeof text, "ncols 3\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value %s\n%s", no_data,
             rows);
    files_write("source.asc", text);
}

static void check_cells(KoshiSource source, double scale, const char *how) {
    static const double EXPECTED[] = {4, -5, 6, 1, NAN, 3};
    double values[6];
    source.replace_missing = true;
    source.missing = 77;
    FILES_OK(files_sample(source, (KoshiGrid){.dims = 2, .cells = {3, 2}, .to = {3, 2}}, values));
    for (int k = 0; k < 6; k++)
        cr_assert_float_eq(values[k], k == 4 ? 77 : scale * EXPECTED[k], 1e-12, "%s: cell %d is %g", how, k, values[k]);
}

Test(files_gdal, holes_are_those_of_masks_and_alpha_bands) {
    static const char *const COMMANDS[] = {
        "gdal_translate -q -of GTiff -a_nodata none -mask mask,1 source.asc a",
        "gdal_translate -q -of GTiff -a_nodata none -mask mask,1 --config GDAL_TIFF_INTERNAL_MASK YES source.asc b",
        "gdalwarp -q -of GTiff -ot Float32 -dstalpha -dstnodata None source.asc c",
        "gdal_translate -q -of AAIGrid a d",
        "gdal_translate -q -of GTiff -ot Float32 -a_nodata -99.00001 source.asc e",
    };
    write_source("1 -99 3\n4 -5 6\n", "-99");
    for (size_t k = 0; k < sizeof COMMANDS / sizeof *COMMANDS; k++) {
        files_run(COMMANDS[k]);
        check_cells((KoshiSource){.path = (char[]){(char)('a' + k), '\0'}}, 1, COMMANDS[k]);
    }
}

Test(files_gdal, signed_bytes_scales_signs_and_units) {
    files_write(
        "a.hdr",
        "NROWS 2\nNCOLS 3\nNBITS 8\nPIXELTYPE SIGNEDINT\nULXMAP 0.5\nULYMAP 1.5\nXDIM 1\nYDIM 1\nNODATA -128\n");
    files_write("a.bil", "\x01\x80\x03\x04\xfb\x06");
    check_cells((KoshiSource){.path = "a.bil"}, 1, "signed bytes");
    write_source("1 -99 3\n4 -5 6\n", "-99");
    files_write("source.asc.aux.xml",
                "<PAMDataset><PAMRasterBand band='1'><Scale>2</Scale><UnitType>ft</UnitType>"
                "<Metadata><MDI key='standard_name'>depth</MDI></Metadata></PAMRasterBand></PAMDataset>");
    files_run("gdal_translate -q source.asc a.tif");
    for (int k = 0; k < 2; k++) {
        const char *path = k ? "a.tif" : "source.asc";
        check_cells((KoshiSource){.path = path}, 2, path);
        check_cells((KoshiSource){.path = path, .positive = KOSHI_POSITIVE_UP, .units = "m"}, -2 * 0.3048, path);
    }
}

Test(files_gdal, a_tank_that_gdal_labels_as_degrees_is_read_in_metres) {
    write_source("1 -99 3\n4 -5 6\n", "-99");
    files_run("gdal_translate -q -of netCDF -a_ullr 0 2 3 0 source.asc tank.nc && "
              "gdal_translate -q -of netCDF -a_srs EPSG:4326 tank.nc globe.nc");
    double value;
    KoshiGrid corner = {.dims = 2, .cells = {1, 1}, .from = {2, 0}, .to = {3, 1}, .units = "m"};
    FILES_OK(files_sample((KoshiSource){.path = "tank.nc"}, corner, &value));
    cr_assert_eq(value, 6);
    FILES_FAILS(files_sample((KoshiSource){.path = "globe.nc"}, corner, &value), KOSHI_MODEL_FAULT, "is in degrees");
}

Test(files_gdal, a_projection_in_feet_is_read_in_the_grids_units) {
    write_source("1 -99 3\n4 -5 6\n", "-99");
    files_run("gdal_translate -q -of AAIGrid -a_srs EPSG:2227 -a_ullr 0 7874 11811 0 source.asc feet.asc");
    double value;
    KoshiGrid corner = {.dims = 2, .cells = {1, 1}, .from = {2.4, 0}, .to = {3.6, 1.2}, .units = "km"};
    FILES_OK(files_sample((KoshiSource){.path = "feet.asc"}, corner, &value));
    cr_assert_eq(value, 6);
}

Test(files_gdal, a_backslash_never_reaches_the_sidecars_of_another_file) {
    write_source("1 -99 3\n4 -5 6\n", "-99");
    files_run(
        "mkdir a && gdal_translate -q source.asc 'a\\b.tif' && gdal_translate -q -a_scale 9 source.asc a/b.tif && "
        "echo '<PAMDataset><PAMRasterBand band=\"1\"><Scale>9</Scale></PAMRasterBand></PAMDataset>' >a/b.tif.aux.xml");
    check_cells((KoshiSource){.path = "a\\b.tif"}, 1, "alone");
    files_write("a\\b.tfw", "1\n0\n0\n-1\n0\n0\n");
    FILES_FAILS(koshi_raster_open("a\\b.tif", NULL, &files_error), KOSHI_MODEL_FAULT, "backslash");
}

Test(files_gdal, bad_files_fail_in_silence, .init = cr_redirect_stderr) {
    translate("-b 1 -b 1", "two.tif");
    FILES_FAILS(koshi_raster_open("two.tif", NULL, &files_error), KOSHI_MODEL_FAULT, "several bands");
    FILES_OK(files_grid_of("two.tif", &(KoshiGrid){0}));
    cr_assert_eq(truncate("two.tif", 9000), 0);
    KoshiSource second = {.path = "two.tif", .variable = "Band2"};
    FILES_FAILS(files_sample_at(second, 2, (double[]){135, 29}, &(double){0}), KOSHI_MODEL_FAULT, "cut short");
    translate("-of VRT", "pointer.vrt");
    FILES_FAILS(koshi_raster_open("pointer.vrt", NULL, &files_error), KOSHI_MODEL_FAULT, "not a sound");
    cr_assert_stderr_eq_str("");
}
