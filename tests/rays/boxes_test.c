// In random boxes, the plain schedule must agree with an independent tracer, and every other with its bits.
// $KOSHI_SEEDS and $KOSHI_FIRST_SEED choose other boxes.
#include "rays/tracer.h"
#include "schedules/trial.h"

TestSuite(ray_boxes, .init = support_setup, .fini = support_teardown);

static void assert_agree(const Box *box, const char *schedule, Sweep found, Sweep wanted, double tolerance) {
    cr_assert_eq(found.crossings, wanted.crossings, "seed %d, %s: %lld crossings, not %lld", box->seed, schedule,
                 (long long)found.crossings, (long long)wanted.crossings);
    for (int which = 0; which < DEPOSITS; which++) {
        Numbers values = found.deposits[which], exact = wanted.deposits[which];
        double largest = 0;
        cr_assert_eq(values.count, (size_t)box->size[0] * box->size[1] * box->size[2]);
        for (size_t cell = 0; cell < exact.count; cell++)
            largest = fmax(largest, fabs(exact.at[cell]));
        size_t cell = 0;
        while (cell < exact.count - 1 && fabs(values.at[cell] - exact.at[cell]) <= tolerance * largest)
            cell++;
        cr_assert(fabs(values.at[cell] - exact.at[cell]) <= tolerance * largest,
                  "seed %d, %s: deposit %d in cell %zu is %.17g, not %.17g", box->seed, schedule, which, cell,
                  values.at[cell], exact.at[cell]);
    }
}

// Schedules with a group are for a GPU.
static void assert_boxes(Box kind, int usual_seeds, const char *const *schedules) {
    for (int k = 0; k < from_environment("KOSHI_SEEDS", usual_seeds); k++) {
        Box box = random_box(kind, from_environment("KOSHI_FIRST_SEED", 1) + k);
        Sweep plain = run_box(&box, "cpu", "plain");
        assert_agree(&box, "plain", plain, trace_box(&box, plain.opacity, plain.emission), box.f64 ? 1e-11 : 1e-5);
        for (const char *const *schedule = schedules; *schedule; schedule++)
            assert_agree(&box, *schedule, run_box(&box, strstr(*schedule, "group") ? "gpu" : "cpu", *schedule), plain,
                         0);
    }
}

Test(ray_boxes, parallel_rays_in_three_dimensions) {
    assert_boxes((Box){.axes = 3}, 3, ARGS("bundled", "bundled,group=8x4,directions=3"));
}

Test(ray_boxes, parallel_rays_in_a_plane_in_double_precision) {
    assert_boxes((Box){.axes = 2, .f64 = true}, 2, ARGS("bundled,group=8"));
}

Test(ray_boxes, parallel_rays_on_a_line) {
    assert_boxes((Box){.axes = 1}, 1, (const char *[]){NULL});
}

Test(ray_boxes, parallel_rays_go_round_periodic_axes) {
    assert_boxes((Box){.axes = 3, .wraps = {true, false, true}}, 2, ARGS("bundled"));
}

Test(ray_boxes, rays_from_a_point_in_a_cell_a_plane_or_a_side) {
    assert_boxes((Box){.axes = 3, .wraps = {false, true, false}, .from_lamp = true}, 4, (const char *[]){NULL});
}
