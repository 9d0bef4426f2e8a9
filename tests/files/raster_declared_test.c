// What a netCDF file declares about its holes, signs, axes and units.
#include "files/files_support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(files_declared, .init = files_enter_scratch, .fini = files_leave_scratch);

static const KoshiGrid GRID = {.dims = 2, .cells = {2, 2}, .from = {10, 0}, .to = {12, 2}};
static const KoshiSource MADE = {
    .path = "made.nc", .positive = KOSHI_POSITIVE_UP, .replace_missing = true, .missing = 77};

// A variable v on the cells of GRID.
static void make_map(const char *type, const char *attributes, const char *values) {
    char body[1024];
    snprintf(
        body, sizeof body,
        "dimensions: x=2; y=2; variables: double x(x); double y(y); %s v(y, x); %s data: x=10.5,11.5; y=0.5,1.5; v=%s;",
        type, attributes, values);
    files_make_netcdf(MADE.path, "nc4", body);
}

static void expect_values(KoshiSource source, KoshiGrid grid, const double expected[4], const char *how) {
    double values[4];
    cr_assert(files_sample(source, grid, values), "%s: %s", how, files_error.text);
    for (int k = 0; k < 4; k++)
        cr_assert_float_eq(values[k], expected[k], 1e-6, "%s: cell %d is %g", how, k, values[k]);
}

Test(files_declared, holes_packing_and_signs) {
    static const struct {
        const char *type, *attributes, *stored;
        double values[4];
    } CASES[] = {
        {"float", "v:valid_range=-1.1, 1.1;", "-1.2, -1.1, 1.1, 1.2", {77, -1.1, 1.1, 77}},
        {"short", "v:valid_min=0s; v:scale_factor=-2.;", "-1, 0, 1, 9", {77, 0, -2, -18}},
        {"short", "v:valid_max=3s; v:scale_factor=10.f;", "2, 3, 4, 30", {20, 30, 77, 77}},
        {"short",
         "v:valid_range=100.f, 100.3f; v:scale_factor=0.1; v:add_offset=100.;",
         "-1, 0, 3, 4",
         {77, 100, 100.3, 77}},
        {"short", "v:valid_max=30.; v:scale_factor=0.5;", "2, 31, 60, 61", {1, 15.5, 30, 77}},
        {"short", "v:valid_max=30.f; v:scale_factor=0.5;", "2, 30, 31, 61", {1, 15, 77, 77}},
        {"byte", "", "-128, -127, -1, 127", {-128, -127, -1, 127}},
        {"byte",
         "v:_Unsigned=\"true\"; v:missing_value=255s; v:valid_range=1b, -1b;",
         "0, -2, -1, 1",
         {77, 254, 77, 1}},
        {"byte", "v:valid_range=0s, 250s;", "0, -6, -5, 127", {0, 250, 77, 127}},
        {"ubyte", "v:_Unsigned=\"false\";", "0, 127, 128, 255", {0, 127, -128, -1}},
        {"short",
         "v:scale_factor=\"0.5\"; string v:add_offset=\" 1e2\"; v:missing_value=\"-9, -8\";",
         "2, -9, -8, 4",
         {101, 77, 77, 102}},
        {"float", "v:missing_value=\"-999.9f\"; v:valid_range=\"[-1000, 5]\";", "-999.9, 5, 6, 0", {77, 5, 77, 0}},
        {"float", "v:missing_value=\"none\"; v:standard_name=\"depth\";", "1, 2, 3, 0", {-1, -2, -3, 0}},
        {"float", "v:valid_range=\"unknown\";", "1, 2, 3, 4", {1, 2, 3, 4}},
        {"float", "v:standard_name=\"depth_below_geoid\";", "1, 2, 3, 4", {-1, -2, -3, -4}},
        {"float", "v:standard_name=\"depth\"; v:positive=\"UP\";", "1, 2, 3, 4", {1, 2, 3, 4}},
    };
    for (size_t k = 0; k < sizeof CASES / sizeof *CASES; k++) {
        make_map(CASES[k].type, CASES[k].attributes, CASES[k].stored);
        expect_values(MADE, GRID, CASES[k].values, CASES[k].attributes);
    }
    make_map("short", "v:scale_factor=\"0,5\";", "1, 2, 3, 4");
    FILES_FAILS(files_sample(MADE, GRID, (double[4]){0}), KOSHI_MODEL_FAULT,
                "the scale_factor of 'v' should be one number");
}

