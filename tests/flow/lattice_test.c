#include "support/support.h"

TestSuite(lattice, .init = support_setup, .fini = support_teardown);

Test(lattice, the_velocity_sets_are_isotropic_and_their_rules_are_the_printed_ones) {
    Numbers errors = report_array(RUN_MODEL("tests/flow/moments.koshi"), "errors");
    cr_assert_eq(errors.count, 27);
    for (size_t k = 0; k < errors.count; k++)
        cr_assert_lt(errors.at[k], 1e-15, "entry %zu is %g", k, errors.at[k]);
}

Test(lattice, populations_of_no_known_set_are_refused) {
    const char *model =
        scratch_write("odd.koshi", "import \"lattice\"\nconst u = velocity([0.0, 0, 0])\nrun { report(u) }\n");
    assert_failure(RUN_KOSHI("check", model), 1, "9, 19 or 27 populations");
}

static void assert_poiseuille_is_exact(const char *set) {
    const char *model = "tests/flow/poiseuille.koshi";
    ASSERT_NEAR(report_number(RUN_MODEL(model, "--set", set), "error"), 0, 1e-12);
    ASSERT_NEAR(report_number(RUN_MODEL(model, "--set", set, "--set", "tau=1.4", "--set", "two_rates=true"), "error"),
                0, 1e-12);

    // At any other tau, BGK slips by a known amount (Ginzburg and d'Humieres 2003).
    ASSERT_NEAR(report_number(RUN_MODEL(model, "--set", set, "--set", "tau=1.4"), "error"),
                (16 * 0.9 * 0.9 - 3) / (3 * 8 * 8), 1e-9);
}

Test(lattice, poiseuille_flow_is_exact_in_d2q9) {
    assert_poiseuille_is_exact("populations=9");
}

Test(lattice, poiseuille_flow_is_exact_in_d3q19) {
    assert_poiseuille_is_exact("populations=19");
}

Test(lattice, poiseuille_flow_is_exact_in_d3q27) {
    assert_poiseuille_is_exact("populations=27");
}

Test(lattice, a_taylor_green_vortex_converges_at_second_order_and_keeps_its_digits_in_f16) {
    Outcome coarse = RUN_MODEL("tests/flow/taylor_green.koshi", "--set", "n=16");
    Outcome fine = RUN_MODEL("tests/flow/taylor_green.koshi", "--set", "n=64");
    ASSERT_NEAR(report_number(fine, "error"), 0, 3.2e-4);
    ASSERT_NEAR(log2(report_number(coarse, "error") / report_number(fine, "error")) / 2, 2, 0.05);
    cr_assert_gt(report_number(fine, "storage_error"), 0);
    ASSERT_NEAR(report_number(fine, "storage_error"), 0, 2e-3);
}

static void assert_couette_is_exact(Outcome outcome) {
    ASSERT_NEAR(report_number(outcome, "error"), 0, 1e-11);
    ASSERT_NEAR(report_array(outcome, "friction").at[0], 1, 1e-11);
    ASSERT_NEAR(report_array(outcome, "friction").at[1], -1, 1e-11);
}

// The sliding wall cuts its links once on each side of their middle.
Test(lattice, couette_flow_and_its_friction_are_exact_wherever_the_walls_are) {
    const char *model = "tests/flow/couette.koshi";
    assert_couette_is_exact(RUN_MODEL(model));
    assert_couette_is_exact(
        RUN_MODEL(model, "--set", "interpolated=true", "--set", "floor_height=2.3", "--set", "ceiling_height=10.2"));
    assert_couette_is_exact(
        RUN_MODEL(model, "--set", "interpolated=true", "--set", "floor_height=1.6", "--set", "ceiling_height=9.7"));
}

Test(lattice, a_cylinder_in_a_channel_has_the_published_drag) {
    ASSERT_NEAR(report_number(RUN_MODEL("tests/flow/cylinder.koshi"), "drag") / 5.5795, 1, 0.02);
}

