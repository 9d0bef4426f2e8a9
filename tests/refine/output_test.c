// Frames, as VTK's own reader finds them, and plots.
#include "schedules/trial.h"

#include <cairo.h>

#define FRAMES "tests/refine/frames.koshi"

TestSuite(refined_output, .init = quick_setup, .fini = support_teardown);

// Debian's VTK is for Debian's Python, which need not be the first on the path.
static Outcome read_series(const char *name) {
    Outcome outcome = assert_success(run_command(
        NULL, ARGS("/usr/bin/python3", "-B", "tests/refine/read_vtk.py", output_path(text_of("%s.pvd", name)))));
    cr_assert_str_empty(outcome.err);
    return outcome;
}

static void expect_in_frame(Outcome series, size_t frame, const char *name, const double *expected, size_t count) {
    Numbers all = report_array(series, name);
    cr_assert_eq(all.count, count * report_array(series, "time").count, "%s", name);
    for (size_t k = 0; k < count; k++)
        cr_expect_lt(fabs(all.at[frame * count + k] - expected[k]), 1e-9, "frame %zu: %s[%zu] is %.12g, not %.12g",
                     frame, name, k, all.at[frame * count + k], expected[k]);
}

#define EXPECT_IN_FRAME(name, ...)                                                                                     \
    expect_in_frame(series, frame, name, (double[]){__VA_ARGS__}, G_N_ELEMENTS(((double[]){__VA_ARGS__})))

// Values on the grid come as their integrals. A vector in a plane has three components, as ParaView wants.
static void expect_frame(Outcome series, size_t frame, int axes) {
    double size = axes == 1 ? 4 : 12, flat = axes > 1, solid = axes > 2, step = (double)frame;
    EXPECT_IN_FRAME("time", step / 4);
    EXPECT_IN_FRAME("bounds", -1, 3, 2 * flat, 5 * flat, 10 * solid, 11 * solid);
    EXPECT_IN_FRAME(axes == 1 ? "Length" : axes == 2 ? "Area" : "Volume", size);
    EXPECT_IN_FRAME("cells", csv_column(output_path("cells.csv"), "cells").at[frame]);
    EXPECT_IN_FRAME("misplacement", 0);
    expect_in_frame(series, frame, "centre", (double[]){size, 3.5 * size, 10.5 * size * solid}, axes == 1 ? 1 : 3);
    EXPECT_IN_FRAME("short", (0.25 + step) * size);
    EXPECT_IN_FRAME("left", size / 4);
    EXPECT_IN_FRAME("count", -3 * size / 4 + 5 * size * 3 / 4);
    EXPECT_IN_FRAME("matrix", size, size, 3 * size, 4 * size);
    EXPECT_IN_FRAME("table", step / 4, 7);
    EXPECT_IN_FRAME("taken", step);
}

static void expect_series(const char *name, size_t frames, int axes) {
    Outcome series = read_series(name);
    cr_assert_eq(report_array(series, "time").count, frames);
    for (size_t frame = 0; frame < frames; frame++)
        expect_frame(series, frame, axes);
}

Test(refined_output, vtk_reads_a_line_under_an_awkward_name) {
    const char *name = "津波 & <its> \"wake\"";
    RUN_MODEL(FRAMES, "--set", "axes=1", "--set", text_of("name=%s", name));
    expect_series(name, 3, 1);
}

Test(refined_output, vtk_reads_a_volume) {
    RUN_MODEL(FRAMES, "--set", "axes=3");
    expect_series("frames", 3, 3);
}

// Along a row of pixels that crosses the lowest blocks, from one side of the grid to the other.
static int changes_of_colour(const char *outlines) {
    RUN_MODEL(FRAMES, "--set", outlines);
    cairo_surface_t *picture = cairo_image_surface_create_from_png(output_path("levels.png"));
    cr_assert_eq(cairo_surface_status(picture), CAIRO_STATUS_SUCCESS);
    int width = cairo_image_surface_get_width(picture), changes = 0;
    ptrdiff_t row = cairo_image_surface_get_height(picture) * 7 / 8;
    const guint32 *pixels =
        (const guint32 *)(cairo_image_surface_get_data(picture) + row * cairo_image_surface_get_stride(picture));
    for (int k = width / 8; k < width * 3 / 4; k++)
        changes += pixels[k] != pixels[k + 1] && pixels[k] == pixels[k - 3];
    cairo_surface_destroy(picture);
    return changes;
}

// Each finer level has four times the blocks.
static void expect_frames_to_outlast_a_full_device(void) {
    g_setenv("POCL_MEMORY_LIMIT", "1", TRUE);
    Outcome outcome = RUN_KOSHI("run", FRAMES, "--target", "cpu", "--set", "levels=8", "--set", "flood=0.5", "-o",
                                scratch_path("out"));
    assert_failure(outcome, 1, "at step 2 the mesh has outgrown the device: ");
    assert_failure(outcome, 1, " blocks of 16 cells need ");
    assert_failure(outcome, 1, "use fewer levels");
    expect_series("frames", 2, 2);
}

// The row meets blocks that end at x = 0, 0.5, 1, 1.25, 1.5 and 2. The level changes at all but 0.5 and 1.25.
Test(refined_output, vtk_reads_a_plane_even_after_the_mesh_outgrows_the_device_and_plots_outline_its_blocks) {
    cr_expect_eq(changes_of_colour("outlines=false"), 4);
    cr_expect_eq(changes_of_colour("outlines=true"), 6);
    expect_series("frames", 3, 2);
    expect_frames_to_outlast_a_full_device();
}
