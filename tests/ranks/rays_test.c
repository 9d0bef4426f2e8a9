// However the grid is cut, rays give the bits and the crossings of one rank.
// $KOSHI_SEEDS and $KOSHI_FIRST_SEED choose other boxes.
#include "fpga/emulator.h"
#include "ranks/ways.h"
#include "rays/tracer.h"
#include "schedules/trial.h"

TestSuite(ranks_rays, .init = quick_setup, .fini = support_teardown, .timeout = 600);

static const char *const along_each_axis[] = {
    "--ranks 3 --split 3",     "--ranks 2 --split 1x2",   "--ranks 3 --split 1x1x3",

    "--ranks 4 --split 2x1x2", "--ranks 8 --split 2x2x2", NULL};

static bool can_be_cut_in_three(const Box *box) {
    bool can = true;
    for (int axis = 0; axis < box->axes; axis++)
        can &= box->size[axis] >= 3;
    return can;
}

// Gives the last outcome.
static Outcome assert_boxes(Box kind, int usual_seeds, const char *target, const char *schedule,
                            const char *const *ways) {
    Outcome outcome = {0};
    for (int seed = from_environment("KOSHI_FIRST_SEED", 1), left = from_environment("KOSHI_SEEDS", usual_seeds);
         left > 0; seed++) {
        Box box = random_box(kind, seed);
        if (!can_be_cut_in_three(&box))
            continue;
        outcome = assert_same_on_ranks(box_arguments(&box, target, schedule), ways);
        left--;
    }
    return outcome;
}

Test(ranks_rays, rows_pass_every_face) {
    assert_boxes((Box){.axes = 3}, 1, "cpu", "bundled", along_each_axis);
}

Test(ranks_rays, tiles_pass_every_face) {
    assert_boxes((Box){.axes = 3}, 1, "gpu", "bundled,group=4x2,directions=3",
                 ARGS("--ranks 3", "--ranks 8 --split 2x2x2"));
}

Test(ranks_rays, plain_rays_are_relayed_in_a_plane_in_double_precision) {
    assert_boxes((Box){.axes = 2, .f64 = true}, 1, "cpu", "plain", ARGS("--ranks 2", "--ranks 4 --split 2x2"));
}

Test(ranks_rays, a_line_may_be_cut) {
    assert_boxes((Box){.axes = 1}, 1, "cpu", "bundled", ARGS("--ranks 2", "--ranks 3", "--ranks 4"));
}

Test(ranks_rays, periodic_axes_are_cut_only_on_demand_and_then_with_a_warning) {
    Box kind = {.axes = 3, .wraps = {true, false, true}};
    Outcome chosen = assert_boxes(kind, 1, "cpu", "bundled", ARGS("--ranks 2"));
    cr_assert(!strstr(chosen.err, "warning"), "%s", chosen.err);
    Outcome forced = assert_boxes(kind, 1, "cpu", "bundled", ARGS("--ranks 3 --split 3", "--ranks 4 --split 1x2x2"));
    cr_assert(strstr(forced.err, "the ranks cut the periodic z axis, so 'light' runs plain"), "%s", forced.err);
}

Test(ranks_rays, rays_from_a_point_in_a_cell_a_plane_or_a_side) {
    assert_boxes((Box){.axes = 3, .wraps = {false, true, false}, .from_lamp = true}, 2, "cpu", "plain",
                 ARGS("--ranks 3 --split 1x3", "--ranks 4 --split 2x1x2"));
}

// It has shifts, turning directions, a moving origin, a ray without state, and scales that a sweep outgrows.
Test(ranks_rays, all_that_a_ray_can_do) {
    assert_same_on_ranks(ARGS("tests/rays/everything.koshi"), ARGS("--ranks 2 --split 2"));
}

Test(ranks_rays, tiles_and_relays_have_no_race_or_bad_access) {
    g_setenv("HWLOC_COMPONENTS", "-opencl", true); // or Open MPI asks the simulator what it can't answer
    Outcome outcome = assert_success(run_simulated(ARGS(
        koshi_path(), "run", "tests/rays/everything.koshi", "--target", "gpu", "--schedule",
        "bundled,group=4x2,directions=2", "--ranks", "4", "--split", "2x1x2", "--json", "-o", scratch_path("out"))));
    cr_assert_str_empty(simulation_log());
    ASSERT_NEAR(report_number(outcome, "astray"), 0, 1e-6);
}

Test(ranks_rays, a_stromgren_sphere_has_a_source_diffuse_rays_and_a_stencil) {
    assert_same_on_ranks(ARGS("dsl/examples/stromgren.koshi", "--set", "n=11"), ARGS("--ranks 2"));
}

// Each cut lets a direction's rays through once, and the pilot adds only a few directions.
Test(ranks_rays, only_faces_travel_and_each_rank_holds_its_box) {
    enum { SIDE = 32, DIRECTIONS = 192, RAY_BYTES = 12 };
    const char *const *art = ARGS("bench/models/art.koshi");
    Outcome alone = run_way(art, "--ranks 1"), shared = assert_same_on_ranks(art, ARGS("--ranks 2"));
    double bytes = json_node_get_double(outcome_member(shared, "ranks.bytes")),
           faces = SIDE * SIDE * DIRECTIONS * RAY_BYTES;
    cr_assert(bytes > faces / 2 && bytes < 1.1 * faces, "%g bytes", bytes);
    cr_assert_eq(2 * json_node_get_int(outcome_member(shared, "bytes.fields")),
                 json_node_get_int(outcome_member(alone, "bytes.fields")));
}

Test(ranks_rays, a_fault_in_one_box_is_told_as_on_one_rank) {
    static const char *const causes[] = {"this index is outside", "is NaN"};
    for (int k = 0; k < 2; k++) {
        const char *model = "tests/rays/faults.koshi", *mistake = text_of("mistake=%d", k + 1);
        Outcome alone = RUN_KOSHI("run", model, "--set", mistake, "-o", scratch_path("out")),
                shared = RUN_KOSHI("run", model, "--set", mistake, "-o", scratch_path("out"), "--ranks", "4");
        assert_failure(alone, 1, causes[k]);
        assert_failure(shared, 1, strstr(alone.err, model));
    }
}

Test(ranks_rays, the_fpga_target_is_refused) {
    NEED_EMULATOR();
    assert_failure(
        RUN_KOSHI("run", "tests/rays/faults.koshi", "--target", "fpga", "--ranks", "2", "-o", scratch_path("out")), 2,
        "run on one rank");
}

Test(ranks_rays, an_image_for_one_rank_is_refused) {
    const char *model = "tests/rays/faults.koshi", *program = scratch_path("built/faults");
    const char *image = scratch_path("image"), *out = scratch_path("out");
    assert_success(RUN_KOSHI("build", model, "-o", scratch_path("built")));
    assert_success(run_command(NULL, ARGS("make", "-s", "-C", scratch_path("built"))));
    assert_success(run_command(NULL, ARGS(program, "--save-binary", image)));
    assert_failure(RUN_KOSHI("run", model, "--ranks", "2", "--binary", image, "-o", out), 1, "sweeps rays on one rank");
}
