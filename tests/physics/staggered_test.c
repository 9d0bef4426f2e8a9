#include "physics/series.h"

TestSuite(staggered, .init = support_setup, .fini = support_teardown);

// One schedule for every size of grid, so that the runs share their kernels.
#define RUN_WAVES(...) RUN_MODEL("tests/physics/staggered.koshi", "--schedule", "plain", "--set", __VA_ARGS__)

enum { GAUGES = 3 };

static void read_gauges(Numbers traces[GAUGES][2]) {
    for (int gauge = 0; gauge < GAUGES; gauge++)
        for (int axis = 0; axis < 2; axis++)
            traces[gauge][axis] = csv_column(output_path("gauges.csv"), text_of("v_%d_%d", gauge, axis));
}

// The largest difference between two records of a vector, as a share of the second's peak.
static double echo(const Numbers near[2], const Numbers far[2]) {
    double difference = 0, peak = 0;
    cr_assert_eq(near[0].count, far[0].count);
    for (size_t k = 0; k < far[0].count; k++) {
        difference = fmax(difference, hypot(near[0].at[k] - far[0].at[k], near[1].at[k] - far[1].at[k]));
        peak = fmax(peak, hypot(far[0].at[k], far[1].at[k]));
    }
    return difference / peak;
}

static void assert_elastic_waves_leave(void) {
    Numbers near[GAUGES][2], far[GAUGES][2];
    ASSERT_NEAR(report_number(RUN_WAVES("base=10"), "late_motion"), 0, 1e-7);
    read_gauges(near);
    Outcome wide = RUN_WAVES("margin=130");
    read_gauges(far);
    for (int gauge = 0; gauge < GAUGES; gauge++)
        ASSERT_NEAR(echo(near[gauge], far[gauge]), 0, 1e-3);

    // Rayleigh's root for a Poisson solid. The wave has only 13 cells to its length.
    ASSERT_NEAR(report_number(wide, "rayleigh_speed") / sqrt((2 - 2 / sqrt(3)) / 3), 1, 0.035);
}

static void assert_a_multiaxial_layer_steadies_a_plate(void) {
    cr_assert_gt(report_number(RUN_WAVES("base=0"), "late_motion"), 0.01);
    ASSERT_NEAR(report_number(RUN_WAVES("base=0", "--set", "share=0.02"), "late_motion"), 0, 3e-4);
}

// One test, so that the model is built once.
Test(staggered, waves_keep_their_order_and_speed_and_leave_through_a_matched_layer) {
    Outcome sea = RUN_WAVES("in_sea=true");
    assert_reported(sea, "orders", NUMBERS(2, 2, 4, 4, 6, 6, 8, 8), 0.02);
    ASSERT_NEAR(report_number(sea, "sound_error"), 0, 1e-3);
    ASSERT_NEAR(report_number(sea, "sound_left"), 0, 1e-3);
    assert_elastic_waves_leave();
    assert_a_multiaxial_layer_steadies_a_plate();
}