Test(files_declared, units_of_axes_and_of_values) {
    make_map("float", "x:units=\"km\"; y:units=\"100 metres\"; v:units=\"fathoms below datum\";", "1, 2, 3, 4");
    KoshiGrid metres = {.dims = 2, .cells = {2, 2}, .from = {10000, 0}, .to = {12000, 200}, .units = "m"},
              degrees = GRID;
    KoshiSource source = MADE;
    FILES_FAILS(files_sample(source, metres, (double[4]){0}), KOSHI_MODEL_FAULT, "add units = \"m\"");
    source.units = "fathom";
    expect_values(source, metres, (double[]){1, 2, 3, 4}, "in metres");
    expect_values(source, GRID, (double[]){1, 2, 3, 4}, "without units");
    source.units = "ft";
    expect_values(source, metres, (double[]){6, 12, 18, 24}, "in feet");
    source.units = "K";
    FILES_FAILS(files_sample(source, metres, (double[4]){0}), KOSHI_MODEL_FAULT, "can't be converted to 'K'");
    degrees.geographic = true;
    FILES_FAILS(files_sample(MADE, degrees, (double[4]){0}), KOSHI_MODEL_FAULT,
                "is in km, but the grid's is in degrees");
    make_map("float", "x:units=\"degrees_east\"; y:units=\"degrees_north\";", "1, 2, 3, 4");
    FILES_FAILS(files_sample(MADE, metres, (double[4]){0}), KOSHI_MODEL_FAULT, "is in degrees, but the grid's is in m");
}

Test(files_declared, heights_on_a_globe_need_units_only_where_they_could_mislead) {
    KoshiSource as_stored = {.path = MADE.path};
    make_map("float", "x:units=\"degrees_east\"; v:units=\"km\"; v:positive=\"down\";", "1, 2, 3, 4");
    expect_values(as_stored, GRID, (double[]){1, 2, 3, 4}, "the depth of the Moho");
    FILES_FAILS(files_sample(MADE, GRID, (double[4]){0}), KOSHI_MODEL_FAULT, "gives its values in km");
    make_map("float", "x:units=\"degrees_east\"; v:units=\"ft\"; v:positive=\"up\";", "1, 2, 3, 4");
    FILES_FAILS(files_sample(as_stored, GRID, (double[4]){0}), KOSHI_MODEL_FAULT, "gives its values in ft");
}

#define TWO_AXES "dimensions: i=2; j=2; variables: double i(i); double j(j); float v(j, i);"
#define PLACES_2D "double lon(j, i); double lat(j, i); v:coordinates=\"lon lat\";"

Test(files_declared, axes_are_found_in_any_order_and_group) {
    static const char *const FILES[] = {
        "dimensions: north=2; x_rho=2; variables: double north(north); double x_rho(x_rho); float v(x_rho, north);"
        "data: x_rho=11.5,10.5; north=0.5,1.5; v=2,4,1,3;",
        TWO_AXES "i:long_name=\"Distance along y\"; data: j=10.5,11.5; i=0.5,1.5; v=1,3,2,4;",
        TWO_AXES "double lon(i); double lat(j); data: i=0,1; j=1,2; lon=10.5,11.5; lat=0.5,1.5; v=1,2,3,4;",
        TWO_AXES PLACES_2D
        "i:axis=\"X\"; i:units=\"m\"; data: i=10.5,11.5; j=0.5,1.5; lon=1,2,3,4; lat=5,6,7,8; v=1,2,3,4;",
        "dimensions: xpos=2; ypos=2; variables: double xpos(xpos); double ypos(ypos); float v(xpos, ypos);"
        "data: xpos=10.5,11.5; ypos=0.5,1.5; v=1,3,2,4;",
        TWO_AXES "i:long_name=\"NbLatitudes\"; data: j=10.5,11.5; i=0.5,1.5; v=1,3,2,4;",
        "dimensions: x=2; y=2; variables: double x(x); double y(y); float v(y, x); data: x=10.5,11.5; y=0.5,1.5;"
        "v=1,2,3,4; group: quality { variables: float flags(y, x); }",
        "dimensions: x=2; y=2; variables: double x(x); data: x=10.5,11.5;"
        "group: axes { variables: double y(y); data: y=0.5,1.5; }"
        "group: a { group: b { variables: float v(y, x); data: v=1,2,3,4; } }",
    };
    for (size_t k = 0; k < sizeof FILES / sizeof *FILES; k++) {
        files_make_netcdf(MADE.path, "nc4", FILES[k]);
        expect_values(MADE, GRID, (double[]){1, 2, 3, 4}, FILES[k]);
    }
    expect_values((KoshiSource){.path = MADE.path, .variable = "/a/b/v"}, GRID, (double[]){1, 2, 3, 4}, "by name");
    FILES_FAILS(koshi_raster_open(MADE.path, "a/v", &files_error), KOSHI_MODEL_FAULT, "a/ has: b/");
}

