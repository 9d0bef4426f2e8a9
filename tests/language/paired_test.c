#include "support/support.h"

TestSuite(paired, .init = quick_setup, .fini = support_teardown);

Test(paired, initial_values_are_the_c_librarys_rounded_once) {
    const char *model = scratch_write("m.koshi", "grid { cells = [32, 16]; from = [-4, -2]; to = [4, 2] }\n"
                                                 "field a = atan(x * y)\nfield b = atan2(y, x)\n"
                                                 "field c = sum([log(k + x^2 + y^2) for k in 0..3])\n"
                                                 "run { write(\"f\", a, b, c) }\n");
    for (const char *const *target = ARGS("cpu", "gpu"); *target; target++) {
        RUN_MODEL(model, "--target", *target);
        const char *path = output_path("f.nc");
        Numbers a = netcdf_variable(path, "a"), b = netcdf_variable(path, "b"), c = netcdf_variable(path, "c");
        for (int k = 0; k < 32 * 16; k++) {
            int column = k % 32, row = k / 32;
            double x = -3.875 + 0.25 * column, y = -1.875 + 0.25 * row, square = x * x + y * y;
            cr_assert(a.at[k] == (float)atan(x * y) && b.at[k] == (float)atan2(y, x));
            cr_assert_eq(c.at[k], (float)(log(square) + log(1 + square) + log(2 + square)));
        }
    }
}