Test(lattice, a_towed_body_feels_the_force_of_one_held_in_a_stream) {
    Numbers held = report_array(RUN_MODEL("tests/flow/towed.koshi"), "impulse");
    Numbers towed = report_array(RUN_MODEL("tests/flow/towed.koshi", "--set", "body_speed=-0.04"), "impulse");
    cr_assert_gt(held.at[0], 0);
    ASSERT_NEAR(towed.at[0] / held.at[0], 1, 0.005);
    ASSERT_NEAR(towed.at[1] / held.at[0], 0, 1e-4);
}

enum { CAVITY_CELLS = 64 };

// A velocity component on a line through the cavity's middle; `along` and `across` are the strides of the two axes.
static double centre_line(Numbers component, size_t along, size_t across, double place) {
    double cell = place * CAVITY_CELLS - 0.5, share = cell - floor(cell);
    const double *at = component.at + (size_t)cell * along + (CAVITY_CELLS / 2 - 1) * across;
    return ((1 - share) * (at[0] + at[across]) + share * (at[along] + at[along + across])) / 2;
}

Test(lattice, the_cavity_example_matches_published_profiles_at_re_100) {
    // Ghia, Ghia and Shin (1982), tables I and II: y, u, x, v. They are themselves good to about 0.01.
    static const double ghia[][4] = {
        {0.9766, 0.84123, 0.9688, -0.05906},  {0.9688, 0.78871, 0.9609, -0.07391}, {0.9609, 0.73722, 0.9531, -0.08864},
        {0.9531, 0.68717, 0.9453, -0.10313},  {0.8516, 0.23151, 0.9063, -0.16914}, {0.7344, 0.00332, 0.8594, -0.22445},
        {0.6172, -0.13641, 0.8047, -0.24533}, {0.5000, -0.20581, 0.5000, 0.05454}, {0.4531, -0.21090, 0.2344, 0.17527},
        {0.2813, -0.15662, 0.2266, 0.17507},  {0.1719, -0.10150, 0.1563, 0.16077}, {0.1016, -0.06434, 0.0938, 0.12317},
        {0.0703, -0.04775, 0.0781, 0.10890},  {0.0625, -0.04192, 0.0703, 0.10091}, {0.0547, -0.03717, 0.0625, 0.09233},
    };
    RUN_MODEL("dsl/examples/cavity.koshi", "--set", text_of("n=%d", CAVITY_CELLS), "--set", "reynolds=100", "--set",
              "duration=25");
    Numbers u = netcdf_variable(output_path("velocity.nc"), "u_0");
    Numbers v = netcdf_variable(output_path("velocity.nc"), "u_1");
    for (size_t k = 0; k < G_N_ELEMENTS(ghia); k++) {
        ASSERT_NEAR(centre_line(u, CAVITY_CELLS, 1, ghia[k][0]), ghia[k][1], 0.01);
        ASSERT_NEAR(centre_line(v, 1, CAVITY_CELLS, ghia[k][2]), ghia[k][3], 0.01);
    }

    // The converged extrema of Botella and Peyret (1998).
    double least_u = 0, least_v = 0, greatest_v = 0;
    for (int k = 0; k < CAVITY_CELLS - 1; k++) {
        double place = (k + 0.5) / CAVITY_CELLS;
        least_u = fmin(least_u, centre_line(u, CAVITY_CELLS, 1, place));
        least_v = fmin(least_v, centre_line(v, 1, CAVITY_CELLS, place));
        greatest_v = fmax(greatest_v, centre_line(v, 1, CAVITY_CELLS, place));
    }
    ASSERT_NEAR(least_u / -0.21404, 1, 0.01);
    ASSERT_NEAR(greatest_v / 0.17957, 1, 0.01);
    ASSERT_NEAR(least_v / -0.25380, 1, 0.01);
}

static Outcome grow_dendrite(const char *cells, const char *levels, const char *inflow) {
    return RUN_MODEL("dsl/examples/dendrite.koshi", "--set", cells, "--set", levels, "--set", "size=[4.8, 3.84]",
                     "--set", "noise=0", "--set", "duration=0.1", "--set", inflow);
}

