// Rasters of analytic fields, in random layouts and at large sizes.
#include "files/files_support.h"

#include <math.h>
#include <netcdf.h>
#include <stdlib.h>

TestSuite(files_raster_property, .init = files_enter_scratch, .fini = files_leave_scratch);

enum { MOST_POINTS = 9, MOST_CELLS = 12 };

static const KoshiSource MADE = {.path = "made.nc"};
static unsigned short seed[3] = {7, 8, 9};

static int draw(int limit) {
    return (int)(nrand48(seed) % limit);
}

// Multilinear, so interpolation must reproduce it.
static double field(const double p[3]) {
    return 1 + 2 * p[0] - 3 * p[1] + 5 * p[2] + p[0] * p[1] - p[0] * p[1] * p[2];
}

// Uneven points from 0 to 1, rising or falling.
static void draw_axis(double *points, int count) {
    bool descending = draw(2);
    for (int i = 0; i < count; i++) {
        double point = (i + (i > 0 && i < count - 1 ? 0.8 * erand48(seed) - 0.4 : 0)) / (count - 1);
        points[i] = descending ? 1 - point : point;
    }
}

static void write_random_layout(int dims) {
    double points[3][MOST_POINTS] = {0}, values[MOST_POINTS * MOST_POINTS * MOST_POINTS];
    int order[3] = {0, 1, 2}, counts[3] = {1, 1, 1}, dimensions[3], file, variable, total = 1;
    for (int k = 1; k < dims; k++) {
        int other = draw(k + 1);
        order[k] = order[other];
        order[other] = k;
    }
    cr_assert_eq(nc_create(MADE.path, NC_NETCDF4, &file), NC_NOERR);
    for (int k = 0; k < dims; k++) {
        int d = order[k];
        total *= counts[d] = 2 + draw(MOST_POINTS - 1);
        draw_axis(points[d], counts[d]);
        nc_def_dim(file, (char[]){"xyz"[d], 0}, counts[d], &dimensions[k]);
        nc_def_var(file, (char[]){"xyz"[d], 0}, NC_DOUBLE, 1, &dimensions[k], &variable);
        nc_put_var_double(file, variable, points[d]);
    }
    for (int n = 0; n < total; n++) {
        double point[3] = {0};
        for (int k = dims - 1, rest = n; k >= 0; rest /= counts[order[k--]])
            point[order[k]] = points[order[k]][rest % counts[order[k]]];
        values[n] = field(point);
    }
    nc_def_var(file, "u", NC_DOUBLE, dims, dimensions, &variable);
    nc_put_var_double(file, variable, values);
    cr_assert_eq(nc_close(file), NC_NOERR);
}

static void check_cell(KoshiRaster *raster, const KoshiGrid *grid, int64_t n, double value) {
    KoshiWindow cell = {.count = {1, 1, 1}};
    double point[3] = {0}, alone = NAN;
    for (int d = 0; d < 3; n /= grid->cells[d++]) {
        cell.first[d] = n % grid->cells[d];
        point[d] = grid->from[d] + ((double)cell.first[d] + 0.5) * (grid->to[d] - grid->from[d]) / grid->cells[d];
    }
    FILES_OK(koshi_raster_sample(raster, &MADE, grid, &cell, &alone, &files_error));
    cr_assert(fabs(value - field(point)) < 1e-12 && alone == value, "%g, %g alone, not %g", value, alone, field(point));
}

Test(files_raster_property, any_layout_and_any_window_give_the_field) {
    static double values[MOST_CELLS * MOST_CELLS * MOST_CELLS];
    for (int trial = 0; trial < 60; trial++) {
        KoshiGrid grid = {.dims = 1 + trial % 3, .cells = {1, 1, 1}};
        write_random_layout(grid.dims);
        for (int d = 0; d < grid.dims; d++) {
            grid.cells[d] = 1 + draw(MOST_CELLS);
            grid.from[d] = 0.4 * erand48(seed);
            grid.to[d] = 1 - 0.4 * erand48(seed);
        }
        FILES_OK(files_sample(MADE, grid, values));
        KoshiRaster *raster = koshi_raster_open(MADE.path, "u", &files_error);
        for (int64_t n = 0; n < grid.cells[0] * grid.cells[1] * grid.cells[2]; n += 1 + draw(20))
            check_cell(raster, &grid, n, values[n]);
        koshi_raster_close(raster);
    }
}

// Defines z(lat, lon) over the globe, and leaves it unwritten.
static int create_globe(int nx, int ny, int *z) {
    static double centres[86400];
    int file, dimensions[2], variable;
    cr_assert_eq(nc_create(MADE.path, NC_NETCDF4, &file), NC_NOERR);
    for (int k = 0; k < 2; k++) {
        int count = k ? nx : ny;
        for (int i = 0; i < count; i++)
            centres[i] = (k ? 360 : 180) * ((i + 0.5) / count - 0.5);
        nc_def_dim(file, k ? "lon" : "lat", count, &dimensions[k]);
        nc_def_var(file, k ? "lon" : "lat", NC_DOUBLE, 1, &dimensions[k], &variable);
        nc_put_var_double(file, variable, centres);
    }
    nc_def_var(file, "z", NC_INT, 2, dimensions, z);
    nc_def_var_chunking(file, *z, NC_CHUNKED, (size_t[]){240, 240});
    return file;
}

Test(files_raster_property, a_file_the_size_of_gebco) {
    static int patch[480][480];
    for (int j = 0; j < 480; j++)
        for (int i = 0; i < 480; i++)
            patch[j][i] = i + 1000 * j;
    int z, file = create_globe(86400, 43200, &z);
    nc_put_vara_int(file, z, (size_t[]){(90 + 60) * 240, (180 + 134) * 240}, (size_t[]){480, 480}, patch[0]);
    cr_assert_eq(nc_close(file), NC_NOERR);
    double values[36 * 2], centre = 239.5 * 1001;
    FILES_OK(files_sample(MADE, (KoshiGrid){.dims = 2, .cells = {3, 3}, .from = {134, 60}, .to = {136, 62}}, values));
    cr_assert_float_eq(values[4], centre, 1e-4);
    KoshiSource filled = {.path = MADE.path, .replace_missing = true, .missing = -1};
    FILES_OK(
        files_sample(filled, (KoshiGrid){.dims = 2, .cells = {36, 2}, .from = {0, -89}, .to = {360, 111}}, values));
    for (int k = 0; k < 36 * 2; k++) // only (135, 61) is in the patch
        cr_assert_float_eq(values[k], k == 36 + 13 ? centre : -1, 1e-4);
}

Test(files_raster_property, a_window_of_many_tiles_across_the_seam_is_exact) {
    enum { NX = 4320, NY = 540 };
    static double values[NX * NY];
    for (int k = 0; k < NX * NY; k++)
        values[k] = k;
    int z, file = create_globe(NX, NY, &z), wrong = 0;
    nc_put_var_double(file, z, values);
    cr_assert_eq(nc_close(file), NC_NOERR);
    FILES_OK(files_sample(MADE, (KoshiGrid){.dims = 2, .cells = {NX, NY}, .from = {0, -90}, .to = {360, 90}}, values));
    for (int k = 0; k < NX * NY; k++) {
        int expected = k - k % NX + (k + NX / 2) % NX;
        wrong += values[k] != expected;
    }
    cr_assert_eq(wrong, 0);
}
