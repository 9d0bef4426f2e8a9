// Rasters in netCDF files.
#include "files/files_support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(files_raster, .init = files_enter_scratch, .fini = files_leave_scratch);

static const KoshiSource MADE = {.path = "made.nc"};

static void make(const char *body) {
    files_make_netcdf(MADE.path, "nc3", body);
}

static double at(KoshiSource source, double x, double y) {
    double value = NAN;
    FILES_OK(files_sample_at(source, 2, (double[]){x, y}, &value));
    return value;
}

static bool can_sample(KoshiSource source, double x, double y) {
    return files_sample_at(source, 2, (double[]){x, y}, &(double){0});
}

static double sum_of(const char *path, int64_t nx, int64_t ny) {
    static double values[169 * 145];
    KoshiGrid grid;
    FILES_OK(files_grid_of(path, &grid));
    cr_assert(grid.geographic && grid.cells[0] == nx && grid.cells[1] == ny);
    FILES_OK(files_sample((KoshiSource){.path = path}, grid, values));
    double sum = 0;
    for (int64_t k = 0; k < nx * ny; k++)
        sum += values[k];
    return sum;
}

Test(files_etopo5, the_cuts_have_their_known_values) {
    cr_assert_eq(sum_of(FILES_NANKAI, 157, 109), -32384792);
    cr_assert_eq(sum_of(FILES_TOHOKU, 169, 145), -94316730);
    KoshiSource nankai = {.path = FILES_NANKAI};
    cr_assert(at(nankai, 129, 28) == -299 && at(nankai, 142, 28) == -1010 && at(nankai, 129, 37) == 614);
    cr_assert(at(nankai, 135, 33) == -1246 && at(nankai, 135 - 360, 30) == -4705);
}

Test(files_raster, the_edge_cells_clamp_and_beyond_them_is_an_error) {
    KoshiSource nankai = {.path = "nankai.nc"};
    cr_assert_eq(at(nankai, 128.96, 27.96), -299);
    FILES_FAILS(can_sample(nankai, 128.875, 30), KOSHI_MODEL_FAULT,
                "grid covers x 128.75 to 129, y 29.875 to 30.125; the file covers x 128.95833 to 142.04167");
    FILES_FAILS(files_sample_at(nankai, 1, (double[]){130}, &(double){0}), KOSHI_MODEL_FAULT, "2D data");
}

Test(files_raster, packing_signs_and_missing_values) {
    make("dimensions: time=1; lat=2; lon=3; variables: float lon(lon); float lat(lat); short d(time, lat, lon);"
         "d:scale_factor=0.5; d:add_offset=100.; d:_FillValue=-1s; d:missing_value=-2s; d:positive=\"down\";"
         "data: lon=10,11,12; lat=1,0; d=2,4,-1, 6,8,-2;");
    cr_assert(at(MADE, 10, 1) == 101 && at(MADE, 11, 0) == 104 && at(MADE, 10.5, 0.5) == 102.5);
    FILES_FAILS(can_sample(MADE, 11.5, 1), KOSHI_MODEL_FAULT, "no value at (12, 1)");
    FILES_FAILS(can_sample(MADE, 12, 0), KOSHI_MODEL_FAULT, "missing = 0");
    KoshiSource up = {.path = MADE.path, .positive = KOSHI_POSITIVE_UP, .replace_missing = true, .missing = 2};
    cr_assert_eq(at(up, 11.5, 1), (-102 + 2) / 2.0);
    cr_assert_eq(at((KoshiSource){.path = MADE.path, .positive = KOSHI_POSITIVE_DOWN}, 10, 1), 101);
}

Test(files_raster, default_fills_and_nans_are_missing_and_no_declared_sign_means_no_flip) {
    make("dimensions: y=2; x=2; variables: int x(x); int y(y); float u(y, x); u:missing_value=-1e34;"
         "data: x=0,1; y=0,1; u=5, _, NaNf, -1e34;");
    cr_assert_eq(at((KoshiSource){.path = MADE.path, .positive = KOSHI_POSITIVE_DOWN}, 0, 0), 5);
    cr_assert(!can_sample(MADE, 1, 0) && !can_sample(MADE, 0, 1) && !can_sample(MADE, 1, 1));
}

Test(files_raster, float_axes_are_exact_beside_missing_values) {
    make("dimensions: lon=4; variables: float lon(lon); double u(lon);"
         "data: lon=179.1, 179.11, 179.12, 179.13; u=_, 0.1, 0.7, _;");
    double values[2];
    FILES_OK(files_sample(MADE, (KoshiGrid){.dims = 1, .cells = {2}, .from = {179.105}, .to = {179.125}}, values));
    cr_assert(values[0] == 0.1 && values[1] == 0.7);
}

