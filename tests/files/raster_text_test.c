// Grids written as text.
#include "files/files_support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(files_text, .init = files_enter_scratch, .fini = files_leave_scratch);

#define CORNER "ncols 3\nnrows 2\nxllcorner 10\nyllcorner 0\ncellsize 1\n"

static const KoshiGrid GRID = {.dims = 2, .cells = {3, 2}, .from = {10, 0}, .to = {13, 2}};

static bool sample(const char *text, double values[6]) {
    files_write("a.txt", text);
    return files_sample((KoshiSource){.path = "a.txt", .replace_missing = true, .missing = 77}, GRID, values);
}

Test(files_text, every_layout_gives_the_same_map) {
    static const char *const FILES[] = {
        CORNER "1 NA 3\n4 5.5 6\n",
        CORNER "NODATA_value nan\n1 -nan 3 4 5.5 6",
        CORNER "NODATA_value *\n1 * 3\n4 5,5 6\n\x1a",
        CORNER "NODATA_value -9999.8999999999996362\n1 -9999.900390625 3\n4 0.55D+01 6\n",
        CORNER "NODATA_value -3.40282e+38\n1 -3.4028234663852886e+38 3\n4 5.5 6\n",
        "\xef\xbb\xbfNROWS\t2\rNCOLS\t3\rXLLCENTER 10,5\rYLLCENTER 0,5\rDX 1\rDY 1\r\r1\tnull\t3\r4\t5,5\t6\r",
        "ncols 3\nnrows 2\nxlower 10.5\nylower 0.5\ncellsize 1 1\nnodata_value -9\n1 -9 3\n4 5.5 6\n",
        "3 ncols\n2 nrows\n1.05e1 xlower\n0.5 ylower\n1 cellsize\n-9 nodata_value\n1 -9 3\n4 5.5 6\n",
        "3 mx\n2 my\n10 xllcorner\n0 yllcorner # south\n1.0 1.0 cellsize\n9999 nodataval\n\n1\n9999\n3\n4\n5.5\n6\n",
        "DSAA\r\n3 2\r\n10.5 12.5\r\n0.5 1.5\r\n1 6\r\n4 5.5 6\r\n\r\n1 1.70141e+038 3\r\n",
        "10.5 1.5 1\n11.5 1.5 NaN\n12.5 1.5 3\n10.5 0.5 4\n11.5 0.5 5.5\n12.5 0.5 6\n",
        "# A survey\n12.5,0.5,6\n10.5,1.5,1\n10.5,0.5,4\n\n12.5, 1.5, 3\n11.5,0.5,5.5\n10.5,0.5,4\n",
        "\"lat (deg)\";\"lon (deg)\";depth\n0,5;10,5;4\n1,5;10,5;1\n0,5;11,5;5,5\n0,5;12,5;6\n1,5;12,5;3\n",
        ",x,y,z,note\n0,10.5,1.5,1,\n1,11.5,1.5,,gap\n2,12.5,1.5,3,\n3,10.5,0.5,4,\n4,11.5,0.5,5.5,\n5,12.5,0.5,6,\n",
        "Survey 3 of 1995\nx,y,z\n10.5,1.5,1\n11.5,1.5,\n12.5,1.5,3\n10.5,0.5,4\n11.5,0.5,5.5\n12.5,0.5,6\n",
        "# z x y\n4 10.5 0.5\n1 10.5 1.5\n5.5 11.5 0.5\n6 12.5 0.5\n3 12.5 1.5\n",
    };
    for (size_t k = 0; k < sizeof FILES / sizeof *FILES; k++) {
        double values[6];
        KoshiGrid own;
        cr_assert(sample(FILES[k], values) && files_grid_of("a.txt", &own), "%s: %s", FILES[k], files_error.text);
        cr_assert_arr_eq(values, ((double[]){4, 5.5, 6, 1, 77, 3}), sizeof values, "%s", FILES[k]);
        cr_assert(own.from[0] == 10 && own.to[0] == 13 && own.from[1] == 0 && own.to[1] == 2, "%s", FILES[k]);
    }
}

