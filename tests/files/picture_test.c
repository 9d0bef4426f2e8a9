#include "files/files_support.h"
#include "files/picture.h"

#include <criterion/redirect.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

// Fontconfig stores pointers as offsets, so what it keeps for the life of the process looks like a leak.
__attribute__((weak)) const char *__lsan_default_suppressions(void) { // NOLINT(bugprone-reserved-identifier)
    return "leak:libfontconfig";
}

__attribute__((weak)) const char *__lsan_default_options(void) { // NOLINT(bugprone-reserved-identifier)
    return "print_suppressions=0";
}

TestSuite(files_picture, .init = files_enter_scratch, .fini = files_leave_scratch);

enum { VIRIDIS_LOW = 0x440154, VIRIDIS_HIGH = 0xfde725, WHITE_CENTRE = 0xf7f7f7, DEEP_RED = 0x751a24 };

typedef struct {
    double count, x, y;
} Patch;

static bool write_picture(const KoshiPicture *picture) {
    KoshiPng png = {0};
    bool written = koshi_picture_check("a.png", picture, &files_error) &&
                   koshi_picture_encode("a.png", picture, &png, &files_error) &&
                   koshi_png_save("a.png", &png, &files_error);
    free(png.bytes);
    return written;
}

// The pixels of one colour in a.png, and their centre.
static Patch patch_of(uint32_t colour) {
    cairo_surface_t *image = cairo_image_surface_create_from_png("a.png");
    cr_assert_eq(cairo_surface_status(image), CAIRO_STATUS_SUCCESS);
    const uint32_t *pixels = (const uint32_t *)cairo_image_surface_get_data(image);
    int width = cairo_image_surface_get_width(image), height = cairo_image_surface_get_height(image);
    Patch sum = {0};
    for (int j = 0; j < height; j++)
        for (int i = 0; i < width; i++)
            if ((pixels[j * width + i] & 0xffffff) == colour)
                sum = (Patch){sum.count + 1, sum.x + i, sum.y + j};
    cairo_surface_destroy(image);
    return (Patch){sum.count, sum.x / sum.count, sum.y / sum.count};
}

static KoshiPicture square(const double *values) {
    return (KoshiPicture){.grid = {.dims = 2, .cells = {2, 2, 1}, .to = {1, 1}},
                          .axis_names = {"x", "y"},
                          .values = values,
                          .style = {.title = "not UTF-8: \xff", .label = "\u03b7"}};
}

Test(files_picture, cells_lie_with_x_rightward_and_y_upward) {
    KoshiPicture picture = square((double[]){0, 1, -1e9, 0.5});
    picture.mask = (bool[]){false, false, true, false};
    FILES_OK(write_picture(&picture));
    Patch low = patch_of(VIRIDIS_LOW), high = patch_of(VIRIDIS_HIGH), land = patch_of(KOSHI_LAND);
    cr_assert(low.count > 1e5 && high.x > low.x + 300 && fabs(high.y - low.y) < 5);
    cr_assert(land.y < low.y - 300 && fabs(land.x - low.x) < 5);
}

Test(files_picture, signed_data_is_white_at_zero) {
    KoshiPicture picture = square((double[]){-1, 0, 0, 4});
    FILES_OK(write_picture(&picture));
    cr_assert_float_eq(patch_of(WHITE_CENTRE).count / patch_of(DEEP_RED).count, 2, 0.02);
}

Test(files_picture, a_fine_grid_is_smoothed_but_land_lends_no_colour) {
    enum { CELLS = 50 };
    static double values[CELLS * CELLS];
    static bool mask[CELLS * CELLS];
    for (int k = 0; k < CELLS * CELLS; k++) {
        mask[k] = k < CELLS * CELLS / 2;
        values[k] = mask[k] ? -1e9 : k % CELLS < CELLS / 2 ? 0 : 1;
    }
    KoshiPicture picture = square(values);
    picture.grid.cells[0] = picture.grid.cells[1] = CELLS;
    picture.mask = mask;
    FILES_OK(write_picture(&picture));
    Patch low = patch_of(VIRIDIS_LOW), high = patch_of(VIRIDIS_HIGH), land = patch_of(KOSHI_LAND);
    cr_assert_float_eq(high.count / low.count, 1, 1e-3);
    // The step between the two halves of the sea becomes a ramp, one cell wide.
    cr_assert_float_eq((low.count + high.count) / land.count, (CELLS - 1.0) / CELLS, 5e-3);
}

// 3,600 cells span 1,200 pixels, so each pixel covers three of them along each axis.
Test(files_picture, a_pixel_is_the_mean_of_the_cells_that_it_shows) {
    enum { CELLS = 3600, VIRIDIS_MIDDLE = 0x21918c };
    double *values = calloc((size_t)CELLS * 3, sizeof *values);
    bool *mask = calloc((size_t)CELLS * 3, sizeof *mask);
    for (int k = 0; k < CELLS * 3; k++) {
        mask[k] = k % 3 == 0 || (k % 3 == 1 && k % CELLS >= CELLS / 2);
        values[k] = mask[k] ? 1e300 : k % 3 - 1;
    }
    KoshiPicture picture = square(values);
    picture.grid.cells[0] = CELLS;
    picture.grid.cells[1] = 3;
    picture.mask = mask;
    FILES_OK(write_picture(&picture));
    cr_assert_float_eq(patch_of(VIRIDIS_MIDDLE).count, 600 * 1200, 200); // The colour bar has a few.
    cr_assert_eq(patch_of(KOSHI_LAND).count, 599 * 1200);
    free(values);
    free(mask);
}

