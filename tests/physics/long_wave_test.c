// The long-wave scheme against theory (Dean and Dalrymple 1991, chapter 5).
#include "physics/series.h"

#define BASIN "tests/physics/basin.koshi"

static const double gravity = 9.81;

TestSuite(long_wave, .init = support_setup, .fini = support_teardown);

static Crest crest_at(const char *gauge) {
    return series_crest(series_read("gauges.csv", gauge), INFINITY);
}

Test(long_wave, a_hump_splits_in_two_and_travels_at_root_g_h) {
    RUN_MODEL(BASIN, "--set", "gauges_at=[500e3, 800e3]", "--set", "steps=1400");
    Crest near = crest_at("eta_0"), far = crest_at("eta_1");
    ASSERT_NEAR(near.height, 0.5, 1e-4);
    ASSERT_NEAR(far.height, 0.5, 1e-4);
    ASSERT_NEAR(near.time, 1012, 1);
    ASSERT_NEAR(far.time, 2526, 1);
    ASSERT_NEAR(300e3 / (far.time - near.time), sqrt(gravity * 4000), 0.1);
}

Test(long_wave, a_seiche_follows_the_exact_discrete_solution) {
    enum { CELLS = 100, STEPS = 1000 };
    RUN_MODEL(BASIN, "--set", "cells=[100, 1]", "--set", "depths=[100, 100]", "--set", "mode=[1, 0]", "--set",
              "time_step=10");
    double speed = sqrt(gravity * 100), theta = 2 * asin(speed * 10 / 1e3 * sin(G_PI / (2 * CELLS)));
    Numbers last = netcdf_variable(output_path("last.nc"), "eta");
    cr_assert_eq(last.count, CELLS);
    for (int i = 0; i < CELLS; i++)
        ASSERT_NEAR(last.at[i], cos(G_PI * (i + 0.5) / CELLS) * cos((STEPS - 0.5) * theta) / cos(theta / 2), 1e-13);
    ASSERT_NEAR(last.at[0], -0.91714051, 1e-8);

    double period = series_period(series_read("gauges.csv", "eta_0"));
    ASSERT_NEAR(period, 6385.75, 0.01);
    ASSERT_NEAR(period, 2 * 100e3 / speed, 0.3);
}

Test(long_wave, a_rectangular_basin_rings_at_its_period) {
    RUN_MODEL(BASIN, "--set", "cells=[100, 60]", "--set", "depths=[100, 100]", "--set", "mode=[2, 1]", "--set",
              "time_step=10");
    double theory = 2 / sqrt(gravity * 100) / hypot(2 / 100e3, 1 / 60e3);
    ASSERT_NEAR(series_period(series_read("gauges.csv", "eta_0")) / theory, 1, 2e-4);
}

Test(long_wave, a_wave_grows_on_a_slope_by_greens_law) {
    RUN_MODEL(BASIN, "--set", "cells=[4001, 1]", "--set", "cell=500", "--set", "depths=[4000, 250]", "--set",
              "hump_at=400e3", "--set", "gauges_at=[550e3, 1650e3]", "--set", "time_step=1.5", "--set", "steps=7200");
    double deep = series_crest(series_read("gauges.csv", "eta_0"), 2000).height, shallow = crest_at("eta_1").height;
    ASSERT_NEAR(deep, 0.5025, 0.003);
    ASSERT_NEAR(shallow, 0.9947, 1e-4);
    ASSERT_NEAR(shallow / deep, pow(4000.0 / 250, 0.25), 0.03);
}

// Starts the shortest wave that the basin holds, with a time step that moves it that share of a cell.
static Outcome run_at_courant_number(double courant) {
    const char *time_step = text_of("time_step=%.17g", courant * 1e3 / sqrt(gravity * 4000));
    return RUN_KOSHI("run", BASIN, "--set", "cells=[64, 64]", "--set", "mode=[63, 63]", "--set", time_step, "--set",
                     "steps=3000", "-o", scratch_path("out"));
}

Test(long_wave, square_cells_are_stable_up_to_a_courant_number_of_one_over_root_two) {
    assert_success(run_at_courant_number(0.70));
    ASSERT_NEAR(crest_at("eta_0").height, 0, 1);
    assert_failure(run_at_courant_number(0.72), 1, "eta");
}
