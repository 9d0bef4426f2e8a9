// Exact solutions and invariants, across the boundaries between levels.
#include "schedules/trial.h"

TestSuite(refined_answers, .init = quick_setup, .fini = support_teardown);
TestSuite(refined_lattice, .init = support_setup, .fini = support_teardown);

static double error_of(const char *model, int cells, double fine_share) {
    Outcome outcome = RUN_MODEL(model, "--set", text_of("n=%d", cells));
    ASSERT_NEAR(report_number(outcome, "fine"), fine_share, 1e-15);
    return report_number(outcome, "error");
}

Test(refined_lattice, a_taylor_green_vortex_converges_at_second_order_if_it_is_rescaled) {
    const char *model = "tests/refine/taylor_green.koshi";
    double coarse = error_of(model, 16, 0.25), fine = error_of(model, 64, 0.25);
    ASSERT_NEAR(fine, 0, 8e-4);
    ASSERT_NEAR(log2(coarse / fine) / 2, 2, 0.05);
    cr_assert_gt(report_number(RUN_MODEL(model, "--set", "n=32", "--set", "rescaled=false"), "error"), coarse);
}

Test(refined_lattice, poiseuille_flow_converges_at_second_order) {
    const char *model = "tests/refine/poiseuille.koshi";
    double coarse = error_of(model, 16, 0.5), fine = error_of(model, 32, 0.5);
    ASSERT_NEAR(fine, 0, 2.5e-4);
    ASSERT_NEAR(log2(coarse / fine), 2, 0.05);
}

// A wall pushes back, so momentum is conserved only along periodic axes.
static void assert_totals_are_kept(Outcome outcome, const char *how) {
    Numbers gas = report_array(outcome, "gas"), others = report_array(outcome, "others");
    Numbers wraps = report_array(outcome, "wraps");
    for (size_t k = 0; k < gas.count; k++)
        if (k == 0 || k > wraps.count || wraps.at[k - 1] != 0)
            cr_expect_lt(fabs(gas.at[k]), 1e-14, "%s: U[%zu] drifts by %g", how, k, gas.at[k]);
    for (size_t k = 0; k < others.count; k++)
        cr_expect_lt(fabs(others.at[k]), 1e-14, "%s: kept[%zu] drifts by %g", how, k, others.at[k]);
    cr_expect_gt(fabs(report_number(outcome, "control")), 1e-7, "the mesh puts nothing to the test");
    cr_expect(report_number(outcome, "refinements") > 0 && report_number(outcome, "coarsenings") > 0);
}

static void assert_conserved(int axes, const char *periodic, int block, const char *steps) {
    for (const char *const *subcycle = ARGS("subcycle=true", "subcycle=false"); *subcycle; subcycle++) {
        Outcome outcome = RUN_MODEL("tests/refine/conservation.koshi", "--set", text_of("axes=%d", axes), "--set",
                                    text_of("periodic=%s", periodic), "--set", text_of("block=%d", block), "--set",
                                    steps, "--set", *subcycle);
        assert_totals_are_kept(outcome, *subcycle);
        cr_expect_eq(report_number(outcome, "finest"), 2);
    }
}

// Three stages need a halo of three cells, which is more than half a block of four.
Test(refined_answers, divergences_conserve_in_one_dimension) {
    assert_conserved(1, "[true, true, true]", 4, "steps=40");
}

Test(refined_answers, divergences_conserve_in_two_dimensions) {
    assert_conserved(2, "[false, true, true]", 6, "steps=12");
}

Test(refined_answers, divergences_conserve_in_three_dimensions) {
    assert_conserved(3, "[true, false, true]", 4, "steps=3");
}

Test(refined_answers, fluxes_are_matched_on_a_gpu_without_a_race_or_a_bad_access) {
    const char *directory = scratch_path("built");
    assert_success(RUN_KOSHI("build", "tests/refine/conservation.koshi", "--target", "gpu", "--set", "axes=2", "--set",
                             "levels=1", "--set", "steps=3", "-o", directory));
    assert_success(run_command(directory, ARGS("make", "-s")));
    Outcome outcome =
        assert_success(run_simulated(ARGS(scratch_path("built/conservation"), "--json", "-o", directory)));
    cr_assert_str_empty(simulation_log());
    assert_totals_are_kept(outcome, "simulated");
}

Test(refined_answers, divergences_conserve_under_choices_floors_and_ceilings) {
    Numbers drifts = report_array(RUN_MODEL("tests/refine/choices.koshi"), "drifts");
    cr_assert_eq(drifts.count, 4);
    for (size_t k = 0; k < drifts.count; k++)
        cr_expect_lt(fabs(drifts.at[k]), 1e-14, "kept[%zu] drifts by %g", k, drifts.at[k]);
}

static void assert_plane_is_exact(int axes, int block) {
    static const double slopes[] = {1, -2, 0.5};
    double mean = 3 + 2 * 0.08, volume = 1;
    for (int axis = 0; axis < axes; axis++) {
        mean += slopes[axis] * (axis + 1) / 2;
        volume *= axis + 1;
    }
    for (const char *const *subcycle = ARGS("subcycle=true", "subcycle=false"); *subcycle; subcycle++) {
        Outcome outcome = RUN_MODEL("tests/refine/linear.koshi", "--set", text_of("axes=%d", axes), "--set",
                                    text_of("block=%d", block), "--set", *subcycle);
        for (int k = 0; k < 3; k++)
            ASSERT_NEAR(report_array(outcome, "misses").at[k], 0, 1e-13);
        ASSERT_NEAR(report_number(outcome, "mean"), mean, 1e-13);
        ASSERT_NEAR(report_number(outcome, "integral"), mean * volume, 1e-13);
        ASSERT_NEAR(report_number(outcome, "volume"), volume, 1e-14);
        cr_assert_geq(report_number(outcome, "finest") - report_number(outcome, "coarsest"), 2);
    }
}

Test(refined_answers, a_linear_field_is_exact_in_halos_new_blocks_gauges_and_integrals) {
    assert_plane_is_exact(1, 6);
    assert_plane_is_exact(2, 4);
    assert_plane_is_exact(3, 2);
}
