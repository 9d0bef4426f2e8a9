// Whole tsunamis. The Nankai figures come from an independent double-precision program, not from observations.
#include "physics/series.h"

#include <string.h>

#define NANKAI "tests/physics/nankai.koshi"
#define EXAMPLE "dsl/examples/tsunami.koshi"

enum { NANKAI_COLUMNS = 157, NANKAI_POINTS = 157 * 109, GAUGES = 8 };

// Heights in metres and times in minutes, in the order of nankai_gauges.csv.
static const struct {
    double depth, start, at_half_hour, arrival, highest, highest_at;
} gauges[GAUGES] = {
    {1223, 0.5288, 0.16792, 3.5, 0.5303, 1.3},   {342, 0.5612, -0.41874, 3.0, 0.5612, 0},
    {70, -0.2391, 0.44816, 3.7, 1.1971, 81.5},   {204, 0.4767, -0.22699, 7.5, 0.4780, 4.0},
    {162, -0.0333, 0.13031, 19.8, 0.2285, 39.2}, {366, -0.0137, 0.00371, 8.7, 0.2941, 14.8},
    {106, -0.0112, 0.04535, 29.7, 0.4582, 49.5}, {4705, 0.0045, 0.12647, 21.3, 0.1647, 26.2},
};

TestSuite(tsunami, .init = support_setup, .fini = support_teardown);

static Series gauge_series(int gauge) {
    return series_read("gauges.csv", text_of("eta_%d", gauge));
}

static Numbers map_of(const char *name) {
    return netcdf_variable(output_path("maps.nc"), name);
}

// `slack` is in metres, beyond the table's own rounding.
static void assert_gauge_table(double slack) {
    for (int k = 0; k < GAUGES; k++) {
        Series series = gauge_series(k);
        cr_assert_eq(series.value.count, 721);
        Crest crest = series_crest(series, INFINITY);
        ASSERT_NEAR(series.value.at[0], gauges[k].start, 5e-5 + slack);
        ASSERT_NEAR(series.value.at[180], gauges[k].at_half_hour, 5e-6 + slack);
        ASSERT_NEAR(series_arrival(series, 0.05) / 60, gauges[k].arrival, 0.05);
        ASSERT_NEAR(crest.height, gauges[k].highest, 5e-5 + slack);
        ASSERT_NEAR(crest.time / 60, gauges[k].highest_at, 0.05);
    }
}

static void assert_nankai_uplift(void) {
    Numbers uplift = map_of("uplift");
    size_t highest = index_of_highest(uplift), lowest = index_of_lowest(uplift);
    ASSERT_NEAR(uplift.at[highest], 1.5425, 5e-5);
    ASSERT_NEAR(uplift.at[lowest], -0.6766, 5e-5);
    cr_assert_eq(highest, 59 * NANKAI_COLUMNS + 57, "the top is not at 133.75 E, 32.92 N");
    cr_assert_eq(lowest, 67 * NANKAI_COLUMNS + 65, "the bottom is not at 134.42 E, 33.58 N");
}

static size_t count_nonzero(Numbers numbers) {
    size_t count = 0;
    for (size_t k = 0; k < numbers.count; k++)
        count += numbers.at[k] != 0;
    return count;
}

Test(tsunami, nankai_matches_the_gauge_table_in_either_precision) {
    Outcome outcome = RUN_MODEL(NANKAI);
    assert_gauge_table(3e-6);
    assert_nankai_uplift();
    for (int k = 0; k < GAUGES; k++)
        ASSERT_NEAR(report_array(outcome, "depths").at[k], gauges[k].depth, 1e-3);
    ASSERT_NEAR(report_number(outcome, "longest_step"), 19.9, 0.05);
    cr_assert_eq(count_nonzero(map_of("h")), 14301);
    Numbers highest = map_of("highest"), single = map_of("eta");
    ASSERT_NEAR(highest.at[index_of_highest(highest)], 2.095, 5e-4);

    RUN_MODEL(NANKAI, "--set", "precision=f64");
    assert_gauge_table(0);
    Numbers twice = map_of("eta");
    for (size_t k = 0; k < NANKAI_POINTS; k++)
        ASSERT_NEAR(single.at[k], twice.at[k], 2e-5);
}

Test(tsunami, the_oblique_edge_rule_gives_the_same_table_and_nearly_the_same_records) {
    Numbers square[GAUGES];
    RUN_MODEL(NANKAI);
    for (int k = 0; k < GAUGES; k++)
        square[k] = gauge_series(k).value;
    RUN_MODEL(NANKAI, "--set", "oblique=true");
    assert_gauge_table(1e-4);
    double furthest = 0;
    for (int k = 0; k < GAUGES; k++) {
        Numbers oblique = gauge_series(k).value;
        for (size_t step = 0; step < oblique.count; step++)
            furthest = fmax(furthest, fabs(oblique.at[step] - square[k].at[step]));
    }
    ASSERT_NEAR(furthest, 0.014, 0.001);
}

// Nothing damps the water in a bay, so it goes on swinging; but it must not grow.
Test(tsunami, a_day_later_the_coast_still_swings_by_about_a_metre) {
    RUN_MODEL(NANKAI, "--set", "steps=8640");
    Numbers eta = map_of("eta");
    ASSERT_NEAR(fmax(eta.at[index_of_highest(eta)], -eta.at[index_of_lowest(eta)]), 1, 0.5);
}

static double volume_drift(const char *precision) {
    Outcome outcome = RUN_MODEL(NANKAI, "--set", "closed=true", "--set", precision);
    double volume = report_number(outcome, "volume");
    ASSERT_NEAR(volume, 1.26614e10, 5e4);
    return (report_number(outcome, "final_volume") - volume) / report_number(outcome, "displaced");
}

