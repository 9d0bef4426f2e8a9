#include "physics/series.h"

TestSuite(acoustic, .init = support_setup, .fini = support_teardown);

static Numbers standing_wave_errors(const char *size) {
    return report_array(RUN_MODEL("tests/physics/standing_wave.koshi", "--set", size), "errors");
}

Test(acoustic, a_standing_wave_converges_at_the_order_of_its_laplacian) {
    static const double orders[] = {2, 4, 8};
    Numbers coarse = standing_wave_errors("n=12"), fine = standing_wave_errors("n=18");
    cr_assert_eq(fine.count, G_N_ELEMENTS(orders));
    for (size_t k = 0; k < G_N_ELEMENTS(orders); k++)
        ASSERT_NEAR(log(coarse.at[k] / fine.at[k]) / log(1.5) / orders[k], 1, 0.05);
}

// The example's wavelet, spreading from a point at 1500 m/s.
static double spherical_wave(double distance, double time) {
    double phase = G_PI * (12 * (time - distance / 1500) - 1.2);
    return (1 - 2 * phase * phase) * exp(-phase * phase) / (4 * G_PI * distance);
}

// The largest error at a receiver between two times, as a share of the direct wave's peak.
static double misfit(int receiver, double from, double until) {
    Series series = series_read("receivers.csv", text_of("p_%d", receiver));
    double distance = 100 * (receiver + 1), worst = 0;
    cr_assert_geq(series.time.at[series.time.count - 1], until);
    for (size_t k = 0; k < series.time.count && series.time.at[k] <= until; k++)
        if (series.time.at[k] >= from)
            worst = fmax(worst, fabs(series.value.at[k] - spherical_wave(distance, series.time.at[k])));
    return worst * 4 * G_PI * distance;
}

static void run_example(const char *speeds, const char *duration) {
    RUN_MODEL("dsl/examples/acoustic.koshi", "--set", "size=[1400, 1000, 700]", "--set", speeds, "--set", duration,
              "--set", "courant=0.4");
}

Test(acoustic, the_example_spreads_a_spherical_wave_into_its_sponge) {
    run_example("speeds=[1500, 1500, 1500]", "duration=0.8");
    ASSERT_NEAR(misfit(1, 0, 0.3), 0, 0.02);
    ASSERT_NEAR(misfit(1, 0.3, 0.8), 0, 0.05);
}

// At constant density the echo is that of an image source, times Rayleigh's coefficient for the angle of incidence.
Test(acoustic, the_example_echoes_from_a_layer) {
    RUN_MODEL("dsl/examples/acoustic.koshi", "--set", "size=[1400, 1100, 800]", "--set", "speeds=[1500, 2400, 2400]",
              "--set", "duration=0.52");
    Series series = series_read("receivers.csv", "p_0");
    size_t direct = 0;
    while (direct < series.time.count && series.time.at[direct] < 0.3)
        direct++;
    size_t count = series.time.count - direct;
    Crest echo = series_crest((Series){{series.time.at + direct, count}, {series.value.at + direct, count}}, INFINITY);

    // The interface lies midway between the last slow cell and the first fast one.
    double path = hypot(100, 2 * (656.25 - 400)), incident = asin(100 / path), refracted = asin(1.6 * sin(incident));
    double coefficient = (1.6 * cos(incident) - cos(refracted)) / (1.6 * cos(incident) + cos(refracted));
    ASSERT_NEAR(echo.time, 0.1 + path / 1500, 0.004);
    ASSERT_NEAR(echo.height * 4 * G_PI * path / coefficient, 1, 0.2);
}
