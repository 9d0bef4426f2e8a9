// Where a particle is: its digits far from the origin, and the cell that it belongs to.
#include "particles/findings.h"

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