Test(files_text, what_is_wrong_is_named_with_its_line) {
    static const char *const CASES[][2] = {
        {CORNER "1 2 3\n4 five 6\n", "line 7: 'five' is not a number"},
        {CORNER "1 2 3\n4 5m 6\n", "line 7: '5m' is not a number"},
        {CORNER "1 2 3\r\n4 5\r\n", "line 7: this row has 2 values, but the header says 3"},
        {CORNER "1 2\n3 4 5 6\n", "line 6: this row has 2 values"},
        {CORNER "1 2 3\n", "line 6: the file ends after 3 values"},
        {CORNER "1 2 3\n4 5 6\n7 8 9\n", "line 8: the file ends after 9 values"},
        {CORNER "1 2\n3 4\n5 6\n", "seem to be swapped"},
        {CORNER "1.5 2 3\n4 1,250 6\n", "line 7: with '1,250'"},
        {CORNER "cellsize 2\n1 2 3\n4 5 6\n", "line 6: the header has given this already"},
        {CORNER "blank -9\n1 2 3\n4 5 6\n", "line 6: 'blank' is not a number"},
        {"ncols 3\nnrows 2\ncellsize 1\n1 2 3\n4 5 6\n", "line 4: the header ends here, without xllcorner"},
        {"ncols 3.5\n", "line 1: '3.5' should be a count of cells"},
        {"ncols 2000000000\nnrows 2000000000\nxll 0\nyll 0\ncellsize 1\n1\n", "cut short"},
        {"DSAA\n3 2\n10.5 12.5\n0.5 1.5\n1 6\n4 5 6\n1 x 3\n", "line 7: 'x' is not a number"},
        {"0 0 1\n1 0 2\n0 1 3\n1 1\n", "line 4: this has 2 values"},
        {"0 0 1\n1 0 2\n0 1 deep\n1 1 4\n", "line 3: 'deep' is not a number"},
        {"0 0 1\n1 0 2\n0 1 3\n1 1 4\n1 0 5\n", "line 5: the point (1, 0) is given twice"},
        {"O 0 1\n1 0 2\n0 1 3\n1 1 4\n", "line 1: 'O' is not a number"},
        {"0 0 1 9\n1 0 2 9\n0 1 3 9\n1 1 4 9\n", "line 1: this has 4 values"},
        {"x y a b\n0 0 1 9\n1 0 2 9\n0 1 3 9\n1 1 4 9\n", "several columns of values: a, b"},
        {"0 0 1\n1 0 2\n2.4 0 2\n0 1 3\n1 1 4\n2.4 1 4\n", "not on a regular grid"},
        {"1 0 1\n0 1 2\n2 1 3\n1 2 4\n", "not on a regular grid"},
    };
    for (size_t k = 0; k < sizeof CASES / sizeof *CASES; k++)
        FILES_FAILS(sample(CASES[k][0], (double[6]){0}), KOSHI_MODEL_FAULT, CASES[k][1]);
}

Test(files_text, a_header_of_points_may_name_units) {
    double value;
    files_write("a.csv", "x_km,y (km),depth[ft]\n0,0,10\n2,0,20\n0,2,10\n2,2,20\n");
    KoshiGrid metres = {.dims = 2, .cells = {1, 1}, .to = {2000, 2000}, .units = "m"};
    FILES_OK(files_sample((KoshiSource){.path = "a.csv", .variable = "depth[ft]", .units = "m"}, metres, &value));
    cr_assert_float_eq(value, 4.572, 1e-12);
}

static double plane(double i, double j) {
    return 1000 * j + i;
}

// Writes one plane twice: in rows that are wrapped anywhere, and as shuffled points with rounded coordinates.
static void write_plane(int nx, int ny, unsigned short seed[3]) {
    FILE *rows = fopen("a.asc", "w"), *points = fopen("a.xyz", "w");
    fprintf(rows, "ncols %d\nnrows %d\nxllcenter 135\nyllcenter 30\ncellsize %.17g\n", nx, ny, 1 / 120.0);
    int wrap = 1 + (int)(nrand48(seed) % 7);
    for (int k = 0; k < nx * ny; k++) {
        int row = ny - 1 - k / nx, shuffled = (int)(k * 7919L % (nx * (long)ny)), j = shuffled / nx;
        fprintf(rows, "%*.0f%c", (int)(nrand48(seed) % 9), plane(k % nx, row), k % wrap == wrap - 1 ? '\n' : ' ');
        fprintf(points, "%.4f %.4f %.0f\n", 135 + shuffled % nx / 120.0, 30 + j / 120.0, plane(shuffled % nx, j));
    }
    cr_assert(fclose(rows) == 0 && fclose(points) == 0);
}

Test(files_text, any_window_of_a_random_grid_is_right) {
    unsigned short seed[3] = {7, 8, 9};
    for (int trial = 0; trial < 12; trial++) {
        int nx = 10 + (int)(nrand48(seed) % 600), ny = 10 + (int)(nrand48(seed) % 20);
        write_plane(nx, ny, seed);
        for (int k = 0; k < 2; k++) {
            KoshiSource source = {.path = k ? "a.xyz" : "a.asc"};
            KoshiRaster *raster = koshi_raster_open(source.path, NULL, &files_error);
            KoshiGrid grid;
            FILES_OK(raster && koshi_raster_grid(raster, NULL, &grid, &files_error));
            cr_assert(grid.cells[0] == nx && grid.cells[1] == ny && fabs(grid.to[0] - 135 - (nx - 0.5) / 120) < 1e-4);
            for (int look = 0; look < 20; look++) {
                KoshiWindow window = {{nrand48(seed) % (nx - 1), nrand48(seed) % (ny - 1)}, {2, 2, 1}};
                double values[4], first = plane((double)window.first[0], (double)window.first[1]);
                FILES_OK(koshi_raster_sample(raster, &source, &grid, &window, values, &files_error));
                cr_assert(values[0] == first && values[3] == first + 1001);
            }
            koshi_raster_close(raster);
        }
    }
}

Test(files_text, random_damage_gives_a_map_or_a_message) {
    unsigned short seed[3] = {1, 2, 3};
    static const char LETTERS[] = "0123456789 \n\r,.;-e#x\"";
    static const char *const SOUND[] = {CORNER "1 2 3\n4 5 6\n", "x y z\n10 0 1\n13 0 2\n10 2 3\n13 2 4\n"};
    for (int trial = 0; trial < 2000; trial++) {
        char text[128];
        int length = snprintf(text, sizeof text, "%s", SOUND[trial % 2]);
        for (int k = 0; k <= trial % 3; k++)
            text[nrand48(seed) % length] = LETTERS[nrand48(seed) % (sizeof LETTERS - 1)];
        if (!sample(text, (double[6]){0}))
            FILES_FAILS(false, KOSHI_MODEL_FAULT, "a.txt");
    }
}
