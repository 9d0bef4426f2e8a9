// Models whose answers are known in closed form.
#include "particles/findings.h"

#include <koshi_philox.h>
#include <stdint.h>

TestSuite(exact, .init = support_setup, .fini = support_teardown);

static const char *triple(const char *name, GRand *random, const double middle[3], double reach) {
    double at[3];
    for (int axis = 0; axis < 3; axis++)
        at[axis] = middle[axis] + g_rand_double_range(random, -reach, reach);
    return text_of("%s=[%.6f, %.6f, %.6f]", name, at[0], at[1], at[2]);
}

static void assert_volumes(const char *tracking, const char *walls) {
    enum { GEOMETRIES = 3 };
    for (int seed = 1; seed <= GEOMETRIES; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        double radius = g_rand_double_range(random, 0.7, 1.3);
        const char *centre = triple("centre", random, (double[]){2, 3, 1.5}, 1.5 - radius);
        const char *tilt = triple("tilt", random, (double[]){0, 0, 0}, 1);
        assert_findings(RUN_PARTICLES("volumes", "--set", tracking, "--set", walls, "--set", "histories=1000", "--set",
                                      text_of("seed=%d", seed), "--set", text_of("radius=%.6f", radius), "--set",
                                      centre, "--set", tilt, "--set", text_of("offset=%d", 100 * (seed - 2))));
    }
}

Test(exact, tracks_measure_the_volumes_of_random_shapes) {
    assert_volumes("tracking=surface", "walls=reflective");
}

Test(exact, tentative_collisions_measure_the_same_volumes) {
    assert_volumes("tracking=delta", "walls=periodic");
}

Test(exact, bins_stop_flights_only_where_a_material_may_score) {
    assert_findings(RUN_MODEL("tests/particles/idle_bins.koshi"));
}

Test(exact, beams_cross_voids_corners_and_holes) {
    const struct {
        const char *start, *aim;
        double grey_length, exit[4];                                                    // the last is the direction's y
    } beams[] = {{"start=[0, 1, 1]", "aim=[1, 0, 0]", 2, {4, 1, 1, 0}},                 // along an edge
                 {"start=[1, 1, 1]", "aim=[1, 1, 1]", sqrt(3), {4, 4, 4, 1 / sqrt(3)}}, // from corner to corner
                 {"start=[4, 0.5, 0.5]", "aim=[-1, 0, 0]", 2, {0, 0.5, 0.5, 0}},        // in through a high side
                 {"start=[0, 1, 1.5]", "aim=[1, -1, 0]", 3 * sqrt(2), {4, 3, 1.5, 1 / sqrt(2)}}, // by a mirror
                 {"start=[0, 3.5, 0.5]", "aim=[1, 0, 0]", 1, {2.49, 3.5, 0.5, 0}}};              // into the hole
    for (int surface = 0; surface < 2; surface++)
        for (size_t k = 0; k < G_N_ELEMENTS(beams); k++) {
            Outcome outcome = RUN_PARTICLES("beams", "--set", surface ? "tracking=surface" : "tracking=delta", "--set",
                                            beams[k].start, "--set", beams[k].aim);
            Numbers escaped = report_array(outcome, "escaped"), absorbed = report_array(outcome, "absorbed");
            double kept = exp(-0.5 * beams[k].grey_length), rounding = 1e-4;
            ASSERT_NEAR(escaped.at[0], kept, SIGMAS * escaped.at[1] + rounding);
            ASSERT_NEAR(absorbed.at[0], 1 - kept, SIGMAS * absorbed.at[1] + rounding);
            ASSERT_NEAR(report_number(outcome, "ended"), 1, 1e-12);
            for (int j = 0; j < 4; j++)
                ASSERT_NEAR(report_array(outcome, "exit").at[j], beams[k].exit[j], rounding);
        }
}

Test(exact, a_grazing_flight_crosses_a_void_gap) {
    assert_findings(RUN_MODEL("tests/particles/gap.koshi"));
}

Test(exact, a_fill_may_compare_with_the_sides_of_the_box) {
    assert_findings(RUN_MODEL("tests/particles/sides.koshi"));
}

Test(exact, a_source_may_lie_on_a_curved_outer_surface) {
    assert_findings(RUN_MODEL("tests/particles/ball.koshi"));
}

Test(exact, draws_have_their_moments) {
    assert_findings(RUN_PARTICLES("sampling", "--set", "g=0.9"));
    assert_findings(RUN_PARTICLES("sampling", "--set", "g=0", "--set", "pole=[0.6, -0.8, 0]"));
    assert_findings(RUN_PARTICLES("sampling", "--set", "g=-0.5", "--set", "pole=[0.48, 0.64, 0.6]"));
}

Test(exact, effects_happen_where_and_as_often_as_written) {
    assert_findings(RUN_MODEL("tests/particles/effects.koshi"));
}

