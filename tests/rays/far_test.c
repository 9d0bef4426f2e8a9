#include "support/support.h"

TestSuite(far_rays, .init = quick_setup, .fini = support_teardown);

Test(far_rays, a_small_grid_gives_the_same_far_from_the_origin) {
    const char *const names[] = {"J_0", "J_1", "J_2", "lit"};
    Numbers at_origin[G_N_ELEMENTS(names)];
    RUN_MODEL("tests/rays/far.koshi");
    for (size_t which = 0; which < G_N_ELEMENTS(names); which++)
        at_origin[which] = netcdf_variable(output_path("far.nc"), names[which]);
    RUN_MODEL("tests/rays/far.koshi", "--set", "corner=[1e6,-4.5e6,250]");
    for (size_t which = 0; which < G_N_ELEMENTS(names); which++) {
        Numbers near = at_origin[which], far = netcdf_variable(output_path("far.nc"), names[which]);
        double largest = 0;
        for (size_t k = 0; k < near.count; k++) {
            ASSERT_NEAR(far.at[k], near.at[k], 1e-5);
            largest = fmax(largest, near.at[k]);
        }
        cr_assert_gt(largest, 0.05);
    }
}
