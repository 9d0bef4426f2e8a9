#include "physics/series.h"

#define EXAMPLE "dsl/examples/heat.koshi"

TestSuite(heat, .init = support_setup, .fini = support_teardown);

static double mode_error(const char *size) {
    return report_number(RUN_MODEL("tests/physics/heat.koshi", "--set", size), "error");
}

Test(heat, a_mode_converges_at_second_order) {
    double coarse = mode_error("n=24"), fine = mode_error("n=48");
    ASSERT_NEAR(fine, 0, 2e-4);
    ASSERT_NEAR(log2(coarse / fine), 2, 0.05);
}

// Fourier's series for the mean of a copper bar, 0.2 m long and at 20 degrees, once one end is held at 100.
static double mean_of_bar(double time) {
    double diffusivity = 400 / 3.45e6, missing = 0;
    for (int n = 1; n < 200; n += 2)
        missing += 8 / pow(n * G_PI, 2) * exp(-diffusivity * pow(n * G_PI / 0.2, 2) * time);
    return 60 - 40 * missing;
}

Test(heat, the_example_follows_fouriers_series_and_its_plug_holds_heat_back) {
    Outcome plain = RUN_MODEL(EXAMPLE, "--set", "cells=[100, 50]", "--set", "plug_radius=0");
    Series mean = series_read("history.csv", "mean");
    cr_assert_eq(mean.time.count, 100);
    for (size_t k = 10; k < mean.time.count; k++)
        ASSERT_NEAR(mean.value.at[k], mean_of_bar(mean.time.at[k]), 0.01);

    Outcome plugged = RUN_MODEL(EXAMPLE, "--set", "cells=[100, 50]");
    cr_assert_lt(report_number(plugged, "plug"), report_number(plain, "plug") - 10);
    cr_assert_gt(report_number(plugged, "plug"), 20);
}