Test(exact, births_balance_losses_however_particles_split) {
    assert_findings(RUN_PARTICLES("balance", "--set", "leak=0"));
    assert_findings(RUN_PARTICLES("balance", "--set", "leak=0.9"));
}

Test(exact, scores_of_any_size_keep_their_digits) {
    assert_findings(RUN_MODEL("tests/particles/scales.koshi"));
}

Test(exact, particles_and_stencils_share_fields) {
    assert_findings(RUN_PARTICLES("voxels", "--set", "tracking=delta"));
    assert_findings(RUN_PARTICLES("voxels", "--set", "tracking=surface"));
}

Test(exact, flights_walk_through_voxels_and_bins) {
    assert_findings(RUN_MODEL("tests/particles/walks.koshi"));
    assert_findings(RUN_PARTICLES("walks", "--set", "looks=true", "--schedule", "plain"));
}

Test(exact, batches_that_fly_together_see_what_a_body_changes) {
    assert_findings(RUN_PARTICLES("steered", "--target", "gpu", "--schedule", "refill,group=16"));
}

Test(exact, a_material_may_depend_on_the_energy_and_on_another) {
    assert_findings(RUN_MODEL("tests/particles/slowing.koshi"));
}

Test(exact, fast_maths_is_accurate_and_a_mirror_changes_a_rate) {
    assert_findings(RUN_MODEL("tests/particles/maths.koshi"));
}

Test(exact, fast_maths_in_double_is_within_eight_roundings) {
    Numbers close = report_array(RUN_MODEL("tests/particles/doubles.koshi"), "close");
    cr_assert_eq(close.count, 10);
    for (size_t k = 0; k < close.count; k++)
        cr_expect_float_eq(close.at[k], 1, 1e-9, "function %zu is close in only %g of the calls", k, close.at[k]);
}

Test(exact, the_host_computes_with_long_arrays) {
    assert_findings(RUN_MODEL("tests/particles/arrays.koshi"));
}

// MWC64X is a Lehmer generator in disguise, with the modulus a 2^32 - 1. That form shares nothing with the kernel's.
static const uint64_t multiplier = 4294883355U;

static uint32_t next_bits(uint64_t *state) {
    uint32_t bits = (uint32_t)(*state ^ *state >> 32);
    *state = (uint64_t)((unsigned __int128)*state * multiplier % ((multiplier << 32) - 1));
    return bits;
}

static double next_draw(uint64_t *state) {
    uint64_t high = next_bits(state);
    return ldexp((double)(high << 21 | next_bits(state) >> 11 | 1), -53);
}

static uint64_t first_state(int seed, uint64_t history) {
    uint64_t key =
        (uint64_t)(uint32_t)koshi_random_key(seed, 0, -1, 1) << 32 | (uint32_t)koshi_random_key(seed, 0, -1, 0);
    uint64_t mixed = key + history * 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBU;
    mixed ^= mixed >> 31;
    return (((mixed >> 32) * (multiplier - 2) >> 32) + 1) << 32 | (uint32_t)mixed;
}

Test(exact, histories_draw_from_independent_streams) {
    enum { SEED = 7, HISTORIES = 200000, DRAWS = 4 };
    const char *model =
        scratch_write("draws.koshi", "precision = f64\n"
                                     "material black { a = 1 }\n"
                                     "geometry { from = [0]; to = [1]; fill = black }\n"
                                     "particle { var draws = [random() for k in 0..4]; rate = 1; collide { kill() } }\n"
                                     "source start { }\n"
                                     "tally drawn { on = birth; score = draws }\n"
                                     "run { fixed_source(start, 200000, 1, 7); report(means = drawn.mean) }\n");
    double means[DRAWS] = {0}, products[DRAWS][DRAWS] = {0}, before[DRAWS] = {0}, draws[DRAWS];
    for (int history = 0; history < HISTORIES; history++) {
        uint64_t state = first_state(SEED, history);
        next_draw(&state); // the one that rounds the particle's offspring
        for (int k = 0; k < DRAWS; k++)
            means[k] += (draws[k] = next_draw(&state) - 0.5) / HISTORIES;
        for (int j = 0; j < DRAWS; j++)
            for (int k = 0; k < DRAWS; k++)
                products[j][k] += 12 * before[j] * draws[k] / HISTORIES;
        memcpy(before, draws, sizeof draws);
    }
    Numbers found = report_array(RUN_MODEL(model), "means");
    for (int j = 0; j < DRAWS; j++) {
        ASSERT_NEAR(found.at[j], 0.5 + means[j], 1e-12);
        for (int k = 0; k < DRAWS; k++)
            ASSERT_NEAR(products[j][k], 0, SIGMAS / sqrt(HISTORIES));
    }
}