// The area and the radius come from a separate program, in double, with the same scheme. None are published.
Test(lattice, the_dendrite_example_keeps_its_enthalpy_and_grows_into_a_flow_as_on_its_finest_level) {
    Outcome still = grow_dendrite("cells=[80, 64]", "levels=1", "inflow=0");
    ASSERT_NEAR(report_number(still, "enthalpy_gain"), 0, 1e-5);
    ASSERT_NEAR(report_number(still, "area"), 2.67, 0.01);
    for (const char *const *arm = ARGS("upstream", "downstream", "sideways"); *arm; arm++)
        ASSERT_NEAR(report_number(still, *arm), 1.28, 0.03);

    Outcome flowing = grow_dendrite("cells=[80, 64]", "levels=1", "inflow=12");
    cr_assert_gt(report_number(flowing, "upstream"), 1.28 + 0.03);
    cr_assert_lt(report_number(flowing, "downstream"), 1.28 - 0.03);
    Outcome uniform = grow_dendrite("cells=[160, 128]", "levels=0", "inflow=12");
    for (const char *const *size = ARGS("area", "upstream", "downstream", "sideways"); *size; size++)
        ASSERT_NEAR(report_number(flowing, *size) / report_number(uniform, *size), 1, 0.005);
}

Test(lattice, the_flapping_example_and_the_benchmarks_compile) {
    for (const char *const *model =
             ARGS("dsl/examples/flapping.koshi", "bench/models/d3q19.koshi", "bench/models/d3q19_f16.koshi");
         *model; model++)
        cr_assert_str_empty(assert_success(RUN_KOSHI("check", *model)).err);
}

Test(lattice, streaming_in_place_saves_a_copy_and_changes_no_bit) {
    const char *model = "bench/models/d3q19.koshi";
    cr_expect(strstr(assert_success(RUN_KOSHI("explain", model)).out, "in place  f on a large grid"));
    cr_expect_null(strstr(assert_success(RUN_KOSHI("explain", "dsl/examples/acoustic.koshi")).out, "saves most of"));
    Outcome apart = RUN_MODEL(model, "--set", "n=40", "--set", "steps=7", "--schedule", "cpu,steps=2,inplace=false");
    Outcome in_place = RUN_MODEL(model, "--set", "n=40", "--set", "steps=7", "--schedule", "cpu,steps=2,inplace=true");
    cr_expect_eq(report_number(in_place, "energy"), report_number(apart, "energy"));
    cr_expect_lt(json_node_get_int(outcome_member(in_place, "bytes.fields")),
                 json_node_get_int(outcome_member(apart, "bytes.fields")) * 6 / 10);
}

static const char large_array[] =
    "const width = 40\n"
    "param resume = false\n"
    "grid { cells = [2000, 1000]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
    "field f = [k + ix for k in 0..width]\n"
    "stencil shift { f' = f@[1, 0] }\n"
    "run {\n"
    "    if resume { load(\"state\") }\n"
    "    advance(steps = 2) { shift() }\n"
    "    save(\"state\")\n"
    "    report(corner = grid.at(f[width - 1], [1 - dx / 2, 1 - dy / 2]), total = grid.sum(f[width - 1]))\n"
    "}\n";

// With 1 GB, PoCL allows a memory object 268 MB, and the field takes 320.
Test(lattice, an_array_field_may_be_larger_than_the_drivers_largest_object) {
    g_setenv("POCL_MEMORY_LIMIT", "1", TRUE);
    const char *model = scratch_write("large.koshi", large_array);
    for (int steps = 2; steps <= 4; steps += 2) {
        Outcome outcome = RUN_MODEL(model, "--target", "cpu", "--set", steps > 2 ? "resume=true" : "resume=false");
        ASSERT_NEAR(report_number(outcome, "corner"), 39 + steps - 1, 1e-6);
        cr_expect_eq(report_number(outcome, "total"), 2000 * 1000 * (39 + 999.5));
    }
}