Test(files_raster, longitudes_wrap) {
    const char *globes[] = {"lon=4; variables: int lon(lon); int lat(lat); int z(lon, lat);"
                            "data: lon=0,90,180,270; lat=0,1; z=0,0, 1,1, 2,2, 8,8;",
                            "lon=5; variables: int lon(lon); int lat(lat); int z(lon, lat);"
                            "data: lon=-180,-90,0,90,180; lat=0,1; z=2,2, 8,8, 0,0, 1,1, 2,2;"};
    for (int k = 0; k < 2; k++) {
        char body[256];
        double values[4];
        snprintf(body, sizeof body, "dimensions: lat=2; %s", globes[k]);
        make(body);
        FILES_OK(files_sample(MADE, (KoshiGrid){.dims = 2, .cells = {4, 1}, .from = {-90, 0}, .to = {270, 1}}, values));
        cr_assert(values[0] == 4 && values[1] == 0.5 && values[2] == 1.5 && values[3] == 5);
    }
    make("dimensions: lat=2; lon=3; variables: int lon(lon); int lat(lat); int z(lat, lon);"
         "data: lon=179,-180,-179; lat=0,1; z=1,2,3, 1,2,3;");
    cr_assert(at(MADE, -179.5, 0) == 2.5 && at(MADE, 179.5, 0) == 1.5 && !can_sample(MADE, 0, 0));
}

Test(files_raster, gmt3_nodes_and_cells) {
    for (int cells = 0; cells < 2; cells++) {
        char body[512];
        snprintf(body, sizeof body,
                 "dimensions: side=2; xysize=6; variables: double x_range(side); double y_range(side);"
                 "int dimension(side); short z(xysize); z:node_offset=%d; z:scale_factor=2.;"
                 "data: x_range=%s; y_range=%s; dimension=3,2; z=1,2,3, 4,5,6;",
                 cells, cells ? "9,15" : "10,14", cells ? "-1,3" : "0,2");
        make(body);
        cr_assert(at(MADE, 10, 2) == 2 && at(MADE, 14, 0) == 12 && at(MADE, 11, 1) == 6);
    }
}

Test(files_raster, what_cannot_be_placed_is_refused) {
    static const char *const CASES[][2] = {
        {"int x(x); int y(y); int a(y, x); int b(y, x); data: x=0,1; y=0,1;", "several grid variables: a, b"},
        {"int a(y, x);", "no grid variable"},
        {"int x(x); int y(y); int a(y, x); data: x=1,1; y=0,1;", "neither rise nor fall"},
        {"int x(x); int y(y); y:units=\"days since 2000-1-1\"; int a(y, x); data: x=0,1; y=0,1;", "2 times"},
        {"int x(x); x:standard_name=\"grid_longitude\"; int y(y); int a(y, x); data: x=0,1; y=0,1;", "rotated"},
        {"int x(x); x:standard_name=\"projection_x_coordinate\"; int y(y); int a(y, x);"
         "data: x=-9000,9000; y=-9000,9000; a=1,2,3,4;",
         "projected"},
    };
    for (size_t k = 0; k < sizeof CASES / sizeof *CASES; k++) {
        char body[512];
        snprintf(body, sizeof body, "dimensions: x=2; y=2; variables: %s", CASES[k][0]);
        make(body);
        FILES_FAILS(can_sample(MADE, 0, 0), KOSHI_MODEL_FAULT, CASES[k][1]);
    }
    FILES_FAILS(koshi_raster_open("nankai.nc", "z", &files_error), KOSHI_MODEL_FAULT, "it has: lon, lat, elevation");
    FILES_FAILS(koshi_raster_open("file:///nankai.nc", NULL, &files_error), KOSHI_MODEL_FAULT, "only local files");
    FILES_FAILS(koshi_raster_open("/vsimem/a.tif", NULL, &files_error), KOSHI_MODEL_FAULT, "cannot read");
    make("dimensions: x=3; variables: int x(x); int a(x); data: x=0,1,5; a=0,0,0;");
    FILES_FAILS(files_grid_of(MADE.path, &(KoshiGrid){0}), KOSHI_MODEL_FAULT, "not evenly spaced");
}

Test(files_raster, every_truncation_is_an_error) {
    const char *kinds[] = {"nc3", "nc6", "nc5", "nc4"};
    for (int k = 0; k < 8; k++) {
        char body[256];
        snprintf(body, sizeof body,
                 "dimensions: y=%s; x=3; variables: short x(x); x:units=\"m\"; short y(y); float a(y, x);"
                 ":title=\"odd\"; data: x=0,1,2; y=0,1; a=1,2,3,4,5,6;",
                 k < 4 ? "2" : "UNLIMITED");
        files_make_netcdf(MADE.path, kinds[k % 4], body);
        cr_assert_eq(at(MADE, 2, 1), 6);
        struct stat about;
        cr_assert_eq(stat(MADE.path, &about), 0);
        for (off_t size = about.st_size - 1; size > 32; size -= 1 + size / 16) {
            cr_assert_eq(truncate(MADE.path, size), 0);
            FILES_FAILS(can_sample(MADE, 0, 0), KOSHI_MODEL_FAULT, MADE.path);
        }
    }
}
