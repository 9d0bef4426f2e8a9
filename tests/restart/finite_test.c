// States with infinities and NaNs: those of a blow-up, and those that a model means to hold.
#include "restart/runs.h"

TestSuite(restart_finite, .init = quick_setup, .fini = support_teardown, .timeout = 600);

// The first five hold such values on purpose. In step 5, the one that `spoilt` numbers goes wrong.
static const char marked[] =
    "param spoilt = 0\nparam zero = 0.0\nparam resume = false\n"
    "grid { cells = [8]; from = [0]; to = [8] }\n"
    "const never = 1.0 / 0.0\nconst none = 0.0 / 0.0\n"
    "field arrival = never\nfield sea = x < 2 ? none : 1.0\nfield flooded = 0.0\nfield speed = 0.0\n"
    "var lowest = never\nfield depth: f16 = x\nvar gain = 1.0\n"
    "fn fault(which, value) = spoilt == which and step == 5 ? value / zero : 0\n"
    "stencil drain {\n"
    "    depth' = max(depth - 1, 0) + (ix == 7 ? fault(1, 1) : 0)\n"
    "    arrival' = (depth < 1 ? min(arrival, t) : arrival) + fault(2, 0)\n"
    "    sea' = sea + (ix == 6 ? fault(3, 0) : 0)\n"
    "    flooded' = depth < 1 ? none : flooded + 1\n"
    "    speed' = depth / depth\n"
    "}\n"
    "run {\n"
    "    if resume { load(\"state\") }\n"
    "    save(\"state\")\n"
    "    advance(steps = 7 - step) {\n"
    "        drain()\n"
    "        gain += fault(4, 1)\n"
    "        if step % 2 == 0 { lowest = never } else { lowest = 1 }\n"
    "        save(\"state\")\n"
    "    }\n"
    "}\n";

static double saved_step(void) {
    return netcdf_variable(scratch_path("out/state.nc"), "clock.step").at[0];
}

static void expect_only_blow_ups_refused(const char *model, int count) {
    static const char *const faults[] = {"'field.depth' is infinite", "'field.arrival' is NaN",
                                         "'var.gain' is infinite", "'field.sea' is NaN in 3 of its 8"};
    static const int numbers[] = {1, 2, 4, 3};
    for (int k = 0; k < count; k++) {
        assert_failure(run_into(model, "out", text_of("--set spoilt=%d", numbers[k])), 1, faults[k]);
        cr_expect_eq(saved_step(), 5);
    }
    Outcome sound = assert_success(run_into(model, "out", "--set resume=true"));
    cr_expect_null(strstr(sound.err, "warning"), "%s", sound.err);
    cr_expect_eq(saved_step(), 7);
    cr_expect_null(strstr(assert_success(run_into(model, "out", "")).err, "warning"));
}

Test(restart_finite, a_blow_up_is_refused_and_what_is_meant_is_saved) {
    const char *model = scratch_write("m.koshi", marked);
    expect_only_blow_ups_refused(model, 4);
    assert_failure(run_into(model, "out", "--set spoilt=1 --ranks 2"), 1, "'field.depth' is infinite in 1 of its 8");
    cr_expect_eq(saved_step(), 5);
}

Test(restart_finite, so_it_is_on_a_refined_grid) {
    const char *refine = "refine { levels = 1; block = 4; subcycle = false; target = x < 2 ? 1 : 0 }\n";
    expect_only_blow_ups_refused(scratch_write("m.koshi", text_of("%s%s", refine, marked)), 3);
}

Test(restart_finite, a_state_that_replaces_none_is_saved_for_a_look_at_it) {
    const char *model = scratch_write("m.koshi", "param zero = 0.0\ngrid { cells = [4]; from = [0]; to = [1] }\n"
                                                 "field u = 0.0\nstencil spoil { u' = u / zero }\n"
                                                 "run { save(\"state\"); spoil(); save(\"crash\") }\n");
    assert_failure(run_into(model, "out", ""), 0, "warning: 'field.u' is NaN in 4 of its 4 values");
    cr_expect(isnan(netcdf_variable(scratch_path("out/crash.nc"), "field.u").at[0]));
}

Test(restart_finite, a_rerun_that_blows_up_in_one_cell_is_refused_but_new_holes_in_a_fixed_field_are_not) {
    const char *model = scratch_write(
        "m.koshi", "param resume = false\nparam reach = 9.0\nparam shore = 0.0\n"
                   "grid { cells = [8]; from = [0]; to = [8] }\nfield u = 0.0\nfield depth = sqrt(x - shore)\n"
                   "stencil add { u' = u + sqrt(reach - x) + (depth > 0 ? depth : 0) }\n"
                   "run { if resume { load(\"state\") }; advance(steps = 2) { add() }; save(\"state\") }\n");
    assert_success(run_into(model, "out", ""));
    assert_failure(run_into(model, "out", "--set reach=7"), 1, "'field.u' is NaN in 1 of its 8");
    assert_success(run_into(model, "out", "--set resume=true --set shore=2"));
    cr_expect_eq(saved_step(), 4);
}