Test(files_picture, any_page_is_decoded_to_its_own_pixels) {
    unsigned seed = 18;
    for (int round = 0; round < 12; round++) {
        int width = 40 + rand_r(&seed) % 900, height = 40 + rand_r(&seed) % 300;
        cairo_surface_t *page = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
        for (int j = 0; j < height; j++)
            for (int i = 0; i < width; i++)
                koshi_page_row(page, j)[i] = round % 2 ? (uint32_t)rand_r(&seed) : 0x010305U * (i / 7 + j / 3);
        KoshiPng png;
        FILES_OK(koshi_png_encode(page, &png) && koshi_png_save("a.png", &png, &files_error));
        cairo_surface_t *image = cairo_image_surface_create_from_png("a.png");
        cr_assert(cairo_image_surface_get_width(image) == width && cairo_image_surface_get_height(image) == height);
        uint32_t differences = 0;
        for (int j = 0; j < height; j++)
            for (int i = 0; i < width; i++)
                differences |= koshi_page_row(page, j)[i] ^ koshi_page_row(image, j)[i];
        cr_assert_eq(differences & 0xffffff, 0);
        free(png.bytes);
        cairo_surface_destroy(page);
        cairo_surface_destroy(image);
    }
}

Test(files_picture, extreme_grids_and_values_draw) {
    static double values[100000];
    const double levels[] = {0, 5e-324, -DBL_MAX, NAN, 1};
    const int64_t sizes[][2] = {{1, 1}, {100000, 1}, {1, 100000}, {100000, 0}, {1, 0}};
    for (int k = 0; k < 5; k++) {
        for (int i = 0; i < 100000; i++)
            values[i] = i % 2 ? levels[k] : -levels[k];
        KoshiPicture picture = {.grid = {.dims = sizes[k][1] ? 2 : 1,
                                         .cells = {sizes[k][0], sizes[k][1]},
                                         .to = {(double)sizes[k][0], (double)sizes[k][1]}},
                                .values = values};
        FILES_OK(write_picture(&picture));
    }
}

Test(files_picture, no_fonts_is_no_trouble, .init = cr_redirect_stderr) {
    KoshiPicture picture = square((double[]){1, 2, 3, 4});
    setenv("FONTCONFIG_FILE", "./fonts.conf", 1);
    FILES_OK(write_picture(&picture));
    files_write("fonts.conf", "<fontconfig></fontconfig>");
    char *path = realpath("fonts.conf", NULL);
    setenv("FONTCONFIG_FILE", path, 1);
    free(path);
    FILES_OK(write_picture(&picture));
    cr_assert_stderr_eq_str("");
}

Test(files_picture, a_failure_keeps_the_old_picture) {
    KoshiPicture picture = square((double[]){1, 2, 3, 4});
    files_write("a.png", "old");
    files_limit_size(100);
    FILES_FAILS(write_picture(&picture), KOSHI_SYSTEM_FAULT, "cannot write a.png");
    picture.style.colours = "jet";
    FILES_FAILS(write_picture(&picture), KOSHI_MODEL_FAULT, "there are: viridis");
    picture.style = (KoshiPlotStyle){.has_range = true, .range = {1, 1}};
    FILES_FAILS(write_picture(&picture), KOSHI_MODEL_FAULT, "must rise");
    cr_assert_str_eq(files_read("a.png"), "old");
}

Test(files_ticks, are_round_and_name_the_hemisphere) {
    KoshiTicks ticks = koshi_ticks(140, 220, 3, KOSHI_TICKS_EAST);
    cr_assert_eq(ticks.count, 3);
    cr_assert_str_eq(ticks.labels[0], "150\u00b0E");
    cr_assert_str_eq(ticks.labels[1], "180\u00b0");
    cr_assert_str_eq(ticks.labels[2], "150\u00b0W");
    cr_assert_str_eq(koshi_ticks(0, 0.35, 4, KOSHI_TICKS_PLAIN).labels[3], "0.3");
    cr_assert_str_eq(koshi_ticks(-2e-5, 0, 2, KOSHI_TICKS_PLAIN).labels[0], "\u22122e-5");
}

Test(files_ticks, of_one_axis_share_a_notation) {
    KoshiTicks small = koshi_ticks(0, 1.5e-4, 3, KOSHI_TICKS_PLAIN), large = koshi_ticks(0, 1e7, 2, KOSHI_TICKS_PLAIN);
    cr_assert_str_eq(small.labels[0], "0");
    cr_assert_str_eq(small.labels[1], "5e-5");
    cr_assert_str_eq(small.labels[2], "1e-4");
    cr_assert_str_eq(small.labels[3], "1.5e-4");
    cr_assert_str_eq(large.labels[1], "5e6");
    cr_assert_str_eq(large.labels[2], "1e7");
}
