// Reductions against integer arithmetic, as a CPU does them, by runs, and as a GPU does, cell by cell.
#include "support/support.h"

TestSuite(totals, .init = support_setup, .fini = support_teardown);

enum { COLUMNS = 9001, ROWS = 3, SCALES = 64 };

// Rows are longer than a run, and their values grow or shrink through 64 powers of two, with both signs.
static const char scattered[] =
    "param unit = 1.0\n"
    "param hole = -1\n"
    "grid { cells = [9001, 3]; from = [0, 0]; to = [1, 1] }\n"
    "const scales = [2.0^(k - 32) for k in 0..64]\n"
    "field u = ((ix * 7919 + iy * 104729) % 65521 - 32760) * scales[(iy == 1 ? 9000 - ix : ix) * 64 // 9001]\n"
    "run {\n"
    "    let v = grid.sum([u, -u] * unit / (hole >= 0 and ix >= hole and iy > 0 ? 0 : 1))\n"
    "    report(sums = v / unit, least = grid.min(u * unit) / unit, most = grid.max(u * unit) / unit)\n"
    "}\n";

static void assert_exact(Outcome outcome) {
    __int128 sum = 0, least = 0, most = 0;
    for (int iy = 0; iy < ROWS; iy++)
        for (int ix = 0; ix < COLUMNS; ix++) {
            int scale = (iy == 1 ? COLUMNS - 1 - ix : ix) * SCALES / COLUMNS;
            __int128 value = ((ix * 7919 + iy * 104729) % 65521 - 32760) * ((__int128)1 << scale);
            sum += value;
            least = MIN(least, value);
            most = MAX(most, value);
        }
    double expected = ldexp((double)sum, -32);
    ASSERT_NEAR(report_array(outcome, "sums").at[0], expected, fabs(expected) * 0x1p-52);
    ASSERT_NEAR(report_array(outcome, "sums").at[1], -expected, fabs(expected) * 0x1p-52);
    ASSERT_NEAR(report_number(outcome, "least"), ldexp((double)least, -32), 0);
    ASSERT_NEAR(report_number(outcome, "most"), ldexp((double)most, -32), 0);
}

Test(totals, sums_and_extremes_are_exact_at_any_scale) {
    const char *path = scratch_write("case.koshi", scattered);
    const char *const precisions[] = {"precision=f32", "precision=f64"}, *const targets[] = {"cpu", "gpu"};
    g_autoptr(GRand) random = g_rand_new_with_seed(2013);
    for (int k = 0; k < 12; k++) {
        const char *unit = text_of("unit=%.17g", ldexp(1, g_rand_int_range(random, -80, 60)));
        assert_exact(RUN_MODEL(path, "--set", precisions[k % 2], "--target", targets[k / 2 % 2], "--set", unit));
    }
    for (int k = 0; k < 2; k++)
        assert_failure(RUN_KOSHI("run", path, "--target", targets[k], "--set", "hole=5003", "-o", scratch_path("out")),
                       1, "is infinite in cell [5003, 1]");
}

Test(totals, work_groups_keep_their_totals_apart) {
    const char *path =
        scratch_write("case.koshi", "grid { cells = [37, 37, 9]; from = [0, 0, 0]; to = [1, 1, 1] }\n"
                                    "field n = [1.0 * ix, 2.0 * iy, 3.0]\n"
                                    "run {\n"
                                    "    var wrong = 0\n"
                                    "    for k in 0..3000 {\n"
                                    "        if any(grid.sum(n) != [18, 36, 3] * 37^2 * 9) { wrong += 1 }\n"
                                    "    }\n"
                                    "    report(wrong = wrong)\n"
                                    "}\n");
    ASSERT_NEAR(report_number(RUN_MODEL(path, "--target", "gpu"), "wrong"), 0, 0);
}