Test(tsunami, walls_keep_the_volume) {
    ASSERT_NEAR(volume_drift("precision=f32"), 0, 1e-7);
    ASSERT_NEAR(volume_drift("precision=f64"), 0, 1e-14);
}

Test(tsunami, a_sea_at_rest_stays_at_rest) {
    RUN_MODEL(NANKAI, "--set", "slip_scale=0");
    cr_assert_eq(map_of("eta").count, NANKAI_POINTS);
    cr_assert_eq(count_nonzero(map_of("eta")) + count_nonzero(map_of("highest")), 0);
}

static void assert_hump(Outcome outcome, double highest, double muroto, double energy) {
    ASSERT_NEAR(report_number(outcome, "highest") / highest, 1, 1e-3);
    ASSERT_NEAR(report_number(outcome, "muroto") / muroto, 1, 1e-3);
    ASSERT_NEAR(report_number(outcome, "energy") / energy, 1, 1e-3);
}

Test(tsunami, a_hump_on_a_coarse_grid_matches_numpy) {
    Outcome outcome = RUN_MODEL("tests/physics/hump.koshi", "--set", "cells=[260, 167]", "--set", "time_step=4");
    assert_hump(outcome, 1.087925, 0.345770, 20.58701);
}

Test(tsunami, a_hump_at_full_size_matches_numpy) {
    assert_hump(RUN_MODEL("tests/physics/hump.koshi"), 2.562419, 0.360129, 334.184);
}

// On ETOPO5's own points the example differs from the table's run only in its rule for the edges.
Test(tsunami, the_example_agrees_with_the_gauge_table) {
    skip_optimiser();
    Outcome outcome =
        RUN_MODEL(EXAMPLE, "--set", "longitudes=[128.95833334, 142.04166666]", "--set",
                  "latitudes=[27.95833334, 37.04166666]", "--set", "cells_per_degree=12", "--set", "gauge_interval=10");
    ASSERT_NEAR(report_number(outcome, "time_step"), 10, 0);
    for (int k = 0; k < GAUGES; k++) {
        ASSERT_NEAR(report_array(outcome, "gauge_highest").at[k], gauges[k].highest, 1e-3);
        ASSERT_NEAR(report_array(outcome, "gauge_arrival_minutes").at[k], gauges[k].arrival, 0.1);
        ASSERT_NEAR(gauge_series(k).value.at[180], gauges[k].at_half_hour, 1e-3);
    }
    cr_assert_eq(netcdf_variable(output_path("frames.nc"), "eta").count, 13 * NANKAI_POINTS);
    cr_assert(g_file_test(output_path("highest.png"), G_FILE_TEST_IS_REGULAR));
}

// The open-sea gauge, in an ocean 4000 m deep.
static Series flat_ocean_record(const char *longitudes, const char *latitudes) {
    const char *ocean = scratch_write("ocean.asc", "ncols 2\nnrows 2\nxllcorner 100\nyllcorner 0\ncellsize 35\n"
                                                   "-4000 -4000\n-4000 -4000\n");
    RUN_MODEL(EXAMPLE, "--set", text_of("bathymetry=%s", ocean), "--set", longitudes, "--set", latitudes, "--set",
              "cells_per_degree=12", "--set", "gauge_interval=10", "--set", "duration=3600", "--set",
              "frame_interval=3600");
    return gauge_series(GAUGES - 1);
}

// A wall would send the whole wave back to this gauge, half a degree inside the small region. The open edge is of
// first order, so on this coarse grid it still returns a part of the shortest waves.
Test(tsunami, the_examples_edges_let_a_wave_out) {
    skip_optimiser();
    Series unbounded = flat_ocean_record("longitudes=[125, 146]", "latitudes=[23, 42]");
    Series bounded = flat_ocean_record("longitudes=[131, 139]", "latitudes=[29.5, 35.5]");
    cr_assert_eq(bounded.value.count, unbounded.value.count);
    double crest = series_crest(unbounded, INFINITY).height;
    cr_assert_gt(crest, 0.1);
    for (size_t k = 0; k < bounded.value.count; k++)
        ASSERT_NEAR(bounded.value.at[k], unbounded.value.at[k], 0.2 * crest);
}

// DART 21418 recorded a crest of 1.89 m, 32.6 minutes after the earthquake.
Test(tsunami, the_example_meets_the_dart_record_of_tohoku_2011) {
    RUN_MODEL(EXAMPLE, "--set", "subfaults=dsl/examples/data/tohoku2011_subfaults.csv", "--set",
              "gauges=dsl/examples/data/tohoku_gauges.csv", "--set", "bathymetry=dsl/examples/data/tohoku_etopo5.nc",
              "--set", "longitudes=[139, 152]", "--set", "latitudes=[33, 43]", "--set", "cells_per_degree=30", "--set",
              "duration=3600");
    Crest crest = series_crest(gauge_series(0), INFINITY);
    ASSERT_NEAR(crest.time / 60, 32.6, 3);
    ASSERT_NEAR(crest.height / 1.89, 1, 0.2);
}

Test(tsunami, the_example_refuses_a_gauge_on_land) {
    skip_optimiser();
    const char *list = scratch_write("gauges.csv", "name,lon_deg,lat_deg\nShikoku,133.5,33.8\n");
    Outcome outcome = RUN_KOSHI("run", EXAMPLE, "--set", text_of("gauges=%s", list), "--set", "cells_per_degree=12",
                                "-o", scratch_path("out"));
    assert_failure(outcome, 1, "a gauge is on land");
    cr_assert(strstr(outcome.out, "Shikoku"), "the gauge is not named: %s", outcome.out);
}
