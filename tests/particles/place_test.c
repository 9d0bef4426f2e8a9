// Where a particle is: its digits far from the origin, and the cell that it belongs to.
#include "particles/findings.h"
#include "support/refusals.h"

TestSuite(place, .init = quick_setup, .fini = support_teardown);

Test(place, a_small_geometry_far_from_the_origin_keeps_its_digits) {
    assert_findings(RUN_PARTICLES("far", "--set", "tracking=delta"));
    assert_findings(RUN_PARTICLES("far", "--set", "tracking=surface", "--set", "from_params=true"));
    assert_findings(
        RUN_PARTICLES("far", "--set", "tracking=surface", "--set", "from_params=true", "--set", "given=[0,0,0]"));
}

Test(place, so_does_a_far_source_on_an_infinite_axis) {
    assert_findings(RUN_PARTICLES("far_beam", "--set", "thickness=1e-3"));
}

Test(place, matter_and_fields_agree) {
    assert_findings(RUN_PARTICLES("agreement", "--set", "tracking=surface"));
    assert_findings(RUN_PARTICLES("agreement", "--set", "tracking=delta"));
}

Test(place, a_shell_round_a_far_centre_keeps_its_height) {
    assert_findings(RUN_PARTICLES("far_shell", "--set", "tracking=surface"));
}

Test(place, two_far_distances_keep_their_difference) {
    assert_findings(RUN_PARTICLES("far_pair", "--set", "tracking=surface"));
    assert_findings(RUN_PARTICLES("far_pair", "--set", "tracking=delta"));
    assert_findings(RUN_PARTICLES("far_pair", "--set", "tracking=delta", "--set", "corner=7e6"));
}

Test(place, and_so_do_those_that_vars_hold) {
    Numbers seen = report_array(RUN_MODEL("tests/particles/far_vars.koshi"), "seen");
    const double exact[] = {1.2, 1.8, 1.45, 0.001};
    for (int k = 0; k < 4; k++)
        ASSERT_NEAR(seen.at[k], exact[k], 1e-5 * exact[k]);
}

Test(place, a_var_that_holds_a_far_coordinate_takes_flags_but_loses_no_small_value) {
    const char *model = scratch_write(
        "m.koshi", "const reuses = false; material foil { s = 1e6 }; material air { s = 0.0 }\n"
                   "geometry { from = [4e6]; to = [4e6 + 2]; x = vacuum; fill = x > 4e6 + 1.3 ? foil : air }\n"
                   "source beam { position = [4e6 + 0.1, 0, 0]; direction = [1, 0, 0]; mark = x }\n"
                   "particle { var mark = -1.0; var gone = 0.0; rate = matter.s; collide {\n"
                   "    if reuses { mark = x - mark; gone = mark } else { gone = x - mark }\n"
                   "    direction = [-1, 0, 0]; position = [4e6 + 1, 0, 0] } }\n"
                   "tally seen { on = escape; score = gone }\n"
                   "run { fixed_source(beam, 100, 2, tracking = surface); report(gone = seen.mean) }\n");
    ASSERT_NEAR(report_number(RUN_MODEL(model), "gone"), 1.2, 1e-5);
    ASSERT_NEAR(report_number(RUN_MODEL(model, "--set", "reuses=true", "--set", "precision=f64"), "gone"), 1.2, 1e-5);
    expect_stop(RUN_KOSHI("run", model, "--set", "reuses=true", "-o", scratch_path("out")),
                "m.koshi:5:", "a var of its");
}

Test(place, a_banked_var_keeps_its_value_when_a_far_centre_moves) {
    ASSERT_NEAR(report_number(RUN_MODEL("tests/particles/far_mast.koshi"), "gap"), 1, 1e-3);
}

Test(place, layers_above_a_planet_keep_their_digits_wherever_the_origin_is) {
    assert_findings(RUN_PARTICLES("layers", "--set", "tracking=surface"));
    assert_findings(RUN_PARTICLES("layers", "--set", "tracking=surface", "--set", "ground=0"));
    assert_findings(RUN_PARTICLES("layers", "--set", "tracking=delta", "--set", "ground=0"));
}

Test(place, a_track_from_the_origin_crosses_every_bin) {
    const char *model = scratch_write(
        "m.koshi",
        "material air { s = 0.0 }; particle { rate = matter.s; collide { kill() } }\n"
        "geometry { from = [-1, -1, -1]; to = [1, 1, 1]; sides = vacuum; fill = air }\n"
        "source down { direction = [0, 0, -1] }; tally layers { bins = 4; index = floor(z * 4) + 4; score = 1 }\n"
        "run { fixed_source(down, 10, 2, tracking = surface); report(lengths = layers.mean) }\n");
    Numbers lengths = report_array(RUN_MODEL(model), "lengths");
    cr_assert_eq(lengths.count, 4);
    for (size_t k = 0; k < lengths.count; k++)
        ASSERT_NEAR(lengths.at[k], 0.25, 1e-6);
}

Test(place, a_box_that_moves_far_under_the_bank_stops_the_run) {
    const char *model = scratch_write(
        "m.koshi", "var low = 4e6; material m { s = 1.0 }; particle { rate = matter.s; collide { bank(1); kill() } }\n"
                   "geometry { from = [low]; to = [low + 1]; x = reflective; fill = m }\n"
                   "source middle { position = [low + 0.5, 0, 0] }\n"
                   "run { eigenvalue(middle, 100, 3, 1) { low += 1e-9 }; report(k = multiplication.mean) }\n");
    expect_stop(RUN_KOSHI("run", model, "-o", scratch_path("out")), "m.koshi:4:", "precision = f64");
    ASSERT_NEAR(report_number(RUN_MODEL(model, "--set", "precision=f64"), "k"), 1, 1e-9);
}

Test(place, a_far_lattice_gives_what_a_near_one_does_and_resumes) {
    const char *corner = "corner=[733000.0,5.1e6]";
    Numbers near = report_array(RUN_PARTICLES("far_lattice", "--set", "resume=false"), "results"),
            far = report_array(RUN_PARTICLES("far_lattice", "--set", corner), "results"),
            resumed = report_array(RUN_PARTICLES("far_lattice", "--set", corner, "--set", "resume=true"), "results");
    ASSERT_NEAR(far.at[0], near.at[0], 0.05);
    ASSERT_NEAR(far.at[1], near.at[1], 0.1);
    for (size_t k = 0; k < far.count; k++)
        cr_expect(far.at[k] > 0 && resumed.at[k] == far.at[k], "%.17g became %.17g", far.at[k], resumed.at[k]);
}