Test(files_declared, a_transect_is_read_by_the_numbers_of_its_stations) {
    double value;
    files_make_netcdf(MADE.path, "nc3",
                      "dimensions: n=2; variables: int n(n); double lon(n); double lat(n); float v(n);"
                      "v:coordinates=\"lon lat\"; data: n=1,2; lon=130,131; lat=30,32; v=10,20;");
    FILES_OK(files_sample_at(MADE, 1, (double[]){1.5}, &value));
    cr_assert_eq(value, 15);
}

Test(files_declared, what_the_axes_do_not_place_is_refused) {
    static const char *const CASES[][2] = {
        {TWO_AXES "data: i=10.5,11.5; j=0.5,1.5;", "the axes 'i' and 'j' of 'v' can't be told apart"},
        {TWO_AXES "i:axis=\"X\"; j:units=\"degrees_east\"; data: i=10.5,11.5; j=0.5,1.5;", "can't be told apart"},
        {TWO_AXES PLACES_2D "i:axis=\"X\"; data: i=0,1; j=0,1; lon=1,2,3,4; lat=5,6,7,8;", "curvilinear"},
        {TWO_AXES "double xc(j, i); v:coordinates=\"xc\"; i:axis=\"X\"; data: i=1,2; j=1,2; xc=1,2,3,4;",
         "curvilinear"},
        {TWO_AXES PLACES_2D "i:units=\"degrees_east\"; j:units=\"degrees_north\";"
                            "data: i=10.5,11.5; j=0.5,1.5; lon=1,2,3,4; lat=5,6,7,8;",
         "curvilinear or rotated"},
        {"dimensions: i=2; j=2; variables: float v(j, i); double lon(j, i); double lat(j, i);", "curvilinear"},
        {TWO_AXES "int crs; crs:GeoTransform=\"0 1 0.2 0 0.2 -1\"; v:grid_mapping=\"crs: i j\";", "rotated"},
        {TWO_AXES "j:standard_name=\"grid_latitude\";", "rotated-pole"},
        {TWO_AXES "i:axis=\"X\"; data: i=10.5,_; j=0.5,1.5;", "coordinate 1 along 'i' is missing"},
    };
    for (size_t k = 0; k < sizeof CASES / sizeof *CASES; k++) {
        files_make_netcdf(MADE.path, "nc3", CASES[k][0]);
        FILES_FAILS(koshi_raster_open(MADE.path, "v", &files_error), KOSHI_MODEL_FAULT, CASES[k][1]);
    }
}

Test(files_declared, several_maps_have_cells_if_they_share_them) {
    KoshiGrid grid;
    make_map("float", "int source(x, y);", "1, 2, 3, 4");
    FILES_OK(files_grid_of(MADE.path, &grid));
    cr_assert(grid.from[0] == 10 && grid.to[1] == 2);
    files_make_netcdf(MADE.path, "nc3",
                      "dimensions: x=2; y=2; x_u=3; variables: int x(x); int y(y); int x_u(x_u);"
                      "int h(y, x); int u(y, x_u); data: x=1,3; y=0,1; x_u=0,2,4;");
    FILES_FAILS(files_grid_of(MADE.path, &grid), KOSHI_MODEL_FAULT, "like = [path, \"h\"]");
}

Test(files_declared, a_backslash_is_part_of_a_name) {
    make_map("float", "", "1, 2, 3, 4");
    files_run("mv made.nc 'a\\b.nc' && mkdir a && cp nankai.nc a/b.nc");
    expect_values((KoshiSource){.path = "a\\b.nc"}, GRID, (double[]){1, 2, 3, 4}, "netCDF-4");
    FILES_FAILS(koshi_raster_open("a\\c.nc", NULL, &files_error), KOSHI_MODEL_FAULT, "backslash");
}

Test(files_declared, a_damaged_header_gives_a_map_or_a_message) {
    static const char *const KINDS[] = {"nc3", "nc6", "nc5"};
    for (int k = 0; k < 3; k++) {
        unsigned char bytes[1024];
        files_make_netcdf(MADE.path, KINDS[k],
                          "dimensions: x=2; y=UNLIMITED; variables: double x(x); x:units=\"m\"; double y(y);"
                          "short v(y, x); v:scale_factor=2.; data: x=10.5,11.5; y=0.5,1.5; v=1,2,3,4;");
        FILE *file = fopen(MADE.path, "r+");
        size_t size = fread(bytes, 1, sizeof bytes, file);
        for (size_t at = 4; at < size; at++)
            for (const int *value = (const int[]){0x01, 0x7f, 0xff, bytes[at], -1}; *value >= 0; value++) {
                cr_assert(fseek(file, (long)at, SEEK_SET) == 0 && fputc(*value, file) != EOF && fflush(file) == 0);
                if (!files_sample(MADE, GRID, (double[4]){0}))
                    FILES_FAILS(false, KOSHI_MODEL_FAULT, MADE.path);
            }
        fclose(file);
    }
}
